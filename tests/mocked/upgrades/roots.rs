//! From a closed budget to the reason why the pod that it waits for is not Ready.

use super::*;

fn event(pod_uid: &str, reason: &str, message: &str) -> Object {
    object("v1", "Event", "web-r1-1.17c").with(
        json!({"involvedObject": {"uid": pod_uid}, "reason": reason, "message": message, "lastTimestamp": ago(5)}),
    )
}

#[test]
fn a_hold_is_traced_to_the_missing_secret_and_no_secret_is_read() {
    let saved = with_sibling(waiting(
        "CreateContainerConfigError",
        r#"secret "db" not found"#,
    ));
    let hold = only_hold(&saved).stays_for(&[
        "budget web-budget allows no eviction: 1 healthy, 1 required by maxUnavailable 1; \
         pod team/web-r1-1 is broken: CreateContainerConfigError; Secret team/db does not exist",
    ]);
    assert_has(&hold.help.unwrap(), &["Create Secret team/db"]);

    let mock = serve(&saved);
    run(&mut watch(&mock, &["--once"]), b"").succeeds();
    let is_harmless = |call: &crate::mock_api::Call| {
        ["list", "watch"].contains(&call.verb) && call.plural != "secrets"
    };
    assert!(mock.calls().iter().all(is_harmless), "{:?}", mock.calls());
}

#[test]
fn each_fault_of_a_container_has_its_own_words() {
    let killed = json!({"restartCount": 4, "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    let no_key = "couldn't find key url in ConfigMap team/settings";
    for (patch, root) in [
        (
            waiting("CreateContainerConfigError", no_key),
            "ConfigMap team/settings has no key url",
        ),
        (
            waiting("ErrImagePull", ""),
            "its image lab.invalid/app:1 cannot be pulled",
        ),
        (
            waiting("CreateContainerError", "no such device"),
            "no such device",
        ),
        (unready_with(killed), "runs out of memory"),
    ] {
        only_hold(&with_sibling(patch)).stays_for(&["is broken", root]);
    }
}

#[test]
fn a_volumes_missing_secret_is_found_in_the_events_of_this_very_pod() {
    let message = r#"MountVolume.SetUp failed for volume "tls" : secret "tls" not found"#;
    let with_event_of = |uid| {
        with_sibling(waiting("ContainerCreating", ""))
            .patch("web-r1-1", json!({"metadata": {"uid": "present"}}))
            .with(event(uid, "FailedMount", message))
    };
    only_hold(&with_event_of("present"))
        .stays_for(&["FailedMount; Secret team/tls does not exist"]);
    only_hold(&with_event_of("earlier")).clears_after(&["is still starting"]);
}

#[test]
fn a_slow_pod_clears_until_it_is_overdue() {
    let slow = |seconds| {
        let probe = json!({"containers": [{"name": "main", "image": APP, "readinessProbe": {"initialDelaySeconds": 300}}]});
        with_sibling(running_for(seconds)).patch("web-r1-1", json!({"spec": probe}))
    };
    let hold = only_hold(&slow(100)).clears_after(&["is still starting, which takes about 5m"]);
    assert_eq!(hold.commands, [""; 0]);
    only_hold(&slow(700)).stays_for(&["overdue and has never passed its readiness check"]);
}

#[test]
fn a_ready_sibling_shows_how_long_a_start_takes() {
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:04:00Z"});
    let container =
        json!({"ready": true, "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}});
    let status = json!({"status": {"conditions": [ready], "containerStatuses": [container]}});
    only_hold(&with_sibling(running_for(120))).stays_for(&["overdue"]);
    only_hold(&with_sibling(running_for(120)).patch("web-r1-0", status))
        .clears_after(&["takes about 4m"]);
}

#[test]
fn a_wait_that_outlasts_the_upgraders_limit_gets_commands() {
    let probe = json!({"spec": {"containers": [{"name": "main", "readinessProbe": {"initialDelaySeconds": 600}}]}});
    let saved = with_sibling(running_for(1)).patch("web-r1-1", probe);
    let node = &state_of(&saved, &["--drain-timeout", "5m"])["nodes"][0];
    assert_eq!(node["holds"][0]["clears"], true);
    assert_has(
        node["holds"][0]["commands"][0].as_str().unwrap(),
        &["patch pdb"],
    );
}

#[test]
fn an_emptied_node_is_reopened_for_a_pod_that_fits_nowhere_else() {
    let closed = with_sibling(unschedulable())
        .patch("n2", cordoned(60))
        .patch("n3", cordoned(60));
    let hold = only_hold(&closed).stays_for(&["is unschedulable; 0/3 nodes are available"]);
    assert_eq!(hold.commands[0], "kubectl uncordon node/n2");
    let pinned = closed.patch(
        "web-r1-1",
        json!({"spec": {"nodeSelector": {"disk": "ssd"}}}),
    );
    assert_eq!(only_hold(&pinned).verbs(), ["patch", "delete"]);
}

#[test]
fn a_pod_that_cannot_be_made_is_traced_to_the_refusal() {
    let failure =
        json!({"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: pods"});
    let short = with_sibling(json!({})).without("web-r1-1");
    only_hold(&short).clears_after(&["has yet to make its next pod"]);
    only_hold(&short.patch("web", json!({"status": {"conditions": [failure]}})))
        .stays_for(&["Deployment team/web cannot make its next pod; exceeded quota"]);
}

#[test]
fn an_unschedulable_pod_may_only_wait_for_the_pod_that_it_replaces() {
    let saved = draining(&["n1", "n1", "n2"])
        .with(budget("web-budget", "web", json!({"minAvailable": 1})))
        .patch("web-r1-1", terminating(1, 30))
        .patch("web-r1-2", unschedulable());
    only_hold(&saved).clears_after(&["pod team/web-r1-2 waits for room"]);
}

#[test]
fn restarts_long_ago_are_no_crash_loop() {
    let restarted = |seconds| {
        with_sibling(unready_with(
            json!({"restartCount": 5, "state": {"running": {"startedAt": ago(seconds)}}}),
        ))
    };
    only_hold(&restarted(1)).stays_for(&["CrashLoopBackOff"]);
    only_hold(&restarted(86_400)).stays_for(&["was Ready, and now fails its readiness check"]);
}
