//! Reads an AdmissionReview, leaving its objects as text.

use crate::engine::{Envelope, Eviction, Operation};
use crate::model::{self, Name, ResourceType, json_structs};
use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum InvalidReview {
    #[error("the body is not JSON: it is not UTF-8")]
    NotUtf8,
    #[error("the body is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("the body is not an AdmissionReview: {0}")]
    WrongShape(serde_json::Error),
    #[error("the body is not an AdmissionReview of admission.k8s.io/v1")]
    WrongType,
    #[error("the AdmissionReview has no {0}")]
    Missing(&'static str),
}

pub struct Review<'a> {
    pub uid: Name,
    operation: Operation,
    request: RequestJson,
    object: Option<&'a str>,
    old_object: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewJson {
    api_version: Option<Name>,
    kind: Option<Name>,
    request: Option<RequestJson>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestJson {
    uid: Option<Name>,
    #[serde(default)]
    kind: GroupVersionKind,
    #[serde(default)]
    resource: Resource,
    sub_resource: Option<Name>,
    namespace: Option<Name>,
    name: Option<Name>,
    operation: Option<Operation>,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    options: Option<DeleteOptions>,
}

json_structs! {
    GroupVersionKind { group: Name, version: Name, kind: Name }
    Resource { resource: Name }
    UserInfo { username: Name }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    propagation_policy: Option<Name>,
    orphan_dependents: Option<bool>,
}

impl DeleteOptions {
    fn is_orphaning(&self) -> bool {
        self.propagation_policy.as_deref() == Some("Orphan") || self.orphan_dependents == Some(true)
    }
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, InvalidReview> {
        let text = str::from_utf8(body).map_err(|_| InvalidReview::NotUtf8)?;
        let (rest, [object, old_object]) = model::lift(
            text.trim_start_matches('\u{feff}'),
            [&["request", "object"], &["request", "oldObject"]],
        );
        let review: ReviewJson = serde_json::from_str(&rest).map_err(|error| {
            if error.is_data() {
                InvalidReview::WrongShape(error)
            } else {
                InvalidReview::NotJson(error)
            }
        })?;
        if review.kind.as_deref() != Some("AdmissionReview")
            || review.api_version.as_deref() != Some("admission.k8s.io/v1")
        {
            return Err(InvalidReview::WrongType);
        }
        let mut request = review.request.ok_or(InvalidReview::Missing("request"))?;
        let uid = request.uid.take().filter(|uid| !uid.is_empty());
        Ok(Self {
            uid: uid.ok_or(InvalidReview::Missing("request.uid"))?,
            operation: request
                .operation
                .ok_or(InvalidReview::Missing("request.operation"))?,
            request,
            object,
            old_object,
        })
    }

    pub fn is_dry_run(&self) -> bool {
        let is_eviction = self.request.sub_resource.as_deref() == Some("eviction");
        let says_dry_run =
            |json| model::parse::<Eviction>(json).is_ok_and(|eviction| eviction.is_dry_run());
        self.request.dry_run == Some(true) || (is_eviction && self.object.is_some_and(says_dry_run))
    }

    pub fn make_dry_run(&mut self) {
        self.request.dry_run = Some(true);
    }

    pub fn kind(&self) -> &str {
        &self.request.kind.kind
    }

    /// The plural name and the subresource, as a webhook entry's rules have them.
    pub fn resource(&self) -> (&str, &str) {
        let subresource = self.request.sub_resource.as_deref();
        (
            &self.request.resource.resource,
            subresource.unwrap_or_default(),
        )
    }

    pub fn namespace(&self) -> &str {
        self.request.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.request.name.as_deref().unwrap_or_default()
    }

    pub fn user(&self) -> &str {
        self.request
            .user_info
            .as_ref()
            .map_or("", |user| &user.username)
    }

    /// The new and the old object, where the request has them.
    pub fn objects(&self) -> impl Iterator<Item = &'a str> {
        self.object.into_iter().chain(self.old_object)
    }

    pub fn envelope(&self) -> Envelope<'_> {
        let request = &self.request;
        let GroupVersionKind {
            group,
            version,
            kind,
        } = &request.kind;
        let api_version = format!("{group}/{version}");
        Envelope {
            operation: self.operation,
            resource: ResourceType::new(api_version.trim_start_matches('/'), kind),
            plural: &request.resource.resource,
            subresource: request.sub_resource.as_deref().unwrap_or_default(),
            namespace: self.namespace(),
            user: self.user(),
            is_orphaning: request
                .options
                .as_ref()
                .is_some_and(DeleteOptions::is_orphaning),
            is_dry_run: self.is_dry_run(),
            object: self.object,
            old_object: self.old_object,
        }
    }
}
