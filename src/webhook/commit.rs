//! Makes the writes that a decision depends on, within the time that its request has.

use crate::engine::{Decision, Effect};
use crate::model::Name;
use crate::runtime::{Backend, CommitError};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

/// Counted from the start of a request, as the next two are. After it no decision is made again.
const RETRY_TIME: Duration = Duration::from_secs(2);
/// A hold does not depend on its write, and an answer that came too late would end it.
const POD_WRITE_TIME: Duration = Duration::from_secs(3);
pub const COMMIT_TIME: Duration = Duration::from_secs(4);
/// Longer than any drainer pauses between two requests.
const FAILURE_REMEMBERED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Someone else wrote first, so the decision has to be made again.
pub struct LostRace;

pub struct Committer {
    backend: Arc<dyn Backend>,
    /// Where a write to a pod goes on after its request has been answered.
    background: Handle,
    /// By UID, the pods whose detachment has not succeeded yet, and when it was first tried.
    undetached: Arc<Mutex<HashMap<Name, Instant>>>,
}

impl Committer {
    pub fn new(backend: Arc<dyn Backend>, background: Handle) -> Self {
        Self {
            backend,
            background,
            undetached: Arc::default(),
        }
    }

    /// Commits the decision's effects in order, and amends the decision for those that fail.
    pub async fn commit(&self, decision: &mut Decision, started: Instant) -> Result<(), LostRace> {
        while !decision.effects.is_empty() {
            let effect = Arc::new(decision.effects.remove(0));
            let failing_for = self.note_attempt(&effect);
            let error = match self.write(effect.clone(), started).await {
                Ok(()) => continue,
                Err(CommitError::Conflict) if started.elapsed() < RETRY_TIME => {
                    return Err(LostRace);
                }
                Err(error) => error,
            };
            let patience = decision.if_not_detached.as_ref();
            let is_worth_another_request = !matches!(error, CommitError::Refused)
                && patience.is_some_and(|fallback| failing_for < fallback.after.to_std());
            if !is_worth_another_request {
                decision.effect_failed(&effect);
            }
        }
        Ok(())
    }

    /// For how long this pod's detachment has been tried in vain.
    fn note_attempt(&self, effect: &Effect) -> Duration {
        let Effect::Detach { change, .. } = effect else {
            return Duration::ZERO;
        };
        let mut undetached = self.undetached.lock();
        undetached.retain(|_, since| since.elapsed() < FAILURE_REMEMBERED_FOR);
        let since = undetached.entry(change.uid.clone());
        since.or_insert_with(Instant::now).elapsed()
    }

    async fn write(&self, effect: Arc<Effect>, started: Instant) -> Result<(), CommitError> {
        if !matches!(*effect, Effect::Detach { .. } | Effect::RenewHold(_)) {
            let written = timeout_at(started + COMMIT_TIME, self.backend.commit(&effect)).await;
            return written.unwrap_or(Err(CommitError::Failed));
        }
        let (backend, undetached) = (self.backend.clone(), self.undetached.clone());
        let writing = self.background.spawn(async move {
            backend.commit(&effect).await?;
            if let Effect::Detach { change, .. } = &*effect {
                undetached.lock().remove(&change.uid);
            }
            Ok(())
        });
        match timeout_at(started + POD_WRITE_TIME, writing).await {
            Ok(Ok(written)) => written,
            Ok(Err(_)) | Err(_) => Err(CommitError::Failed),
        }
    }
}
