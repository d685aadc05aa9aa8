//! `webhook-lockout`: a fail-closed webhook stands in the way of its own pods.

use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::Subject;
use crate::kubernetes::{Interception, PodOutline, PodRequest, intercepts_pod};
use crate::model::{Source, Webhook, Workload, listed};

pub static RULE: Rule = Rule {
    name: "webhook-lockout",
    summary: "A fail-closed webhook covers what its own pods need in order to come back.",
    documentation: "\
While a webhook with `failurePolicy: Fail` has no Ready pod, the API server refuses every request that it covers. If that
includes creating its own pods, one drain or node failure is enough: no replacement can start until somebody edits the
webhook configuration, and no other pod that it covers can start either. More replicas only make that rarer.

The rule also knows the other steps of a pod's return: its ReplicaSet, its binding to a node, its service account's token,
its status and its EndpointSlice. It reports two webhooks that each cover the other's pods as well.

Leave the webhook's own namespace out with a `namespaceSelector`. Keelhold does not evaluate `matchConditions`: it takes one
that names the namespace or a label of the pod to exempt it, and otherwise says \"may\".",
    example: Example {
        bad: r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
---
apiVersion: v1
kind: Service
metadata: {name: operator}
spec:
  selector: {app: operator}
  ports: [{port: 443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - name: pods.example.com
    failurePolicy: Fail
    clientConfig: {service: {namespace: team, name: operator}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
"#,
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
    can_fix: false,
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

struct Blocked {
    request: PodRequest,
    interception: Interception,
}

/// The first step of a workload's return that goes through the webhook.
fn blocked_step(webhook: &Webhook, workload: &Workload, subject: &Subject) -> Option<Blocked> {
    PodRequest::TO_SERVE.into_iter().find_map(|request| {
        let pod = PodOutline::of(workload);
        let interception = intercepts_pod(webhook, request, pod, subject.view.inventory);
        (interception != Interception::No).then_some(Blocked {
            request,
            interception,
        })
    })
}

fn check(subject: &Subject) -> Option<Violation> {
    let webhooks: Vec<&Webhook> = subject.served().fail_closed_webhooks().collect();
    if webhooks.is_empty() {
        return None;
    }
    // Whether a webhook covers a namespace depends on that namespace's labels.
    subject.view.read(Source::Namespaces)?;
    let message = own_lockout(subject, &webhooks).or_else(|| mutual_lockout(subject, &webhooks))?;
    Some(Violation::new(
        "spec.template",
        message.text,
        format!(
            "Give {} a namespaceSelector that leaves out the namespace {}",
            message.webhooks, subject.workload.meta.namespace
        ),
    ))
}

struct Lockout {
    text: String,
    /// The webhooks to change.
    webhooks: String,
}

fn own_lockout(subject: &Subject, webhooks: &[&Webhook]) -> Option<Lockout> {
    let mut names = Vec::new();
    let mut surest: Option<(&Webhook, Blocked)> = None;
    for webhook in webhooks {
        let Some(blocked) = blocked_step(webhook, subject.workload, subject) else {
            continue;
        };
        names.push(webhook.name.as_str());
        if surest
            .as_ref()
            .is_none_or(|(_, other)| blocked.interception > other.interception)
        {
            surest = Some((webhook, blocked));
        }
    }
    let (
        webhook,
        Blocked {
            request,
            interception,
        },
    ) = surest?;
    let covers = if interception == Interception::Yes {
        "covers"
    } else {
        "may cover"
    };
    names.dedup();
    Some(Lockout {
        text: format!(
            "its webhook {} fails closed and {covers} {}, so once no pod is Ready, none can come back",
            webhook.name,
            describe(request)
        ),
        webhooks: listed(names),
    })
}

/// Another workload's webhook covers this one's pods, and this one's webhook covers the other's.
fn mutual_lockout(subject: &Subject, own: &[&Webhook]) -> Option<Lockout> {
    let inventory = subject.view.inventory;
    let blocks = |webhook: &Webhook, workload: &Workload| {
        blocked_step(webhook, workload, subject)
            .is_some_and(|blocked| blocked.interception == Interception::Yes)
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
            })
        })
}
