//! Which files and folders each kustomization names.
//!
//! Only kustomize builds anything. This tells an overlay from its bases, and a resource from a patch.

use super::file::File;
use super::files::Input;
use crate::yaml::{self, Node};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const RESOURCE_FIELDS: [&str; 3] = ["resources", "bases", "components"];
const PATCH_FIELDS: [&str; 2] = ["patches", "patchesStrategicMerge"];
/// These name files of settings, which may name more files.
const PLUGIN_FIELDS: [&str; 3] = ["transformers", "generators", "validators"];

/// All paths are canonical.
#[derive(Default)]
pub struct Kustomization {
    pub file: PathBuf,
    /// A component cannot be built alone.
    pub is_component: bool,
    prefix: String,
    suffix: String,
    /// The folders of the kustomizations that it includes.
    pub children: Vec<PathBuf>,
    /// The files of whole objects.
    pub resources: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
    /// Every file that it names, whatever for.
    pub inputs: BTreeSet<PathBuf>,
    /// Its own file under any spelling, and all that it names: what kustomize may open.
    pub opened: BTreeSet<PathBuf>,
    /// The folder of the charts that it renders.
    pub chart_home: Option<PathBuf>,
}

/// A file of objects, with what an overlay puts around their names.
pub struct Resource<'a> {
    pub path: &'a Path,
    pub prefix: String,
    pub suffix: String,
}

/// By canonical folder.
#[derive(Default)]
pub struct Kustomizations(BTreeMap<PathBuf, Kustomization>);

/// The kustomization file of a folder.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    files_in(folder).next()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates = FILE_NAMES.iter().map(|name| folder.join(name));
    candidates.filter(|path| path.exists() && !path.is_dir())
}

impl Kustomizations {
    /// Reads the kustomization in a canonical folder, and all that it includes.
    pub fn load(&mut self, folder: &Path) {
        let mut pending = vec![folder.to_path_buf()];
        while let Some(folder) = pending.pop() {
            if self.0.contains_key(&folder) {
                continue;
            }
            if let Some(kustomization) = Kustomization::read(&folder) {
                pending.extend(kustomization.children.iter().cloned());
                self.0.insert(folder, kustomization);
            }
        }
    }

    pub fn get(&self, folder: &Path) -> Option<&Kustomization> {
        self.0.get(folder)
    }

    pub fn all(&self) -> impl Iterator<Item = &Kustomization> {
        self.0.values()
    }

    /// The kustomization of a folder and all that it includes, the outermost first.
    pub fn included_by(&self, folder: &Path) -> Vec<&Kustomization> {
        let mut found: Vec<&Kustomization> = self.get(folder).into_iter().collect();
        let mut seen = BTreeSet::from([folder]);
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            for child in &parent.children {
                if seen.insert(child) {
                    found.extend(self.get(child));
                }
            }
            next += 1;
        }
        found
    }

    /// Those of `folders` that no other of them includes: the ones that people apply.
    pub fn overlays(&self, folders: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let mut included = BTreeSet::new();
        for folder in folders {
            let all = self.included_by(folder);
            let children: BTreeSet<_> = all.iter().flat_map(|one| &one.children).collect();
            // In a circle each includes the other. They stay, for kustomize to refuse.
            if !children.contains(folder) {
                included.extend(children);
            }
        }
        let is_overlay = |folder: &&PathBuf| {
            !included.contains(folder) && self.get(folder).is_some_and(|one| !one.is_component)
        };
        folders.iter().filter(is_overlay).cloned().collect()
    }

    /// The resource files of an overlay. A base that is included twice is listed twice.
    pub fn resources(&self, overlay: &Path) -> Vec<Resource<'_>> {
        self.resources_within(overlay, &[])
    }

    /// `outer` are the kustomizations that lead to the folder, the outermost first.
    fn resources_within(&self, folder: &Path, outer: &[&Kustomization]) -> Vec<Resource<'_>> {
        let is_new = |one: &&Kustomization| outer.iter().all(|other| other.file != one.file);
        let Some(own) = self.get(folder).filter(is_new) else {
            return Vec::new();
        };
        let layers = [outer, &[own]].concat();
        let resources = own.resources.iter().map(|path| Resource {
            path,
            prefix: layers.iter().map(|layer| &layer.prefix).join(""),
            suffix: layers.iter().rev().map(|layer| &layer.suffix).join(""),
        });
        let children = own.children.iter();
        let inner = children.flat_map(|child| self.resources_within(child, &layers));
        resources.chain(inner).collect()
    }
}

impl Kustomization {
    fn read(folder: &Path) -> Option<Self> {
        let mut kustomization = Self {
            file: file_in(folder)?,
            opened: files_in(folder).collect(),
            ..Self::default()
        };
        // What is wrong with a file that cannot be parsed is for kustomize to say.
        if let Some(root) = documents(&kustomization.file).first() {
            kustomization.fill(folder, root);
        }
        Some(kustomization)
    }

    fn fill(&mut self, folder: &Path, root: &Node) {
        self.is_component = root.text_at("kind") == Some("Component");
        self.prefix = root.text_at("namePrefix").unwrap_or_default().into();
        self.suffix = root.text_at("nameSuffix").unwrap_or_default().into();
        let named_in = |fields: &[&str]| -> Vec<PathBuf> {
            let values = fields.iter().filter_map(|field| root.at(field));
            values.flat_map(|value| paths_in(value, folder)).collect()
        };
        (self.children, self.resources) = named_in(&RESOURCE_FIELDS)
            .into_iter()
            .partition(|path| path.is_dir());
        self.patches = named_in(&PATCH_FIELDS);
        self.patches.retain(|path| path.is_file());
        self.inputs.extend(paths_in(root, folder));
        for plugin in named_in(&PLUGIN_FIELDS) {
            if plugin.is_dir() {
                self.children.push(plugin);
                continue;
            }
            for settings in documents(&plugin) {
                self.inputs.extend(paths_in(&settings, folder));
            }
        }
        self.opened.extend(self.inputs.iter().cloned());
        self.inputs.retain(|path| path.is_file());
        if root.at("helmCharts").is_some() {
            let home = root.text_at("helmGlobals.chartHome").unwrap_or("charts");
            self.chart_home = folder.join(home).canonicalize().ok();
        }
    }
}

pub(super) fn documents(path: &Path) -> Vec<Node> {
    let Ok(file) = File::decode(Input::read(path.into())) else {
        return Vec::new();
    };
    let documents = yaml::readable_documents(&file.text);
    documents.map(|(_, root)| root).collect()
}

/// Every text under `node` that is the relative path of something that exists. A generator writes `KEY=PATH`.
fn paths_in(node: &Node, folder: &Path) -> Vec<PathBuf> {
    let Some(text) = node.as_str() else {
        let children = node.children();
        return children.flat_map(|child| paths_in(child, folder)).collect();
    };
    let after_key = text.split_once('=').map(|(_, path)| path);
    [text]
        .into_iter()
        .chain(after_key)
        .filter(|path| !path.is_empty() && Path::new(path).is_relative())
        .filter_map(|path| folder.join(path).canonicalize().ok())
        .collect()
}
