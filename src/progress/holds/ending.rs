//! Pods that have been told to end, and are still there.

use super::{Cause, Drain, Hold, Inquiry};
use crate::kubernetes::PodRequest;
use crate::model::{Duration, Name};
use crate::policy::upgrader::LeftPods;
use crate::progress::outlook::Outlook;
use crate::progress::remedy::{PodLoss, Remedy};
use crate::progress::seen::{SeenPod, Warning};
use crate::store::JOB_FINALIZER;

/// Kubernetes' default. A pod that takes no longer holds nothing up.
const USUAL_GRACE: Duration = Duration::seconds(30);
/// How long a controller is given to remove its finalizer, once the pod has ended.
const FINALIZED_WITHIN: Duration = Duration::seconds(10);
/// How long after its grace period a kubelet is given to clean up.
const CLEANED_UP_WITHIN: Duration = Duration::seconds(30);

fn finalizers_of(pod: &SeenPod) -> Vec<Name> {
    let all = pod.pod.meta.finalizers.iter();
    all.filter(|name| *name != JOB_FINALIZER)
        .map(Name::from)
        .collect()
}

/// One command for all that a lost node keeps of a namespace.
fn forced_deletion_beside(pod: &SeenPod, drain: &Drain) -> Remedy {
    let namespace = &pod.pod.meta.namespace;
    let is_alike = |other: &&&SeenPod| {
        let meta = &other.pod.meta;
        meta.namespace == *namespace && meta.is_terminating() && finalizers_of(other).is_empty()
    };
    let alike = drain.pods.iter().filter(is_alike);
    Remedy::DeletePods {
        namespace: namespace.clone(),
        names: alike.map(|one| one.pod.meta.name.clone()).collect(),
        loss: PodLoss::Nothing,
        is_forced: true,
    }
}

impl<'a> Inquiry<'a> {
    /// Why a pod is still Terminating. `None` if it is not, or is about to be gone.
    pub(in crate::progress) fn ending(&self, pod: &SeenPod) -> Option<(Cause, Outlook)> {
        let (deleted, grace) = pod.deletion?;
        let grace_ends = grace.after(deleted);
        // The kubelet sets the grace period to zero when it is done with a pod.
        let needs_kubelet = grace.as_seconds() > 0;
        let finalizers = finalizers_of(pod);
        if needs_kubelet && self.is_lost(&pod.pod.node) {
            return Some((Cause::LostNode(pod.pod.node.clone()), Outlook::Stays));
        }
        if !needs_kubelet && !finalizers.is_empty() {
            let is_overdue = self.now >= FINALIZED_WITHIN.after(grace_ends);
            return is_overdue.then_some((Cause::Finalizers(finalizers), Outlook::Stays));
        }
        if self.now < grace_ends && !pod.pod.is_finished() {
            let is_long = grace > USUAL_GRACE;
            return is_long.then_some((Cause::Grace(grace), Outlook::ClearsBy(grace_ends)));
        }
        let mut requests = [PodRequest::Delete, PodRequest::UpdateStatus].into_iter();
        if let Some(unanswered) = requests.find_map(|request| self.unanswered(pod, request)) {
            return Some(self.cause_of_unanswered(&unanswered));
        }
        if self.now < CLEANED_UP_WITHIN.after(grace_ends) {
            return None;
        }
        let warning = self.warning(&pod.pod.meta, |one| one.reason == Warning::NOT_KILLED);
        let cause = match finalizers.is_empty() || warning.is_some() {
            true => Cause::NotEnding(warning.map(|warning| warning.message.clone())),
            false => Cause::Finalizers(finalizers),
        };
        Some((cause, Outlook::Stays))
    }

    pub(super) fn ending_hold(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        let (cause, outlook) = self.ending(pod)?;
        let leaves = |left| drain.upgrader.leaves.contains(&left);
        let is_awaited = match cause {
            Cause::Grace(_) => true,
            Cause::LostNode(_) => !leaves(LeftPods::LostPods),
            _ => !leaves(LeftPods::OverduePods),
        };
        if !is_awaited || !drain.upgrader.waits_until_gone {
            return None;
        }
        let release = Remedy::ReleasePod {
            pod: pod.key(),
            finalizers: finalizers_of(pod),
            is_forced: pod
                .deletion
                .is_some_and(|(_, grace)| grace.as_seconds() > 0),
        };
        let remedies = match &cause {
            Cause::LostNode(node) if finalizers_of(pod).is_empty() => {
                vec![
                    forced_deletion_beside(pod, drain),
                    Remedy::MarkOutOfService(node.clone()),
                ]
            }
            Cause::WebhookDown { request, .. } => {
                let unanswered = self.unanswered(pod, *request);
                let release = (*request != PodRequest::Delete).then_some(release);
                let opening = unanswered.and_then(|one| self.failing_open(&one));
                release.into_iter().chain(opening).collect()
            }
            _ => vec![release],
        };
        Some(Hold::of(pod, cause, outlook, remedies))
    }
}
