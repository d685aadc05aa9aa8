//! Whether a manifest differs from what the API server has stored, with its defaults filled in.

use super::defaults::is_implied;
use crate::model::{Quantity, keys};
use crate::store::left_out::{LEFT_OUT, may_be};
use serde_json::{Map, Value};

/// An apply merges the items of these lists with the stored ones, and replaces any other list whole.
const MERGED_LISTS: [&str; 12] = [
    "containers",
    "env",
    "hostAliases",
    "imagePullSecrets",
    "initContainers",
    "ports",
    "resourceClaims",
    "schedulingGates",
    "topologySpreadConstraints",
    "volumeDevices",
    "volumeMounts",
    "volumes",
];

/// Whether an apply replaces a workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rolls {
    No,
    /// That depends on a value that a snapshot does not hold.
    Maybe,
    Yes,
}

/// `last_applied` is what kubectl recorded of the manifest before. An apply removes only what that had.
pub fn rolls(template: &Value, live: &Value, last_applied: Option<&Value>) -> Rolls {
    let stored = &live["spec"]["template"];
    let before = match last_applied {
        Some(manifest) => manifest["spec"]["template"].clone(),
        None => without_restart(stored.clone()),
    };
    lacks(stored, template, "template").max(lacks(template, &before, "template"))
}

/// `kubectl rollout restart` leaves an annotation, which no apply removes.
fn without_restart(mut template: Value) -> Value {
    let annotations = template.pointer_mut("/metadata/annotations");
    if let Some(annotations) = annotations.and_then(Value::as_object_mut) {
        annotations.remove(keys::RESTARTED_AT);
    }
    template
}

/// Compares two values of a field that is in an object's spec, or of a part of one.
pub fn differs(field: &str, stated: &Value, stored: &Value) -> Rolls {
    let [stated, stored] =
        [stated, stored].map(|value| Map::from_iter([(field.into(), value.clone())]));
    lacks_field(&stored, &stated, "spec").max(lacks_field(&stated, &stored, "spec"))
}

/// Whether `whole` lacks something that `part` states. `field` is the name that both are under.
fn lacks(whole: &Value, part: &Value, field: &str) -> Rolls {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => lacks_field(whole, part, field),
        (Value::Array(whole), Value::Array(part)) if whole.len() == part.len() => {
            let items =
                whole
                    .iter()
                    .zip(part)
                    .map(|(whole, part)| match MERGED_LISTS.contains(&field) {
                        true => lacks(whole, part, field),
                        false => lacks(whole, part, field).max(lacks(part, whole, field)),
                    });
            items.max().unwrap_or(Rolls::No)
        }
        (Value::String(saved), Value::String(text))
        | (Value::String(text), Value::String(saved))
            if saved.contains(LEFT_OUT) && may_be(saved, text) =>
        {
            Rolls::Maybe
        }
        _ if whole == part => Rolls::No,
        _ => Rolls::Yes,
    }
}

fn lacks_field(whole: &Map<String, Value>, part: &Map<String, Value>, parent: &str) -> Rolls {
    // This is how earlier releases mark a variable or a header whose value they left out.
    let is_left_out = whole
        .get("valueFrom")
        .is_some_and(|source| *source == Value::Object(Map::new()));
    let compare = |(field, stated): (&String, &Value)| {
        let stored = whole.get(field).unwrap_or(&Value::Null);
        let is_quantity = matches!(parent, "requests" | "limits" | "overhead")
            || matches!(field.as_str(), "sizeLimit" | "divisor");
        let is_same_quantity = || {
            let stored = Quantity::from_json(stored);
            stored.is_some() && stored == Quantity::from_json(stated)
        };
        // A manifest's null is stored as an empty text, where the key is new.
        let is_blank = |value: &Value| value.is_null() || value == "";
        let is_default = |value| is_implied(whole, parent, field, value);
        if field == LEFT_OUT || (field == "value" && is_left_out) {
            Rolls::Maybe
        } else if (is_quantity && is_same_quantity())
            || (whole.contains_key(field) && is_blank(stored) && is_blank(stated))
            || (is_default(stated) && is_default(stored))
        {
            Rolls::No
        } else if stored.is_null() && whole.contains_key(LEFT_OUT) {
            Rolls::Maybe
        } else {
            lacks(stored, stated, field)
        }
    };
    part.iter().map(compare).max().unwrap_or(Rolls::No)
}
