//! What `keelhold restart` says: its plan, each job's progress, and how the run ended.

mod forecast;

pub use forecast::add_rehearsal;

use super::printable;
use crate::engine::restart::{Job, Phase, RestartPlan, Schedule};
use crate::model::{Duration, counted};
use crate::simulation::WorkloadName;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn name(job: &Job) -> String {
    WorkloadName::of(&job.workload).to_string()
}

pub fn state(job: &Job) -> &'static str {
    match job.phase {
        Phase::Waiting => "waiting",
        Phase::Held { .. } => "held",
        Phase::Rolling { .. } => "rolling",
        Phase::Done => "done",
        Phase::Inert => "marked",
        Phase::Paused | Phase::AlreadyRestarted | Phase::Deleted | Phase::Unsafe(_) => "skipped",
        Phase::MayBeUnsafe(_) | Phase::Refused(_) => "refused",
    }
}

fn detail(job: &Job) -> String {
    match &job.phase {
        Phase::Held { why, .. } | Phase::Refused(why) => why.clone(),
        Phase::Paused => "it is paused".into(),
        Phase::AlreadyRestarted => "it was already restarted".into(),
        Phase::Deleted => "it was deleted".into(),
        Phase::Unsafe(danger) => format!("it is unsafe: {danger}"),
        Phase::MayBeUnsafe(doubt) => format!("it may be unsafe: {doubt}"),
        Phase::Inert => {
            let why = job.plan.inert.unwrap_or_default();
            format!("{why}, so its pods are replaced only when you delete them")
        }
        Phase::Done if job.workload.partition() > 0 => {
            let pods = counted(job.workload.partition(), "pod");
            format!("its partition keeps {pods} as they were")
        }
        Phase::Waiting | Phase::Rolling { .. } | Phase::Done => String::new(),
    }
}

fn job_json(job: &Job) -> Value {
    let (workload, plan) = (&job.workload, &job.plan);
    json!({
        "kind": workload.kind.name(), "namespace": workload.meta.namespace, "name": workload.meta.name,
        "state": state(job), "detail": detail(job),
        "desired": workload.desired(), "updated": workload.status.updated, "available": workload.status.available,
        "leastSeconds": plan.least_time.as_seconds(), "outage": plan.outage, "deadlock": plan.deadlock,
        "unknown": plan.unknown,
    })
}

pub fn plan_json(schedule: &Schedule) -> Value {
    json!({
        "workloads": schedule.jobs.iter().map(job_json).collect::<Value>(),
        "summary": {
            "planned": schedule.unfinished().count(),
            "leastSeconds": schedule.least_time().as_seconds(),
            "timeoutSeconds": schedule.timeout.as_seconds(),
        },
    })
}

pub fn plan_text(schedule: &Schedule) -> String {
    let width = schedule
        .jobs
        .iter()
        .map(|job| name(job).len())
        .max()
        .unwrap_or(0);
    let mut jobs_in_lane: BTreeMap<usize, i64> = BTreeMap::new();
    for job in schedule.unfinished() {
        *jobs_in_lane.entry(job.plan.lane).or_default() += 1;
    }
    let mut text = String::new();
    for job in &schedule.jobs {
        let notes = match job.is_over() {
            true => format!("{}: {}", state(job), detail(job)),
            false => prospect(
                &job.plan,
                jobs_in_lane[&job.plan.lane] - 1,
                schedule.timeout,
            ),
        };
        text += &printable(&format!("{:width$}  {notes}", name(job)));
        text.push('\n');
    }
    let (planned, least, timeout) = (planned(schedule), schedule.least_time(), schedule.timeout);
    text + &format!("{planned} would be restarted, in at least {least} of the {timeout} allowed\n")
}

fn planned(schedule: &Schedule) -> String {
    counted(schedule.unfinished().count(), "workload")
}

/// `others` is how many more jobs its lane has.
fn prospect(plan: &RestartPlan, others: i64, timeout: Duration) -> String {
    let notes = [
        Some(format!("at least {}", plan.least_time)),
        (plan.least_time > timeout).then(|| "OVER the time budget".into()),
        (others > 0).then(|| format!("one at a time with {}", counted(others, "other"))),
        plan.outage.as_ref().map(|why| format!("OUTAGE: {why}")),
        plan.deadlock.as_ref().map(|why| format!("STUCK: {why}")),
        plan.unknown.as_ref().map(|why| format!("UNKNOWN: {why}")),
        plan.inert.map(|why| format!("not waited for: {why}")),
    ];
    notes.into_iter().flatten().join("; ")
}

pub fn opening(schedule: &Schedule, resume_from: Timestamp) -> String {
    let (planned, timeout) = (planned(schedule), schedule.timeout);
    format!(
        "Restarting {planned} within {timeout}. To resume an interrupted run, add --since {resume_from:.0}"
    )
}

/// For a job that has reached a new state.
pub fn change_line(job: &Job, elapsed: Duration) -> String {
    let (time, state, name) = (elapsed.to_string(), state(job), name(job));
    let line = match detail(job).as_str() {
        "" => format!("{time:>6} {state:<7} {name}"),
        detail => format!("{time:>6} {state:<7} {name}: {detail}"),
    };
    printable(&line).into()
}

/// For beside a job's progress bar.
pub fn progress_line(job: &Job) -> String {
    match job.new_pods_available() {
        Some(_) => format!("{}: {}", name(job), job.workload.progress_text()),
        None => format!("{}: {} {}", name(job), state(job), printable(&detail(job))),
    }
}

/// A run that has finished, run out of time or been interrupted.
pub struct Ending<'a> {
    pub jobs: &'a [Job],
    /// For each job, what its rollout is waiting for.
    pub holdups: &'a [Option<String>],
    pub elapsed: Duration,
    pub resume_from: Timestamp,
}

fn attention(job: &Job, holdup: &Option<String>) -> Option<String> {
    let progress = job.workload.progress_text();
    Some(match (&job.phase, holdup) {
        (Phase::Rolling { .. }, Some(holdup)) => format!("{progress}; {holdup}"),
        (Phase::Rolling { .. }, None) => format!(
            "{progress}; a rollout of it takes at least {}",
            job.plan.least_time
        ),
        (Phase::Waiting, _) => "not started: it was still waiting for its turn".into(),
        (Phase::Held { why, .. }, _) => format!("not started: {why}"),
        _ => return None,
    })
}

impl Ending<'_> {
    fn counts(&self) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for job in self.jobs {
            let ended_as = job.is_over().then(|| state(job));
            *counts.entry(ended_as.unwrap_or("unfinished")).or_default() += 1;
        }
        counts
    }

    pub fn json(&self) -> Value {
        let mut workloads = Vec::new();
        for (job, holdup) in self.jobs.iter().zip(self.holdups) {
            let mut entry = job_json(job);
            entry["attention"] = json!(attention(job, holdup));
            workloads.push(entry);
        }
        let counts = self.counts();
        let mut summary = json!({"seconds": self.elapsed.as_seconds()});
        for state in ["done", "unfinished", "refused", "skipped", "marked"] {
            summary[state] = json!(counts.get(state).unwrap_or(&0));
        }
        json!({"workloads": workloads, "summary": summary, "since": format!("{:.0}", self.resume_from)})
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (job, holdup) in self.jobs.iter().zip(self.holdups) {
            if let Some(attention) = attention(job, holdup) {
                text += &format!("ATTENTION {}: {}\n", name(job), printable(&attention));
            }
        }
        let counts = self.counts().into_iter();
        let mut counts = counts.map(|(state, count)| format!("{count} {state}"));
        text += &match self.jobs {
            [] => format!("Nothing to restart in {}", self.elapsed),
            _ => format!("{} in {}", counts.join(", "), self.elapsed),
        };
        if !self.jobs.iter().all(Job::is_over) {
            text += &format!(". To go on, add --since {:.0}", self.resume_from);
        }
        text + "\n"
    }
}
