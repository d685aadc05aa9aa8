//! Name patterns with `*` and `?`.

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

/// Text in which * and ? are wildcards.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String", rename = "Pattern")]
#[schemars(with = "String")]
pub struct Glob {
    pattern: WildMatch,
    /// The text after the last wildcard, which rules most names out cheaply.
    ending: String,
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        let ending = pattern.rsplit(['*', '?']).next().unwrap_or_default();
        Self {
            pattern: WildMatch::new(&pattern),
            ending: ending.into(),
        }
    }
}

impl Glob {
    /// A text that it matches.
    pub fn example(&self) -> String {
        self.to_string().replace('*', "any")
    }

    pub fn matches(&self, text: &str) -> bool {
        text.ends_with(&self.ending) && self.pattern.matches(text)
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.pattern.fmt(f)
    }
}

pub fn any_matches(patterns: &[Glob], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}
