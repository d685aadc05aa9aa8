//! The threads that answer admission requests.
//!
//! One thread, the driver, serves the connections and makes the decisions in between. Most take a fraction of a
//! millisecond, and waking another thread for each would add a third to that. But a slow one must not delay the others:
//!
//! - One that has to wait for the API server moves to a thread of its own.
//! - One that computes for too long keeps the thread, and the watchdog starts a new driver.
//! - Slow ones tend to come together, so for a while after one, each decision gets a thread from the start.

use crate::runtime::STACK_BYTES;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{mpsc, oneshot};

/// A decision that has the driver for this long is slow. With less, a driver that the kernel has paused would seem so.
const SLOW: Duration = Duration::from_millis(10);
/// The watchdog looks by the clock, since waking it for each decision would cost what the driver saves.
const WATCHDOG_PERIOD: Duration = Duration::from_millis(50);
/// The driver makes no decision for this many times as long as a slow one kept it from the connections.
const REST_AFTER_SLOW: u32 = 20;

type Job = BoxFuture<'static, ()>;

/// They last as long as the process, so a decision that never ends cannot hold up its exit.
pub struct AdmissionThreads {
    runtime: Runtime,
    /// No longer than the number of connections, since each has one request at a time.
    queue: mpsc::UnboundedSender<Job>,
    queued: Mutex<mpsc::UnboundedReceiver<Job>>,
    driver: Mutex<Driver>,
}

#[derive(Default)]
struct Driver {
    /// How many drivers came before it.
    number: u64,
    deciding_since: Option<Instant>,
    rests_until: Option<Instant>,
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
            driver: Mutex::default(),
        });
        threads.start_driver(0);
        let watched = threads.clone();
        std::thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || watched.replace_slow_drivers())?;
        Ok(threads)
    }

    /// Where the listener and its connections are to run.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Runs a decision, which may block its thread. The receiver gets an error if it panics.
    pub fn decide<T: Send + 'static>(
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

    fn start_driver(self: &Arc<Self>, number: u64) {
        let threads = self.clone();
        self.runtime.spawn_blocking(move || threads.drive(number));
    }

    /// Returns once another thread has become the driver.
    fn drive(&self, number: u64) {
        while let Some(mut job) = self.serve_until_next_job() {
            let may_decide = self.driver.lock().begin_decision(Instant::now());
            let is_finished = may_decide && job.as_mut().now_or_never().is_some();
            if !is_finished {
                self.runtime
                    .spawn_blocking(move || Handle::current().block_on(job));
            }
            let mut driver = self.driver.lock();
            if driver.number != number {
                return;
            }
            driver.end_decision(Instant::now());
        }
    }

    fn serve_until_next_job(&self) -> Option<Job> {
        self.runtime.block_on(self.queued.lock().recv())
    }

    fn replace_slow_drivers(self: Arc<Self>) {
        loop {
            std::thread::sleep(WATCHDOG_PERIOD);
            let mut driver = self.driver.lock();
            let now = Instant::now();
            if driver.slow_for(now).is_some() {
                driver.end_decision(now);
                driver.number += 1;
                self.start_driver(driver.number);
            }
        }
    }
}

impl Driver {
    /// False while it rests.
    fn begin_decision(&mut self, now: Instant) -> bool {
        let is_rested = self.rests_until.is_none_or(|until| until <= now);
        self.deciding_since = is_rested.then_some(now);
        is_rested
    }

    fn end_decision(&mut self, now: Instant) {
        if let Some(taken) = self.slow_for(now) {
            self.rests_until = Some(now + taken * REST_AFTER_SLOW);
        }
        self.deciding_since = None;
    }

    /// For how long it has been deciding, if that is too long.
    fn slow_for(&self, now: Instant) -> Option<Duration> {
        Some(now - self.deciding_since?).filter(|taken| *taken >= SLOW)
    }
}
