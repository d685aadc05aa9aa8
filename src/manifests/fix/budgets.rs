//! Every budget in the input, whichever file, chart or overlay has it.
//!
//! No pod can be evicted under two budgets, so one that only might cover a workload is reason enough to add none.

use crate::manifests::{Manifest, Manifests, Summary};
use crate::model::{Budget, Object, Source};
use crate::store::{Inventory, Origin};
use std::sync::Arc;

/// In place of a namespace: where every budget is kept, and where those are whose namespace is a guess.
const ANY_NAMESPACE: &str = "*";
const GUESSED_NAMESPACE: &str = "?";

pub struct KnownBudgets {
    inventory: Inventory,
    is_namespace_given: bool,
}

impl KnownBudgets {
    pub fn of(manifests: &Manifests) -> Self {
        let mut known = Self {
            inventory: Inventory::new(Origin::Files),
            is_namespace_given: manifests.options.namespace.is_some(),
        };
        for file in &manifests.files {
            for manifest in &file.manifests {
                if let Summary::BuiltIn(_, Object::Budget(budget)) = &manifest.summary {
                    known.add(budget, manifest, &file.name);
                }
            }
        }
        known
    }

    fn add(&mut self, budget: &Budget, manifest: &Manifest, file: &str) {
        let own_namespace = self.sure_namespace(manifest).unwrap_or(GUESSED_NAMESPACE);
        let unique = format!("{file} {} {}", manifest.document.start, manifest.path);
        for namespace in [own_namespace, ANY_NAMESPACE] {
            let mut copy = budget.clone();
            copy.meta.namespace = namespace.into();
            copy.meta.name = format!("{} in {file}", manifest.name).into();
            let copy = Some(Object::Budget(Arc::new(copy)));
            self.inventory
                .set(Source::Budgets, namespace, &unique, copy);
        }
    }

    fn sure_namespace<'m>(&self, manifest: &'m Manifest) -> Option<&'m str> {
        (manifest.states_namespace || self.is_namespace_given).then_some(&manifest.namespace)
    }

    /// The error says which budget stands in the way of another.
    pub fn refuse_second(&self, manifest: &Manifest) -> Result<(), String> {
        let Some(workload) = manifest.workload() else {
            return Ok(());
        };
        let namespaces = match self.sure_namespace(manifest) {
            Some(namespace) => vec![namespace, GUESSED_NAMESPACE],
            None => vec![ANY_NAMESPACE],
        };
        for namespace in namespaces {
            let covering = self
                .inventory
                .budgets_covering(namespace, &workload.pod.labels);
            if let Some(budget) = covering.first() {
                let name = &budget.meta.name;
                return Err(format!(
                    "budget {name} may cover its pods once both are applied"
                ));
            }
        }
        Ok(())
    }
}
