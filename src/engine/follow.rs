//! What a `Follow` changes, given a probe's reply.

use crate::model::CustomObject;
use crate::policy::Follow;
use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

pub struct FollowPatch {
    /// A JSON patch.
    pub operations: Value,
    /// Such as `changed spec.svm from "a" to "b"`.
    pub description: String,
}

/// The patch that brings the field up to date. There is none if it is, or if the object does not set it.
/// The error says why there is no single right value.
pub fn follow_patch(
    follow: &Follow,
    object: &CustomObject,
    reply: &Value,
) -> Result<Option<FollowPatch>, String> {
    let field = &follow.field;
    let Some(current) = object.field(field) else {
        return Ok(None);
    };
    if current == "" || object.meta.is_terminating() {
        return Ok(None);
    }
    let candidates = follow
        .candidates
        .evaluate(&[("object", &object.json), ("reply", reply)])
        .map_err(|why| why.to_string())?;
    let candidates = candidates.as_array().ok_or("candidates is not a list")?;
    let wanted = match candidates.as_slice() {
        [wanted] if !wanted.is_null() => wanted,
        all => return Err(format!("{} values fit {field}, not exactly one", all.len())),
    };
    if wanted == current {
        return Ok(None);
    }
    let operations = json!([
        // The reply may be about an older version of the object.
        {"op": "test", "path": "/metadata/resourceVersion", "value": object.meta.resource_version},
        {"op": "replace", "path": PointerBuf::from_tokens(field.split('.')), "value": wanted},
    ]);
    let description = format!("changed {field} from {current} to {wanted}");
    Ok(Some(FollowPatch {
        operations,
        description,
    }))
}
