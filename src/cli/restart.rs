//! `keelhold restart`

mod display;
mod forecast;
mod schedule;

use super::options::{ClusterOptions, PolicyOptions};
use super::{Status, output};
use crate::cluster::{ApiError, Snapshot};
use crate::engine;
use crate::model::{Duration, Kind, Source, Workload, keys};
use crate::rules::{self, RuleId};
use display::Display;
use futures::StreamExt;
use jiff::Timestamp;
use schedule::{Job, Limits, Phase};
use serde_json::json;
use std::time::Instant;
use tokio::signal::unix::{SignalKind, signal};

const TICK: std::time::Duration = std::time::Duration::from_millis(200);
const RETRY_AFTER: std::time::Duration = std::time::Duration::from_secs(2);
/// How often a request that the API server fails, rather than refuses, is tried.
const MOST_ATTEMPTS: u32 = 5;
const PARALLEL_REQUESTS: usize = 8;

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
    cluster: ClusterOptions,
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
    #[command(flatten)]
    policy: PolicyOptions,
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
    let (kind, name) = name.split_once('/').map_or((None, name), |(kind, name)| {
        (Some(kind.to_lowercase()), name)
    });
    let spellings = match workload.kind {
        Kind::Deployment => ["deploy", "deployment", "deployments"],
        Kind::StatefulSet => ["sts", "statefulset", "statefulsets"],
        Kind::DaemonSet => ["ds", "daemonset", "daemonsets"],
    };
    workload.meta.name == name
        && kind.is_none_or(|kind| spellings.contains(&kind.trim_end_matches(".apps")))
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let (started, started_at) = (Instant::now(), Timestamp::now());
    let policies = arguments.policy.load()?;
    let target = arguments.cluster.connect()?;
    output::note(&format!("Cluster: {target}"));
    let snapshot = target
        .snapshot(policies, arguments.policy.webhook())
        .await?;
    snapshot
        .gaps
        .iter()
        .for_each(|gap| output::note(&format!("warning: {gap}")));
    let mut workloads = snapshot.workloads();
    if let Some(unknown) = arguments
        .names
        .iter()
        .find(|name| !workloads.iter().any(|workload| is_named(workload, name)))
    {
        anyhow::bail!("no workload is named {unknown}");
    }
    workloads.retain(|workload| {
        !workload.meta.is_terminating()
            && (arguments.names.is_empty()
                || arguments.names.iter().any(|name| is_named(workload, name)))
    });
    let borrowed: Vec<&Workload> = workloads.iter().map(|workload| &**workload).collect();
    let mut plans = snapshot
        .decide(RETRY_AFTER, |context| {
            engine::plan_restarts(context, &borrowed)
        })
        .await;
    if arguments.dry_run || arguments.skip_unsafe {
        forecast::add_rehearsal(&snapshot, &target.selection, &workloads, &mut plans).await;
    }
    let mut jobs: Vec<Job> = workloads
        .iter()
        .cloned()
        .zip(plans)
        .map(|(workload, plan)| Job::new(workload, plan, arguments.since, arguments.skip_unsafe))
        .collect();
    let limits = Limits {
        timeout: arguments.timeout,
        parallel: arguments.parallel.map_or(usize::MAX, usize::from),
    };
    schedule::order(&mut jobs, &limits);
    let is_json = arguments.output == Format::Json;
    if arguments.dry_run {
        return display::plan(&jobs, &limits, is_json).map(|()| Status::Fine);
    }

    let resume_from = arguments.since.unwrap_or(started_at);
    let mut display = Display::start(&jobs, &limits, resume_from, is_json);
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let is_interrupted = tokio::select! {
        () = drive(&snapshot, &mut jobs, &limits, started, &mut display) => false,
        () = tokio::time::sleep_until((started + limits.timeout.to_std()).into()) => false,
        () = follow(&snapshot, &target.selection.namespace) => false,
        _ = interrupt.recv() => true,
        _ = terminate.recv() => true,
    };
    let explain = |context: engine::Context| -> Vec<_> {
        jobs.iter()
            .map(|job| {
                matches!(job.phase, Phase::Rolling { .. } | Phase::Inert)
                    .then(|| rules::holdups(&job.workload, context.view))
                    .flatten()
            })
            .collect()
    };
    let holdups = snapshot.decide(RETRY_AFTER, explain).await;
    display.finish(&jobs, &holdups, started.elapsed())?;
    let never_started = jobs.iter().any(|job| {
        matches!(
            job.phase,
            Phase::Waiting | Phase::Held { .. } | Phase::Refused(_)
        )
    });
    let is_unfinished = jobs
        .iter()
        .any(|job| matches!(job.phase, Phase::Rolling { .. }));
    Ok(
        if never_started || is_interrupted || (arguments.strict && is_unfinished) {
            Status::Failed
        } else {
            Status::Fine
        },
    )
}

/// Keeps the snapshot's workloads current.
async fn follow(snapshot: &Snapshot, namespace: &str) {
    let problems = &snapshot.state.problems;
    let warn = async {
        loop {
            for message in problems
                .arrivals()
                .await
                .iter()
                .filter_map(|key| problems.message(key))
            {
                output::note(&format!("warning: progress cannot be watched: {message}"));
            }
        }
    };
    tokio::join!(snapshot.follow_workloads(namespace), warn);
}

async fn drive(
    snapshot: &Snapshot,
    jobs: &mut [Job],
    limits: &Limits,
    started: Instant,
    display: &mut Display,
) {
    loop {
        let cache = snapshot.state.cache();
        for job in jobs.iter_mut() {
            let meta = &job.workload.meta;
            let current = cache
                .inventory
                .workload(job.workload.kind, &meta.namespace, &meta.name);
            job.observe(current.cloned());
        }
        display.update(jobs, started.elapsed());
        if jobs.iter().all(Job::is_over) {
            return;
        }
        let due = schedule::due(jobs, limits, started.elapsed(), Instant::now());
        let starts = jobs
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| due.contains(index));
        futures::stream::iter(starts)
            .for_each_concurrent(PARALLEL_REQUESTS, |(_, job)| start(snapshot, job))
            .await;
        tokio::time::sleep(TICK).await;
    }
}

/// Restarts a workload as `kubectl rollout restart` does.
async fn start(snapshot: &Snapshot, job: &mut Job) {
    let (kind, meta) = (job.workload.kind, &job.workload.meta);
    // The stamp has to differ from the last one, and stay the same when a request that may have been stored is repeated.
    let next_second =
        schedule::restarted_at(&job.workload).map(|last| Duration::seconds(1).after(last));
    let stamp = *job.stamp.get_or_insert_with(|| {
        Timestamp::now().max(
            next_second
                .filter(|next| next.duration_since(Timestamp::now()).as_secs() < 2)
                .unwrap_or_default(),
        )
    });
    let patch = json!({"spec": {"template": {"metadata": {"annotations": {keys::RESTARTED_AT: format!("{stamp:.0}")}}}}});

    job.phase = match snapshot
        .reader
        .api
        .source(Source::Workloads(kind), &meta.namespace)
        .merge_patch(&meta.name, &patch)
        .await
    {
        Ok(_) if job.plan.inert.is_some() => Phase::Inert,
        Ok(stored) => Phase::Rolling {
            generation: Workload::parse(kind, stored.json())
                .map_or(meta.generation + 1, |stored| stored.meta.generation),
        },
        Err(error) => after_failure(job, &error),
    };
}

fn after_failure(job: &mut Job, error: &ApiError) -> Phase {
    let why = error.to_string();
    let retry = Instant::now() + RETRY_AFTER;
    if error.is_not_found() {
        Phase::Skipped("it was deleted".into())
    } else if error.has_cause(RuleId::Gate.name()) {
        Phase::Held { why, retry }
    } else if error.is_temporary() && job.failures + 1 < MOST_ATTEMPTS {
        job.failures += 1;
        Phase::Held { why, retry }
    } else {
        Phase::Refused(why)
    }
}
