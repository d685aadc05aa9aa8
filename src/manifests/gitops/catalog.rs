//! Finds the object that a deployer refers to, in a repository that may define it once for each cluster.

use super::deployer::{Deployer, DeployerKind, Lineage};
use super::object::Object;
use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Catalog {
    by_key: HashMap<Key, Vec<Entry>>,
    /// The inputs that a deployer uses. Their objects count only as it deploys them.
    pub used_inputs: HashSet<usize>,
}

/// A kind and a name.
pub type Key = (String, String);

struct Entry {
    object: Arc<Object>,
    lineage: Lineage,
}

pub struct Reference<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub is_optional: bool,
}

impl<'a> Reference<'a> {
    /// A field such as `sourceRef`, in an object of that namespace.
    pub fn of(field: &'a Value, namespace: Option<&'a str>) -> Self {
        Self {
            kind: field["kind"].as_str().unwrap_or_default(),
            name: field["name"].as_str().unwrap_or_default(),
            namespace: super::object::text(&field["namespace"]).or(namespace),
            is_optional: field["optional"] == true,
        }
    }

    pub fn is_to_data(&self) -> bool {
        matches!(self.kind, "ConfigMap" | "Secret")
    }
}

impl std::fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// What an object can be referred to as. Most cannot be at all.
pub fn keys_of(object: &Object) -> Vec<Key> {
    let own = || vec![(object.kind().into(), object.name().into())];
    match (object.group(), object.kind()) {
        ("", "ConfigMap" | "Secret") | ("source.toolkit.fluxcd.io", _) => own(),
        ("source.extensions.fluxcd.io", "ArtifactGenerator") => {
            let artifacts = super::object::items(&object.json["spec"]["artifacts"]).iter();
            let names = artifacts.filter_map(|artifact| artifact["name"].as_str());
            names
                .map(|name| ("ExternalArtifact".into(), name.into()))
                .collect()
        }
        _ if DeployerKind::of(object).is_some() => own(),
        _ => Vec::new(),
    }
}

impl Catalog {
    pub fn add(&mut self, object: &Arc<Object>, lineage: &Lineage) {
        for key in keys_of(object) {
            let (object, lineage) = (object.clone(), lineage.clone());
            self.by_key
                .entry(key)
                .or_default()
                .push(Entry { object, lineage });
        }
    }

    /// The definition that is nearest to the deployer: by lineage, and then by folder. Failing that, one in a file
    /// outside the input.
    pub fn find<'a>(
        &'a self,
        deployer: &'a Deployer,
        reference: &Reference,
    ) -> Result<Option<&'a Object>> {
        let mut found = self.candidates(deployer, reference);
        // Which cluster an outside file is for is not known, so it is used only if one has to exist.
        if found.is_empty() && !reference.is_optional {
            let outside = deployer
                .repository
                .objects_outside_input(reference.kind, reference.name);
            let fitting = outside
                .iter()
                .filter(|object| object.may_be_in(reference.namespace));
            found = fitting.map(|object| (0, object)).collect();
        }
        let nearest = found.into_iter().max_set_by_key(|(shared, object)| {
            let steps = |file| std::path::Path::components(file);
            let files = object.file.as_deref().zip(deployer.object.file.as_deref());
            let shared_steps = files.map(|(one, other)| {
                steps(one)
                    .zip(steps(other))
                    .take_while(|(a, b)| a == b)
                    .count()
            });
            (
                *shared,
                object.namespace() == reference.namespace,
                shared_steps,
            )
        });
        let contents = nearest.iter().map(|(_, object)| {
            let spec = &object.json["spec"];
            let source = ["url", "ref", "chart", "version", "artifacts"].map(|field| &spec[field]);
            (source, &object.json["data"], &object.json["stringData"])
        });
        ensure!(
            { contents }.all_equal(),
            "{reference} is defined in {} ways, and none is known to be its cluster's",
            nearest.len()
        );
        Ok(nearest.first().map(|(_, object)| *object))
    }

    pub fn has(&self, deployer: &Deployer, reference: &Reference) -> bool {
        !self.candidates(deployer, reference).is_empty()
    }

    /// Whether it is known to be in the deployer's own cluster.
    pub fn has_beside(&self, deployer: &Deployer, reference: &Reference) -> bool {
        self.candidates(deployer, reference)
            .iter()
            .any(|(shared, _)| *shared > 0)
    }

    /// Each with how much of its lineage it shares with the deployer.
    fn candidates(&self, deployer: &Deployer, reference: &Reference) -> Vec<(usize, &Object)> {
        let own = &deployer.lineage;
        let same_name = self.entries(deployer.object.kind(), deployer.object.name());
        // A deployer that is defined again is in another cluster, and so is the data that is nearer to that one.
        let twins: Vec<&Entry> = same_name
            .filter(|twin| twin.object.may_be(&deployer.object) && !twin.lineage.continues(own))
            .collect();
        let is_another_clusters = |entry: &Entry| {
            let shared = entry.lineage.shared_with(own);
            reference.is_to_data()
                && twins
                    .iter()
                    .any(|twin| entry.lineage.shared_with(&twin.lineage) > shared)
        };
        self.entries(reference.kind, reference.name)
            .filter(|entry| {
                entry.object.may_be_in(reference.namespace) && !is_another_clusters(entry)
            })
            .map(|entry| (entry.lineage.shared_with(own), &*entry.object))
            .collect()
    }

    fn entries(&self, kind: &str, name: &str) -> impl Iterator<Item = &Entry> {
        let all = self
            .by_key
            .get(&(kind.into(), name.into()))
            .into_iter()
            .flatten();
        all.filter(|entry| {
            !entry.lineage.deployers().is_empty()
                || !self.used_inputs.contains(&entry.lineage.input())
        })
    }
}
