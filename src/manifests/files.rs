//! Finds and reads input files.

use super::opening::{self, open_argument, open_found, read_whole};
use itertools::Itertools;
use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub const STDIN_NAME: &str = "<stdin>";

pub struct Input {
    pub name: String,
    /// `None` for standard input and pipes.
    pub path: Option<PathBuf>,
    pub bytes: io::Result<Vec<u8>>,
}

impl Input {
    /// Reads a file that was found in a folder, or that another file names.
    pub fn read(path: PathBuf) -> Self {
        let found = Found {
            path,
            is_named: false,
        };
        found.read()
    }

    pub fn stdin() -> Self {
        let argument = Found {
            path: "-".into(),
            is_named: true,
        };
        argument.read()
    }
}

/// A file that some arguments lead to.
pub struct Found {
    pub path: PathBuf,
    /// It was an argument, not found in a folder.
    pub is_named: bool,
}

impl Found {
    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        if self.is_named {
            return open_argument(&self.path);
        }
        Ok(Box::new(open_found(&self.path)?))
    }

    pub fn name(&self) -> String {
        if self.is_named && opening::is_stdin(&self.path) {
            return STDIN_NAME.into();
        }
        self.path.display().to_string()
    }

    pub fn read(self) -> Input {
        let bytes = self.open().and_then(read_whole);
        self.with_bytes(bytes)
    }

    pub(super) fn with_bytes(self, bytes: io::Result<Vec<u8>>) -> Input {
        let is_stream = self.is_named && opening::is_stream(&self.path);
        Input {
            name: self.name(),
            bytes,
            path: (!is_stream).then_some(self.path),
        }
    }
}

/// The arguments, with the YAML and JSON files under each folder in its place; each once. Nothing is rendered.
pub fn find_all(arguments: &[PathBuf]) -> Vec<Found> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for path in arguments {
        collect(path.clone(), true, &mut seen, &mut found);
    }
    found
}

fn collect(path: PathBuf, is_named: bool, seen: &mut HashSet<PathBuf>, found: &mut Vec<Found>) {
    // Links can lead in circles.
    if !seen.insert(super::paths::canonical(&path)) {
        return;
    }
    // A folder that cannot be listed cannot be opened either, which tells why.
    let Ok(entries) = entries(&path) else {
        return found.push(Found { path, is_named });
    };
    for entry in entries {
        collect(entry, false, seen, found);
    }
}

/// The folders and the YAML and JSON files in a folder, by name.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = std::fs::read_dir(folder)?.map_ok(|entry| entry.path());
    let mut entries: Vec<_> = paths.filter_ok(|path| is_wanted(path)).try_collect()?;
    entries.sort();
    Ok(entries)
}

/// Hidden entries are skipped, and with them the `..data` folders of a mounted ConfigMap.
fn is_wanted(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default();
    if name.as_encoded_bytes().starts_with(b".") {
        return false;
    }
    let extension = entry.extension().unwrap_or_default().to_ascii_lowercase();
    extension == "yaml" || extension == "yml" || extension == "json" || entry.is_dir()
}
