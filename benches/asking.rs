//! How long a rehearsal asks a real API server about 3,000 workloads. `benches/run` runs it.

use std::time::Instant;
use test_support::harness::*;
use test_support::saved::node;

const WORKLOADS: usize = 3_000;
const NAMESPACES: usize = 30;

fn in_its_namespace(number: usize, object: Object) -> Object {
    object.metadata(json!({"namespace": format!("team-{}", number % NAMESPACES)}))
}

/// Side by side, since kubectl sends one object at a time.
fn create(lab: &Lab, objects: &[Object]) {
    std::thread::scope(|scope| {
        for part in objects.chunks(WORKLOADS / 8) {
            scope.spawn(|| {
                lab.pipe(&list(part).to_string(), "kubectl create -f -")
                    .succeeds()
            });
        }
    });
}

/// Prints the time with and without dry runs, and requires that each was answered.
fn time(lab: &Lab, title: &str, command: &str) {
    let run = |flags: &str| {
        let started = Instant::now();
        let report = lab
            .sh(&format!("keelhold {command} -o json {flags}"))
            .json();
        (started.elapsed().as_secs_f64(), report)
    };
    let ((reading, _), (asking, report)) = (run("--read-only"), run(""));
    let assumptions = report["assumptions"].to_string();
    assert!(
        assumptions.contains("these dry runs") && !assumptions.contains("not asked"),
        "{assumptions}"
    );
    println!("| {title} | {reading:.1} s | {asking:.1} s |");
}

fn main() {
    let lab = Lab::without_nodes("asking");
    for number in 0..NAMESPACES {
        lab.namespace(&format!("team-{number}"));
    }
    lab.apply(&node("n1", "z1"));
    let named = |kind| {
        (0..WORKLOADS)
            .map(move |number| in_its_namespace(number, workload(kind, &format!("app-{number}"))))
    };
    println!("| {WORKLOADS} workloads | with `--read-only` | with dry runs |\n|---|---|---|");
    let deployments: Vec<Object> = named("Deployment").collect();
    let manifests = lab.file("manifests.json", &list(&deployments).to_string());

    let replica_sets = named("Deployment").map(|one| {
        one.with(json!({"kind": "ReplicaSet"}))
            .pod(json!({"nodeName": "n1"}))
    });
    create(&lab, &replica_sets.collect::<Vec<_>>());
    for number in 0..NAMESPACES {
        wait_until("each ReplicaSet has its pod", || {
            let pods = lab
                .sh(&format!("kubectl get pods -n team-{number} -o name"))
                .succeeds();
            pods.lines().count() == WORKLOADS / NAMESPACES
        });
    }
    time(&lab, "`rehearse drain`", "rehearse drain n1");
    time(
        &lab,
        "`rehearse apply`",
        &format!("rehearse apply {manifests}"),
    );
}
