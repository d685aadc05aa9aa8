//! Runs commands, and waits for conditions.

use serde_json::Value;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The path of the program under test.
pub fn keelhold_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        std::env::var("CARGO_BIN_EXE_keelhold").expect("cargo should run the tests")
    });
    &PATH
}

/// A process that is killed when this is dropped.
pub struct Background(pub std::process::Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub command: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command, input: &[u8]) -> Outcome {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The command may not read its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let command = command
        .get_args()
        .map(|argument| argument.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    Outcome {
        command,
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Outcome {
    pub fn is_ok(&self) -> bool {
        self.code == 0
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "{}\n{}\n{}",
            self.command, self.stdout, self.stderr
        );
        self
    }

    /// Returns the output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.exits_with(0).stdout.trim().into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Returns the denial.
    #[track_caller]
    pub fn is_denied_by(&self, rule: &str) -> String {
        let denial = self
            .stderr
            .split_once("denied the request: ")
            .map(|(_, denial)| denial.trim());
        assert!(
            !self.is_ok() && denial.is_some_and(|denial| denial.contains(&format!("[{rule}]"))),
            "not denied by {rule}: {self:#?}"
        );
        denial.unwrap().into()
    }

    /// Returns the warning.
    #[track_caller]
    pub fn passes_with_warning(self, rule: &str) -> String {
        let warning = self
            .stderr
            .lines()
            .find(|line| line.starts_with(&format!("Warning: [{rule}]")));
        assert!(
            self.is_ok() && warning.is_some(),
            "no warning from {rule}: {self:#?}"
        );
        warning.unwrap().into()
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

/// Waits until `probe` gives a value. The limit only ends a test that would hang.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    loop {
        let asked = Instant::now();
        if let Some(value) = probe() {
            return value;
        }
        assert!(
            started.elapsed() < Duration::from_secs(240),
            "gave up waiting until {what}"
        );
        // A probe that takes long is costly, or runs on a busy machine. It gets a smaller share of the time.
        std::thread::sleep(pause.max((asked.elapsed() * 4).min(Duration::from_secs(2))));
        pause = (pause * 3).min(Duration::from_secs(1));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// The sum of the samples of a metric that have all of these labels. Without any it is NaN, so
/// that every comparison with it fails.
pub fn metric(exposition: &str, name: &str, labels: &[&str]) -> f64 {
    let samples = exposition.lines().filter(|line| {
        line.split(['{', ' ']).next() == Some(name)
            && labels.iter().all(|label| line.contains(label))
    });
    samples
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .reduce(|sum, sample| sum + sample)
        .unwrap_or(f64::NAN)
}
