//! Pods that were evicted and do not go, and volumes that stay behind.

use super::*;

fn evicted(seconds_ago: i64, grace: i64) -> Saved {
    draining(&["n1", "n2"]).patch("web-r1-0", terminating(seconds_ago, grace))
}

fn finalizer() -> Value {
    json!({"metadata": {"finalizers": ["example.com/keep", "batch.kubernetes.io/job-tracking"]}})
}

#[test]
fn a_pod_that_ends_in_the_usual_time_is_no_hold() {
    assert!(holds(&evicted(1, 30)).is_empty());
}

#[test]
fn a_long_grace_period_clears_and_can_be_cut_short() {
    let hold = only_hold(&evicted(60, 3_600)).clears_after(&["grace period of 1h"]);
    assert_has(&hold.commands[0], &["delete pod/web-r1-0 -n team --force"]);
}

#[test]
fn only_the_finalizer_that_holds_is_removed() {
    let hold = only_hold(&evicted(60, 0).patch("web-r1-0", finalizer()))
        .stays_for(&["finalizer example.com/keep"]);
    assert_eq!(hold.verbs(), ["patch"]);
    assert_has(&hold.commands[0], &[r#"finalizers":["example.com/keep"]"#]);
}

#[test]
fn a_pod_on_a_dead_node_is_forced_out_finalizer_and_all() {
    let dead = evicted(5, 30).patch("n1", not_ready(120));
    let hold = only_hold(&dead).stays_for(&["node n1 is not Ready"]);
    assert_eq!(hold.verbs(), ["delete", "taint"]);
    let hold = only_hold(&dead.patch("web-r1-0", finalizer()));
    assert_has(
        &hold.commands[0],
        &["finalizers", " && kubectl delete", "--force"],
    );
}

#[test]
fn a_kubelet_that_does_not_finish_is_named() {
    only_hold(&evicted(300, 30)).stays_for(&["the kubelet has not finished with it"]);
}

#[test]
fn a_volume_that_does_not_detach_holds_the_pod_that_waits_for_it() {
    let attachment = object("storage.k8s.io/v1", "VolumeAttachment", "csi-1")
        .metadata(json!({"deletionTimestamp": ago(5), "finalizers": ["external-attacher/disks"]}))
        .spec(json!({"nodeName": "n1", "attacher": "disks.example.com", "source": {"persistentVolumeName": "pv-1"}}));
    let detaching = Saved::with_nodes(2)
        .run(workload("StatefulSet", "db").claim("data"), &["n2"])
        .patch("db-0", waiting("ContainerCreating", ""))
        .patch("n1", cordoned(10))
        .with(object("v1", "PersistentVolumeClaim", "data").spec(json!({"volumeName": "pv-1"})))
        .with(attachment);
    assert!(holds(&detaching).is_empty());
    let failing = detaching.patch(
        "csi-1",
        json!({"status": {"detachError": {"message": "disk is busy"}}}),
    );
    let hold = only_hold(&failing).stays_for(&["pv-1 is still attached", "disk is busy"]);
    assert_eq!(hold.pod, "team/db-0");
    assert_has(&hold.commands[0], &["patch volumeattachment/csi-1"]);
}

#[test]
fn a_dead_nodes_pods_of_one_namespace_share_a_command() {
    let saved = draining(&["n1", "n1"])
        .patch("n1", not_ready(120))
        .patch("web-r1-0", terminating(5, 30))
        .patch("web-r1-1", terminating(5, 30));
    assert_has(
        &holds(&saved)[0].commands[0],
        &["pod/web-r1-0 pod/web-r1-1 -n team --force"],
    );
}
