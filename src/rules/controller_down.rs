//! `controller-down`: the outage that the other rules try to prevent has happened.

use super::stuck_rollout::{help_with_pod, holdups, is_on_lost_node, is_overdue, own_pods};
use super::{Check, Example, Rule, Setting, Settings, Violation, example};
use crate::analysis::Subject;
use crate::kubernetes::{Interception, PodOutline, PodRequest, intercepts_pod};
use crate::model::{Duration, Pod, Source, Webhook, Workload};
use crate::store::Fact;
use jiff::Timestamp;

const AFTER: Setting<Duration> = Setting {
    name: "after",
    default: Duration::minutes(2),
    stricter: Ord::min,
    meaning: "How long a controller may have no available pod.",
};

pub static RULE: Rule = Rule {
    summary: "A live controller has no available pod, has lost its service account, or was deleted and has no successor.",
    documentation: "\
The finding names the cause where Kubernetes shows one: a stuck pod and its node, or the quota or webhook that refuses new
pods. A webhook that is down is also named when it covers the binding, token, status or deletion for which a pod waits.

The finding appears after `after`, or after 15 s when pods are refused or a terminating pod is overdue. A workload that is
scaled to zero is not down.

A deleted workload is reported while one of its pods is stuck in Terminating, since its operator may be waiting for that. The
continuous audit also reports it, for up to a day, when its owner stays and has no other workload of that kind.

Only `keelhold audit` and the continuous audit run this rule. The chart's `KeelholdControllerDown` alert follows it.",
    what_to_do: "`keelhold audit` and the workload's Events show the finding. Mend the cause that it names.",
    example: Example {
        bad: &[
            example::OPERATOR,
            r#"
status:
  observedGeneration: 1
  conditions:
    - {type: Available, status: "False", lastTransitionTime: "2025-01-01T00:00:00Z"}
    - {type: ReplicaFailure, status: "True", message: "exceeded quota: pods"}
"#,
        ],
        good: r#"
# The quota was raised.
status:
  availableReplicas: 1
  conditions: [{type: Available, status: "True"}]
"#,
    },
    settings: &[&AFTER],
    check: Check::Running(check),
};

/// The wait where the cause is plain. An installation has pods refused for a moment, until their account exists.
const BRIEFLY: Duration = Duration::seconds(15);

/// How long the workload has been down.
struct Outage {
    since: Timestamp,
    now: Timestamp,
    patience: Duration,
}

impl Outage {
    fn is_long(&self) -> bool {
        self.now >= self.patience.after(self.since)
    }

    fn is_more_than_a_moment(&self) -> bool {
        self.now >= self.patience.min(BRIEFLY).after(self.since)
    }
}

fn check(subject: &Subject, settings: &Settings) -> Option<Violation> {
    let (workload, view) = (subject.workload, subject.view);
    if !view.is_live() {
        return None;
    }
    let outage = |since| Outage {
        since,
        now: view.now,
        patience: settings.get(&AFTER),
    };
    if let Some(deleted) = workload.meta.deletion_timestamp {
        return without_successor(subject, &outage(deleted));
    }
    if workload.desired() == 0 || workload.status.observed_generation == 0 {
        return None;
    }
    if workload.status.available > 0 {
        return without_account(subject);
    }
    without_pods(subject, &outage(down_since(subject)?))
}

fn without_account(subject: &Subject) -> Option<Violation> {
    let (namespace, account) = (
        &subject.workload.meta.namespace,
        &subject.workload.pod.service_account,
    );
    // Kubernetes puts the default account back by itself.
    if account == "default" {
        return None;
    }
    let inventory = subject.view.read(Source::ServiceAccounts)?;
    if inventory
        .get(Source::ServiceAccounts, namespace, account)
        .is_some()
    {
        return None;
    }
    Some(Violation::new(
        "spec.template.spec.serviceAccountName",
        format!(
            "its service account {account} is gone, so the API server refuses its pods' tokens, and any new pod"
        ),
        "Create the service account again, then restart the workload so that its pods get new tokens",
    ))
}

/// Only a Deployment reports this, and not if its strategy lets every pod go. Otherwise it is the last change of a pod.
fn down_since(subject: &Subject) -> Option<Timestamp> {
    let (workload, view) = (subject.workload, subject.view);
    if let Some(since) = workload.status.unavailable_since {
        return Some(since);
    }
    view.pods(&workload.meta.namespace, &workload.selector)?;
    let pods = own_pods(workload, view);
    let changes = pods
        .iter()
        .flat_map(|pod| [pod.meta.creation_timestamp, pod.readiness_changed]);
    changes
        .chain([
            workload.meta.creation_timestamp,
            workload.status.progressed_at,
        ])
        .max()?
}

fn without_pods(subject: &Subject, outage: &Outage) -> Option<Violation> {
    let (workload, view) = (subject.workload, subject.view);
    if !outage.is_more_than_a_moment() {
        return None;
    }
    let down = |cause: &str, help: &str| {
        Some(Violation::new(
            "status",
            format!("it has no available pod: {cause}"),
            help,
        ))
    };
    if let Some(failure) = &workload.status.replica_failure {
        let creation = [PodRequest::Create];
        let is_cause = |absent: &AbsentWebhook| {
            absent.is_certain || failure.contains(absent.webhook.name.as_str())
        };
        let help = match absent_webhooks(subject, &creation).find(is_cause) {
            Some(absent) => let_pods_past(absent.webhook, subject),
            None => "Mend what refuses its pods".into(),
        };
        return down(
            &format!("new ones are refused (ReplicaFailure: {failure})"),
            &help,
        );
    }
    let pods = own_pods(workload, view);
    // It is only waiting out its minReadySeconds.
    if pods
        .iter()
        .any(|pod| pod.is_ready && !pod.meta.is_terminating() && !is_on_lost_node(pod, view))
    {
        return None;
    }
    let is_held = pods.iter().any(|pod| is_overdue(pod, view));
    if !is_held && !outage.is_long() {
        return None;
    }
    let mut awaited: Vec<PodRequest> = pods
        .iter()
        .flat_map(|pod| awaited_by(pod))
        .copied()
        .collect();
    if pods
        .iter()
        .all(|pod| pod.meta.is_terminating() || pod.is_finished())
    {
        awaited.push(PodRequest::Create);
    }
    awaited.sort_unstable();
    awaited.dedup();
    let absent = absent_webhooks(subject, &awaited).min_by_key(|absent| !absent.is_certain);
    let behind = |absent: &AbsentWebhook| {
        let cause = format!(
            "new ones {} the fail-closed webhook {}, which is down",
            if absent.is_certain {
                "need"
            } else {
                "may need"
            },
            absent.webhook.name
        );
        down(&cause, &let_pods_past(absent.webhook, subject))
    };
    if let Some(absent) = absent.as_ref().filter(|absent| absent.is_certain) {
        return behind(absent);
    }
    if let Some(cause) = holdups(workload, view) {
        return down(&cause, help_with_pod(is_held));
    }
    without_account(subject)
        .or_else(|| behind(absent.as_ref()?))
        .or_else(|| {
            down(
                "none has been made",
                "See its Events for what refuses them, such as a quota",
            )
        })
}

/// The requests that a pod may be waiting for.
fn awaited_by(pod: &Pod) -> &'static [PodRequest] {
    if pod.meta.is_terminating() || pod.is_finished() {
        &[PodRequest::Delete]
    } else if pod.is_unschedulable {
        &[]
    } else if pod.node.is_empty() {
        &[PodRequest::Bind]
    } else if pod.phase == "Pending" {
        &[PodRequest::UpdateStatus, PodRequest::IssueToken]
    } else {
        &[PodRequest::UpdateStatus]
    }
}

/// A fail-closed webhook whose own workloads have no available pod.
struct AbsentWebhook<'a> {
    webhook: &'a Webhook,
    /// It is sure to cover one of the requests.
    is_certain: bool,
}

/// Those that cover one of these requests for the workload's pods, or may.
fn absent_webhooks<'a>(
    subject: &Subject<'a>,
    requests: &[PodRequest],
) -> impl Iterator<Item = AbsentWebhook<'a>> {
    let (pod, inventory) = (
        PodOutline::of(subject.workload),
        subject.view.read_or_last_seen(Source::WEBHOOKS),
    );
    let is_down = move |webhook: &&Webhook| {
        let backends = inventory.workloads_behind(&webhook.service);
        // A custom resource's status is not read.
        let is_down =
            |backend: &&Workload| backend.stand_in.is_none() && backend.status.available == 0;
        !backends.is_empty() && backends.iter().all(is_down)
    };
    let fail_closed = inventory.webhooks().filter(|webhook| webhook.fails_closed);
    fail_closed.filter(is_down).filter_map(move |webhook| {
        let intercepts = |request: &PodRequest| intercepts_pod(webhook, *request, pod, inventory);
        let surest = requests.iter().map(intercepts).max()?;
        (surest != Interception::No).then_some(AbsentWebhook {
            webhook,
            is_certain: surest == Interception::Yes,
        })
    })
}

fn let_pods_past(webhook: &Webhook, subject: &Subject) -> String {
    let name = &webhook.name;
    if subject.served().webhooks.contains(&webhook) {
        return format!(
            "The webhook {name} is its own. Set its failurePolicy to Ignore until a pod is Ready"
        );
    }
    let service = &webhook.service;
    format!(
        "Bring back the pods of the webhook {name}, behind Service {}/{}",
        service.namespace, service.name
    )
}

/// For a workload that is being deleted, or is gone.
fn without_successor(subject: &Subject, outage: &Outage) -> Option<Violation> {
    let (workload, view) = (subject.workload, subject.view);
    if !outage.is_more_than_a_moment() {
        return None;
    }
    let owner = workload.meta.operator();
    let owned = owner.iter().flat_map(|owner| {
        let inventory = view.read_or_last_seen(Source::Workloads(workload.kind));
        inventory.workloads_owned_by(&owner.uid)
    });
    let mut has_siblings = false;
    for other in owned.filter(|other| other.kind == workload.kind && !other.meta.is_terminating()) {
        // Creation times are whole seconds, and an operator may create before it deletes.
        let created = other.meta.creation_timestamp;
        if created.is_some_and(|created| outage.patience.after(created) >= outage.since) {
            return None;
        }
        has_siblings = true;
    }
    let stays = owner.map_or(Fact::Unknown, |owner| {
        view.staying_owner(owner, &workload.meta.namespace)
    });
    if stays == Fact::Absent {
        return None;
    }
    if own_pods(workload, view)
        .iter()
        .any(|pod| is_overdue(pod, view))
    {
        let message = format!(
            "it was deleted and has no successor: {}",
            holdups(workload, view)?
        );
        return Some(Violation::new(
            "metadata.deletionTimestamp",
            message,
            help_with_pod(true),
        ));
    }
    // With others of its kind left, the operator has merely scaled in.
    if has_siblings || !outage.is_long() {
        return None;
    }
    let owner = stays.known().and(owner)?;
    Some(Violation::new(
        "metadata.deletionTimestamp",
        format!(
            "it was deleted, and the operator of {} {} has made no successor",
            owner.kind, owner.name
        ),
        "See that resource's status, and its operator's log. If it was removed on purpose, this finding ends after a day",
    ))
}
