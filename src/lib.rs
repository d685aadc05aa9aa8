//! Keelhold keeps Kubernetes controllers running through upgrades.
//!
//! The product's interface is its command line. The library offers that and nothing else.

// Each module imports only from those above it.
mod expr;
mod model;
mod pki;
mod yaml;

mod store;

mod kubernetes;

mod analysis;

mod rules;

mod policy;

mod engine;

mod simulation;

mod progress;

mod scrub;

mod report;

mod manifests;

mod runtime;

mod webhook;

mod cluster;

mod cli;

#[cfg(not(without_internals))]
#[doc(hidden)]
pub mod internals;

/// Runs the `keelhold` command with this process's arguments.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
