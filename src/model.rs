//! Small summaries of Kubernetes objects, and the value types in them.
//!
//! A summary keeps only what a rule reads, so that a whole cluster fits in a few megabytes.

mod amount;
mod budget;
mod custom;
mod demand;
mod drain;
mod duration;
mod environment;
mod glob;
mod image;
mod job;
mod lease;
mod lift;
mod manager;
mod meta;
mod node;
mod objects;
mod offers;
mod outcome;
mod pod;
mod profile;
mod query;
mod quota;
mod rbac;
mod references;
mod resources;
mod rollout;
mod security;
mod selector;
mod service;
mod source;
mod strings;
mod volume;
mod workload;

pub use amount::Amount;
pub use budget::{Budget, is_role_label};
pub use custom::{CustomObject, ObjectRef, ResourceType, field_at, split_api_version, with_field};
pub use demand::{ContainerDemand, Demand, HostPort, Requirements};
pub use drain::{Drain, Moving};
pub use duration::Duration;
pub use glob::{Glob, any_matches};
pub use image::Image;
pub use job::Job;
pub use lease::{ContainerStarts, Lease};
pub use lift::lift;
pub use manager::Manager;
pub use meta::{Meta, Owner, generated_name_start, is_known_annotation, keys, namespace_labels};
pub use node::{Node, NodeTerms, Toleration};
pub use objects::{Autoscaler, Pod, ReplicaSet};
pub use offers::{CsiDriver, CsiNode, DeviceClass, RuntimeClass};
pub use outcome::Outcome;
pub use pod::{AffinityTerm, Container, Placement, PodTemplate, SpreadConstraint};
pub use profile::{
    ElectionProfile, HolderForm, HolderProfile, LeaseProfile, Overlap, Profile, Profiles,
    ProgramRole,
};
pub use quota::{Limit, LimitRange, Quota, QuotaScope};
pub use rbac::{Binding, LeaseAccess, LeaseQuery, Lock, Role};
pub use references::{ConfigKind, ConfigReference};
pub use resources::{Quantity, Resources};
pub use rollout::{Activity, Progress};
pub use security::{AppArmorAnnotations, ContainerSecurity, PodSecurity, SecurityContext};
pub use selector::{Operator, Requirement, Selector};
pub use service::{ApiExtension, ApiRequest, Service, ServiceRef, Webhook, WebhookConfiguration};
pub use source::{Object, Source};
pub use strings::{Labels, Strings};
pub use volume::{Claim, Reach, Volume, VolumeDriver};
pub use workload::{Kind, StandIn, Strategy, Workload, WorkloadKey};

use serde::de::DeserializeOwned;
use serde_json::Value;
use std::borrow::{Borrow, Cow};

/// A string that needs no allocation when it is short, as most Kubernetes names are.
pub type Name = compact_str::CompactString;

/// Reads a summary from an object's JSON. As in Kubernetes, a null field is an absent one.
pub fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| {
        let mut value: Value = serde_json::from_str(json)?;
        drop_nulls(&mut value);
        serde_json::from_str(&value.to_string())
    })
}

/// The error is the path of the field that cannot be read.
fn parse_or_locate<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| error.path().to_string())
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Declares the parts of an object that are read. Any field may be missing, and any other is skipped.
macro_rules! json_structs {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* })*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name { $($(#[$attribute])* $field: $type),* }
    )*};
}
pub(crate) use json_structs;

/// A hash that is the same in every process and release, so it may be stored.
pub fn stable_hash(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |seed, part| {
        xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), seed)
    })
}

/// `count` with its noun: "1 replica", "2 replicas".
pub fn counted(count: impl ToString, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// "a", "a and b", or "a, b, c and 2 more".
pub fn listed<'a, T: Into<Cow<'a, str>>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<Cow<str>> = items.into_iter().map(Into::into).collect();
    if items.len() > 4 {
        let more = format!("{} more", items.len() - 3);
        items.truncate(3);
        items.push(more.into());
    }
    joined(&items)
}

/// "a, b and c", with nothing left out.
pub fn joined<T: Borrow<str>>(items: &[T]) -> String {
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} and {}", rest.join(", "), last.borrow())
        }
        _ => items.concat(),
    }
}

pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}
