//! Evictions while the API server is slow or gone, or the cache is behind.

use super::*;
use crate::engine::{self, DetachedFate};

fn held() -> Drain {
    let mut drain = lone();
    assert_eq!(drain.outcome(0), Held);
    drain.see_nodes();
    drain
}

/// Each way in which Keelhold can lack something that a hold depends on.
const FAULTS: [fn(&mut Drain); 6] = [
    Drain::lose_api_server,
    |drain| drain.world.options.lacks_policies = true,
    |drain| drain.world.inventory.unread.extend([Source::Budgets]),
    |drain| {
        let deployments = Source::Workloads(Kind::Deployment);
        drain.world.inventory.unread.insert(deployments);
    },
    |drain| {
        drain.world.remove(&deployment("a"));
        drain.lose_api_server();
    },
    |drain| (drain.is_api_slow, drain.world.inventory.knows_pods) = (true, false),
];

#[test]
fn a_hold_begins_and_ends_without_any_lookup() {
    let mut drain = lone();
    drain.see_nodes();
    drain.is_api_slow = true;
    assert_eq!(drain.outcome(0), Held);
    let replacement = drain.add_pod("node2");
    assert_eq!(drain.outcome(0), Held);
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn without_cached_pods_a_hold_goes_by_lookups() {
    let mut drain = lone();
    (drain.is_cache_behind, drain.world.inventory.knows_pods) = (true, false);
    assert_eq!(drain.outcome(0), Held);
    let replacement = drain.add_pod("node2");
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn a_doubt_ends_no_hold_but_its_expiry_does() {
    for fault in FAULTS {
        let mut drain = held();
        fault(&mut drain);
        drain.world.wait("224s");
        let decision = drain.ask(0);
        assert!(decision.is_denied());
        assert_has(&decision.says(Verdict::Deny, RULE), "could not read");
        drain.world.wait("1s");
        assert_eq!(drain.outcome(0), Unjudged);
    }
}

#[test]
fn a_doubt_starts_no_hold_and_says_so() {
    for fault in FAULTS {
        let mut drain = lone();
        fault(&mut drain);
        let decision = drain.ask(0);
        assert_eq!(decision.eviction, Some(Unjudged));
        assert_has(&decision.says(Verdict::Warn, RULE), "passes unjudged");
        assert!(decision.effects.is_empty() && !decision.is_denied());
    }
}

#[test]
fn a_doubt_does_not_hand_a_pod_back() {
    for fault in FAULTS {
        let mut drain = held();
        fault(&mut drain);
        drain.world.wait("30s");
        assert!(matches!(drain.fate(), DetachedFate::Waiting));
    }
}

#[test]
fn a_replacement_that_is_seen_ends_a_hold_whatever_else_is_in_doubt() {
    let mut drain = held();
    let replacement = drain.add_pod("node2");
    drain.make_ready(replacement);
    drain.world.inventory.unread.extend(Source::ALL);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn the_override_ends_a_hold_that_is_in_doubt() {
    let mut drain = held();
    let annotations = json!({"keelhold.dev/evict-now": "true"});
    drain.change_pod(0, json!({"metadata": {"annotations": annotations}}));
    drain.lose_api_server();
    assert!(!drain.ask(0).is_denied());
}

#[test]
fn a_sibling_that_has_just_gone_is_not_counted_on() {
    for (gone, asked, node) in [(0, 1, "node2"), (1, 0, "node1")] {
        let mut drain = Drain::of(&deployment("a").replicas(2));
        drain.publish();
        drain.is_cache_behind = true;
        drain.terminate(gone);
        drain.cordon(node);
        assert_eq!(drain.outcome(asked), Held);
    }
}

#[test]
fn a_decision_that_fails_ends_no_hold() {
    let without_judging: fn(Context, &Request) -> Decision =
        |context, request| engine::validate_without_judging(context, request, "it is busy");
    for (mut drain, outcome) in [(held(), Held), (lone(), Unjudged)] {
        drain.publish();
        let eviction = drain.eviction(0);
        let decision = drain.world.admit(without_judging, Some(&eviction), None);
        assert_eq!(decision.eviction, Some(outcome));
        assert_eq!(decision.is_denied(), outcome == Held);
    }
}

#[test]
fn no_hold_starts_without_the_quotas_or_the_services_that_could_rule_a_second_pod_out() {
    for source in [Source::Quotas, Source::LimitRanges, Source::Services] {
        let mut drain = lone();
        drain.world.inventory.unread.insert(source);
        assert_has(&drain.ask(0).says(Verdict::Warn, RULE), source.plural());
        assert!(drain.markers.is_empty());
    }
}

#[test]
fn a_claim_that_cannot_be_read_ends_no_hold() {
    let shared = json!({"accessModes": ["ReadWriteMany"]});
    let claim = object("v1", "PersistentVolumeClaim", "data").spec(shared);
    let mut drain = Drain::of(&deployment("a").claim("data"));
    drain.world.put(std::slice::from_ref(&claim));
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Held);
    // A replica that has just started has seen none.
    drain.world.remove(&claim);
    drain.world.inventory.unread.insert(Source::Claims);
    assert_eq!(drain.outcome(0), Held);
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
}

#[test]
fn a_deployment_that_cannot_be_summarized_ends_no_hold() {
    let mut drain = held();
    let deployments = Source::Workloads(Kind::Deployment);
    drain
        .world
        .inventory
        .set_unreadable(deployments, NAMESPACE, "a");
    assert_has(&drain.ask(0).says(Verdict::Deny, RULE), "could not read");
}

/// Fails if the eviction needs any other lookup than these.
fn assert_passes_with(mut drain: Drain, pod: usize, lookups: &[Lookup]) {
    drain.publish();
    let answers = &mut drain.world.answers;
    answers.retain(|lookup, _| lookups.contains(lookup));
    let asking_no_more: fn(Context, &Request) -> Decision = |context, request| {
        let decision = engine::validate(context, request);
        assert_eq!(context.view.take_wanted(), []);
        decision
    };
    let eviction = drain.eviction(pod);
    let decision = drain.world.admit(asking_no_more, Some(&eviction), None);
    assert_eq!(decision.eviction, Some(Passed));
}

#[test]
fn the_usual_evictions_that_pass_need_no_lookup() {
    let pair = deployment("a").replicas(2);
    let mut under_budget = Drain::of(&pair);
    under_budget
        .world
        .put(&[budget("one", "a", json!({"maxUnavailable": 1}))]);
    let application = Drain::of(&deployment("a").label("keelhold.dev/controller", "false"));
    for mut drain in [under_budget, application, Drain::of(&pair)] {
        drain.cordon("node1");
        drain.see_nodes();
        // The first on a node records its drain.
        drain.ask(0);
        assert_passes_with(drain, 0, &[]);
    }
}

#[test]
fn outside_a_drain_no_sibling_is_looked_up() {
    for (pod, node) in [(0, "node1"), (1, "node2")] {
        let drain = Drain::of(&deployment("a").replicas(2));
        assert_passes_with(drain, pod, &[Lookup::Node(node.into())]);
    }
}

#[test]
fn a_sibling_whose_node_has_just_been_cordoned_is_not_counted_on() {
    let mut drain = Drain::of(&deployment("a").replicas(2));
    drain.cordon("node2");
    drain.see_nodes();
    drain.cordon("node1");
    assert_eq!(drain.outcome(1), Held);
}
