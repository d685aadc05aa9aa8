//! The policy files that are compiled into the binary.

use super::{LoadError, LoadErrors, PolicyFile, nearest};
use include_dir::{Dir, include_dir};
use std::collections::BTreeSet;

static OWNERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/policies/owners");
static UPGRADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/policies/upgraders");

const BUILT_IN: &[(&str, &str)] = &[
    ("default", include_str!("../../policies/default.yaml")),
    (
        "eviction-webhooks",
        include_str!("../../policies/eviction-webhooks.yaml"),
    ),
    (
        "distributions",
        include_str!("../../policies/distributions.yaml"),
    ),
    (
        "profiles/storage",
        include_str!("../../policies/profiles/storage.yaml"),
    ),
    (
        "profiles/controllers",
        include_str!("../../policies/profiles/controllers.yaml"),
    ),
    (
        "profiles/traffic",
        include_str!("../../policies/profiles/traffic.yaml"),
    ),
];

/// The pack that the chart's `drains.allWorkloads` turns on.
pub const REPLACE_FIRST: &str = "replace-first";

/// Files that a user turns on by name.
const PACKS: [(&str, &str); 4] = [
    (
        REPLACE_FIRST,
        include_str!("../../policies/replace-first.yaml"),
    ),
    (
        "known-singletons",
        include_str!("../../policies/known-singletons.yaml"),
    ),
    ("rook", include_str!("../../policies/rook.yaml")),
    ("trident", include_str!("../../policies/trident.yaml")),
];

fn file((name, text): &(&str, &str)) -> PolicyFile {
    PolicyFile {
        name: format!("policies/{name}.yaml"),
        text: text.to_string(),
    }
}

/// Each with its name, less the extension.
fn files_in(
    folder: &'static Dir,
    folder_name: &str,
) -> impl Iterator<Item = (&'static str, PolicyFile)> {
    folder.files().filter_map(move |entry| {
        let file = PolicyFile {
            name: format!("policies/{folder_name}/{}", entry.path().display()),
            text: entry.contents_utf8()?.into(),
        };
        Some((entry.path().file_stem()?.to_str()?, file))
    })
}

/// The files that describe operators, each with the name of its pack.
fn owners() -> impl Iterator<Item = (&'static str, PolicyFile)> {
    files_in(&OWNERS, "owners")
}

pub(super) fn built_in() -> Vec<PolicyFile> {
    let in_folders = owners().chain(files_in(&UPGRADERS, "upgraders"));
    let in_folders = in_folders.map(|(_, file)| file);
    BUILT_IN.iter().map(file).chain(in_folders).collect()
}

pub fn pack_names() -> BTreeSet<&'static str> {
    let of_owners = owners().map(|(name, _)| name);
    of_owners.chain(PACKS.map(|(name, _)| name)).collect()
}

/// The files that these packs add.
pub(super) fn packs(names: &[String]) -> Result<Vec<PolicyFile>, LoadErrors> {
    let known = pack_names();
    if let Some(unknown) = names.iter().find(|name| !known.contains(name.as_str())) {
        let message = format!("unknown pack `{unknown}`{}", nearest(unknown, known));
        return Err(LoadErrors(vec![LoadError {
            file: "--pack".into(),
            line: 0,
            message,
        }]));
    }
    Ok(PACKS
        .iter()
        .filter(|pack| names.iter().any(|name| name == pack.0))
        .map(file)
        .collect())
}

/// The built-in files whose resources these packs guard.
pub(super) fn guarded_by(names: &[String]) -> Vec<PolicyFile> {
    let chosen = owners().filter(|(pack, _)| names.iter().any(|name| name == pack));
    chosen.map(|(_, file)| file).collect()
}
