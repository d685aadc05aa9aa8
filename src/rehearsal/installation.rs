//! Finds the Keelhold that runs in a cluster, and reads its settings from its command line.

use super::Cluster;
use crate::engine::{Mode, Options};
use crate::model::{Container, Workload};
use crate::policy::PolicyFile;
use clap::ValueEnum;

pub struct Installed {
    pub options: Options,
    pub policies: Vec<PolicyFile>,
}

/// The values of a flag that is written as `--flag=VALUE`, as the chart writes them.
fn values<'a>(container: &'a Container, flag: &'a str) -> impl Iterator<Item = &'a str> {
    let words = container.words();
    words.filter_map(move |word| word.strip_prefix(flag)?.strip_prefix('='))
}

fn server(workload: &Workload) -> Option<&Container> {
    let is_keelhold = workload.pod.labels.get("app.kubernetes.io/name") == Some("keelhold");
    if !is_keelhold || workload.status.available == 0 {
        return None;
    }
    let mut containers = workload.pod.containers.iter();
    containers.find(|container| container.words().any(|word| word == "serve"))
}

pub(super) fn is_keelhold(workload: &Workload) -> bool {
    server(workload).is_some()
}

impl Cluster {
    pub fn installed(&self) -> Option<Installed> {
        let namespaces = self.inventory.judged_namespaces();
        let mut workloads = namespaces
            .iter()
            .flat_map(|name| self.inventory.workloads_in(name));
        let (workload, container) =
            workloads.find_map(|workload| Some((workload, server(workload)?)))?;
        let namespace = &workload.meta.namespace;
        let has = |flag: &str| container.words().any(|word| word == flag);
        let all = |flag| {
            values(container, flag)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let mut excluded_namespaces = all("--exclude-namespace");
        excluded_namespaces.push(namespace.to_string());
        if !has("--include-kube-system") {
            excluded_namespaces.push("kube-system".into());
        }
        let mode = values(container, "--mode").find_map(|mode| Mode::from_str(mode, true).ok());
        let options = Options {
            mode: mode.unwrap_or_default(),
            handover: has("--handover"),
            drains: has("--drains"),
            lease_release: has("--lease-release"),
            packs: all("--pack"),
            excluded_namespaces,
            ..Options::default()
        };
        let maps = values(container, "--policy-config-map");
        let files = maps.filter_map(|name| self.policies.get(&(namespace.clone(), name.into())));
        let policies = files.flatten().map(|(name, text)| PolicyFile {
            name: name.clone(),
            text: text.clone(),
        });
        Some(Installed {
            options,
            policies: policies.collect(),
        })
    }
}
