//! Turns policy files into documents, or into errors that name file, line and cause.

use super::{Follow, Gate, ManagedResource, Policy, Probe};
use crate::expr::Expression;
use crate::model::{Name, Profile};
use crate::yaml::{self, Node};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::fmt;

pub(super) const API_VERSION: &str = "keelhold.dev/v1";
const KINDS: [&str; 6] = ["Policy", "ControllerProfile", "ManagedResource", "Gate", "Probe", "Follow"];

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyFile {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoadError {
    pub file: String,
    /// Zero for the file as a whole.
    pub line: usize,
    pub message: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}: {}", self.file, self.message),
            line => write!(f, "{}:{line}: {}", self.file, self.message),
        }
    }
}

impl LoadError {
    pub fn join(errors: &[Self]) -> String {
        errors.iter().take(10).map(Self::to_string).collect::<Vec<_>>().join("\n")
    }
}

/// A path in a document, and what is wrong there.
pub(super) type Fault = (String, String);

pub(super) enum Spec {
    Policy(Box<Policy>),
    ControllerProfile(Box<Profile>),
    ManagedResource(ManagedResource),
    Gate(Box<Gate>),
    Probe(Box<Probe>),
    Follow(Follow),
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

struct Loaded<'a> {
    layer: usize,
    file: &'a PolicyFile,
    name_offset: usize,
    /// Where it names a Probe, if it does.
    probe_offset: usize,
    name: Name,
    spec: Spec,
}

fn error_at(file: &PolicyFile, offset: usize, message: String) -> LoadError {
    LoadError { file: file.name.clone(), line: yaml::Lines::of(&file.text).number(offset), message }
}

/// Reads layers of files. A document replaces one of the same kind and name in an earlier layer.
pub(super) fn load(layers: &[Vec<PolicyFile>]) -> Result<Vec<(Name, Spec)>, Vec<LoadError>> {
    const MOST_ERRORS: usize = 50;
    const MOST_DOCUMENTS: usize = 2_000;
    let (mut loaded, mut errors) = (Vec::<Loaded>::new(), Vec::new());
    for (layer, file) in layers.iter().enumerate().flat_map(|(layer, files)| files.iter().map(move |file| (layer, file))) {
        for range in yaml::split_documents(&file.text) {
            if loaded.len() == MOST_DOCUMENTS {
                return Err(vec![error_at(file, range.start, format!("there are more than {MOST_DOCUMENTS} policy documents"))]);
            }
            match read(layer, file, range) {
                Ok(None) => {}
                Ok(Some(document)) => {
                    let is_same = |other: &Loaded| {
                        other.name == document.name
                            && std::mem::discriminant(&other.spec) == std::mem::discriminant(&document.spec)
                    };
                    if let Some(other) =
                        loaded.iter().position(is_same).map(|index| loaded.remove(index)).filter(|other| other.layer == layer)
                    {
                        let first = error_at(other.file, other.name_offset, String::new());
                        let message = format!("`{}` is already defined at {}:{}", document.name, first.file, first.line);
                        errors.push(error_at(file, document.name_offset, message));
                    }
                    loaded.push(document);
                }
                Err(faults) => {
                    errors.extend(faults.into_iter().take(MOST_ERRORS).map(|fault| error_at(file, fault.offset, fault.message)))
                }
            }
            if errors.len() >= MOST_ERRORS {
                return Err(errors);
            }
        }
    }
    if errors.is_empty() {
        errors.extend(loaded.iter().filter_map(|document| missing_probe(document, &loaded)));
    }
    if errors.is_empty() { Ok(loaded.into_iter().map(|document| (document.name, document.spec)).collect()) } else { Err(errors) }
}

fn read(layer: usize, file: &PolicyFile, range: std::ops::Range<usize>) -> Result<Option<Loaded<'_>>, Vec<yaml::Error>> {
    let Some(document) = yaml::parse_document(&file.text, range).map_err(|error| vec![error])? else { return Ok(None) };
    if let Some((key, offset)) = document.duplicate_key {
        return Err(vec![yaml::Error { offset, message: format!("`{key}` is written twice") }]);
    }
    let root = document.root;
    let locate = |(path, message): Fault| yaml::Error { offset: root.locate(&path), message };
    let (name, spec) = typed(&root).map_err(|fault| vec![locate(fault)])?;
    let faults = match &spec {
        Spec::Policy(policy) => policy.faults(),
        Spec::ControllerProfile(profile) => profile_faults(profile),
        Spec::ManagedResource(resource) => resource.faults(),
        Spec::Gate(gate) => gate.faults(),
        Spec::Probe(probe) => probe.faults(),
        Spec::Follow(follow) => follow.faults(),
    };
    if !faults.is_empty() {
        return Err(faults.into_iter().map(|(path, message)| locate((format!("spec.{path}"), message))).collect());
    }
    let probe_offset = root.locate(if matches!(spec, Spec::Gate(_)) { "spec.probes" } else { "spec.probe" });
    Ok(Some(Loaded { layer, file, name_offset: root.locate("metadata.name"), probe_offset, name, spec }))
}

fn typed(root: &Node) -> Result<(Name, Spec), Fault> {
    fn spec<S: DeserializeOwned>(root: &Node, wrap: fn(S) -> Spec) -> Result<(Name, Spec), Fault> {
        let envelope: Envelope<S> = deserialize(root)?;
        Ok((envelope.metadata.name, wrap(envelope.spec)))
    }
    if !root.is_map() {
        return Err((String::new(), "a policy document is a map with apiVersion, kind, metadata and spec".into()));
    }
    let Envelope::<Option<IgnoredAny>> { api_version, kind, .. } = deserialize(root)?;
    if api_version != API_VERSION {
        return Err(("apiVersion".into(), format!("unknown apiVersion `{api_version}`; this Keelhold reads {API_VERSION}")));
    }
    match kind.as_str() {
        "Policy" => spec(root, Spec::Policy),
        "ControllerProfile" => spec(root, Spec::ControllerProfile),
        "ManagedResource" => spec(root, Spec::ManagedResource),
        "Gate" => spec(root, Spec::Gate),
        "Probe" => spec(root, Spec::Probe),
        "Follow" => spec(root, Spec::Follow),
        _ => Err(("kind".into(), format!("unknown kind `{kind}`{}", nearest(&kind, KINDS)))),
    }
}

fn deserialize<T: DeserializeOwned>(root: &Node) -> Result<T, Fault> {
    serde_path_to_error::deserialize(root.to_value()).map_err(|error| {
        let (mut path, message) = (error.path().to_string().replace(".?", ""), error.inner().to_string());
        // serde words these as "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = message.split('`').skip(1).step_by(2);
        let noun =
            [("unknown field", "key"), ("unknown variant", "name")].into_iter().find(|(start, _)| message.starts_with(start));
        let (Some((_, noun)), Some(word)) = (noun, quoted.next()) else { return (path, message) };
        if !path.ends_with(word) {
            path = format!("{path}.{word}");
        }
        (path, format!("unknown {noun} `{word}`{}", nearest(word, quoted)))
    })
}

/// "; did you mean `x`?", for the valid word that is most like `word`.
pub fn nearest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(100).collect();
    let best = valid.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&word, candidate));
    best.map(|best| format!("; did you mean `{best}`?")).unwrap_or_default()
}

pub(super) fn unknown_variables(path: &str, expression: Option<&Expression>, known: &[&str]) -> Vec<Fault> {
    let unknown = expression.into_iter().flat_map(Expression::variables).filter(|name| !known.contains(name));
    unknown.map(|name| (path.into(), format!("unknown variable `{name}`{}", nearest(name, known.iter().copied())))).collect()
}

fn profile_faults(profile: &Profile) -> Vec<Fault> {
    let mut faults = Vec::new();
    if profile.images.is_empty()
        || profile.images.iter().any(|image| crate::model::Image::parse(image).repository != image || image.contains('*'))
    {
        faults.push(("images".into(), "list at least one repository, without a tag, digest or wildcard".into()));
    }
    if profile
        .election
        .as_ref()
        .and_then(|election| election.flag.as_ref())
        .is_some_and(|flag| !flag.starts_with('-') || flag.contains([' ', ',']))
    {
        faults.push(("election.flag".into(), "a flag starts with a dash, and has no space or comma".into()));
    }
    faults
}

fn missing_probe(document: &Loaded, all: &[Loaded]) -> Option<LoadError> {
    let probe = |name: &str| {
        all.iter()
            .find_map(|other| if let Spec::Probe(probe) = &other.spec { (other.name == name).then_some(probe) } else { None })
    };
    let message = match &document.spec {
        Spec::Gate(gate) => format!("there is no Probe named `{}`", gate.probes.iter().find(|name| probe(name).is_none())?),
        Spec::Follow(follow) if probe(&follow.probe).is_none_or(|probe| probe.for_each.is_none()) => {
            format!("there is no Probe named `{}` with forEach", follow.probe)
        }
        _ => return None,
    };
    Some(error_at(document.file, document.probe_offset, message))
}

pub(super) fn yes() -> bool {
    true
}

impl PolicyFile {
    /// A file from its bytes, in any encoding that manifests may have.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, LoadError> {
        match yaml::decode(bytes) {
            Ok((text, _)) => Ok(Self { name, text }),
            Err((line, message)) => Err(LoadError { file: name, line, message: message.into() }),
        }
    }

    /// The files of a ConfigMap, by name. kubectl stores a file that is not UTF-8 under `binaryData`.
    pub fn of_config_map(config_map: &serde_json::Value) -> Vec<Self> {
        use base64::Engine;
        let entries = |field: &str| {
            config_map[field].as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)))
        };
        let text = entries("data").map(|(name, text)| (name, text.as_bytes().to_vec()));
        let binary =
            entries("binaryData").map(|(name, text)| (name, base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_default()));
        // What is not text goes on to the parser, which reports it at its line.
        let file = |(name, bytes): (&String, Vec<u8>)| {
            Self::decode(name.clone(), &bytes)
                .unwrap_or_else(|_| Self { name: name.clone(), text: String::from_utf8_lossy(&bytes).into() })
        };
        text.chain(binary).map(file).collect()
    }
}
