//! What weakens an installation is never silent.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;

fn label_team(mock: &MockApi, mode: &str) {
    mock.put(
        "",
        &object("v1", "Namespace", "team").label("keelhold.dev/mode", mode),
    );
}

#[test]
fn the_emergency_switch_off_leaves_an_event_a_log_line_and_a_metric() {
    let mock = MockApi::start();
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "keelhold",
    );
    mock.put("", &configuration);
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric("keelhold_webhook_registered", &["validating"], 1.0);

    mock.delete("validatingwebhookconfigurations", "", "keelhold");
    replica.wait_for_metric("keelhold_webhook_registered", &["validating"], 0.0);
    replica.wait_for_log("Keelhold is switched off");
    insta::assert_snapshot!(
        wait_for_event(&mock, "SwitchedOff", "validating"),
        @"Keelhold is switched off: its validating webhook configuration keelhold does not exist, so the API server does not call it. `helm upgrade` puts it back"
    );

    mock.put("", &configuration);
    replica.wait_for_metric("keelhold_webhook_registered", &["validating"], 1.0);
}

#[test]
fn a_misspelt_mode_label_is_a_problem_until_it_is_corrected() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &[]);
    label_team(&mock, "enforced");
    insta::assert_snapshot!(
        wait_for_event(&mock, "InvalidMode", "team"),
        @"The namespace team has the label keelhold.dev/mode=enforced, which is not enforce, warn or audit. Until it is corrected, Keelhold denies and fixes nothing there, and withdraws its budgets"
    );
    replica.wait_for_log("keelhold.dev/mode=enforced");
    replica.wait_for_metric("keelhold_problems", &[], 1.0);
    label_team(&mock, "enforce");
    replica.wait_for_metric("keelhold_problems", &[], 0.0);
}

#[test]
fn while_the_policies_are_unreadable_not_even_a_labelled_namespace_enforces() {
    let mock = MockApi::start();
    label_team(&mock, "enforce");
    mock.put("keelhold", &policies(&[]));
    mock.fail(&["get", "list"], "configmaps", Fault::Status(403));
    let replica = Replica::ready(&mock, &["--mode=audit", WITH_POLICIES]);
    let offender = deployment("new").recreate();
    let response = replica.create(&offender);
    assert_eq!(denials(&response), [""; 0]);
    assert_eq!(response["auditAnnotations"]["mode"], "warn");
    wait_for_event(&mock, "InvalidPolicy", "so nothing is enforced");

    mock.recover();
    wait_until("it enforces again", || {
        replica.denials(&offender) == ["single-replica-recreate"]
    });
}

#[test]
fn policies_that_have_never_loaded_enforce_nothing() {
    let mock = MockApi::start();
    mock.put(
        "keelhold",
        &policies(&[("Policy", json!({"exemptons": []}))]),
    );
    let replica = Replica::ready(&mock, &[WITH_POLICIES]);
    assert_eq!(replica.denials(&deployment("new").recreate()), [""; 0]);
    assert_eq!(replica.metric("keelhold_policy_valid", &[]), 0.0);
    wait_for_event(&mock, "InvalidPolicy", "did you mean `exemptions`?");
}

#[test]
fn a_log_line_names_its_request() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &[]);
    replica.create(&deployment("new").recreate());
    replica.wait_for_log(r#""uid":"review-1","rule":"single-replica-recreate","action":"deny""#);
}

#[test]
fn clean_up_refuses_an_installation_that_still_runs() {
    let mock = MockApi::start();
    mock.put("keelhold", &deployment("keelhold"));
    let mut command = std::process::Command::new(keelhold_path());
    command.args([
        "clean-up",
        "-n",
        "keelhold",
        "--kubeconfig",
        &mock.kubeconfig(),
    ]);
    let refusal = run(&mut command, b"").exits_with(2).stderr;
    assert_has(&refusal, &["still installed as keelhold/keelhold"]);
    assert!(mock.calls().iter().all(|call| call.verb == "get"));
}
