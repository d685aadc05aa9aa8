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

/// Reads files, the YAML and JSON files under folders, and for `-` standard input; each once.
pub fn read_all(paths: &[PathBuf]) -> impl Iterator<Item = Input> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    paths.iter().for_each(|path| collect(path, &mut seen, &mut found));
    found.into_iter().map(|(path, error)| {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            return Input { name: "<stdin>".into(), path: None, bytes: io::stdin().read_to_end(&mut bytes).map(|_| bytes) };
        }
        Input { name: path.display().to_string(), bytes: error.map_or_else(|| std::fs::read(&path), Err), path: Some(path) }
    })
}

fn collect(path: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<(PathBuf, Option<io::Error>)>) {
    // Links can lead in circles.
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
        return;
    }
    if !path.is_dir() {
        return found.push((path.into(), None));
    }
    let entries =
        std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    match entries {
        Err(error) => found.push((path.into(), Some(error))),
        Ok(mut entries) => {
            entries.sort();
            entries.iter().filter(|entry| is_wanted(entry)).for_each(|entry| collect(entry, seen, found));
        }
    }
}

/// Hidden entries are skipped, and with them the `..data` folders of a mounted ConfigMap.
fn is_wanted(entry: &Path) -> bool {
    let is_hidden = entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_manifest = entry
        .extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)));
    !is_hidden && (is_manifest || entry.is_dir())
}
