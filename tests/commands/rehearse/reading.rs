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
    let forms: [Vec<u8>; 9] = [
        yaml.clone().into(),
        yaml.replace('\n', "\r").into(),
        format!("\u{feff}{yaml}").into(),
        yaml.replace('\n', "\r\n").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (as_yaml(&nodes) + &as_yaml(&rest)).into(),
        format!("{}---\n{}", as_yaml(&nodes), as_yaml(&rest)).into(),
        (nodes.to_json() + "\n" + &rest.to_json()).into(),
        saved
            .0
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect::<String>()
            .into(),
    ];
    let expected = saved.rehearse("drain n1");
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
    let drain = |saved: Saved| saved.rehearse("drain n1");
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
    forbidden.rehearse("drain n1").shows(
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

#[test]
fn a_pod_on_a_node_that_a_snapshot_missed_makes_only_its_workload_unknown() {
    let contents = object("keelhold.dev/v1", "SnapshotContents", "contents")
        .with(json!({"read": {"nodes": 3, "pods": 4}}));
    let report = Saved::with_nodes(3)
        .run(web(), &["n1", "n2"])
        .run(deployment("strayed"), &["n1", "joined-later"])
        .with(contents)
        .rehearse("drain n1");
    report.shows("strayed", "unknown", &["node joined-later"]);
    report.shows("web", "safe", &[]);
    assert_has(&report.0["assumptions"].to_string(), &["joined-later"]);
}

#[test]
fn a_misspelt_node_is_refused() {
    let refusal = keelhold("rehearse drain node1 --from examples/cluster.yaml", "").exits_with(2);
    assert_has(&refusal.stderr, &["no node named node1", "node-1"]);
}
