//! From a workload's pods to the Services that select them, and on to what calls those Services.

use super::Inventory;
use crate::model::{
    ApiExtension, Labels, Object, Selector, Service, ServiceRef, Source, Webhook,
    WebhookConfiguration, Workload, stable_hash,
};
use crate::store::index::{Entry, label_key};
use std::sync::Arc;

fn service_key(namespace: &str, name: &str) -> u64 {
    stable_hash(&[namespace, name])
}

impl Inventory {
    pub(super) fn index_service(&mut self, namespace: &str, service: &Arc<Service>, entry: Entry) {
        let keys = service
            .selector
            .iter()
            .map(|(label, value)| label_key(namespace, label, value));
        let choices = keys.map(|key| vec![key..=key]).collect();
        self.services.set_under_one(choices, service, entry);
    }

    pub(super) fn index_webhooks(
        &mut self,
        configuration: &Arc<WebhookConfiguration>,
        entry: Entry,
    ) {
        for Webhook { service, .. } in &configuration.webhooks {
            let key = service_key(&service.namespace, &service.name);
            self.webhooks.set(key, configuration, entry);
        }
    }

    pub(super) fn index_extension(&mut self, extension: &Arc<ApiExtension>, entry: Entry) {
        if let Some(service) = &extension.service {
            let key = service_key(&service.namespace, &service.name);
            self.extensions.set(key, extension, entry);
        }
    }

    /// The Services in front of pods with these labels, by name.
    pub fn services_selecting(&self, namespace: &str, pod_labels: &Labels) -> Vec<&Service> {
        let mut found: Vec<&Service> = pod_labels
            .iter()
            .flat_map(|(label, value)| self.services.get(label_key(namespace, label, value)))
            .map(Arc::as_ref)
            .filter(|service| service.selects(pod_labels))
            .collect();
        found.sort_by_key(|service| &service.name);
        found.dedup_by_key(|service| &service.name);
        found
    }

    /// The workloads whose pods a Service selects, by kind and name.
    pub fn workloads_behind(&self, service: &ServiceRef) -> Vec<&Workload> {
        match self.get(Source::Services, &service.namespace, &service.name) {
            Some(Object::Service(found)) if !found.selector.is_empty() => {
                let selector = Selector {
                    match_labels: found.selector.clone(),
                    ..Selector::default()
                };
                self.workloads_selected_by(&service.namespace, &selector)
            }
            _ => Vec::new(),
        }
    }

    /// Every admission webhook that a Service backs.
    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        let mutating = self.webhooks_of(Source::MutatingWebhooks);
        mutating.chain(self.webhooks_of(Source::ValidatingWebhooks))
    }

    pub fn webhooks_by_url(&self) -> impl Iterator<Item = &Webhook> {
        let configurations = Source::WEBHOOKS
            .into_iter()
            .flat_map(|source| self.all_in(source, ""));
        configurations.flat_map(|object| match object {
            Object::Webhooks(configuration) => configuration.by_url.as_slice(),
            _ => &[],
        })
    }

    /// The mutating ones, or the validating ones.
    pub fn webhooks_of(&self, source: Source) -> impl Iterator<Item = &Webhook> {
        self.all_in(source, "").flat_map(|object| match object {
            Object::Webhooks(configuration) => configuration.webhooks.as_slice(),
            _ => &[],
        })
    }

    /// The admission webhooks that call a Service.
    pub fn webhooks_calling(&self, namespace: &str, service: &str) -> Vec<&Webhook> {
        self.webhooks
            .get(service_key(namespace, service))
            .flat_map(|configuration| &configuration.webhooks)
            .filter(|webhook| {
                webhook.service.namespace == namespace && webhook.service.name == service
            })
            .collect()
    }

    /// The APIServices and conversion webhooks that call a Service.
    pub fn extensions_calling(&self, namespace: &str, service: &str) -> Vec<&ApiExtension> {
        let is_called =
            |called: &ServiceRef| called.namespace == namespace && called.name == service;
        self.extensions
            .get(service_key(namespace, service))
            .map(Arc::as_ref)
            .filter(|extension| extension.service.as_ref().is_some_and(is_called))
            .collect()
    }
}
