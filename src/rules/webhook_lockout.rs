//! `webhook-lockout`: a fail-closed webhook stands in the way of its own pods.

use super::{Check, Example, Rule, Settings, Violation, example};
use crate::analysis::Subject;
use crate::kubernetes::{Interception, PodOutline, PodRequest, intercepts_pod};
use crate::model::{self, Kind, Source, Webhook, Workload, listed};

pub static RULE: Rule = Rule {
    summary: "A fail-closed webhook covers what its own pods need in order to come back.",
    documentation: "\
While a webhook with `failurePolicy: Fail` has no Ready pod, the API server refuses every request that it covers. If that
includes creating its own pods, one drain or node failure is enough: no replacement can start until somebody edits the
webhook configuration, and no other pod that it covers can start either. More replicas only make that rarer.

The rule also knows the other steps of a pod's return: its ReplicaSet, its binding to a node, its service account's token,
its status and its EndpointSlice. It adds the deletion of the old pod for a StatefulSet and for `Recreate`, which wait for
that, and for a DaemonSet, which has to delete a pod that has failed. It reports two webhooks that each cover the other's
pods as well.

Keelhold matches rules, selectors and `matchConditions` as the API server does, for the controller, scheduler or kubelet that
makes each request. It says \"may\" where that depends on something that it cannot know, such as `authorizer`, a pod's
annotations, or the labels of a Namespace that is not in the files. A webhook that such a Namespace would have to opt in to is
not reported.

Leave the webhook's own namespace out with a `namespaceSelector`.",
    what_to_do: "Leave the webhook's own namespace out with a `namespaceSelector`.",
    example: Example {
        bad: &[example::OPERATOR, example::POD_WEBHOOK],
        good: r#"
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - name: pods.example.com
    failurePolicy: Fail
    clientConfig: {service: {namespace: team, name: operator}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [team]}]
"#,
    },
    settings: &[],
    check: Check::Workload(|subject, _: &Settings| check(subject).into_iter().collect()),
};

fn describe(request: PodRequest) -> &'static str {
    match request {
        PodRequest::CreateReplicaSet => "the creation of its own ReplicaSets",
        PodRequest::Create => "the creation of its own pods",
        PodRequest::Bind => "the scheduling of its own pods",
        PodRequest::IssueToken => "the tokens of its own pods",
        PodRequest::UpdateStatus => "the status of its own pods",
        PodRequest::UpdateEndpoints => "the EndpointSlices of its own Service",
        PodRequest::Evict => "the eviction of its own pods",
        PodRequest::Delete => "the deletion of its own pods",
    }
}

/// A step of a workload's return that goes through a webhook.
struct Blocked<'a> {
    webhook: &'a Webhook,
    request: PodRequest,
    is_certain: bool,
    /// An evicted pod comes back without this step, from the ReplicaSet that it has.
    is_only_in_rollout: bool,
}

/// The first of the surest.
fn surest<'a>(steps: impl IntoIterator<Item = Blocked<'a>>) -> Option<Blocked<'a>> {
    steps
        .into_iter()
        .min_by_key(|step| (!step.is_certain, step.is_only_in_rollout))
}

fn blocked_step<'a>(
    webhook: &'a Webhook,
    workload: &Workload,
    subject: &Subject,
) -> Option<Blocked<'a>> {
    let (pod, inventory) = (
        PodOutline::of(workload),
        subject.view.read_or_last_seen(Source::WEBHOOKS),
    );
    // Files often lack their Namespace, and one that an installation creates opts in to nothing.
    let stored = inventory.namespace(pod.namespace).map(AsRef::as_ref);
    let namespace_labels = model::namespace_labels(pod.namespace, stored);
    if !webhook.namespace_selector.matches(&namespace_labels) {
        return None;
    }
    surest(PodRequest::to_recover(workload).filter_map(|request| {
        let interception = intercepts_pod(webhook, request, pod, inventory);
        (interception != Interception::No).then_some(Blocked {
            webhook,
            request,
            is_certain: interception == Interception::Yes,
            is_only_in_rollout: workload.kind == Kind::Deployment
                && matches!(request, PodRequest::CreateReplicaSet | PodRequest::Delete),
        })
    }))
}

fn check(subject: &Subject) -> Option<Violation> {
    let webhooks: Vec<&Webhook> = subject.served().fail_closed_webhooks().collect();
    if webhooks.is_empty() {
        return None;
    }
    // Whether a webhook covers a namespace depends on that namespace's labels.
    subject.view.read(Source::Namespaces)?;
    let lockout = match own_lockout(subject, &webhooks) {
        Some(own) if own.is_certain => own,
        doubtful => mutual_lockout(subject, &webhooks).or(doubtful)?,
    };
    Some(Violation::new(
        "spec.template",
        lockout.text,
        format!(
            "Give {} a namespaceSelector that leaves out the namespace {}",
            lockout.webhooks, subject.workload.meta.namespace
        ),
    ))
}

struct Lockout {
    text: String,
    /// The webhooks to change.
    webhooks: String,
    is_certain: bool,
}

fn own_lockout(subject: &Subject, webhooks: &[&Webhook]) -> Option<Lockout> {
    let steps: Vec<Blocked> = webhooks
        .iter()
        .filter_map(|webhook| blocked_step(webhook, subject.workload, subject))
        .collect();
    let mut names: Vec<&str> = steps
        .iter()
        .map(|step| step.webhook.name.as_str())
        .collect();
    names.dedup();
    let step = surest(steps)?;
    let consequence = if step.is_only_in_rollout {
        "no rollout can go on"
    } else {
        "none can come back"
    };
    Some(Lockout {
        text: format!(
            "its webhook {} fails closed and {} {}, so once no pod is Ready, {consequence}",
            step.webhook.name,
            if step.is_certain {
                "covers"
            } else {
                "may cover"
            },
            describe(step.request)
        ),
        webhooks: listed(names),
        is_certain: step.is_certain,
    })
}

/// Another workload's webhook covers this one's pods, and this one's webhook covers the other's.
fn mutual_lockout(subject: &Subject, own: &[&Webhook]) -> Option<Lockout> {
    let inventory = subject.view.read_or_last_seen(Source::WORKLOADS);
    let blocks = |webhook: &Webhook, workload: &Workload| {
        blocked_step(webhook, workload, subject).is_some_and(|step| step.is_certain)
    };
    inventory
        .webhooks()
        .filter(|theirs| theirs.fails_closed && blocks(theirs, subject.workload))
        .find_map(|theirs| {
            let backends = inventory.workloads_behind(&theirs.service);
            let ours = own.iter().find(|ours| backends.iter().all(|backend| blocks(ours, backend)))?;
            let other = backends.first()?;
            Some(Lockout {
                text: format!(
                    "its pods need the webhook {} of {other} in {}, whose pods need its webhook {}; both fail closed, so once both are down, neither can come back",
                    theirs.name, other.meta.namespace, ours.name
                ),
                webhooks: theirs.name.to_string(),
                is_certain: true,
            })
        })
}
