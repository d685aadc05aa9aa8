//! Reads what a command prints while it runs.

use crate::process::Background;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// It only ends a test that would hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(240);

pub struct Lines {
    pub process: Background,
    arriving: Receiver<String>,
    read: String,
}

impl Lines {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, arriving)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self {
            process: Background(child),
            arriving,
            read: String::new(),
        }
    }

    /// `None` at the end of the output.
    #[track_caller]
    fn next(&mut self) -> Option<String> {
        let line = self.arriving.recv_timeout(LONGEST_SILENCE);
        assert_ne!(
            line,
            Err(RecvTimeoutError::Timeout),
            "after:\n{}",
            self.read
        );
        let line = line.ok()?;
        self.read += &format!("{line}\n");
        Some(line)
    }

    /// Returns the next line that holds this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        while let Some(line) = self.next() {
            if line.contains(text) {
                return line;
            }
        }
        panic!("it ended without printing `{text}`:\n{}", self.read);
    }

    /// The lines that have arrived and were not read yet.
    pub fn so_far(&mut self) -> Vec<String> {
        self.arriving.try_iter().collect()
    }

    /// Returns all that it has printed.
    #[track_caller]
    pub fn until_exit_with(mut self, code: i32) -> String {
        while self.next().is_some() {}
        let status = self.process.0.wait().unwrap();
        assert_eq!(status.code(), Some(code), "{}", self.read);
        self.read
    }
}
