//! What a release has stored in a cluster stays readable. Add a case for a new format, and never edit one.

use super::*;

const HISTORY_V1: &str = r#"{
  "Deployment/a": {"uid": "gone", "owner": "w", "findings": {"single-replica-recreate": null}, "deleted": "2030-01-01T09:00:00Z"},
  "Deployment/b": {"uid": "b", "findings": {"single-replica-recreate": "2030-01-01T09:00:00Z"}, "budgetExpired": true,
                   "rollout": {"template": 7, "updated": 1, "progressed": "2030-01-01T09:00:00Z", "availableBefore": 2}}
}"#;
const GATE_STATE_V1: &str = r#"{
  "places": {"Deployment/a": {"uid": "a", "fromGeneration": 1, "taken": "2030-01-01T09:59:59Z", "domain": "x"}},
  "hold": {"since": "2030-01-01T09:59:00Z", "lastAsked": "2030-01-01T09:59:00Z"}
}"#;

#[test]
fn the_first_history_format_opens_whole() {
    let mut world = World::new();
    world
        .history
        .merge(NAMESPACE, serde_json::from_str(HISTORY_V1).unwrap());
    let written: Value = world
        .history
        .records()
        .map(|(_, key, record)| (key.as_str(), json!(record)))
        .collect();
    assert_eq!(written, serde_json::from_str::<Value>(HISTORY_V1).unwrap());
    world
        .create(&deployment("c").recreate().owned_by(&owner("w")))
        .says(Verdict::Warn, "single-replica-recreate");
}

#[test]
fn the_first_gate_format_opens_under_its_name() {
    let members = ["a", "b", "c"].map(|name| deployment(name).settled());
    let mut world = World::with(&members).policy("Gate", json!({"match": {}}));
    let lease = object("v1", "Lease", "gate").annotation("keelhold.dev/gate-state", GATE_STATE_V1);
    world.answers.insert(
        Lookup::GateState("keelhold-gate-e3e0a9c786b616a5".into()),
        whole(&lease),
    );
    let decision = world.update(&members[1], &members[1].clone().image(NEXT_APP));
    assert!(decision.is_denied(), "{:?}", decision.effects);
    assert_has(
        &decision.says(Verdict::Deny, "gate"),
        "Deployment a is still in flight",
    );
}

const DRAIN_V3: &str = r#"{
  "node": "node1", "taint": "karpenter.sh/disrupted", "firstVersion": "7", "isCleared": true, "isRetry": false,
  "started": "2030-01-01T09:50:00Z", "asked": "2030-01-01T09:51:00Z", "until": "2030-01-01T09:53:45Z", "ended": "2030-01-01T09:55:00Z",
  "workloads": {"team/Deployment/a": {"available": 2, "holdsNextNode": true}}, "unreadyDaemons": ["team/DaemonSet/agent"]
}"#;

#[test]
fn the_first_format_of_a_drain_opens_whole() {
    let lease = object("v1", "Lease", "drain").annotation("keelhold.dev/drain", DRAIN_V3);
    let drain = model::Drain::parse(&lease.to_string()).unwrap();
    assert_eq!(
        json!(drain),
        serde_json::from_str::<Value>(DRAIN_V3).unwrap()
    );
}
