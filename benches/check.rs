//! `keelhold check` on many workloads with their budgets, all in one namespace and one file.

#[path = "shared/manifests.rs"]
mod manifests;
#[path = "../tests/support/objects.rs"]
mod objects;
#[path = "../tests/support/process.rs"]
mod process;

use serde_json::json;
use std::process::Command;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let pair = [manifests::csi_controller("NAME", 0).replicas(2), objects::budget("NAME", "NAME", json!({"maxUnavailable": 1}))];
    let template: String = pair.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(&object.0).unwrap())).collect();
    println!("| workloads | input | time | peak memory |\n|---|---|---|---|");
    for count in [2_500, 5_000, 10_000, 20_000] {
        let (path, text) = (
            folder.path().join("all.yaml"),
            (0..count).map(|index| template.replace("NAME", &format!("app-{index}"))).collect::<String>(),
        );
        std::fs::write(&path, &text).unwrap();
        let measure = |_| {
            let outcome = process::run(
                Command::new("/usr/bin/time").args(["-f", "%e %M", process::KEELHOLD, "check", "-o", "json"]).arg(&path),
                b"",
            )
            .exits_with(0);
            assert_eq!(
                (&outcome.json()["summary"]["workloads"], &outcome.json()["summary"]["audit"]),
                (&json!(count), &json!(count))
            );
            outcome.stderr.split_whitespace().map(|figure| figure.parse().unwrap()).collect::<Vec<f64>>()
        };
        let mut runs: Vec<_> = (0..3).map(measure).collect();
        runs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        println!("| {count} | {} MiB | {:.2} s | {:.0} MiB |", text.len() >> 20, runs[1][0], runs[1][1] / 1024.0);
    }
}
