//! Hands news from any task to one that waits for it.

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Collects until its owner takes what there is, so a slow owner misses nothing and delays nobody.
#[derive(Default)]
pub struct Inbox<T> {
    collected: Mutex<T>,
    arrived: Notify,
}

impl<T: Default + PartialEq> Inbox<T> {
    pub(super) fn update(&self, add: impl FnOnce(&mut T)) {
        add(&mut self.collected.lock());
        self.arrived.notify_one();
    }

    /// Waits until there is something, and takes all of it.
    pub async fn next(&self) -> T {
        loop {
            let collected = std::mem::take(&mut *self.collected.lock());
            if collected != T::default() {
                return collected;
            }
            self.arrived.notified().await;
        }
    }

    /// Waits for something that `is_relevant` accepts, and drops the rest.
    pub async fn wait_for(&self, is_relevant: impl Fn(&T) -> bool) {
        while !is_relevant(&self.next().await) {}
    }
}
