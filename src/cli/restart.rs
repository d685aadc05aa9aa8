//! `keelhold restart`

mod progress;

use super::live::{Depth, Live, LiveOptions};
use super::rehearse::play_on;
use super::signals::Signals;
use super::{Status, output};
use crate::cluster::Snapshot;
use crate::engine::restart::{Job, RestartPlan, Schedule, plan_restarts};
use crate::model::{Duration, Kind, Source, Workload};
use crate::report::restart::{self as report, Ending};
use crate::simulation;
use jiff::Timestamp;
use progress::Progress;
use std::sync::Arc;
use std::time::Instant;

const LOOKUP_TIME: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Progress bars on a terminal, and plain lines in a pipe.
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 also when some are unfinished; 1 if a restart could not be started, or with --strict."
)]
pub struct Arguments {
    /// Only these, as NAME or KIND/NAME. Default: every Deployment, StatefulSet and DaemonSet.
    #[arg(value_name = "WORKLOAD")]
    names: Vec<String>,
    #[command(flatten)]
    live: LiveOptions,
    /// The time for the whole run.
    #[arg(long, default_value = "8m", value_name = "DURATION")]
    timeout: Duration,
    /// How many workloads may roll at once. Default: all.
    #[arg(long, value_name = "N")]
    parallel: Option<std::num::NonZeroUsize>,
    /// Do not restart again what was restarted or created since this time (RFC 3339), or this long ago.
    #[arg(long, value_name = "TIME", value_parser = time_or_age)]
    since: Option<Timestamp>,
    /// Print the plan, and restart nothing.
    #[arg(long)]
    dry_run: bool,
    /// Leave out workloads that would have an outage or get stuck, or whose rehearsal is unknown.
    #[arg(long)]
    skip_unsafe: bool,
    /// Exit with 1 if any restart has not finished in time.
    #[arg(long)]
    strict: bool,
    /// The output format.
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

fn time_or_age(text: &str) -> Result<Timestamp, String> {
    let ago = || {
        Timestamp::from_second(
            Timestamp::now().as_second() - text.parse::<Duration>().ok()?.as_seconds(),
        )
        .ok()
    };
    text.parse()
        .ok()
        .or_else(ago)
        .ok_or_else(|| "give a time such as 2030-01-31T09:00:00Z, or an age such as 20m".into())
}

fn is_named(workload: &Workload, name: &str) -> bool {
    match name.split_once('/') {
        Some((kind, name)) => {
            Kind::from_kubectl_name(kind) == Some(workload.kind) && workload.meta.name == name
        }
        None => workload.meta.name == name,
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let started = Instant::now();
    let resume_from = arguments.since.unwrap_or_else(Timestamp::now);
    let target = arguments.live.cluster.connect()?;
    output::note(&format!("Cluster: {target}"));
    let live = arguments.live.read(target, arguments.depth()).await?;
    live.print_notes();
    let snapshot = &live.snapshot;
    let mut schedule = arguments.schedule(&live).await?;
    if arguments.dry_run {
        match arguments.output {
            Format::Text => output::print_plain(&report::plan_text(&schedule))?,
            Format::Json => output::print_json(&report::plan_json(&schedule))?,
        }
        return Ok(Status::Fine);
    }

    // Said first, so that it is on the screen even if this process is killed.
    let opening = report::opening(&schedule, resume_from);
    match arguments.output {
        Format::Text => drop(output::print_plain(&(opening + "\n"))),
        Format::Json => output::note(&opening),
    }
    let elapsed = || Duration::seconds(started.elapsed().as_secs() as i64);
    let mut progress =
        (arguments.output == Format::Text).then(|| Progress::new(schedule.jobs.len()));
    let mut show = |schedule: &Schedule| {
        if let Some(progress) = &mut progress {
            progress.update(schedule, elapsed());
        }
    };
    let mut signals = Signals::listen()?;
    let is_interrupted = tokio::select! {
        () = snapshot.restart(&mut schedule, started, &mut show) => false,
        () = tokio::time::sleep_until((started + arguments.timeout.to_std()).into()) => false,
        () = follow(snapshot) => false,
        () = signals.next() => true,
    };
    let holdups = snapshot
        .decide(LOOKUP_TIME, |context| schedule.holdups(context))
        .await;
    show(&schedule);
    drop(progress);

    let jobs = &schedule.jobs;
    let ending = Ending {
        jobs,
        holdups: &holdups,
        elapsed: elapsed(),
        resume_from,
    };
    match arguments.output {
        Format::Text => output::print_plain(&ending.text())?,
        Format::Json => output::print_json(&ending.json())?,
    }
    let has_failed = |job: &Job| job.never_started() || (arguments.strict && job.is_rolling());
    if is_interrupted || jobs.iter().any(has_failed) {
        return Ok(Status::Failed);
    }
    Ok(Status::Fine)
}

impl Arguments {
    fn depth(&self) -> Depth {
        match self.dry_run || self.skip_unsafe {
            true => Depth::Rehearsal,
            false => Depth::Rules,
        }
    }

    async fn schedule(&self, live: &Live) -> anyhow::Result<Schedule> {
        let snapshot = &live.snapshot;
        let mut workloads = snapshot.workloads();
        for name in &self.names {
            let exists = workloads.iter().any(|workload| is_named(workload, name));
            anyhow::ensure!(exists, "no workload is named {name}");
        }
        workloads.retain(|workload| {
            let is_chosen =
                self.names.is_empty() || self.names.iter().any(|name| is_named(workload, name));
            is_chosen && !workload.meta.is_terminating()
        });
        let mut plans = snapshot
            .decide(LOOKUP_TIME, |context| plan_restarts(context, &workloads))
            .await;
        if self.depth() == Depth::Rehearsal {
            rehearse(live, &workloads, &mut plans);
        }
        let job = |(workload, plan)| Job::new(workload, plan, self.since, self.skip_unsafe);
        let jobs = workloads.into_iter().zip(plans).map(job).collect();
        let parallel = self.parallel.map_or(usize::MAX, usize::from);
        Ok(Schedule::new(jobs, self.timeout, parallel))
    }
}

fn rehearse(live: &Live, workloads: &[Arc<Workload>], plans: &mut [RestartPlan]) {
    let (cluster, state) = (&live.cluster, &live.snapshot.state);
    if cluster.inventory.nodes().next().is_none() {
        return;
    }
    if let Some(why) = cluster.why_unread(Source::Pods) {
        for plan in plans {
            plan.unknown = Some(format!("room is not counted: {why}"));
        }
        return;
    }
    let rehearsal = play_on(
        cluster,
        &state.cache().policies,
        &state.options,
        |context| simulation::restart(cluster, context, workloads),
    );
    report::add_rehearsal(&rehearsal, workloads, plans);
}

/// Keeps the snapshot's workloads current.
async fn follow(snapshot: &Snapshot) {
    let problems = &snapshot.state.problems;
    let warn = async {
        loop {
            let keys = problems.arrivals.next().await;
            for message in keys.iter().filter_map(|key| problems.message(key)) {
                output::note(&format!("warning: progress cannot be watched: {message}"));
            }
        }
    };
    tokio::join!(snapshot.follow_workloads(), warn);
}
