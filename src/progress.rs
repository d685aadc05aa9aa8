//! Follows a real upgrade: how far each node is, what holds it, and what is down.
//!
//! ```text
//! watches ──> Seen ─────────> Upgrade ─────────────────> Progress
//!             the cluster     what has become of each    each node's state and holds,
//!             as it is now    node and workload so far   with their roots and remedies
//!                               │            ^
//!                               └> Forecast ─┘  a rehearsal of the remaining nodes, on a copy
//! ```
//!
//! A change costs the same in a cluster of any size. A survey looks only at the pods of closed nodes, and at those
//! that they wait for.

mod forecast;
mod holds;
mod nodes;
mod outages;
mod outlook;
mod pools;
mod remedy;
mod room;
mod seen;
mod survey;
mod trouble;
mod upgrade;

pub use forecast::Forecast;
pub use holds::{BudgetHold, Cause, Hold};
pub use outages::{Beginning, Gap, Outage};
pub use outlook::Outlook;
pub use remedy::{BudgetTerms, PodLoss, Remedy};
pub use seen::{Feed, Seen, Unwatched, Update};
pub use survey::{Deadline, NodeProgress, Progress, Remark, State};
pub use trouble::{Lack, Trouble};
pub use upgrade::{Rules, Scope, Upgrade};
