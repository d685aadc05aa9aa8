//! How many objects the cache may hold, so that a cluster that is too large for a replica's memory
//! leaves it degraded and answering, instead of being killed again at every start.

use crate::model::Source;
use std::sync::atomic::{AtomicU64, Ordering};

/// For the program itself and its requests.
const RESERVED_BYTES: u64 = 48 << 20;
/// A generous average over all types, with their indexes. Workloads take more than accounts and bindings.
const BYTES_FOR_AN_OBJECT: u64 = 1_536;
/// A Deployment keeps ten old ones, and their summary is small.
const BYTES_FOR_A_REPLICA_SET: u64 = 512;
/// Even a very low limit leaves room for a small cluster.
const LEAST_OBJECTS: u64 = 2_000;

/// Shared by the watches of all built-in types.
pub struct Room {
    bytes: u64,
    taken: AtomicU64,
}

fn bytes_for(source: Source) -> u64 {
    match source {
        Source::ReplicaSets => BYTES_FOR_A_REPLICA_SET,
        _ => BYTES_FOR_AN_OBJECT,
    }
}

impl Room {
    pub fn within(memory_limit: Option<u64>) -> Self {
        let bytes = memory_limit.map_or(u64::MAX, |limit| limit.saturating_sub(RESERVED_BYTES));
        Self {
            bytes: bytes.max(LEAST_OBJECTS * BYTES_FOR_AN_OBJECT),
            taken: AtomicU64::new(0),
        }
    }

    pub fn most_objects(&self) -> u64 {
        self.bytes / BYTES_FOR_AN_OBJECT
    }

    /// Returns whether there was room for one more object.
    pub fn take(&self, source: Source) -> bool {
        // What can be looked up instead leaves a quarter to what cannot.
        let most = match Source::CACHED_WITH_DRAINS.contains(&source) {
            true => self.bytes / 4 * 3,
            false => self.bytes,
        };
        let one_more = |taken| Some(taken + bytes_for(source)).filter(|taken| *taken <= most);
        self.taken
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .is_ok()
    }

    pub fn give_back(&self, source: Source) {
        self.taken.fetch_sub(bytes_for(source), Ordering::Relaxed);
    }
}
