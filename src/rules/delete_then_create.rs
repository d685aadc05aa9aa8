use super::{Check, Example, Fix, Remedy, Rule, Setting, Settings, Violation, deadlock, outage};
use crate::analysis::Subject;
use crate::model::{Container, Duration, Image, Kind, Overlap, Owner, Source, Workload};
use crate::store::Fact;

pub const HANDOVER_EXPIRES_AFTER: Setting<Duration> = Setting {
    name: "expiresAfter",
    default: Duration::minutes(5),
    stricter: Ord::max,
    meaning: "How long released pods wait for a successor.",
};

pub static RULE: Rule = Rule {
    summary: "An operator deletes a healthy workload while its owner stays.",
    documentation: "\
Some operators upgrade by deleting a workload and making a new one. Every pod goes first, whatever the strategy and the
budgets say, and if one is stuck in Terminating the new ones never come. An operator that scales in is not reported:
that is one that has scaled the workload to zero, or keeps another available workload that runs the same programs.

The fix is the handover, which also needs the chart's `handover.enabled`. Keelhold releases the live ReplicaSet from the
deleted Deployment, so that the next Deployment adopts the running pods and rolls them. If none does within
`expiresAfter`, or the owner goes, the pods are removed. It applies to Deployments only, and never where pods must not
overlap or the old spec could not have rolled. Do not use it for an operator that waits for the old pods to end: its
outage only comes later.",
    what_to_do: "See whether the [handover](handover.md) suits the operator.",
    example: Example {
        bad: &["
# The operator of Driver main deletes it, to make the next version.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  ownerReferences:
    - {apiVersion: example.com/v1, kind: Driver, name: main, uid: main, controller: true}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}
"],
        good: "
# No pod is available, so the delete takes nothing down.
status: {availableReplicas: 0}
",
    },
    settings: &[&HANDOVER_EXPIRES_AFTER],
    check: Check::Deletion(check),
};

fn check(subject: &Subject, _: &Settings) -> Option<Violation> {
    let workload = subject.workload;
    let owner = workload.meta.operator()?;
    if workload.status.available == 0 || is_scaled_in(subject, owner) {
        return None;
    }
    let obstacle = match subject.view.staying_owner(owner, &workload.meta.namespace) {
        Fact::Known(_) => handover_obstacle(subject),
        Fact::Absent => return None,
        Fact::Unknown => Some(format!("its owner {} cannot be read", owner.kind)),
    };
    let remedy = obstacle.map_or(Remedy::Fix(Fix::HandOver), Remedy::Withheld);
    let message = format!(
        "it is deleted while healthy and {} {} stays, so every pod ends before a new one can start",
        owner.kind, owner.name
    );
    let help =
        "The operator should update it in place; until then, plan for an outage at each upgrade";
    Some(Violation {
        remedy,
        ..Violation::new("metadata.ownerReferences", message, help)
    })
}

/// Whether the operator has no more use for these pods, or others of its own go on with their work.
fn is_scaled_in(subject: &Subject, owner: &Owner) -> bool {
    let workload = subject.workload;
    let mut siblings = subject
        .view
        .read_or_last_seen(Source::WORKLOADS)
        .workloads_owned_by(&owner.uid);
    workload.desired() == 0
        || siblings.any(|sibling| {
            !sibling.is(workload)
                && !sibling.meta.is_terminating()
                && sibling.status.available > 0
                && has_same_role(sibling, workload)
        })
}

/// One image often serves several roles, which a label, the command or a subcommand tells apart.
fn has_same_role(a: &Workload, b: &Workload) -> bool {
    const ROLE_LABELS: [&str; 2] = ["component", "app.kubernetes.io/component"];
    fn program(container: &Container) -> impl Iterator<Item = &str> {
        let subcommands = container.words().take_while(|word| !word.starts_with('-'));
        [
            container.name.as_str(),
            Image::parse(&container.image).repository,
        ]
        .into_iter()
        .chain(subcommands)
    }
    a.kind == b.kind
        && a.meta.namespace == b.meta.namespace
        && ROLE_LABELS.iter().all(|key| {
            a.meta.labels.get(key) == b.meta.labels.get(key)
                && a.pod.labels.get(key) == b.pod.labels.get(key)
        })
        && a.pod
            .containers
            .iter()
            .flat_map(program)
            .eq(b.pod.containers.iter().flat_map(program))
}

/// Why the old pods must not be kept running for a successor to roll.
fn handover_obstacle(subject: &Subject) -> Option<String> {
    if subject.workload.kind != Kind::Deployment {
        Some("only a Deployment's pods can be handed over".into())
    } else if let Some(program) = subject.limits_overlap(Overlap::Never) {
        Some(program.overlap_reason())
    } else {
        (outage(subject).is_some() || deadlock(subject).is_some())
            .then(|| "its spec could not have rolled without an outage".into())
    }
}
