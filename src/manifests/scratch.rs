//! Private folders, in which other programs work so that they change nothing of the user's.

use super::opening;
use anyhow::{Context, Result, ensure};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Links can multiply a few files without end.
const MOST_FILES: usize = 100_000;

/// Only the user can enter it, since what is rendered may hold secrets. Its path is canonical.
pub fn folder() -> io::Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let parent = std::env::temp_dir().canonicalize()?;
    tempfile::Builder::new()
        .permissions(private)
        .tempdir_in(parent)
}

/// For canonical paths. Git's own folder is no part of a repository's files, and may hold a token.
pub fn is_within(path: &Path, boundary: &Path) -> bool {
    path.strip_prefix(boundary)
        .is_ok_and(|inside| !inside.iter().any(|step| step == ".git"))
}

/// The files under a canonical folder, by their paths from there. No link among them may lead out of `boundary`.
pub fn files_under(folder: &Path, boundary: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![(PathBuf::new(), vec![folder.to_path_buf()])];
    let mut entries_seen = 0;
    while let Some((below, way)) = pending.pop() {
        for entry in std::fs::read_dir(folder.join(&below))? {
            let relative = below.join(entry?.file_name());
            entries_seen += 1;
            ensure!(
                entries_seen <= MOST_FILES,
                "it holds more than {MOST_FILES} files"
            );
            let Ok(target) = folder.join(&relative).canonicalize() else {
                continue;
            };
            let name = relative.display().to_string();
            if relative.ends_with(".git") {
                continue;
            }
            ensure!(
                is_within(&target, boundary),
                "{name} leads out of the repository"
            );
            if !target.is_dir() {
                opening::refuse_special(&target).context(name)?;
                files.push(relative);
            } else if !way.contains(&target) {
                pending.push((relative, [&way[..], &[target]].concat()));
            }
        }
    }
    files.sort();
    Ok(files)
}

/// The copy can be written to, whatever the mode of the original.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to.parent().unwrap_or(to))?;
    io::copy(
        &mut opening::open_found(from)?,
        &mut std::fs::File::create(to)?,
    )?;
    Ok(())
}
