//! The other webhooks that are sent a pod's eviction: an operator's, a harmless one, or one that is not known.

use super::webhooks::{Backend, backend_of};
use super::{Builder, GroupId, HookId};
use crate::kubernetes::{Interception, PodRequest, Shape};
use crate::model::{Webhook, any_matches, listed};
use crate::store::ResourceNeed;
use std::collections::BTreeSet;

const OWN_NAMES: &str = ".keelhold.dev";

pub struct EvictionWebhook<'a> {
    webhook: &'a Webhook,
    kind: WebhookKind<'a>,
}

enum WebhookKind<'a> {
    /// Its pods are counted, unless it is served from elsewhere.
    Described(Option<HookId>),
    /// It lets evictions pass, except in these namespaces.
    Harmless(BTreeSet<&'a str>),
    Undescribed,
}

/// Those that cover one kind of pod.
#[derive(Default)]
pub struct EvictionWebhooks<'a> {
    pub of_operator: Vec<(&'a str, Option<HookId>)>,
    pub undescribed: Option<&'a str>,
}

impl<'a> Builder<'a> {
    pub(super) fn is_described(&self, webhook: &Webhook) -> bool {
        let mut descriptions = self.context.policies.owners.iter();
        descriptions.any(|one| any_matches(&one.managed.webhooks, &webhook.name))
    }

    pub(super) fn find_eviction_webhooks(&mut self) {
        let inventory = &self.cluster.inventory;
        let mut harmless = BTreeSet::new();
        for webhook in inventory.webhooks().chain(inventory.webhooks_by_url()) {
            let has_backend = webhook.service.name.is_empty()
                || !matches!(backend_of(webhook, self.cluster), Backend::Nothing);
            if !webhook.has_rule_for(PodRequest::Evict.api_request())
                || webhook.name.ends_with(OWN_NAMES)
                || !has_backend
            {
                continue;
            }
            let kind = self.kind_of(webhook);
            if matches!(kind, WebhookKind::Harmless(_)) {
                harmless.insert(webhook.name.as_str());
            }
            self.eviction_webhooks
                .push(EvictionWebhook { webhook, kind });
        }
        if !harmless.is_empty() {
            let assumption = format!("evictions are not refused by {}", listed(harmless));
            self.setup.assumptions.push(assumption);
        }
    }

    fn kind_of(&self, webhook: &Webhook) -> WebhookKind<'a> {
        if self.is_described(webhook) {
            let mut hooks = self.setup.hooks.iter();
            return WebhookKind::Described(
                hooks.position(|hook| std::ptr::eq(hook.webhook, webhook)),
            );
        }
        let mut known = self.context.policies.harmless_webhooks();
        let Some(harmless) = known.find(|one| any_matches(&one.names, &webhook.name)) else {
            return WebhookKind::Undescribed;
        };
        let Some(resource) = &harmless.unless else {
            return WebhookKind::Harmless(BTreeSet::new());
        };
        match self
            .cluster
            .resources(&ResourceNeed::for_existence(resource))
        {
            Ok(objects) => WebhookKind::Harmless(objects.iter().map(|object| object.0).collect()),
            // As with budgets, kubectl's output is taken to hold all that there are.
            Err(_) if self.cluster.is_from_kubectl_get() => WebhookKind::Harmless(BTreeSet::new()),
            Err(_) => WebhookKind::Undescribed,
        }
    }

    pub(super) fn eviction_webhooks_of(
        &self,
        group: GroupId,
        shape: &Shape,
    ) -> EvictionWebhooks<'a> {
        let resource = self.setup.groups[group].resource;
        let own = resource.map_or(&[][..], |id| {
            &self.setup.resources[id].description.managed.webhooks
        });
        let mut found = EvictionWebhooks::default();
        for EvictionWebhook { webhook, kind } in &self.eviction_webhooks {
            let covers =
                || self.interception(webhook, PodRequest::Evict, group, shape) != Interception::No;
            match kind {
                WebhookKind::Described(hook) => {
                    if any_matches(own, &webhook.name) && covers() {
                        found.of_operator.push((&webhook.name, *hook));
                    }
                }
                WebhookKind::Harmless(exceptions) if !exceptions.contains(shape.namespace) => {}
                WebhookKind::Harmless(_) | WebhookKind::Undescribed => {
                    if found.undescribed.is_none() && covers() {
                        found.undescribed = Some(&webhook.name);
                    }
                }
            }
        }
        found
    }
}
