//! Keeps the questions from burdening the API server, and a slow one from holding up the command.

use crate::cluster::client::ApiResult;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout_at};

/// 200 calls a second.
const INTERVAL: Duration = Duration::from_millis(5);
/// Beyond the time that the calls take at that rate.
const SPARE_TIME: Duration = Duration::from_secs(40);
/// After this many failures in a row the server is left alone.
const MOST_FAILURES: usize = 16;

const OUT_OF_TIME: &str = "the time for asking ran out";
const FAILING: &str = "the API server gave no answer";

pub struct Pace {
    next: Mutex<Instant>,
    deadline: Instant,
    failures: AtomicUsize,
}

impl Pace {
    pub fn for_calls(calls: usize) -> Self {
        let now = Instant::now();
        Self {
            next: Mutex::new(now),
            deadline: now + SPARE_TIME + INTERVAL * u32::try_from(calls).unwrap_or(u32::MAX),
            failures: AtomicUsize::new(0),
        }
    }

    /// The error says why there is no answer. It never has the server's words, which can quote values.
    pub async fn call<T>(&self, call: impl Future<Output = ApiResult<T>>) -> Result<T, String> {
        if self.failures.load(Ordering::Relaxed) >= MOST_FAILURES {
            return Err(FAILING.into());
        }
        let turn = self.take_turn();
        if turn >= self.deadline {
            return Err(OUT_OF_TIME.into());
        }
        sleep_until(turn).await;
        let answer = timeout_at(self.deadline, call)
            .await
            .map_err(|_| OUT_OF_TIME)?;
        let error = match answer {
            Ok(answer) => {
                self.failures.store(0, Ordering::Relaxed);
                return Ok(answer);
            }
            Err(error) => error,
        };
        if error.is_forbidden() {
            return Err(super::permission::NOT_PERMITTED.into());
        }
        if error.is_temporary() && !error.is_conflict() {
            self.failures.fetch_add(1, Ordering::Relaxed);
        }
        Err(FAILING.into())
    }

    fn take_turn(&self) -> Instant {
        let mut next = self.next.lock();
        let turn = Instant::now().max(*next);
        *next = turn + INTERVAL;
        turn
    }
}
