//! Runs the user's own helm, kustomize or kubectl on a folder. None of them is asked to reach a cluster.

use super::batches::map_side_by_side;
use super::capabilities::{self, Capabilities};
use super::charts::{self, ChartCopy, Downloads};
use super::kustomization::{self, Kustomizations};
use super::layout::repository_of;
use super::program::run;
use super::{ReadOptions, opening, paths};
use crate::report::{Location, Problem};
use indicatif::ProgressBar;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const LONGEST_RELEASE_NAME: usize = 53;
/// A template can loop for ever.
pub const LONGEST_RENDERING: Duration = Duration::from_secs(300);

#[derive(Clone, Default, clap::Args)]
pub struct RenderOptions {
    /// A file of values for the charts. May be repeated.
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// The name of the charts' release. Default: each chart's own name.
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// One more argument for `helm template`, such as --helm-arg=--set=replicas=2. May be repeated.
    #[arg(long = "helm-arg", value_name = "ARGUMENT", allow_hyphen_values = true)]
    helm_arguments: Vec<String>,
    /// One more argument for `kustomize build`, such as --kustomize-arg=--enable-helm. May be repeated.
    #[arg(
        long = "kustomize-arg",
        value_name = "ARGUMENT",
        allow_hyphen_values = true
    )]
    kustomize_arguments: Vec<String>,
    /// Run no other program and fetch nothing: leave charts, kustomizations and releases out.
    #[arg(long)]
    pub no_render: bool,
    #[command(flatten)]
    pub downloads: Downloads,
    #[arg(skip)]
    pub capabilities: Capabilities,
    /// Counts what has been rendered.
    #[arg(skip)]
    pub progress: Option<ProgressBar>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Helm,
    Kustomize,
}

/// A chart or an overlay.
#[derive(Clone)]
pub struct Rendering {
    pub tool: Tool,
    /// Canonical.
    pub folder: PathBuf,
    /// The folder as the user would write it.
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("{0} is not installed")]
    NotInstalled(&'static str),
    #[error("{program} cannot be started: {source}")]
    NotStarted {
        program: &'static str,
        source: io::Error,
    },
    #[error("it is not rendered, because {file} cannot be read: {source}")]
    SpecialFile { file: String, source: io::Error },
    #[error("{program} cannot render it: {complaint}")]
    Refused {
        program: &'static str,
        complaint: String,
    },
    #[error("{program} did not finish in {} s", limit.as_secs())]
    TimedOut {
        program: &'static str,
        limit: Duration,
    },
    #[error("{0:#}")]
    Dependencies(anyhow::Error),
}

impl RenderError {
    pub fn is_missing_program(&self) -> bool {
        match self {
            Self::Dependencies(cause) => cause.downcast_ref().is_some_and(Self::is_missing_program),
            _ => matches!(self, Self::NotInstalled(_)),
        }
    }
}

impl Rendering {
    /// `given` is the path by which the user led to the folder.
    pub(super) fn new(tool: Tool, folder: &Path, given: &Path) -> Self {
        let (name, folder) = (paths::shown(folder, given), folder.into());
        Self { tool, folder, name }
    }

    /// The name to show for a canonical path that this is made from.
    pub(super) fn show(&self, path: &Path) -> String {
        paths::shown(path, Path::new(&self.name))
    }

    /// What it renders to.
    pub(super) fn output(
        &self,
        kustomizations: &Kustomizations,
        options: &ReadOptions,
    ) -> Result<String, RenderError> {
        self.refuse_special_files(kustomizations, &options.render)?;
        match self.tool {
            Tool::Helm => helm(&self.folder, options),
            Tool::Kustomize => kustomize(&self.folder, &[], &options.render),
        }
    }

    /// Either program would wait on a pipe for ever. Helm checks the other files of a chart itself.
    fn refuse_special_files(
        &self,
        kustomizations: &Kustomizations,
        options: &RenderOptions,
    ) -> Result<(), RenderError> {
        let refuse = |path: &Path, check: fn(&Path) -> io::Result<()>| {
            check(path).map_err(|source| RenderError::SpecialFile {
                file: self.show(path),
                source,
            })
        };
        if self.tool == Tool::Helm {
            for values in &options.values {
                refuse(values, opening::refuse_special_argument)?;
            }
            return refuse(&self.folder.join(".helmignore"), opening::refuse_special);
        }
        let parts = kustomizations.included_by(&self.folder);
        let mut opened = parts.iter().flat_map(|part| &part.opened);
        opened.try_for_each(|path| refuse(path, opening::refuse_special))
    }

    /// Its Chart.yaml or kustomization file.
    pub(super) fn main_file(&self) -> PathBuf {
        match self.tool {
            Tool::Helm => self.folder.join("Chart.yaml"),
            Tool::Kustomize => kustomization::file_in(&self.folder).unwrap_or_default(),
        }
    }

    pub(super) fn template_at(&self, output: &str, offset: usize) -> Option<PathBuf> {
        template_at(&self.folder, output, offset).filter(|_| self.tool == Tool::Helm)
    }

    /// The file to name for a fault in the output.
    pub(super) fn locate_output(&self, output: &str, offset: usize) -> Location {
        let template = self.template_at(output, offset);
        Location {
            rendered_by: vec![self.name.clone()],
            ..Location::of_file(&self.show(&template.unwrap_or_else(|| self.main_file())))
        }
    }

    pub(super) fn problem(&self, error: &RenderError) -> Problem {
        let options = match self.tool {
            Tool::Helm => "--values, --helm-arg",
            Tool::Kustomize => "--kustomize-arg",
        };
        Problem {
            location: Location::of_file(&self.show(&self.main_file())),
            message: format!("{error} (see {options} and --exclude)"),
        }
    }
}

/// The template that helm made the output at `offset` from, by the comment that it puts above each object.
pub fn template_at(chart: &Path, output: &str, offset: usize) -> Option<PathBuf> {
    const COMMENT: &str = "\n# Source: ";
    let start = output.get(..offset)?.rfind(COMMENT)? + COMMENT.len();
    let (_chart_name, path) = output[start..].lines().next()?.split_once('/')?;
    // A template can print such a comment itself. A packed subchart has no file.
    let template = chart.join(path);
    let is_inside = Path::new(path).is_relative() && !path.split('/').any(|step| step == "..");
    template.canonicalize().ok().filter(|_| is_inside)
}

pub fn render_all(
    renderings: &[Rendering],
    kustomizations: &Kustomizations,
    options: &ReadOptions,
) -> Vec<Result<String, RenderError>> {
    let progress = options.render.progress.as_ref();
    map_side_by_side(renderings, progress, |one| {
        one.output(kustomizations, options)
    })
}

pub fn kustomize(
    folder: &Path,
    flags: &[&'static str],
    options: &RenderOptions,
) -> Result<String, RenderError> {
    let build = |program, subcommand| {
        let mut command = Command::new(program);
        command.arg(subcommand).arg(folder).args(flags);
        command.args(&options.kustomize_arguments);
        run(program, command, LONGEST_RENDERING)
    };
    match build("kustomize", "build") {
        Err(missing @ RenderError::NotInstalled(_)) => match build("kubectl", "kustomize") {
            Err(RenderError::NotInstalled(_)) => Err(missing),
            outcome => outcome,
        },
        outcome => outcome,
    }
}

/// A chart in the input, with the values of the command line.
fn helm(folder: &Path, options: &ReadOptions) -> Result<String, RenderError> {
    let render = &options.render;
    let repository = repository_of(folder).or(folder.parent()).unwrap_or(folder);
    let completed = match charts::lacks_dependencies(folder) {
        true => Some(ChartCopy::of(folder, repository, &render.downloads)),
        false => None,
    };
    let completed = completed.transpose().map_err(RenderError::Dependencies)?;
    let name = render.release.clone();
    let installation = Installation {
        name: &name.unwrap_or_else(|| release_name(folder)),
        namespace: options.default_namespace(),
        values: &render.values,
        capabilities: &render.capabilities,
        flags: &[],
    };
    installation.render(completed.as_ref().map_or(folder, ChartCopy::path), render)
}

/// What `helm template` is told, besides the chart.
pub struct Installation<'a> {
    /// Helm runs it as a template, so it must not be a repository's text unchecked.
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a [PathBuf],
    pub capabilities: &'a Capabilities,
    pub flags: &'a [&'static str],
}

impl Installation<'_> {
    pub fn render(&self, chart: &Path, options: &RenderOptions) -> Result<String, RenderError> {
        let output = self.template(chart, options)?;
        if self.capabilities.lack_a_version_in(&output)
            && let Ok(chart) = capabilities::without_built_in_versions(chart)
            && let Ok(as_in_a_cluster) = self.template(chart.path(), options)
        {
            return Ok(as_in_a_cluster);
        }
        Ok(output)
    }

    fn template(&self, chart: &Path, options: &RenderOptions) -> Result<String, RenderError> {
        let mut command = Command::new("helm");
        command.arg("template").arg(chart).args(self.flags);
        command.arg(format!("--name-template={}", self.name));
        command.arg(format!("--namespace={}", self.namespace));
        command.args(self.capabilities.helm_arguments());
        for values in self.values {
            // Helm reads the argument as a line of CSV.
            let path = values.to_string_lossy().replace('"', "\"\"");
            command.arg(format!("--values=\"{path}\""));
        }
        command.args(&options.helm_arguments);
        run("helm", command, LONGEST_RENDERING)
    }
}

/// The chart's own name, as most people install it.
fn release_name(folder: &Path) -> String {
    let documents = kustomization::documents(&folder.join("Chart.yaml"));
    let name = documents.first().and_then(|chart| chart.text_at("name"));
    let name = name.unwrap_or_default();
    let is_word = |word: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        !word.is_empty() && word.bytes().all(is_allowed)
    };
    if name.len() <= LONGEST_RELEASE_NAME && name.split('-').all(is_word) {
        name.into()
    } else {
        "release-name".into()
    }
}
