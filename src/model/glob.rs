//! Name patterns with `*` and `?`.

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

/// Text in which * and ? are wildcards.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String", rename = "Pattern")]
pub struct Glob(#[schemars(with = "String")] WildMatch);

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        Self(WildMatch::new(&pattern))
    }
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

pub fn any_matches(patterns: &[Glob], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}
