//! Passes over what `kubectl cluster-info dump` prints between its lists.

use super::{CUT_SHORT, Loader};
use anyhow::{Result, bail};
use std::io;

const START: &[u8] = b"==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
/// Some releases of kubectl end with this.
const FAREWELL: &[u8] = b"Cluster info dumped to ";

/// Whether a line that starts with this byte may be such a line.
pub fn may_start_with(byte: u8) -> bool {
    START.starts_with(&[byte]) || FAREWELL.starts_with(&[byte])
}

/// Returns whether `line` is no part of any object. If it opens a log, the log is taken from `rest`.
pub fn skip(
    loader: &Loader,
    line: &[u8],
    rest: impl Iterator<Item = io::Result<Vec<u8>>>,
) -> Result<bool> {
    let Some(container) = line.strip_prefix(START) else {
        return Ok(line.starts_with(FAREWELL));
    };
    // A log may hold anything, and need not end its last line.
    let end = [END, container.trim_ascii_end()].concat();
    for line in rest {
        loader.bytes_since_piece.set(0);
        if line?.trim_ascii_end().ends_with(&end) {
            return Ok(true);
        }
    }
    bail!("it ends within a container's log, {CUT_SHORT}")
}
