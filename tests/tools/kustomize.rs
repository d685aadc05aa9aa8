use crate::folder::{Folder, ITS_ACCESS, ITS_BUDGET, UNGUARDED};
use crate::process::assert_has;
use crate::{OFFENDER, install, listed, which};

const BUDGET: &str = "kind: PodDisruptionBudget";
/// With its line's end, since the flag for the retry period starts the same.
const FLAG: &str = "--leader-election\n";

/// A base with [`UNGUARDED`], and the overlays `dev` and `prod`, whose kustomization ends in `more`.
fn repository(more: &str) -> Folder {
    Folder::with(&[
        (
            "base/kustomization.yaml",
            "resources: [app.yaml, access.yaml]\n",
        ),
        ("base/access.yaml", ITS_ACCESS),
        ("base/app.yaml", UNGUARDED),
        ("dev/kustomization.yaml", "resources: [../base]\n"),
        (
            "prod/kustomization.yaml",
            &format!("namespace: prod\nresources:\n- ../base\n{more}"),
        ),
    ])
}

fn patch(spec: &str) -> String {
    format!("apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: snapshots\nspec:\n{spec}")
}

fn built(folder: &Folder, overlay: &str) -> String {
    folder.run(&format!("kustomize build {overlay}")).succeeds()
}

#[test]
fn a_sound_overlay_has_no_finding_and_is_not_edited() {
    for case in ["kustomize-merge-patch", "kustomize-budget-in-overlay"] {
        let original = std::fs::canonicalize(format!("tests/tools/cases/{case}")).unwrap();
        let folder = Folder::copy_of(&original);
        let report = folder
            .keelhold("check . --fail-on warn -o json")
            .exits_with(0);
        assert_eq!(report.json()["summary"]["workloads"], 1);
        assert_eq!(folder.keelhold("fix --write .").exits_with(0).stderr, "");
        folder
            .run(&format!("diff -r -x .git . {}", original.display()))
            .succeeds();
    }
}

#[test]
fn a_flag_goes_into_the_base_and_no_argument_is_lost() {
    let folder = Folder::copy_of("tests/tools/cases/kustomize-patch-with-command");
    let base = folder.read("base/controller.yaml");
    folder.write("base/controller.yaml", &format!("{base}---\n{ITS_ACCESS}"));
    let patch = folder.read("prod/patch.yaml");
    folder.keelhold("fix --write .").succeeds();
    assert_has(&built(&folder, "prod"), &["--csi-address", FLAG]);
    assert_eq!(folder.read("prod/patch.yaml"), patch);
}

#[test]
fn kubectl_renders_where_kustomize_is_missing() {
    let folder = repository("");
    install(&folder, &which("kubectl"), "kubectl");
    let with_kubectl = folder.keelhold_with_own_bin("check . -o json");
    assert_eq!(with_kubectl.json()["summary"]["workloads"], 2);
    assert_eq!(
        listed(&with_kubectl),
        listed(&folder.keelhold("check . -o json"))
    );
}

#[test]
fn a_fault_in_a_base_is_one_finding_at_its_line() {
    let folder = Folder::with(&[
        (
            "base/kustomization.yaml",
            "namePrefix: b-\nresources: [app.yaml]",
        ),
        ("base/app.yaml", OFFENDER),
        ("dev/kustomization.yaml", "resources: [../base]"),
        ("prod/kustomization.yaml", "resources: [../base]"),
    ]);
    let report = folder.keelhold("check . -o json").exits_with(1);
    assert_eq!(
        listed(&report),
        ["single-replica-recreate b-volume-controller base/app.yaml:8"]
    );
    assert_has(
        &folder.keelhold("check .").stdout,
        &["as rendered from dev, prod"],
    );
}

#[test]
fn a_fault_that_a_patch_brings_is_found_in_the_patch() {
    let folder = repository("patches: [{path: patch.yaml}]");
    folder.write(
        "prod/patch.yaml",
        &patch("  replicas: 1\n  strategy:\n    type: Recreate\n"),
    );
    for path in ["prod", "prod/patch.yaml"] {
        let report = folder.keelhold(&format!("check {path} -o json"));
        assert_eq!(
            listed(&report),
            ["single-replica-recreate snapshots prod/patch.yaml:8"]
        );
    }
}

#[test]
fn the_budget_of_one_overlay_does_not_cover_another() {
    let folder = repository("");
    folder.write(
        "prod/kustomization.yaml",
        "resources: [../base, budget.yaml]",
    );
    folder.write("prod/budget.yaml", ITS_BUDGET);
    let has_finding = |arguments| {
        folder
            .keelhold(arguments)
            .stdout
            .contains("missing-disruption-budget")
    };
    assert!(has_finding("check .") && !has_finding("check . --exclude dev"));
}

#[test]
fn an_overlay_that_does_not_build_is_one_error() {
    let folder = repository("- missing.yaml");
    let report = folder.keelhold("check . -o json").exits_with(2);
    assert_has(
        &report.stderr,
        &[
            "kustomize cannot render it",
            "missing.yaml",
            "prod/kustomization.yaml",
        ],
    );
    assert_eq!(report.json()["summary"]["errors"], 1);
    assert_eq!(report.json()["summary"]["workloads"], 1);
}

#[test]
fn what_every_overlay_needs_goes_into_the_base_once() {
    let folder =
        repository("namePrefix: p-\nlabels: [{pairs: {env: prod}, includeSelectors: true}]");
    let outcome = folder.keelhold("fix --write .").exits_with(0);
    assert_has(
        &outcome.stderr,
        &["changed base/app.yaml: added 1 leader-election flag and 1 budget"],
    );
    for overlay in ["dev", "prod"] {
        let built = built(&folder, overlay);
        assert_eq!(
            [built.matches(BUDGET).count(), built.matches(FLAG).count()],
            [1, 1]
        );
    }
    assert_eq!(folder.keelhold("fix --write .").exits_with(0).stderr, "");
}

#[test]
fn no_overlay_gets_a_second_budget_whichever_path_is_fixed() {
    for path in [".", "base", "base/app.yaml"] {
        let folder = repository("- budget.yaml");
        folder.write("prod/budget.yaml", ITS_BUDGET);
        let outcome = folder
            .keelhold(&format!("fix --write {path}"))
            .exits_with(0);
        assert_has(
            &outcome.stderr,
            &["[missing-disruption-budget]", "not fixed, because"],
        );
        let built = built(&folder, "prod");
        assert_eq!(
            [built.matches(BUDGET).count(), built.matches(FLAG).count()],
            [1, 1],
            "{path}"
        );
    }
}

#[test]
fn a_budget_that_would_break_an_overlay_is_withheld() {
    let folder = repository(
        "patches:\n- target: {name: snapshots}\n  patch: '- {op: add, path: /spec/template/spec/hostPID, value: true}'",
    );
    let outcome = folder.keelhold("fix --write .").exits_with(0);
    assert_has(&outcome.stderr, &["prod would no longer build"]);
    assert_has(&built(&folder, "prod"), &[FLAG]);
}

#[test]
fn a_patch_that_replaces_the_arguments_is_left_to_its_owner() {
    let folder = repository("patches: [{path: patch.yaml}]");
    let patch = patch("  template: {spec: {containers: [{name: main, args: [--v=2]}]}}\n");
    folder.write("prod/patch.yaml", &patch);
    let outcome = folder.keelhold("fix --write .").exits_with(0);
    assert_has(
        &outcome.stderr,
        &["a patch is never edited", "as rendered from prod"],
    );
    assert_has(&built(&folder, "dev"), &[FLAG]);
    assert_eq!(folder.read("prod/patch.yaml"), patch);
}

#[test]
fn a_base_outside_the_given_paths_is_not_edited() {
    let folder = repository("");
    let outcome = folder.keelhold("fix --write prod").exits_with(0);
    assert_has(
        &outcome.stderr,
        &["base/app.yaml is outside the given paths"],
    );
    assert_eq!(folder.read("base/app.yaml"), UNGUARDED);
}

#[test]
fn without_write_an_overlay_is_printed_as_it_renders() {
    let printed = repository("").keelhold("fix prod").succeeds();
    assert_has(&printed, &["namespace: prod", FLAG, BUDGET]);
}

#[test]
fn a_file_is_not_printed_with_a_budget_that_an_overlay_would_double() {
    let folder =
        repository("- budget.yaml\nlabels: [{pairs: {env: prod}, includeTemplates: true}]");
    folder.write(
        "prod/budget.yaml",
        &ITS_BUDGET.replace("app: snapshots", "env: prod"),
    );
    let outcome = folder.keelhold("fix base/app.yaml").exits_with(0);
    assert_has(&outcome.stderr, &["prod uses the same file"]);
    assert_eq!(
        outcome.stdout,
        format!("{UNGUARDED}        - {FLAG}        - --leader-election-retry-period=1s\n")
    );
}

#[test]
fn a_flag_goes_into_a_base_only_if_every_overlay_shows_the_access() {
    for path in [".", "base/app.yaml"] {
        let folder = repository("- access.yaml");
        folder.write("base/kustomization.yaml", "resources: [app.yaml]");
        folder.write("prod/access.yaml", ITS_ACCESS);
        let fix = || {
            folder
                .keelhold(&format!("fix --write {path}"))
                .exits_with(0)
        };
        assert_has(
            &fix().stderr,
            &["no Role and binding that were read", "dev"],
        );
        assert!(!folder.read("base/app.yaml").contains(FLAG), "{path}");

        folder.write(
            "dev/kustomization.yaml",
            "resources: [../base, access.yaml]",
        );
        folder.write("dev/access.yaml", ITS_ACCESS);
        assert_has(&fix().stderr, &["added 1 leader-election flag"]);
    }
}
