//! Sends bounded load with h2load, and reads what it cost the server.

use test_support::bench::usage::cpu_microseconds;
use test_support::harness::*;

/// A server process, and the address to post to.
pub struct Target<'a> {
    pub process: &'a Background,
    url: String,
    /// Enough for a few seconds.
    requests: usize,
}

impl<'a> Target<'a> {
    pub fn new(process: &'a Background, port: u16, path: &str, requests: usize) -> Self {
        Self {
            process,
            url: format!("https://{GATEWAY}:{port}{path}"),
            requests,
        }
    }
}

fn h2load(lab: &Lab, requests: usize, arguments: &str) {
    let report = lab
        .sh(&format!(
            "timeout 120 h2load --h1 -n {requests} -H 'content-type: application/json' {arguments}"
        ))
        .succeeds();
    assert_has(&report, &[&format!("status codes: {requests} 2xx")]);
}

/// The median of three rounds. The targets take turns, so that a slow minute of the machine falls on all.
pub fn cpu_per_request(lab: &Lab, targets: &[Target], review: &str) -> Vec<f64> {
    let measure = |target: &Target| {
        let before = cpu_microseconds(target.process);
        h2load(
            lab,
            target.requests,
            &format!("-c 16 -d {review} {}", target.url),
        );
        (cpu_microseconds(target.process) - before) / target.requests as f64
    };
    let rounds: Vec<Vec<f64>> = (0..3)
        .map(|_| targets.iter().map(measure).collect())
        .collect();
    (0..targets.len())
        .map(|index| percentile(rounds.iter().map(|round| round[index]).collect(), 50))
        .collect()
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

/// The times of 300 dry-run CREATEs through the API server, in milliseconds, after a warm-up.
pub fn write_latencies(lab: &Lab, token: &str, manifest: &str) -> Vec<f64> {
    let url =
        format!("https://{GATEWAY}:6443/apis/apps/v1/namespaces/storage/deployments?dryRun=All");
    let log = lab.file("latency.tsv", "");
    let arguments = format!("-c 1 -d {manifest} -H 'authorization: Bearer {token}' {url}");
    h2load(lab, 100, &arguments);
    h2load(lab, 300, &format!("--log-file {log} {arguments}"));
    std::fs::read_to_string(log)
        .unwrap()
        .lines()
        .map(|line| line.split('\t').nth(2).unwrap().parse::<f64>().unwrap() / 1000.0)
        .collect()
}
