//! Keelhold's own standing problems. Each is logged, counted, and shown in an Event for as long as
//! it lasts.

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use tokio::sync::Notify;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProblemKey {
    /// The part of Keelhold that has the problem.
    pub area: &'static str,
    /// Tells the problems of one area apart.
    pub subject: String,
}

impl ProblemKey {
    pub fn new(area: &'static str, subject: impl ToString) -> Self {
        Self {
            area,
            subject: subject.to_string(),
        }
    }
}

/// The key of an area that has one problem at most.
impl From<&'static str> for ProblemKey {
    fn from(area: &'static str) -> Self {
        Self::new(area, "")
    }
}

#[derive(Default)]
struct Standing {
    messages: BTreeMap<ProblemKey, String>,
    unannounced: BTreeSet<ProblemKey>,
}

#[derive(Default)]
pub struct Problems {
    standing: Mutex<Standing>,
    arrived: Notify,
}

impl Problems {
    /// Starts or rewords a problem or, with `None`, ends it.
    pub fn set(&self, key: impl Into<ProblemKey>, message: Option<String>) {
        let key = key.into();
        let mut standing = self.standing.lock();
        let Some(message) = message else {
            if let Some(problem) = standing.messages.remove(&key) {
                tracing::info!(problem, "a problem has ended");
            }
            return;
        };
        if standing.messages.get(&key) != Some(&message) {
            tracing::warn!("{message}");
            standing.messages.insert(key.clone(), message);
            standing.unannounced.insert(key);
            self.arrived.notify_one();
        }
    }

    /// Ends the problems of an area whose subject `is_current` no longer knows.
    pub fn retain(&self, area: &str, is_current: impl Fn(&str) -> bool) {
        let mut standing = self.standing.lock();
        standing
            .messages
            .retain(|key, _| key.area != area || is_current(&key.subject));
    }

    pub fn message(&self, key: &ProblemKey) -> Option<String> {
        self.standing.lock().messages.get(key).cloned()
    }

    pub fn count(&self) -> usize {
        self.standing.lock().messages.len()
    }

    /// Waits for problems that are new or reworded.
    pub async fn arrivals(&self) -> BTreeSet<ProblemKey> {
        self.arrived.notified().await;
        std::mem::take(&mut self.standing.lock().unannounced)
    }
}
