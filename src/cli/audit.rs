//! `keelhold audit`

use super::Status;
use super::live::{Depth, Live, LiveOptions};
use super::output::OutputOptions;
use super::rehearse::play_on;
use crate::engine::{self, Lint};
use crate::model::{Pod, Source, keys};
use crate::report::{Audit, Injected, Results, Row, StuckNode};
use crate::simulation::{self, NodeDrain};
use anyhow::ensure;
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    live: LiveOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(Arguments { live, output }: Arguments) -> anyhow::Result<Status> {
    let live = live.read(live.cluster.connect()?, Depth::Audit).await?;
    let namespace = &live.snapshot.selection.namespace;
    let mut gaps: BTreeSet<String> = live.snapshot.gaps.iter().cloned().collect();
    gaps.extend(live.cluster.why_unread(Source::Pods));
    let mut results = survey(&live, &mut gaps).await;
    let drains = drains(&live, &mut gaps).unwrap_or_else(|why| {
        gaps.insert(format!("drains are not predicted: {why:#}"));
        Vec::new()
    });
    let workloads = live.snapshot.workloads();
    results.workloads = workloads.len();
    let of_drains = live.snapshot.decide(PATIENCE, |context| {
        let stuck = drains.iter().filter_map(|one| StuckNode::of(one, context));
        let mut unknown = drains.iter().flat_map(|drain| &drain.unknown_workloads);
        let has_own_unknown = unknown.any(|one| {
            context
                .distribution_of_named(&one.kind, &one.namespace, &one.name)
                .is_none()
        });
        (stuck.collect(), has_own_unknown)
    });
    let (stuck_nodes, has_own_unknown) = of_drains.await;
    results.stuck_nodes = stuck_nodes;
    results.has_unknown = !gaps.is_empty() || has_own_unknown;
    results.notes.extend(live.installed.clone());
    results
        .warnings
        .extend(live.warning.iter().chain(&gaps).cloned());
    let mut injected = Vec::new();
    for workload in &workloads {
        if let Some(flags) = workload.meta.annotations.get(keys::INJECTED) {
            injected.push(Injected { workload, flags });
        }
    }
    let audit = Audit {
        results: &results,
        drains: &drains,
        injected: &injected,
        namespace,
        lists_all: output.all,
    };
    let more_json = json!({
        "nodes": drains,
        "injected": injected.iter().map(injected_json).collect::<Value>(),
        "unknown": gaps,
    });
    output.write(&mut std::io::stdout(), &results, || audit.text(), more_json)
}

/// The findings and warnings of the selected objects. What could not be read is added to `gaps`.
async fn survey(live: &Live, gaps: &mut BTreeSet<String>) -> Results {
    let snapshot = &live.snapshot;
    let mut results = Results::default();
    let mut lint = Lint::default();
    let mut findings = Vec::new();
    for namespace in snapshot.namespaces() {
        let judge = |context: engine::Context| {
            let mut survey = engine::survey(context, &namespace);
            for finding in &mut survey.findings {
                engine::relax_if_excluded(context, finding);
            }
            (survey, Lint::of_namespace(context, &namespace))
        };
        let (survey, namespace_lint) = snapshot.decide(PATIENCE, judge).await;
        lint.merge(namespace_lint);
        findings.extend(survey.findings);
        for subject in survey
            .unknown
            .into_iter()
            .flat_map(|(_, subjects)| subjects)
        {
            gaps.insert(format!(
                "{subject} cannot be read, so findings that depend on them are left out"
            ));
        }
    }
    let cache = snapshot.state.cache();
    let pods: Vec<&Pod> = cache.inventory.pods().collect();
    let leftovers = snapshot.decide(PATIENCE, |context| {
        engine::Survey::of_leftovers(context, &pods)
    });
    findings.extend(leftovers.await.findings);
    for finding in findings {
        let object = &finding.object;
        if snapshot.selects(&object.kind, &object.namespace, &object.name) {
            results.rows.push(Row {
                finding,
                location: None,
            });
        }
    }
    let policies = &cache.policies;
    match live.snapshot.selection.namespace.as_str() {
        "" => results.warnings = lint.unmatched_policies(policies, "in the cluster"),
        // The installed policies are for the whole cluster.
        _ if live.installed.is_some() => {}
        namespace => {
            results.warnings =
                lint.unmatched_policies(policies, &format!("in namespace {namespace}"))
        }
    }
    results
        .warnings
        .extend(lint.exemption_warnings(policies, Timestamp::now()));
    results
}

/// Rehearses the drain of each node. What could make a verdict wrong is added to `gaps`.
fn drains(live: &Live, gaps: &mut BTreeSet<String>) -> anyhow::Result<Vec<NodeDrain>> {
    let (state, namespace) = (&live.snapshot.state, &live.snapshot.selection.namespace);
    let cache = state.cache();
    ensure!(
        !cache.inventory.unread.contains(&Source::Budgets),
        "the disruption budgets cannot be read"
    );
    if cache.inventory.nodes().next().is_none() {
        return Ok(Vec::new());
    }
    let cluster = &live.cluster;
    ensure!(cluster.has_all(Source::Pods), "the pods cannot be read");
    for gap in cluster.gaps() {
        gaps.insert(format!("a drain may do worse than predicted, since {gap}"));
    }
    let mut drains = play_on(cluster, &cache.policies, &state.options, |context| {
        simulation::drain_each_node(cluster, context)
    });
    if !namespace.is_empty() {
        for drain in &mut drains {
            drain.narrow(namespace);
        }
    }
    Ok(drains)
}

fn injected_json(Injected { workload, flags }: &Injected) -> Value {
    let meta = &workload.meta;
    json!({"kind": workload.kind.name(), "namespace": meta.namespace, "name": meta.name, "flags": flags})
}
