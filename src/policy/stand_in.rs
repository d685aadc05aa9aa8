//! Reads a custom resource whose description has `pods.template` as a workload.

use super::{Description, Remade};
use crate::model::{self, CustomObject, Kind, Labels, Selector, StandIn, Workload};
use crate::store::Inventory;
use serde_json::{Value, json};
use std::sync::Arc;

impl Description<'_> {
    /// Stores the resource, and the workload that it stands in for. A template that it borrows must be stored first.
    /// Returns whether it replaces another of its name.
    pub fn store(self, object: &Arc<CustomObject>, inventory: &mut Inventory) -> bool {
        if let Ok(Some(workload)) = self.stand_in(object, inventory) {
            inventory.set_stand_in(workload);
        }
        let (resource, meta) = (&self.managed.resource, &object.meta);
        let previous =
            inventory.set_custom(resource, &meta.namespace, &meta.name, Some(object.clone()));
        previous.is_some()
    }

    /// `None` if the kind has no template, or nothing shows the labels of its pods, as in a patch.
    pub fn stand_in(
        self,
        object: &CustomObject,
        inventory: &Inventory,
    ) -> serde_json::Result<Option<Workload>> {
        let Some(template) = &self.pods.template else {
            return Ok(None);
        };
        let scale = self.pods.scale.as_ref();
        let replicas = scale.map(|path| object.field(path).cloned().unwrap_or(1.into()));
        let spec = json!({"replicas": replicas, "template": object.field(template)});
        let mut workload = Workload::parse(self.likeness(), &json!({"spec": spec}).to_string())?;
        let selector = selector_beside(template, object);
        let lender = self.lender(object, inventory);
        if let Some(lender) = lender {
            workload.pod = lender.pod.clone();
        }
        if workload.pod.labels.is_empty() {
            workload.pod.labels = selector.match_labels.clone();
        }
        if workload.pod.labels.is_empty() {
            return Ok(None);
        }
        workload.selector = selector;
        if workload.selector.is_empty() {
            workload.selector.match_labels = workload.pod.labels.clone();
        }
        let stand_in = StandIn {
            resource: self.managed.resource.clone(),
            lacks_scale: scale.is_none() && self.pods.remade.is_some(),
            replaces: lender
                .filter(|_| self.scales_down(object))
                .map(Workload::key),
        };
        Ok(Some(Workload {
            meta: object.meta.clone(),
            stand_in: Some(Arc::new(stand_in)),
            ..workload
        }))
    }

    /// The built-in kind that replaces its pods in the same way.
    fn likeness(self) -> Kind {
        match self.pods.remade {
            None | Some(Remade::NewName) => Kind::Deployment,
            Some(Remade::SameName | Remade::WhenNodeReturns) => Kind::StatefulSet,
            Some(Remade::SameNode) => Kind::DaemonSet,
        }
    }

    /// The workload whose template it uses.
    fn lender<'a>(self, object: &CustomObject, inventory: &'a Inventory) -> Option<&'a Workload> {
        let reference = object.field(&self.pods.template_ref.as_ref()?.path)?;
        let kind = Kind::from_name(reference["kind"].as_str()?)?;
        let name = reference["name"].as_str()?;
        Some(inventory.workload(kind, &object.meta.namespace, name)?)
    }

    fn scales_down(self, object: &CustomObject) -> bool {
        let reference = self.pods.template_ref.as_ref();
        let expression = reference.and_then(|one| one.scales_down.as_ref());
        expression.is_some_and(|one| one.holds(&[("object", &object.json)]) == Ok(true))
    }
}

/// By Kubernetes' convention a template has a `selector` beside it: a label selector, or a plain map.
fn selector_beside(template: &str, object: &CustomObject) -> Selector {
    let parent = template.rsplit_once('.').map_or("", |(parent, _)| parent);
    let stated = object.field(&format!("{parent}.selector"));
    let json = stated.map(Value::to_string).unwrap_or_default();
    model::parse(&json).unwrap_or_else(|_| Selector {
        match_labels: model::parse::<Labels>(&json).unwrap_or_default(),
        ..Selector::default()
    })
}
