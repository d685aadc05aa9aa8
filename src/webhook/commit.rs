//! Makes the writes that a decision depends on, within the time that its request has.

use super::lasting_writes::LastingWrites;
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
const WAIT_FOR_LASTING_WRITE: Duration = Duration::from_secs(1);
/// For the watch to bring the version of the pod that won.
const PAUSE_AFTER_POD_CONFLICT: Duration = Duration::from_millis(200);

/// Another replica's record is looked up, so this only keeps a stale cache from making a busy loop.
const PAUSE_AFTER_DRAIN_CONFLICT: Duration = Duration::from_millis(10);

/// `None` if the write has none yet.
type Outcome = Option<Result<(), CommitError>>;

/// What the decision read has changed, because someone else wrote first or its own drain is now on record.
pub struct DecideAgain;

pub struct Committer {
    backend: Arc<dyn Backend>,
    lasting_writes: Arc<LastingWrites>,
}

impl Committer {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            lasting_writes: LastingWrites::new(backend.clone()),
            backend,
        }
    }

    /// Commits the decision's effects in order, and amends the decision for those that fail.
    pub async fn commit(
        &self,
        decision: &mut Decision,
        started: Instant,
    ) -> Result<(), DecideAgain> {
        while !decision.effects.is_empty() {
            let effect = Arc::new(decision.effects.remove(0));
            match &*effect {
                Effect::Detach { change, .. } => {
                    self.detach(&change.uid, &effect, decision, started).await?
                }
                Effect::RecordDrain(drain) => {
                    self.record_drain(&drain.lease_name().into(), &effect, decision, started)
                        .await?
                }
                Effect::RenewDrain(drain) => drop(
                    self.lasting_writes
                        .start(&drain.lease_name().into(), effect.clone()),
                ),
                // A refusal depends on nothing that this write could show.
                Effect::RenewHold(change) if decision.is_denied() => {
                    drop(self.lasting_writes.start(&change.uid, effect.clone()))
                }
                Effect::RenewHold(change) => {
                    self.write_pod(&change.uid, &effect, started).await?;
                }
                _ => match timeout_at(started + COMMIT_TIME, self.backend.commit(&effect)).await {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) if is_lost_race(error, started) => return Err(DecideAgain),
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
    ) -> Result<(), DecideAgain> {
        let tried_for = self.lasting_writes.note_attempt(pod);
        let outcome = self.write_pod(pod, effect, started).await?;
        give_up_in_time(decision, effect, outcome, tried_for);
        Ok(())
    }

    /// The decision stands if the record is too slow to be read back in this request.
    async fn record_drain(
        &self,
        lease: &Name,
        effect: &Arc<Effect>,
        decision: &mut Decision,
        started: Instant,
    ) -> Result<(), DecideAgain> {
        let tried_for = self.lasting_writes.note_attempt(lease);
        let outcome = self.write(lease, effect, started).await;
        if started.elapsed() < RETRY_TIME {
            match outcome {
                Some(Ok(())) => return Err(DecideAgain),
                Some(Err(CommitError::Conflict)) => {
                    self.lasting_writes.forget_attempts(lease);
                    tokio::time::sleep(PAUSE_AFTER_DRAIN_CONFLICT).await;
                    return Err(DecideAgain);
                }
                _ => {}
            }
        }
        give_up_in_time(decision, effect, outcome, tried_for);
        Ok(())
    }

    async fn write_pod(
        &self,
        pod: &Name,
        effect: &Arc<Effect>,
        started: Instant,
    ) -> Result<Outcome, DecideAgain> {
        let outcome = self.write(pod, effect, started).await;
        if let Some(Err(error)) = outcome
            && is_lost_race(error, started)
        {
            tokio::time::sleep(PAUSE_AFTER_POD_CONFLICT).await;
            return Err(DecideAgain);
        }
        Ok(outcome)
    }

    async fn write(&self, subject: &Name, effect: &Arc<Effect>, started: Instant) -> Outcome {
        let deadline = (Instant::now() + WAIT_FOR_LASTING_WRITE).min(started + COMMIT_TIME);
        let write = self.lasting_writes.start(subject, effect.clone());
        timeout_at(deadline, write).await.ok().flatten()
    }
}

/// Falls back on the answer without this write, once that has been refused or tried for long enough.
fn give_up_in_time(
    decision: &mut Decision,
    effect: &Effect,
    outcome: Outcome,
    tried_for: Duration,
) {
    let Some(fallback) = &decision.if_unwritten else {
        return;
    };
    let gives_up = match outcome {
        Some(Ok(())) => false,
        Some(Err(CommitError::Refused)) => true,
        Some(Err(CommitError::Failed)) => tried_for >= fallback.after_failing_for.to_std(),
        Some(Err(CommitError::Conflict)) | None => tried_for >= fallback.after_waiting_for.to_std(),
    };
    if gives_up {
        decision.effect_failed(effect);
    }
}

fn is_lost_race(error: CommitError, started: Instant) -> bool {
    matches!(error, CommitError::Conflict) && started.elapsed() < RETRY_TIME
}
