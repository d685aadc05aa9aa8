//! What is known about a cluster.
//!
//! ```text
//! watches, a list or files ──> Inventory ──┐
//! changes over time ─────────> History ────┼──> View ──> a decision
//! the API server ────────────> Present ────┘      │
//!        ^────────────── Lookup ──────────────────┘
//! ```
//!
//! The [`Inventory`] holds a summary of each object, and the [`History`] what happened to
//! workloads earlier. A decision reads both through a [`View`]. When it needs something that is not
//! cached, the view notes a [`Lookup`]; the caller fetches the answer and decides again.

mod cluster;
mod departed;
mod history;
mod index;
mod inventory;
pub mod left_out;
mod lookup;
mod memo;
mod view;

#[cfg(not(without_internals))]
pub use cluster::POD_FIELDS;
pub use cluster::answers::{
    Admitted, Answers, Asked, MakerKey, PodAnswer, Refusal, Reply, SavedAnswer,
};
pub use cluster::{
    Cluster, ConfigId, ConfigKeys, Contents, Dump, Entry, JOB_FINALIZER, Key, PodRecord,
    PriorityClass, ReadError, Resolution, ResourceNeed, Traits, configs_referred_by_key_in,
    keys_of, names_of, plural_of, unmodelled_fields,
};
pub use departed::{Departed, Departure};
pub use history::{History, NamespaceRecords, Observation, Record};
pub use inventory::{Inventory, Origin};
pub use lookup::{Answer, Fact, Fetched, Lookup, Present, ProbeReading, Revision, template_digest};
pub use memo::Memo;
pub use view::View;
