//! The rendering of one deployer: what it can draw on, and what it learns on the way.

use super::catalog::{Catalog, Reference};
use super::deployer::{Deployer, DeployerKind};
use super::object::Object;
use super::repository::{Likeness, Tree};
use super::{argo, flux};
use crate::manifests::ReadOptions;
use crate::manifests::layout::is_chart;
use crate::manifests::quoting::without_credentials;
use anyhow::{Result, bail};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Job<'a> {
    pub deployer: &'a Deployer,
    pub catalog: &'a Catalog,
    pub options: &'a ReadOptions,
    pub log: Log,
}

#[derive(Default)]
pub struct Log {
    /// The user's files that went into it: for a chart its Chart.yaml. Canonical.
    pub used: BTreeSet<PathBuf>,
    /// Those of them that are patches, the outermost first.
    pub patches: Vec<PathBuf>,
    /// Why the cluster may get something else.
    pub doubts: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    /// The texts that were taken from Secrets.
    pub secrets: BTreeSet<String>,
    pub holds_secret: bool,
    /// It deploys only what `--exclude` leaves out.
    pub is_excluded: bool,
}

impl<'a> Job<'a> {
    pub fn new(deployer: &'a Deployer, catalog: &'a Catalog, options: &'a ReadOptions) -> Self {
        let log = Log {
            doubts: deployer.object.doubts.iter().cloned().collect(),
            holds_secret: deployer.object.holds_secret,
            ..Log::default()
        };
        Self {
            deployer,
            catalog,
            options,
            log,
        }
    }

    pub fn render(&mut self) -> Result<Vec<Object>> {
        match self.deployer.kind {
            DeployerKind::HelmRelease => flux::render_release(self),
            DeployerKind::Kustomization => flux::render_kustomization(self),
            DeployerKind::Application => argo::render_application(self),
            DeployerKind::ApplicationSet => argo::generate_applications(self),
        }
    }

    /// The folders that it will render, as far as that can be told without running anything.
    pub fn folders(&mut self) -> Vec<PathBuf> {
        match self.deployer.kind {
            DeployerKind::Kustomization => flux::folder_of(self)
                .into_iter()
                .map(|(_, folder)| folder)
                .collect(),
            DeployerKind::Application => argo::folders_of(self),
            DeployerKind::HelmRelease | DeployerKind::ApplicationSet => Vec::new(),
        }
    }

    pub fn spec(&self) -> &'a serde_json::Value {
        &self.deployer.object.json["spec"]
    }

    pub fn find(&mut self, reference: &Reference) -> Result<Option<&'a Object>> {
        let found = self.catalog.find(self.deployer, reference)?;
        self.log.holds_secret |= found.is_some_and(|object| object.holds_secret);
        let is_guess = reference.is_to_data() && !self.catalog.has(self.deployer, reference);
        let own_folder = self.deployer.object.file.as_deref().and_then(Path::parent);
        let file = found.and_then(|object| object.file.as_ref());
        if let Some(file) = file.filter(|file| is_guess && file.parent() != own_folder) {
            let file = self.deployer.repository.show(file);
            self.doubt(format!(
                "{reference} is taken from {file}, which may be another cluster's"
            ));
        }
        Ok(found)
    }

    pub fn doubt(&mut self, why: String) {
        self.log.doubts.insert(why);
    }

    /// The repository under check, if that is what the URL names. It has to hold `path` to pass for a mirror.
    pub fn tree_at(&mut self, url: &str, path: &str) -> Result<Arc<Tree>> {
        let repository = &self.deployer.repository;
        let tree = &repository.tree;
        let found = tree.find(&tree.root, path)?;
        let shown = without_credentials(url);
        match (repository.likeness_to(url), found) {
            (Likeness::Likely | Likeness::Unknown, None) => {
                bail!("{path} is not in the repository, and {shown} is not fetched")
            }
            // Every repository has a root.
            (Likeness::Unknown, Some(found)) if found == tree.root && !is_chart(&found) => {
                bail!("no Git remote says that {shown} is this repository")
            }
            _ => self.tree_unless_other(url),
        }
    }

    pub fn tree_unless_other(&mut self, url: &str) -> Result<Arc<Tree>> {
        let repository = &self.deployer.repository;
        let shown = without_credentials(url);
        match repository.likeness_to(url) {
            Likeness::Same => {}
            Likeness::Likely | Likeness::Unknown => {
                self.log.notes.insert(format!(
                    "{shown} is taken to be the repository that is checked"
                ));
            }
            Likeness::Other => bail!("{shown} is another repository, which is not fetched"),
        }
        Ok(repository.tree.clone())
    }

    /// Whether `--exclude` leaves the folder out.
    pub fn skips(&mut self, folder: &Path) -> bool {
        let is_excluded = self.deployer.repository.excludes(folder);
        self.log.is_excluded |= is_excluded;
        is_excluded
    }
}
