//! Replaces a user's file so that nothing is lost: not by a crash, a full disk, or an editor that saves meanwhile.

use crate::yaml::{self, Encoding};
use atomic_write_file::OpenOptions;
use atomic_write_file::unix::OpenOptionsExt as _;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt as _};
use std::path::PathBuf;

pub struct Rewrite {
    pub name: String,
    /// Canonical, so that a link stays a link.
    pub path: PathBuf,
    pub encoding: Encoding,
    /// The text that the changes were made to.
    pub before: String,
    pub after: String,
    /// What was added, in words.
    pub summary: String,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("it is read-only")]
    ReadOnly,
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it has other hard links, which would keep the old text")]
    HardLinked,
    #[error("it was changed after Keelhold read it; run again")]
    ChangedMeanwhile,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Rewrite {
    pub fn write(&self) -> Result<(), WriteError> {
        let metadata = self.path.metadata()?;
        if !metadata.is_file() {
            return Err(WriteError::NotRegular);
        }
        if metadata.permissions().readonly() {
            return Err(WriteError::ReadOnly);
        }
        if metadata.nlink() > 1 {
            return Err(WriteError::HardLinked);
        }
        // The draft is private until it has the file's own mode and owner, and is removed unless it is committed.
        let mut draft = OpenOptions::new()
            .mode(0o600)
            .preserve_mode(true)
            .preserve_owner(true)
            .open(&self.path)?;
        draft.write_all(&self.encoding.encode(&self.after))?;
        // Syncing is the slow step, so the last look at the file comes after it.
        draft.sync_all()?;
        let current = yaml::decode(&std::fs::read(&self.path)?);
        if !current.is_ok_and(|(text, _)| text == self.before) {
            return Err(WriteError::ChangedMeanwhile);
        }
        Ok(draft.commit()?)
    }
}
