//! `serve`, `audit` and `restart` against a mock API server that fails, stalls and expires.

#[path = "../support/folder.rs"]
mod folder;
#[path = "../support/mock_api/mod.rs"]
mod mock_api;
#[path = "../support/objects.rs"]
mod objects;
#[path = "../support/process.rs"]
mod process;
#[path = "../support/saved.rs"]
mod saved;
#[path = "../support/server.rs"]
mod server;

mod answers;
mod callers;
mod commands;
mod evictions;
mod installation;
mod kubeconfig;
mod leader;
mod leases;
mod probes;
mod reconcilers;
mod records;
mod rehearsed;
mod replica;
mod watches;
