//! Nothing is retried without back-off, and nothing is written without need.
//!
//! The limits grow with the time that a test takes, so they hold on a machine of any speed.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;
use std::time::Instant;

const BUDGETS: &str = "poddisruptionbudgets";

#[test]
fn a_budget_that_a_quota_refuses_backs_off_however_busy_its_namespace_is() {
    let mock = MockApi::start();
    mock.fail(&["create"], BUDGETS, Fault::Status(403));
    mock.put("team", &available(deployment("pair").replicas(2)));
    let replica = Replica::ready(&mock, &[]);
    wait_for_event(&mock, "BudgetFailed", "the mock answers 403");

    let first_refusal = Instant::now();
    for _ in 0..8 {
        replica.cause_a_turn(&mock, "budgets");
    }
    // The pauses are 5 s, 10 s, 20 s and so on.
    let most_tries = 2 + (first_refusal.elapsed().as_secs() / 5 + 1).ilog2() as usize;
    assert!(
        mock.count("create", BUDGETS) <= most_tries,
        "{}",
        mock.count("create", BUDGETS)
    );

    mock.recover();
    wait_until("the budget is made", || {
        budget_names(&mock) == ["pair-deployment-keelhold"]
    });
}

#[test]
fn stuck_rollouts_cost_at_most_two_lists_of_pods_a_second() {
    const STUCK: usize = 6;
    let mock = MockApi::start();
    let condition =
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let status = json!({"replicas": 2, "updatedReplicas": 1, "conditions": [condition]});
    for number in 0..STUCK {
        let stuck =
            available(deployment(&format!("stuck-{number}"))).with(json!({"status": status}));
        mock.put("team", &stuck);
    }
    let started = Instant::now();
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric("keelhold_findings", &["stuck-rollout"], STUCK as f64);
    for _ in 0..3 {
        replica.cause_a_turn(&mock, "findings");
    }
    let lists = mock.count("list", "pods");
    assert!(
        lists >= STUCK && lists <= STUCK + 2 * (started.elapsed().as_secs() as usize + 1),
        "{lists}"
    );
}

#[test]
fn the_denials_of_a_gate_share_one_event() {
    let mock = MockApi::start();
    let never = json!({"name": "never", "expression": "now == ''"});
    let gate = json!({"match": {}, "minMembers": 1, "okToStop": [never]});
    mock.put("keelhold", &policies(&[("Gate", gate)]));
    let stored = mock.put("team", &available(deployment("member")));
    let replica = Replica::ready(&mock, &[WITH_POLICIES]);

    // Each denial names the time, so no two of them read alike.
    let update = Object(stored.clone()).image(NEXT_APP);
    let events = wait_for("the Event has been repeated", || {
        assert_eq!(denials(&replica.update(&stored, &update)), ["gate"]);
        let events = events(&mock, "Denied");
        events
            .iter()
            .any(|event| event["count"] != 1)
            .then_some(events)
    });
    assert_eq!(events.len(), 1, "{events:#?}");
}

#[test]
fn an_event_that_the_api_server_fails_is_written_later() {
    let mock = MockApi::start();
    mock.fail_times(2, &["create"], "events", Fault::Status(500));
    let replica = Replica::ready(&mock, &[]);
    replica.create(&deployment("new").recreate());
    wait_for_event(&mock, "Denied", "single-replica-recreate");
}

#[test]
fn a_handover_that_no_successor_takes_up_says_so_on_the_owner() {
    let mock = MockApi::start();
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "uid": "w", "controller": true});
    let released = object("apps/v1", "ReplicaSet", "old-1")
        .label("keelhold.dev/released", "true")
        .annotation("keelhold.dev/handover-deadline", "2020-01-01T00:00:00Z")
        .annotation("keelhold.dev/handover-owner", &owner.to_string());
    mock.put("team", &object("example.com/v1", "Widget", "w"));
    mock.put("team", &released);
    let _replica = Replica::ready(&mock, &["--handover"]);
    wait_until("the owner has the Event", || {
        let events = events(&mock, "HandoverExpired");
        events
            .iter()
            .any(|event| event["involvedObject"]["name"] == "w")
    });
    wait_for_event(&mock, "HandoverExpired", "only delays its outage");
    assert!(mock.items("replicasets").is_empty());
}

#[test]
fn a_budget_whose_name_is_taken_is_reported() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("pair").replicas(2)));
    mock.put(
        "team",
        &budget(
            "pair-deployment-keelhold",
            "other",
            json!({"maxUnavailable": 1}),
        ),
    );
    let _replica = Replica::ready(&mock, &[]);
    wait_for_event(
        &mock,
        "BudgetFailed",
        "another budget has the name pair-deployment-keelhold",
    );
    assert_eq!(mock.count("create", BUDGETS), 0);
}
