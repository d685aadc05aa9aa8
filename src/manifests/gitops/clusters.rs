//! Judges together what is deployed to one cluster, so that a budget beside a release covers the release's pods.

use super::inputs::main_file;
use super::outcome::Cluster;
use crate::manifests::judge::InCluster;
use crate::manifests::{File, Manifests};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The outputs of deployers, by cluster.
pub struct Clusters<'m>(BTreeMap<&'m Cluster, Vec<&'m File>>);

impl<'m> Clusters<'m> {
    pub fn of(files: &'m [File]) -> Self {
        let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in files {
            if let Some(deployed) = &file.deployed {
                clusters.entry(&deployed.cluster).or_default().push(file);
            }
        }
        Self(clusters)
    }

    /// What the deployers in some inputs deploy, and then `others`.
    pub fn deployed_by(&self, inputs: &[&File], others: &[&'m File]) -> Vec<&'m File> {
        let mut files = Vec::new();
        if !self.0.is_empty() {
            let folders: std::collections::HashSet<_> =
                inputs.iter().map(|file| folder_of(file)).collect();
            let own = self
                .0
                .iter()
                .filter(|(cluster, _)| folders.contains(&cluster.folder));
            files.extend(own.flat_map(|(_, files)| files));
        }
        [&files[..], others].concat()
    }

    /// A cluster also sees the inputs that led to it, and those of `shared` that lead to no other.
    pub fn visit(
        &self,
        manifests: &'m Manifests,
        shared: &[&'m File],
        take: &mut impl FnMut(InCluster<'m, '_>),
    ) {
        if self.0.is_empty() {
            return;
        }
        let mut inputs: BTreeMap<PathBuf, Vec<&File>> = self
            .0
            .keys()
            .map(|one| (one.folder.clone(), Vec::new()))
            .collect();
        for file in manifests
            .files
            .iter()
            .filter(|file| file.deployed.is_none())
        {
            inputs
                .entry(folder_of(file))
                .and_modify(|files| files.push(file));
        }
        let is_for_all =
            |file: &&File| !file.manifests.is_empty() && !inputs.contains_key(&folder_of(file));
        let for_all: Vec<&File> = shared.iter().copied().filter(is_for_all).collect();
        for (cluster, files) in &self.0 {
            manifests.visit_cluster(
                files,
                &[&for_all[..], &inputs[&cluster.folder]].concat(),
                take,
            );
        }
    }
}

/// Empty for standard input.
pub fn folder_of(input: &File) -> PathBuf {
    main_file(input)
        .as_deref()
        .and_then(Path::parent)
        .map(PathBuf::from)
        .unwrap_or_default()
}
