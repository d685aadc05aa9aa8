//! What a gate holds, and its exits.

use crate::harness::*;

fn members(gate: &str) -> [Object; 3] {
    ["a", "b", "c"].map(|name| deployment(name).label("gate", gate))
}

#[test]
fn a_dry_run_is_not_recorded() {
    let ns = Lab::shared().namespace("gate-dry-run");
    ns.run(&members("plain"));
    let gate_states = || {
        ns.lab
            .sh("kubectl get leases -n keelhold -l keelhold.dev/record=gate -o yaml")
            .succeeds()
    };
    let uid = ns.get("deployment/a")["metadata"]["uid"]
        .as_str()
        .unwrap()
        .to_string();
    ns.kubectl(&format!(
        "set image deployment/a main={NEXT_APP} --dry-run=server"
    ))
    .succeeds();
    assert!(!gate_states().contains(&uid), "a dry run takes no place");
}

#[test]
fn requests_at_the_same_moment_cannot_share_the_last_place() {
    let ns = Lab::shared().namespace("race");
    ns.run(&members("plain"));

    // Straight to both replicas, since the API server would send everything down one connection.
    let pods = ns.lab.keelhold_pods();
    let path = ns
        .kubectl("get validatingwebhookconfiguration keelhold -o jsonpath={.webhooks[0].clientConfig.service.path}")
        .succeeds();
    let request = |(index, name): (usize, &str)| {
        let old = Object(ns.get(&format!("deployment/{name}")));
        let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
        let request = json!({"uid": name, "kind": kind, "resource": {"resource": "deployments"}, "namespace": "race", "operation": "UPDATE", "object": old.clone().image(NEXT_APP).0, "oldObject": old.0});
        let body = ns.lab.file(
            &format!("race-{name}.json"),
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string(),
        );
        format!(
            "-sk -d @{body} https://{}:8443{path}",
            pods[index % 2]["status"]["podIP"].as_str().unwrap()
        )
    };
    let requests: Vec<String> = ["a", "b", "c"]
        .into_iter()
        .enumerate()
        .map(request)
        .collect();
    let race = || {
        ns.lab
            .sh(&format!(
                "curl --parallel --parallel-immediate {} | jq -r 'select(.response.allowed).response.uid'",
                requests.join(" --next ")
            ))
            .succeeds()
    };
    let winner = race();
    assert_eq!(winner.lines().count(), 1, "{winner}");
    assert_eq!(race(), winner, "a repeated request keeps its place");

    // The winner's request never reached the store, so its place comes free.
    let loser = if winner == "a" { "b" } else { "a" };
    ns.kubectl(&format!("rollout restart deployment/{loser}"))
        .is_denied_by("gate");
    wait_until("the place is free", || {
        ns.kubectl(&format!("rollout restart deployment/{loser}"))
            .is_ok()
    });
}

/// Shuts the gate of the members that are labelled `switched`.
fn switch_off(ns: &Namespace) {
    let switch = object("example.com/v1", "Widget", "switch");
    ns.apply(&switch.spec(json!({"replicas": 2, "enabled": false})))
        .succeeds();
}

#[test]
fn an_update_passes_an_unknown_condition_with_a_warning_and_can_be_undone_at_a_shut_gate() {
    let ns = Lab::shared().namespace("gate-unknown");
    ns.run(&members("switched"));
    assert_has(
        &ns.kubectl(&format!("set image deployment/a main={NEXT_APP}"))
            .passes_with_warning("gate"),
        &["lets it pass unchecked"],
    );
    ns.wait_for_rollout("deployment/a");
    switch_off(&ns);
    ns.kubectl("rollout undo deployment/a").succeeds();
    ns.wait_for_rollout("deployment/a");
}

#[test]
fn a_shut_gate_has_an_override() {
    let ns = Lab::shared().namespace("gate-override");
    ns.run(&members("switched"));
    switch_off(&ns);
    let restart = || ns.kubectl("rollout restart deployment/b");
    let denial = restart().is_denied_by("gate");
    assert_has(
        &denial,
        &[
            "\"the switch is on\" is false (objects.switch.spec.enabled = false)",
            "expires at",
        ],
    );
    run_override(ns.lab, &denial);
    restart().passes_with_warning("gate");
}

#[test]
fn an_expired_hold_still_lets_only_one_member_go() {
    let ns = Lab::shared().namespace("gate-expiry");
    ns.run(&members("switched"));
    switch_off(&ns);
    wait_until("the hold has expired", || {
        ns.kubectl(&format!("set image deployment/c main={MISSING_APP}"))
            .is_ok()
    });
    ns.wait_for_event("c", "Warned", "its hold expired");
    assert_has(
        &ns.kubectl("rollout restart deployment/a")
            .is_denied_by("gate"),
        &["Deployment c is still in flight"],
    );
}

#[test]
fn paused_members_are_resumed_one_at_a_time() {
    let ns = Lab::shared().namespace("resume");
    ns.run(&members("plain"));
    ns.kubectl("rollout pause deployment/a deployment/b deployment/c")
        .succeeds();
    ns.kubectl(&format!("set image deployment --all main={MISSING_APP}"))
        .succeeds();
    ns.kubectl("rollout resume deployment/a").succeeds();
    assert_has(
        &ns.kubectl("rollout resume deployment/b")
            .is_denied_by("gate"),
        &["Deployment a is still in flight"],
    );
}
