//! The restart of one workload.

use super::RestartPlan;
use crate::model::{Duration, Workload, keys};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration as Elapsed;

const RETRY_AFTER: Elapsed = Elapsed::from_secs(2);
/// How often a request that the API server fails, rather than refuses, is tried.
const MOST_ATTEMPTS: u32 = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Waiting,
    /// By a gate or a passing fault, until this long after the start of the run.
    Held {
        why: String,
        retry_at: Elapsed,
    },
    /// Until this generation has rolled out.
    Rolling {
        generation: i64,
    },
    Done,
    /// Its template is marked, but it replaces no pods by itself, and is not waited for.
    Inert,
    Paused,
    AlreadyRestarted,
    Deleted,
    Unsafe(String),
    MayBeUnsafe(String),
    Refused(String),
}

/// Why a restart was not stored.
pub enum Failure {
    Deleted,
    HeldByGate,
    Temporary,
    Refused,
}

pub struct Job {
    pub workload: Arc<Workload>,
    pub plan: RestartPlan,
    pub phase: Phase,
    stamp: Option<Timestamp>,
    failures: u32,
}

impl Job {
    /// What was restarted or created `since` is not restarted again.
    pub fn new(
        workload: Arc<Workload>,
        plan: RestartPlan,
        since: Option<Timestamp>,
        skip_unsafe: bool,
    ) -> Self {
        let is_fresh = since.is_some_and(|since| is_fresh(&workload, since));
        let danger = plan.deadlock.as_ref().or(plan.outage.as_ref());
        let phase = match (danger, &plan.unknown) {
            // kubectl refuses to restart a paused Deployment too.
            _ if workload.paused => Phase::Paused,
            _ if is_fresh && plan.inert.is_some() => Phase::Inert,
            _ if is_fresh && is_rolled_out(&workload) => Phase::AlreadyRestarted,
            _ if is_fresh => Phase::Rolling {
                generation: workload.meta.generation,
            },
            (Some(danger), _) if skip_unsafe => Phase::Unsafe(danger.clone()),
            (_, Some(doubt)) if skip_unsafe => Phase::MayBeUnsafe(doubt.clone()),
            _ => Phase::Waiting,
        };
        Self {
            workload,
            plan,
            phase,
            stamp: None,
            failures: 0,
        }
    }

    /// The merge patch of `kubectl rollout restart`.
    pub fn patch(&mut self, now: Timestamp) -> Value {
        // The stamp has to differ from the last one, and stay the same when a request that may have been stored is repeated.
        let after_last = restarted_at(&self.workload).map(|last| Duration::seconds(1).after(last));
        let after_last = after_last.filter(|next| next.duration_since(now).as_secs() < 2);
        let stamp = self.stamp.get_or_insert(now.max(after_last.unwrap_or(now)));
        let annotations = json!({keys::RESTARTED_AT: format!("{stamp:.0}")});
        json!({"spec": {"template": {"metadata": {"annotations": annotations}}}})
    }

    /// `stored` is the workload's JSON with the patch in it.
    pub fn started(&mut self, stored: &str) {
        let generation = match Workload::parse(self.workload.kind, stored) {
            Ok(stored) => stored.meta.generation,
            Err(_) => self.workload.meta.generation + 1,
        };
        self.phase = match self.plan.inert {
            Some(_) => Phase::Inert,
            None => Phase::Rolling { generation },
        };
    }

    pub fn failed(&mut self, failure: Failure, why: String, elapsed: Elapsed) {
        let retry_at = elapsed + RETRY_AFTER;
        self.phase = match failure {
            Failure::Deleted => Phase::Deleted,
            Failure::HeldByGate => Phase::Held { why, retry_at },
            Failure::Temporary if self.failures + 1 < MOST_ATTEMPTS => {
                self.failures += 1;
                Phase::Held { why, retry_at }
            }
            Failure::Temporary | Failure::Refused => Phase::Refused(why),
        };
    }

    pub(super) fn observe(&mut self, current: Option<&Arc<Workload>>) {
        let Some(current) = current else {
            self.phase = Phase::Deleted;
            return;
        };
        self.workload = current.clone();
        if let Phase::Rolling { generation } = self.phase
            && current.meta.generation >= generation
            && is_rolled_out(current)
        {
            self.phase = Phase::Done;
        }
    }

    pub fn is_rolling(&self) -> bool {
        matches!(self.phase, Phase::Rolling { .. })
    }

    pub fn is_over(&self) -> bool {
        !self.is_rolling() && !matches!(self.phase, Phase::Waiting | Phase::Held { .. })
    }

    /// It was to be restarted, and has not been.
    pub fn never_started(&self) -> bool {
        let is_refused = matches!(self.phase, Phase::MayBeUnsafe(_) | Phase::Refused(_));
        is_refused || !(self.is_over() || self.is_rolling())
    }

    /// How many of its pods are surely new and available, once its controller has seen the restart.
    pub fn new_pods_available(&self) -> Option<i64> {
        let status = &self.workload.status;
        let Phase::Rolling { generation } = self.phase else {
            return None;
        };
        // Old pods count as available too.
        let beyond_old = status.available - (status.pods - status.updated);
        (status.observed_generation >= generation).then(|| beyond_old.min(status.updated).max(0))
    }

    pub(super) fn is_keelhold(&self) -> bool {
        self.workload.pod.labels.get("app.kubernetes.io/name") == Some("keelhold")
    }
}

fn restarted_at(workload: &Workload) -> Option<Timestamp> {
    let stamp = workload.pod.annotations.get(keys::RESTARTED_AT)?;
    stamp.parse().ok()
}

/// Both times are in whole seconds, so a workload made in the very second is restarted, to be sure.
fn is_fresh(workload: &Workload, since: Timestamp) -> bool {
    let created = workload.meta.creation_timestamp;
    restarted_at(workload).is_some_and(|time| time.as_second() >= since.as_second())
        || created.is_some_and(|time| time > since)
}

fn is_rolled_out(workload: &Workload) -> bool {
    workload.has_settled(None)
        && workload.status.updated >= workload.desired() - workload.partition()
}
