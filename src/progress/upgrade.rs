//! An upgrade that is being followed: it takes in each change, and says how things stand and when they are over.

mod down;
mod premises;

use super::forecast::Forecast;
use super::holds::Inquiry;
use super::nodes::{Moment, Nodes};
use super::outages::{Beginning, Outage, Outages, workload_of};
use super::pools::{Pools, is_drained_by};
use super::seen::{Change, Feed, Seen, SeenPod, Unwatched, Update};
use super::survey::{NodeProgress, Progress, State, Survey};
use crate::engine::{Context, Options};
use crate::model::{Duration, Name, Node, Selector, Webhook};
use crate::policy::PolicySet;
use crate::policy::upgrader::NodeFate;
use crate::simulation::{Error, Pool, UpgraderChoice};
use crate::store::Key;
use itertools::Itertools;
use jiff::Timestamp;
use std::sync::Arc;

/// The watches of different types run a moment apart, and a loop may be about to close another node.
const SETTLES_IN: Duration = Duration::seconds(5);
/// The scheduler and the kubelets try again within this time of a node's reopening.
const RETRIED_WITHIN: Duration = Duration::seconds(20);

/// How the cluster's Keelhold decides. Without one, the policies only describe upgraders and operators.
pub struct Rules {
    pub policies: PolicySet,
    pub options: Options,
    /// A Keelhold is installed, and these are known to be its rules.
    pub judges_writes: bool,
}

/// What the user says of the upgrade.
pub struct Scope {
    pub nodes: Selector,
    pub upgrader: UpgraderChoice,
    /// It is taken to be over when no node has been worked on for this long.
    pub ends_after: Duration,
}

pub struct Upgrade {
    pub seen: Seen,
    rules: Arc<Rules>,
    /// Those through which the installed Keelhold is sent evictions.
    keelhold_entries: Vec<Webhook>,
    scope: Arc<Scope>,
    pools: Pools,
    are_pools_current: bool,
    nodes: Nodes,
    outages: Outages,
    forecast: Option<Arc<Forecast>>,
    has_begun: bool,
}

impl Upgrade {
    pub fn follow(seen: Seen, rules: Rules, scope: Scope, now: Timestamp) -> Result<Self, Error> {
        let mut upgrade = Self {
            pools: Pools::find(&seen, &rules.policies, &scope.upgrader)?,
            are_pools_current: true,
            seen,
            rules: Arc::new(rules),
            keelhold_entries: Vec::new(),
            scope: Arc::new(scope),
            nodes: Nodes::default(),
            outages: Outages::default(),
            forecast: None,
            has_begun: false,
        };
        upgrade.find_keelhold();
        let is_start = true;
        for name in upgrade.seen.nodes.keys().cloned().collect_vec() {
            upgrade.see_node(&name, Moment { now, is_start });
        }
        if upgrade.nodes.histories.is_empty() && !upgrade.scope.nodes.is_empty() {
            return Err(Error::EmptyPool);
        }
        upgrade.nodes.note_versions(&upgrade.pools, &upgrade.seen);
        for pod in upgrade.seen.pods.all().map(SeenPod::key).collect_vec() {
            upgrade.count_if_serving(&pod, now);
        }
        let mut histories = upgrade.nodes.histories.values();
        let is_underway = histories.any(|node| node.is_done || node.closure.is_some());
        upgrade.outages.find_down(&upgrade.seen, now, !is_underway);
        Ok(upgrade)
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = Arc::new(rules);
        self.find_keelhold();
    }

    fn find_keelhold(&mut self) {
        let installed = self.seen.cluster.installed();
        let judging = installed.filter(|one| one.options.drains && self.rules.judges_writes);
        let found = judging.map(|installed| {
            let entries = installed.validating.into_iter().flatten().cloned();
            (installed.workload.meta.namespace.clone(), entries.collect())
        });
        (self.seen.keelhold_namespace, self.keelhold_entries) = found.unwrap_or_default();
    }

    /// An upgrader's settings are among these objects.
    pub fn replace_unwatched(&mut self, unwatched: Unwatched) {
        self.seen.replace_unwatched(unwatched);
        self.are_pools_current = false;
    }

    pub fn set_forecast(&mut self, forecast: Option<Forecast>) {
        self.forecast = forecast.map(Arc::new);
    }

    pub fn apply(&mut self, feed: Feed, update: Update, now: Timestamp) {
        for change in self.seen.apply(feed, update) {
            let is_start = false;
            match change {
                Change::Node(name) => self.see_node(&name, Moment { now, is_start }),
                Change::Pod(key, before) => self.see_pod(&key, before.as_deref(), now),
            }
        }
    }

    fn see_node(&mut self, name: &Name, moment: Moment) {
        let node = self.seen.cluster.inventory.node(name).map(Arc::as_ref);
        let is_known = self.nodes.histories.contains_key(name);
        if is_known || node.is_some_and(|node| self.scope.nodes.matches(&node.labels)) {
            let surroundings = (&self.seen, &self.rules.policies);
            let was_closed = self.nodes.is_closed(name);
            self.nodes.see_node(name, node, surroundings, moment);
            self.are_pools_current &= is_known || moment.is_start;
            self.has_begun |= is_known && was_closed != self.nodes.is_closed(name);
        }
    }

    fn see_pod(&mut self, key: &Key, before: Option<&SeenPod>, now: Timestamp) {
        let after = self.seen.pods.get(&key.0, &key.1);
        if let Some(before) = before {
            let is_same = |after: &&SeenPod| after.pod.meta.uid == before.pod.meta.uid;
            let after = after.filter(is_same);
            let is_removed = after.is_none_or(|after| after.pod.meta.is_terminating());
            if is_removed && !before.pod.meta.is_terminating() {
                self.nodes.see_removal(before, now);
            }
            if !after.is_some_and(SeenPod::is_serving) {
                let node = &before.pod.node;
                let began = Beginning {
                    at: now,
                    is_dated: true,
                    node: (is_removed && self.nodes.is_closed(node)).then(|| node.clone()),
                    is_before_upgrade: !self.has_begun,
                };
                self.outages.uncount(key, began);
            }
        }
        self.count_if_serving(key, now);
    }

    fn count_if_serving(&mut self, key: &Key, now: Timestamp) {
        let (seen, owners) = (&self.seen, &self.rules.policies.owners);
        if let Some(pod) = seen.pods.get(&key.0, &key.1)
            && pod.is_serving()
            && !self.outages.is_counted(key)
            && let Some(workload) = seen.with_view(now, |view| workload_of(pod, view, owners))
        {
            self.outages.count(pod, workload, now);
        }
    }

    fn inquire<T>(&self, now: Timestamp, ask: impl for<'a> FnOnce(&'a Inquiry<'a>) -> T) -> T {
        let Rules {
            policies, options, ..
        } = &*self.rules;
        let adds_nodes = |pool: &Pool| pool.upgrader.nodes == NodeFate::Replaced;
        self.seen.with_view(now, |view| {
            ask(&Inquiry {
                seen: &self.seen,
                context: Context {
                    policies,
                    options,
                    view,
                },
                now,
                outages: &self.outages,
                forecast: self.forecast.as_deref(),
                keelhold_entries: &self.keelhold_entries,
                may_get_new_nodes: self.pools.all.iter().any(adds_nodes),
            })
        })
    }

    pub fn survey(&mut self, now: Timestamp) -> Progress {
        if !self.are_pools_current
            && let Ok(pools) = Pools::find(&self.seen, &self.rules.policies, &self.scope.upgrader)
        {
            (self.pools, self.are_pools_current) = (pools, true);
        }
        self.nodes.note_recorded_drains(&self.seen);
        self.finish_reopened_nodes();
        self.forget_unwanted_workloads(now);
        let (nodes, down) = self.inquire(now, |inquiry| {
            (self.survey_nodes(inquiry), self.survey_outages(inquiry))
        });
        self.remember(&nodes, now);
        if nodes.iter().all(|node| node.state == State::Done) {
            self.forecast = None;
        }
        let titles = self.pools.all.iter().map(|pool| pool.upgrader.title());
        let unread = self.seen.unread();
        Progress {
            now,
            has_begun: self.has_begun,
            nodes,
            upgraders: titles.unique().map(Name::from).collect(),
            down,
            gaps: self.outages.gaps(),
            forecast: self.forecast.clone(),
            unread: unread.map(|(feed, why)| (feed, why.clone())).collect(),
            stale: self.seen.why_stale().cloned(),
        }
    }

    fn survey_nodes<'a>(&self, inquiry: &'a Inquiry<'a>) -> Vec<NodeProgress> {
        let mut of_volumes = inquiry.volume_holds(|node| self.nodes.is_closed(node));
        let mut survey = Survey {
            inquiry,
            pools: &self.pools,
            passed_over: 0,
        };
        let histories = self.nodes.histories.iter();
        histories
            .map(|(name, history)| {
                survey.node(name, history, of_volumes.remove(name).unwrap_or_default())
            })
            .collect()
    }

    /// Whether the upgrade has closed the node, and keeps it.
    fn will_reopen(&self, node: &Node) -> bool {
        let history = self.nodes.histories.get(&node.name);
        let closure = history.and_then(|history| history.closure.as_ref());
        closure.is_some_and(|closure| closure.is_part_of_upgrade)
            && self.pools.upgrader_of(node, &self.rules.policies).nodes != NodeFate::Replaced
    }

    /// A node that is open again is done, unless its drain was called off.
    fn finish_reopened_nodes(&mut self) {
        for (name, history) in &mut self.nodes.histories {
            if let Some(before) = &history.pods_before_reopening
                && let Some(node) = self.seen.cluster.inventory.node(name)
            {
                let upgrader = self.pools.upgrader_of(node, &self.rules.policies);
                let has_stayed = |pod: &SeenPod| {
                    before.contains(&pod.pod.meta.uid)
                        && !pod.is_leaving()
                        && is_drained_by(upgrader, pod, &self.seen)
                };
                if !self.seen.pods.on_node(name).any(has_stayed) {
                    (history.is_done, history.pods_before_reopening) = (true, None);
                }
            }
        }
    }

    fn remember(&mut self, nodes: &[NodeProgress], now: Timestamp) {
        let mut is_active = self.seen.why_stale().is_some();
        for node in nodes.iter().filter(|node| node.is_active()) {
            let history = self.nodes.histories.get_mut(&node.name);
            (is_active, self.has_begun) = (true, true);
            let Some(closure) = history.and_then(|history| history.closure.as_mut()) else {
                continue;
            };
            closure.is_part_of_upgrade = true;
            closure.turn_came.get_or_insert(now);
            let known = node.holds.iter().filter(|hold| !hold.cause.is_inferred());
            for subject in known.map(|hold| &hold.subject) {
                if let Some(pod) = self.seen.pods.get(&subject.namespace, &subject.name) {
                    closure.last_held.insert(pod.pod.meta.uid.clone(), now);
                }
            }
        }
        if is_active {
            self.nodes.last_step = now;
        }
    }

    /// With every node done and open, it waits only for the workloads that are on their way back.
    pub fn has_ended(&self, progress: &Progress) -> bool {
        let quiet = Duration::between(self.nodes.last_step, progress.now);
        let mut closures = (self.nodes.histories.values()).filter_map(|node| node.closure.as_ref());
        let is_complete = progress.count(State::Done) == progress.nodes.len()
            && !closures.any(|closure| closure.is_part_of_upgrade);
        let is_settled = |outage: &Outage| {
            let stays = outage
                .lack
                .as_ref()
                .is_some_and(|lack| !lack.outlook.clears());
            stays && quiet >= RETRIED_WITHIN
        };
        let is_over = is_complete && quiet >= SETTLES_IN && progress.left_down().all(is_settled);
        self.has_begun && (is_over || quiet >= self.scope.ends_after.max(SETTLES_IN))
    }
}
