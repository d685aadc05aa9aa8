//! Keeps the records of drains that the simulated Keelhold writes.

use super::Keelhold;
use crate::engine::{self, DrainFate};
use crate::model::{Drain, Name, Object, Source};
use crate::simulation::state::Simulation;
use crate::store::Inventory;
use compact_str::ToCompactString;
use std::sync::Arc;

impl Keelhold<'_> {
    /// Each run begins an upgrade of its own.
    pub fn forget_drains(&mut self) {
        self.memo = None;
        let Some(cache) = &mut self.cache else {
            return;
        };
        let names = cache.names(Source::Drains);
        let names: Vec<(Name, Name)> = names.map(|(a, b)| (a.clone(), b.clone())).collect();
        for (namespace, name) in names {
            cache.set(Source::Drains, &namespace, &name, None);
        }
    }

    /// Whether the node's drain has been let begin.
    pub(super) fn has_cleared(&self, node: &str) -> bool {
        let mut drains = self.cache.iter().flat_map(Inventory::drains);
        drains.any(|drain| drain.node == node && drain.ended.is_none() && drain.is_cleared)
    }

    fn set_drain(&mut self, lease: &str, drain: Option<Drain>) {
        self.memo = None;
        if let Some(cache) = &mut self.cache {
            let object = drain.map(|drain| Object::Drain(Arc::new(drain)));
            cache.set(Source::Drains, "", lease, object);
        }
    }
}

impl Simulation<'_> {
    pub(super) fn store_drain(&mut self, drain: &Drain) {
        self.run.drain_writes += 1;
        let stored = Drain {
            resource_version: self.run.drain_writes.to_compact_string(),
            ..drain.clone()
        };
        self.keelhold.set_drain(&drain.lease_name(), Some(stored));
    }

    /// What Keelhold's leader has done about them since the last drain.
    pub(in crate::simulation) fn tend_drain_records(&mut self) {
        let fates = self.decide_about(None, |context| {
            let drains = context.view.last_seen().drains();
            let fate = |drain: &Drain| (drain.lease_name(), engine::drain_fate(context, drain));
            drains.map(fate).collect::<Vec<_>>()
        });
        for (lease, fate) in fates.into_iter().flatten() {
            match fate {
                DrainFate::Keep => {}
                DrainFate::Store(drain) => self.store_drain(&drain),
                DrainFate::Delete => self.keelhold.set_drain(&lease, None),
            }
        }
    }
}
