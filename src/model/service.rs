//! Services, and the objects that make the API server call one: webhook configurations,
//! APIServices, and CustomResourceDefinitions with a conversion webhook.

use super::json_structs;
use super::{Labels, Manager, Meta, Name, Selector, Strings};
use crate::expr::MatchCondition;
use itertools::Itertools;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "ServiceJson")]
pub struct Service {
    pub name: Name,
    /// Its EndpointSlices have them too.
    pub labels: Labels,
    /// An empty one selects no pod.
    pub selector: Labels,
    /// A LoadBalancer or NodePort: its traffic comes from outside the cluster.
    pub is_exposed: bool,
    /// It lists pods that are not Ready, which is how the members of a quorum find each other.
    pub lists_unready_pods: bool,
}

impl Service {
    pub fn selects(&self, pod_labels: &Labels) -> bool {
        !self.selector.is_empty() && pod_labels.has_all(&self.selector)
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct ServiceRef {
    pub namespace: Name,
    pub name: Name,
}

/// A ValidatingWebhookConfiguration or a MutatingWebhookConfiguration.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "ConfigurationJson")]
pub struct WebhookConfiguration {
    /// Those that a Service backs.
    pub webhooks: Vec<Webhook>,
    /// These have no workload to judge, and an empty `service`.
    pub by_url: Vec<Webhook>,
    pub manager: Option<Manager>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub name: Name,
    pub service: ServiceRef,
    /// `failurePolicy: Fail`: while it cannot be reached, the requests that it covers are refused.
    pub fails_closed: bool,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub conditions: Vec<MatchCondition>,
    /// `matchPolicy: Equivalent`: a rule for one version of a resource takes in the others.
    pub takes_other_versions: bool,
    rules: Vec<WebhookRule>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct WebhookRule {
    operations: Strings,
    api_groups: Strings,
    /// Older snapshots left it out, so an empty one stands for any.
    api_versions: Strings,
    resources: Strings,
    scope: Name,
}

/// A kind of request, as a webhook's rules name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ApiRequest<'a> {
    pub operation: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    /// Such as `pods` or `pods/status`.
    pub resource: &'a str,
    pub is_namespaced: bool,
}

impl ApiRequest<'_> {
    pub fn resource_and_subresource(&self) -> (&str, &str) {
        split_resource(self.resource)
    }
}

pub(super) fn is_built_in(group: &str) -> bool {
    const WITH_A_DOT: &str = include_str!("../../policies/built-in-groups.txt");
    !group.contains('.') || WITH_A_DOT.lines().any(|listed| listed == group)
}

impl WebhookRule {
    fn matches(&self, request: ApiRequest) -> bool {
        self.matches_some_version(request)
            && (self.api_versions.is_empty() || self.api_versions.includes(request.version))
    }

    fn matches_some_version(&self, request: ApiRequest) -> bool {
        let other_scope = if request.is_namespaced {
            "Cluster"
        } else {
            "Namespaced"
        };
        let (resource, subresource) = split_resource(request.resource);
        let names_resource = self.resources.iter().any(|listed| {
            let (listed, listed_subresource) = split_resource(listed);
            (listed == "*" || listed == resource)
                && (listed_subresource == "*" || listed_subresource == subresource)
        });
        names_resource
            && self.scope != other_scope
            && self.operations.includes(request.operation)
            && self.api_groups.includes(request.group)
    }
}

fn split_resource(text: &str) -> (&str, &str) {
    text.split_once('/').unwrap_or((text, ""))
}

impl Webhook {
    /// Whether its rules take in such a request, whatever its selectors and conditions say.
    pub fn has_rule_for(&self, request: ApiRequest) -> bool {
        self.rules.iter().any(|rule| rule.matches(request))
    }

    pub fn has_rule_for_some_version(&self, request: ApiRequest) -> bool {
        let mut rules = self.rules.iter();
        rules.any(|rule| rule.matches_some_version(request))
    }

    /// The resources of Kubernetes' own that its rules name, each once.
    pub fn built_in_resources(&self) -> Vec<&str> {
        let is_for_built_in = |rule: &&WebhookRule| rule.api_groups.iter().any(is_built_in);
        let rules = self.rules.iter().filter(is_for_built_in);
        let resources = rules.flat_map(|rule| rule.resources.iter());
        resources.sorted().dedup().collect()
    }
}

/// An APIService or a CustomResourceDefinition.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "ExtensionJson")]
pub struct ApiExtension {
    pub name: Name,
    /// The Service behind the APIService, or behind the definition's conversion webhook.
    pub service: Option<ServiceRef>,
    pub is_conversion: bool,
}

json_structs! {
    ServiceJson { metadata: Meta, spec: ServiceSpec }
    ServiceSpec { r#type: Name, selector: Labels, publish_not_ready_addresses: bool }
    ConfigurationJson { metadata: Meta, webhooks: Vec<WebhookJson> }
    WebhookJson {
        name: Name,
        client_config: ClientConfig,
        failure_policy: Name,
        match_policy: Name,
        rules: Vec<WebhookRule>,
        namespace_selector: Selector,
        object_selector: Selector,
        match_conditions: Vec<ConditionJson>
    }
    ClientConfig { service: Option<ServiceRef> }
    ConditionJson { expression: String }
    ExtensionJson { metadata: Meta, spec: ExtensionSpec }
    ExtensionSpec { service: Option<ServiceRef>, conversion: Conversion }
    Conversion { webhook: ConversionWebhook }
    ConversionWebhook { client_config: ClientConfig }
}

impl From<ServiceJson> for Service {
    fn from(ServiceJson { metadata, spec }: ServiceJson) -> Self {
        Self {
            name: metadata.name,
            labels: metadata.labels,
            selector: spec.selector,
            is_exposed: matches!(spec.r#type.as_str(), "LoadBalancer" | "NodePort"),
            lists_unready_pods: spec.publish_not_ready_addresses,
        }
    }
}

impl WebhookJson {
    fn summarize(self) -> Webhook {
        let conditions = self
            .match_conditions
            .into_iter()
            .map(|condition| MatchCondition::new(condition.expression))
            .collect();
        Webhook {
            name: self.name,
            service: self.client_config.service.unwrap_or_default(),
            fails_closed: self.failure_policy != "Ignore",
            namespace_selector: self.namespace_selector,
            object_selector: self.object_selector,
            conditions,
            takes_other_versions: self.match_policy != "Exact",
            rules: self.rules,
        }
    }
}

impl From<ConfigurationJson> for WebhookConfiguration {
    fn from(configuration: ConfigurationJson) -> Self {
        let webhooks = configuration
            .webhooks
            .into_iter()
            .map(WebhookJson::summarize);
        let (by_url, webhooks) = webhooks.partition(|webhook| webhook.service.name.is_empty());
        Self {
            webhooks,
            by_url,
            manager: Manager::of(&configuration.metadata),
        }
    }
}

impl From<ExtensionJson> for ApiExtension {
    fn from(ExtensionJson { metadata, spec }: ExtensionJson) -> Self {
        let converter = spec.conversion.webhook.client_config.service;
        Self {
            name: metadata.name,
            is_conversion: converter.is_some(),
            service: spec.service.or(converter),
        }
    }
}
