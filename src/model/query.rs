//! Reads a label selector as `kubectl -l` takes it.

use super::selector::Requirement;
use super::{Operator, Selector, Strings};

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a label selector; write key=value, key!=value, key, !key or key in (a,b)")]
pub struct QueryError(String);

impl Selector {
    pub fn from_query(query: &str) -> Result<Self, QueryError> {
        let mut is_in_set = false;
        let is_separator = |character| {
            match character {
                '(' => is_in_set = true,
                ')' => is_in_set = false,
                _ => {}
            }
            character == ',' && !is_in_set
        };
        let mut selector = Self::default();
        if query.trim().is_empty() {
            return Ok(selector);
        }
        for term in query.split(is_separator) {
            let requirement = requirement(term.trim()).ok_or_else(|| QueryError(term.into()))?;
            selector.match_expressions.push(requirement);
        }
        Ok(selector)
    }
}

fn is_word(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character))
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, listed) = if let Some((head, set)) = term.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(' ')?;
        let operator = match word {
            "in" => Operator::In,
            "notin" => Operator::NotIn,
            _ => return None,
        };
        (key, operator, Some(set.strip_suffix(')')?))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, Some(value))
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Operator::In, Some(value))
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, None)
    } else {
        (term, Operator::Exists, None)
    };
    let values: Strings = listed
        .into_iter()
        .flat_map(|listed| listed.split(','))
        .map(str::trim)
        .collect();
    let key = key.trim();
    let is_valid = !key.is_empty() && is_word(key) && values.iter().all(is_word);
    is_valid.then(|| Requirement {
        key: key.into(),
        operator,
        values,
    })
}
