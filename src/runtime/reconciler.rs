//! The shape that all background work has: events put keys in a queue, and each key is reconciled.

use super::{Next, Queue, State};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::fmt::{Debug, Display};
use std::time::Duration;

/// One key's work is cancelled after this long, and tried again.
const LONGEST_TURN: Duration = Duration::from_secs(120);

pub trait Reconciler: Send + Sync {
    type Key: Clone + Debug + Ord + Send + Sync;
    type Error: Display + Send;

    /// Its name in the log, the metrics and `/healthz`.
    const NAME: &'static str;
    /// How many keys are worked on at once.
    const PARALLEL: usize = 1;
    const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

    /// Adds a key whenever something happens that concerns it.
    fn watch(&self, queue: &Queue<Self::Key>) -> impl Future<Output = ()> + Send;

    /// Brings the cluster to what it should be now. It must be safe to repeat and to cancel at any
    /// point. After an error the key is tried again, with back-off.
    fn reconcile(&self, key: &Self::Key) -> impl Future<Output = Result<Next, Self::Error>> + Send;
}

/// Runs a reconciler until the future is dropped.
pub async fn run_reconciler<R: Reconciler>(reconciler: R, state: &State) {
    let queue = Queue::default();
    let work = async {
        let mut turns = FuturesUnordered::new();
        loop {
            tokio::select! {
                key = queue.take(), if turns.len() < R::PARALLEL => {
                    turns.push(take_turn(&reconciler, key, &queue, state));
                }
                Some(()) = turns.next() => {}
            }
        }
    };
    tokio::join!(reconciler.watch(&queue), work);
}

async fn take_turn<R: Reconciler>(
    reconciler: &R,
    key: R::Key,
    queue: &Queue<R::Key>,
    state: &State,
) {
    let _working = state.health.start_work(R::NAME);
    let outcome = match tokio::time::timeout(LONGEST_TURN, reconciler.reconcile(&key)).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(timeout) => Err(timeout.to_string()),
    };
    let result = if outcome.is_ok() { "ok" } else { "failed" };
    state
        .metrics
        .reconciles
        .get_or_create(&[("reconciler", R::NAME), ("result", result)])
        .inc();
    match outcome {
        Ok(next) => queue.succeeded(key, next),
        Err(error) => {
            tracing::warn!(
                reconciler = R::NAME,
                ?key,
                error,
                "a reconciler failed, and will try again"
            );
            queue.failed(key, R::LONGEST_BACKOFF);
        }
    }
    // Work that never waits would otherwise keep the thread from the tasks beside it.
    tokio::task::yield_now().await;
}
