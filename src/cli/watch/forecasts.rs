//! Rehearses the remaining nodes in the background, again and again, and the more rarely the longer that takes.

use crate::cli::options::PolicyOptions;
use crate::cli::rehearse::rules_for_watch;
use crate::cluster::{Api, list_unwatched};
use crate::progress::{Forecast, Progress, Unwatched, Upgrade};
use jiff::Timestamp;
use std::time::Duration;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::Instant;

const SHORTEST_PAUSE: Duration = Duration::from_secs(20);
/// The pause is this many times the rehearsal's length, which bounds its share of a core.
const REST_AFTER_REHEARSAL: u32 = 30;

pub struct Forecasts {
    api: Api,
    policy: PolicyOptions,
    stage: Stage,
}

enum Stage {
    /// What is not watched has just been listed.
    Ready,
    Rehearsing(JoinHandle<(Option<Forecast>, Duration)>),
    RestingUntil(Instant),
    Listing(JoinHandle<Unwatched>),
}

impl Forecasts {
    pub fn new(api: Api, policy: PolicyOptions) -> Self {
        let stage = Stage::Ready;
        Self { api, policy, stage }
    }

    /// Takes the next step if one is due, and never waits. A step that has failed is tried again after a pause.
    pub async fn advance(&mut self, upgrade: &mut Upgrade, progress: &Progress) {
        let resting =
            |pause: Duration| Stage::RestingUntil(Instant::now() + pause.max(SHORTEST_PAUSE));
        self.stage = match &mut self.stage {
            Stage::Ready => rehearse(upgrade, progress),
            Stage::Rehearsing(task) if task.is_finished() => {
                let (forecast, took) = task.await.unwrap_or_default();
                upgrade.set_forecast(forecast);
                resting(took * REST_AFTER_REHEARSAL)
            }
            Stage::RestingUntil(time) if Instant::now() >= *time && progress.stale.is_none() => {
                // Keelhold may have been installed or changed. If its policies are broken now, the last ones stand.
                let noted = std::mem::take(&mut upgrade.seen.cluster.noted_gaps);
                match rules_for_watch(&mut upgrade.seen.cluster, &self.policy) {
                    Ok(rules) => upgrade.set_rules(rules),
                    Err(_) => upgrade.seen.cluster.noted_gaps = noted,
                }
                let (api, rules) = (self.api.clone(), upgrade.rules().clone());
                let questions = upgrade.seen.take_questions();
                let listing = async move { list_unwatched(&api, &rules.policies, questions).await };
                Stage::Listing(tokio::spawn(listing))
            }
            Stage::Listing(task) if task.is_finished() => match task.await {
                Ok(unwatched) => {
                    upgrade.replace_unwatched(unwatched);
                    rehearse(upgrade, progress)
                }
                Err(_) => resting(SHORTEST_PAUSE),
            },
            _ => return,
        };
    }
}

fn rehearse(upgrade: &Upgrade, progress: &Progress) -> Stage {
    let began = Instant::now();
    let premises = upgrade.premises(progress);
    let run = move || (premises.rehearse(Timestamp::now()), began.elapsed());
    Stage::Rehearsing(spawn_blocking(run))
}
