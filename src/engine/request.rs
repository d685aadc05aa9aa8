//! An admission request, with its objects read only as far as a decision needs them.

use super::eviction::Eviction;
use crate::model::{self, Budget, CustomObject, Kind, Meta, ResourceType, Workload};
use serde::Deserialize;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// What the AdmissionReview says, with the objects still as JSON.
pub struct Envelope<'a> {
    pub operation: Operation,
    pub resource: ResourceType,
    /// The plural name, which for a Scale is all that tells its parent's kind.
    pub plural: &'a str,
    pub subresource: &'a str,
    pub namespace: &'a str,
    pub user: &'a str,
    pub is_orphaning: bool,
    pub is_dry_run: bool,
    pub object: Option<&'a str>,
    pub old_object: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    /// As the API server would send it. `eviction` is the Eviction's JSON.
    pub fn of_eviction(namespace: &'a str, user: &'a str, eviction: &'a str) -> Self {
        Self {
            operation: Operation::Create,
            resource: ResourceType::new("policy/v1", "Eviction"),
            plural: "pods",
            subresource: "eviction",
            namespace,
            user,
            is_orphaning: false,
            is_dry_run: false,
            object: Some(eviction),
            old_object: None,
        }
    }
}

pub struct Request<'a> {
    pub envelope: Envelope<'a>,
    pub(super) payload: Payload,
    old_workload: OnceLock<Option<Workload>>,
}

/// The new object, or for a DELETE the old one.
pub(super) enum Payload {
    Workload(Box<Workload>),
    Scale(Kind, Box<Scale>, Box<Scale>),
    Budget(Box<Budget>, Option<Box<Budget>>),
    Eviction(Box<Eviction>),
    Other(Box<CustomObject>, Option<Box<CustomObject>>),
    /// It cannot be summarized, as when a number is out of range. It passes, and the API server judges it.
    Unreadable(serde_json::Error),
    /// Nothing that Keelhold has an opinion on.
    Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Scale {
    pub metadata: Meta,
    pub spec: ScaleSpec,
}

/// Unlike a workload, a Scale without replicas has zero.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ScaleSpec {
    pub replicas: u32,
}

impl<'a> Request<'a> {
    pub fn parse(envelope: Envelope<'a>) -> Self {
        Self {
            payload: read_payload(&envelope).unwrap_or_else(Payload::Unreadable),
            envelope,
            old_workload: OnceLock::new(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.envelope.is_dry_run
            || matches!(&self.payload, Payload::Eviction(eviction) if eviction.is_dry_run())
    }

    /// The stored workload of an UPDATE. Most requests are decided without it.
    pub(super) fn old_workload(&self) -> Option<&Workload> {
        self.old_workload
            .get_or_init(|| self.parse_old_workload())
            .as_ref()
    }

    fn parse_old_workload(&self) -> Option<Workload> {
        let Payload::Workload(new) = &self.payload else {
            return None;
        };
        if self.envelope.operation != Operation::Update {
            return None;
        }
        let mut old = Workload::parse(new.kind, self.envelope.old_object?).ok()?;
        old.meta.namespace.clone_from(&new.meta.namespace);
        Some(old)
    }
}

fn read_payload(envelope: &Envelope) -> serde_json::Result<Payload> {
    let (json, old) = match envelope.operation {
        Operation::Create => (envelope.object, None),
        Operation::Update => (envelope.object, envelope.old_object),
        Operation::Delete => (envelope.old_object, None),
        Operation::Connect => return Ok(Payload::Ignored),
    };
    let Some(json) = json else {
        return Ok(Payload::Ignored);
    };
    let in_namespace = |meta: &mut Meta| {
        if meta.namespace.is_empty() {
            meta.namespace = envelope.namespace.into();
        }
    };
    let (api_version, kind) = (
        envelope.resource.api_version.as_str(),
        envelope.resource.kind.as_str(),
    );
    if kind == "Scale" && envelope.subresource == "scale" {
        let (Some(parent), Some(old)) = (scaled_kind(envelope.plural), old) else {
            return Ok(Payload::Ignored);
        };
        let mut scale: Box<Scale> = model::parse(json)?;
        in_namespace(&mut scale.metadata);
        return Ok(Payload::Scale(parent, scale, model::parse(old)?));
    }
    if kind == "Eviction" && envelope.subresource == "eviction" {
        return Ok(Payload::Eviction(model::parse(json)?));
    }
    if !envelope.subresource.is_empty() {
        return Ok(Payload::Ignored);
    }
    if api_version == "policy/v1" && kind == Budget::KIND {
        let mut budget: Box<Budget> = model::parse(json)?;
        in_namespace(&mut budget.meta);
        return Ok(Payload::Budget(budget, old.map(model::parse).transpose()?));
    }
    if api_version == "apps/v1"
        && let Some(kind) = Kind::from_name(kind)
    {
        let mut workload = Box::new(Workload::parse(kind, json)?);
        in_namespace(&mut workload.meta);
        return Ok(Payload::Workload(workload));
    }
    let old = old.map(CustomObject::parse).transpose()?;
    Ok(Payload::Other(
        Box::new(CustomObject::parse(json)?),
        old.map(Box::new),
    ))
}

fn scaled_kind(plural: &str) -> Option<Kind> {
    match plural {
        "deployments" => Some(Kind::Deployment),
        "statefulsets" => Some(Kind::StatefulSet),
        _ => None,
    }
}
