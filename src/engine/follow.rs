//! What a `Follow` changes, given a probe's reply.

use crate::model::CustomObject;
use crate::policy::Follow;
use serde_json::{Value, json};

/// The JSON patch that brings the field up to date and a description of it, or why there is no single right value.
pub fn follow_patch(follow: &Follow, object: &CustomObject, reply: &Value) -> Result<Option<(Value, String)>, String> {
    let Some(current) = object.field(&follow.field).filter(|value| *value != "" && !object.meta.is_terminating()) else {
        return Ok(None);
    };
    let candidates = follow.candidates.evaluate(&[("object", &object.json), ("reply", reply)])?;
    let wanted = match candidates.as_array().map(Vec::as_slice) {
        Some([wanted]) if !wanted.is_null() => wanted,
        Some(candidates) => return Err(format!("{} values fit {}, not exactly one", candidates.len(), follow.field)),
        None => return Err("candidates is not a list".into()),
    };
    let path: String = follow.field.split('.').map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
    // The reply may be about an older version of the object.
    let patch = json!([
        {"op": "test", "path": "/metadata/resourceVersion", "value": object.meta.resource_version},
        {"op": "replace", "path": path, "value": wanted},
    ]);
    Ok((wanted != current).then(|| (patch, format!("changed {} from {current} to {wanted}", follow.field))))
}
