//! The patterns by which Flux and Argo CD pick files.

use anyhow::{Context, Result};
use regex::Regex;

/// `*` stays within one step of a path, and `**` does not.
pub fn by_steps(pattern: &str) -> Result<Regex> {
    compile(pattern, "[^/]")
}

/// `*` matches slashes too.
pub fn across_steps(pattern: &str) -> Result<Regex> {
    compile(pattern, ".")
}

fn compile(pattern: &str, any_character: &str) -> Result<Regex> {
    let mut expression = String::new();
    let mut rest = pattern.trim_start_matches("./");
    let (mut open_braces, mut is_in_class) = (0_usize, false);
    while let Some(character) = rest.chars().next() {
        let (length, meaning) = match character {
            '*' if rest.starts_with("**/") => (3, "(?:.*/)?".into()),
            '*' if rest.starts_with("**") => (2, ".*".into()),
            '*' => (1, format!("{any_character}*")),
            '?' => (1, any_character.into()),
            '[' if rest.starts_with("[!") || rest.starts_with("[^") => (2, "[^".into()),
            '[' | ']' => (1, character.into()),
            '-' if is_in_class => (1, "-".into()),
            '{' => (1, "(?:".into()),
            '}' => (1, ")".into()),
            ',' if open_braces > 0 => (1, "|".into()),
            _ => (character.len_utf8(), regex::escape(&character.to_string())),
        };
        match character {
            '[' | ']' => is_in_class = character == '[',
            '{' => open_braces += 1,
            '}' => open_braces = open_braces.saturating_sub(1),
            _ => {}
        }
        expression += &meaning;
        rest = &rest[length..];
    }
    Regex::new(&format!("^(?:{expression})$"))
        .ok()
        .with_context(|| format!("`{pattern}` is not a valid pattern"))
}
