//! The rules. Each reports facts about an object; what is done about them is the engine's business.

mod blocking_disruption_budget;
mod delete_during_rollout;
mod delete_then_create;
mod election;
mod gate;
mod missing_disruption_budget;
mod missing_leader_election;
mod missing_lease_access;
mod missing_readiness_probe;
mod overlapping_disruption_budgets;
mod placement;
mod replicas_not_spread;
mod rollout_deadlock;
mod rollout_outage;
mod settings;
mod single_replica;
mod single_replica_recreate;
mod slow_rollout;
mod stuck_rollout;
mod subject;
mod underway;
mod unsafe_overlap;

pub use delete_during_rollout::{describe_hold, hold};
pub use election::{Election, Program};
pub use missing_disruption_budget::{budget_obstacle, budget_spec, wants_budget};
pub use missing_leader_election::lacks_lease_access;
pub use placement::room_without;
pub use rollout_deadlock::deadlock;
pub use rollout_outage::outage;
pub use settings::Settings;
pub use slow_rollout::least_duration;
pub use stuck_rollout::holdups;
pub use subject::{Coverage, Subject};
pub use underway::underway;

use std::borrow::Cow;

pub struct Rule {
    pub name: &'static str,
    pub summary: &'static str,
    /// Markdown: why it matters, and what to do.
    pub documentation: &'static str,
    /// The name, default and meaning of each setting.
    pub settings: &'static [(&'static str, &'static str, &'static str)],
    pub can_fix: bool,
    pub check: Check,
}

pub type WorkloadCheck = fn(&Subject, &Settings) -> Vec<Violation>;

#[derive(Clone, Copy)]
pub enum Check {
    Workload(WorkloadCheck),
    /// Reads status and pods, so it is never part of admission.
    Running(WorkloadCheck),
    Deletion(WorkloadCheck),
    Budget(fn(&Coverage) -> Vec<Violation>),
    /// Configured by `Gate` documents, not by an action.
    Gate,
}

#[derive(Clone, Debug, Default)]
pub struct Violation {
    pub path: String,
    pub message: String,
    pub help: String,
    pub remedy: Remedy,
    /// An exemption may be the only safe way out, so the help offers one even in a warning.
    pub offers_exemption: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Remedy {
    #[default]
    None,
    Fix(Fix),
    /// The rule has a fix, but it is not safe here.
    Unsafe {
        why: String,
        may_deny: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    /// `container` indexes the pod's summarized containers.
    InjectFlag {
        container: usize,
        flag: String,
    },
    CreateBudget,
    HandOver,
}

impl Violation {
    pub fn new(path: impl Into<String>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), help: help.into(), ..Self::default() }
    }

    fn offering_exemption(self) -> Self {
        Self { offers_exemption: true, ..self }
    }
}

macro_rules! registry {
    ($($id:ident => $module:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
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
    RolloutOutage => rollout_outage,
    RolloutDeadlock => rollout_deadlock,
    UnsafeOverlap => unsafe_overlap,
    MissingLeaseAccess => missing_lease_access,
    BlockingDisruptionBudget => blocking_disruption_budget,
    OverlappingDisruptionBudgets => overlapping_disruption_budgets,
    SlowRollout => slow_rollout,
    DeleteThenCreate => delete_then_create,
    StuckRollout => stuck_rollout,
    SingleReplica => single_replica,
    MissingReadinessProbe => missing_readiness_probe,
    ReplicasNotSpread => replicas_not_spread,
    Gate => gate,
}

impl RuleId {
    pub fn name(self) -> &'static str {
        self.rule().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

/// Read as a string, because the path of an error is lost under a map key that is an enum.
impl<'de> serde::Deserialize<'de> for RuleId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: std::sync::LazyLock<Vec<&str>> =
            std::sync::LazyLock::new(|| RuleId::ALL.iter().map(|rule| rule.name()).collect());
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name).ok_or_else(|| serde::de::Error::unknown_variant(&name, &NAMES))
    }
}

impl std::fmt::Display for RuleId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// "a", "a and b", or "a, b, c and 2 more".
pub fn listed<'a, T: Into<Cow<'a, str>>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<Cow<str>> = items.into_iter().map(Into::into).collect();
    if items.len() > 4 {
        let more = format!("{} more", items.len() - 3);
        items.truncate(3);
        items.push(more.into());
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
