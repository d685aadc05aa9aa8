//! Whether a manifest differs from what the API server has stored, with its defaults filled in.

use crate::model::{Quantity, keys};
use crate::store::left_out::{LEFT_OUT, may_be};
use serde_json::{Map, Value};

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
    let before = &last_applied.unwrap_or(live)["spec"]["template"];
    let added = lacks(&live["spec"]["template"], template, "");
    added.max(lacks(template, before, ""))
}

pub fn differs(stated: &Value, live: &Value) -> Rolls {
    lacks(live, stated, "").max(lacks(stated, live, ""))
}

/// Whether `whole` lacks something that `part` states. `field` is the name that both are under.
fn lacks(whole: &Value, part: &Value, field: &str) -> Rolls {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => lacks_field(whole, part, field),
        (Value::Array(whole), Value::Array(part)) if whole.len() == part.len() => {
            let items = whole.iter().zip(part);
            items
                .map(|(whole, part)| lacks(whole, part, field))
                .max()
                .unwrap_or(Rolls::No)
        }
        (Value::String(saved), Value::String(text))
        | (Value::String(text), Value::String(saved))
            if saved.contains(LEFT_OUT) && may_be(saved, text) =>
        {
            Rolls::Maybe
        }
        _ if whole == part || part.is_null() => Rolls::No,
        (Value::Null, _) if is_default(field, part) => Rolls::No,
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
        let is_quantity = matches!(parent, "requests" | "limits") || field == "sizeLimit";
        let may_be_left_out = stored.is_null() && !stated.is_null() && whole.contains_key(LEFT_OUT);
        if field == LEFT_OUT || may_be_left_out || (field == "value" && is_left_out) {
            Rolls::Maybe
        } else if is_quantity && Quantity::from_json(stored) == Quantity::from_json(stated) {
            Rolls::No
        } else {
            lacks(stored, stated, field)
        }
    };
    part.iter().map(compare).max().unwrap_or(Rolls::No)
}

/// Whether leaving the field out comes to the same.
fn is_default(field: &str, value: &Value) -> bool {
    // The API server derives these from other fields, or kubectl sets them.
    if matches!(
        field,
        "imagePullPolicy"
            | "serviceAccount"
            | "status"
            | "kind"
            | "apiVersion"
            | keys::RESTARTED_AT
    ) {
        return true;
    }
    match value {
        Value::Object(fields) => fields.iter().all(|(field, value)| is_default(field, value)),
        _ => has_default_value(field, value),
    }
}

/// Whether the value is the very one that a field has if it is left out.
pub fn has_default_value(field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => {
            // For these an explicit `false` is not what absence means.
            let is_tristate = matches!(
                field,
                "allowPrivilegeEscalation" | "automountServiceAccountToken" | "enableServiceLinks"
            );
            !is_set && !is_tristate
        }
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields
            .iter()
            .all(|(field, value)| has_default_value(field, value)),
        Value::Number(number) => {
            let default = match field {
                "terminationGracePeriodSeconds" => 30,
                "timeoutSeconds" | "successThreshold" => 1,
                "periodSeconds" => 10,
                "failureThreshold" => 3,
                "defaultMode" => 0o644,
                "expirationSeconds" => 3600,
                "initialDelaySeconds" | "hostPort" => 0,
                _ => return false,
            };
            number.as_i64() == Some(default)
        }
        Value::String(text) => {
            let default = match field {
                "dnsPolicy" => "ClusterFirst",
                "restartPolicy" => "Always",
                "schedulerName" => "default-scheduler",
                "terminationMessagePath" => "/dev/termination-log",
                "terminationMessagePolicy" => "File",
                "protocol" => "TCP",
                "scheme" => "HTTP",
                "path" => "/",
                "divisor" => "0",
                "volumeMode" => "Filesystem",
                _ => "",
            };
            text.is_empty() || text == default
        }
    }
}
