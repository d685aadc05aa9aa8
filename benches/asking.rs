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

/// Prints the time with and without dry runs, and returns the output with them.
fn time(lab: &Lab, title: &str, command: &str) -> String {
    let run = |flags: &str| {
        let started = Instant::now();
        let output = lab.sh(&format!("keelhold {command} {flags}")).stdout;
        (started.elapsed().as_secs_f64(), output)
    };
    let ((reading, _), (asking, output)) = (run("--read-only"), run(""));
    println!("| {title} | {reading:.1} s | {asking:.1} s |");
    output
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
    // It asks what an upgrade does, and plays nothing.
    let snapshot = time(&lab, "`snapshot`", "snapshot");
    assert_eq!(snapshot.matches(r#"{"admitted":{"#).count(), WORKLOADS);
    let report = time(
        &lab,
        "`rehearse apply`",
        &format!("rehearse apply --trials never {manifests}"),
    );
    assert!(report.contains("these dry runs") && !report.contains("not asked"));
}
