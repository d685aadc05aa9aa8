//! What Keelhold remembers of workloads: past findings, deletions and the progress of rollouts.
//!
//! Every replica builds this from its own watches. The leader stores it, and a new replica merges what is stored.

use super::{Departed, Departure};
use crate::model::{Activity, Duration, Kind, Meta, Name, Workload};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How long a finding, or the deletion of an operator's workload, is remembered.
const MEMORY: Duration = Duration::minutes(24 * 60);
/// How soon anyone's new workload of the same name counts as the same workload.
const REPLACEMENT_WINDOW: Duration = Duration::minutes(5);

/// Records by `Kind/name`.
pub type NamespaceRecords = BTreeMap<Name, Record>;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    uid: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Name>,
    /// By rule: when the finding ended, or null while it holds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    findings: BTreeMap<Name, Option<Timestamp>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<Timestamp>,
    /// What an operator's deleted workload was, until another takes its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    departed: Option<Box<Departed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<Box<Rollout>>,
    /// Its generated budget expired, and stays away until the workload is healthy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    budget_expired: bool,
}

/// A rollout that has not settled.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    template: u64,
    /// The most pods that were seen updated. Only a rise is progress, so a crash loop is none.
    updated: i64,
    pub progressed: Timestamp,
    /// Unknown when the rollout was first seen under way.
    pub available_before: Option<i64>,
}

pub struct Observation<'a> {
    pub workload: &'a Workload,
    pub previous: Option<&'a Workload>,
    /// The rules that would deny it.
    pub findings: &'a [&'static str],
    pub tracks_rollouts: bool,
}

/// Like the inventory, it is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Until the stored records are merged, any new workload may be a replacement.
    pub is_loaded: bool,
    namespaces: OrdMap<Name, OrdMap<Name, Arc<Record>>>,
}

fn record_key(kind: &str, meta: &Meta) -> Name {
    compact_str::format_compact!("{kind}/{}", meta.name)
}

impl Record {
    /// Whether its workload exists, or went lately enough. What is asked for its own operator is remembered longer.
    fn is_remembered(&self, is_for_owner: bool, now: Timestamp) -> bool {
        let window = if is_for_owner {
            MEMORY
        } else {
            REPLACEMENT_WINDOW
        };
        self.deleted
            .is_none_or(|deleted| now < window.after(deleted))
    }

    fn has_operator_of(&self, workload: &Workload) -> bool {
        let operator = workload.meta.operator();
        operator.is_some_and(|owner| self.owner.as_ref() == Some(&owner.uid))
    }

    fn is_empty(&self) -> bool {
        self.owner.is_none()
            && self.findings.is_empty()
            && self.rollout.is_none()
            && !self.budget_expired
    }

    /// Whether `workload` is this record's workload, or the one that replaces it.
    fn stands_for(&self, workload: &Workload, now: Timestamp) -> bool {
        self.is_remembered(self.has_operator_of(workload), now)
    }

    fn had(&self, rule: &str, now: Timestamp) -> bool {
        self.findings
            .get(rule)
            .is_some_and(|ended| ended.is_none_or(|ended| now < MEMORY.after(ended)))
    }

    fn track_rollout(&mut self, workload: &Workload, previous: Option<&Workload>, now: Timestamp) {
        let previous = previous.filter(|previous| previous.meta.uid == workload.meta.uid);
        let start = |available_before| {
            Box::new(Rollout {
                template: workload.template_hash,
                updated: 0,
                progressed: now,
                available_before,
            })
        };
        self.rollout
            .take_if(|rollout| rollout.template != workload.template_hash);
        if let Some(previous) =
            previous.filter(|previous| previous.template_hash != workload.template_hash)
        {
            self.rollout = Some(start(Some(previous.status.available)));
        } else if self.rollout.is_none() && workload.activity() == Activity::Replacing {
            self.rollout = Some(start(None));
        }
        self.rollout
            .take_if(|rollout| workload.has_settled(rollout.available_before));
        if let Some(rollout) = self
            .rollout
            .as_mut()
            .filter(|rollout| workload.is_observed() && workload.status.updated > rollout.updated)
        {
            (rollout.updated, rollout.progressed) = (workload.status.updated, now);
        }
    }

    fn merge(&mut self, stored: Self) {
        for (rule, ended) in stored.findings {
            self.findings.entry(rule).or_insert(ended);
        }
        if self.uid == stored.uid {
            self.deleted = self.deleted.or(stored.deleted);
            self.departed = self.departed.take().or(stored.departed);
            self.budget_expired |= stored.budget_expired;
            if let (Some(own), Some(stored)) = (&mut self.rollout, stored.rollout)
                && own.template == stored.template
            {
                own.available_before = own.available_before.or(stored.available_before);
                if stored.updated >= own.updated {
                    (own.updated, own.progressed) = (stored.updated, stored.progressed);
                }
            }
        }
    }
}

impl History {
    pub fn loaded() -> Self {
        Self {
            is_loaded: true,
            ..Self::default()
        }
    }

    pub fn get(&self, namespace: &str, key: &str) -> Option<&Record> {
        self.namespaces.get(namespace)?.get(key).map(Arc::as_ref)
    }

    fn record(&self, workload: &Workload) -> Option<&Record> {
        self.get(
            &workload.meta.namespace,
            &record_key(workload.kind.name(), &workload.meta),
        )
    }

    fn update_workload(&mut self, workload: &Workload, change: impl FnOnce(&mut Record)) {
        self.update(
            &workload.meta.namespace,
            record_key(workload.kind.name(), &workload.meta),
            change,
        );
    }

    fn update(&mut self, namespace: &Name, key: Name, change: impl FnOnce(&mut Record)) {
        let stored = self.get(namespace, &key);
        let mut record = stored.cloned().unwrap_or_default();
        change(&mut record);
        // A write that changes nothing would still copy what clones share.
        if stored == Some(&record) || (stored.is_none() && record.is_empty()) {
            return;
        }
        let records = self.namespaces.entry(namespace.clone()).or_default();
        if record.is_empty() {
            records.remove(&key);
        } else {
            records.insert(key, Arc::new(record));
        }
        if records.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    pub fn observe(&mut self, seen: &Observation, now: Timestamp) {
        let workload = seen.workload;
        self.update_workload(workload, |record| {
            if record.uid != workload.meta.uid {
                let findings = if record.stands_for(workload, now) {
                    std::mem::take(&mut record.findings)
                } else {
                    BTreeMap::new()
                };
                *record = Record {
                    uid: workload.meta.uid.clone(),
                    findings,
                    ..Record::default()
                };
            }
            record.owner = workload.meta.operator().map(|owner| owner.uid.clone());
            record.deleted = None;
            record.departed = None;
            for ended in record.findings.values_mut() {
                ended.get_or_insert(now);
            }
            record
                .findings
                .extend(seen.findings.iter().map(|rule| (Name::from(*rule), None)));
            if seen.tracks_rollouts {
                record.track_rollout(workload, seen.previous, now);
            } else {
                record.rollout = None;
            }
            record.budget_expired &= workload.status.available < workload.desired();
        });
    }

    pub fn observe_deletion(&mut self, workload: &Workload, now: Timestamp) {
        self.update_workload(workload, |record| {
            record.deleted = Some(now);
            record.rollout = None;
            record.budget_expired = false;
            if workload.meta.operator().is_some() && workload.desired() > 0 {
                record.departed = Some(Box::new(Departed::of(workload)));
            }
        });
    }

    /// The operators' workloads that were deleted in a namespace within a day.
    pub fn departures<'a>(&'a self, namespace: &'a str) -> Vec<(Departure<'a>, &'a Departed)> {
        let records = self.namespaces.get(namespace).into_iter().flatten();
        let departures = records.filter_map(|(key, record)| {
            let departed = record.departed.as_deref()?;
            let (kind, name) = key.split_once('/')?;
            let departure = Departure {
                kind: Kind::from_name(kind)?,
                namespace,
                name,
                uid: &record.uid,
                deleted: record.deleted?,
            };
            Some((departure, departed))
        });
        departures.collect()
    }

    /// Times the rollout of a custom resource, which reports no progress of its own.
    pub fn observe_resource(&mut self, kind: &str, meta: &Meta, is_rolling: bool, now: Timestamp) {
        let progressed = self.resource_rolling_since(kind, meta).unwrap_or(now);
        let rollout = Rollout {
            template: meta.generation.unsigned_abs(),
            updated: 0,
            progressed,
            available_before: None,
        };
        self.update(&meta.namespace, record_key(kind, meta), |record| {
            record.uid = meta.uid.clone();
            record.deleted = None;
            record.rollout = is_rolling.then(|| Box::new(rollout));
        });
    }

    pub fn resource_rolling_since(&self, kind: &str, meta: &Meta) -> Option<Timestamp> {
        let record = self.get(&meta.namespace, &record_key(kind, meta))?;
        let rollout = record.rollout.as_ref()?;
        let is_current =
            record.uid == meta.uid && rollout.template == meta.generation.unsigned_abs();
        is_current.then_some(rollout.progressed)
    }

    pub fn expire_budget(&mut self, workload: &Workload) {
        self.update_workload(workload, |record| {
            (record.uid, record.budget_expired) = (workload.meta.uid.clone(), true)
        });
    }

    /// Dates the deletions that happened unseen, and forgets what is too old to matter.
    pub fn prune(&mut self, exists: impl Fn(&str, &str, &str) -> bool, now: Timestamp) {
        let before = self.clone();
        for (namespace, key, record) in before.records() {
            let is_present = key
                .split_once('/')
                .is_some_and(|(kind, name)| exists(kind, namespace, name));
            if is_present
                && record.deleted.is_none()
                && record.findings.values().all(Option::is_none)
            {
                continue;
            }
            self.update(namespace, key.clone(), |record| {
                if !is_present {
                    record.deleted.get_or_insert(now);
                }
                record
                    .findings
                    .retain(|_, ended| ended.is_none_or(|ended| now < MEMORY.after(ended)));
                if !record.is_remembered(record.owner.is_some(), now) {
                    *record = Record::default();
                }
            });
        }
    }

    /// Adds what is stored, and returns the keys of the records that were different.
    pub fn merge(&mut self, namespace: &str, mut stored: NamespaceRecords) -> Vec<Name> {
        stored.retain(|key, record| self.get(namespace, key) != Some(record));
        let differing = stored.keys().cloned().collect();
        for (key, record) in stored {
            self.update(&namespace.into(), key, |own| {
                if own.is_empty() {
                    *own = record;
                } else {
                    own.merge(record);
                }
            });
        }
        differing
    }

    /// Each record, after its namespace and its key.
    pub fn records(&self) -> impl Iterator<Item = (&Name, &Name, &Record)> {
        self.namespaces.iter().flat_map(|(namespace, records)| {
            records
                .iter()
                .map(move |(key, record)| (namespace, key, record.as_ref()))
        })
    }

    pub fn record_count(&self) -> usize {
        self.namespaces.values().map(OrdMap::len).sum()
    }

    /// Whether this is a clone of `other`, and neither has been written since.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.namespaces.ptr_eq(&other.namespaces)
    }

    /// The namespace and key of each record that was added, changed or removed since `earlier` was
    /// cloned from this history. What the two still share is skipped.
    pub fn changed_since(&self, earlier: &Self) -> Vec<(Name, Name)> {
        let none = OrdMap::new();
        let mut changed = Vec::new();
        let added = self
            .namespaces
            .keys()
            .filter(|namespace| !earlier.namespaces.contains_key(*namespace));
        for namespace in earlier.namespaces.keys().chain(added) {
            let before = earlier.namespaces.get(namespace).unwrap_or(&none);
            let now = self.namespaces.get(namespace).unwrap_or(&none);
            for difference in before.diff(now) {
                let (DiffItem::Add(key, _)
                | DiffItem::Remove(key, _)
                | DiffItem::Update { new: (key, _), .. }) = difference;
                changed.push((namespace.clone(), key.clone()));
            }
        }
        changed
    }

    pub fn has_rollouts_in(&self, namespace: &str) -> bool {
        self.namespaces
            .get(namespace)
            .is_some_and(|records| records.values().any(|record| record.rollout.is_some()))
    }

    /// Whether this workload, or the one that it replaces, had the finding within a day.
    pub fn had_finding(&self, workload: &Workload, rule: &str, now: Timestamp) -> bool {
        self.record(workload)
            .is_some_and(|record| record.stands_for(workload, now) && record.had(rule, now))
    }

    /// Whether the workload's operator lost a workload in this namespace within a day.
    pub fn owner_lost_workload(&self, workload: &Workload, now: Timestamp) -> bool {
        let records = self.namespaces.get(&workload.meta.namespace);
        let mut records = records.into_iter().flat_map(OrdMap::values);
        workload.meta.operator().is_some()
            && records.any(|record| {
                record.has_operator_of(workload)
                    && record.deleted.is_some()
                    && record.is_remembered(true, now)
            })
    }

    /// The rollout of the workload's current template, while it has not settled.
    pub fn rollout(&self, workload: &Workload) -> Option<&Rollout> {
        let record = self
            .record(workload)
            .filter(|record| record.uid == workload.meta.uid)?;
        let rollout = record.rollout.as_deref()?;
        (rollout.template == workload.template_hash
            && !workload.has_settled(rollout.available_before))
        .then_some(rollout)
    }

    pub fn budget_expired(&self, workload: &Workload) -> bool {
        self.record(workload)
            .is_some_and(|record| record.uid == workload.meta.uid && record.budget_expired)
    }
}
