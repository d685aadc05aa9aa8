//! `--from` and `check` on what support tools collect.

mod archives;
mod lacking;
mod writing;

use super::*;
use crate::folder::Folder;
use writing::*;

/// `web` is safe in a drain of `n1`. `operator` has one replica and Recreate, which `check` denies.
fn cluster() -> Saved {
    Saved::with_nodes(2)
        .with(object("v1", "Namespace", "default"))
        .run(web(), &["n1", "n2"])
        .run(deployment("operator").recreate(), &["n2"])
}

fn drain(folder: &Folder, path: &str) -> Report {
    let outcome = folder.keelhold(&format!("rehearse drain n1 -o json --from {path}"));
    Report(outcome.json())
}

fn refusal(folder: &Folder, path: &str) -> String {
    let checked = folder.keelhold(&format!("check {path}")).exits_with(2);
    assert_has(&checked.stderr, &["error"]);
    let outcome = folder.keelhold(&format!("rehearse drain n1 --from {path}"));
    outcome.exits_with(2).stderr
}

fn check(folder: &Folder, path: &str) -> Outcome {
    folder.keelhold(&format!("check --all {path}"))
}

/// The first line of each finding.
fn findings(outcome: &Outcome) -> Vec<&str> {
    let is_finding = |line: &&str| line.contains("]: ");
    let mut lines: Vec<_> = outcome.stdout.lines().filter(is_finding).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn every_form_of_cluster_info_gives_the_same_answers() {
    let folder = Folder::with(&[]);
    for format in ["json", "yaml"] {
        write_cluster_info(&folder, &format!("{format}-folder"), &cluster(), format);
        let stream = cluster_info(&cluster(), format);
        folder.write(&format!("{format}.txt"), &stream);
        let utf16 = format!("\u{feff}{}", stream.replace('\n', "\r\n"));
        let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(folder.path(&format!("{format}-windows.txt")), utf16).unwrap();
        let mut bytes = stream.into_bytes();
        let in_log = bytes.iter().position(|byte| *byte == b'~').unwrap();
        bytes[in_log] = 0xff;
        std::fs::write(folder.path(&format!("{format}-binary.txt")), bytes).unwrap();
    }
    let (report, checked) = (drain(&folder, "json-folder"), check(&folder, "json-folder"));
    report.shows("web", "unknown", &["what the dump lacks"]);
    assert_has(&checked.stdout, &["deny[single-replica-recreate]"]);
    for format in ["json", "yaml"] {
        for form in ["-folder", ".txt", "-windows.txt", "-binary.txt"] {
            let path = format!("{format}{form}");
            assert_eq!(drain(&folder, &path).0, report.0, "{path}");
            let outcome = check(&folder, &path).exits_with(1);
            assert_eq!(findings(&outcome), findings(&checked), "{path}");
            assert_has(&outcome.stdout, &["2 workloads"]);
        }
        let piped = keelhold("check --all -", cluster_info(&cluster(), format));
        assert_eq!(findings(&piped), findings(&checked));
    }
    let labelled = format!("# Before the upgrade\n{}", cluster_info(&cluster(), "yaml"));
    let piped = keelhold("check --all -", labelled).exits_with(1);
    assert_eq!(findings(&piped), findings(&checked));
}

#[test]
fn cluster_info_that_is_cut_short_is_refused() {
    for format in ["json", "yaml"] {
        let text = cluster_info(&cluster(), format);
        let (pods, log) = (text.find("PodList").unwrap(), text.find('~').unwrap());
        let last_list = text[..pods].rfind(if format == "json" { "{" } else { "---" });
        let cuts = (1..pods)
            .step_by(pods / 12)
            .chain([last_list.unwrap(), log]);
        for length in cuts {
            let folder = Folder::with(&[("dump.txt", &text[..length])]);
            assert_has(&refusal(&folder, "dump.txt"), &["saved cluster"]);
        }
    }
}

#[test]
fn a_file_that_is_cut_short_in_a_folder_is_named() {
    let folder = Folder::with(&[]);
    write_cluster_info(&folder, "info", &cluster(), "json");
    write_must_gather(&folder, "gather", &cluster());
    write_bundle(&folder, "bundle", &cluster());
    for path in [
        "info/default/pods.json",
        "gather/image/namespaces/default/apps/deployments.yaml",
        "bundle/cluster-resources/pods/default.json",
    ] {
        let text = folder.read(path);
        folder.write(path, &text[..text.len() / 2]);
        let dump = path.split('/').next().unwrap();
        assert_has(&refusal(&folder, dump), &[path, "cut short"]);
    }
}

#[test]
fn the_internal_form_of_an_old_kubectl_is_refused_by_name() {
    let text = r#"{"selfLink": "/api/v1/nodes", "Items": [{"name": "n1"}]}"#;
    let folder = Folder::with(&[("dump.json", text)]);
    assert_has(&refusal(&folder, "dump.json"), &["an old kubectl"]);
}

#[test]
fn a_must_gather_counts_each_object_once() {
    let folder = Folder::with(&[]);
    write_must_gather(&folder, "gather", &cluster());
    // It was saved a moment before the list, and replaced in between.
    let earlier = running(web(), &["n1"]).remove(1);
    folder.write(
        "gather/image/namespaces/default/pods/earlier/earlier.yaml",
        &as_yaml(&earlier.metadata(json!({"name": "earlier"})).0),
    );
    for path in ["gather", "gather/image", "."] {
        assert_eq!(drain(&folder, path).of("web")["readyBefore"], 2);
    }
    for path in ["gather", "gather/image/namespaces/default", "."] {
        let outcome = check(&folder, path).exits_with(1);
        assert_has(&outcome.stdout, &["2 workloads", "apps/deployments.yaml"]);
        let denials = outcome.stdout.matches("deny[single-replica-recreate]");
        assert_eq!(denials.count(), 1);
    }
}

#[test]
fn a_whole_bundle_gives_the_verdicts_of_kubectls_output() {
    let saved = cluster()
        .run(deployment("lone"), &["n1"])
        .run(with_account(deployment("orphan"), "deleted"), &["n1"])
        .with(object("v1", "ServiceAccount", "default"));
    let folder = Folder::with(&[("all.json", &saved.to_json())]);
    write_bundle(&folder, "bundle", &saved);
    let report = drain(&folder, "bundle");
    report
        .shows("web", "safe", &[])
        .shows("lone", "gap", &[])
        .shows("orphan", "down", &["ServiceAccount deleted does not exist"]);
    assert_eq!(
        report.0["workloads"],
        drain(&folder, "all.json").0["workloads"]
    );
    assert_eq!(
        findings(&check(&folder, "bundle")),
        findings(&check(&folder, "all.json"))
    );
}

#[test]
fn an_older_bundle_holds_bare_arrays() {
    let folder = Folder::with(&[]);
    write_bundle(&folder, "bundle", &cluster());
    let (report, checked) = (drain(&folder, "bundle"), check(&folder, "bundle"));
    for name in ["nodes", "pods/default", "deployments/default", "pvs"] {
        let path = format!("bundle/cluster-resources/{name}.json");
        let list: Value = serde_json::from_str(&folder.read(&path)).unwrap();
        folder.write(&path, &list["items"].to_string());
    }
    assert_eq!(drain(&folder, "bundle").0, report.0);
    assert_eq!(findings(&check(&folder, "bundle")), findings(&checked));
}

#[test]
fn a_redacted_value_is_not_taken_for_the_real_one() {
    let with_token = |value| web().container(json!({"env": [{"name": "TOKEN", "value": value}]}));
    let saved = Saved::with_nodes(2)
        .with(object("v1", "Namespace", "default"))
        .run(with_token("***HIDDEN***").recreate(), &["n1"]);
    let manifest = with_token("secret").recreate().replicas(1);
    let folder = Folder::with(&[("web.json", &manifest.to_string())]);
    write_bundle(&folder, "bundle", &saved);
    let applied = folder.keelhold("rehearse apply web.json -o json --from bundle");
    Report(applied.json()).shows("web", "may gap", &[]);

    write_bundle(
        &folder,
        "by-address",
        &saved.with(node("***HIDDEN***", "z3")),
    );
    let refused = folder.keelhold("rehearse drain n1 --from by-address");
    assert_has(&refused.exits_with(2).stderr, &["names were redacted"]);
}

#[test]
fn manifests_beside_a_dump_are_checked_apart_and_only_they_are_fixed() {
    let folder = Folder::with(&[("deploy/snapshots.yaml", crate::folder::UNGUARDED)]);
    write_cluster_info(&folder, ".", &cluster(), "json");
    let dumped = folder.read("default/deployments.json");
    assert_has(&check(&folder, ".").stdout, &["3 workloads", "snapshots"]);
    let fixed = folder.keelhold("fix --write .");
    assert_has(
        &fixed.stderr,
        &["changed ./deploy/snapshots.yaml", "is a dump"],
    );
    assert_eq!(folder.read("default/deployments.json"), dumped);
    let refused = folder.keelhold("fix --write default").exits_with(2);
    assert_has(&refused.stderr, &["this is a dump"]);
}

#[test]
fn a_repository_with_a_dumps_folder_names_is_no_dump() {
    for path in [
        "cluster-scoped-resources/apps/deployments.yaml",
        "namespaces/shop/apps/deployments.yaml",
        "cluster-resources/deployments/shop.yaml",
    ] {
        let folder = Folder::with(&[(path, crate::folder::UNGUARDED)]);
        assert_has(&check(&folder, ".").stdout, &["missing-disruption-budget"]);
    }
}

#[test]
fn a_list_of_nodes_alone_is_no_dump() {
    let nodes = as_json(&typed_list(&cluster(), "Node", ""));
    let folder = Folder::with(&[("nodes.json", &nodes), ("web.json", &web().to_string())]);
    assert_eq!(check(&folder, ".").exits_with(0).stderr, "");
}

#[test]
fn a_dump_without_workloads_does_not_pass() {
    let folder = Folder::with(&[]);
    write_cluster_info(&folder, "info", &Saved::with_nodes(2), "json");
    let outcome = check(&folder, "info").exits_with(2);
    assert_has(&outcome.stderr, &["holds no workload"]);
    assert_has(&refusal(&folder, "info"), &["holds no pods"]);
}
