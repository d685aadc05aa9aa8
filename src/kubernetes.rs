//! What Kubernetes does, as pure functions that the rules, the webhook and the simulation share.

mod admission;
pub mod budgets;
mod creation;
pub mod dry_run;
pub mod jobs;
mod owners;
mod pod_security;
mod remaking;
mod scheduling;

pub use admission::{
    Interception, PodOutline, PodRequest, Write, intercepts_pod, intercepts_write,
};
pub use creation::{
    Obstacle, limit_range_refusal, quota_charge, quota_refusal, quota_refusals, with_defaults,
};
pub use owners::{PodOwner, active_pods, owned_by, owns};
pub use pod_security::SecurityStandard;
pub use remaking::against_immutable;
pub use scheduling::{
    HOSTNAME, Misfit, Mount, NodeId, NodeState, Occupant, Peers, Scheduler, Shape, ShapeId,
    node_named, revision_label,
};
