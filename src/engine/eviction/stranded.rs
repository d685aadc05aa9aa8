//! Detached pods that no Keelhold looks after, as an uninstall without its hook leaves them.
//!
//! No ReplicaSet counts such a pod, so it outlives every rollout and a scale to zero.

use super::attempt::warning;
use super::detachment::{Hold, Marker};
use super::undo::{DetachedFate, detached_fate, marked_pod};
use super::{RULE, replaces_first, workload_of};
use crate::engine::{Context, Finding};
use crate::model::{Pod, Workload};
use crate::rules::{Violation, eviction_gap};

pub fn stranded_advice(namespace: &str, pod: &str) -> String {
    format!(
        "Set the chart's drains.enabled, and Keelhold hands it back. Or, once its Deployment has the \
         other pods that it needs, run: kubectl delete pod {pod} -n {namespace}"
    )
}

/// An installation that held the pod would have handed it back by now.
fn is_overdue<'a>(context: Context<'a>, deployment: &'a Workload, hold: &Hold) -> bool {
    let judge = context.judge_of(deployment);
    let undo_after = judge.config(RULE).settings.get(&eviction_gap::UNDO_AFTER);
    deployment.desired() == 0 || hold.has_lapsed(context.view.now, undo_after)
}

/// The fate of a pod that was found without its marker. Another installation may be holding it.
pub fn stranded_fate(context: Context, marker: &Marker) -> DetachedFate {
    if let Some(pod) = marked_pod(context.view, marker).known()
        && let Some(hold) = Hold::of(&pod.meta)
        && let Some(deployment) = workload_of(context.view, &pod.meta)
        && !is_overdue(context, deployment, &hold)
    {
        return DetachedFate::Waiting;
    }
    detached_fate(context, marker)
}

pub(in crate::engine) fn survey_stranded(context: Context, pods: &[&Pod]) -> Vec<Finding> {
    let finding = |pod: &Pod| {
        let meta = &pod.meta;
        let hold = Hold::of(meta).filter(|_| !meta.is_terminating())?;
        let deployment = workload_of(context.view, meta)?;
        if replaces_first(context, deployment).is_some() && !is_overdue(context, deployment, &hold)
        {
            return None;
        }
        let message = format!(
            "pod {} is still detached from its ReplicaSet, so no rollout or scaling removes it",
            meta.name
        );
        let help = stranded_advice(&meta.namespace, &meta.name);
        let violation = Violation {
            ends_in_command: true,
            ..Violation::new("spec.replicas", message, help)
        };
        Some(warning(&context.judge_of(deployment), violation))
    };
    pods.iter().copied().filter_map(finding).collect()
}
