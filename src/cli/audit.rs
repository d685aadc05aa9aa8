//! `keelhold audit`

use super::Status;
use super::options::{ClusterOptions, PolicyOptions};
use super::output::{self, OutputOptions};
use crate::cluster::{Snapshot, message_of};
use crate::engine::{self, Drain};
use crate::model::{Workload, keys};
use crate::report::{self, Results, Row, printable};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(Arguments { cluster, policy, output }: Arguments) -> anyhow::Result<Status> {
    let (snapshot, selection) = cluster.snapshot(policy.load()?).await?;
    let mut gaps: BTreeSet<String> = snapshot.gaps.iter().cloned().collect();
    let workloads = snapshot.workloads();
    let mut results = Results { workloads: workloads.len(), ..Results::default() };
    let namespaces = snapshot.state.cache.read().inventory.judged_namespaces();
    for namespace in namespaces {
        let (survey, _) = snapshot.state.decide(snapshot.asking(PATIENCE), |context| engine::survey(context, &namespace)).await;
        let selected = survey
            .findings
            .into_iter()
            .filter(|finding| snapshot.selects(&finding.object.kind, &namespace, &finding.object.name));
        results.rows.extend(selected.map(|finding| Row { finding, location: None }));
        let unknown = survey.unknown.into_iter().flat_map(|(_, subjects)| subjects);
        gaps.extend(unknown.map(|subject| format!("{subject} cannot be read, so findings that depend on them are left out")));
    }
    let drains = drains(&snapshot, &selection.namespace).await.unwrap_or_else(|why| {
        gaps.insert(format!("pods cannot be read, so drains are not predicted: {why}"));
        Vec::new()
    });
    gaps.iter().for_each(|gap| output::note(&format!("warning: {gap}")));
    let injected: Vec<_> =
        workloads.iter().filter_map(|workload| Some((workload, workload.meta.annotations.get(keys::INJECTED)?))).collect();
    let scope = if selection.namespace.is_empty() {
        " in all namespaces".into()
    } else {
        format!(" in namespace {}", selection.namespace)
    };
    let text = || {
        let note = if selection.namespace.is_empty() { "" } else { "  (from this namespace's pods only; -A covers all)\n" };
        let nodes = if drains.is_empty() { String::new() } else { report::drains(&drains) + note };
        let sections = [
            report::by_namespace(results.listed(output.all)),
            injected_text(&injected),
            nodes,
            report::summary_line(&results, &scope, output.all) + "\n",
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    };
    let injected_json = injected.iter().map(|(workload, flags)| json!({"kind": workload.kind.name(), "namespace": workload.meta.namespace, "name": workload.meta.name, "flags": flags}));
    output.print(&results, text, json!({"nodes": drains.iter().map(drain_json).collect::<Value>(), "injected": injected_json.collect::<Value>(), "unknown": gaps}))
}

async fn drains(snapshot: &Snapshot, namespace: &str) -> Result<Vec<Drain>, String> {
    if snapshot.state.cache.read().inventory.unread.contains(&crate::model::Source::Budgets) {
        return Err("their budgets are unknown".into());
    }
    let pods = snapshot.reader.pods(namespace, "").await.map_err(|error| message_of(&error))?;
    Ok(snapshot.state.decide(snapshot.asking(PATIENCE), |context| engine::predict_drains(context, &pods)).await.0)
}

fn drain_json(drain: &Drain) -> Value {
    let holds = drain
        .holds
        .iter()
        .map(|hold| json!({"namespace": hold.namespace, "budgets": hold.budgets, "pod": hold.pod, "reason": hold.reason}));
    json!({"name": drain.node, "drainable": drain.holds.is_empty(), "holds": holds.collect::<Value>()})
}

fn injected_text(injected: &[(&Arc<Workload>, &str)]) -> String {
    let heading = injected.first().map(|_| {
        "Injected flags, which an apply would drop while Keelhold is down (`keelhold fix` puts them in the manifest)\n"
            .to_string()
    });
    let lines = injected.iter().map(|(workload, flags)| {
        format!("  {} {}/{}: {}\n", workload.kind, workload.meta.namespace, workload.meta.name, printable(flags))
    });
    heading.into_iter().chain(lines).collect()
}
