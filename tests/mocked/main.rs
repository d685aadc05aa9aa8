//! `serve`, `audit`, `restart` and `watch` against a mock API server that fails, stalls and expires.
//! The work queue, health and lists are also tested on their own.

mod answers;
mod asking;
mod callers;
mod commands;
mod evictions;
mod health;
mod installation;
mod kubeconfig;
mod leader;
mod leases;
mod lists;
mod packs;
mod probes;
mod queue;
mod reconcilers;
mod records;
mod rehearsed;
mod upgrades;
mod watches;

use test_support::{folder, mock_api, objects, process, replica, saved};
