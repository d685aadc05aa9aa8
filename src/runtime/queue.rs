//! A work queue of keys. A key waits in it once however often it is added, is never worked on
//! twice at once, and rests after each turn: for longer each time that it fails.

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_millis(500);

/// A delay that doubles with each failure in a row.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure, and says how long to wait before the next try.
    pub fn after_failure(&mut self, longest: Duration) -> Duration {
        let delay = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        delay.min(longest)
    }
}

/// When a key that was reconciled gets its next turn.
#[derive(Clone, Copy, Default)]
pub struct Next {
    again_after: Option<Duration>,
    rest: Duration,
}

impl Next {
    /// Only when the key is added again.
    pub fn on_change() -> Self {
        Self::default()
    }

    /// After this long, or sooner if the key is added again.
    pub fn after(delay: Duration) -> Self {
        Self {
            again_after: Some(delay),
            rest: Duration::ZERO,
        }
    }

    /// And in no case sooner than this.
    pub fn resting(self, rest: Duration) -> Self {
        Self { rest, ..self }
    }
}

struct KeyState {
    /// When its next turn is wanted, if one is.
    wanted: Option<Instant>,
    rests_until: Instant,
    is_running: bool,
    backoff: Backoff,
}

impl KeyState {
    /// When the key is handed out or, if no turn is wanted, forgotten.
    fn timer(&self) -> Instant {
        self.wanted
            .map_or(self.rests_until, |wanted| wanted.max(self.rests_until))
    }
}

struct Keys<K> {
    states: BTreeMap<K, KeyState>,
    /// The timer of each key that is not running. The key that has waited longest goes first.
    timers: BTreeSet<(Instant, K)>,
}

pub struct Queue<K> {
    keys: Mutex<Keys<K>>,
    changed: Notify,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let keys = Keys {
            states: BTreeMap::new(),
            timers: BTreeSet::new(),
        };
        Self {
            keys: Mutex::new(keys),
            changed: Notify::new(),
        }
    }
}

impl<K: Clone + Ord> Queue<K> {
    pub fn add(&self, key: K) {
        self.change(key, |state, now| {
            state.wanted = Some(state.wanted.map_or(now, |wanted| wanted.min(now)));
        });
    }

    pub fn add_all(&self, keys: impl IntoIterator<Item = K>) {
        keys.into_iter().for_each(|key| self.add(key));
    }

    /// Ends a key's turn.
    pub(super) fn succeeded(&self, key: K, next: Next) {
        self.change(key, |state, now| {
            state.is_running = false;
            state.backoff = Backoff::default();
            state.rests_until = now + next.rest;
            state.wanted = state.wanted.or(next.again_after.map(|delay| now + delay));
        });
    }

    /// Ends a key's turn, and gives it another after its back-off.
    pub(super) fn failed(&self, key: K, longest_backoff: Duration) {
        self.change(key, |state, now| {
            state.is_running = false;
            state.rests_until = now + state.backoff.after_failure(longest_backoff);
            state.wanted = Some(now);
        });
    }

    fn change(&self, key: K, change: impl FnOnce(&mut KeyState, Instant)) {
        let now = Instant::now();
        let Keys { states, timers } = &mut *self.keys.lock();
        let state = states.entry(key.clone()).or_insert(KeyState {
            wanted: None,
            rests_until: now,
            is_running: false,
            backoff: Backoff::default(),
        });
        timers.remove(&(state.timer(), key.clone()));
        change(state, now);
        if !state.is_running {
            timers.insert((state.timer(), key));
            self.changed.notify_one();
        }
    }

    /// Waits for a key whose turn has come. A queue has one taker.
    pub(super) async fn take(&self) -> K {
        loop {
            if let Some(key) = self.take_due() {
                return key;
            }
            let next_timer = self.keys.lock().timers.first().map(|(timer, _)| *timer);
            match next_timer {
                Some(timer) => tokio::time::timeout_at(timer, self.changed.notified())
                    .await
                    .unwrap_or_default(),
                None => self.changed.notified().await,
            }
        }
    }

    fn take_due(&self) -> Option<K> {
        let Keys { states, timers } = &mut *self.keys.lock();
        while timers.first()?.0 <= Instant::now() {
            let (_, key) = timers.pop_first()?;
            let state = states.get_mut(&key)?;
            if state.wanted.take().is_some() {
                state.is_running = true;
                return Some(key);
            }
            states.remove(&key);
        }
        None
    }
}
