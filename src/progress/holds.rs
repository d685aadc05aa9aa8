//! What keeps a pod on a node that is being drained. Each party that can is asked in turn.

mod budgets;
mod ending;
mod keelhold;
mod loosening;
mod objections;
mod operators;
mod volumes;
mod webhooks;

pub use budgets::BudgetHold;

use super::forecast::Forecast;
use super::nodes::Closure;
use super::outages::{Outages, workload_of};
use super::outlook::Outlook;
use super::remedy::{PodLoss, Remedy};
use super::seen::{Seen, SeenPod};
use super::trouble::Lack;
use crate::engine::Context;
use crate::kubernetes::PodRequest;
use crate::model::{Duration, Name, Node, ServiceRef, Source, Webhook};
use crate::policy::Upgrader;
use crate::policy::upgrader::{Objection, PodRemoval};
use crate::rules::RuleId;
use crate::simulation::WorkloadName;
use crate::simulation::cause::{Halt, OperatorHold};
use jiff::Timestamp;

/// Every upgrader asks more often than this, so a pod that stays for longer is being refused.
const EVICTED_WITHIN: Duration = Duration::seconds(15);

pub struct Hold {
    /// The pod. For a volume that no pod waits for it is the claim, and for an objection to the node that node.
    pub subject: WorkloadName,
    pub cause: Cause,
    pub outlook: Outlook,
    /// The least harmful first. Each frees the drain of this hold.
    pub remedies: Vec<Remedy>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Budget(Box<BudgetHold>),
    OverlappingBudgets(Vec<Name>),
    Operator(Box<OperatorHold>),
    /// The operator of this resource is expected to let the pod go.
    AwaitsOperator(WorkloadName),
    Finalizers(Vec<Name>),
    Grace(Duration),
    LostNode(Name),
    /// With the kubelet's message, if it gives one.
    NotEnding(Option<String>),
    WebhookDown {
        webhook: Name,
        service: ServiceRef,
        request: PodRequest,
        backend: Option<Box<Lack>>,
    },
    /// It is sent the eviction, and nothing else explains why the pod stays.
    WebhookRefuses(Name),
    /// Nothing explains why it stays, but objects of this type could and were not read.
    Unread(Source),
    Objection {
        upgrader: Name,
        objection: Objection,
    },
    NodeObjection(Halt),
    Returns {
        upgrader: Name,
    },
    Attached {
        volume: Name,
        driver: Name,
        error: Option<String>,
        is_node_lost: bool,
    },
    Keelhold {
        rule: RuleId,
        message: String,
        awaited: Option<Box<Lack>>,
    },
}

/// One look at the cluster.
pub struct Inquiry<'a> {
    pub seen: &'a Seen,
    pub context: Context<'a>,
    pub now: Timestamp,
    pub outages: &'a Outages,
    pub forecast: Option<&'a Forecast>,
    /// The entries through which an installed Keelhold is sent evictions.
    pub keelhold_entries: &'a [Webhook],
    /// Some upgrader here adds a node for pods that fit nowhere.
    pub may_get_new_nodes: bool,
}

/// One node's drain.
pub struct Drain<'a> {
    pub node: &'a Node,
    pub upgrader: &'a Upgrader,
    /// `None` while the upgrader has not begun on the node.
    pub closure: Option<&'a Closure>,
    pub deadline: Option<Timestamp>,
    /// Those that have to leave, by namespace and name.
    pub pods: Vec<&'a SeenPod>,
}

impl Cause {
    /// Whether it may rest on nothing but the pod's staying.
    pub(super) fn is_inferred(&self) -> bool {
        matches!(
            self,
            Self::WebhookRefuses(_)
                | Self::Unread(_)
                | Self::AwaitsOperator(_)
                | Self::Keelhold {
                    rule: RuleId::Gate,
                    ..
                }
        )
    }
}

impl Hold {
    fn of(pod: &SeenPod, cause: Cause, outlook: Outlook, remedies: Vec<Remedy>) -> Self {
        let meta = &pod.pod.meta;
        Self {
            subject: WorkloadName::new(Source::Pods.kind(), &meta.namespace, &meta.name),
            cause,
            outlook,
            remedies,
        }
    }
}

impl Drain<'_> {
    /// Whether waiting is not enough.
    fn needs_remedy(&self, outlook: Outlook) -> bool {
        let times = outlook.time().zip(self.deadline);
        !outlook.clears() || times.is_some_and(|(clears, deadline)| clears > deadline)
    }

    /// For how long the pod has stayed with nothing to hold it.
    pub fn unexplained_stay(&self, pod: &SeenPod, now: Timestamp) -> Duration {
        let since = self.closure.map(|closure| {
            let held = closure.last_held.get(&pod.pod.meta.uid).copied();
            let began = closure.first_eviction;
            closure.since.max(held.max(began).unwrap_or_default())
        });
        Duration::between(since.unwrap_or(now), now)
    }
}

impl<'a> Inquiry<'a> {
    pub fn holds_on(&self, drain: &Drain<'a>) -> Vec<Hold> {
        let mut holds = Vec::from_iter(self.objection_to_node(drain));
        for pod in &drain.pods {
            holds.extend(self.holds_of(pod, drain));
        }
        holds
    }

    fn holds_of(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Vec<Hold> {
        if pod.pod.meta.is_terminating() {
            return Vec::from_iter(self.ending_hold(pod, drain));
        }
        let mut holds = Vec::from_iter(self.objection_to_pod(pod, drain));
        if drain.closure.is_none() {
            // An upgrader that will force begins in spite of budgets.
            let minds_budgets = drain.upgrader.forces_after().is_none()
                && drain
                    .upgrader
                    .passes_over
                    .contains(&Objection::ClosedBudget);
            holds.extend(
                minds_budgets
                    .then(|| self.budget_hold(pod, drain))
                    .flatten(),
            );
        } else if drain.upgrader.removes_pods == PodRemoval::Evict {
            holds.extend(self.refusals_of_eviction(pod, drain));
        }
        if holds.is_empty() {
            holds.extend(self.return_to_node(pod, drain));
        }
        holds
    }

    fn refusals_of_eviction(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Vec<Hold> {
        let keelhold = self.keelholds_hold(pod, drain);
        // The replacement that Keelhold starts is what opens the budget.
        let budget = self
            .budget_hold(pod, drain)
            .filter(|_| !self.is_replaced_first(pod, drain));
        let budget = self.with_operator(pod, drain, budget);
        let webhook = self.unanswered_eviction(pod, drain, budget.is_some());
        let mut holds: Vec<Hold> = [webhook, keelhold, budget].into_iter().flatten().collect();
        if holds.is_empty() {
            holds.extend(self.inferred_hold(pod, drain));
        }
        holds
    }

    fn inferred_hold(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        if drain.unexplained_stay(pod, self.now) < EVICTED_WITHIN {
            return None;
        }
        self.suspected_refusal(pod, drain).or_else(|| {
            let mut deciding = [Source::Budgets].into_iter().chain(Source::WEBHOOKS);
            let unread = deciding.find(|source| !self.seen.cluster.has_all(*source))?;
            let remedies = Vec::from_iter(self.deletion_of(&[pod]));
            Some(Hold::of(
                pod,
                Cause::Unread(unread),
                Outlook::Stays,
                remedies,
            ))
        })
    }

    pub(super) fn is_lost(&self, node: &str) -> bool {
        let node = self.seen.cluster.inventory.node(node);
        node.is_some_and(|node| !node.is_ready)
    }

    /// The pods share a namespace and a node.
    fn deletion_of(&self, pods: &[&SeenPod]) -> Option<Remedy> {
        let first = *pods.first()?;
        let serving = pods.iter().filter(|pod| pod.is_serving()).count();
        let workload = workload_of(first, self.context.view, &self.context.policies.owners);
        let is_bare = |pod: &&SeenPod| pod.pod.meta.controller().is_none();
        let loss = match (self.protected_resource(first), workload) {
            (Some(resource), _) => PodLoss::Overrules(resource),
            _ if pods.iter().any(is_bare) => PodLoss::ForGood,
            _ if serving == 0 => PodLoss::Nothing,
            (None, workload) => {
                let all = workload.map_or(0, |workload| self.outages.serving(&workload));
                PodLoss::Leaves(all.saturating_sub(serving))
            }
        };
        Some(Remedy::DeletePods {
            namespace: first.pod.meta.namespace.clone(),
            names: pods.iter().map(|pod| pod.pod.meta.name.clone()).collect(),
            loss,
            is_forced: self.is_lost(&first.pod.node),
        })
    }
}
