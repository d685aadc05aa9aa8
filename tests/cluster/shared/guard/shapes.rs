//! Shapes that are refused, and the ways around a refusal.

use crate::harness::*;

#[test]
fn one_replica_with_recreate_is_refused() {
    let ns = Lab::shared().namespace("recreate");
    let denial = ns
        .apply(&deployment("solo").recreate())
        .is_denied_by("single-replica-recreate");
    assert_has(
        &denial,
        &[
            "Deployment recreate/solo",
            "Recreate with 1 replica",
            "RollingUpdate",
            "keelhold.dev/exempt: single-replica-recreate",
        ],
    );
    ns.wait_for_event("solo", "Denied", "single-replica-recreate");
}

#[test]
fn a_refused_forced_apply_does_not_delete_the_workload() {
    let ns = Lab::shared().namespace("forced");
    ns.apply(&deployment("solo")).succeeds();
    let uid = ns.get("deployment/solo")["metadata"]["uid"].clone();
    ns.send("apply --force", &deployment("solo").recreate())
        .is_denied_by("single-replica-recreate");
    assert_eq!(
        ns.get("deployment/solo")["metadata"]["uid"],
        uid,
        "a forced apply must not delete it"
    );
}

#[test]
fn an_exempt_controller_may_use_recreate() {
    let ns = Lab::shared().namespace("exempted");
    ns.apply(
        &deployment("accepted")
            .recreate()
            .exempt("single-replica-recreate"),
    )
    .succeeds();
}

#[test]
fn an_application_with_recreate_is_only_warned() {
    let ns = Lab::shared().namespace("application");
    let application = deployment("shop")
        .recreate()
        .label("keelhold.dev/controller", "false");
    ns.apply(&application)
        .passes_with_warning("single-replica-recreate");
}

#[test]
fn scaling_does_not_walk_around_the_rule() {
    let ns = Lab::shared().namespace("scale");
    ns.apply(&deployment("pair").replicas(2).recreate())
        .passes_with_warning("rollout-outage");
    ns.kubectl("scale deployment/pair --replicas 1")
        .is_denied_by("single-replica-recreate");
}

#[test]
fn an_autoscaler_is_only_warned() {
    let ns = Lab::shared().namespace("autoscaled");
    ns.apply(&deployment("pair").replicas(2).recreate())
        .passes_with_warning("rollout-outage");
    let autoscaler = "--as system:serviceaccount:kube-system:horizontal-pod-autoscaler";
    let warning = ns
        .kubectl(&format!("scale deployment/pair --replicas 1 --dry-run=server {autoscaler} --as-group system:masters"))
        .passes_with_warning("single-replica-recreate");
    assert_has(&warning, &["an autoscaler asked for it"]);
}

#[test]
fn scaling_to_zero_and_back_up_passes() {
    let ns = Lab::shared().namespace("scaled-to-zero");
    ns.apply(&deployment("pair").replicas(2).recreate())
        .passes_with_warning("rollout-outage");
    ns.kubectl("scale deployment/pair --replicas 0").succeeds();
    assert_has(
        &ns.kubectl("scale deployment/pair --replicas 1")
            .passes_with_warning("single-replica-recreate"),
        &["scaling up"],
    );
}

#[test]
fn a_number_out_of_range_gets_the_api_servers_own_error() {
    let ns = Lab::shared().namespace("out-of-range");
    let wrong = deployment("a").container(json!({"ports": [{"containerPort": 70_000}]}));
    assert_has(
        &ns.apply(&wrong).exits_with(1).stderr,
        &["containerPort: Invalid value: 70000"],
    );
}
