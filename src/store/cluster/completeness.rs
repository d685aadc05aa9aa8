//! What a cluster lacks, as far as the cluster itself shows it.

use super::{Cluster, PodRecord};
use crate::model::{Source, counted, listed};
use crate::store::ObjectType;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Says what a snapshot holds, so that a type with no objects can be told from one that was not read.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Contents {
    /// The number of objects, by plural name.
    pub read: BTreeMap<String, usize>,
    /// The reason, by plural name.
    pub unread: BTreeMap<String, String>,
    /// By the name of an image: what its profiles asked to be kept. `None` where command lines are whole.
    pub kept_words: Option<BTreeMap<String, BTreeSet<String>>>,
}

impl Contents {
    pub const KIND: &str = "SnapshotContents";
}

impl Cluster {
    /// Whether an object of this type that is not here can be taken not to exist.
    pub fn has_all(&self, object_type: ObjectType) -> bool {
        match &self.contents {
            Some(_) => self.stated_count(object_type).is_some(),
            None => self.count(object_type) > 0,
        }
    }

    fn stated_count(&self, object_type: ObjectType) -> Option<usize> {
        let read = &self.contents.as_ref()?.read;
        read.get(object_type.plural()).copied()
    }

    /// A sentence, if the type was asked for and could not be read.
    pub fn why_unread(&self, object_type: ObjectType) -> Option<String> {
        let plural = object_type.plural();
        let why = self.contents.as_ref()?.unread.get(plural)?;
        Some(format!("{plural} could not be read: {why}"))
    }

    /// Why nothing can be played on it.
    pub fn defect(&self) -> Option<String> {
        for object_type in ObjectType::all() {
            let (plural, count) = (object_type.plural(), self.count(object_type));
            let stated = self.stated_count(object_type);
            if let Some(stated) = stated.filter(|stated| count < *stated) {
                return Some(format!(
                    "it should hold {stated} {plural} but holds {count}; take the snapshot again"
                ));
            }
            if object_type.is_essential() && !self.has_all(object_type) {
                return Some(format!(
                    "it holds no {plural}; save the cluster with `keelhold snapshot`"
                ));
            }
        }
        None
    }

    /// What is known to be missing, and could make a good outcome wrong.
    pub fn gaps(&self) -> Vec<String> {
        let is_guarded = self.installed().is_some();
        let deciding = ObjectType::all().filter(|known| known.decides_outcomes(is_guarded));
        let unread = deciding.filter_map(|known| self.why_unread(known));
        let stale = ObjectType::all().filter_map(|known| self.stale_objects(known));
        unread
            .chain(self.missing_nodes(|pod| self.shows_that_its_node_exists(pod)))
            .chain(stale)
            .chain(self.noted_gaps.iter().cloned())
            .collect()
    }

    /// Earlier releases kept the pages that they had read before a list expired, with what was deleted since.
    fn stale_objects(&self, object_type: ObjectType) -> Option<String> {
        let (stated, count) = (self.stated_count(object_type)?, self.count(object_type));
        (count > stated && self.tallies[&object_type].has_repeats).then(|| {
            let plural = object_type.plural();
            format!("the snapshot should hold {stated} {plural} but holds {count}, some twice")
        })
    }

    /// A deleted node's DaemonSet pods outlast it for a minute, so they show nothing where the nodes were counted.
    fn shows_that_its_node_exists(&self, pod: &PodRecord) -> bool {
        self.contents.is_none() || !pod.is_bound_to_its_node()
    }

    fn missing_nodes(&self, counts: impl Fn(&PodRecord) -> bool) -> Option<String> {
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
        stay.into_iter().chain(self.absent_types()).collect()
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
        let is_unsaid = |known: &ObjectType| {
            self.count(*known) == 0 && !self.has_all(*known) && self.why_unread(*known).is_none()
        };
        let absent = sources
            .map(ObjectType::Stored)
            .into_iter()
            .filter(is_unsaid);
        let absent: Vec<&str> = absent.map(ObjectType::plural).collect();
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
