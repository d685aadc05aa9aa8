//! Shows the engine the simulated cluster: what its watches would have cached, and the answers to its lookups.

use crate::engine::Context;
use crate::model::{self, Duration, Meta, Name, Object, Selector, Source, Workload};
use crate::simulation::clock::Millis;
use crate::simulation::setup::GroupId;
use crate::simulation::state::{Phase, PodId, Simulation};
use crate::store::{Answer, Fact, Inventory, Lookup, Present, View};
use itertools::Itertools;
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use typed_arena::Arena;

/// The simulated cluster, as a decision can see it.
struct Memory<'s, 'a> {
    simulation: &'s Simulation<'a>,
    cache: &'s Inventory,
    /// The pod that the decision is about.
    subject: Option<PodId>,
    arena: &'s Arena<Answer>,
    /// A decision asks for the same pods several times.
    answers: RefCell<HashMap<Lookup, Fact<&'s Answer>>>,
}

impl Memory<'_, '_> {
    fn time(&self, simulated: Millis) -> Timestamp {
        self.simulation.keelhold.time(simulated)
    }

    /// The subject's workload, and then those that share a budget with it.
    fn near_subject(&self) -> impl Iterator<Item = GroupId> {
        let simulation = self.simulation;
        self.subject.into_iter().flat_map(|subject| {
            let class = simulation.class(subject);
            let budget = class.budgets.first().into_iter();
            let neighbours = budget.flat_map(|id| &simulation.setup.budgets[*id].groups);
            [class.group].into_iter().chain(neighbours.copied())
        })
    }

    /// Every workload whose pods the selector may take in.
    fn groups_for(&self, namespace: &str, selector: &Selector) -> Vec<GroupId> {
        let setup = &self.simulation.setup;
        let is_in_namespace = |group: &GroupId| setup.groups[*group].namespace == namespace;
        if selector.is_empty() {
            return (0..setup.groups.len()).filter(is_in_namespace).collect();
        }
        let selected = self.cache.workloads_matching(namespace, selector);
        let groups_of = |workload: &Workload| {
            let named = setup.groups_named.get(&(namespace, &*workload.meta.name));
            named.cloned().unwrap_or_default()
        };
        let near = self.near_subject().filter(is_in_namespace);
        near.chain(selected.flat_map(groups_of)).unique().collect()
    }

    fn pods_of(&self, groups: impl Iterator<Item = GroupId>) -> impl Iterator<Item = PodId> {
        let simulation = self.simulation;
        let pods =
            groups.flat_map(|group| simulation.members(group).chain(simulation.leaving(group)));
        pods.filter(|id| !matches!(simulation.pods[*id].phase, Phase::Wanted | Phase::Exited))
    }

    fn pod(&self, id: PodId) -> model::Pod {
        let simulation = self.simulation;
        let pod = &simulation.pods[id];
        let template = simulation.shape_of(id).template;
        // A pod that was read has been as it is for a long time.
        let since = match pod.record {
            Some(_) => Timestamp::UNIX_EPOCH,
            None => self.time(pod.since),
        };
        let grace = Duration::seconds(template.termination_grace_seconds);
        let deleted = pod.is_leaving().then(|| grace.after(self.time(pod.since)));
        model::Pod {
            meta: Meta {
                creation_timestamp: Some(since),
                deletion_timestamp: deleted,
                ..simulation.pod_meta(id)
            },
            node: simulation.node_name_of(id).into(),
            images: Default::default(),
            tolerations: template.placement.tolerations.clone().into(),
            phase: if pod.phase < Phase::Starting {
                "Pending"
            } else {
                "Running"
            }
            .into(),
            is_ready: pod.phase == Phase::Ready,
            readiness_changed: Some(since),
            is_unschedulable: pod.phase == Phase::Pending
                && simulation.blocker_of_step(id).is_none(),
            trouble: None,
        }
    }

    fn look_up(&self, lookup: &Lookup) -> Option<Fact<Answer>> {
        let simulation = self.simulation;
        let found = match lookup {
            Lookup::Pod { name, .. } => {
                let mut pods = self
                    .subject
                    .into_iter()
                    .chain(self.pods_of(self.near_subject()));
                let id = pods.find(|id| simulation.pod_name(*id) == *name);
                id.map(|id| Answer::Pod(Arc::new(self.pod(id))))
            }
            Lookup::Pods {
                namespace,
                selector,
            } => {
                let selector = Selector::from_query(selector).ok()?;
                let is_selected = |id: &PodId| selector.matches(&simulation.shape_of(*id).labels);
                let groups = self.groups_for(namespace, &selector).into_iter();
                let selected = self.pods_of(groups).filter(is_selected);
                Some(Answer::Pods(selected.map(|id| self.pod(id)).collect()))
            }
            Lookup::PodsOn { node, only_unready } => {
                let node = simulation.setup.node_named.get(node.as_str());
                let pods = node.into_iter().flat_map(|node| &simulation.on_node[*node]);
                let pods = pods.filter(|id| !(*only_unready && simulation.is_ready(**id)));
                Some(Answer::Pods(pods.map(|id| self.pod(*id)).collect()))
            }
            // An eviction that is allowed happens at once, so no turn is ever outstanding.
            Lookup::Turns(_) => None,
            Lookup::Node(name) => self.cache.node(name).cloned().map(Answer::Node),
            Lookup::Workload(key) => {
                let workload = self.cache.workload(key.kind, &key.namespace, &key.name);
                workload.cloned().map(Answer::Workload)
            }
            _ => return None,
        };
        Some(found.map_or(Fact::Absent, Fact::Known))
    }
}

impl Present for Memory<'_, '_> {
    fn now(&self) -> Timestamp {
        self.time(self.simulation.run.clock.now())
    }

    fn answer(&self, lookup: &Lookup) -> Option<Fact<&Answer>> {
        let mut answers = self.answers.borrow_mut();
        if let Some(known) = answers.get(lookup) {
            return Some(*known);
        }
        let found = self.look_up(lookup)?;
        let answer = found.map(|answer| &*self.arena.alloc(answer));
        answers.insert(lookup.clone(), answer);
        Some(answer)
    }
}

impl Simulation<'_> {
    /// Decides something about a pod, if Keelhold is there to do it.
    pub(super) fn decide<T>(&mut self, id: PodId, decide: impl FnOnce(Context) -> T) -> Option<T> {
        self.decide_about(Some(id), decide)
    }

    pub(super) fn decide_about<T>(
        &mut self,
        subject: Option<PodId>,
        decide: impl FnOnce(Context) -> T,
    ) -> Option<T> {
        if !self.keelhold_runs() {
            return None;
        }
        let mut cache = self.keelhold.cache.take()?;
        // Pacing reads no status.
        if let Some(id) = subject.filter(|id| self.group_of(*id).concerns_keelhold) {
            self.write_statuses(id, &mut cache);
        }
        let moment = (self.version, self.run.clock.now());
        let memo = self.keelhold.memo.take();
        let memo = memo.filter(|(made_at, _)| *made_at == moment);
        let arena = Arena::new();
        let memory = Memory {
            simulation: self,
            cache: &cache,
            subject,
            arena: &arena,
            answers: RefCell::default(),
        };
        let context = self.keelhold.context;
        let mut view = View::new(&cache, context.view.history, &memory);
        view.memo = memo.map(|(_, memo)| memo).unwrap_or_default();
        let decision = decide(Context {
            view: &view,
            ..context
        });
        self.keelhold.memo = Some((moment, view.memo));
        self.keelhold.cache = Some(cache);
        Some(decision)
    }

    /// Gives the pod's budgets, quotas and workload the status that their controllers would have written by now.
    fn write_statuses(&self, id: PodId, cache: &mut Inventory) {
        let (class, group) = (self.class(id), self.group_of(id));
        let mut write = |source, name: &str, object| {
            if cache.get(source, group.namespace, name) != Some(&object) {
                cache.set(source, group.namespace, name, Some(object));
            }
        };
        for budget in class.budgets.iter().copied() {
            let guarded = &self.setup.budgets[budget];
            let mut current = guarded.budget.clone();
            current.disruptions_allowed = self.disruptions_allowed(budget);
            current.current_healthy = self.healthy[budget];
            current.expected_pods = guarded.expected;
            let name = &guarded.budget.meta.name;
            write(Source::Budgets, name, Object::Budget(current.into()));
        }
        for (quota, _) in &self.setup.classes[class.successor].charges {
            let stored = self.setup.quotas[*quota];
            let mut current = stored.clone();
            current.used = self.quota_used[*quota].clone();
            write(Source::Quotas, &stored.name, Object::Quota(current.into()));
        }
        if let Some(workload) = group.workload {
            let is_refused = self.run.refusals.contains_key(&(class.group, false));
            let mut current = workload.clone();
            current.status.available = self.ready[class.group];
            current.status.replica_failure = is_refused.then(Box::default);
            let source = Source::Workloads(workload.kind);
            write(source, group.name, Object::Workload(current.into()));
        }
    }

    pub(in crate::simulation) fn pod_name(&self, id: PodId) -> Name {
        match self.pods[id].record {
            Some(record) => record.name.clone(),
            None => Name::from_iter([
                self.group_of(id).name,
                "-new-",
                itoa::Buffer::new().format(id),
            ]),
        }
    }

    pub(in crate::simulation) fn pod_meta(&self, id: PodId) -> Meta {
        if let Some(patched) = self.run.patched.get(&id) {
            return patched.clone();
        }
        let pod = &self.pods[id];
        let shape = self.shape_of(id);
        Meta {
            name: self.pod_name(id),
            namespace: shape.namespace.into(),
            uid: itoa::Buffer::new().format(id).into(),
            labels: shape.labels.as_ref().clone(),
            annotations: pod
                .record
                .map(|record| record.annotations.clone())
                .unwrap_or_default(),
            owner_references: self.class(id).owner.cloned().into_iter().collect(),
            ..Meta::default()
        }
    }
}
