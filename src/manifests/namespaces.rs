//! Finds the namespace that objects without one most likely belong in.
//!
//! Helm and `kubectl apply -n` fill the namespace in, so authors often write it on some objects only.
//! The nearest neighbours decide: those in the same file, else in the same folder, else in all plain files.

use super::DEFAULT_NAMESPACE;
use super::file::File;
use super::objects::RawObject;
use super::render::Tool;
use crate::model::{Budget, Kind, Name};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

/// What some objects say about namespaces.
#[derive(Default)]
pub struct Evidence {
    of_workloads_and_budgets: BTreeSet<Name>,
    of_others: BTreeSet<Name>,
    /// The service accounts of workloads that state no namespace.
    accounts_without: BTreeSet<Name>,
    /// The namespaces that bindings give for each service account.
    bound_accounts: BTreeMap<Name, BTreeSet<Name>>,
}

impl Evidence {
    pub fn add_object(&mut self, RawObject { node, kind, .. }: &RawObject) {
        let is_binding = matches!(*kind, "RoleBinding" | "ClusterRoleBinding");
        if let (true, Some(subjects)) = (is_binding, node.at("subjects")) {
            for subject in subjects.items() {
                if let Some((name, namespace)) =
                    subject.text_at("name").zip(subject.text_at("namespace"))
                {
                    let namespaces = self.bound_accounts.entry(name.into()).or_default();
                    namespaces.insert(namespace.into());
                }
            }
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
        for (account, namespaces) in &other.bound_accounts {
            let known = self.bound_accounts.entry(account.clone()).or_default();
            known.extend(namespaces.iter().cloned());
        }
    }

    fn opinion(&self) -> Opinion {
        let accounts = self.accounts_without.iter();
        let bound = accounts.filter_map(|account| self.bound_accounts.get(account));
        let of_accounts = bound.flatten().cloned().collect();
        for namespaces in [
            &self.of_workloads_and_budgets,
            &of_accounts,
            &self.of_others,
        ] {
            match namespaces.first() {
                Some(only) if namespaces.len() == 1 => return Opinion::One(only.clone()),
                Some(_) => return Opinion::Divided,
                None => {}
            }
        }
        Opinion::Silent
    }
}

#[derive(Clone, PartialEq)]
enum Opinion {
    Silent,
    One(Name),
    Divided,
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
        .map(|(folder, evidence)| (*folder, evidence.opinion()))
        .collect();
    let of_all = everywhere.opinion();
    let likely = |file: &File| {
        if file.manifests.iter().all(|one| one.states_namespace) {
            return None;
        }
        let of_file = file.seen.namespaces.opinion();
        let opinions = match file.rendering.as_ref().map(|rendering| rendering.tool) {
            // Helm was told the namespace.
            Some(Tool::Helm) => return None,
            Some(Tool::Kustomize) => vec![&of_file],
            None => vec![&of_file, &of_folders[&folder_of(file)], &of_all],
        };
        match opinions.into_iter().find(|one| **one != Opinion::Silent) {
            Some(Opinion::One(namespace)) if namespace != DEFAULT_NAMESPACE => {
                Some(namespace.clone())
            }
            _ => None,
        }
    };
    files.iter().copied().map(likely).collect()
}

fn folder_of(file: &File) -> Option<&Path> {
    file.path.as_deref()?.parent()
}
