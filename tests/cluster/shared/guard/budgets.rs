//! Generated budgets.

use crate::harness::*;

#[test]
fn a_budget_appears_and_holds_an_eviction() {
    let ns = Lab::shared().namespace("budget");
    // An evicted pod's replacement stays unready until the test lets it, so the budget stays closed.
    let gated = deployment("pair")
        .replicas(2)
        .pod(json!({"readinessGates": [{"conditionType": "example.com/go"}]}));
    ns.apply(&gated).succeeds();
    let open_gates = || {
        for pod in ns.names("pods -l app=pair") {
            // An evicted pod may be gone by now.
            let _ = ns.kubectl(&format!(r#"patch pod {pod} --subresource status -p '{{"status": {{"conditions": [{{"type": "example.com/go", "status": "True"}}]}}}}'"#));
        }
    };
    ns.wait_for_budgets(&["pair-deployment-keelhold"]);
    let generated = wait_for("it allows an eviction", || {
        open_gates();
        Some(ns.get("pdb/pair-deployment-keelhold"))
            .filter(|budget| budget["status"]["disruptionsAllowed"] == 1)
    });
    assert_eq!(
        generated["spec"],
        json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": {"app": "pair"}}})
    );
    assert!(generated["metadata"]["ownerReferences"][0]["blockOwnerDeletion"].is_null());

    let pods = ns.names("pods -l app=pair");
    ns.evict(&pods[0]).succeeds();
    assert_has(
        &ns.evict(&pods[1]).exits_with(1).stderr,
        &["would violate the pod's disruption budget"],
    );
    wait_until("the eviction passes", || {
        open_gates();
        ns.evict(&pods[1]).is_ok()
    });
}

#[test]
fn a_budget_gives_way_to_the_users_own_and_to_a_single_replica() {
    let ns = Lab::shared().namespace("budget-withdrawn");
    ns.run(&[
        deployment("pair").replicas(2),
        workload("StatefulSet", "set").replicas(2),
    ]);
    ns.wait_for_budgets(&["pair-deployment-keelhold", "set-statefulset-keelhold"]);
    ns.apply(&budget("own", "pair", json!({"minAvailable": 1})))
        .succeeds();
    ns.kubectl("scale statefulset/set --replicas 1").succeeds();
    ns.wait_for_budgets(&[]);
    ns.wait_for_event(
        "pair",
        "BudgetWithdrawn",
        "the budget own covers the same pods",
    );
}

#[test]
fn a_budget_is_adopted_after_a_restore_and_never_shares_a_pod() {
    let ns = Lab::shared().namespace("budget-edges");
    let stray = object("v1", "Pod", "stray")
        .label("app", "shared")
        .spec(json!({"containers": [{"name": "main", "image": APP}]}));
    let restored = |name, app| {
        budget(name, app, json!({"maxUnavailable": 1}))
            .label("app.kubernetes.io/managed-by", "keelhold")
    };
    ns.run(&[
        stray,
        deployment("shared").replicas(2),
        deployment("restored").replicas(2),
        workload("StatefulSet", "partly").replicas(2),
    ]);
    let one_pod = json!({"minAvailable": 0, "selector": {"matchLabels": {"app": null, "statefulset.kubernetes.io/pod-name": "partly-0"}}});
    let budgets = list(&[
        restored("restored-deployment-keelhold", "restored"),
        restored("gone-deployment-keelhold", "gone"),
        budget("one-pod", "", one_pod),
    ]);
    // A client-side apply looks and then creates, and Keelhold could create the first between the two.
    ns.send("apply --server-side --force-conflicts", &budgets)
        .succeeds();
    // The others have been uncovered for longer, so they would have theirs by the time that this one does.
    ns.apply(&deployment("witness").replicas(2)).succeeds();
    ns.wait_for_budgets(&[
        "restored-deployment-keelhold",
        "witness-deployment-keelhold",
    ]);
    assert_eq!(
        ns.get("pdb/restored-deployment-keelhold")["metadata"]["ownerReferences"][0]["uid"],
        ns.get("deployment/restored")["metadata"]["uid"]
    );
}

#[test]
fn a_budget_that_allows_nothing_expires_until_the_workload_is_healthy() {
    let ns = Lab::shared().namespace("expiry-budget");
    ns.apply(&deployment("broken").replicas(2).image(MISSING_APP))
        .succeeds();
    ns.wait_for_event("broken", "BudgetExpired", "allowed no eviction for 5s");
    ns.wait_for_budgets(&[]);
    ns.kubectl(&format!("set image deployment/broken main={APP}"))
        .succeeds();
    ns.wait_for_budgets(&["broken-deployment-keelhold"]);
}

#[test]
fn relaxing_a_namespace_withdraws_its_budgets_and_says_so() {
    let ns = Lab::shared().namespace("budget-relaxed");
    ns.run(&[deployment("pair").replicas(2)]);
    ns.wait_for_budgets(&["pair-deployment-keelhold"]);
    assert_eq!(
        ns.get("pdb/pair-deployment-keelhold")["metadata"]["labels"]["keelhold.dev/installation"],
        "keelhold.keelhold"
    );
    ns.lab
        .sh("kubectl label namespace budget-relaxed keelhold.dev/mode=warn")
        .succeeds();
    ns.wait_for_event("pair", "BudgetWithdrawn", "does not enforce");
    ns.wait_for_budgets(&[]);
}
