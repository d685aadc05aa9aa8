//! Opens what a path leads to, so that reading it neither waits for ever nor fills the memory.
//!
//! What Keelhold came upon by itself must be a regular file. What the user named may also be a pipe.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

/// For one file or stream of manifests or policies.
pub(super) const WHOLE_FILE: Limit = Limit {
    of: "it",
    mebibytes: 256,
};
/// A shell opens a pipe before it starts the program that writes to it, however slow that program is.
const LONGEST_WAIT_FOR_WRITER: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// What the refusal calls the thing that is too large.
    pub of: &'static str,
    pub mebibytes: u64,
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdin")
}

/// Whether it gives what it holds only once.
pub fn is_stream(path: &Path) -> bool {
    is_stdin(path) || is_pipe(path)
}

fn is_pipe(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Fails for a pipe, a socket or a device, and for a link to one.
pub fn refuse_special(path: &Path) -> io::Result<()> {
    let what = match path.metadata().map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_fifo() => "a named pipe",
        Ok(kind) if kind.is_socket() => "a socket",
        Ok(kind) if kind.is_char_device() || kind.is_block_device() => "a device",
        _ => return Ok(()),
    };
    let refusal = format!("it is {what}, not a regular file");
    Err(io::Error::other(refusal))
}

/// The same for an argument, where a pipe or /dev/null is meant.
pub fn refuse_special_argument(path: &Path) -> io::Result<()> {
    if is_stream(path) || path == Path::new("/dev/null") {
        return Ok(());
    }
    refuse_special(path)
}

pub fn open_found(path: &Path) -> io::Result<File> {
    refuse_special(path)?;
    File::open(path)
}

pub fn open_argument(path: &Path) -> io::Result<Box<dyn Read>> {
    refuse_special_argument(path)?;
    Ok(if is_stdin(path) {
        Box::new(io::stdin().lock())
    } else if is_pipe(path) {
        Box::new(open_pipe(path)?)
    } else {
        Box::new(File::open(path)?)
    })
}

/// Opening a pipe waits for a writer and has no timeout, so a thread does the waiting.
fn open_pipe(path: &Path) -> io::Result<File> {
    let (sender, opened) = mpsc::channel();
    let path = path.to_path_buf();
    std::thread::Builder::new().spawn(move || sender.send(File::open(path)).ok())?;
    let opened = opened.recv_timeout(LONGEST_WAIT_FOR_WRITER);
    opened.map_err(|_| io::Error::other("it is a named pipe that nothing writes to"))?
}

pub fn read_whole(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Limited::new(source, WHOLE_FILE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A reader that fails past a size, where [`Read::take`] would pass off a part for the whole.
pub struct Limited<R> {
    source: R,
    limit: Limit,
    /// Whoever holds a clone may set it back, to limit each part of the input in turn.
    pub bytes_read: Rc<Cell<u64>>,
}

impl<R> Limited<R> {
    pub fn new(source: R, limit: Limit) -> Self {
        Self {
            source,
            limit,
            bytes_read: Rc::default(),
        }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.bytes_read.update(|before| before + length as u64);
        let Limit { of, mebibytes } = self.limit;
        if self.bytes_read.get() > mebibytes << 20 {
            let refusal = format!("{of} holds more than {mebibytes} MiB, which is the limit");
            return Err(io::Error::other(refusal));
        }
        Ok(length)
    }
}
