//! Shows a description's expressions the simulated cluster.

use crate::expr::{EvalError, Expression, Fields};
use crate::kubernetes::{NodeId, NodeState, ShapeId};
use crate::model::Name;
use crate::simulation::cause::Doubt;
use crate::simulation::setup::resources::Resource;
use crate::simulation::setup::{Controller, PodRole};
use crate::simulation::state::{Phase, Pod, PodId, Simulation};
use compact_str::format_compact;
use serde_json::{Map, Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};

/// All that changes during a run and that one expression reads. Runs meet the same scenes again and again.
#[derive(Hash)]
struct Scene<'a> {
    pod: PodState,
    peers: Option<Vec<PodState>>,
    webhooks: Option<Vec<&'a str>>,
    open_nodes: Option<Vec<&'a str>>,
    is_operator_ready: Option<bool>,
}

#[derive(Hash)]
struct PodState {
    name: Option<Name>,
    shape: ShapeId,
    node: Option<NodeId>,
    is_ready: bool,
    is_cordoned: bool,
}

impl<'a> Simulation<'a> {
    /// Whether an expression holds for one of a resource's pods, as things are now.
    pub(super) fn holds(
        &self,
        expression: &Expression,
        resource: &Resource,
        id: PodId,
    ) -> Result<bool, Doubt> {
        let scene = self.scene(expression, id);
        let mut hasher = DefaultHasher::new();
        (std::ptr::from_ref(expression), &scene).hash(&mut hasher);
        let mut answers = self.answers.borrow_mut();
        let answer = answers.entry(hasher.finish()).or_insert_with(|| {
            let result = self.evaluate_in(&scene, expression, resource)?.as_bool();
            result.ok_or_else(|| failure(resource, &EvalError::WrongType("true or false")))
        });
        answer.clone()
    }

    pub(super) fn evaluate(
        &self,
        expression: &Expression,
        resource: &Resource,
        id: PodId,
    ) -> Result<Value, Doubt> {
        self.evaluate_in(&self.scene(expression, id), expression, resource)
    }

    fn scene(&self, expression: &Expression, id: PodId) -> Scene<'a> {
        let state_in = |variable: &str| {
            let is_name_read = expression.fields().within(variable).has("name");
            move |id: PodId| PodState {
                name: is_name_read.then(|| self.name_of(id)),
                shape: self.pods[id].shape,
                node: self.pods[id].node,
                is_ready: self.pods[id].phase == Phase::Ready,
                is_cordoned: self.is_on_cordoned_node(id),
            }
        };
        let webhooks = self.class(id).eviction_webhooks.of_operator.iter();
        let webhooks = webhooks.filter(|(_, hook)| hook.is_none_or(|hook| self.serving[hook] > 0));
        let nodes = self.scheduler.nodes().iter().enumerate();
        let open = nodes
            .filter(|(id, node)| node.is_ready && self.scheduler.state(*id) == NodeState::Open);
        let reads = |variable| expression.reads(variable);
        Scene {
            pod: state_in("pod")(id),
            peers: reads("peers").then(|| self.peers(id).map(state_in("peers")).collect()),
            webhooks: reads("webhooks").then(|| webhooks.map(|(name, _)| *name).collect()),
            open_nodes: reads("openNodes")
                .then(|| open.map(|(_, node)| node.name.as_str()).collect()),
            is_operator_ready: reads("operatorReady").then(|| self.missing_operator(id).is_none()),
        }
    }

    /// A new pod has its predecessor's name if it would really get that, and otherwise a description.
    fn name_of(&self, id: PodId) -> Name {
        let (pod, group) = (&self.pods[id], self.group_of(id));
        let is_same_place = |other: &&Pod| {
            other.ordinal == pod.ordinal
                && self.setup.classes[other.shape].group == self.class(id).group
        };
        let first = self
            .pods
            .get(pod.ordinal as usize)
            .filter(is_same_place)
            .and_then(|first| first.record);
        match (pod.record, group.controller, first) {
            (Some(record), ..) => record.name.clone(),
            (None, Controller::Numbered { .. }, Some(first)) => first.name.clone(),
            (None, Controller::Numbered { .. }, None) => {
                format_compact!("{}-{}", group.name, pod.ordinal)
            }
            (None, ..) => format_compact!("the new pod of {}", group.name),
        }
    }

    fn evaluate_in(
        &self,
        scene: &Scene,
        expression: &Expression,
        resource: &Resource,
    ) -> Result<Value, Doubt> {
        let read = |variable| expression.fields().within(variable);
        let node = scene.pod.node.map_or("", |node| self.node_name(node));
        let (related, unread_related) = related_to(resource, node, &read("related"));
        // kubectl's output does not show whether a type has no objects, so there the expression may go on without it.
        if let Some(why) = unread_related.filter(|_| !self.cluster.is_from_kubectl_get()) {
            return Err(Doubt::AsRead(why.into()));
        }
        let (of_pod, of_peers) = (read("pod").within("labels"), read("peers").within("labels"));
        let peers = scene.peers.iter().flatten();
        let values = [
            ("pod", self.describe(&scene.pod, &of_pod)),
            (
                "peers",
                peers.map(|peer| self.describe(peer, &of_peers)).collect(),
            ),
            ("related", related),
            ("webhooks", json!(scene.webhooks)),
            ("openNodes", json!(scene.open_nodes)),
            ("operatorReady", json!(scene.is_operator_ready)),
        ];
        let object = resource.object.iter().map(|object| ("object", object));
        let variables: Vec<_> = values
            .iter()
            .map(|(name, value)| (*name, value))
            .chain(object)
            .collect();
        expression
            .evaluate_in_rehearsal(&variables)
            .map_err(|error| {
                let unread_object = resource
                    .object
                    .as_ref()
                    .err()
                    .filter(|_| expression.reads("object"));
                match unread_object.map(String::as_str).or(unread_related) {
                    Some(why) => Doubt::AsRead(why.into()),
                    None => failure(resource, &error),
                }
            })
    }

    fn describe(&self, pod: &PodState, read_labels: &Fields) -> Value {
        let labels = self.scheduler.shape(pod.shape).labels.iter();
        let labels = labels.filter(|(key, _)| read_labels.has(key));
        json!({
            "name": pod.name,
            "labels": labels.map(|(key, value)| (key.into(), value.into())).collect::<Map<_, _>>(),
            "node": pod.node.map_or("", |node| self.node_name(node)),
            "ready": pod.is_ready,
            "cordoned": pod.is_cordoned,
            "primary": matches!(self.setup.classes[pod.shape].role, Some((PodRole::Primary, _))),
        })
    }
}

/// The entries that are read, and why one of them is missing.
fn related_to<'r>(resource: &'r Resource, node: &str, read: &Fields) -> (Value, Option<&'r str>) {
    let (mut related, mut unread) = (Map::new(), None);
    for (key, objects) in resource
        .of_kind
        .related
        .iter()
        .filter(|(key, _)| read.has(key))
    {
        match objects {
            Ok(objects) => {
                related.insert(key.to_string(), objects.of(&resource.name, node));
            }
            Err(why) => unread = unread.or(Some(why.as_str())),
        }
    }
    (related.into(), unread)
}

fn failure(resource: &Resource, error: &EvalError) -> Doubt {
    let kind = &resource.name.kind;
    Doubt::AsRead(format!(
        "an expression in the description of {kind} fails: {error}"
    ))
}
