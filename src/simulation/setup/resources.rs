//! The custom resources that a description covers: their objects, their pods and their operators.

use super::{Builder, Controller, Group, GroupId, ResourceId};
use crate::model::{Kind, Workload, field_at};
use crate::policy::{Belonging, Description, Operator, Related, Remade};
use crate::simulation::WorkloadName;
use crate::store::{Cluster, Inventory};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

pub struct Resource<'a> {
    pub description: Description<'a>,
    pub name: WorkloadName,
    pub groups: Vec<GroupId>,
    /// The error is a sentence.
    pub object: Result<Value, String>,
    pub of_kind: Rc<OfKind<'a>>,
    pub operators: Vec<NeededOperator<'a>>,
}

pub struct NeededOperator<'a> {
    pub name: &'a str,
    /// Empty if none was found. It may run outside the cluster, or under an image of another name.
    pub groups: Vec<GroupId>,
}

/// What the resources of one description share.
pub struct OfKind<'a> {
    /// By namespace and name.
    objects: Result<BTreeMap<(&'a str, &'a str), Value>, String>,
    pub related: Vec<(&'a str, Result<RelatedObjects<'a>, String>)>,
}

/// The objects of one `related` entry, filed by where they belong.
pub struct RelatedObjects<'a> {
    related: &'a Related,
    filed: HashMap<Place, Vec<Value>>,
}

/// A namespace, a resource's name and a node. Each is empty unless the entry goes by it.
type Place = [String; 3];

#[derive(Default)]
pub(super) struct KnownResources<'a> {
    ids: HashMap<(String, &'a str, &'a str), ResourceId>,
    kinds: HashMap<String, Rc<OfKind<'a>>>,
}

impl Resource<'_> {
    /// Whether an eviction of its pod evaluates any expression.
    pub fn is_asked(&self) -> bool {
        self.description.managed.pod_expressions().next().is_some()
    }
}

impl<'a> RelatedObjects<'a> {
    fn file(related: &'a Related, objects: &[(&str, &str, Value)]) -> Self {
        let text = |object: &Value, path: &Option<String>| {
            let field = path.as_ref().and_then(|path| field_at(object, path));
            field
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_string()
        };
        let mut groups: HashMap<_, Vec<&Value>> = HashMap::new();
        for (namespace, _, object) in objects.iter().filter(|_| related.group_by.is_some()) {
            groups
                .entry((namespace, text(object, &related.group_by)))
                .or_default()
                .push(object);
        }
        let mut filed: HashMap<Place, Vec<Value>> = HashMap::new();
        for (namespace, _, object) in objects {
            let item = match groups.get(&(namespace, text(object, &related.group_by))) {
                Some(group) => group.iter().copied().cloned().collect(),
                None => object.clone(),
            };
            let namespace = if related.all_namespaces {
                ""
            } else {
                namespace
            };
            let place = [
                namespace.into(),
                text(object, &related.name_field),
                text(object, &related.node_field),
            ];
            filed.entry(place).or_default().push(item);
        }
        Self { related, filed }
    }

    pub fn of(&self, resource: &WorkloadName, node: &str) -> Value {
        let related = self.related;
        let name = if related.name_field.is_some() {
            &resource.name
        } else {
            ""
        };
        let node = if related.node_field.is_some() {
            node
        } else {
            ""
        };
        // Objects that are in no namespace are filed under the empty one.
        let found = [&resource.namespace, ""]
            .into_iter()
            .find_map(|namespace| self.filed.get(&[namespace, name, node].map(String::from)));
        found.cloned().unwrap_or_default().into()
    }
}

impl OfKind<'_> {
    /// Without a name, the only one that there is.
    fn object(&self, namespace: &str, name: Option<&str>) -> Result<Option<Value>, String> {
        let objects = self.objects.as_ref()?;
        let found = [namespace, ""].into_iter().find_map(|namespace| {
            let ((found_in, found), object) = objects
                .range((namespace, name.unwrap_or_default())..)
                .next()?;
            (*found_in == namespace && name.is_none_or(|name| name == *found))
                .then(|| object.clone())
        });
        Ok(found)
    }
}

impl<'a> Builder<'a> {
    /// Makes the group one of a resource's. `is_unowned` says that no controller of Kubernetes' own replaces its pods.
    pub(super) fn join_resource(
        &mut self,
        group: &mut Group<'a>,
        belonging: Belonging<'a>,
        is_unowned: bool,
    ) {
        let id = self.resource(belonging, group.namespace);
        let resource = &mut self.setup.resources[id];
        resource.groups.push(self.setup.groups.len());
        group.resource = Some(id);
        let pods = belonging.description.pods;
        let Some(remade) = pods.remade.filter(|_| is_unowned) else {
            return;
        };
        group.is_remade_by_operator = true;
        group.doubt = None;
        group.controller = match remade {
            Remade::NewName => Controller::Replicas,
            Remade::SameName => Controller::Numbered { is_ordered: false },
            Remade::SameNode => Controller::OnItsNode {
                waits_for_uncordon: false,
            },
            Remade::WhenNodeReturns => Controller::OnItsNode {
                waits_for_uncordon: true,
            },
        };
        let stated = pods.scale.as_ref().zip(resource.object.as_ref().ok());
        group.scale = stated.and_then(|(path, object)| field_at(object, path)?.as_i64());
        group.is_scale_unread = pods.scale.is_some();
        if group.custom_owner.is_none() {
            // Kubernetes expects nothing of a pod that has no controller.
            group.scale = Some(0);
        }
    }

    fn resource(
        &mut self,
        Belonging { description, name }: Belonging<'a>,
        namespace: &'a str,
    ) -> ResourceId {
        let resource_type = &description.managed.resource;
        let key = (
            resource_type.group_kind(),
            namespace,
            name.unwrap_or_default(),
        );
        if let Some(id) = self.resources.ids.get(&key) {
            return *id;
        }
        let cluster = self.cluster;
        let of_kind = self.resources.kinds.entry(key.0.clone());
        let of_kind = of_kind
            .or_insert_with(|| Rc::new(read_kind(cluster, description)))
            .clone();
        let full_name =
            WorkloadName::new(&resource_type.kind, namespace, name.unwrap_or(namespace));
        let object = of_kind.object(namespace, name);
        self.setup.resources.push(Resource {
            description,
            object: object.and_then(|found| {
                found.ok_or_else(|| format!("{} {} was not read", full_name.kind, full_name.name))
            }),
            name: full_name,
            groups: Vec::new(),
            of_kind,
            operators: Vec::new(),
        });
        self.resources
            .ids
            .insert(key, self.setup.resources.len() - 1);
        self.setup.resources.len() - 1
    }

    pub(super) fn find_operators(&mut self) {
        let inventory = &self.cluster.inventory;
        let mut found: HashMap<*const Operator, Vec<&Workload>> = HashMap::new();
        for id in 0..self.setup.resources.len() {
            for operator in &self.setup.resources[id].description.managed.operators {
                let all = found
                    .entry(operator)
                    .or_insert_with(|| workloads_of(operator, inventory));
                // An operator beside the resource is taken to be its own.
                let namespace = self.setup.resources[id].name.namespace.clone();
                let has_own = all
                    .iter()
                    .any(|workload| workload.meta.namespace == namespace);
                let chosen = all
                    .iter()
                    .filter(|one| !has_own || one.meta.namespace == namespace);
                let groups = chosen
                    .map(|workload| self.group_of_workload(workload))
                    .collect();
                self.setup.resources[id].operators.push(NeededOperator {
                    name: &operator.name,
                    groups,
                });
            }
        }
    }
}

/// A DaemonSet counts only where nothing else does, since an operator's agents often run its image.
fn workloads_of<'a>(operator: &Operator, inventory: &'a Inventory) -> Vec<&'a Workload> {
    let namespaces = inventory.judged_namespaces();
    let workloads = namespaces
        .iter()
        .flat_map(|name| inventory.workloads_in(name));
    let found = workloads
        .map(AsRef::as_ref)
        .filter(|workload| operator.is(workload));
    let (agents, others): (Vec<_>, Vec<_>) =
        found.partition(|workload| workload.kind == Kind::DaemonSet);
    if others.is_empty() { agents } else { others }
}

fn read_kind<'a>(cluster: &'a Cluster, description: Description<'a>) -> OfKind<'a> {
    let by_name = |objects: Vec<_>| {
        let objects = objects.into_iter();
        objects
            .map(|(namespace, name, object)| ((namespace, name), object))
            .collect()
    };
    let related = description.managed.related.iter().map(|(key, related)| {
        let objects = cluster.resources(&description.related_need(key, related));
        (
            key.as_str(),
            objects.map(|objects| RelatedObjects::file(related, &objects)),
        )
    });
    OfKind {
        objects: cluster.resources(&description.own_need()).map(by_name),
        related: related.collect(),
    }
}
