//! The webhooks that fail closed, the pods that answer for each, and the requests that each is sent.

use super::{Builder, Call, GroupId, Hook, HookId};
use crate::engine::{self, Pace};
use crate::kubernetes::{Interception, PodOutline, PodOwner, PodRequest, Shape, intercepts_pod};
use crate::model::{
    Meta, Object, Owner, Selector, Service, Source, Webhook, keys, namespace_labels,
};
use crate::store::Cluster;

/// What answers a webhook's calls.
pub enum Backend<'a> {
    Pods(&'a Service),
    /// Its Service does not exist.
    Nothing,
    /// Its Service's endpoints are not pods that a selector would show.
    Elsewhere,
    /// Its Service or its pods are missing from a file that may be partial, as this says.
    Unread(String),
}

pub fn backend_of<'a>(webhook: &Webhook, cluster: &'a Cluster) -> Backend<'a> {
    let (namespace, name) = (&webhook.service.namespace, &webhook.service.name);
    let has_pods = cluster.dump.is_none() || cluster.has_all_in(Source::Pods, namespace);
    match cluster.inventory.get(Source::Services, namespace, name) {
        Some(Object::Service(found)) if found.selector.is_empty() => Backend::Elsewhere,
        Some(Object::Service(found)) if has_pods => Backend::Pods(found),
        None if cluster.was_listed_in(Source::Services, namespace) => Backend::Nothing,
        _ => Backend::Unread(format!(
            "the saved cluster lacks Service {namespace}/{name}, which webhook {} calls",
            webhook.name
        )),
    }
}

fn requests() -> impl Iterator<Item = PodRequest> {
    PodRequest::TO_SERVE
        .into_iter()
        .chain([PodRequest::Evict, PodRequest::Delete])
}

impl<'a> Builder<'a> {
    pub(super) fn add_hooks(&mut self) {
        for webhook in self.cluster.inventory.webhooks() {
            let concerns_pods =
                requests().any(|request| webhook.has_rule_for(request.api_request()));
            if !concerns_pods || !(webhook.fails_closed || self.is_described(webhook)) {
                continue;
            }
            match backend_of(webhook, self.cluster) {
                Backend::Pods(_) | Backend::Nothing => self.setup.hooks.push(Hook {
                    webhook,
                    backend: None,
                }),
                Backend::Unread(gap) if webhook.fails_closed && !self.is_partial_dump => {
                    self.setup.unknown.push(gap);
                }
                Backend::Elsewhere | Backend::Unread(_) => {}
            }
        }
    }

    pub(super) fn served_hooks(&mut self, group: GroupId, shape: &Shape) -> Vec<HookId> {
        let mut served = Vec::new();
        for (id, hook) in self.setup.hooks.iter_mut().enumerate() {
            if hook.webhook.service.namespace == shape.namespace
                && let Backend::Pods(service) = backend_of(hook.webhook, self.cluster)
                && service.selects(&shape.labels)
            {
                hook.backend.get_or_insert(group);
                served.push(id);
            }
        }
        served
    }

    pub(super) fn interception(
        &self,
        webhook: &Webhook,
        request: PodRequest,
        group: GroupId,
        shape: &Shape,
    ) -> Interception {
        let workload = self.setup.groups[group].workload;
        let pod = PodOutline {
            namespace: shape.namespace,
            labels: &shape.labels,
            template: shape.template,
            workload: workload.map(|workload| (workload.kind, workload.meta.name.as_str())),
        };
        intercepts_pod(webhook, request, pod, &self.cluster.inventory)
    }

    pub(super) fn calls_for(&self, group: GroupId, shape: &Shape) -> Vec<Call> {
        let is_unread = self.cluster.inventory.namespace(shape.namespace).is_none();
        let unread_labels = is_unread.then(|| namespace_labels(shape.namespace, None));
        let mut calls = Vec::new();
        let hooks = self.setup.hooks.iter().enumerate();
        for (hook, Hook { webhook, .. }) in hooks.filter(|(_, hook)| hook.webhook.fails_closed) {
            // A webhook for namespaces with some label makes the outcome unknown, not worse, if the labels were not read.
            if unread_labels
                .as_ref()
                .is_some_and(|labels| !webhook.namespace_selector.matches(labels))
            {
                continue;
            }
            for request in requests() {
                // A pod that names its node is never bound.
                let is_made = request != PodRequest::Bind || shape.node_name.is_empty();
                let interception = self.interception(webhook, request, group, shape);
                if is_made && interception != Interception::No {
                    let is_certain = interception == Interception::Yes;
                    calls.push(Call {
                        request,
                        hook,
                        is_certain,
                    });
                }
            }
        }
        calls.sort_by_key(|call| !call.is_certain);
        calls
    }

    pub(super) fn pace_of(&self, shape: &Shape, owner: Option<&Owner>) -> Pace {
        let (context, namespace) = (self.context, shape.namespace);
        if !context.options.drains {
            return Pace::Free;
        }
        let pod = Meta {
            namespace: namespace.into(),
            labels: shape.labels.as_ref().clone(),
            annotations: shape.template.annotations.clone(),
            ..Meta::default()
        };
        let owner = PodOwner::follow(context.view, namespace, owner, &shape.labels);
        engine::pace_of(context, owner, &pod)
    }

    /// Whether the API server sends the eviction of such a pod to a Keelhold that may hold it.
    pub(super) fn is_judged(&mut self, group: GroupId, shape: &Shape, pace: Pace) -> bool {
        let (context, namespace) = (self.context, shape.namespace);
        if context.options.excludes(namespace)
            || !(self.setup.groups[group].concerns_keelhold || pace != Pace::Free)
        {
            return false;
        }
        // Where it only may be installed, or set otherwise, the chart would add an entry for all that is not excluded.
        let entries = self
            .installed
            .as_ref()
            .filter(|installed| installed.options.drains && !installed.options.excludes(namespace))
            .and_then(|installed| installed.validating.as_ref());
        let Some(entries) = entries else {
            return true;
        };
        let interception =
            |entry: &&Webhook| self.interception(entry, PodRequest::Evict, group, shape);
        let surest = entries.iter().map(interception).max();
        if surest == Some(Interception::Maybe) {
            let doubt = "it cannot be told whether Keelhold's webhook entry covers its evictions";
            self.doubt(group, doubt.into());
        }
        surest > Some(Interception::No)
    }

    /// Whether a selector of namespaces decides something for the pod, and a Namespace that it would read is missing.
    pub(super) fn unread_namespace(&self, shape: &Shape) -> Option<String> {
        let reads_labels = |selector: &Selector| {
            let labelled = selector.match_labels.iter().map(|(key, _)| key);
            let required = selector
                .match_expressions
                .iter()
                .map(|one| one.key.as_str());
            labelled
                .chain(required)
                .any(|key| key != keys::NAMESPACE_NAME)
        };
        if self.cluster.inventory.namespace(shape.namespace).is_some() {
            return None;
        }
        let mut webhooks = self.setup.hooks.iter().map(|hook| hook.webhook);
        let placement = &shape.template.placement;
        let terms = placement.affinity.iter().chain(&placement.anti_affinity);
        let mut selectors = terms.filter_map(|term| term.namespace_selector.as_ref());
        let reader = match webhooks.find(|webhook| reads_labels(&webhook.namespace_selector)) {
            Some(webhook) => format!("webhook {}", webhook.name),
            None if selectors.any(reads_labels) => "its pod affinity".into(),
            None => return None,
        };
        Some(format!(
            "{reader} selects namespaces by their labels, and its Namespace was not read"
        ))
    }
}
