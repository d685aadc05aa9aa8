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
fn a_stateful_sets_follower_leaves_the_lease_of_its_namesake_in_another_namespace() {
    let lab = lab();
    let (blue, green) = (Stage::new(&lab, "blue"), Stage::new(&lab, "green"));
    let [role, binding] = lease_access("default", &["get", "create", "update"]);
    let accounts = ["blue", "green"].map(
        |namespace| json!({"kind": "ServiceAccount", "name": "default", "namespace": namespace}),
    );
    blue.ns
        .apply(&list(&[role, binding.with(json!({"subjects": accounts}))]))
        .succeeds();
    let mut set = elector(&blue.ns, true, HOUR)
        .with(json!({"kind": "StatefulSet", "spec": {"serviceName": "elector"}}));
    // No renewal gives the live leader away.
    let args = &mut set.0["spec"]["template"]["spec"]["containers"][0]["args"];
    args.as_array_mut()
        .unwrap()
        .push("--leader-elect-retry-period=10m".into());
    green.run(set.clone());
    let leader = wait_for("green leads", || {
        Some(blue.ns.holder_of("lock")).filter(|holder| !holder.is_empty())
    });
    blue.run(set);
    blue.ns
        .kubectl("scale statefulset/elector --replicas 0")
        .succeeds();
    blue.ns
        .wait_for_event("elector", "LeaseNotFreed", "name can recur");
    assert_eq!(blue.ns.holder_of("lock"), leader);
}

#[test]
fn an_exemption_outlasts_its_workload() {
    let lab = lab();
    let stage = Stage::new(&lab, "elector-exempt");
    let (ns, leader) = (&stage.ns, elect(&stage));
    ns.kubectl("annotate deployment/elector keelhold.dev/exempt=abandoned-lease keelhold.dev/exempt-reason=test")
        .succeeds();
    ns.kubectl("delete deployment/elector").succeeds();
    wait_until_gone(ns, &leader);
    end_a_leader(ns, &stage.run(deployment("witness")));
    assert!(ns.holder_of("lock").starts_with(&leader));
}

#[test]
fn a_provisioner_that_elects_by_itself_retries_sooner_and_is_told_by_its_start_time() {
    const IMAGE: &str = "lab.invalid/sig-storage/csi-provisioner:v5.3.0";
    let lab = lab();
    lab.control(&["stand-in", IMAGE]);
    let stage = Stage::new(&lab, "start-times");
    let provisioner = deployment("provisioner")
        .image(IMAGE)
        .args(&["--leader-election"]);
    let (ns, pod) = (&stage.ns, stage.run(provisioner.clone()));
    ns.apply(&stage.own(provisioner)).succeeds();
    assert_eq!(
        ns.args_of("deployment/provisioner"),
        json!(["--leader-election", "--leader-election-retry-period=500ms"])
    );
    assert_eq!(ns.items("replicasets").len(), 1);

    let status = &ns.get(&format!("pod/{pod}"))["status"]["containerStatuses"][0];
    let started = status["state"]["running"]["startedAt"].as_str().unwrap();
    let started: jiff::Timestamp = started.parse().unwrap();
    let holder = |offset: i64| format!("{}-8081-disk", started.as_millisecond() + offset);
    hold(ns, "lock", &holder(500));
    hold(ns, "earlier", &holder(-500));
    wait_until("the next pod would start in a later second", || {
        jiff::Timestamp::now().as_second() > started.as_second()
    });
    ns.kubectl("rollout restart deployment/provisioner")
        .succeeds();
    wait_until_freed(ns, "lock");
    assert_eq!(ns.holder_of("earlier"), holder(-500));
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
