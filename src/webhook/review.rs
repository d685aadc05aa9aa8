//! Reads an AdmissionReview, leaving its objects as text.

use crate::engine::{Envelope, Operation};
use crate::model::{self, Name, ResourceType};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewJson {
    api_version: Option<Name>,
    kind: Option<Name>,
    request: Option<Review<'static>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    #[serde(default)]
    pub uid: Name,
    #[serde(default)]
    kind: GroupVersionKind,
    #[serde(default)]
    resource: Resource,
    sub_resource: Option<Name>,
    namespace: Option<Name>,
    operation: Option<Operation>,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    options: Option<DeleteOptions>,
    #[serde(skip)]
    objects: [Option<&'a str>; 2],
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupVersionKind {
    group: Name,
    version: Name,
    kind: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    resource: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    propagation_policy: Option<Name>,
    orphan_dependents: Option<bool>,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(body).map_err(|_| "the body is not JSON: it is not UTF-8")?;
        let (rest, objects) =
            model::lift(text.trim_start_matches('\u{feff}'), [&["request", "object"], &["request", "oldObject"]]);
        let review: ReviewJson = serde_json::from_str(&rest).map_err(|error| match error.classify() {
            serde_json::error::Category::Data => format!("the body is not an AdmissionReview: {error}"),
            _ => format!("the body is not JSON: {error}"),
        })?;
        if review.kind.as_deref() != Some("AdmissionReview") || review.api_version.as_deref() != Some("admission.k8s.io/v1") {
            return Err("the body is not an AdmissionReview of admission.k8s.io/v1".into());
        }
        let request = review.request.ok_or("the AdmissionReview has no request")?;
        if request.uid.is_empty() {
            Err("the AdmissionReview has no request.uid".into())
        } else {
            Ok(Self { objects, ..request })
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    pub fn is_config_map(&self) -> bool {
        self.kind.kind == "ConfigMap"
    }

    pub fn envelope(&self) -> Result<Envelope<'_>, String> {
        let GroupVersionKind { group, version, kind } = &self.kind;
        let api_version = if group.is_empty() { version.clone() } else { compact_str::format_compact!("{group}/{version}") };
        let is_orphaning = |options: &DeleteOptions| {
            options.propagation_policy.as_deref() == Some("Orphan") || options.orphan_dependents == Some(true)
        };
        Ok(Envelope {
            operation: self.operation.ok_or("the AdmissionReview has no request.operation")?,
            resource: ResourceType { api_version, kind: kind.clone() },
            plural: &self.resource.resource,
            subresource: self.sub_resource.as_deref().unwrap_or_default(),
            namespace: self.namespace.as_deref().unwrap_or_default(),
            user: self.user_info.as_ref().map_or("", |user| &user.username),
            is_orphaning: self.options.as_ref().is_some_and(is_orphaning),
            object: self.objects[0],
            old_object: self.objects[1],
        })
    }
}
