//! A text that holds manifests, and places in it.

use super::files::Input;
use super::gitops::Deployed;
use super::objects::objects_in;
use super::quoting;
use super::reader::Seen;
use super::render::Rendering;
use crate::model::{CustomObject, Labels, Name, Object, ResourceType, Source, Workload};
use crate::report::{Location, Problem};
use crate::yaml::{self, Encoding, Lines, Node};
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// JSON may have a whole cluster on one line.
const LONGEST_EXCERPT: usize = 120;

pub struct File {
    /// As the user would write it.
    pub name: String,
    /// The canonical path. Standard input, pipes and renderings have none.
    pub path: Option<PathBuf>,
    pub text: String,
    pub encoding: Encoding,
    pub manifests: Vec<Manifest>,
    /// The folder that this is the output of.
    pub rendering: Option<Rendering>,
    /// The HelmRelease, Application or the like that this is the output of.
    pub(super) deployed: Option<Deployed>,
    /// It was an argument, not found in a folder.
    pub(super) is_named: bool,
    pub(super) seen: Seen,
    pub(super) lines: Lines,
    pub(super) may_hold_secret: OnceLock<bool>,
}

/// An object that Keelhold reads, and where it is written.
pub struct Manifest {
    pub document: Range<usize>,
    /// Its path within the document, such as `.items[3]`; empty for the document itself.
    pub path: String,
    pub states_namespace: bool,
    /// Helm or Argo CD makes it for one step of a release, and may delete it afterwards.
    pub is_hook: bool,
    /// It is a custom resource that is used in place of a workload.
    pub is_stand_in: bool,
    pub namespace: Name,
    pub name: Name,
    pub summary: Summary,
}

pub enum Summary {
    BuiltIn(Source, Object),
    Custom(ResourceType, Arc<CustomObject>),
    /// Of an object of any other kind that makes pods: that kind, and their labels.
    OtherPods(Name, Labels),
}

impl Manifest {
    pub fn kind(&self) -> &str {
        match &self.summary {
            Summary::BuiltIn(source, _) => source.names().1,
            Summary::Custom(resource, _) => &resource.kind,
            Summary::OtherPods(kind, _) => kind,
        }
    }

    pub fn is_workload(&self) -> bool {
        self.is_stand_in || self.workload().is_some()
    }

    /// A Deployment, StatefulSet or DaemonSet.
    pub fn workload(&self) -> Option<&Workload> {
        match &self.summary {
            Summary::BuiltIn(_, Object::Workload(workload)) => Some(workload),
            _ => None,
        }
    }
}

impl File {
    fn new(name: String, text: String) -> Self {
        Self {
            name,
            path: None,
            lines: Lines::of(&text),
            may_hold_secret: OnceLock::new(),
            text,
            encoding: Encoding::default(),
            manifests: Vec::new(),
            rendering: None,
            deployed: None,
            is_named: true,
            seen: Seen::default(),
        }
    }

    pub(super) fn decode(Input { name, path, bytes }: Input) -> Result<Self, Box<Problem>> {
        let problem = |line, message| {
            let location = Location {
                line,
                ..Location::of_file(&name)
            };
            Box::new(Problem { location, message })
        };
        let bytes = bytes.map_err(|error| problem(0, format!("it cannot be read: {error}")))?;
        let (text, encoding) =
            yaml::decode(&bytes).map_err(|error| problem(error.line, error.to_string()))?;
        Ok(Self {
            path: path.map(|path| path.canonicalize().unwrap_or(path)),
            encoding,
            ..Self::new(name, text)
        })
    }

    pub(super) fn rendered(rendering: Rendering, text: String) -> Self {
        let file = Self::new(rendering.name.clone(), text);
        Self {
            rendering: Some(rendering),
            is_named: false,
            ..file
        }
    }

    pub(super) fn deployed(name: String, text: String, deployed: Deployed) -> Self {
        Self {
            deployed: Some(deployed),
            is_named: false,
            ..Self::new(name, text)
        }
    }

    /// Which of a deployer's objects an offset is in. Each takes two lines.
    pub(super) fn position_of_deployed(&self, offset: usize) -> usize {
        (self.lines.number(offset) - 1) / 2
    }

    /// Frees what is needed only to show or to edit it.
    pub(super) fn forget_text(&mut self) {
        self.text = String::new();
        self.lines = Lines::of("");
    }

    pub(super) fn has_workloads(&self) -> bool {
        self.manifests.iter().any(Manifest::is_workload)
    }

    pub fn location(&self, offset: usize) -> Location {
        let text = &self.text;
        let offset = text.floor_char_boundary(offset.min(text.trim_end().len()));
        let earliest = offset.saturating_sub(LONGEST_EXCERPT);
        let start = text.ceil_char_boundary(self.lines.start(offset).max(earliest));
        let rest = &text[offset..text.floor_char_boundary(offset + LONGEST_EXCERPT)];
        let end = offset + rest.find(['\r', '\n']).unwrap_or(rest.len());
        let (excerpt, column) = (&text[start..end], offset - start);
        let shown = match self
            .may_hold_secret
            .get_or_init(|| quoting::may_hold_secret(text))
        {
            true => quoting::within_one_map(excerpt, column),
            false => 0..excerpt.len(),
        };
        Location {
            line: self.lines.number(offset),
            offset: column - shown.start,
            excerpt: excerpt[shown].into(),
            ..Location::of_file(&self.name)
        }
    }

    /// Parses a document again. Keeping every tree would take many times the memory of the text.
    pub fn document(&self, range: &Range<usize>) -> Option<Node> {
        yaml::root_in(&self.text, range.clone())
    }

    /// Every object of any type, whole. Documents that cannot be parsed are skipped.
    pub(super) fn whole_objects(&self) -> Vec<WholeObject> {
        let mut objects = Vec::new();
        for (document, root) in yaml::readable_documents(&self.text) {
            for object in objects_in(&root) {
                objects.push(WholeObject {
                    document: document.clone(),
                    kind: object.kind.into(),
                    node: object.node.clone(),
                    path: object.path,
                });
            }
        }
        objects
    }

    pub(super) fn take_problems(&mut self) -> Vec<Problem> {
        let faults = std::mem::take(&mut self.seen.faults);
        if faults.is_empty() {
            return Vec::new();
        }
        let documents = yaml::split_documents(&self.text);
        let mut quotable = HashMap::new();
        let mut is_quotable = |offset: usize| {
            let position = documents.partition_point(|document| document.start <= offset);
            let document = documents[position.saturating_sub(1)].clone();
            let judge = || quoting::is_quotable(&self.text[document]);
            *quotable.entry(position).or_insert_with(judge)
        };
        let problem = |fault: yaml::Error| Problem {
            location: match &self.rendering {
                Some(rendering) => rendering.locate_output(&self.text, fault.offset),
                None if is_quotable(fault.offset) => self.location(fault.offset),
                None => Location {
                    line: self.location(fault.offset).line,
                    ..Location::of_file(&self.name)
                },
            },
            message: fault.message,
        };
        faults.into_iter().map(problem).collect()
    }
}

pub(super) struct WholeObject {
    pub document: Range<usize>,
    pub path: String,
    pub kind: Name,
    pub node: Node,
}

impl WholeObject {
    pub fn name(&self) -> &str {
        self.node.text_at("metadata.name").unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.node.text_at("metadata.namespace")
    }
}
