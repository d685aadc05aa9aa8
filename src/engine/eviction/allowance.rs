//! How long a node's drain may be held. All holds on the node share that time.

use crate::engine::Context;
use crate::engine::judge::Judge;
use crate::model::{Duration, Name, Node, Workload};
use crate::rules::{RuleId, hasty_drain};
use jiff::Timestamp;

/// On a node, a time until which none of its evictions is held. It is a time so that the next upgrade is guarded again.
const SKIP_HOLDS_UNTIL: &str = "keelhold.dev/skip-holds-until";

pub struct Allowance {
    node: Name,
    now: Timestamp,
    length: Duration,
    pub until: Timestamp,
    is_waived: bool,
    /// The drainer falls silent between its attempts, and has not given up.
    pub drainer_pauses: bool,
}

/// A node that is being drained, and by whom.
#[derive(Clone, Copy)]
pub(super) struct Draining<'a> {
    pub node: &'a Node,
    pub user: &'a str,
    pub started: Timestamp,
}

impl Allowance {
    /// As it applies to the pods of one workload, whose policies and grace period play a part.
    pub(super) fn of(
        context: Context,
        draining: Draining,
        judge: &Judge,
        workload: &Workload,
    ) -> Self {
        let Draining {
            node,
            user,
            started,
        } = draining;
        let settings = judge.config(RuleId::HastyDrain).settings;
        let grace = Duration::seconds(workload.pod.termination_grace_seconds);
        let patience = context
            .view
            .memo
            .answer((user, &node.name, grace.as_seconds()), || {
                context.policies.patience_of_drainer(user, node, grace)
            });
        let mut length = settings.get(&hasty_drain::EXPIRES_AFTER);
        if !settings.get(&hasty_drain::OUTLAST_UPGRADER) {
            length = length.min(patience.longest_hold);
        }
        let now = context.view.now;
        Self {
            node: node.name.clone(),
            now,
            length,
            until: length.after(started),
            is_waived: is_waived(node, now),
            drainer_pauses: patience.pauses,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_waived || self.now >= self.until
    }

    /// Whether it was used up, and not done without on purpose.
    pub fn has_expired(&self) -> bool {
        !self.is_waived && self.now >= self.until && self.length.as_seconds() > 0
    }

    /// Why nothing is held any more.
    pub fn ending(&self) -> Option<String> {
        let Self { node, length, .. } = self;
        if self.is_waived {
            Some(format!("node {node} is annotated with {SKIP_HOLDS_UNTIL}"))
        } else if self.has_expired() {
            Some(format!(
                "the holds on node {node} have expired after {length}"
            ))
        } else {
            self.is_over()
                .then(|| "the client would not wait for it".into())
        }
    }

    /// Ends every hold on the node, for the rest of this drain.
    pub fn waiver_command(&self) -> String {
        let until = Duration::minutes(60).after(self.until);
        format!(
            "kubectl annotate --overwrite node {} {SKIP_HOLDS_UNTIL}={until:.0}",
            self.node
        )
    }
}

pub(super) fn is_waived(node: &Node, now: Timestamp) -> bool {
    let until = node.annotations.time(SKIP_HOLDS_UNTIL);
    until.is_some_and(|until| now < until)
}
