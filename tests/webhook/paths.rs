//! For how long a secret path is answered. The clock is paused.

use keelhold::internals::webhook::{Grant, RegisteredPaths};
use std::collections::HashMap;
use std::time::Duration;

fn only(path: &str) -> HashMap<String, Grant> {
    [(path.into(), Grant::default())].into()
}

#[tokio::test(start_paused = true)]
async fn a_path_is_answered_from_just_before_it_is_seen_until_just_after_it_is_replaced() {
    let paths = RegisteredPaths::new(true);
    let seen_late = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        paths.register("/validate", only("/validate/first"));
    };
    let (access, ()) = tokio::join!(paths.access("/validate/first"), seen_late);
    assert!(access.is_some());

    paths.register("/mutate", only("/mutate/other"));
    paths.register("/validate", only("/validate/second"));
    assert!(paths.access("/validate/first").await.is_some());
    tokio::time::advance(Duration::from_secs(20)).await;
    assert!(paths.access("/validate/first").await.is_none());
    assert!(paths.access("/validate/second").await.is_some());
    assert!(paths.access("/mutate/other").await.is_some());
}
