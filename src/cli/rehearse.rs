//! `keelhold rehearse`

pub(super) mod asking;
mod asking_apply;
mod input;
pub(super) mod reading;
mod reporting;
pub(super) mod upgrader;

use super::Status;
use super::connection::ConnectionOptions;
use super::options::PolicyOptions;
use crate::cluster::{Api, Arrival, Reading};
use crate::engine::{Context, Options};
use crate::manifests::{Capabilities, ReadOptions, RenderOptions, Secrets};
use crate::model::{Node, Selector, Source};
use crate::policy::{PolicyFile, PolicySet};
use crate::progress;
use crate::simulation::plan::{Planner, Replay};
use crate::simulation::{self, Admission, Rehearsal, UpgraderChoice, WorkloadOutcome};
use crate::store::{Asked, Cluster};
use crate::store::{Fetched, History, View};
use anyhow::{anyhow, ensure};
use jiff::Timestamp;
use reporting::ReportOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use upgrader::{DrainOptions, UpgradeOptions};

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Play the drain of one or more nodes.
    Drain {
        #[arg(required = true, value_name = "NODE")]
        nodes: Vec<String>,
        #[command(flatten)]
        upgrader: DrainOptions,
        #[command(flatten)]
        common: Common,
    },
    /// Play the upgrade of nodes, as the upgrader of each pool would run it.
    Upgrade {
        /// Only the nodes with these labels. Default: every node.
        #[arg(long, value_name = "SELECTOR", value_parser = Selector::from_query)]
        node_selector: Option<Selector>,
        #[command(flatten)]
        upgrader: UpgradeOptions,
        #[command(flatten)]
        common: Common,
    },
    /// Play an apply of manifests, such as the output of `helm template`.
    Apply {
        /// Files, folders, or - for standard input.
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        render: RenderOptions,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// Read a saved cluster: the output of `keelhold snapshot` or `kubectl get -o yaml`, or a dump. May be repeated.
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    from: Vec<PathBuf>,
    /// Send no dry runs to the API server.
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    report: ReportOptions,
    /// List only this namespace's workloads. For `apply`: the namespace of objects that state none.
    #[arg(short, long)]
    namespace: Option<String>,
    /// List every namespace's workloads, which is the default.
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// List only the workloads with these labels.
    #[arg(short = 'l', long, value_parser = Selector::from_query)]
    selector: Option<Selector>,
    #[command(flatten)]
    cluster: ConnectionOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

/// What decides for the Keelhold in a cluster. Without one, only the policies' profiles count.
struct Rules {
    /// The user's own, from which `policies` was loaded with the packs in `options`.
    files: Vec<PolicyFile>,
    policies: PolicySet,
    options: Options,
    /// A Keelhold is installed, and these are known to be its rules.
    judges_writes: bool,
}

impl Rules {
    /// Policies that the user names take the place of the installed ones.
    fn of(cluster: &mut Cluster, chosen: &PolicyOptions) -> anyhow::Result<Self> {
        let installed = cluster.installed();
        let mut gap = None;
        let (files, packs, policies) = match &installed {
            Some(installed) if chosen.paths.is_empty() && chosen.packs.is_empty() => {
                if let Some(place) = &installed.unread_policies {
                    gap = Some(format!(
                        "the installed Keelhold's policies, in {place}, were not read; pass --policy"
                    ));
                }
                let advice = "the installed Keelhold's policies cannot be read; pass --policy";
                let (files, packs) = (installed.policies.clone(), installed.options.packs.clone());
                let policies = PolicySet::load(&files, &packs)
                    .map_err(|errors| anyhow!("{advice}\n{errors}"))?;
                (files, packs, policies)
            }
            _ => {
                let files = chosen.read()?;
                let policies = PolicySet::load(&files, &chosen.packs)?;
                (files, chosen.packs.clone(), policies)
            }
        };
        let doubt = installed.as_ref().and_then(|installed| installed.doubt);
        let judges_writes = installed.is_some() && gap.is_none();
        let mut options = installed
            .map(|installed| installed.options)
            .unwrap_or_else(|| Options {
                excluded_namespaces: vec!["kube-system".into()],
                ..Options::default()
            });
        options.drains |= chosen.drains;
        options.packs = packs;
        cluster
            .noted_gaps
            .extend(gap.into_iter().chain(doubt.map(String::from)));
        Ok(Self {
            files,
            policies,
            judges_writes,
            options,
        })
    }

    fn play<T>(&self, cluster: &Cluster, play: impl FnOnce(Context) -> T) -> T {
        play_on(cluster, &self.policies, &self.options, play)
    }
}

/// `watch` goes by the same rules as a rehearsal.
pub(super) fn rules_for_watch(
    cluster: &mut Cluster,
    chosen: &PolicyOptions,
) -> anyhow::Result<progress::Rules> {
    let rules = Rules::of(cluster, chosen)?;
    Ok(progress::Rules {
        policies: rules.policies,
        options: rules.options,
        judges_writes: rules.judges_writes,
    })
}

pub(super) fn play_on<T>(
    cluster: &Cluster,
    policies: &PolicySet,
    options: &Options,
    play: impl FnOnce(Context) -> T,
) -> T {
    let (history, present) = (History::loaded(), Fetched::nothing(Timestamp::now()));
    let view = View::new(&cluster.inventory, &history, &present);
    play(Context {
        policies,
        options,
        view: &view,
    })
}

pub async fn run(arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<Status> {
    match arguments {
        Arguments::Drain {
            nodes,
            upgrader,
            common,
        } => {
            // kubectl takes a node in either form.
            let nodes: Vec<&str> = nodes
                .iter()
                .map(|node| node.trim_start_matches("node/"))
                .collect();
            let is_drained = |node: &Node| nodes.contains(&node.name.as_str());
            let read = common.read_and_ask(is_drained).await?;
            let play = |cluster: &Cluster, context: Context, choice: &UpgraderChoice| {
                simulation::drain(cluster, context, &nodes, choice.clone())
            };
            common.rehearse_nodes(&read, upgrader.into(), play, out)
        }
        Arguments::Upgrade {
            node_selector,
            upgrader,
            common,
        } => {
            let selector = node_selector.unwrap_or_default();
            let is_selected = |node: &Node| selector.matches(&node.labels);
            let read = common.read_and_ask(is_selected).await?;
            let play = |cluster: &Cluster, context: Context, choice: &UpgraderChoice| {
                simulation::upgrade(cluster, context, &selector, choice)
            };
            common.rehearse_nodes(&read, upgrader.into(), play, out)
        }
        Arguments::Apply {
            paths,
            render,
            common,
        } => apply(paths, render, &common, out).await,
    }
}

async fn apply(
    paths: Vec<PathBuf>,
    mut render: RenderOptions,
    common: &Common,
    out: &mut dyn Write,
) -> anyhow::Result<Status> {
    let has_stdin = |paths: &[PathBuf]| paths.iter().any(|path| path == Path::new("-"));
    ensure!(
        !(has_stdin(&paths) && has_stdin(&common.from)),
        "standard input can hold the manifests or the saved cluster, but not both"
    );
    let namespace = match &common.namespace {
        Some(namespace) => namespace.clone(),
        None if common.from.is_empty() => common.cluster.connect()?.default_namespace().into(),
        None => "default".into(),
    };
    // A folder may hold a chart, which is told what this very cluster serves.
    if common.from.is_empty()
        && paths.iter().any(|path| path.is_dir())
        && let Ok((kubernetes, served)) = common.cluster.connect()?.capabilities().await
    {
        render.capabilities = Capabilities { kubernetes, served };
    }
    let options = ReadOptions {
        paths,
        namespace: Some(namespace.clone()),
        render,
        ..ReadOptions::default()
    };
    let input::Input {
        mut manifests,
        mut others,
        secrets,
    } = input::read(&options, &namespace, common.policy.load()?.into())?;
    let mut cluster = Cluster::default();
    for manifest in &manifests {
        cluster.keep(manifest.object_type, &manifest.namespace, &manifest.name);
        cluster.expect(&manifest.json);
    }
    let (mut cluster, rules, api) = common.read(cluster, |_, _| {}).await?;
    cluster.noted_assumptions = match api {
        Some(api) => asking_apply::ask(&api, &cluster, &mut manifests, &mut others).await,
        None => vec![Asked::NOTHING.into()],
    };
    let admission = Admission {
        policies: &rules.policies,
        options: &rules.options,
        now: Timestamp::now(),
    };
    let applied = simulation::prepare(
        &mut cluster,
        manifests,
        &others,
        rules.judges_writes.then_some(admission),
    )?;
    let rehearsal = rules.play(&cluster, |context| {
        simulation::apply(&cluster, context, applied.clone())
    });
    let replay = |copy: &Cluster, context: Context, _| {
        Some(simulation::apply(copy, context, applied.as_edited_in(copy)))
    };
    let planned = common.with_plan(&cluster, &rules, rehearsal, &replay, None);
    common.report.write(&planned, &secrets, out)
}

impl Common {
    /// The cluster, with the API server's answers about the pods that would replace those on some nodes.
    async fn read_and_ask(
        &self,
        is_touched: impl Fn(&Node) -> bool,
    ) -> anyhow::Result<(Cluster, Rules)> {
        let mut makers = asking::Makers::default();
        let observe = |source, arrival: &Arrival| makers.observe(source, arrival);
        let (mut cluster, rules, api) = self.read(Cluster::default(), observe).await?;
        let touched = cluster.makers_on(is_touched);
        if let Some(api) = api {
            makers.ask_into(&mut cluster, &api, &touched).await;
        }
        cluster.noted_assumptions = cluster.assumptions_about(&touched);
        Ok((cluster, rules))
    }

    /// Always the whole cluster, since every namespace's pods take room. With it comes the API server, if it may be asked.
    async fn read(
        &self,
        mut cluster: Cluster,
        observe: impl FnMut(Source, &Arrival),
    ) -> anyhow::Result<(Cluster, Rules, Option<Api>)> {
        if !self.from.is_empty() {
            reading::from_files(&mut cluster, &self.from)?;
            let rules = Rules::of(&mut cluster, &self.policy)?;
            return Ok((cluster, rules, None));
        }
        let api = self.cluster.connect()?;
        let everything = Reading::for_rehearsal(Source::rehearsed().collect());
        reading::from_api(&mut cluster, &api, &everything, observe).await?;
        let rules = Rules::of(&mut cluster, &self.policy)?;
        reading::add_described(&mut cluster, &api, &rules.policies).await?;
        Ok((cluster, rules, (!self.read_only).then_some(api)))
    }

    /// `namespace` is that of the workloads to list.
    fn with_plan(
        &self,
        cluster: &Cluster,
        rules: &Rules,
        rehearsal: Rehearsal,
        replay: &Replay,
        namespace: Option<&str>,
    ) -> Rehearsal {
        let is_wanted = |listed: &WorkloadOutcome| {
            let workload = listed.object.find_in(&cluster.inventory);
            let is_selected = |selector: &Selector| {
                workload.is_some_and(|workload| selector.matches(&workload.meta.labels))
            };
            namespace.is_none_or(|namespace| listed.object.namespace == namespace)
                && self.selector.as_ref().is_none_or(is_selected)
        };
        let planner = Planner {
            cluster,
            files: &rules.files,
            policies: &rules.policies,
            options: &rules.options,
            now: Timestamp::now(),
            replay: self.report.wants_trials(cluster).then_some(replay),
            is_wanted: &is_wanted,
        };
        let mut rehearsal = planner.complete(rehearsal);
        rehearsal.plan.kubectl_flags = self.cluster.for_kubectl();
        rehearsal
    }

    /// `play` is a drain or an upgrade.
    fn rehearse_nodes(
        &self,
        (cluster, rules): &(Cluster, Rules),
        choice: UpgraderChoice,
        play: impl Fn(&Cluster, Context, &UpgraderChoice) -> Result<Rehearsal, simulation::Error>,
        out: &mut dyn Write,
    ) -> anyhow::Result<Status> {
        let rehearsal = rules.play(cluster, |context| play(cluster, context, &choice))?;
        let replay = |copy: &Cluster, context: Context, spare: Option<usize>| {
            let choice = UpgraderChoice {
                is_trial: true,
                spare: spare.or(choice.spare),
                ..choice.clone()
            };
            play(copy, context, &choice).ok()
        };
        let planned = self.with_plan(
            cluster,
            rules,
            rehearsal,
            &replay,
            self.namespace.as_deref(),
        );
        self.report.write(&planned, &Secrets::default(), out)
    }
}
