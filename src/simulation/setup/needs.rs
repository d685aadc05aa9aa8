//! What a kind of pod needs and the cluster lacks, whatever else happens in a run.

use super::classes::Draft;
use super::{Builder, Controller, GroupId};
use crate::kubernetes::{self, Mount, Obstacle, PodRequest, SecurityStandard};
use crate::model::{ConfigReference, Source, listed};
use crate::store::Resolution;
use itertools::Itertools;

/// Each list stops a new pod at another point on its way.
#[derive(Default)]
pub struct Needs {
    /// The API server refuses it.
    pub creation: Vec<Obstacle>,
    /// The API server refused its dry run, and may answer its controller otherwise.
    pub possible_refusal: Option<Obstacle>,
    /// It stays Pending.
    pub scheduling: Vec<Obstacle>,
    /// It gets a node, and the kubelet never starts it.
    pub start: Vec<Obstacle>,
}

impl Needs {
    pub fn are_met(&self) -> bool {
        self.creation.is_empty() && self.scheduling.is_empty() && self.start.is_empty()
    }
}

fn missing(kind: &str, name: &str) -> Obstacle {
    Obstacle {
        cause: format!("its {kind} {name} does not exist, so no new pod can start"),
        help: format!("Create {kind} {name}"),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn needs_of(&mut self, draft: &Draft<'a>) -> Needs {
        let mounts = || draft.shape.mounts.iter();
        // A pod that was saved whole has all of its template's references.
        let stated = draft
            .template_traits
            .filter(|_| !draft.traits.mounts_volumes);
        let stated = stated.iter().map(|one| &one.references);
        let references = stated.chain([&draft.traits.references]);
        let references = references.flat_map(|all| all.iter());
        let mut start: Vec<Obstacle> = Vec::new();
        for obstacle in references.filter_map(|one| self.config_obstacle(draft, one)) {
            if !start.contains(&obstacle) {
                start.push(obstacle);
            }
        }
        start.extend(mounts().filter_map(|mount| self.volume_obstacle(draft, mount)));
        let mut creation = self.creation_obstacles(draft);
        creation.extend(draft.answered_obstacle(true, &creation));
        Needs {
            possible_refusal: draft.answered_obstacle(false, &creation),
            creation,
            scheduling: mounts()
                .filter_map(|mount| self.claim_obstacle(draft, mount))
                .collect(),
            start,
        }
    }

    pub(super) fn assume(&mut self, assumption: String) {
        if !self.setup.assumptions.contains(&assumption) {
            self.setup.assumptions.push(assumption);
        }
    }

    pub(super) fn doubt(&mut self, group: GroupId, doubt: String) {
        self.setup.groups[group].doubt.get_or_insert(doubt);
    }

    /// Whether a pod may differ from its template by a webhook's doing.
    pub(super) fn has_webhook_that_changes_pods(&self) -> bool {
        let mut webhooks = self.cluster.inventory.webhooks_of(Source::MutatingWebhooks);
        webhooks.any(|webhook| webhook.has_rule_for(PodRequest::Create.api_request()))
    }

    fn creation_obstacles(&mut self, draft: &Draft<'a>) -> Vec<Obstacle> {
        let (cluster, template, namespace) =
            (self.cluster, draft.shape.template, draft.shape.namespace);
        let inventory = &cluster.inventory;
        let account = &template.service_account;
        let (priority, runtime) = (
            &template.placement.priority_class,
            &draft.traits.runtime_class,
        );
        let absent = [
            // Kubernetes makes the default account again.
            (account != "default"
                && inventory
                    .get(Source::ServiceAccounts, namespace, account)
                    .is_none())
            .then_some((Source::ServiceAccounts, account)),
            (!priority.is_empty() && self.priority_class(template).is_none())
                .then_some((Source::PriorityClasses, priority)),
            (!runtime.is_empty() && !cluster.offers.runtime_classes.contains_key(runtime))
                .then_some((Source::RuntimeClasses, runtime)),
        ];
        let absent = absent.into_iter().flatten();
        let absent = absent.filter(|(source, _)| cluster.has_all_in(*source, namespace));
        let stored = inventory.namespace(namespace);
        let closed = stored
            .filter(|meta| meta.is_terminating())
            .map(|_| Obstacle {
                cause: format!("its namespace {namespace} is being deleted, and takes no new pod"),
                help: format!("Move it out of namespace {namespace}, or let it end with that"),
            });
        let ranges = inventory.limit_ranges_in(namespace);
        absent
            .map(|(source, name)| missing(source.kind(), name))
            .chain(closed)
            .chain(kubernetes::limit_range_refusal(&draft.demand, &ranges))
            .chain(self.pod_security_refusal(draft))
            .collect()
    }

    /// By the namespace's labels alone. The API server's own configuration may exempt the pod, or ask for more.
    fn pod_security_refusal(&mut self, draft: &Draft<'a>) -> Option<Obstacle> {
        if draft.was_put_to_pod_security() {
            return None;
        }
        let namespace = draft.shape.namespace;
        let standard = SecurityStandard::of(&self.cluster.inventory.namespace(namespace)?.labels)?;
        // The kubelet runs a static pod whatever becomes of its copy in the API.
        if draft.owner.is_some_and(|owner| owner.is_of(Source::Nodes)) {
            return None;
        }
        let own = &draft.traits.security;
        let stated = draft.template_traits.iter().map(|one| &one.security);
        let forbidden = || {
            let mut specs = [own].into_iter().chain(stated.clone());
            specs.find_map(|spec| standard.refusal_of_stated(namespace, spec))
        };
        if self.cluster.is_earlier_snapshot() && !draft.is_from_manifest {
            self.assume("pods state what Pod Security asks for, since this snapshot is too old to show that".into());
            return forbidden();
        }
        let Some(refusal) = standard.refusal(namespace, own) else {
            return forbidden();
        };
        let example = self.examples.get(&draft.group);
        let may_be_filled_in = draft.is_from_manifest
            && forbidden().is_none()
            && self.has_webhook_that_changes_pods()
            && example.is_none_or(|pod| {
                let running = &pod.spec.traits.security;
                self.cluster.is_earlier_snapshot() || standard.refusal(namespace, running).is_none()
            });
        if may_be_filled_in {
            let doubt = format!("unless a webhook fills that in, {}", refusal.cause);
            self.doubt(draft.group, doubt);
            return None;
        }
        Some(refusal)
    }

    fn claim_obstacle(&mut self, draft: &Draft<'a>, mount: &Mount) -> Option<Obstacle> {
        let (cluster, name) = (self.cluster, &mount.claim);
        let group = &self.setup.groups[draft.group];
        let mut templates = cluster
            .ordinals(group.namespace, group.name)
            .claim_templates();
        let is_made_anew = matches!(group.controller, Controller::Numbered { .. })
            && templates.any(|template| name.starts_with(&format!("{template}-{}-", group.name)));
        match cluster.inventory.claim(group.namespace, name) {
            None if is_made_anew || !cluster.has_all_in(Source::Claims, group.namespace) => None,
            None => Some(missing(Source::Claims.kind(), name)),
            Some(claim) if !claim.is_being_deleted => None,
            Some(_) if is_made_anew => {
                let doubt = format!(
                    "its claim {name} is being deleted, so the next pod gets a new volume without the data"
                );
                self.doubt(draft.group, doubt);
                None
            }
            Some(_) => Some(Obstacle {
                cause: format!("its claim {name} is being deleted, so no new pod can use it"),
                help: format!(
                    "Before its pod ends, set the reclaim policy of the volume of claim {name} to Retain; then bind a new claim of that name to it"
                ),
            }),
        }
    }

    fn volume_obstacle(&self, draft: &Draft<'a>, mount: &Mount) -> Option<Obstacle> {
        let inventory = &self.cluster.inventory;
        let name = &inventory.claim(draft.shape.namespace, &mount.claim)?.volume;
        let is_refused =
            inventory.volume(name)?.is_being_deleted && self.cluster.offers.attaches(mount.driver?);
        is_refused.then(|| Obstacle {
            cause: format!("its volume {name} is being deleted, and is attached to no other node"),
            help: format!("Copy the data of volume {name} to a new one before its pod ends"),
        })
    }

    fn config_obstacle(&mut self, draft: &Draft, reference: &ConfigReference) -> Option<Obstacle> {
        let ConfigReference { kind, name, .. } = reference;
        match self.cluster.resolve(draft.shape.namespace, reference) {
            Resolution::Found => {}
            Resolution::Missing => return Some(missing(kind.name(), name)),
            Resolution::MissingKeys(keys) => {
                let noun = if keys.len() == 1 { "key" } else { "keys" };
                let keys = listed(keys.into_iter().sorted());
                return Some(Obstacle {
                    cause: format!(
                        "its {kind} {name} lacks the {noun} {keys}, so no new pod can start"
                    ),
                    help: format!("Put {keys} into {kind} {name}"),
                });
            }
            Resolution::Promised => self.assume(format!(
                "{kind} {name} is made by the resource in the apply that names it"
            )),
            Resolution::Mentioned => {
                let doubt = format!(
                    "its {kind} {name} does not exist, unless a Job or an operator makes it for this apply"
                );
                self.doubt(draft.group, doubt);
            }
            Resolution::KeysNotSaved => {
                let doubt = format!("it needs keys of {kind} {name}, which was saved without any");
                self.doubt(draft.group, doubt);
            }
            Resolution::NotRead if self.is_partial_dump => {}
            Resolution::NotRead if self.cluster.dump.is_some() => {
                let doubt = format!("it needs a {kind}, and the dump does not list those");
                self.doubt(draft.group, doubt);
            }
            Resolution::NotRead => self.assume(self.cluster.assumption_about(*kind)),
        }
        None
    }
}
