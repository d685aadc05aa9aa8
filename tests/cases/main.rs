//! Each YAML file in this folder, or in one below it, is a test. `test_support::case` has the format.

use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use test_support::case;

const FOLDER: &str = "tests/cases";
/// The end of the name of what a case applies.
const MANIFESTS: &str = ".new.yaml";

fn main() -> ExitCode {
    let mut files = cases_in(Path::new(FOLDER));
    assert!(!files.is_empty(), "{FOLDER} has no cases");
    files.sort();
    let trials = files.into_iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn cases_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(cases_in(&path));
        } else if !path.ends_with("main.rs") && !path.to_str().unwrap().ends_with(MANIFESTS) {
            files.push(path);
        }
    }
    files
}

fn trial(file: PathBuf) -> Trial {
    let name = file.strip_prefix(FOLDER).unwrap().with_extension("");
    Trial::test(name.display().to_string(), move || {
        case::run(&file).map_err(|error| format!("{error:#}").into())
    })
}
