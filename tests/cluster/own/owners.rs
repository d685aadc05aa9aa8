//! Pods that an operator or a Job owns are rehearsed, and then really drained from node1.
//!
//! A cordon affects every pod, so the drains take turns in one cluster. Each leaves node1 empty for the next.

pub(super) mod database;
mod drain;
mod patroni;

use crate::harness::*;
use database::{Database, Operator};
use drain::{Drain, Rehearsal, start_on_node1};

#[test]
fn drains_of_owned_pods_go_as_rehearsed() {
    let lab = Lab::bare("owners", 3);
    lab.add_crds("crds.yaml");
    let ns = lab.namespace("team");
    Operator::load(&lab);

    // These mostly wait, so the large image is loaded meanwhile.
    std::thread::scope(|scope| {
        scope.spawn(|| patroni::load(&lab));
        a_drain_waits_for_the_operator_that_it_has_evicted(&ns);
        an_evicted_operator_with_nowhere_to_go_hangs_its_database(&ns);
    });
    Operator::run_beside_the_drain(&ns);
    healthy_databases_switch_over_and_other_owners_replace_their_pods(&ns);
    databases_without_a_ready_replica_and_closed_budgets_hold_the_drain(&ns);
}

fn a_drain_waits_for_the_operator_that_it_has_evicted(ns: &Namespace) {
    Operator::run_in_the_drains_way(ns, &["node1", "node2"]);
    let database = Database::stand_in(ns, "waiting");
    start_on_node1(ns, &[database.manifest()]);
    database.scale(2, 2);

    let rehearsal = Rehearsal::described(ns, "evicted-operator");
    Drain::start(ns).finishes();

    database.has_switched_over();
    rehearsal.says_it_finishes(true);
    rehearsal.says("waiting", "safe");
    rehearsal.says(Operator::NAME, "gap");
    database.delete();
}

fn an_evicted_operator_with_nowhere_to_go_hangs_its_database(ns: &Namespace) {
    Operator::run_in_the_drains_way(ns, &["node1"]);
    let database = Database::stand_in(ns, "orphaned");
    start_on_node1(ns, &[database.manifest()]);
    database.scale(2, 2);

    let rehearsal = Rehearsal::described(ns, "pinned-operator");
    let mut drain = Drain::start(ns);
    Operator::wait_until_unschedulable(ns);
    drain.is_held_by("orphaned-0");

    rehearsal.says_it_finishes(false);
    rehearsal.says(Operator::NAME, "down");
    let held = rehearsal.says("orphaned", "stuck");
    assert_has(&held.to_string(), &["the database operator"]);

    Operator::run_beside_the_drain(ns);
    drain.finishes();
    database.has_switched_over();
    database.delete();
}

fn healthy_databases_switch_over_and_other_owners_replace_their_pods(ns: &Namespace) {
    let (healthy, postgres) = (
        Database::stand_in(ns, "healthy"),
        patroni::database(ns, "postgres"),
    );
    let ignoring = json!({"podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]}});
    let mut objects = vec![
        healthy.manifest(),
        postgres.manifest(),
        job("fragile"),
        job("patient").spec(ignoring),
    ];
    objects.extend(pair_of_a_widget(ns, "ReplicaSet", "set", 1));
    objects.extend(pair_of_a_widget(
        ns,
        "ReplicationController",
        "controller",
        1,
    ));
    start_on_node1(ns, &objects);
    healthy.scale(2, 2);
    postgres.scale(2, 2);
    patroni::write(&postgres, "before");

    let rehearsal = Rehearsal::described(ns, "healthy");
    let undescribed = Rehearsal::undescribed(ns, "healthy-undescribed");
    let pods = PodWatch::start(ns, "app");
    Drain::start(ns).finishes();

    rehearsal.says_it_finishes(true);
    for database in [&healthy, &postgres] {
        database.has_switched_over();
        rehearsal.says(database.name(), "safe");
        undescribed.says(database.name(), "unknown");
    }
    patroni::write(&postgres, "after");
    assert_eq!(patroni::read(&postgres), "before after");

    wait_until("one Job has failed for good, and the other runs on", || {
        let failure = "get job fragile -o jsonpath={.status.conditions[*].reason}";
        ns.kubectl(failure)
            .succeeds()
            .contains("BackoffLimitExceeded")
            && ready_pods(ns, "app=patient").len() == 1
    });
    assert_eq!(ns.names("pods -l app=fragile"), [""; 0]);
    rehearsal.says("fragile", "down");
    rehearsal.says("patient", "gap");

    let fewest = pods.fewest_serving(ns);
    for pair in ["set", "controller"] {
        wait_until("both pods are replaced", || {
            ready_pods(ns, &format!("app={pair}")).len() == 2
        });
        assert_eq!(fewest[pair], 1);
        assert_eq!(rehearsal.says(pair, "safe")["readyAfter"], 2);
    }
    // A Job's new pod comes late, and so may be on node1 again.
    ns.kubectl("delete job patient").succeeds();
    healthy.delete();
    postgres.delete();
    wait_until("node1 is empty", || {
        ns.names("pods --field-selector spec.nodeName=node1")
            .is_empty()
    });
}

fn databases_without_a_ready_replica_and_closed_budgets_hold_the_drain(ns: &Namespace) {
    let single = Database::stand_in(ns, "single");
    let degraded = Database::with_a_broken_replica(ns, "degraded");
    let postgres = patroni::database(ns, "lone-postgres");
    let databases = [&single, &degraded, &postgres];
    let mut objects = databases.map(Database::manifest).to_vec();
    objects.extend(pair_of_a_widget(ns, "ReplicaSet", "closed", 0));
    objects.extend(pods_of_a_widget(ns, "unscaled"));
    start_on_node1(ns, &objects);
    degraded.scale(2, 1);
    patroni::write(&postgres, "before");
    single.has_an_edit_of_its_budget_put_back();

    let rehearsal = Rehearsal::described(ns, "held");
    let undescribed = Rehearsal::undescribed(ns, "held-undescribed");
    let mut drain = Drain::start(ns);

    rehearsal.says_it_finishes(false);
    for database in databases {
        database.wait_until_the_operator_finds_no_replica();
        drain.is_held_by(&database.primary());
        let held = rehearsal.says(database.name(), "stuck");
        assert_eq!(held["may"], false);
        let help = held["help"].as_str().unwrap();
        assert_has(help, &["spec.instances"]);
        assert!(
            !help.contains("budget") && !help.contains("minAvailable"),
            "{help}"
        );
        undescribed.says(database.name(), "unknown");
    }
    assert_eq!(patroni::read(&postgres), "before");
    ns.wait_for_event(
        "unscaled",
        "CalculateExpectedPodCountFailed",
        "scale subresource",
    );
    assert_eq!(
        ns.get("poddisruptionbudget/closed")["status"]["expectedPods"],
        2
    );
    for app in ["closed", "unscaled"] {
        let pods = ns.names(&format!("pods -l app={app}"));
        assert_eq!(pods.len(), 2);
        pods.iter().for_each(|pod| drain.is_held_by(pod));
        rehearsal.says(app, "stuck");
    }

    // Doing as the help says frees the same drain.
    for (budget, spec) in [
        ("closed", json!({"maxUnavailable": 1})),
        (
            "unscaled",
            json!({"maxUnavailable": null, "minAvailable": 0}),
        ),
    ] {
        let patch = json!({"spec": spec});
        ns.kubectl(&format!("patch poddisruptionbudget {budget} -p '{patch}'"))
            .succeeds();
    }
    single.set_instances(2);
    degraded.set_instances(3);
    postgres.set_instances(2);
    drain.finishes();
    databases.into_iter().for_each(Database::has_switched_over);
    assert_eq!(patroni::read(&postgres), "before");
}

/// Its pod never ends by itself, and fails when it is ended.
fn job(name: &str) -> Object {
    workload("Job", name)
        .with(json!({"apiVersion": "batch/v1", "spec": {"selector": null, "backoffLimit": 0}}))
        .pod(json!({"restartPolicy": "Never"}))
        .container(json!({"command": ["sleep", "3600"], "args": null, "readinessProbe": null}))
}

/// Two replicas under a budget, whose controller belongs to a custom resource that has no scale.
fn pair_of_a_widget(ns: &Namespace, kind: &str, name: &str, max_unavailable: u32) -> [Object; 2] {
    let mut pair = workload(kind, name).replicas(2).owned_by(&ns.widget(name));
    if kind == "ReplicationController" {
        pair = pair.with(json!({"apiVersion": "v1", "spec": {"selector": null}}));
    }
    [
        pair,
        budget(name, name, json!({"maxUnavailable": max_unavailable})),
    ]
}

/// Two pods that such a resource owns directly, under a budget that seems to let one go.
fn pods_of_a_widget(ns: &Namespace, name: &str) -> [Object; 3] {
    let (widget, template) = (ns.widget(name), &deployment(name).0["spec"]["template"]);
    let pod = |index| {
        object("v1", "Pod", &format!("{name}-{index}"))
            .with(template.clone())
            .owned_by(&widget)
    };
    [
        pod(0),
        pod(1),
        budget(name, name, json!({"maxUnavailable": 1})),
    ]
}

fn ready_pods(ns: &Namespace, selector: &str) -> Vec<Value> {
    let pods = ns.items(&format!("pods -l {selector}"));
    pods.into_iter().filter(is_serving).collect()
}
