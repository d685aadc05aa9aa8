//! The leader's loop: for each namespace that changed, its budgets, findings, Events, reports and metrics.

use super::budgets::{self, Uncovered};
use super::problems::RENEW_EVENT_AFTER;
use super::{Cluster, reports};
use crate::engine::{self, Finding, Mode, Survey, Verdict};
use crate::model::{Name, stable_hash};
use crate::rules::RuleId;
use crate::webhook::{Backend, Notice};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// For what only time changes: a wait that ends, a budget that expires, a rollout that stalls.
const REVISIT_AFTER: Duration = Duration::from_secs(2);
/// A visit costs more the larger the namespace is, so the pause grows by this for each workload.
const REVISIT_DELAY: Duration = Duration::from_millis(1);
const RESYNC_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Namespace {
    uncovered: Uncovered,
    counts: BTreeMap<(RuleId, Verdict), i64>,
    /// The findings that have had their Event.
    announced: HashSet<u64>,
    unknown_announced: HashMap<u64, Instant>,
    revisit: Option<Instant>,
}

pub(super) async fn run(cluster: &Cluster) {
    let mut namespaces: BTreeMap<Name, Namespace> = BTreeMap::new();
    let mut resynced: Option<Instant> = None;
    loop {
        let started = Instant::now();
        if cluster.may_reconcile() && cluster.state.knows_policies.load(Ordering::Relaxed) {
            let dirty = std::mem::take(&mut *cluster.dirty.lock());
            let is_first = resynced.is_none();
            let is_full = dirty.everything || resynced.is_none_or(|when| when.elapsed() >= RESYNC_AFTER);
            let mut due: BTreeSet<Name> = dirty.namespaces;
            due.extend(
                namespaces
                    .iter()
                    .filter(|(_, known)| is_full || known.revisit.is_some_and(|when| when <= started))
                    .map(|(name, _)| name.clone()),
            );
            if is_full {
                due.extend(cluster.state.cache.read().inventory.judged_namespaces());
                due.extend(cluster.reports.namespaces());
                resynced = Some(started);
            }
            for name in due {
                let mut namespace = namespaces.remove(&name).unwrap_or_default();
                namespace.sweep(cluster, &name, is_first).await;
                if namespace.revisit.is_some() || !namespace.counts.is_empty() || !namespace.unknown_announced.is_empty() {
                    namespaces.insert(name, namespace);
                }
                // The watches and the Lease share this thread.
                tokio::task::yield_now().await;
            }
            publish_counts(cluster, &namespaces);
        } else {
            (namespaces, resynced) = Default::default();
            *cluster.dirty.lock() = Default::default();
            cluster.state.metrics.findings.clear();
        }
        // In a large and busy cluster, sweeping takes a bounded share of the CPU.
        tokio::time::sleep((started.elapsed() * 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}

fn publish_counts(cluster: &Cluster, namespaces: &BTreeMap<Name, Namespace>) {
    let mut totals: BTreeMap<(RuleId, Verdict), i64> = BTreeMap::new();
    for (key, count) in namespaces.values().flat_map(|namespace| &namespace.counts) {
        *totals.entry(*key).or_default() += count;
    }
    for rule in RuleId::ALL {
        for verdict in Verdict::ALL {
            let (findings, labels) = (&cluster.state.metrics.findings, [("rule", rule.name()), ("action", verdict.name())]);
            let total = totals.get(&(*rule, verdict)).copied();
            if total.is_some() || findings.get(&labels).is_some() {
                findings.get_or_create(&labels).set(total.unwrap_or(0));
            }
        }
    }
}

impl Namespace {
    async fn sweep(&mut self, cluster: &Cluster, name: &str, is_first: bool) {
        let mut is_waiting = budgets::reconcile(cluster, name, &mut self.uncovered).await;
        let (mut survey, _) = cluster.state.decide(cluster.asking(), |context| engine::survey(context, name)).await;
        self.counts.clear();
        for finding in &survey.findings {
            *self.counts.entry((finding.rule, finding.verdict)).or_default() += 1;
        }
        is_waiting |= !self.announce(cluster, &survey, is_first);
        is_waiting |= !reports::write(cluster, name, &mut survey.findings).await;
        let cache = cluster.state.cache.read();
        is_waiting |= cache.history.has_rollouts_in(name)
            || cache.inventory.workloads_in(name).any(|workload| workload.meta.is_terminating());
        let delay = || REVISIT_DELAY * cache.inventory.workloads_in(name).count() as u32;
        self.revisit = is_waiting.then(|| Instant::now() + REVISIT_AFTER + delay());
    }

    /// Gives each finding an Event when it appears. False if some have to wait for room in the queue.
    fn announce(&mut self, cluster: &Cluster, survey: &Survey, is_first: bool) -> bool {
        let (known, mut is_complete) = (std::mem::take(&mut self.announced), true);
        for finding in survey.findings.iter().filter(|finding| finding.verdict != Verdict::Exempt) {
            let key = stable_hash(&[&finding.object.uid, finding.rule.name(), &finding.path]);
            // A new leader cannot tell what is new, and a large cluster has thousands of minor findings.
            let is_minor = is_first && finding.verdict == Verdict::Audit && finding.rule != RuleId::StuckRollout;
            if known.contains(&key) || is_minor || (is_complete && cluster.announce(notice(finding))) {
                self.announced.insert(key);
            } else {
                is_complete = false;
            }
        }
        let renewed = std::mem::take(&mut self.unknown_announced);
        for (object, subjects) in &survey.unknown {
            let key = stable_hash(&[&object.uid, &subjects.concat()]);
            let announced = renewed.get(&key).copied().filter(|when| when.elapsed() < RENEW_EVENT_AFTER);
            self.unknown_announced.extend(
                announced
                    .or_else(|| cluster.announce(Notice::unknown(object.clone(), subjects)).then(Instant::now))
                    .map(|when| (key, when)),
            );
        }
        is_complete
    }
}

fn notice(finding: &Finding) -> Notice {
    // The object exists, so nothing is being denied or fixed just now.
    let text = Finding { verdict: Verdict::Warn, fix: None, ..finding.clone() }.text(Mode::Audit);
    let is_warning = finding.verdict >= Verdict::Warn || finding.rule == RuleId::StuckRollout;
    Notice { object: finding.object.clone(), reason: "Finding", message: text, is_warning, counts_repeats: false }
}
