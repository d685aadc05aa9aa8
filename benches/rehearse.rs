//! `keelhold rehearse upgrade` on saved clusters of up to 5,000 nodes and 150,000 pods, reading included.
//!
//! Keelhold is installed in them with `--drains`, and one workload in eleven is a controller. The plan has one
//! change to try, `drains.allWorkloads`.
//!
//! `REHEARSE_NODES=50,500` chooses other sizes.

use serde_json::json;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use test_support::bench::cluster::{PODS_PER_NODE, generate};
use test_support::objects::workload;
use test_support::process;
use test_support::saved::node;

fn save(node_count: usize, json: &Path, yaml: &Path) -> std::io::Result<()> {
    let (mut json, mut yaml) = (
        BufWriter::new(File::create(json)?),
        BufWriter::new(File::create(yaml)?),
    );
    write!(json, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
    writeln!(yaml, "apiVersion: v1\nitems:")?;
    let mut separator = "";
    generate(node_count, |object| {
        writeln!(
            json,
            "{}{}",
            std::mem::replace(&mut separator, ","),
            object.0
        )
        .unwrap();
        let text = serde_saphyr::to_string(&object.0).unwrap();
        writeln!(yaml, "- {}", text.trim_end().replace('\n', "\n  ")).unwrap();
    });
    writeln!(json, "]}}")?;
    writeln!(yaml, "kind: List")?;
    json.flush().and(yaml.flush())
}

/// The cost of judging one more workload of 400 replicas with anti-affinity, beside reading the Nodes.
fn time_admission(node_count: usize, folder: &Path) {
    const WORKLOADS: usize = 500;
    let seconds_with = |count: usize| {
        let nodes = (0..node_count).map(|index| node(&format!("node-{index}"), "zone"));
        let shape = |index| {
            workload("Deployment", &format!("app-{index}"))
                .replicas(400)
                .rolling(1, 0)
                .anti_affinity(json!({}))
        };
        let text: String = nodes
            .chain((0..count).map(shape))
            .map(|object| format!("{}\n", object.0))
            .collect();
        let path = folder.join("manifests.json");
        std::fs::write(&path, text).unwrap();
        let started = std::time::Instant::now();
        let report = process::run(
            Command::new(process::keelhold_path())
                .args(["check", "-o", "json"])
                .arg(path),
            b"",
        );
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(report.json()["summary"]["workloads"], count);
        seconds
    };
    let each = (seconds_with(1 + WORKLOADS) - seconds_with(1)) / WORKLOADS as f64;
    println!("| {node_count} | {:.2} ms |", each * 1000.0);
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let (json, yaml) = (
        folder.path().join("cluster.json"),
        folder.path().join("cluster.yaml"),
    );
    let sizes = std::env::var("REHEARSE_NODES").unwrap_or_else(|_| "500,5000".into());
    println!(
        "| nodes | pods | saved as | trials | time | peak memory |\n|---|---|---|---|---|---|"
    );
    for nodes in sizes.split(',').map(|size| size.parse::<usize>().unwrap()) {
        save(nodes, &json, &yaml).unwrap();
        for (format, path, trials) in [
            ("JSON", &json, "never"),
            ("YAML", &yaml, "never"),
            ("JSON", &json, "always"),
        ] {
            let mut command = Command::new("/usr/bin/time");
            command.args([
                "-qf",
                "%e %M",
                process::keelhold_path(),
                "rehearse",
                "upgrade",
                "--trials",
                trials,
                "-o",
                "json",
                "--from",
            ]);
            let outcome = process::run(command.arg(path), b"");
            let report = outcome.json();
            assert_eq!(report["steps"].as_array().unwrap().len(), nodes);
            assert!(report["fewestSpare"].is_u64() && report["unknown"] == json!([]));
            let figures: Vec<f64> = outcome
                .stderr
                .split_whitespace()
                .map(|figure| figure.parse().unwrap())
                .collect();
            println!(
                "| {nodes} | {} | {} MiB of {format} | {trials} | {:.2} s | {:.0} MiB |",
                nodes * PODS_PER_NODE,
                path.metadata().unwrap().len() >> 20,
                figures[0],
                figures[1] / 1024.0
            );
        }
    }
    println!(
        "\n| nodes | every rule on one workload of 400 replicas with anti-affinity |\n|---|---|"
    );
    for nodes in sizes.split(',') {
        time_admission(nodes.parse().unwrap(), folder.path());
    }
}
