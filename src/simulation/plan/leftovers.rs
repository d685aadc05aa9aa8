//! Groups the findings that no change mends by their cause.

use crate::model::Name;
use crate::simulation::cause::{Blocker, Cause, Doubt, DrainBlock};
use crate::simulation::{Outcome, WorkloadOutcome};
use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

/// What two findings share if one kind of action mends both.
#[derive(PartialEq, Eq, Hash)]
struct Kinship<'a> {
    outcome: Outcome,
    cause: Discriminant<Cause>,
    block: Option<Discriminant<DrainBlock>>,
    /// The hold would pass, and it is the upgrader that does not wait.
    is_reopening: bool,
    blocker: Option<Discriminant<Blocker>>,
    doubt: Option<Discriminant<Doubt>>,
    topic: Option<&'a str>,
}

/// An obstacle has only words, and the verb of its help tells a quota from a missing Secret.
fn topic_of(blocker: &Blocker) -> Option<&str> {
    match blocker {
        Blocker::Obstacle(obstacle) => obstacle.help.split(' ').next(),
        Blocker::Webhook(unanswered) => Some(&unanswered.webhook),
        Blocker::LostNode(node) => Some(node),
        _ => None,
    }
}

fn kinship(workload: &WorkloadOutcome) -> Kinship<'_> {
    let (block, doubt) = match &workload.cause {
        Cause::HoldsDrain { block, .. } => (Some(block.root()), None),
        Cause::MayHoldDrain { doubt, .. } | Cause::Unknown(doubt) => (None, Some(doubt)),
        _ => (None, None),
    };
    let blocker = workload.cause.blockers().first();
    let named_by_doubt: Option<&Name> = match doubt {
        Some(Doubt::Webhook(name) | Doubt::UndescribedOperator(name) | Doubt::Gate(name)) => {
            Some(name)
        }
        _ => None,
    };
    Kinship {
        outcome: workload.outcome,
        cause: discriminant(&workload.cause),
        block: block.map(discriminant),
        is_reopening: matches!(block, Some(DrainBlock::Budget(budget)) if budget.is_reopening),
        blocker: blocker.map(discriminant),
        doubt: doubt.map(discriminant),
        topic: blocker
            .and_then(topic_of)
            .or(named_by_doubt.map(Name::as_str)),
    }
}

/// The groups keep the order of their first findings.
pub(super) fn by_cause(findings: Vec<&WorkloadOutcome>) -> Vec<Vec<&WorkloadOutcome>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for finding in findings {
        let position = *positions.entry(kinship(finding)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(finding);
    }
    groups
}
