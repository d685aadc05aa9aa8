//! What a rehearsal makes of owners, budgets and webhooks that nothing describes.

use super::*;

fn drain(saved: Saved) -> Report {
    saved.rehearse("drain n1")
}

fn widget() -> Object {
    object("example.com/v1", "Widget", "web")
}

fn replica_set(name: &str, replicas: u32) -> Object {
    controlled(object("apps/v1", "ReplicaSet", name), &widget()).spec(json!({"replicas": replicas}))
}

/// A StatefulSet of three, whose pod on n1 has been given a role.
fn with_primary() -> Saved {
    let role = json!({"metadata": {"labels": {"role": "primary"}}});
    Saved::with_nodes(3)
        .run(workload("StatefulSet", "db"), &["n1", "n2", "n3"])
        .patch("db-0", role)
}

fn over_primary(terms: Value) -> Object {
    budget("primary", "db", terms).spec(json!({"selector": {"matchLabels": {"role": "primary"}}}))
}

fn on_evictions(name: &str, patch: Value) -> Object {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]});
    let webhook = json!({"name": name, "failurePolicy": "Ignore", "clientConfig": {"url": "https://hook.invalid"}, "rules": [rule]});
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "evictions",
    );
    configuration.with(json!({"webhooks": [Object(webhook).with(patch).0]}))
}

#[test]
fn a_replica_set_or_a_replication_controller_replaces_its_pods_whoever_owns_it() {
    let controller =
        replica_set("web-1", 1).with(json!({"apiVersion": "v1", "kind": "ReplicationController"}));
    for owner in [replica_set("web-1", 1), controller] {
        let saved = with_pods_of(Saved::with_nodes(2), owner, &["n1"]);
        drain(saved.clone()).shows(
            "web",
            "gap",
            &[r#""kind":"Widget""#, "ask for two in Widget web"],
        );
        drain(saved.without("n2")).shows("web", "down", &["fits on no node"]);
    }
}

#[test]
fn a_budget_expects_the_replicas_of_those_replica_sets_whose_pods_it_selects() {
    let saved = with_pods_of(
        Saved::with_nodes(2),
        replica_set("stable", 2),
        &["n1", "n2"],
    );
    let saved = with_pods_of(saved, replica_set("canary", 1), &["n2"]);
    drain(saved.with(one_at_a_time("stable"))).shows("web", "safe", &[]);
}

#[test]
fn a_kind_of_another_group_is_not_the_built_in_one_of_its_name() {
    let daemons = |api_version| {
        with_pods_of(
            Saved::with_nodes(2),
            object(api_version, "DaemonSet", "agent"),
            &["n1"],
        )
    };
    drain(daemons("example.com/v1")).shows("agent", "unknown", &["a DaemonSet of example.com"]);
    assert_eq!(
        daemons("apps/v1").without("agent").rehearse("drain n1").0["workloads"],
        json!([])
    );
}

#[test]
fn without_a_scale_max_unavailable_allows_nothing() {
    let job = object("batch/v1", "Job", "web").spec(json!({"backoffLimit": 6}));
    let saved = with_pods_of(Saved::with_nodes(2), job, &["n1", "n2"]);
    drain(saved.clone().with(one_at_a_time("web"))).shows(
        "web",
        "stuck",
        &["a whole number as minAvailable"],
    );
    let all = budget("web", "web", json!({"minAvailable": 2}));
    drain(saved.with(all)).shows("web", "stuck", &["Lower minAvailable in budget web to 1"]);
}

#[test]
fn a_budget_counts_only_the_pods_that_it_selects() {
    let held = |terms, help| {
        drain(with_primary().with(over_primary(terms)))
            .shows("db", "stuck", &[help])
            .never_says("Set maxUnavailable");
    };
    held(json!({"minAvailable": 1}), "guards only 1 pod of 3");
    held(json!({"maxUnavailable": 1}), "counts all 3 replicas");
}

#[test]
fn no_second_budget_is_advised_where_one_may_come_to_cover_a_pod() {
    let waiting = over_primary(json!({"minAvailable": 1}));
    let saved = Saved::with_nodes(2).run(workload("StatefulSet", "db"), &["n1", "n1"]);
    drain(saved.with(waiting))
        .shows("db", "gap", &["budget primary"])
        .never_says("Add a PodDisruptionBudget");
}

#[test]
fn the_hold_of_an_undescribed_operator_is_unknown() {
    let kept = controlled(over_primary(json!({"minAvailable": 1})), &widget());
    let report = drain(with_primary().with(kept));
    report.shows(
        "db",
        "unknown",
        &["which Widget web keeps", "Describe Widget"],
    );
    assert_eq!(report.0["steps"][0]["finishes"], false);
}

#[test]
fn a_budget_is_the_operators_also_through_the_workload_that_owns_it() {
    let saved = with_primary().patch(
        "db",
        json!({"metadata": {"ownerReferences": [reference(&widget())]}}),
    );
    let kept = controlled(
        over_primary(json!({"minAvailable": 1})),
        &workload("StatefulSet", "db"),
    );
    drain(saved.with(kept)).shows("db", "unknown", &["which Widget web keeps"]);
}

#[test]
fn a_budget_with_any_other_owner_holds_and_is_not_the_thing_to_edit() {
    let kept = controlled(budget("web", "web", json!({"minAvailable": 2})), &web());
    let report = drain(Saved::with_nodes(2).run(web(), &["n1", "n2"]).with(kept));
    report.shows("web", "stuck", &["Make the change in Deployment web"]);
}

#[test]
fn an_unknown_hold_hides_nothing_that_is_down() {
    let kept = controlled(over_primary(json!({"minAvailable": 1})), &widget());
    let report = drain(with_primary().with(kept).run(web().on_node("n1"), &["n1"]));
    report.shows("db", "unknown", &[]).shows("web", "down", &[]);
    assert_eq!(report.0["outcome"], "down");
}

#[test]
fn of_two_budgets_it_is_the_users_that_has_to_go() {
    let kept = controlled(over_primary(json!({"minAvailable": 1})), &widget());
    let report = drain(with_primary().with(kept).with(budget(
        "ours",
        "db",
        json!({"maxUnavailable": 1}),
    )));
    report.shows("db", "stuck", &["Take its pods out of ours"]);
}

#[test]
fn an_undescribed_webhook_on_evictions_makes_the_pods_that_it_covers_unknown() {
    let saved = Saved::with_nodes(2).run(web(), &["n1", "n2"]);
    let covering = on_evictions("hook.example.com", json!({}));
    drain(saved.clone().with(covering.clone())).shows(
        "web",
        "unknown",
        &["webhook hook.example.com"],
    );
    let elsewhere =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}});
    drain(saved.with(on_evictions("hook.example.com", elsewhere))).shows("web", "safe", &[]);
    let pinned = Saved::with_nodes(2).run(web().on_node("n1"), &["n1"]);
    drain(pinned.with(covering)).shows("web", "down", &[]);
}

#[test]
fn a_harmless_webhook_is_an_assumption() {
    let saved = Saved::with_nodes(2).run(web(), &["n1", "n2"]);
    let report = drain(saved.with(on_evictions(HARMLESS_WEBHOOK, json!({}))));
    report.shows("web", "safe", &[]);
    assert_has(
        &report.0["assumptions"].to_string(),
        &["not refused by validation.gatekeeper.sh"],
    );
}

#[test]
fn a_webhook_is_not_harmless_beside_the_objects_that_it_enforces() {
    let saved = Saved::with_nodes(2)
        .run(web(), &["n1", "n2"])
        .with(on_evictions("vpodeviction.kb.io", json!({})));
    drain(saved.clone()).shows("web", "safe", &[]);
    let enforced = object("policy.kruise.io/v1alpha1", "PodUnavailableBudget", "web");
    drain(saved.with(enforced.metadata(json!({"namespace": "default"})))).shows(
        "web",
        "unknown",
        &["vpodeviction.kb.io"],
    );
}

#[test]
fn a_gap_in_a_distributions_component_is_reported_apart_and_fails_nothing() {
    let component = web().metadata(json!({"namespace": "openshift-dns-operator"}));
    let rehearse = |workload: Object| {
        let saved = Saved::with_nodes(2).run(workload, &["n1"]);
        keelhold("rehearse drain n1 --from - --fail-on gap", saved.to_json())
    };
    let text = rehearse(component.clone()).succeeds();
    assert_has(
        &text,
        &["Gaps in the components of OpenShift, which are not yours to mend: web."],
    );
    assert!(!text.contains("help:"), "{text}");
    assert_eq!(rehearse(web()).code, 1);
    assert_eq!(rehearse(component.on_node("n1")).code, 1);
}

#[test]
fn an_apply_says_that_it_plays_no_rollout_of_an_operators() {
    let saved = Saved::with_nodes(2).run(web(), &["n1"]);
    let report = saved.apply(&[object("argoproj.io/v1alpha1", "Rollout", "cart")]);
    assert_has(
        &report.0["assumptions"].to_string(),
        &["the pods of Rollout cart stay as they are"],
    );
}
