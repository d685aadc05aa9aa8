//! Sends bounded load with h2load, and reads what it cost the server.

use crate::harness::*;

/// A server process, and the address to post to.
pub struct Target<'a> {
    pub process: &'a Background,
    url: String,
    /// Enough for a few seconds.
    requests: usize,
}

impl<'a> Target<'a> {
    pub fn new(process: &'a Background, port: u16, path: &str, requests: usize) -> Self {
        Self { process, url: format!("https://{GATEWAY}:{port}{path}"), requests }
    }
}

fn cpu_microseconds(process: &Background) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    // User and system time, in hundredths of a second.
    stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10_000.0).sum()
}

/// The peak resident size, and the part of it that is clean pages of the program's own files.
pub fn peak_memory(process: &Background) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let mebibytes = |field| {
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<f64>().ok()).unwrap() / 1024.0
    };
    format!("{:.1} MiB ({:.1} of code)", mebibytes("VmHWM:"), mebibytes("RssFile:"))
}

fn h2load(lab: &Lab, requests: usize, arguments: &str) {
    let report =
        lab.sh(&format!("timeout 120 h2load --h1 -n {requests} -H 'content-type: application/json' {arguments}")).succeeds();
    assert_has(&report, &[&format!("status codes: {requests} 2xx")]);
}

/// The median of three rounds. The targets take turns, so that a slow minute of the machine falls on all.
pub fn cpu_per_request(lab: &Lab, targets: &[Target], review: &str) -> Vec<f64> {
    let measure = |target: &Target| {
        let before = cpu_microseconds(target.process);
        h2load(lab, target.requests, &format!("-c 16 -d {review} {}", target.url));
        (cpu_microseconds(target.process) - before) / target.requests as f64
    };
    let rounds: Vec<Vec<f64>> = (0..3).map(|_| targets.iter().map(measure).collect()).collect();
    (0..targets.len()).map(|index| percentile(rounds.iter().map(|round| round[index]).collect(), 50)).collect()
}

fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

/// The median and the 99th percentile of a dry-run CREATE through the API server, in milliseconds.
pub fn write_latency(lab: &Lab, token: &str, manifest: &str) -> [f64; 2] {
    let url = format!("https://{GATEWAY}:6443/apis/apps/v1/namespaces/storage/deployments?dryRun=All");
    let log = lab.file("latency.tsv", "");
    let arguments = format!("-c 1 -d {manifest} -H 'authorization: Bearer {token}' {url}");
    h2load(lab, 200, &arguments);
    h2load(lab, 1_500, &format!("--log-file {log} {arguments}"));
    let samples: Vec<f64> = std::fs::read_to_string(log)
        .unwrap()
        .lines()
        .map(|line| line.split('\t').nth(2).unwrap().parse::<f64>().unwrap() / 1000.0)
        .collect();
    [50, 99].map(|percent| percentile(samples.clone(), percent))
}
