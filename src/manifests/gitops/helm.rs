//! Renders a release with `helm template`.

use super::job::Job;
use super::object::{self, Object, texts_in};
use super::repository::Tree;
use super::secrets::is_encrypted;
use crate::manifests::charts::{Address, ChartCopy};
use crate::manifests::layout::is_chart;
use crate::manifests::quoting::pattern;
use crate::manifests::render::{Installation, LONGEST_RELEASE_NAME, template_at};
use crate::manifests::{Capabilities, scratch};
use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

pub struct Chart {
    /// Canonical.
    pub folder: PathBuf,
    /// The source that holds it, unless it was downloaded.
    pub tree: Option<Arc<Tree>>,
    /// What takes the place of its values.yaml.
    pub defaults: Option<Value>,
}

pub struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a Value,
    pub capabilities: &'a Capabilities,
    pub skips_schema: bool,
}

impl Chart {
    pub fn in_tree(tree: Arc<Tree>, folder: PathBuf) -> Result<Self> {
        ensure!(
            is_chart(&folder),
            "{} holds no Chart.yaml",
            tree.relative(&folder)
        );
        Ok(Self {
            folder,
            tree: Some(tree),
            defaults: None,
        })
    }

    pub fn download(job: &mut Job, address: &Address) -> Result<Self> {
        let downloaded = job.options.render.downloads.fetch(address)?;
        job.log.doubts.extend(downloaded.doubt);
        Ok(Self {
            folder: downloaded.folder,
            tree: None,
            defaults: None,
        })
    }

    /// The file that a path names from the chart's folder.
    pub fn file(&self, path: &str) -> Result<Option<PathBuf>> {
        match &self.tree {
            Some(tree) => tree.find(&self.folder, path),
            None => {
                let found = self
                    .folder
                    .join(path.trim_start_matches('/'))
                    .canonicalize()
                    .ok();
                let is_inside = found
                    .as_ref()
                    .is_none_or(|found| found.starts_with(&self.folder));
                ensure!(is_inside, "{path} leads out of the chart");
                Ok(found)
            }
        }
    }

    pub fn render(&self, job: &mut Job, release: &Release) -> Result<Vec<Object>> {
        release.check_names()?;
        if texts_in(release.values).into_iter().any(is_encrypted) {
            job.doubt("some of its values are encrypted".into());
        }
        let copy = self.copy(job)?;
        let scratch = scratch::folder()?;
        let values = scratch.path().join("values.json");
        std::fs::write(&values, release.values.to_string())?;
        let mut flags = vec!["--skip-tests"];
        flags.extend(release.skips_schema.then_some("--skip-schema-validation"));
        let installation = Installation {
            name: release.name,
            namespace: release.namespace,
            values: &[values],
            capabilities: release.capabilities,
            flags: &flags,
        };
        let folder = copy.as_ref().map_or(&*self.folder, ChartCopy::path);
        let output = installation
            .render(folder, &job.options.render)
            .map_err(|error| job.discreet(error))?;
        let mut objects = object::parse(&output).context("in what helm renders")?;
        for object in &mut objects {
            object.holds_secret = job.log.holds_secret;
            if let Some(tree) = &self.tree {
                object.file = template_at(&self.folder, &output, object.offset)
                    .map(|file| tree.original(&file));
            }
        }
        Ok(objects)
    }

    /// Helm follows links wherever they lead, so it gets the user's chart only as a copy.
    fn copy(&self, job: &mut Job) -> Result<Option<ChartCopy>> {
        if self.tree.is_none() && self.defaults.is_none() {
            return Ok(None);
        }
        let boundary: &Path = self.tree.as_ref().map_or(&self.folder, |tree| &tree.root);
        let copy = ChartCopy::of(&self.folder, boundary, &job.options.render.downloads)?;
        job.log.doubts.extend(copy.doubts.iter().cloned());
        if let Some(defaults) = &self.defaults {
            std::fs::write(copy.path().join("values.yaml"), defaults.to_string())?;
        }
        if let Some(tree) = &self.tree {
            let charts = copy
                .originals
                .iter()
                .map(|folder| tree.original(&folder.join("Chart.yaml")));
            job.log.used.extend(charts);
        }
        Ok(Some(copy))
    }
}

impl Release<'_> {
    fn check_names(&self) -> Result<()> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"));
        let Self {
            name, namespace, ..
        } = self;
        ensure!(
            NAME.is_match(name) && name.len() <= LONGEST_RELEASE_NAME,
            "`{name}` cannot be the name of a release"
        );
        ensure!(
            NAME.is_match(namespace),
            "`{namespace}` cannot be the name of a namespace"
        );
        Ok(())
    }
}
