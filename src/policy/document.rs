//! Reads one policy document: its envelope, the spec of its kind, and the faults that it has on its own.

use super::fault::{Fault, Faults, nearest};
use super::{Follow, Gate, ManagedResource, Policy, PolicyFile, Probe, Upgrader};
use crate::model::{HolderForm, Image, Name, Profile};
use crate::yaml::{self, Node};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::ops::Range;

pub(super) const API_VERSION: &str = "keelhold.dev/v1";
const KINDS: [&str; 7] = [
    "Policy",
    "ControllerProfile",
    "ManagedResource",
    "Gate",
    "Probe",
    "Follow",
    "Upgrader",
];

pub(super) struct Document<'a> {
    pub file: &'a PolicyFile,
    pub name: Name,
    pub spec: Spec,
    /// The position of its layer: built in, a pack, or the user's.
    pub layer: usize,
    /// Where in its file the name is.
    pub name_offset: usize,
    /// Where it names a Probe, if it does.
    pub probe_offset: usize,
}

pub(super) enum Spec {
    Policy(Box<Policy>),
    ControllerProfile(Box<Profile>),
    ManagedResource(Box<ManagedResource>),
    Gate(Box<Gate>),
    Probe(Box<Probe>),
    Follow(Follow),
    Upgrader(Box<Upgrader>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Envelope<S> {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: S,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata {
    name: Name,
    #[serde(default, rename = "labels")]
    _labels: IgnoredAny,
    #[serde(default, rename = "annotations")]
    _annotations: IgnoredAny,
}

impl<'a> Document<'a> {
    /// `None` for a document that is empty.
    pub fn read(
        file: &'a PolicyFile,
        layer: usize,
        range: Range<usize>,
    ) -> Result<Option<Self>, Vec<yaml::Error>> {
        let Some(parsed) = yaml::parse_document(&file.text, range).map_err(|error| vec![error])?
        else {
            return Ok(None);
        };
        if parsed.root.text_at("kind") == Some("Secret") {
            let offset = parsed.root.locate("kind");
            return Err(vec![yaml::Error::new(offset, "a Secret is not a policy")]);
        }
        if let Some((key, offset)) = parsed.duplicate_key {
            let message = format!("`{key}` is written twice");
            return Err(vec![yaml::Error { offset, message }]);
        }
        let root = parsed.root;
        let locate = |prefix: &str, fault: Fault| yaml::Error {
            offset: root.locate(&format!("{prefix}{}", fault.path)),
            message: fault.message,
        };
        let (name, spec) = name_and_spec(&root).map_err(|fault| vec![locate("", fault)])?;
        let faults = spec.faults();
        if !faults.is_empty() {
            return Err(faults
                .into_iter()
                .map(|fault| locate("spec.", fault))
                .collect());
        }
        let probe_path = match spec {
            Spec::Gate(_) => "spec.probes",
            _ => "spec.probe",
        };
        Ok(Some(Self {
            name,
            spec,
            file,
            layer,
            name_offset: root.locate("metadata.name"),
            probe_offset: root.locate(probe_path),
        }))
    }

    pub fn has_kind_and_name_of(&self, other: &Self) -> bool {
        self.name == other.name
            && std::mem::discriminant(&self.spec) == std::mem::discriminant(&other.spec)
    }
}

impl Spec {
    fn faults(&self) -> Vec<Fault> {
        let mut faults = Faults::default();
        match self {
            Self::Policy(policy) => policy.check(&mut faults),
            Self::ControllerProfile(profile) => check_profile(profile, &mut faults),
            Self::ManagedResource(resource) => resource.check(&mut faults),
            Self::Gate(gate) => gate.check(&mut faults),
            Self::Probe(probe) => probe.check(&mut faults),
            Self::Follow(follow) => follow.check(&mut faults),
            Self::Upgrader(upgrader) => upgrader.check(&mut faults),
        }
        faults.0
    }
}

fn name_and_spec(root: &Node) -> Result<(Name, Spec), Fault> {
    fn read_as<S: DeserializeOwned>(
        root: &Node,
        wrap: fn(S) -> Spec,
    ) -> Result<(Name, Spec), Fault> {
        let envelope: Envelope<S> = deserialize(root)?;
        Ok((envelope.metadata.name, wrap(envelope.spec)))
    }
    if !root.is_map() {
        return Err(Fault::new(
            "",
            "a policy document is a map with apiVersion, kind, metadata and spec",
        ));
    }
    let envelope: Envelope<Option<IgnoredAny>> = deserialize(root)?;
    if envelope.api_version != API_VERSION {
        let message = format!(
            "unknown apiVersion `{}`; this Keelhold reads {API_VERSION}",
            envelope.api_version
        );
        return Err(Fault::new("apiVersion", message));
    }
    match envelope.kind.as_str() {
        "Policy" => read_as(root, Spec::Policy),
        "ControllerProfile" => read_as(root, Spec::ControllerProfile),
        "ManagedResource" => read_as(root, Spec::ManagedResource),
        "Gate" => read_as(root, Spec::Gate),
        "Probe" => read_as(root, Spec::Probe),
        "Follow" => read_as(root, Spec::Follow),
        "Upgrader" => read_as(root, Spec::Upgrader),
        kind => Err(Fault::new(
            "kind",
            format!("unknown kind `{kind}`{}", nearest(kind, KINDS)),
        )),
    }
}

fn deserialize<T: DeserializeOwned>(root: &Node) -> Result<T, Fault> {
    serde_path_to_error::deserialize(root.to_value()).map_err(|error| {
        let path = error.path().to_string().replace(".?", "");
        with_suggestion(Fault::new(path, yaml::without_values(error.inner())))
    })
}

/// serde_json keeps the valid names only in its text: "unknown field `a`, expected one of `b`, `c`".
fn with_suggestion(fault: Fault) -> Fault {
    let noun = if fault.message.starts_with("unknown field") {
        "key"
    } else if fault.message.starts_with("unknown variant") {
        "name"
    } else {
        return fault;
    };
    let mut quoted = fault.message.split('`').skip(1).step_by(2);
    let Some(word) = quoted.next() else {
        return fault;
    };
    let mut path = fault.path.clone();
    if !path.ends_with(word) {
        path += &format!(".{word}");
    }
    let valid: Vec<&str> = quoted.collect();
    let mut hint = nearest(word, valid.iter().copied());
    if hint.is_empty() && !valid.is_empty() {
        hint = format!("; expected one of: {}", valid.join(", "));
    }
    Fault::new(path, format!("unknown {noun} `{word}`{hint}"))
}

fn check_profile(profile: &Profile, faults: &mut Faults) {
    let is_repository =
        |image: &str| Image::parse(image).repository == image && !image.contains('*');
    let matches_nothing = profile.images.is_empty() && profile.lease_writers.is_empty();
    if matches_nothing || !profile.images.iter().all(|image| is_repository(image)) {
        faults.add(
            "images",
            "list at least one repository, without a tag, digest or wildcard",
        );
    }
    let flag = profile
        .election
        .as_ref()
        .and_then(|election| election.flag.as_ref());
    if flag.is_some_and(|flag| !flag.starts_with('-') || flag.contains([' ', ','])) {
        faults.add(
            "election.flag",
            "a flag starts with a dash, and has no space or comma",
        );
    }
    let mut holders = profile
        .election
        .iter()
        .flat_map(|election| &election.holders);
    if holders.any(|holder| holder.form == HolderForm::StartTime && holder.renewal.is_none()) {
        faults.add(
            "election.holders",
            "the form startTime needs `renewal`, such as {every: 5s}",
        );
    }
}

/// A serde default.
pub(super) fn yes() -> bool {
    true
}
