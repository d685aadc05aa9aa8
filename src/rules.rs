//! The rules. Each reports facts about an object; what is done about them is the engine's business.

mod abandoned_lease;
mod advice;
mod blocking_disruption_budget;
mod controller_down;
mod controller_takedown;
mod delete_during_rollout;
mod delete_then_create;
pub mod eviction_gap;
mod example;
mod fragile_webhook;
mod gate;
pub mod hasty_drain;
mod missing_disruption_budget;
mod missing_leader_election;
mod missing_lease_access;
mod missing_readiness_probe;
mod missing_shutdown_delay;
mod overlapping_disruption_budgets;
mod replicas_not_spread;
mod rollout_breaks_mounts;
mod rollout_deadlock;
mod rollout_outage;
mod settings;
mod single_replica;
mod single_replica_recreate;
mod slow_rollout;
mod stuck_rollout;
mod tolerates_cordon;
mod unsafe_overlap;
mod unused_disruption_budget;
mod version_in_claim_template;
mod version_in_selector;
mod webhook_lockout;

pub use controller_takedown::scale_to_zero;
pub use delete_during_rollout::{HOLD_EXPIRES_AFTER, describe_hold, hold};
pub use delete_then_create::HANDOVER_EXPIRES_AFTER;
pub use missing_disruption_budget::{
    BUDGET_EXPIRES_AFTER, budget_obstacle, budget_spec, wants_budget,
};
pub use missing_leader_election::{lacks_lease_access, operator_against_flags};
pub use rollout_deadlock::deadlock;
pub use rollout_outage::outage;
pub use settings::{AnySetting, Setting, Settings};
pub use slow_rollout::least_duration;
pub use stuck_rollout::holdups;

use crate::analysis::{Coverage, Subject};
use example::Example;
use strum::VariantNames;

pub struct Rule {
    pub summary: &'static str,
    /// Markdown. The first paragraph says why it matters, and stands without the rest in docs/rules.md.
    pub documentation: &'static str,
    /// The usual way out, for docs/rules.md.
    pub what_to_do: &'static str,
    pub example: Example,
    pub settings: &'static [&'static dyn AnySetting],
    pub check: Check,
}

#[derive(Clone, Copy)]
pub enum Check {
    Workload(fn(&Subject, &Settings) -> Vec<Violation>),
    /// Reads status and pods, so it is never part of admission.
    Running(fn(&Subject, &Settings) -> Option<Violation>),
    Deletion(fn(&Subject, &Settings) -> Option<Violation>),
    Budget(fn(&Coverage) -> Option<Violation>),
    /// Judged at each eviction, from the live state of the pod and its node.
    Eviction,
    /// Judged when a pod has ended, from the Leases that name it.
    EndedPod,
    /// Configured by `Gate` documents, not by an action.
    Gate,
}

impl Check {
    /// It reads only a workload's spec.
    pub fn is_of_spec(self) -> bool {
        matches!(self, Self::Workload(_))
    }

    /// Nothing, for a rule that is not about a workload.
    pub fn violations(self, subject: &Subject, settings: &Settings) -> Vec<Violation> {
        match self {
            Self::Workload(check) => check(subject, settings),
            Self::Running(check) | Self::Deletion(check) => {
                Vec::from_iter(check(subject, settings))
            }
            Self::Budget(_) | Self::Eviction | Self::EndedPod | Self::Gate => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Violation {
    pub path: String,
    pub message: String,
    pub help: String,
    /// The help ends in a command to paste, so no full stop may follow it.
    pub ends_in_command: bool,
    pub remedy: Remedy,
    /// What could not be checked about the fix.
    pub caveat: Option<&'static str>,
    /// An exemption may be the only safe way out, so the help offers one even in a warning.
    pub offers_exemption: bool,
    /// A mild case of the rule, which is only audited, whatever the action.
    pub is_minor: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Remedy {
    #[default]
    None,
    Fix(Fix),
    /// The rule has a fix, which is not safe here for this reason. A policy may deny the workload instead.
    Unsafe(String),
    /// The same, but the reason is no ground for a denial.
    Withheld(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    /// `container` indexes the pod's summarized containers.
    InjectFlag {
        container: usize,
        flag: String,
        /// What the profile says goes in with it.
        extra_flags: Vec<String>,
    },
    CreateBudget,
    HandOver,
}

impl Violation {
    pub fn new(
        path: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
            help: help.into(),
            ..Self::default()
        }
    }

    fn offering_exemption(self) -> Self {
        Self {
            offers_exemption: true,
            ..self
        }
    }
}

macro_rules! registry {
    ($($id:ident => $module:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum RuleId { $($id,)* }

        impl RuleId {
            pub const ALL: &[Self] = &[$(Self::$id,)*];

            pub fn rule(self) -> &'static Rule {
                match self { $(Self::$id => &$module::RULE,)* }
            }
        }
    };
}

registry! {
    SingleReplicaRecreate => single_replica_recreate,
    MissingLeaderElection => missing_leader_election,
    MissingDisruptionBudget => missing_disruption_budget,
    DeleteDuringRollout => delete_during_rollout,
    AbandonedLease => abandoned_lease,
    EvictionGap => eviction_gap,
    HastyDrain => hasty_drain,
    RolloutOutage => rollout_outage,
    RolloutDeadlock => rollout_deadlock,
    UnsafeOverlap => unsafe_overlap,
    MissingLeaseAccess => missing_lease_access,
    BlockingDisruptionBudget => blocking_disruption_budget,
    OverlappingDisruptionBudgets => overlapping_disruption_budgets,
    SlowRollout => slow_rollout,
    DeleteThenCreate => delete_then_create,
    ControllerTakedown => controller_takedown,
    StuckRollout => stuck_rollout,
    SingleReplica => single_replica,
    MissingReadinessProbe => missing_readiness_probe,
    ReplicasNotSpread => replicas_not_spread,
    WebhookLockout => webhook_lockout,
    FragileWebhook => fragile_webhook,
    ToleratesCordon => tolerates_cordon,
    VersionInSelector => version_in_selector,
    VersionInClaimTemplate => version_in_claim_template,
    UnusedDisruptionBudget => unused_disruption_budget,
    RolloutBreaksMounts => rollout_breaks_mounts,
    MissingShutdownDelay => missing_shutdown_delay,
    ControllerDown => controller_down,
    Gate => gate,
}

impl RuleId {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the engine has a fix for it.
    pub fn can_fix(self) -> bool {
        matches!(
            self,
            Self::MissingLeaderElection
                | Self::MissingDisruptionBudget
                | Self::DeleteThenCreate
                | Self::AbandonedLease
                | Self::EvictionGap
                | Self::HastyDrain
        )
    }

    pub fn from_name(name: &str) -> Option<Self> {
        name.parse().ok()
    }
}

/// Read as a string, because the path of an error is lost under a map key that is an enum.
impl<'de> serde::Deserialize<'de> for RuleId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name)
            .ok_or_else(|| serde::de::Error::unknown_variant(&name, Self::VARIANTS))
    }
}
