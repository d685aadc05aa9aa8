//! The requests of an apply.

use super::{Interception, Review, selects, selects_namespace};
use crate::expr::{UNKNOWN, any_text_but, partly_known};
use crate::model::{ApiRequest, Labels, Webhook, keys, split_api_version};
use crate::store::Inventory;
use crate::store::left_out::LEFT_OUT;
use serde_json::{Map, Value, json};

/// The creation or the update of one object.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub plural: &'a str,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// It may lack the defaults that the API server fills in.
    pub object: &'a Value,
    /// As the cluster or a snapshot holds it. `None` for a creation.
    pub old_object: Option<&'a Value>,
}

/// Its objects are never sent to a webhook, so that a broken one can be mended.
const EXEMPT_GROUP: &str = "admissionregistration.k8s.io";
/// Kubernetes serves these groups in `v1` alone.
const GROUPS_OF_ONE_VERSION: [&str; 6] = [
    "",
    "apiextensions.k8s.io",
    "apps",
    "batch",
    "policy",
    "rbac.authorization.k8s.io",
];

/// How the names of Kubernetes' own users start. An apply is made by someone else.
const COMPONENTS: [&str; 3] = [
    "system:kube-",
    "system:node:",
    "system:serviceaccount:kube-system:",
];

/// Whether the write goes to the webhook.
pub fn intercepts_write(webhook: &Webhook, write: &Write, inventory: &Inventory) -> Interception {
    let (group, version) = split_api_version(write.api_version);
    let request = ApiRequest {
        operation: write.old_object.map_or("CREATE", |_| "UPDATE"),
        group,
        version,
        resource: write.plural,
        is_namespaced: !write.namespace.is_empty(),
    };
    if group == EXEMPT_GROUP || !webhook.has_rule_for_some_version(request) {
        return Interception::No;
    }
    let selected = write.is_selected_by(webhook, inventory);
    if webhook.has_rule_for(request) {
        return selected.and(|| write.meets_conditions(webhook, request));
    }
    if !webhook.takes_other_versions || GROUPS_OF_ONE_VERSION.contains(&group) {
        return Interception::No;
    }
    // It is not known whether the rule's version is served, nor what the object looks like in it.
    selected.min(Interception::Maybe)
}

fn labels_of(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

impl Write<'_> {
    fn name(&self) -> Option<&str> {
        self.object["metadata"]["name"].as_str()
    }

    fn is_of_namespace(&self) -> bool {
        (self.api_version, self.kind) == ("v1", "Namespace")
    }

    fn labels(&self, object: &Value) -> Labels {
        let name = self.name().filter(|_| self.is_of_namespace());
        let added = name.map(|name| (keys::NAMESPACE_NAME, name));
        labels_of(object).chain(added).collect()
    }

    fn is_selected_by(&self, webhook: &Webhook, inventory: &Inventory) -> Interception {
        let by_namespace = match self.namespace {
            _ if self.is_of_namespace() => {
                selects(&webhook.namespace_selector, &self.labels(self.object))
            }
            "" => Interception::Yes,
            name => selects_namespace(webhook, name, inventory),
        };
        let by_labels = |object| selects(&webhook.object_selector, &self.labels(object));
        let by_old_labels = self.old_object.map_or(Interception::No, by_labels);
        by_namespace.min(by_labels(self.object).max(by_old_labels))
    }

    fn meets_conditions(&self, webhook: &Webhook, request: ApiRequest) -> Interception {
        let own_name = self.name().filter(|_| self.is_of_namespace());
        let old_object = |old| marked(old, "", absent_when_stored);
        let review = Review {
            request,
            sent_type: (self.api_version, self.kind),
            namespace: own_name.unwrap_or(self.namespace),
            name: self.name(),
            user: partly_known(json!({"username": any_text_but(&COMPONENTS)}), &[]),
            object: &|| marked(self.object, "", absent_when_sent),
            old_object: &|| self.old_object.map_or(Value::Null, old_object),
        };
        review.meets_conditions(webhook)
    }
}

/// The fields in `parent` that have no default and that a snapshot keeps: an object that lacks them really has none.
fn absent_when_sent(parent: &str) -> &'static [&'static str] {
    match parent {
        "metadata" => &["labels"],
        "spec" => &["initContainers"],
        "containers" | "initContainers" => &["command", "args"],
        _ => &[],
    }
}

/// An apply keeps more of the stored object's metadata than its manifest shows.
fn absent_when_stored(parent: &str) -> &'static [&'static str] {
    match parent {
        "metadata" => &["labels", "annotations", "deletionTimestamp"],
        "annotations" => &[keys::INJECTED],
        _ => absent_when_sent(parent),
    }
}

/// The value of a field, with a mark wherever a default may be missing or a snapshot may have left something out.
fn marked(value: &Value, field: &str, absent: fn(&str) -> &'static [&'static str]) -> Value {
    match value {
        Value::String(text) => text.replace(LEFT_OUT, UNKNOWN).into(),
        Value::Array(items) => items
            .iter()
            .map(|item| marked(item, field, absent))
            .collect(),
        Value::Object(_) if matches!(field, "labels" | "matchLabels" | "nodeSelector") => {
            value.clone()
        }
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            let set = set.map(|(name, value)| (name.clone(), marked(value, name, absent)));
            partly_known(set.collect::<Map<_, _>>().into(), absent(field))
        }
        _ => value.clone(),
    }
}
