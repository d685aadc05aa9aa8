//! Reduces a container's command line and environment to what Keelhold reads, and to what can be no credential.

use crate::analysis::{self, SCRIPT_SEPARATORS, Vocabulary};
use crate::model::{Container, Glob};
use crate::store::left_out::{Excerpt, LEFT_OUT};
use regex::Regex;
use serde_json::Value;
use std::collections::HashSet;

const QUOTES: [char; 2] = ['"', '\''];
const LONGEST_NAME: usize = 253;

/// Reads a command line from left to right.
struct Reader<'a> {
    vocabulary: &'a Vocabulary<'a>,
    is_script: bool,
    /// The names in the container's `env`.
    defined: HashSet<&'a str>,
    /// The variables that give a value which is read.
    needed: HashSet<String>,
    /// The last word was a flag whose value is read, and had none.
    awaits_value: bool,
}

/// The container, with the rest of `command`, `args` and each `env` value left out.
pub fn reduce(container: &Value, vocabulary: &Vocabulary) -> Value {
    let items = |field: &str| container[field].as_array().into_iter().flatten();
    let words = |field| items(field).map(|word| word.as_str().unwrap_or(LEFT_OUT));
    let mut summary = Container::default();
    summary.command = words("command").collect();
    summary.args = words("args").collect();
    let mut reader = Reader {
        vocabulary,
        is_script: analysis::is_shell_wrapper(&summary),
        defined: items("env")
            .filter_map(|variable| variable["name"].as_str())
            .collect(),
        needed: HashSet::new(),
        awaits_value: false,
    };
    let mut reduced = container.clone();
    let mut position = 0;
    for field in ["command", "args"] {
        if container[field].is_null() {
            continue;
        }
        let mut kept = Vec::new();
        for word in words(field) {
            kept.push(reader.word(word, position));
            position += 1;
        }
        reduced[field] = kept.into();
    }
    let variables = reduced.get_mut("env").and_then(Value::as_array_mut);
    for variable in variables.into_iter().flatten() {
        if !reader.keeps_value_of(variable) {
            variable["value"] = LEFT_OUT.into();
        }
    }
    reduced
}

/// What a snapshot holds only if a profile asked for it when the snapshot was taken.
pub fn terms(vocabulary: &Vocabulary) -> Vec<String> {
    let patterns = vocabulary.patterns.iter().chain(&vocabulary.programs);
    let switches = vocabulary.switches.iter();
    let unusual = switches.filter(|switch| !is_long_flag(switch));
    let named = unusual
        .chain(&vocabulary.settings)
        .chain(&vocabulary.variables);
    patterns
        .map(ToString::to_string)
        .chain(named.map(ToString::to_string))
        .collect()
}

impl Reader<'_> {
    fn word(&mut self, word: &str, position: usize) -> String {
        let mut excerpt = Excerpt::of(word);
        if word.starts_with('-') {
            excerpt.keep(0..1);
        }
        if position < analysis::WORDS_BEFORE_SHELL {
            let ending = analysis::shell_ending(word).map_or(0, str::len);
            excerpt.keep(word.len() - ending..word.len());
        }
        if position == 0 {
            let start = word.rfind('/').map_or(0, |slash| slash + 1);
            if keep_matches(&mut excerpt, &self.vocabulary.programs, word, start) {
                excerpt.keep(start.saturating_sub(1)..start);
            }
        }
        keep_matches(&mut excerpt, &self.vocabulary.patterns, word, 0);
        let most_pieces = if self.is_script { usize::MAX } else { 1 };
        let mut start: usize = 0;
        for piece in word.splitn(most_pieces, SCRIPT_SEPARATORS) {
            let end = start + piece.len();
            let patterns = &self.vocabulary.patterns;
            let is_matched = keep_matches(&mut excerpt, patterns, &word[..end], start);
            let kept = self.kept_length(piece);
            excerpt.keep(start..start + kept);
            if is_matched || kept > 0 {
                // The separators on either side, so that it stays a word of its own.
                excerpt.keep(start.saturating_sub(1)..start);
                excerpt.keep(end..word.len().min(end + 1));
            }
            start = end + 1;
        }
        excerpt.finish()
    }

    /// How much of the start of a word is kept.
    fn kept_length(&mut self, quoted: &str) -> usize {
        let word = quoted.trim_matches(QUOTES);
        let is_value = std::mem::take(&mut self.awaits_value);
        let Some((name, value)) = analysis::split_flag(word) else {
            let is_kept = is_value && self.keeps_value(word, true);
            return if is_kept { quoted.len() } else { 0 };
        };
        let flag = word.split('=').next().unwrap_or_default();
        if word == "--" || self.vocabulary.switches.contains(&word) {
            return quoted.len();
        }
        let is_named = is_long_flag(flag)
            || flag.len() == "-v".len()
            || (is_name(name) && self.vocabulary.reads_flag(name));
        if !is_named {
            return 0;
        }
        let is_read = self.vocabulary.reads_value_of_flag(name);
        match value {
            None => self.awaits_value = is_read,
            Some(value) if self.keeps_value(value.trim_matches(QUOTES), is_read) => {}
            Some(_) => return quoted.find('=').map_or(0, |sign| sign + 1),
        }
        quoted.len()
    }

    fn keeps_value(&mut self, value: &str, is_read: bool) -> bool {
        let variable = value
            .strip_prefix("$(")
            .and_then(|rest| rest.strip_suffix(')'));
        match variable.filter(|name| self.defined.contains(name)) {
            Some(name) => {
                self.needed.extend(is_read.then(|| name.to_string()));
                true
            }
            None => is_too_simple_to_hide(value) || (is_read && is_names_or_features(value)),
        }
    }

    fn keeps_value_of(&self, variable: &Value) -> bool {
        let name = variable["name"].as_str().unwrap_or_default();
        let is_read = self.needed.contains(name) || self.vocabulary.reads_value_of_variable(name);
        match &variable["value"] {
            Value::String(value) => is_too_simple_to_hide(value) || (is_read && is_name(value)),
            other => other.is_null(),
        }
    }
}

/// Keeps, of `text` from `start` on, what the matching patterns spell out, and not what their stars stand for.
fn keep_matches(excerpt: &mut Excerpt, patterns: &[&Glob], text: &str, start: usize) -> bool {
    let text = &text[start..];
    let mut is_matched = false;
    for pattern in patterns.iter().filter(|pattern| pattern.matches(text)) {
        let groups = regex::escape(&pattern.to_string())
            .replace(r"\?", ".")
            .replace(r"\*", ").*?(");
        let regex = Regex::new(&format!("(?s)^({groups})$")).ok();
        let captures = regex.and_then(|regex| regex.captures(text));
        for spelt in captures.iter().flat_map(|all| all.iter().skip(1).flatten()) {
            excerpt.keep(start + spelt.start()..start + spelt.end());
        }
        is_matched = true;
    }
    is_matched
}

/// Such as `--leader-elect`. One dash is not enough, since `-phunter2` is a flag and a password.
fn is_long_flag(word: &str) -> bool {
    word.strip_prefix("--").is_some_and(|name| {
        is_name(name) && !name.contains(|letter: char| letter.is_ascii_uppercase())
    })
}

fn is_name(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
    text.len() <= LONGEST_NAME
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(is_allowed)
}

/// Such as `kube-system`, `1s` or `Topology=true,Capacity=false`.
fn is_names_or_features(value: &str) -> bool {
    value.split(',').all(|item| match item.split_once('=') {
        Some((feature, state)) => is_name(feature.trim()) && analysis::parse_bool(state).is_some(),
        None => is_name(item),
    })
}

/// Nothing, true or false, or a number of one or two digits, which may be a time.
fn is_too_simple_to_hide(value: &str) -> bool {
    let unit = value.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_small = matches!(value.len() - unit.len(), 1 | 2);
    value.is_empty()
        || analysis::parse_bool(value).is_some()
        || (is_small && matches!(unit, "" | "ms" | "s" | "m" | "h"))
}
