//! The handover: keeping a deleted Deployment's pods running until its successor adopts them.

use super::judge::Judge;
use super::{Context, Decision, Effect, Finding, Mode, Request, Verdict};
use crate::model::{CustomObject, Duration, Fact, Kind, Meta, ObjectRef, Owner, View, keys};
use crate::rules::{Check, Fix, RuleId};
use jiff::Timestamp;
use serde_json::{Value, json};

const RULE: RuleId = RuleId::DeleteThenCreate;
const DEFAULT_WAIT: Duration = Duration::minutes(5);

/// Decides on a DELETE of a ReplicaSet. This is the one refusal that the garbage collector can get.
pub(super) fn judge(context: Context, request: &Request, replica_set: &CustomObject, decision: &mut Decision) {
    let (meta, view) = (&replica_set.meta, context.view);
    let is_collected = context.policies.is_system_user(request.envelope.user)
        && !meta.is_terminating()
        && !context.is_terminating(&meta.namespace);
    if !context.options.handover || decision.mode != Mode::Enforce || !is_collected {
        return;
    }
    let Some(parent) = meta.controller() else {
        // The collector may retry on what it saw before the release.
        if meta.labels.get(keys::RELEASED).is_some() && released_fate(meta, view) == ReleasedFate::Waiting {
            decision.refusal = Some(format!("[{RULE}] ReplicaSet {} is released and waits for a successor", meta.name));
        }
        return;
    };
    let stored =
        view.inventory.workload(Kind::Deployment, &meta.namespace, &parent.name).filter(|stored| stored.meta.uid == parent.uid);
    let Some(remembered) = stored.or_else(|| view.inventory.departed(&parent.uid)) else { return };
    let mut deployment = (**remembered).clone();
    deployment.status.available = replica_set.field("status.readyReplicas").and_then(Value::as_i64).unwrap_or(0);
    let subject = context.subject(&deployment);
    let judge = Judge::of_workload(context, &subject);
    let Check::Deletion(check) = RULE.rule().check else { return };
    let handover =
        judge.run(RULE, |settings| check(&subject, settings)).into_iter().find(|finding| finding.fix == Some(Fix::HandOver));
    let Some((finding, owner)) = handover.zip(deployment.meta.operator()) else { return };
    let deadline = judge.config(RULE).settings.expires_after.unwrap_or(DEFAULT_WAIT).after(view.now);
    let others: Vec<_> = replica_set.json["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|other| other["uid"] != parent.uid.as_str())
        .collect();
    let patch = json!({"metadata": {
        "uid": meta.uid,
        "ownerReferences": others,
        "labels": {keys::RELEASED: "true"},
        "annotations": {keys::HANDOVER_DEADLINE: format!("{deadline:.0}"), keys::HANDOVER_OWNER: json!(owner).to_string()},
    }});
    decision.effects.push(Effect::Release {
        replica_set: ObjectRef::new(request.envelope.resource.clone(), &meta.namespace, &meta.name),
        patch,
    });
    decision.findings.push(Finding {
        verdict: Verdict::Deny,
        fix: None,
        message: format!("its ReplicaSet {} is released, so that a successor can adopt the running pods", meta.name),
        help: format!("Without one, the pods are removed at {deadline:.0}"),
        ..finding
    });
}

#[derive(Debug, PartialEq)]
pub enum ReleasedFate {
    Waiting,
    /// Its marks are to be removed.
    Adopted,
    /// It is to be deleted, for this reason.
    Abandoned(&'static str),
}

/// What becomes of a released ReplicaSet. All that this needs is written on it, so it survives a restart.
pub fn released_fate(meta: &Meta, view: &View) -> ReleasedFate {
    if meta.controller().is_some() {
        return ReleasedFate::Adopted;
    }
    let deadline = meta.annotations.get(keys::HANDOVER_DEADLINE).and_then(|text| text.parse::<Timestamp>().ok());
    if deadline.is_none_or(|deadline| view.now >= deadline) {
        return ReleasedFate::Abandoned("no successor adopted it in time");
    }
    let owner = meta.annotations.get(keys::HANDOVER_OWNER).and_then(|text| serde_json::from_str::<Owner>(text).ok());
    let is_gone = owner.is_some_and(|owner| match view.object(ObjectRef::of_owner(&owner, &meta.namespace)) {
        Fact::Known(found) => found.meta.uid != owner.uid || found.meta.is_terminating(),
        Fact::Absent => true,
        Fact::Unknown => false,
    });
    if is_gone { ReleasedFate::Abandoned("its owner is gone") } else { ReleasedFate::Waiting }
}
