//! `keelhold restart`, on workloads that it cannot or must not restart.

use crate::harness::*;

#[test]
fn what_cannot_be_restarted_is_reported_and_stops_nothing_else() {
    let ns = Lab::shared().namespace("refusals");
    let workloads = [
        deployment("fine"),
        deployment("forbidden"),
        deployment("paused"),
        deployment("stuck").replicas(2).anti_affinity(json!({})),
    ];
    ns.run(&workloads);
    ns.kubectl("rollout pause deployment/paused").succeeds();
    ns.kubectl("create role patcher --verb patch --resource deployments --resource-name fine")
        .succeeds();
    ns.kubectl("create rolebinding patcher --role patcher --user rotator")
        .succeeds();
    ns.kubectl("create rolebinding viewer --clusterrole view --user rotator")
        .succeeds();
    let config = ns.lab.file("rotator.conf", "");
    ns.lab
        .sh(&format!(
            "kubectl config view --raw -o json | jq '.users[0].user.as = \"rotator\"' > {config}"
        ))
        .succeeds();
    let output = ns
        .lab
        .sh(&format!("keelhold restart -n refusals --kubeconfig {config} --skip-unsafe fine forbidden deploy/paused stuck"))
        .exits_with(1)
        .stdout;
    assert_has(
        &output,
        &[
            "done    Deployment refusals/fine",
            "refused Deployment refusals/forbidden",
            "paused: it is paused",
            "stuck: it is unsafe",
        ],
    );
}

#[test]
fn a_workload_with_on_delete_is_reported_and_left_alone() {
    let ns = Lab::shared().namespace("on-delete");
    ns.run(&[workload("StatefulSet", "manual").on_delete()]);
    assert_has(
        &ns.lab
            .sh("keelhold restart -n on-delete sts/manual")
            .succeeds(),
        &["its strategy is OnDelete"],
    );
}

#[test]
fn a_strict_restart_names_what_holds_a_stuck_rollout() {
    let ns = Lab::shared().namespace("strict");
    ns.run(&[deployment("stuck").replicas(2).anti_affinity(json!({}))]);
    ns.kubectl("rollout restart deployment/stuck").succeeds();
    wait_until("the new pod has found no node", || {
        let is_unschedulable =
            |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        ns.items("pods").iter().any(is_unschedulable)
    });
    let strict = ns
        .lab
        .sh("keelhold restart -n strict stuck --strict --since 1h --timeout 1s")
        .exits_with(1)
        .stdout;
    assert_has(
        &strict,
        &["ATTENTION Deployment strict/stuck", "anti-affinity"],
    );
}
