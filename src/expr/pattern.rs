//! The patterns of `matches`. Each is compiled once, when it is first used, and to a limited size.

use super::ParseError;
use regex::{Regex, RegexBuilder};
use std::sync::OnceLock;

pub const MAX_PATTERN: usize = 100;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const MAX_CACHE_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl Pattern {
    /// Without counted repetition, a pattern's length bounds the work that it does for each byte of text.
    pub fn new(source: &str) -> Result<Self, ParseError> {
        if source.len() > MAX_PATTERN || source.contains('{') {
            return Err(ParseError::CostlyPattern);
        }
        Ok(Self {
            source: source.into(),
            compiled: OnceLock::new(),
        })
    }

    /// The most that a search of `text` can cost, in the meter's units.
    pub fn cost(&self, text: &str) -> i64 {
        let steps = self.source.len().saturating_mul(text.len());
        i64::try_from(1 + steps / 32).unwrap_or(i64::MAX)
    }

    pub fn is_match(&self, text: &str) -> Result<bool, &regex::Error> {
        let compiled = self.compiled.get_or_init(|| {
            RegexBuilder::new(&self.source)
                .size_limit(MAX_COMPILED_BYTES)
                .dfa_size_limit(MAX_CACHE_BYTES)
                .build()
        });
        Ok(compiled.as_ref()?.is_match(text))
    }
}
