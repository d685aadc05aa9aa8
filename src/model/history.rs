//! What Keelhold remembers of workloads: past findings, deletions and the progress of rollouts.
//!
//! Every replica builds this from its own watches. The leader stores it, and a new replica merges what is stored.

use super::{Activity, Duration, Meta, Name, Workload};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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

#[derive(Debug, Default)]
pub struct History {
    /// Until the stored records are merged, any new workload may be a replacement.
    pub is_loaded: bool,
    namespaces: BTreeMap<Name, NamespaceRecords>,
}

fn record_key(kind: &str, meta: &Meta) -> Name {
    compact_str::format_compact!("{kind}/{}", meta.name)
}

impl Record {
    fn is_remembered(&self, now: Timestamp) -> bool {
        let window = if self.owner.is_some() { MEMORY } else { REPLACEMENT_WINDOW };
        self.deleted.is_none_or(|deleted| now < window.after(deleted))
    }

    fn is_empty(&self) -> bool {
        self.owner.is_none() && self.findings.is_empty() && self.rollout.is_none() && !self.budget_expired
    }

    /// Whether `workload` is this record's workload, or the one that replaces it.
    fn stands_for(&self, workload: &Workload, now: Timestamp) -> bool {
        let has_same_owner =
            self.owner.as_ref().is_some_and(|uid| workload.meta.operator().is_some_and(|owner| owner.uid == *uid));
        self.deleted.is_none_or(|deleted| now < if has_same_owner { MEMORY } else { REPLACEMENT_WINDOW }.after(deleted))
    }

    fn had(&self, rule: &str, now: Timestamp) -> bool {
        self.findings.get(rule).is_some_and(|ended| ended.is_none_or(|ended| now < MEMORY.after(ended)))
    }

    fn track_rollout(&mut self, workload: &Workload, previous: Option<&Workload>, now: Timestamp) {
        let previous = previous.filter(|previous| previous.meta.uid == workload.meta.uid);
        let start = |available_before| {
            Box::new(Rollout { template: workload.template_hash, updated: 0, progressed: now, available_before })
        };
        self.rollout.take_if(|rollout| rollout.template != workload.template_hash);
        if let Some(previous) = previous.filter(|previous| previous.template_hash != workload.template_hash) {
            self.rollout = Some(start(Some(previous.status.available)));
        } else if self.rollout.is_none() && workload.activity() == Activity::Replacing {
            self.rollout = Some(start(None));
        }
        self.rollout.take_if(|rollout| workload.has_settled(rollout.available_before));
        if let Some(rollout) =
            self.rollout.as_mut().filter(|rollout| workload.is_observed() && workload.status.updated > rollout.updated)
        {
            (rollout.updated, rollout.progressed) = (workload.status.updated, now);
        }
    }

    fn merge(&mut self, stored: Self) {
        for (rule, ended) in stored.findings {
            self.findings.entry(rule).or_insert(ended);
        }
        if self.uid == stored.uid {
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
        Self { is_loaded: true, ..Self::default() }
    }

    fn record(&self, workload: &Workload) -> Option<&Record> {
        self.namespaces.get(&workload.meta.namespace)?.get(&record_key(workload.kind.name(), &workload.meta))
    }

    fn update_workload(&mut self, workload: &Workload, change: impl FnOnce(&mut Record)) {
        self.update(&workload.meta.namespace, record_key(workload.kind.name(), &workload.meta), change);
    }

    fn update(&mut self, namespace: &Name, key: Name, change: impl FnOnce(&mut Record)) {
        let records = self.namespaces.entry(namespace.clone()).or_default();
        let mut record = records.remove(&key).unwrap_or_default();
        change(&mut record);
        if !record.is_empty() {
            records.insert(key, record);
        }
    }

    pub fn observe(&mut self, seen: &Observation, now: Timestamp) {
        let workload = seen.workload;
        self.update_workload(workload, |record| {
            if record.uid != workload.meta.uid {
                let findings =
                    if record.stands_for(workload, now) { std::mem::take(&mut record.findings) } else { BTreeMap::new() };
                *record = Record { uid: workload.meta.uid.clone(), findings, ..Record::default() };
            }
            record.owner = workload.meta.operator().map(|owner| owner.uid.clone());
            record.deleted = None;
            for ended in record.findings.values_mut() {
                ended.get_or_insert(now);
            }
            record.findings.extend(seen.findings.iter().map(|rule| (Name::from(*rule), None)));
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
            (record.deleted, record.rollout, record.budget_expired) = (Some(now), None, false)
        });
    }

    /// Times the rollout of a custom resource, which reports no progress of its own.
    pub fn observe_resource(&mut self, kind: &str, meta: &Meta, is_rolling: bool, now: Timestamp) {
        let progressed = self.resource_rolling_since(kind, meta).unwrap_or(now);
        let rollout = Rollout { template: meta.generation.unsigned_abs(), updated: 0, progressed, available_before: None };
        self.update(&meta.namespace, record_key(kind, meta), |record| {
            (record.uid, record.deleted, record.rollout) = (meta.uid.clone(), None, is_rolling.then(|| Box::new(rollout)));
        });
    }

    pub fn resource_rolling_since(&self, kind: &str, meta: &Meta) -> Option<Timestamp> {
        let record =
            self.namespaces.get(&meta.namespace)?.get(&record_key(kind, meta)).filter(|record| record.uid == meta.uid)?;
        record
            .rollout
            .as_ref()
            .filter(|rollout| rollout.template == meta.generation.unsigned_abs())
            .map(|rollout| rollout.progressed)
    }

    pub fn expire_budget(&mut self, workload: &Workload) {
        self.update_workload(workload, |record| (record.uid, record.budget_expired) = (workload.meta.uid.clone(), true));
    }

    /// Dates the deletions that happened unseen, and forgets what is too old to matter.
    pub fn prune(&mut self, exists: impl Fn(&str, &str, &str) -> bool, now: Timestamp) {
        for (namespace, records) in &mut self.namespaces {
            records.retain(|key, record| {
                if !key.split_once('/').is_some_and(|(kind, name)| exists(kind, namespace, name)) {
                    record.deleted.get_or_insert(now);
                }
                record.findings.retain(|_, ended| ended.is_none_or(|ended| now < MEMORY.after(ended)));
                record.is_remembered(now) && !record.is_empty()
            });
        }
        self.namespaces.retain(|_, records| !records.is_empty());
    }

    /// Adds what is stored, and returns the keys of the records that were different.
    pub fn merge(&mut self, namespace: &str, mut stored: NamespaceRecords) -> Vec<Name> {
        let records = self.namespaces.entry(namespace.into()).or_default();
        stored.retain(|key, record| records.get(key) != Some(record));
        let differing = stored.keys().cloned().collect();
        for (key, record) in stored {
            match records.get_mut(&key) {
                Some(own) => own.merge(record),
                None => drop(records.insert(key, record)),
            }
        }
        differing
    }

    pub fn records(&self) -> impl Iterator<Item = (&Name, &Name, &Record)> {
        self.namespaces.iter().flat_map(|(namespace, records)| records.iter().map(move |(key, record)| (namespace, key, record)))
    }

    pub fn has_rollouts_in(&self, namespace: &str) -> bool {
        self.namespaces.get(namespace).is_some_and(|records| records.values().any(|record| record.rollout.is_some()))
    }

    /// Whether this workload, or the one that it replaces, had the finding within a day.
    pub fn had_finding(&self, workload: &Workload, rule: &str, now: Timestamp) -> bool {
        self.record(workload).is_some_and(|record| record.stands_for(workload, now) && record.had(rule, now))
    }

    /// Whether the workload's operator lost a workload in this namespace within a day.
    pub fn owner_lost_workload(&self, workload: &Workload, now: Timestamp) -> bool {
        let Some(owner) = workload.meta.operator() else { return false };
        let records = self.namespaces.get(&workload.meta.namespace).into_iter().flat_map(BTreeMap::values);
        records
            .into_iter()
            .any(|record| record.owner.as_ref() == Some(&owner.uid) && record.deleted.is_some() && record.is_remembered(now))
    }

    /// The rollout of the workload's current template, while it has not settled.
    pub fn rollout(&self, workload: &Workload) -> Option<&Rollout> {
        let record = self.record(workload).filter(|record| record.uid == workload.meta.uid)?;
        let rollout = record.rollout.as_deref()?;
        (rollout.template == workload.template_hash && !workload.has_settled(rollout.available_before)).then_some(rollout)
    }

    pub fn budget_expired(&self, workload: &Workload) -> bool {
        self.record(workload).is_some_and(|record| record.uid == workload.meta.uid && record.budget_expired)
    }
}
