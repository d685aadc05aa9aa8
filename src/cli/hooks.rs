//! The commands that the chart's hooks run.

use super::Status;
use super::logging::LogOptions;
use super::options::PolicyOptions;
use crate::cluster::{self, Api};
use crate::model::Duration;

/// Check that the API server reaches Keelhold.
#[derive(clap::Args)]
pub struct SelfTest {
    #[arg(long, default_value = "2m")]
    timeout: Duration,
    #[command(flatten)]
    log: LogOptions,
}

/// Remove the budgets, reports and records that Keelhold made.
#[derive(clap::Args)]
pub struct CleanUp {
    /// The labels of the pods that have to stop first.
    #[arg(long)]
    pods: String,
    /// The installation's name.
    #[arg(long)]
    name: String,
    #[command(flatten)]
    log: LogOptions,
}

/// Check that this version can load the policies.
#[derive(clap::Args)]
pub struct LoadPolicies {
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn load_policies(arguments: &LoadPolicies) -> anyhow::Result<Status> {
    arguments.policy.load().map(|_| Status::Fine)
}

pub async fn self_test(arguments: SelfTest) -> anyhow::Result<Status> {
    arguments.log.start()?;
    let api = Api::new(cluster::connect(None, None)?.client);
    cluster::self_test(&api, api.default_namespace(), arguments.timeout.to_std())
        .await
        .map(|()| Status::Fine)
}

pub async fn clean_up(arguments: CleanUp) -> anyhow::Result<Status> {
    arguments.log.start()?;
    let api = Api::new(cluster::connect(None, None)?.client);
    cluster::clean_up(
        &api,
        api.default_namespace(),
        &arguments.name,
        &arguments.pods,
    )
    .await
    .map(|()| Status::Fine)
}
