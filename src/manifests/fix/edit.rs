//! One change to one object: what it adds, where, and who needs it.

use crate::engine::{self, Finding};
use crate::manifests::Manifest;
use crate::manifests::judge::InCluster;
use crate::manifests::origin::{Written, same_field};
use crate::manifests::render::Rendering;
use crate::model::{Name, Workload};
use crate::report::Row;
use crate::rules::Fix;
use serde_json::Value;
use std::ops::Range;
use std::path::PathBuf;

#[derive(Clone, PartialEq)]
pub enum Change {
    /// `container` is a path in the object.
    Flags {
        container: String,
        flags: Vec<String>,
    },
    Budget(NewBudget),
}

/// A budget to add, as JSON. A [`Value`] would take twenty times the memory.
#[derive(Clone, PartialEq)]
pub struct NewBudget(Box<str>);

impl NewBudget {
    fn of(budget: &Value) -> Self {
        Self(budget.to_string().into())
    }

    pub fn name(&self) -> Name {
        self.to_value()["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// One change to one object.
pub struct Edit {
    /// The position among the plan's targets.
    pub target: usize,
    pub document: Range<usize>,
    /// The object's path in the document.
    pub object: String,
    pub change: Change,
    /// Why it would be a guess, unless an overlay turns out to need it.
    pub doubt: Option<String>,
    /// What overlays need of it.
    pub wants: Vec<Want>,
    /// The findings of plain inputs that it mends.
    pub rows: Vec<Row>,
    /// Why it is not made.
    pub withheld: Option<String>,
}

/// The change that an overlay needs in one of the objects that it renders.
pub struct Want {
    pub overlay: PathBuf,
    pub object: ObjectKey,
    pub change: Change,
    /// A trial showed that the edit brings it about.
    pub is_met: bool,
    /// `None` in an overlay outside the input.
    pub row: Option<Row>,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    pub kind: Name,
    /// Empty where none is stated.
    pub namespace: Name,
    pub name: Name,
}

/// What makes two edits the same one: the object, and the container or, for a budget, nothing.
#[derive(PartialEq, Eq, Hash)]
pub struct EditKey {
    target: usize,
    document: usize,
    object: String,
    container: Option<String>,
}

impl Edit {
    pub fn new(target: usize, document: &Range<usize>, object: &str, change: Change) -> Self {
        Self {
            target,
            document: document.clone(),
            object: object.into(),
            change,
            doubt: None,
            wants: Vec::new(),
            rows: Vec::new(),
            withheld: None,
        }
    }

    pub fn is_budget(&self) -> bool {
        matches!(self.change, Change::Budget(_))
    }

    /// A plain input needs it, whatever becomes of the overlays.
    pub fn is_for_plain_input(&self) -> bool {
        !self.rows.is_empty()
    }

    pub fn key(&self) -> EditKey {
        EditKey {
            target: self.target,
            document: self.document.start,
            object: self.object.clone(),
            container: match &self.change {
                Change::Flags { container, .. } => Some(container.clone()),
                Change::Budget(_) => None,
            },
        }
    }
}

impl ObjectKey {
    pub fn of(manifest: &Manifest) -> Self {
        Self {
            kind: manifest.kind().into(),
            namespace: manifest.namespace.clone(),
            name: manifest.name.clone(),
        }
    }
}

impl Want {
    pub fn new(overlay: &Rendering, one: InCluster, change: Change, row: Option<Row>) -> Self {
        let mut object = ObjectKey::of(one.manifest);
        if !one.manifest.states_namespace {
            object.namespace.clear();
        }
        Self {
            overlay: overlay.folder.clone(),
            object,
            change,
            is_met: false,
            row,
        }
    }
}

/// What the webhook would do about a finding, if it is something that a file can hold.
pub fn change_for(one: InCluster, finding: &Finding) -> Option<Change> {
    let workload = one.manifest.workload()?;
    match finding.fix.as_ref()? {
        Fix::InjectFlag {
            container,
            flag,
            extra_flags,
        } => Some(Change::Flags {
            container: workload.pod.containers.get(*container)?.path(),
            flags: [flag].into_iter().chain(extra_flags).cloned().collect(),
        }),
        Fix::CreateBudget => Some(Change::Budget(budget_for(one, workload))),
        _ => None,
    }
}

fn budget_for(one: InCluster, workload: &Workload) -> NewBudget {
    let mut budget = engine::budget_for_manifest(one.context, workload);
    if one.manifest.states_namespace {
        budget["metadata"]["namespace"] = workload.meta.namespace.as_str().into();
    }
    NewBudget::of(&budget)
}

/// A change to a rendered object, in the terms of its resource: before names, labels and containers are added.
pub fn change_as_written(change: &Change, one: InCluster, written: &Written) -> Option<Change> {
    let object = written.object();
    match change {
        Change::Flags { container, flags } => {
            let document = one.file.document(&one.manifest.document)?;
            let container = same_field(container, document.at(&one.manifest.path)?, &object.node);
            object.node.at(&container)?;
            let flags = flags.clone();
            Some(Change::Flags { container, flags })
        }
        Change::Budget(budget) => {
            let mut budget = budget.to_value();
            let name = budget["metadata"]["name"].as_str()?;
            let name = name.replacen(one.manifest.name.as_str(), object.name(), 1);
            budget["metadata"] = serde_json::json!({ "name": name });
            if let Some(namespace) = object.namespace() {
                budget["metadata"]["namespace"] = namespace.into();
            }
            budget["spec"]["selector"] = object.node.at("spec.selector")?.to_value();
            Some(Change::Budget(NewBudget::of(&budget)))
        }
    }
}

/// The JSON pointer of a path such as `.items[3].spec`.
pub fn pointer(path: &str) -> String {
    let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.flat_map(|step| ["/", step]).collect()
}
