//! Reads ConfigMaps and Secrets, and keeps what Secrets hold out of all that is printed.

use super::job::Job;
use super::object::{Object, entries, scalar, texts_in};
use crate::manifests::quoting::pattern;
use crate::manifests::render::RenderError;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// What stands for a value that is not known. Most charts take it wherever they need a text.
pub const UNKNOWN: &str = "unknown";
/// A shorter text is too likely to be a part of an ordinary word.
const SHORTEST_HIDDEN: usize = 6;
const SOPS_MARK: &str = "ENC[AES256_GCM,";

/// The keys of a ConfigMap or a Secret, each with its text unless that is encrypted.
pub fn data_of(object: &Object) -> BTreeMap<&str, Option<String>> {
    let decode = |text: String| match object.kind() {
        "Secret" => String::from_utf8(STANDARD.decode(text.split_whitespace().join("")).ok()?).ok(),
        _ => Some(text),
    };
    let data =
        entries(&object.json["data"]).map(|(key, value)| (key, scalar(value).and_then(decode)));
    let plain = entries(&object.json["stringData"]).map(|(key, value)| (key, scalar(value)));
    let all = data.chain(plain);
    all.map(|(key, text)| (key.as_str(), text.filter(|text| !is_encrypted(text))))
        .collect()
}

pub fn is_encrypted(text: &str) -> bool {
    text.contains(SOPS_MARK)
}

impl Job<'_> {
    pub fn keep_secret(&mut self, value: &Value) {
        self.log.holds_secret = true;
        let texts = texts_in(value)
            .into_iter()
            .map(str::trim)
            .filter(|text| text.len() >= SHORTEST_HIDDEN);
        self.log.secrets.extend(texts.map(String::from));
    }

    /// A template can print a value in any form, so of a complaint only the names of templates are safe.
    pub fn discreet(&self, error: RenderError) -> anyhow::Error {
        static TEMPLATE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[\w/-]+/templates/[\w/.-]+:\d+"));
        match error {
            RenderError::Refused { program, complaint } if self.log.holds_secret => {
                let place = TEMPLATE
                    .find(&complaint)
                    .map(|place| format!(" at {}", place.as_str()));
                let place = place.unwrap_or_default();
                anyhow::anyhow!(
                    "{program} cannot render it{place}, and its message may quote a Secret"
                )
            }
            error => error.into(),
        }
    }
}

/// The texts that came from Secrets, the longest first.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of<'a>(texts: impl Iterator<Item = &'a String>) -> Self {
        Self(
            texts
                .unique()
                .sorted_by_key(|text| std::cmp::Reverse(text.len()))
                .cloned()
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.hide_in_markup(text, |secret| secret.into())
    }

    /// `escape` gives a text as the markup has it.
    pub fn hide_in_markup(&self, markup: &str, escape: fn(&str) -> String) -> String {
        self.0.iter().fold(markup.into(), |markup: String, secret| {
            markup.replace(&escape(secret), "***")
        })
    }

    /// Only in its texts, so that keys and numbers stay as they are.
    pub fn hide_in_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.hide_in(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.hide_in_json(field)),
            _ => {}
        }
    }
}
