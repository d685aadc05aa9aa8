//! `fix` reads the files around the named ones, and adds nothing on a guess.

use crate::folder::{Folder, ITS_ACCESS, ITS_BUDGET, UNGUARDED};
use crate::objects::deployment;
use crate::process::assert_has;
use crate::{OFFENDER, keelhold};
use std::os::unix::fs::symlink;

const BUDGET: &str = "kind: PodDisruptionBudget";
const FLAG: &str = "- --leader-election\n";
const NO_ACCESS: &str = "no Role and binding that were read show that service account default may";

/// `apps/app.yaml`, among these files.
fn app_with(files: &[(&str, &str)]) -> Folder {
    Folder::with(&[&[("apps/app.yaml", UNGUARDED)], files].concat())
}

/// The fixed text, which is the same whether it is printed or written, and the messages.
fn fix_app(folder: &Folder, more: &str) -> (String, String) {
    let printed = folder
        .keelhold(&format!("fix apps/app.yaml{more}"))
        .exits_with(0);
    let written = folder.keelhold(&format!("fix --write apps/app.yaml{more}"));
    assert_has(&written.exits_with(0).stderr, &[&printed.stderr]);
    assert_eq!(folder.read("apps/app.yaml"), printed.stdout);
    (printed.stdout, printed.stderr)
}

#[track_caller]
fn assert_gets_no_budget(folder: &Folder, more: &str, reason: &str) {
    let (text, messages) = fix_app(folder, more);
    assert!(!text.contains(BUDGET), "{messages}");
    assert_has(&messages, &[reason]);
}

fn annotated(manifests: &str, annotation: &str) -> String {
    manifests.replace(
        "\nmetadata:\n",
        &format!("\nmetadata:\n  annotations: {{{annotation}}}\n"),
    )
}

#[test]
fn a_budget_anywhere_in_the_repository_is_not_doubled() {
    for (file, reason) in [
        (
            "apps/pdb.yaml",
            "own-budget in apps/pdb.yaml covers its pods",
        ),
        (
            "apps/more/pdb.yml",
            "own-budget in apps/more/pdb.yml covers",
        ),
        ("pdb.yaml", "own-budget in pdb.yaml may cover its pods"),
        ("a/b/c/d/e/pdb.yaml", "in a/b/c/d/e/pdb.yaml may cover"),
    ] {
        assert_gets_no_budget(&app_with(&[(file, ITS_BUDGET)]), "", reason);
    }
    let folder = app_with(&[("vendor/pdb.yaml", ITS_BUDGET)]);
    assert_gets_no_budget(&folder, " --exclude vendor", "vendor/pdb.yaml may cover");
    assert_has(
        &folder.keelhold("fix apps").stderr,
        &["vendor/pdb.yaml may cover"],
    );
}

#[test]
fn outside_a_repository_the_working_folder_is_searched() {
    let folder = app_with(&[("budgets/pdb.yaml", ITS_BUDGET)]);
    std::fs::remove_dir(folder.path(".git")).unwrap();
    assert_gets_no_budget(&folder, "", "budgets/pdb.yaml may cover");
}

#[test]
fn a_budget_that_only_might_be_in_the_way_is_enough() {
    let other_pods = ITS_BUDGET.replace("app: snapshots", "app: other");
    let sharing = UNGUARDED.replace("name: snapshots", "name: canary");
    for (text, reason) in [
        (
            ITS_BUDGET.replace("snapshots", "'${APP}'"),
            "may cover its pods",
        ),
        (
            other_pods.replace("own-budget", "snapshots"),
            "would replace the budget snapshots",
        ),
        (sharing, "may also take in the pods of Deployment canary"),
    ] {
        assert_gets_no_budget(&app_with(&[("other/x.yaml", &text)]), "", reason);
    }
}

#[test]
fn a_budget_for_other_pods_or_another_namespace_is_not_in_the_way() {
    let in_namespace = |text: &str, name| {
        text.replace(
            "\nmetadata:\n",
            &format!("\nmetadata:\n  namespace: {name}\n"),
        )
    };
    let folder = app_with(&[
        ("apps/other.yaml", &ITS_BUDGET.replace("snapshots", "other")),
        ("prod/pdb.yaml", &in_namespace(ITS_BUDGET, "prod")),
        ("prod/app.yaml", &in_namespace(UNGUARDED, "prod")),
    ]);
    assert_has(&fix_app(&folder, " -n dev").0, &[BUDGET]);
}

#[test]
fn what_cannot_be_read_and_may_be_a_budget_withholds_one() {
    const REASON: &str = "apps/x.yaml cannot be read in full, and may hold a budget";
    for text in [
        format!("{ITS_BUDGET}  oops: [\n"),
        ITS_BUDGET.replace("policy/v1", "policy/v1beta1"),
        ITS_BUDGET.replace("own-budget", "{{ name }}"),
        format!("{ITS_BUDGET}\0"),
    ] {
        let folder = app_with(&[("apps/x.yaml", &text)]);
        assert_gets_no_budget(&folder, "", REASON);
        assert_has(&fix_app(&folder, " --exclude x.yaml").0, &[BUDGET]);
    }
    let encrypted = app_with(&[("other/pdb.yaml", "\0encrypted\0")]);
    assert_gets_no_budget(&encrypted, "", "other/pdb.yaml cannot be read");
    for target in ["missing.yaml", "/dev/zero"] {
        let folder = app_with(&[]);
        symlink(target, folder.path("apps/x.yaml")).unwrap();
        assert_gets_no_budget(&folder, "", REASON);
    }
    let stream = format!(
        "{UNGUARDED}---\n{}",
        ITS_BUDGET.replace("policy/v1", "policy/v1beta1")
    );
    assert_eq!(
        keelhold("post-render", &stream).exits_with(0).stdout,
        stream
    );
}

#[test]
fn neighbours_are_neither_reported_nor_edited() {
    let other = deployment("other").replicas(2).to_string();
    let folder = app_with(&[
        ("apps/denied.yaml", OFFENDER),
        ("apps/broken.yaml", "kind: [\n"),
        ("apps/other.yaml", &other),
        ("apps/access.yaml", ITS_ACCESS),
    ]);
    let (text, messages) = fix_app(&folder, "");
    assert_has(&text, &[FLAG, BUDGET]);
    assert_eq!(messages, "");
    assert_eq!(folder.read("apps/other.yaml"), other);
}

#[test]
fn an_autoscaler_beside_the_file_counts() {
    let autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a},
        spec: {minReplicas: 1, maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: snapshots}}}";
    let (text, _) = fix_app(&app_with(&[("apps/hpa.yaml", autoscaler)]), "");
    assert_eq!(text, UNGUARDED);
}

#[test]
fn a_flag_needs_a_role_and_a_binding_that_show_the_access() {
    let (_, binding) = ITS_ACCESS.split_once("---\n").unwrap();
    for (file, text, reason) in [
        ("apps/none.yaml", "", NO_ACCESS),
        ("apps/access.yaml", binding, NO_ACCESS),
        ("elsewhere/access.yaml", ITS_ACCESS, NO_ACCESS),
        (
            "apps/access.yaml",
            &ITS_ACCESS.replace(", update", ""),
            "cannot update Leases",
        ),
        (
            "apps/access.yaml",
            &annotated(ITS_ACCESS, "helm.sh/hook: pre-install"),
            "only a hook lets",
        ),
    ] {
        let (fixed, messages) = fix_app(&app_with(&[(file, text)]), "");
        assert!(!fixed.contains(FLAG), "{text}");
        assert_has(&messages, &["[missing-leader-election]", reason]);
    }
}

#[test]
fn a_stream_has_to_show_the_access_itself() {
    for command in ["fix -", "post-render"] {
        let alone = keelhold(command, UNGUARDED).exits_with(0);
        assert!(!alone.stdout.contains(FLAG));
        assert_has(
            &alone.stderr,
            &[NO_ACCESS, "only <stdin> was searched for budgets"],
        );
        let whole = keelhold(command, format!("{UNGUARDED}---\n{ITS_ACCESS}"));
        assert_has(&whole.succeeds(), &[FLAG, BUDGET]);
    }
}

#[test]
fn standard_input_that_stands_for_a_file_has_its_surroundings() {
    let folder = app_with(&[
        ("apps/pdb.yaml", ITS_BUDGET),
        ("apps/access.yaml", ITS_ACCESS),
    ]);
    for script in [
        "keelhold fix - < apps/app.yaml",
        "cat apps/app.yaml | keelhold fix - --stdin-name apps/app.yaml",
    ] {
        let fixed = folder.bash(script).succeeds();
        assert!(fixed.contains(FLAG) && !fixed.contains(BUDGET), "{fixed}");
    }
}

#[test]
fn a_hook_gets_nothing_that_would_outlast_it() {
    for annotation in ["helm.sh/hook: test", "argocd.argoproj.io/hook: PreSync"] {
        let stream = format!("{}---\n{ITS_ACCESS}", annotated(UNGUARDED, annotation));
        for command in ["fix -", "post-render"] {
            let outcome = keelhold(command, &stream).exits_with(0);
            assert_eq!(outcome.stdout, stream);
            assert_has(&outcome.stderr, &["not fixed, because it is a hook"]);
        }
    }
}

#[test]
fn a_budget_that_selects_a_role_among_the_pods_is_not_doubled() {
    let of_leader = ITS_BUDGET.replace(
        "matchLabels: {app: snapshots}",
        "matchLabels: {app: snapshots, role: leader}",
    );
    assert_ne!(of_leader, ITS_BUDGET);
    assert_gets_no_budget(
        &app_with(&[("pdb.yaml", &of_leader)]),
        "",
        "own-budget in pdb.yaml may cover its pods",
    );
    let (text, messages) = fix_app(&app_with(&[("apps/pdb.yaml", &of_leader)]), "");
    assert!(
        !text.contains(BUDGET) && !messages.contains("disruption-budget"),
        "{messages}"
    );
}

#[test]
fn a_kind_that_stands_in_for_a_deployment_is_not_edited() {
    let rollout = UNGUARDED
        .replace("apps/v1", "argoproj.io/v1alpha1")
        .replace("kind: Deployment", "kind: Rollout");
    let (text, _) = fix_app(&Folder::with(&[("apps/app.yaml", &rollout)]), "");
    assert_eq!(text, rollout);
}
