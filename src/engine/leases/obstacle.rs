//! Why Keelhold leaves a Lease to expire, and how that is said.

use super::{RULE, proof, start_time};
use crate::analysis::{Election, Program, Subject};
use crate::engine::{Context, Finding, Mode, Verdict};
use crate::model::{HolderForm, Kind, Workload};
use crate::rules::RuleId;
use std::cell::LazyCell;

/// Their advice is an election or a second pod, which a reader takes to end the pause.
const RULES_THAT_ADVISE_A_FOLLOWER: [RuleId; 3] = [
    RuleId::MissingLeaderElection,
    RuleId::SingleReplicaRecreate,
    RuleId::SingleReplica,
];

#[derive(Clone, Debug, PartialEq)]
pub enum NotFreed {
    NotEnabled,
    NamespaceExcluded,
    NotEnforced,
    RuleDoesNotFix,
    UnknownWorkload,
    /// The Lease is not one that Keelhold may write for this pod.
    OutOfReach,
    /// With its profile's reason.
    Program(String),
    /// The workload elects, and no Lease is its own.
    NoLease,
    HolderIsNotPod,
    NameRecurs,
    NameIsShared,
    StartTimeIsShared,
    StartTimeUnchecked,
}

impl NotFreed {
    /// A sentence that says why the pause stays, unless a setting of Keelhold's is the cause.
    pub fn sentence(&self) -> Option<String> {
        let why = match self {
            Self::NotEnabled
            | Self::NamespaceExcluded
            | Self::NotEnforced
            | Self::RuleDoesNotFix => {
                return None;
            }
            Self::UnknownWorkload => {
                "since the pod is no Deployment's, StatefulSet's or DaemonSet's"
            }
            Self::OutOfReach => "since it is one that Keelhold may not write for this workload",
            Self::Program(reason) => &format!("since {reason}"),
            Self::NoLease => "since it finds none for this election",
            Self::HolderIsNotPod => {
                "when its holder is not the pod's name, but a node's or another"
            }
            Self::NameRecurs => "since the pod's name can recur, as in a StatefulSet",
            Self::NameIsShared => "since another pod or a node may have the pod's name",
            Self::StartTimeIsShared => "when the start time in its holder fits more than one pod",
            Self::StartTimeUnchecked => "since it cannot check the start time in its holder",
        };
        Some(format!(
            "Keelhold cannot free the Lease {why}, so the pause at a change of leader stays"
        ))
    }

    /// The same for an Event, which must not name a Lease that is none of the workload's business.
    pub(super) fn sentence_for_event(&self) -> Option<String> {
        self.sentence().filter(|_| *self != Self::OutOfReach)
    }
}

/// Whether Keelhold's settings and policies let it free the Leases of this workload's pods.
pub fn frees_lease(context: Context, workload: &Workload) -> Result<(), NotFreed> {
    let namespace = &workload.meta.namespace;
    if !context.options.lease_release {
        return Err(NotFreed::NotEnabled);
    }
    if context.options.excludes(namespace) {
        return Err(NotFreed::NamespaceExcluded);
    }
    if !context.judge_of(workload).fixes(RULE) {
        return Err(NotFreed::RuleDoesNotFix);
    }
    if context.mode_in(namespace) != Mode::Enforce {
        return Err(NotFreed::NotEnforced);
    }
    Ok(())
}

/// What a workload's spec shows to be in the way of a proof, before any pod or Lease is seen.
pub fn standing_obstacle(context: Context, subject: &Subject) -> Option<NotFreed> {
    let programs = subject.programs.iter();
    programs
        .filter(|program| program.election != Election::NoSwitch && !program.gives_up_lease())
        .find_map(|program| obstacle_of(context, subject, program))
}

fn obstacle_of(context: Context, subject: &Subject, program: &Program) -> Option<NotFreed> {
    let workload = subject.workload;
    if let Some(why) = program.never_freed() {
        return Some(NotFreed::Program(why.into()));
    }
    if let Some(lease) = program.lease()
        && lease.namespace != workload.meta.namespace
        && (context.options.excludes(&lease.namespace) || !proof::is_searched_widely(workload))
    {
        return Some(NotFreed::OutOfReach);
    }
    match program.holder_form() {
        HolderForm::StartTime if !start_time::is_predictable(program) => {
            Some(NotFreed::StartTimeUnchecked)
        }
        HolderForm::StartTime => {
            (subject.most_replicas() > 1).then_some(NotFreed::StartTimeIsShared)
        }
        _ if workload.kind == Kind::StatefulSet => Some(NotFreed::NameRecurs),
        HolderForm::HostName if workload.pod.host_network || workload.pod.sets_hostname => {
            Some(NotFreed::HolderIsNotPod)
        }
        HolderForm::HostName | HolderForm::PodName => None,
    }
}

/// A warning for the client whose workload has just been given flags, if they cannot end its pause.
pub fn lasting_pause(context: Context, subject: &Subject) -> Option<String> {
    let sentence = standing_obstacle(context, subject)?.sentence()?;
    Some(format!("[{RULE}] {}: {sentence}", subject.workload))
}

/// Adds the same to the advice of a workload's findings.
pub fn note_lasting_pause(context: Context, subject: &Subject, findings: &mut [Finding]) {
    let sentence = LazyCell::new(|| standing_obstacle(context, subject)?.sentence());
    for finding in findings {
        if RULES_THAT_ADVISE_A_FOLLOWER.contains(&finding.rule)
            && finding.verdict != Verdict::Exempt
            && let Some(sentence) = &*sentence
        {
            finding.help += &format!(". {sentence}");
        }
    }
}
