//! The rules about workloads that back a webhook.

use super::*;

fn finding(rule: &str, webhook: Value) -> Option<Finding> {
    World::with(&[deployment("a"), service("a"), pod_webhook("a", webhook)]).finding(rule)
}

fn lockout(webhook: Value) -> Option<String> {
    finding("webhook-lockout", webhook).map(|finding| finding.message)
}

fn rules(operation: &str, group: &str, resource: &str) -> Value {
    json!({"rules": [{"operations": [operation], "apiGroups": [group], "resources": [resource]}]})
}

#[test]
fn every_step_of_a_pods_return_can_lock_a_webhook_out() {
    for (webhook, step) in [
        (json!({"failurePolicy": null}), "creation of its own pods"),
        (rules("*", "*", "*"), "creation of its own pods"),
        (rules("UPDATE", "", "pods/status"), "status"),
        (rules("CREATE", "", "pods/binding"), "scheduling"),
        (rules("CREATE", "", "serviceaccounts/token"), "tokens"),
        (
            rules("UPDATE", "discovery.k8s.io", "endpointslices"),
            "EndpointSlices",
        ),
        (rules("CREATE", "apps", "replicasets"), "ReplicaSets"),
    ] {
        assert_has(&lockout(webhook).unwrap(), step);
    }
}

#[test]
fn a_webhook_that_spares_its_own_pods_is_no_lockout() {
    let other_namespaces = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [NAMESPACE]}]});
    for webhook in [
        json!({"failurePolicy": "Ignore"}),
        json!({"namespaceSelector": other_namespaces}),
        json!({"namespaceSelector": {"matchLabels": {"inject": "on"}}}),
        json!({"objectSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["a"]}]}}),
        json!({"matchConditions": [{"expression": "request.namespace != 'team'"}]}),
        json!({"clientConfig": {"service": null, "url": "https://example.com"}}),
        rules("UPDATE", "", "pods"),
        rules("CREATE", "apps", "deployments"),
    ] {
        assert_eq!(lockout(webhook.clone()), None, "{webhook}");
    }
}

fn conditional(expression: &str) -> Value {
    json!({"matchConditions": [{"expression": expression}]})
}

#[test]
fn a_lockout_is_uncertain_only_where_no_step_is_sure() {
    let of = |expression| lockout(conditional(expression)).unwrap();
    assert_has(&of("request.namespace == 'team'"), "and covers");
    assert_has(&of("has(object.metadata.annotations)"), "may cover");
    let mut webhook = rules("CREATE", "", "pods/*");
    webhook["matchConditions"] =
        json!([{"expression": "has(request.subResource) || has(object.spec.volumes)"}]);
    assert_has(&lockout(webhook).unwrap(), "and covers the scheduling");
}

#[test]
fn a_deletion_counts_where_the_old_pod_has_to_go_first() {
    let lockout = |workload| {
        let webhook = pod_webhook("a", rules("DELETE", "", "pods"));
        World::with(&[workload, service("a"), webhook]).finding("webhook-lockout")
    };
    assert!(lockout(deployment("a")).is_none());
    for waiting in [
        deployment("a").recreate(),
        workload("StatefulSet", "a"),
        workload("DaemonSet", "a"),
    ] {
        assert_has(&lockout(waiting).unwrap().message, "covers the deletion");
    }
}

#[test]
fn two_webhooks_can_lock_each_other_out() {
    let covering = |app| json!({"objectSelector": {"matchLabels": {"app": app}}});
    let mut world = World::with(&[
        deployment("a"),
        service("a"),
        pod_webhook("a", covering("b")),
        deployment("b"),
        service("b"),
    ]);
    assert!(world.finding("webhook-lockout").is_none());
    let surely_b = conditional("object.metadata.labels.app == 'b' || has(object.spec.volumes)");
    world.put(&[pod_webhook("a", surely_b), pod_webhook("b", covering("a"))]);
    assert_has(
        &world.finding("webhook-lockout").unwrap().message,
        "b.example.com of Deployment b",
    );
}

#[test]
fn one_replica_is_a_warning_only_where_built_in_resources_depend_on_it() {
    let verdict = |webhook| finding("fragile-webhook", webhook).map(|finding| finding.verdict);
    assert_eq!(
        verdict(rules("CREATE", "networking.k8s.io", "ingresses")),
        Some(Verdict::Warn)
    );
    assert_eq!(
        verdict(rules("CREATE", "example.com", "widgets")),
        Some(Verdict::Audit)
    );
    assert_eq!(verdict(json!({"failurePolicy": "Ignore"})), None);
}
