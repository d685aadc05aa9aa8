//! Finds the fields of a pod's spec that are not modelled, by the table in `pod_fields.yaml`.

use crate::model::Name;
use crate::store::left_out::LEFT_OUT;
use crate::yaml;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

pub static POD_FIELDS: LazyLock<PodFields> = LazyLock::new(|| {
    const TEXT: &str = include_str!("pod_fields.yaml");
    let root = yaml::root_in(TEXT, 0..TEXT.len());
    let table = root.and_then(|root| serde_json::from_value(root.to_value()).ok());
    table.expect("the built-in table of a pod's fields is valid")
});

#[derive(Deserialize)]
pub struct PodFields {
    pub spec: HashMap<Name, FieldVerdict>,
    pub container: HashMap<Name, FieldVerdict>,
    pub volume: HashMap<Name, FieldVerdict>,
    pub projection: HashMap<Name, FieldVerdict>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum FieldVerdict {
    Understood {
        #[serde(rename = "modelled", alias = "harmless")]
        _how_or_why: String,
    },
    Unknown {
        unknown: String,
        /// A value that is as good as none.
        unless: Option<String>,
    },
}

/// A field that a pod states, and that could decide its outcome.
pub struct UnmodelledField {
    /// The JSON pointer, within the spec, of the object that has it.
    pub parent: String,
    pub field: Name,
    pub cause: String,
}

type Fields<'a> = BTreeMap<Name, &'a RawValue>;

/// The objects in a list. What is of another form is some other reader's to refuse.
fn items<'a>(
    fields: &Fields<'a>,
    list: &str,
) -> impl Iterator<Item = (usize, Fields<'a>)> + use<'a> {
    let items = fields
        .get(list)
        .and_then(|list| serde_json::from_str::<Vec<Fields>>(list.get()).ok());
    items.unwrap_or_default().into_iter().enumerate()
}

fn cause(verdict: Option<&FieldVerdict>, field: &str, value: &str) -> Option<String> {
    if matches!(value, "null" | "[]" | "\"\"") || field == LEFT_OUT {
        return None;
    }
    let value = value.trim_matches('"');
    match verdict {
        Some(FieldVerdict::Understood { .. }) => None,
        Some(FieldVerdict::Unknown { unknown, unless }) => {
            (unless.as_deref() != Some(value)).then(|| unknown.replace("{}", value))
        }
        None => Some(format!(
            "its pod has the field {field}, which Keelhold does not know"
        )),
    }
}

pub fn unmodelled_fields(spec: &str) -> Vec<UnmodelledField> {
    let mut found = Vec::new();
    let mut look = |fields: &Fields, table: &HashMap<_, _>, parent: std::fmt::Arguments| {
        found.extend(fields.iter().filter_map(|(field, value)| {
            Some(UnmodelledField {
                cause: cause(table.get(field), field, value.get())?,
                parent: parent.to_string(),
                field: field.clone(),
            })
        }));
    };
    let spec: Fields = serde_json::from_str(spec).unwrap_or_default();
    look(&spec, &POD_FIELDS.spec, format_args!(""));
    for list in ["initContainers", "containers"] {
        for (index, container) in items(&spec, list) {
            let parent = format_args!("/{list}/{index}");
            look(&container, &POD_FIELDS.container, parent);
        }
    }
    for (index, volume) in items(&spec, "volumes") {
        look(
            &volume,
            &POD_FIELDS.volume,
            format_args!("/volumes/{index}"),
        );
        let projected = volume.get("projected");
        let projected = projected.and_then(|json| serde_json::from_str(json.get()).ok());
        for (position, source) in items(&projected.unwrap_or_default(), "sources") {
            let parent = format_args!("/volumes/{index}/projected/sources/{position}");
            look(&source, &POD_FIELDS.projection, parent);
        }
    }
    found
}
