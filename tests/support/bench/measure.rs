//! Times one run of a command on a file.

use crate::process::{self, Outcome};
use std::process::Command;

pub struct Measurement {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mebibytes: f64,
    pub outcome: Outcome,
}

/// The run with the middle CPU time of three.
pub fn measure(arguments: &[&str], input: &str) -> Measurement {
    let folder = tempfile::tempdir().unwrap();
    let (path, figures) = (folder.path().join("input"), folder.path().join("figures"));
    std::fs::write(&path, input).unwrap();
    let once = |_| {
        let mut command = Command::new("/usr/bin/time");
        command.args(["-f", "%e %U %S %M", "-o"]).arg(&figures);
        command
            .arg(process::keelhold_path())
            .args(arguments)
            .arg(&path);
        let outcome = process::run(&mut command, b"").exits_with(0);
        let figures = std::fs::read_to_string(&figures).unwrap();
        let figures: Vec<f64> = figures
            .split_whitespace()
            .map(|text| text.parse().unwrap())
            .collect();
        Measurement {
            seconds: figures[0],
            cpu_seconds: figures[1] + figures[2],
            peak_mebibytes: figures[3] / 1024.0,
            outcome,
        }
    };
    let mut runs: Vec<_> = (0..3).map(once).collect();
    runs.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
    runs.remove(1)
}
