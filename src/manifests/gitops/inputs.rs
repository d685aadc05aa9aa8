//! The deployers of the input, and the objects there that they may refer to.

use super::catalog::keys_of;
use super::deployer::{DeployerKind, Lineage};
use super::kustomize::Build;
use super::object::{self, Object, items, text};
use super::places::Places;
use super::repository::{Repository, may_hold_referent};
use crate::manifests::batches::map_side_by_side;
use crate::manifests::layout::repository_of;
use crate::manifests::render::{Tool, template_at};
use crate::manifests::surroundings::file_of_stdin;
use crate::manifests::{File, ReadOptions, paths};
use crate::report::Location;
use crate::yaml;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A plain file, a chart or an overlay.
pub struct Input<'f> {
    file: &'f File,
    pub lineage: Lineage,
    pub objects: Vec<Arc<Object>>,
    /// An overlay's objects again, each with the file that it is from.
    traced: Option<Vec<Arc<Object>>>,
    /// Only one with deployers has it.
    pub repository: Option<Arc<Repository>>,
}

/// The file by which a deployer is known to use an input: itself, or its Chart.yaml or kustomization.
pub fn main_file(file: &File) -> Option<PathBuf> {
    let of_rendering = file
        .rendering
        .as_ref()
        .map(|rendering| rendering.main_file());
    of_rendering.or(file.path.clone())
}

/// One for each file, in their order.
pub fn read<'f>(files: &'f [File], options: &ReadOptions) -> Vec<Input<'f>> {
    let input_files = Arc::new(
        files
            .iter()
            .filter_map(|file| file.path.clone())
            .collect::<HashSet<_>>(),
    );
    let given = options.paths.first().cloned().unwrap_or_default();
    let mut repositories: HashMap<PathBuf, Arc<Repository>> = HashMap::new();
    let mut first_in_folder = HashMap::new();
    let mut inputs = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let folder = folder_of(file, options);
        let objects = objects_of(file);
        let repository = objects
            .iter()
            .any(|one| DeployerKind::of(one).is_some())
            .then(|| {
                let root = root_of(&folder, &objects, options);
                let open =
                    || Repository::at(&root, &given, &options.exclude, input_files.clone()).into();
                repositories
                    .entry(root.clone())
                    .or_insert_with(open)
                    .clone()
            });
        inputs.push(Input {
            file,
            lineage: Lineage::of_input(*first_in_folder.entry(folder).or_insert(index), index),
            objects: objects.into_iter().map(Arc::new).collect(),
            traced: None,
            repository,
        });
    }
    inputs
}

fn folder_of(file: &File, options: &ReadOptions) -> PathBuf {
    let file = main_file(file).or_else(|| file_of_stdin(options));
    file.map_or_else(
        || paths::canonical(Path::new(".")),
        |file| paths::folder_of(&file),
    )
}

fn objects_of(file: &File) -> Vec<Object> {
    if !may_hold_referent(&file.text) {
        return Vec::new();
    }
    let documents = yaml::readable_documents(&file.text);
    let mut objects: Vec<_> = documents
        .flat_map(|(_, root)| object::of_document(&root))
        .collect();
    objects.retain(|object| !keys_of(object).is_empty());
    for object in &mut objects {
        object.file = match &file.rendering {
            Some(chart) if chart.tool == Tool::Helm => {
                template_at(&chart.folder, &file.text, object.offset)
            }
            _ => main_file(file),
        };
    }
    objects
}

/// Outside Git, it is the given folder or the working folder, whichever holds the paths that the deployers name.
fn root_of(folder: &Path, objects: &[Object], options: &ReadOptions) -> PathBuf {
    if let Some(root) = repository_of(folder) {
        return root.into();
    }
    let given = options.paths.iter().map(|path| paths::canonical(path));
    let around = given
        .chain([paths::canonical(Path::new("."))])
        .filter(|root| folder.starts_with(root));
    let candidates: Vec<PathBuf> = around.collect();
    let specs = objects.iter().map(|object| &object.json["spec"]);
    let named = specs.flat_map(|spec| {
        let sources = items(&spec["sources"])
            .iter()
            .chain([&spec["source"], spec]);
        sources
            .map(|source| &source["path"])
            .chain([&spec["chart"]["spec"]["chart"]])
    });
    let named: Vec<&str> = named.filter_map(text).collect();
    let holding = candidates.iter().find(|root| {
        named
            .iter()
            .any(|path| root.join(path.trim_start_matches('/')).exists())
    });
    holding
        .or(candidates.first())
        .cloned()
        .unwrap_or_else(|| folder.into())
}

impl Input<'_> {
    pub fn main_file(&self) -> Option<PathBuf> {
        main_file(self.file)
    }

    pub fn traced(&self, object: &Object) -> Option<&Arc<Object>> {
        let is_same = |one: &&Arc<Object>| {
            one.may_be(object)
                && one.namespace() == object.namespace()
                && one.group() == object.group()
        };
        self.traced.as_ref()?.iter().find(is_same)
    }

    /// It was saved from a cluster.
    pub fn is_saved(&self) -> bool {
        self.objects
            .iter()
            .any(|one| DeployerKind::of(one).is_some() && one.json["metadata"]["uid"].is_string())
    }

    /// Where one of its deployers is written.
    pub fn place_of(
        &self,
        object: &Object,
        repository: &Repository,
        places: &mut Places,
    ) -> Location {
        let Some(rendering) = &self.file.rendering else {
            let found = places
                .of(object, repository)
                .filter(|_| self.file.path.is_some());
            return found.map_or_else(
                || self.file.location(object.offset),
                |at| Location {
                    file: self.file.name.clone(),
                    ..at
                },
            );
        };
        let found = places
            .of(object, repository)
            .or_else(|| places.in_values(object, &rendering.folder, repository));
        found.unwrap_or_else(|| Location::of_file(&rendering.show(&rendering.main_file())))
    }
}

/// Builds overlays again, so that kustomize says which file each of their objects is from.
pub fn trace_overlays(inputs: &mut [Input], wanted: &[usize], options: &ReadOptions) {
    let overlay = |index: &usize| {
        let Input {
            file,
            repository,
            traced,
            ..
        } = &inputs[*index];
        let rendering = file
            .rendering
            .as_ref()
            .filter(|one| one.tool == Tool::Kustomize && traced.is_none())?;
        Some((*index, rendering.folder.clone(), repository.clone()?))
    };
    let overlays: Vec<_> = wanted.iter().filter_map(overlay).collect();
    let traced = map_side_by_side(
        &overlays,
        options.render.progress.as_ref(),
        |(_, folder, repository)| Build::of(&repository.tree, folder)?.objects(options),
    );
    for ((index, ..), objects) in overlays.iter().zip(traced) {
        let deployers = objects
            .into_iter()
            .flatten()
            .filter(|one| DeployerKind::of(one).is_some());
        inputs[*index].traced = Some(deployers.map(Arc::new).collect());
    }
}
