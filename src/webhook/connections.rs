//! Keeps the number of open connections bounded, so that slow and idle ones cannot lock others out.

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;
use tokio::task::AbortHandle;

const MAX_CONNECTIONS: usize = 256;
/// The newest connections may not have had the time to send a request.
const SPARED: usize = MAX_CONNECTIONS / 2;

/// What a connection is doing, in the order in which connections are closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    #[default]
    NeverUsed,
    IdleSince(Instant),
    /// A request's headers have come, and it has not been answered.
    BusySince(Instant),
}

pub type SharedActivity = Arc<Mutex<Activity>>;

struct Open {
    activity: SharedActivity,
    task: AbortHandle,
}

/// Oldest first.
#[derive(Default)]
pub struct Connections(Vec<Open>);

impl Connections {
    /// Adds a connection. At the limit, closes the one that has been of least use.
    pub fn add(&mut self, activity: SharedActivity, task: AbortHandle) {
        self.0.retain(|open| !open.task.is_finished());
        if self.0.len() >= MAX_CONNECTIONS {
            let activities: Vec<Activity> =
                self.0.iter().map(|open| *open.activity.lock()).collect();
            self.0.remove(least_useful(&activities)).task.abort();
        }
        self.0.push(Open { activity, task });
    }
}

fn least_useful(activities: &[Activity]) -> usize {
    let first_spared = activities.len().saturating_sub(SPARED);
    let worth = |position: &usize| {
        let activity = activities[*position];
        let is_busy = matches!(activity, Activity::BusySince(_));
        let is_new = *position >= first_spared && activity == Activity::NeverUsed;
        (is_busy, is_new, activity)
    };
    (0..activities.len()).min_by_key(worth).unwrap_or(0)
}
