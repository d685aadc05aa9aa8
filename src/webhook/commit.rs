//! Makes the writes that a decision depends on, within the time that its request has.

use super::pod_writes::PodWrites;
use crate::engine::{Decision, Effect};
use crate::model::Name;
use crate::runtime::{Backend, CommitError};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// Counted from the start of a request, as the next is. After it no decision is made again.
const RETRY_TIME: Duration = Duration::from_secs(2);
pub const COMMIT_TIME: Duration = Duration::from_secs(4);
/// A hold does not depend on its write, and an answer that came too late would end it.
const WAIT_FOR_POD_WRITE: Duration = Duration::from_secs(1);
/// For the watch to bring the version of the pod that won.
const PAUSE_AFTER_POD_CONFLICT: Duration = Duration::from_millis(200);

/// Someone else wrote first, so the decision has to be made again.
pub struct LostRace;

pub struct Committer {
    backend: Arc<dyn Backend>,
    pod_writes: Arc<PodWrites>,
}

impl Committer {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            pod_writes: PodWrites::new(backend.clone()),
            backend,
        }
    }

    /// Commits the decision's effects in order, and amends the decision for those that fail.
    pub async fn commit(&self, decision: &mut Decision, started: Instant) -> Result<(), LostRace> {
        while !decision.effects.is_empty() {
            let effect = Arc::new(decision.effects.remove(0));
            match &*effect {
                Effect::Detach { change, .. } => {
                    self.detach(&change.uid, &effect, decision, started).await?
                }
                // A refusal depends on nothing that this write could show.
                Effect::RenewHold(change) if decision.is_denied() => {
                    drop(self.pod_writes.start(&change.uid, effect.clone()))
                }
                Effect::RenewHold(change) => {
                    self.write_pod(&change.uid, &effect, started).await?;
                }
                _ => match timeout_at(started + COMMIT_TIME, self.backend.commit(&effect)).await {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) if is_lost_race(error, started) => return Err(LostRace),
                    Ok(Err(_)) | Err(_) => decision.effect_failed(&effect),
                },
            }
        }
        Ok(())
    }

    /// The eviction stays refused for as long as the detachment may yet succeed.
    async fn detach(
        &self,
        pod: &Name,
        effect: &Arc<Effect>,
        decision: &mut Decision,
        started: Instant,
    ) -> Result<(), LostRace> {
        let tried_for = self.pod_writes.note_attempt(pod);
        let outcome = self.write_pod(pod, effect, started).await?;
        let Some(fallback) = &decision.if_not_detached else {
            return Ok(());
        };
        let gives_up = match outcome {
            Some(Ok(())) => false,
            Some(Err(CommitError::Refused)) => true,
            Some(Err(CommitError::Failed)) => tried_for >= fallback.after_failing_for.to_std(),
            Some(Err(CommitError::Conflict)) | None => {
                tried_for >= fallback.after_waiting_for.to_std()
            }
        };
        if gives_up {
            decision.effect_failed(effect);
        }
        Ok(())
    }

    /// `None` if the write has no outcome yet.
    async fn write_pod(
        &self,
        pod: &Name,
        effect: &Arc<Effect>,
        started: Instant,
    ) -> Result<Option<Result<(), CommitError>>, LostRace> {
        let deadline = (Instant::now() + WAIT_FOR_POD_WRITE).min(started + COMMIT_TIME);
        let write = self.pod_writes.start(pod, effect.clone());
        let outcome = timeout_at(deadline, write).await.ok().flatten();
        if let Some(Err(error)) = outcome
            && is_lost_race(error, started)
        {
            tokio::time::sleep(PAUSE_AFTER_POD_CONFLICT).await;
            return Err(LostRace);
        }
        Ok(outcome)
    }
}

fn is_lost_race(error: CommitError, started: Instant) -> bool {
    matches!(error, CommitError::Conflict) && started.elapsed() < RETRY_TIME
}
