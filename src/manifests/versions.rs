//! Tells which built-in type an `apiVersion` and a `kind` name, and catches those that no cluster takes.

use super::left_out::indirect_kinds_of;
use crate::model::{ResourceType, Source};
use crate::policy::nearest;

const REMOVED: &str = include_str!("../../policies/removed-versions.txt");

/// The built-in type of an object, or `None` if Keelhold does not read it. The error says why no cluster takes it.
pub fn source_of(resource: &ResourceType, has_metadata: bool) -> Result<Option<Source>, String> {
    let api_version = resource.api_version.as_str();
    let Some(source) = Source::of_kind(&resource.kind) else {
        refuse_misspelt_kind(api_version, &resource.kind)?;
        refuse_misspelt_release(resource)?;
        return Ok(None);
    };
    let (current, kind, _) = source.names();
    if api_version == current || (source == Source::Autoscalers && api_version == "autoscaling/v1")
    {
        return Ok(Some(source));
    }
    if source.is_optional() {
        return Ok(None);
    }
    let listed = REMOVED.lines().filter(|line| !line.starts_with('#'));
    let mut removed = listed.filter_map(|line| line.split_once(' '));
    if let Some((_, release)) = removed.find(|(old, _)| *old == api_version) {
        return Err(format!(
            "{kind} in {api_version} was removed in Kubernetes {release}; use {current}"
        ));
    }
    let group = resource.group_and_version().0;
    let is_another_projects = group.contains('.') && !current.starts_with(group);
    // Without metadata, it is a file that merely has a `kind` key.
    if is_another_projects || !has_metadata {
        return Ok(None);
    }
    Err(format!("a {kind} needs apiVersion {current}"))
}

/// These groups have few kinds, so any other is a typo that would go unchecked.
fn refuse_misspelt_kind(api_version: &str, kind: &str) -> Result<(), String> {
    let is_small_group = matches!(api_version, "apps/v1" | "policy/v1");
    let exists = matches!(kind, "ReplicaSet" | "ControllerRevision" | "Eviction");
    if !is_small_group || exists {
        return Ok(());
    }
    let suggestion = nearest(kind, Source::ALL.map(Source::kind));
    Err(format!("{api_version} has no kind `{kind}`{suggestion}"))
}

/// A misspelt release would pass with no word of its workloads. These groups have other kinds too, so only a single
/// slip counts, or letters that no kind can have.
fn refuse_misspelt_release(resource: &ResourceType) -> Result<(), String> {
    let ResourceType { api_version, kind } = resource;
    let known: Vec<&str> = indirect_kinds_of(resource.group_and_version().0).collect();
    if known.is_empty() || known.contains(&kind.as_str()) {
        return Ok(());
    }
    let letters = kind.trim_matches(|sign: char| !sign.is_alphabetic());
    let letters = letters.to_lowercase();
    let is_slip_of = |known: &&str| strsim::osa_distance(&known.to_lowercase(), &letters) <= 1;
    if kind.is_ascii() && !known.iter().any(is_slip_of) {
        return Ok(());
    }
    let suggestion = nearest(kind, known);
    Err(format!("{api_version} has no kind `{kind}`{suggestion}"))
}
