//! A node's first eviction waits while the upgrade is going badly.

use super::*;

const AGENT: usize = 2;

/// A lone controller on node1 that may not run twice, and an application on node2.
fn after_moving_a_controller(world: World) -> (Drain, usize) {
    let workloads = [deployment("operator").recreate(), application("web", 1)];
    let mut drain = Drain::in_world(world, &workloads);
    drain.begin("node1");
    let replacement = drain.evict(0, "node3");
    drain.go_on_to("node2");
    (drain, replacement)
}

/// Applications on node1 and node2, and a DaemonSet's pod on `node`.
fn with_agent(agent: Object, node: &str) -> Drain {
    let workloads = [application("a", 1), application("b", 1), agent.clone()];
    let mut drain = Drain::in_world(World::new(), &workloads);
    drain
        .world
        .put(&[agent.status(json!({"numberAvailable": 2}))]);
    drain.move_to(AGENT, node);
    drain
}

fn agent() -> Object {
    workload("DaemonSet", "agent")
}

fn reopened_broken(mut drain: Drain) -> Drain {
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.make_unready(AGENT);
    drain.go_on_to("node2");
    drain
}

#[test]
fn it_waits_for_a_controller_that_was_moved() {
    let (mut drain, replacement) = after_moving_a_controller(World::new());
    insta::assert_snapshot!(drain.ask(1).says(Verdict::Deny, PACING), @"[hasty-drain] Deployment team/web: the upgrade has moved Deployment operator in namespace team, which is not back (waiting for pod operator-7d4b9-2), so the eviction of pod web-7d4b9-1 waits. Try again shortly; this hold expires at 2030-01-01T10:03:45Z. To go on now, first run: kubectl annotate --overwrite node node2 keelhold.dev/skip-holds-until=2030-01-01T11:03:45Z");
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn once_a_node_has_been_let_begin_it_is_not_stopped() {
    let (mut drain, replacement) = after_moving_a_controller(World::new());
    drain.make_ready(replacement);
    drain.ask(1);
    drain.make_unready(replacement);
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn it_does_not_wait_for_a_controller_with_no_room_or_of_an_upgrade_long_past() {
    let (mut drain, replacement) = after_moving_a_controller(World::new());
    drain.find_no_node_for(replacement);
    drain.ask(1);
    drain.world.wait("15s");
    assert!(drain.ask(1).findings.is_empty());

    let (mut drain, _) = after_moving_a_controller(World::new());
    drain.world.wait("30m");
    assert!(drain.ask(1).findings.is_empty());
}

#[test]
fn it_waits_for_a_controller_under_keelholds_budget_but_not_under_its_own() {
    let own = budget("one", "operator", json!({"maxUnavailable": 1}));
    let made = own
        .clone()
        .label("app.kubernetes.io/managed-by", "keelhold");
    for (budget, expected) in [(own, Passed), (made, Paced)] {
        let workloads = [deployment("operator").replicas(2), application("web", 1)];
        let mut drain = Drain::in_world(World::with(&[budget]), &workloads);
        drain.begin("node1");
        drain.evict(0, "node2");
        drain.go_on_to("node3");
        assert_eq!(drain.outcome(2), expected);
    }
}

#[test]
fn it_waits_for_the_daemons_of_a_node_that_has_reopened() {
    let mut drain = reopened_broken(with_agent(agent(), "node1"));
    insta::assert_snapshot!(drain.ask(1).says(Verdict::Deny, PACING), @"[hasty-drain] Deployment team/b: node node1 has just reopened, and its DaemonSet pod agent-2 is not Ready, so the eviction of pod b-7d4b9-1 waits. Try again shortly; this hold expires at 2030-01-01T10:03:45Z. To go on now, first run: kubectl annotate --overwrite node node2 keelhold.dev/skip-holds-until=2030-01-01T11:03:45Z");
    drain.make_ready(AGENT);
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn it_sees_the_reopening_before_the_cache_does() {
    let mut drain = with_agent(agent(), "node1");
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.make_unready(AGENT);
    drain.change_node("node1", json!({}));
    drain.cordon("node2");
    assert_eq!(drain.ask(1).denials(), [PACING]);
}

#[test]
fn it_does_not_wait_for_a_daemon_that_was_unready_before_or_is_exempt_or_whose_node_is_closed() {
    let mut unready = with_agent(agent(), "node1");
    unready.make_unready(AGENT);
    let mut closed = with_agent(agent(), "node1");
    closed.begin("node1");
    closed.evict(0, "node3");
    closed.make_unready(AGENT);
    closed.begin("node2");
    let exempt = reopened_broken(with_agent(agent().exempt(PACING), "node1"));
    for mut drain in [reopened_broken(unready), exempt, closed] {
        assert_eq!(drain.outcome(1), Passed);
    }
}

#[test]
fn it_waits_for_the_daemons_of_a_node_that_has_just_joined() {
    for (age, expected) in [("1m", Paced), ("30m", Passed)] {
        let mut drain = with_agent(agent(), "node3");
        drain.world.now = CREATED.parse().unwrap();
        drain.make_unready(AGENT);
        drain.world.wait(age);
        drain.begin("node1");
        assert_eq!(drain.outcome(0), expected, "{age}");
    }
}

#[test]
fn a_replacement_starts_while_the_node_is_held_and_stays_until_the_pod_may_go() {
    let workloads = [application("a", 1), deployment("operator"), agent()];
    let mut drain = Drain::in_world(World::new(), &workloads);
    drain.move_to(AGENT, "node1");
    let mut drain = reopened_broken(drain);
    assert_eq!(drain.outcome(1), Held);
    let replacement = drain.add_pod_of(&deployment("operator"), "node3");
    drain.make_ready(replacement);
    for _ in 0..3 {
        drain.world.wait("40s");
        assert_eq!(drain.ask(1).denials(), [PACING]);
        assert!(matches!(drain.fate(), engine::DetachedFate::Waiting));
    }
    drain.make_ready(AGENT);
    assert_eq!(drain.outcome(1), Replaced);
}

#[test]
fn a_pod_that_is_starting_there_waits_too_but_not_one_that_was_unready_before() {
    let mut drain = with_agent(agent(), "node1");
    drain.make_unready(1);
    drain.world.wait("1m");
    drain.begin("node1");
    let replacement = drain.evict(0, "node2");
    drain.make_unready(AGENT);
    drain.go_on_to("node2");
    assert_eq!(
        [replacement, 1].map(|pod| drain.outcome(pod)),
        [Paced, Passed]
    );
    drain.make_ready(AGENT);
    assert_eq!(drain.outcome(replacement), Passed);
}
