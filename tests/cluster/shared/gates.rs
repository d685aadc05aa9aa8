//! A gate's places, and its exits.

use crate::harness::*;

fn members(gate: &str) -> [Object; 3] {
    ["a", "b", "c"].map(|name| deployment(name).label("gate", gate))
}

#[test]
fn requests_at_the_same_moment_cannot_share_the_last_place() {
    let ns = Lab::shared().namespace("race");
    ns.run(&members("plain"));
    let gate_states = || ns.lab.sh("kubectl get leases -n keelhold -l keelhold.dev/record=gate -o yaml").succeeds();
    let uid = ns.get("deployment/a")["metadata"]["uid"].as_str().unwrap().to_string();
    ns.kubectl(&format!("set image deployment/a main={NEXT_APP} --dry-run=server")).succeeds();
    assert!(!gate_states().contains(&uid), "a dry run takes no place");

    // Straight to both replicas, since the API server would send everything down one connection.
    let pods = ns.lab.keelhold_pods();
    let request = |(index, name): (usize, &str)| {
        let old = Object(ns.get(&format!("deployment/{name}")));
        let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
        let request = json!({"uid": name, "kind": kind, "namespace": "race", "operation": "UPDATE", "object": old.clone().image(NEXT_APP).0, "oldObject": old.0});
        let body = ns.lab.file(
            &format!("race-{name}.json"),
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string(),
        );
        format!("-sk -d @{body} https://{}:8443/validate", pods[index % 2]["status"]["podIP"].as_str().unwrap())
    };
    let requests: Vec<String> = ["a", "b", "c"].into_iter().enumerate().map(request).collect();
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
    ns.kubectl(&format!("rollout restart deployment/{loser}")).is_denied_by("gate");
    wait_until("the place is free", || ns.kubectl(&format!("rollout restart deployment/{loser}")).is_ok());
}

#[test]
fn a_shut_gate_has_its_exits() {
    let ns = Lab::shared().namespace("exits");
    let switch =
        |spec| ns.apply(&object("example.com/v1", "Widget", "switch").spec(json!({"replicas": 2})).spec(spec)).succeeds();
    ns.run(&members("switched"));
    // With no switch to read, the condition is unknown, and passes.
    ns.kubectl(&format!("set image deployment/a main={NEXT_APP}")).succeeds();
    ns.wait_for_rollout("deployment/a");
    switch(json!({"enabled": false}));
    ns.kubectl("rollout undo deployment/a").succeeds();
    ns.wait_for_rollout("deployment/a");

    let denial = ns.kubectl("rollout restart deployment/b").is_denied_by("gate");
    assert_has(&denial, &["\"the switch is on\" is false (objects.switch.spec.enabled = false)", "expires at"]);
    run_override(ns.lab, &denial);
    ns.kubectl("rollout restart deployment/b").passes_with_warning("gate");
    wait_until("the hold has expired", || ns.kubectl(&format!("set image deployment/c main={MISSING_APP}")).is_ok());
    ns.wait_for_event("c", "Warned", "its hold expired");
    assert_has(&ns.kubectl("rollout restart deployment/a").is_denied_by("gate"), &["Deployment c is still in flight"]);
}
