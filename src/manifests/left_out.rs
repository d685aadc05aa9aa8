//! Says, once for each cause, what was seen but not judged.

use super::file::File;
use super::files::Input;
use super::render::{Rendering, Tool};
use crate::model::{Kind, ResourceType, counted};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const NOT_JUDGED: &str = include_str!("../../policies/not-judged.txt");
const MOST_NAMES: usize = 5;

type Names = BTreeSet<String>;

#[derive(Default)]
pub struct LeftOut {
    skipped: Names,
    without_tool: BTreeMap<Tool, Names>,
    /// By kind.
    indirect: BTreeMap<String, Names>,
    unreadable: Names,
    patches: Names,
    unused: Names,
    foreign: Names,
}

/// Whether objects of this type run workloads that are not in the manifest.
pub fn is_indirect(resource: &ResourceType) -> bool {
    let wanted = (resource.group_and_version().0, resource.kind.as_str());
    NOT_JUDGED
        .lines()
        .any(|line| line.split_once(' ') == Some(wanted))
}

impl LeftOut {
    pub fn add_skipped(&mut self, renderings: &[Rendering]) {
        self.skipped
            .extend(renderings.iter().map(|one| one.name.clone()));
    }

    pub fn add_without_tool(&mut self, rendering: &Rendering) {
        let names = self.without_tool.entry(rendering.tool).or_default();
        names.insert(rendering.name.clone());
    }

    pub fn add_from(&mut self, file: &File) {
        for (kind, name) in file.seen.indirect.iter().cloned() {
            self.indirect.entry(kind).or_default().insert(name);
        }
        self.unreadable.extend(file.seen.unreadable.iter().cloned());
        if file.seen.has_patch {
            self.patches.insert(file.name.clone());
        }
        if file.seen.is_foreign {
            self.foreign.insert(file.name.clone());
        }
    }

    /// Only the files with a workload are worth a word.
    pub fn add_unused(&mut self, paths: &[PathBuf]) {
        for path in paths {
            let Ok(file) = File::decode(Input::read(path.clone())) else {
                continue;
            };
            let objects = file.whole_objects();
            if objects
                .iter()
                .any(|one| Kind::from_name(&one.kind).is_some())
            {
                self.unused.insert(file.name);
            }
        }
    }

    pub fn has_skipped_folders(&self) -> bool {
        !self.skipped.is_empty()
    }

    pub fn has_patches(&self) -> bool {
        !self.patches.is_empty()
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let mut add = |names: &Names, noun: &str, why: &str| {
            if !names.is_empty() {
                let count = counted(names.len(), noun);
                notes.push(format!("not judged: {count} {why}: {}", first_few(names)));
            }
        };
        add(&self.skipped, "folder", "left out by --no-render");
        for (tool, names) in &self.without_tool {
            match tool {
                Tool::Helm => add(
                    names,
                    "chart",
                    "that only helm can render, which is not installed",
                ),
                Tool::Kustomize => add(
                    names,
                    "overlay",
                    "that only kustomize or kubectl can render, and neither is installed",
                ),
            }
        }
        for (kind, names) in &self.indirect {
            add(names, kind, "whose workloads are made in the cluster");
        }
        add(
            &self.unreadable,
            "object",
            "that cannot be read, on which findings may depend",
        );
        add(&self.patches, "file", "with a patch, not a whole workload");
        add(&self.unused, "file", "that no kustomization uses");
        add(
            &self.foreign,
            "file",
            "with no workload, and not valid YAML",
        );
        notes
    }
}

fn first_few(names: &Names) -> String {
    let first: Vec<_> = names.iter().take(MOST_NAMES).map(String::as_str).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
