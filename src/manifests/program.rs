//! Runs helm, kustomize or kubectl, for a limited time.

use super::opening::read_whole;
use super::quoting;
use super::render::RenderError;
use itertools::Itertools;
use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const LONGEST_COMPLAINT: usize = 600;

/// What the program prints.
pub fn run(
    program: &'static str,
    mut command: Command,
    limit: Duration,
) -> Result<String, RenderError> {
    command.stdin(Stdio::null());
    let started = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let ended = started.and_then(|mut child| {
        wait(&mut child, limit).inspect_err(|_| {
            child.kill().ok();
            child.wait().ok();
        })
    });
    let (status, stdout, stderr) = ended.map_err(|source| match source.kind() {
        io::ErrorKind::NotFound => RenderError::NotInstalled(program),
        io::ErrorKind::TimedOut => RenderError::TimedOut { program, limit },
        _ => RenderError::NotStarted { program, source },
    })?;
    if status.success() {
        return Ok(stdout);
    }
    let complaint = match complaint(&stderr) {
        silence if silence.is_empty() => status.to_string(),
        complaint => complaint,
    };
    Err(RenderError::Refused { program, complaint })
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<(ExitStatus, String, String)> {
    let started = Instant::now();
    let stdout = read_apart(child.stdout.take())?;
    let stderr = read_apart(child.stderr.take())?;
    let text = |stream: Receiver<io::Result<Vec<u8>>>| -> io::Result<String> {
        let read = stream.recv_timeout(limit.saturating_sub(started.elapsed()));
        let bytes = read.map_err(|_| io::ErrorKind::TimedOut)??;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (stdout, stderr) = (text(stdout)?, text(stderr)?);
    Ok((child.wait()?, stdout, stderr))
}

/// Reading a pipe has no timeout, so a thread does the waiting.
fn read_apart(
    pipe: Option<impl Read + Send + 'static>,
) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, read) = mpsc::channel();
    let pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    std::thread::Builder::new().spawn(move || sender.send(read_whole(pipe)).ok())?;
    Ok(read)
}

/// The end of what a program said, on one line. Warnings come first, and the deepest cause last.
fn complaint(stderr: &str) -> String {
    let lines = stderr.lines().filter(|line| !line.starts_with('#'));
    let words = lines.flat_map(str::split_whitespace).join(" ");
    let text = quoting::without_input(&words);
    let text = quoting::without_credentials(&text).into_owned();
    match text.len().checked_sub(LONGEST_COMPLAINT) {
        Some(excess) => format!("...{}", &text[text.ceil_char_boundary(excess)..]),
        None => text,
    }
}
