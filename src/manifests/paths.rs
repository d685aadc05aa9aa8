//! Compares and shows paths.

use crate::model::Glob;
use std::path::{Component, Path, PathBuf};

/// The path without links, or as it is if it does not exist.
pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The canonical folder that a file is in, or that a link is in itself.
pub fn folder_of(file: &Path) -> PathBuf {
    canonical(&file.with_file_name("."))
}

/// A canonical path as the user would write it: from the working folder, unless `like` is absolute.
pub fn shown(path: &Path, like: &Path) -> String {
    if like.is_absolute() || path.is_relative() {
        return path.display().to_string();
    }
    let mut relative = PathBuf::new();
    for ancestor in canonical(Path::new(".")).ancestors() {
        if let Ok(rest) = path.strip_prefix(ancestor) {
            relative.extend(rest);
            break;
        }
        relative.push("..");
    }
    if relative.as_os_str().is_empty() {
        return ".".into();
    }
    relative.display().to_string()
}

/// The patterns of `--exclude`.
pub struct Exclusions(Vec<Glob>);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Self {
        let glob = |pattern: &String| {
            let pattern = pattern.trim_start_matches("./").trim_start_matches("**/");
            let pattern = pattern.trim_end_matches("/**").trim_end_matches('/');
            Glob::from(pattern.to_string())
        };
        Self(patterns.iter().map(glob).collect())
    }

    /// Whether a pattern matches any run of the path's steps, such as `b`, `a/b` or `b/c.yaml` of `a/b/c.yaml`.
    pub fn cover(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        for ancestor in path.ancestors() {
            let steps = ancestor.components();
            let steps: Vec<_> = steps.filter(|step| *step != Component::CurDir).collect();
            for start in 0..steps.len() {
                let run: PathBuf = steps[start..].iter().collect();
                let run = run.to_string_lossy();
                if self.0.iter().any(|pattern| pattern.matches(&run)) {
                    return true;
                }
            }
        }
        false
    }
}
