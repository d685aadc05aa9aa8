//! Says, once for each cause, what was seen but not judged.

use super::file::{File, WholeObject};
use super::files::Input;
use super::render::Tool;
use crate::model::{Kind, ResourceType, counted};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const NOT_JUDGED: &str = include_str!("../../policies/not-judged.txt");
const MOST_NAMES: usize = 5;

/// The names of what was left out, by cause.
#[derive(Default)]
pub struct LeftOut(BTreeMap<Cause, BTreeSet<String>>);

/// In the order of the notes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NoRender,
    NotInstalled(Tool),
    /// An object of this kind runs workloads which are not in the manifest.
    Indirect(String),
    /// An object that only adds to what is known of workloads cannot be read.
    Unreadable,
    Patch,
    Unused,
    /// A file lies in a folder of manifests, but cannot be parsed and has no workload.
    Foreign,
}

impl Cause {
    /// What is left out, and why.
    fn words(&self) -> (&str, &str) {
        match self {
            Self::NoRender => ("folder", "left out by --no-render"),
            Self::NotInstalled(Tool::Helm) => {
                ("chart", "that only helm can render, which is not installed")
            }
            Self::NotInstalled(Tool::Kustomize) => (
                "overlay",
                "that only kustomize or kubectl can render, and neither is installed",
            ),
            Self::Indirect(kind) => (kind, "whose workloads are made in the cluster"),
            Self::Unreadable => (
                "object",
                "that cannot be read, on which findings may depend",
            ),
            Self::Patch => ("file", "with a patch, not a whole workload"),
            Self::Unused => ("file", "that no kustomization uses"),
            Self::Foreign => ("file", "with no workload, and not valid YAML"),
        }
    }
}

/// Whether objects of this type run workloads that are not in the manifest.
pub fn is_indirect(resource: &ResourceType) -> bool {
    indirect_kinds_of(resource.group_and_version().0).any(|kind| kind == resource.kind)
}

pub fn indirect_kinds_of(group: &str) -> impl Iterator<Item = &'static str> {
    let types = NOT_JUDGED.lines().filter_map(|line| line.split_once(' '));
    types.filter_map(move |(own, kind)| (own == group).then_some(kind))
}

impl LeftOut {
    pub fn add(&mut self, cause: Cause, name: &str) {
        self.0.entry(cause).or_default().insert(name.into());
    }

    pub fn append(&mut self, other: &mut Self) {
        for (cause, names) in std::mem::take(&mut other.0) {
            self.0.entry(cause).or_default().extend(names);
        }
    }

    /// Only the files with a workload or a release are worth a word.
    pub fn add_unused(&mut self, paths: &[PathBuf]) {
        for path in paths {
            let Ok(file) = File::decode(Input::read(path.clone())) else {
                continue;
            };
            let runs_pods = |object: &WholeObject| {
                let api_version = object.node.text_at("apiVersion").unwrap_or_default();
                Kind::from_name(&object.kind).is_some()
                    || is_indirect(&ResourceType::new(api_version, &object.kind))
            };
            if file.whole_objects().iter().any(runs_pods) {
                self.add(Cause::Unused, &file.name);
            }
        }
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.0.contains_key(&cause)
    }

    pub fn remove(&mut self, cause: Cause) {
        self.0.remove(&cause);
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |(cause, names): (&Cause, &BTreeSet<String>)| {
            let (noun, why) = cause.words();
            let count = counted(names.len(), noun);
            format!("not judged: {count} {why}: {}", first_few(names))
        };
        self.0.iter().map(note).collect()
    }
}

fn first_few(names: &BTreeSet<String>) -> String {
    let first = names.iter().take(MOST_NAMES).join(", ");
    match names.len().saturating_sub(MOST_NAMES) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
