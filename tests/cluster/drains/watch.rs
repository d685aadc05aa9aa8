//! `keelhold watch` meets each kind of hold on a real cluster, and the first command that it prints frees the drain.
//!
//! The holds are side by side, each in a namespace of its own. `node1` is drained, `node3` dies, and `node2` takes the pods.

mod holds;

use crate::harness::*;
use test_support::lines::Lines;

/// It asks again after any error, as most upgraders do.
fn drain(lab: &Lab, node: &str, flags: &str) -> Background {
    let drain = format!(
        "kubectl drain {node} --ignore-daemonsets --delete-emptydir-data --force --timeout 10s {flags}"
    );
    lab.spawn(&format!(
        "sh -c 'until {drain}; do sleep 1; done >/dev/null 2>&1'"
    ))
}

fn wait_until_finished(mut drain: Background) {
    let status = wait_for("the drain finishes", || drain.0.try_wait().unwrap());
    assert!(status.success());
}

fn holds_now(lab: &Lab, flags: &str) -> Vec<Value> {
    let state = lab
        .sh(&format!("keelhold watch --once -o json {flags}"))
        .json();
    let nodes = state["nodes"].as_array().unwrap().iter();
    nodes
        .flat_map(|node| node["holds"].as_array().unwrap().clone())
        .collect()
}

fn find<'a>(holds: &'a [Value], namespace: &str, cause: &str) -> Option<&'a Value> {
    holds.iter().find(|hold| {
        hold["pod"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{namespace}/"))
            && hold["cause"].as_str().unwrap().contains(cause)
    })
}

fn wait_for_hold(lab: &Lab, flags: &str, namespace: &str, cause: &str) -> Value {
    wait_for(&format!("{namespace} is held by `{cause}`"), || {
        find(&holds_now(lab, flags), namespace, cause).cloned()
    })
}

#[track_caller]
fn run_first_command(lab: &Lab, hold: &Value, verb: &str) {
    let command = hold["commands"][0]
        .as_str()
        .unwrap_or_else(|| panic!("no command in {hold}"));
    assert!(command.starts_with(&format!("kubectl {verb} ")), "{hold}");
    lab.sh(command).succeeds();
}

/// An ordinary app, whose pods run on these nodes and prefer the first.
fn app(name: &str, nodes: &[&str]) -> Object {
    let term = |nodes: &[&str]| json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]});
    let affinity = json!({
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term(nodes)]},
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term(&nodes[..1])}],
    });
    deployment(name)
        .label("keelhold.dev/controller", "false")
        .pod(json!({"affinity": {"nodeAffinity": affinity}}))
}

#[test]
fn watch_frees_each_kind_of_hold_and_follows_an_upgrade_to_its_end() {
    let lab = Lab::with_nodes("watch", 3);
    holds::each_is_freed(&lab);
    lab.sh("helm uninstall keelhold -n keelhold").succeeds();
    a_node_is_reopened_for_a_pod_that_fits_nowhere_else(&lab);
    an_upgrade_is_followed_across_a_restart_of_the_api_server(&lab);
}

/// `node1` is still closed after its drain.
fn a_node_is_reopened_for_a_pod_that_fits_nowhere_else(lab: &Lab) {
    let ns = lab.namespace("no-room");
    ns.run(&[
        app("cramped", &["node2", "node1"]).replicas(2),
        budget("cramped", "cramped", json!({"maxUnavailable": 1})),
    ]);
    let drain = drain(lab, "node2", "--pod-selector app=cramped");
    run_first_command(
        lab,
        &wait_for_hold(lab, "", "no-room", "is unschedulable"),
        "uncordon",
    );
    wait_until_finished(drain);
    ns.kubectl("delete deployments --all").succeeds();
}

fn an_upgrade_is_followed_across_a_restart_of_the_api_server(lab: &Lab) {
    lab.sh("kubectl wait node/node3 --for condition=Ready --timeout 4m && kubectl uncordon node1 node2 node3")
        .succeeds();
    let ns = lab.namespace("upgraded");
    ns.run(&[app("lone", &["node1", "node2"])]);
    let mut lines = Lines::of(&mut lab.command("exec keelhold watch"));
    lines.wait_for("None of 3 nodes is being drained");
    for node in ["node1", "node2", "node3"] {
        wait_until_finished(drain(lab, node, ""));
        lines.wait_for(&format!("{node}: done"));
        if node == "node1" {
            lab.control(&["restart", "apiserver"]);
        }
        wait_until("the node is open again", || {
            lab.sh(&format!("kubectl uncordon {node}")).is_ok()
        });
    }
    assert_has(
        &lines.until_exit_with(0),
        &[
            "The upgrade has ended: 3 of 3 nodes done",
            "gap: Deployment upgraded/lone had no Ready pod",
            "in the drain of node1",
            "nothing is left down",
        ],
    );
}
