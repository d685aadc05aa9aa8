//! Which restarts may start when.

use super::{Job, Phase};
use crate::engine::Context;
use crate::model::Duration;
use crate::rules;
use crate::store::Inventory;
use std::collections::{HashMap, HashSet};
use std::time::Duration as Elapsed;

/// The most time that is kept for Keelhold's own restart when others are slow.
const OWN_RESERVE: Elapsed = Elapsed::from_secs(60);

pub struct Schedule {
    /// In the order in which they start.
    pub jobs: Vec<Job>,
    pub timeout: Duration,
    parallel: usize,
}

impl Schedule {
    /// The slowest first, so that they have the most time; but one that cannot finish must not keep others from starting.
    pub fn new(mut jobs: Vec<Job>, timeout: Duration, parallel: usize) -> Self {
        jobs.sort_by_key(|job| {
            let cannot_finish = job.plan.deadlock.is_some() || job.plan.least_time > timeout;
            let slowest_first = std::cmp::Reverse(job.plan.least_time);
            (job.is_keelhold(), cannot_finish, slowest_first)
        });
        Self {
            jobs,
            timeout,
            parallel,
        }
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| !job.is_over())
    }

    /// The least time that the unfinished jobs take together.
    pub fn least_time(&self) -> Duration {
        let mut by_lane: HashMap<usize, i64> = HashMap::new();
        for job in self.unfinished() {
            *by_lane.entry(job.plan.lane).or_default() += job.plan.least_time.as_seconds();
        }
        let parallel = i64::try_from(self.parallel).unwrap_or(i64::MAX);
        let if_shared_evenly = by_lane.values().sum::<i64>() / parallel;
        Duration::seconds(by_lane.into_values().fold(if_shared_evenly, i64::max))
    }

    pub fn observe(&mut self, inventory: &Inventory) {
        for job in self.jobs.iter_mut().filter(|job| !job.is_over()) {
            let key = job.workload.key();
            job.observe(inventory.workload(key.kind, &key.namespace, &key.name));
        }
    }

    /// The jobs to start now.
    pub fn due(&mut self, elapsed: Elapsed) -> Vec<&mut Job> {
        let rolling = || self.jobs.iter().filter(|job| job.is_rolling());
        let mut busy_lanes: HashSet<usize> = rolling().map(|job| job.plan.lane).collect();
        let room = self.parallel.saturating_sub(rolling().count());
        let timeout = self.timeout.to_std();
        let is_keelholds_turn = self.unfinished().all(Job::is_keelhold)
            || elapsed + OWN_RESERVE.min(timeout / 2) >= timeout;
        let is_ready = |job: &Job| match job.phase {
            Phase::Held { retry_at, .. } => retry_at <= elapsed,
            _ => job.phase == Phase::Waiting,
        };
        self.jobs
            .iter_mut()
            .filter(|job| is_ready(job) && (!job.is_keelhold() || is_keelholds_turn))
            .filter(|job| busy_lanes.insert(job.plan.lane))
            .take(room)
            .collect()
    }

    /// For each job, what its rollout is waiting for.
    pub fn holdups(&self, context: Context) -> Vec<Option<String>> {
        let holdup = |job: &Job| match job.phase {
            Phase::Rolling { .. } => rules::holdups(&job.workload, context.view),
            _ => None,
        };
        self.jobs.iter().map(holdup).collect()
    }
}
