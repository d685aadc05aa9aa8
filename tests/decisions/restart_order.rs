//! When `keelhold restart` restarts Keelhold itself.

use keelhold::internals::model::{Duration, Kind, Workload};
use keelhold::internals::restart::{Job, Phase, RestartPlan, Schedule};
use serde_json::json;
use std::time::Duration as Elapsed;

const KEELHOLDS_LANE: usize = 1;

fn job(name: &str, lane: usize) -> Job {
    let labels = json!({"app.kubernetes.io/name": name});
    let deployment = json!({"spec": {"template": {"metadata": {"labels": labels}}}});
    let workload = Workload::parse(Kind::Deployment, &deployment.to_string()).unwrap();
    let plan = RestartPlan {
        lane,
        ..RestartPlan::default()
    };
    Job::new(workload.into(), plan, None, false)
}

fn is_keelhold_due(other: Phase, elapsed_seconds: u64) -> bool {
    let jobs = vec![job("other", 0), job("keelhold", KEELHOLDS_LANE)];
    let mut schedule = Schedule::new(jobs, Duration::minutes(3), usize::MAX);
    schedule.jobs[0].phase = other;
    let due = schedule.due(Elapsed::from_secs(elapsed_seconds));
    due.iter().any(|job| job.plan.lane == KEELHOLDS_LANE)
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
