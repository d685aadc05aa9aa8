//! Finds and reads input files.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub struct Input {
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub bytes: io::Result<Vec<u8>>,
}

impl Input {
    /// Reads a file, or for `-` standard input.
    pub fn read(path: PathBuf) -> Self {
        if path == Path::new("-") {
            return Self::stdin();
        }
        Self {
            name: path.display().to_string(),
            bytes: std::fs::read(&path),
            path: Some(path),
        }
    }

    pub fn stdin() -> Self {
        let mut bytes = Vec::new();
        Self {
            name: "<stdin>".into(),
            path: None,
            bytes: io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        }
    }
}

/// Reads files, the YAML and JSON files under folders, and for `-` standard input; each once. Nothing is rendered.
pub fn read_all(paths: &[PathBuf]) -> impl Iterator<Item = Input> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        collect(path, &mut seen, &mut found);
    }
    found.into_iter().map(|found| match found {
        Found::File(path) => Input::read(path),
        Found::UnreadableFolder(path, error) => Input {
            name: path.display().to_string(),
            path: Some(path),
            bytes: Err(error),
        },
    })
}

enum Found {
    File(PathBuf),
    UnreadableFolder(PathBuf, io::Error),
}

fn collect(path: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<Found>) {
    // Links can lead in circles.
    if !seen.insert(super::paths::canonical(path)) {
        return;
    }
    if !path.is_dir() {
        found.push(Found::File(path.into()));
        return;
    }
    match entries(path) {
        Ok(entries) => {
            for entry in entries {
                collect(&entry, seen, found);
            }
        }
        Err(error) => found.push(Found::UnreadableFolder(path.into(), error)),
    }
}

/// The folders and the YAML and JSON files in a folder, by name.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if is_wanted(&path) {
            entries.push(path);
        }
    }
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
