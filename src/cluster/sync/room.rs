//! How many objects the cache may hold, so that a cluster that is too large for a replica's memory
//! leaves it degraded and answering, instead of being killed again at every start.

use crate::model::Source;
use std::sync::atomic::{AtomicU64, Ordering};

/// For the program itself and its requests.
const RESERVED_BYTES: u64 = 48 << 20;
/// A generous average over all types, with their indexes. Workloads take more than accounts and bindings.
const BYTES_FOR_AN_OBJECT: u64 = 1_536;
/// Even a very low limit leaves room for a small cluster.
const LEAST_OBJECTS: u64 = 2_000;

/// Shared by the watches of all built-in types.
pub struct Room {
    pub most_objects: u64,
    taken: AtomicU64,
}

impl Room {
    pub fn within(memory_limit: Option<u64>) -> Self {
        let objects = |bytes: u64| bytes.saturating_sub(RESERVED_BYTES) / BYTES_FOR_AN_OBJECT;
        Self {
            most_objects: memory_limit.map_or(u64::MAX, objects).max(LEAST_OBJECTS),
            taken: AtomicU64::new(0),
        }
    }

    /// Returns whether there was room for one more object.
    pub fn take(&self, source: Source) -> bool {
        // Pods can be looked up instead, so they leave a quarter to what cannot.
        let most = match source {
            Source::Pods => self.most_objects / 4 * 3,
            _ => self.most_objects,
        };
        let one_more = |taken| (taken < most).then_some(taken + 1);
        self.taken
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .is_ok()
    }

    pub fn give_back(&self) {
        self.taken.fetch_sub(1, Ordering::Relaxed);
    }
}
