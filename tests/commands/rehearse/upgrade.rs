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
    let report = Saved::with_nodes(2).run(web(), &["n1"]).rehearse("upgrade");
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
        .rehearse("upgrade")
        .shows("web", "may gap", &[]);
    saved(web().anti_affinity(json!({})))
        .rehearse("upgrade")
        .shows("web", "safe", &[]);
}

#[test]
fn siblings_are_kept_out_of_one_batch() {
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
    let report = saved.rehearse("upgrade --at-once 2");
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
