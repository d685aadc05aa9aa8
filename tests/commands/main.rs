//! The commands that need no cluster, run as a user runs them.

#[path = "../support/folder.rs"]
mod folder;
#[path = "../support/mock_api/mod.rs"]
mod mock_api;
#[path = "../support/objects.rs"]
mod objects;
#[path = "../support/process.rs"]
mod process;

mod answers;
mod cases;
mod check;
mod fix;
mod folders;
mod generated;
mod placement;
mod rehearse;
mod rewriting;
mod secrets;
mod special_files;
mod surroundings;

use process::{KEELHOLD, Outcome, run};
use std::process::Command;

/// One replica and Recreate, with `type` on line 8.
const OFFENDER: &str = include_str!("../../examples/unsafe-deployment.yaml");

fn keelhold(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    run(
        Command::new(KEELHOLD)
            .args(arguments.split(' '))
            .env_remove("CLICOLOR_FORCE"),
        input.as_ref(),
    )
}

fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}
