//! What a support tool's dump holds whole. Of any other type it may hold some objects, or none, which shows nothing.

use super::Cluster;
use super::completeness::decides_outcomes;
use crate::model::{ConfigKind, Name, Source, counted, joined};
use itertools::Itertools;
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};

/// Stands for all namespaces, and for that of a type which has none.
const EVERYWHERE: &str = "";

/// Types go by their plural names.
#[derive(Clone, Default)]
pub struct Dump {
    /// The namespaces in which each type was listed.
    listed: BTreeMap<&'static str, BTreeSet<Name>>,
    /// The types of which kubectl's output was given as well. That is taken to hold all there are.
    supplemented: BTreeSet<&'static str>,
    namespaces: BTreeSet<Name>,
}

/// The plural name under which a dump lists a kind.
pub fn plural_of(kind: ConfigKind) -> &'static str {
    match kind {
        ConfigKind::Secret => "secrets",
        ConfigKind::ConfigMap => Source::PolicyMaps.plural(),
    }
}

/// The two types of webhook configuration would take a line by themselves.
fn in_words(plurals: &[&str]) -> String {
    let webhooks = Source::WEBHOOKS.map(Source::plural);
    let names = plurals
        .iter()
        .map(|plural| match webhooks.contains(plural) {
            true => "webhooks",
            false => plural,
        });
    joined(&names.dedup().collect_vec())
}

impl Dump {
    pub fn add_list(&mut self, plural: &'static str, namespace: &str) {
        let namespaces = self.listed.entry(plural).or_default();
        namespaces.insert(namespace.into());
        self.add_namespace(namespace);
    }

    pub fn add_supplement(&mut self, plural: &'static str) {
        self.supplemented.insert(plural);
    }

    pub fn add_namespace(&mut self, namespace: &str) {
        if namespace != EVERYWHERE {
            self.namespaces.insert(namespace.into());
        }
    }

    pub fn has_list(&self, plural: &str, namespace: &str) -> bool {
        let namespaces = self.listed.get(plural);
        namespaces.is_some_and(|listed| listed.contains(namespace))
    }

    /// Whether the type was listed in the whole cluster.
    pub(super) fn has_every_list(&self, plural: &str) -> bool {
        self.has_list(plural, EVERYWHERE)
            || (self.has_every_namespace()
                && self.listed.contains_key(plural)
                && self.unlisted_namespaces(plural).next().is_none())
    }

    pub(super) fn has_all(&self, plural: &str) -> bool {
        self.supplemented.contains(plural) || self.has_every_list(plural)
    }

    /// A namespace that is known not to exist has nothing that could be missing.
    pub fn has_all_in(&self, plural: &str, namespace: &str) -> bool {
        self.has_list(plural, namespace)
            || self.has_list(plural, EVERYWHERE)
            || self.supplemented.contains(plural)
            || (!self.namespaces.contains(namespace) && self.has_every_list(plural))
    }

    fn has_every_namespace(&self) -> bool {
        let plural = Source::Namespaces.plural();
        self.has_list(plural, EVERYWHERE) || self.supplemented.contains(plural)
    }

    fn unlisted_namespaces<'a>(&'a self, plural: &'a str) -> impl Iterator<Item = &'a Name> {
        let namespaces = self.namespaces.iter();
        namespaces.filter(move |namespace| !self.has_list(plural, namespace))
    }

    /// One sentence on all that it lacks of these types.
    pub fn lack_of(&self, plurals: impl IntoIterator<Item = &'static str>) -> Option<String> {
        let (mut unlisted, mut patchy, mut left_out) = (Vec::new(), Vec::new(), BTreeSet::new());
        for plural in plurals {
            if self.has_all(plural) || plural == Source::Namespaces.plural() {
                continue;
            }
            if !self.listed.contains_key(plural) {
                unlisted.push(plural);
            } else if self.unlisted_namespaces(plural).next().is_some() {
                patchy.push(plural);
                left_out.extend(self.unlisted_namespaces(plural));
            }
        }
        let mut clauses = Vec::new();
        if !unlisted.is_empty() {
            clauses.push(format!("has no full list of {}", in_words(&unlisted)));
        }
        if let Some(first) = left_out.first() {
            let (plurals, namespaces) = (in_words(&patchy), counted(left_out.len(), "namespace"));
            clauses.push(format!("lacks {plurals} in {namespaces}, such as {first}"));
        }
        if !self.has_every_namespace() {
            clauses.push("may leave out whole namespaces".into());
        }
        (!clauses.is_empty()).then(|| format!("the dump {}", clauses.join("; it ")))
    }
}

impl Cluster {
    /// Says that the cluster was read from this dump, once all of it has been.
    pub fn set_dump(&mut self, mut dump: Dump) {
        for (_, name) in self.inventory.names(Source::Namespaces) {
            dump.add_namespace(name);
        }
        // A must-gather has a file for each node, so only the pods can show that one is missing.
        if self.count(Source::Nodes) > 0 && self.missing_nodes(|_| true).is_none() {
            dump.add_list(Source::Nodes.plural(), EVERYWHERE);
        }
        // Any role that was left out may be the one that grants an access.
        let roles = Source::RBAC.into_iter();
        let partial = roles.filter(|source| !dump.has_all(source.plural()));
        self.inventory.unread.extend(partial);
        self.dump = Some(dump);
    }

    /// What a dump lacks that could make a good outcome wrong.
    pub fn lack_of_dump(&self) -> Option<String> {
        let dump = self.dump.as_ref()?;
        let is_guarded = self.installed().is_some();
        // No tool collects autoscalers for every namespace. A rehearsal assumes that they rest.
        let deciding = Source::rehearsed()
            .filter(|source| decides_outcomes(*source, is_guarded))
            .filter(|source| *source != Source::Autoscalers);
        let lack = dump.lack_of(deciding.map(Source::plural))?;
        Some(format!("{lack} (`keelhold snapshot` saves everything)"))
    }

    /// Stands for the time of a dump that holds no Leases. By today's clock every pod that was ending would be overdue.
    pub fn latest_time_in_dump(&self) -> Option<Timestamp> {
        self.dump.as_ref()?;
        let pods = self.pods.values();
        pods.map(|pod| pod.starts.latest().max(pod.grace_ends))
            .max()?
    }

    pub(super) fn assumption_about_dump(&self) -> Option<String> {
        let is_needed = self.dump.is_some()
            && !self.has_all(Source::Autoscalers)
            && self.lack_of_dump().is_none();
        is_needed.then(|| {
            "no autoscaler changes a workload's replicas, since the dump does not list them".into()
        })
    }
}
