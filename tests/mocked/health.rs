//! What a replica knows of its own state as time passes. The clock is paused.

use keelhold::internals::runtime::{Health, Pace};
use std::time::Duration;
use tokio::time::{Instant, advance};

#[tokio::test(start_paused = true)]
async fn leadership_ends_by_itself_when_no_renewal_comes() {
    let health = Health::default();
    health.set_leads_until(Some(Instant::now() + Duration::from_secs(10)));
    assert!(health.is_leader());
    health.stopped_leading().await;
    assert!(!health.is_leader());
}

#[tokio::test(start_paused = true)]
async fn work_that_does_not_end_is_stalled_and_then_hung() {
    let health = Health::default();
    let pace = || health.reconcilers()["budgets"];
    let oldest = health.start_work("budgets");
    assert_eq!(pace(), Pace::Moving);
    advance(Duration::from_secs(30)).await;
    assert_eq!(pace(), Pace::Stalled);
    advance(Duration::from_secs(270)).await;
    let _newer = health.start_work("budgets");
    assert_eq!(pace(), Pace::Hung);
    drop(oldest);
    assert_eq!(pace(), Pace::Moving);
}
