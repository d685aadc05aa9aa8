//! Which webhooks the API server calls for the requests that a pod needs, and for an apply.

use crate::model::{self, ApiRequest, Kind, Labels, PodTemplate, Webhook, keys};
use crate::store::Inventory;

/// What encloses a name in a webhook's `matchConditions`.
pub const CONDITION_QUOTES: [char; 2] = ['\'', '"'];

/// Whether the API server calls a webhook for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interception {
    No,
    /// That depends on `matchConditions`, or on the labels of a Namespace that is not known.
    Maybe,
    Yes,
}

/// A request that is made on a pod's way from its creation to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodRequest {
    CreateReplicaSet,
    Create,
    Bind,
    IssueToken,
    UpdateStatus,
    UpdateEndpoints,
    Evict,
    /// By a controller that ends the pod, and by the kubelet once it has ended.
    Delete,
}

/// A pod, as far as a webhook's selectors and conditions can tell it from another.
#[derive(Clone, Copy)]
pub struct PodOutline<'a> {
    pub namespace: &'a str,
    /// The template's, and those that its controller adds.
    pub labels: &'a Labels,
    pub template: &'a PodTemplate,
    /// Its workload's kind and name. `None` for a bare pod, or one of another kind.
    pub workload: Option<(Kind, &'a str)>,
}

impl<'a> PodOutline<'a> {
    pub fn of(workload: &'a model::Workload) -> Self {
        Self {
            namespace: &workload.meta.namespace,
            labels: &workload.pod.labels,
            template: &workload.pod,
            workload: Some((workload.kind, &workload.meta.name)),
        }
    }
}

impl PodRequest {
    /// What has to pass before a new pod serves.
    pub const TO_SERVE: [Self; 6] = [
        Self::Create,
        Self::UpdateStatus,
        Self::Bind,
        Self::IssueToken,
        Self::UpdateEndpoints,
        Self::CreateReplicaSet,
    ];

    pub fn api_request(self) -> ApiRequest {
        let (operation, group, resource) = match self {
            Self::CreateReplicaSet => ("CREATE", "apps", "replicasets"),
            Self::Create => ("CREATE", "", "pods"),
            Self::Bind => ("CREATE", "", "pods/binding"),
            Self::IssueToken => ("CREATE", "", "serviceaccounts/token"),
            Self::UpdateStatus => ("UPDATE", "", "pods/status"),
            Self::UpdateEndpoints => ("UPDATE", "discovery.k8s.io", "endpointslices"),
            Self::Evict => ("CREATE", "", "pods/eviction"),
            Self::Delete => ("DELETE", "", "pods"),
        };
        ApiRequest {
            operation,
            group,
            resource,
        }
    }

    fn carries_pod_labels(self) -> bool {
        matches!(
            self,
            Self::CreateReplicaSet | Self::Create | Self::UpdateStatus | Self::Delete
        )
    }
}

/// Whether this request for such a pod goes to the webhook.
pub fn intercepts_pod(
    webhook: &Webhook,
    request: PodRequest,
    pod: PodOutline,
    inventory: &Inventory,
) -> Interception {
    let is_of_deployment = matches!(pod.workload, Some((Kind::Deployment, _)));
    if request == PodRequest::CreateReplicaSet && !is_of_deployment {
        return Interception::No;
    }
    let no_labels = Labels::default();
    let labels = match request.carries_pod_labels() {
        true => pod.labels,
        false => &no_labels,
    };
    intercepts(
        webhook,
        request.api_request(),
        pod.namespace,
        labels,
        inventory,
    )
}

/// Whether a request for an object with these labels, in this namespace, goes to the webhook.
fn intercepts(
    webhook: &Webhook,
    request: ApiRequest,
    namespace: &str,
    labels: &Labels,
    inventory: &Inventory,
) -> Interception {
    if !webhook.has_rule_for(request) || !webhook.object_selector.matches(labels) {
        return Interception::No;
    }
    let stored = inventory.namespace(namespace);
    let namespace_labels = model::namespace_labels(namespace, stored.map(AsRef::as_ref));
    let selector = &webhook.namespace_selector;
    if !selector.matches(&namespace_labels) {
        return Interception::No;
    }
    // Conditions are not evaluated. One that names the namespace or a label is taken to exempt it.
    let is_named = |name: &str| {
        let mut literals = webhook
            .conditions
            .iter()
            .flat_map(|text| text.split(CONDITION_QUOTES));
        literals.any(|literal| literal == name)
    };
    if is_named(namespace) || labels.iter().any(|(key, _)| is_named(key)) {
        return Interception::No;
    }
    let mut requirements = selector.match_expressions.iter();
    let needs_unknown_labels =
        stored.is_none() && requirements.any(|required| required.key != keys::NAMESPACE_NAME);
    if needs_unknown_labels || !webhook.conditions.is_empty() {
        Interception::Maybe
    } else {
        Interception::Yes
    }
}
