//! Which workloads have no Ready pod, and each time that one had none. A rehearsal's observer keeps the score.

use super::seen::{Seen, SeenPod};
use super::trouble::Lack;
use crate::kubernetes::PodOwner;
use crate::model::{Duration, Kind, Name, Source};
use crate::policy::Owners;
use crate::simulation::cause::{Loss, Lost, Removal};
use crate::simulation::{Event, Observer, WorkloadName};
use crate::store::{Key, View};
use jiff::Timestamp;
use std::collections::{BTreeSet, HashMap};

/// A time without a Ready pod that is over.
#[derive(Clone)]
pub struct Gap {
    pub workload: WorkloadName,
    pub began: Beginning,
    pub lasted: Duration,
}

/// One that is not.
pub struct Outage {
    pub workload: WorkloadName,
    pub began: Beginning,
    pub lack: Option<Lack>,
}

#[derive(Clone)]
pub struct Beginning {
    pub at: Timestamp,
    /// False if it was found down, and does not say since when.
    pub is_dated: bool,
    /// The closed node on which it lost its last pod.
    pub node: Option<Name>,
    /// No node had been drained yet, so it is not the upgrade's doing.
    pub is_before_upgrade: bool,
}

#[derive(Default)]
pub struct Outages {
    observer: Observer,
    /// The observer's steps.
    beginnings: Vec<Beginning>,
    /// Each workload with its number of serving pods. The observer knows it by its position.
    workloads: Vec<(WorkloadName, usize)>,
    ids: HashMap<WorkloadName, usize>,
    /// The workload that each serving pod was counted for.
    counted: HashMap<Key, usize>,
    down: BTreeSet<usize>,
}

/// `None` for a pod that is meant to end, or to end with its node.
pub fn workload_of(pod: &SeenPod, view: &View, owners: &Owners) -> Option<WorkloadName> {
    let meta = &pod.pod.meta;
    let named = |kind: &str, name: &str| Some(WorkloadName::new(kind, &meta.namespace, name));
    match PodOwner::of(view, meta) {
        PodOwner::Nobody => named(Source::Pods.kind(), &meta.name),
        PodOwner::Workload(workload) if workload.kind != Kind::DaemonSet => {
            Some(WorkloadName::of(workload))
        }
        PodOwner::ReplicaSet(reference, replica_set) => {
            let top = replica_set.controller.as_ref().unwrap_or(reference);
            named(&top.kind, &top.name)
        }
        PodOwner::Other(owner) => {
            owners.of_kind(owner.group(), &owner.kind)?.pods.remade?;
            named(&owner.kind, &owner.name)
        }
        _ => None,
    }
}

impl Outages {
    pub fn count(&mut self, pod: &SeenPod, workload: WorkloadName, now: Timestamp) {
        let id = self.id_of(workload);
        self.counted.insert(pod.key(), id);
        self.workloads[id].1 += 1;
        self.end(id, now);
    }

    pub fn is_counted(&self, pod: &Key) -> bool {
        self.counted.contains_key(pod)
    }

    /// A pod has stopped serving. Only a drain makes that of a bare pod a loss.
    pub fn uncount(&mut self, pod: &Key, began: Beginning) {
        let Some(id) = self.counted.remove(pod) else {
            return;
        };
        let (workload, serving) = &mut self.workloads[id];
        *serving -= 1;
        if *serving == 0 && (workload.kind != Source::Pods.kind() || began.node.is_some()) {
            self.begin(id, began);
        }
    }

    /// Notes the workloads that have no Ready pod when the watch begins.
    pub fn find_down(&mut self, seen: &Seen, now: Timestamp, is_before_upgrade: bool) {
        let inventory = &seen.cluster.inventory;
        let namespaces = inventory.judged_namespaces();
        for workload in namespaces
            .iter()
            .flat_map(|one| inventory.workloads_in(one))
        {
            let id = self.id_of(WorkloadName::of(workload));
            if workload.kind != Kind::DaemonSet
                && workload.desired() > 0
                && self.workloads[id].1 == 0
            {
                let since = workload.status.unavailable_since;
                let began = Beginning {
                    at: since.unwrap_or(now).min(now),
                    is_dated: since.is_some(),
                    node: None,
                    is_before_upgrade,
                };
                self.begin(id, began);
            }
        }
    }

    /// A workload that was deleted or scaled to zero is not down, and was not.
    pub fn forget_unwanted(&mut self, is_wanted: impl Fn(&WorkloadName, &Beginning) -> bool) {
        let unwanted = self.down.iter().copied().filter(|id| {
            let began = self.beginning_of(*id);
            began.is_some_and(|began| !is_wanted(&self.workloads[*id].0, began))
        });
        for id in unwanted.collect::<Vec<_>>() {
            self.down.remove(&id);
            if let Some(observed) = self.observer.workloads.get_mut(&id) {
                observed.forget_outage();
            }
        }
    }

    pub fn serving(&self, workload: &WorkloadName) -> usize {
        self.ids.get(workload).map_or(0, |id| self.workloads[*id].1)
    }

    pub fn down(&self) -> impl Iterator<Item = (&WorkloadName, &Beginning)> {
        let ids = self.down.iter();
        ids.filter_map(|id| Some((&self.workloads[*id].0, self.beginning_of(*id)?)))
    }

    /// In the order in which they began.
    pub fn gaps(&self) -> Vec<Gap> {
        let observed = self.observer.workloads.iter();
        let mut gaps: Vec<_> = observed
            .flat_map(|(id, observed)| observed.gaps.iter().map(move |gap| (gap, *id)))
            .collect();
        gaps.sort_by_key(|(gap, _)| gap.step);
        let in_full = gaps.into_iter().map(|(gap, id)| Gap {
            workload: self.workloads[id].0.clone(),
            began: self.beginnings[gap.step].clone(),
            lasted: Duration::seconds(gap.seconds.max(1)),
        });
        in_full.collect()
    }

    fn id_of(&mut self, workload: WorkloadName) -> usize {
        *self.ids.entry(workload).or_insert_with_key(|workload| {
            self.workloads.push((workload.clone(), 0));
            self.workloads.len() - 1
        })
    }

    fn beginning_of(&self, id: usize) -> Option<&Beginning> {
        let step = self.observer.workloads.get(&id)?.down_since_step()?;
        self.beginnings.get(step)
    }

    fn begin(&mut self, id: usize, began: Beginning) {
        let loss = Loss {
            removal: Removal::Evicted,
            lost: Lost::LastPod,
            node: began.node.clone().unwrap_or_default(),
            budget: None,
            has_own_volume: false,
            operators_help: None,
        };
        let (time, step) = (began.at.as_millisecond(), self.beginnings.len());
        self.observer
            .observe(time, step, id, Event::NeededPodEnded(loss));
        self.beginnings.push(began);
        self.down.insert(id);
    }

    fn end(&mut self, id: usize, now: Timestamp) {
        if self.down.remove(&id) {
            let (time, step) = (now.as_millisecond(), self.beginnings.len());
            self.observer.observe(time, step, id, Event::PodReady);
        }
    }
}
