use crate::folder::{Folder, UNGUARDED};
use crate::process::{assert_has, keelhold_path, run};
use crate::{OFFENDER, install, path_with_keelhold, which};
use serde_json::{Value, json};
use std::path::Path;

const COMMIT: &str = "git -c user.name=test -c user.email=test@example.com commit -qm test";

pub fn commit_all(folder: &Folder) {
    for line in ["git init -q", "git add -A", COMMIT] {
        folder.run(line).succeeds();
    }
}

/// A Git repository with the file that other repositories refer to.
fn published() -> Folder {
    let hooks = include_str!("../../.pre-commit-hooks.yaml");
    let folder = Folder::with(&[(".pre-commit-hooks.yaml", hooks)]);
    commit_all(&folder);
    folder
}

fn url(repository: &Folder) -> String {
    format!("file://{}", repository.path("").display())
}

#[test]
fn the_pre_commit_hook_stops_a_denied_manifest() {
    let hooks = published();
    let revision = hooks.run("git rev-parse HEAD").succeeds();
    let config =
        json!({"repos": [{"repo": url(&hooks), "rev": revision, "hooks": [{"id": "keelhold"}]}]});
    let user = Folder::with(&[
        (".pre-commit-config.yaml", &config.to_string()),
        ("app.yaml", OFFENDER),
    ]);
    commit_all(&user);
    let pre_commit = || {
        let mut command = user.command("pre-commit");
        command.env("PATH", path_with_keelhold());
        command.env("PRE_COMMIT_HOME", hooks.path("cache"));
        run(command.args(["run", "--all-files"]), b"")
    };
    assert_has(
        &pre_commit().exits_with(1).stdout,
        &["deny[single-replica-recreate]", "app.yaml:8"],
    );
    user.write("app.yaml", UNGUARDED);
    assert_has(&pre_commit().succeeds(), &["Passed"]);
}

#[test]
fn kubectl_runs_it_as_a_plugin() {
    let user = Folder::with(&[("app.yaml", OFFENDER)]);
    install(&user, Path::new(keelhold_path()), "kubectl-keelhold");
    let kubectl = |arguments: &str| {
        let mut command = user.command(which("kubectl").to_str().unwrap());
        run(
            command
                .env("PATH", user.path("bin"))
                .args(arguments.split(' ')),
            b"",
        )
    };
    let denial = kubectl("keelhold check app.yaml -n storage").exits_with(1);
    assert_has(
        &denial.stdout,
        &["deny[single-replica-recreate]: Deployment storage/"],
    );
    assert_has(
        &kubectl("keelhold audit --help").succeeds(),
        &["Usage: kubectl keelhold audit"],
    );
}

#[test]
fn kubectl_reads_a_typed_list_that_gained_a_budget() {
    let mut item: Value = serde_saphyr::from_str(UNGUARDED).unwrap();
    item.as_object_mut()
        .unwrap()
        .retain(|key, _| key != "kind" && key != "apiVersion");
    let list = json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [item]});
    let user = Folder::with(&[("list.json", &format!("{list:#}"))]);
    user.keelhold("fix --write list.json").succeeds();
    assert_eq!(
        user.run("kubectl label --local -f list.json a=b -o name")
            .succeeds(),
        "deployment.apps/snapshots\npoddisruptionbudget.policy/snapshots"
    );
}

fn assert_valid_sarif(sarif: &str) {
    let schema = std::env::var("SARIF_SCHEMA").expect("use tests/tools/run");
    let folder = Folder::with(&[("report.json", sarif)]);
    folder
        .run(&format!(
            "check-jsonschema --regex-variant python --schemafile {schema} report.json"
        ))
        .succeeds();
}

#[test]
fn sarif_follows_the_schema() {
    let exempt = OFFENDER.replacen(
        "metadata:\n",
        "metadata:\n  annotations: {keelhold.dev/exempt: single-replica-recreate, keelhold.dev/exempt-reason: known}\n",
        1,
    );
    let user = Folder::with(&[
        ("é [1].yaml", OFFENDER),
        ("exempt.yaml", &exempt),
        ("broken.yaml", "apiVersion: ["),
        (
            "release.yaml",
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}",
        ),
    ]);
    let sarif = user.keelhold("check . --all -o sarif").exits_with(2).stdout;
    assert_has(&sarif, &["suppressions", "HelmRelease", "broken.yaml"]);
    assert_valid_sarif(&sarif);
}
