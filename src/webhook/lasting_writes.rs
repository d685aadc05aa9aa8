//! The writes that detach a pod, renew its hold and record its drain. They go on after their request is answered.
//!
//! A drain asks for all of a node's pods at once, and again every few seconds. So there is one write
//! at a time for a pod or a drain, and a few in all: more would only make a slow API server slower.

use crate::engine::Effect;
use crate::model::Name;
use crate::runtime::{Backend, CommitError};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const MOST_AT_ONCE: usize = 32;
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(10);
/// Longer than any drainer pauses between two requests.
const FAILURE_REMEMBERED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// It gives `None` if the write never had its turn.
pub type Write = Shared<BoxFuture<'static, Option<Result<(), CommitError>>>>;

pub struct LastingWrites {
    backend: Arc<dyn Backend>,
    turns: Semaphore,
    /// By the pod's UID or the name of the drain's Lease, as the next is.
    underway: Mutex<HashMap<Name, Write>>,
    /// When a write that has not succeeded yet was first tried.
    first_tried: Mutex<HashMap<Name, Instant>>,
}

impl LastingWrites {
    pub fn new(backend: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self {
            backend,
            turns: Semaphore::new(MOST_AT_ONCE),
            underway: Mutex::default(),
            first_tried: Mutex::default(),
        })
    }

    /// Starts the write, or joins the one that is under way for this subject.
    pub fn start(self: &Arc<Self>, subject: &Name, effect: Arc<Effect>) -> Write {
        let mut underway = self.underway.lock();
        let write = underway.entry(subject.clone()).or_insert_with(|| {
            let task = tokio::spawn(self.clone().write(subject.clone(), effect));
            task.map(|ended| ended.ok().flatten()).boxed().shared()
        });
        write.clone()
    }

    async fn write(
        self: Arc<Self>,
        subject: Name,
        effect: Arc<Effect>,
    ) -> Option<Result<(), CommitError>> {
        let turn = tokio::time::timeout(LONGEST_WAIT_FOR_A_TURN, self.turns.acquire()).await;
        let outcome = match turn {
            Ok(_turn) => Some(self.backend.commit(&effect).await),
            Err(_elapsed) => None,
        };
        if matches!(outcome, Some(Ok(()))) {
            self.forget_attempts(&subject);
        }
        self.underway.lock().remove(&subject);
        outcome
    }

    pub fn forget_attempts(&self, subject: &Name) {
        self.first_tried.lock().remove(subject);
    }

    /// Notes an attempt at a write that a hold depends on, and says for how long that has been tried in vain.
    pub fn note_attempt(&self, subject: &Name) -> Duration {
        let mut first_tried = self.first_tried.lock();
        first_tried.retain(|_, since| since.elapsed() < FAILURE_REMEMBERED_FOR);
        let since = first_tried.entry(subject.clone());
        since.or_insert_with(Instant::now).elapsed()
    }
}
