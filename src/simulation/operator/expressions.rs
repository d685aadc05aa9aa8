//! Shows a description's expressions the simulated cluster.

use crate::expr::{EvalError, Expression, Fields};
use crate::kubernetes::NodeState;
use crate::simulation::cause::Doubt;
use crate::simulation::setup::PodRole;
use crate::simulation::setup::resources::Resource;
use crate::simulation::state::{Phase, PodId, Simulation};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const RELATED: &str = "related";

/// The variables about one pod at one moment. Each is made when it is first read.
pub struct Scene<'s, 'a> {
    simulation: &'s Simulation<'a>,
    resource: &'s Resource<'a>,
    pod: PodId,
    variables: BTreeMap<&'s str, Value>,
}

impl<'s, 'a> Scene<'s, 'a> {
    pub fn of(simulation: &'s Simulation<'a>, pod: PodId) -> Option<Self> {
        Some(Self {
            simulation,
            resource: simulation.resource_of(pod)?,
            pod,
            variables: BTreeMap::new(),
        })
    }

    pub fn holds(&mut self, expression: &'s Expression) -> Result<bool, Doubt> {
        let result = self.evaluate(expression)?.as_bool();
        result.ok_or_else(|| self.failure(&EvalError::WrongType("true or false")))
    }

    pub fn evaluate(&mut self, expression: &'s Expression) -> Result<Value, Doubt> {
        for name in expression.variables().filter(|name| *name != RELATED) {
            if !self.variables.contains_key(name) {
                let value = self.variable(name).map_err(Doubt::AsRead)?;
                self.variables.insert(name, value);
            }
        }
        let (related, unread) = self.related(&expression.fields().within(RELATED));
        let unread = unread.map(|sentence| Doubt::AsRead(sentence.into()));
        // kubectl's output does not show whether a type has no objects, so there the expression may go on without it.
        if let Some(doubt) = unread
            .clone()
            .filter(|_| self.simulation.cluster.contents.is_some())
        {
            return Err(doubt);
        }
        let variables = self.variables.iter().map(|(name, value)| (*name, value));
        let variables: Vec<_> = variables.chain([(RELATED, &related)]).collect();
        let result = expression.evaluate_in_rehearsal(&variables);
        result.map_err(|error| unread.unwrap_or_else(|| self.failure(&error)))
    }

    fn failure(&self, error: &EvalError) -> Doubt {
        let kind = &self.resource.name.kind;
        Doubt::AsRead(format!(
            "an expression in the description of {kind} fails: {error}"
        ))
    }

    /// The entries that are read, and why one of them is missing.
    fn related(&self, read: &Fields) -> (Value, Option<&'s str>) {
        let node = self.simulation.node_name_of(self.pod);
        let (mut related, mut unread) = (Map::new(), None);
        for (key, objects) in self
            .resource
            .of_kind
            .related
            .iter()
            .filter(|(key, _)| read.has(key))
        {
            match objects {
                Ok(objects) => {
                    related.insert(key.to_string(), objects.of(&self.resource.name, node));
                }
                Err(why) => unread = unread.or(Some(why.as_str())),
            }
        }
        (related.into(), unread)
    }

    fn variable(&self, name: &str) -> Result<Value, String> {
        let (simulation, resource) = (self.simulation, self.resource);
        Ok(match name {
            "object" => resource.object.clone()?,
            "pod" => self.describe(self.pod),
            "peers" => simulation
                .peers(self.pod)
                .map(|peer| self.describe(peer))
                .collect(),
            "webhooks" => {
                let webhooks = simulation
                    .class(self.pod)
                    .eviction_webhooks
                    .of_operator
                    .iter();
                let up = webhooks
                    .filter(|(_, hook)| hook.is_none_or(|hook| simulation.serving[hook] > 0));
                up.map(|(name, _)| *name).collect()
            }
            "closedNodes" => {
                let nodes = simulation.scheduler.nodes().iter().enumerate();
                let closed = nodes.filter(|(id, node)| {
                    !node.is_ready || simulation.scheduler.state(*id) == NodeState::Cordoned
                });
                closed.map(|(_, node)| node.name.as_str()).collect()
            }
            "operatorReady" => simulation.missing_operator(self.pod).is_none().into(),
            _ => Value::Null,
        })
    }

    fn describe(&self, id: PodId) -> Value {
        let simulation = self.simulation;
        let labels = simulation.shape_of(id).labels.iter();
        let labels = labels.filter(|(key, _)| self.resource.of_kind.labels.has(key));
        json!({
            "name": simulation.pod_name(id),
            "labels": labels.map(|(key, value)| (key.into(), value.into())).collect::<Map<_, _>>(),
            "node": simulation.node_name_of(id),
            "ready": simulation.pods[id].phase == Phase::Ready,
            "cordoned": simulation.is_on_cordoned_node(id),
            "primary": simulation.role_of(id) == Some(PodRole::Primary),
        })
    }
}
