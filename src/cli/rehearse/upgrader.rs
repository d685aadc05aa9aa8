//! The flags that say who drains, and how.

use crate::model::Duration;
use crate::simulation::UpgraderChoice;
use clap::value_parser;

#[derive(clap::Args)]
pub struct DrainOptions {
    /// Who drains, such as kubectl, eks, gke-surge, aks or karpenter, or an Upgrader of your own in --policy.
    #[arg(long, value_name = "NAME")]
    upgrader: Option<String>,
    /// The time limit of one node's drain, such as 15m, in place of the upgrader's. 0s is none.
    #[arg(long, value_name = "DURATION")]
    drain_timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct UpgradeOptions {
    #[command(flatten)]
    drain: DrainOptions,
    /// How many new nodes each pool has ahead of its drains. Default: the upgrader's surge.
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(..=5000))]
    spare: Option<u16>,
    /// How many of a pool's nodes are drained together. Default: the upgrader's number.
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=5000))]
    at_once: Option<u16>,
    /// You drain by hand and wait for the moved pods after each node. The report gives the best order.
    #[arg(long, conflicts_with = "upgrader")]
    patient: bool,
}

impl From<DrainOptions> for UpgraderChoice {
    fn from(options: DrainOptions) -> Self {
        Self {
            name: options.upgrader,
            drain_timeout: options.drain_timeout,
            ..Self::default()
        }
    }
}

impl From<UpgradeOptions> for UpgraderChoice {
    fn from(options: UpgradeOptions) -> Self {
        Self {
            spare: options.spare.map(usize::from),
            at_once: options.at_once.map(u32::from),
            is_patient: options.patient,
            ..options.drain.into()
        }
    }
}
