//! What Keelhold says of other people's webhooks, against what a real API server then does.

use crate::harness::*;
use crate::served_webhook::served_webhook;

/// Runs one replica of a fail-closed webhook that covers a resource in this namespace alone.
fn run_webhook(ns: &Namespace, resource: &str) {
    let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]});
    let served = served_webhook("Deployment", &ns.name, json!({"rules": [rule]}));
    ns.run(&[&served.secret_and_service[..], &[served.server]].concat());
    ns.lab.apply(&served.configuration);
    wait_until("the API server has called the webhook", || {
        let probe = match resource {
            "pods" => format!("run probe --image {APP}"),
            _ => format!("create {} probe", resource.trim_end_matches('s')),
        };
        let is_admitted = ns.kubectl(&format!("{probe} --dry-run=server")).is_ok();
        let calls = format!(r#"name="{}.example.com""#, ns.name);
        is_admitted
            && metric(
                &ns.lab.sh("kubectl get --raw /metrics").stdout,
                "apiserver_admission_webhook_request_total",
                &[&calls],
            ) > 0.0
    });
}

#[test]
fn a_webhook_that_covers_its_own_pods_does_not_come_back() {
    let ns = Lab::shared().namespace("lockout");
    run_webhook(&ns, "pods");
    ns.wait_for_finding("hook", "webhook-lockout");

    // After an eviction the old pod may still answer for a moment. Scaling takes that race out.
    ns.kubectl("scale deployment/hook --replicas 0").succeeds();
    wait_until("its pod is gone", || ns.names("pods").is_empty());
    ns.kubectl("scale deployment/hook --replicas 1").succeeds();
    let down = ns.wait_for_finding("hook", "controller-down");
    assert_has(
        &down,
        &[
            "ReplicaFailure",
            "failed calling webhook",
            "lockout.example.com is its own",
        ],
    );
    assert!(ns.names("pods").is_empty());

    let spare_own_namespace = r#"[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["lockout"]}]}]"#;
    ns.kubectl(&format!(
        "patch validatingwebhookconfiguration lockout --type json -p '{spare_own_namespace}'"
    ))
    .succeeds();
    ns.wait_for_rollout("deployment/hook");
    assert_eq!(ns.finding("hook", "webhook-lockout"), None);
}

#[test]
fn a_webhook_with_one_replica_refuses_requests_while_it_is_evicted() {
    let ns = Lab::shared().namespace("fragile");
    run_webhook(&ns, "configmaps");
    assert_has(
        &ns.wait_for_finding("hook", "fragile-webhook"),
        &["one replica", "configmaps"],
    );

    // The quota stands for the time that a replacement takes to start.
    ns.apply(&object("v1", "ResourceQuota", "full").spec(json!({"hard": {"pods": 0}})))
        .succeeds();
    wait_until("the quota is in force", || {
        !ns.get("quota/full")["status"]["used"].is_null()
    });
    ns.evict(&ns.names("pods")[0]).succeeds();
    wait_until("a request is refused", || {
        ns.kubectl("create configmap probe --dry-run=server")
            .stderr
            .contains("failed calling webhook")
    });
    assert_has(
        &ns.wait_for_finding("hook", "controller-down"),
        &["exceeded quota"],
    );
}
