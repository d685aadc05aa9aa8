//! `keelhold watch`

mod display;
mod forecasts;
mod terminal;

use super::connection::ConnectionOptions;
use super::options::PolicyOptions;
use super::rehearse::{rules_for_watch, upgrader::DrainOptions};
use super::signals::Signals;
use super::{Status, output};
use crate::cluster::{Api, Feeds, list_unwatched};
use crate::model::{Duration, Selector};
use crate::progress::{Progress, Scope, Seen, Upgrade};
use crate::report::Kubectl;
use anyhow::{Context, bail};
use display::Display;
use forecasts::Forecasts;
use jiff::Timestamp;
use std::io::Write;
use tokio::time::{Instant, sleep};

const SURVEY_EVERY: std::time::Duration = std::time::Duration::from_secs(1);
/// A survey that takes long is followed by a pause of this many times its length, which bounds its share of a core.
const REST_AFTER_SURVEY: u32 = 30;
/// A state that is out of date is worse than a busy core.
const LONGEST_REST: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the present state, and end.
    #[arg(long)]
    once: bool,
    /// The output format. Without --once, json is one line for each change, with the whole state.
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        default_value = "text"
    )]
    format: Format,
    /// Only the nodes with these labels. Default: every node.
    #[arg(long, value_name = "SELECTOR", value_parser = Selector::from_query)]
    node_selector: Option<Selector>,
    #[command(flatten)]
    upgrader: DrainOptions,
    /// Though some nodes are not done, take the upgrade to be over when none has been worked on for this long.
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    end_after: Duration,
    #[command(flatten)]
    cluster: ConnectionOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<Status> {
    let api = arguments.cluster.connect()?;
    let mut feeds = Feeds::start(&api);
    let mut seen = load(&api, &mut feeds).await?;
    let rules = rules_for_watch(&mut seen.cluster, &arguments.policy)?;
    seen.replace_unwatched(list_unwatched(&api, &rules.policies, Vec::new()).await);
    let scope = Scope {
        nodes: arguments.node_selector.unwrap_or_default(),
        upgrader: arguments.upgrader.into(),
        ends_after: arguments.end_after,
    };
    let mut upgrade = Upgrade::follow(seen, rules, scope, Timestamp::now())?;
    let kubectl = Kubectl(arguments.cluster.for_kubectl());
    let mut display = Display::new(out, kubectl, arguments.format);
    let is_down = if arguments.once {
        drop(feeds);
        let progress = look_once(&mut upgrade, &api).await;
        display.show_once(&progress)?;
        // One look cannot tell what was down beforehand.
        !progress.down.is_empty()
    } else {
        let forecasts = Forecasts::new(api, arguments.policy);
        let last = follow(&mut upgrade, feeds, forecasts, &mut display).await?;
        last.left_down().next().is_some()
    };
    Ok(if is_down {
        Status::Failed
    } else {
        Status::Fine
    })
}

/// Waits for the first list of each type.
async fn load(api: &Api, feeds: &mut Feeds) -> anyhow::Result<Seen> {
    let bar = output::progress_bar(0, "reading the cluster: {pos} objects");
    let mut seen = Seen::default();
    while !seen.is_loaded() {
        let (feed, update) = feeds
            .updates
            .recv()
            .await
            .context("the watches have ended")?;
        seen.apply(feed, update);
        if let Some((feed, why)) = seen.missing_essential() {
            bail!(
                "cannot read {}: cannot list {}: {why}",
                api.name,
                feed.plural()
            );
        }
        bar.inc(1);
    }
    Ok(seen)
}

/// The first survey shows what to rehearse, and what else has to be read.
async fn look_once(upgrade: &mut Upgrade, api: &Api) -> Progress {
    let now = Timestamp::now();
    let first = upgrade.survey(now);
    let questions = upgrade.seen.take_questions();
    if !questions.is_empty() {
        let unwatched = list_unwatched(api, &upgrade.rules().policies, questions).await;
        upgrade.replace_unwatched(unwatched);
    }
    upgrade.set_forecast(upgrade.premises(&first).rehearse(now));
    upgrade.survey(now)
}

/// Returns the last state: when the upgrade has ended, at a signal, or when nobody reads the output any more.
async fn follow(
    upgrade: &mut Upgrade,
    mut feeds: Feeds,
    mut forecasts: Forecasts,
    display: &mut Display<'_>,
) -> anyhow::Result<Progress> {
    let mut signals = Signals::listen()?;
    let mut is_stopped = false;
    loop {
        let began = Instant::now();
        let progress = upgrade.survey(Timestamp::now());
        let has_ended = upgrade.has_ended(&progress);
        if has_ended || is_stopped || !display.show(&progress)? {
            display.finish(&progress, has_ended)?;
            return Ok(progress);
        }
        let pause = (began.elapsed() * REST_AFTER_SURVEY).clamp(SURVEY_EVERY, LONGEST_REST);
        forecasts.advance(upgrade, &progress).await;
        let mut next_survey = std::pin::pin!(sleep(pause));
        is_stopped = loop {
            tokio::select! {
                biased;
                () = signals.next() => break true,
                () = &mut next_survey => break false,
                Some((feed, update)) = feeds.updates.recv() => upgrade.apply(feed, update, Timestamp::now()),
            }
        };
    }
}
