use super::*;
use crate::folder::{ITS_ACCESS, UNGUARDED};
use crate::process::assert_has;
use test_support::objects::deployment;
use test_support::saved::Saved;

#[test]
fn fix_edits_the_users_own_workloads_and_no_release() {
    let fleet = Fleet::new("helm");
    fleet.write("root.yaml", &kustomization("apps", "apps", ""));
    fleet.write(
        "apps/release.yaml",
        &(release("store", "1.0.0", "") + &helm_repository()),
    );
    fleet.write("apps/own.yaml", &format!("{UNGUARDED}---\n{ITS_ACCESS}"));
    let before = fleet.folder.read("apps/release.yaml");
    assert_has(
        &fleet.keelhold("fix --write .").exits_with(0).stderr,
        &["changed ./apps/own.yaml", "not judged: 1 HelmRelease"],
    );
    assert_eq!(fleet.folder.read("apps/release.yaml"), before);
    assert_eq!(fleet.server.take_requests(), [""; 0]);
}

#[test]
fn a_rehearsal_applies_what_a_release_renders_or_nothing() {
    let fleet = Fleet::new("helm");
    let saved = Saved::with_nodes(2).run(deployment("web"), &["n1"]);
    fleet.write("saved.json", &saved.to_json());
    let rehearse = || fleet.keelhold("rehearse apply app.yaml --from saved.json -o json");
    let sound = release("store", "1.0.0", "") + &helm_repository();
    fleet.write("app.yaml", &sound);
    assert_has(&rehearse().stdout, &["\"store\"", "\"ops\""]);
    let in_doubt = release(
        "more",
        "1.0.0",
        "valuesFrom: [{kind: Secret, name: absent}]",
    );
    for more in [release("more", "9.0.0", ""), in_doubt] {
        fleet.write("app.yaml", &format!("{sound}{more}"));
        assert_has(
            &rehearse().exits_with(2).stderr,
            &["nothing was rehearsed", "HelmRelease ops/more"],
        );
    }
}

#[test]
fn a_rehearsal_prints_nothing_that_came_from_a_secret() {
    let fleet = Fleet::new("helm");
    // No node takes its pod, so every format names it.
    let cordoned = serde_json::json!({"spec": {"unschedulable": true}});
    let saved = Saved::with_nodes(1)
        .run(deployment("web"), &["n1"])
        .patch("n1", cordoned);
    fleet.write("saved.json", &saved.to_json());
    let from_secret = "valuesFrom: [{kind: Secret, name: held, valuesKey: values}]";
    let secret = data("Secret", "held", "stringData: {values: 'name: hunter_22'}");
    let objects = [
        release("store", "1.0.0", from_secret),
        helm_repository(),
        secret,
    ];
    fleet.write("app.yaml", &objects.concat());
    for format in ["text", "json", "markdown", "html"] {
        let report = fleet.keelhold(&format!(
            "rehearse apply app.yaml --from saved.json --all -o {format}"
        ));
        assert!(!report.stdout.contains("hunter"), "{report:#?}");
        assert_has(&report.stdout, &["***"]);
    }
}

#[test]
fn the_releases_of_a_saved_cluster_are_not_rendered_again() {
    let fleet = Fleet::new("helm");
    let saved = release("store", "1.1.0", "").replace("metadata:", "metadata:\n  uid: '1'");
    fleet.write(
        "saved.yaml",
        &format!("{UNGUARDED}{saved}{}", helm_repository()),
    );
    assert_eq!(denied_among(&fleet.check(), 1), [""; 0]);
    assert_eq!(fleet.server.take_requests(), [""; 0]);
}
