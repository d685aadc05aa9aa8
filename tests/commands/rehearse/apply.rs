use super::*;

/// Applies a new image to a workload that runs on these nodes, of two.
fn roll(workload: Object, nodes: &[&str]) -> Report {
    Saved::with_nodes(2)
        .run(workload.clone(), nodes)
        .apply(&[workload.image(NEXT_APP)])
}

#[test]
fn each_kind_rolls_in_its_own_way() {
    let (one, two) = (&["n1"][..], &["n1", "n2"][..]);
    let (set, daemon) = (workload("StatefulSet", "web"), workload("DaemonSet", "web"));
    roll(web(), one).shows("web", "safe", &[]);
    roll(web().recreate(), two).shows("web", "gap", &["strategy Recreate"]);
    roll(web().rolling(0, 1), one).shows("web", "gap", &["maxUnavailable 1"]);
    roll(web().anti_affinity(json!({})), two).shows(
        "web",
        "stuck",
        &["keeps 2 old pods", "anti-affinity"],
    );
    roll(web().anti_affinity(json!({})).rolling(1, 1), two).shows("web", "safe", &[]);
    roll(
        web().anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]})),
        two,
    )
    .shows("web", "safe", &[]);
    roll(set.clone(), one).shows("web", "gap", &[]);
    roll(set.clone().host_port(80), two).shows("web", "safe", &[]);
    roll(set.on_delete(), one).shows("web", "safe", &["OnDelete"]);
    roll(daemon.clone().host_port(80), two).shows("web", "safe", &[]);
    roll(daemon.clone().rolling(0, "100%"), two).shows("web", "gap", &[]);
    roll(daemon.rolling(1, 0).host_port(80), two).shows("web", "stuck", &["host port 80"]);
}

#[test]
fn a_surge_needs_quota() {
    let workload = web().container(requests("1"));
    let quota =
        |cpu| object("v1", "ResourceQuota", "team").spec(json!({"hard": {"requests.cpu": cpu}}));
    let saved = Saved::with_nodes(2)
        .run(workload.clone(), &["n1", "n2"])
        .with(quota("2"));
    let next = workload.image(NEXT_APP);
    saved.apply(std::slice::from_ref(&next)).shows(
        "web",
        "stuck",
        &["Raise requests.cpu in ResourceQuota team to 3"],
    );
    saved.apply(&[next, quota("3")]).shows("web", "safe", &[]);
}

#[test]
fn a_new_template_that_fits_nowhere_is_stuck_or_down_by_its_strategy() {
    let saved = Saved::with_nodes(2).run(web(), &["n1"]);
    let huge = web().container(requests("5"));
    saved
        .apply(&[huge.clone().recreate()])
        .shows("web", "down", &["requests 5 of cpu"]);
    saved
        .apply(&[huge])
        .shows("web", "stuck", &["requests 5 of cpu"]);
}

#[test]
fn a_surge_pod_may_land_away_from_its_volume() {
    let workload = web().claim("data");
    let saved = with_disk(
        Saved::with_nodes(2).run(workload.clone(), &["n1"]),
        "data",
        None,
    );
    saved.apply(&[workload.image(NEXT_APP)]).shows(
        "web",
        "may stuck",
        &["ReadWriteOnce claim data"],
    );
}

#[test]
fn an_immutable_field_is_refused() {
    let saved = Saved::with_nodes(2)
        .run(web(), &["n1"])
        .run(workload("StatefulSet", "db"), &["n1"]);
    let relabelled = web()
        .spec(json!({"selector": {"matchLabels": {"version": "2"}}}))
        .pod_metadata(json!({"labels": {"version": "2"}}));
    let parallel = workload("StatefulSet", "db").spec(json!({"podManagementPolicy": "Parallel"}));
    saved
        .apply(&[relabelled, parallel])
        .shows("web", "refused", &["spec.selector is immutable"])
        .shows("db", "refused", &["spec.podManagementPolicy is immutable"]);
}

#[test]
fn the_api_servers_defaults_are_no_change() {
    let stated = web().recreate().container(requests("0.5"));
    let stored = stated
        .clone()
        .container(requests("500m"))
        .container(
            json!({"imagePullPolicy": "IfNotPresent", "readinessProbe": {"failureThreshold": 3}}),
        )
        .pod(json!({"dnsPolicy": "ClusterFirst", "securityContext": {}}));
    let saved = Saved::with_nodes(2).run(stored, &["n1"]);
    saved
        .apply(std::slice::from_ref(&stated))
        .shows("web", "safe", &["does not change"]);
    saved
        .apply(&[stated.clone().replicas(2)])
        .shows("web", "safe", &[r#""readyAfter":2"#]);
    saved
        .apply(&[stated.container(json!({"args": null}))])
        .shows("web", "gap", &[]);
}

#[test]
fn an_env_value_that_a_snapshot_left_out_may_be_a_change() {
    let with = |variable: Value| web().recreate().container(json!({"env": [variable]}));
    let saved = Saved::with_nodes(2).run(with(json!({"name": "LEVEL", "valueFrom": {}})), &["n1"]);
    saved
        .apply(&[with(json!({"name": "LEVEL", "value": "2"}))])
        .shows("web", "may gap", &[]);
}

#[test]
fn a_webhook_that_is_recreated_locks_itself_out() {
    let guard = deployment("guard").recreate();
    let saved = guarded_by(
        Saved::with_nodes(2).run(guard.clone(), &["n1"]),
        "guard",
        json!({}),
    );
    saved
        .apply(&[guard.image(NEXT_APP)])
        .shows("guard", "down", &["webhook hook.example.com"]);
}

#[test]
fn an_installed_keelhold_refuses_what_it_would_deny() {
    let outcome = |mode: &str| {
        with_keelhold(Saved::with_nodes(2), mode)
            .run(web(), &["n1"])
            .apply(&[web().recreate().image(NEXT_APP)])
    };
    outcome("--mode=enforce").shows("web", "refused", &["[single-replica-recreate]"]);
    outcome("--mode=warn").shows("web", "gap", &[]);
}

#[test]
fn a_keelhold_that_nothing_calls_refuses_nothing() {
    with_keelhold(Saved::with_nodes(2), "--mode=enforce")
        .without("keelhold-entries")
        .run(web(), &["n1"])
        .apply(&[web().recreate().image(NEXT_APP)])
        .shows("web", "gap", &["strategy Recreate"]);
}

/// A webhook on writes of these resources, whose only pod is not Ready.
fn with_dead_webhook(saved: Saved, resource: &str, conditions: &[&str]) -> Saved {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    let condition = |expression| json!({"name": "only", "expression": expression});
    let conditions: Vec<Value> = conditions.iter().map(condition).collect();
    let saved = saved
        .run(deployment("guard"), &["n2"])
        .patch("guard-r1-0", json!({"status": {"conditions": []}}));
    guarded_by(
        saved,
        "guard",
        json!({"rules": [rule], "matchConditions": conditions}),
    )
}

#[test]
fn a_webhook_without_a_pod_refuses_any_object_that_it_covers() {
    let objects = [
        web().image(NEXT_APP),
        object("networking.k8s.io/v1", "NetworkPolicy", "walls"),
    ];
    let apply = |resource| {
        with_dead_webhook(Saved::with_nodes(2).run(web(), &["n1"]), resource, &[]).apply(&objects)
    };
    let cause = [
        "hook.example.com has no pod to admit the change",
        "default/guard",
    ];
    apply("deployments").shows("web", "refused", &cause);
    apply("networkpolicies")
        .shows("walls", "refused", &cause)
        .shows("web", "safe", &[]);
}

#[test]
fn a_refusal_that_only_may_come_hides_no_other_cause() {
    let by_user = ["request.userInfo.username != 'system:admin'"];
    with_dead_webhook(
        Saved::with_nodes(2).run(web(), &["n1"]),
        "deployments",
        &by_user,
    )
    .apply(&[web().container(requests("5"))])
    .shows(
        "web",
        "may refused",
        &["hook.example.com", "at best", "requests 5 of cpu"],
    );
}

/// Whether applying `next` over `stored` ends the only pod, with and without kubectl's record of the last apply.
#[track_caller]
fn assert_rolls(stored: &Object, next: &Object, rolls: bool) {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let files = folder(&[("new.json", next.clone().recreate().to_string().as_bytes())]);
    let recorded = stored.clone().annotation(LAST_APPLIED, &stored.to_string());
    for stored in [stored.clone(), recorded] {
        Saved::with_nodes(2)
            .run(stored.recreate(), &["n1"])
            .rehearse_as_saved(&format!("apply {}", files.path().display()))
            .shows("web", if rolls { "gap" } else { "safe" }, &[]);
    }
}

#[test]
fn a_zero_in_a_pointer_field_is_a_change_both_ways() {
    let sidecar = |more: Value| {
        let container = Object(json!({"name": "proxy", "image": "proxy:1"})).with(more);
        web().pod(json!({"initContainers": [container.0]}))
    };
    for changed in [
        web().container(json!({"securityContext": {"privileged": false}})),
        web().container(json!({"securityContext": {}})),
        web().container(json!({"imagePullPolicy": "Always"})),
        web().container(json!({"readinessProbe": {"terminationGracePeriodSeconds": 30}})),
        web().pod(json!({"securityContext": {"runAsNonRoot": false}})),
        web().pod(json!({"shareProcessNamespace": false})),
        web().pod(json!({"hostUsers": false})),
        web().pod(json!({"affinity": {}})),
        web().pod(json!({"serviceAccount": "other"})),
        web().pod_metadata(json!({"annotations": {"empty": ""}})),
        web().pod_metadata(json!({"annotations": {"kind": "a"}})),
        web().pod_metadata(json!({"annotations": {"path": "/"}})),
        web().pod_metadata(json!({"labels": {"status": "new"}})),
    ] {
        assert_rolls(&web(), &changed, true);
        assert_rolls(&changed, &web(), true);
    }
    let native = sidecar(json!({"restartPolicy": "Always"}));
    assert_rolls(&sidecar(json!({})), &native, true);
    let restart =
        json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}});
    assert_rolls(&web(), &web().pod_metadata(restart), true);
}

#[test]
fn a_zero_in_any_other_field_is_no_change() {
    for same in [
        web().container(json!({"tty": false, "resources": {}, "env": [], "workingDir": ""})),
        web().container(json!({"imagePullPolicy": "IfNotPresent"})),
        web().pod(json!({"hostNetwork": false, "nodeSelector": {}, "securityContext": {}})),
        web().pod_metadata(json!({"annotations": {}})),
    ] {
        assert_rolls(&web(), &same, false);
        assert_rolls(&same, &web(), false);
    }
    let latest = web().image("example.com/app");
    let defaulted = latest
        .clone()
        .container(json!({"imagePullPolicy": "Always"}));
    assert_rolls(&defaulted, &latest, false);
}

#[test]
fn resuming_a_held_rollout_replaces_the_pods() {
    let paused = json!({"spec": {"paused": true}, "status": {"updatedReplicas": 0}});
    Saved::with_nodes(2)
        .run(web().recreate(), &["n1"])
        .patch("web", paused)
        .apply(&[web().recreate().spec(json!({"paused": false}))])
        .shows("web", "gap", &["strategy Recreate"]);
}

fn of_release(release: &str, name: &str) -> Object {
    deployment(name)
        .label("app.kubernetes.io/instance", release)
        .label("helm.sh/chart", "shop-1.2.0")
}

#[test]
fn a_chart_rendered_for_another_release_is_no_first_install() {
    let saved = Saved::with_nodes(2).run(of_release("prod", "prod-shop"), &["n1"]);
    let advice = ["Deployment default/prod-shop", "helm template prod CHART"];
    for (release, name) in [
        ("release-name", "release-name-shop"),
        ("shop", "shop"),
        ("shop", "prod-shop"),
    ] {
        let report = saved.apply(&[of_release(release, name)]);
        report.shows(name, "unknown", &advice);
    }
    let bare = saved.apply(&[deployment("release-name-shop")]);
    bare.shows("release-name-shop", "unknown", &advice);
    let added = saved.apply(&[of_release("prod", "prod-worker")]);
    added.shows("prod-worker", "safe", &[]);
    let other_chart = of_release("cache", "cache").label("helm.sh/chart", "cache-1.0.0");
    saved.apply(&[other_chart]).shows("cache", "safe", &[]);
}
