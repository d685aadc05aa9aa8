//! The JSON Schema of policy files, for editors.

use super::document::API_VERSION;
use super::{Follow, Gate, ManagedResource, Policy, Probe, Upgrader};
use crate::model::Profile;
use serde_json::{Value, json};

pub fn json_schema() -> Value {
    let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let specs = [
        ("Policy", generator.subschema_for::<Policy>()),
        ("ControllerProfile", generator.subschema_for::<Profile>()),
        (
            "ManagedResource",
            generator.subschema_for::<ManagedResource>(),
        ),
        ("Gate", generator.subschema_for::<Gate>()),
        ("Probe", generator.subschema_for::<Probe>()),
        ("Follow", generator.subschema_for::<Follow>()),
        ("Upgrader", generator.subschema_for::<Upgrader>()),
    ];
    let kinds: Vec<&str> = specs.iter().map(|(kind, _)| *kind).collect();
    let cases = specs
        .iter()
        .map(|(kind, spec)| json!({"if": {"properties": {"kind": {"const": kind}}}, "then": {"properties": {"spec": spec}}}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Keelhold policy document",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"enum": kinds},
            "metadata": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
            "spec": {"type": "object"},
        },
        "allOf": cases.collect::<Vec<_>>(),
        "definitions": generator.take_definitions(true),
    })
}
