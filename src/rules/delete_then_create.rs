use super::{Check, Fix, Remedy, Rule, Settings, Subject, Violation, deadlock, outage};
use crate::model::{Fact, Kind, ObjectRef, Overlap};

pub static RULE: Rule = Rule {
    name: "delete-then-create",
    summary: "An operator deletes a healthy workload while its owner stays.",
    documentation: "\
Some operators upgrade by deleting a workload and making a new one. Every pod goes first, whatever the strategy and the
budgets say, and if one is stuck in Terminating the new ones never come.

The fix is the handover, which also needs the chart's `handover.enabled`. Keelhold releases the live ReplicaSet from the
deleted Deployment, so that the next Deployment adopts the running pods and rolls them. If none does within
`expiresAfter`, or the owner goes, the pods are removed. It applies to Deployments only, and never where pods must not
overlap or the old spec could not have rolled.",
    settings: &[("expiresAfter", "5m", "How long released pods wait for a successor.")],
    can_fix: true,
    check: Check::Deletion(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let Some(owner) = workload.meta.operator().filter(|_| workload.status.available > 0) else { return Vec::new() };
    let remedy = match subject.view.object(ObjectRef::of_owner(owner, &workload.meta.namespace)) {
        Fact::Absent => return Vec::new(),
        Fact::Known(found) if found.meta.uid != owner.uid || found.meta.is_terminating() => return Vec::new(),
        Fact::Unknown => Err(format!("its owner {} cannot be read", owner.kind)),
        Fact::Known(_) => handover_obstacle(subject).map_or(Ok(()), Err),
    };
    let remedy = remedy.map_or_else(|why| Remedy::Unsafe { why, may_deny: false }, |()| Remedy::Fix(Fix::HandOver));
    let message = format!(
        "it is deleted while healthy and {} {} stays, so every pod ends before a new one can start",
        owner.kind, owner.name
    );
    vec![Violation {
        remedy,
        ..Violation::new(
            "metadata.ownerReferences",
            message,
            "The operator should update it in place; until then, plan for an outage at each upgrade",
        )
    }]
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
