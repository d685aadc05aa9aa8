//! Restarts workloads within a time budget.
//!
//! Each workload gets a [`RestartPlan`], and a [`Job`] that follows its restart. A [`Schedule`] says which may start.

mod job;
mod plan;
mod schedule;

pub use job::{Failure, Job, Phase};
pub use plan::{RestartPlan, plan_restarts};
pub use schedule::Schedule;
