//! `controller-down`

use super::*;
use crate::engine::Survey;
use crate::model::Pod;

const RULE: &str = "controller-down";

fn pod(workload: &str, patch: Value) -> Pod {
    let owner =
        json!({"kind": "ReplicaSet", "name": format!("{workload}-abc"), "controller": true});
    let pod = object("v1", "Pod", &format!("{workload}-abc-1"))
        .metadata(json!({"labels": {"app": workload, "pod-template-hash": "abc"}, "ownerReferences": [owner]}))
        .spec(json!({"nodeName": "node1", "containers": [{"image": TRIDENT}]}))
        .with(patch);
    model::parse(&stored(&pod).to_string()).unwrap()
}

fn stuck_pod(workload: &str) -> Pod {
    pod(
        workload,
        json!({"metadata": {"deletionTimestamp": CREATED}}),
    )
}

fn set_pods(world: &mut World, selector: &str, pods: Vec<Pod>) {
    let lookup = Lookup::Pods {
        namespace: NAMESPACE.into(),
        selector: selector.into(),
    };
    world
        .answers
        .insert(lookup, Fact::Known(Answer::Pods(pods)));
}

fn message(world: &World) -> Option<String> {
    world.finding(RULE).map(|finding| finding.message)
}

#[test]
fn a_controller_without_a_pod_is_down_after_a_while_and_the_pod_is_named() {
    let mut world = World::new();
    let unavailable =
        json!({"type": "Available", "status": "False", "lastTransitionTime": world.now});
    let down = deployment("a")
        .status(json!({"replicas": 1, "updatedReplicas": 1, "conditions": [unavailable]}));
    world.put(std::slice::from_ref(&down));
    let crashing = json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}});
    set_pods(&mut world, "app=a", vec![pod("a", crashing)]);
    world.wait("119s");
    assert_eq!(message(&world), None);
    world.wait("1s");
    assert_has(
        &message(&world).unwrap(),
        "pod a-abc-1 cannot start (CrashLoopBackOff)",
    );
    world.put(&[down.replicas(0)]);
    assert_eq!(message(&world), None);
}

#[test]
fn a_stateful_set_without_pods_names_the_webhook_that_is_down() {
    let set = workload("StatefulSet", "a").status(json!({}));
    let hook = deployment("hook").replicas(0).settled();
    let world = World::with(&[set, hook, service("hook"), pod_webhook("hook", json!({}))]);
    assert_has(
        &message(&world).unwrap(),
        "webhook hook.example.com, which is down",
    );
}

#[test]
fn a_webhook_that_is_down_is_the_cause_of_a_stuck_pod_only_if_it_is_sure_to_be() {
    let unavailable =
        json!({"type": "Available", "status": "False", "lastTransitionTime": CREATED});
    let cause = |expression| {
        let on_deletion = json!({
            "rules": [{"operations": ["DELETE"], "apiGroups": [""], "resources": ["pods"]}],
            "matchConditions": [{"expression": expression}],
        });
        let mut world = World::with(&[
            deployment("a").status(json!({"conditions": [unavailable]})),
            deployment("hook").replicas(0).settled(),
            service("hook"),
            pod_webhook("hook", on_deletion),
        ]);
        set_pods(&mut world, "app=a", vec![stuck_pod("a")]);
        message(&world).unwrap()
    };
    assert_has(
        &cause("true"),
        "need the fail-closed webhook hook.example.com",
    );
    assert_has(&cause("has(oldObject.spec.volumes)"), "is Terminating");
}

#[test]
fn a_running_controller_is_down_without_its_account() {
    let mut world = World::with(&[deployment("a")
        .pod(json!({"serviceAccountName": "own"}))
        .settled()]);
    assert_has(&message(&world).unwrap(), "service account own is gone");
    world.put(&[object("v1", "ServiceAccount", "own")]);
    assert_eq!(message(&world), None);
}

#[test]
fn a_deleted_controller_is_down_until_its_operator_makes_the_next() {
    let controller = deployment("a").owned_by(&owner("w")).settled();
    let mut world = World::with(std::slice::from_ref(&controller));
    world.remove(&controller);
    assert_eq!(message(&world), None);
    world.wait("2m");
    world.restart();
    assert_has(&message(&world).unwrap(), "Widget w has made no successor");
    set_pods(&mut world, "app=a", vec![stuck_pod("a")]);
    assert_has(
        &message(&world).unwrap(),
        "pod a-abc-1 is Terminating on node node1",
    );
    world.put(&[controller.metadata(json!({"uid": "next"}))]);
    assert_eq!(message(&world), None);
}

#[test]
fn scaling_in_and_uninstalling_are_not_outages() {
    let member = |name| deployment(name).owned_by(&owner("w")).settled();
    let mut world = World::with(&[member("a"), member("b")]);
    world.remove(&member("b"));
    world.wait("1h");
    assert_eq!(message(&world), None);

    world.remove(&member("a"));
    world.wait("1h");
    let widget = model::ObjectRef::new(
        ResourceType::new("example.com/v1", "Widget"),
        NAMESPACE,
        "w",
    );
    world.answers.insert(Lookup::Object(widget), Fact::Absent);
    assert_eq!(message(&world), None);
}

#[test]
fn without_a_history_a_stuck_pod_tells_of_its_deleted_controller() {
    let mut world = World::new();
    let pods = vec![stuck_pod("a")];
    set_pods(&mut world, "app=a,pod-template-hash=abc", pods.clone());
    let pods = Vec::from_iter(&pods);
    let findings = world.decide(|context| Survey::of_leftovers(context, &pods).findings);
    assert_has(
        &findings[0].text(crate::engine::Mode::Audit),
        "Deployment team/a: it was deleted and has no successor",
    );
    world.put(&[deployment("a")]);
    assert!(
        world
            .decide(|context| Survey::of_leftovers(context, &pods).findings)
            .is_empty()
    );
}
