//! Small summaries of Kubernetes objects, and what is known about a cluster.
//!
//! A summary keeps only what a rule reads, so that a whole cluster fits in a few megabytes.

mod amount;
mod budget;
mod custom;
mod duration;
mod glob;
mod history;
mod image;
mod index;
mod inventory;
mod json;
mod lookup;
mod meta;
mod node;
mod objects;
mod pod;
mod profile;
mod rbac;
mod rollout;
mod selector;
mod source;
mod strings;
mod view;
mod workload;

pub use amount::Amount;
pub use budget::Budget;
pub use custom::{CustomObject, ObjectRef, ResourceType};
pub use duration::Duration;
pub use glob::{Glob, any_matches};
pub use history::{History, NamespaceRecords, Observation};
pub use image::Image;
pub use inventory::{Inventory, Origin};
pub use json::lift;
pub use lookup::{Answer, Answers, Fact, Lookup, ProbeReading, Revision, template_digest};
pub use meta::{Meta, Owner, keys};
pub use node::Node;
pub use objects::{Autoscaler, Claim, Pod, Volume};
pub use pod::{AffinityTerm, Container, PodTemplate, SpreadConstraint};
pub use profile::{ElectionProfile, LeaseProfile, Overlap, Profile, Profiles};
pub use rbac::{LeaseAccess, LeaseQuery};
pub use rollout::Activity;
pub use selector::Selector;
pub use source::{Object, Source};
pub use strings::{Labels, Strings};
pub use view::View;
pub use workload::{Kind, Strategy, Workload, WorkloadKey};

use serde::de::DeserializeOwned;
use serde_json::Value;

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

/// A hash that is the same in every process and release, so it may be stored.
pub fn stable_hash(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), seed))
}

/// `count` with its noun: "1 replica", "2 replicas".
pub fn counted(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
