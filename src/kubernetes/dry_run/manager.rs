//! Who last applied an object.

use serde_json::Value;

/// The field manager of the most fields, if that applies on the server side. Only an apply under its name removes
/// the fields that a manifest no longer has.
pub fn applier_of(metadata: &Value) -> Option<&str> {
    let entries = metadata["managedFields"].as_array()?.iter();
    let of_object = entries.filter(|entry| entry["subresource"].is_null());
    let main = of_object.max_by_key(|entry| entry["fieldsV1"].to_string().len())?;
    main["manager"]
        .as_str()
        .filter(|_| main["operation"] == "Apply")
}
