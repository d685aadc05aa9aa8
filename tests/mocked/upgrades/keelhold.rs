//! The holds of an installed Keelhold, as its engine decides them.

use super::*;

fn installed(saved: Saved, mode: &str) -> Saved {
    let in_own_namespace = json!({"namespace": "keelhold"});
    let server = deployment("keelhold")
        .metadata(in_own_namespace.clone())
        .pod_metadata(json!({"labels": {"app.kubernetes.io/name": "keelhold"}}))
        .args(&["serve", "--drains", "--mode", mode]);
    let entry = json!({"name": "evictions.keelhold.dev", "failurePolicy": "Ignore", "rules": [eviction_rule()],
        "clientConfig": {"service": in_own_namespace}});
    saved
        .run(server, &["n3"])
        .with(service("keelhold").metadata(in_own_namespace))
        .with(pod_webhook("keelhold", entry))
}

/// The drain of `n1` began when `web` had two pods.
fn record(namespace: &str) -> Object {
    let drain = json!({"node": "n1", "started": ago(8), "asked": ago(8), "until": ago(-200), "isCleared": true,
        "workloads": {"team/Deployment/web": {"available": 2}}});
    object("coordination.k8s.io/v1", "Lease", "keelhold-drain-1")
        .metadata(json!({"namespace": namespace}))
        .label("keelhold.dev/record", "drain")
        .annotation("keelhold.dev/drain", &drain.to_string())
}

/// The pod of `web` that has moved does not start.
fn half_moved() -> Saved {
    let broken = waiting("CreateContainerConfigError", r#"secret "db" not found"#);
    draining(&["n1", "n2"]).patch("web-r1-1", broken)
}

#[test]
fn a_paced_eviction_is_traced_to_the_pod_that_it_waits_for() {
    let hold = only_hold(&installed(half_moved(), "enforce").with(record("keelhold")))
        .clears_after(&[
            "Keelhold holds it [hasty-drain]",
            "Secret team/db does not exist",
        ]);
    assert_has(
        &hold.commands[0],
        &[
            "kubectl annotate",
            "web-r1-0",
            "keelhold.dev/evict-now=true",
        ],
    );
    assert_has(&hold.help.unwrap(), &["the hold expires all the same"]);
}

#[test]
fn a_keelhold_that_is_not_asked_or_does_not_enforce_holds_nothing() {
    let enforcing = || installed(half_moved(), "enforce");
    for saved in [
        enforcing(),
        enforcing().with(record("team")),
        enforcing()
            .with(record("keelhold"))
            .patch("keelhold-r1-0", not_ready(5)),
        installed(half_moved(), "audit").with(record("keelhold")),
    ] {
        assert!(holds(&saved).is_empty());
    }
}

#[test]
fn a_node_whose_recorded_drain_has_ended_is_done_unless_its_pods_stayed() {
    let ended = json!({"node": "n1", "started": ago(90), "ended": ago(60)}).to_string();
    let state_with_pod_on = |node| {
        let saved = installed(Saved::with_nodes(3).run(app("web"), &[node]), "enforce");
        let record = record("keelhold").annotation("keelhold.dev/drain", &ended);
        state_of(&saved.with(record), &[])["nodes"][0]["state"].take()
    };
    assert_eq!(["n2", "n1"].map(state_with_pod_on), ["done", "waiting"]);
}
