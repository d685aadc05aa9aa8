//! Builds a folder with the changes that Flux or Argo CD makes to its kustomization.
//!
//! Both edit that file in their own checkout. Here the edited file stands among links to the user's other files.

use super::confinement;
use super::job::Job;
use super::object::{self, Object, field, items, text};
use super::repository::{Tree, read_text};
use super::values;
use crate::manifests::kustomization::{self, Kustomizations};
use crate::manifests::layout::is_chart;
use crate::manifests::{ReadOptions, files, render, scratch};
use crate::yaml;
use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const FILE_NAME: &str = "kustomization.yaml";
const ORIGIN: &str = "config.kubernetes.io/origin";

/// An object, and the YAML that kustomize printed for it.
pub struct Built {
    pub object: Object,
    pub yaml: String,
}

/// A private folder that stands for one of a source.
struct Mirror {
    scratch: TempDir,
    folder: PathBuf,
}

/// A folder's kustomization, to be changed and built.
pub struct Build<'t> {
    tree: &'t Tree,
    folder: &'t Path,
    pub kustomization: Value,
}

impl<'t> Build<'t> {
    pub fn of(tree: &'t Tree, folder: &'t Path) -> Result<Self> {
        let name = tree.relative(folder);
        let file = kustomization::file_in(folder)
            .with_context(|| format!("{name} holds no kustomization"))?;
        let name = tree.relative(&file);
        let kustomization =
            values::read(&tree.get(&tree.root, &name)?).with_context(|| format!("in {name}"))?;
        Ok(Self {
            tree,
            folder,
            kustomization,
        })
    }

    /// For a folder with no kustomization, Flux makes one of all that is in it and below it.
    pub fn of_any_folder(job: &Job, tree: &'t Tree, folder: &'t Path) -> Result<Self> {
        if kustomization::file_in(folder).is_some() {
            return Self::of(tree, folder);
        }
        let mut resources = Vec::new();
        let mut pending = files::entries(folder)?;
        while let Some(path) = pending.pop() {
            if job.deployer.repository.excludes(&tree.original(&path)) || is_chart(&path) {
                continue;
            }
            if kustomization::file_in(&path).is_some() || holds_manifests(&path) {
                resources.push(format!("./{}", path.strip_prefix(folder)?.display()));
            } else if path.is_dir() && !path.is_symlink() {
                pending.extend(files::entries(&path)?);
            }
        }
        resources.sort();
        let kustomization = json!({"resources": resources, "metadata": {"name": "generated"}});
        Ok(Self {
            tree,
            folder,
            kustomization,
        })
    }

    /// Unless it is absent or empty.
    pub fn set(&mut self, name: &str, value: &Value) {
        if let Some(value) = text(value) {
            *field(&mut self.kustomization, &[name]) = value.into();
        }
    }

    pub fn append(&mut self, name: &str, more: impl IntoIterator<Item = Value>) {
        let all: Vec<Value> = items(&self.kustomization[name])
            .iter()
            .cloned()
            .chain(more)
            .collect();
        if !all.is_empty() {
            *field(&mut self.kustomization, &[name]) = all.into();
        }
    }

    /// Flux and Argo CD give these two settings the same names.
    pub fn append_components(&mut self, settings: &Value) {
        let folder = self.folder;
        let is_wanted =
            |path: &&str| settings["ignoreMissingComponents"] != true || folder.join(path).exists();
        let paths = items(&settings["components"]).iter().filter_map(text);
        self.append("components", paths.filter(is_wanted).map(Into::into));
    }

    /// Each takes the place of the item with its name.
    pub fn replace_named(&mut self, name: &str, new: &[Value]) {
        if let Some(old) = self
            .kustomization
            .get_mut(name)
            .and_then(Value::as_array_mut)
        {
            old.retain(|old| !new.iter().any(|new| new["name"] == old["name"]));
        }
        self.append(name, new.iter().cloned());
    }

    pub fn run(self, job: &mut Job) -> Result<Vec<Built>> {
        let (tree, folder) = (self.tree, self.folder);
        let mirror = self.mirror()?;
        let read = mirror.files_read(tree)?;
        let built = mirror
            .build(tree, job.options)
            .map_err(|error| match error.downcast() {
                Ok(error) => mirror.without_its_path(&job.discreet(error)),
                Err(error) => error,
            })?;
        let mut kustomizations = Kustomizations::default();
        kustomizations.load(&mirror.folder);
        let parts = kustomizations.included_by(&mirror.folder);
        job.log.patches.extend(
            parts
                .iter()
                .flat_map(|part| &part.patches)
                .map(|file| tree.original(file)),
        );
        let all = read.into_iter().chain(kustomization::file_in(folder));
        job.log.used.extend(all.map(|file| tree.original(&file)));
        Ok(built)
    }

    /// What it renders to as it is, for the sake of the files that the objects come from.
    pub fn objects(self, options: &ReadOptions) -> Result<Vec<Object>> {
        let tree = self.tree;
        let mirror = self.mirror()?;
        mirror.files_read(tree)?;
        Ok(mirror
            .build(tree, options)?
            .into_iter()
            .map(|built| built.object)
            .collect())
    }

    /// Every folder from the root down is made anew, so that `..` leads where it should.
    fn mirror(mut self) -> Result<Mirror> {
        let scratch = scratch::folder()?;
        let (mut original, mut folder) = (self.tree.root.clone(), scratch.path().join("source"));
        let steps = self.folder.strip_prefix(&self.tree.root)?.iter();
        for step in steps.map(Some).chain([None]) {
            std::fs::create_dir(&folder)?;
            let own_file = kustomization::file_in(&original).filter(|_| step.is_none());
            for entry in std::fs::read_dir(&original)? {
                let entry = entry?;
                if Some(&*entry.file_name()) != step && Some(entry.path()) != own_file {
                    symlink(entry.path(), folder.join(entry.file_name()))?;
                }
            }
            original.extend(step);
            folder.extend(step);
        }
        if !items(&self.kustomization["buildMetadata"]).contains(&json!("originAnnotations")) {
            self.append("buildMetadata", [json!("originAnnotations")]);
        }
        // A link of that name would lead the write to the user's file.
        let mut file = std::fs::File::create_new(folder.join(FILE_NAME))?;
        std::io::Write::write_all(&mut file, self.kustomization.to_string().as_bytes())?;
        Ok(Mirror { scratch, folder })
    }
}

impl Mirror {
    fn files_read(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        let read = confinement::files_read_by(&self.folder, &[&tree.root, self.scratch.path()])?;
        Ok(read
            .into_iter()
            .filter(|file| !file.starts_with(self.scratch.path()))
            .collect())
    }

    fn build(&self, tree: &Tree, options: &ReadOptions) -> Result<Vec<Built>> {
        let output = render::kustomize(
            &self.folder,
            &["--load-restrictor=LoadRestrictionsNone"],
            &options.render,
        )?;
        let mut built = Vec::new();
        for range in yaml::split_documents(&output) {
            for mut object in
                object::parse(&output[range.clone()]).context("in what kustomize renders")?
            {
                let origin = take_origin(&mut object)
                    .and_then(|path| self.folder.join(path).canonicalize().ok());
                object.file = origin
                    .filter(|file| file.starts_with(&tree.root))
                    .map(|file| tree.original(&file));
                built.push(Built {
                    object,
                    yaml: output[range.clone()].into(),
                });
            }
        }
        Ok(built)
    }

    fn without_its_path(&self, error: &anyhow::Error) -> anyhow::Error {
        let root = format!("{}/source", self.scratch.path().display());
        anyhow!(format!("{error:#}").replace(&root, "."))
    }
}

/// Removes kustomize's note of the file that an object is from, and returns that path.
pub fn take_origin(object: &mut Object) -> Option<String> {
    let metadata = object.json.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let origin = annotations.remove(ORIGIN)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    let origin = values::parse(origin.as_str()?).ok()?;
    let path = text(&origin["path"]).or(text(&origin["configuredIn"]));
    path.filter(|_| origin["repo"].is_null()).map(String::from)
}

/// A file that is broken counts, for kustomize to refuse.
fn holds_manifests(path: &Path) -> bool {
    let is_yaml = path
        .extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml");
    let has_objects = |text: String| {
        object::parse(&text).map_or(text.contains("kind"), |objects| !objects.is_empty())
    };
    is_yaml && !path.is_dir() && read_text(path).map_or(true, has_objects)
}

/// Has kustomize change objects that are in no file. The kustomization must name no file either.
pub fn transform(job: &Job, objects: &[Object], mut kustomization: Value) -> Result<Vec<Object>> {
    let scratch = scratch::folder()?;
    *field(&mut kustomization, &["resources"]) = json!(["objects.yaml"]);
    std::fs::write(
        scratch.path().join("objects.yaml"),
        object::to_text(objects),
    )?;
    std::fs::write(scratch.path().join(FILE_NAME), kustomization.to_string())?;
    let output = render::kustomize(scratch.path(), &[], &job.options.render)
        .map_err(|error| job.discreet(error))?;
    let mut transformed = object::parse(&output)?;
    for object in &mut transformed {
        object.holds_secret = job.log.holds_secret;
    }
    Ok(transformed)
}
