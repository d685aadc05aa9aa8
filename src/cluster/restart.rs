//! Sends the restarts of a schedule as they come due.

use super::Snapshot;
use crate::engine::restart::{Failure, Job, Schedule};
use crate::rules::RuleId;
use futures::StreamExt;
use jiff::Timestamp;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(200);
const PARALLEL_REQUESTS: usize = 8;

impl Snapshot {
    /// Runs until every job is over. The workloads have to be followed meanwhile.
    pub async fn restart(
        &self,
        schedule: &mut Schedule,
        started: Instant,
        mut show: impl FnMut(&Schedule),
    ) {
        loop {
            schedule.observe(&self.state.cache().inventory);
            show(schedule);
            if schedule.jobs.iter().all(Job::is_over) {
                return;
            }
            futures::stream::iter(schedule.due(started.elapsed()))
                .for_each_concurrent(PARALLEL_REQUESTS, |job| self.start(job, started))
                .await;
            tokio::time::sleep(TICK).await;
        }
    }

    async fn start(&self, job: &mut Job, started: Instant) {
        let (key, patch) = (job.workload.key(), job.patch(Timestamp::now()));
        let workloads = self.reader.api.workloads(&key);
        let error = match workloads.merge_patch(&key.name, &patch).await {
            Ok(stored) => return job.started(stored.json()),
            Err(error) => error,
        };
        let failure = if error.is_not_found() {
            Failure::Deleted
        } else if error.has_cause(RuleId::Gate.name()) {
            Failure::HeldByGate
        } else if error.is_temporary() {
            Failure::Temporary
        } else {
            Failure::Refused
        };
        job.failed(failure, error.to_string(), started.elapsed());
    }
}
