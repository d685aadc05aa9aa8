//! What a running process has used so far.

use crate::process::Background;

pub fn cpu_microseconds(process: &Background) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    // User and system time, in hundredths of a second.
    stat.rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() * 10_000.0)
        .sum()
}

/// The peak resident size, and the part of it that is clean pages of the program's own files.
pub fn peak_memory(process: &Background) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let mebibytes = |field| {
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(field)?
                    .split_whitespace()
                    .next()?
                    .parse::<f64>()
                    .ok()
            })
            .unwrap()
            / 1024.0
    };
    format!(
        "{:.1} MiB ({:.1} of code)",
        mebibytes("VmHWM:"),
        mebibytes("RssFile:")
    )
}
