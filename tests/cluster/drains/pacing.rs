//! Two replicas on one node, of which only one may go at a time.

use super::stage::*;
use crate::harness::*;

const RULE: &str = "hasty-drain";

/// Both are Ready and their node is being drained. No replacement turns Ready by itself.
fn drain_pair(stage: &Stage) -> [String; 2] {
    let ordinary = ready_on_demand("web").label("keelhold.dev/controller", "false");
    let on_node1 = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node1"]}]});
    let preference = json!([{"weight": 100, "preference": on_node1}]);
    let affinity =
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preference}});
    // A constraint of its own turns off the scheduler's default spreading.
    let no_spread = json!([{"maxSkew": 9, "topologyKey": "kubernetes.io/os", "whenUnsatisfiable": "DoNotSchedule"}]);
    let web = stage
        .own(ordinary.pod(json!({"affinity": affinity, "topologySpreadConstraints": no_spread})));
    stage.ns.apply(&web).succeeds();
    let first = wait_for_new_pod(&stage.ns, &[]);
    make_ready(&stage.ns, &first);
    stage.ns.apply(&web.replicas(2)).succeeds();
    let second = wait_for_new_pod(&stage.ns, &[&first]);
    make_ready(&stage.ns, &second);
    assert_eq!(node_of(&stage.ns, &first), node_of(&stage.ns, &second));
    stage.taint_node_of(&first);
    [first, second]
}

#[test]
fn of_two_evictions_at_once_one_passes_and_the_printed_command_frees_the_other() {
    let lab = lab();
    let stage = Stage::new(&lab, "paced-together");
    let pods = drain_pair(&stage);
    let answers = std::thread::scope(|scope| {
        let requests = pods
            .each_ref()
            .map(|pod| scope.spawn(|| stage.ns.evict(pod)));
        requests.map(|request| request.join().unwrap())
    });
    let mut refused = pods
        .iter()
        .zip(&answers)
        .filter(|(_, answer)| !answer.is_ok());
    let (held, answer) = refused.next().expect("both pods went");
    assert!(refused.next().is_none(), "{answers:#?}");
    let refusal = answer.is_denied_by(RULE);
    stage.ns.wait_for_event("web", "EvictionHeld", RULE);

    lab.sh(refusal.split_once("first run: ").unwrap().1)
        .succeeds();
    assert_has(
        &stage.evict_eventually(held).passes_with_warning(RULE),
        &["evict-now"],
    );
}

#[test]
fn an_expired_hold_passes_with_a_warning_an_event_and_a_count() {
    let lab = lab();
    let stage = Stage::new(&lab, "paced-briefly");
    let [first, second] = drain_pair(&stage);
    stage.evict_eventually(&first).succeeds();
    let warning = stage.evict_eventually(&second).passes_with_warning(RULE);
    assert_has(&warning, &["have expired after 20s"]);
    stage.ns.wait_for_event("web", "HoldExpired", &second);
    let labels = [r#"rule="hasty-drain""#, r#"mode="enforce""#];
    assert_eq!(lab.metric("keelhold_expired_holds_total", &labels), 1.0);
}

#[test]
fn audit_mode_records_the_eviction_that_it_would_have_held() {
    let lab = lab();
    let stage = Stage::audited(&lab, "paced-in-audit");
    let pods = drain_pair(&stage);
    for pod in &pods {
        stage.ns.evict(pod).succeeds();
    }
    stage.ns.wait_for_event("web", "WouldDeny", &pods[1]);
}
