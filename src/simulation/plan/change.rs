//! The changes that a plan can try.

use super::switches::Switch;
use crate::model::{Manager, Name, ResourceType, Selector};
use crate::simulation::WorkloadName;

/// One kind of change, and so one entry of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Remedy {
    /// Some of the chart's values.
    Keelhold,
    WebhookExclusion,
    SecondInstance,
    SingleBudget,
    SecondReplica,
    NewBudget,
    LooserBudget,
    /// A budget lets a workload's only pod go, which trades a hold for a gap.
    YieldingBudget,
    SpareNodes,
    SurgeFirst,
    OldPodFirst,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    TurnOn(Switch),
    /// For each pool.
    SpareNodes(usize),
    Edit(Box<Edit>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub object: WorkloadName,
    /// `None` if the object itself can be edited.
    pub manager: Option<Manager>,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    TwoReplicas,
    /// Of a custom resource that has a primary, whose pods are those of `workload`.
    TwoInstances {
        resource: ResourceType,
        field: String,
        workload: WorkloadName,
    },
    /// A budget of maxUnavailable 1, which does not exist yet.
    NewBudget {
        selector: Selector,
        workload: WorkloadName,
    },
    MaxUnavailableOne,
    /// A budget goes, and this one guards its pods.
    ReplacedBy(Name),
    /// One webhook of a configuration gets a selector that leaves out this namespace.
    LeavesOut {
        webhook: Name,
        namespace: Name,
        selector: Selector,
    },
    RollingUpdate {
        max_surge: u32,
        max_unavailable: u32,
    },
}

/// Changes that go together, and the workloads that they are meant to mend.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Proposal {
    pub remedy: Remedy,
    pub changes: Vec<Change>,
    pub subjects: Vec<WorkloadName>,
}
