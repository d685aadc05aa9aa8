//! Which files `fix --write` may change: those that really lie in what it was given, wherever links lead.

use crate::manifests::paths::{self, Exclusions};
use crate::manifests::{File, ReadOptions};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub struct Scope<'m> {
    /// By canonical path, each as it was given.
    folders: HashMap<PathBuf, &'m Path>,
    files: HashSet<PathBuf>,
    exclusions: Exclusions,
}

impl<'m> Scope<'m> {
    pub fn of(options: &'m ReadOptions) -> Self {
        let mut scope = Self {
            folders: HashMap::new(),
            files: HashSet::new(),
            exclusions: Exclusions::new(&options.exclude),
        };
        for given in options
            .paths
            .iter()
            .filter(|path| !scope.exclusions.cover(path))
        {
            let target = paths::canonical(given);
            if target.is_dir() {
                scope.folders.insert(target, given);
            } else if target.starts_with(paths::folder_of(given)) {
                // `*.yaml` names links too, so naming one does not give leave to write beyond its folder.
                scope.files.insert(target);
            }
        }
        scope
    }

    fn holds(&self, path: &Path) -> bool {
        let as_given = |folder| {
            Some(
                self.folders
                    .get(folder)?
                    .join(path.strip_prefix(folder).ok()?),
            )
        };
        let mut spellings = path.ancestors().filter_map(as_given);
        self.files.contains(path) || spellings.any(|path| !self.exclusions.cover(&path))
    }

    /// The error says why the file may not be changed.
    pub fn refuse_outside(&self, file: &File) -> Result<(), String> {
        let Some(path) = file.path.as_ref().filter(|path| !self.holds(path)) else {
            return Ok(());
        };
        let name = &file.name;
        let target = paths::shown(path, Path::new(name));
        Err(if Path::new(name).ends_with(&target) {
            format!("{name} is outside the given paths")
        } else {
            format!("{name} leads by a link to {target}, which is outside the given paths")
        })
    }
}
