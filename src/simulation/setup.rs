//! What stays the same through every run: the workloads, the kinds of pod that they make, and the
//! budgets, quotas and webhooks that each kind of pod answers to.

mod admitted;
mod answered;
mod budgets;
mod classes;
pub(super) mod evictions;
mod groups;
mod leaders;
mod needs;
mod pods;
pub(super) mod resources;
mod supplies;
mod uncollected;
pub(super) mod webhooks;

use super::apply::Change;
use super::cause::{Loss, WorkloadName};
use super::keelhold::Keelhold;
use super::state::{PodId, Simulation};
use crate::engine::installed::Installed;
use crate::engine::{Context, Pace};
use crate::kubernetes::{NodeId, NodeState, PodRequest, Scheduler, Shape, ShapeId};
use crate::model::{Budget, Demand, Job, Kind, Node, Owner, Quota, Resources, Webhook, Workload};
use crate::policy::Keeper;
use crate::store::{Cluster, PodRecord, Traits};
use evictions::{EvictionWebhook, EvictionWebhooks};
use jiff::Timestamp;
use leaders::{Leaders, find_leaders};
use needs::Needs;
use resources::{KnownResources, Resource};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use supplies::Supplies;

pub(super) type GroupId = usize;
pub(super) type BudgetId = usize;
pub(super) type QuotaId = usize;
pub(super) type HookId = usize;
pub(super) type ResourceId = usize;

/// What happens when one of a group's pods is deleted.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Controller {
    /// Another is made at once.
    #[default]
    Replicas,
    /// Another of the same number is made when it has ended; if `is_ordered`, once those before it are Ready.
    Numbered { is_ordered: bool },
    /// A DaemonSet's pod or a static pod: a drain leaves it.
    PerNode,
    /// An operator makes another for the same node, at once or when that is uncordoned.
    OnItsNode { waits_for_uncordon: bool },
    /// Nothing: it is a bare pod.
    Nobody,
}

impl Controller {
    /// Whether a replacement is made for the node of the pod that it replaces.
    pub fn keeps_node(self) -> bool {
        matches!(self, Self::PerNode | Self::OnItsNode { .. })
    }
}

/// A workload: the pods of one owner, or a bare pod.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub workload: Option<&'a Workload>,
    pub job: Option<&'a Job>,
    pub controller: Controller,
    /// The custom resource that owns it or its pods.
    pub custom_owner: Option<&'a Owner>,
    /// The described resource that it belongs to, and whether it is that one's operator that replaces its pods.
    pub resource: Option<ResourceId>,
    pub is_remade_by_operator: bool,
    /// The replicas that a budget expects of it. `None` if its kind has no scale.
    pub scale: Option<i64>,
    /// Its kind may have a scale, which only a budget's status shows.
    pub is_scale_unread: bool,
    /// A budget that covers some of its pods.
    pub budget: Option<&'a Budget>,
    pub is_ready_only_as_leader: bool,
    /// Its leader is known to give up its Leases when it stops.
    pub gives_up_lease: bool,
    /// The rule `eviction-gap` or one of Keelhold's gates has something to say about the evictions of its pods.
    pub concerns_keelhold: bool,
    /// What makes its outcome unknown.
    pub doubt: Option<String>,
    /// Nodes or pods that a dump left out may give its pods a place, so even a bad outcome is unknown.
    pub may_have_unseen_place: bool,
}

impl Group<'_> {
    pub fn full_name(&self) -> WorkloadName {
        WorkloadName::new(self.kind, self.namespace, self.name)
    }
}

/// One kind of pod. It has the same position as its [`Shape`] in the scheduler.
pub(super) struct PodClass<'a> {
    pub group: GroupId,
    /// The controlling reference of its pods.
    pub owner: Option<&'a Owner>,
    pub traits: Traits,
    pub demand: Demand,
    pub never_preempts: bool,
    /// The kind of pod that replaces it.
    pub successor: ShapeId,
    /// Its part in a resource that has a primary, and the kind of pod that it becomes with the other part.
    pub role: Option<(PodRole, ShapeId)>,
    pub needs: Needs,
    pub budgets: Vec<BudgetId>,
    pub charges: Vec<(QuotaId, Resources)>,
    /// The webhooks that it answers for.
    pub serves: Vec<HookId>,
    /// Those that must answer for it, the certain ones first.
    pub calls: Vec<Call>,
    /// Its eviction goes to Keelhold, which may hold it.
    pub is_judged: bool,
    pub pace: Pace,
    pub eviction_webhooks: EvictionWebhooks<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PodRole {
    Primary,
    Replica,
}

/// A request for a pod that the API server sends to a webhook.
pub(super) struct Call {
    pub request: PodRequest,
    pub hook: HookId,
    /// False if that depends on something that cannot be evaluated.
    pub is_certain: bool,
}

pub(super) struct Guarded<'a> {
    pub budget: &'a Budget,
    /// `None` if it is the user's own.
    pub keeper: Option<Keeper<'a>>,
    pub groups: BTreeSet<GroupId>,
    /// How many pods it expects, and how many must stay healthy. `None` if it cannot count, and so allows nothing.
    pub expected: i64,
    pub required: Option<i64>,
}

/// A webhook whose pods matter: it fails closed, or is an operator's.
pub(super) struct Hook<'a> {
    pub webhook: &'a Webhook,
    pub backend: Option<GroupId>,
}

/// A group that an apply changes.
#[derive(Clone)]
pub(super) struct Changed<'a> {
    pub change: &'a Change,
    pub group: GroupId,
    /// The shapes of its new pods: one, or one for each of a StatefulSet's.
    pub shapes: Vec<ShapeId>,
}

#[derive(Default)]
pub(super) struct Setup<'a> {
    pub groups: Vec<Group<'a>>,
    pub classes: Vec<PodClass<'a>>,
    pub budgets: Vec<Guarded<'a>>,
    pub quotas: Vec<&'a Quota>,
    pub hooks: Vec<Hook<'a>>,
    pub leaders: Leaders<'a>,
    pub resources: Vec<Resource<'a>>,
    pub supplies: Supplies<'a>,
    /// By namespace and name.
    pub groups_named: HashMap<(&'a str, &'a str), Vec<GroupId>>,
    pub node_named: HashMap<&'a str, NodeId>,
    pub lowest_priority: i32,
    /// When the cluster was read, and the pods that were Terminating then and may stay.
    pub read_at: Timestamp,
    pub terminating: Vec<PodId>,
    /// In an upgrade: the step that a report shows each node in, and the workloads that some order leaves with no pod.
    pub step_of_node: HashMap<NodeId, usize>,
    pub exposed: HashMap<GroupId, Loss>,
    /// The new node for each that an upgrade replaces.
    pub successor_of: HashMap<NodeId, NodeId>,
    pub changed: Vec<Changed<'a>>,
    pub unknown: Vec<String>,
    pub assumptions: Vec<String>,
}

/// A node that can join the cluster, with the DaemonSet pods of the one that it copies.
pub(super) struct Spare {
    pub node: Node,
    pub original: NodeId,
}

/// The API group of an owner that is no stored workload, and the kind, namespace and name.
type GroupKey<'a> = (&'a str, &'a str, &'a str, &'a str);

struct Builder<'a> {
    cluster: &'a Cluster,
    context: Context<'a>,
    installed: Option<Installed<'a>>,
    /// The report says once what the dump lacks, so nothing else needs to.
    is_partial_dump: bool,
    setup: Setup<'a>,
    shapes: Vec<Shape<'a>>,
    groups: HashMap<GroupKey<'a>, GroupId>,
    budgets: HashMap<(&'a str, &'a str), BudgetId>,
    quotas: HashMap<(&'a str, &'a str), QuotaId>,
    resources: KnownResources<'a>,
    eviction_webhooks: Vec<EvictionWebhook<'a>>,
    /// One running pod of each group, which shows what admission adds to its template.
    examples: BTreeMap<GroupId, &'a PodRecord>,
    /// The workloads that an apply changes.
    changed: HashSet<(Kind, &'a str, &'a str)>,
}

/// The cluster as it stands, with the spare nodes still absent and no change made yet.
pub(super) fn assemble<'a>(
    cluster: &'a Cluster,
    context: Context<'a>,
    spares: &'a [Spare],
    changes: &'a [Change],
) -> Simulation<'a> {
    let mut builder = Builder {
        cluster,
        context,
        installed: cluster.installed(),
        is_partial_dump: cluster.lack_of_dump().is_some(),
        setup: Setup::default(),
        shapes: Vec::new(),
        groups: HashMap::new(),
        budgets: HashMap::new(),
        quotas: HashMap::new(),
        resources: KnownResources::default(),
        eviction_webhooks: Vec::new(),
        examples: BTreeMap::new(),
        changed: changes.iter().map(Change::key).collect(),
    };
    builder.setup.unknown = cluster.gaps();
    builder.setup.assumptions = cluster.assumptions();
    builder.add_hooks();
    builder.find_eviction_webhooks();
    let mut nodes: Vec<&Node> = cluster.inventory.nodes().collect();
    let mut pods = builder.add_pods(&nodes);
    let setup = &builder.setup;
    let running = pods.iter().filter_map(|pod| {
        let group = &setup.groups[setup.classes[pod.shape].group];
        Some((pod.record?, group.workload))
    });
    builder.setup.leaders = find_leaders(cluster, context, running);
    let counted = pods.len();
    builder.add_terminating_pods(&nodes, &mut pods);
    for change in changes {
        builder.add_target(change);
    }
    builder.add_supplies(&nodes, spares, &pods);
    builder.find_operators();
    builder.count_budgets(&pods[..counted]);
    builder.look_for_missing_pods();
    builder.doubt_uncollected();
    let priorities = builder.shapes.iter().map(|shape| shape.priority);
    builder.setup.lowest_priority = priorities.min().unwrap_or(0);

    let keelhold = builder.keelhold();
    let csi_nodes = builder.csi_nodes(&nodes, spares);
    let first_spare = nodes.len();
    nodes.extend(spares.iter().map(|spare| &spare.node));
    builder.setup.node_named = nodes
        .iter()
        .map(|node| node.name.as_str())
        .zip(0..)
        .collect();
    let mut scheduler = Scheduler::new(nodes, builder.shapes, &cluster.inventory);
    scheduler.set_csi_nodes(csi_nodes);
    for index in 0..spares.len() {
        scheduler.set_state(first_spare + index, NodeState::Absent);
    }
    Simulation::new(cluster, builder.setup, scheduler, keelhold, pods)
}

impl<'a> Builder<'a> {
    fn keelhold(&mut self) -> Keelhold<'a> {
        let own_pods = self.installed.as_ref().and_then(|installed| {
            let Workload { kind, meta, .. } = installed.workload;
            self.groups
                .get(&("", kind.name(), &meta.namespace, &meta.name))
        });
        let judges = self.setup.classes.iter().any(|class| class.is_judged);
        if judges {
            let in_time = "Keelhold answers each eviction in time while it has a Ready pod";
            self.setup.assumptions.push(in_time.into());
        }
        let cache = judges.then(|| self.cluster.inventory.clone());
        let mut keelhold = Keelhold {
            context: self.context,
            group: own_pods.copied(),
            cache,
            memo: None,
        };
        keelhold.forget_drains();
        keelhold
    }
}
