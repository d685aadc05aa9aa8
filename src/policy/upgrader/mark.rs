//! A label or an annotation that an upgrader goes by.

use crate::model::{Labels, is_known_annotation};
use crate::policy::fault::Faults;
use schemars::JsonSchema;
use serde::Deserialize;
use std::fmt;

/// `KEY`, `KEY=VALUE`, or `PREFIX*` for any key that starts so.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
pub struct Mark(String);

impl Mark {
    pub fn key(&self) -> &str {
        self.0.split_once('=').map_or(&self.0, |(key, _)| key)
    }

    pub fn is_in(&self, entries: &Labels) -> bool {
        match self.0.split_once('=') {
            Some((key, value)) => entries.get(key) == Some(value),
            None if let Some(prefix) = self.0.strip_suffix('*') => {
                entries.iter().any(|(key, _)| key.starts_with(prefix))
            }
            None => entries.get(&self.0).is_some(),
        }
    }

    /// Other annotations are dropped when an object is read, so this one would never be found.
    pub(super) fn check_annotation(&self, path: &str, faults: &mut Faults) {
        if !is_known_annotation(self.key()) {
            let message = format!(
                "Keelhold does not read the annotation {}; it reads those in policies/upgrader-annotations.txt",
                self.key()
            );
            faults.add(path, message);
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
