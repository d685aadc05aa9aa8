//! Evictions that come at once, before any of them shows in a cache.

use super::*;
use itertools::Itertools;
use proptest::prelude::*;
use std::collections::BTreeSet;

fn pair_on(first: &str, second: &str) -> Drain {
    let mut drain = Drain::of(&application("web", 2));
    drain.move_to(0, first);
    drain.move_to(1, second);
    drain.begin(first);
    drain
}

#[test]
fn of_two_pods_on_one_node_the_first_that_is_asked_for_goes() {
    for (first, second) in [(0, 1), (1, 0)] {
        let mut drain = pair_on("node1", "node1");
        assert_eq!(drain.outcome(first), Passed);
        assert_eq!(drain.ask(second).denials(), [PACING]);
        assert_eq!(drain.outcome(first), Passed);
    }
}

#[test]
fn the_turn_of_an_eviction_that_did_not_happen_lapses() {
    let mut drain = pair_on("node1", "node1");
    drain.ask(0);
    drain.world.wait("35s");
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_turn_that_cannot_be_written_is_not_taken() {
    let mut drain = pair_on("node1", "node1");
    let mut decision = drain.decide(&drain.eviction(0));
    let turn = decision.effects.remove(0);
    decision.effect_failed(&turn);
    assert_eq!(
        (decision.eviction, decision.denials()),
        (Some(Paced), vec![PACING])
    );
}

#[test]
fn a_second_drain_does_not_take_the_last_pod_while_the_first_eviction_is_on_its_way() {
    let mut drain = pair_on("node1", "node2");
    assert!(drain.ask(0).effects.is_empty());
    drain.begin("node2");
    assert_eq!(drain.ask(1).denials(), [PACING]);
    // The first drain was broken off.
    drain.world.wait("35s");
    assert_eq!(drain.outcome(1), Passed);
    assert_eq!(drain.ask(0).denials(), [PACING]);
}

#[test]
fn nodes_that_are_only_cordoned_ahead_of_their_turn_hold_nothing() {
    for pod in [0, 1] {
        let mut drain = pair_on("node1", "node2");
        drain.begin("node2");
        let decision = drain.ask(pod);
        assert!(!decision.is_denied() && decision.effects.is_empty());
    }
}

#[test]
fn a_cache_that_still_shows_the_evicted_pod_is_not_believed() {
    let mut drain = pair_on("node1", "node2");
    drain.publish();
    drain.is_cache_behind = true;
    drain.evict(0, "node3");
    drain.world.wait("1m");
    drain.go_on_to("node2");
    assert_eq!(drain.ask(1).denials(), [PACING]);
}

#[test]
fn no_order_of_requests_on_any_nodes_takes_more_than_may_go() {
    let nodes = ["node1", "node2", "node3"];
    for places in std::iter::repeat_n(nodes, 3).multi_cartesian_product() {
        for order in (0..3).permutations(3) {
            let mut drain = Drain::of(&application("web", 3));
            for (pod, node) in places.iter().enumerate() {
                drain.move_to(pod, node);
            }
            let mut passed: BTreeSet<&usize> = BTreeSet::new();
            for pod in order.iter().chain(&order) {
                drain.begin(places[*pod]);
                passed.extend((drain.outcome(*pod) == Passed).then_some(pod));
            }
            assert_eq!(passed.len(), 1, "{places:?} in the order {order:?}");
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Cordon,
    Uncordon,
    Ask,
    /// An eviction that was allowed takes effect.
    Evict,
    TurnReady,
    TendRecords,
}

/// Each with a number that chooses its node or pod. They take less time in all than a request may.
fn steps() -> impl Strategy<Value = Vec<(Step, usize)>> {
    use Step::*;
    let step = proptest::sample::select(vec![
        Cordon,
        Uncordon,
        Ask,
        Ask,
        Ask,
        Evict,
        Evict,
        TurnReady,
        TendRecords,
    ]);
    proptest::collection::vec((step, 0..60_usize), 100)
}

proptest! {
    #![proptest_config(crate::seeded::config(48))]

    #[test]
    fn no_mix_of_drains_has_more_pods_away_than_may_be(replicas in 2..6_u32, most_away in 1..3_usize, steps in steps()) {
        let web = application("web", replicas).rolling(0, most_away);
        let mut drain = Drain::of(&web);
        let mut ready = Vec::from_iter(0..replicas as usize);
        let (mut allowed, mut starting) = (Vec::new(), Vec::new());
        for (index, (step, choice)) in steps.into_iter().enumerate() {
            let node = format!("node{}", choice % 3 + 1);
            let chosen = |pods: &[usize]| choice.checked_rem(pods.len());
            match step {
                Step::Cordon => drain.begin(&node),
                // A drainer waits for its answers before it reopens a node.
                Step::Uncordon if allowed.iter().any(|pod: &usize| drain.pods[*pod].0["spec"]["nodeName"] == node) => {}
                Step::Uncordon => drain.reopen(&node),
                Step::Ask => if let Some(place) = chosen(&ready)
                    && drain.is_on_closed_node(ready[place])
                    && !drain.ask(ready[place]).is_denied()
                {
                    allowed.push(ready.remove(place));
                },
                Step::Evict => if let Some(place) = chosen(&allowed) {
                    drain.terminate(allowed.remove(place));
                    starting.push(drain.add_pod(&node));
                },
                Step::TurnReady => if let Some(place) = chosen(&starting) {
                    drain.make_ready(starting[place]);
                    ready.push(starting.remove(place));
                },
                Step::TendRecords => drain.tend_records(),
            }
            drain.world.wait(if index % 4 == 0 { "1s" } else { "0s" });
            prop_assert!(allowed.len() + starting.len() <= most_away, "at step {index}");
        }
    }
}
