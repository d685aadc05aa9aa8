//! Finds candidates by a hashed key, so that a decision costs the same in a large cluster as in a small one.

use std::collections::HashMap;
use std::sync::Arc;

/// Keys may collide, so callers check each candidate.
#[derive(Debug)]
pub(super) struct Index<T>(HashMap<u64, Vec<Arc<T>>>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Index<T> {
    pub fn get(&self, key: u64) -> &[Arc<T>] {
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Adds `item` under `key`, or removes it.
    pub fn set(&mut self, key: u64, item: &Arc<T>, is_present: bool) {
        if is_present {
            self.0.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(item.clone());
        } else if let Some(items) = self.0.get_mut(&key) {
            items.retain(|other| !Arc::ptr_eq(other, item));
            if items.is_empty() {
                self.0.remove(&key);
            }
        }
    }
}
