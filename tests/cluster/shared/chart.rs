//! What the chart renders, and what it grants.

use crate::harness::*;

#[test]
fn the_chart_renders_the_same_every_time_and_checks_its_values() {
    let lab = Lab::shared();
    let render = "helm template keelhold charts/keelhold -n keelhold --set failurePolicy=Fail,packs={rook}";
    let rendered = lab.sh(render).succeeds();
    assert_eq!(rendered, lab.sh(render).succeeds());
    assert_eq!(rendered.matches("admissions.enforcer/disabled: \"true\"").count(), 2, "AKS would take over the selectors");
    let intercepted =
        lab.sh("kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o jsonpath={..resources}").succeeds();
    assert!(
        intercepted.contains("deployments") && !intercepted.contains("\"pods"),
        "a cluster must be able to restart without Keelhold"
    );
    lab.pipe(&rendered, "keelhold check - --fail-on warn").succeeds();
    assert_has(&lab.sh("helm template charts/keelhold --set mode=enforcing").exits_with(1).stderr, &["mode"]);
    for verb in ["get", "list", "create"] {
        assert_eq!(
            lab.sh(&format!("kubectl auth can-i {verb} secrets -n default --as system:serviceaccount:keelhold:keelhold")).stdout,
            "no\n"
        );
    }
}
