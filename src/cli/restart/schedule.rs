//! Which restarts may start when.

use crate::engine::RestartPlan;
use crate::model::{Duration, Workload, keys};
use jiff::Timestamp;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

/// The most time that is kept for Keelhold's own restart when others are slow.
const OWN_RESERVE: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Limits {
    pub timeout: Duration,
    pub parallel: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Waiting,
    /// By a gate, or a passing fault.
    Held {
        why: String,
        retry: Instant,
    },
    /// Until this generation has rolled out.
    Rolling {
        generation: i64,
    },
    Done,
    /// Its template is marked, but it replaces no pods by itself, and is not waited for.
    Inert,
    Skipped(String),
    Refused(String),
}

pub struct Job {
    pub workload: Arc<Workload>,
    pub plan: RestartPlan,
    pub phase: Phase,
    pub stamp: Option<Timestamp>,
    pub failures: u32,
}

pub fn restarted_at(workload: &Workload) -> Option<Timestamp> {
    workload
        .pod
        .annotations
        .get(keys::RESTARTED_AT)?
        .parse()
        .ok()
}

impl Job {
    pub fn new(
        workload: Arc<Workload>,
        plan: RestartPlan,
        since: Option<Timestamp>,
        skip_unsafe: bool,
    ) -> Self {
        // Both times are in whole seconds, so a workload made in the very second is restarted, to be sure.
        let is_fresh = since.is_some_and(|since| {
            restarted_at(&workload).is_some_and(|time| time.as_second() >= since.as_second())
                || workload
                    .meta
                    .creation_timestamp
                    .get()
                    .is_some_and(|time| time > since)
        });
        let danger = plan
            .deadlock
            .as_ref()
            .or(plan.outage.as_ref())
            .filter(|_| skip_unsafe);
        let phase = match danger {
            // kubectl refuses to restart a paused Deployment too.
            _ if workload.paused => Phase::Skipped("it is paused".into()),
            _ if is_fresh && plan.inert.is_some() => Phase::Inert,
            _ if is_fresh && is_rolled_out(&workload) => {
                Phase::Skipped("it was already restarted".into())
            }
            _ if is_fresh => Phase::Rolling {
                generation: workload.meta.generation,
            },
            Some(danger) => Phase::Skipped(format!("it is unsafe: {danger}")),
            None => match plan.unknown.as_ref().filter(|_| skip_unsafe) {
                Some(doubt) => Phase::Refused(format!("it may be unsafe: {doubt}")),
                None => Phase::Waiting,
            },
        };
        Self {
            workload,
            plan,
            phase,
            stamp: None,
            failures: 0,
        }
    }

    pub fn observe(&mut self, current: Option<Arc<Workload>>) {
        match current {
            _ if self.is_over() => {}
            Some(current) => {
                if matches!(self.phase, Phase::Rolling { generation } if current.meta.generation >= generation && is_rolled_out(&current))
                {
                    self.phase = Phase::Done;
                }
                self.workload = current;
            }
            None => self.phase = Phase::Skipped("it was deleted".into()),
        }
    }

    pub fn is_over(&self) -> bool {
        !matches!(
            self.phase,
            Phase::Waiting | Phase::Held { .. } | Phase::Rolling { .. }
        )
    }

    pub fn is_keelhold(&self) -> bool {
        self.workload.pod.labels.get("app.kubernetes.io/name") == Some("keelhold")
    }
}

fn is_rolled_out(workload: &Workload) -> bool {
    workload.has_settled(None)
        && workload.status.updated >= workload.desired() - workload.partition()
}

/// The slowest first, so that they have the most time; but one that cannot finish must not keep others from starting.
pub fn order(jobs: &mut [Job], limits: &Limits) {
    jobs.sort_by_key(|job| {
        (
            job.is_keelhold(),
            job.plan.deadlock.is_some() || job.plan.least_time > limits.timeout,
            std::cmp::Reverse(job.plan.least_time),
        )
    });
}

/// The positions of the jobs to start now.
pub fn due(
    jobs: &[Job],
    limits: &Limits,
    elapsed: std::time::Duration,
    now: Instant,
) -> HashSet<usize> {
    let rolling: Vec<&Job> = jobs
        .iter()
        .filter(|job| matches!(job.phase, Phase::Rolling { .. }))
        .collect();
    let mut busy_lanes: HashSet<usize> = rolling.iter().map(|job| job.plan.lane).collect();
    let mut room = limits.parallel.saturating_sub(rolling.len());
    let timeout = limits.timeout.to_std();
    let is_keelholds_turn = jobs.iter().all(|job| job.is_keelhold() || job.is_over())
        || elapsed + OWN_RESERVE.min(timeout / 2) >= timeout;
    let mut due = HashSet::new();
    for (index, job) in jobs.iter().enumerate() {
        let is_ready = job.phase == Phase::Waiting
            || matches!(job.phase, Phase::Held { retry, .. } if retry <= now);
        if is_ready
            && room > 0
            && (!job.is_keelhold() || is_keelholds_turn)
            && busy_lanes.insert(job.plan.lane)
        {
            room -= 1;
            due.insert(index);
        }
    }
    due
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;
    use serde_json::json;

    const LIMITS: Limits = Limits {
        timeout: Duration::minutes(3),
        parallel: usize::MAX,
    };

    fn job(name: &str, lane: usize, phase: Phase) -> Job {
        let labels = json!({"app.kubernetes.io/name": name});
        let deployment = json!({"metadata": {"name": name}, "spec": {"template": {"metadata": {"labels": labels}}}});
        let workload = Workload::parse(Kind::Deployment, &deployment.to_string()).unwrap();
        let plan = RestartPlan {
            lane,
            least_time: Duration::seconds(1),
            outage: None,
            deadlock: None,
            unknown: None,
            inert: None,
        };
        Job {
            phase,
            ..Job::new(Arc::new(workload), plan, None, false)
        }
    }

    fn is_keelhold_due(other: Phase, elapsed_seconds: u64) -> bool {
        let jobs = [job("other", 0, other), job("keelhold", 1, Phase::Waiting)];
        let elapsed = std::time::Duration::from_secs(elapsed_seconds);
        due(&jobs, &LIMITS, elapsed, Instant::now()).contains(&1)
    }

    #[test]
    fn keelhold_restarts_after_the_others() {
        assert!(!is_keelhold_due(Phase::Waiting, 0));
        assert!(is_keelhold_due(Phase::Done, 0));
    }

    #[test]
    fn a_slow_workload_leaves_keelhold_the_last_minute() {
        assert!(!is_keelhold_due(Phase::Rolling { generation: 2 }, 119));
        assert!(is_keelhold_due(Phase::Rolling { generation: 2 }, 120));
    }
}
