//! Plays a drain, an upgrade or an apply on a copy of a cluster, and says what each workload suffers.
//!
//! ```text
//! objects ──> Cluster ──> Setup ──────────> Simulation ───────────> plays ──> Rehearsal
//!             what was    what never       where each pod     each with other choices
//!             read        changes in a     is, with a         by the scheduler; a workload
//!                         play             journal to undo    gets its worst outcome
//! ```
//!
//! Time is not simulated. Controllers and the scheduler do all that they can, then the pods that
//! have started become Ready, and so on until nothing moves. What is unfinished then never finishes.

mod apply;
mod drain;
mod each_node;
mod leadership;
mod lifecycle;
mod outcome;
mod rollout;
mod runs;
mod scheduling;
mod setup;
mod state;
mod upgrade;

pub use apply::{Admission, Manifest, apply, has_default_value, last_applied, prepare, restart};
pub use drain::drain;
pub use each_node::{NodeDrain, drain_each_node};
pub use outcome::{Event, Outcome, Rehearsal, WorkloadOutcome};
pub use upgrade::{UpgradeOptions, upgrade};

/// Why a rehearsal cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no node named {name}{suggestion}")]
    NoSuchNode { name: String, suggestion: String },
    #[error("no node matches the selector")]
    EmptyPool,
}
