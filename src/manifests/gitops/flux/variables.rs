//! Flux's substitution of `${NAME}`, with those of the shell's forms that it knows.

use crate::manifests::gitops::secrets::UNKNOWN;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use wildmatch::WildMatch;

/// A default may hold another variable.
const DEEPEST_NESTING: usize = 8;
/// Each Kustomization of a chain could multiply the length of a variable.
const LARGEST_OBJECT: usize = 8 << 20;

#[derive(Default)]
pub struct Variables {
    by_name: BTreeMap<String, Variable>,
    /// Why any variable may have a value that is not known.
    unread: Option<String>,
}

enum Variable {
    Known {
        value: String,
        is_secret: bool,
        /// Why a later source may give it another value.
        doubt: Option<String>,
    },
    Unknown {
        why: String,
    },
}

#[derive(Default)]
pub struct Substituted {
    pub text: String,
    pub doubts: BTreeSet<String>,
    /// The values from Secrets that are now in the text.
    pub secrets: BTreeSet<String>,
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &str, is_secret: bool) {
        let value = value.replace('\n', "");
        self.by_name.insert(
            name.into(),
            Variable::Known {
                value,
                is_secret,
                doubt: None,
            },
        );
    }

    pub fn set_unknown(&mut self, name: &str, why: String) {
        self.by_name.insert(name.into(), Variable::Unknown { why });
    }

    pub fn add_unread(&mut self, why: String) {
        for variable in self.by_name.values_mut() {
            if let Variable::Known { doubt, .. } = variable {
                doubt.get_or_insert_with(|| why.clone());
            }
        }
        self.unread.get_or_insert(why);
    }

    /// Flux then leaves every `${NAME}` as it is.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty() && self.unread.is_none()
    }

    pub fn substitute(&self, text: &str) -> Result<Substituted> {
        let mut result = Substituted::default();
        result.text = self.expand_all(text, 0, &mut result);
        ensure!(
            result.text.len() <= LARGEST_OBJECT,
            "its variables make an object larger than a cluster takes"
        );
        Ok(result)
    }

    fn expand_all(&self, text: &str, depth: usize, result: &mut Substituted) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let Some(inside) = after.strip_prefix('{') else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let Some(end) = closing_brace(inside)
                .filter(|_| depth < DEEPEST_NESTING && expanded.len() <= LARGEST_OBJECT)
            else {
                return expanded + "$" + after;
            };
            let expression = &inside[..end];
            let value = self.expand(expression, depth, result);
            expanded += &value.unwrap_or_else(|| format!("${{{expression}}}"));
            rest = &inside[end + 1..];
        }
        expanded + rest
    }

    /// `None` for a form that is not known.
    fn expand(&self, expression: &str, depth: usize, result: &mut Substituted) -> Option<String> {
        if let Some(name) = expression.strip_prefix('#') {
            return Some(self.value_of(name, false, result).len().to_string());
        }
        let length = expression.find(|next: char| !next.is_ascii_alphanumeric() && next != '_');
        let (name, operation) = expression.split_at(length.unwrap_or(expression.len()));
        if name.is_empty() {
            return None;
        }
        let default = [":=", ":-", ":?", ":+", "="]
            .iter()
            .find_map(|sign| operation.strip_prefix(sign));
        let value = self.value_of(name, default.is_some(), result);
        match default {
            Some(default) if value.is_empty() => Some(self.expand_all(default, depth + 1, result)),
            Some(_) => Some(value),
            None => {
                let changed = transformed(&value, &self.expand_all(operation, depth + 1, result))?;
                if result.secrets.contains(&value) {
                    result.secrets.insert(changed.clone());
                }
                Some(changed)
            }
        }
    }

    fn value_of(&self, name: &str, has_default: bool, result: &mut Substituted) -> String {
        let why = match (self.by_name.get(name), &self.unread) {
            (
                Some(Variable::Known {
                    value,
                    is_secret,
                    doubt,
                }),
                _,
            ) => {
                result
                    .doubts
                    .extend(doubt.as_ref().map(|why| format!("${{{name}}} {why}")));
                result.secrets.extend(is_secret.then(|| value.clone()));
                return value.clone();
            }
            (Some(Variable::Unknown { why }), _) | (None, Some(why)) => why,
            (None, None) => {
                result
                    .doubts
                    .extend((!has_default).then(|| format!("${{{name}}} is not defined")));
                return String::new();
            }
        };
        result.doubts.insert(format!("${{{name}}} {why}"));
        if has_default { "" } else { UNKNOWN }.into()
    }
}

fn closing_brace(inside: &str) -> Option<usize> {
    let mut open = 0;
    for (position, brace) in inside.match_indices(['{', '}']) {
        match brace {
            "{" if inside[..position].ends_with('$') => open += 1,
            "}" if open == 0 => return Some(position),
            "}" => open -= 1,
            _ => {}
        }
    }
    None
}

fn transformed(value: &str, operation: &str) -> Option<String> {
    const SIGNS: [&str; 13] = [
        "^^", ",,", "##", "%%", "//", "/#", "/%", "^", ",", "#", "%", "/", ":",
    ];
    if operation.is_empty() {
        return Some(value.into());
    }
    let sign = SIGNS.into_iter().find(|sign| operation.starts_with(sign))?;
    let argument = &operation[sign.len()..];
    let (first, rest) = value.split_at(value.ceil_char_boundary(1.min(value.len())));
    let (old, new) = argument.split_once('/').unwrap_or((argument, ""));
    let pattern = WildMatch::new(argument);
    let cuts = || (0..=value.len()).filter_map(|cut| value.split_at_checked(cut));
    let mut without_start = cuts()
        .filter(|(start, _)| pattern.matches(start))
        .map(|(_, end)| end);
    let mut without_end = cuts()
        .filter(|(_, end)| pattern.matches(end))
        .map(|(start, _)| start);
    Some(match sign {
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => first.to_uppercase() + rest,
        "," => first.to_lowercase() + rest,
        "#" => without_start.next().unwrap_or(value).into(),
        "##" => without_start.next_back().unwrap_or(value).into(),
        "%" => without_end.next_back().unwrap_or(value).into(),
        "%%" => without_end.next().unwrap_or(value).into(),
        "/" => value.replacen(old, new, 1),
        "//" => value.replacen(old, new, LARGEST_OBJECT / new.len().max(1) + 1),
        "/#" => value
            .strip_prefix(old)
            .map_or(value.into(), |end| format!("{new}{end}")),
        "/%" => value
            .strip_suffix(old)
            .map_or(value.into(), |start| format!("{start}{new}")),
        _ => substring(value, argument)?,
    })
}

/// `argument` is `START` or `START:LENGTH`.
fn substring(value: &str, argument: &str) -> Option<String> {
    let (start, length) = match argument.split_once(':') {
        Some((start, length)) => (start, length.trim().parse().ok()?),
        None => (argument, usize::MAX),
    };
    let start = match start.trim().parse::<isize>().ok()? {
        from_end @ ..0 => value.chars().count().saturating_add_signed(from_end),
        from_start => from_start.unsigned_abs(),
    };
    Some(value.chars().skip(start).take(length).collect())
}
