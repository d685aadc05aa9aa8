//! Sorts the given paths into plain files, and charts and overlays to render.

use super::files::Found;
use super::kustomization::{self, Kustomizations};
use super::paths::{self, Exclusions};
use super::render::{Rendering, Tool};
use super::{files, opening};
use crate::report::{Location, Problem};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// How many levels down a search of the surroundings goes, outside a Git repository.
pub const NEARBY_DEPTH: usize = 3;

#[derive(Default)]
pub struct Layout {
    pub files: Vec<Found>,
    pub renderings: Vec<Rendering>,
    /// Files under a kustomization's folder that no overlay uses.
    pub unused: Vec<PathBuf>,
    pub kustomizations: Kustomizations,
    pub problems: Vec<Problem>,
    pub has_excluded: bool,
}

struct Search<'a> {
    exclusions: &'a Exclusions,
    layout: Layout,
    seen: HashSet<PathBuf>,
    /// Each canonical folder, with the path that led to it.
    charts: BTreeMap<PathBuf, PathBuf>,
    kustomized: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    pub fn of(paths: &[PathBuf], exclusions: &Exclusions) -> Self {
        let mut search = Search {
            exclusions,
            layout: Self::default(),
            seen: HashSet::new(),
            charts: BTreeMap::new(),
            kustomized: BTreeMap::new(),
        };
        for path in paths {
            search.add_argument(path);
        }
        search.finish()
    }
}

impl Search<'_> {
    fn add_argument(&mut self, path: &Path) {
        if self.is_excluded(path) {
            return;
        }
        // Where standard input comes from says nothing of what it is part of.
        let canonical = if opening::is_stdin(path) {
            "-".into()
        } else {
            paths::canonical(path)
        };
        if let Some(chart) = chart_of_part(&canonical) {
            self.charts.insert(chart.into(), path.into());
        } else if path.is_dir() {
            self.walk(path, false);
        } else if let Some(folder) = self.kustomization_of_part(&canonical) {
            self.kustomized.insert(folder.into(), path.into());
        } else if self.seen.insert(canonical) {
            self.layout.files.push(Found {
                path: path.into(),
                is_named: true,
            });
        }
    }

    fn is_excluded(&mut self, path: &Path) -> bool {
        let is_excluded = self.exclusions.cover(path);
        self.layout.has_excluded |= is_excluded;
        is_excluded
    }

    /// The folder of the kustomization that a file is, or that names it as something other than a resource.
    fn kustomization_of_part<'p>(&mut self, file: &'p Path) -> Option<&'p Path> {
        if file.is_relative() {
            return None;
        }
        let kustomizations = &mut self.layout.kustomizations;
        file.ancestors().skip(1).find(|folder| {
            kustomizations.load(folder);
            kustomizations.get(folder).is_some_and(|found| {
                let is_resource = found.resources.iter().any(|resource| resource == file);
                found.file == file || (found.inputs.contains(file) && !is_resource)
            })
        })
    }

    fn walk(&mut self, folder: &Path, is_under_kustomization: bool) {
        let canonical = paths::canonical(folder);
        // Links can lead in circles.
        if !self.seen.insert(canonical.clone()) {
            return;
        }
        if is_chart(folder) {
            self.charts.insert(canonical, folder.into());
            return;
        }
        let is_kustomization = kustomization::file_in(folder).is_some();
        if is_kustomization {
            self.layout.kustomizations.load(&canonical);
            self.kustomized.insert(canonical, folder.into());
        }
        match files::entries(folder) {
            Ok(entries) => {
                for entry in entries {
                    self.add_entry(entry, is_under_kustomization || is_kustomization);
                }
            }
            Err(error) => self.layout.problems.push(Problem {
                location: Location::of_file(&folder.display().to_string()),
                message: format!("it cannot be read: {error}"),
            }),
        }
    }

    fn add_entry(&mut self, path: PathBuf, is_under_kustomization: bool) {
        if self.is_excluded(&path) {
            return;
        }
        if path.is_dir() {
            self.walk(&path, is_under_kustomization);
        } else if is_under_kustomization {
            self.layout.unused.push(path);
        } else if self.seen.insert(paths::canonical(&path)) {
            self.layout.files.push(Found {
                path,
                is_named: false,
            });
        }
    }

    /// Takes out of the plain files and the charts whatever an overlay renders.
    fn finish(self) -> Layout {
        let mut layout = self.layout;
        let kustomizations = &layout.kustomizations;
        let overlays = kustomizations.overlays(&self.kustomized.keys().cloned().collect());
        let parts: Vec<_> = overlays
            .iter()
            .flat_map(|overlay| kustomizations.included_by(overlay))
            .collect();
        let used: HashSet<&PathBuf> = parts.iter().flat_map(|part| &part.inputs).collect();
        let is_used = |path: &Path| used.contains(&paths::canonical(path));
        layout.files.retain(|file| !is_used(&file.path));
        layout
            .unused
            .retain(|path| !is_used(path) && !self.seen.contains(&paths::canonical(path)));
        let chart_homes: Vec<_> = parts.iter().flat_map(|part| &part.chart_home).collect();
        for (folder, given) in self.charts {
            let is_in_overlay = chart_homes.iter().any(|home| folder.starts_with(home));
            if !is_in_overlay && !is_library_chart(&folder) {
                let chart = Rendering::new(Tool::Helm, &folder, &given);
                layout.renderings.push(chart);
            }
        }
        for folder in overlays {
            let overlay = Rendering::new(Tool::Kustomize, &folder, &self.kustomized[&folder]);
            layout.renderings.push(overlay);
        }
        layout
    }
}

pub fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

/// A library chart renders nothing, and helm refuses to try.
fn is_library_chart(folder: &Path) -> bool {
    let documents = kustomization::documents(&folder.join("Chart.yaml"));
    documents.first().and_then(|chart| chart.text_at("type")) == Some("library")
}

/// The chart that a canonical path is a template, the values or the Chart.yaml of.
fn chart_of_part(path: &Path) -> Option<&Path> {
    path.ancestors().find_map(|part| {
        let name = part.file_name()?.to_str()?;
        let folder = part.parent()?;
        let is_part = matches!(name, "templates" | "Chart.yaml" | "values.yaml");
        (is_part && is_chart(folder)).then_some(folder)
    })
}

/// The root of the Git repository that a canonical folder is in.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// The folders of the kustomizations that could include the one in `folder`: those in its Git repository, or else nearby.
pub fn kustomizations_around(folders: &BTreeSet<&Path>) -> BTreeSet<PathBuf> {
    let mut starts = BTreeMap::new();
    for folder in folders {
        match repository_of(folder) {
            Some(repository) => starts.insert(repository, usize::MAX),
            None => starts.insert(folder.parent().unwrap_or(folder), NEARBY_DEPTH),
        };
    }
    let mut pending: Vec<_> = starts
        .into_iter()
        .map(|(folder, depth)| (folder.to_path_buf(), depth))
        .collect();
    let mut found = BTreeSet::new();
    while let Some((folder, depth)) = pending.pop() {
        if kustomization::file_in(&folder).is_some() {
            found.insert(folder.clone());
        }
        if depth == 0 {
            continue;
        }
        for entry in files::entries(&folder).unwrap_or_default() {
            if entry.is_dir() && !entry.is_symlink() {
                pending.push((entry, depth - 1));
            }
        }
    }
    found
}
