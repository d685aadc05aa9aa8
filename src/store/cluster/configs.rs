//! Which Secrets and ConfigMaps exist, and which keys they have. No value is ever held.

use super::{Cluster, Key, plural_of};
use crate::model::{self, ConfigKind, ConfigReference, Name, Strings, json_structs};
use crate::store::left_out::LEFT_OUT;
use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

const SECRET_MAKERS: &str = include_str!("../../../policies/secret-makers.txt");

/// A kind, a namespace and a name.
pub type ConfigId = (ConfigKind, Key);

/// `None` where only its name was read.
#[derive(Clone)]
pub struct ConfigKeys(Option<Strings>);

#[derive(Clone, Default)]
pub(super) struct Configs {
    objects: BTreeMap<ConfigId, ConfigKeys>,
    /// Those of which the cluster, and not only an apply, has shown some.
    kinds_seen: BTreeSet<ConfigKind>,
    /// Those whose keys an apply's templates refer to.
    expected: BTreeSet<ConfigId>,
    /// The words in an apply's resources that are known to make Secrets.
    promised: BTreeSet<Name>,
    /// Those in its Jobs and other custom resources, which may name what they make or only use.
    mentioned: BTreeSet<Name>,
}

/// How a reference fares.
pub enum Resolution<'a> {
    Found,
    Missing,
    MissingKeys(Vec<&'a str>),
    /// It does not exist yet, and the apply has a resource that makes it.
    Promised,
    /// The same, but it is not known what that object does with it.
    Mentioned,
    /// It exists, and was saved without its keys.
    KeysNotSaved,
    /// Nothing is known of its kind, or of the keys of its kind.
    NotRead,
}

type Data = Option<BTreeMap<Name, IgnoredAny>>;

json_structs! { DataJson { data: Data, string_data: Data, binary_data: Data } }

impl ConfigKeys {
    /// A fault is not passed on, since its message could quote a value.
    pub fn of(json: &str) -> Self {
        let parts: DataJson = model::parse(json).unwrap_or_default();
        let parts = [parts.data, parts.string_data, parts.binary_data];
        let is_stated = parts.iter().any(Option::is_some);
        let keys = parts.iter().flatten().flat_map(BTreeMap::keys);
        Self(is_stated.then(|| keys.collect()))
    }

    /// Of an object that is known to be whole, so that one without data has no keys.
    pub fn of_whole(json: &str) -> Self {
        Self(Some(Self::of(json).0.unwrap_or_default()))
    }

    pub fn unread() -> Self {
        Self(None)
    }

    /// The object as a snapshot holds it.
    pub fn saved(&self, (kind, (namespace, name)): &ConfigId) -> Value {
        let metadata = json!({"namespace": namespace, "name": name});
        let mut object = json!({"apiVersion": "v1", "kind": kind.name(), "metadata": metadata});
        if let Some(keys) = &self.0 {
            let data = keys.iter().map(|key| (key.into(), LEFT_OUT.into()));
            object["data"] = Map::from_iter(data).into();
        }
        object
    }
}

/// What `Contents::unread` calls the keys of a kind.
pub fn keys_of(kind: ConfigKind) -> String {
    format!("the keys of {kind}s")
}

/// What `Contents` calls the list of a kind. `configmaps` is taken by those that hold policies.
pub fn names_of(kind: ConfigKind) -> String {
    format!("the names of {kind}s")
}

/// The objects of which these references need a key.
fn referred_by_key<'a>(
    namespace: &'a str,
    references: &'a [ConfigReference],
) -> impl Iterator<Item = ConfigId> {
    let by_key = references.iter().filter(|one| !one.keys.is_empty());
    by_key.map(move |one| (one.kind, (namespace.into(), one.name.clone())))
}

/// The same for a pod or a workload.
pub fn configs_referred_by_key_in(object: &Value) -> Vec<ConfigId> {
    let template = object["spec"].get("template").unwrap_or(object);
    let references = ConfigReference::all_in(&template["spec"].to_string());
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    referred_by_key(namespace, &references.unwrap_or_default()).collect()
}

impl Configs {
    /// An operator often names what it makes after its resource, as `db-app` for `db`.
    fn is_mentioned(&self, name: &str) -> bool {
        let stem = name.rsplit_once('-').map_or(name, |(stem, _)| stem);
        self.mentioned.contains(name) || self.mentioned.contains(stem)
    }

    pub fn see(&mut self, kind: ConfigKind) {
        self.kinds_seen.insert(kind);
    }

    /// A chart may leave a Secret empty for a program to fill, and an apply then keeps its keys.
    pub fn put(&mut self, id: ConfigId, keys: ConfigKeys) {
        let known = self.objects.entry(id).or_insert(ConfigKeys::unread());
        if keys.0.is_some() {
            *known = keys;
        }
    }
}

fn gather_words(value: &Value, words: &mut BTreeSet<Name>) {
    match value {
        Value::String(text) => {
            let is_separator = |one: char| !one.is_ascii_alphanumeric() && !"-.".contains(one);
            words.extend(text.split(is_separator).map(Name::from));
        }
        Value::Array(items) => items.iter().for_each(|item| gather_words(item, words)),
        Value::Object(fields) => fields.values().for_each(|one| gather_words(one, words)),
        _ => {}
    }
}

impl Cluster {
    /// Those whose keys are worth reading.
    pub fn configs_referred_by_key(&self) -> BTreeSet<ConfigId> {
        let pods = self.pods.iter().map(|(key, pod)| (key, &pod.spec.traits));
        let templates = self.templates.iter().map(|((_, key), one)| (key, one));
        pods.chain(templates)
            .flat_map(|((namespace, _), traits)| referred_by_key(namespace, &traits.references))
            .chain(self.configs.expected.iter().cloned())
            .collect()
    }

    /// Asks for the keys that a workload will refer to once it is applied, should the cluster be read live.
    pub fn expect(&mut self, manifest: &Value) {
        let referred = configs_referred_by_key_in(manifest);
        self.configs.expected.extend(referred);
    }

    /// Takes in an applied object that is a Secret or a ConfigMap, or that may make one.
    pub fn apply_configs(&mut self, namespace: &str, object: &Value) {
        let text = |value: &'_ Value| Name::from(value.as_str().unwrap_or_default());
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let resource = model::ResourceType::new(&api_version, &kind);
        if let Ok(kind) = kind.parse()
            && api_version == "v1"
        {
            let key = (namespace.into(), text(&object["metadata"]["name"]));
            let (id, json) = ((kind, key), object.to_string());
            let keys = match self.configs.objects.contains_key(&id) {
                true => ConfigKeys::of(&json),
                false => ConfigKeys::of_whole(&json),
            };
            self.configs.put(id, keys);
        } else if SECRET_MAKERS.lines().contains(&*resource.group_kind()) {
            gather_words(object, &mut self.configs.promised);
        } else if kind == "Job" || resource.is_custom() {
            gather_words(object, &mut self.configs.mentioned);
        }
    }

    pub fn put_config(&mut self, id: ConfigId, keys: ConfigKeys) {
        self.configs.put(id, keys);
    }

    fn has_all_configs(&self, kind: ConfigKind, namespace: &str) -> bool {
        match (&self.contents, &self.dump) {
            (Some(contents), _) => contents.read.contains_key(&names_of(kind)),
            (None, Some(dump)) => dump.has_all_in(plural_of(kind), namespace),
            (None, None) => self.configs.kinds_seen.contains(&kind),
        }
    }

    pub fn resolve<'a>(&self, namespace: &str, reference: &'a ConfigReference) -> Resolution<'a> {
        let ConfigReference { kind, name, keys } = reference;
        let key: Key = (namespace.into(), name.clone());
        if *kind == ConfigKind::ConfigMap && self.policies.contains_key(&key) {
            return Resolution::Found;
        }
        match self.configs.objects.get(&(*kind, key)) {
            None if !self.has_all_configs(*kind, namespace) => Resolution::NotRead,
            None if *kind == ConfigKind::Secret && self.configs.promised.contains(name) => {
                Resolution::Promised
            }
            None if self.configs.is_mentioned(name) => Resolution::Mentioned,
            None => Resolution::Missing,
            Some(_) if keys.is_empty() => Resolution::Found,
            Some(ConfigKeys(None)) if self.why_not(&keys_of(*kind)).is_some() => {
                Resolution::NotRead
            }
            Some(ConfigKeys(None)) => Resolution::KeysNotSaved,
            Some(ConfigKeys(Some(present))) => {
                let wanted: BTreeSet<&str> = keys.iter().map(Name::as_str).collect();
                let absent = wanted.into_iter().filter(|key| !present.contains(key));
                match absent.collect::<Vec<_>>() {
                    absent if absent.is_empty() => Resolution::Found,
                    absent => Resolution::MissingKeys(absent),
                }
            }
        }
    }

    fn why_not(&self, what: &str) -> Option<&String> {
        self.contents.as_ref()?.unread.get(what)
    }

    /// What a rehearsal takes for granted where a reference to this kind is [`Resolution::NotRead`].
    pub fn assumption_about(&self, kind: ConfigKind) -> String {
        match (self.why_not(&names_of(kind)), self.why_not(&keys_of(kind))) {
            (Some(why), _) => {
                format!("the {kind}s that pods refer to exist, since they could not be read: {why}")
            }
            (None, Some(why)) => format!(
                "{kind}s have the keys that pods refer to, since they could not be read: {why}"
            ),
            (None, None) => format!(
                "the {kind}s that pods refer to exist, since the file holds none (a new `keelhold snapshot` records their names)"
            ),
        }
    }
}
