//! `keelhold restart`, on a whole cluster.

use crate::harness::*;

const GATE: &str =
    "{apiVersion: keelhold.dev/v1, kind: Gate, metadata: {name: quorum}, spec: {match: {names: [member-*]}, settle: 3s}}";

fn pod_uids(lab: &Lab) -> std::collections::BTreeMap<String, String> {
    let pods = lab.sh("kubectl get pods -A -o json").json();
    let live = pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] != "Succeeded");
    live.map(|pod| (pod["metadata"]["uid"].to_string(), pod["metadata"]["name"].as_str().unwrap().into())).collect()
}

fn generations(lab: &Lab) -> Vec<i64> {
    let all = lab.sh("kubectl get deployments,statefulsets,daemonsets -A -l keelhold.dev/controller -o jsonpath={.items[*].metadata.generation}").succeeds();
    all.split(' ').map(|generation| generation.parse().unwrap()).collect()
}

#[test]
fn a_whole_cluster_restarts_within_its_budget_and_resumes_after_a_kill() {
    let lab = Lab::start("restart");
    lab.install(&format!("--set failurePolicy=Fail --set-file policies.gate={}", lab.file("gate.yaml", GATE)));
    let namespaces = ["red", "green", "blue"].map(|name| lab.namespace(name));
    let owner = namespaces[0].widget("ceph");
    let special = [
        [1, 2, 3].map(|index| {
            deployment(&format!("mon-{index}")).rolling(0, 1).owned_by(&owner).pod_metadata(json!({"labels": {"group": "mons"}}))
        }),
        [1, 2, 3].map(|index| deployment(&format!("member-{index}"))),
        [
            workload("DaemonSet", "daemon"),
            workload("StatefulSet", "quick"),
            deployment("recreated").recreate().exempt("single-replica-recreate"),
        ],
    ];
    for (ns, special) in namespaces.iter().zip(special) {
        ns.run(&[special.to_vec(), (1..=7).map(|index| deployment(&format!("app-{index}"))).collect()].concat());
    }
    let slow =
        workload("StatefulSet", "slow").replicas(2).spec(json!({"minReadySeconds": 600, "podManagementPolicy": "Parallel"}));
    namespaces[2].apply(&slow).succeeds();
    wait_until("the slow pods run", || namespaces[2].get("statefulset/slow")["status"]["readyReplicas"] == 2);

    let plan = lab.sh("keelhold restart -A --dry-run").succeeds();
    assert_has(
        &plan,
        &[
            "at least 20m; OVER the time budget",
            "OUTAGE: strategy Recreate",
            "one at a time with 2 others",
            "32 workloads would be restarted",
        ],
    );
    assert_has(&lab.sh("keelhold restart -A --dry-run --skip-unsafe").succeeds(), &["27 workloads would be restarted"]);

    let (before, mons) = (pod_uids(&lab), PodWatch::start(&namespaces[0], "group"));
    let output = lab.sh("keelhold restart -A --timeout 3m").succeeds();
    let attention: Vec<_> = output.lines().filter(|line| line.starts_with("ATTENTION")).collect();
    assert!(attention.len() == 1 && attention[0].starts_with("ATTENTION StatefulSet blue/slow: "), "{output}");
    assert_has(&output, &["[gate]", "31 done, 1 unfinished in 3m"]);
    assert!(output.lines().rfind(|line| line.contains(" rolling ")).unwrap().ends_with("keelhold/keelhold"), "{output}");
    assert!(pod_uids(&lab).iter().all(|(uid, name)| !before.contains_key(uid) || name.starts_with("slow-")), "{output}");
    assert_eq!(mons.fewest_serving(&namespaces[0])["mons"], 2);

    namespaces[2].kubectl("delete statefulset/slow --cascade=orphan").succeeds();
    let (before, log) = (generations(&lab), lab.file("restart.log", ""));
    let killed = lab.spawn(&format!("keelhold restart -A -l keelhold.dev/controller --parallel 4 > {log}"));
    let first =
        wait_for("it is half-way", || std::fs::read_to_string(&log).ok().filter(|text| text.matches(" done ").count() >= 10));
    drop(killed);
    let since = first.lines().next().unwrap().rsplit(' ').next().unwrap();
    let resumed =
        lab.sh(&format!("keelhold restart -A -l keelhold.dev/controller --since {since} --strict -o json")).exits_with(0).json();
    assert!(resumed["summary"]["skipped"].as_i64() >= Some(10) && resumed["summary"]["done"].as_i64() > Some(0), "{resumed}");
    assert_eq!(generations(&lab), before.iter().map(|generation| generation + 1).collect::<Vec<_>>());
}
