//! Connects to a cluster, and chooses the policies to judge it by: those given, or else the installed Keelhold's.

use super::options::{ClusterOptions, PolicyOptions};
use super::serve;
use crate::cluster::{Api, Installed, Selection, Snapshot};
use crate::engine::Options;
use crate::model::{counted, listed};
use crate::policy::{LoadError, PolicySet};
use anyhow::{Context, anyhow, bail};
use clap::Parser;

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

/// A cluster, as read.
pub struct Live {
    pub snapshot: Snapshot,
    pub selection: Selection,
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

#[derive(Parser)]
struct ServeCommand {
    #[command(flatten)]
    arguments: serve::Arguments,
}

impl LiveOptions {
    pub async fn open(&self) -> anyhow::Result<Live> {
        let mut policies = self.policy.load()?;
        let mut options = self.policy.webhook();
        let (mut installed, mut warning) = (None, None);
        let target = self.cluster.connect()?;
        let is_given = !self.policy.paths.is_empty() || !self.policy.packs.is_empty();
        if !is_given && !self.ignore_installed {
            match installed_setup(&target.api)
                .await
                .with_context(|| target.failure())?
            {
                Ok(Some(setup)) => {
                    (policies, options) = (setup.policies, setup.options);
                    options.drains |= self.policy.drains;
                    installed = Some(setup.sentence);
                }
                Ok(None) => {}
                Err(why) => {
                    warning = Some(format!("judging by the built-in policy alone: {why:#}"))
                }
            }
        }
        Ok(Live {
            snapshot: target.snapshot(policies, options).await?,
            selection: target.selection,
            installed,
            warning,
        })
    }
}

/// The outer error is a cluster that cannot be reached, and the inner one an installation that cannot be used.
async fn installed_setup(api: &Api) -> anyhow::Result<anyhow::Result<Option<Setup>>> {
    let found = match Installed::find(api).await {
        Ok(found) => found,
        Err(error) if error.is_forbidden() => {
            return Ok(Err(anyhow!(
                "it is not known whether Keelhold is installed: {error}"
            )));
        }
        Err(error) => return Err(error.into()),
    };
    Ok(match &found[..] {
        [] => Ok(None),
        [only] => read_setup(api, only).await.map(Some),
        several => Err(anyhow!(
            "Keelhold is installed more than once, in {}",
            listed(several.iter().map(|one| one.namespace.as_str()))
        )),
    })
}

async fn read_setup(api: &Api, installed: &Installed) -> anyhow::Result<Setup> {
    let name = format!("{}/{}", installed.namespace, installed.name);
    let Ok(ServeCommand { arguments }) = ServeCommand::try_parse_from(&installed.arguments) else {
        bail!("the installed Keelhold {name} has arguments that this version does not know");
    };
    let files = match &arguments.cluster.policy_config_map {
        Some(config_map) => installed.policy_files(api, config_map).await,
        None => Ok(Vec::new()),
    };
    let files = files
        .with_context(|| format!("the policies of the installed Keelhold {name} cannot be read"))?;
    let installation = arguments.cluster.installation(&installed.namespace);
    let options = arguments.options(Some(&installation), true);
    let policies = PolicySet::load(&files, &options.packs).map_err(|errors| {
        anyhow!(
            "the policies of the installed Keelhold {name} do not load: {}",
            LoadError::join(&errors)
        )
    })?;
    let names = |names: &[String]| match names {
        [] => "none".into(),
        names => names.join(", "),
    };
    let sentence = format!(
        "judging as the installed Keelhold {name} does ({} mode; {}; packs: {}; excluded namespaces: {})",
        options.mode.name(),
        counted(files.len() as i64, "policy file"),
        names(&options.packs),
        names(&options.excluded_namespaces),
    );
    Ok(Setup {
        policies,
        options,
        sentence,
    })
}
