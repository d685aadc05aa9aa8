//! The handover: keeping a deleted Deployment's pods running until its successor adopts them.
//!
//! When the garbage collector comes for the Deployment's live ReplicaSet, [`judge`] releases it: one patch removes its
//! owner reference and stamps a deadline on it, and only then is the DELETE refused. From there on,
//! [`released_fate`] tells the reconciler whether it still waits, has been adopted, or is to be removed.

use super::judge::Judge;
use super::{Context, Decision, Effect, Finding, Identity, Mode, Request};
use crate::model::{CustomObject, Kind, Meta, ObjectRef, Owner, Source, keys};
use crate::rules::{Fix, HANDOVER_EXPIRES_AFTER, RuleId};
use crate::store::{Fact, View};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

const RULE: RuleId = RuleId::DeleteThenCreate;

/// Decides on a DELETE of a ReplicaSet. This is the one refusal that the garbage collector can get.
pub(super) fn judge(
    context: Context,
    request: &Request,
    replica_set: &CustomObject,
    decision: &mut Decision,
) {
    let (meta, view) = (&replica_set.meta, context.view);
    let is_collected = context.policies.is_system_user(request.envelope.user)
        && !meta.is_terminating()
        && !context.is_terminating(&meta.namespace);
    if !context.options.handover || decision.mode != Mode::Enforce || !is_collected {
        return;
    }
    let Some(parent) = meta.controller() else {
        // The collector may retry on what it saw before the release.
        if meta.labels.get(keys::RELEASED).is_some()
            && released_fate(meta, view) == ReleasedFate::Waiting
        {
            decision.refusal = Some(waiting_refusal(meta));
        }
        return;
    };
    let inventory = view.read_or_last_seen(Source::Workloads(Kind::Deployment));
    let stored = inventory.workload(Kind::Deployment, &meta.namespace, &parent.name);
    let mut deployments = stored
        .map(Arc::as_ref)
        .into_iter()
        .chain(inventory.departed_in(&meta.namespace));
    let Some(remembered) = deployments.find(|deployment| parent.refers_to(deployment)) else {
        return;
    };
    let mut deployment = remembered.clone();
    deployment.status.available = replica_set
        .field("status.readyReplicas")
        .and_then(Value::as_i64)
        .unwrap_or(0);
    let subject = context.subject(&deployment);
    let judge = Judge::of_workload(context, &subject);
    let handover = judge
        .check(RULE, &subject)
        .into_iter()
        .find(|finding| finding.fix == Some(Fix::HandOver));
    let Some((finding, owner)) = handover.zip(deployment.meta.operator()) else {
        return;
    };
    let deadline = judge
        .config(RULE)
        .settings
        .get(&HANDOVER_EXPIRES_AFTER)
        .after(view.now);
    let Some(patch) = release_patch(replica_set, owner, deadline) else {
        return;
    };
    decision.effects.push(Effect::Release {
        replica_set: ObjectRef::new(
            request.envelope.resource.clone(),
            &meta.namespace,
            &meta.name,
        ),
        patch,
    });
    // The refusal is how the handover works, so what is recorded is the fix.
    decision.refusal = Some(waiting_refusal(meta));
    decision.findings.push(Finding {
        message: format!("its ReplicaSet {} is released from it", meta.name),
        help: format!("Without one, the pods are removed at {deadline:.0}"),
        ..finding
    });
}

/// The merge patch that takes the ReplicaSet from its Deployment, and notes for whom and until when it waits.
fn release_patch(
    replica_set: &CustomObject,
    operator: &Owner,
    deadline: Timestamp,
) -> Option<Value> {
    let stored = replica_set.field("metadata.ownerReferences")?;
    let mut owners = Vec::<OwnerReference>::deserialize(stored).ok()?;
    owners.retain(|owner| owner.controller != Some(true));
    Some(json!({"metadata": {
        "uid": replica_set.meta.uid,
        "ownerReferences": owners,
        "labels": {keys::RELEASED: "true"},
        "annotations": {
            keys::HANDOVER_DEADLINE: format!("{deadline:.0}"),
            keys::HANDOVER_OWNER: json!(operator).to_string(),
        },
    }}))
}

fn waiting_refusal(replica_set: &Meta) -> String {
    format!(
        "[{RULE}] ReplicaSet {} is released and waits for a successor",
        replica_set.name
    )
}

#[derive(Debug, PartialEq)]
pub enum ReleasedFate {
    Waiting,
    /// Its marks are to be removed.
    Adopted,
    /// It is to be deleted, because there is nothing left to run for.
    OwnerGone,
    /// It is to be deleted, because no successor came in time. Its operator has to be told.
    Expired(Arc<Identity>),
}

/// What becomes of a released ReplicaSet. All that this needs is written on it, so it survives a restart.
pub fn released_fate(meta: &Meta, view: &View) -> ReleasedFate {
    if meta.controller().is_some() {
        return ReleasedFate::Adopted;
    }
    let deadline = meta.annotations.time(keys::HANDOVER_DEADLINE);
    if deadline.is_none_or(|deadline| view.now >= deadline) {
        return ReleasedFate::Expired(Arc::new(Identity {
            operator: recorded_owner(meta),
            ..Identity::of("apps/v1", "ReplicaSet", meta)
        }));
    }
    let is_gone = |owner: Owner| view.staying_owner(&owner, &meta.namespace) == Fact::Absent;
    if recorded_owner(meta).is_some_and(is_gone) {
        return ReleasedFate::OwnerGone;
    }
    ReleasedFate::Waiting
}

/// The custom resource whose Deployment the ReplicaSet was released from.
fn recorded_owner(replica_set: &Meta) -> Option<Owner> {
    serde_json::from_str(replica_set.annotations.get(keys::HANDOVER_OWNER)?).ok()
}
