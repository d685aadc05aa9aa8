use super::{Check, Example, Rule, Setting, Settings, Violation, example};
use crate::analysis::{Subject, underway};
use crate::kubernetes::owns;
use crate::model::{Duration, Kind, Pod, Source, Workload, listed};
use crate::store::View;

const AFTER: Setting<Duration> = Setting {
    name: "after",
    default: Duration::minutes(10),
    stricter: Ord::min,
    meaning: "How long a rollout may go without progress.",
};

pub static RULE: Rule = Rule {
    summary: "A live rollout makes no progress.",
    documentation: "\
A Recreate Deployment that waits for a terminating pod never reaches its progress deadline, and StatefulSets and
DaemonSets have no deadline at all, so nothing reports these. The finding names the pod, and the finalizer or node that
holds it. A workload whose deletion waits for such a pod is reported too.

It appears as soon as a terminating pod is overdue, at `ProgressDeadlineExceeded`, or after `after` without progress.
Only `keelhold audit` and the continuous audit run this rule.",
    what_to_do: "Find out why that pod stays before you remove its finalizer or delete it by force.",
    example: Example {
        bad: &[
            example::OPERATOR,
            r#"
status:
  observedGeneration: 2
  replicas: 2
  updatedReplicas: 1
  availableReplicas: 1
  conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]
"#,
        ],
        good: r#"
# It was rolled back.
status:
  replicas: 1
  conditions: [{type: Progressing, status: "True", reason: NewReplicaSetAvailable}]
"#,
    },
    settings: &[&AFTER],
    check: Check::Running(check),
};

/// The kubelet needs a moment past the grace period to report a pod gone.
const SLACK: Duration = Duration::seconds(5);

fn check(subject: &Subject, settings: &Settings) -> Option<Violation> {
    let (workload, view) = (subject.workload, subject.view);
    if !view.is_live()
        || workload.paused
        || workload.strategy == crate::model::Strategy::OnDelete && !workload.meta.is_terminating()
    {
        return None;
    }
    let progressed = if workload.meta.is_terminating() {
        workload.meta.deletion_timestamp
    } else {
        underway(workload, view)?.progressed
    };
    let patience = settings.get(&AFTER);
    // A rolling Deployment does not wait for terminating pods.
    let waits_for_old_pods = workload.meta.is_terminating()
        || workload.kind != Kind::Deployment
        || workload.rolling_limits(1).is_none();
    // Listing pods costs a request, which a rollout that is moving does not need.
    let quiet_for = if waits_for_old_pods {
        SLACK.min(patience)
    } else {
        patience
    };
    if progressed.is_some_and(|since| view.now < quiet_for.after(since))
        && !workload.is_past_progress_deadline()
    {
        return None;
    }
    let pods = own_pods(workload, view);
    let is_held = waits_for_old_pods && pods.iter().any(|pod| is_overdue(pod, view));
    let last_change = pods
        .iter()
        .flat_map(|pod| [pod.meta.creation_timestamp, pod.meta.deletion_timestamp])
        .max()
        .flatten();
    let is_idle = progressed
        .or(last_change)
        .is_some_and(|since| view.now >= patience.after(since));
    if !is_held && !is_idle && !workload.is_past_progress_deadline() {
        return None;
    }
    let state = if workload.meta.is_terminating() {
        "its deletion is stuck".into()
    } else {
        format!("its rollout is stuck at {}", workload.progress_text())
    };
    let cause = holdups(workload, view)
        .unwrap_or_else(|| "no new pod has been made; see its Events".into());
    let help = help_with_pod(is_held);
    Some(Violation::new("status", format!("{state}: {cause}"), help))
}

/// For a workload that waits for a pod, which may be overdue to end.
pub(super) fn help_with_pod(is_overdue: bool) -> &'static str {
    if is_overdue {
        "Mend the node or the finalizer's controller. Force the pod's removal only once its containers have surely stopped"
    } else {
        "Mend what holds the pod, or roll back"
    }
}

pub(super) fn own_pods<'a>(workload: &Workload, view: &View<'a>) -> Vec<&'a Pod> {
    view.pods(&workload.meta.namespace, &workload.selector)
        .unwrap_or_default()
        .into_iter()
        .filter(|pod| owns(view, workload, &pod.meta))
        .collect()
}

pub(super) fn is_on_lost_node(pod: &Pod, view: &View) -> bool {
    view.read(Source::Nodes)
        .and_then(|inventory| inventory.node(&pod.node))
        .is_some_and(|node| !node.is_ready)
}

pub(super) fn is_overdue(pod: &Pod, view: &View) -> bool {
    pod.meta
        .deletion_timestamp
        .is_some_and(|due| view.now >= SLACK.after(due) || is_on_lost_node(pod, view))
}

/// The pods that a rollout is waiting for, and why.
pub fn holdups(workload: &Workload, view: &View) -> Option<String> {
    let mut pods = own_pods(workload, view);
    pods.retain(|pod| pod.meta.is_terminating() || (!pod.is_ready && !pod.is_finished()));
    pods.sort_by_key(|pod| (!is_overdue(pod, view), &pod.meta.name));
    let describe = |pod: &&Pod| {
        let why = match (&pod.trouble, pod.meta.is_terminating()) {
            (_, true) if is_on_lost_node(pod, view) => {
                format!("is Terminating on node {}, which is not Ready", pod.node)
            }
            (_, true) if !pod.meta.finalizers.is_empty() => {
                format!("is held by finalizer {}", pod.meta.finalizers.join(", "))
            }
            (_, true) => format!("is Terminating on node {}", pod.node),
            _ if is_on_lost_node(pod, view) => {
                format!("is on node {}, which is not Ready", pod.node)
            }
            (Some(trouble), false) => format!("cannot start ({trouble})"),
            (None, false) => "is not Ready".into(),
        };
        format!("pod {} {why}", pod.meta.name)
    };
    (!pods.is_empty()).then(|| listed(pods.iter().map(describe)))
}
