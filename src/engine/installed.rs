//! Finds the Keelhold that runs in a cluster: its settings, its policies, and the webhook entries that call it.

use crate::analysis::Vocabulary;
use crate::engine::{Mode, Options};
use crate::model::{Container, Glob, Object, Source, Webhook, Workload};
use crate::policy::PolicyFile;
use crate::store::Cluster;
use clap::ValueEnum;
use serde_json::Value;
use std::sync::LazyLock;

const NAME_LABEL: &str = "app.kubernetes.io/name";
const MODE: &str = "--mode";
const PACK: &str = "--pack";
const EXCLUDE_NAMESPACE: &str = "--exclude-namespace";
const POLICY_CONFIG_MAP: &str = "--policy-config-map";
static SERVE: LazyLock<Glob> = LazyLock::new(|| String::from("serve").into());

pub struct Installed<'a> {
    pub workload: &'a Workload,
    /// The entries that reach its pods. `None` if the configurations could not be read.
    pub validating: Option<Vec<&'a Webhook>>,
    pub mutating: Option<Vec<&'a Webhook>>,
    pub options: Options,
    pub policies: Vec<PolicyFile>,
    /// Where it has policies that were not read.
    pub unread_policies: Option<String>,
    /// Why its settings may not be those that decide.
    pub doubt: Option<&'static str>,
}

pub fn has_own_labels(template: &Value) -> bool {
    template["metadata"]["labels"][NAME_LABEL] == "keelhold"
}

/// What a snapshot has to keep of Keelhold's own command line, besides the names of its flags.
pub fn add_own_words(vocabulary: &mut Vocabulary) {
    vocabulary.patterns.push(&SERVE);
    let flags = [MODE, PACK, EXCLUDE_NAMESPACE, POLICY_CONFIG_MAP];
    vocabulary.settings.extend(flags);
}

/// The values of a flag, written as `--flag=VALUE` or as two words.
fn values<'a>(container: &'a Container, flag: &'a str) -> impl Iterator<Item = &'a str> {
    let next_words = container.words().skip(1).map(Some).chain([None]);
    let pairs = container.words().zip(next_words);
    pairs.filter_map(move |(word, next)| match word.strip_prefix(flag)? {
        "" => next,
        rest => rest.strip_prefix('='),
    })
}

fn server(workload: &Workload) -> Option<&Container> {
    if workload.pod.labels.get(NAME_LABEL) != Some("keelhold") {
        return None;
    }
    let mut containers = workload.pod.containers.iter();
    containers.find(|container| container.words().any(|word| SERVE.matches(word)))
}

pub fn is_keelhold(workload: &Workload) -> bool {
    server(workload).is_some() && workload.status.available > 0
}

impl Cluster {
    /// The one that runs.
    pub fn installed(&self) -> Option<Installed<'_>> {
        let installations = self.installations().into_iter();
        let mut running = installations.filter(|one| is_keelhold(one.workload));
        let mut first = running.next()?;
        if running.next().is_some() {
            first.doubt = Some("Keelhold is installed more than once, and only one is simulated");
        }
        Some(first)
    }

    /// Also those that are down.
    pub fn installations(&self) -> Vec<Installed<'_>> {
        let namespaces = self.inventory.judged_namespaces();
        let workloads = namespaces
            .iter()
            .flat_map(|name| self.inventory.workloads_in(name));
        workloads
            .filter_map(|workload| self.installation(workload))
            .collect()
    }

    fn installation<'a>(&'a self, workload: &'a Workload) -> Option<Installed<'a>> {
        let container = server(workload)?;
        let namespace = &workload.meta.namespace;
        let has = |flag: &str| container.words().any(|word| word == flag);
        let all = |flag| {
            values(container, flag)
                .flat_map(|list| list.split(','))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let mut excluded_namespaces = all(EXCLUDE_NAMESPACE);
        excluded_namespaces.push(namespace.to_string());
        if !has("--include-kube-system") {
            excluded_namespaces.push("kube-system".into());
        }
        let mode = values(container, MODE).find_map(|mode| Mode::from_str(mode, true).ok());
        let takes_variables = (mode.is_none() && values(container, MODE).next().is_some())
            || all(EXCLUDE_NAMESPACE).iter().any(|name| name.contains('$'));
        let doubt = takes_variables
            .then_some("the installed Keelhold takes settings from variables, which were not read");
        let options = Options {
            mode: mode.unwrap_or_default(),
            handover: has("--handover"),
            drains: has("--drains"),
            lease_release: has("--lease-release"),
            packs: all(PACK),
            excluded_namespaces,
            ..Options::default()
        };
        let maps = || values(container, POLICY_CONFIG_MAP);
        let files_in = |name: &str| self.policies.get(&(namespace.clone(), name.into()));
        // kubectl's output may hold other ConfigMaps, and still not this one.
        let is_complete = self.was_listed(Source::PolicyMaps);
        let unread = maps().find(|name| !is_complete && files_in(name).is_none());
        let unread_files = values(container, "--policy")
            .next()
            .map(|_| "files of its own".into());
        Some(Installed {
            doubt,
            workload,
            validating: self.entries_calling(workload, Source::ValidatingWebhooks),
            mutating: self.entries_calling(workload, Source::MutatingWebhooks),
            options,
            policies: maps()
                .filter_map(files_in)
                .flat_map(PolicyFile::of_config_map)
                .collect(),
            unread_policies: unread
                .map(|name| format!("ConfigMap {namespace}/{name}"))
                .or(unread_files),
        })
    }

    fn entries_calling(&self, keelhold: &Workload, source: Source) -> Option<Vec<&Webhook>> {
        if self.why_unread(source).is_some() {
            return None;
        }
        let has_all_services = self.was_listed(Source::Services);
        let reaches_it = |webhook: &&Webhook| {
            let (namespace, name) = (&webhook.service.namespace, &webhook.service.name);
            *namespace == keelhold.meta.namespace
                && match self.inventory.get(Source::Services, namespace, name) {
                    Some(Object::Service(service)) => service.selects(&keelhold.pod.labels),
                    // The chart gives the Service the name of the Deployment.
                    _ => !has_all_services && *name == keelhold.meta.name,
                }
        };
        Some(
            self.inventory
                .webhooks_of(source)
                .filter(reaches_it)
                .collect(),
        )
    }
}
