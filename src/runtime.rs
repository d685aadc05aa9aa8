//! What a running Keelhold shares between its tasks.
//!
//! ```text
//! watches ──update──> writer thread ──snapshot of the Cache──> decisions ──> Backend
//!                          └──Changes──> work queues ──> reconcilers
//! ```
//!
//! The [`Cache`] has one writer. It publishes a snapshot after each batch of updates, and a decision
//! keeps the snapshot that it began with. So a decision never waits for the writer or for another
//! decision, and the writer never waits for a decision.
//!
//! Nothing here talks to a cluster. It reaches one through the [`Lookups`] and [`Backend`] traits,
//! and leaves [`Notice`]s for the cluster module to write as Events.

mod backend;
mod cache;
mod changes;
mod decide;
mod health;
mod inbox;
mod metrics;
mod notices;
mod problems;
mod queue;
mod reconciler;
mod state;
mod writer;

pub use backend::{Backend, CommitError, Lookups, NoCluster};
pub use cache::Cache;
pub use decide::{Decided, LookupPlan};
pub use health::{Health, Pace};
pub use metrics::Metrics;
pub use notices::{EVENT_RENEWED_AFTER, Notice};
pub use problems::ProblemKey;
pub use queue::{Backoff, Next, Queue};
pub use reconciler::{Reconciler, run_reconciler};
pub use state::State;

/// For each thread that may run CEL or read YAML, which recurse. Only the pages that are used take memory.
pub const STACK_BYTES: usize = 8 << 20;
