//! Finds the files around the given paths: what may be applied together with them, though nobody named it.
//!
//! The search covers the Git repository. Outside one, it goes a few levels down from the folder of each path, and from
//! the working folder if the path was given from there.

use super::files::{self, Input};
use super::layout::{NEARBY_DEPTH, is_chart, repository_of};
use super::paths::{self, Exclusions};
use super::{ReadOptions, kustomization, opening};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

const ANY_DEPTH: usize = usize::MAX;

#[derive(Default)]
pub struct Surroundings {
    pub files: Vec<Nearby>,
    /// The folders of kustomizations.
    pub kustomized: BTreeSet<PathBuf>,
    pub unreadable_folders: Vec<String>,
}

pub struct Nearby {
    pub path: PathBuf,
    /// As the user would write it.
    pub name: String,
    pub part_of: PartOf,
    /// It is in the folder of a file that was named, or in a plain folder below that.
    pub is_neighbour: bool,
    pub is_excluded: bool,
}

#[derive(Clone, PartialEq)]
pub enum PartOf {
    Nothing,
    Kustomization,
    /// The outermost chart's folder.
    Chart(PathBuf),
}

impl Nearby {
    pub fn read(&self) -> Input {
        Input {
            name: self.name.clone(),
            ..Input::read(self.path.clone())
        }
    }
}

/// A folder to search.
#[derive(Clone)]
struct Step<'a> {
    folder: PathBuf,
    levels_below: usize,
    part_of: PartOf,
    holds_neighbours: bool,
    /// The path that the search started from, as it was given.
    given: &'a Path,
}

struct Search {
    found: Surroundings,
    exclusions: Exclusions,
    /// Canonical.
    known_files: HashSet<PathBuf>,
    /// How many levels below each canonical folder have been searched.
    searched: HashMap<PathBuf, usize>,
}

impl Surroundings {
    /// `read` are the canonical paths of the files that are part of the input.
    pub fn of(options: &ReadOptions, read: HashSet<PathBuf>) -> Self {
        let mut search = Search {
            found: Self::default(),
            exclusions: Exclusions::new(&options.exclude),
            known_files: read,
            searched: HashMap::new(),
        };
        let stdin = file_of_stdin(options);
        search
            .known_files
            .extend(stdin.as_deref().map(paths::canonical));
        let given = options.paths.iter().chain(&stdin);
        let given = given.filter(|path| !opening::is_stream(path));
        let mut starts: Vec<Step> = given.flat_map(|path| starts_from(path)).collect();
        // A file is what it is first found as.
        starts.sort_by_key(|step| !step.holds_neighbours);
        for start in starts {
            search.walk(start);
        }
        search.found
    }
}

/// The file that standard input stands for, if it is read and there is one.
pub fn file_of_stdin(options: &ReadOptions) -> Option<PathBuf> {
    options.paths.iter().find(|path| opening::is_stdin(path))?;
    match &options.stdin_name {
        Some(name) => Some(name.into()),
        None => Some(Path::new("/dev/stdin").canonicalize().ok()?).filter(|path| path.is_file()),
    }
}

fn starts_from(given: &Path) -> Vec<Step<'_>> {
    let start = |folder: &Path, levels_below, holds_neighbours| Step {
        folder: folder.into(),
        levels_below,
        part_of: folder.ancestors().fold(PartOf::Nothing, PartOf::around),
        holds_neighbours,
        given,
    };
    let is_file = !given.is_dir();
    let target = paths::canonical(given);
    let homes = if is_file {
        vec![paths::folder_of(given), paths::folder_of(&target)]
    } else {
        vec![target]
    };
    let working_folder = paths::canonical(Path::new("."));
    let mut starts = Vec::new();
    for home in homes.iter().filter(|home| home.is_dir()) {
        let repository = repository_of(home);
        let is_bounded = is_file && repository.is_none();
        let levels = if is_bounded { NEARBY_DEPTH } else { ANY_DEPTH };
        starts.push(start(home, levels, is_file));
        if let Some(repository) = repository {
            starts.push(start(repository, ANY_DEPTH, false));
        } else if given.is_relative() && home.starts_with(&working_folder) {
            starts.push(start(&working_folder, NEARBY_DEPTH, false));
        }
    }
    starts
}

impl PartOf {
    fn of(folder: &Path) -> Self {
        if is_chart(folder) {
            Self::Chart(folder.into())
        } else if kustomization::file_in(folder).is_some() {
            Self::Kustomization
        } else {
            Self::Nothing
        }
    }

    fn around(inner: Self, folder: &Path) -> Self {
        Self::of(folder).holding(inner)
    }

    /// A chart takes in all that is below it, and a kustomization all but charts.
    fn holding(self, inner: Self) -> Self {
        match (&self, &inner) {
            (Self::Chart(_), _) | (_, Self::Nothing) => self,
            _ => inner,
        }
    }
}

impl Search {
    fn walk(&mut self, step: Step) {
        // Links can lead in circles.
        if self.searched.get(&step.folder) >= Some(&step.levels_below) {
            return;
        }
        self.searched.insert(step.folder.clone(), step.levels_below);
        if kustomization::file_in(&step.folder).is_some() {
            self.found.kustomized.insert(step.folder.clone());
        }
        let Ok(entries) = files::entries(&step.folder) else {
            let name = paths::shown(&step.folder, step.given);
            if !self.exclusions.cover(Path::new(&name)) {
                self.found.unreadable_folders.push(name);
            }
            return;
        };
        for entry in entries {
            if !entry.is_dir() {
                self.add_file(entry, &step);
            } else if step.levels_below > 0 {
                self.walk(step.down_to(&entry));
            }
        }
    }

    fn add_file(&mut self, path: PathBuf, step: &Step) {
        if !self.known_files.insert(paths::canonical(&path)) {
            return;
        }
        let name = paths::shown(&path, step.given);
        let is_excluded = self.exclusions.cover(Path::new(&name));
        let is_in_chart = matches!(step.part_of, PartOf::Chart(_));
        self.found.files.push(Nearby {
            path,
            name,
            part_of: step.part_of.clone(),
            is_neighbour: step.holds_neighbours && !is_excluded && !is_in_chart,
            is_excluded,
        });
    }
}

impl Step<'_> {
    fn down_to(&self, entry: &Path) -> Self {
        let folder = paths::canonical(entry);
        let own = PartOf::of(&folder);
        Self {
            levels_below: match self.levels_below {
                // A link may lead to the whole disk.
                ANY_DEPTH if entry.is_symlink() => NEARBY_DEPTH,
                ANY_DEPTH => ANY_DEPTH,
                levels => levels - 1,
            },
            holds_neighbours: self.holds_neighbours && own == PartOf::Nothing,
            part_of: self.part_of.clone().holding(own),
            folder,
            given: self.given,
        }
    }
}
