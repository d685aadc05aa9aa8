//! The mock's answers to dry runs, and to the access reviews that come before them.

use super::store::Key;
use super::{Call, MockApi, Shared};
use serde_json::{Value, json};

/// An HTTP status and its message.
pub type Refusal = (u16, String);
pub type Admission = Box<dyn Fn(&Call, &mut Value) -> Result<(), Refusal> + Send>;

impl MockApi {
    /// From now on this changes or refuses the object of each dry run.
    pub fn admit(
        &self,
        admission: impl Fn(&Call, &mut Value) -> Result<(), Refusal> + Send + 'static,
    ) {
        *self.shared.admission.lock().unwrap() = Some(Box::new(admission));
    }

    /// From now on access reviews allow only these namespaces.
    pub fn permit_only(&self, namespaces: &[&str]) {
        let namespaces = namespaces.iter().map(|name| name.to_string());
        *self.shared.writable.lock().unwrap() = Some(namespaces.collect());
    }
}

impl Shared {
    pub(super) fn review_access(&self, body: &[u8]) -> Value {
        let mut review: Value = serde_json::from_slice(body).unwrap();
        let namespace = &review["spec"]["resourceAttributes"]["namespace"];
        let writable = self.writable.lock().unwrap();
        let is_allowed =
            (writable.as_ref()).is_none_or(|names| names.iter().any(|name| namespace == name));
        review["status"] = json!({"allowed": is_allowed});
        review
    }

    /// An apply is merged into the stored object, and removes nothing.
    pub(super) fn dry_run(&self, call: &Call, mut key: Key, body: &[u8]) -> Result<Value, Refusal> {
        let mut object: Value = serde_json::from_slice(body).unwrap();
        key.name = object["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .into();
        let stored = self.store.lock().unwrap().get(&key);
        match (call.verb, stored) {
            ("create", Some(_)) => return Err((409, format!("{} already exists", key.name))),
            ("patch", Some(mut stored)) => {
                json_patch::merge(&mut stored, &object);
                object = stored;
            }
            _ => {}
        }
        if let Some(admission) = &*self.admission.lock().unwrap() {
            admission(call, &mut object)?;
        }
        Ok(object)
    }
}
