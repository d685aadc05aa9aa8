//! What the tests and the benchmarks share.

pub mod authority;
pub mod case;
pub mod folder;
pub mod fuzz;
pub mod harness;
pub mod lines;
pub mod mock_api;
pub mod objects;
pub mod process;
pub mod replica;
pub mod saved;
pub mod server;

/// What only the benchmarks use.
pub mod bench {
    pub mod cluster;
    pub mod floor;
    pub mod manifests;
    pub mod measure;
    pub mod tables;
    pub mod usage;
}
