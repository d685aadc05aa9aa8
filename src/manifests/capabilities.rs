//! What a chart is told about the cluster: its release of Kubernetes, and the API versions that it serves.

use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use tempfile::TempDir;

const CURRENT: &str = include_str!("../../policies/served-versions.txt");

/// Helm puts it after the versions that it has built in, and before those that it is given.
const DIVIDER: &str = "keelhold.dev/v1/Divider";

/// A template that takes the versions before the divider from a chart and its subcharts.
const WITHOUT_BUILT_IN: &str = r#"
{{- define "keelhold.tell" }}
  {{- $_ := set .chart "Capabilities" .told }}
  {{- range .chart.Subcharts }}{{ include "keelhold.tell" (dict "chart" . "told" $.told) }}{{ end }}
{{- end }}
{{- $all := .Capabilities }}
{{- range $position, $version := $all.APIVersions }}
  {{- if eq $version "DIVIDER" }}
    {{- $told := dict "KubeVersion" $all.KubeVersion "HelmVersion" $all.HelmVersion }}
    {{- $_ := set $told "APIVersions" (slice $all.APIVersions $position) }}
    {{- include "keelhold.tell" (dict "chart" $ "told" $told) }}
  {{- end }}
{{- end }}
"#;
/// Helm runs the template with the longest path first.
const DEEPER_THAN_ANY_TEMPLATE: usize = 24;

#[derive(Clone)]
pub struct Capabilities {
    pub kubernetes: String,
    /// Each API version, with its kinds.
    pub served: Vec<(String, Vec<String>)>,
}

/// Those of a current cluster.
impl Default for Capabilities {
    fn default() -> Self {
        let mut lines = CURRENT.lines().filter(|line| !line.starts_with('#'));
        let kubernetes = lines.next().unwrap_or_default().into();
        let served = lines.filter_map(|line| {
            let mut words = line.split(' ').map(String::from);
            Some((words.next()?, words.collect()))
        });
        Self {
            kubernetes,
            served: served.collect(),
        }
    }
}

impl Capabilities {
    pub(super) fn helm_arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            format!("--kube-version={}", self.kubernetes),
            format!("--api-versions={DIVIDER}"),
        ];
        for (version, kinds) in &self.served {
            let kinds = kinds.iter().map(|kind| format!(",{version}/{kind}"));
            let kinds: String = kinds.collect();
            arguments.push(format!("--api-versions={version}{kinds}"));
        }
        arguments
    }

    /// Whether a chart's output has an alpha or beta version that the cluster does not serve.
    pub(super) fn lack_a_version_in(&self, output: &str) -> bool {
        let stated = output
            .lines()
            .filter_map(|line| line.strip_prefix("apiVersion:"));
        let mut stated = stated.map(|version| version.trim().trim_matches(['"', '\'']));
        stated.any(|version| {
            (version.contains("alpha") || version.contains("beta"))
                && !self.served.iter().any(|(served, _)| served == version)
        })
    }
}

/// A folder of links to the chart's files, with one more template. `helm template` tells every chart of versions that
/// were removed years ago, such as `policy/v1beta1`, and has no flag against that.
pub(super) fn without_built_in_versions(chart: &Path) -> io::Result<TempDir> {
    let copy = tempfile::tempdir()?;
    let (templates, own_templates) = (chart.join("templates"), copy.path().join("templates"));
    let deepest = own_templates.join("keelhold/".repeat(DEEPER_THAN_ANY_TEMPLATE));
    std::fs::create_dir_all(&deepest)?;
    let template = WITHOUT_BUILT_IN.replace("DIVIDER", DIVIDER);
    std::fs::write(deepest.join("capabilities.yaml"), template)?;
    for (from, to) in [(chart, copy.path()), (&templates, &own_templates)] {
        // A chart that only gathers others has no templates.
        for entry in std::fs::read_dir(from).into_iter().flatten() {
            let entry = entry?;
            if entry.path() != templates {
                symlink(entry.path(), to.join(entry.file_name()))?;
            }
        }
    }
    Ok(copy)
}
