//! The repository under check, as the source that a deployer names. No path leads out of it.

use super::catalog::{Key, keys_of};
use super::object::{self, Object};
use crate::manifests::files::{self, Input};
use crate::manifests::layout::is_chart;
use crate::manifests::paths::{self, Exclusions};
use crate::manifests::quoting::without_credentials;
use crate::manifests::{File, scratch};
use crate::yaml;
use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tempfile::TempDir;

pub struct Repository {
    pub tree: Arc<Tree>,
    /// The host and the path of each Git remote.
    remotes: Vec<String>,
    /// A path of the command line, after which others are shown.
    given: PathBuf,
    exclusions: Exclusions,
    /// Canonical.
    input_files: Arc<HashSet<PathBuf>>,
    outside_input: OnceLock<HashMap<Key, Vec<Object>>>,
    /// What has been assembled from its files, by the recipe.
    pub artifacts: Mutex<HashMap<String, Arc<Tree>>>,
}

/// The files of a source: the repository itself, or a copy of some of its files in another arrangement.
pub struct Tree {
    /// Canonical.
    pub root: PathBuf,
    originals: HashMap<PathBuf, PathBuf>,
    _copy: Option<TempDir>,
}

pub enum Likeness {
    Same,
    /// A mirror or a fork, by its name.
    Likely,
    /// There is no remote to compare it with.
    Unknown,
    Other,
}

impl Tree {
    pub fn empty() -> Result<Self> {
        let copy = scratch::folder()?;
        Ok(Self {
            root: copy.path().into(),
            originals: HashMap::new(),
            _copy: Some(copy),
        })
    }

    pub fn copy_in(&mut self, original: &Path, copy: PathBuf) -> Result<()> {
        scratch::copy_file(original, &copy)?;
        self.originals.insert(copy, paths::canonical(original));
        Ok(())
    }

    /// The canonical path of what `path` names from `folder`, or from the root if it starts with a slash.
    pub fn find(&self, folder: &Path, path: &str) -> Result<Option<PathBuf>> {
        let start = if path.starts_with('/') {
            &self.root
        } else {
            folder
        };
        let Ok(found) = start.join(path.trim_start_matches('/')).canonicalize() else {
            return Ok(None);
        };
        ensure!(
            scratch::is_within(&found, &self.root),
            "{path} leads out of the repository"
        );
        Ok(Some(found))
    }

    pub fn get(&self, folder: &Path, path: &str) -> Result<PathBuf> {
        self.find(folder, path)?
            .with_context(|| format!("{path} is not in the repository"))
    }

    pub fn folder(&self, path: &str) -> Result<PathBuf> {
        let found = self.get(&self.root, path)?;
        ensure!(found.is_dir(), "{path} is not a folder");
        Ok(found)
    }

    /// The user's file that one of this tree is, or is a copy of.
    pub fn original(&self, file: &Path) -> PathBuf {
        self.originals
            .get(file)
            .cloned()
            .unwrap_or_else(|| file.into())
    }

    /// From the root.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }
}

impl Repository {
    pub fn at(
        root: &Path,
        given: &Path,
        exclude: &[String],
        input_files: Arc<HashSet<PathBuf>>,
    ) -> Self {
        Self {
            tree: Arc::new(Tree {
                root: root.into(),
                originals: HashMap::new(),
                _copy: None,
            }),
            remotes: remotes(root).unwrap_or_default(),
            given: given.into(),
            exclusions: Exclusions::new(exclude),
            input_files,
            outside_input: OnceLock::new(),
            artifacts: Mutex::default(),
        }
    }

    /// A canonical path as the user would write it.
    pub fn show(&self, path: &Path) -> String {
        paths::shown(path, &self.given)
    }

    pub fn excludes(&self, path: &Path) -> bool {
        path.starts_with(&self.tree.root) && self.exclusions.cover(Path::new(&self.show(path)))
    }

    pub fn likeness_to(&self, url: &str) -> Likeness {
        let url = host_and_path(url);
        let last_step = |path: &str| path.rsplit('/').next().unwrap_or_default().to_string();
        if self.remotes.contains(&url) {
            Likeness::Same
        } else if self.remotes.is_empty() {
            Likeness::Unknown
        } else if self
            .remotes
            .iter()
            .any(|remote| last_step(remote) == last_step(&url))
        {
            Likeness::Likely
        } else {
            Likeness::Other
        }
    }

    /// Those in the files that are not part of the input, as they are written.
    pub fn objects_outside_input(&self, kind: &str, name: &str) -> &[Object] {
        let all = self.outside_input.get_or_init(|| self.read_outside_input());
        all.get(&(kind.into(), name.into()))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether a Kustomization outside the input has variables.
    pub fn substitutes_outside_input(&self) -> bool {
        let mut all = self
            .outside_input
            .get_or_init(|| self.read_outside_input())
            .values()
            .flatten();
        all.any(|object| object.json["spec"]["postBuild"].is_object())
    }

    fn read_outside_input(&self) -> HashMap<Key, Vec<Object>> {
        let mut found: HashMap<Key, Vec<Object>> = HashMap::new();
        let mut pending = vec![self.tree.root.clone()];
        while let Some(path) = pending.pop() {
            if path.is_symlink()
                || self.input_files.contains(&path)
                || self.excludes(&path)
                || is_chart(&path)
            {
                continue;
            }
            if path.is_dir() {
                pending.extend(files::entries(&path).unwrap_or_default());
                continue;
            }
            let text = read_text(&path).ok().filter(|text| may_hold_referent(text));
            for (_, root) in yaml::readable_documents(&text.unwrap_or_default()) {
                for mut object in object::of_document(&root) {
                    object.file = Some(path.clone());
                    for key in keys_of(&object) {
                        found.entry(key).or_default().push(object.clone());
                    }
                }
            }
        }
        found
    }
}

/// Whether a text is worth parsing in search of deployers and of what they refer to.
pub fn may_hold_referent(text: &str) -> bool {
    ["fluxcd.io/", "argoproj.io/", "ConfigMap", "Secret"]
        .iter()
        .any(|word| text.contains(word))
}

pub fn read_text(path: &Path) -> Result<String> {
    let file =
        File::decode(Input::read(path.into())).map_err(|problem| anyhow!(problem.message))?;
    Ok(file.text)
}

/// Git is not run, since a repository's configuration can have it run other programs.
fn remotes(root: &Path) -> Option<Vec<String>> {
    let mut git = root.join(".git");
    if git.is_file() {
        // A worktree or a submodule.
        git = root.join(read_text(&git).ok()?.strip_prefix("gitdir:")?.trim());
        git = git.join(read_text(&git.join("commondir")).unwrap_or_default().trim());
    }
    let mut remotes = Vec::new();
    let mut is_in_remote = false;
    for line in read_text(&git.join("config")).ok()?.lines().map(str::trim) {
        if line.starts_with('[') {
            is_in_remote = line.starts_with("[remote ");
        } else if let Some((key, url)) = line.split_once('=')
            && is_in_remote
            && key.trim() == "url"
        {
            remotes.push(host_and_path(url.trim().trim_matches('"')));
        }
    }
    Some(remotes)
}

/// What the HTTPS and the SSH address of a repository have in common.
fn host_and_path(url: &str) -> String {
    let url = without_credentials(url).to_lowercase();
    let rest = match url.split_once("://") {
        Some((_, rest)) => rest.into(),
        None => url.replacen(':', "/", 1),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority
        .rsplit('@')
        .next()
        .and_then(|host| host.split(':').next());
    let path = path.trim_matches('/').trim_end_matches(".git");
    format!("{}/{path}", host.unwrap_or_default())
}
