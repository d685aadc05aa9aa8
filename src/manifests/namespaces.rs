//! Finds the namespace that objects without one most likely belong in.
//!
//! Helm and `kubectl apply -n` fill the namespace in, so authors often write it on some objects only.
//! The nearest neighbours decide: those in the same file, else in the same folder, else in all plain files.

use super::DEFAULT_NAMESPACE;
use super::file::File;
use super::objects::RawObject;
use super::render::Tool;
use crate::model::{Budget, Kind, Name};
use crate::yaml::Node;
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// What some objects say about namespaces.
#[derive(Default)]
pub struct Evidence {
    of_workloads_and_budgets: BTreeSet<Name>,
    of_others: BTreeSet<Name>,
    /// The service accounts of workloads that state no namespace.
    accounts_without: BTreeSet<Name>,
    /// The name and the namespace of each service account that a binding gives.
    bound_accounts: BTreeSet<(Name, Name)>,
}

impl Evidence {
    pub fn add_object(&mut self, RawObject { node, kind, .. }: &RawObject) {
        let is_binding = matches!(*kind, "RoleBinding" | "ClusterRoleBinding");
        if let (true, Some(subjects)) = (is_binding, node.at("subjects")) {
            let account = |subject: &Node| {
                let (name, namespace) = (subject.text_at("name")?, subject.text_at("namespace")?);
                Some((name.into(), namespace.into()))
            };
            self.bound_accounts
                .extend(subjects.items().iter().filter_map(account));
        }
        let is_workload_or_budget = Kind::from_name(kind).is_some() || *kind == Budget::KIND;
        match node.text_at("metadata.namespace").unwrap_or_default() {
            "" => {
                let account = node.text_at("spec.template.spec.serviceAccountName");
                self.accounts_without.extend(account.map(Name::from));
            }
            namespace if is_workload_or_budget => {
                self.of_workloads_and_budgets.insert(namespace.into());
            }
            // Programs anywhere ask for access there.
            "kube-system" if is_binding || *kind == "Role" => {}
            namespace => {
                self.of_others.insert(namespace.into());
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.of_workloads_and_budgets
            .extend(other.of_workloads_and_budgets.iter().cloned());
        self.of_others.extend(other.of_others.iter().cloned());
        self.accounts_without
            .extend(other.accounts_without.iter().cloned());
        self.bound_accounts
            .extend(other.bound_accounts.iter().cloned());
    }

    /// The namespaces that its strongest kind of evidence names.
    fn candidates(&self) -> BTreeSet<Name> {
        let bound = self.bound_accounts.iter();
        let used = bound.filter(|(account, _)| self.accounts_without.contains(account));
        let of_accounts = used.map(|(_, namespace)| namespace.clone()).collect();
        let kinds = [
            &self.of_workloads_and_budgets,
            &of_accounts,
            &self.of_others,
        ];
        let strongest = kinds.into_iter().find(|names| !names.is_empty());
        strongest.cloned().unwrap_or_default()
    }
}

/// For each file, the namespace that it has to be read with again, if any.
pub fn likely(files: &[&File]) -> Vec<Option<Name>> {
    let mut in_folders: HashMap<Option<&Path>, Evidence> = HashMap::new();
    let mut everywhere = Evidence::default();
    for file in files.iter().filter(|file| file.rendering.is_none()) {
        let in_folder = in_folders.entry(folder_of(file)).or_default();
        in_folder.add(&file.seen.namespaces);
        everywhere.add(&file.seen.namespaces);
    }
    let of_folders: HashMap<_, _> = in_folders
        .iter()
        .map(|(folder, evidence)| (*folder, evidence.candidates()))
        .collect();
    let of_all = everywhere.candidates();
    let likely = |file: &File| {
        if file.manifests.iter().all(|one| one.states_namespace) {
            return None;
        }
        let of_file = file.seen.namespaces.candidates();
        let nearest_first = match file.rendering.as_ref().map(|rendering| rendering.tool) {
            // Helm was told the namespace.
            Some(Tool::Helm) => return None,
            Some(Tool::Kustomize) => vec![&of_file],
            None => vec![&of_file, &of_folders[&folder_of(file)], &of_all],
        };
        let nearest = nearest_first.into_iter().find(|names| !names.is_empty())?;
        let only = nearest.iter().exactly_one().ok()?;
        (only != DEFAULT_NAMESPACE).then(|| only.clone())
    };
    files.iter().copied().map(likely).collect()
}

fn folder_of(file: &File) -> Option<&Path> {
    file.path.as_deref()?.parent()
}
