//! Finds candidates by a hashed key, so that a decision costs the same in a large cluster as in a
//! small one. Keys may collide, so callers check each candidate.

use crate::model::{Operator, Selector, stable_hash};
use imbl::OrdMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The half of a label's key that stands for its value.
const VALUE_BITS: u64 = u32::MAX as u64;

/// The keys under which everything that meets one requirement of a selector is filed.
pub(super) type KeyRanges = Vec<RangeInclusive<u64>>;

/// Items by key, and then by a hash of their own name.
#[derive(Clone, Debug)]
pub(super) struct Index<T>(OrdMap<(u64, u64), Arc<T>>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

/// Whether an object is being filed or taken out.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// A hash of the object's type, namespace and name.
    pub id: u64,
    pub is_present: bool,
}

impl<T> Index<T> {
    pub fn get(&self, key: u64) -> impl Iterator<Item = &Arc<T>> {
        self.range(key..=key)
    }

    pub fn range(&self, keys: RangeInclusive<u64>) -> impl Iterator<Item = &Arc<T>> {
        let entries = self.0.range((*keys.start(), 0)..=(*keys.end(), u64::MAX));
        entries.map(|(_, item)| item)
    }

    /// Adds `item` under `key`, or removes it.
    pub fn set(&mut self, key: u64, item: &Arc<T>, entry: Entry) {
        if entry.is_present {
            self.0.insert((key, entry.id), item.clone());
        } else {
            self.0.remove(&(key, entry.id));
        }
    }

    /// Adds `item` under the least crowded choice. Which that was is not recorded, so it is removed from all.
    pub fn set_under_one(&mut self, choices: Vec<KeyRanges>, item: &Arc<T>, entry: Entry) {
        let ranges = match entry.is_present {
            true => self.least_crowded(choices).unwrap_or_default(),
            false => choices.concat(),
        };
        for keys in ranges {
            self.set(*keys.start(), item, entry);
        }
    }

    /// The choice with about the fewest items, found without counting the crowded ones.
    pub fn least_crowded(&self, mut choices: Vec<KeyRanges>) -> Option<KeyRanges> {
        if choices.len() < 2 {
            return choices.pop();
        }
        let position = [0, 2, 16, 256].into_iter().find_map(|most| {
            choices.iter().position(|ranges| {
                let mut items = ranges.iter().flat_map(|keys| self.range(keys.clone()));
                items.nth(most).is_none()
            })
        });
        Some(choices.swap_remove(position.unwrap_or(0)))
    }
}

/// The key of a label. All values of one label lie side by side, so `Exists` is one range.
pub(super) fn label_key(namespace: &str, label: &str, value: &str) -> u64 {
    any_value_key(namespace, label) | (stable_hash(&[value]) & VALUE_BITS)
}

/// The first key in a label's range.
pub(super) fn any_value_key(namespace: &str, label: &str) -> u64 {
    stable_hash(&[namespace, label]) & !VALUE_BITS
}

/// The keys of all the values of a label, from the first.
pub(super) fn label_range(first: u64) -> RangeInclusive<u64> {
    first..=first | VALUE_BITS
}

pub(super) fn owner_key(uid: &str) -> u64 {
    stable_hash(&["", uid])
}

/// For each label that a selector requires, the keys of the values that it accepts.
pub(super) fn required_keys(namespace: &str, selector: &Selector) -> Vec<KeyRanges> {
    let with_values = selector.required_labels().map(|(label, values)| {
        let keys = values
            .into_iter()
            .map(|value| label_key(namespace, label, value));
        keys.map(|key| key..=key).collect()
    });
    let with_any_value = selector
        .match_expressions
        .iter()
        .filter(|requirement| requirement.operator == Operator::Exists)
        .map(|requirement| vec![label_range(any_value_key(namespace, &requirement.key))]);
    with_values.chain(with_any_value).collect()
}
