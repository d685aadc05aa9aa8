//! Saved clusters as users really save them, and broken ones.

use super::*;

fn cluster() -> Saved {
    Saved::with_nodes(2).run(web(), &["n1", "n2"])
}

/// As kubectl prints it, with the list's kind after its items.
fn as_yaml(saved: &Saved) -> String {
    let item = |object: &Object| {
        let text = serde_saphyr::to_string(&object.0).unwrap();
        format!("- {}\n", text.trim_end().replace('\n', "\n  "))
    };
    let items: String = saved.0.iter().map(item).collect();
    format!("apiVersion: v1\nitems:\n{items}kind: List\nmetadata:\n  resourceVersion: \"\"\n")
}

fn error_of(text: impl AsRef<[u8]>) -> String {
    keelhold("rehearse drain n1 --from -", text)
        .exits_with(2)
        .stderr
}

#[test]
fn every_way_of_saving_gives_the_same_report() {
    let (saved, yaml) = (cluster(), as_yaml(&cluster()));
    let (nodes, rest) = (Saved(saved.0[..2].to_vec()), Saved(saved.0[2..].to_vec()));
    let utf16 = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 10] = [
        yaml.clone().into(),
        yaml.replace('\n', "\r").into(),
        format!("\u{feff}{yaml}").into(),
        yaml.replace('\n', "\r\n").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (as_yaml(&nodes) + &as_yaml(&rest)).into(),
        format!("{}---\n{}", as_yaml(&nodes), as_yaml(&rest)).into(),
        (nodes.to_json() + "\n" + &rest.to_json()).into(),
        format!("\u{feff}{}\n\u{feff}{}", nodes.to_json(), rest.to_json()).into(),
        saved
            .0
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect::<String>()
            .into(),
    ];
    let expected = saved.rehearse_as_saved("drain n1");
    expected.shows("web", "safe", &[]);
    for form in forms {
        assert_eq!(
            keelhold("rehearse drain n1 --from - -o json", form).json(),
            expected.0
        );
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    for text in [as_yaml(&cluster()), cluster().to_json()] {
        let end = text.rfind("List").unwrap();
        for length in (0..end).step_by(end / 25) {
            assert_has(&error_of(&text[..length]), &["error: ", "saved cluster"]);
        }
    }
}

#[test]
fn the_fault_of_an_object_is_said_once() {
    let error = error_of(r#"{"apiVersion": "v1"}"#);
    assert_eq!(error.matches("has no kind").count(), 1, "{error}");
}

#[test]
fn a_cluster_without_nodes_or_pods_is_refused() {
    assert_has(
        &error_of(Saved::with_nodes(2).to_json()),
        &["holds no pods"],
    );
    assert_has(
        &error_of(cluster().without("n1").without("n2").to_json()),
        &["holds no nodes"],
    );
}

#[test]
fn a_faulty_object_is_named() {
    let faulty = cluster().patch("web", json!({"spec": {"replicas": "two"}}));
    assert_has(
        &error_of(faulty.to_json()),
        &["Deployment web cannot be read"],
    );
}

#[test]
fn what_is_missing_is_unknown_and_never_safe() {
    let drain = |saved: Saved| saved.rehearse_as_saved("drain n1");
    drain(cluster().without("web")).shows("web", "unknown", &["the Deployment was not"]);
    let uncounted = budget("web", "web", json!({"maxUnavailable": 1}));
    drain(cluster().without("web").with(uncounted)).shows(
        "web",
        "unknown",
        &["Deployment was not"],
    );
    let without_node = drain(cluster().without("n2").with(node("n3", "z3")));
    without_node.shows("web", "unknown", &["node n2, which was not read"]);
    assert_has(&without_node.0["unknown"].to_string(), &["lacks 1 node"]);
    drain(Saved::with_nodes(2).run(web().claim("data"), &["n1", "n2"])).shows(
        "web",
        "unknown",
        &["claim data"],
    );
    assert_eq!(drain(cluster().without("web-r1-0")).0["outcome"], "unknown");
}

#[test]
fn a_snapshot_says_what_it_should_hold() {
    let snapshot = |contents: Value| {
        let counts = json!({"read": {"nodes": 2, "pods": 2}});
        cluster().with(
            object("keelhold.dev/v1", "SnapshotContents", "contents")
                .with(counts)
                .with(contents),
        )
    };
    let forbidden = snapshot(json!({"unread": {"poddisruptionbudgets": "forbidden"}}));
    forbidden.rehearse_as_saved("drain n1").shows(
        "web",
        "unknown",
        &["poddisruptionbudgets could not be read"],
    );
    let edited = snapshot(json!({"read": {"poddisruptionbudgets": 1}}));
    assert_has(
        &error_of(edited.to_json()),
        &["should hold 1 poddisruptionbudgets but holds 0"],
    );
}

fn counted(saved: Saved, read: Value) -> Saved {
    saved
        .with(object("keelhold.dev/v1", "SnapshotContents", "contents").with(json!({"read": read})))
}

#[test]
fn a_snapshot_that_lacks_a_node_is_not_safe() {
    let whole = cluster()
        .with(node("n3", "z3"))
        .run(deployment("pinned").on_node("n3"), &["n3"]);
    let without_node = counted(whole.clone().without("n3"), json!({"nodes": 2, "pods": 3}));
    let without_its_pods = counted(
        whole.without("n3").without("pinned-r1-0"),
        json!({"nodes": 2, "pods": 2}),
    );
    for (saved, lack) in [
        (without_node, "lacks 1 node"),
        (without_its_pods, "lacks pods of 1 workload"),
    ] {
        let report = keelhold("rehearse upgrade --from - -o json", saved.to_json()).exits_with(1);
        Report(report.json()).shows("web", "unknown", &[lack]);
        assert_eq!(report.json()["steps"][0]["outcome"], "unknown");
    }
}

#[test]
fn the_daemon_pods_of_a_deleted_node_leave_a_snapshot_whole() {
    let saved = cluster().run(workload("DaemonSet", "agent"), &["n1", "deleted"]);
    let report = counted(saved, json!({"nodes": 2, "pods": 4})).rehearse_as_saved("drain n1");
    assert_eq!(report.0["outcome"], "safe");
}

#[test]
fn an_object_that_is_saved_twice_counts_once() {
    let twice = cluster().with(node("n1", "z1"));
    let lacking = counted(twice.clone(), json!({"nodes": 3, "pods": 2}));
    assert_has(
        &error_of(lacking.to_json()),
        &["should hold 3 nodes but holds 2"],
    );
    let with_deleted = counted(
        twice.with(node("deleted", "z1")),
        json!({"nodes": 2, "pods": 2}),
    );
    with_deleted
        .rehearse_as_saved("drain n1")
        .shows("web", "unknown", &["some twice"]);
}

#[test]
fn a_missing_namespace_is_unknown_where_its_labels_decide() {
    let selector = json!({"namespaceSelector": {"matchLabels": {"checked": "yes"}}});
    let saved = guarded_by(Saved::with_nodes(2).run(web(), &["n1"]), "web", selector);
    saved
        .rehearse_as_saved("drain n1")
        .shows("web", "unknown", &["its Namespace was not read"]);
    let namespace = object("v1", "Namespace", "default").label("checked", "yes");
    saved
        .with(namespace)
        .rehearse("drain n1")
        .shows("web", "down", &[]);
}

#[test]
fn missing_policies_of_an_installed_keelhold_are_unknown() {
    with_keelhold(cluster(), "--policy-config-map=policies")
        .rehearse_as_saved("drain n1")
        .shows("web", "unknown", &["ConfigMap keelhold/policies"]);
}

#[test]
fn an_apply_to_a_workload_that_was_not_saved_is_unknown() {
    cluster().without("web").apply(&[web().replicas(2)]).shows(
        "web",
        "unknown",
        &["the Deployment was not"],
    );
}

#[test]
fn a_doubt_does_not_soften_a_worse_outcome() {
    let pinned = web().pod(json!({"nodeSelector": {ZONE: "z1"}}));
    let saved = Saved::with_nodes(2).run(pinned.claim("data"), &["n1"]);
    let report = saved.rehearse_as_saved("drain n1");
    report.shows("web", "may down", &["claim data was not read"]);
    assert_eq!(report.0["outcome"], "down");

    let closed = budget("web", "web", json!({"maxUnavailable": 0}));
    let report = cluster()
        .without("web")
        .with(closed)
        .rehearse_as_saved("drain n1");
    report.shows("web", "stuck", &["maxUnavailable 0"]);
}

#[test]
fn unknown_fails_by_default_even_in_a_namespace_that_is_not_listed() {
    let saved = cluster().without("web").to_json();
    for (flags, status) in [
        ("", 1),
        (" -n other", 1),
        (" -l app=other", 1),
        (" --fail-on stuck", 0),
    ] {
        let outcome = keelhold(&format!("rehearse drain n1 --from -{flags}"), &saved);
        assert_has(
            &outcome.exits_with(status).stdout,
            &["unknown: Deployment default/web"],
        );
    }
}

#[test]
fn a_misspelt_node_is_refused() {
    let refusal = keelhold("rehearse drain node1 --from examples/cluster.yaml", "").exits_with(2);
    assert_has(&refusal.stderr, &["no node named node1", "node-1"]);
}
