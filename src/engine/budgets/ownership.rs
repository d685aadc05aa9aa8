//! Which generated budgets are this installation's to change.
//!
//! Each is labelled with the installation that made it, so a second Keelhold, such as a trial in audit mode, leaves
//! them alone. Those of the first release have no such label, and are adopted by the installation that is in charge.

use crate::engine::Context;
use crate::model::{Budget, Name, Source, stable_hash};

/// Tells one Keelhold in a cluster from another.
#[derive(Clone, Debug, Default)]
pub struct InstallationId {
    pub namespace: Name,
    /// Also the name of its Service.
    pub name: Name,
}

impl InstallationId {
    /// The label of a generated budget that names the installation that made it.
    pub const LABEL: &str = "keelhold.dev/installation";

    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// `NAMESPACE.NAME`, shortened with a hash where that is too long for a label.
    pub fn label_value(&self) -> String {
        const LONGEST_LABEL: usize = 63;
        let whole = format!("{}.{}", self.namespace, self.name);
        if whole.len() <= LONGEST_LABEL {
            return whole;
        }
        let start = &whole[..whole.floor_char_boundary(LONGEST_LABEL - 16)];
        format!("{start}{:016x}", stable_hash(&[&whole]))
    }
}

pub(super) struct Ownership {
    label_value: String,
    adopts_unlabelled: bool,
    adopts_from_others: bool,
}

impl Ownership {
    /// `is_enforced` is about the namespace of the budgets.
    pub fn new(context: Context, is_enforced: bool) -> Self {
        let own = &context.options.installation;
        let (mut is_registered, mut is_another_registered) = (false, false);
        let inventory = context.view.read(Source::WEBHOOKS);
        for webhook in inventory.iter().flat_map(|inventory| inventory.webhooks()) {
            if webhook.service.namespace == own.namespace && webhook.service.name == own.name {
                is_registered = true;
            } else if webhook.name.ends_with(".keelhold.dev") {
                is_another_registered = true;
            }
        }
        let adopts_unlabelled = if is_another_registered || inventory.is_none() {
            is_registered && is_enforced
        } else {
            is_registered || is_enforced
        };
        Self {
            label_value: own.label_value(),
            adopts_unlabelled,
            // As after a move to another namespace, or a restore from another cluster.
            adopts_from_others: is_registered && is_enforced && !is_another_registered,
        }
    }

    pub fn is_own(&self, budget: &Budget) -> bool {
        if !budget.meta.is_made_by_keelhold() {
            return false;
        }
        match budget.meta.labels.get(InstallationId::LABEL) {
            Some(label) => label == self.label_value || self.adopts_from_others,
            None => self.adopts_unlabelled,
        }
    }
}
