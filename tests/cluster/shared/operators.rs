//! Custom resources, and the workloads that their operators make.

use crate::harness::*;

#[test]
fn a_bad_value_is_refused_where_the_user_typed_it() {
    let ns = Lab::shared().namespace("mapped");
    let widget = |spec| object("example.com/v1", "Widget", "w").spec(spec);
    let denial = ns.apply(&widget(json!({"strategy": "Recreate"}))).is_denied_by("single-replica-recreate");
    assert_has(&denial, &["Widget mapped/w", "spec.strategy"]);
    ns.apply(&widget(json!({"strategy": {"type": "Recreate"}, "replicas": 2}))).passes_with_warning("rollout-outage");
    ns.apply(&widget(json!({"strategy": {"type": "Recreate"}, "replicas": 1}))).is_denied_by("single-replica-recreate");

    // An operator would hide this denial, so it is shown on the resource that the user made.
    let child = deployment("child").recreate().owned_by(&ns.get("widget/w"));
    assert_has(
        &ns.send(&format!("create {}", ns.as_operator()), &child).is_denied_by("single-replica-recreate"),
        &["Widget w manages it"],
    );
    ns.wait_for_event("w", "Denied", "Deployment mapped/child");
}

#[test]
fn a_resource_is_not_deleted_while_it_or_its_workload_rolls_out() {
    let ns = Lab::shared().namespace("owners");
    ns.run(&[deployment("child").owned_by(&ns.widget("parent"))]);
    ns.kubectl("delete widget/parent --dry-run=server").succeeds();
    ns.start_stalled_rollout("deployment/child");
    let denial = ns.kubectl("delete widget/parent").is_denied_by("delete-during-rollout");
    assert_has(&denial, &["its Deployment child is rolling out"]);
    run_override(ns.lab, &denial);
    ns.kubectl("delete widget/parent").succeeds();
    wait_until("the garbage collector has removed the workload", || !ns.exists("deployment/child"));

    let ns = Lab::shared().namespace("expiry-owners");
    ns.apply(
        &object("example.com/v1", "Widget", "busy").spec(json!({"replicas": 2})).with(json!({"status": {"phase": "Upgrading"}})),
    )
    .succeeds();
    assert_has(
        &ns.kubectl("delete widget/busy").is_denied_by("delete-during-rollout"),
        &[r#"object.status.phase = "Upgrading""#],
    );
    wait_until("the hold has expired", || ns.kubectl("delete widget/busy").is_ok());
}

#[test]
fn a_node_plugin_that_its_operator_deletes_is_reported_and_then_left_alone() {
    let ns = Lab::shared().namespace("node-plugin");
    let plugin =
        workload("DaemonSet", "plugin").owned_by(&ns.widget("storage")).pod_metadata(json!({"finalizers": ["example.com/hold"]}));
    ns.run(&[plugin]);
    let delete = format!("delete daemonset/plugin --cascade=foreground --wait=false {}", ns.as_operator());
    assert_has(&ns.kubectl(&delete).passes_with_warning("delete-then-create"), &["Widget storage stays"]);
    assert_eq!(ns.kubectl(&delete).exits_with(0).stderr, "");
    ns.wait_for_event("storage", "Finding", "is held by finalizer example.com/hold");
}

/// The requests that Rook makes, as its source describes them. No real Rook runs.
#[test]
fn rooks_own_requests_pass_and_unsafe_ones_are_held() {
    let ns = Lab::shared().namespace("rook");
    let set_cluster = |health: &str, spec: Value| {
        let cluster =
            object("ceph.rook.io/v1", "CephCluster", "ceph").spec(spec).with(json!({"status": {"ceph": {"health": health}}}));
        ns.send("apply -o json", &cluster).exits_with(0).json()
    };
    let cluster = set_cluster("HEALTH_OK", json!({}));
    let daemon = |role: &str, id: &str| {
        deployment(&format!("rook-ceph-{role}-{id}")).recreate().label("app", &format!("rook-ceph-{role}")).owned_by(&cluster)
    };
    let (mon, osd) = (|id| daemon("mon", id), |id: &str, host| daemon("osd", id).label("failure-domain", host));
    let rook = |verb: &str, object: &Object| {
        assert_eq!(ns.send(&format!("{verb} {}", ns.as_operator()), object).exits_with(0).stderr, "", "{object}")
    };
    let osds = [osd("0", "a"), osd("1", "a"), osd("2", "b"), osd("3", "b")];
    let daemons = [&[mon("a"), mon("b"), mon("c")][..], &osds].concat();
    rook("apply", &list(&daemons));
    ns.wait_until_settled(&daemons);

    // An upgrade: the mons one by one, and then a batch of OSDs.
    for id in ["a", "b", "c"] {
        rook("apply", &mon(id).image(NEXT_APP));
        ns.wait_until_settled(&[mon(id)]);
    }
    rook("apply", &list(&osds.clone().map(|osd| osd.image(NEXT_APP))[..3]));
    let closed = json!({"maxUnavailable": 0});
    rook(
        "apply",
        &list(&[
            budget("rook-ceph-osd", "rook-ceph-osd-3", json!({"maxUnavailable": 1})),
            budget("rook-ceph-osd-host-b", "rook-ceph-osd-3", closed),
        ]),
    );

    // A mon fails in mid-update, and so nothing else may stop.
    ns.start_stalled_rollout("deployment/rook-ceph-mon-a");
    let second_mon = || ns.kubectl("rollout restart deployment/rook-ceph-mon-b");
    assert_has(&second_mon().is_denied_by("gate"), &["ceph-mons", "Deployment rook-ceph-mon-a is still in flight"]);
    // The failover: scale it down, try a canary, start its successor, and delete it.
    ns.kubectl(&format!("scale deployment/rook-ceph-mon-a --replicas 0 {}", ns.as_operator())).succeeds();
    let canary = mon("d-canary").label("mon_canary", "true");
    rook("create", &canary);
    rook("delete", &canary);
    rook("create", &mon("d"));
    rook("delete", &mon("a"));
    ns.wait_until_settled(&[&[mon("d")][..], &osds].concat());

    set_cluster("HEALTH_ERR", json!({}));
    assert_has(&second_mon().is_denied_by("gate"), &["Ceph is not in HEALTH_ERR", r#"owner.status.ceph.health = "HEALTH_ERR""#]);
    let update_osd = || ns.send("apply --dry-run=server", &osds[3].clone().args(&["--new"]));
    update_osd().is_denied_by("gate");
    for setting in ["continueUpgradeAfterChecksEvenIfNotHealthy", "skipUpgradeChecks"] {
        set_cluster("HEALTH_ERR", json!({setting: true}));
        update_osd().succeeds();
    }
    ns.kubectl("delete cephcluster/ceph").succeeds();
}
