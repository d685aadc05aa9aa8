//! A drain asks for all of a node's pods at once. One request records the drain, and the others wait for that, or each
//! would walk the cluster's pods and race to write the same record.

use crate::engine::{self, Request};
use crate::model::stable_hash;
use crate::runtime::State;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};

/// Nodes share these by the hash of their name.
const LOCKS: usize = 64;
/// It only saves work, so it may not take much of a request's time.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub struct FirstEvictions([Mutex<()>; LOCKS]);

impl Default for FirstEvictions {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::new(())))
    }
}

impl FirstEvictions {
    /// `Some` for the request that is to record its node's drain. The others wait until that is dropped.
    pub async fn enter(&self, state: &State, request: &Request<'_>) -> Option<MutexGuard<'_, ()>> {
        let unrecorded =
            || state.decide_from_cache(|context| engine::starts_drain_of(context, request));
        let node = state.options.drains.then(unrecorded)??;
        let lock = &self.0[stable_hash(&[&node]) as usize % LOCKS];
        let first = tokio::time::timeout(LONGEST_WAIT, lock.lock()).await.ok()?;
        unrecorded().map(|_| first)
    }
}
