//! The simulated time, what is due when, and how long a controller waits after a refusal.

use super::state::PodId;
use std::collections::BTreeSet;

/// Milliseconds since the run began.
pub type Millis = i64;

pub const SECOND: Millis = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    /// The pod's probes pass.
    FinishStarting(PodId),
    /// The pod's containers have exited.
    FinishTerminating(PodId),
    /// A controller's back-off is over.
    Retry,
}

#[derive(Default)]
pub(super) struct Clock {
    now: Millis,
    queue: BTreeSet<(Millis, Task)>,
}

impl Clock {
    pub fn now(&self) -> Millis {
        self.now
    }

    pub fn schedule(&mut self, delay: Millis, task: Task) {
        self.queue.insert((self.now.saturating_add(delay), task));
    }

    pub fn next_due(&self) -> Option<Millis> {
        self.queue.first().map(|(due, _)| *due)
    }

    /// Moves to `time`, and returns what has come due.
    pub fn advance_to(&mut self, time: Millis) -> Vec<Task> {
        self.now = time;
        let mut tasks = Vec::new();
        while self.next_due().is_some_and(|due| due <= time) {
            tasks.extend(self.queue.pop_first().map(|(_, task)| task));
        }
        tasks
    }
}

/// The work queue of Kubernetes' workload controllers, while the API server refuses their pods.
///
/// Each failed attempt doubles the delay, and only an attempt without a refusal resets it. A change to one of the
/// controller's own pods brings an attempt at once. Nothing tells it that the cause of the refusal has gone.
pub struct Backoff {
    failures: u32,
    next_retry: Millis,
    last_attempt: Millis,
}

impl Backoff {
    const FIRST_DELAY: Millis = 5;
    const LONGEST_DELAY: Millis = 1_000 * SECOND;

    pub fn after_refusal(now: Millis) -> Self {
        Self {
            failures: 1,
            next_retry: now.saturating_add(Self::FIRST_DELAY),
            last_attempt: now,
        }
    }

    /// How long from now the next attempt is, given that all before it have failed.
    pub fn wait(&mut self, now: Millis) -> Millis {
        while self.next_retry <= now && self.next_retry < Millis::MAX {
            let delay = (Self::FIRST_DELAY << self.failures.min(32)).min(Self::LONGEST_DELAY);
            // Once the delay is at its longest, the attempts that were missed are all alike.
            let missed = match delay {
                Self::LONGEST_DELAY => (now - self.next_retry) / delay,
                _ => 0,
            };
            self.last_attempt = self.last_attempt.max(self.next_retry + missed * delay);
            self.next_retry = (self.next_retry + missed * delay).saturating_add(delay);
            self.failures = self.failures.saturating_add(1);
        }
        match self.last_attempt == now {
            true => 0,
            false => self.next_retry - now,
        }
    }

    /// Counts the attempts that a change brings. `is_too_early` says that they come before its effects do.
    pub fn hear_of_change(&mut self, now: Millis, attempts: u32, is_too_early: bool) {
        self.wait(now);
        self.failures = self.failures.saturating_add(attempts);
        if !is_too_early {
            self.last_attempt = now;
        }
    }
}
