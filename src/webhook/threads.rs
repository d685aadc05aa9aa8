//! The threads that answer admission requests.
//!
//! One thread, the driver, serves the connections and makes the decisions in between. Most take a
//! fraction of a millisecond, so waking another thread for each would be a good part of their cost.
//! But a slow decision must not delay the others:
//!
//! - One that has to wait for the API server moves to a thread of its own.
//! - One that computes for too long keeps the thread, and the watchdog starts a new driver. Until
//!   it ends, each further decision gets a thread of its own from the start.

use crate::runtime::STACK_BYTES;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Condvar, Mutex};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{mpsc, oneshot};

/// A decision may keep the driver from the connections for between one and two times this long.
/// With less, a driver that the kernel has only paused is often taken for overdue.
const PATIENCE: Duration = Duration::from_millis(5);

type Job = BoxFuture<'static, ()>;

/// They last as long as the process, so a decision that never ends cannot hold up its exit.
pub struct AdmissionThreads {
    runtime: Runtime,
    /// No longer than the number of connections, since each has one request at a time.
    queue: mpsc::UnboundedSender<Job>,
    queued: Mutex<mpsc::UnboundedReceiver<Job>>,
    turns: Mutex<Turns>,
    turn_began: Condvar,
}

/// A turn is the time that the driver spends on one decision.
#[derive(Default)]
struct Turns {
    begun: u64,
    /// The number of the present driver's turn, while it is in one.
    current: Option<u64>,
    /// How many former drivers are still in their last turn.
    overdue: usize,
}

impl AdmissionThreads {
    pub fn start() -> std::io::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_name("admission")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let (queue, queued) = mpsc::unbounded_channel();
        let threads = Arc::new(Self {
            runtime,
            queue,
            queued: Mutex::new(queued),
            turns: Mutex::default(),
            turn_began: Condvar::new(),
        });
        threads.start_driver();
        let watched = threads.clone();
        std::thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || watched.replace_overdue_drivers())?;
        Ok(threads)
    }

    /// Where the listener and its connections are to run.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Runs a decision, which may block its thread. The receiver gets an error if it panics.
    pub(super) fn decide<T: Send + 'static>(
        &self,
        decision: impl Future<Output = T> + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        let job = Box::pin(async move {
            if let Ok(outcome) = AssertUnwindSafe(decision).catch_unwind().await {
                sender.send(outcome).ok();
            }
        });
        self.queue.send(job).ok();
        receiver
    }

    fn start_driver(self: &Arc<Self>) {
        let threads = self.clone();
        self.runtime.spawn_blocking(move || threads.drive());
    }

    /// Returns once another thread has become the driver.
    fn drive(&self) {
        while let Some(mut job) = self.serve_until_next_job() {
            let Some(turn) = self.begin_turn() else {
                self.finish_on_own_thread(job);
                continue;
            };
            let is_finished = job.as_mut().now_or_never().is_some();
            if !is_finished {
                self.finish_on_own_thread(job);
            }
            let is_still_driver = self.end_turn(turn);
            if !is_still_driver {
                return;
            }
        }
    }

    fn serve_until_next_job(&self) -> Option<Job> {
        self.runtime.block_on(self.queued.lock().recv())
    }

    fn finish_on_own_thread(&self, job: Job) {
        self.runtime
            .spawn_blocking(move || Handle::current().block_on(job));
    }

    /// `None` while a decision is overdue: slow ones tend to come together.
    fn begin_turn(&self) -> Option<u64> {
        let mut turns = self.turns.lock();
        if turns.overdue > 0 {
            return None;
        }
        turns.begun += 1;
        turns.current = Some(turns.begun);
        self.turn_began.notify_one();
        turns.current
    }

    /// Returns whether the turn ended in time.
    fn end_turn(&self, turn: u64) -> bool {
        let mut turns = self.turns.lock();
        let is_in_time = turns.current.take_if(|current| *current == turn).is_some();
        if !is_in_time {
            turns.overdue -= 1;
        }
        is_in_time
    }

    fn replace_overdue_drivers(self: Arc<Self>) {
        loop {
            let watched_turn = {
                let mut turns = self.turns.lock();
                self.turn_began
                    .wait_while(&mut turns, |turns| turns.current.is_none());
                turns.current
            };
            std::thread::sleep(PATIENCE);
            let mut turns = self.turns.lock();
            if turns.current == watched_turn {
                turns.current = None;
                turns.overdue += 1;
                self.start_driver();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[tokio::test]
    async fn decisions_that_block_their_threads_all_run_at_once() {
        const DECISIONS: usize = 50;
        let threads = AdmissionThreads::start().unwrap();
        let all_begun = Arc::new(Barrier::new(DECISIONS));
        let decisions = (0..DECISIONS).map(|number| {
            let all_begun = all_begun.clone();
            threads.decide(async move {
                all_begun.wait();
                number
            })
        });
        let outcomes = futures::future::try_join_all(decisions).await.unwrap();
        assert_eq!(outcomes, Vec::from_iter(0..DECISIONS));
    }

    #[tokio::test]
    async fn connections_are_served_while_a_decision_blocks_its_thread() {
        let threads = AdmissionThreads::start().unwrap();
        // More than once, since the driver that takes over has to be watched too.
        for _ in 0..3 {
            let (began, has_begun) = oneshot::channel();
            let (answer, answered) = std::sync::mpsc::channel();
            let blocked = threads.decide(async move {
                began.send(()).unwrap();
                answered.recv().unwrap()
            });
            threads.handle().spawn(async move {
                has_begun.await.unwrap();
                answer.send("served").unwrap();
            });
            assert_eq!(blocked.await, Ok("served"));
        }
    }

    #[tokio::test]
    async fn a_decision_that_waits_goes_on_after_a_later_one() {
        let threads = AdmissionThreads::start().unwrap();
        let (answer, answered) = oneshot::channel();
        let waiting = threads.decide(answered);
        threads.decide(async move { answer.send("later") });
        assert_eq!(waiting.await, Ok(Ok("later")));
    }

    #[tokio::test]
    async fn a_decision_that_panics_does_not_end_the_driver() {
        let threads = AdmissionThreads::start().unwrap();
        let faulty = threads.decide(async { panic!("a fault in a rule") });
        assert!(faulty.await.is_err());
        assert_eq!(threads.decide(async { "next" }).await, Ok("next"));
    }
}
