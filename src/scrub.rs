//! Reduces objects to the fields that a rehearsal needs, so that a snapshot can be handed to others.
//!
//! Of a value that is left out, a snapshot says only that there was one. It holds no digest: any that a rehearsal
//! could compare with a manifest, a reader of the file could compare with a list of passwords.

mod conditions;
mod fields;
mod policies;
mod words;

use crate::analysis::Vocabulary;
use crate::engine::installed;
use crate::model::{self, Container, Image, Meta, Profiles, Source, keys};
use crate::policy::PolicySet;
use crate::simulation;
use crate::store::left_out::{Excerpt, LEFT_OUT};
use crate::store::{Contents, unmodelled_fields};
use fields::{FIELDS, Kept, Treatment};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// An apply compares these fields with the manifest's, so each object in them says if it had more.
const COMPARED: [&str; 2] = ["template", "volumeClaimTemplates"];

pub struct Scrubber {
    /// Those that were given, with what the installed ones add.
    pub policies: PolicySet,
    /// The names and labels that the snapshot holds so far, which a webhook's conditions may name too.
    names: HashSet<String>,
    /// By the name of an image: what its profiles asked to be kept.
    pub kept_words: BTreeMap<String, BTreeSet<String>>,
}

/// Where in which object a value is.
#[derive(Clone, Copy)]
struct Place<'a> {
    meta: &'a Meta,
    is_keelhold: bool,
    is_compared: bool,
    field: &'a str,
}

impl Scrubber {
    pub fn new(policies: PolicySet) -> Self {
        Self {
            policies,
            names: HashSet::new(),
            kept_words: BTreeMap::new(),
        }
    }

    /// The order in which it needs the objects: policies say what to keep of workloads, and the rest of webhooks.
    pub fn types() -> Vec<Source> {
        let mut types: Vec<Source> = Source::rehearsed().collect();
        types.sort_by_key(|object_type| match object_type {
            Source::PolicyMaps => 0,
            Source::MutatingWebhooks | Source::ValidatingWebhooks => 2,
            _ => 1,
        });
        types
    }

    /// The object as a snapshot holds it. The API's lists leave the type out of their items, so it is put in.
    pub fn scrub(&mut self, json: &str, object_type: Source) -> serde_json::Result<Value> {
        let object = Value::Object(serde_json::from_str(json)?);
        let meta: Meta = model::parse(&object["metadata"].to_string())?;
        let place = Place {
            meta: &meta,
            is_keelhold: installed::has_own_labels(&object["spec"]["template"]),
            is_compared: false,
            field: "",
        };
        let (api_version, kind, _) = object_type.names();
        let mut saved = self.reduce(&object, &FIELDS.kinds[kind], place);
        saved["apiVersion"] = api_version.into();
        saved["kind"] = kind.into();
        match object_type {
            Source::PolicyMaps => saved["data"] = policies::reduce(&object, &mut self.policies),
            Source::Workloads(_) => {
                if let Some(manifest) = simulation::last_applied(&object) {
                    let manifest = self.reduce(&manifest, &FIELDS.last_applied, place);
                    saved["metadata"]["annotations"][keys::LAST_APPLIED] =
                        manifest.to_string().into();
                }
            }
            Source::Pods => mark_unmodelled_fields(&object["spec"], &mut saved["spec"]),
            _ => {}
        }
        self.learn_names(&saved["metadata"]);
        self.learn_names(&saved["spec"]["template"]["metadata"]);
        Ok(saved)
    }

    fn learn_names(&mut self, metadata: &Value) {
        let labels = metadata["labels"].as_object().into_iter().flatten();
        let labels = labels.flat_map(|(key, value)| [Some(key.as_str()), value.as_str()]);
        let names = [metadata["name"].as_str(), metadata["namespace"].as_str()];
        self.names
            .extend(labels.chain(names).flatten().map(String::from));
    }

    fn reduce(&mut self, value: &Value, kept: &Kept, place: Place) -> Value {
        match (value, kept) {
            (Value::Null, _) | (_, Kept::By(Treatment::Keep)) => value.clone(),
            (Value::Array(items), _) => {
                let reduce = |item| self.reduce(item, kept, place);
                items.iter().map(reduce).collect()
            }
            (Value::Object(object), Kept::Fields(fields)) => {
                self.reduce_object(object, fields, place).into()
            }
            (Value::Object(_), Kept::By(Treatment::Containers)) => {
                self.reduce_container(value, place)
            }
            (Value::String(text), Kept::Parts(parts)) => only_parts(text, parts).into(),
            (Value::String(image), Kept::By(Treatment::Image)) => without_login(image).into(),
            (Value::String(expression), Kept::By(Treatment::Condition)) => {
                conditions::reduce(expression, &self.names).into()
            }
            _ => LEFT_OUT.into(),
        }
    }

    fn reduce_object(
        &mut self,
        object: &Map<String, Value>,
        fields: &HashMap<String, Kept>,
        place: Place,
    ) -> Map<String, Value> {
        let mut saved = Map::new();
        for (field, value) in object {
            if place.is_compared && !fields.contains_key(field) {
                if !simulation::has_default_value(place.field, field, value) {
                    saved.insert(LEFT_OUT.into(), LEFT_OUT.into());
                }
            } else if let Some(kept) = fields.get(field) {
                let inner = Place {
                    is_compared: place.is_compared || COMPARED.contains(&field.as_str()),
                    field,
                    ..place
                };
                saved.insert(field.clone(), self.reduce(value, kept, inner));
            }
        }
        saved
    }

    fn reduce_container(&mut self, container: &Value, place: Place) -> Value {
        let image = container["image"].as_str().unwrap_or_default();
        let mut vocabulary = Vocabulary::of(image, &self.policies.profiles);
        let terms = words::terms(&vocabulary);
        if !terms.is_empty() {
            let image_name = Image::parse(image).name().into();
            self.kept_words.entry(image_name).or_default().extend(terms);
        }
        for annotation in [keys::LEADER_ELECTION, keys::INJECTED] {
            let declared = place.meta.container_flags(annotation);
            vocabulary.switches.extend(declared.map(|(_, flag)| flag));
        }
        let upgraders = self.policies.upgraders.values();
        let settings = upgraders.flat_map(|upgrader| &upgrader.settings);
        for settings in settings.filter(|settings| settings.is_in_flags_of(image)) {
            vocabulary.settings.extend(settings.flags_read());
        }
        if place.is_keelhold {
            installed::add_own_words(&mut vocabulary);
        }
        let reduced = words::reduce(container, &vocabulary);
        self.reduce(&reduced, &FIELDS.container, place)
    }
}

impl Contents {
    /// Something that a profile looks for in the container, and that the snapshot may have left out.
    pub fn lost_word(&self, container: &Container, profiles: &Profiles) -> Option<String> {
        let mut variables = container.env_names();
        let is_reduced = container.words().any(|word| word.contains(LEFT_OUT))
            || variables.any(|name| container.env(name, "") == Some(None));
        let kept_words = self.kept_words.as_ref().filter(|_| is_reduced)?;
        let kept = kept_words.get(Image::parse(&container.image).name());
        let mut terms = words::terms(&Vocabulary::of(&container.image, profiles)).into_iter();
        terms.find(|term| kept.is_none_or(|kept| !kept.contains(term)))
    }
}

/// A field that makes a pod's outcome unknown has to do so in a snapshot too.
fn mark_unmodelled_fields(spec: &Value, saved: &mut Value) {
    for unmodelled in unmodelled_fields(&spec.to_string()) {
        if let Some(Value::Object(parent)) = saved.pointer_mut(&unmodelled.parent) {
            parent.entry(unmodelled.field).or_insert(LEFT_OUT.into());
        }
    }
}

fn only_parts(text: &str, parts: &[String]) -> String {
    // The default path of a probe.
    if text == "/" {
        return text.into();
    }
    let mut excerpt = Excerpt::of(text);
    parts.iter().for_each(|part| excerpt.keep_each(part));
    excerpt.finish()
}

/// No runtime takes `user:password@registry/name`, but the API server stores it.
fn without_login(image: &str) -> String {
    let last_slash = image.rfind('/').unwrap_or(0);
    match image[..last_slash].rfind('@') {
        Some(sign) => format!("{LEFT_OUT}{}", &image[sign + 1..]),
        None => image.into(),
    }
}
