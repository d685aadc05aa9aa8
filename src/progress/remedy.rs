//! What frees a drain. `report` writes each as a command, and says what it costs.

use crate::model::{Amount, Name, Source};
use crate::simulation::WorkloadName;
use crate::store::Key;

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// It has room for this pod, which opens the budget.
    Uncordon {
        node: Name,
        pod: Name,
    },
    Scale {
        workload: WorkloadName,
        from: i64,
        to: i64,
    },
    LoosenBudget {
        budget: Key,
        from: BudgetTerms,
        to: BudgetTerms,
        /// How many Ready pods it then keeps.
        keeps: i64,
    },
    DeleteBudgets {
        namespace: Name,
        names: Vec<Name>,
        kept: Name,
    },
    DeletePods {
        namespace: Name,
        names: Vec<Name>,
        loss: PodLoss,
        /// Their node does not answer, so nothing would confirm that they have ended.
        is_forced: bool,
    },
    /// Takes a Terminating pod out of the API. `is_forced` does not wait for its kubelet.
    ReleasePod {
        pod: Key,
        finalizers: Vec<Name>,
        is_forced: bool,
    },
    MarkOutOfService(Name),
    FailOpen {
        source: Source,
        configuration: Name,
        webhook: Name,
    },
    RemoveAnnotation {
        object: WorkloadName,
        key: Name,
    },
    KeepOffNode {
        workload: WorkloadName,
        node: Name,
    },
    DropAttachment(Name),
    /// The command that Keelhold's refusal offers.
    EndHold(String),
    Drain {
        node: Name,
        /// kubectl evicts nothing from a node that has such pods, unless it is forced.
        bare_pods: Vec<Name>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BudgetTerms {
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
}

/// What is lost with pods that are deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum PodLoss {
    /// They are not Ready.
    Nothing,
    /// Their workload keeps this many Ready pods.
    Leaves(usize),
    /// No controller makes another.
    ForGood,
    /// The operator of this resource keeps them for the sake of its data.
    Overrules(WorkloadName),
}
