//! Which webhooks the API server calls for the requests that a pod needs, and for an apply.
//!
//! A request goes to a webhook if its rules, its two selectors and all its conditions take the request in.
//! `pods` and `writes` say what is known of each request.

mod pods;
mod writes;

pub use pods::{PodOutline, PodRequest, intercepts_pod};
pub use writes::{Write, intercepts_write};

use crate::expr::{UNKNOWN, partly_known};
use crate::model::{ApiRequest, Labels, Operator, Selector, Webhook, keys, split_api_version};
use crate::store::Inventory;
use serde_json::{Value, json};

/// Whether the API server calls a webhook for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interception {
    No,
    /// That depends on something that is not known, or on a condition that cannot be evaluated.
    Maybe,
    Yes,
}

impl From<Option<bool>> for Interception {
    fn from(answer: Option<bool>) -> Self {
        match answer {
            Some(false) => Self::No,
            None => Self::Maybe,
            Some(true) => Self::Yes,
        }
    }
}

impl Interception {
    fn and(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::No => Self::No,
            _ => self.min(other()),
        }
    }

    fn all(answers: impl IntoIterator<Item = Self>) -> Self {
        let answers = answers.into_iter();
        answers.fold(Self::Yes, Self::min)
    }
}

/// What a selector says of each of its keys. `label` gives `None` where it is not known whether there is such a label.
fn selects_by<'a>(
    selector: &Selector,
    label: impl Fn(&str) -> Option<Option<&'a str>>,
) -> Interception {
    let value = |key: &str| label(key).filter(|value| *value != Some(UNKNOWN));
    let labels = selector.match_labels.iter();
    let labels = labels.map(|(key, wanted)| value(key).map(|value| value == Some(wanted)));
    let expressions = selector.match_expressions.iter().map(|requirement| {
        let found = match requirement.operator {
            Operator::Exists | Operator::DoesNotExist => label(&requirement.key),
            _ => value(&requirement.key),
        };
        found.map(|value| requirement.accepts(value))
    });
    Interception::all(labels.chain(expressions).map(Interception::from))
}

fn selects(selector: &Selector, labels: &Labels) -> Interception {
    selects_by(selector, |key| Some(labels.get(key)))
}

/// Of a Namespace that was not read, only the name is known.
fn selects_namespace(webhook: &Webhook, name: &str, inventory: &Inventory) -> Interception {
    let stored = inventory.namespace(name);
    selects_by(&webhook.namespace_selector, |key| match key {
        keys::NAMESPACE_NAME => Some(Some(name)),
        _ => stored.map(|namespace| namespace.labels.get(key)),
    })
}

/// A request, as a webhook's conditions see it. Any text in it may end in [`UNKNOWN`].
struct Review<'a> {
    request: ApiRequest<'a>,
    /// The `apiVersion` and `kind` of what is sent.
    sent_type: (&'a str, &'a str),
    namespace: &'a str,
    /// Unknown where the API server has yet to generate it.
    name: Option<&'a str>,
    user: Value,
    object: &'a dyn Fn() -> Value,
    old_object: &'a dyn Fn() -> Value,
}

impl Review<'_> {
    fn meets_conditions(&self, webhook: &Webhook) -> Interception {
        let conditions = &webhook.conditions;
        let if_read = |name, value: &dyn Fn() -> Value| {
            let is_read = conditions.iter().any(|condition| condition.reads(name));
            if is_read { value() } else { Value::Null }
        };
        let variables = [
            ("request", &if_read("request", &|| self.admission_request())),
            ("object", &if_read("object", self.object)),
            ("oldObject", &if_read("oldObject", self.old_object)),
        ];
        let answers = conditions
            .iter()
            .map(|condition| condition.holds(&variables));
        Interception::all(answers.map(Interception::from))
    }

    fn admission_request(&self) -> Value {
        let ApiRequest { group, version, .. } = self.request;
        let (resource, subresource) = self.request.resource_and_subresource();
        let resource = json!({"group": group, "version": version, "resource": resource});
        let (api_version, kind) = self.sent_type;
        let (group, version) = split_api_version(api_version);
        let kind = json!({"group": group, "version": version, "kind": kind});
        let mut request = json!({
            "operation": self.request.operation,
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "userInfo": self.user,
            "dryRun": false,
        });
        // The API server leaves out an empty text.
        let mut absent = Vec::new();
        for (field, text) in [
            ("subResource", Some(subresource)),
            ("requestSubResource", Some(subresource)),
            ("namespace", Some(self.namespace)),
            ("name", self.name),
        ] {
            match text {
                Some("") => absent.push(field),
                Some(text) => request[field] = text.into(),
                None => {}
            }
        }
        partly_known(request, &absent)
    }
}
