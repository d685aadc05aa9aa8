//! A new user follows a rehearsal's plan to the letter, and then upgrades in haste.

use super::owners::database::{Database, Operator};
use crate::harness::*;
use crate::served_webhook::served_webhook;
use std::collections::BTreeSet;

const MOST_STEPS: usize = 8;
const DESCRIPTION: &str = "tests/cluster/fixtures/database-description.yaml";
const SINGLETON: &str = "docker.io/velero/velero:v1.17.0";

fn application(name: &str) -> Object {
    deployment(name).label("keelhold.dev/controller", "false")
}

/// One of each shape that add-ons come in.
fn add_ons() -> (Vec<Object>, Vec<Object>) {
    let workloads = vec![
        deployment("issuer"),
        deployment("backup").image(SINGLETON).recreate(),
        deployment("ingress").replicas(2).ready_after(4),
        application("dashboard"),
        application("gateway"),
        workload("StatefulSet", "cache").replicas(2),
    ];
    let budgets = vec![
        budget("gateway", "gateway", json!({"minAvailable": 1})),
        budget("cache", "cache", json!({"maxUnavailable": 0})),
    ];
    (workloads, budgets)
}

/// The steps that it took.
fn follow(lab: &Lab, plan: &Value) -> usize {
    let steps = plan["steps"].as_array().unwrap();
    for step in steps.iter().filter(|step| step["remedy"] != "accept") {
        let edits = step["edits"].as_array().into_iter().flatten();
        for change in edits.chain(step.get("values").map(|_| step)) {
            let command = change["command"].as_str();
            let command = command.unwrap_or_else(|| panic!("nothing to paste: {step:#}"));
            lab.sh(&command.replace("CHART", "charts/keelhold"))
                .succeeds();
        }
        assert_ne!(step["remedy"], "by-hand", "{step:#}");
    }
    steps.len()
}

fn accept_gaps(lab: &Lab) {
    let policy = lab.sh("keelhold rehearse upgrade -o exemptions").succeeds();
    let file = lab.file("accepted.yaml", &policy);
    lab.install(&format!(
        "--reuse-values --set-file policies.accepted={file}"
    ));
}

#[test]
fn following_the_plan_ends_green_and_a_hasty_upgrade_takes_only_what_was_accepted() {
    let lab = Lab::with_nodes("plan", 3);
    lab.control(&["stand-in", SINGLETON]);
    Operator::load(&lab);
    lab.install(&format!(
        "--set mode=audit --set-file policies.database={DESCRIPTION}"
    ));
    let (ns, policy) = (lab.namespace("team"), lab.namespace("policy"));
    let (mut workloads, budgets) = add_ons();
    workloads.push(Operator::deployment("1"));
    ns.run(&[workloads.clone(), budgets].concat());
    let database = Database::stand_in(&ns, "orders");
    ns.apply(&database.manifest()).succeeds();
    database.scale(1, 1);
    let covered = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["team", "policy"]});
    let selector =
        json!({"namespaceSelector": {"matchLabels": null, "matchExpressions": [covered]}});
    let webhook = served_webhook("Deployment", "policy", selector);
    policy.run(&[&webhook.secret_and_service[..], &[webhook.server]].concat());
    lab.apply(&webhook.configuration);

    let rehearse = || lab.sh("keelhold rehearse upgrade --fail-on gap -o json");
    let before = rehearse().exits_with(1).json();
    assert_eq!(before["outcome"], "down");
    assert_eq!(
        before["plan"]["after"]["outstanding"], "safe",
        "{:#}",
        before["plan"]
    );
    assert!(follow(&lab, &before["plan"]) <= MOST_STEPS);
    wait_until("the database has its replica", || {
        ns.items("pods -l app=orders,role")
            .iter()
            .filter(|pod| is_serving(pod))
            .count()
            == 2
    });
    wait_until("Keelhold's old pods are gone", || {
        lab.own_namespace().names("pods").len() == 2
    });
    accept_gaps(&lab);
    let after = rehearse().exits_with(0).json();

    let watch = PodWatch::in_all_namespaces(&lab, "app");
    for node in ["node1", "node2", "node3"] {
        let drain =
            format!("kubectl drain {node} --ignore-daemonsets --delete-emptydir-data --timeout 4m");
        lab.sh(&format!("{drain} && kubectl uncordon {node}"))
            .succeeds();
    }
    ns.wait_until_settled(&workloads);
    let fewest = watch.fewest_serving_in(&lab);
    let went_down = fewest
        .iter()
        .filter(|(app, pods)| **pods == 0 && !app.is_empty());
    let went_down: BTreeSet<&str> = went_down.map(|(app, _)| app.as_str()).collect();
    let listed = after["workloads"].as_array().unwrap().iter();
    let accepted = listed.filter(|one| one["accepted"].is_object());
    let accepted: BTreeSet<&str> = accepted.map(|one| one["name"].as_str().unwrap()).collect();
    assert_eq!(accepted, ["backup", Operator::NAME].into());
    assert_eq!(went_down, accepted);
}
