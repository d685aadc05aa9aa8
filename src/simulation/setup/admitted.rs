//! What a new pod is like once admission has added to its template, as far as the running pods show that.

use super::Builder;
use crate::kubernetes;
use crate::model::{ContainerDemand, Demand, Kind, Placement, PodTemplate, RuntimeClass, Workload};
use crate::simulation::apply::Change;
use crate::store::{PodRecord, Traits};
use std::sync::Arc;

/// Whether its pods were all made from the template that it has now.
pub(super) fn is_on_one_revision(workload: &Workload) -> bool {
    let status = &workload.status;
    match workload.kind {
        Kind::StatefulSet => !status.between_revisions,
        Kind::Deployment | Kind::DaemonSet => status.updated >= status.pods && !workload.paused,
    }
}

/// Adds the containers that a running pod has, and neither template.
fn add_sidecars(new: &mut Demand, previous: &Demand, running: &Demand) {
    for container in &running.containers {
        let mut stated = previous.containers.iter().chain(&new.containers);
        if !stated.any(|other| other.name == container.name) {
            new.containers.push(container.clone());
        }
    }
}

fn with_added<T: Clone + PartialEq>(new: &[T], previous: &[T], running: &[T]) -> Box<[T]> {
    let added = running.iter().filter(|one| !previous.contains(one));
    new.iter().chain(added).cloned().collect()
}

/// The API server rewrites affinity terms and spread constraints, so they count as added only where there were none.
fn add_placement(new: &mut Placement, previous: &Placement, running: &Placement) {
    let added = running.node_selector.iter().filter(|(key, _)| {
        previous.node_selector.get(key).is_none() && new.node_selector.get(key).is_none()
    });
    new.node_selector = new.node_selector.iter().chain(added).collect();
    new.tolerations = with_added(
        &new.tolerations,
        &previous.tolerations,
        &running.tolerations,
    );
    if new.node_affinity == previous.node_affinity && running.node_affinity.is_some() {
        new.node_affinity.clone_from(&running.node_affinity);
    }
    if previous.affinity.is_empty() {
        new.affinity = with_added(&new.affinity, &[], &running.affinity);
    }
    if previous.anti_affinity.is_empty() {
        new.anti_affinity = with_added(&new.anti_affinity, &[], &running.anti_affinity);
    }
    if previous.spread.is_empty() {
        new.spread = with_added(&new.spread, &[], &running.spread);
    }
    if previous.priority_class.is_empty() && new.priority_class.is_empty() {
        new.priority_class.clone_from(&running.priority_class);
    }
}

/// A label that is asked for with two values suits no node, much as the API server refuses such a pod.
fn add_runtime_class(placement: &mut Placement, class: &RuntimeClass) {
    let own = &placement.node_selector;
    let selector = class.node_selector.iter();
    let added = selector.filter(|(key, value)| own.get(key) != Some(value));
    placement.node_selector = own.iter().chain(added).collect();
    placement.tolerations = with_added(&placement.tolerations, &[], &class.tolerations);
    placement.demand.overhead.clone_from(&class.overhead);
}

impl<'a> Builder<'a> {
    /// The template of an apply or a restart, with what its RuntimeClass and webhooks will add.
    pub(super) fn admitted(
        &self,
        change: &Change,
        traits: &Traits,
        example: Option<&PodRecord>,
    ) -> PodTemplate {
        let classes = &self.cluster.offers.runtime_classes;
        let mut template = change.workload.pod.clone();
        let placement = Arc::make_mut(&mut template.placement);
        if let (Some(previous), Some(example)) = (&change.previous, example) {
            let running = &example.spec.template.placement;
            let old_class = &example.spec.traits.runtime_class;
            let mut explained = Placement::clone(&previous.pod.placement);
            add_sidecars(&mut placement.demand, &explained.demand, &running.demand);
            if let Some(class) = classes.get(old_class) {
                add_runtime_class(&mut explained, class);
            }
            // A class that was not read cannot be told from a webhook, and goes with the old pods.
            let is_kept = *old_class == traits.runtime_class;
            let is_told_apart = old_class.is_empty() || classes.contains_key(old_class);
            if is_on_one_revision(previous) && (is_kept || is_told_apart) {
                add_placement(placement, &explained, running);
            }
            if is_kept {
                placement
                    .demand
                    .overhead
                    .clone_from(&running.demand.overhead);
            }
        }
        if let Some(class) = classes.get(&traits.runtime_class) {
            add_runtime_class(placement, class);
        }
        template
    }

    /// What the pod's replacement asks for: a resize in place is not passed on to it.
    pub(super) fn demand_before_resize(&self, pod: &PodRecord, template: &PodTemplate) -> Demand {
        let mut demand = pod.spec.template.placement.demand.clone();
        let stated = kubernetes::with_defaults(&template.placement.demand, &[]);
        let differs = |own: &ContainerDemand| {
            let mut stated = stated.containers.iter();
            stated.find(|one| one.name == own.name && one.resources != own.resources)
        };
        let is_same = demand.pod_level == stated.pod_level
            && demand.containers.iter().all(|own| differs(own).is_none());
        if is_same {
            return demand;
        }
        // A webhook that set the running pod's requests, as a vertical autoscaler does, will set the next one's too.
        let may_be_set_again = self.has_webhook_that_changes_pods();
        if !pod.spec.traits.was_edited.unwrap_or(!may_be_set_again) {
            return demand;
        }
        for own in &mut demand.containers {
            match differs(own) {
                Some(stated) if may_be_set_again => {
                    own.resources.requests.raise_to(&stated.resources.requests);
                    own.resources.limits.raise_to(&stated.resources.limits);
                }
                Some(stated) => own.resources.clone_from(&stated.resources),
                None => {}
            }
        }
        if stated.pod_level.is_some() {
            demand.pod_level.clone_from(&stated.pod_level);
        }
        demand
    }
}
