//! A pod's way from wanted to Ready and to gone, and what can stop it at each step.

use super::outcome::Outcome;
use super::runs::{Choice, Impact};
use super::setup::{Controller, GroupId, HookId};
use super::state::{Phase, Pod, PodId, Simulation};
use crate::kubernetes::{self, Obstacle};
use crate::model::{Kind, Strategy, counted};
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub(super) enum Removal {
    Evicted,
    Preempted {
        by: GroupId,
    },
    /// Its controller ends it in a rollout, and decides what comes next.
    RolledOver,
}

/// What keeps a pod where it is.
enum Block {
    Refused(Obstacle),
    Webhook(HookId),
    /// A StatefulSet waits for this pod, which has a lower number.
    Predecessor(PodId),
    /// The volume at this position in its mounts is attached to another pod's node.
    Attached {
        mount: usize,
    },
    Leader,
}

impl Simulation<'_> {
    /// Lets everything happen that can. Returns whether anything did.
    pub(super) fn settle(&mut self) -> bool {
        let mut has_moved = false;
        while self.place_pods() || self.start_pods() {
            has_moved = true;
        }
        has_moved
    }

    /// Creates and schedules what can be, the highest priority first.
    pub(super) fn place_pods(&mut self) -> bool {
        let mut queue: Vec<PodId> = self.waiting.iter().copied().collect();
        self.run.shuffle(&mut queue);
        queue.sort_by_key(|id| Reverse(self.priority(*id)));
        let mut has_moved = false;
        for id in queue {
            if self.pods[id].phase == Phase::Wanted && self.creation_block(id).is_none() {
                self.set_phase(id, Phase::Pending);
                has_moved = true;
            }
            if self.pods[id].phase == Phase::Pending {
                has_moved |= self.schedule(id);
            }
        }
        has_moved
    }

    pub(super) fn start_pods(&mut self) -> bool {
        let mut has_moved = false;
        for id in self.waiting.iter().copied().collect::<Vec<_>>() {
            let pod = self.pods[id];
            if pod.phase == Phase::Starting && self.start_block(id).is_none() {
                self.set_phase(
                    id,
                    if pod.is_failing {
                        Phase::Unready
                    } else {
                        Phase::Ready
                    },
                );
                has_moved = true;
            }
        }
        has_moved
    }

    fn creation_block(&self, id: PodId) -> Option<Block> {
        let class = self.class(id);
        if let Some(refusal) = &class.refusal {
            return Some(Block::Refused(refusal.clone()));
        }
        if self.group_of(id).controller == (Controller::Numbered { is_ordered: true }) {
            let earlier = self.members(class.group).filter(|other| {
                let other = &self.pods[*other];
                other.ordinal < self.pods[id].ordinal && other.phase != Phase::Ready
            });
            if let Some(first) = earlier.min_by_key(|other| self.pods[*other].ordinal) {
                return Some(Block::Predecessor(first));
            }
        }
        if let Some(hook) = self.unanswered(&class.created_through) {
            return Some(Block::Webhook(hook));
        }
        class.charges.iter().find_map(|(quota, charge)| {
            let (quota, used) = (self.setup.quotas[*quota], &self.quota_used[*quota]);
            kubernetes::quota_refusal(quota, used, &class.demand, charge).map(Block::Refused)
        })
    }

    /// The first of these webhooks that has no Ready pod.
    pub(super) fn unanswered(&self, hooks: &[HookId]) -> Option<HookId> {
        hooks.iter().copied().find(|hook| self.serving[*hook] == 0)
    }

    fn start_block(&self, id: PodId) -> Option<Block> {
        let (pod, group) = (&self.pods[id], self.class(id).group);
        if self.setup.groups[group].is_ready_only_as_leader && self.ready[group] > 0 {
            return Some(Block::Leader);
        }
        let mounts = |pod: &Pod| &self.scheduler.shape(pod.shape).mounts;
        let mut single = mounts(pod)
            .iter()
            .enumerate()
            .filter(|(_, mount)| mount.is_single_node);
        let (mount, _) = single.find(|(_, mount)| {
            self.members(group)
                .map(|other| &self.pods[other])
                .any(|other| {
                    matches!(other.phase, Phase::Ready | Phase::Unready)
                        && other.node.is_some_and(|node| Some(node) != pod.node)
                        && mounts(other)
                            .iter()
                            .any(|theirs| theirs.claim == mount.claim)
                })
        })?;
        Some(Block::Attached { mount })
    }

    /// Why a pod is not Ready once nothing moves any more. The outcome is left to the caller.
    pub(super) fn why_not_ready(&self, id: PodId) -> Impact {
        let pod = &self.pods[id];
        let block = match pod.phase {
            Phase::Wanted => self.creation_block(id),
            Phase::Starting => self.start_block(id),
            Phase::Pending => Some(Block::Refused(
                self.scheduler.explain(pod.shape, pod.only_node),
            )),
            _ => None,
        };
        let (cause, help) = match block {
            Some(Block::Refused(Obstacle { cause, help })) => (cause, help),
            Some(Block::Predecessor(earlier)) => return self.why_not_ready(earlier),
            Some(Block::Webhook(hook)) => return self.webhook_impact(id, hook, "its new pod"),
            Some(Block::Leader) => (
                "a new pod is Ready only as leader, which it cannot be beside the old one".into(),
                "Set maxUnavailable to 100%, so that the old leader goes first".into(),
            ),
            Some(Block::Attached { mount }) => (
                format!(
                    "a new pod on another node cannot attach the ReadWriteOnce claim {}",
                    self.scheduler.shape(pod.shape).mounts[mount].claim
                ),
                "Use the strategy Recreate, which trades this for a short gap".into(),
            ),
            None => match pod.record {
                Some(record) => (
                    format!("pod {} is not Ready to begin with", record.name),
                    format!("Mend pod {} first", record.name),
                ),
                None => (
                    "the pod that it replaces was not Ready to begin with".into(),
                    "Mend its pods first".into(),
                ),
            },
        };
        Impact::new(Outcome::Safe, Obstacle { cause, help })
    }

    /// `refused` is what the webhook is asked about, such as "its new pod".
    pub(super) fn webhook_impact(&self, id: PodId, hook: HookId, refused: &str) -> Impact {
        let (webhook, backend) = (
            self.setup.hooks[hook].webhook,
            self.setup.hooks[hook].backend,
        );
        let (name, service) = (&webhook.name, &webhook.service);
        let own = self.class(id).group;
        let first = match backend.map(|backend| &self.setup.groups[backend]) {
            Some(group) => format!(
                "{} {}/{} has no Ready pod",
                group.kind, group.namespace, group.name
            ),
            None => format!("Service {}/{} has no pod", service.namespace, service.name),
        };
        let help = if backend == Some(own) {
            format!(
                "Leave namespace {} out of webhook {name} with a namespaceSelector",
                service.namespace
            )
        } else {
            format!("Keep a pod behind webhook {name}: run two, with a PodDisruptionBudget")
        };
        Impact {
            cause: format!("webhook {name} has no pod to admit {refused}"),
            help,
            chain: vec![
                first,
                format!("webhook {name} cannot be reached, and fails closed"),
                format!("the API server refuses {refused}"),
            ],
            // A request can get in just before the webhook's last pod ends.
            is_uncertain: !webhook.conditions.is_empty()
                || backend
                    .is_some_and(|backend| backend != own && self.run.seen.contains_key(&backend)),
            ..Impact::default()
        }
    }

    /// Ends a pod, and has its controller want another unless that is seen to.
    pub(super) fn delete(&mut self, id: PodId, removal: Removal) {
        let (pod, class) = (self.pods[id], self.class(id));
        let (group, successor) = (class.group, class.successor);
        let controller = self.setup.groups[group].controller;
        let is_replaced = controller != Controller::Nobody
            && pod.replacement.is_none()
            && !matches!(removal, Removal::RolledOver);
        self.record_loss(id, removal);
        let is_started = pod.record.is_none_or(|record| !record.is_pending);
        self.set(
            id,
            Pod {
                phase: if is_replaced {
                    Phase::Wanted
                } else {
                    Phase::Gone
                },
                generation: pod.generation + 1,
                ordinal: pod.ordinal,
                is_updated: pod.is_updated,
                only_node: if controller == Controller::PerNode {
                    pod.node
                } else {
                    None
                },
                // Whether a restart mends a failing pod cannot be known, so the plays try both.
                is_failing: pod.phase == Phase::Unready
                    && is_started
                    && self.run.choice != Choice::Likely,
                ..Pod::wanted(successor)
            },
        );
    }

    fn record_loss(&mut self, id: PodId, removal: Removal) {
        let (pod, group) = (self.pods[id], self.class(id).group);
        self.run.touch(group, Outcome::Safe);
        if let Some(volume) = &self.class(id).traits.local_volume
            && pod.record.is_some()
            && !matches!(removal, Removal::RolledOver)
        {
            let note = format!("it loses the data in its emptyDir volume {volume}");
            self.run.note(group, note);
        }
        let impact = if self.setup.groups[group].controller == Controller::Nobody {
            let cause = format!(
                "{}, and no controller makes another",
                self.loss_text(id, removal)
            );
            let help =
                "Run it from a Deployment or a Job; kubectl drain refuses it without --force"
                    .into();
            Some(Impact::new(Outcome::Down, Obstacle { cause, help }))
        } else if pod.phase == Phase::Ready && self.ready[group] == 1 {
            let gap = self.gap(id, removal);
            self.run.touch(group, Outcome::Gap).loss = Some(gap.clone());
            Some(gap)
        } else {
            self.leader_gap(id)
        };
        if let Some(impact) = impact {
            self.run.record(group, impact);
        }
        if let Removal::Preempted { by } = removal {
            let by = &self.setup.groups[by];
            let note = format!(
                "{} {}/{} preempts one of its pods",
                by.kind, by.namespace, by.name
            );
            self.run.note(group, note);
        }
    }

    fn loss_text(&self, id: PodId, removal: Removal) -> String {
        let node = self.pods[id]
            .node
            .map_or("its node", |node| self.node_name(node));
        let group = self.group_of(id);
        let pods = match group.scale {
            _ if group.controller == Controller::Nobody => "it",
            Some(1) => "its only pod",
            _ => "its last Ready pod",
        };
        match (removal, group.workload.map(|workload| workload.strategy)) {
            (Removal::Evicted, _) => format!("the drain of {node} evicts {pods}"),
            (Removal::Preempted { .. }, _) => {
                format!("a pod of higher priority preempts {pods} on {node}")
            }
            (
                Removal::RolledOver,
                Some(Strategy::Rolling {
                    max_unavailable, ..
                }),
            ) => {
                format!(
                    "maxUnavailable {max_unavailable} lets the rollout end {pods} before a new one is Ready"
                )
            }
            (Removal::RolledOver, _) => {
                format!("strategy Recreate ends {pods} before it starts a new one")
            }
        }
    }

    fn gap(&self, id: PodId, removal: Removal) -> Impact {
        let (group, class) = (self.group_of(id), self.class(id));
        let mut mounts = self.scheduler.shape(self.pods[id].shape).mounts.iter();
        let has_own_volume = mounts.any(|mount| mount.is_single_node || mount.is_single_pod);
        let kind = group.workload.map(|workload| workload.kind);
        let is_recreated = matches!(removal, Removal::RolledOver)
            && group
                .workload
                .is_some_and(|workload| workload.strategy == Strategy::Recreate);
        let waits_for_old_pod = has_own_volume || is_recreated || kind != Some(Kind::Deployment);
        let is_alone = group.scale.is_none_or(|scale| scale <= 1);
        let help = match removal {
            Removal::Preempted { .. } => "Add room to the cluster, or raise its priority",
            _ if group.kind == "Job" => "Let the Job finish first, if it cannot bear a restart",
            _ if (has_own_volume && kind == Some(Kind::Deployment))
                || group.is_ready_only_as_leader =>
            {
                "Only one of its pods can work at a time, so plan for the gap"
            }
            Removal::RolledOver if kind == Some(Kind::StatefulSet) && is_alone => {
                "If two copies of it may run at once, run two replicas"
            }
            Removal::RolledOver => {
                "If two copies of it may run at once, use RollingUpdate with maxUnavailable 0 and maxSurge 1"
            }
            Removal::Evicted if is_alone => {
                "If two copies of it may run at once, run two replicas with a PodDisruptionBudget of maxUnavailable 1"
            }
            Removal::Evicted if class.budgets.is_empty() => {
                "Add a PodDisruptionBudget of maxUnavailable 1"
            }
            Removal::Evicted => "Give it a PodDisruptionBudget of its own, of maxUnavailable 1",
        };
        let next = self
            .setup
            .new_shapes
            .get(&class.group)
            .and_then(|shapes| shapes.first());
        let start = self.setup.classes[*next.unwrap_or(&class.successor)]
            .traits
            .start_seconds;
        let stop = if waits_for_old_pod {
            class.traits.stop_seconds
        } else {
            0
        };
        let obstacle = Obstacle {
            cause: self.loss_text(id, removal),
            help: help.into(),
        };
        Impact {
            least_gap_seconds: Some(start + stop),
            ..Impact::new(Outcome::Gap, obstacle)
        }
    }

    /// The pod that best explains why a group lacks Ready pods: one that the play made, if any.
    pub(super) fn first_unready(&self, group: GroupId) -> Option<PodId> {
        let unready = self
            .members(group)
            .filter(|id| self.pods[*id].phase != Phase::Ready);
        unready.min_by_key(|id| self.pods[*id].record.is_some())
    }

    /// Records that a group with no Ready pod stays so, for as long as `outcome` says.
    pub(super) fn record_outage(&mut self, group: GroupId, outcome: Outcome) {
        let known = self.run.seen.get(&group).map(|seen| &seen.impact);
        if known.is_some_and(|impact| impact.outcome == Outcome::Down) {
            return;
        }
        let Some(pod) = self.first_unready(group) else {
            return;
        };
        let gap = self
            .run
            .seen
            .get(&group)
            .and_then(|seen| seen.loss.as_ref());
        let beginning = gap.map_or("it has no Ready pod", |gap| &gap.cause);
        let impact = Impact {
            least_gap_seconds: gap.and_then(|gap| gap.least_gap_seconds),
            ..self.why_not_ready(pod).after(outcome, beginning)
        };
        let seen = self.run.touch(group, outcome);
        if outcome >= seen.impact.outcome {
            seen.impact = impact;
        }
    }

    /// Records how each workload that was touched is left at the end of a play.
    pub(super) fn conclude(&mut self) {
        let mut touched: Vec<GroupId> = self.run.seen.keys().copied().collect();
        touched.sort_unstable();
        for group in touched {
            let Some(pod) = self.first_unready(group) else {
                continue;
            };
            let ready = self.ready[group];
            if ready == 0 {
                // It has been down since the step that last touched it.
                let last = self.run.seen[&group].events.last();
                self.run.step = last.map_or(self.run.step, |event| event.step);
                self.record_outage(group, Outcome::Down);
            } else if self.pods[pod].record.is_none()
                && self.run.seen[&group].impact.outcome < Outcome::Stuck
            {
                let note = format!(
                    "it ends with {} of {}: {}",
                    counted(ready, "Ready pod"),
                    self.members(group).count(),
                    self.why_not_ready(pod).cause
                );
                self.run.note(group, note);
            }
        }
    }
}
