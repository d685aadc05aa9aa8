//! The one model of where a pod fits.
//!
//! ```text
//! template --creation--> Shape --Scheduler--> a node, or a Misfit for each
//!          LimitRanges,         taints, room, ports, volumes,
//!          quotas               affinity, spread
//! ```

mod misfit;
mod nodes;
mod peers;
mod scheduler;
mod shape;
mod topology;

pub use misfit::Misfit;
pub use nodes::{NodeId, NodeState, node_named};
pub use peers::Peers;
pub use scheduler::{Occupant, Scheduler, ShapeId};
pub use shape::{Mount, Shape, revision_label};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
