//! Folders as people keep them, where no other program is needed. tests/tools has the rest.

use crate::folder::{Folder, ITS_BUDGET, UNGUARDED};
use crate::process::assert_has;
use crate::{OFFENDER, keelhold};

fn in_namespace(manifest: &str, namespace: &str) -> String {
    manifest.replacen(
        "metadata:\n",
        &format!("metadata:\n  namespace: {namespace}\n"),
        1,
    )
}

fn mixed_repository() -> Folder {
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {strategy: {type: Recreate}}}";
    Folder::with(&[
        ("charts/a/Chart.yaml", "name: a"),
        (
            "charts/a/templates/app.yaml",
            "replicas: {{ .Values.replicas }}",
        ),
        ("charts/b/Chart.yaml", "name: b"),
        ("base/kustomization.yaml", "resources: [app.yaml]"),
        ("base/app.yaml", UNGUARDED),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\npatches: [{path: patch.yaml}]",
        ),
        ("prod/patch.yaml", OFFENDER),
        ("prod/old.yaml", OFFENDER),
        ("hack/patch.yaml", patch),
        ("hack/settings.json", "{\n  // why\n  \"a\": [1,,]\n}"),
        (
            "k3s.yaml",
            "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: redis}}",
        ),
        (
            "fleet.yaml",
            "{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {name: shop}}",
        ),
    ])
}

#[test]
fn what_is_not_judged_is_said_once() {
    let outcome = mixed_repository().keelhold_with_own_bin("check .");
    insta::assert_snapshot!(outcome.exits_with(0).stderr);
}

#[test]
fn no_render_leaves_charts_and_overlays_out() {
    let outcome = mixed_repository().keelhold("check charts prod --no-render");
    assert_has(
        &outcome.exits_with(0).stderr,
        &["3 folders left out by --no-render: charts/a, charts/b, prod"],
    );
}

#[test]
fn a_missing_program_does_not_pass_for_a_clean_result() {
    let outcome = mixed_repository().keelhold_with_own_bin("check charts");
    assert_has(&outcome.exits_with(2).stderr, &["helm", "not installed"]);
}

#[test]
fn a_resource_is_not_edited_while_its_overlays_cannot_be_rendered() {
    let folder = mixed_repository();
    let outcome = folder.keelhold_with_own_bin("fix --write base/app.yaml");
    assert_has(
        &outcome.stderr,
        &["prod uses the same file, and cannot be rendered"],
    );
    assert_eq!(folder.read("base/app.yaml"), UNGUARDED);
}

#[test]
fn excluded_paths_are_not_read() {
    let folder = Folder::with(&[
        ("app.yaml", UNGUARDED),
        ("docs/examples/bad.yaml", OFFENDER),
    ]);
    assert_eq!(folder.keelhold("check .").code, 1);
    for pattern in ["examples", "docs/*", "bad.*"] {
        folder
            .keelhold(&format!("check . --exclude {pattern}"))
            .succeeds();
    }
}

#[test]
fn an_exclusion_matches_whole_steps_anywhere_in_a_path() {
    let folder = Folder::with(&[("app.yaml", UNGUARDED), ("apps/tests/bad.yaml", OFFENDER)]);
    let status = |pattern| {
        folder
            .keelhold(&format!("check . --exclude {pattern}"))
            .code
    };
    for pattern in ["tests", "tests/", "./apps/tests", "**/tests/**", "b*.yaml"] {
        assert_eq!(status(pattern), 0, "{pattern}");
    }
    for pattern in ["test", "pps", "apps/bad.yaml", "*.json"] {
        assert_eq!(status(pattern), 1, "{pattern}");
    }
}

#[test]
fn an_object_without_a_namespace_belongs_with_its_neighbours() {
    let (app, budget) = (
        in_namespace(UNGUARDED, "demo"),
        in_namespace(ITS_BUDGET, "demo"),
    );
    let elsewhere = in_namespace(OFFENDER, "other");
    for files in [
        &[("all.yaml", format!("{app}---\n{ITS_BUDGET}").as_str())][..],
        &[
            ("a/app.yaml", UNGUARDED),
            ("a/budget.yaml", &budget),
            ("b/app.yaml", &elsewhere),
        ],
        &[("apps/app.yaml", &app), ("budgets/budget.yaml", ITS_BUDGET)],
    ] {
        let report = Folder::with(files).keelhold("check .").stdout;
        assert_has(&report, &["Deployment demo/snapshots"]);
        assert!(!report.contains("budget]"), "{report}");
    }
}

#[test]
fn a_namespace_on_the_command_line_outranks_the_neighbours() {
    let input = format!("{}---\n{ITS_BUDGET}", in_namespace(UNGUARDED, "demo"));
    assert_has(
        &keelhold("check - -n other", input).stdout,
        &["missing-disruption-budget"],
    );
}

#[test]
fn a_budget_whose_namespace_is_in_doubt_is_not_doubled() {
    let input = [
        in_namespace(UNGUARDED, "demo"),
        in_namespace(OFFENDER, "other"),
        ITS_BUDGET.into(),
    ];
    let outcome = keelhold("fix -", input.join("---\n"));
    assert_eq!(
        outcome.stdout.matches("kind: PodDisruptionBudget").count(),
        1
    );
    assert_has(
        &outcome.stderr,
        &["budget own-budget in <stdin> may cover its pods"],
    );
}

#[test]
fn sarif_places_standard_input_and_keeps_its_fingerprint_when_lines_move() {
    let run = |input: &str| {
        keelhold("check - -o sarif --stdin-name deploy/app.yaml", input).json()["runs"][0].take()
    };
    let (first, moved) = (run(OFFENDER), run(&format!("# moved\n{OFFENDER}")));
    insta::assert_snapshot!(format!("{:#}", first["results"][0]["locations"]));
    let fingerprint = &first["results"][0]["partialFingerprints"]["keelhold/v1"];
    assert!(fingerprint.is_string());
    assert_eq!(
        *fingerprint,
        moved["results"][0]["partialFingerprints"]["keelhold/v1"]
    );
    for rule in first["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(rule["fullDescription"]["text"].is_string(), "{rule}");
    }
}
