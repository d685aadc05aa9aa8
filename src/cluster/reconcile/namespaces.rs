//! What the reconcilers that work namespace by namespace share: when a namespace gets a turn.

use crate::model::Name;
use crate::runtime::{Next, Queue, State};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::Instant;

const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// A namespace rests for this long for each request that its turn needed, which bounds their rate.
const REST_PER_LOOKUP: Duration = Duration::from_millis(500);
/// A turn for everything costs more in a larger cluster, so the next one waits longer.
const REST_PER_WORKLOAD: Duration = Duration::from_millis(1);
/// Every namespace gets a turn this often, for what no watch shows, such as an exemption's expiry.
const SHORTEST_RESYNC: Duration = Duration::from_secs(60);
const RESYNC_PER_WORKLOAD: Duration = Duration::from_millis(15);
const SHORTEST_REVISIT: Duration = Duration::from_secs(2);
const LONGEST_REVISIT: Duration = Duration::from_secs(60);

/// Adds each namespace in which something changes. When something changes that concerns all, and
/// from time to time, adds every namespace that has workloads, and those that `others` names.
pub async fn watch_namespaces(state: &State, queue: &Queue<Name>, others: impl Fn() -> Vec<Name>) {
    let changes = state.writer.subscribe();
    let everything_changed = Notify::new();
    let add_changed = async {
        loop {
            let changes = changes.next().await;
            if changes.everything {
                everything_changed.notify_one();
            }
            queue.add_all(changes.namespaces);
        }
    };
    let add_all = async {
        loop {
            let workloads = state.cache().workload_count() as u32;
            queue.add_all(state.cache().inventory.judged_namespaces());
            queue.add_all(others());
            tokio::time::sleep(SHORTEST_REST + REST_PER_WORKLOAD * workloads).await;
            let resync = SHORTEST_RESYNC.max(RESYNC_PER_WORKLOAD * workloads);
            tokio::time::timeout(resync, everything_changed.notified())
                .await
                .ok();
        }
    };
    tokio::join!(add_changed, add_all);
}

/// When a namespace gets its next turn. The longer nothing has changed, the longer until the next look. A costly turn
/// earns a long rest, so a busy namespace takes a bounded share of the CPU and of the API server.
///
/// `waiting_since` is set while time alone can change the outcome, to when the outcome last changed.
pub fn next_turn(computed_for: Duration, lookups: usize, waiting_since: Option<Instant>) -> Next {
    let rest = (computed_for * 5).max(REST_PER_LOOKUP * lookups as u32);
    let next = match waiting_since {
        Some(since) => Next::after((since.elapsed() / 3).clamp(SHORTEST_REVISIT, LONGEST_REVISIT)),
        None => Next::on_change(),
    };
    next.resting(rest.clamp(SHORTEST_REST, LONGEST_REST))
}
