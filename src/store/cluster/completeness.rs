//! What a cluster lacks, as far as the cluster itself shows it.

use super::{Cluster, KeptFields, PodRecord};
use crate::model::{Source, counted, listed};
use crate::store::left_out::LEFT_OUT;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Says what a snapshot holds, so that a type with no objects can be told from one that was not read.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Contents {
    /// The number of objects, by plural name.
    pub read: BTreeMap<String, usize>,
    /// The reason, by plural name, or for a custom resource by `Kind.group`.
    pub unread: BTreeMap<String, String>,
    /// By the name of an image: what its profiles asked to be kept. `None` where command lines are whole.
    pub kept_words: Option<BTreeMap<String, BTreeSet<String>>>,
    /// The custom resources that were listed, by `Kind.group`, and what was kept of them.
    pub kept_fields: BTreeMap<String, Vec<KeptFields>>,
    /// Why some type was read in one namespace only. A snapshot never is.
    #[serde(skip)]
    pub narrowed: Option<String>,
}

impl Contents {
    pub const KIND: &str = "SnapshotContents";
}

/// Whether any outcome can be wrong for want of a type. `is_guarded` says that Keelhold is installed.
pub(super) fn decides_outcomes(source: Source, is_guarded: bool) -> bool {
    match source {
        _ if Source::RBAC.contains(&source) => is_guarded,
        _ if Source::OFFERS.contains(&source) => false,
        Source::ApiServices => is_guarded,
        // These matter only to their own pods, and where the user names no policies.
        Source::Jobs | Source::ReplicationControllers | Source::PolicyMaps => false,
        _ => true,
    }
}

impl Cluster {
    /// Without these there is nothing to play.
    pub const ESSENTIAL: [Source; 2] = [Source::Nodes, Source::Pods];

    /// Whether an object of this type that is not here can be taken not to exist.
    pub fn has_all(&self, source: Source) -> bool {
        match (&self.contents, &self.dump) {
            (Some(_), _) => self.stated_count(source).is_some(),
            (None, Some(dump)) => dump.has_all(source.plural()),
            (None, None) => self.count(source) > 0,
        }
    }

    /// The same within one namespace, since a dump may hold a type for some namespaces only.
    pub fn has_all_in(&self, source: Source, namespace: &str) -> bool {
        match (&self.contents, &self.dump) {
            (None, Some(dump)) => dump.has_all_in(source.plural(), namespace),
            _ => self.has_all(source),
        }
    }

    /// Whether the cluster, its snapshot or its dump says that the type was listed whole. `kubectl get` never does.
    pub fn was_listed(&self, source: Source) -> bool {
        let mut dump = self.dump.iter();
        self.stated_count(source).is_some() || dump.any(|dump| dump.has_every_list(source.plural()))
    }

    pub fn was_listed_in(&self, source: Source, namespace: &str) -> bool {
        let mut dump = self.dump.iter();
        dump.any(|dump| dump.has_list(source.plural(), namespace)) || self.was_listed(source)
    }

    /// It does not show whether a type has no objects or was not asked for, and is taken to hold all that there are.
    pub fn is_from_kubectl_get(&self) -> bool {
        self.contents.is_none() && self.dump.is_none()
    }

    fn stated_count(&self, source: Source) -> Option<usize> {
        let read = &self.contents.as_ref()?.read;
        read.get(source.plural()).copied()
    }

    /// A sentence, if the type was asked for and could not be read, or a dump may lack some of it.
    pub fn why_unread(&self, source: Source) -> Option<String> {
        if self.dump.is_some() && !self.has_all(source) {
            return Some(format!("the dump has no full list of {}", source.plural()));
        }
        self.why_refused(source)
    }

    fn why_refused(&self, source: Source) -> Option<String> {
        let plural = source.plural();
        let why = self.contents.as_ref()?.unread.get(plural)?;
        Some(format!("{plural} could not be read: {why}"))
    }

    pub fn why_narrowed(&self) -> Option<String> {
        self.contents.as_ref()?.narrowed.clone()
    }

    /// Why nothing can be played on it.
    pub fn defect(&self) -> Option<String> {
        for source in Source::rehearsed() {
            let (plural, count) = (source.plural(), self.count(source));
            let stated = self.stated_count(source);
            if let Some(stated) = stated.filter(|stated| count < *stated) {
                return Some(format!(
                    "it should hold {stated} {plural} but holds {count}; take the snapshot again"
                ));
            }
            if Self::ESSENTIAL.contains(&source) && !self.has_some(source) {
                return Some(format!(
                    "it holds no {plural}; save the cluster with `keelhold snapshot`"
                ));
            }
        }
        self.has_redacted_nodes().then(|| {
            "its nodes' names were redacted, so they cannot be told apart; collect it again without that redactor".into()
        })
    }

    fn has_some(&self, source: Source) -> bool {
        match self.dump {
            Some(_) => self.count(source) > 0,
            None => self.has_all(source),
        }
    }

    /// A redactor of addresses hits the nodes that are named by theirs.
    fn has_redacted_nodes(&self) -> bool {
        self.dump.is_some()
            && self.inventory.nodes().any(|node| {
                let hostname = node.labels.get("kubernetes.io/hostname");
                node.name.contains(LEFT_OUT) || hostname.is_some_and(|name| name.contains(LEFT_OUT))
            })
    }

    /// What is known to be missing, and could make a good outcome wrong.
    pub fn gaps(&self) -> Vec<String> {
        let is_guarded = self.installed().is_some();
        let deciding = Source::rehearsed().filter(|known| decides_outcomes(*known, is_guarded));
        let unread = deciding.filter_map(|known| self.why_refused(known));
        let stale = Source::rehearsed().filter_map(|known| self.stale_objects(known));
        unread
            .chain(self.lack_of_dump())
            .chain(self.missing_nodes(|pod| self.shows_that_its_node_exists(pod)))
            .chain(stale)
            .chain(self.why_narrowed())
            .chain(self.noted_gaps.iter().cloned())
            .collect()
    }

    /// Earlier releases kept the pages that they had read before a list expired, with what was deleted since.
    fn stale_objects(&self, source: Source) -> Option<String> {
        let (stated, count) = (self.stated_count(source)?, self.count(source));
        (count > stated && self.tallies[&source].has_repeats).then(|| {
            let plural = source.plural();
            format!("the snapshot should hold {stated} {plural} but holds {count}, some twice")
        })
    }

    /// A deleted node's DaemonSet pods outlast it for a minute, so they show nothing where the nodes were counted.
    fn shows_that_its_node_exists(&self, pod: &PodRecord) -> bool {
        !self.was_listed(Source::Nodes) || !pod.is_bound_to_its_node()
    }

    pub(super) fn missing_nodes(&self, counts: impl Fn(&PodRecord) -> bool) -> Option<String> {
        let pods = self.pods.values().filter(|pod| !pod.is_leaving);
        let missing: BTreeSet<&str> = pods
            .filter(|pod| counts(pod))
            .map(|pod| pod.node.as_str())
            .filter(|node| !node.is_empty() && self.inventory.node(node).is_none())
            .collect();
        let first = missing.first()?;
        Some(format!(
            "the saved cluster lacks {} on which pods run, such as {first}",
            counted(missing.len() as i64, "node")
        ))
    }

    pub fn assumptions(&self) -> Vec<String> {
        let deleted = self.missing_nodes(|pod| !self.shows_that_its_node_exists(pod));
        let stay = deleted.map(|missing| format!("{missing}, and those pods stay where they are"));
        let noted = self.noted_assumptions.iter().cloned();
        stay.into_iter()
            .chain(self.absent_types())
            .chain(self.assumption_about_dump())
            .chain(noted)
            .collect()
    }

    /// The output of `kubectl get` looks the same whether a type has no objects or was not asked for.
    fn absent_types(&self) -> Option<String> {
        let sources = [
            Source::Budgets,
            Source::Quotas,
            Source::LimitRanges,
            Source::ValidatingWebhooks,
            Source::MutatingWebhooks,
        ];
        let is_unsaid = |known: &Source| {
            self.count(*known) == 0 && !self.has_all(*known) && self.why_unread(*known).is_none()
        };
        let absent = sources.into_iter().filter(is_unsaid);
        let absent: Vec<&str> = absent.map(Source::plural).collect();
        if absent.is_empty() {
            return None;
        }
        let absent = if absent.len() > 4 {
            absent.join(", ")
        } else {
            listed(absent)
        };
        Some(format!(
            "the cluster has no {absent}, since the file holds none (`keelhold snapshot` records that for certain)"
        ))
    }
}
