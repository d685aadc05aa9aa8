//! Shows a restart: progress bars on a terminal, plain lines in a pipe, or JSON at the end.

use super::schedule::{Job, Limits, Phase};
use crate::cli::output;
use crate::model::{Duration, counted};
use crate::report::printable;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::io::IsTerminal;

/// More would scroll the total off a small terminal.
const MOST_BARS: usize = 15;

fn name(job: &Job) -> String {
    format!(
        "{} {}/{}",
        job.workload.kind, job.workload.meta.namespace, job.workload.meta.name
    )
}

fn state(job: &Job) -> &'static str {
    match job.phase {
        Phase::Waiting => "waiting",
        Phase::Held { .. } => "held",
        Phase::Rolling { .. } => "rolling",
        Phase::Done => "done",
        Phase::Inert => "marked",
        Phase::Skipped(_) => "skipped",
        Phase::Refused(_) => "refused",
    }
}

fn detail(job: &Job) -> String {
    match &job.phase {
        Phase::Held { why, .. } | Phase::Skipped(why) | Phase::Refused(why) => why.clone(),
        Phase::Inert => format!(
            "{}, so its pods are replaced only when you delete them",
            job.plan.inert.unwrap_or_default()
        ),
        Phase::Done if job.workload.partition() > 0 => {
            format!(
                "its partition keeps {} as they were",
                counted(job.workload.partition(), "pod")
            )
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

pub fn plan(jobs: &[Job], limits: &Limits, is_json: bool) -> anyhow::Result<()> {
    let planned = || jobs.iter().filter(|job| !job.is_over());
    let mut lanes: HashMap<usize, (i64, usize)> = HashMap::new();
    for job in planned() {
        let lane = lanes.entry(job.plan.lane).or_default();
        *lane = (lane.0 + job.plan.least_time.as_seconds(), lane.1 + 1);
    }
    let shared = lanes.values().map(|lane| lane.0).sum::<i64>()
        / i64::try_from(limits.parallel).unwrap_or(i64::MAX);
    let least = Duration::seconds(lanes.values().map(|lane| lane.0).fold(shared, i64::max));
    if is_json {
        let summary = json!({"planned": planned().count(), "leastSeconds": least.as_seconds(), "timeoutSeconds": limits.timeout.as_seconds()});
        return output::print_json(
            &json!({"workloads": jobs.iter().map(job_json).collect::<Value>(), "summary": summary}),
        );
    }
    let width = jobs.iter().map(|job| name(job).len()).max().unwrap_or(0);
    let line = |job: &Job| {
        let plan = &job.plan;
        let notes = [
            Some(format!("at least {}", plan.least_time)),
            (plan.least_time > limits.timeout).then(|| "OVER the time budget".into()),
            lanes
                .get(&plan.lane)
                .filter(|lane| lane.1 > 1)
                .map(|lane| format!("one at a time with {}", counted(lane.1 as i64 - 1, "other"))),
            plan.outage.as_ref().map(|why| format!("OUTAGE: {why}")),
            plan.deadlock.as_ref().map(|why| format!("STUCK: {why}")),
            plan.unknown.as_ref().map(|why| format!("UNKNOWN: {why}")),
            plan.inert.map(|why| format!("not waited for: {why}")),
        ];
        let notes = if job.is_over() {
            format!("{}: {}", state(job), detail(job))
        } else {
            notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
        };
        format!("{}\n", printable(&format!("{:width$}  {notes}", name(job))))
    };
    let total = format!(
        "{} would be restarted, in at least {least} of the {} allowed\n",
        counted(planned().count() as i64, "workload"),
        limits.timeout
    );
    output::print_plain(&jobs.iter().map(line).chain([total]).collect::<String>())
}

struct Bars {
    all: MultiProgress,
    total: ProgressBar,
    by_job: BTreeMap<usize, ProgressBar>,
}

pub struct Display {
    bars: Option<Bars>,
    is_json: bool,
    /// The state in which each job was last shown.
    shown: Vec<&'static str>,
    timeout: Duration,
    resume_from: Timestamp,
}

fn bar(length: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style.progress_chars("=> "))
}

impl Display {
    pub fn start(jobs: &[Job], limits: &Limits, resume_from: Timestamp, is_json: bool) -> Self {
        let planned = jobs.iter().filter(|job| !job.is_over()).count();
        // Said first, so that it is on the screen even if this process is killed.
        let opening = format!(
            "Restarting {} within {}. To resume an interrupted run, add --since {resume_from:.0}",
            counted(planned as i64, "workload"),
            limits.timeout
        );
        if is_json {
            output::note(&opening)
        } else {
            drop(output::print_plain(&(opening + "\n")))
        }
        let bars = (!is_json && std::io::stdout().is_terminal()).then(|| {
            let all = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
            Bars {
                total: all.add(bar(
                    jobs.len() as u64,
                    "[{bar:20.green}] {pos}/{len} workloads, {msg}",
                )),
                all,
                by_job: BTreeMap::new(),
            }
        });
        Self {
            bars,
            is_json,
            shown: vec!["waiting"; jobs.len()],
            timeout: limits.timeout,
            resume_from,
        }
    }

    pub fn update(&mut self, jobs: &[Job], elapsed: std::time::Duration) {
        let elapsed = Duration::seconds(elapsed.as_secs() as i64);
        for (index, job) in jobs.iter().enumerate().filter(|_| !self.is_json) {
            let has_changed = std::mem::replace(&mut self.shown[index], state(job)) != state(job);
            let line = || {
                let detail = detail(job);
                printable(&format!(
                    "{:>6} {:<7} {}{}{detail}",
                    elapsed.to_string(),
                    state(job),
                    name(job),
                    if detail.is_empty() { "" } else { ": " }
                ))
                .into_owned()
            };
            match &mut self.bars {
                None if has_changed => drop(output::print_plain(&(line() + "\n"))),
                None => {}
                Some(bars) if job.is_over() && has_changed => {
                    bars.by_job
                        .remove(&index)
                        .inspect(|bar| bar.finish_and_clear());
                    bars.all.println(line()).ok();
                }
                Some(bars) => bars.show(index, job),
            }
        }
        if let Some(bars) = &self.bars {
            bars.total
                .set_position(jobs.iter().filter(|job| job.is_over()).count() as u64);
            bars.total
                .set_message(format!("{elapsed} of {}", self.timeout));
        }
    }

    /// `holdups` says, for each job, what its rollout is waiting for.
    pub fn finish(
        mut self,
        jobs: &[Job],
        holdups: &[Option<String>],
        elapsed: std::time::Duration,
    ) -> anyhow::Result<()> {
        self.update(jobs, elapsed);
        if let Some(bars) = &self.bars {
            bars.by_job
                .values()
                .chain([&bars.total])
                .for_each(ProgressBar::finish_and_clear);
        }
        let attention = |(job, holdup): (&Job, &Option<String>)| match &job.phase {
            Phase::Rolling { .. } => {
                let slow = || format!("a rollout of it takes at least {}", job.plan.least_time);
                Some(format!(
                    "{}; {}",
                    job.workload.progress_text(),
                    holdup.clone().unwrap_or_else(slow)
                ))
            }
            Phase::Waiting => Some("not started: it was still waiting for its turn".into()),
            Phase::Held { why, .. } => Some(format!("not started: {why}")),
            _ => None,
        };
        let attentions: Vec<Option<String>> = jobs.iter().zip(holdups).map(attention).collect();
        let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
        jobs.iter().for_each(|job| {
            *counts
                .entry(if job.is_over() {
                    state(job)
                } else {
                    "unfinished"
                })
                .or_default() += 1
        });
        if self.is_json {
            let with_attention = |(job, attention): (&Job, &Option<String>)| {
                let mut entry = job_json(job);
                entry["attention"] = json!(attention);
                entry
            };
            let count = |state| (state, counts.get(state).copied().unwrap_or(0));
            let summary: Value = ["done", "unfinished", "refused", "skipped", "marked"]
                .map(count)
                .into_iter()
                .chain([("seconds", elapsed.as_secs())])
                .collect();
            let workloads: Value = jobs.iter().zip(&attentions).map(with_attention).collect();
            return output::print_json(
                &json!({"workloads": workloads, "summary": summary, "since": format!("{:.0}", self.resume_from)}),
            );
        }
        let lines = jobs.iter().zip(&attentions).filter_map(|(job, attention)| {
            Some(format!(
                "ATTENTION {}: {}\n",
                name(job),
                printable(attention.as_ref()?)
            ))
        });
        let counted = counts
            .iter()
            .map(|(state, count)| format!("{count} {state}"))
            .collect::<Vec<_>>()
            .join(", ");
        let resume = if jobs.iter().all(Job::is_over) {
            String::new()
        } else {
            format!(". To go on, add --since {:.0}", self.resume_from)
        };
        let total = format!(
            "{} in {}{resume}\n",
            if jobs.is_empty() {
                "Nothing to restart"
            } else {
                &counted
            },
            Duration::seconds(elapsed.as_secs() as i64)
        );
        output::print_plain(&lines.chain([total]).collect::<String>())
    }
}

impl Bars {
    fn show(&mut self, index: usize, job: &Job) {
        let is_active = matches!(job.phase, Phase::Rolling { .. } | Phase::Held { .. });
        if is_active && self.by_job.len() < MOST_BARS && !self.by_job.contains_key(&index) {
            self.by_job.insert(
                index,
                self.all
                    .insert_before(&self.total, bar(1, "[{bar:20.cyan}] {wide_msg}")),
            );
        }
        let Some(bar) = self.by_job.get(&index) else {
            return;
        };
        let workload = &job.workload;
        let is_under_way = matches!(job.phase, Phase::Rolling { generation } if workload.status.observed_generation >= generation);
        bar.set_length(workload.desired().max(1).unsigned_abs());
        // Old pods count as available too, so only the available ones beyond them are surely new.
        let ready = (workload.status.available - (workload.status.pods - workload.status.updated))
            .clamp(0, workload.status.updated.max(0));
        bar.set_position(if is_under_way {
            ready.unsigned_abs()
        } else {
            0
        });
        bar.set_message(format!(
            "{}: {}",
            name(job),
            if is_under_way {
                workload.progress_text()
            } else {
                format!("{} {}", state(job), printable(&detail(job)))
            }
        ));
    }
}
