//! The commands that the chart's hooks run.

use super::Status;
use super::connection::ConnectionOptions;
use super::logging::LogOptions;
use crate::cluster::{self, NewImage};
use crate::model::Duration;

/// Check that the API server reaches Keelhold.
#[derive(clap::Args)]
pub struct SelfTest {
    #[arg(long, default_value = "2m")]
    timeout: Duration,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(clap::Args)]
pub struct CleanUp {
    /// The namespace in which Keelhold was installed.
    #[arg(short, long)]
    namespace: String,
    /// The name that its Deployment had.
    #[arg(long, default_value = "keelhold")]
    name: String,
    /// The labels of the pods that have to stop first.
    #[arg(
        long,
        default_value = "app.kubernetes.io/name=keelhold,app.kubernetes.io/component=webhook"
    )]
    pods: String,
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    log: LogOptions,
}

/// Give Keelhold's pods the new image before the rest of an upgrade is applied.
#[derive(clap::Args)]
pub struct ReplacePods {
    /// The installation's name.
    #[arg(long)]
    name: String,
    #[command(flatten)]
    new: NewImage,
    #[arg(long, default_value = "4m")]
    timeout: Duration,
    #[command(flatten)]
    log: LogOptions,
}

pub async fn replace_pods(arguments: ReplacePods) -> anyhow::Result<Status> {
    let _log = arguments.log.start()?;
    let api = cluster::connect(None, None)?;
    let timeout = arguments.timeout.to_std();
    cluster::replace_pods(&api, &arguments.name, &arguments.new, timeout).await?;
    Ok(Status::Fine)
}

pub async fn self_test(arguments: SelfTest) -> anyhow::Result<Status> {
    let _log = arguments.log.start()?;
    let api = cluster::connect(None, None)?;
    cluster::self_test(&api, api.default_namespace(), arguments.timeout.to_std())
        .await
        .map(|()| Status::Fine)
}

pub async fn clean_up(arguments: CleanUp) -> anyhow::Result<Status> {
    let _log = arguments.log.start()?;
    let api = arguments.connection.connect()?;
    cluster::clean_up(&api, &arguments.namespace, &arguments.name, &arguments.pods).await?;
    Ok(Status::Fine)
}
