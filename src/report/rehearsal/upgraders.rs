//! The words for upgraders: which was taken and why, and what it does about a pod that it cannot have.

use crate::model::{Name, counted, listed};
use crate::policy::upgrader::{AtLimit, Awaited, NodeFate, Objection, PodRemoval, Retry, Sign};
use crate::simulation::cause::{Failure, Halt, Impatience};
use crate::simulation::{Pool, Recognition, Rehearsal};
use itertools::Itertools;
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt::{self, Display, Formatter};

/// More pools than this are left to the JSON output.
const MOST_POOLS: usize = 5;

/// The lines that follow the verdict.
pub fn opening(rehearsal: &Rehearsal) -> Vec<String> {
    let pools = rehearsal
        .upgrade
        .as_ref()
        .map_or(&[][..], |plan| &plan.upgraders);
    let mut lines = Vec::new();
    for pool in pools.iter().take(MOST_POOLS) {
        let nodes = counted(pool.nodes.len(), "node");
        let subject = match &pool.name {
            Some(name) => format!("Upgrader of pool {name} ({nodes})"),
            None if pools.len() > 1 => format!("Upgrader of {nodes}"),
            None => "Upgrader".into(),
        };
        lines.push(format!(
            "{subject}: {}, {}.",
            pool.upgrader.name, pool.recognition
        ));
        lines.push(format!("{}{}.", pool.habits(), pool.source_of_settings()));
    }
    if pools.len() > MOST_POOLS {
        let more = &pools[MOST_POOLS..];
        let names = listed(more.iter().map(|pool| pool.upgrader.name.as_str()).unique());
        lines.push(format!(
            "{} with {names} (see -o json).",
            counted(more.len(), "more pool")
        ));
    }
    lines
}

impl Pool {
    fn habits(&self) -> String {
        let upgrader = &self.upgrader;
        let fate = match upgrader.nodes {
            NodeFate::Kept => "upgrades",
            NodeFate::Reimaged => "reimages",
            NodeFate::Replaced => "replaces",
        };
        let mut first = format!("It {fate} {} at a time", counted(self.at_once, "node"));
        if self.surge > 0 {
            first += &format!(" with {} to spare", self.surge);
        }
        let waiting = match (upgrader.removes_pods, upgrader.waits_for) {
            (PodRemoval::Never, _) => return format!("{first}, and does not drain"),
            (PodRemoval::Delete, _) => "asks no budget",
            (_, Awaited::Nothing) => "waits for no moved pod",
            (_, Awaited::CriticalPods) => "waits only for system-critical pods",
            (_, Awaited::AllPods) => "waits for the moved pods",
        };
        let ending = match (upgrader.gives_up_after, upgrader.then) {
            _ if upgrader.asks_again == Retry::Never => "fails at the first refusal".into(),
            (None, _) => "has no time limit".into(),
            (Some(limit), AtLimit::Fail) => format!("fails after {limit}"),
            (Some(limit), AtLimit::Force) => format!("forces after {limit}"),
        };
        format!("{first}, {waiting}, and {ending}")
    }

    fn source_of_settings(&self) -> String {
        let sources = listed(self.settings_from.iter().map(ToString::to_string));
        let read = (!sources.is_empty()).then(|| format!("read from {sources}"));
        let unread = self
            .unread
            .iter()
            .map(|why| format!("defaults, since {why}"));
        match read.into_iter().chain(unread).join("; ") {
            remarks if remarks.is_empty() => remarks,
            remarks => format!(" ({remarks})"),
        }
    }
}

impl Serialize for Pool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = serializer.serialize_map(None)?;
        json.serialize_entry("name", &self.upgrader.name)?;
        json.serialize_entry("pool", &self.name)?;
        json.serialize_entry("nodes", &self.nodes.len())?;
        json.serialize_entry("why", &self.recognition.to_string())?;
        json.serialize_entry("settings", &(self.habits() + &self.source_of_settings()))?;
        json.serialize_entry("atOnce", &self.at_once)?;
        json.serialize_entry("spare", &self.surge)?;
        let limit = self.upgrader.gives_up_after;
        json.serialize_entry(
            "drainTimeoutSeconds",
            &limit.map(|limit| limit.as_seconds()),
        )?;
        json.serialize_entry("forces", &self.upgrader.forces_after().is_some())?;
        json.end()
    }
}

impl Display for Recognition {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Chosen => f.write_str("as --upgrader says"),
            Self::Patient => f.write_str("by hand, as --patient says"),
            Self::Sign(Sign::Label(mark)) => write!(f, "since the nodes have the label {mark}"),
            Self::Sign(Sign::Annotation(mark)) => {
                write!(f, "since the nodes have the annotation {mark}")
            }
            Self::Sign(Sign::OsImage(pattern)) => write!(f, "since the nodes run {pattern}"),
            Self::Settings(object) => write!(f, "since {object} selects the nodes"),
            Self::NoSign => f.write_str(
                "in a loop, since the nodes show no sign of another; --upgrader names one",
            ),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self {
            upgrader, block, ..
        } = self;
        match self.impatience {
            Impatience::AnyRefusal => write!(f, "{block}; {upgrader} fails at the first refusal"),
            Impatience::Error => write!(f, "{block}; {upgrader} fails at any refusal but a 429"),
            Impatience::Limit(limit) => write!(f, "{block}; {upgrader} gives up after {limit}"),
        }
    }
}

impl Failure {
    /// For an upgrader that forces.
    pub(super) fn forcing(&self, pod: &str) -> String {
        let after = match self.impatience {
            Impatience::Limit(limit) => format!(" after {limit}"),
            Impatience::AnyRefusal | Impatience::Error => String::new(),
        };
        format!("{} forces out {pod}{after}: {}", self.upgrader, self.block)
    }
}

impl Display for Halt {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NoNodeAllowed { upgrader, .. } => write!(
                f,
                "it lets {upgrader} take no node, so the upgrade never begins"
            ),
            Self::Unavailable { upgrader, nodes } => write!(
                f,
                "{upgrader} counts {} as unavailable and may take no more, so the upgrade does not go on",
                listed(nodes.iter().map(Name::as_str))
            ),
            Self::Annotated {
                upgrader,
                annotation,
            } => {
                write!(
                    f,
                    "{upgrader} never begins on it, since it has the annotation {annotation}"
                )
            }
        }
    }
}

impl Halt {
    pub(super) fn help(&self) -> String {
        match self {
            Self::NoNodeAllowed { help, .. } => help
                .clone()
                .unwrap_or_else(|| "Let it take one node at a time".into()),
            Self::Unavailable { upgrader, .. } => {
                format!(
                    "Unless {upgrader} is at work on it, bring it back Ready and uncordoned, or delete it"
                )
            }
            Self::Annotated { annotation, .. } => format!(
                "Remove the annotation {} when the node may go",
                annotation.key()
            ),
        }
    }
}

/// What the pod is or has, and what to do about that.
pub fn objection(objection: &Objection) -> (String, String) {
    match objection {
        Objection::PodAnnotation(mark)
        | Objection::NodeAnnotation(mark)
        | Objection::UnlessPodAnnotation(mark) => (
            format!("has the annotation {mark}"),
            format!(
                "Remove the annotation {} from the pod when it may go, or delete the pod then",
                mark.key()
            ),
        ),
        Objection::PodLabels(selector) => (
            format!("has the labels {}", selector.to_query()),
            "Move the pod by hand when it may go".into(),
        ),
        Objection::BarePod => (
            "has no controller".into(),
            "Run it from a Deployment or a Job".into(),
        ),
        Objection::UnplaceablePod => (
            "selects no other node".into(),
            "Have it select by a label that the pool gives its new nodes".into(),
        ),
        Objection::EmptyDir => (
            "has an emptyDir volume".into(),
            "If the volume's data may be lost, tell the upgrader so".into(),
        ),
        Objection::UnbudgetedSystemPod => (
            "is in kube-system and has no budget".into(),
            "Add a PodDisruptionBudget of maxUnavailable 1".into(),
        ),
        Objection::ClosedBudget => (
            "its budget keeps".into(),
            "Let its budget spare one pod".into(),
        ),
    }
}
