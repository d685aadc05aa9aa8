//! Turns the documents of a text into summaries of the objects that Keelhold reads.

use super::batches::map_in_parallel;
use super::left_out::{Cause, LeftOut, is_indirect};
use super::namespaces::Evidence;
use super::objects::{RawObject, objects_in};
use super::versions::source_of;
use super::{File, Manifest, Summary};
use crate::model::{self, Budget, CustomObject, Kind, ResourceType, Source};
use crate::policy::{Description, PolicySet};
use crate::store::Inventory;
use crate::yaml::{self, Node};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::ops::Range;

const DOCUMENTS_FOR_A_THREAD: usize = 64;
const HOOK_ANNOTATIONS: &str = include_str!("../../policies/hook-annotations.txt");
/// Where a Job, a CronJob and most kinds like them give the labels of their pods.
const POD_LABELS: [&str; 2] = [
    "spec.template.metadata.labels",
    "spec.jobTemplate.spec.template.metadata.labels",
];

struct Reader<'a> {
    file: &'a File,
    policies: &'a PolicySet,
    namespace: &'a str,
}

/// What a file holds besides its manifests.
#[derive(Default)]
pub struct Seen {
    /// How many Kubernetes objects there are, of any type.
    pub objects: usize,
    pub faults: Vec<yaml::Error>,
    pub namespaces: Evidence,
    pub left_out: LeftOut,
    /// A part of it that cannot be read may be a budget.
    pub may_hide_budget: bool,
}

#[derive(Default)]
struct Contents {
    manifests: Vec<Manifest>,
    seen: Seen,
}

impl File {
    /// Fills in its manifests, and what else was seen in it. `namespace` is that of objects which state none.
    pub(super) fn read_objects(&mut self, policies: &PolicySet, namespace: &str) {
        let reader = Reader {
            file: self,
            policies,
            namespace,
        };
        let documents = yaml::split_documents(&self.text);
        let batches: Vec<_> = documents.chunks(DOCUMENTS_FOR_A_THREAD).collect();
        let batches = map_in_parallel(&batches, 1, |batch| reader.read_documents(batch));
        let mut seen = Seen::default();
        self.manifests.clear();
        for mut batch in batches {
            self.manifests.extend(batch.manifests);
            seen.objects += batch.seen.objects;
            seen.faults.extend(batch.seen.faults);
            seen.namespaces.add(&batch.seen.namespaces);
            seen.left_out.append(&mut batch.seen.left_out);
        }
        seen.may_hide_budget = may_hide_budget(self, &documents, &seen.faults);
        self.seen = seen;
        if self.path.is_some() {
            set_aside_unless_manifest(self);
        }
    }
}

impl Reader<'_> {
    fn read_documents(&self, ranges: &[Range<usize>]) -> Contents {
        let file = self.file;
        let mut contents = Contents::default();
        for range in ranges {
            let root = match yaml::parse_document(&file.text, range.clone()) {
                Ok(Some(document)) => document.root,
                Ok(None) => continue,
                Err(fault) => {
                    contents.seen.faults.push(fault);
                    continue;
                }
            };
            for object in objects_in(&root) {
                if file.path.is_some() && is_patch(&object) {
                    contents.seen.left_out.add(Cause::Patch, &file.name);
                    continue;
                }
                let resource =
                    ResourceType::new(object.api_version.unwrap_or_default(), object.kind);
                let is_described = self.policies.owners.of_type(&resource).is_some();
                contents.seen.add(&object);
                let is_optional = match Source::of_kind(object.kind) {
                    Some(source) if !is_described => source.is_optional(),
                    _ => is_described && self.policies.managed_resource(&resource).is_none(),
                };
                let (kind, node) = (object.kind, object.node);
                match self.manifest(object, resource, range) {
                    Ok(manifest) => contents.manifests.extend(manifest),
                    Err(_) if is_optional => {
                        let name = node.text_at("metadata.name").unwrap_or("without a name");
                        let object = format!("{kind} {name}");
                        contents.seen.left_out.add(Cause::Unreadable, &object);
                    }
                    Err(fault) => contents.seen.faults.push(fault),
                }
            }
        }
        contents
    }

    /// `None` for a type that Keelhold does not read.
    fn manifest(
        &self,
        object: RawObject,
        resource: ResourceType,
        document: &Range<usize>,
    ) -> Result<Option<Manifest>, yaml::Error> {
        let RawObject { node, kind, .. } = object;
        let source = source_of(&resource, node.at("metadata").is_some())
            .map_err(|error| fault(node, "apiVersion", error))?;
        let description = self.policies.owners.of_type(&resource);
        let is_guarded = self.policies.managed_resource(&resource).is_some();
        if source.is_none() && description.is_none() && !is_guarded {
            return Ok(self.other_pods(object, document));
        }
        refuse_template(node)?;
        let name = name_of(node, kind)?;
        let is_namespaced = source.is_none_or(Source::is_namespaced);
        let stated_namespace = if is_namespaced {
            namespace_of(node)?
        } else {
            Some("")
        };
        let namespace = stated_namespace.unwrap_or(self.namespace);
        // As a client would fill them in. With a name, the metadata is a map.
        let mut json = node.to_value();
        json["metadata"]["name"] = name.into();
        json["metadata"]["namespace"] = namespace.into();
        let json = json.to_string();
        let summary = match source {
            Some(source) => source.parse(&json).map(|one| Summary::BuiltIn(source, one)),
            None => {
                custom_object(&json, description).map(|one| Summary::Custom(resource, one.into()))
            }
        };
        let summary = summary.map_err(|error| {
            let field = source.and_then(|source| source.faulty_path(&json));
            let place = field.iter().map(|field| format!("{field}: ")).join("");
            let message = format!("{kind} {name} cannot be read: {place}{}", cause_of(&error));
            fault(node, &field.unwrap_or_default(), message)
        })?;
        Ok(Some(Manifest {
            document: document.clone(),
            path: object.path,
            states_namespace: stated_namespace.is_some(),
            is_hook: is_hook(node),
            is_stand_in: description.is_some_and(|one| one.pods.template.is_some()),
            namespace: namespace.into(),
            name: name.into(),
            summary,
        }))
    }

    /// An object that is not judged may still make the pods that a budget is for.
    fn other_pods(&self, object: RawObject, document: &Range<usize>) -> Option<Manifest> {
        let RawObject { node, kind, .. } = object;
        let labels = match kind {
            "Pod" => node.at("metadata.labels")?,
            _ => POD_LABELS.iter().find_map(|path| node.at(path))?,
        };
        let labels = model::parse(&labels.to_json()).ok()?;
        let stated_namespace = namespace_of(node).ok()?;
        Some(Manifest {
            document: document.clone(),
            path: object.path,
            states_namespace: stated_namespace.is_some(),
            is_hook: false,
            is_stand_in: false,
            namespace: stated_namespace.unwrap_or(self.namespace).into(),
            name: name_of(node, kind).ok()?.into(),
            summary: Summary::OtherPods(kind.into(), labels),
        })
    }
}

/// It is an error if its description cannot read it as the workload that it stands in for.
fn custom_object(json: &str, description: Option<Description>) -> serde_json::Result<CustomObject> {
    let object = CustomObject::parse(json)?;
    if let Some(description) = description {
        description.stand_in(&object, &Inventory::default())?;
    }
    Ok(object)
}

impl Seen {
    fn add(&mut self, object: &RawObject) {
        let Some(api_version) = object.api_version else {
            return;
        };
        self.objects += 1;
        self.namespaces.add_object(object);
        if is_indirect(&ResourceType::new(api_version, object.kind)) {
            let name = object.node.text_at("metadata.name").unwrap_or_default();
            self.left_out.add(Cause::Indirect(object.kind.into()), name);
        }
    }
}

/// No part of a template is judged or edited, and it is one error. What was only found in a folder, and could not be
/// a workload or a budget, is none.
fn set_aside_unless_manifest(file: &mut File) {
    let faults = &mut file.seen.faults;
    let template = faults
        .iter()
        .find(|fault| fault.is_about_template())
        .cloned();
    let matters = if let Some(fault) = template {
        *faults = vec![fault];
        file.manifests.clear();
        let mut kinds = Kind::ALL.map(Kind::name).into_iter().chain([Budget::KIND]);
        kinds.any(|kind| file.text.contains(kind))
    } else {
        file.text.contains("apiVersion") || file.text.contains("kind")
    };
    if !file.is_named && !matters && !faults.is_empty() {
        faults.clear();
        file.seen.left_out.add(Cause::Foreign, &file.name);
    }
}

/// Whether a text that cannot be parsed, or the name of its file, hints at a budget.
pub fn may_be_budget(file: &str, text: &str) -> bool {
    let (api_version, kind, _) = Source::Budgets.names();
    let name = file.rsplit('/').next().unwrap_or(file).to_lowercase();
    let is_named_so = name.contains("pdb") || name.contains("budget");
    is_named_so || text.contains(kind) || text.contains(api_version)
}

fn may_hide_budget(file: &File, documents: &[Range<usize>], faults: &[yaml::Error]) -> bool {
    let File { name, text, .. } = file;
    if faults.iter().any(yaml::Error::is_about_template) {
        return may_be_budget(name, text);
    }
    let mut faulty = BTreeSet::new();
    for fault in faults {
        // A fault between two documents may be that of either.
        let first = documents.partition_point(|document| document.end < fault.offset);
        let after = documents.partition_point(|document| document.start <= fault.offset);
        faulty.extend(first..after);
    }
    (faulty.into_iter()).any(|index| may_be_budget(name, &text[documents[index].clone()]))
}

fn is_hook(node: &Node) -> bool {
    let mut keys = HOOK_ANNOTATIONS
        .lines()
        .filter(|line| !line.starts_with('#'));
    let annotations = node.at("metadata.annotations");
    annotations.is_some_and(|annotations| keys.any(|key| annotations.has_key(key)))
}

/// A whole workload has a selector, which a patch has no reason to repeat.
fn is_patch(object: &RawObject) -> bool {
    object.api_version == Some("apps/v1")
        && Kind::from_name(object.kind).is_some()
        && object.node.at("spec.selector").is_none()
}

fn fault(node: &Node, field: &str, message: impl ToString) -> yaml::Error {
    yaml::Error::new(node.locate(field), message.to_string())
}

/// The error's position is one in the JSON that was made from the file, so it would mislead.
fn cause_of(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = yaml::without_values(error);
    message.strip_suffix(&position).unwrap_or(&message).into()
}

/// A template whose `{{ }}` are all in quotes is valid YAML.
fn refuse_template(node: &Node) -> Result<(), yaml::Error> {
    let containers = node
        .at("spec.template.spec.containers")
        .map_or(0, |containers| containers.items().len());
    let images =
        (0..containers).map(|index| format!("spec.template.spec.containers[{index}].image"));
    for field in images.chain(["metadata.name".into(), "metadata.namespace".into()]) {
        if node.text_at(&field).is_some_and(|text| text.contains("{{")) {
            return Err(fault(node, &field, yaml::UNRENDERED));
        }
    }
    Ok(())
}

fn name_of<'a>(node: &'a Node, kind: &str) -> Result<&'a str, yaml::Error> {
    let name = node
        .text_at("metadata.name")
        .or(node.text_at("metadata.generateName"));
    name.ok_or_else(|| {
        let message = format!("this {kind} needs a metadata.name that is text");
        fault(node, "metadata.name", message)
    })
}

fn namespace_of(node: &Node) -> Result<Option<&str>, yaml::Error> {
    const FIELD: &str = "metadata.namespace";
    let Some(namespace) = node.at(FIELD).filter(|namespace| !namespace.is_null()) else {
        return Ok(None);
    };
    match namespace.as_str() {
        Some("") => Ok(None),
        Some(name) => Ok(Some(name)),
        None => Err(fault(node, FIELD, "the namespace must be text; quote it")),
    }
}
