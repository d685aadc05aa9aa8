//! Reads manifests into an inventory, and judges each against all the others.

use super::batches::in_batches;
use super::files::{self, Input};
use super::options::PolicyOptions;
use crate::engine::{self, Context, Finding, Options};
use crate::model::{Answers, CustomObject, History, Inventory, Name, Object, Origin, ResourceType, Source, View};
use crate::policy::{PolicySet, nearest};
use crate::report::{Location, Problem};
use crate::yaml::{self, Encoding, Lines, Node};
use jiff::Timestamp;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// The versions that Kubernetes no longer serves, of the types that Keelhold reads.
const REMOVED: [(&str, &str); 8] = [
    ("extensions/v1beta1", "1.16"),
    ("apps/v1beta1", "1.16"),
    ("apps/v1beta2", "1.16"),
    ("rbac.authorization.k8s.io/v1beta1", "1.22"),
    ("rbac.authorization.k8s.io/v1alpha1", "1.22"),
    ("policy/v1beta1", "1.25"),
    ("autoscaling/v2beta1", "1.25"),
    ("autoscaling/v2beta2", "1.26"),
];

/// The steps of `spec.template.spec.containers[0].args`.
const DEEPEST_FINDING: usize = 6;

#[derive(clap::Args)]
pub struct InputOptions {
    /// Files, folders, or - for standard input. Together they stand for the cluster.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The namespace of objects that state none.
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub struct File {
    pub name: String,
    pub path: Option<PathBuf>,
    pub text: String,
    pub encoding: Encoding,
    lines: Lines,
    pub manifests: Vec<Manifest>,
}

/// An object that Keelhold reads, and where it is written.
pub struct Manifest {
    pub document: Range<usize>,
    /// Its path within the document, such as `items[3]`; empty for the document itself.
    pub path: String,
    pub outline: Node,
    pub states_namespace: bool,
    namespace: Name,
    name: Name,
    pub summary: Summary,
}

pub enum Summary {
    BuiltIn(Source, Object),
    Custom(ResourceType, Box<CustomObject>),
}

pub struct Manifests {
    pub files: Vec<File>,
    pub problems: Vec<Problem>,
    policies: Arc<PolicySet>,
}

impl File {
    pub fn location(&self, offset: usize) -> Location {
        /// JSON may have a whole cluster on one line.
        const LONGEST_EXCERPT: usize = 120;
        let offset = self.text.floor_char_boundary(offset.min(self.text.trim_end().len()));
        let start = self.text.ceil_char_boundary(self.lines.start(offset).max(offset.saturating_sub(LONGEST_EXCERPT)));
        let rest = &self.text[offset..self.text.floor_char_boundary(offset + LONGEST_EXCERPT)];
        let end = offset + rest.find(['\r', '\n']).unwrap_or(rest.len());
        Location {
            file: self.name.clone(),
            line: self.lines.number(offset),
            excerpt: self.text[start..end].into(),
            offset: offset - start,
        }
    }

    /// Parses a document again. Keeping every tree would take many times the memory of the text.
    pub fn document(&self, range: &Range<usize>) -> Option<Node> {
        Some(yaml::parse_document(&self.text, range.clone()).ok()??.root)
    }
}

impl Manifests {
    pub fn read(options: &InputOptions) -> anyhow::Result<Self> {
        let mut manifests = Self::new(options.policy.load()?.into());
        let objects: usize = files::read_all(&options.paths).map(|input| manifests.add(input, &options.namespace)).sum();
        if objects == 0 && manifests.problems.is_empty() {
            let message = "no Kubernetes object was found in the input; an object has an apiVersion and a kind".into();
            manifests.problems.push(Problem { location: Location::default(), message });
        }
        Ok(manifests)
    }

    pub fn new(policies: Arc<PolicySet>) -> Self {
        Self { files: Vec::new(), problems: Vec::new(), policies }
    }

    /// Returns how many Kubernetes objects the input holds, of any type.
    pub fn add(&mut self, Input { name, path, bytes }: Input, namespace: &str) -> usize {
        let decoded = bytes.map_err(|error| (0, format!("it cannot be read: {error}")));
        let (text, encoding) = match decoded.and_then(|bytes| yaml::decode(&bytes).map_err(|(line, why)| (line, why.into()))) {
            Ok(decoded) => decoded,
            Err((line, message)) => {
                self.problems.push(Problem { location: Location { file: name, line, ..Location::default() }, message });
                return 0;
            }
        };
        let mut file = File { name, path, lines: Lines::of(&text), text, encoding, manifests: Vec::new() };
        let read = |documents: &[_]| Reader::read(&self.policies, namespace, &file.text, documents);
        let mut objects = 0;
        for reader in in_batches(&yaml::split_documents(&file.text), read) {
            let problem = |fault: yaml::Error| Problem { location: file.location(fault.offset), message: fault.message };
            self.problems.extend(reader.faults.into_iter().map(problem));
            file.manifests.extend(reader.manifests);
            objects += reader.objects;
        }
        self.files.push(file);
        objects
    }

    /// Hands each manifest's findings to `take`, in the order of the input.
    ///
    /// Inputs may define an object more than once, as the overlays of two environments do. Each definition is
    /// judged, with those in its own file taking precedence.
    pub fn judge(&self, mut take: impl FnMut(Context, &File, &Manifest, Vec<Finding>)) {
        let mut inventory = Inventory::new(Origin::Files);
        let put = |inventory: &mut Inventory, manifest: &Manifest| match &manifest.summary {
            Summary::BuiltIn(source, object) => {
                inventory.set(*source, &manifest.namespace, &manifest.name, Some(object.clone())).is_some()
            }
            Summary::Custom(..) => false,
        };
        let has_twins =
            self.files.iter().flat_map(|file| &file.manifests).filter(|manifest| put(&mut inventory, manifest)).count() > 0;
        let (history, answers, options, now) = (History::loaded(), Answers::new(), Options::default(), Timestamp::now());
        for file in &self.files {
            for manifest in file.manifests.iter().filter(|_| has_twins) {
                put(&mut inventory, manifest);
            }
            for manifest in &file.manifests {
                if has_twins {
                    put(&mut inventory, manifest);
                }
                let view = View::new(&inventory, &history, &answers, now);
                let context = Context { policies: &self.policies, options: &options, view: &view };
                let findings = match &manifest.summary {
                    Summary::BuiltIn(_, Object::Workload(workload)) => engine::survey_workload(context, workload),
                    Summary::BuiltIn(_, Object::Budget(budget)) => engine::survey_budget(context, budget),
                    Summary::BuiltIn(..) => continue,
                    Summary::Custom(resource, object) => self
                        .policies
                        .managed_resource(resource)
                        .map(|managed| engine::survey_resource(context, managed, object))
                        .unwrap_or_default(),
                };
                take(context, file, manifest, findings);
            }
        }
    }
}

struct Reader<'a> {
    policies: &'a PolicySet,
    namespace: &'a str,
    document: Range<usize>,
    manifests: Vec<Manifest>,
    faults: Vec<yaml::Error>,
    objects: usize,
}

impl<'a> Reader<'a> {
    fn read(policies: &'a PolicySet, namespace: &'a str, text: &str, documents: &[Range<usize>]) -> Self {
        let mut reader = Self { policies, namespace, manifests: Vec::new(), faults: Vec::new(), objects: 0, document: 0..0 };
        for range in documents {
            reader.document = range.clone();
            match yaml::parse_document(text, range.clone()) {
                Ok(document) => document.into_iter().for_each(|document| reader.visit(&document.root, String::new(), None)),
                Err(fault) => reader.faults.push(fault),
            }
        }
        reader
    }

    /// `implied` is the type that a typed list gives to items that state none.
    fn visit(&mut self, node: &Node, path: String, implied: Option<(&str, &str)>) {
        let stated = (node.text_at("apiVersion"), node.text_at("kind"));
        let (api_version, kind) = (stated.0.or(implied.map(|names| names.0)), stated.1.or(implied.map(|names| names.1)));
        let list = kind.and_then(|kind| kind.strip_suffix("List")).zip(node.at("items"));
        let (items, prefix) = list.map_or((node.items(), path.clone()), |(_, items)| (items.items(), format!("{path}.items")));
        for (index, item) in items.iter().enumerate() {
            self.visit(
                item,
                format!("{prefix}[{index}]"),
                api_version.zip(list.map(|(kind, _)| kind).filter(|kind| !kind.is_empty())),
            );
        }
        let Some(kind) = kind.filter(|_| list.is_none()) else { return };
        self.objects += usize::from(api_version.is_some());
        match self.summarize(node, path, api_version, kind) {
            Ok(manifest) => self.manifests.extend(manifest),
            Err((path, message)) => self.faults.push(yaml::Error { offset: node.locate(&path), message }),
        }
    }

    fn summarize(
        &self,
        node: &Node,
        path: String,
        api_version: Option<&str>,
        kind: &str,
    ) -> Result<Option<Manifest>, (String, String)> {
        let resource = ResourceType::new(api_version.unwrap_or_default(), kind);
        let source = source_of(&resource, node).map_err(|message| ("apiVersion".into(), message))?;
        if source.is_none() && self.policies.managed_resource(&resource).is_none() {
            return Ok(None);
        }
        let images = node.at("spec.template.spec.containers").map_or(0, |containers| containers.items().len());
        let mut fields = (0..images)
            .map(|index| format!("spec.template.spec.containers[{index}].image"))
            .chain(["metadata.name".into(), "metadata.namespace".into()]);
        if let Some(field) = fields.find(|field| node.text_at(field).is_some_and(|text| text.contains("{{"))) {
            return Err((field, yaml::UNRENDERED.into()));
        }
        let name = node.text_at("metadata.name").or(node.text_at("metadata.generateName"));
        let name = name.ok_or_else(|| ("metadata.name".into(), format!("this {kind} needs a metadata.name that is text")))?;
        let stated_namespace =
            node.at("metadata.namespace").filter(|namespace| !namespace.is_null() && namespace.as_str() != Some(""));
        let namespace = match stated_namespace {
            _ if source.is_some_and(|source| !source.is_namespaced()) => "",
            Some(stated) => {
                stated.as_str().ok_or_else(|| ("metadata.namespace".into(), "the namespace must be text; quote it".into()))?
            }
            None => self.namespace,
        };
        let json = node.to_json_with_metadata(name, namespace);
        let summary = match source {
            Some(source) => source.parse(&json).map(|object| Summary::BuiltIn(source, object)),
            None => CustomObject::parse(&json).map(|object| Summary::Custom(resource, Box::new(object))),
        };
        let summary = summary.map_err(|error| {
            let field = source.and_then(|source| source.faulty_path(&json)).unwrap_or_default();
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
            (field.clone(), format!("{kind} {name} cannot be read: {field}{}{cause}", if field.is_empty() { "" } else { ": " }))
        })?;
        let (document, states_namespace) = (self.document.clone(), stated_namespace.is_some());
        Ok(Some(Manifest {
            document,
            path,
            outline: node.outline(DEEPEST_FINDING),
            states_namespace,
            namespace: namespace.into(),
            name: name.into(),
            summary,
        }))
    }
}

/// The built-in type of an object, if Keelhold reads it, or why its version is not one that a cluster takes.
fn source_of(resource: &ResourceType, node: &Node) -> Result<Option<Source>, String> {
    let (api_version, kind) = (resource.api_version.as_str(), &resource.kind);
    let Some(source) = Source::ALL.into_iter().find(|source| source.names().1 == kind) else {
        // These groups have no other kinds, so this one is a typo that would go unchecked.
        let is_other = matches!(kind.as_str(), "ReplicaSet" | "ControllerRevision" | "Eviction");
        let is_typo = matches!(api_version, "apps/v1" | "policy/v1") && !is_other;
        let known = Source::ALL.map(|source| source.names().1);
        return if is_typo { Err(format!("{api_version} has no kind `{kind}`{}", nearest(kind, known))) } else { Ok(None) };
    };
    let current = source.names().0;
    let group = resource.group_and_version().0;
    if api_version == current || (source == Source::Autoscalers && api_version == "autoscaling/v1") {
        Ok(Some(source))
    } else if let Some((_, release)) = REMOVED.iter().find(|(removed, _)| *removed == api_version) {
        Err(format!("{kind} in {api_version} was removed in Kubernetes {release}; use {current}"))
    } else if (group.contains('.') && !current.starts_with(group)) || node.at("metadata").is_none() {
        // Another project's type of the same name, or a file that merely has a `kind` key.
        Ok(None)
    } else {
        Err(format!("a {kind} needs apiVersion {current}"))
    }
}
