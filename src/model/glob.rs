//! Name patterns with `*` and `?`.

use super::Name;
use serde::Deserialize;
use std::borrow::Cow;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Glob {
    pattern: wildmatch::WildMatch,
    /// The text before the first wildcard and after the last, which rules most names out cheaply.
    prefix: Name,
    suffix: Name,
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        let literal = |part: Option<&str>| part.unwrap_or_default().into();
        let parts = || pattern.split(['*', '?']);
        Self {
            pattern: wildmatch::WildMatch::new(&pattern),
            prefix: literal(parts().next()),
            suffix: literal(parts().next_back()),
        }
    }
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        text.starts_with(self.prefix.as_str())
            && text.ends_with(self.suffix.as_str())
            && self.pattern.matches(text)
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

impl schemars::JsonSchema for Glob {
    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "description": "Text in which * and ? are wildcards."})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_name() {
        for (pattern, inside, outside) in [
            ("team", "team", "team-team"),
            ("team-*", "team-", "my-team-a"),
            ("*/ceph", "rook/ceph", "rook/ceph-csi"),
            ("a*a", "aa", "a"),
            ("*-?-*", "mon-é-1", "mon-ab-1"),
            ("", "", "a"),
        ] {
            let glob = Glob::from(pattern.to_string());
            assert!(glob.matches(inside) && !glob.matches(outside), "{pattern}");
        }
    }
}
