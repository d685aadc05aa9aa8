//! `keelhold rehearse upgrade` on saved clusters of up to 5,000 nodes and 150,000 pods, reading included.
//!
//! Keelhold is installed in them with `--drains`, and one workload in eleven is a controller.
//!
//! `REHEARSE_NODES=50,500` chooses other sizes.

use serde_json::json;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use test_support::objects::{Object, budget, object, pod_webhook, service, workload};
use test_support::process;
use test_support::saved::{ZONE, node, requests, running};

/// Two of them belong to DaemonSets.
const PODS_PER_NODE: usize = 30;
/// The sizes of the workloads, in turn.
const REPLICAS: [usize; 7] = [1, 2, 3, 3, 5, 6, 8];

/// Most have a budget, and many a rule that depends on where other pods are.
fn generated(index: usize, nodes: &[&str]) -> Vec<Object> {
    let name = format!("app-{index}");
    let kind = if index.is_multiple_of(10) {
        "StatefulSet"
    } else {
        "Deployment"
    };
    let namespace = json!({"namespace": format!("team-{}", index % 200)});
    // Every size, kind and shape has its controllers, since 11 divides none of their periods.
    let is_controller = index.is_multiple_of(11);
    let mut shape = workload(kind, &name)
        .label("keelhold.dev/controller", &is_controller.to_string())
        .metadata(namespace.clone())
        .container(requests(["50m", "100m", "200m"][index % 3]))
        .pod(json!({"nodeSelector": {"kubernetes.io/os": "linux"}}));
    shape = match index % 4 {
        0 => shape.anti_affinity(json!({})),
        1 => shape.spread(json!({"topologyKey": ZONE})),
        _ => shape,
    };
    let mut objects = running(shape, nodes);
    if nodes.len() > 1 && !index.is_multiple_of(5) {
        objects.push(budget(&name, &name, json!({"maxUnavailable": 1})).metadata(namespace));
    }
    objects
}

fn keelhold(nodes: &[&str]) -> Vec<Object> {
    let namespace = json!({"namespace": "keelhold"});
    let labels = json!({"labels": {"app.kubernetes.io/name": "keelhold"}});
    let deployment = workload("Deployment", "keelhold")
        .metadata(namespace.clone())
        .pod_metadata(labels.clone())
        .args(&["serve", "--drains", "--lease-release"]);
    let entry = json!({
        "name": "evictions.keelhold.dev",
        "failurePolicy": "Ignore",
        "clientConfig": {"service": namespace},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}],
    });
    let mut objects = running(deployment, nodes);
    objects.extend([
        service("keelhold").metadata(namespace.clone()),
        budget("keelhold", "keelhold", json!({"maxUnavailable": 1})).metadata(namespace),
        pod_webhook("keelhold", entry).metadata(labels),
    ]);
    objects
}

/// Hands over a cluster whose CPUs are about five sixths requested.
fn generate(node_count: usize, mut take: impl FnMut(Object)) {
    let names: Vec<String> = (0..node_count)
        .map(|index| format!("node-{index:04}"))
        .collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    for (index, name) in names.iter().enumerate() {
        take(node(name, &format!("zone-{}", index % 3)).label("kubernetes.io/os", "linux"));
    }
    for name in ["network", "logs"] {
        running(
            workload("DaemonSet", name).metadata(json!({"namespace": "system"})),
            &names,
        )
        .into_iter()
        .for_each(&mut take);
    }
    keelhold(&names[..2]).into_iter().for_each(&mut take);
    for team in 0..200 {
        let quota =
            object("v1", "ResourceQuota", "team").spec(json!({"hard": {"requests.cpu": "1000"}}));
        take(quota.metadata(json!({"namespace": format!("team-{team}")})));
    }
    let mut places = names
        .iter()
        .copied()
        .cycle()
        .take(node_count * (PODS_PER_NODE - 2));
    for index in 0.. {
        let nodes: Vec<&str> = places
            .by_ref()
            .take(REPLICAS[index % REPLICAS.len()])
            .collect();
        if nodes.is_empty() {
            return;
        }
        generated(index, &nodes).into_iter().for_each(&mut take);
    }
}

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
    println!("| nodes | pods | saved as | time | peak memory |\n|---|---|---|---|---|");
    for nodes in sizes.split(',').map(|size| size.parse::<usize>().unwrap()) {
        save(nodes, &json, &yaml).unwrap();
        for (format, path) in [("JSON", &json), ("YAML", &yaml)] {
            let mut command = Command::new("/usr/bin/time");
            command.args([
                "-qf",
                "%e %M",
                process::keelhold_path(),
                "rehearse",
                "upgrade",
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
                "| {nodes} | {} | {} MiB of {format} | {:.2} s | {:.0} MiB |",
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
