//! Scenarios on real clusters, with kubectl and helm as the clients. `tests/cluster/run` runs them.

mod served_webhook;

use test_support::{authority, harness};

/// Most of these share a cluster of their own. Tests run in order of name, so the long `watch` is not left for last.
mod drains {
    mod evictions;
    mod kubectl;
    mod leases;
    mod pacing;
    mod powers;
    mod stage;
    mod watch;
}

/// Each of these starts a cluster of its own.
mod own {
    mod certificates;
    mod cordon;
    mod faults;
    mod follow;
    mod gates;
    mod handover;
    mod hasty_upgrade;
    mod lifecycle;
    mod monitoring;
    mod owners;
    mod plan;
    mod predictions;
    mod rehearsals;
    mod restart;
    mod upgrade;
}

/// These keep to their namespaces of one cluster. It starts late, and so does not idle.
mod shared {
    mod add_ons;
    mod agreement;
    mod asking;
    mod chart;
    mod gates;
    mod guard;
    mod long_names;
    mod operators;
    mod restart;
    mod webhooks;
}
