//! The policy files that are compiled into the binary.

use super::{LoadError, LoadErrors, PolicyFile, nearest};
use include_dir::{Dir, include_dir};

static OWNERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/policies/owners");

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

/// Files that a user turns on by name.
pub const PACKS: [(&str, &str); 3] = [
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

pub(super) fn built_in() -> Vec<PolicyFile> {
    let owners = OWNERS.files().filter_map(|owner| {
        Some(PolicyFile {
            name: format!("policies/owners/{}", owner.path().display()),
            text: owner.contents_utf8()?.into(),
        })
    });
    BUILT_IN.iter().map(file).chain(owners).collect()
}

pub(super) fn packs(names: &[String]) -> Result<Vec<PolicyFile>, LoadErrors> {
    let known = PACKS.map(|(name, _)| name);
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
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
