//! An admission request, with its objects read only as far as a decision needs them.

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
    pub object: Option<&'a str>,
    pub old_object: Option<&'a str>,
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
    Other(Box<CustomObject>, Option<Box<CustomObject>>),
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
    pub fn parse(envelope: Envelope<'a>) -> Result<Self, String> {
        let payload = read_payload(&envelope)
            .map_err(|error| format!("the request's {} cannot be read: {error}", envelope.resource.kind))?;
        Ok(Self { envelope, payload, old_workload: OnceLock::new() })
    }

    /// The stored workload of an UPDATE. Most requests are decided without it.
    pub(super) fn old_workload(&self) -> Option<&Workload> {
        let parse = || {
            let Payload::Workload(new) = &self.payload else { return None };
            let mut old =
                Workload::parse(new.kind, self.envelope.old_object.filter(|_| self.envelope.operation == Operation::Update)?)
                    .ok()?;
            old.meta.namespace.clone_from(&new.meta.namespace);
            Some(old)
        };
        self.old_workload.get_or_init(parse).as_ref()
    }
}

fn read_payload(envelope: &Envelope) -> serde_json::Result<Payload> {
    let (json, old) = match envelope.operation {
        Operation::Create => (envelope.object, None),
        Operation::Update => (envelope.object, envelope.old_object),
        Operation::Delete => (envelope.old_object, None),
        Operation::Connect => return Ok(Payload::Ignored),
    };
    let Some(json) = json else { return Ok(Payload::Ignored) };
    let in_namespace = |meta: &mut Meta| {
        if meta.namespace.is_empty() {
            meta.namespace = envelope.namespace.into();
        }
    };
    let resource = &envelope.resource;
    Ok(match (resource.api_version.as_str(), resource.kind.as_str(), envelope.subresource) {
        (_, "Scale", "scale") => {
            let kind = [("deployments", Kind::Deployment), ("statefulsets", Kind::StatefulSet)]
                .into_iter()
                .find(|(plural, _)| *plural == envelope.plural);
            let (Some((_, kind)), Some(old)) = (kind, old) else { return Ok(Payload::Ignored) };
            let mut scale: Box<Scale> = model::parse(json)?;
            in_namespace(&mut scale.metadata);
            Payload::Scale(kind, scale, model::parse(old)?)
        }
        (_, _, subresource) if !subresource.is_empty() => Payload::Ignored,
        ("policy/v1", Budget::KIND, _) => {
            let mut budget: Box<Budget> = model::parse(json)?;
            in_namespace(&mut budget.meta);
            Payload::Budget(budget, old.map(model::parse).transpose()?)
        }
        (api_version, kind, _) => match Kind::from_name(kind).filter(|_| api_version == "apps/v1") {
            Some(kind) => {
                let mut workload = Box::new(Workload::parse(kind, json)?);
                in_namespace(&mut workload.meta);
                Payload::Workload(workload)
            }
            None => Payload::Other(Box::new(CustomObject::parse(json)?), old.map(CustomObject::parse).transpose()?.map(Box::new)),
        },
    })
}
