//! The main job: unsafe shapes, leader election, budgets, and deletes in mid-rollout.

use crate::harness::*;

#[test]
fn one_replica_with_recreate_is_refused_until_fixed_or_exempted() {
    let ns = Lab::shared().namespace("recreate");
    let denial = ns.apply(&deployment("solo").recreate()).is_denied_by("single-replica-recreate");
    assert_has(
        &denial,
        &["Deployment recreate/solo", "Recreate with 1 replica", "RollingUpdate", "keelhold.dev/exempt: single-replica-recreate"],
    );
    ns.wait_for_event("solo", "Denied", "single-replica-recreate");

    ns.apply(&deployment("solo")).succeeds();
    let uid = ns.get("deployment/solo")["metadata"]["uid"].clone();
    ns.send("apply --force", &deployment("solo").recreate()).is_denied_by("single-replica-recreate");
    assert_eq!(ns.get("deployment/solo")["metadata"]["uid"], uid, "a forced apply must not delete it");

    ns.apply(&deployment("accepted").recreate().exempt("single-replica-recreate")).succeeds();
    let application = deployment("shop").recreate().label("keelhold.dev/controller", "false");
    ns.apply(&application).passes_with_warning("single-replica-recreate");
}

#[test]
fn scaling_does_not_walk_around_the_rule() {
    let ns = Lab::shared().namespace("scale");
    ns.apply(&deployment("pair").replicas(2).recreate()).passes_with_warning("rollout-outage");
    ns.kubectl("scale deployment/pair --replicas 1").is_denied_by("single-replica-recreate");
    let autoscaler = "--as system:serviceaccount:kube-system:horizontal-pod-autoscaler";
    let warning = ns
        .kubectl(&format!("scale deployment/pair --replicas 1 --dry-run=server {autoscaler} --as-group system:masters"))
        .passes_with_warning("single-replica-recreate");
    assert_has(&warning, &["an autoscaler asked for it"]);
    ns.kubectl("scale deployment/pair --replicas 0").succeeds();
    assert_has(&ns.kubectl("scale deployment/pair --replicas 1").passes_with_warning("single-replica-recreate"), &["scaling up"]);
}

/// Two replicas of a real kube-scheduler whose config turns its election off.
fn second_scheduler(ns: &Namespace, may_use_leases: bool) -> Object {
    let name = &ns.name;
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": name}],
        "leaderElection": {"leaderElect": false, "resourceNamespace": name, "resourceName": "second"},
    });
    ns.apply(&object("v1", "ConfigMap", "config").with(json!({"data": {"config.json": config.to_string()}}))).succeeds();
    // The scheduler's own role may create Leases, but get and update only the one named kube-scheduler.
    for role in ["kube-scheduler", "volume-scheduler"] {
        ns.kubectl(&format!(
            "create clusterrolebinding {name}-{role} --clusterrole system:{role} --serviceaccount {name}:default"
        ))
        .succeeds();
    }
    if may_use_leases {
        ns.apply(&list(&lease_access("default", &["get", "create", "update"]))).succeeds();
    }
    let mount = json!([{"name": "config", "mountPath": "/config"}]);
    (deployment("scheduler").replicas(2).electable().annotation("keelhold.dev/lease", &format!("{name}/second")))
        .container(json!({"image": "lab.invalid/scheduler:1", "readinessProbe": null, "volumeMounts": mount}))
        .args(&["--config=/config/config.json", "--secure-port=0"])
        .pod(json!({"volumes": [{"name": "config", "configMap": {"name": "config"}}]}))
}

fn scheduler_logs(ns: &Namespace) -> Vec<String> {
    ns.names("pods").iter().map(|pod| ns.kubectl(&format!("logs {pod}")).stdout.to_lowercase()).collect()
}

#[test]
fn a_real_program_gets_its_flag_and_elects_one_leader() {
    let ns = Lab::shared().namespace("election");
    let scheduler = second_scheduler(&ns, true);
    assert_has(&ns.apply(&scheduler).passes_with_warning("missing-leader-election"), &["Keelhold added --leader-elect"]);
    ns.wait_for_rollout("deployment/scheduler");
    wait_until("both pods have asked for the Lease, and one has it", || {
        let logs = scheduler_logs(&ns);
        logs.iter().all(|log| log.contains("attempting to acquire"))
            && logs.iter().any(|log| log.contains("successfully acquired"))
    });
    assert_eq!(scheduler_logs(&ns).iter().filter(|log| log.contains("successfully acquired")).count(), 1);
    let holder = ns.get("lease/second")["spec"]["holderIdentity"].as_str().unwrap().to_string();
    assert_eq!(ns.names("pods").iter().filter(|pod| holder.starts_with(*pod)).count(), 1);

    let template = ns.get("deployment/scheduler")["spec"]["template"].clone();
    let assert_kept = |verb| {
        ns.send(verb, &scheduler).succeeds();
        assert_eq!(ns.get("deployment/scheduler")["spec"]["template"], template, "{verb}");
    };
    // The first server-side apply takes `args` over from the client-side one.
    ["apply", "apply --server-side --force-conflicts", "apply --server-side", "replace"].into_iter().for_each(assert_kept);
    ns.kubectl("delete rolebinding default-leases").succeeds();
    ns.lab.sh("kubectl label namespace election keelhold.dev/mode=audit").succeeds();
    assert_kept("apply");
    assert_eq!(ns.items("replicasets").len(), 1);
    ns.kubectl("delete deployment/scheduler").succeeds();
}

#[test]
fn in_audit_mode_the_program_gets_no_flag_and_nobody_holds_the_lease() {
    let ns = Lab::shared().namespace("election-audit");
    ns.lab.sh("kubectl label namespace election-audit keelhold.dev/mode=audit").succeeds();
    let outcome = ns.apply(&second_scheduler(&ns, true)).exits_with(0);
    assert_eq!(outcome.stderr, "");
    ns.wait_for_event("scheduler", "WouldFix", "would add --leader-elect");
    let pod = json!({"schedulerName": ns.name, "containers": [{"name": "main", "image": APP}]});
    ns.apply(&object("v1", "Pod", "proof").spec(pod)).succeeds();
    wait_until("a scheduler is at work", || ns.get("pod/proof")["spec"]["nodeName"].is_string());
    assert!(!ns.exists("lease/second"));
    ns.kubectl("delete deployment/scheduler").succeeds();
}

#[test]
fn without_lease_access_there_is_a_warning_and_no_flag() {
    let ns = Lab::shared().namespace("election-refused");
    let scheduler = second_scheduler(&ns, false).image(APP);
    let warning = ns.apply(&scheduler).passes_with_warning("missing-leader-election");
    assert_has(&warning, &["service account default cannot get and update Leases in election-refused"]);
    assert!(!ns.args_of("deployment/scheduler").to_string().contains("leader"));

    // The refusal is not cached, but the flag waits for a rollout that happens anyway, and stays out of its undoing.
    ns.apply(&list(&lease_access("default", &["get", "create", "update"]))).succeeds();
    ns.kubectl("label deployment/scheduler touched=yes").succeeds();
    assert!(!ns.args_of("deployment/scheduler").to_string().contains("leader"));
    ns.kubectl("rollout restart deployment/scheduler").passes_with_warning("missing-leader-election");
    assert_eq!(ns.args_of("deployment/scheduler")[2], "--leader-elect");
    ns.wait_for_rollout("deployment/scheduler");
    ns.kubectl("rollout undo deployment/scheduler").succeeds();
    assert!(!ns.args_of("deployment/scheduler").to_string().contains("leader"));
}

#[test]
fn a_budget_appears_holds_an_eviction_and_gives_way() {
    let ns = Lab::shared().namespace("budget");
    // An evicted pod's replacement stays unready until the test lets it, so the budget stays closed.
    let gated = deployment("pair").replicas(2).pod(json!({"readinessGates": [{"conditionType": "example.com/go"}]}));
    ns.apply(&list(&[gated, workload("StatefulSet", "set").replicas(2)])).succeeds();
    let open_gates = || {
        for pod in ns.names("pods -l app=pair") {
            // An evicted pod may be gone by now.
            let _ = ns.kubectl(&format!(r#"patch pod {pod} --subresource status -p '{{"status": {{"conditions": [{{"type": "example.com/go", "status": "True"}}]}}}}'"#));
        }
    };
    ns.wait_for_budgets(&["pair-deployment-keelhold", "set-statefulset-keelhold"]);
    open_gates();
    let generated = wait_for("it allows an eviction", || {
        Some(ns.get("pdb/pair-deployment-keelhold")).filter(|budget| budget["status"]["disruptionsAllowed"] == 1)
    });
    assert_eq!(
        generated["spec"],
        json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": {"app": "pair"}}})
    );
    assert!(generated["metadata"]["ownerReferences"][0]["blockOwnerDeletion"].is_null());

    let pods = ns.names("pods -l app=pair");
    ns.evict(&pods[0]).succeeds();
    assert_has(&ns.evict(&pods[1]).exits_with(1).stderr, &["would violate the pod's disruption budget"]);
    wait_until("the eviction passes", || {
        open_gates();
        ns.evict(&pods[1]).is_ok()
    });

    ns.apply(&budget("own", "pair", json!({"minAvailable": 1}))).succeeds();
    ns.kubectl("scale statefulset/set --replicas 1").succeeds();
    ns.wait_for_budgets(&[]);
    ns.wait_for_event("pair", "BudgetWithdrawn", "the budget own covers the same pods");
}

#[test]
fn a_budget_is_adopted_after_a_restore_and_never_shares_a_pod() {
    let ns = Lab::shared().namespace("budget-edges");
    let stray = object("v1", "Pod", "stray").label("app", "shared").spec(json!({"containers": [{"name": "main", "image": APP}]}));
    let restored = |name, app| budget(name, app, json!({"maxUnavailable": 1})).label("app.kubernetes.io/managed-by", "keelhold");
    ns.run(&[
        stray,
        deployment("shared").replicas(2),
        deployment("restored").replicas(2),
        workload("StatefulSet", "partly").replicas(2),
    ]);
    let one_pod =
        json!({"minAvailable": 0, "selector": {"matchLabels": {"app": null, "statefulset.kubernetes.io/pod-name": "partly-0"}}});
    ns.apply(&list(&[
        restored("restored-deployment-keelhold", "restored"),
        restored("gone-deployment-keelhold", "gone"),
        budget("one-pod", "", one_pod),
    ]))
    .succeeds();
    // The others have been uncovered for longer, so they would have theirs by the time that this one does.
    ns.apply(&deployment("witness").replicas(2)).succeeds();
    ns.wait_for_budgets(&["restored-deployment-keelhold", "witness-deployment-keelhold"]);
    assert_eq!(
        ns.get("pdb/restored-deployment-keelhold")["metadata"]["ownerReferences"][0]["uid"],
        ns.get("deployment/restored")["metadata"]["uid"]
    );
}

#[test]
fn a_budget_that_allows_nothing_expires_until_the_workload_is_healthy() {
    let ns = Lab::shared().namespace("expiry-budget");
    ns.apply(&deployment("broken").replicas(2).image(MISSING_APP)).succeeds();
    ns.wait_for_event("broken", "BudgetExpired", "allowed no eviction for 5s");
    ns.wait_for_budgets(&[]);
    ns.kubectl(&format!("set image deployment/broken main={APP}")).succeeds();
    ns.wait_for_budgets(&["broken-deployment-keelhold"]);
}

fn one_of_each_kind() -> [Object; 3] {
    [
        deployment("deploy"),
        workload("StatefulSet", "set").replicas(2).spec(json!({"podManagementPolicy": "Parallel"})),
        workload("DaemonSet", "daemon"),
    ]
}

#[test]
fn a_delete_in_mid_rollout_is_refused_until_the_rollout_ends() {
    let ns = Lab::shared().namespace("delete");
    ns.run(&one_of_each_kind());
    for workload in one_of_each_kind().map(|workload| workload.reference()) {
        ns.start_stalled_rollout(&workload);
        assert_has(
            &ns.kubectl(&format!("delete {workload}")).is_denied_by("delete-during-rollout"),
            &["it is rolling out", "expires at"],
        );
        ns.kubectl(&format!("delete {workload} --cascade=orphan --dry-run=server")).succeeds();
    }
    let collection = "kubectl delete --raw /apis/apps/v1/namespaces/delete/deployments";
    ns.lab.sh(collection).is_denied_by("delete-during-rollout");
    for workload in one_of_each_kind().map(|workload| workload.reference()) {
        ns.kubectl(&format!("set image {workload} main={NEXT_APP}")).succeeds();
        ns.wait_for_rollout(&workload);
        ns.kubectl(&format!("delete {workload}")).succeeds();
    }
}

#[test]
fn the_delete_guard_has_an_override_and_an_expiry() {
    for (name, is_overridden) in [("override", true), ("expiry-delete", false)] {
        let ns = Lab::shared().namespace(name);
        ns.run(&one_of_each_kind());
        let workloads = one_of_each_kind().map(|workload| workload.reference());
        for workload in &workloads {
            ns.start_stalled_rollout(workload);
            let denial = ns.kubectl(&format!("delete {workload}")).is_denied_by("delete-during-rollout");
            if is_overridden {
                run_override(ns.lab, &denial);
                ns.kubectl(&format!("delete {workload}")).succeeds();
            }
        }
        wait_until("every hold has ended", || ns.kubectl(&format!("delete {} --ignore-not-found", workloads.join(" "))).is_ok());
    }
}

#[test]
fn what_is_not_a_rollout_is_never_held() {
    let ns = Lab::shared().namespace("not-rollouts");
    let pinned = deployment("scaled").host_port(31_001);
    ns.run(&[pinned, workload("StatefulSet", "manual").on_delete()]);
    ns.apply(&list(&[
        deployment("first").image(MISSING_APP),
        deployment("down").image("lab.invalid/missing:8").recreate().exempt("single-replica-recreate"),
    ]))
    .succeeds();
    ns.kubectl("scale deployment/scaled --replicas 3").succeeds();
    ns.start_stalled_rollout("deployment/down");
    ns.kubectl(&format!("set image statefulset/manual main={NEXT_APP}")).succeeds();
    ns.kubectl("delete statefulset/manual").is_denied_by("delete-during-rollout");
    ns.kubectl("delete pod manual-0").succeeds();
    ns.wait_for_rollout("statefulset/manual");
    ns.kubectl("delete deployment/first deployment/scaled deployment/down statefulset/manual").succeeds();
}

#[test]
fn deleting_the_namespace_in_mid_rollout_finishes() {
    let ns = Lab::shared().namespace("doomed");
    ns.run(&one_of_each_kind());
    one_of_each_kind().iter().for_each(|workload| ns.start_stalled_rollout(&workload.reference()));
    ns.lab.sh("kubectl delete namespace doomed --timeout 3m").succeeds();
}

#[test]
fn helm_uninstall_in_mid_rollout_finishes_when_run_again() {
    let ns = Lab::shared().namespace("uninstalled");
    ns.lab.file("app/templates/account.yaml", &object("v1", "ServiceAccount", "app").to_string());
    ns.lab.file("app/templates/app.yaml", &deployment("app").pod(json!({"serviceAccountName": "app"})).to_string());
    let chart = ns.lab.file("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}").replace("/Chart.yaml", "");
    for helm in ["helm", "helm3"] {
        ns.lab.sh(&format!("{helm} install app {chart} -n uninstalled")).succeeds();
        ns.wait_for_rollout("deployment/app");
        ns.start_stalled_rollout("deployment/app");
        ns.kubectl("delete deployment/app").is_denied_by("delete-during-rollout");
        let uninstall = format!("{helm} uninstall app -n uninstalled");
        ns.lab.sh(&format!("{uninstall} || {uninstall}")).succeeds();
        assert!(!ns.exists("deployment/app"), "{helm}");
        wait_until("its pods are gone", || ns.names("pods").is_empty());
    }
}
