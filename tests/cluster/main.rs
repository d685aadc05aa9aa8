//! Scenarios on real clusters, with kubectl and helm as the clients. `tests/cluster/run` runs them.

#[path = "../support/authority.rs"]
mod authority;
#[path = "../support/objects.rs"]
mod objects;
#[path = "../support/process.rs"]
mod process;

mod harness;

mod agreement;
mod certificates;
mod faults;
mod follow;
mod gates;
mod guard;
mod handover;
mod lifecycle;
mod monitoring;
mod operators;
mod predictions;
mod restart;
