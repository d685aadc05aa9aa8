//! What rules are given: a workload, with the facts that several of them need.

use super::{Keepers, Program, Served, Upkeep};
use crate::model::{Autoscaler, Budget, Kind, Profiles, Source, Workload};
use crate::store::View;
use std::cell::OnceCell;

pub struct Subject<'a> {
    pub workload: &'a Workload,
    pub view: &'a View<'a>,
    pub programs: Vec<Program<'a>>,
    autoscaler: Option<&'a Autoscaler>,
    profiles: &'a Profiles,
    keepers: &'a dyn Keepers,
    served: Served<'a>,
    /// These two are asked for once for each container, and depend on all the others.
    pub(super) driver: OnceCell<Option<u64>>,
    pub(super) strictest_program: Option<usize>,
}

impl<'a> Subject<'a> {
    pub fn new(
        workload: &'a Workload,
        profiles: &'a Profiles,
        keepers: &'a dyn Keepers,
        view: &'a View<'a>,
    ) -> Self {
        let programs: Vec<_> = workload
            .pod
            .containers
            .iter()
            .map(|container| Program::new(container, workload, profiles))
            .collect();
        Self {
            workload,
            view,
            driver: OnceCell::new(),
            strictest_program: (0..programs.len()).max_by_key(|index| programs[*index].overlap()),
            programs,
            profiles,
            keepers,
            // Their accessors note the doubts.
            served: Served::by(workload, view.last_seen()),
            autoscaler: view.last_seen().autoscaler_of(workload),
        }
    }

    /// Another workload in the same cluster.
    pub fn about<'b>(&'b self, workload: &'b Workload) -> Subject<'b> {
        Subject::new(workload, self.profiles, self.keepers, self.view)
    }

    /// A copy of this workload that differs only in its replicas or strategy.
    pub fn rescaled<'b>(&'b self, copy: &'b Workload) -> Subject<'b> {
        Subject {
            workload: copy,
            programs: self.programs.clone(),
            served: self.served.clone(),
            driver: self.driver.clone(),
            ..*self
        }
    }

    /// The same workload, with the replicas that it states.
    pub fn without_autoscaler(self) -> Self {
        Self {
            autoscaler: None,
            ..self
        }
    }

    /// What reaches its pods through Services.
    pub fn served(&self) -> &Served<'a> {
        self.view.read(Source::Services);
        &self.served
    }

    /// `None` for a budget that is the user's to edit.
    pub fn upkeep_of(&self, budget: &Budget) -> Option<Upkeep> {
        self.keepers.upkeep_of(budget, self.view)
    }

    pub fn autoscaler(&self) -> Option<&'a Autoscaler> {
        self.view.read(Source::Autoscalers).and(self.autoscaler)
    }

    /// The replicas that it will run, once any autoscaler has had its say. Zero for a DaemonSet.
    pub fn replicas(&self) -> i64 {
        replicas(self.workload, self.autoscaler())
    }

    /// How many pods it runs, if that is known.
    pub fn pods(&self) -> Option<i64> {
        let workload = self.workload;
        if workload.kind != Kind::DaemonSet {
            let is_counted = workload.stand_in.is_none() || workload.replicas.is_some();
            return is_counted.then(|| self.replicas());
        }
        let pod = &workload.pod;
        let nodes = self.view.has_nodes().then(|| {
            self.view
                .memo
                .answer(("daemons", pod.node_requirements()), || {
                    let nodes = self.view.nodes();
                    nodes.filter(|node| node.runs_daemon(pod)).count() as i64
                })
        });
        nodes.or((workload.status.observed_generation > 0).then_some(workload.status.desired))
    }

    pub fn most_replicas(&self) -> i64 {
        let replicas = self.replicas();
        self.autoscaler
            .filter(|_| replicas > 0)
            .map_or(replicas, |scaler| scaler.max_replicas)
    }

    /// A StatefulSet's `maxUnavailable` needs a feature gate. An API server without it drops the field,
    /// so only a manifest leaves the question open.
    pub fn may_ignore_max_unavailable(&self) -> bool {
        self.workload.kind == Kind::StatefulSet && self.view.is_of_files()
    }

    /// The replicas that it may be scaled down to.
    pub fn fewest_replicas(&self) -> i64 {
        let replicas = self.replicas();
        self.autoscaler
            .map_or(replicas, |scaler| scaler.min_replicas.min(replicas))
    }
}

fn replicas(workload: &Workload, autoscaler: Option<&Autoscaler>) -> i64 {
    match (workload.kind, workload.desired(), autoscaler) {
        (Kind::DaemonSet, ..) => 0,
        // An autoscaler leaves a workload that was scaled to zero alone.
        (_, stated, Some(scaler)) if stated > 0 => {
            stated.clamp(scaler.min_replicas, scaler.max_replicas)
        }
        (_, stated, _) => stated,
    }
}
