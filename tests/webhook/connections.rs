//! Which connection is closed at the limit.

use futures::future::{pending, select_all};
use keelhold::internals::webhook::{Activity, Connections};
use std::sync::Arc;
use std::time::Instant;

/// The position of the connection that has to go when one more comes.
async fn closed_among(activities: &[Activity]) -> usize {
    let mut connections = Connections::default();
    let mut tasks = Vec::new();
    for activity in activities.iter().chain([&Activity::NeverUsed]) {
        let task = tokio::spawn(pending::<()>());
        connections.add(Arc::new((*activity).into()), task.abort_handle());
        tasks.push(task);
    }
    let (_, position, _) = select_all(tasks).await;
    position
}

#[tokio::test]
async fn a_request_in_flight_outlasts_every_idle_connection() {
    let now = Instant::now();
    let mut activities = [Activity::BusySince(now); 256];
    activities[255] = Activity::NeverUsed;
    assert_eq!(closed_among(&activities).await, 255);
    activities[200] = Activity::IdleSince(now);
    assert_eq!(closed_among(&activities).await, 200);
    activities[7] = Activity::NeverUsed;
    assert_eq!(closed_among(&activities).await, 7);
}
