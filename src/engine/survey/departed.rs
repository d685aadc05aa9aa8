//! Judges workloads that no longer exist, for `controller-down`.
//!
//! The continuous audit knows them from the history. `keelhold audit` has no history, and knows them
//! by the terminating pods that they left behind.

use crate::engine::judge::Judge;
use crate::engine::{Context, Finding};
use crate::kubernetes::{PodOwner, revision_label};
use crate::model::{Kind, Pod, Source, Workload};
use crate::rules::RuleId;
use crate::store::{Departed, Departure, View};
use std::collections::BTreeSet;

const RULE: RuleId = RuleId::ControllerDown;
/// Each may cost two requests to the API server.
const MOST_JUDGED: usize = 16;

fn is_gone(context: Context, departure: &Departure) -> bool {
    let Departure {
        kind,
        namespace,
        name,
        ..
    } = *departure;
    let source = Source::Workloads(kind);
    context.view.read(source).is_some_and(|inventory| {
        inventory.workload(kind, namespace, name).is_none()
            && !inventory.is_unreadable(source, namespace, name)
    })
}

fn judge(context: Context, stand_in: &Workload) -> Vec<Finding> {
    if context.is_terminating(&stand_in.meta.namespace) {
        return Vec::new();
    }
    let subject = context.subject(stand_in);
    Judge::of_workload(context, &subject).check(RULE, &subject)
}

/// The findings of the workloads that operators deleted last in a namespace.
pub(super) fn survey_departed(context: Context, namespace: &str) -> Vec<Finding> {
    let mut departures = context.view.history.departures(namespace);
    departures.retain(|(departure, _)| is_gone(context, departure));
    departures.sort_by_key(|(departure, _)| std::cmp::Reverse(departure.deleted));
    departures
        .iter()
        .take(MOST_JUDGED)
        .filter_map(|(departure, departed)| departed.stand_in(departure))
        .flat_map(|stand_in| judge(context, &stand_in))
        .collect()
}

/// That of a terminating pod's workload, if the pod's owner is gone.
fn departure_shown_by<'a>(view: &View<'a>, pod: &'a Pod) -> Option<Departure<'a>> {
    let deleted = pod.meta.deletion_timestamp?;
    let PodOwner::Missing(owner) = PodOwner::of(view, &pod.meta) else {
        return None;
    };
    let (kind, name, uid) = match owner.workload_kind() {
        Some(kind) => (kind, owner.name.as_str(), owner.uid.as_str()),
        // With the ReplicaSet gone too, all that is left of the Deployment is the name that it gave it.
        None => {
            let hash = pod.meta.labels.get(revision_label(Kind::Deployment))?;
            let name = owner.name.strip_suffix(hash)?.strip_suffix('-')?;
            (Kind::Deployment, name, "")
        }
    };
    Some(Departure {
        kind,
        namespace: &pod.meta.namespace,
        name,
        uid,
        deleted,
    })
}

/// The findings of the deleted workloads that left some of these pods behind.
pub(super) fn survey_leftovers(context: Context, pods: &[&Pod]) -> Vec<Finding> {
    let mut judged = BTreeSet::new();
    let mut findings = Vec::new();
    for pod in pods {
        let Some(departure) = departure_shown_by(context.view, pod) else {
            continue;
        };
        if !is_gone(context, &departure)
            || !judged.insert((departure.namespace, departure.kind, departure.name))
        {
            continue;
        }
        if let Some(stand_in) = Departed::of_pod(pod).stand_in(&departure) {
            findings.extend(judge(context, &stand_in));
        }
    }
    findings
}
