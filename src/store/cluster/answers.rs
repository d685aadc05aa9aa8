//! What the API server answered to dry runs: of the pods that controllers would make next, and of an apply.

use super::{Cluster, PodRecord};
use crate::model::{self, Name, Node, Owner, Placement, PodTemplate, counted};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

/// A report names no more reasons than this for what was not asked.
const MOST_REASONS: usize = 3;

/// The controller of some pods: a ReplicaSet, and not its Deployment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MakerKey {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

/// The answer to one dry run.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply<T> {
    /// With the object as it would be stored, unless the answer does not show that.
    Admitted(Option<T>),
    Refused(Refusal),
    /// Why there is no answer.
    Unasked(String),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    /// Who refuses, such as a policy by its name.
    pub by: String,
    /// As much of the reason as cannot hold a value.
    pub reason: String,
    /// The reason in the server's words. They can quote any value, so no snapshot has them.
    #[serde(skip)]
    pub words: String,
    pub help: String,
    /// It does not depend on who asks.
    pub is_certain: bool,
}

/// How a snapshot holds an answer. Its name is `KIND/NAME`, of the pods' controller.
#[derive(Deserialize, Serialize)]
pub struct SavedAnswer {
    pub answer: Reply<Value>,
}

/// Of an admitted pod, only what decides where it fits.
pub type PodAnswer = Reply<Arc<Placement>>;

/// An object as a dry run came back.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub object: Value,
    /// It has lost the fields that the manifest no longer has, so it is just what the real apply would store.
    pub is_whole: bool,
}

/// About one object of an apply. Both are `None` where nothing was asked.
#[derive(Default)]
pub struct Answers {
    pub object: Option<Reply<Admitted>>,
    /// For a workload: about a pod of its new template.
    pub pod: Option<PodAnswer>,
}

impl MakerKey {
    pub const SAVED_KIND: &str = "DryRunAnswer";

    /// `None` for a pod that no controller makes again.
    pub fn of(namespace: &str, controller: Option<&Owner>) -> Option<Self> {
        let owner = controller.filter(|owner| owner.kind != "Node")?;
        Some(Self {
            namespace: namespace.into(),
            // Other projects have kinds of the same names.
            kind: match owner.is_custom_resource() {
                true => format!("{}.{}", owner.kind, owner.group()).into(),
                false => owner.kind.clone(),
            },
            name: owner.name.clone(),
        })
    }

    pub fn saved_name(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    pub(super) fn from_saved(namespace: Name, name: &str) -> Self {
        let (kind, name) = name.split_once('/').unwrap_or(("", name));
        Self {
            namespace,
            kind: kind.into(),
            name: name.into(),
        }
    }
}

impl<T> Reply<T> {
    /// An object that cannot be converted is still admitted.
    pub fn convert<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Reply<U> {
        match self {
            Self::Admitted(object) => Reply::Admitted(object.and_then(convert)),
            Self::Refused(refusal) => Reply::Refused(refusal),
            Self::Unasked(why) => Reply::Unasked(why),
        }
    }

    pub fn why_unasked(&self) -> Option<&str> {
        match self {
            Self::Unasked(why) => Some(why),
            _ => None,
        }
    }
}

impl Reply<Value> {
    pub fn summarize(self) -> PodAnswer {
        self.convert(|pod| {
            Some(
                model::parse::<PodTemplate>(&pod.to_string())
                    .ok()?
                    .placement,
            )
        })
    }
}

impl Refusal {
    pub const SERVER: &str = "the API server";

    pub fn is_by_the_server(&self) -> bool {
        self.by == Self::SERVER
    }

    /// `what` is such as "its new pod".
    pub fn cause(&self, what: &str) -> String {
        let mut reasons = [&self.words, &self.reason].into_iter();
        let reason = reasons.find(|reason| !reason.is_empty());
        let reason = reason.map_or(String::new(), |reason| format!(": {reason}"));
        format!("{} refuses {what} in a dry run{reason}", self.by)
    }
}

/// What a rehearsal takes for granted about admission.
#[derive(Default)]
pub struct Asked<'a> {
    answered: usize,
    /// By the reason: what was not asked about.
    unasked: BTreeMap<&'a str, BTreeSet<String>>,
}

impl<'a> Asked<'a> {
    pub const NOTHING: &'static str = "admission policies and other webhooks let everything in as it is, since the API server was not asked";

    pub fn count(&mut self, what: impl FnOnce() -> String, why_unasked: Option<&'a str>) {
        match why_unasked {
            Some(why) => drop(self.unasked.entry(why).or_default().insert(what())),
            None => self.answered += 1,
        }
    }

    pub fn assumptions(&self) -> Vec<String> {
        let same = "admission treats controllers and other users as it did these dry runs";
        let same = (self.answered > 0).then(|| same.to_string());
        let mut reasons = Vec::from_iter(&self.unasked);
        reasons.sort_by_key(|(_, objects)| std::cmp::Reverse(objects.len()));
        let parts = reasons
            .iter()
            .take(MOST_REASONS)
            .filter_map(|(why, objects)| {
                let first = objects.first()?;
                Some(match objects.len() - 1 {
                    0 => format!("{first} ({why})"),
                    more => format!("{first} and {more} more ({why})"),
                })
            });
        let mut parts: Vec<String> = parts.collect();
        let rest = reasons.iter().skip(MOST_REASONS);
        let rest: usize = rest.map(|(_, objects)| objects.len()).sum();
        parts.extend((rest > 0).then(|| counted(rest, "other")));
        let unasked = (!parts.is_empty()).then(|| {
            let parts = parts.join("; ");
            format!("admission lets in what the API server was not asked about: {parts}")
        });
        unasked.into_iter().chain(same).collect()
    }
}

impl Cluster {
    /// The answer for the pod that would replace this one.
    pub fn answer_for(&self, pod: &PodRecord) -> Option<&PodAnswer> {
        let answer = self
            .answers
            .get(&MakerKey::of(&pod.namespace, pod.owner.as_ref())?)?;
        answer.why_unasked().is_none().then_some(answer)
    }

    /// The controllers of the pods on these nodes.
    pub fn makers_on(&self, is_touched: impl Fn(&Node) -> bool) -> BTreeSet<MakerKey> {
        let nodes = self.inventory.nodes().filter(|node| is_touched(node));
        let nodes: HashSet<&Name> = nodes.map(|node| &node.name).collect();
        let pods = self.pods.values();
        let touched = pods.filter(|pod| !pod.is_finished && nodes.contains(&pod.node));
        touched
            .filter_map(|pod| MakerKey::of(&pod.namespace, pod.owner.as_ref()))
            .collect()
    }

    /// What is taken for granted about the next pods of these controllers.
    pub fn assumptions_about(&self, makers: &BTreeSet<MakerKey>) -> Vec<String> {
        if self.answers.is_empty() && !makers.is_empty() {
            return vec![Asked::NOTHING.into()];
        }
        let mut asked = Asked::default();
        for maker in makers {
            let answer = self.answers.get(maker);
            let why = answer.map_or(Some("the snapshot has no answer"), Reply::why_unasked);
            let MakerKey {
                kind,
                namespace,
                name,
            } = maker;
            asked.count(|| format!("the pods of {kind} {namespace}/{name}"), why);
        }
        asked.assumptions()
    }
}
