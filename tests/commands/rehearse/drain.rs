use super::*;

fn drain(saved: Saved) -> Report {
    saved.rehearse("drain n1")
}

#[test]
fn a_lone_pod_has_a_gap_of_at_least_its_start() {
    let report = drain(Saved::with_nodes(2).run(web().ready_after(7), &["n1"]));
    report.shows(
        "web",
        "gap",
        &[
            "the drain of n1 evicts its only pod",
            r#""leastGapSeconds":7"#,
        ],
    );
}

#[test]
fn a_budget_is_spent_and_earned_back() {
    let together = Saved::with_nodes(2).run(web(), &["n1", "n1", "n1"]);
    drain(together.clone()).shows("web", "gap", &["Add a PodDisruptionBudget"]);
    drain(together.with(one_at_a_time("web"))).shows("web", "safe", &[]);
}

#[test]
fn a_budget_that_cannot_be_earned_back_holds_the_drain() {
    let saved = Saved::with_nodes(2)
        .run(web().on_node("n1"), &["n1", "n1"])
        .with(one_at_a_time("web"));
    drain(saved).shows(
        "web",
        "stuck",
        &[
            "1 healthy, 1 required",
            "nodeSelector kubernetes.io/hostname=n1",
        ],
    );
}

#[test]
fn blocking_and_overlapping_budgets_hold_the_drain() {
    let saved = Saved::with_nodes(2).run(web(), &["n1", "n2"]);
    let all = budget("all", "web", json!({"minAvailable": "100%"}));
    drain(saved.clone().with(all.clone())).shows(
        "web",
        "stuck",
        &["required by minAvailable 100%"],
    );
    drain(saved.with(all).with(one_at_a_time("web"))).shows(
        "web",
        "stuck",
        &["all and web overlap"],
    );
}

#[test]
fn a_replacement_needs_room() {
    let saved = |cpu| {
        let full = Saved::with_nodes(2).run(deployment("other").container(requests("3")), &["n2"]);
        full.run(
            web().container(json!({"resources": {"limits": {"cpu": cpu}}})),
            &["n1"],
        )
    };
    drain(saved("1")).shows("web", "gap", &[]);
    drain(saved("1001m")).shows(
        "web",
        "down",
        &["requests 1001m of cpu, and at most 1 is left on n2"],
    );
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it() {
    let container = |name: &str, cpu, policy: Option<&str>| {
        Object(json!({"name": name, "restartPolicy": policy}))
            .with(requests(cpu))
            .0
    };
    let (sidecar, init) = (
        container("proxy", "1", Some("Always")),
        container("setup", "2", None),
    );
    let outcome = |init_containers: Value| {
        let full = Saved::with_nodes(2).run(deployment("other").container(requests("2")), &["n2"]);
        drain(full.run(
            web().pod(json!({"initContainers": init_containers})),
            &["n1"],
        ))
    };
    outcome(json!([init, sidecar])).shows("web", "gap", &[]);
    outcome(json!([sidecar, init])).shows("web", "down", &["requests 3 of cpu"]);
}

#[test]
fn two_that_want_the_last_room_may_each_be_down() {
    let [a, b, other] = ["a", "b", "other"].map(|name| deployment(name).container(requests("2")));
    let saved = Saved::with_nodes(2)
        .run(a, &["n1"])
        .run(b, &["n1"])
        .run(other, &["n2"]);
    drain(saved)
        .shows("a", "may down", &[])
        .shows("b", "may down", &[]);
}

#[test]
fn a_replacement_is_of_the_same_revision() {
    let apart = web().anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]}));
    let report = drain(Saved::with_nodes(2).run(apart, &["n1", "n2"]));
    report.shows(
        "web",
        "safe",
        &["ends with 1 Ready pod of 2", "anti-affinity"],
    );
}

#[test]
fn pods_leave_a_spread_one_at_a_time() {
    let outcome = |skew| {
        let spread = web().spread(json!({"maxSkew": skew}));
        drain(
            Saved::with_nodes(2)
                .run(spread, &["n1", "n1", "n2", "n2"])
                .with(one_at_a_time("web")),
        )
    };
    outcome(1).shows("web", "stuck", &["maxSkew 1"]);
    outcome(2).shows("web", "safe", &[]);
}

#[test]
fn a_volume_ties_a_pod_to_its_zone() {
    let saved = with_disk(
        Saved::with_nodes(2).run(web().claim("data"), &["n1"]),
        "data",
        Some("z1"),
    );
    drain(saved.clone()).shows("web", "down", &["volume data"]);
    drain(saved.with(node("n3", "z1"))).shows("web", "gap", &[]);
}

#[test]
fn a_replacement_preempts_a_lesser_pod() {
    let large = |name| deployment(name).container(requests("3"));
    let outcome = |policy| {
        let important =
            large("important").pod(json!({"priority": 100, "preemptionPolicy": policy}));
        drain(
            Saved::with_nodes(2)
                .run(important, &["n1"])
                .run(large("lesser"), &["n2"]),
        )
    };
    outcome("Never").shows("important", "down", &[]);
    outcome("PreemptLowerPriority")
        .shows("important", "gap", &[])
        .shows("lesser", "down", &["Deployment default/important preempts"]);
}

#[test]
fn what_a_pod_was_admitted_with_may_be_gone() {
    let saved = |workload| Saved::with_nodes(2).run(workload, &["n1"]);
    let account = object("v1", "ServiceAccount", "default");
    drain(saved(web().pod(json!({"serviceAccountName": "gone"}))).with(account)).shows(
        "web",
        "down",
        &["ServiceAccount gone does not exist"],
    );
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "other");
    drain(saved(web().pod(json!({"priorityClassName": "gone"}))).with(class)).shows(
        "web",
        "down",
        &["PriorityClass gone does not exist"],
    );
    let quota = object("v1", "ResourceQuota", "team").spec(json!({"hard": {"cpu": "1"}}));
    drain(saved(web().container(requests("2"))).with(quota)).shows(
        "web",
        "down",
        &["ResourceQuota team"],
    );
    let limits = json!({"limits": [{"type": "Container", "max": {"cpu": "1"}}]});
    drain(
        saved(web().container(requests("2")))
            .with(object("v1", "LimitRange", "small").spec(limits)),
    )
    .shows("web", "down", &["LimitRange small"]);
}

#[test]
fn a_webhook_that_covers_itself_takes_others_down_with_it() {
    let saved = Saved::with_nodes(2)
        .run(deployment("guard"), &["n1"])
        .run(web(), &["n1"]);
    let chain = [
        "Deployment default/guard has no Ready pod",
        "webhook hook.example.com",
    ];
    drain(guarded_by(saved.clone(), "guard", json!({})))
        .shows("guard", "down", &chain)
        .shows("web", "may down", &chain);
    let others_only = json!({"objectSelector": {"matchLabels": {"app": "web"}}});
    for patch in [others_only, json!({"failurePolicy": "Ignore"})] {
        drain(guarded_by(saved.clone(), "guard", patch))
            .shows("guard", "gap", &[])
            .shows("web", "gap", &[]);
    }
}

#[test]
fn a_bare_pod_and_local_data_are_lost() {
    let cache = web().pod(json!({"volumes": [{"name": "cache", "emptyDir": {}}]}));
    let saved = Saved::with_nodes(2)
        .run(cache, &["n1", "n2"])
        .run(workload("DaemonSet", "agent"), &["n1", "n2"])
        .with(object("v1", "Pod", "debug").spec(json!({"nodeName": "n1"})));
    let report = drain(saved);
    report
        .shows("debug", "down", &["--force"])
        .shows("web", "safe", &["emptyDir volume cache"]);
    assert_eq!(report.0["workloads"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stateful_set_waits_for_its_lower_numbers() {
    let unready = json!({"status": {"conditions": []}});
    let outcome = |policy| {
        let set = workload("StatefulSet", "db").spec(json!({"podManagementPolicy": policy}));
        drain(
            Saved::with_nodes(2)
                .run(set, &["n2", "n1"])
                .patch("db-0", unready.clone()),
        )
    };
    outcome("OrderedReady").shows("db", "down", &["pod db-0 is not Ready"]);
    outcome("Parallel").shows("db", "gap", &[]);
}

#[test]
fn what_is_not_modelled_is_unknown() {
    let custom = web().pod(json!({"schedulerName": "batch"}));
    drain(Saved::with_nodes(2).run(custom, &["n1", "n2"])).shows(
        "web",
        "unknown",
        &["scheduler, batch"],
    );
}

#[test]
fn an_installed_keelhold_starts_the_replacement_first() {
    let saved = |workload| with_keelhold(Saved::with_nodes(2), "--drains").run(workload, &["n1"]);
    let every_pod = budget("web", "web", json!({"minAvailable": 1}));
    drain(saved(web())).shows("web", "safe", &["Keelhold starts a replacement"]);
    drain(saved(web()).with(every_pod.clone())).shows("web", "safe", &[]);
    drain(saved(web().recreate())).shows("web", "gap", &[]);
    drain(saved(web().on_node("n1"))).shows("web", "down", &[]);
    drain(saved(web().on_node("n1")).with(every_pod)).shows("web", "stuck", &[]);
}
