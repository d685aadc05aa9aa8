//! `audit` and `restart` on an API server that misbehaves.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::available;
use serde_json::json;
use std::process::Command;

fn keelhold(mock: &MockApi, arguments: &[&str]) -> Outcome {
    let mut command = Command::new(keelhold_path());
    run(
        command
            .args(arguments)
            .args(["--kubeconfig", &mock.kubeconfig()]),
        b"",
    )
}

#[test]
fn audit_counts_each_workload_once_when_a_later_page_has_expired() {
    let mock = MockApi::start();
    for number in 0..300 {
        mock.put("team", &available(deployment(&format!("app-{number}"))));
    }
    mock.fail(&["next-page"], "deployments", Fault::Status(410));
    let report = keelhold(&mock, &["audit", "-o", "json"])
        .exits_with(0)
        .json();
    assert_eq!(mock.count("next-page", "deployments"), 1);
    assert_eq!(report["summary"]["workloads"], 300);
}

#[test]
fn audit_fails_when_it_cannot_list_the_workloads() {
    let mock = MockApi::start();
    mock.fail(&["list"], "deployments", Fault::Status(500));
    let outcome = keelhold(&mock, &["audit"]).exits_with(2);
    assert_has(
        &outcome.stderr,
        &["cannot list deployments: the mock answers 500"],
    );
}

#[test]
fn audit_says_what_it_may_not_read_and_denies_nothing_on_a_guess() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("solo").recreate()));
    mock.fail(&["list"], "horizontalpodautoscalers", Fault::Status(403));
    let report = keelhold(&mock, &["audit", "-o", "json"])
        .exits_with(0)
        .json();
    assert_eq!(report["summary"]["deny"], 0);
    assert_has(
        &report["unknown"].to_string(),
        &["horizontalpodautoscalers cannot be read"],
    );
}

/// Restarts `app`, with the test in the part of the Deployment controller.
fn restart(mock: &MockApi) -> Outcome {
    mock.put("team", &available(deployment("app")));
    std::thread::scope(|scope| {
        let command = scope.spawn(|| keelhold(mock, &["restart", "--strict", "-o", "json"]));
        wait_until("the command has ended", || {
            let stored = Object(mock.get("deployments", "team", "app").unwrap());
            if stored.0["metadata"]["generation"] == 2 {
                mock.put(
                    "team",
                    &stored.with(json!({"status": {"observedGeneration": 2}})),
                );
            }
            command.is_finished()
        });
        command.join().unwrap()
    })
}

#[test]
fn restart_waits_for_a_gate_and_outlasts_a_failure() {
    let mock = MockApi::start();
    mock.fail_times(1, &["patch"], "deployments", Fault::Denial("gate"));
    mock.fail_times(1, &["patch"], "deployments", Fault::Status(500));
    restart(&mock).succeeds();
    assert_eq!(mock.count("patch", "deployments"), 3);
}

#[test]
fn restart_does_not_repeat_a_request_that_another_rule_denies() {
    let mock = MockApi::start();
    mock.fail(&["patch"], "deployments", Fault::Denial("rollout-outage"));
    assert_has(
        &restart(&mock).exits_with(1).stdout,
        &["the mock answers 403"],
    );
    assert_eq!(mock.count("patch", "deployments"), 1);
}
