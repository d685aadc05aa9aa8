//! Ansible's own `kubernetes.core.k8s_drain` drains node1.

use super::*;

/// Runs a playbook of that one task.
fn drain(lab: &Lab) -> Outcome {
    let programs = std::env::var("ANSIBLE_PROGRAMS").expect("tests/cluster/run should set this");
    let options = json!({"name": "node1", "delete_options": {"ignore_daemonsets": true}});
    let play = json!([{
        "hosts": "localhost",
        "gather_facts": false,
        "tasks": [{"kubernetes.core.k8s_drain": options}],
    }]);
    let playbook = lab.file("drain.yaml", &play.to_string());
    let home = lab.folder().join("ansible");
    lab.sh(&format!(
        "LC_ALL=C.UTF-8 ANSIBLE_HOME={} {programs}/ansible-playbook {playbook}",
        home.display()
    ))
}

fn rehearse(lab: &Lab, upgrader: &str) -> Value {
    let pool = "--node-selector kubernetes.io/hostname=node1";
    lab.sh(&format!(
        "keelhold rehearse upgrade --trials never --upgrader {upgrader} {pool} -o json"
    ))
    .json()
}

#[track_caller]
fn assert_says(report: &Value, finishes: bool, outcome: &str) {
    let pair = prediction(report, "pair").unwrap();
    assert_eq!(
        json!([report["steps"][0]["finishes"], pair["outcome"], pair["may"]]),
        json!([finishes, outcome, false]),
        "{report:#}"
    );
}

#[test]
fn ansible_fails_at_the_first_refusal_and_otherwise_finishes() {
    let lab = Lab::bare("ansible", 2);
    let ns = lab.namespace("team");
    let on_node1 = || ns.names("pods -l app=pair --field-selector spec.nodeName=node1");
    let wait_for_open_budget = || {
        wait_until("the budget allows an eviction", || {
            ns.get("poddisruptionbudget/pair")["status"]["disruptionsAllowed"] == 1
        })
    };
    ns.kubectl("cordon node2").succeeds();
    ns.run(&[
        deployment("pair").replicas(2).ready_after(3),
        budget("pair", "pair", json!({"maxUnavailable": 1})),
        workload("DaemonSet", "agent"),
    ]);
    upgrader::uncordon(&lab, "node2");
    wait_for_open_budget();

    // The first eviction spends the budget. kubectl would ask again for the second.
    assert_says(&rehearse(&lab, "kubectl"), true, "safe");
    assert_says(&rehearse(&lab, "ansible"), false, "stuck");
    let failed = drain(&lab).exits_with(2);
    assert_has(&failed.stdout, &["team/pair-", "disruption budget"]);
    assert_eq!(ns.get("node/node1")["spec"]["unschedulable"], true);
    wait_until("one pod has moved", || on_node1().len() == 1);
    wait_for_open_budget();
    upgrader::uncordon(&lab, "node1");

    assert_says(&rehearse(&lab, "ansible"), true, "safe");
    let pods = PodWatch::start(&ns, "app");
    drain(&lab).succeeds();
    wait_until("the other has moved", || on_node1().is_empty());
    assert_eq!(pods.fewest_serving(&ns)["pair"], 1);
}
