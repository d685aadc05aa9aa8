//! Reads a cluster once, and chooses the policies to judge it by: those given, or else the installed Keelhold's.

use super::options::{ClusterOptions, PolicyOptions, SelectedCluster};
use super::output;
use super::rehearse::reading;
use crate::cluster::{Arrival, Reading, Snapshot};
use crate::engine::Options;
use crate::engine::installed::Installed;
use crate::model::{Pod, Source, counted, listed};
use crate::policy::PolicySet;
use crate::store::Cluster;
use anyhow::{Context, anyhow, bail};

#[derive(clap::Args)]
pub struct LiveOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    #[command(flatten)]
    pub policy: PolicyOptions,
    /// Judge by the built-in policy, even where Keelhold is installed.
    #[arg(long)]
    ignore_installed: bool,
}

/// How much a command reads. Each takes in the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Rules,
    Rehearsal,
    /// The selected namespace's pods are also kept for the rules, which then list none.
    Audit,
}

/// A cluster, as read. The snapshot shares its objects.
pub struct Live {
    pub cluster: Cluster,
    pub snapshot: Snapshot,
    /// The installation whose policies are used, in a sentence.
    pub installed: Option<String>,
    /// Why those of an installation are not.
    pub warning: Option<String>,
}

/// How an installed Keelhold judges.
struct Setup {
    policies: PolicySet,
    options: Options,
    sentence: String,
}

impl LiveOptions {
    pub async fn read(&self, target: SelectedCluster, depth: Depth) -> anyhow::Result<Live> {
        let mut policies = self.policy.load()?;
        let mut options = self.policy.webhook();
        let (mut installed, mut warning) = (None, None);
        let failure = format!("cannot read {}", target.api.name);
        let (mut cluster, pods) = read_cluster(&target, depth)
            .await
            .context(failure.clone())?;
        let is_given = !self.policy.paths.is_empty() || !self.policy.packs.is_empty();
        if !is_given && !self.ignore_installed {
            match installed_setup(&cluster) {
                Ok(Some(setup)) => {
                    (policies, options) = (setup.policies, setup.options);
                    options.drains |= self.policy.drains;
                    installed = Some(setup.sentence);
                }
                Ok(None) => {}
                Err(why) => warning = Some(format!("judging by the built-in policy alone: {why}")),
            }
        }
        if depth != Depth::Rules {
            reading::add_described(&mut cluster, &target.api, &policies).await?;
        }
        let snapshot = Snapshot::of(
            &cluster,
            pods,
            target.api,
            target.selection,
            policies,
            options,
            depth == Depth::Audit,
        );
        Ok(Live {
            snapshot: snapshot.await.context(failure)?,
            cluster,
            installed,
            warning,
        })
    }
}

impl Live {
    /// Says whose policies are used, and what could not be read.
    pub fn print_notes(&self) {
        if let Some(sentence) = &self.installed {
            output::note(&format!("note: {sentence}"));
        }
        for warning in self.warning.iter().chain(&self.snapshot.gaps) {
            output::note(&format!("warning: {warning}"));
        }
    }
}

/// Every namespace if that is allowed, since all pods take room, and Keelhold and its Leases may be anywhere.
async fn read_cluster(
    target: &SelectedCluster,
    depth: Depth,
) -> anyhow::Result<(Cluster, Option<Vec<Pod>>)> {
    let mut sources = Vec::from(Source::ALL);
    sources.push(Source::PolicyMaps);
    if depth != Depth::Rules {
        sources.extend([
            Source::PriorityClasses,
            Source::Leases,
            Source::Jobs,
            Source::ReplicationControllers,
        ]);
        sources.extend(Source::OFFERS);
        sources.extend(Source::FOR_EVICTIONS);
    }
    let reading = Reading {
        sources,
        essential: &Source::WORKLOADS,
        fallback: &target.selection.namespace,
    };
    let (mut cluster, mut pods) = (Cluster::default(), Vec::new());
    let keep_pod = |source, arrival: &Arrival| match arrival {
        _ if source != Source::Pods || depth != Depth::Audit => {}
        Arrival::Object(raw) => {
            let pod = raw.parse().ok();
            pods.extend(
                pod.filter(|pod: &Pod| target.selection.has_namespace(&pod.meta.namespace)),
            );
        }
        Arrival::StartOver => pods.clear(),
    };
    reading::from_api(&mut cluster, &target.api, &reading, keep_pod).await?;
    let has_pods = depth == Depth::Audit && cluster.why_unread(Source::Pods).is_none();
    Ok((cluster, has_pods.then_some(pods)))
}

/// Only an installation that the API server calls counts, since nobody but an admin can register one.
fn installed_setup(cluster: &Cluster) -> anyhow::Result<Option<Setup>> {
    let mut found = cluster.installations();
    found.retain(|one| one.validating.iter().flatten().next().is_some());
    match &found[..] {
        [only] => setup_of(only).map(Some),
        [] => match cluster
            .why_unread(Source::ValidatingWebhooks)
            .or(cluster.why_narrowed())
        {
            Some(why) => bail!("it is not known whether Keelhold is installed, since {why}"),
            None => Ok(None),
        },
        several => bail!(
            "Keelhold is installed more than once, in {}",
            listed(
                several
                    .iter()
                    .map(|one| one.workload.meta.namespace.as_str())
            )
        ),
    }
}

fn setup_of(installed: &Installed) -> anyhow::Result<Setup> {
    let (meta, options) = (&installed.workload.meta, installed.options.clone());
    let name = format!("{}/{}", meta.namespace, meta.name);
    if let Some(doubt) = installed.doubt {
        bail!(doubt);
    }
    if let Some(place) = &installed.unread_policies {
        bail!("the policies of the installed Keelhold {name}, in {place}, cannot be read");
    }
    let policies = PolicySet::load(&installed.policies, &options.packs).map_err(|errors| {
        anyhow!("the policies of the installed Keelhold {name} do not load: {errors}")
    })?;
    let names = |names: &[String]| match names {
        [] => "none".into(),
        names => names.join(", "),
    };
    let sentence = format!(
        "judging as the installed Keelhold {name} does ({} mode; {}; packs: {}; excluded namespaces: {})",
        options.mode.name(),
        counted(installed.policies.len(), "policy file"),
        names(&options.packs),
        names(&options.excluded_namespaces),
    );
    Ok(Setup {
        policies,
        options,
        sentence,
    })
}
