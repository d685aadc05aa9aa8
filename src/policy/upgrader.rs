//! The `Upgrader` kind: how a program that upgrades nodes orders them, drains them, waits and gives up.

mod mark;
mod settings;

pub use mark::Mark;
pub use settings::Settings;

use super::fault::Faults;
use crate::model::{Amount, Duration, Glob, Labels, Name, Node, PodTemplate, Selector};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::LazyLock;

/// A program that upgrades nodes. Each default is what a loop over `kubectl drain` does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Upgrader {
    #[serde(skip)]
    pub name: Name,
    /// What a report calls it. Default: its name.
    title: Option<String>,
    /// Any one of these shows that it upgrades a node.
    pub signs: Vec<Sign>,
    /// Of several whose signs a node has, the highest is taken. The built-in ones are below 0.
    pub precedence: i32,
    /// The label or annotation whose value names a node's pool.
    pub pool_key: Option<String>,
    /// Where in the cluster its own settings are. Later entries override earlier ones.
    pub settings: Vec<Settings>,

    /// The keys of the taints by which it closes the node that it drains.
    pub taints: Vec<Glob>,
    /// The users that it asks for evictions as.
    pub users: Vec<Glob>,

    /// How many of a pool's nodes it drains together. A percentage is at least one.
    pub at_once: Amount,
    /// A percentage is rounded up, not down.
    pub rounds_up: bool,
    /// Nodes in these states count among those, so that as many of them stop it.
    pub used_up_by: Vec<NodeTrouble>,
    /// It finishes one zone before it begins the next.
    pub zone_by_zone: bool,
    /// What it does to all of a pool's old nodes before the first drain.
    pub closes_first: Closing,
    /// What becomes of a drained node.
    pub nodes: NodeFate,
    /// How many new nodes it has running ahead of its drains. Default: `atOnce` if nodes are replaced, else none.
    pub surge: Option<Amount>,
    /// The same for each zone, if that is more.
    pub surge_per_zone: u32,
    /// The least time that a node takes to start or restart.
    pub node_takes: Duration,
    /// How long it waits after each node.
    pub pause: Duration,
    /// The pods that must be Ready before it goes on.
    pub waits_for: Awaited,

    /// It does not begin on a node that has one of these.
    pub passes_over: Vec<Objection>,
    /// It upgrades nodes in these states without a drain.
    pub skips_drain_of: Vec<NodeTrouble>,
    /// How it takes pods off a node.
    pub removes_pods: PodRemoval,
    /// The pods that it leaves to end with the node, besides DaemonSets' and static ones.
    pub leaves: Vec<LeftPods>,
    /// System-critical pods go only when the others are gone.
    pub critical_last: bool,
    /// It drains until the node is empty, and so also the pods that arrive meanwhile.
    pub lists_again: bool,
    /// After which answers it asks for an eviction again.
    pub asks_again: Retry,
    /// How often it does.
    pub asks_every: Duration,
    /// It waits until the pods that it has evicted are gone.
    pub waits_until_gone: bool,
    /// It cuts a longer grace period to this.
    pub longest_grace: Option<Duration>,
    /// Its time limit for one node's drain. Default: none.
    pub gives_up_after: Option<Duration>,
    /// What it does at that limit.
    pub then: AtLimit,
    /// That limit covers only the evictions, and not the time that pods take to end.
    pub limits_only_evictions: bool,
    /// How long it asks before it pauses for a minute or more. Keelhold keeps a replacement through the pauses.
    pub attempt_lasts: Option<Duration>,
    /// The longest that Keelhold holds one of its drains. Default: three quarters of its limit, or 225s without one.
    pub longest_hold: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Sign {
    /// The node has this label.
    Label(Mark),
    /// The node has this annotation.
    Annotation(Mark),
    /// The node's `status.nodeInfo.osImage` matches this.
    OsImage(Glob),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum NodeTrouble {
    NotReady,
    Cordoned,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Closing {
    None,
    /// A `PreferNoSchedule` taint.
    Soft,
    Cordon,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum NodeFate {
    /// It restarts, with its disks.
    Kept,
    /// It keeps its name, and loses what is on its disks.
    Reimaged,
    /// A new node takes its place.
    Replaced,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Awaited {
    Nothing,
    CriticalPods,
    AllPods,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Objection {
    /// A pod whose eviction its budget would refuse, or that two budgets cover.
    ClosedBudget,
    BarePod,
    EmptyDir,
    /// A pod in `kube-system` that no budget covers.
    UnbudgetedSystemPod,
    /// A pod that selects no other node, not even a new one like its own.
    UnplaceablePod,
    /// The node has this annotation.
    NodeAnnotation(Mark),
    /// A pod has this annotation.
    PodAnnotation(Mark),
    /// A pod has these labels.
    PodLabels(Selector),
    /// No objection counts for a pod with this annotation.
    UnlessPodAnnotation(Mark),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum PodRemoval {
    Evict,
    /// No budget and no webhook on evictions is asked.
    Delete,
    /// They all end with the node.
    Never,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum LeftPods {
    BarePods,
    /// Those that tolerate its taint.
    ToleratingPods,
    /// Those on a node that is not Ready. They are evicted, and not waited for.
    LostPods,
    /// Those that are still there long after their grace period.
    OverduePods,
    Labelled(Selector),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Retry {
    Never,
    /// Any other refusal fails the drain.
    After429,
    Always,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum AtLimit {
    Fail,
    /// It ends the pods that are left, whatever their budgets say.
    Force,
}

impl Default for Upgrader {
    fn default() -> Self {
        Self {
            name: Name::default(),
            title: None,
            signs: Vec::new(),
            precedence: 0,
            pool_key: None,
            settings: Vec::new(),
            taints: Vec::new(),
            users: Vec::new(),
            at_once: Amount::Count(1),
            rounds_up: false,
            used_up_by: Vec::new(),
            zone_by_zone: false,
            closes_first: Closing::None,
            nodes: NodeFate::Kept,
            surge: None,
            surge_per_zone: 0,
            node_takes: Duration::default(),
            pause: Duration::default(),
            waits_for: Awaited::Nothing,
            passes_over: Vec::new(),
            skips_drain_of: Vec::new(),
            removes_pods: PodRemoval::Evict,
            leaves: Vec::new(),
            critical_last: false,
            lists_again: false,
            asks_again: Retry::After429,
            asks_every: Duration::seconds(5),
            waits_until_gone: true,
            longest_grace: None,
            gives_up_after: None,
            then: AtLimit::Fail,
            limits_only_evictions: false,
            attempt_lasts: None,
            longest_hold: None,
        }
    }
}

impl super::PolicySet {
    /// The one that is taken where there is no sign of another.
    pub fn plain_upgrader(&self) -> &Upgrader {
        static DEFAULTS: LazyLock<Upgrader> = LazyLock::new(Upgrader::default);
        self.upgraders.get("kubectl").unwrap_or(&DEFAULTS)
    }
}

impl Upgrader {
    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.name)
    }

    pub fn sign_on(&self, node: &Node) -> Option<&Sign> {
        self.signs.iter().find(|sign| match sign {
            Sign::Label(mark) => mark.is_in(&node.labels),
            Sign::Annotation(mark) => mark.is_in(&node.annotations),
            Sign::OsImage(pattern) => pattern.matches(&node.os_image),
        })
    }

    pub fn pool_of<'a>(&self, node: &'a Node) -> Option<&'a str> {
        let key = self.pool_key.as_ref()?;
        node.labels.get(key).or(node.annotations.get(key))
    }

    /// The time after which it ends the pods that are left.
    pub fn forces_after(&self) -> Option<Duration> {
        self.gives_up_after.filter(|_| self.then == AtLimit::Force)
    }

    /// The key of its taint.
    pub fn taint(&self) -> Option<String> {
        self.taints.first().map(Glob::example)
    }

    /// Whether such a pod may be put on a node that it has closed.
    pub fn is_tolerated_by(&self, template: &PodTemplate) -> bool {
        match self.taint() {
            Some(key) => template.tolerates(&key),
            None => template.tolerates_cordon(),
        }
    }

    /// Whether it leaves such a pod to end with its node, as it does every DaemonSet's.
    pub fn leaves_pod(&self, template: &PodTemplate, labels: &Labels, is_bare: bool) -> bool {
        self.leaves.iter().any(|left| match left {
            LeftPods::BarePods => is_bare,
            LeftPods::ToleratingPods => self.is_tolerated_by(template),
            LeftPods::Labelled(selector) => selector.matches(labels),
            LeftPods::LostPods | LeftPods::OverduePods => false,
        })
    }

    /// How many nodes an amount is in a pool of this size.
    pub fn nodes_in(&self, amount: Amount, pool_size: usize) -> usize {
        let count = match self.rounds_up {
            true => amount.rounded_up(pool_size as i64),
            false => amount.rounded_down(pool_size as i64),
        };
        count.max(i64::from(!amount.is_zero())) as usize
    }

    pub(super) fn check(&self, faults: &mut Faults) {
        if self.at_once.is_zero() {
            faults.add("atOnce", "it must be more than 0");
        }
        if self.asks_every.as_seconds() == 0 {
            faults.add("asksEvery", "it must be at least 1s");
        }
        if self.gives_up_after == Some(Duration::default()) {
            let message = "leave it out for no limit, or write `asksAgain: never`";
            faults.add("givesUpAfter", message);
        }
        if self.leaves.contains(&LeftPods::ToleratingPods) && self.taints.is_empty() {
            faults.add("leaves", "toleratingPods needs `taints`");
        }
        for (index, sign) in self.signs.iter().enumerate() {
            if let Sign::Annotation(mark) = sign {
                mark.check_annotation(&format!("signs[{index}]"), faults);
            }
        }
        for (index, objection) in self.passes_over.iter().enumerate() {
            if let Objection::NodeAnnotation(mark)
            | Objection::PodAnnotation(mark)
            | Objection::UnlessPodAnnotation(mark) = objection
            {
                mark.check_annotation(&format!("passesOver[{index}]"), faults);
            }
        }
        for (index, settings) in self.settings.iter().enumerate() {
            settings.check(&format!("settings[{index}]"), faults);
        }
    }
}

impl NodeTrouble {
    pub fn is_had_by(self, node: &Node) -> bool {
        match self {
            Self::NotReady => !node.is_ready,
            Self::Cordoned => node.is_cordoned,
        }
    }
}
