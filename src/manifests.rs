//! Reads, renders and edits the files that users keep their manifests in.
//!
//! ```text
//! paths -> layout -+- plain files ------------------+-> reader -> judge -> findings, placed by `origin`
//!                  +- charts, overlays -> render ---+               +----> fix -> write
//!                     releases in either -> gitops -+
//! ```
//!
//! A [`File`] is a text with the [`Manifest`]s in it: summaries of objects that remember where they were written.
//! What helm or kustomize prints for a folder is a `File` too, one with a [`Rendering`].

mod batches;
mod capabilities;
mod charts;
pub mod dumps;
mod file;
pub mod files;
pub mod fix;
mod gitops;
mod judge;
mod kustomization;
mod layout;
mod left_out;
mod namespaces;
pub mod objects;
pub mod opening;
mod origin;
mod paths;
mod program;
mod quoting;
mod reader;
mod render;
mod saved;
mod scratch;
mod surroundings;
mod versions;
pub mod write;

pub use capabilities::Capabilities;
pub use file::{File, Manifest, Summary};
pub use gitops::Secrets;
pub use render::{RenderOptions, Rendering};

use crate::engine;
use crate::policy::PolicySet;
use crate::report::{Location, Problem};
use files::Input;
use gitops::Releases;
use kustomization::Kustomizations;
use layout::Layout;
use left_out::{Cause, LeftOut};
use paths::Exclusions;
use render::Tool;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use surroundings::Surroundings;

const DEFAULT_NAMESPACE: &str = "default";

/// What to read, and how.
#[derive(Clone, Default, clap::Args)]
pub struct ReadOptions {
    /// Files, folders, or - for standard input. Together they stand for the cluster.
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The namespace of objects that state none. Default: the one that their neighbours name, or `default`.
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Leave out the files and folders that match, such as `examples` or `*.tpl.yaml`. May be repeated.
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// The file that standard input stands for: findings name it, and `fix` reads the files around it.
    #[arg(long, value_name = "FILE")]
    pub stdin_name: Option<String>,
    #[command(flatten)]
    pub render: RenderOptions,
    /// Also read what lies around the paths, without judging it.
    #[arg(skip)]
    pub with_surroundings: bool,
    /// Do not render what Flux and Argo CD deploy.
    #[arg(skip)]
    pub leaves_releases_out: bool,
    /// How the webhook that the manifests are meant for is set up.
    #[arg(skip)]
    pub webhook: engine::Options,
}

impl ReadOptions {
    fn default_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }
}

#[derive(Default)]
pub struct Manifests {
    pub files: Vec<File>,
    pub problems: Vec<Problem>,
    /// What was seen but not judged.
    pub notes: Vec<String>,
    pub releases: Releases,
    policies: Arc<PolicySet>,
    options: ReadOptions,
    kustomizations: Kustomizations,
    /// The files beside those that were named. They are part of the cluster, but are neither judged nor edited.
    neighbours: Vec<File>,
    /// The rest of what lies around the input, unread.
    surroundings: Surroundings,
    dumps: dumps::Dumps,
}

impl Manifests {
    pub fn read(options: &ReadOptions, policies: Arc<PolicySet>) -> Self {
        let layout = Layout::of(&options.paths, &Exclusions::new(&options.exclude));
        let mut manifests = Self::new(options, policies);
        let mut left_out = LeftOut::default();
        for (mut input, is_named) in manifests.dumps.take_from(layout.files, &manifests.policies) {
            if let (files::STDIN_NAME, Some(name)) = (input.name.as_str(), &options.stdin_name) {
                input.name = name.clone();
            }
            manifests.add_file(input, is_named);
        }
        manifests.kustomizations = layout.kustomizations;
        let failures = manifests.render(layout.renderings, &mut left_out);
        manifests.problems.extend(layout.problems);
        if options.with_surroundings {
            manifests.look_around();
        }
        manifests.read_objects();
        let deployed = manifests.deploy();
        // What fails as it stands may render as it is deployed.
        let failures = failures
            .into_iter()
            .filter(|(file, _)| !deployed.contains(file));
        manifests
            .problems
            .extend(failures.map(|(_, problem)| problem));
        manifests.gather_problems(&mut left_out);
        let mut unused = layout.unused;
        unused.retain(|path| !deployed.contains(&paths::canonical(path)));
        left_out.add_unused(&unused);
        options
            .render
            .progress
            .iter()
            .for_each(|bar| bar.finish_and_clear());
        manifests.notes = left_out.notes();
        let is_left_out_on_purpose = left_out.has(Cause::NoRender)
            || left_out.has(Cause::Patch)
            || !manifests.dumps.is_empty()
            || (layout.has_excluded && manifests.files.is_empty());
        if !is_left_out_on_purpose {
            manifests.require_objects();
        }
        manifests
    }

    /// The manifests of one stream, which may be empty.
    pub fn of_input(input: Input, options: &ReadOptions, policies: Arc<PolicySet>) -> Self {
        let mut manifests = Self::new(options, policies);
        manifests.add_file(input, true);
        manifests.read_objects();
        manifests.gather_problems(&mut LeftOut::default());
        manifests
    }

    fn new(options: &ReadOptions, policies: Arc<PolicySet>) -> Self {
        Self {
            policies,
            options: options.clone(),
            ..Self::default()
        }
    }

    fn add_file(&mut self, input: Input, is_named: bool) {
        match File::decode(input) {
            Ok(file) => self.files.push(File { is_named, ..file }),
            Err(problem) => self.problems.push(*problem),
        }
    }

    /// Returns why some cannot be rendered, each with its Chart.yaml or kustomization.
    fn render(
        &mut self,
        renderings: Vec<Rendering>,
        left_out: &mut LeftOut,
    ) -> Vec<(PathBuf, Problem)> {
        let has_chart = renderings.iter().any(|one| one.tool == Tool::Helm);
        if !self.options.render.values.is_empty() && !has_chart {
            self.add_problem("--values is for charts, and the input holds none");
        }
        if self.options.render.no_render {
            for rendering in &renderings {
                left_out.add(Cause::NoRender, &rendering.name);
            }
            return Vec::new();
        }
        let mut failures = Vec::new();
        let outputs = render::render_all(&renderings, &self.kustomizations, &self.options);
        for (rendering, output) in renderings.into_iter().zip(outputs) {
            match output {
                Ok(text) => self.files.push(File::rendered(rendering, text)),
                Err(error) if error.is_missing_program() => {
                    left_out.add(Cause::NotInstalled(rendering.tool), &rendering.name);
                }
                Err(error) => failures.push((rendering.main_file(), rendering.problem(&error))),
            }
        }
        failures
    }

    fn look_around(&mut self) {
        let mut read = HashSet::new();
        for file in &self.files {
            read.extend(file.path.clone());
            if let Some(rendering) = &file.rendering {
                let parts = self.kustomizations.included_by(&rendering.folder);
                read.extend(parts.iter().flat_map(|part| &part.inputs).cloned());
            }
        }
        self.surroundings = Surroundings::of(&self.options, read);
        for nearby in std::mem::take(&mut self.surroundings.files) {
            match nearby.is_neighbour.then(|| File::decode(nearby.read())) {
                Some(Ok(file)) => self.neighbours.push(file),
                _ => self.surroundings.files.push(nearby),
            }
        }
    }

    fn read_objects(&mut self) {
        let mut files: Vec<&mut File> = self.files.iter_mut().chain(&mut self.neighbours).collect();
        for file in &mut files {
            file.read_objects(&self.policies, self.options.default_namespace());
        }
        let likely = namespaces::likely(&files.iter().map(|file| &**file).collect::<Vec<_>>());
        for (file, likely) in files.into_iter().zip(&likely) {
            if let (None, Some(namespace)) = (&self.options.namespace, likely) {
                file.read_objects(&self.policies, namespace);
            }
        }
        self.neighbours.iter_mut().for_each(File::forget_text);
    }

    fn gather_problems(&mut self, left_out: &mut LeftOut) {
        for file in &mut self.files {
            left_out.append(&mut file.seen.left_out);
            self.problems.extend(file.take_problems());
        }
    }

    /// A check of nothing must not pass for a check that found nothing.
    fn require_objects(&mut self) {
        if self.problems.is_empty() && self.files.iter().all(|file| file.seen.objects == 0) {
            self.add_problem(
                "no Kubernetes object was found in the input; an object has an apiVersion and a kind",
            );
        }
    }

    fn add_problem(&mut self, message: &str) {
        self.problems.push(Problem {
            location: Location::default(),
            message: message.into(),
        });
    }
}
