//! Evictions from a node that is tainted and not cordoned.

use super::stage::*;
use crate::harness::*;

const RULE: &str = "eviction-gap";

#[test]
fn a_lone_pod_goes_only_once_its_replacement_is_ready() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-lone");
    let (ns, pod) = (&stage.ns, stage.run_lone_pod());
    let watch = PodWatch::start(ns, "app");
    stage.taint_node_of(&pod);

    let refusal = ns.evict(&pod);
    assert_has(&refusal.stderr, &["(TooManyRequests)"]);
    assert_has(
        &refusal.is_denied_by(RULE),
        &["until a replacement is available", "this hold expires at"],
    );
    let replacement = wait_for_new_pod(ns, &[&pod]);
    ns.evict(&pod).is_denied_by(RULE);
    make_ready(ns, &replacement);
    stage.evict_eventually(&pod).succeeds();

    wait_until_only_pod_is(ns, &replacement);
    assert_eq!(watch.fewest_serving(ns)["lone"], 1);
    assert_eq!(ns.get("deployment/lone")["metadata"]["generation"], 1);
    ns.wait_for_event("lone", "EvictionHeld", &pod);
    ns.wait_for_event("lone", "ReplacedFirst", "replacement");
    assert!(lab.metric("keelhold_evictions_total", &["outcome=\"replaced\""]) >= 1.0);
    assert!(lab.metric("keelhold_detachments_total", &["change=\"detached\""]) >= 1.0);
}

#[test]
fn in_audit_mode_a_lone_pod_goes_at_once_and_leaves_a_gap() {
    let lab = lab();
    let stage = Stage::audited(&lab, "lone-control");
    let (ns, pod) = (&stage.ns, stage.run_lone_pod());
    let watch = PodWatch::start(ns, "app");
    stage.taint_node_of(&pod);
    assert_eq!(ns.evict(&pod).exits_with(0).stderr, "");
    assert_eq!(watch.fewest_serving(ns)["lone"], 0);
    ns.wait_for_event("lone", "WouldDeny", "until a replacement is available");
}

#[test]
fn a_pod_that_must_run_alone_goes_at_once_with_a_warning_and_an_event() {
    let lab = lab();
    let stage = Stage::new(&lab, "alone");
    let pod = stage.run(deployment("alone").rolling(0, 1));
    stage.taint_node_of(&pod);
    let why = "its strategy allows no extra pod";
    assert_has(&stage.ns.evict(&pod).passes_with_warning(RULE), &[why]);
    stage.ns.wait_for_event("alone", "EvictionGap", why);
}

#[test]
fn a_budget_of_max_unavailable_zero_holds_unless_a_setting_says_otherwise() {
    let lab = lab();
    let drain_under_budget = |namespace| {
        let stage = Stage::new(&lab, namespace);
        let ask_first = budget("ask-first", "lone", json!({"maxUnavailable": 0}));
        stage.ns.apply(&ask_first).succeeds();
        let pod = stage.run(deployment("lone"));
        stage.taint_node_of(&pod);
        (stage, pod)
    };
    let (stage, pod) = drain_under_budget("ask-first");
    assert_has(
        &stage.ns.evict_once(&pod, "policy/v1", ""),
        &["disruption budget"],
    );
    assert_eq!(controller_of(&stage.ns, &pod), "ReplicaSet");

    let (stage, pod) = drain_under_budget("ask-first-overruled");
    let watch = PodWatch::start(&stage.ns, "app");
    stage.evict_eventually(&pod).succeeds();
    assert_eq!(watch.fewest_serving(&stage.ns)["lone"], 1);
}

#[test]
fn an_eviction_of_the_old_api_version_is_held_with_no_retry_after() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-beta");
    let pod = stage.run_lone_pod();
    stage.taint_node_of(&pod);
    let reply = stage.ns.evict_once(&pod, "policy/v1beta1", "");
    assert_has(&reply, &[" 429", "[eviction-gap]"]);
    assert!(!reply.to_lowercase().contains("retry-after"), "{reply}");
}

#[test]
fn a_request_that_is_a_dry_run_changes_nothing() {
    let lab = lab();
    let stage = Stage::new(&lab, "dry-run");
    let pod = stage.run_lone_pod();
    stage.taint_node_of(&pod);
    assert_has(
        &stage.ns.evict_once(&pod, "policy/v1", "?dryRun=All"),
        &[" 201", "a drain would start a replacement"],
    );
    assert_eq!(controller_of(&stage.ns, &pod), "ReplicaSet");
    assert_eq!(stage.ns.names("pods"), [pod]);
}

#[test]
fn the_command_in_the_refusal_ends_the_hold() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-override");
    let pod = stage.hold_lone_pod();
    run_override(&lab, &stage.ns.evict(&pod).is_denied_by(RULE));
    let warning = stage.evict_eventually(&pod).passes_with_warning(RULE);
    assert_has(&warning, &["evict-now"]);
}

#[test]
fn a_hold_expires() {
    let lab = lab();
    let stage = Stage::new(&lab, "expiry");
    let pod = stage.hold_lone_pod();
    let warning = stage.evict_eventually(&pod).passes_with_warning(RULE);
    assert_has(&warning, &["the hold expired"]);
}

#[test]
fn no_hold_starts_under_a_full_quota() {
    let lab = lab();
    let stage = Stage::new(&lab, "quota");
    let pod = stage.run_lone_pod();
    stage
        .ns
        .kubectl("create quota one --hard pods=1")
        .succeeds();
    wait_until("the quota is counted", || {
        stage.ns.get("quota/one")["status"]["used"]["pods"] == "1"
    });
    stage.taint_node_of(&pod);
    let warning = stage.ns.evict(&pod).passes_with_warning(RULE);
    assert_has(&warning, &["ResourceQuota one has 1 of its 1 pods in use"]);
}

#[test]
fn a_node_that_reopens_keeps_its_pod() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-reopened");
    let pod = stage.hold_lone_pod();
    stage.reopen_node_of(&pod);
    stage
        .ns
        .wait_for_event("lone", "PodReattached", "open again");
    wait_until_only_pod_is(&stage.ns, &pod);
    assert_eq!(controller_of(&stage.ns, &pod), "ReplicaSet");
}

#[test]
fn a_drainer_that_stops_asking_leaves_nothing_behind() {
    let lab = lab();
    let stage = Stage::new(&lab, "silence");
    let pod = stage.hold_lone_pod();
    stage
        .ns
        .wait_for_event("lone", "PodReattached", "nobody has asked");
    wait_until_only_pod_is(&stage.ns, &pod);
    let metadata = || stage.ns.get(&format!("pod/{pod}"))["metadata"].take();
    assert_eq!(metadata()["ownerReferences"].as_array().unwrap().len(), 1);
    stage.reopen_node_of(&pod);
    wait_until("the hold is forgotten", || {
        metadata()["annotations"].is_null()
    });
}

#[test]
fn a_drainer_that_pauses_for_long_resumes_its_hold_and_finishes() {
    let lab = lab();
    let stage = Stage::new(&lab, "silence-and-back");
    let (ns, pod) = (&stage.ns, stage.run_lone_pod());
    let watch = PodWatch::start(ns, "app");
    stage.taint_node_of(&pod);
    let refusal = ns.evict(&pod).is_denied_by(RULE);
    ns.wait_for_event("lone", "PodReattached", "nobody has asked");
    wait_until_only_pod_is(ns, &pod);

    // It names the same expiry.
    assert_eq!(ns.evict(&pod).is_denied_by(RULE), refusal);
    make_ready(ns, &wait_for_new_pod(ns, &[&pod]));
    stage.evict_eventually(&pod).succeeds();
    assert_eq!(watch.fewest_serving(ns)["lone"], 1);
}

#[test]
fn a_deployment_that_is_deleted_or_scaled_to_zero_takes_its_detached_pod_along() {
    let lab = lab();
    for (namespace, change) in [
        ("held-deleted", "delete deployment/lone"),
        ("held-scaled", "scale deployment/lone --replicas 0"),
    ] {
        let stage = Stage::new(&lab, namespace);
        stage.hold_lone_pod();
        stage.ns.kubectl(change).succeeds();
        wait_until("no pod is left", || stage.ns.names("pods").is_empty());
    }
}

#[test]
fn a_deployment_that_is_updated_meanwhile_ends_with_one_new_pod_and_no_gap() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-updated");
    let (ns, pod) = (&stage.ns, stage.hold_lone_pod());
    let watch = PodWatch::start(ns, "app");
    let replacement = wait_for_new_pod(ns, &[&pod]);
    ns.kubectl(&format!("set image deployment/lone main={NEXT_APP}"))
        .succeeds();
    let updated = wait_for_new_pod(ns, &[&pod, &replacement]);
    ns.evict(&pod).is_denied_by(RULE);
    make_ready(ns, &updated);
    stage.evict_eventually(&pod).succeeds();
    wait_until_only_pod_is(ns, &updated);
    assert_eq!(watch.fewest_serving(ns)["lone"], 1);
}

#[test]
fn a_replacement_whose_node_is_drained_next_is_replaced_in_its_turn() {
    let lab = lab();
    let stage = Stage::new(&lab, "held-twice");
    let (ns, first) = (&stage.ns, stage.hold_lone_pod());
    let watch = PodWatch::start(ns, "app");
    let second = wait_for_new_pod(ns, &[&first]);
    make_ready(ns, &second);
    stage.taint_node_of(&second);
    ns.evict(&second).is_denied_by(RULE);
    stage.evict_eventually(&first).succeeds();
    let third = wait_for_new_pod(ns, &[&first, &second]);
    ns.evict(&second).is_denied_by(RULE);
    make_ready(ns, &third);
    stage.evict_eventually(&second).succeeds();
    wait_until_only_pod_is(ns, &third);
    assert_eq!(watch.fewest_serving(ns)["lone"], 1);
}

#[test]
fn two_nodes_that_drain_at_once_leave_a_pair_without_a_budget_one_pod() {
    let lab = lab();
    let stage = &Stage::new(&lab, "held-pair");
    let pair = deployment("pair").replicas(2).ready_after(3);
    stage.run(pair.exempt("missing-disruption-budget"));
    let (pods, watch) = (stage.ns.names("pods"), PodWatch::start(&stage.ns, "app"));
    pods.iter().for_each(|pod| stage.taint_node_of(pod));
    std::thread::scope(|scope| {
        for pod in &pods {
            scope.spawn(move || stage.evict_eventually(pod).succeeds());
        }
    });
    assert!(watch.fewest_serving(&stage.ns)["pair"] >= 1);
}

#[test]
fn the_pod_of_an_adopted_replica_set_is_replaced_first() {
    let lab = lab();
    let stage = Stage::new(&lab, "adopted");
    let (ns, pod) = (&stage.ns, stage.run(deployment("legacy")));
    ns.kubectl("delete deployment legacy --cascade=orphan")
        .succeeds();
    let renamed = deployment("legacy").metadata(json!({"name": "renamed"}));
    ns.run(&[stage.own(renamed)]);
    assert_eq!(ns.names("pods"), [pod.as_str()]);

    let watch = PodWatch::start(ns, "app");
    stage.taint_node_of(&pod);
    ns.evict(&pod).is_denied_by(RULE);
    stage.evict_eventually(&pod).succeeds();
    assert_eq!(watch.fewest_serving(ns)["legacy"], 1);
}

#[test]
fn a_replacement_opens_a_budget_that_a_neighbour_keeps_closed() {
    let lab = lab();
    let stage = Stage::new(&lab, "shared-budget");
    let (ns, pod) = (&stage.ns, stage.run(deployment("pair").replicas(2)));
    let nowhere = json!({"nodeSelector": {"example.com/no-such": "node"}});
    ns.apply(&deployment("down").pod(nowhere)).succeeds();
    let over_all = json!({"maxUnavailable": 1, "selector": {}});
    ns.apply(&object("policy/v1", "PodDisruptionBudget", "shared").spec(over_all))
        .succeeds();
    wait_until("the budget is the only one, and counts all three", || {
        ns.names("pdb") == ["shared"] && ns.get("pdb/shared")["status"]["expectedPods"] == 3
    });

    let watch = PodWatch::start(ns, "app");
    stage.taint_node_of(&pod);
    stage.evict_eventually(&pod).succeeds();
    assert_eq!(watch.fewest_serving(ns)["pair"], 2);
    ns.wait_for_event("pair", "EvictionHeld", "budget shared");
}
