//! Only the API server is answered, and it is told by the secret in its path.

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::{Value, json};

const WORKLOADS: usize = 0;
const EVICTIONS: usize = 1;

/// As the chart applies it, with this path in each entry.
fn register(mock: &MockApi, path: Option<&str>) {
    let entry = |resource: &str, failure_policy: &str| {
        let service = json!({"namespace": "keelhold", "name": "keelhold", "path": path});
        json!({"clientConfig": {"service": service}, "failurePolicy": failure_policy, "rules": [{"resources": [resource]}]})
    };
    let entries = [
        entry("deployments", "Fail"),
        entry("pods/eviction", "Ignore"),
    ];
    let kind = "ValidatingWebhookConfiguration";
    let configuration = object("admissionregistration.k8s.io/v1", kind, "keelhold");
    mock.put("", &configuration.with(json!({"webhooks": entries})));
}

fn path_of(mock: &MockApi, entry: usize) -> String {
    path_in(mock, "validatingwebhookconfigurations", entry)
}

fn path_in(mock: &MockApi, configurations: &str, entry: usize) -> String {
    wait_for("the entry has a path", || {
        let configuration = mock.get(configurations, "", "keelhold")?;
        let path = &configuration["webhooks"][entry]["clientConfig"]["service"]["path"];
        path.as_str().map(String::from)
    })
}

fn offender(name: &str) -> String {
    creation(&deployment(name).recreate())
}

fn creation(deployment: &Object) -> String {
    let create = Object(review("CREATE", &deployment.0, &Value::Null));
    let resource = json!({"request": {"resource": {"resource": "deployments"}}});
    create.with(resource).to_string()
}

#[test]
fn a_caller_without_the_secret_learns_nothing_and_leaves_no_trace() {
    let mock = MockApi::start();
    register(&mock, None);
    let replica = Replica::ready(&mock, &["--secret-paths"]);
    let guess = format!("/validate/{}", "0".repeat(32));
    let of_another_entry = path_of(&mock, EVICTIONS);
    let of_another_endpoint = path_of(&mock, WORKLOADS).replace("validate", "mutate");
    std::thread::scope(|scope| {
        for path in [
            "/validate",
            "/mutate",
            &guess,
            &of_another_entry,
            &of_another_endpoint,
        ] {
            let server = &replica.0;
            scope.spawn(move || assert_eq!(server.post(path, offender("made-up")).status, 403));
        }
    });
    let warning = "Keelhold did not judge this request: its webhook entry has no path yet";
    assert_eq!(
        replica.0.review("/", offender("made-up")),
        json!({"uid": "review-1", "allowed": true, "warnings": [warning]})
    );

    let answer = replica
        .0
        .review(&path_of(&mock, WORKLOADS), offender("real"));
    assert_eq!(denials(&answer), ["single-replica-recreate"]);
    wait_for_event(&mock, "Denied", "real");
    replica.wait_for_log(r#""name":"real""#);
    assert!(!json!(mock.items("events")).to_string().contains("made-up"));
    assert!(!replica.0.log.lock().unwrap().contains("made-up"));
}

#[test]
fn a_new_replica_renews_the_secrets_that_a_failed_call_shows() {
    let mock = MockApi::start();
    register(&mock, None);
    let first = Replica::ready(&mock, &["--secret-paths"]);
    let before = [WORKLOADS, EVICTIONS].map(|entry| path_of(&mock, entry));

    let second = Replica::ready(&mock, &["--secret-paths"]);
    wait_until("the secret is renewed", || {
        path_of(&mock, WORKLOADS) != before[WORKLOADS]
    });
    assert_eq!(path_of(&mock, EVICTIONS), before[EVICTIONS]);
    for replica in [first, second] {
        let answer = replica
            .0
            .review(&path_of(&mock, WORKLOADS), offender("real"));
        assert_eq!(denials(&answer), ["single-replica-recreate"]);
    }
}

#[test]
fn a_path_that_an_older_chart_sets_is_answered_and_reported() {
    let mock = MockApi::start();
    register(&mock, Some("/validate"));
    let replica = Replica::ready(&mock, &["--secret-paths"]);
    wait_for_event(&mock, "Degraded", "which any pod can call");
    let answer = replica.0.review("/validate", offender("real"));
    assert_eq!(denials(&answer), ["single-replica-recreate"]);
    assert_eq!(path_of(&mock, WORKLOADS), "/validate");
}

#[test]
fn the_secret_that_a_refused_apply_shows_writes_no_event() {
    let mock = MockApi::start();
    let entry = |name: &str| {
        let service = json!({"namespace": "keelhold", "name": "keelhold"});
        json!({"name": format!("{name}.mutate.keelhold.dev"), "clientConfig": {"service": service}, "rules": [{"resources": ["deployments"]}]})
    };
    let entries = json!({"webhooks": [entry("keeps-injected-flags"), entry("workloads")]});
    let kind = "MutatingWebhookConfiguration";
    let configuration = object("admissionregistration.k8s.io/v1", kind, "keelhold");
    mock.put("", &configuration.with(entries));
    let replica = Replica::ready(&mock, &["--secret-paths"]);
    for (entry, name) in ["made-up", "real"].into_iter().enumerate() {
        let path = path_in(&mock, "mutatingwebhookconfigurations", entry);
        let answer = replica
            .0
            .review(&path, creation(&deployment(name).replicas(2).electable()));
        assert_eq!(answer["patchType"], "JSONPatch");
    }
    wait_for_event(&mock, "Fixed", "real");
    assert_eq!(events(&mock, "Fixed").len(), 1);
}
