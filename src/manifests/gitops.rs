//! Renders what Flux and Argo CD would deploy from the input.
//!
//! A `Deployer` is an object that has one of them deploy others: a HelmRelease, a Kustomization, an Application or an
//! ApplicationSet. `follow` takes those of the input, and then those that they deploy. Each is rendered in a `Job`, by
//! `flux` or `argo`, which find what it refers to in the `catalog`. `outcome` turns the results into files to judge.

mod argo;
mod catalog;
mod clusters;
mod confinement;
mod deployer;
mod flux;
mod follow;
mod globs;
mod helm;
mod inputs;
mod job;
mod kustomize;
mod object;
mod outcome;
mod places;
mod repository;
mod secrets;
mod values;

pub use clusters::Clusters;
pub use outcome::{Deployed, Releases};
pub use secrets::Secrets;

use super::left_out::Cause;
use super::{File, Manifests};
use deployer::DeployerKind;
use std::collections::HashSet;
use std::path::PathBuf;

impl Manifests {
    /// Puts what is deployed in place of the files that it is made from, and returns their canonical paths.
    pub(super) fn deploy(&mut self) -> HashSet<PathBuf> {
        let has_deployers = self
            .files
            .iter()
            .any(|file| causes().any(|cause| file.seen.left_out.has(cause)));
        if !has_deployers || self.options.leaves_releases_out {
            return HashSet::new();
        }
        let has_workloads = self.files.iter().any(File::has_workloads);
        if self.options.render.no_render {
            if !has_workloads {
                self.add_problem(
                    "--no-render leaves the releases out, and the input holds no other workload",
                );
            }
            return HashSet::new();
        }
        let inputs = inputs::read(&self.files, &self.options);
        // What was saved from a cluster holds the workloads themselves.
        if has_workloads && inputs.iter().any(inputs::Input::is_saved) {
            return HashSet::new();
        }
        let followed = follow::follow(inputs, &self.options);
        let used = self.take_in(followed);
        for file in &mut self.files {
            causes().for_each(|cause| file.seen.left_out.remove(cause));
        }
        used
    }
}

/// Why deployers are left out until they are rendered.
fn causes() -> impl Iterator<Item = Cause> {
    DeployerKind::ALL
        .into_iter()
        .map(|kind| Cause::Indirect(kind.name().into()))
}
