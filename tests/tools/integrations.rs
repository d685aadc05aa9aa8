use crate::folder::{Folder, UNGUARDED};
use crate::process::{assert_has, keelhold_path, run};
use crate::{OFFENDER, install, path_with_keelhold, which};
use serde_json::{Value, json};
use std::path::Path;

const COMMIT: &str = "git -c user.name=test -c user.email=test@example.com commit -qm test";

fn commit_all(folder: &Folder) {
    for line in ["git init -q", "git add -A", COMMIT] {
        folder.run(line).succeeds();
    }
}

/// A Git repository with the files that other repositories refer to.
fn published() -> Folder {
    let folder = Folder::with(&[("integrations/.keep", "")]);
    for name in [
        ".pre-commit-hooks.yaml",
        "action.yml",
        "integrations/github-action",
    ] {
        std::fs::copy(name, folder.path(name)).unwrap();
    }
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

/// Runs the action's step as GitHub's runner does: a clone, its inputs in the environment, and bash.
#[test]
fn the_action_annotates_the_line_at_fault() {
    let user = Folder::with(&[
        ("my apps/app.yaml", OFFENDER),
        ("my apps/old.yaml", OFFENDER),
    ]);
    let action = published();
    user.run(&format!("git clone -q {} .action", url(&action)))
        .succeeds();
    user.run("check-jsonschema --builtin-schema vendor.github-actions .action/action.yml")
        .succeeds();
    let definition: Value = serde_saphyr::from_str(&user.read(".action/action.yml")).unwrap();
    let step = &definition["runs"]["steps"][0];
    let given = json!({"paths": "my apps\n", "arguments": "--exclude=old.yaml"});
    let mut bash = user.command("bash");
    for (variable, expression) in step["env"].as_object().unwrap() {
        let expression = expression.as_str().unwrap();
        let input = expression
            .trim_start_matches("${{ inputs.")
            .trim_end_matches(" }}");
        let value = given
            .get(input)
            .unwrap_or(&definition["inputs"][input]["default"]);
        bash.env(variable, value.as_str().unwrap());
    }
    bash.env("PATH", path_with_keelhold())
        .env("GITHUB_ACTION_PATH", user.path(".action"))
        .env("RUNNER_TEMP", user.path(".temp"));
    let output = run(bash.args(["-ec", step["run"].as_str().unwrap()]), b"")
        .exits_with(1)
        .stdout;
    assert_eq!(output.lines().count(), 1, "{output}");
    assert_has(
        &output,
        &["::error file=my apps/app.yaml,line=8,title=single-replica-recreate::"],
    );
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
