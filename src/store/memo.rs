//! Remembers answers that many workloads of one decision ask for, such as how many pods of one
//! shape fit on the nodes. Without it, a thousand workloads would each walk a thousand nodes.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::Xxh3Default;

#[derive(Default)]
pub struct Memo(RefCell<HashMap<u64, Box<dyn Any>>>);

impl Memo {
    /// The answer that `compute` gave to an equal question, or gives now. The question must hold
    /// everything that the answer depends on, other than the view.
    pub fn answer<T: Clone + 'static>(
        &self,
        question: impl Hash,
        compute: impl FnOnce() -> T,
    ) -> T {
        let mut hasher = Xxh3Default::new();
        (TypeId::of::<T>(), question).hash(&mut hasher);
        let key = hasher.finish();
        if let Some(known) = self
            .0
            .borrow()
            .get(&key)
            .and_then(|known| known.downcast_ref::<T>())
        {
            return known.clone();
        }
        let answer = compute();
        self.0.borrow_mut().insert(key, Box::new(answer.clone()));
        answer
    }
}
