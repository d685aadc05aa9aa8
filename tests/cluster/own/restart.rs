//! `keelhold restart`, on a whole cluster.

use crate::harness::*;

const GATE: &str = "{apiVersion: keelhold.dev/v1, kind: Gate, metadata: {name: quorum}, spec: {match: {names: [member-*]}, settle: 3s}}";

fn pod_uids(lab: &Lab) -> std::collections::BTreeMap<String, String> {
    let pods = lab.sh("kubectl get pods -A -o json").json();
    let live = pods["items"].as_array().unwrap().iter().filter(|pod| {
        pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] != "Succeeded"
    });
    live.map(|pod| {
        (
            pod["metadata"]["uid"].to_string(),
            pod["metadata"]["name"].as_str().unwrap().into(),
        )
    })
    .collect()
}

fn generations(lab: &Lab) -> Vec<i64> {
    let all = lab.sh("kubectl get deployments,statefulsets,daemonsets -A -l keelhold.dev/controller -o jsonpath={.items[*].metadata.generation}").succeeds();
    all.split(' ')
        .map(|generation| generation.parse().unwrap())
        .collect()
}

#[test]
fn a_whole_cluster_restarts_and_a_killed_run_resumes() {
    let lab = Lab::start("restart");
    lab.install(&format!(
        "--set failurePolicy=Fail --set-file policies.gate={}",
        lab.file("gate.yaml", GATE)
    ));
    let namespaces = ["red", "green", "blue"].map(|name| lab.namespace(name));
    let owner = namespaces[0].widget("ceph");
    let special = [
        [1, 2, 3].map(|index| {
            deployment(&format!("mon-{index}"))
                .rolling(0, 1)
                .owned_by(&owner)
                .pod_metadata(json!({"labels": {"group": "mons"}}))
        }),
        [1, 2, 3].map(|index| deployment(&format!("member-{index}"))),
        [
            workload("DaemonSet", "daemon"),
            workload("StatefulSet", "quick"),
            deployment("recreated")
                .recreate()
                .exempt("single-replica-recreate"),
        ],
    ];
    for (ns, special) in namespaces.iter().zip(special) {
        ns.run(
            &[
                special.to_vec(),
                (1..=2)
                    .map(|index| deployment(&format!("app-{index}")))
                    .collect(),
            ]
            .concat(),
        );
    }

    every_pod_is_replaced_and_keelholds_last(&lab, &namespaces[0]);
    what_takes_too_long_is_foreseen_and_reported(&lab, &namespaces[2]);
    a_killed_run_resumes_and_restarts_nothing_twice(&lab);
}

fn every_pod_is_replaced_and_keelholds_last(lab: &Lab, of_mons: &Namespace) {
    let (before, mons) = (pod_uids(lab), PodWatch::start(of_mons, "group"));
    let output = lab
        .sh("keelhold restart -A --strict --timeout 10m")
        .succeeds();
    assert_has(&output, &["[gate]", "16 done in "]);
    let last_started = output.lines().rfind(|line| line.contains(" rolling "));
    assert!(
        last_started.unwrap().ends_with("keelhold/keelhold"),
        "{output}"
    );
    assert!(
        pod_uids(lab).keys().all(|uid| !before.contains_key(uid)),
        "{output}"
    );
    assert_eq!(mons.fewest_serving(of_mons)["mons"], 2);
}

fn what_takes_too_long_is_foreseen_and_reported(lab: &Lab, ns: &Namespace) {
    let slow = workload("StatefulSet", "slow")
        .replicas(2)
        .spec(json!({"minReadySeconds": 600, "podManagementPolicy": "Parallel"}));
    ns.apply(&slow).succeeds();
    wait_until("the slow pods run", || {
        ns.get("statefulset/slow")["status"]["readyReplicas"] == 2
    });
    assert_has(
        &lab.sh("keelhold restart -A --dry-run").succeeds(),
        &[
            "at least 20m; OVER the time budget",
            "OUTAGE: strategy Recreate",
            "one at a time with 2 others",
            "17 workloads would be restarted",
        ],
    );
    assert_has(
        &lab.sh("keelhold restart -A --dry-run --skip-unsafe")
            .succeeds(),
        &["12 workloads would be restarted"],
    );

    // Every restart has begun before this run, so none has to fit into its time.
    ns.kubectl("rollout restart statefulset/slow").succeeds();
    let output = lab
        .sh("keelhold restart -A --since 1h --timeout 1s")
        .succeeds();
    let attention: Vec<_> = output
        .lines()
        .filter(|line| line.starts_with("ATTENTION"))
        .collect();
    assert!(
        attention.len() == 1 && attention[0].starts_with("ATTENTION StatefulSet blue/slow: "),
        "{output}"
    );
    assert_has(&output, &["16 skipped, 1 unfinished in "]);
    ns.kubectl("delete statefulset/slow --cascade=orphan")
        .succeeds();
}

fn a_killed_run_resumes_and_restarts_nothing_twice(lab: &Lab) {
    let (before, log) = (generations(lab), lab.file("restart.log", ""));
    let killed = lab.spawn(&format!(
        "keelhold restart -A -l keelhold.dev/controller --parallel 2 > {log}"
    ));
    let first = wait_for("it is half-way", || {
        std::fs::read_to_string(&log)
            .ok()
            .filter(|text| text.matches(" done ").count() >= 4)
    });
    drop(killed);
    let since = first.lines().next().unwrap().rsplit(' ').next().unwrap();
    let resumed = lab
        .sh(&format!(
            "keelhold restart -A -l keelhold.dev/controller --since {since} --strict --timeout 10m -o json"
        ))
        .exits_with(0)
        .json();
    assert!(
        resumed["summary"]["skipped"].as_i64() >= Some(4)
            && resumed["summary"]["done"].as_i64() > Some(0),
        "{resumed}"
    );
    assert_eq!(
        generations(lab),
        before
            .iter()
            .map(|generation| generation + 1)
            .collect::<Vec<_>>()
    );
}
