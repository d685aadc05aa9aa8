//! Keelhold's own standing problems. Each is logged, counted, and shown in an Event for as long as
//! it lasts.

use super::inbox::Inbox;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};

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
pub struct Problems {
    messages: Mutex<BTreeMap<ProblemKey, String>>,
    /// The problems that are new or reworded.
    pub arrivals: Inbox<BTreeSet<ProblemKey>>,
}

impl Problems {
    /// Starts or rewords a problem or, with `None`, ends it.
    pub fn set(&self, key: impl Into<ProblemKey>, message: Option<String>) {
        let key = key.into();
        let mut messages = self.messages.lock();
        let Some(message) = message else {
            if let Some(problem) = messages.remove(&key) {
                tracing::info!(problem, "a problem has ended");
            }
            return;
        };
        if messages.get(&key) != Some(&message) {
            tracing::warn!("{message}");
            messages.insert(key.clone(), message);
            self.arrivals.update(|keys| keys.extend([key]));
        }
    }

    /// Ends the problems of an area whose subject `is_current` no longer knows.
    pub fn retain(&self, area: &str, is_current: impl Fn(&str) -> bool) {
        let mut messages = self.messages.lock();
        messages.retain(|key, _| key.area != area || is_current(&key.subject));
    }

    pub fn message(&self, key: &ProblemKey) -> Option<String> {
        self.messages.lock().get(key).cloned()
    }

    pub fn count(&self) -> usize {
        self.messages.lock().len()
    }
}
