//! The commands that need no cluster, run as a user runs them.

mod answers;
mod cases;
mod check;
mod distributions;
mod fix;
mod folders;
mod generated;
mod links;
mod placement;
mod rehearse;
mod rewriting;
mod secrets;
#[path = "../decisions/seeded.rs"]
mod seeded;
mod special_files;
mod surroundings;

use process::{Outcome, keelhold_path, run};
use std::process::Command;
use test_support::{folder, mock_api, objects, process};

/// One replica and Recreate, with `type` on line 8.
const OFFENDER: &str = include_str!("../../examples/unsafe-deployment.yaml");

fn keelhold(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    run(
        Command::new(keelhold_path())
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
