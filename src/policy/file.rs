//! A policy file's text, from a file's bytes or from a ConfigMap, and an error at one of its lines.

use crate::yaml;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use serde_json::Value;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyFile {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoadError {
    pub file: String,
    /// Zero for the file as a whole.
    pub line: usize,
    pub message: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}: {}", self.file, self.message),
            line => write!(f, "{}:{line}: {}", self.file, self.message),
        }
    }
}

/// Why some files do not load. It holds at least one error, and shows the first ten.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.iter().take(10).join("\n"))]
pub struct LoadErrors(pub Vec<LoadError>);

impl PolicyFile {
    /// A file from its bytes, in any encoding that manifests may have.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, LoadError> {
        match yaml::decode(bytes) {
            Ok((text, _)) => Ok(Self { name, text }),
            Err(error) => Err(LoadError {
                file: name,
                line: error.line,
                message: error.to_string(),
            }),
        }
    }

    /// The files of a ConfigMap. kubectl stores a file that is not UTF-8 under `binaryData`.
    pub fn of_config_map(config_map: &Value) -> Vec<Self> {
        let entries = |field: &str| {
            let entries = config_map[field].as_object().into_iter().flatten();
            entries.filter_map(|(name, value)| Some((name, value.as_str()?)))
        };
        let mut files = Vec::new();
        for (name, text) in entries("data") {
            files.push(Self::decode_lossily(name, text.as_bytes()));
        }
        for (name, encoded) in entries("binaryData") {
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            files.push(Self::decode_lossily(name, &bytes));
        }
        files
    }

    /// What is not text goes on to the parser, which reports it at its line.
    fn decode_lossily(name: &str, bytes: &[u8]) -> Self {
        Self::decode(name.into(), bytes).unwrap_or_else(|_| Self {
            name: name.into(),
            text: String::from_utf8_lossy(bytes).into(),
        })
    }

    pub(super) fn error_at(&self, offset: usize, message: String) -> LoadError {
        LoadError {
            file: self.name.clone(),
            line: self.line_of(offset),
            message,
        }
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        yaml::Lines::of(&self.text).number(offset)
    }
}
