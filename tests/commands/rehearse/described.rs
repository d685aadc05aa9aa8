//! An operator that a user's file describes. tests/cases/owners has the built-in descriptions.

use super::*;
use crate::mock_api::Fault;
use tempfile::TempDir;

const HELP: &str = "Database default/db: Raise spec.instances";

fn database() -> Object {
    let spec = json!({"instances": 2, "mode": "move", "password": "hunter2"});
    object("example.com/v1", "Database", "db")
        .metadata(json!({"namespace": "default"}))
        .spec(spec)
}

fn operator() -> Object {
    deployment("operator").image("example.com/database-operator:1")
}

/// The first pod is the primary, and the operator's budget keeps it.
fn instances_on(nodes: &[&str]) -> Saved {
    let mut saved = with_pods_of(Saved::with_nodes(3), database(), nodes);
    for index in 0..nodes.len() {
        let role = if index == 0 { "primary" } else { "replica" };
        saved = saved.patch(
            &format!("db-{index}"),
            json!({"metadata": {"labels": {"role": role}}}),
        );
    }
    let selector = json!({"matchLabels": {"role": "primary"}});
    let primary =
        budget("primary", "db", json!({"minAvailable": 1})).spec(json!({"selector": selector}));
    saved.with(controlled(primary, &database()))
}

fn operated(nodes: &[&str]) -> Saved {
    instances_on(nodes).run(operator(), &["n3"])
}

fn description(patch: Value) -> TempDir {
    let spec = json!({
        "resource": {"apiVersion": "example.com/v1", "kind": "Database"},
        "guarded": false,
        "operators": [{"name": "the database operator", "images": ["*/database-operator"]}],
        "pods": {"remade": "SameName", "role": {"labels": ["role"], "primary": "primary", "replica": "replica"}},
        "drain": [{"when": "pod.primary", "then": "Switch", "cause": "no replica can take over", "help": "Raise spec.instances"}],
    });
    let document = object("keelhold.dev/v1", "ManagedResource", "database")
        .spec(spec)
        .spec(patch);
    folder(&[("database.json", document.0.to_string().as_bytes())])
}

fn policy(description: &TempDir) -> String {
    format!("--policy {}", description.path().display())
}

fn rehearse(saved: Saved, action: &str, patch: Value) -> Report {
    let description = description(patch);
    saved.rehearse(&format!("{action} {}", policy(&description)))
}

fn drain(saved: Saved) -> Report {
    rehearse(saved, "drain n1", json!({}))
}

fn drain_by(saved: Saved, rule: Value) -> Report {
    rehearse(saved, "drain n1", json!({"drain": [rule]}))
}

fn unready() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
}

#[test]
fn a_switchover_takes_the_primary_out_of_its_budget() {
    drain(operated(&["n1", "n2"])).shows("db", "safe", &["switches over"]);
    operated(&["n1", "n2"])
        .rehearse("drain n1")
        .shows("db", "unknown", &[]);
}

#[test]
fn an_upgrade_follows_the_role_from_node_to_node() {
    let report = rehearse(operated(&["n1", "n2"]), "upgrade", json!({}));
    report.shows("db", "safe", &[r#""readyAfter":2"#]);
}

#[test]
fn a_switchover_needs_a_ready_replica_on_an_open_node() {
    drain(operated(&["n1"])).shows("db", "stuck", &["no replica can take over", HELP]);
    drain(operated(&["n1", "n2"]).patch("db-1", unready())).shows(
        "db",
        "stuck",
        &["pod db-1 is not Ready", HELP],
    );
    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n2"}}});
    let report = rehearse(
        operated(&["n1", "n2"]).patch("db-1", pinned),
        "drain n1 n2",
        json!({}),
    );
    report.shows("db", "stuck", &["fits on no node"]);
}

#[test]
fn a_replica_on_the_same_node_moves_first_and_then_takes_over() {
    drain(operated(&["n1", "n1"])).shows("db", "safe", &["switches over"]);
}

#[test]
fn a_primary_that_no_budget_keeps_may_be_evicted_before_it_hands_over() {
    drain(operated(&["n1", "n2"]).without("primary")).shows(
        "db",
        "may gap",
        &["evicts its primary"],
    );
}

#[test]
fn a_drain_waits_for_an_operator_that_it_evicts() {
    let saved = instances_on(&["n1", "n2"]);
    drain(saved.clone().run(operator(), &["n1"])).shows("db", "safe", &[]);
    drain(saved.run(operator().on_node("n1"), &["n1"]))
        .shows("operator", "down", &[])
        .shows(
            "db",
            "may stuck",
            &["the database operator (Deployment default/operator) has no Ready pod"],
        );
}

#[test]
fn an_operator_that_is_not_running_remakes_nothing_and_promotes_nothing() {
    let saved = instances_on(&["n1", "n2"]).run(operator(), &[]);
    drain(saved.clone()).shows("db", "stuck", &["has no Ready pod"]);
    drain(saved.without("primary")).shows(
        "db",
        "down",
        &["evicts its primary", "has no Ready pod"],
    );
}

#[test]
fn what_rests_on_an_operator_that_is_not_found_is_unknown() {
    drain(instances_on(&["n1", "n2"])).shows(
        "db",
        "unknown",
        &["the database operator, which was not found"],
    );
}

#[test]
fn a_release_passes_the_operators_budget_but_not_the_users() {
    let release = json!({"then": "Release", "note": "It lets go", "help": "Raise spec.instances"});
    drain_by(operated(&["n1"]), release.clone()).shows("db", "gap", &["It lets go", HELP]);
    let ours = budget("ours", "db", json!({"minAvailable": 1}));
    drain_by(operated(&["n1"]).without("primary").with(ours), release).shows(
        "db",
        "stuck",
        &["budget ours"],
    );
}

#[test]
fn a_hold_needs_no_budget_and_shows_its_detail() {
    let hold = json!({"when": "object.spec.mode == 'move'", "then": "Hold", "cause": "it waits for", "detail": "peers.map(p, p.name)"});
    drain_by(operated(&["n1", "n2"]).without("primary"), hold).shows(
        "db",
        "stuck",
        &["it waits for: db-1"],
    );
}

#[test]
fn a_pod_that_is_remade_keeps_its_name() {
    let hold = json!({"when": "pod.primary", "then": "Hold", "cause": "it waits for", "detail": "peers.map(p, p.name)"});
    drain_by(operated(&["n1", "n1"]), hold).shows("db", "stuck", &["it waits for: db-1"]);
}

#[test]
fn a_migration_has_no_gap_but_needs_room() {
    let migrate = json!({"then": "Migrate"});
    drain_by(operated(&["n1"]), migrate.clone()).shows(
        "db",
        "safe",
        &["migrates it", r#""readyAfter":1"#],
    );
    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n1"}}});
    drain_by(operated(&["n1"]).patch("db-0", pinned), migrate).shows(
        "db",
        "stuck",
        &["fits on no node"],
    );
}

#[test]
fn a_pod_that_is_stopped_is_not_replaced() {
    let stop = json!({"then": "Stop", "help": "Raise spec.instances"});
    drain_by(operated(&["n1"]).without("primary"), stop).shows("db", "down", &[HELP]);
}

#[test]
fn a_rule_that_cannot_tell_or_cannot_be_evaluated_is_unknown() {
    let unknown = json!({"then": "Unknown", "cause": "a person decides"});
    drain_by(operated(&["n1"]), unknown).shows("db", "unknown", &["a person decides"]);
    let faulty = json!({"when": "object.spec.absent", "then": "Release"});
    drain_by(operated(&["n1"]), faulty.clone()).shows(
        "db",
        "unknown",
        &["description of Database fails"],
    );
    drain_by(operated(&["n1"]).without("primary"), faulty).shows(
        "db",
        "unknown",
        &["description of Database fails"],
    );
}

#[test]
fn a_description_says_which_pods_the_resource_can_do_without() {
    let pods = |dispensable: &str| json!({"drain": null, "pods": {"role": null, "remade": "WhenNodeReturns", "dispensable": dispensable}});
    let saved = operated(&["n1", "n2"]).without("primary");
    rehearse(saved.clone(), "drain n1", pods("size(peers) > 0")).shows("db", "safe", &[]);
    rehearse(saved.clone(), "drain n1", pods("size(peers) > 1")).shows(
        "db",
        "down",
        &["only once n1 is uncordoned"],
    );
    rehearse(saved, "upgrade --patient", pods("size(peers) > 1")).shows(
        "db",
        "gap",
        &["a pod that it cannot work without"],
    );
}

#[test]
fn max_unavailable_counts_through_the_resources_scale() {
    let saved = operated(&["n1", "n2"])
        .without("primary")
        .with(one_at_a_time("db"));
    let scale = |path: Value| json!({"drain": null, "pods": {"role": null, "scale": path}});
    rehearse(saved.clone(), "drain n1", scale(json!("spec.instances"))).shows("db", "safe", &[]);
    rehearse(saved, "drain n1", scale(Value::Null)).shows("db", "stuck", &["cannot count"]);
}

#[test]
fn related_objects_are_found_by_node_and_grouped() {
    let copy = |name: &str, volume: &str, node: &str| {
        let copy = object("example.com/v1", "Copy", name).metadata(json!({"namespace": "default"}));
        copy.spec(json!({"volume": volume, "node": node}))
    };
    let related = json!({"resource": {"apiVersion": "example.com/v1", "kind": "Copy"}, "nodeField": "spec.node", "groupBy": "spec.volume"});
    let lone = "related.copies.filter(copies, size(copies) == 1)";
    let rule = json!({"when": format!("size({lone}) > 0"), "then": "Hold", "cause": "last copy", "detail": format!("{lone}.map(c, c[0].spec.volume)")});
    let patch = json!({"related": {"copies": related}, "drain": [rule, {"then": "Release"}]});
    let saved = operated(&["n1"])
        .with(copy("a1", "a", "n1"))
        .with(copy("a2", "a", "n2"))
        .with(copy("b2", "b", "n2"));
    rehearse(saved.clone(), "drain n1", patch.clone()).shows("db", "gap", &[]);
    rehearse(saved.without("a2"), "drain n1", patch).shows("db", "stuck", &["last copy: a\""]);
}

fn reading(field: &str) -> TempDir {
    let when = format!("object.?spec.?{field}.hasValue()");
    description(json!({"drain": [{"when": when, "then": "Release"}]}))
}

#[test]
fn a_snapshot_keeps_only_what_is_read_and_knows_what_it_lacks() {
    let (of_mode, of_instances) = (reading("mode"), reading("instances"));
    let mock = saving::serving(&operated(&["n1"]));
    let snapshot = saving::against(&mock, &format!("snapshot {}", policy(&of_mode))).succeeds();
    assert!(!snapshot.contains("hunter2"), "{snapshot}");
    let drain = |description| saving::from(&snapshot, &format!("drain n1 {}", policy(description)));
    drain(&of_mode).shows("db", "gap", &[]);
    drain(&of_instances).shows("db", "unknown", &["take it again with the same --policy"]);
}

#[test]
fn a_resource_is_read_at_the_version_that_the_cluster_serves() {
    let saved = operated(&["n1"]).patch("db", json!({"apiVersion": "example.com/v1beta2"}));
    let (mock, description) = (saving::serving(&saved), reading("mode"));
    let live = saving::against(
        &mock,
        &format!("rehearse drain n1 -o json {}", policy(&description)),
    );
    Report(live.json()).shows("db", "gap", &[]);
}

#[test]
fn a_resource_that_may_not_be_read_makes_only_its_own_pods_unknown() {
    let (mock, description) = (
        saving::serving(&operated(&["n1"]).run(web(), &["n1", "n2"])),
        reading("mode"),
    );
    mock.fail(&["list"], "databases", Fault::Status(403));
    let live = saving::against(
        &mock,
        &format!("rehearse drain n1 -o json {}", policy(&description)),
    );
    Report(live.json())
        .shows("db", "unknown", &["Database.example.com could not be read"])
        .shows("web", "safe", &[]);
}

#[test]
fn audit_reads_the_resource_and_says_when_a_hold_is_unknown() {
    let mock = saving::serving(&operated(&["n1"]));
    let first_node = |flags: &str| {
        saving::against(&mock, &format!("audit -A -o json {flags}")).json()["nodes"][0].clone()
    };
    let hold =
        json!({"when": "object.spec.mode == 'move'", "then": "Hold", "cause": "it is pinned"});
    let description = description(json!({"drain": [hold]}));
    let described = first_node(&policy(&description));
    assert_eq!(described["holds"][0]["reason"], "it is pinned");
    let undescribed = saving::against(&mock, "audit -A").stdout;
    assert_has(
        &undescribed,
        &[
            "n1: a drain may not finish",
            "operator of Database does in a drain is not described",
        ],
    );
}
