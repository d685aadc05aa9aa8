//! Each upgrader is recognised, has its settings read, and is played as its file describes it.

use super::*;

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// Three nodes with this metadata.
fn nodes_with(metadata: Value) -> Saved {
    let nodes = Saved::with_nodes(3).0.into_iter();
    Saved(nodes.map(|node| node.metadata(metadata.clone())).collect())
}

fn pool(key: &str) -> Saved {
    nodes_with(json!({"labels": {key: "general"}}))
}

fn karpenter() -> Saved {
    pool("karpenter.sh/nodepool")
}

fn node_pool(spec: Value) -> Object {
    object("karpenter.sh/v1", "NodePool", "general").spec(spec)
}

fn with_limit() -> Object {
    node_pool(json!({"template": {"spec": {"terminationGracePeriod": "2h0m0s"}}}))
}

/// One replica, which its budget never lets go.
fn with_kept_pod(saved: Saved) -> Saved {
    saved
        .run(web(), &["n1"])
        .with(budget("web", "web", json!({"minAvailable": 1})))
}

fn with_pair(saved: Saved, workload: Object) -> Saved {
    saved
        .run(workload, &["n1", "n2"])
        .with(one_at_a_time("web"))
}

impl Report {
    #[track_caller]
    fn took(&self, name: &str, parts: &[&str]) -> &Self {
        let upgraders = self.0["upgraders"].as_array().unwrap();
        let found = upgraders.iter().find(|one| one["name"] == name);
        assert_has(
            &found
                .unwrap_or_else(|| panic!("{upgraders:#?}"))
                .to_string(),
            parts,
        );
        self
    }

    fn finishes(&self) -> bool {
        let mut steps = self.0["steps"].as_array().unwrap().iter();
        steps.all(|step| step["finishes"] == true)
    }
}

#[test]
fn nodes_show_their_upgrader() {
    let label = |key: &str, value: &str| json!({"labels": {key: value}});
    let annotation = |key: &str| json!({"annotations": {key: "a"}});
    let auto_mode =
        json!({"labels": {"karpenter.sh/nodepool": "a", "eks.amazonaws.com/compute-type": "auto"}});
    for (name, metadata) in [
        ("kubectl", json!({})),
        ("eks", label("eks.amazonaws.com/nodegroup", "a")),
        ("eks-auto", auto_mode),
        ("gke-surge", label("cloud.google.com/gke-nodepool", "a")),
        ("aks", label("kubernetes.azure.com/agentpool", "a")),
        ("karpenter", label("karpenter.sh/nodepool", "a")),
        (
            "system-upgrade-controller",
            label("plan.upgrade.cattle.io/agents", "a"),
        ),
        ("kops", label("kops.k8s.io/instancegroup", "a")),
        ("cluster-api", annotation("cluster.x-k8s.io/owner-kind")),
        (
            "openshift",
            annotation("machineconfiguration.openshift.io/currentConfig"),
        ),
        ("talos", annotation("talos.dev/owned-labels")),
    ] {
        with_pair(nodes_with(metadata), web())
            .rehearse_as_saved("upgrade")
            .took(name, &["since the nodes"])
            .shows("web", "safe", &[]);
    }
}

#[test]
fn a_snapshot_keeps_all_that_upgraders_go_by() {
    let keys = include_str!("../../../policies/upgrader-annotations.txt").lines();
    let marked = keys
        .clone()
        .fold(node("n1", "z1"), |node, key| node.annotation(key, "a"));
    let talos = node("n2", "z2").status(json!({"nodeInfo": {"osImage": "Talos (v1.11.0)"}}));
    let saved = Saved(vec![marked, talos]).run(web(), &["n1"]);
    let snapshot = saving::against(&saving::serving(&saved), "snapshot").succeeds();
    assert_has(&snapshot, &keys.collect::<Vec<_>>());
    saving::from(&snapshot, "upgrade")
        .took("cluster-api", &[])
        .took("talos", &["run Talos"]);
}

#[test]
fn each_pool_has_its_own_upgrader() {
    let saved = Saved::with_nodes(3)
        .patch(
            "n1",
            json!({"metadata": {"labels": {"eks.amazonaws.com/nodegroup": "system"}}}),
        )
        .patch(
            "n2",
            json!({"metadata": {"labels": {"karpenter.sh/nodepool": "general"}}}),
        );
    let saved = with_pair(saved, web());
    let text = keelhold("rehearse upgrade --from -", saved.to_json()).succeeds();
    let opening = text.split("\n\n").next().unwrap();
    assert_has(
        opening,
        &[
            "pool system (1 node): eks",
            "pool general (1 node): karpenter",
            "1 node: kubectl",
        ],
    );
}

#[test]
fn flags_override_the_upgrader() {
    let saved = with_kept_pod(karpenter());
    saved
        .rehearse_as_saved("upgrade --upgrader gke-surge --spare 2 --at-once 3 --drain-timeout 10m")
        .took(
            "gke-surge",
            &["\"atOnce\":3", "\"spare\":2", "forces after 10m"],
        );
    saved
        .rehearse_as_saved("upgrade --upgrader gke-surge --drain-timeout 0s")
        .shows("web", "stuck", &[]);
    let unknown = keelhold(
        "rehearse upgrade --upgrader karpentr --from -",
        saved.to_json(),
    );
    assert_has(
        &unknown.exits_with(2).stderr,
        &["did you mean `karpenter`?"],
    );
}

#[test]
fn a_closed_budget_hangs_fails_or_is_forced() {
    let saved = with_kept_pod(Saved::with_nodes(3));
    for (upgrader, outcome, words) in [
        ("kubectl", "stuck", "allows no eviction"),
        ("ansible", "stuck", "allows no eviction"),
        ("cluster-api", "stuck", "allows no eviction"),
        ("openshift", "stuck", "allows no eviction"),
        ("kured", "stuck", "allows no eviction"),
        ("eks", "stuck", "gives up after 15m"),
        ("aks", "stuck", "gives up after 30m"),
        ("kops", "stuck", "gives up after 15m"),
        ("talosctl", "stuck", "gives up after 5m"),
        ("kubespray", "stuck", "gives up after 18m"),
        ("system-upgrade-controller", "stuck", "gives up after 15m"),
        ("karpenter", "stuck", "does not even begin"),
        ("cluster-autoscaler", "stuck", "does not even begin"),
        ("gke-surge", "gap", "forces out a pod after 1h"),
        ("gke-blue-green", "gap", "forces out a pod after 1h"),
        ("eks-auto", "gap", "forces out a pod after 1d"),
        ("talos", "gap", "forces out a pod after 5m"),
    ] {
        let report = saved.rehearse_as_saved(&format!("upgrade --upgrader {upgrader}"));
        assert_eq!(
            report.shows("web", outcome, &[words]).finishes(),
            outcome == "gap"
        );
    }
}

#[test]
fn a_budget_that_is_forced_may_mean_an_outage() {
    let saved = pool("cloud.google.com/gke-nodepool")
        .run(web(), &["n1", "n2", "n3"])
        .with(budget("web", "web", json!({"maxUnavailable": 0})));
    let report = saved.rehearse_as_saved("upgrade");
    report.shows(
        "web",
        "may gap",
        &["GKE forces out", "Set maxUnavailable 1"],
    );
    assert!(report.0["leastSeconds"].as_i64() > Some(3 * 3_600));
}

#[test]
fn a_pod_that_is_slower_than_the_limit_fails_the_upgrade() {
    let saved = with_pair(Saved::with_nodes(2), web().ready_after(1_800));
    saved.rehearse_as_saved("upgrade --upgrader eks").shows(
        "web",
        "stuck",
        &["until a moved pod is Ready", "more than 15m"],
    );
    saved
        .rehearse_as_saved("upgrade --upgrader eks --drain-timeout 1h")
        .shows("web", "safe", &[]);
}

#[test]
fn ansible_fails_at_the_first_refusal() {
    let saved = Saved::with_nodes(2)
        .run(web(), &["n1", "n1"])
        .with(one_at_a_time("web"));
    saved
        .rehearse_as_saved("drain n1")
        .shows("web", "safe", &[]);
    saved
        .rehearse_as_saved("drain n1 --upgrader ansible")
        .shows("web", "stuck", &["first refusal", "try the drain again"]);
}

#[test]
fn karpenter_leaves_alone_what_asks_for_that() {
    let protected = web().pod_metadata(json!({"annotations": {DO_NOT_DISRUPT: "true"}}));
    let saved = karpenter().run(protected, &["n1"]);
    assert!(
        !saved
            .rehearse("upgrade")
            .shows("web", "stuck", &[DO_NOT_DISRUPT])
            .finishes()
    );
    saved
        .with(with_limit())
        .rehearse("upgrade")
        .shows("web", "gap", &["after 2h", DO_NOT_DISRUPT]);

    let marked = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: "true"}}});
    let report = with_pair(karpenter(), web())
        .patch("n3", marked)
        .rehearse("upgrade");
    assert!(!report.shows("n3", "stuck", &[DO_NOT_DISRUPT]).finishes());
}

#[test]
fn karpenter_does_not_begin_where_a_pod_has_no_other_node() {
    let saved = karpenter().run(web().on_node("n1"), &["n1"]);
    saved
        .rehearse_as_saved("upgrade")
        .shows("web", "stuck", &["selects no other node"]);
}

#[test]
fn karpenter_waits_for_a_job_that_asks_for_that() {
    let job = object("batch/v1", "Job", "report").spec(json!({"backoffLimit": 0}));
    let marked = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: "true"}}});
    let saved = with_pods_of(karpenter(), job, &["n1"]).patch("report-0", marked);
    saved
        .rehearse_as_saved("upgrade")
        .shows("report", "safe", &["until it has finished"]);
    saved.with(with_limit()).rehearse_as_saved("upgrade").shows(
        "report",
        "may down",
        &["forces out"],
    );
}

#[test]
fn a_node_pool_and_its_claims_give_karpenters_settings() {
    let with_budgets = |budgets: Value| {
        let pool = node_pool(json!({"disruption": {"budgets": budgets}}));
        with_pair(karpenter(), web()).with(pool).rehearse("upgrade")
    };
    let others = json!([
        {"nodes": "50%"},
        {"nodes": "0", "reasons": ["Underutilized"]},
        {"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"},
    ]);
    with_budgets(others).took("karpenter", &["\"atOnce\":2", "NodePool general"]);
    with_budgets(json!([{"nodes": "0", "reasons": ["Drifted"]}])).shows(
        "general",
        "stuck",
        &["take no node"],
    );

    let claim = object("karpenter.sh/v1", "NodeClaim", "general-1")
        .spec(json!({"nodeClassRef": {"name": "default"}}))
        .status(json!({"nodeName": "n1"}));
    let launched_before_the_limit = with_kept_pod(karpenter()).with(with_limit()).with(claim);
    launched_before_the_limit
        .rehearse("upgrade")
        .shows("web", "stuck", &[]);
}

#[test]
fn a_pod_that_tolerates_karpenters_taint_ends_with_its_node() {
    let tolerant = web()
        .pod(json!({"tolerations": [{"key": "karpenter.sh/disrupted", "operator": "Exists"}]}));
    let saved =
        karpenter()
            .run(tolerant, &["n1"])
            .with(budget("web", "web", json!({"minAvailable": 1})));
    saved
        .rehearse_as_saved("upgrade")
        .shows("web", "gap", &["has left there"]);
}

#[test]
fn openshift_goes_by_its_pools() {
    let metadata = json!({
        "labels": {"node-role.kubernetes.io/worker": ""},
        "annotations": {"machineconfiguration.openshift.io/currentConfig": "rendered-worker-1"},
    });
    let saved = |spec: Value| {
        let pool = object(
            "machineconfiguration.openshift.io/v1",
            "MachineConfigPool",
            "worker",
        )
        .spec(json!({"nodeSelector": {"matchLabels": metadata["labels"]}}));
        with_pair(nodes_with(metadata.clone()), web()).with(pool.spec(spec))
    };
    saved(json!({"maxUnavailable": "67%"}))
        .rehearse("upgrade")
        .took("openshift", &["\"pool\":\"worker\"", "\"atOnce\":2"]);
    saved(json!({"paused": true}))
        .rehearse_as_saved("upgrade")
        .shows("worker", "stuck", &["spec.paused"]);
    let cordoned = saved(json!({})).patch("n3", json!({"spec": {"unschedulable": true}}));
    cordoned
        .rehearse_as_saved("upgrade")
        .shows("n3", "stuck", &["as unavailable"]);
}

#[test]
fn a_plan_drains_only_if_it_says_so() {
    let saved = |spec: Value| {
        let plan = object("upgrade.cattle.io/v1", "Plan", "agents")
            .spec(json!({"nodeSelector": {}, "concurrency": 1}));
        with_kept_pod(Saved::with_nodes(3)).with(plan.spec(spec))
    };
    saved(json!({"cordon": true}))
        .rehearse_as_saved("upgrade")
        .took(
            "system-upgrade-controller",
            &["Plan agents selects", "does not drain"],
        )
        .shows("web", "gap", &["has left there"]);
    saved(json!({"drain": {"disableEviction": true}}))
        .rehearse_as_saved("upgrade")
        .shows("web", "gap", &["asks no budget"]);
    for timeout in [json!("2m"), json!(120_000_000_000_i64)] {
        saved(json!({"drain": {"timeout": timeout}}))
            .rehearse("upgrade")
            .shows("web", "stuck", &["gives up after 2m"]);
    }
}

#[test]
fn kured_has_its_settings_in_its_flags() {
    let saved = |flags: &[&str]| {
        let kured = workload("DaemonSet", "kured")
            .image("ghcr.io/kubereboot/kured:1.20.0")
            .args(flags);
        with_kept_pod(Saved::with_nodes(3)).run(kured, &["n1", "n2", "n3"])
    };
    saved(&[
        "--concurrency",
        "2",
        "--drain-timeout=10m",
        "--force-reboot",
    ])
    .rehearse("upgrade")
    .took("kured", &["\"atOnce\":2", "forces after 10m"])
    .shows("web", "gap", &[]);
    saved(&["--blocking-pod-selector=app=web"])
        .rehearse_as_saved("upgrade")
        .shows("web", "stuck", &["has the labels app"]);
    let unclear = saved(&["--drain-timeout=soon"]).rehearse_as_saved("upgrade");
    assert_has(
        &unclear.0["unknown"].to_string(),
        &["givesUpAfter is not understood"],
    );
}

#[test]
fn a_local_volume_goes_with_its_nodes_disks() {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}]});
    let saved = with_disk(Saved::with_nodes(2), "data", None)
        .patch("disk", json!({"spec": {"local": {}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}}))
        .run(web().claim("data"), &["n1"]);
    for (upgrader, outcome, words) in [
        ("openshift", "gap", "n1 is cordoned"),
        ("eks", "down", "lost with the disks of n1"),
        ("aks", "may down", "lost with the disks of n1"),
    ] {
        saved
            .rehearse_as_saved(&format!("upgrade --upgrader {upgrader}"))
            .shows("web", outcome, &[words]);
    }
}

#[test]
fn a_new_node_has_its_zone_but_no_label_that_was_put_on_by_hand() {
    let selecting = |name: &str, kind: &str, selector: Value| {
        workload(kind, name).pod(json!({"nodeSelector": selector}))
    };
    let saved = pool("eks.amazonaws.com/nodegroup")
        .patch("n1", json!({"metadata": {"labels": {"disk": "fast"}}}))
        .run(
            selecting("zonal", "Deployment", json!({ZONE: "z1"})),
            &["n1"],
        )
        .run(
            selecting("fast", "Deployment", json!({"disk": "fast"})),
            &["n1"],
        )
        .run(
            selecting("agent", "DaemonSet", json!({"disk": "fast"})),
            &["n1"],
        );
    saved
        .rehearse_as_saved("upgrade")
        .shows("zonal", "gap", &[])
        .shows("fast", "down", &["disk=fast"])
        .shows("agent", "down", &["none of the new nodes"]);
}

#[test]
fn old_nodes_that_are_closed_first_take_no_pod() {
    let saved = Saved::with_nodes(3).run(web(), &["n1"]);
    let most_gaps = |upgrader: &str| {
        let report = saved.rehearse_as_saved(&format!("upgrade --upgrader {upgrader}"));
        report.of("web")["gaps"].as_array().unwrap().len()
    };
    assert_eq!((most_gaps("eks"), most_gaps("cluster-api")), (1, 1));
    assert!(most_gaps("kubectl") > 1);
}

#[test]
fn kops_waits_for_critical_pods() {
    let dns = web()
        .ready_after(600)
        .anti_affinity(json!({}))
        .pod(json!({"priorityClassName": "system-cluster-critical"}));
    let saved = pool("kops.k8s.io/instancegroup").run(dns, &["n1", "n2"]);
    saved.rehearse_as_saved("upgrade").shows("web", "safe", &[]);
    saved
        .rehearse_as_saved("upgrade --upgrader cluster-api")
        .shows("web", "gap", &[]);
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    saved
        .patch("web-r1-0", unready)
        .rehearse_as_saved("upgrade")
        .shows("web", "stuck", &["system-critical"]);
}

#[test]
fn a_user_can_describe_an_upgrader() {
    let ours = json!({
        "apiVersion": "keelhold.dev/v1",
        "kind": "Upgrader",
        "metadata": {"name": "ours"},
        "spec": {"signs": [{"label": "example.com/pool"}], "givesUpAfter": "20s", "then": "force"},
    });
    let files = folder(&[("ours.yaml", ours.to_string().as_bytes())]);
    with_kept_pod(pool("example.com/pool"))
        .rehearse_as_saved(&format!("upgrade --policy {}", files.path().display()))
        .took("ours", &["example.com/pool"])
        .shows("web", "gap", &["ours forces out a pod after 20s"]);
}

#[test]
fn keelhold_holds_an_eviction_only_as_long_as_its_upgrader_waits() {
    let slow = deployment("widget-operator").ready_after(120);
    let saved = with_keelhold(Saved::with_nodes(3), "--drains").run(slow, &["n1"]);
    let drain = |flags: &str| saved.rehearse_as_saved(&format!("drain {flags}"));
    drain("n1").shows("widget-operator", "safe", &[]);
    drain("n1 --upgrader cluster-autoscaler").shows("widget-operator", "gap", &[]);
    drain("n1 --upgrader ansible").shows("widget-operator", "stuck", &["Keelhold waits"]);
}
