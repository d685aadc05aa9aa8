//! The Leases of pods that end. They last an hour here, so none expires while a scenario runs.

use super::stage::*;
use crate::harness::*;

const HOUR: u32 = 3_600;

/// Runs a real elector, and returns its leader.
fn elect(stage: &Stage) -> String {
    let access = lease_access("default", &["get", "create", "update"]);
    stage.ns.apply(&list(&access)).succeeds();
    stage.run(elector(&stage.ns, true, HOUR));
    stage.ns.wait_for_leader()
}

fn wait_until_gone(ns: &Namespace, pod: &str) {
    wait_until("the pod is gone", || !ns.exists(&format!("pod/{pod}")));
}

#[test]
fn a_follower_takes_over_after_a_rollout_and_after_a_drain() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-elector");
    let (ns, first) = (&stage.ns, elect(&stage));
    ns.kubectl("rollout restart deployment/elector").succeeds();
    wait_until_gone(ns, &first);
    let second = ns.wait_for_leader();
    ns.wait_for_event("elector", "LeaseFreed", &first);

    stage.taint_node_of(&second);
    stage.evict_eventually(&second).succeeds();
    wait_until_gone(ns, &second);
    ns.wait_for_leader();
    assert!(lab.metric("keelhold_leases_freed_total", &[]) >= 2.0);
}

#[test]
fn in_audit_mode_a_ready_follower_waits_for_a_leader_that_is_gone() {
    let lab = lab();
    let stage = Stage::audited(&lab, "elector-control");
    let (ns, leader) = (&stage.ns, elect(&stage));
    ns.kubectl("rollout restart deployment/elector").succeeds();
    wait_until_gone(ns, &leader);
    ns.wait_for_rollout("deployment/elector");
    assert!(ns.holder_of("lock").starts_with(&leader));
}

#[test]
fn a_controller_that_is_deleted_leaves_its_lease_free() {
    let lab = lab();
    let stage = Stage::new(&lab, "elector-deleted");
    elect(&stage);
    stage.ns.kubectl("delete deployment/elector").succeeds();
    wait_until_freed(&stage.ns, "lock");
}

/// Makes a Lease that was taken and last renewed just now.
pub fn hold(ns: &Namespace, lease: &str, holder: &str) {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": HOUR, "acquireTime": now, "renewTime": now});
    ns.apply(&object("coordination.k8s.io/v1", "Lease", lease).spec(spec))
        .succeeds();
}

fn wait_until_freed(ns: &Namespace, lease: &str) {
    wait_until("the Lease is free", || ns.holder_of(lease).is_empty());
}

/// Ends a pod that holds a Lease. Once that is free, Keelhold has seen the pods that ended earlier.
pub fn end_a_leader(ns: &Namespace, pod: &str) {
    hold(ns, "witness", &format!("{pod}_5f1c"));
    ns.kubectl(&format!("delete pod {pod}")).succeeds();
    wait_until_freed(ns, "witness");
}

#[test]
fn a_holder_that_only_resembles_the_pod_keeps_its_lease() {
    let lab = lab();
    let stage = Stage::new(&lab, "lookalikes");
    let on_host = deployment("on-host")
        .pod(json!({"hostNetwork": true}))
        .container(json!({"readinessProbe": null}));
    let (ns, pod) = (&stage.ns, stage.run(on_host));
    let holders = [
        ("longer", format!("{pod}-b")),
        ("node", format!("{}_5f1c", node_of(ns, &pod))),
    ];
    for (lease, holder) in &holders {
        hold(ns, lease, holder);
    }
    end_a_leader(ns, &pod);
    for (lease, holder) in holders {
        assert_eq!(ns.holder_of(lease), holder);
    }
}

#[test]
fn a_pod_that_is_deleted_by_force_keeps_its_lease() {
    let lab = lab();
    let stage = Stage::new(&lab, "forced");
    let (ns, pod) = (&stage.ns, stage.run(deployment("forced")));
    hold(ns, "lock", &pod);
    ns.kubectl(&format!("delete pod {pod} --force --grace-period 0"))
        .succeeds();
    let next = wait_for_new_pod(ns, &[&pod]);
    ns.kubectl(&format!(
        "wait pod/{next} --for condition=Ready --timeout 4m"
    ))
    .succeeds();
    end_a_leader(ns, &next);
    assert_eq!(ns.holder_of("lock"), pod);
}

#[test]
fn a_stateful_sets_pod_frees_its_own_lease_but_not_that_of_an_earlier_namesake() {
    let lab = lab();
    let stage = Stage::new(&lab, "namesakes");
    let (ns, pod) = (&stage.ns, stage.run(workload("StatefulSet", "store")));
    hold(ns, "earlier", "store-0_77aa");
    let long_ago = r#"{"spec": {"acquireTime": "2020-01-01T00:00:00.000000Z"}}"#;
    ns.kubectl(&format!("patch lease earlier --type merge -p '{long_ago}'"))
        .succeeds();
    hold(ns, "lock", &pod);
    // With no next pod of that name, there is no doubt about the last one.
    ns.kubectl("scale statefulset/store --replicas 0")
        .succeeds();
    wait_until_freed(ns, "lock");
    assert_eq!(ns.holder_of("earlier"), "store-0_77aa");
}

#[test]
fn a_pod_that_the_control_plane_fails_on_a_lost_node_keeps_its_lease() {
    let lab = Lab::start("lost-node");
    lab.install(r"--set 'nodeSelector.kubernetes\.io/hostname=node1'");
    let ns = lab.namespace("lost");
    ns.run(&[
        deployment("lost").on_node("node2"),
        deployment("witness").on_node("node1"),
    ]);
    let pod = ns.names("pods -l app=lost").remove(0);
    hold(&ns, "lock", &pod);
    lab.control(&["cut", "node2"]);
    ns.kubectl("delete node node2").succeeds();
    wait_until_gone(&ns, &pod);
    end_a_leader(&ns, &ns.names("pods -l app=witness")[0]);
    assert_eq!(ns.holder_of("lock"), pod);
}
