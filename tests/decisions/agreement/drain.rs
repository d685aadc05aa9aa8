//! The drain of n1.

use super::cluster::{Leaning, Odds, Rollout, clusters};
use super::objects::{is_daemon, of_kind};
use super::trial::Command::{Check, Drain};
use super::trial::{SUBJECT, Trial};
use super::{Agreement, assert_all_hold};
use crate::engine::{Decision, EvictionOutcome, Mode};
use serde_json::json;
use test_support::objects::{HARMLESS_WEBHOOK, Object};

const REPLACES_FIRST: &str = "Keelhold starts a replacement";

impl Trial {
    /// The subject's pod, if the drain evicts no other. Only then is it sure to be the first.
    fn only_evicted_pod(&self) -> Option<&Object> {
        let mut evicted = of_kind(&self.objects, "Pod")
            .filter(|pod| pod.0["spec"]["nodeName"] == "n1" && !is_daemon(pod));
        let first = evicted.next().filter(|_| self.evicts_subject())?;
        evicted.next().is_none().then_some(first)
    }

    fn evicts_subject(&self) -> bool {
        self.cluster.subject.kind != "DaemonSet"
    }

    fn first_eviction(&self) -> Option<Decision> {
        self.eviction(self.only_evicted_pod()?)
    }

    fn is_first_eviction_held(&self) -> bool {
        self.first_eviction().is_some_and(|decision| {
            decision.is_denied() && decision.eviction == Some(EvictionOutcome::Held)
        })
    }

    fn rehearsal_says(&self, words: &str) -> bool {
        self.rehearsed(Drain).to_string().contains(words)
    }

    /// Neither a budget nor a hold keeps the subject's pod.
    fn loses_its_pod(&self) -> bool {
        self.evicts_subject() && !self.rehearsal_says(REPLACES_FIRST) && !self.is_held_by_budget()
    }

    fn is_held_by_budget(&self) -> bool {
        self.rehearsed(Drain)["outcome"] == "stuck" && self.rehearsal_says("budget-")
    }

    fn has_blocking_budget(&self) -> bool {
        of_kind(&self.objects, "PodDisruptionBudget")
            .any(|budget| self.has_finding("blocking-disruption-budget", budget.name(), &[]))
    }
}

const WITH_THE_WEBHOOK: &[Agreement] = &[
    Agreement {
        says: "The webhook holds the first eviction, so the rehearsal starts a replacement.",
        when: Trial::is_first_eviction_held,
        run: Drain,
        want: || json!({"says": REPLACES_FIRST}),
    },
    Agreement {
        says: "No webhook holds the first eviction, so the rehearsal starts no replacement.",
        when: |trial| trial.only_evicted_pod().is_some() && !trial.is_first_eviction_held(),
        run: Drain,
        want: || json!({"never": REPLACES_FIRST}),
    },
    Agreement {
        says: "The webhook lets the last Ready pod go, so the drain is not safe.",
        when: |trial| {
            let decision = trial.first_eviction();
            decision.is_some_and(|decision| decision.eviction == Some(EvictionOutcome::Gap))
        },
        run: Drain,
        want: || json!({"workload": SUBJECT, "outcome": ["gap", "stuck", "down"]}),
    },
    Agreement {
        says: "No Keelhold enforces, so nothing frees the evicted leader's Lease.",
        when: |trial| {
            let mode = trial
                .cluster
                .keelhold
                .as_ref()
                .map(|keelhold| keelhold.mode);
            trial.cluster.subject.elects && trial.evicts_subject() && mode != Some(Mode::Enforce)
        },
        run: Drain,
        want: || json!({"workload": SUBJECT, "outcome": ["gap", "stuck", "down"]}),
    },
];

const WITH_THE_RULES: &[Agreement] = &[
    Agreement {
        says: "A lone pod has webhook-lockout, so its eviction leaves it down.",
        when: |trial| {
            trial.cluster.webhook.is_some()
                && trial.cluster.pod_count(&trial.cluster.subject) == 1
                && trial.has_finding(
                    "webhook-lockout",
                    "a",
                    &["and covers", "none can come back"],
                )
                && trial.loses_its_pod()
        },
        run: Drain,
        want: || json!({"workload": SUBJECT, "outcome": ["down"]}),
    },
    Agreement {
        says: "The drain leaves it down behind its own webhook, so it has webhook-lockout.",
        when: |trial| {
            trial.rehearsed(Drain)["outcome"] == "down" && trial.rehearsal_says(HARMLESS_WEBHOOK)
        },
        run: Check,
        want: || json!({"rule": "webhook-lockout", "says": "none can come back"}),
    },
    Agreement {
        says: "Its budget has blocking-disruption-budget, so a drain without a replacement does not finish.",
        when: |trial| {
            trial.evicts_subject()
                && trial.has_blocking_budget()
                && !trial.report(Drain).json.contains(REPLACES_FIRST)
        },
        run: Drain,
        want: || json!({"finishes": false}),
    },
    Agreement {
        says: "A budget refuses the first eviction for ever, so a budget has a finding.",
        when: |trial| trial.only_evicted_pod().is_some() && trial.is_held_by_budget(),
        run: Check,
        want: || json!({"says": "blocking-disruption-budget|overlapping-disruption-budgets"}),
    },
];

#[test]
fn the_webhook_and_the_simulation_agree_on_a_drain() {
    let odds = Odds {
        budget: 0.5,
        quota: 0.25,
        webhook: 0.15,
        keelhold: 0.9,
    };
    const LEANINGS: &[Leaning] = &[
        |cluster| cluster.make_lone_controller(Rollout::Default),
        |cluster| cluster.make_lone_controller(Rollout::SurgeFirst),
        |cluster| cluster.subject.elects = true,
    ];
    assert_all_hold(WITH_THE_WEBHOOK, clusters(odds, LEANINGS));
}

#[test]
fn the_rules_and_the_simulation_agree_on_a_drain() {
    let odds = Odds {
        budget: 0.4,
        quota: 0.15,
        webhook: 0.8,
        keelhold: 0.25,
    };
    const LEANINGS: &[Leaning] = &[|cluster| cluster.subject.replicas = 1];
    assert_all_hold(WITH_THE_RULES, clusters(odds, LEANINGS));
}
