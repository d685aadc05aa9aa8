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

/// The times of dry-run CREATEs through the API server, in milliseconds, for each namespace.
///
/// The namespaces take turns on one connection, a few writes each, so that a slow second of the machine falls on all.
pub fn write_latencies(
    lab: &Lab,
    token: &str,
    manifest: &str,
    namespaces: &[String],
) -> Vec<Vec<f64>> {
    const WRITES_IN_TURN: usize = 10;
    const TURNS_IN_RUN: usize = 30;
    const RUNS: usize = 10;
    let url = |namespace| {
        let deployments = format!("apis/apps/v1/namespaces/{namespace}/deployments");
        format!("https://{GATEWAY}:6443/{deployments}?dryRun=All ").repeat(WRITES_IN_TURN)
    };
    let urls: String = namespaces.iter().map(url).collect();
    let arguments = format!("-c 1 -d {manifest} -H 'authorization: Bearer {token}' {urls}");
    let writes_in_run = namespaces.len() * WRITES_IN_TURN * TURNS_IN_RUN;
    // To warm up.
    h2load(lab, writes_in_run / 3, &arguments);
    let mut times = vec![Vec::new(); namespaces.len()];
    for _ in 0..RUNS {
        let log = lab.file("latency.tsv", "");
        h2load(lab, writes_in_run, &format!("--log-file {log} {arguments}"));
        for (write, line) in std::fs::read_to_string(log).unwrap().lines().enumerate() {
            let microseconds: f64 = line.split('\t').nth(2).unwrap().parse().unwrap();
            times[write / WRITES_IN_TURN % namespaces.len()].push(microseconds / 1000.0);
        }
    }
    times
}
