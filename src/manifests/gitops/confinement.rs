//! Makes sure that a kustomization reads nothing outside its source.
//!
//! Flux lets a kustomization name any file of the repository. Kustomize's own program allows either only the files of
//! one folder, or every file of the machine.

use super::repository::read_text;
use crate::manifests::{kustomization, opening, scratch};
use crate::yaml::{self, Node};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Their items are files or folders of objects.
const RESOURCE_FIELDS: [&str; 3] = ["resources", "bases", "components"];
/// Their items are settings, or files or folders of them, which may name more files.
const PLUGIN_FIELDS: [&str; 3] = ["transformers", "generators", "validators"];
/// These hold users' texts, which may look like paths.
const TEXT_FIELDS: [&str; 5] = [
    "literals",
    "value",
    "commonannotations",
    "annotations",
    "valuesinline",
];

struct Search<'a> {
    allowed: &'a [&'a Path],
    /// Each folder, with the one from which the paths in its objects lead if those are plugins' settings.
    seen: BTreeSet<(PathBuf, Option<PathBuf>)>,
    pending: Vec<(PathBuf, Option<PathBuf>)>,
    files: BTreeSet<PathBuf>,
}

/// Every file that building the folder may read. It is an error if one is not under an allowed folder.
pub fn files_read_by(folder: &Path, allowed: &[&Path]) -> Result<BTreeSet<PathBuf>> {
    let mut search = Search {
        allowed,
        seen: BTreeSet::new(),
        pending: vec![(folder.into(), None)],
        files: BTreeSet::new(),
    };
    while let Some(next) = search.pending.pop() {
        if search.seen.insert(next.clone()) {
            search.add_kustomization(&next.0, next.1.as_deref())?;
        }
    }
    Ok(search.files)
}

impl Search<'_> {
    fn add_kustomization(&mut self, folder: &Path, settings_for: Option<&Path>) -> Result<()> {
        let Some(file) = kustomization::file_in(folder) else {
            return Ok(());
        };
        self.add_path(
            folder,
            &file.file_name().unwrap_or_default().to_string_lossy(),
        )?;
        for root in documents(&read_text(&file)?)? {
            self.add_files_in(&root, folder)?;
            if let Some(home) = settings_for {
                // A patch may put a path into the settings.
                self.add_settings_in(&root, home)?;
            }
            for (field, value) in super::object::entries(&root) {
                // Go matches the names of fields in any case.
                let field = field.to_lowercase();
                let is_plugin = PLUGIN_FIELDS.contains(&field.as_str());
                if is_plugin || RESOURCE_FIELDS.contains(&field.as_str()) {
                    let settings_for = if is_plugin {
                        Some(folder)
                    } else {
                        settings_for
                    };
                    for item in super::object::texts_in(value) {
                        self.add_item(item, folder, settings_for)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add_item(&mut self, item: &str, folder: &Path, settings_for: Option<&Path>) -> Result<()> {
        let settings = match self.add_path(folder, item)? {
            Some(path) if path.is_dir() => {
                self.pending.push((path, settings_for.map(PathBuf::from)));
                return Ok(());
            }
            _ if settings_for.is_none() => return Ok(()),
            Some(file) => read_text(&file)?,
            None if item.contains("kind") && item.contains([' ', '\n', '{']) => item.into(),
            None => anyhow::bail!("the settings of a plugin are not in the repository"),
        };
        for root in documents(&settings)? {
            self.add_files_in(&root, settings_for.unwrap_or(folder))?;
        }
        Ok(())
    }

    /// Also in the texts that are YAML themselves.
    fn add_settings_in(&mut self, value: &Value, folder: &Path) -> Result<()> {
        for text in super::object::texts_in(value) {
            for root in documents(text).unwrap_or_default() {
                for path in super::object::texts_in(&root) {
                    self.add_file(folder, path)?;
                }
            }
        }
        Ok(())
    }

    fn add_files_in(&mut self, value: &Value, folder: &Path) -> Result<()> {
        match value {
            Value::String(text) => self.add_file(folder, text),
            Value::Array(items) => items
                .iter()
                .try_for_each(|item| self.add_files_in(item, folder)),
            Value::Object(fields) => fields
                .iter()
                .filter(|(field, _)| !TEXT_FIELDS.contains(&field.to_lowercase().as_str()))
                .try_for_each(|(_, value)| self.add_files_in(value, folder)),
            _ => Ok(()),
        }
    }

    /// A generator writes `KEY=PATH`.
    fn add_file(&mut self, folder: &Path, text: &str) -> Result<()> {
        for path in [text]
            .into_iter()
            .chain(text.split_once('=').map(|(_, path)| path))
        {
            if !cleaned(&folder.join(path)).is_dir() {
                self.add_path(folder, path)?;
            }
        }
        Ok(())
    }

    /// Its canonical path, if it exists.
    fn add_path(&mut self, folder: &Path, path: &str) -> Result<Option<PathBuf>> {
        let joined = cleaned(&folder.join(path));
        if !joined.exists() {
            return Ok(None);
        }
        let found = joined.canonicalize().unwrap_or_default();
        let is_inside = self
            .allowed
            .iter()
            .any(|allowed| scratch::is_within(&found, allowed));
        ensure!(
            is_inside,
            "a kustomization names {path}, which leads out of the repository"
        );
        opening::refuse_special(&found).with_context(|| format!("{path} cannot be read"))?;
        if found.is_file() {
            self.files.insert(found.clone());
        }
        Ok(Some(found))
    }
}

/// Go takes each `..` out of a path before it follows any link.
fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for step in path.components() {
        if step == std::path::Component::ParentDir {
            clean.pop();
        } else {
            clean.push(step);
        }
    }
    clean
}

/// What cannot be parsed here must not reach kustomize, which might parse it.
fn documents(text: &str) -> Result<Vec<Value>> {
    let parse = |range| {
        yaml::parse_document(text, range)
            .ok()
            .context("a kustomization is not valid YAML")
    };
    let parsed: Vec<_> = yaml::split_documents(text)
        .into_iter()
        .map(parse)
        .collect::<Result<_>>()?;
    Ok(parsed
        .iter()
        .flatten()
        .map(|document| Node::to_value(&document.root))
        .collect())
}
