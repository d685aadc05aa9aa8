//! Flux's and Argo CD's objects, with a Helm repository and a registry on loopback.

mod argo;
mod chart_server;
mod downloads;
mod flux_kustomizations;
mod flux_releases;
mod other_commands;
mod untrusted;

use crate::folder::Folder;
use crate::process::{Outcome, keelhold_path, run};
use crate::{install, which};
use chart_server::ChartServer;
use std::process::Command;

const BOTH_HELMS: [&str; 2] = ["helm3", "helm"];
const OWN_URL: &str = "https://git.example/team/fleet";

/// It is denied if its values say `replicas: 1` and `strategy: Recreate`.
const WORKLOAD: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.name | default .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ .Values.strategy | default "RollingUpdate" }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
      - name: main
        image: registry.k8s.io/sig-storage/snapshot-controller:v8.5.0
{{- with .Values.fail }}{{ fail (print "refused " . " " (b64enc .)) }}{{ end }}
"#;
const SOUND: &str = "{replicas: 2}";
const UNSOUND: &str = "{replicas: 1, strategy: Recreate}";

/// A checkout of [`OWN_URL`], a user's home, and a server on which only version 1.1.0 of the chart `app` is unsound.
struct Fleet {
    folder: Folder,
    home: Folder,
    server: ChartServer,
}

impl Fleet {
    fn new(helm: &str) -> Self {
        let (folder, home) = (Folder::with(&[]), Folder::with(&[]));
        folder.write(
            ".git/config",
            "[remote \"origin\"]\n\turl = git@git.example:team/fleet.git\n",
        );
        install(&home, &which(helm), "helm");
        install(&home, &which("kustomize"), "kustomize");
        let server = ChartServer::start();
        for (version, values) in [("1.0.0", SOUND), ("1.1.0", UNSOUND), ("2.0.0", SOUND)] {
            server.publish("app", version, &chart(version, values));
        }
        Self {
            folder,
            home,
            server,
        }
    }

    /// With `HOST` for the server's address, and `OWN_URL` for the repository's.
    fn write(&self, name: &str, text: &str) {
        self.folder.write(
            name,
            &text
                .replace("HOST", &self.server.host)
                .replace("OWN_URL", OWN_URL),
        );
    }

    fn write_chart(&self, folder: &str, values: &str) {
        for (name, text) in chart("1.0.0", values) {
            self.write(&format!("{folder}/{name}"), &text);
        }
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = self.folder.command(program);
        command
            .env_clear()
            .env("PATH", self.home.path("bin"))
            .env("HOME", self.home.path(""));
        command.args(arguments.split(' '));
        command
    }

    fn keelhold(&self, arguments: &str) -> Outcome {
        run(&mut self.command(keelhold_path(), arguments), b"")
    }

    fn check(&self) -> Outcome {
        self.keelhold("check . -o json")
    }
}

fn chart(version: &str, values: &str) -> Vec<(&'static str, String)> {
    vec![
        (
            "Chart.yaml",
            format!("{{apiVersion: v2, name: app, version: {version}}}"),
        ),
        ("values.yaml", values.into()),
        ("values-unsound.yaml", UNSOUND.into()),
        ("templates/app.yaml", WORKLOAD.into()),
    ]
}

/// An object of Flux's or Argo CD's in the namespace `ops`. It takes 7 lines, and its name is on the fifth.
fn object(kind: &str, name: &str, spec: &str) -> String {
    let api_version = match kind {
        "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        "ArtifactGenerator" => "source.extensions.fluxcd.io/v1beta1",
        "Application" | "ApplicationSet" => "argoproj.io/v1alpha1",
        _ => "source.toolkit.fluxcd.io/v1",
    };
    let spec = spec.replace('\n', " ");
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: ops\nspec: {{{spec}}}\n"
    )
}

fn helm_repository() -> String {
    object("HelmRepository", "charts", "url: 'http://HOST'")
}

/// A HelmRelease of `app` from [`helm_repository`].
fn release(name: &str, version: &str, more: &str) -> String {
    let chart = format!(
        "chart: app, version: '{version}', sourceRef: {{kind: HelmRepository, name: charts}}"
    );
    object(
        "HelmRelease",
        name,
        &format!("chart: {{spec: {{{chart}}}}}, {more}"),
    )
}

fn kustomization(name: &str, path: &str, more: &str) -> String {
    let source = "sourceRef: {kind: GitRepository, name: flux-system}";
    object(
        "Kustomization",
        name,
        &format!("path: {path}, {source}, {more}"),
    )
}

fn data(kind: &str, name: &str, fields: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: ops}}\n{fields}\n"
    )
}

/// The findings of a rule, as `NAMESPACE/NAME FILE:LINE`.
fn found(outcome: &Outcome, rule: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in outcome.json()["findings"].as_array().unwrap() {
        let text = |field: &str| finding[field].as_str().unwrap().trim_start_matches("./");
        if text("rule") == rule {
            lines.push(format!(
                "{}/{} {}:{}",
                text("namespace"),
                text("name"),
                text("file"),
                finding["line"]
            ));
        }
    }
    lines.sort();
    lines
}

/// Those of the rule that [`UNSOUND`] breaks, in a run that judged so many workloads and had no doubt.
#[track_caller]
fn denied_among(outcome: &Outcome, workloads: usize) -> Vec<String> {
    let report = outcome.json();
    assert_eq!(
        report["warnings"],
        serde_json::json!([]),
        "{}",
        outcome.stderr
    );
    assert_eq!(report["errors"], serde_json::json!([]));
    assert_eq!(
        report["summary"]["workloads"], workloads,
        "{}",
        outcome.stderr
    );
    denied(outcome)
}

fn denied(outcome: &Outcome) -> Vec<String> {
    found(outcome, "single-replica-recreate")
}
