//! The requests that are made for a pod: who makes each, and with which object.

use super::{Interception, Review, selects, selects_namespace};
use crate::expr::{UNKNOWN, partly_known};
use crate::model::{self, ApiRequest, Kind, Labels, PodTemplate, Service, Strategy, Webhook};
use crate::store::Inventory;
use itertools::Itertools;
use serde_json::{Map, Value, json};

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
    /// The template's. The values of those that a workload's controller adds count as unknown.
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
            workload: workload
                .stand_in
                .is_none()
                .then_some((workload.kind, &workload.meta.name)),
        }
    }

    fn all_labels(self) -> Labels {
        let added: &[&str] = match self.workload {
            Some((Kind::Deployment, _)) => &["pod-template-hash"],
            Some((Kind::StatefulSet, _)) => &[
                "controller-revision-hash",
                "statefulset.kubernetes.io/pod-name",
                "apps.kubernetes.io/pod-index",
            ],
            Some((Kind::DaemonSet, _)) => &["controller-revision-hash", "pod-template-generation"],
            None => &[],
        };
        let own = self.labels.iter().filter(|(key, _)| !added.contains(key));
        own.chain(added.iter().map(|key| (*key, UNKNOWN))).collect()
    }

    /// The name of the pod or of its ReplicaSet. The API server shortens a long one.
    fn name(self) -> String {
        let start = self
            .workload
            .map(|(_, name)| model::generated_name_start(name));
        start.unwrap_or_default() + UNKNOWN
    }

    /// The kind and name of its controlling owner.
    fn owner(self) -> Option<(&'static str, String)> {
        Some(match self.workload? {
            (Kind::Deployment, name) => ("ReplicaSet", format!("{name}-{UNKNOWN}")),
            (kind, name) => (kind.name(), name.into()),
        })
    }

    fn spec(self) -> Value {
        let template = self.template;
        let mut spec = json!({"serviceAccountName": template.service_account.as_str()});
        // A pod that names none gets the cluster's default class.
        if !template.placement.priority_class.is_empty() {
            spec["priorityClassName"] = template.placement.priority_class.as_str().into();
        }
        if template.host_network {
            spec["hostNetwork"] = true.into();
        }
        partly_known(spec, &["hostNetwork"])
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

    /// What has to pass before a workload that has no Ready pod has one again.
    pub fn to_recover(workload: &model::Workload) -> impl Iterator<Item = Self> {
        // An old pod has to go first where it holds the new one's name or node, or the strategy says so.
        let deletes_first =
            workload.kind != Kind::Deployment || workload.strategy == Strategy::Recreate;
        Self::TO_SERVE
            .into_iter()
            .chain(deletes_first.then_some(Self::Delete))
    }

    pub fn api_request(self) -> ApiRequest<'static> {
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
            version: "v1",
            resource,
            is_namespaced: true,
        }
    }

    fn sent_type(self) -> (&'static str, &'static str) {
        match self {
            Self::CreateReplicaSet => ("apps/v1", "ReplicaSet"),
            Self::Create | Self::UpdateStatus | Self::Delete => ("v1", "Pod"),
            Self::Bind => ("v1", "Binding"),
            Self::IssueToken => ("authentication.k8s.io/v1", "TokenRequest"),
            Self::UpdateEndpoints => ("discovery.k8s.io/v1", "EndpointSlice"),
            Self::Evict => ("policy/v1", "Eviction"),
        }
    }

    /// Each user that makes it.
    fn users(self, pod: PodOutline) -> Vec<Value> {
        let owner = pod.owner();
        let creator = || owner.map_or_else(any_user, |(kind, _)| controller_of(kind));
        let kubelet = || user(&format!("system:node:{UNKNOWN}"), &["system:nodes"]);
        match self {
            Self::CreateReplicaSet => vec![controller_of("Deployment")],
            Self::Create => vec![creator()],
            Self::Bind if pod.template.has_own_scheduler => vec![any_user()],
            Self::Bind => vec![user("system:kube-scheduler", &[])],
            Self::IssueToken | Self::UpdateStatus => vec![kubelet()],
            Self::UpdateEndpoints => vec![controller_of("EndpointSlice")],
            Self::Evict => vec![any_user()],
            Self::Delete => vec![creator(), kubelet()],
        }
    }
}

fn any_user() -> Value {
    partly_known(json!({}), &[])
}

fn user(name: &str, groups: &[&str]) -> Value {
    let groups = [groups, &["system:authenticated"]].concat();
    partly_known(json!({"username": name, "groups": groups}), &[])
}

fn controller_of(kind: &str) -> Value {
    let account = match kind {
        "DaemonSet" => "daemon-set".into(),
        _ => kind.to_lowercase(),
    };
    user(
        &format!("system:serviceaccount:kube-system:{account}-controller"),
        &[
            "system:serviceaccounts",
            "system:serviceaccounts:kube-system",
        ],
    )
}

/// Whether this request for such a pod goes to the webhook.
pub fn intercepts_pod(
    webhook: &Webhook,
    request: PodRequest,
    pod: PodOutline,
    inventory: &Inventory,
) -> Interception {
    // Kubernetes serves each of these resources in one version, so `matchPolicy` changes nothing.
    if !webhook.has_rule_for(request.api_request()) {
        return Interception::No;
    }
    selects_namespace(webhook, pod.namespace, inventory).and(|| {
        let objects = sent_objects(request, pod, inventory).into_iter();
        let answers = objects.map(|sent| {
            selects(&webhook.object_selector, &sent.labels)
                .and(|| meets_conditions(webhook, request, pod, &sent))
        });
        answers.max().unwrap_or(Interception::No)
    })
}

/// The metadata of an object that is sent for a pod.
struct Sent {
    name: String,
    labels: Labels,
}

fn sent_objects(request: PodRequest, pod: PodOutline, inventory: &Inventory) -> Vec<Sent> {
    let is_of_deployment = matches!(pod.workload, Some((Kind::Deployment, _)));
    let (name, labels) = match request {
        PodRequest::CreateReplicaSet if !is_of_deployment => return Vec::new(),
        PodRequest::UpdateEndpoints => {
            let services = inventory.services_selecting(pod.namespace, pod.labels);
            return services.into_iter().map(endpoint_slice).collect();
        }
        PodRequest::CreateReplicaSet
        | PodRequest::Create
        | PodRequest::UpdateStatus
        | PodRequest::Delete => (pod.name(), pod.all_labels()),
        PodRequest::Bind | PodRequest::Evict => (pod.name(), Labels::default()),
        PodRequest::IssueToken => (pod.template.service_account.to_string(), Labels::default()),
    };
    vec![Sent { name, labels }]
}

fn endpoint_slice(service: &Service) -> Sent {
    let added = [
        ("kubernetes.io/service-name", service.name.as_str()),
        (
            "endpointslice.kubernetes.io/managed-by",
            "endpointslice-controller.k8s.io",
        ),
    ];
    Sent {
        name: model::generated_name_start(&service.name) + UNKNOWN,
        labels: service.labels.iter().chain(added).collect(),
    }
}

fn meets_conditions(
    webhook: &Webhook,
    request: PodRequest,
    pod: PodOutline,
    sent: &Sent,
) -> Interception {
    if webhook.conditions.is_empty() {
        return Interception::Yes;
    }
    let api_request = request.api_request();
    let object_unless = |operation| match api_request.operation == operation {
        true => Value::Null,
        false => object(request, pod, sent),
    };
    let mut answers = request.users(pod).into_iter().map(|user| {
        let review = Review {
            request: api_request,
            sent_type: request.sent_type(),
            namespace: pod.namespace,
            name: known_name(request, pod, sent),
            user,
            object: &|| object_unless("DELETE"),
            old_object: &|| object_unless("CREATE"),
        };
        review.meets_conditions(webhook)
    });
    answers.all_equal_value().unwrap_or(Interception::Maybe)
}

/// Mutating webhooks are called before a name is generated, and validating ones after.
fn known_name<'a>(request: PodRequest, pod: PodOutline, sent: &'a Sent) -> Option<&'a str> {
    let is_named_by_controller = matches!(pod.workload, Some((Kind::StatefulSet, _)));
    (request != PodRequest::Create || is_named_by_controller).then_some(&sent.name)
}

fn object(request: PodRequest, pod: PodOutline, sent: &Sent) -> Value {
    let (api_version, kind) = request.sent_type();
    let mut metadata = json!({"namespace": pod.namespace});
    if let Some(name) = known_name(request, pod, sent) {
        metadata["name"] = name.into();
    }
    if !sent.labels.is_empty() {
        let labels = sent
            .labels
            .iter()
            .map(|(key, value)| (key.into(), value.into()));
        metadata["labels"] = labels.collect::<Map<_, _>>().into();
    }
    let mut object = json!({"apiVersion": api_version, "kind": kind});
    if kind == "Pod" {
        object["spec"] = pod.spec();
        if let Some((kind, name)) = pod.owner() {
            let owner =
                json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true});
            metadata["ownerReferences"] = json!([partly_known(owner, &[])]);
        }
    }
    // The kubelet also reports on a pod that is being deleted, and then deletes it again.
    let absent: &[&str] = match request {
        PodRequest::UpdateStatus | PodRequest::Delete => &["labels"],
        _ => &["labels", "deletionTimestamp"],
    };
    object["metadata"] = partly_known(metadata, absent);
    partly_known(object, &[])
}
