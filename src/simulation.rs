//! Simulates a drain, an upgrade or an apply on a copy of a cluster, and finds what each workload suffers.
//!
//! ```text
//! Cluster ──> Setup ─────────> Simulation ──────────> events ──> Observer ──> Rehearsal
//! what was    what never       a clock, and where     of one     outcomes     each workload's
//! read        changes in a     each pod is, with a    run        of one run   worst run
//!             run              journal to undo
//! ```
//!
//! At each moment the controllers, the scheduler and the kubelets do all that they can. The clock then jumps to
//! what is due next. What is unfinished when nothing is due never finishes.
//!
//! Kubernetes' decisions come from `kubernetes`, and Keelhold's from `engine`. None is made again here.

mod acceptance;
mod apply;
mod blockers;
pub mod cause;
pub mod clock;
mod creation;
mod drain;
mod each_node;
mod events;
mod hold;
mod keelhold;
mod lifecycle;
mod loss;
mod operator;
mod outcome;
pub mod plan;
mod pools;
mod rollout;
mod runs;
mod scheduling;
mod setup;
mod starting;
mod state;
mod terminating;
pub mod times;
mod upgrade;

pub use apply::{
    Admission, Manifest, OtherManifest, apply, has_default_value, last_applied, prepare, restart,
};
pub use cause::WorkloadName;
pub use drain::{drain, objections::to_node as objection_to_node};
pub use each_node::{NodeDrain, drain_each_node, operator_holds};
pub use events::{Event, Observer};
pub use outcome::{Action, Outcome, Rehearsal, WorkloadOutcome};
pub use pools::{Pool, Recognition, UpgraderChoice, find as find_pools};
pub use setup::webhooks::{Backend, backend_of};
pub use upgrade::{upgrade, upgrade_nodes};

/// Why a rehearsal cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no node named {name}{suggestion}")]
    NoSuchNode { name: String, suggestion: String },
    #[error("no upgrader is named {name}{suggestion}")]
    NoSuchUpgrader { name: String, suggestion: String },
    #[error("no node matches the selector")]
    EmptyPool,
}
