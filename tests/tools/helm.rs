use crate::folder::{Folder, ITS_ACCESS, ITS_BUDGET, UNGUARDED};
use crate::process::{Outcome, assert_has, run};
use crate::{install, listed, path_with_keelhold, which};

const STRATEGY: &str = "  replicas: {{ .Values.replicas }}
  {{- if .Values.recreate }}
  strategy:
    type: Recreate
  {{- end }}";

fn repository(helm: &str) -> Folder {
    let folder = Folder::with(&[
        (
            "app/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '>=1.30.0-0'}",
        ),
        ("app/values.yaml", "replicas: 2"),
        ("app/templates/access.yaml", ITS_ACCESS),
        (
            "app/templates/app.yaml",
            &UNGUARDED.replace("  replicas: 2", STRATEGY),
        ),
        (
            "common/Chart.yaml",
            "{apiVersion: v2, name: common, version: 1.0.0, type: library}",
        ),
        ("one,recreated.yaml", "{replicas: 1, recreate: true}"),
    ]);
    install(&folder, &which(helm), "helm");
    folder
}

#[test]
fn a_chart_is_judged_as_it_renders_with_its_values() {
    for helm in ["helm3", "helm"] {
        let folder = repository(helm);
        let check = |arguments| folder.keelhold_with_own_bin(&format!("check {arguments} -o json"));
        assert_eq!(
            listed(&check(".").exits_with(0)),
            [
                "missing-leader-election snapshots app/templates/app.yaml:20",
                "missing-disruption-budget snapshots app/templates/app.yaml:6",
            ]
        );
        for arguments in [
            ". --values one,recreated.yaml",
            "app/templates/app.yaml --helm-arg=--set=replicas=1,recreate=true",
        ] {
            assert_eq!(
                listed(&check(arguments).exits_with(1)),
                ["single-replica-recreate snapshots app/templates/app.yaml:9"]
            );
        }
    }
}

#[test]
fn a_chart_that_does_not_render_is_one_error() {
    let folder = repository("helm");
    folder.write(
        "app/templates/more.yaml",
        r#"{{ required "set a token" .Values.token }}"#,
    );
    let report = folder.keelhold("check . -o json").exits_with(2);
    assert_has(
        &report.stderr,
        &["helm cannot render it", "set a token", "app/Chart.yaml"],
    );
    assert_eq!(report.json()["summary"]["errors"], 1);
}

#[test]
fn a_template_is_never_edited() {
    let folder = repository("helm");
    folder.write("app/templates/app.yaml", UNGUARDED);
    for path in [".", "app/templates", "app/templates/app.yaml"] {
        let outcome = folder
            .keelhold(&format!("fix --write {path}"))
            .exits_with(0);
        assert_has(&outcome.stderr, &["a template is never edited"]);
        assert_eq!(folder.read("app/templates/app.yaml"), UNGUARDED);
    }
}

fn helm(folder: &Folder, arguments: &str) -> Outcome {
    let mut command = folder.command(folder.path("bin/helm").to_str().unwrap());
    command.env("PATH", path_with_keelhold());
    command.env("HELM_DATA_HOME", folder.path("helm-data"));
    run(command.args(arguments.split(' ')), b"")
}

fn post_renders(folder: &Folder, options: &str) {
    let template = format!("template release app --post-renderer keelhold{options}");
    let output = helm(folder, &template).succeeds();
    assert_has(
        &output,
        &["- --leader-election", "kind: PodDisruptionBudget"],
    );
    let denied = format!("{template} --set replicas=1,recreate=true");
    assert_has(&helm(folder, &denied).succeeds(), &["type: Recreate"]);
    let strict = helm(folder, &format!("{denied} --post-renderer-args --strict"));
    assert_has(
        &strict.exits_with(1).stderr,
        &["error while running post render"],
    );
}

#[test]
fn helm_3_takes_it_as_a_post_renderer() {
    post_renders(&repository("helm3"), " --post-renderer-args post-render");
}

fn with_helm_4_plugin() -> Folder {
    let folder = repository("helm");
    let plugin = std::fs::canonicalize("integrations/helm-plugin").unwrap();
    helm(&folder, &format!("plugin install {}", plugin.display())).succeeds();
    folder
}

#[test]
fn helm_4_takes_it_as_a_post_renderer_plugin() {
    post_renders(&with_helm_4_plugin(), "");
}

#[test]
fn a_hook_that_helm_4_passes_on_gets_nothing() {
    let folder = with_helm_4_plugin();
    let hook = UNGUARDED.replace("snapshots", "migration").replacen(
        "metadata:\n",
        "metadata:\n  annotations: {helm.sh/hook: pre-upgrade}\n",
        1,
    );
    folder.write("app/templates/app.yaml", &hook);
    let template = || helm(&folder, "template release app --post-renderer keelhold").succeeds();
    let output = template();
    assert_has(&output, &["name: migration"]);
    assert!(
        !output.contains("PodDisruptionBudget") && !output.contains("--leader-election"),
        "{output}"
    );

    folder.write("app/templates/lasting.yaml", UNGUARDED);
    assert_eq!(template().matches("PodDisruptionBudget").count(), 1);
}

#[test]
fn a_budget_that_a_chart_nearby_renders_is_not_doubled() {
    let folder = repository("helm");
    let budget = ITS_BUDGET.replace("own-budget", "{{ .Release.Name }}");
    folder.write("app/templates/budget.yaml", &budget);
    folder.write("plain/app.yaml", UNGUARDED);
    let outcome = folder.keelhold("fix --write plain").exits_with(0);
    assert_has(&outcome.stderr, &["budget app in app may cover its pods"]);
    assert_eq!(folder.read("plain/app.yaml"), UNGUARDED);
}

#[test]
fn a_pipe_in_a_chart_is_an_error_and_one_for_values_is_read() {
    for file in ["app/.helmignore", "app/templates/x.yaml"] {
        let folder = repository("helm");
        folder.run(&format!("mkfifo {file}")).succeeds();
        let outcome = folder.keelhold("check app").exits_with(2);
        assert_has(&outcome.stderr, &[file, "regular file"]);
    }
    let folder = repository("helm");
    let outcome = folder.bash("keelhold check app --values <(cat one,recreated.yaml)");
    assert_has(&outcome.exits_with(1).stdout, &["single-replica-recreate"]);
    let outcome = folder.keelhold("check app --values /dev/zero");
    assert_has(&outcome.exits_with(2).stderr, &["it is a device"]);
}

#[test]
fn a_chart_and_its_subcharts_see_only_what_a_current_cluster_serves() {
    let by_capabilities = r#"{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}policy/v1beta1
{{- else if .Capabilities.APIVersions.Has "networking.k8s.io/v1/Ingress" }}policy/v1{{ end }}"#;
    let budget = ITS_BUDGET.replace("policy/v1", by_capabilities);
    assert_ne!(budget, ITS_BUDGET);
    for helm in ["helm3", "helm"] {
        let folder = Folder::with(&[
            (
                "app/Chart.yaml",
                "{apiVersion: v2, name: app, version: 1.0.0}",
            ),
            ("app/templates/access.yaml", ITS_ACCESS),
            ("app/templates/app.yaml", UNGUARDED),
            (
                "app/charts/part/Chart.yaml",
                "{apiVersion: v2, name: part, version: 1.0.0}",
            ),
            ("app/charts/part/templates/budget.yaml", &budget),
        ]);
        install(&folder, &which(helm), "helm");
        let report = folder
            .keelhold_with_own_bin("check app -o json")
            .exits_with(0);
        assert!(
            !report.stdout.contains("missing-disruption-budget"),
            "{helm}"
        );
    }
}
