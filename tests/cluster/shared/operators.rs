//! Custom resources, and the workloads that their operators make.

use crate::harness::*;

#[test]
fn a_bad_value_is_refused_where_the_user_typed_it() {
    let ns = Lab::shared().namespace("mapped");
    let widget = |spec| object("example.com/v1", "Widget", "w").spec(spec);
    let denial = ns
        .apply(&widget(json!({"strategy": "Recreate"})))
        .is_denied_by("single-replica-recreate");
    assert_has(&denial, &["Widget mapped/w", "spec.strategy"]);
    ns.apply(&widget(
        json!({"strategy": {"type": "Recreate"}, "replicas": 2}),
    ))
    .passes_with_warning("rollout-outage");
    ns.apply(&widget(
        json!({"strategy": {"type": "Recreate"}, "replicas": 1}),
    ))
    .is_denied_by("single-replica-recreate");
}

#[test]
fn a_denial_that_an_operator_would_hide_is_shown_on_its_resource() {
    let ns = Lab::shared().namespace("hidden");
    let child = deployment("child").recreate().owned_by(&ns.widget("w"));
    assert_has(
        &ns.send(&format!("create {}", ns.as_operator()), &child)
            .is_denied_by("single-replica-recreate"),
        &["Widget w manages it"],
    );
    ns.wait_for_event("w", "Denied", "Deployment hidden/child");
}

#[test]
fn a_resource_is_not_deleted_while_its_workload_rolls_out() {
    let ns = Lab::shared().namespace("owners");
    ns.run(&[deployment("child").owned_by(&ns.widget("parent"))]);
    ns.kubectl("delete widget/parent --dry-run=server")
        .succeeds();
    ns.start_stalled_rollout("deployment/child");
    let denial = ns
        .kubectl("delete widget/parent")
        .is_denied_by("delete-during-rollout");
    assert_has(&denial, &["its Deployment child is rolling out"]);
    run_override(ns.lab, &denial);
    ns.kubectl("delete widget/parent").succeeds();
    wait_until("the garbage collector has removed the workload", || {
        !ns.exists("deployment/child")
    });
}

#[test]
fn a_resource_that_says_it_is_rolling_out_is_held_until_the_hold_expires() {
    let ns = Lab::shared().namespace("expiry-owners");
    ns.apply(
        &object("example.com/v1", "Widget", "busy")
            .spec(json!({"replicas": 2}))
            .with(json!({"status": {"phase": "Upgrading"}})),
    )
    .succeeds();
    assert_has(
        &ns.kubectl("delete widget/busy")
            .is_denied_by("delete-during-rollout"),
        &[r#"object.status.phase = "Upgrading""#],
    );
    wait_until("the hold has expired", || {
        ns.kubectl("delete widget/busy").is_ok()
    });
}

#[test]
fn a_pack_guards_its_operators_resource_in_mid_upgrade() {
    let ns = Lab::shared().namespace("packs");
    // The chart was installed before this CRD, and without any of Strimzi's.
    ns.lab.add_crds("cloudnative-pg-crd.yaml");
    let set_phase = |phase: &str| {
        let cluster =
            object("postgresql.cnpg.io/v1", "Cluster", "db").spec(json!({"instances": 3}));
        ns.apply(&cluster.with(json!({"status": {"phase": phase}})))
            .succeeds();
    };
    let delete = "delete cluster.postgresql.cnpg.io/db";
    set_phase("Upgrading cluster");
    let denial = ns.kubectl(delete).is_denied_by("delete-during-rollout");
    assert_has(&denial, &["Cluster packs/db", "Upgrading cluster"]);
    let collector = "--as system:serviceaccount:kube-system:generic-garbage-collector";
    ns.kubectl(&format!("{delete} --dry-run=server {collector}"))
        .succeeds();
    let own_account = "--as system:serviceaccount:keelhold:keelhold";
    ns.kubectl(&format!("get clusters.postgresql.cnpg.io -A {own_account}"))
        .succeeds();

    set_phase("Cluster in healthy state");
    ns.kubectl(delete).succeeds();
}

#[test]
fn a_node_plugin_that_its_operator_deletes_is_reported_and_then_left_alone() {
    let ns = Lab::shared().namespace("node-plugin");
    let plugin = workload("DaemonSet", "plugin")
        .owned_by(&ns.widget("storage"))
        .pod_metadata(json!({"finalizers": ["example.com/hold"]}));
    ns.run(&[plugin]);
    let delete = format!(
        "delete daemonset/plugin --cascade=foreground --wait=false {}",
        ns.as_operator()
    );
    assert_has(
        &ns.kubectl(&delete)
            .passes_with_warning("delete-then-create"),
        &["Widget storage stays"],
    );
    assert_eq!(ns.kubectl(&delete).exits_with(0).stderr, "");
    ns.wait_for_event(
        "storage",
        "Finding",
        "is held by finalizer example.com/hold",
    );
}

/// A Ceph cluster of stand-ins, and the requests that Rook makes as its source describes them. No real Rook runs.
struct Ceph {
    ns: Namespace<'static>,
    cluster: Value,
}

impl Ceph {
    fn new(namespace: &str) -> Self {
        let mut ceph = Self {
            ns: Lab::shared().namespace(namespace),
            cluster: Value::Null,
        };
        ceph.cluster = ceph.set_cluster("HEALTH_OK", json!({}));
        ceph
    }

    fn set_cluster(&self, health: &str, spec: Value) -> Value {
        let cluster = object("ceph.rook.io/v1", "CephCluster", "ceph")
            .spec(spec)
            .with(json!({"status": {"ceph": {"health": health}}}));
        self.ns.send("apply -o json", &cluster).exits_with(0).json()
    }

    fn daemon(&self, role: &str, id: &str) -> Object {
        deployment(&format!("rook-ceph-{role}-{id}"))
            .recreate()
            .label("app", &format!("rook-ceph-{role}"))
            .owned_by(&self.cluster)
    }

    fn mons(&self) -> [Object; 3] {
        ["a", "b", "c"].map(|id| self.daemon("mon", id))
    }

    fn osds(&self) -> [Object; 4] {
        [("0", "a"), ("1", "a"), ("2", "b"), ("3", "b")]
            .map(|(id, host)| self.daemon("osd", id).label("failure-domain", host))
    }

    /// Sends a request as Rook, which must pass without a warning.
    fn rook(&self, verb: &str, object: &Object) {
        let outcome = self
            .ns
            .send(&format!("{verb} {}", self.ns.as_operator()), object);
        assert_eq!(outcome.exits_with(0).stderr, "", "{object}");
    }

    fn start(&self, daemons: &[Object]) {
        self.rook("apply", &list(daemons));
        self.ns.wait_until_settled(daemons);
    }
}

#[test]
fn rook_upgrades_its_mons_one_by_one_and_fails_one_over() {
    let ceph = Ceph::new("rook-mons");
    let ns = &ceph.ns;
    ceph.start(&ceph.mons());
    for mon in ceph.mons() {
        ceph.start(&[mon.image(NEXT_APP)]);
    }

    // A mon fails in mid-update, and so nothing else may stop.
    ns.start_stalled_rollout("deployment/rook-ceph-mon-a");
    assert_has(
        &ns.kubectl("rollout restart deployment/rook-ceph-mon-b")
            .is_denied_by("gate"),
        &["ceph-mons", "Deployment rook-ceph-mon-a is still in flight"],
    );
    // The failover: scale it down, try a canary, start its successor, and delete it.
    ns.kubectl(&format!(
        "scale deployment/rook-ceph-mon-a --replicas 0 {}",
        ns.as_operator()
    ))
    .succeeds();
    let canary = ceph.daemon("mon", "d-canary").label("mon_canary", "true");
    ceph.rook("create", &canary);
    ceph.rook("delete", &canary);
    ceph.rook("create", &ceph.daemon("mon", "d"));
    ceph.rook("delete", &ceph.daemon("mon", "a"));
    ns.wait_until_settled(&[ceph.daemon("mon", "d")]);
    ns.kubectl("delete cephcluster/ceph").succeeds();
}

#[test]
fn rook_updates_a_batch_of_osds_and_closes_its_budgets() {
    let ceph = Ceph::new("rook-osds");
    ceph.start(&ceph.osds());
    let updated = ceph.osds().map(|osd| osd.image(NEXT_APP));
    ceph.rook("apply", &list(&updated[..3]));
    let budgets = [
        budget(
            "rook-ceph-osd",
            "rook-ceph-osd-3",
            json!({"maxUnavailable": 1}),
        ),
        budget(
            "rook-ceph-osd-host-b",
            "rook-ceph-osd-3",
            json!({"maxUnavailable": 0}),
        ),
    ];
    ceph.rook("apply", &list(&budgets));
}

#[test]
fn in_health_err_a_hand_edit_is_held_and_rooks_own_update_passes() {
    let ceph = Ceph::new("rook-error");
    let ns = &ceph.ns;
    ceph.start(&[&ceph.mons()[..], &ceph.osds()[..3]].concat());
    ceph.set_cluster("HEALTH_ERR", json!({}));
    assert_has(
        &ns.kubectl("rollout restart deployment/rook-ceph-mon-b")
            .is_denied_by("gate"),
        &[
            "Ceph is not in HEALTH_ERR",
            r#"owner.status.ceph.health = "HEALTH_ERR""#,
        ],
    );
    let changed_osd = ceph.osds()[0].clone().args(&["--new"]);
    ceph.rook("apply --dry-run=server", &changed_osd);
    let update_osd = || ns.send("apply --dry-run=server", &changed_osd);
    update_osd().is_denied_by("gate");
    for setting in [
        "continueUpgradeAfterChecksEvenIfNotHealthy",
        "skipUpgradeChecks",
    ] {
        ceph.set_cluster("HEALTH_ERR", json!({setting: true}));
        update_osd().succeeds();
    }
    ns.kubectl("delete cephcluster/ceph").succeeds();
}
