//! The continuous audit: keeps each namespace's findings current in metrics, Events and reports.

use super::namespaces::{next_turn, watch_namespaces};
use super::reports::Reports;
use crate::cluster::Cluster;
use crate::engine::{self, Finding, Mode, Survey, Verdict};
use crate::model::{Name, stable_hash};
use crate::rules::RuleId;
use crate::runtime::{
    Backoff, Cache, EVENT_RENEWED_AFTER, Next, Notice, Queue, Reconciler, State, run_reconciler,
};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

const LONGEST_REPORT_BACKOFF: Duration = Duration::from_secs(120);

pub async fn run(cluster: Arc<Cluster>) {
    let findings = Findings {
        cluster: &cluster,
        reports: Reports::new(&cluster),
        namespaces: Mutex::default(),
        inherited: Mutex::new(cluster.state.cache().inventory.judged_namespaces()),
    };
    run_reconciler(findings, &cluster.state).await;
}

struct Findings<'a> {
    cluster: &'a Cluster,
    reports: Reports<'a>,
    namespaces: Mutex<HashMap<Name, Reported>>,
    /// The namespaces from before this leader's time that have not had their first turn.
    inherited: Mutex<BTreeSet<Name>>,
}

/// What users have been told of one namespace.
#[derive(Default)]
struct Reported {
    counts: BTreeMap<(RuleId, Verdict), i64>,
    /// The findings that have had their Event.
    announced: HashSet<u64>,
    /// When each object's unknown inputs last had their Event.
    unknown_announced: HashMap<u64, Instant>,
    /// The state of the rollouts that time alone may turn into findings, and since when it holds.
    rollouts: Option<(u64, Instant)>,
    /// Reports back off by themselves, so that a refused one delays no Event or metric.
    report_backoff: Backoff,
    report_retry_at: Option<Instant>,
}

impl Reconciler for Findings<'_> {
    type Key = Name;
    type Error = Infallible;
    const NAME: &'static str = "findings";

    async fn watch(&self, queue: &Queue<Name>) {
        let known = || {
            self.namespaces
                .lock()
                .keys()
                .cloned()
                .chain(self.reports.namespaces())
                .collect()
        };
        tokio::join!(
            watch_namespaces(&self.cluster.state, queue, known),
            self.reports.watch(queue)
        );
    }

    async fn reconcile(&self, namespace: &Name) -> Result<Next, Infallible> {
        let state = &self.cluster.state;
        if !state.cache().knows_policies {
            return Ok(Next::on_change());
        }
        let mut decided = self
            .cluster
            .decide(|context| engine::survey(context, namespace))
            .await;
        let survey = &mut decided.outcome;
        let is_inherited = self.inherited.lock().remove(namespace);
        let (is_announced, report_retry_at) = self.update(namespace, |reported| {
            reported.count(state, &survey.findings);
            reported.announce_unknown(state, survey);
            (
                reported.announce(state, survey, is_inherited),
                reported.report_retry_at,
            )
        });

        if report_retry_at.is_none_or(|retry_at| retry_at <= Instant::now()) {
            let written = self.reports.write(namespace, &mut survey.findings).await;
            if let Err(error) = &written {
                tracing::warn!(%namespace, %error, "a report cannot be written");
            }
            self.update(namespace, |reported| reported.note_report(written.is_ok()));
        }

        let rollouts = unsettled_rollouts(&state.cache(), namespace);
        let waiting_since = self.update(namespace, |reported| {
            let quiet_since = reported.note_rollouts(rollouts);
            let has_work_left = !is_announced || reported.report_retry_at.is_some();
            if has_work_left {
                Some(Instant::now())
            } else {
                quiet_since
            }
        });
        let lookups = decided.lookups_made;
        Ok(next_turn(decided.computed_for, lookups, waiting_since))
    }
}

impl Findings<'_> {
    fn update<T>(&self, namespace: &Name, change: impl FnOnce(&mut Reported) -> T) -> T {
        let mut namespaces = self.namespaces.lock();
        let reported = namespaces.entry(namespace.clone()).or_default();
        let outcome = change(reported);
        if reported.is_empty() {
            namespaces.remove(namespace);
        }
        outcome
    }
}

/// A hash of the workloads that may come to be stuck or down without any change, if there are any.
fn unsettled_rollouts(cache: &Cache, namespace: &str) -> Option<u64> {
    let unsettled = cache.inventory.workloads_in(namespace).filter(|workload| {
        let is_down = workload.desired() > 0 && workload.status.available == 0;
        is_down || workload.meta.is_terminating() || cache.history.rollout(workload).is_some()
    });
    let departures = cache.history.departures(namespace);
    let versions: Vec<&str> = unsettled
        .map(|workload| workload.meta.resource_version.as_str())
        .chain(departures.iter().map(|(departure, _)| departure.uid))
        .collect();
    (!versions.is_empty() || cache.history.has_rollouts_in(namespace))
        .then(|| stable_hash(&versions))
}

impl Reported {
    fn is_empty(&self) -> bool {
        self.counts.is_empty()
            && self.unknown_announced.is_empty()
            && self.rollouts.is_none()
            && self.report_retry_at.is_none()
    }

    /// Replaces this namespace's share of the cluster's totals.
    fn count(&mut self, state: &State, findings: &[Finding]) {
        let mut counts = BTreeMap::new();
        for finding in findings {
            *counts.entry((finding.rule, finding.verdict)).or_default() += 1;
        }
        let keys: BTreeSet<_> = counts.keys().chain(self.counts.keys()).collect();
        for key @ (rule, verdict) in keys {
            let difference = counts.get(key).unwrap_or(&0) - self.counts.get(key).unwrap_or(&0);
            let labels = [("rule", rule.name()), ("action", verdict.name())];
            state
                .metrics
                .findings
                .get_or_create(&labels)
                .inc_by(difference);
        }
        self.counts = counts;
    }

    /// Gives each finding an Event when it appears. False if some have to wait for room.
    fn announce(&mut self, state: &State, survey: &Survey, is_inherited: bool) -> bool {
        let known = std::mem::take(&mut self.announced);
        let mut has_room = true;
        for finding in survey
            .findings
            .iter()
            .filter(|finding| finding.verdict != Verdict::Exempt)
        {
            let key = stable_hash(&[&finding.object.uid, finding.rule.name(), &finding.path]);
            // A new leader cannot tell what is new, and a large cluster has thousands of minor findings.
            let is_skipped = known.contains(&key) || (is_inherited && is_minor(finding));
            if !is_skipped {
                has_room = has_room && state.notices.push(notice(finding));
            }
            if is_skipped || has_room {
                self.announced.insert(key);
            }
        }
        has_room
    }

    fn announce_unknown(&mut self, state: &State, survey: &Survey) {
        let known = std::mem::take(&mut self.unknown_announced);
        for (object, subjects) in &survey.unknown {
            let key = stable_hash(&[&object.uid, &subjects.concat()]);
            if let Some(announced) = known.get(&key)
                && announced.elapsed() < EVENT_RENEWED_AFTER
            {
                self.unknown_announced.insert(key, *announced);
                continue;
            }
            // When a source is unreadable every workload has one, so these leave room for others.
            let notice = Notice {
                counts_repeats: false,
                ..Notice::unknown(object.clone(), subjects)
            };
            if state.notices.push(notice) {
                self.unknown_announced.insert(key, Instant::now());
            }
        }
    }

    fn note_report(&mut self, is_written: bool) {
        if is_written {
            self.report_backoff = Backoff::default();
            self.report_retry_at = None;
        } else {
            let delay = self.report_backoff.after_failure(LONGEST_REPORT_BACKOFF);
            self.report_retry_at = Some(Instant::now() + delay);
        }
    }

    /// Returns since when the rollouts have been as they are.
    fn note_rollouts(&mut self, hash: Option<u64>) -> Option<Instant> {
        if self.rollouts.map(|(known, _)| known) != hash {
            self.rollouts = hash.map(|hash| (hash, Instant::now()));
        }
        self.rollouts.map(|(_, since)| since)
    }
}

fn is_minor(finding: &Finding) -> bool {
    finding.verdict == Verdict::Audit && finding.rule != RuleId::StuckRollout
}

fn notice(finding: &Finding) -> Notice {
    // The object exists, so nothing is being denied or fixed just now.
    let standing = Finding {
        verdict: Verdict::Warn,
        fix: None,
        ..finding.clone()
    };
    Notice {
        is_warning: !is_minor(finding),
        counts_repeats: false,
        ..Notice::warning(
            finding.object.clone(),
            "Finding",
            standing.text(Mode::Audit),
        )
    }
}
