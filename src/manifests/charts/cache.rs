//! Keeps downloaded charts, unpacked, and nothing that is rendered from them.
//!
//! An entry gets its name by one rename and never changes afterwards, so runs can share the folder without a lock.

use super::Address;
use crate::manifests::layout::is_chart;
use crate::manifests::scratch;
use aws_lc_rs::digest::{SHA256, digest};
use itertools::Itertools;
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Cache {
    /// Canonical.
    folder: PathBuf,
    _for_this_run: Option<TempDir>,
}

impl Cache {
    /// Where the folder cannot be written to, charts are kept for this run only.
    pub fn open(chosen: Option<&Path>) -> io::Result<Self> {
        let usual = || {
            let stated = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
            let home = stated.filter(|path| path.is_absolute());
            Some(
                home.or_else(|| Some(std::env::home_dir()?.join(".cache")))?
                    .join("keelhold"),
            )
        };
        let folder = chosen.map(PathBuf::from).or_else(usual);
        if let Some(folder) = folder.and_then(|folder| writable(&folder.join("charts")).ok()) {
            return Ok(Self {
                folder,
                _for_this_run: None,
            });
        }
        let temporary = scratch::folder()?;
        Ok(Self {
            folder: temporary.path().into(),
            _for_this_run: Some(temporary),
        })
    }

    /// The chart at a pinned address, or the one that a range last led to.
    pub fn get(&self, address: &Address) -> Option<PathBuf> {
        self.entry(address)
            .canonicalize()
            .ok()
            .filter(|folder| is_chart(folder))
    }

    /// A folder to download into, from which a chart can be renamed.
    pub fn staging(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(&self.folder)
    }

    /// Moves in the chart of a pinned address.
    pub fn put(&self, address: &Address, chart: &Path) -> io::Result<PathBuf> {
        let entry = self.entry(address);
        match std::fs::rename(chart, &entry) {
            // Otherwise another run was first.
            Err(error) if !is_chart(&entry) => Err(error),
            _ => Ok(entry),
        }
    }

    /// Notes which entry a range leads to.
    pub fn link(&self, range: &Address, entry: &Path) -> io::Result<()> {
        let staging = self.staging()?;
        let link = staging.path().join("link");
        symlink(entry.file_name().unwrap_or_default(), &link)?;
        std::fs::rename(link, self.entry(range))
    }

    /// No repository can make up an address that has the entry of another.
    fn entry(&self, address: &Address) -> PathBuf {
        let Address {
            repository,
            name,
            version,
            is_insecure,
        } = address;
        self.folder.join(sha256(&format!(
            "{repository}\n{name}\n{version}\n{is_insecure}"
        )))
    }
}

fn writable(folder: &Path) -> io::Result<PathBuf> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    tempfile::tempfile_in(folder)?;
    folder.canonicalize()
}

/// In hexadecimal.
pub fn sha256(text: &str) -> String {
    let hash = digest(&SHA256, text.as_bytes());
    hash.as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .join("")
}
