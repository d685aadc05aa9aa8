//! Reduces a webhook's condition to its code and to the texts that can be no credential.

use crate::store::left_out::LEFT_OUT;
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

const QUOTES: [char; 2] = ['"', '\''];

fn built_in(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is valid")
}

static COMMENT_OR_LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?xs)
          //[^\n]*
        | \b(?i:r|br|rb) ( '''.*?''' | """.*?""" | '[^']*' | "[^"]*" )  # raw
        | '''(\\.|[^\\])*?''' | """(\\.|[^\\])*?"""
        | '(\\.|[^\\'])*' | "(\\.|[^\\"])*"
        | ['"].*  # never closed
        "#,
    )
});

/// The code before a literal that is the key of a label or an annotation, or that is compared with one of Kubernetes'
/// names. Earlier literals in it are empty.
static BEFORE_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?x)
          \b(labels|annotations) \[\?? \s*$
        | \b( namespace | kind | apiVersion | group | version | resource | subResource | operation
            | serviceAccountName | priorityClassName | labels (\.\??\w+ | \[\??''\]) )
          (\.orValue\(''\))?
          \s* ( == | != | in\s*\[(\s*''\s*,)* | \.(startsWith|endsWith|contains|matches)\( ) \s*$
        ",
    )
});

static AFTER_A_KEY: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^\s*in\s+[\w.?]+[.?](labels|annotations)\b"));

/// A separator, a switch, or one of Kubernetes' own users and groups, which include those of service accounts.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| built_in("^([[:punct:]]?|true|false|system:[a-z0-9:.-]*)$"));

/// `names` are in the snapshot anyway. What is left out leaves a mark that is not CEL, so the rest cannot be evaluated.
pub fn reduce(expression: &str, names: &HashSet<String>) -> String {
    let mut saved = String::new();
    let mut code = String::new();
    let mut end = 0;
    for found in COMMENT_OR_LITERAL.find_iter(expression) {
        saved += &expression[end..found.start()];
        code += &expression[end..found.start()];
        end = found.end();
        if found.as_str().starts_with("//") {
            continue;
        }
        let text = found.as_str().trim_matches(QUOTES);
        let is_kept = HARMLESS.is_match(text)
            || names.contains(text.trim_end_matches('-'))
            || BEFORE_A_NAME.is_match(&code)
            || AFTER_A_KEY.is_match(&expression[end..]);
        saved += if is_kept { found.as_str() } else { LEFT_OUT };
        code += "''";
    }
    saved + &expression[end..]
}
