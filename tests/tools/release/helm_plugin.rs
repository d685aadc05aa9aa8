use crate::folder::{Folder, UNGUARDED};
use crate::path_with_keelhold;
use crate::process::{Outcome, assert_has, run};

/// An account with a chart, and a plugin that Helm 3 has installed.
fn account() -> Folder {
    let account = Folder::with(&[
        (
            "CHART/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        ),
        ("CHART/templates/app.yaml", UNGUARDED),
        (
            "greet/plugin.yaml",
            "{name: greet, version: 1.0.0, command: echo hello}",
        ),
    ]);
    let integrations = std::fs::canonicalize("integrations").unwrap();
    std::os::unix::fs::symlink(integrations, account.path("integrations")).unwrap();
    shell(&account, "helm3 plugin install greet").succeeds();
    account
}

fn shell(account: &Folder, line: &str) -> Outcome {
    let mut bash = account.command("bash");
    bash.env("PATH", path_with_keelhold())
        .env("HELM_DATA_HOME", account.path("helm-data"));
    run(bash.args(["-c", line]), b"")
}

#[test]
fn the_documented_use_leaves_helm_3_its_plugins() {
    let mut lines = include_str!("../../../docs/installing.md").lines();
    let documented = lines.find(|line| line.contains("--post-renderer")).unwrap();
    let template = documented.replace("upgrade --install NAME", "template app");
    let account = account();
    assert_has(
        &shell(&account, &template).succeeds(),
        &["kind: PodDisruptionBudget"],
    );
    let greeting = shell(&account, "helm3 greet").exits_with(0);
    assert_eq!((&*greeting.stdout, &*greeting.stderr), ("hello\n", ""));
}

/// Once this fails, the docs can drop their caveat.
#[test]
fn installing_it_stops_helm_3_from_loading_plugins_until_it_is_uninstalled() {
    let account = account();
    shell(&account, "helm plugin install integrations/helm-plugin").succeeds();
    let broken = shell(&account, "helm3 greet").exits_with(1);
    assert_has(&broken.stderr, &["failed to load plugins"]);
    shell(&account, "helm plugin uninstall keelhold").succeeds();
    assert_eq!(shell(&account, "helm3 greet").succeeds(), "hello");
}
