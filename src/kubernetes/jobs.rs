//! What the Job controller makes of a pod that is evicted or preempted.

use crate::model::Job;

const DEFAULT_BACKOFF_LIMIT: i64 = 6;

/// The exit codes of a container that ends on SIGTERM, and of one that has to be killed.
pub const TERMINATED: i32 = 143;
pub const KILLED: i32 = 137;

/// Why a Job fails for good.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobFailure {
    BackoffLimit(i64),
    BackoffLimitPerIndex(i64),
    FailurePolicy,
}

/// The pods that a Job has lost and counted, since its status was read.
#[derive(Clone, Copy)]
pub struct Losses {
    pub of_job: i64,
    pub of_index: i64,
}

/// Whether the loss of one more pod is counted, unless it fails the Job.
pub fn counts_disruption(job: &Job, exit_code: i32, earlier: Losses) -> Result<bool, JobFailure> {
    let rule = job
        .failure_rules
        .iter()
        .find(|rule| rule.matches_disruption(exit_code));
    match rule.map(|rule| rule.action.as_str()) {
        Some("Ignore") => return Ok(false),
        Some("FailJob" | "FailIndex") => return Err(JobFailure::FailurePolicy),
        _ => {}
    }
    let limit = match job.backoff_limit_per_index {
        Some(limit) if earlier.of_index >= limit => {
            return Err(JobFailure::BackoffLimitPerIndex(limit));
        }
        Some(_) => job.backoff_limit.unwrap_or(i64::MAX),
        None => job.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT),
    };
    match job.failed_pods + earlier.of_job >= limit {
        true => Err(JobFailure::BackoffLimit(limit)),
        false => Ok(true),
    }
}
