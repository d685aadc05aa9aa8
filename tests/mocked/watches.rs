//! The cache is current, or says that it is not.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;

const RECREATE: &str = "single-replica-recreate";
const FINDINGS: &str = "keelhold_findings";

#[test]
fn a_watch_that_keeps_failing_is_a_problem_and_denies_nothing_until_it_is_back() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &[]);
    let offender = deployment("new").recreate();
    assert_eq!(replica.denials(&offender), [RECREATE]);

    mock.fail(&["list", "watch"], "deployments", Fault::Status(500));
    replica.wait_for_log("a watch broke off");
    replica.wait_for_metric("keelhold_problems", &[], 1.0);
    insta::assert_snapshot!(
        wait_for_event(&mock, "Degraded", "deployments"),
        @"Keelhold cannot read deployments: the mock answers 500"
    );
    assert_eq!(replica.denials(&offender), [""; 0]);
    assert_eq!(replica.0.admin("/readyz").status, 200);

    mock.recover();
    replica.wait_for_metric("keelhold_problems", &[], 0.0);
    assert_eq!(replica.denials(&offender), [RECREATE]);
}

#[test]
fn a_list_that_gets_no_answer_is_tried_again() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("old").recreate()));
    mock.fail_times(1, &["list"], "deployments", Fault::Stall);
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_log("did not answer in time");
    replica.wait_for_metric(FINDINGS, &[RECREATE], 1.0);
    replica.wait_for_metric("keelhold_problems", &[], 0.0);
}

#[test]
fn what_changed_while_a_watch_had_expired_is_found_by_a_new_list() {
    let mock = MockApi::start();
    for name in ["kept", "deleted"] {
        mock.put("team", &available(deployment(name).recreate()));
    }
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric(FINDINGS, &[RECREATE], 2.0);
    mock.expire_watches(|store| store.delete("deployments", "team", "deleted"));
    replica.wait_for_metric(FINDINGS, &[RECREATE], 1.0);
    assert_eq!(replica.metric("keelhold_problems", &[]), 0.0);
}

#[test]
fn what_was_deleted_while_a_list_expired_is_not_kept() {
    let mock = MockApi::start();
    for name in ["a-deleted", "a-kept"] {
        mock.put("team", &available(deployment(name).recreate()));
    }
    for number in 0..300 {
        mock.put("team", &deployment(&format!("filler-{number}")).replicas(0));
    }
    let expiry = Fault::ExpireAndDelete("team", "a-deleted");
    mock.fail_times(1, &["next-page"], "deployments", expiry);
    let replica = Replica::ready(&mock, &[]);
    assert_eq!(mock.count("next-page", "deployments"), 1);
    replica.wait_for_metric(FINDINGS, &[RECREATE], 1.0);
}

#[test]
fn a_workload_that_becomes_unreadable_keeps_its_budget() {
    let mock = MockApi::start();
    let pair = |name| available(deployment(name).replicas(2));
    for name in ["invalid", "huge", "deleted"] {
        mock.put("team", &pair(name));
    }
    let replica = Replica::ready(&mock, &[]);
    wait_until("each has a budget", || budget_names(&mock).len() == 3);

    mock.put(
        "team",
        &pair("invalid").spec(json!({"strategy": {"type": "FromTheFuture"}})),
    );
    mock.put("team", &pair("huge").args(&[&"x".repeat(1 << 20)]));
    mock.delete("deployments", "team", "deleted");
    wait_until("the deleted one has lost its budget", || {
        budget_names(&mock).len() < 3
    });
    replica.cause_a_turn(&mock, "budgets");
    assert_eq!(
        budget_names(&mock),
        ["huge-deployment-keelhold", "invalid-deployment-keelhold"]
    );
    insta::assert_snapshot!(
        wait_for_event(&mock, "Degraded", "team/huge"),
        @"Keelhold cannot read some deployments, and treats them as unknown: team/huge (it is too large to keep in memory) and team/invalid (`FromTheFuture` is not an update strategy of a Deployment)"
    );

    mock.put("team", &pair("invalid"));
    mock.delete("deployments", "team", "huge");
    replica.wait_for_metric("keelhold_problems", &[], 0.0);
}

#[test]
fn large_objects_are_cached_and_judged_like_any_other() {
    let mock = MockApi::start();
    let padding = json!({"env": [{"name": "PADDING", "value": "x".repeat(1 << 20)}]});
    for number in 0..5 {
        let large = deployment(&format!("large-{number}"))
            .recreate()
            .container(padding.clone());
        mock.put("team", &available(large));
    }
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric(FINDINGS, &[RECREATE], 5.0);
    assert_eq!(replica.metric("keelhold_problems", &[]), 0.0);
}

#[test]
fn a_review_that_waits_for_a_lookup_delays_no_other_however_large_both_are() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &[]);
    let large = |workload: Object| workload.annotation("padding", &"x".repeat(200_000));
    mock.fail(&["create"], "subjectaccessreviews", Fault::Stall);
    std::thread::scope(|scope| {
        let waiting =
            [(); 3].map(|()| scope.spawn(|| replica.create(&large(deployment("a").electable()))));
        // Each asks about three verbs. With one permit between them, two would never get that far.
        wait_until("all three are in their lookups", || {
            mock.count("create", "subjectaccessreviews") == 9
        });
        assert_eq!(
            replica.denials(&large(deployment("b").recreate())),
            [RECREATE]
        );
        for review in waiting {
            assert_eq!(review.join().unwrap()["allowed"], true);
        }
    });
}

#[test]
fn a_cluster_too_large_for_the_memory_limit_is_a_problem_and_loses_no_budget() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("pair").replicas(2)));
    let lowest_limit = ["--memory-limit", "1"];
    let replica = Replica::ready(&mock, &lowest_limit);
    let offender = deployment("new").recreate();
    assert_eq!(replica.denials(&offender), [RECREATE]);
    wait_until("the pair has a budget", || budget_names(&mock).len() == 1);

    for number in 0..2_000 {
        mock.put("team", &deployment(&format!("app-{number}")).replicas(0));
    }
    assert_has(
        &wait_for_event(&mock, "Degraded", "deployments"),
        &["room for 2000 objects", "Raise containerResources"],
    );
    assert_eq!(replica.denials(&offender), [""; 0]);
    drop(replica);

    // Now the list is cut short before it reaches the pair.
    let restarted = Replica::ready(&mock, &lowest_limit);
    restarted.wait_for_log("the cluster has more");
    assert_eq!(restarted.denials(&offender), [""; 0]);
    wait_until("it has planned the budgets", || {
        restarted.metric("keelhold_reconciles_total", &["budgets"]) >= 1.0
    });
    assert_eq!(budget_names(&mock).len(), 1);
}
