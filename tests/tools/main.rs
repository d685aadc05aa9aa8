//! Keelhold with the real helm, kustomize, kubectl and pre-commit. `tests/tools/run` installs those and runs this.

mod chart;
mod gitops;
mod helm;
mod integrations;
mod kustomize;
mod page;
mod pod;
mod release;

use process::{Outcome, keelhold_path};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use test_support::{folder, process};

/// One replica and Recreate, with `type` on line 8.
const OFFENDER: &str = include_str!("../../examples/unsafe-deployment.yaml");

fn programs_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect()
}

fn which(program: &str) -> PathBuf {
    let mut candidates = programs_path().into_iter().map(|bin| bin.join(program));
    let found = candidates.find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is not installed; use tests/tools/run"))
}

/// The PATH of a user who has installed Keelhold.
fn path_with_keelhold() -> OsString {
    let own = Path::new(keelhold_path()).parent().unwrap().to_path_buf();
    std::env::join_paths([vec![own], programs_path()].concat()).unwrap()
}

/// Links a program into the folder's own `bin`.
fn install(folder: &folder::Folder, program: &Path, name: &str) {
    std::fs::create_dir_all(folder.path("bin")).unwrap();
    std::os::unix::fs::symlink(program, folder.path("bin").join(name)).unwrap();
}

/// The findings of `-o json` that `text` would list, as `RULE NAME FILE:LINE`.
fn listed(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in outcome.json()["findings"].as_array().unwrap() {
        let text = |field: &str| finding[field].as_str().unwrap();
        if text("action") != "audit" {
            let (rule, name, file) = (text("rule"), text("name"), text("file"));
            lines.push(format!("{rule} {name} {file}:{}", finding["line"]));
        }
    }
    lines
}
