//! How much of a user's text a message may quote. Messages end up in CI logs and tickets, so never a Secret's.

use crate::model::Source;
use regex::Regex;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether a text may hold a Secret. A reference to one, such as `secretKeyRef`, does not count.
pub fn may_hold_secret(text: &str) -> bool {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)\b(Secret|SecretList|stringData|secretGenerator)\b"));
    SECRET.is_match(text)
}

/// Whether the line of a fault may be shown. What a broken document holds cannot be known, so it has to say that it
/// is of a kind which Keelhold reads, and show no sign of a Secret that has lost its `---` or its `kind`.
pub fn is_quotable(document: &str) -> bool {
    static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?-u)\bkind"?: *["']?(\w+)"#));
    static DATA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?-u)\bdata"? *:"#));
    let mut kinds = KIND.captures_iter(document);
    kinds.any(|kind| Source::of_kind(&kind[1]).is_some())
        && !may_hold_secret(document)
        && !DATA.is_match(document)
}

/// The part of `excerpt` around `offset` that belongs to one map. In JSON, a line can go on into the next object.
pub fn within_one_map(excerpt: &str, offset: usize) -> Range<usize> {
    let (before, after) = excerpt.split_at(offset);
    let start = before.rfind(['{', '}']).map_or(0, |brace| brace + 1);
    let mut braces = after.match_indices(['{', '}']).filter(|(at, _)| *at > 0);
    start..offset + braces.next().map_or(after.len(), |(at, _)| at)
}

/// One line of what helm or kustomize said, without the parts in which they repeat their input.
pub fn without_input(complaint: &str) -> Cow<'_, str> {
    static REPEATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)
            (with\ config:|cannot\ decode\ !!\w+|cannot\ unmarshal\ !!\w+)\ `.*`
            | (unknown\ anchor)\ '.*?'
            | (literal\ sources|invalid\ map\ key|patch\ from\ \[patch|env\ source\ files:\ \[.*?\]).*",
        )
    });
    REPEATED.replace_all(complaint, "$1$2$3 ...")
}

/// A text without the users and passwords of its URLs.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]*@"));
    CREDENTIALS.replace_all(text, "://")
}
