use super::*;

#[test]
fn a_full_pool_needs_a_spare_node() {
    let large = web().container(requests("3"));
    let saved = Saved::with_nodes(2)
        .run(large, &["n1", "n2"])
        .run(
            deployment("pair").container(requests("500m")),
            &["n1", "n1"],
        )
        .run(deployment("filler").container(requests("1")), &["n2"])
        .with(one_at_a_time("web"))
        .with(one_at_a_time("pair"));
    let report = saved.rehearse("upgrade");
    assert_eq!(
        (
            &report.0["fewestSpare"],
            &report.0["steps"].as_array().unwrap().len()
        ),
        (&json!(1), &2)
    );
    assert_eq!(report.of("pair")["outcome"], "stuck");
    saved
        .rehearse("upgrade --spare 2")
        .shows("pair", "safe", &[])
        .shows("web", "safe", &[]);
}

#[test]
fn no_spare_node_opens_a_blocking_budget() {
    let saved = Saved::with_nodes(2).run(web(), &["n1"]).with(budget(
        "web",
        "web",
        json!({"minAvailable": 1}),
    ));
    let report = saved.rehearse("upgrade --spare 1");
    assert_eq!(
        report.shows("web", "stuck", &[]).0["fewestSpare"],
        Value::Null
    );
}

#[test]
fn a_pinned_pod_comes_back_with_its_node() {
    let report = Saved::with_nodes(2)
        .run(web().on_node("n1"), &["n1"])
        .rehearse("upgrade");
    assert_eq!(
        report.shows("web", "gap", &["n1 is cordoned"]).0["fewestSpare"],
        0
    );
}

#[test]
fn the_node_of_a_lone_pod_goes_last() {
    let report = Saved::with_nodes(2)
        .run(web(), &["n1"])
        .rehearse("upgrade --patient");
    assert_eq!(report.0["order"], json!(["n2", "n1"]));
    assert_eq!(
        report.of("web")["events"],
        json!([{"step": 1, "outcome": "gap"}])
    );
}

#[test]
fn a_replacement_may_land_beside_its_sibling() {
    let saved = |workload| Saved::with_nodes(4).run(workload, &["n1", "n2"]);
    saved(web())
        .rehearse("upgrade --patient")
        .shows("web", "may gap", &[]);
    saved(web().anti_affinity(json!({})))
        .rehearse("upgrade --patient")
        .shows("web", "safe", &[]);
}

#[test]
fn only_a_drain_by_hand_keeps_siblings_out_of_one_batch() {
    let pinned = |name, zones: [&str; 2]| {
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        deployment(name)
            .anti_affinity(json!({}))
            .pod(json!({"affinity": {"nodeAffinity": required}}))
    };
    let saved = Saved::with_nodes(4)
        .run(pinned("a", ["z1", "z2"]), &["n1", "n2"])
        .run(pinned("b", ["z3", "z4"]), &["n3", "n4"]);
    saved
        .rehearse_as_saved("upgrade --at-once 2")
        .shows("a", "gap", &[]);
    let report = saved.rehearse("upgrade --patient --at-once 2");
    assert_eq!(
        (
            &report.0["outcome"],
            report.0["steps"].as_array().unwrap().len()
        ),
        (&json!("safe"), 2)
    );
}

#[test]
fn the_selector_chooses_the_pool() {
    let saved = Saved::with_nodes(3).run(web(), &["n1"]);
    let report = saved.rehearse(&format!("upgrade --node-selector {ZONE}!=z1"));
    assert_eq!(
        (&report.0["order"], &report.0["workloads"]),
        (&json!(["n2", "n3"]), &json!([]))
    );
    let none = keelhold(
        "rehearse upgrade --node-selector pool=gpu --from -",
        saved.to_json(),
    );
    assert_has(&none.exits_with(2).stderr, &["no node matches"]);
}

#[test]
fn a_large_pool_finds_its_only_room() {
    let mut saved = Saved::with_nodes(100);
    let names: Vec<String> = (1..100).map(|index| format!("n{index}")).collect();
    let nodes: Vec<&str> = names.iter().map(String::as_str).collect();
    saved = saved
        .run(web().container(requests("4")), &nodes)
        .with(one_at_a_time("web"));
    assert_eq!(
        saved
            .rehearse("upgrade --at-once 2")
            .shows("web", "safe", &[])
            .0["fewestSpare"],
        0
    );
}

fn apart() -> Object {
    web().anti_affinity(json!({}))
}

#[test]
fn only_a_budget_makes_the_next_drain_wait() {
    let saved = Saved::with_nodes(2).run(apart().ready_after(120), &["n1", "n2"]);
    saved
        .rehearse_as_saved("upgrade")
        .shows("web", "gap", &["Add a PodDisruptionBudget"]);
    saved
        .rehearse_as_saved("upgrade --patient")
        .shows("web", "safe", &[]);
    let guarded = saved
        .with(one_at_a_time("web"))
        .rehearse_as_saved("upgrade");
    let least = guarded.shows("web", "safe", &[]).0["leastSeconds"].as_i64();
    assert!((120..130).contains(&least.unwrap()), "{least:?}");
}

#[test]
fn an_unlucky_order_is_found_in_a_pool_too_large_to_try_it() {
    let saved = Saved::with_nodes(300).run(apart(), &["n100", "n200"]);
    let upgrade = "upgrade --upgrader talosctl";
    saved
        .rehearse_as_saved(upgrade)
        .shows("web", "may gap", &["one after another"]);
    let guarded = saved.with(one_at_a_time("web"));
    guarded.rehearse_as_saved(upgrade).shows("web", "safe", &[]);
}

#[test]
fn each_gap_has_its_length() {
    let saved = Saved::with_nodes(2).run(web().on_node("n1").ready_after(40), &["n1"]);
    let report = saved.rehearse_as_saved("upgrade");
    assert_eq!(
        report.of("web")["gaps"],
        json!([{"step": 0, "seconds": 41}])
    );
}

#[test]
fn what_a_drain_leaves_ends_with_the_node() {
    let ingress = workload("DaemonSet", "ingress").on_node("n1");
    let tolerant = web()
        .on_node("n1")
        .pod(json!({"tolerations": [{"operator": "Exists"}]}));
    let saved = Saved::with_nodes(2)
        .run(ingress, &["n1"])
        .run(tolerant, &["n1", "n1"])
        .with(one_at_a_time("web"));
    saved
        .rehearse("upgrade")
        .shows("ingress", "gap", &["which the drain has left there"])
        .shows("web", "gap", &["tolerate only the taints"]);
}

#[test]
fn a_daemon_set_on_every_node_has_a_gap_only_if_it_is_slow_to_start() {
    let upgrade = |agent: Object| {
        Saved::with_nodes(3)
            .run(agent, &["n1", "n2", "n3"])
            .rehearse_as_saved("upgrade")
    };
    let agent = workload("DaemonSet", "agent");
    upgrade(agent.clone()).shows("agent", "safe", &[]);
    upgrade(agent.ready_after(30)).shows("agent", "may gap", &["wait after each node"]);
}

#[test]
fn the_static_pods_of_one_manifest_are_one_workload() {
    let with_etcd = |nodes: &[&str]| {
        nodes.iter().fold(Saved::with_nodes(3), |saved, name| {
            let pod = running(workload("StatefulSet", "etcd"), &[name]).remove(1);
            let pod = pod.metadata(json!({"name": format!("etcd-{name}")}));
            saved.with(controlled(pod, &node(name, "")))
        })
    };
    with_etcd(&["n1"])
        .rehearse_as_saved("upgrade --upgrader talos")
        .shows("etcd", "gap", &["StaticPod"]);
    with_etcd(&["n1", "n2", "n3"])
        .rehearse_as_saved("upgrade --upgrader talos")
        .shows("etcd", "safe", &[]);
}
