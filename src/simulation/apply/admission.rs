//! What admission webhooks make of an apply: Keelhold's answers, and the refusals for those that have no pod.

use super::Manifest;
use crate::engine::{self, Context, Envelope, Operation, Options, Request, Verdict};
use crate::kubernetes::{Interception, Obstacle, Write, intercepts_write};
use crate::model::{Name, ResourceType, Webhook};
use crate::policy::PolicySet;
use crate::simulation::cause::{Blocker, Unanswered, WorkloadName};
use crate::simulation::setup::webhooks::{Backend, backend_of};
use crate::store::{Answers, Cluster, Fetched, History, Inventory, View};
use jiff::Timestamp;
use serde_json::Value;

/// The kinds without a namespace that charts commonly hold, besides those whose name begins with `Cluster`.
const CLUSTER_SCOPED: [&str; 6] = [
    "CSIDriver",
    "CustomResourceDefinition",
    "IngressClass",
    "RuntimeClass",
    "StorageClass",
    "VolumeSnapshotClass",
];

/// What the installed Keelhold decides by.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub options: &'a Options,
    pub now: Timestamp,
}

/// An object to apply that no simulation reads. A webhook can still refuse it.
pub struct OtherManifest {
    pub api_version: Name,
    pub kind: Name,
    /// The one that it gets if its kind has any.
    pub namespace: Name,
    pub name: Name,
    pub json: Value,
    pub answers: Answers,
}

pub(super) enum Refusal {
    Certain(Blocker),
    Possible(Blocker),
    /// That depends on something that was not read, such as a webhook's Service, as this says.
    Unread(String),
}

/// The webhooks as they are before the apply. Helm, too, changes them last.
pub(super) struct Webhooks<'a> {
    /// Those that fail closed and are not known to have a Ready pod, with what is missing if their Service was not read.
    unanswering: Vec<(Webhook, Option<String>)>,
    keelhold: Option<Admission<'a>>,
    /// `None` if it is not known which writes go to Keelhold.
    mutating_entries: Option<Vec<Webhook>>,
    validating_entries: Option<Vec<Webhook>>,
    inventory: Inventory,
}

impl OtherManifest {
    pub(super) fn namespace(&self) -> &str {
        let is_cluster_scoped =
            self.kind.starts_with("Cluster") || CLUSTER_SCOPED.contains(&self.kind.as_str());
        if is_cluster_scoped {
            ""
        } else {
            &self.namespace
        }
    }

    /// Nearly every type's plural is formed in this way.
    fn plural(&self) -> String {
        let kind = self.kind.to_lowercase();
        match kind.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if kind.ends_with("ss") || kind.ends_with('x') => format!("{kind}es"),
            _ if kind.ends_with('s') => kind.to_string(),
            _ => format!("{kind}s"),
        }
    }
}

fn has_ready_pod(webhook: &Webhook, cluster: &Cluster) -> Result<bool, String> {
    let service = match backend_of(webhook, cluster) {
        Backend::Pods(service) => service,
        Backend::Nothing => return Ok(false),
        Backend::Elsewhere => return Ok(true),
        Backend::Unread(gap) => return Err(gap),
    };
    let behind = cluster.pods.values().filter(|pod| {
        pod.namespace == webhook.service.namespace && service.selects(&pod.spec.template.labels)
    });
    let mut behind = behind.peekable();
    // Where its pods are missing from a file, that is reported as such.
    if behind.peek().is_none() {
        let workloads = cluster.inventory.workloads_behind(&webhook.service);
        return Ok(workloads
            .iter()
            .any(|workload| workload.status.available > 0));
    }
    Ok(behind.any(|pod| pod.is_ready && !pod.is_leaving))
}

impl<'a> Webhooks<'a> {
    pub fn of(cluster: &Cluster, keelhold: Option<Admission<'a>>) -> Self {
        let fail_closed = cluster
            .inventory
            .webhooks()
            .filter(|webhook| webhook.fails_closed);
        let unanswering = fail_closed.filter_map(|webhook| match has_ready_pod(webhook, cluster) {
            Ok(true) => None,
            answer => Some((webhook.clone(), answer.err())),
        });
        let owned = |entries: Option<Vec<&Webhook>>| Some(entries?.into_iter().cloned().collect());
        let entries = cluster
            .installed()
            .map(|installed| (installed.mutating, installed.validating));
        let (mutating, validating) = entries.unwrap_or_default();
        Self {
            unanswering: unanswering.collect(),
            keelhold,
            mutating_entries: owned(mutating),
            validating_entries: owned(validating),
            inventory: cluster.inventory.clone(),
        }
    }

    /// Does to the manifest what Keelhold's mutating webhook would, and returns the surest refusal.
    pub fn review(
        &self,
        cluster: &Cluster,
        manifest: &mut Manifest,
        live: Option<&Value>,
    ) -> Option<Refusal> {
        let unanswered = self.refusal_of(&[write_of(manifest, live)]);
        if matches!(unanswered, Some(Refusal::Certain(_))) {
            return unanswered;
        }
        let denial = self.denial(cluster, manifest, live);
        denial
            .map(|denial| Refusal::Certain(Blocker::Obstacle(denial)))
            .or(unanswered)
    }

    /// It is not known whether such an object exists, so it may be created or updated.
    pub fn refusal_of_other(&self, other: &OtherManifest) -> Option<Refusal> {
        let plural = other.plural();
        self.refusal_of(&[None, Some(&other.json)].map(|old_object| Write {
            api_version: &other.api_version,
            kind: &other.kind,
            plural: &plural,
            namespace: other.namespace(),
            object: &other.json,
            old_object,
        }))
    }

    /// `writes` are the requests of which one will be made.
    fn refusal_of(&self, writes: &[Write]) -> Option<Refusal> {
        let intercepted = self.unanswering.iter().filter_map(|(webhook, gap)| {
            let intercepts = |write| intercepts_write(webhook, write, &self.inventory);
            let answers: Vec<Interception> = writes.iter().map(intercepts).collect();
            let is_certain = answers.iter().all(|answer| *answer == Interception::Yes);
            let is_possible = answers.iter().any(|answer| *answer != Interception::No);
            is_possible.then_some((webhook, gap, is_certain))
        });
        let (webhook, gap, is_certain) =
            intercepted.min_by_key(|(_, gap, is_certain)| (gap.is_some(), !is_certain))?;
        Some(match gap {
            Some(gap) => Refusal::Unread(gap.clone()),
            None if is_certain => Refusal::Certain(self.blocker(webhook)),
            None => Refusal::Possible(self.blocker(webhook)),
        })
    }

    fn blocker(&self, webhook: &Webhook) -> Blocker {
        let backends = self.inventory.workloads_behind(&webhook.service);
        Blocker::Webhook(Box::new(Unanswered {
            webhook: webhook.name.clone(),
            service: webhook.service.clone(),
            backend: backends.into_iter().next().map(WorkloadName::of),
            is_own: false,
            request: None,
            is_race: false,
        }))
    }

    fn denial(
        &self,
        cluster: &Cluster,
        manifest: &mut Manifest,
        live: Option<&Value>,
    ) -> Option<Obstacle> {
        let Admission {
            policies,
            options,
            now,
        } = self.keelhold?;
        let (history, present) = (History::loaded(), Fetched::nothing(now));
        let view = View::new(&cluster.inventory, &history, &present);
        let context = Context {
            policies,
            options,
            view: &view,
        };
        let old_object = live.map(Value::to_string);
        let ask = |entries: &Option<Vec<Webhook>>,
                   manifest: &Manifest,
                   decide: fn(Context, &Request) -> engine::Decision| {
            let write = write_of(manifest, live);
            let is_sent = |entry: &Webhook| {
                intercepts_write(entry, &write, &cluster.inventory) != Interception::No
            };
            if entries
                .as_ref()
                .is_some_and(|entries| !entries.iter().any(is_sent))
            {
                return engine::Decision::default();
            }
            let object = write.object.to_string();
            let request = Request::parse(Envelope {
                operation: if live.is_some() {
                    Operation::Update
                } else {
                    Operation::Create
                },
                resource: ResourceType::new(write.api_version, write.kind),
                plural: write.plural,
                subresource: "",
                namespace: write.namespace,
                user: "",
                is_orphaning: false,
                is_dry_run: true,
                object: Some(&object),
                old_object: old_object.as_deref(),
            });
            decide(context, &request)
        };
        let patch = ask(&self.mutating_entries, manifest, engine::mutate).patch;
        json_patch::patch(&mut manifest.json, &patch).ok()?;
        let decision = ask(&self.validating_entries, manifest, engine::validate);
        let mut findings = decision.findings.iter();
        let denial =
            findings.find(|finding| decision.is_denied() && finding.verdict == Verdict::Deny)?;
        Some(Obstacle {
            cause: format!("Keelhold denies it: [{}] {}", denial.rule, denial.message),
            help: denial.help.clone(),
        })
    }
}

fn write_of<'a>(manifest: &'a Manifest, live: Option<&'a Value>) -> Write<'a> {
    let (api_version, kind, plural) = manifest.object_type.names();
    Write {
        api_version,
        kind,
        plural,
        namespace: &manifest.namespace,
        object: &manifest.json,
        old_object: live,
    }
}
