//! An update of the subject.

use super::cluster::{Apart, Leaning, Odds, Rollout, clusters};
use super::trial::Command::{Apply, Check};
use super::trial::{SUBJECT, Trial};
use super::{Agreement, assert_all_hold};
use serde_json::{Value, json};

/// A rollout that a back-off stalls for minutes is `stuck` too, although it finishes in the end.
const BACKS_OFF: &str = "stands still for";

impl Trial {
    /// `check` judges the stored workload, so it speaks only of a rollout that keeps its strategy.
    fn rolls_as_stored(&self) -> bool {
        self.cluster.applies_only_an_image() && !self.is_update_denied()
    }

    fn rolls_with_finding(&self, rule: &str, words: &[&str]) -> bool {
        self.rolls_as_stored() && self.has_finding(rule, "a", words)
    }

    fn rolls_with_outcome(&self, outcome: &str) -> bool {
        self.rolls_as_stored() && self.rehearsed(Apply)["outcome"] == outcome
    }

    fn cause_has(&self, words: &str) -> bool {
        self.rehearsed(Apply)["cause"].to_string().contains(words)
    }

    fn is_stuck_for_ever(&self) -> bool {
        self.rolls_with_outcome("stuck") && !self.cause_has(BACKS_OFF)
    }
}

/// The subject has a finding of one of these rules.
fn finding(rules: &str) -> Value {
    json!({"says": format!(r#""rule": "({rules})"[^}}]*"name": "a""#)})
}

const AGREEMENTS: &[Agreement] = &[
    Agreement {
        says: "The webhook denies the update, so the apply is refused.",
        when: Trial::is_update_denied,
        run: Apply,
        want: || json!({"workload": SUBJECT, "outcome": ["refused"]}),
    },
    Agreement {
        says: "No webhook denies the update, so the apply is not refused.",
        when: |trial| !trial.is_update_denied(),
        run: Apply,
        want: || json!({"outcome": ["safe", "gap", "stuck", "down"]}),
    },
    Agreement {
        says: "It has rollout-deadlock, so its rollout is stuck for ever.",
        when: |trial| trial.rolls_with_finding("rollout-deadlock", &["will never finish"]),
        run: Apply,
        want: || json!({"workload": SUBJECT, "outcome": ["stuck"], "never": BACKS_OFF}),
    },
    Agreement {
        says: "Its rollout is stuck for ever on a quota, so it has rollout-deadlock.",
        when: |trial| trial.is_stuck_for_ever() && trial.cause_has("ResourceQuota"),
        run: Check,
        want: || finding("rollout-deadlock"),
    },
    Agreement {
        says: "Its rollout is stuck for ever on something else, so it has rollout-deadlock.",
        when: |trial| trial.is_stuck_for_ever() && !trial.cause_has("ResourceQuota"),
        run: Check,
        want: || finding("rollout-deadlock"),
    },
    Agreement {
        says: "It has rollout-outage, so its rollout has at least a gap.",
        when: |trial| trial.rolls_with_finding("rollout-outage", &[]),
        run: Apply,
        want: || json!({"workload": SUBJECT, "outcome": ["gap", "down"]}),
    },
    Agreement {
        says: "It has single-replica-recreate, so its rollout has at least a gap.",
        when: |trial| trial.rolls_with_finding("single-replica-recreate", &[]),
        run: Apply,
        want: || json!({"workload": SUBJECT, "outcome": ["gap", "down"]}),
    },
    Agreement {
        says: "A controller without a leader has a gap in its rollout, so it has a finding of an outage.",
        when: |trial| {
            let subject = &trial.cluster.subject;
            subject.is_controller && !subject.elects && trial.rolls_with_outcome("gap")
        },
        run: Check,
        want: || finding("rollout-outage|single-replica-recreate"),
    },
    Agreement {
        says: "It has single-replica-recreate and webhook-lockout, so its rollout leaves it down.",
        when: |trial| {
            trial.rolls_with_finding("single-replica-recreate", &[])
                && trial.rolls_with_finding("webhook-lockout", &["and covers"])
        },
        run: Apply,
        want: || json!({"workload": SUBJECT, "outcome": ["down"]}),
    },
    Agreement {
        says: "Its rollout leaves it down behind its own webhook, so it has webhook-lockout.",
        when: |trial| trial.cluster.webhook.is_some() && trial.rolls_with_outcome("down"),
        run: Check,
        want: || finding("webhook-lockout"),
    },
];

#[test]
fn the_rules_the_webhook_and_the_simulation_agree_on_an_apply() {
    let odds = Odds {
        budget: 0.2,
        quota: 0.5,
        webhook: 0.6,
        keelhold: 0.6,
    };
    const LEANINGS: &[Leaning] = &[
        |cluster| cluster.make_lone_controller(Rollout::RecreateOrOnDelete),
        |cluster| {
            cluster.make_lone_controller(Rollout::Default);
            cluster.applies_recreate = true;
        },
        |cluster| cluster.subject.rollout = Rollout::SurgeFirst,
        |cluster| {
            cluster.subject.rollout = Rollout::SurgeFirst;
            cluster.subject.apart = Some(Apart::HostPort);
            cluster.subject.replicas = cluster.nodes;
        },
    ];
    assert_all_hold(AGREEMENTS, clusters(odds, LEANINGS));
}
