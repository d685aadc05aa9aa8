//! Why a workload fares as it does. `report` puts these into words.

use crate::analysis::Upkeep;
use crate::engine::NotFreed;
use crate::kubernetes::jobs::JobFailure;
use crate::kubernetes::{Obstacle, PodRequest};
use crate::model::{Amount, Duration, Kind, Name, Node, ServiceRef, Workload};
use crate::policy::upgrader::{Mark, Objection};
use crate::store::Inventory;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cause {
    /// Its pods move, and it suffers nothing.
    #[default]
    Nothing,
    /// An apply leaves its pods as they are.
    Unchanged,
    /// It loses its last Ready pod, and the next one starts.
    Gap(Loss),
    /// The same, but the next one is refused for a while.
    DelayedReturn(Loss, Blocker),
    /// It has no Ready pod, and none can start. It has no loss if it had none to begin with.
    NoReturn(Option<Loss>, Blocker),
    /// Its primary ends before it has handed over, and a replica takes over.
    Failover(Loss),
    NoController(Loss),
    JobFails(Loss, JobFailure),
    /// An apply asks for no pod, or for none on any node.
    NoPodsWanted,
    LeaseMustExpire(Leadership),
    HoldsDrain {
        node: Name,
        block: DrainBlock,
    },
    /// The same, unless an operator lets the pod go.
    MayHoldDrain {
        node: Name,
        block: DrainBlock,
        doubt: Doubt,
    },
    RolloutStalls(Stall),
    /// It is refused so often that its controller waits for longer than anyone waits for a rollout.
    RolloutBacksOff(Blocker),
    Refused(Blocker),
    /// Its upgrader ends a Ready pod that was being kept, and it has others.
    ForcedOut {
        node: Name,
        failure: Box<Failure>,
    },
    /// No run lost all of its pods, but some order of the nodes would.
    UnluckyOrder(Loss),
    /// It is no workload, but a node or an upgrader's settings.
    Halts(Halt),
    Unknown(Doubt),
}

impl Cause {
    /// What keeps a pod from coming or from going.
    pub fn blockers(&self) -> &[Blocker] {
        let blocker = match self {
            Self::DelayedReturn(_, blocker)
            | Self::NoReturn(_, blocker)
            | Self::RolloutStalls(Stall { blocker, .. })
            | Self::RolloutBacksOff(blocker)
            | Self::Refused(blocker) => Some(blocker),
            Self::HoldsDrain { block, .. } => match block {
                DrainBlock::Blocked(blocker) => Some(blocker),
                DrainBlock::Budget(budget) => budget.blocker.as_ref(),
                DrainBlock::Operator(hold) => hold.first_blocker(),
                _ => None,
            },
            _ => None,
        };
        blocker.map_or(&[], Blocker::each)
    }
}

/// A rollout that keeps a Ready pod, and goes no further.
#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    pub old_pods: i64,
    pub blocker: Blocker,
    /// The new pod lacks only room, and the strategy ends no old pod first.
    pub needs_surge: bool,
}

/// How a pod was ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    pub removal: Removal,
    pub lost: Lost,
    pub node: Name,
    /// One that covers its pods, or may come to.
    pub budget: Option<(Name, Option<Upkeep>)>,
    /// It mounts a volume that only one pod or one node can have.
    pub has_own_volume: bool,
    pub operators_help: Option<String>,
}

/// What a pod was to its workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lost {
    LastPod,
    Primary,
    /// Its description says that the resource stops working without it.
    NeededPod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Evicted,
    Preempted,
    /// Its upgrader deletes pods, and asks no budget.
    Deleted,
    /// The same, but only at the upgrader's time limit.
    Forced,
    /// It was left on a node that is restarted or removed.
    WithNode,
    /// Its controller has too many pods, or wants a new one in its place.
    ByController,
}

/// What keeps a pod from being created, from becoming Ready, or from going.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    /// The API server's or the scheduler's reason.
    Obstacle(Obstacle),
    Webhook(Box<Unanswered>),
    /// It is Ready only as leader, and another pod leads.
    Leader,
    /// This claim's volume is attached to another pod's node.
    Attached(Name),
    /// This pod, or else the one that it replaces, was not Ready to begin with.
    NeverReady(Option<Name>),
    /// This node, which it is on, is not Ready.
    LostNode(Name),
    /// This pod is still Terminating long after its grace period.
    Overdue {
        pod: Name,
        finalizer: Option<Name>,
    },
    /// This claim's volume was on the disk of a node that has been replaced or reimaged.
    VolumeLost {
        claim: Name,
        node: Name,
    },
    /// It is a DaemonSet, and selects none of the new nodes.
    NoNewNode,
    /// Its operator makes it anew only once this node is uncordoned.
    Cordoned(Name),
    NoOperator {
        name: String,
        workload: WorkloadName,
    },
    /// In the order in which the pod would meet them.
    Several(Vec<Blocker>),
}

impl Blocker {
    pub fn is_own_webhook(&self) -> bool {
        matches!(self, Self::Webhook(unanswered) if unanswered.is_own)
    }

    pub fn each(&self) -> &[Self] {
        match self {
            Self::Several(blockers) => blockers,
            only => std::slice::from_ref(only),
        }
    }
}

/// A webhook that fails closed, and has no Ready pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Unanswered {
    pub webhook: Name,
    pub service: ServiceRef,
    pub backend: Option<WorkloadName>,
    /// The request is for a pod of the backend itself.
    pub is_own: bool,
    /// `None` for the write of an apply.
    pub request: Option<PodRequest>,
    /// The request may get in just before the webhook's last pod ends.
    pub is_race: bool,
}

/// What keeps a pod on a node that is being drained.
#[derive(Clone, Debug, PartialEq)]
pub enum DrainBlock {
    Budget(Box<ClosedBudget>),
    OverlappingBudgets(Vec<(Name, Option<Upkeep>)>),
    Operator(Box<OperatorHold>),
    /// Its eviction cannot be admitted, or it does not finish terminating.
    Blocked(Blocker),
    /// Keelhold waits for a replacement.
    Keelhold,
    /// It may use all of this grace period.
    Ending(Duration),
    Objection {
        upgrader: Name,
        objection: Objection,
    },
    /// It tolerates the cordon, and the upgrader wants the node empty.
    Returns {
        upgrader: Name,
    },
    /// The upgrader waits for every system-critical pod, and this keeps one from being Ready.
    Critical {
        upgrader: Name,
        blocker: Blocker,
    },
    TooLate(Box<Failure>),
}

impl DrainBlock {
    /// What holds the pod, whether or not an upgrader has given up on it.
    pub fn root(&self) -> &Self {
        match self {
            Self::TooLate(failure) => failure.block.root(),
            other => other,
        }
    }

    pub fn budgets(&self) -> Vec<&Name> {
        match self.root() {
            Self::Budget(budget) => vec![&budget.name],
            Self::OverlappingBudgets(budgets) => budgets.iter().map(|(name, _)| name).collect(),
            Self::Operator(hold) => hold.budget.iter().map(|budget| &budget.name).collect(),
            _ => Vec::new(),
        }
    }
}

/// An upgrader that gives up on a pod, and what the pod was waiting for.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub upgrader: Name,
    pub impatience: Impatience,
    pub block: DrainBlock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Impatience {
    AnyRefusal,
    /// A refusal other than 429.
    Error,
    Limit(Duration),
}

/// What keeps an upgrader from a node or a whole pool, whatever runs there.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    /// Its settings allow it none.
    NoNodeAllowed {
        upgrader: Name,
        help: Option<String>,
    },
    /// These nodes use up all that it is allowed.
    Unavailable {
        upgrader: Name,
        nodes: Vec<Name>,
    },
    Annotated {
        upgrader: Name,
        annotation: Mark,
    },
}

/// A hold that a rule of the operator's description explains.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorHold {
    pub resource: WorkloadName,
    pub cause: Option<String>,
    pub help: Option<String>,
    pub budget: Option<ClosedBudget>,
    /// What keeps the operator from acting.
    pub blocker: Option<Blocker>,
}

impl OperatorHold {
    pub fn first_blocker(&self) -> Option<&Blocker> {
        self.blocker
            .as_ref()
            .or_else(|| self.budget.as_ref()?.blocker.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClosedBudget {
    pub name: Name,
    pub upkeep: Option<Upkeep>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    /// How many pods it selects, how many more their workloads have, and how many it expects.
    pub pods: i64,
    pub other_pods: i64,
    pub expected: i64,
    /// Every owner of its pods has a scale, without which maxUnavailable allows nothing.
    pub has_scale: bool,
    pub healthy: i64,
    /// `None` if it cannot count its pods.
    pub required: Option<i64>,
    /// A pod that would open it is on its way.
    pub is_reopening: bool,
    /// What stops the pod that would open it.
    pub blocker: Option<Blocker>,
}

/// A Lease that a pod holds or may hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Leadership {
    pub pod: Name,
    /// `None` if no Lease was seen, although the pod elects.
    pub lease: Option<Name>,
    pub is_only_candidate: bool,
    pub duration: Duration,
    /// Whether Keelhold frees the Lease, if it runs when the pod ends.
    pub release: Result<(), NotFreed>,
}

/// What else a workload's owner should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    ReplacedFirst,
    NotReplacedFirst(NoReplacement),
    /// Its pod went although the pods that had been moved were not back.
    PacingExpired,
    SwitchedOver,
    Migrated,
    /// In the words of its description.
    OfOperator(String),
    LeaseGivenUp,
    LeaseFreed,
    LosesLocalData {
        volume: Name,
    },
    PreemptedBy(WorkloadName),
    KeepsOldTemplate {
        is_paused: bool,
    },
    EndsShort {
        ready: i64,
        wanted: i64,
        blocker: Blocker,
    },
    /// It ends with no Ready pod, and its resource works without one.
    Dispensed {
        resource: WorkloadName,
        blocker: Blocker,
    },
    BacksOff(Blocker),
    /// These four name the upgrader. It does not begin on the pod's node.
    PassedOver(Name),
    /// It waits for the Job to finish.
    Awaited(Name),
    /// It does not wait for the end of the pod's grace period.
    CutShort(Name),
    GivenUp {
        upgrader: Name,
        after: Duration,
    },
    ForcedOut(Box<Failure>),
    /// Something unknown, beside an outcome that is worse.
    Doubt(Doubt),
    /// What happens to it by what is known, beside `unknown`.
    AsFarAsKnown(Box<Cause>),
    /// What happens to it at best, beside a worse outcome that only may.
    AtBest(Box<Cause>),
}

/// Why a Keelhold that judges evictions starts no replacement for a pod.
#[derive(Clone, Debug, PartialEq)]
pub enum NoReplacement {
    NoEntry,
    NoReadyPod,
    NotEnforced,
    /// The warning that the drainer would get.
    Declined(String),
}

/// What could decide a workload's outcome, and is not known.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// What the cluster lacks or has that is not modelled, in the words of whoever read it.
    AsRead(String),
    Finalizer(Name),
    /// The operator of this kind keeps a budget.
    UndescribedOperator(Name),
    OperatorNotFound(String),
    /// In the words of its description.
    OfOperator {
        cause: String,
        help: Option<String>,
    },
    /// This one is sent its evictions.
    Webhook(Name),
    RoomOnNode(Name),
    Gate(Name),
    MoreReplicasThan(i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    pub namespace: Name,
    pub name: Name,
    pub kind: Name,
}

impl WorkloadName {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            kind: kind.into(),
        }
    }

    pub fn of(Workload { kind, meta, .. }: &Workload) -> Self {
        Self::new(kind.name(), &meta.namespace, &meta.name)
    }

    pub fn of_node(node: &Node) -> Self {
        Self::new("Node", "", &node.name)
    }

    pub fn find_in<'a>(&self, inventory: &'a Inventory) -> Option<&'a Arc<Workload>> {
        inventory.workload(Kind::from_name(&self.kind)?, &self.namespace, &self.name)
    }
}
