//! Tells the files that lie in a dump's folder from all others. The user may name that folder, one above it, or a part.

use super::parts::{
    BUNDLE_RESOURCES, CLUSTER_INFO_SIGN, GATHERED_CLUSTER, GATHERED_NAMESPACES, Part, Tool, stem_of,
};
use crate::manifests::files::Found;
use crate::manifests::{opening, paths};
use crate::model::Source;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

pub struct DumpFolder {
    /// As the user would write it.
    pub name: String,
    /// In the order in which to read them.
    pub(super) parts: Vec<(Part, Found)>,
}

/// The top of a must-gather or a support bundle.
#[derive(Clone, Copy)]
struct Top {
    tool: Tool,
    /// The tool made this folder. Otherwise someone copied the objects' folders here, perhaps among manifests.
    is_tools_own: bool,
}

/// Remembers what each folder is.
#[derive(Default)]
struct Search {
    tops: HashMap<PathBuf, Option<Top>>,
}

impl DumpFolder {
    pub fn file_count(&self) -> usize {
        self.parts.len()
    }
}

/// The dumps that some of these files lie in, and the other files.
pub fn find(files: Vec<Found>) -> (Vec<DumpFolder>, Vec<Found>) {
    let (mut search, mut dumps, mut others) = (Search::default(), BTreeMap::new(), Vec::new());
    for file in files {
        let place = match opening::is_stream(&file.path) {
            true => None,
            false => search.place_of(&file.path),
        };
        let Some((top, part)) = place else {
            others.push(file);
            continue;
        };
        let dump = dumps.entry(top).or_insert_with_key(|top| DumpFolder {
            name: paths::shown(top, &file.path),
            parts: Vec::new(),
        });
        dump.parts.extend(part.map(|part| (part, file)));
    }
    for dump in dumps.values_mut() {
        dump.parts.sort_by_key(|(part, _)| part.extent);
    }
    (dumps.into_values().collect(), others)
}

impl Search {
    /// The top of the dump that a file lies in, and what it is there if it holds objects.
    fn place_of(&mut self, file: &Path) -> Option<(PathBuf, Option<Part>)> {
        let file = paths::folder_of(file).join(file.file_name()?);
        let mut place = None;
        // A must-gather has a folder for each of its images, and they are one dump.
        for folder in file.ancestors().skip(1) {
            let top = self.tops.entry(folder.into());
            let Some(top) = *top.or_insert_with(|| top_at(folder)) else {
                continue;
            };
            let steps = steps_from(folder, &file);
            let is_among_objects = steps.first().is_some_and(|first| {
                [BUNDLE_RESOURCES, GATHERED_CLUSTER, GATHERED_NAMESPACES].contains(first)
            });
            if top.is_tools_own || is_among_objects {
                let inner_part = place.and_then(|(_, part)| part);
                let part = inner_part.or_else(|| Part::at(top.tool, &steps));
                place = Some((folder.to_path_buf(), part));
            }
        }
        place.or_else(|| place_in_cluster_info(&file))
    }
}

fn steps_from<'a>(top: &Path, file: &'a Path) -> Vec<&'a str> {
    let steps = file.iter().skip(top.iter().count());
    steps.map(|step| step.to_str().unwrap_or("")).collect()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// GitOps repositories have folders of the same names, so each tool is known by a file that only it writes.
fn top_at(folder: &Path) -> Option<Top> {
    let has = |path: &str| folder.join(path).exists();
    let resources = folder.join(BUNDLE_RESOURCES);
    if resources.join("nodes.json").exists() || resources.join("auth-cani-list").exists() {
        return Some(Top {
            tool: Tool::SupportBundle,
            is_tools_own: has("version.yaml") || has("cluster-info"),
        });
    }
    let is_stamped = has("timestamp");
    let is_gathered = has_gathered_objects(folder)
        || (is_stamped && subfolders(folder).any(|image| has_gathered_objects(&image)));
    is_gathered.then_some(Top {
        tool: Tool::MustGather,
        is_tools_own: is_stamped,
    })
}

fn has_gathered_objects(folder: &Path) -> bool {
    let mut namespaces = subfolders(&folder.join(GATHERED_NAMESPACES));
    folder.join(GATHERED_CLUSTER).join("core/nodes").is_dir()
        || namespaces.any(|namespace| namespace.join("core/pods.yaml").exists())
}

/// kubectl writes into any folder, so only the nodes' file and the namespaces' folders are the dump's.
fn place_in_cluster_info(file: &Path) -> Option<(PathBuf, Option<Part>)> {
    let is_namespace = |folder: &Path| {
        let has = |stem, extension| folder.join(stem).with_extension(extension).exists();
        let has_both = |extension| has(CLUSTER_INFO_SIGN, extension) && has("events", extension);
        has_both("json") || has_both("yaml")
    };
    let (folder, name) = (file.parent()?, file.file_name()?.to_str()?);
    let top = if is_namespace(folder) {
        folder.parent()?
    } else if stem_of(name) == Some(Source::Nodes.plural())
        && subfolders(folder).any(|below| is_namespace(&below))
    {
        folder
    } else {
        return None;
    };
    let part = Part::at(Tool::ClusterInfo, &steps_from(top, file));
    Some((top.into(), part))
}
