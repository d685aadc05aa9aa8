//! Which workloads are controllers.

use super::*;

/// An app with nothing in its name or labels that says what it is.
fn plain(name: &str) -> Object {
    deployment(name).metadata(json!({"labels": null}))
}

/// Only controllers are denied for Recreate.
fn is_controller(workload: Object, around: &[Object]) -> bool {
    World::with(around).create(&workload.recreate()).is_denied()
}

fn exposed(name: &str) -> Object {
    service(name).spec(json!({"type": "LoadBalancer"}))
}

#[test]
fn what_the_api_server_calls_is_a_controller() {
    let called = json!({"service": {"namespace": NAMESPACE, "name": "a"}});
    for caller in [
        pod_webhook("a", json!({"failurePolicy": "Ignore"})),
        object("apiregistration.k8s.io/v1", "APIService", "v1.example.com").spec(called.clone()),
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "widgets.example.com",
        )
        .spec(json!({"conversion": {"strategy": "Webhook", "webhook": {"clientConfig": called}}})),
    ] {
        assert!(
            is_controller(plain("a"), &[service("a"), caller.clone()]),
            "{caller}"
        );
        assert!(!is_controller(
            plain("b"),
            &[service("a"), service("b"), caller]
        ));
    }
}

#[test]
fn a_service_that_is_changed_or_removed_is_forgotten() {
    let mut world = World::with(&[service("a"), pod_webhook("a", json!({}))]);
    let is_denied = |world: &World| world.create(&plain("a").recreate()).is_denied();
    world.put(&[service("a").spec(json!({"selector": {"tier": "other"}}))]);
    assert!(!is_denied(&world));
    world.put(&[service("a")]);
    assert!(is_denied(&world));
    world.remove(&pod_webhook("a", json!({})));
    assert!(!is_denied(&world));
}

#[test]
fn an_ingress_is_a_controller_and_an_app_behind_a_load_balancer_is_not() {
    assert!(is_controller(
        plain("edge-ingress"),
        &[exposed("edge-ingress")]
    ));
    assert!(!is_controller(plain("shop"), &[exposed("shop")]));
    assert!(!is_controller(
        plain("payment-gateway"),
        &[exposed("payment-gateway")]
    ));

    let [role, binding] = lease_access("edge", &[]);
    let role = role.with(json!({"rules": [{"apiGroups": ["networking.k8s.io"], "resources": ["ingresses/status"], "verbs": ["update"]}]}));
    assert!(is_controller(
        plain("a").pod(json!({"serviceAccountName": "edge"})),
        &[role, binding]
    ));
}

#[test]
fn a_csi_plugin_is_a_controller_under_any_image() {
    assert!(is_controller(
        plain("a").args(&["--csi-address=/csi/csi.sock"]),
        &[]
    ));
    let registry = json!({"volumes": [{"name": "r", "hostPath": {"path": "/var/lib/kubelet/plugins_registry/"}}]});
    assert!(is_controller(plain("a").pod(registry), &[]));
}

#[test]
fn a_meshs_control_plane_and_gateways_are_controllers_and_its_sidecars_are_not() {
    let proxy = |mode| {
        plain("a")
            .image("docker.io/istio/proxyv2:1.27.0")
            .args(&["proxy", mode])
    };
    assert!(is_controller(proxy("router"), &[]));
    assert!(!is_controller(proxy("sidecar"), &[]));
    for image in [
        "docker.io/istio/pilot:1.27.0",
        "cr.l5d.io/linkerd/controller:edge-25.1.1",
        "traefik:v3.5",
        "hashicorp/vault-k8s:1.7.0",
    ] {
        assert!(is_controller(plain("a").image(image), &[]), "{image}");
    }
    assert!(!is_controller(
        plain("a").image("quay.io/coreos/etcd:v3.6.0"),
        &[]
    ));
}

#[test]
fn a_budget_that_holds_a_drain_is_reported_for_any_workload() {
    let world = World::with(&[
        plain("a"),
        budget("p", "a", json!({"minAvailable": 1})),
        budget("q", "a", json!({"maxUnavailable": 1})),
    ]);
    for rule in [
        "blocking-disruption-budget",
        "overlapping-disruption-budgets",
    ] {
        assert_eq!(world.finding(rule).unwrap().verdict, Verdict::Warn);
    }
}

#[test]
fn deny_stops_a_first_install_whose_budget_came_first_but_no_replacement() {
    let mut world = World::new().policy(
        "Policy",
        json!({"rules": {"blocking-disruption-budget": "deny"}}),
    );
    let blocking = budget("p", "a", json!({"minAvailable": 1}));
    assert!(!world.create(&blocking).is_denied());
    world.put(&[blocking]);
    assert_eq!(
        world.create(&plain("a")).denials(),
        ["blocking-disruption-budget"]
    );

    world.put(&[plain("a")]);
    assert!(
        !world
            .update(&plain("a"), &plain("a").image(NEXT_APP))
            .is_denied()
    );
    world.remove(&plain("a"));
    assert!(!world.create(&plain("a")).is_denied());
}
