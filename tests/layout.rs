//! The source keeps to the layout in docs/architecture.md.

use std::path::{Path, PathBuf};

/// A module imports only from those before it.
const PURE: [&str; 14] = [
    "expr",
    "model",
    "yaml",
    "pki",
    "store",
    "kubernetes",
    "analysis",
    "rules",
    "policy",
    "engine",
    "simulation",
    "progress",
    "scrub",
    "report",
];
const WITH_IO: [&str; 5] = ["manifests", "runtime", "webhook", "cluster", "cli"];
const IMPURE_WORDS: [&str; 8] = [
    "async ",
    "tokio::",
    "std::fs",
    "std::net::Tcp",
    "std::process",
    "std::thread",
    "::now()",
    "tracing::",
];

struct SourceFile {
    path: PathBuf,
    code: String,
}

fn files_of(module: &str) -> Vec<SourceFile> {
    let mut paths = vec![Path::new("src").join(module).with_extension("rs")];
    let mut folders = vec![Path::new("src").join(module)];
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                paths.push(path);
            }
        }
    }
    let read = |path: PathBuf| {
        let code = std::fs::read_to_string(&path).unwrap();
        SourceFile { path, code }
    };
    paths.into_iter().map(read).collect()
}

/// Each of these words that a module uses, with its file.
fn uses(module: &str, words: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    for file in files_of(module) {
        let used = words.iter().filter(|word| file.code.contains(*word));
        found.extend(used.map(|word| format!("{}: {word}", file.path.display())));
    }
    found
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let layers = [PURE.as_slice(), &WITH_IO].concat();
    for (position, module) in layers.iter().enumerate() {
        let below = layers[position + 1..]
            .iter()
            .map(|below| format!("crate::{below}"));
        assert_eq!(uses(module, &below.collect::<Vec<_>>()), [""; 0]);
    }
}

#[test]
fn the_pure_modules_have_no_io_thread_or_clock() {
    let words = IMPURE_WORDS.map(String::from);
    let found: Vec<String> = PURE
        .iter()
        .flat_map(|module| uses(module, &words))
        .collect();
    assert_eq!(found, [""; 0]);
}

#[test]
fn each_described_operator_has_a_folder_of_cases() {
    let names_in = |folder: &str| {
        let entries = std::fs::read_dir(folder).unwrap();
        let names = entries.map(|entry| entry.unwrap().path().file_stem().unwrap().to_owned());
        names.collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names_in("policies/owners"), names_in("tests/cases/owners"));
}
