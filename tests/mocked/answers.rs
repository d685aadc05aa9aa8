//! What `audit` and `explain` say about a cluster.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::available;
use serde_json::json;
use std::process::Command;

const POLICY: &str = "
apiVersion: keelhold.dev/v1
kind: Policy
metadata: {name: team}
spec:
  exemptions:
  - {match: {names: [accepted]}, rules: [single-replica-recreate], reason: it holds a lock on its disk}
";

pub fn keelhold(mock: &MockApi, arguments: &str) -> Outcome {
    let mut command = Command::new(keelhold_path());
    command
        .args(arguments.split(' '))
        .env_remove("CLICOLOR_FORCE");
    run(command.args(["--kubeconfig", &mock.kubeconfig()]), b"")
}

/// The objects of the chart that `audit` looks at.
fn install(mock: &MockApi) {
    let service = json!({"namespace": "keelhold", "name": "keelhold"});
    let webhook = json!({"name": "workloads.keelhold.dev", "clientConfig": {"service": service}, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "keelhold",
    )
    .label("app.kubernetes.io/name", "keelhold")
    .with(json!({"webhooks": [webhook]}));
    mock.put("", &configuration);
    let arguments = [
        "serve",
        "--policy-config-map=policies",
        "--pack=known-singletons",
        "--exclude-namespace=legacy",
    ];
    let labels = json!({"labels": {"app.kubernetes.io/name": "keelhold"}});
    let server = deployment("keelhold").args(&arguments);
    let server = server.spec(json!({"template": {"metadata": labels}}));
    mock.put("keelhold", &available(server.clone()));
    let selector = json!({"selector": {"app": "keelhold"}});
    mock.put(
        "keelhold",
        &object("v1", "Service", "keelhold").spec(selector),
    );
    let policies = object("v1", "ConfigMap", "policies").label("keelhold.dev/policies", "true");
    mock.put(
        "keelhold",
        &policies.with(json!({"data": {"team.yaml": POLICY}})),
    );
    // Anyone can run a look-alike, which the API server does not call.
    mock.put("impostor", &available(server.args(&["serve"])));
}

fn with_offenders() -> MockApi {
    let mock = MockApi::start();
    install(&mock);
    mock.put("", &object("v1", "Namespace", "legacy"));
    mock.put("team", &available(deployment("accepted").recreate()));
    mock.put("legacy", &available(deployment("old").recreate()));
    mock.put("legacy", &available(deployment("pair").replicas(2)));
    mock
}

#[test]
fn audit_judges_as_the_installed_keelhold_does_and_says_so() {
    let audit = keelhold(&with_offenders(), "audit -A -o json").exits_with(0);
    assert_has(
        &audit.stderr,
        &[
            "judging as the installed Keelhold keelhold/keelhold",
            "packs: known-singletons",
            "legacy",
        ],
    );
    let summary = &audit.json()["summary"];
    assert_eq!(
        [&summary["deny"], &summary["fix"], &summary["exempt"]],
        [0, 0, 1]
    );
}

#[test]
fn a_given_policy_takes_the_place_of_the_installed_ones() {
    let mock = with_offenders();
    for arguments in ["--ignore-installed", "--pack known-singletons"] {
        let audit = keelhold(&mock, &format!("audit -A -o json {arguments}")).exits_with(1);
        assert_eq!(audit.json()["summary"]["deny"], 2);
    }
}

#[test]
fn audit_says_when_it_may_not_read_the_installed_policies() {
    let mock = with_offenders();
    mock.fail(&["list"], "configmaps", Fault::Status(403));
    assert_has(
        &keelhold(&mock, "audit").exits_with(1).stderr,
        &[
            "warning: judging by the built-in policy alone",
            "cannot be read",
        ],
    );
}

/// A node whose only pod is under a budget that allows no eviction.
fn with_undrainable_node() -> MockApi {
    with_node_held_in("team")
}

fn with_node_held_in(namespace: &str) -> MockApi {
    let mock = MockApi::start();
    mock.put("", &object("v1", "Namespace", namespace));
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    mock.put(
        "",
        &object("v1", "Node", "node1").with(json!({"status": ready})),
    );
    let pod = object("v1", "Pod", "db-0")
        .label("app", "db")
        .with(json!({"spec": {"nodeName": "node1"}, "status": ready}))
        .with(json!({"status": {"phase": "Running"}}));
    mock.put(namespace, &pod);
    let counts = json!({"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1, "disruptionsAllowed": 0});
    mock.put(
        namespace,
        &budget("db", "db", json!({"minAvailable": 1})).with(json!({"status": counts})),
    );
    mock
}

#[test]
fn an_undrainable_node_is_in_every_format_and_fails_on_warn() {
    let mock = with_undrainable_node();
    for format in ["text", "json", "sarif", "github", "exemptions"] {
        assert_has(
            &keelhold(&mock, &format!("audit -A -o {format}")).succeeds(),
            &["node1", "db"],
        );
    }
    let strict = keelhold(&mock, "audit -A --fail-on warn -o json").exits_with(1);
    assert_eq!(strict.json()["summary"]["warn"], 0);
}

#[test]
fn audit_reports_what_is_a_distributions_apart_and_fails_for_none_of_it() {
    let mock = with_node_held_in("openshift-console");
    let console = available(deployment("console").recreate());
    mock.put("openshift-console", &console);
    let audit = |more| {
        keelhold(&mock, &format!("audit -A --fail-on warn{more}"))
            .exits_with(0)
            .stdout
    };
    let short = audit("");
    assert_has(
        &short,
        &["for budgets of OpenShift alone", "Not yours to mend"],
    );
    assert!(!short.contains("single-replica-recreate"), "{short}");
    assert_has(
        &audit(" --all"),
        &["Components of distributions\n  Deployment openshift-console/console"],
    );
}

#[test]
fn an_unknown_outcome_fails_on_warn_unless_it_is_a_distributions() {
    for (namespace, status) in [("team", 1), ("openshift-console", 0)] {
        let mock = with_node_held_in(namespace);
        mock.delete("poddisruptionbudgets", namespace, "db");
        let spare = Object(mock.get("nodes", "", "node1").unwrap());
        mock.put(
            "",
            &spare.metadata(json!({"name": "node2", "uid": "node2"})),
        );
        let widget = object("example.com/v1", "Widget", "db").metadata(json!({"uid": "db"}));
        let pod = Object(mock.get("pods", namespace, "db-0").unwrap());
        mock.put(namespace, &pod.owned_by(&widget.0));
        let audit = keelhold(&mock, "audit -A --fail-on warn -o json").exits_with(status);
        assert_eq!(audit.json()["nodes"][0]["unknown"], 1);
    }
}

#[test]
fn audit_opens_with_what_is_down_then_drains_then_denials() {
    let mock = with_undrainable_node();
    mock.put("team", &available(deployment("a-warned").rolling(0, 1)));
    mock.put("team", &available(deployment("denied").recreate()));
    let outage = json!({"type": "Available", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    mock.put(
        "team",
        &deployment("down")
            .with(json!({"status": {"observedGeneration": 1, "conditions": [outage]}})),
    );
    let text = keelhold(&mock, "audit -A").exits_with(1).stdout;
    let is_heading = |line: &&str| line.starts_with(char::is_uppercase);
    assert_eq!(
        text.lines().filter(is_heading).collect::<Vec<_>>(),
        [
            "Down now",
            "Drains that would hang or take something down",
            "Would be denied",
            "Namespace team"
        ],
        "{text}"
    );
}

#[test]
fn every_sarif_result_of_an_audit_has_a_location() {
    let mock = with_undrainable_node();
    mock.put("team", &available(deployment("denied").recreate()));
    let sarif = keelhold(&mock, "audit -A -o sarif").json();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
    let uris: Vec<_> = results
        .map(|result| &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
        .collect();
    assert_eq!(
        uris,
        ["cluster/team/Deployment/denied", "cluster/Node/node1"]
    );
}

#[test]
fn explain_says_what_applies_to_a_live_workload_and_what_was_done_to_it() {
    let mock = with_offenders();
    let workload = deployment("accepted")
        .recreate()
        .annotation("keelhold.dev/injected", "main=--leader-elect");
    mock.put("team", &available(workload));
    let made = budget("accepted-budget", "accepted", json!({"maxUnavailable": 1}));
    mock.put(
        "team",
        &made.label("app.kubernetes.io/managed-by", "keelhold"),
    );
    let event = json!({
        "involvedObject": {"kind": "Deployment", "name": "accepted"},
        "source": {"component": "keelhold"},
        "lastTimestamp": "2030-01-01T00:00:00Z", "reason": "Denied", "message": "an earlier request",
    });
    mock.put("team", &object("v1", "Event", "accepted.1").with(event));
    assert_has(
        &keelhold(&mock, "explain deployment/accepted -n team").succeeds(),
        &[
            "single-replica-recreate, by policy \"team\": it holds a lock on its disk",
            "added the flags main=--leader-elect",
            "made the budget accepted-budget",
            "2030-01-01T00:00:00Z Denied: an earlier request",
        ],
    );
    assert_has(
        &keelhold(&mock, "explain deploy/old -n legacy").succeeds(),
        &["it is only audited"],
    );
    assert_has(
        &keelhold(&mock, "explain deploy/acepted")
            .exits_with(2)
            .stderr,
        &["did you mean `accepted`?"],
    );
}

/// Each finding of an audit as `RULE KIND`, and what the audit could not read.
fn findings_and_gaps(mock: &MockApi) -> (Vec<String>, String) {
    let audit = keelhold(mock, "audit -A -o json").json();
    let findings = audit["findings"].as_array().unwrap().iter();
    let words = |finding: &serde_json::Value| {
        ["rule", "kind"]
            .map(|key| finding[key].as_str().unwrap())
            .join(" ")
    };
    (findings.map(words).collect(), audit["unknown"].to_string())
}

fn lone_database() -> Object {
    object("postgresql.cnpg.io/v1", "Cluster", "db").spec(json!({"instances": 1}))
}

#[test]
fn audit_judges_described_resources_at_the_version_that_is_served() {
    let mock = MockApi::start();
    assert_eq!(findings_and_gaps(&mock), (vec![], "[]".into()));
    mock.put(
        "data",
        &lone_database().with(json!({"apiVersion": "postgresql.cnpg.io/v2"})),
    );
    let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"});
    mock.put("team", &deployment("a").replicas(2).with(rollout));
    mock.put("team", &budget("a", "a", json!({"minAvailable": 2})));
    assert_eq!(
        findings_and_gaps(&mock).0,
        [
            "blocking-disruption-budget Cluster",
            "blocking-disruption-budget PodDisruptionBudget"
        ]
    );
}

#[test]
fn a_forbidden_described_type_is_a_gap_only_where_its_operator_is() {
    let mock = MockApi::start();
    mock.put("data", &lone_database());
    mock.fail(&["list"], "clusters", Fault::Status(403));
    assert_eq!(findings_and_gaps(&mock).1, "[]");
    keelhold(&mock, "audit -A --fail-on warn").succeeds();
    let operator = deployment("cnpg").image("ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0");
    mock.put("cnpg-system", &available(operator));
    assert_has(
        &findings_and_gaps(&mock).1,
        &["Cluster (postgresql.cnpg.io/v1) cannot be read"],
    );
}
