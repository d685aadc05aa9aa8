//! Decisions: from policies, a request or a namespace, and a view of the cluster, to findings and effects.
//!
//! Nothing here waits or writes. Admission, `check`, `audit` and the reconcilers differ only in the view that they pass.

mod acceptance;
mod budgets;
mod coverage;
mod deletion;
mod described;
mod eviction;
mod excuse;
mod explain;
mod finding;
mod follow;
mod gate;
mod handover;
pub mod installed;
mod judge;
mod leases;
mod lint;
mod mutate;
mod policy_edit;
mod record;
mod request;
mod resource;
pub mod restart;
mod survey;
mod unjudged;
mod validate;

pub use acceptance::Acceptance;
pub use budgets::{BudgetChange, InstallationId, plan_budgets};
pub use eviction::{
    DETACHMENT_RECORD, DetachedFate, DrainFate, Eviction, EvictionOutcome, Marker, Pace, PodChange,
    Wait, detached_fate, drain_fate, judges_evictions_of, longest_pacing, pace_of, starts_drain_of,
    stranded_advice, stranded_fate,
};
pub use explain::{Explanation, explain, relax_if_excluded};
pub use finding::{Finding, Identity, Verdict};
pub use follow::follow_patch;
pub use handover::{ReleasedFate, released_fate};
pub use leases::{
    Candidate, EndedPod, LeaseSearch, LeaseVerdict, ListedPod, NotFreed, PeerSearch, frees_lease,
    lease_search, lease_verdicts, peer_searches, standing_obstacle, would_free,
};
pub use lint::Lint;
pub use mutate::mutate;
pub use record::RecordWrite;
pub use request::{Envelope, Operation, Request};
pub use resource::is_rolling_out;
pub use survey::{
    Survey, budget_for_manifest, free_budget_name, observe, survey, survey_budget, survey_resource,
    survey_workload,
};
pub use unjudged::{mutate_without_judging, validate_without_judging};
pub use validate::validate;

use crate::model::{Drain, Duration, Meta, Name, ObjectRef, Workload, keys};
use crate::policy::PolicySet;
use crate::rules::RuleId;
use crate::store::View;
use std::sync::Arc;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// Deny, patch and create budgets.
    #[default]
    Enforce,
    /// Change nothing, and warn clients about what enforce would do.
    Warn,
    /// Change nothing, and only record what enforce would do.
    Audit,
}

impl Mode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How this installation is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub installation: InstallationId,
    pub mode: Mode,
    pub handover: bool,
    /// Evictions are judged, and a replacement may be started first.
    pub drains: bool,
    /// The Leases of pods that have ended are freed.
    pub lease_release: bool,
    pub packs: Vec<String>,
    /// Audited, but never judged at admission or changed.
    pub excluded_namespaces: Vec<String>,
    /// The image that this Keelhold runs from, to tell an upgrade from an edit.
    pub image: Option<String>,
    /// The user's policies cannot be read. Their exemptions are unknown, so nothing is enforced.
    pub lacks_policies: bool,
}

impl Options {
    pub fn excludes(&self, namespace: &str) -> bool {
        self.excluded_namespaces
            .iter()
            .any(|excluded| excluded == namespace)
    }
}

/// Everything that a decision depends on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policies: &'a PolicySet,
    pub options: &'a Options,
    pub view: &'a View<'a>,
}

impl Context<'_> {
    pub fn mode_in(&self, namespace: &str) -> Mode {
        match self.chosen_mode(namespace) {
            Mode::Enforce if self.options.lacks_policies => Mode::Warn,
            mode => mode,
        }
    }

    /// A namespace that cannot be read may have opted out, so nothing is enforced in it.
    fn chosen_mode(&self, namespace: &str) -> Mode {
        let (namespace, unknown) = self.view.noting_unknown(|| self.view.namespace(namespace));
        match (
            namespace
                .known()
                .and_then(|namespace| namespace.labels.get(keys::MODE)),
            self.options.mode,
        ) {
            (Some("enforce"), _) => Mode::Enforce,
            (Some("warn"), _) => Mode::Warn,
            (Some("audit"), _) => Mode::Audit,
            // A misspelt label was meant to loosen or tighten, and only one of those guesses is harmless.
            (Some(_), Mode::Enforce) => Mode::Warn,
            (None, Mode::Enforce) if unknown.is_some() => Mode::Warn,
            (_, mode) => mode,
        }
    }

    fn is_terminating(&self, namespace: &str) -> bool {
        self.view
            .namespace(namespace)
            .known()
            .is_some_and(Meta::is_terminating)
    }
}

/// The answer to one admission request.
#[derive(Debug, Default)]
pub struct Decision {
    pub mode: Mode,
    /// What enforce mode does. Other modes report the same findings.
    pub findings: Vec<Finding>,
    /// A refusal or a warning that is not about a rule.
    pub refusal: Option<String>,
    /// The refusal only proves that the API server reaches Keelhold.
    pub is_self_test: bool,
    /// The request passes because its object cannot be read.
    pub is_unreadable: bool,
    pub notices: Vec<String>,
    pub patch: Vec<json_patch::PatchOperation>,
    /// To be committed in order before answering, unless the request is a dry run.
    pub effects: Vec<Effect>,
    /// The answer in place of this one, if its `Effect::Detach` or `Effect::RecordDrain` cannot be committed.
    pub if_unwritten: Option<Box<Fallback>>,
    /// The gates that hold the request.
    pub shut_gates: Vec<Name>,
    /// `Some` if the request is an eviction, whose denial tells the client to ask again.
    pub eviction: Option<EvictionOutcome>,
    /// What an eviction that is held waits for.
    pub wait: Option<Wait>,
    /// The rules that would hold an eviction, had their time not run out.
    pub expired: Vec<RuleId>,
    /// The object that the user is looking at.
    pub object: Option<Arc<Identity>>,
}

#[derive(Debug)]
pub struct Fallback {
    /// How long a failure that may pass is borne, over all of a drainer's requests.
    pub after_failing_for: Duration,
    /// The same for a write that is only slow.
    pub after_waiting_for: Duration,
    pub decision: Decision,
}

impl Decision {
    pub fn is_denied(&self) -> bool {
        self.refusal.is_some() || (self.mode == Mode::Enforce && self.would_deny())
    }

    pub fn would_deny(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.verdict == Verdict::Deny)
    }

    /// The answer if time runs out before this decision is final and committed. `None` lets the request pass, but a
    /// gate has to hold an update that it has not recorded, and pacing an eviction.
    pub fn hold_if_unfinished(&self) -> Option<Self> {
        if self.mode != Mode::Enforce {
            return None;
        }
        let is_hold = |finding: &&Finding| {
            matches!(finding.rule, RuleId::Gate | RuleId::HastyDrain)
                && finding.verdict == Verdict::Deny
        };
        let holds_if_unwritten = self.effects.iter().filter_map(|effect| match effect {
            Effect::WriteRecord(write) => write.denial_if_unwritten.as_ref(),
            _ => None,
        });
        let hold = self
            .findings
            .iter()
            .chain(holds_if_unwritten)
            .find(is_hold)?;
        Some(Self {
            mode: self.mode,
            findings: vec![hold.clone()],
            shut_gates: self.shut_gates.clone(),
            eviction: self.eviction,
            object: self.object.clone(),
            ..Self::default()
        })
    }

    /// Amends the decision after one of its effects could not be committed. It may gain effects.
    pub fn effect_failed(&mut self, effect: &Effect) {
        match effect {
            Effect::WriteRecord(write) => {
                if let Some(denial) = &write.denial_if_unwritten {
                    if denial.rule == RuleId::HastyDrain {
                        self.eviction = Some(EvictionOutcome::Paced);
                    }
                    self.findings.push(denial.clone());
                }
            }
            // The handover fails open: the garbage collector goes ahead.
            Effect::Release { .. } => {
                self.findings.clear();
                self.refusal = None;
            }
            // Without the record, only a pacing hold has nothing to expire by.
            Effect::RecordDrain(_) if self.eviction != Some(EvictionOutcome::Paced) => {}
            Effect::Detach { .. } | Effect::RecordDrain(_) => {
                if let Some(fallback) = self.if_unwritten.take() {
                    *self = fallback.decision;
                }
            }
            Effect::RenewHold(_) | Effect::RenewDrain(_) | Effect::Remember { .. } => {}
        }
    }
}

#[derive(Debug)]
pub enum Effect {
    WriteRecord(Box<RecordWrite>),
    /// Stores what a drain is about to move. The decision is then made again, beside the drains that were stored first.
    RecordDrain(Box<Drain>),
    /// Notes on a drain's record what no answer has to wait for.
    RenewDrain(Box<Drain>),
    /// Frees a ReplicaSet from its deleted Deployment, by this merge patch.
    Release {
        replica_set: ObjectRef,
        patch: serde_json::Value,
    },
    /// Takes a pod from its ReplicaSet, which starts a replacement. The marker is written first.
    Detach {
        marker: Box<Marker>,
        change: PodChange,
    },
    /// Notes on a detached pod that its eviction is still wanted.
    RenewHold(PodChange),
    /// Without a cluster to watch, a delete is the only chance to remember a workload.
    Remember {
        workload: Box<Workload>,
        is_deleted: bool,
    },
}

/// Names an object on a kubectl command line.
fn kubectl_target(resource: &str, meta: &Meta) -> Name {
    let namespace = if meta.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", meta.namespace)
    };
    compact_str::format_compact!("{resource} {}{namespace}", meta.name)
}
