//! What the upgrader itself has against a node or a pod.

use super::{Cause, Drain, Hold, Inquiry};
use crate::kubernetes::PodOwner;
use crate::policy::upgrader::{Mark, Objection};
use crate::progress::outlook::Outlook;
use crate::progress::remedy::Remedy;
use crate::progress::seen::SeenPod;
use crate::simulation::cause::Halt;
use crate::simulation::{WorkloadName, objection_to_node};

fn removal_of(mark: &Mark, object: &WorkloadName) -> Remedy {
    Remedy::RemoveAnnotation {
        object: object.clone(),
        key: mark.key().into(),
    }
}

impl<'a> Inquiry<'a> {
    pub(super) fn objection_to_node(&self, drain: &Drain) -> Option<Hold> {
        let (subject, halt) = objection_to_node(drain.upgrader, drain.node)?;
        let Halt::Annotated { annotation, .. } = &halt else {
            return None;
        };
        drain.closure.is_none().then(|| Hold {
            remedies: vec![removal_of(annotation, &subject)],
            subject,
            cause: Cause::NodeObjection(halt.clone()),
            outlook: Outlook::Stays,
        })
    }

    pub(super) fn objection_to_pod(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        let (meta, upgrader) = (&pod.pod.meta, drain.upgrader);
        let record = self.seen.cluster.pods.get(&pod.key())?;
        let inventory = &self.seen.cluster.inventory;
        let applies = |objection: &&Objection| match objection {
            // An upgrader that will force begins in spite of it.
            Objection::PodAnnotation(mark) => {
                let counts = drain.closure.is_some() || upgrader.forces_after().is_none();
                counts && mark.is_in(&meta.annotations)
            }
            Objection::PodLabels(selector) => selector.matches(&meta.labels),
            Objection::BarePod => record.owner.is_none(),
            Objection::EmptyDir => record.spec.traits.local_volume.is_some(),
            Objection::UnbudgetedSystemPod => {
                meta.namespace == "kube-system"
                    && (inventory.budgets_covering(&meta.namespace, &meta.labels)).is_empty()
            }
            _ => false,
        };
        let objection = upgrader.passes_over.iter().find(applies)?;
        let is_lifted = |objection: &Objection| matches!(objection, Objection::UnlessPodAnnotation(mark) if mark.is_in(&meta.annotations));
        if upgrader.passes_over.iter().any(is_lifted) {
            return None;
        }
        let cause = Cause::Objection {
            upgrader: upgrader.title().into(),
            objection: objection.clone(),
        };
        let mut hold = Hold::of(pod, cause, Outlook::Stays, Vec::new());
        if let Objection::PodAnnotation(mark) = objection
            && self.protected_resource(pod).is_none()
        {
            hold.remedies.push(removal_of(mark, &hold.subject));
        }
        hold.remedies.extend(self.deletion_of(&[pod]));
        Some(hold)
    }

    /// A pod that has come to a closed node keeps an upgrader that wants the node empty at work for ever.
    pub(super) fn return_to_node(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        let (meta, upgrader) = (&pod.pod.meta, drain.upgrader);
        let template = &self.seen.cluster.pods.get(&pod.key())?.spec.template;
        if drain.closure?.pods.contains(&meta.uid) || !upgrader.is_tolerated_by(template) {
            return None;
        }
        let workload = PodOwner::of(self.context.view, meta).workload();
        let mut remedies = Vec::new();
        if let Some(workload) = workload.filter(|workload| workload.meta.manager().is_none()) {
            let (name, placement) = (WorkloadName::of(workload), &workload.pod.placement);
            if placement.node_affinity.is_none() && placement.node_name.is_empty() {
                remedies.push(Remedy::KeepOffNode {
                    workload: name.clone(),
                    node: drain.node.name.clone(),
                });
            }
            remedies.push(Remedy::Scale {
                workload: name,
                from: workload.desired(),
                to: 0,
            });
        }
        let cause = Cause::Returns {
            upgrader: upgrader.title().into(),
        };
        Some(Hold::of(pod, cause, Outlook::Stays, remedies))
    }
}
