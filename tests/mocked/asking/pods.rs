//! The pods that would replace the running ones.

use super::*;
use crate::mock_api::Fault;
use std::process::Command;
use std::sync::{Arc, Mutex};

const POD_SECURITY: &str = r#"pods "web-r1-x" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true), privileged (container "main" must not set securityContext.privileged=true)"#;
const POLICY: &str = r#"pods "web-r1-x" is forbidden: ValidatingAdmissionPolicy 'registry' with binding 'all' denied request: use the mirror"#;

fn web() -> MockApi {
    running(&[deployment("web")])
}

fn drain_from(snapshot: &str) -> Value {
    let mut command = Command::new(keelhold_path());
    command.args("rehearse drain n1 --from - -o json".split(' '));
    run(&mut command, snapshot.as_bytes()).json()
}

/// The live report, once a snapshot has given the same outcome.
#[track_caller]
fn drain_shows(mock: &MockApi, outcome: &str, parts: &[&str]) -> Value {
    let saved = drain_from(&keelhold(mock, "snapshot").succeeds());
    assert_shows(&saved, "web", outcome, &[]);
    let live = rehearse(mock, "drain n1");
    assert_shows(&live, "web", outcome, parts);
    assert_eq!(saved["assumptions"], live["assumptions"]);
    live
}

#[test]
fn each_pod_is_sent_as_its_controller_would_make_it() {
    let claims =
        json!({"serviceName": "peers", "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    let mock = running(&[
        deployment("web"),
        workload("StatefulSet", "db").spec(claims),
        workload("DaemonSet", "agent"),
    ]);
    let sent = Arc::new(Mutex::new(Vec::new()));
    let seen = sent.clone();
    mock.admit(move |_, pod| {
        seen.lock().unwrap().push(pod.clone());
        Ok(())
    });
    rehearse(&mock, "upgrade");
    let sent = sent.lock().unwrap();
    let of = |kind: &str| {
        let mut pods = sent.iter();
        let pod = pods.find(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == kind);
        pod.unwrap().to_string()
    };
    assert_eq!(sent.len(), 3);
    assert_has(
        &of("ReplicaSet"),
        &[r#""generateName":"web-r1-""#, r#""pod-template-hash":"r1""#],
    );
    assert_has(
        &of("StatefulSet"),
        &[r#""name":"db-1""#, "data-db-1", r#""subdomain":"peers""#],
    );
    assert_has(&of("DaemonSet"), &["node.kubernetes.io/unschedulable"]);
}

#[test]
fn a_drain_asks_only_about_the_pods_of_its_nodes() {
    let mock = web();
    rehearse(&mock, "drain n2");
    assert_eq!(dry_runs(&mock).len(), 0);
}

#[test]
fn pod_security_refuses_for_certain_unless_the_cluster_changes_pods_by_user() {
    let mock = web();
    refuse(&mock, "pods", 403, POD_SECURITY);
    drain_shows(
        &mock,
        "down",
        &["Pod Security baseline:latest", "hostPID=true"],
    );
    assert_has(
        &keelhold(&mock, "snapshot").succeeds(),
        &["host namespaces, privileged"],
    );
    mock.put(
        "",
        &object(
            "security.openshift.io/v1",
            "SecurityContextConstraint",
            "restricted",
        ),
    );
    drain_shows(&mock, "may down", &["may depend on who asks"]);
}

#[test]
fn a_policy_refuses_for_certain_only_if_it_is_seen_to_ignore_the_user() {
    let mock = web();
    refuse(&mock, "pods", 422, POLICY);
    let cause = ["ValidatingAdmissionPolicy registry", "use the mirror"];
    drain_shows(&mock, "may down", &cause);
    for (expression, outcome) in [
        ("false", "down"),
        ("request.userInfo.username == 'ci'", "may down"),
    ] {
        let policy = object(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicy",
            "registry",
        );
        mock.put(
            "",
            &policy.spec(json!({"validations": [{"expression": expression}]})),
        );
        drain_shows(&mock, outcome, &cause);
    }
}

#[test]
fn a_value_that_a_webhook_quotes_is_neither_printed_nor_saved() {
    let env =
        json!({"env": [{"name": "PASSWORD", "value": "hunter2"}], "args": ["--token=hunter3"]});
    let mock = running(&[deployment("web").container(env)]);
    let message =
        r#"admission webhook "guard.example.com" denied the request: hunter2 and hunter3 are weak"#;
    refuse(&mock, "pods", 400, message);
    let live = drain_shows(
        &mock,
        "may down",
        &["webhook guard.example.com", "are weak"],
    );
    assert!(!live.to_string().contains("hunter"), "{live}");
    let snapshot = keelhold(&mock, "snapshot").succeeds();
    assert!(!snapshot.contains("hunter") && !snapshot.contains("weak"));
}

#[test]
fn what_admission_adds_decides_where_the_next_pod_fits() {
    let sidecar = json!({"name": "proxy", "restartPolicy": "Always", "env": [{"name": "KEY", "value": "hunter2"}]});
    for (added, cause) in [
        (json!({"nodeSelector": {"pool": "gone"}}), "pool"),
        (
            json!({"initContainers": [Object(sidecar).with(requests("5")).0]}),
            "of cpu",
        ),
    ] {
        let mock = web();
        mock.admit(move |_, pod| {
            *pod = Object(pod.take()).spec(added.clone()).0;
            Ok(())
        });
        drain_shows(&mock, "down", &[cause]);
        assert!(!keelhold(&mock, "snapshot").succeeds().contains("hunter2"));
    }
}

#[test]
fn an_admitted_pod_is_not_refused_for_its_namespaces_label() {
    let mock = running(&[deployment("web").pod(json!({"hostPID": true}))]);
    let label = "pod-security.kubernetes.io/enforce";
    mock.put(
        "",
        &object("v1", "Namespace", "team").label(label, "baseline"),
    );
    drain_shows(&mock, "gap", &[]);
    assert_shows(
        &rehearse(&mock, "drain n1 --read-only"),
        "web",
        "down",
        &["baseline"],
    );
}

#[test]
fn quotas_and_webhooks_that_are_down_are_left_to_the_simulation() {
    let mock = web();
    refuse(
        &mock,
        "pods",
        403,
        r#"pods "web-r1-x" is forbidden: exceeded quota: team, requested: pods=1"#,
    );
    drain_shows(&mock, "gap", &[]);
    for (code, message) in [
        (
            500,
            r#"Internal error occurred: failed calling webhook "guard.example.com": no endpoints"#,
        ),
        (
            400,
            r#"admission webhook "guard.example.com" does not support dry run"#,
        ),
    ] {
        refuse(&mock, "pods", code, message);
        let report = drain_shows(&mock, "gap", &[]);
        assert_assumes(
            &report,
            &[
                "ReplicaSet team/web-r1",
                "webhook guard.example.com answers no dry run",
            ],
        );
    }
}

#[test]
fn only_the_namespaces_that_are_permitted_are_asked_about() {
    let mock = web();
    add(&mock, "keelhold", &deployment("other"));
    refuse(&mock, "pods", 403, POD_SECURITY);
    mock.permit_only(&["team"]);
    let report = rehearse(&mock, "drain n1");
    assert_eq!(dry_runs(&mock).len(), 1);
    assert_shows(&report, "web", "down", &[]);
    assert_shows(&report, "other", "gap", &[]);
    assert_assumes(
        &report,
        &["keelhold/other-r1 (this user may not send the dry run)"],
    );
}

#[test]
fn read_only_sends_nothing_and_says_so_once() {
    let mock = web();
    let snapshot = keelhold(&mock, "snapshot --read-only").succeeds();
    for report in [
        rehearse(&mock, "drain n1 --read-only"),
        drain_from(&snapshot),
    ] {
        assert_shows(&report, "web", "gap", &[]);
        assert_eq!(report.to_string().matches(NOT_ASKED).count(), 1);
    }
    assert!(mock.calls().iter().all(|call| call.verb != "create"));
}

#[test]
fn a_server_that_fails_or_stalls_is_soon_left_alone() {
    let workloads: Vec<_> = (0..60)
        .map(|number| deployment(&format!("web{number}")))
        .collect();
    for fault in [Fault::Status(500), Fault::Stall] {
        let mock = running(&workloads);
        mock.fail(&["create"], "pods", fault);
        let report = rehearse(&mock, "drain n1");
        assert_shows(&report, "web0", "gap", &[]);
        assert_assumes(&report, &["and 59 more (the API server gave no answer)"]);
        assert!(dry_runs(&mock).len() <= 32);
    }
}
