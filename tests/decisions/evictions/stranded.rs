//! Detached pods whose markers went with an earlier installation.

use super::*;
use crate::engine::{DetachedFate, Marker, Survey, stranded_fate};

fn stranded() -> Drain {
    let mut drain = lone();
    assert_eq!(drain.outcome(0), Held);
    drain
}

fn pod(drain: &Drain) -> model::Pod {
    model::parse(&drain.pods[0].to_string()).unwrap()
}

fn fate(drain: &mut Drain) -> DetachedFate {
    drain.publish();
    let marker = Marker::of_pod(&pod(drain).meta).unwrap();
    drain
        .world
        .decide(|context| stranded_fate(context, &marker))
}

fn hand_back(drain: &mut Drain) {
    let DetachedFate::Reattach { change, .. } = fate(drain) else {
        panic!("the pod stays detached");
    };
    drain.apply(&change);
}

fn audit(drain: &Drain) -> Vec<Finding> {
    let pods = [pod(drain)];
    let survey = |context: Context| Survey::of_leftovers(context, &pods.each_ref()).findings;
    drain.world.decide(survey)
}

#[test]
fn a_pod_is_handed_back_once_no_other_installation_can_be_holding_it() {
    let mut drain = stranded();
    drain.world.options.mode = crate::engine::Mode::Audit;
    drain.world.wait("59s");
    assert!(matches!(fate(&mut drain), DetachedFate::Waiting));
    drain.world.wait("1s");
    hand_back(&mut drain);
    let sibling = drain.add_pod("node2");
    assert_eq!(drain.owners(0), drain.owners(sibling));
}

#[test]
fn a_pod_whose_replica_set_is_gone_gets_an_owner_that_does_not_exist() {
    let mut drain = stranded();
    let only_the_deployment = json!({"ownerReferences": [drain.owners(0)[0]]});
    drain.change_pod(0, json!({"metadata": only_the_deployment}));
    drain.world.put(&[deployment("a").replicas(0)]);
    hand_back(&mut drain);
    let gone = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a-7d4b9-0", "uid": "gone-a-7d4b9-0", "controller": true});
    assert_eq!(*drain.owners(0), json!([gone]));
}

#[test]
fn an_audit_reports_a_detached_pod_that_no_installation_holds() {
    let mut drain = stranded();
    assert!(audit(&drain).is_empty());
    drain.world.options.drains = false;
    insta::assert_snapshot!(audit(&drain)[0].text(drain.world.options.mode), @"[eviction-gap] Deployment team/a: pod a-7d4b9-0 is still detached from its ReplicaSet, so no rollout or scaling removes it. Set the chart's drains.enabled, and Keelhold hands it back. Or, once its Deployment has the other pods that it needs, run: kubectl delete pod a-7d4b9-0 -n team");
    drain.world.options.drains = true;
    drain.world.wait("1m");
    assert_eq!(audit(&drain).len(), 1);
}

#[test]
fn a_hold_and_a_marker_that_version_0_2_stored_still_open() {
    let mut drain = stranded();
    let hold = r#"{"asked":"2030-01-01T10:00:00Z","hasReplacement":true,"since":"2030-01-01T10:00:00Z","until":"2030-01-01T10:02:00Z"}"#;
    let annotations = json!({"keelhold.dev/detached": hold});
    drain.change_pod(0, json!({"metadata": {"annotations": annotations}}));
    assert_has(&drain.ask(0).says(Verdict::Deny, RULE), "10:02:00Z");

    let marker = r#"{"namespace":"team","pod":"a-7d4b9-0","replicaSet":{"apiVersion":"apps/v1","blockOwnerDeletion":true,"controller":true,"kind":"ReplicaSet","name":"a-7d4b9","uid":"a-7d4b9"},"resourceVersion":"2","uid":"a-7d4b9-0","written":"2030-01-01T10:00:00Z"}"#;
    let lease = object("v1", "Lease", "marker").annotation("keelhold.dev/detached", marker);
    let lease = CustomObject::parse(&lease.to_string()).unwrap();
    assert_eq!(Marker::of_lease(&lease.meta).unwrap(), drain.markers[0]);
}
