//! `keelhold explain`

use super::live::{Depth, LiveOptions};
use super::{Status, block_on, output};
use crate::cluster::own_events;
use crate::engine;
use crate::manifests::{Manifests, ReadOptions, RenderOptions};
use crate::model::{Kind, Workload};
use crate::policy::{PolicySet, nearest};
use crate::report;
use crate::rules::RuleId;
use anyhow::{anyhow, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// A rule, a workload such as deployment/NAME, or a file or folder. Without one, the rules are listed.
    #[arg(value_name = "RULE|KIND/NAME|PATH")]
    subject: Option<String>,
    /// Find the workload in these files and folders, not in the cluster.
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same as PATH.
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Print every rule's documentation, as Markdown.
    #[arg(long, conflicts_with = "subject")]
    all: bool,
    /// With --all: leave out each rule's details, settings and examples.
    #[arg(long, requires = "all", conflicts_with = "subject")]
    brief: bool,
    #[command(flatten)]
    live: LiveOptions,
    #[command(flatten)]
    render: RenderOptions,
}

/// A workload, as kubectl names one.
struct Wanted {
    kind: Kind,
    name: String,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Status> {
    let mut paths = [&arguments.paths[..], &arguments.filename].concat();
    let Some(subject) = arguments.subject.as_deref() else {
        if !paths.is_empty() {
            return explain_in_files(arguments, paths, None);
        }
        let document = if arguments.brief {
            report::rules_in_brief
        } else if arguments.all {
            report::rules_markdown
        } else {
            report::rule_index
        };
        return print_documentation(document);
    };
    if let Some(rule) = RuleId::from_name(subject) {
        return print_documentation(|built_in| report::explanation(built_in, rule));
    }
    if subject == "-" || Path::new(subject).exists() {
        paths.insert(0, subject.into());
        return explain_in_files(arguments, paths, None);
    }
    match Wanted::parse(subject) {
        Some(wanted) if paths.is_empty() => block_on(explain_live(arguments, wanted)),
        Some(wanted) => explain_in_files(arguments, paths, Some(wanted)),
        None if subject.contains(['/', '.']) => {
            bail!(
                "`{subject}` is neither a file nor deployment/NAME, statefulset/NAME or daemonset/NAME"
            )
        }
        None => {
            let suggestion = nearest(subject, RuleId::ALL.iter().map(|rule| rule.name()));
            bail!("unknown rule `{subject}`{suggestion}\n`keelhold explain` lists the rules")
        }
    }
}

fn print_documentation(document: impl Fn(&PolicySet) -> String) -> anyhow::Result<Status> {
    let built_in = PolicySet::load(&[], &[])?;
    output::print_plain(&document(&built_in))?;
    Ok(Status::Fine)
}

fn explain_in_files(
    arguments: &Arguments,
    paths: Vec<PathBuf>,
    wanted: Option<Wanted>,
) -> anyhow::Result<Status> {
    let options = ReadOptions {
        paths,
        namespace: arguments.live.cluster.namespace.clone(),
        render: arguments.render.clone(),
        webhook: arguments.live.policy.webhook(),
        ..ReadOptions::default()
    };
    let manifests = Manifests::read(&options, arguments.live.policy.load()?.into());
    let mut texts = Vec::new();
    let mut others = Vec::new();
    manifests.visit(|one| {
        let Some(workload) = one.manifest.workload() else {
            return;
        };
        if wanted.as_ref().is_some_and(|wanted| !wanted.is(workload)) {
            others.push(workload);
            return;
        }
        let explanation = engine::explain(one.context, workload);
        texts.push(report::workload_explanation(
            &explanation,
            Some(&one.file.name),
            &[],
        ));
    });
    let results = manifests.empty_results();
    output::print_problems(&results);
    if texts.is_empty() && results.problems.is_empty() {
        match wanted {
            Some(wanted) => return Err(wanted.not_found("the input", others)),
            None => bail!("the input holds no Deployment, StatefulSet or DaemonSet"),
        }
    }
    output::print_styled(&manifests.releases.secrets.hide_in(&texts.join("\n")))?;
    Ok(output::status(&results, None))
}

async fn explain_live(arguments: &Arguments, wanted: Wanted) -> anyhow::Result<Status> {
    let target = arguments.live.cluster.connect()?;
    let live = arguments.live.read(target, Depth::Rules).await?;
    let snapshot = &live.snapshot;
    live.print_notes();
    let workloads = snapshot.workloads();
    let mut texts = Vec::new();
    for workload in workloads.iter().filter(|workload| wanted.is(workload)) {
        let (kind, meta) = (workload.kind.name(), &workload.meta);
        let events = own_events(&snapshot.reader.api, kind, &meta.namespace, &meta.name).await;
        let events =
            events.unwrap_or_else(|error| vec![format!("its Events cannot be read: {error}")]);
        let explanation = snapshot
            .decide(PATIENCE, |context| engine::explain(context, workload))
            .await;
        texts.push(report::workload_explanation(&explanation, None, &events));
    }
    if texts.is_empty() {
        let place = match snapshot.selection.namespace.as_str() {
            "" => "the cluster".into(),
            namespace => format!("namespace {namespace}"),
        };
        return Err(wanted.not_found(&place, workloads.iter().map(AsRef::as_ref).collect()));
    }
    output::print_styled(&texts.join("\n"))?;
    Ok(Status::Fine)
}

impl Wanted {
    fn parse(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once('/')?;
        let kind = Kind::from_kubectl_name(kind)?;
        // `deploy/app.yaml` is a mistyped path, and no reason to call a cluster.
        if [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending))
            || name.contains('/')
        {
            return None;
        }
        Some(Self {
            kind,
            name: name.into(),
        })
    }

    fn is(&self, workload: &Workload) -> bool {
        workload.kind == self.kind && workload.meta.name == self.name
    }

    fn not_found(&self, place: &str, others: Vec<&Workload>) -> anyhow::Error {
        let of_kind = others.into_iter().filter(|other| other.kind == self.kind);
        let suggestion = nearest(&self.name, of_kind.map(|other| other.meta.name.as_str()));
        anyhow!(
            "{place} has no {} named `{}`{suggestion}",
            self.kind,
            self.name
        )
    }
}
