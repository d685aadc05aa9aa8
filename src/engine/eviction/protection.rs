//! What a pod's budget makes of its eviction, and whether one more healthy pod would change that.

use super::attempt::Attempt;
use super::detachment::Hold;
use crate::kubernetes::budgets;
use crate::model::{Budget, Duration, Pod, Source};
use crate::rules::{Settings, eviction_gap};
use jiff::Timestamp;

/// A pod that has taken this long to start or to end is not waited for.
const LONGEST_TRANSITION: Duration = Duration::minutes(2);

pub(super) enum Protection<'a> {
    /// There is no budget, or it may let the workload's last Ready pod go.
    Nothing,
    /// It allows no eviction that would take the workload's last Ready pod.
    KeepsAPod,
    /// It stays closed until there is one more healthy pod.
    NeedsOneMore(&'a Budget),
    /// It refuses, whatever Keelhold does or may do.
    Refuses,
}

impl<'a> Protection<'a> {
    /// `siblings` are the workload's other pods. `None` if the budget's pods cannot be read.
    pub fn of(attempt: &Attempt<'a>, settings: &Settings, siblings: &[&Pod]) -> Option<Self> {
        let (pod, view) = (&attempt.pod.meta, attempt.context.view);
        // Budgets that are out of date still tell whether a replacement is enough.
        let inventory = view.read_or_last_seen(Source::Budgets);
        let budget = match inventory.budgets_covering(&pod.namespace, &pod.labels)[..] {
            [] => return Some(Self::Nothing),
            [budget] => budget,
            // The API server refuses to evict a pod with two budgets.
            _ => return Some(Self::Refuses),
        };
        let pods = view.unfinished_pods(&pod.namespace, budget.selector.as_ref()?)?;
        let scale = budgets::total_scale(view, &pods);
        let expected = budgets::expected_pods(budget, pods.len() as i64, scale);
        let Some(required) = budgets::required_healthy(budget, expected) else {
            return Some(Self::Refuses);
        };
        let healthy = count(&pods, |pod| pod.is_ready && !pod.meta.is_terminating());
        let is_held = Hold::of(pod).is_some();
        // The API server goes by the status, which may be a moment behind the pods.
        let is_open = healthy > required || (budget.disruptions_allowed > 0 && !is_held);

        let says_ask_first = budget.max_unavailable.is_some()
            && required >= expected
            && !settings.get(&eviction_gap::EVEN_IF_MAX_UNAVAILABLE_ZERO);
        let counts_replacement = budget.covers(&attempt.subject.workload.pod.labels);
        if !is_open && (healthy < required || says_ask_first || !counts_replacement) {
            return Some(Self::Refuses);
        }
        let needs_one_more = if is_held {
            // To a budget, a pod is healthy before its minReadySeconds have passed.
            let too_new = count(siblings, |pod| pod.is_ready && !attempt.is_available(pod));
            healthy - too_new <= required
        } else {
            !is_open && spare_pods_to_come(&pods, scale, view.now) <= 0
        };
        if needs_one_more {
            return Some(Self::NeedsOneMore(budget));
        }
        let own = 1 + count(siblings, |pod| budget.covers(&pod.meta.labels));
        let of_others = count(&pods, |pod| !pod.meta.is_terminating()) - own;
        Some(match required > of_others.max(0) {
            true => Self::KeepsAPod,
            false => Self::Nothing,
        })
    }
}

fn count(pods: &[&Pod], is_counted: impl Fn(&Pod) -> bool) -> i64 {
    pods.iter().filter(|pod| is_counted(pod)).count() as i64
}

/// How many healthy pods a budget should soon gain, less those that detached pods are waiting for.
fn spare_pods_to_come(pods: &[&Pod], total_scale: Option<i64>, now: Timestamp) -> i64 {
    let is_recent =
        |time: Option<Timestamp>| time.is_some_and(|time| now < LONGEST_TRANSITION.after(time));
    let is_detached = |pod: &Pod| Hold::of(&pod.meta).is_some();
    let (ending, staying): (Vec<&Pod>, Vec<&Pod>) =
        pods.iter().partition(|pod| pod.meta.is_terminating());
    let starting = count(&staying, |pod| {
        !pod.is_ready && !pod.is_unschedulable && is_recent(pod.meta.creation_timestamp)
    });
    let detached = count(&staying, is_detached);
    // An owner needs a moment to replace a pod that is ending, and a StatefulSet waits until it has ended.
    let just_left = count(&ending, |pod| {
        !is_detached(pod) && is_recent(pod.meta.deletion_timestamp)
    });
    let lacking = total_scale.map_or(just_left, |scale| scale - (staying.len() as i64 - detached));
    starting + just_left.min(lacking).max(0) - detached
}
