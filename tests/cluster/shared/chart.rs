//! What the chart renders, and what it grants.

use crate::harness::*;

const RENDER: &str =
    "helm template keelhold charts/keelhold -n keelhold --set failurePolicy=Fail,packs={rook}";

#[test]
fn the_chart_renders_the_same_every_time() {
    let lab = Lab::shared();
    assert_eq!(lab.sh(RENDER).succeeds(), lab.sh(RENDER).succeeds());
}

#[test]
fn aks_is_told_to_leave_the_webhooks_alone() {
    let rendered = Lab::shared().sh(RENDER).succeeds();
    assert_eq!(
        rendered
            .matches("admissions.enforcer/disabled: \"true\"")
            .count(),
        2,
        "AKS would take over the selectors"
    );
}

#[test]
fn no_two_webhook_entries_share_the_prefix_of_their_audit_annotations() {
    let configurations = "validatingwebhookconfiguration,mutatingwebhookconfiguration keelhold";
    let names = Lab::shared()
        .sh(&format!(
            "kubectl get {configurations} -o jsonpath={{..webhooks[*].name}}"
        ))
        .succeeds();
    let distinct: std::collections::HashSet<&str> = names.split(' ').collect();
    assert!(
        distinct.len() > 2 && distinct.len() == names.split(' ').count(),
        "{names}"
    );
}

#[test]
fn no_pod_is_intercepted() {
    let lab = Lab::shared();
    let intercepted =
        lab.sh("kubectl get validatingwebhookconfiguration,mutatingwebhookconfiguration keelhold -o jsonpath={..resources}").succeeds();
    assert!(
        intercepted.contains("deployments") && !intercepted.contains("\"pods"),
        "a cluster must be able to restart without Keelhold"
    );
}

#[test]
fn the_chart_passes_keelholds_own_rules() {
    let lab = Lab::shared();
    lab.pipe(
        &lab.sh(RENDER).succeeds(),
        "keelhold check - --fail-on warn",
    )
    .succeeds();
}

#[test]
fn the_chart_checks_its_values() {
    let lab = Lab::shared();
    assert_has(
        &lab.sh("helm template charts/keelhold --set mode=enforcing")
            .exits_with(1)
            .stderr,
        &["mode"],
    );
}

#[test]
fn keelhold_has_no_access_to_other_secrets() {
    let lab = Lab::shared();
    for verb in ["get", "list", "create"] {
        assert_eq!(
            lab.sh(&format!("kubectl auth can-i {verb} secrets -n default --as system:serviceaccount:keelhold:keelhold")).stdout,
            "no\n"
        );
    }
}
