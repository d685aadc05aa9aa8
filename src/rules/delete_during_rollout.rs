use super::{Check, Example, Rule, Setting, Settings, Violation, example};
use crate::analysis::{Subject, underway};
use crate::model::{Duration, Workload};
use crate::store::View;
use jiff::Timestamp;

pub const HOLD_EXPIRES_AFTER: Setting<Duration> = Setting {
    name: "expiresAfter",
    default: Duration::minutes(30),
    stricter: Ord::max,
    meaning: "How long a rollout may go without progress and still be guarded.",
};

pub static RULE: Rule = Rule {
    summary: "A workload, or a custom resource that owns one, is deleted while a new revision replaces an old one.",
    documentation: "\
Deleting a workload half-way through a rollout takes the old pods that still work together with the new ones that may
not, and with them the revision to roll back to.

A first install, plain scaling, a crashed pod or a dead node at rest is not a rollout. The guard ends at
`ProgressDeadlineExceeded`, or after `expiresAfter` without progress, paused or not. The denial says when, and gives a
`kubectl annotate` command that overrides it at once, even where a policy forbids other annotation exemptions.

Never held: a workload that was down before its rollout, or has neither an available pod nor an old one; a delete by the
garbage collector, the namespace controller or the controller manager; an orphan delete; anything in a terminating
namespace; a workload whose service account is gone or newer than it; and one whose pods are handed over. A prune by
Flux is only warned about, because Flux may not try again.",
    what_to_do: "Wait for the rollout, or run the command in the denial.",
    example: Example {
        bad: &[
            "# It is deleted while two of its three pods are old.\n",
            example::REPLICATED_OPERATOR,
            "
status: {observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 2}
",
        ],
        good: "
# The rollout has finished.
status: {replicas: 2, updatedReplicas: 2}
",
    },
    settings: &[&HOLD_EXPIRES_AFTER],
    check: Check::Deletion(check),
};

fn check(subject: &Subject, settings: &Settings) -> Option<Violation> {
    let until = hold(subject.workload, subject.view, settings)?;
    let state = format!("it is rolling out ({})", subject.workload.progress_text());
    Some(describe_hold(&state, until))
}

pub fn describe_hold(state: &str, until: Timestamp) -> Violation {
    let help = format!(
        "Wait for the rollout to finish, or roll it back. Without progress, this hold expires at {until:.0}"
    );
    Violation::new(
        "status",
        format!("{state}, so deleting it now would take the old pods along with the new"),
        help,
    )
}

/// Until when a delete of the workload is held, if it is.
pub fn hold(workload: &Workload, view: &View, settings: &Settings) -> Option<Timestamp> {
    let has_pods_to_lose = workload.status.available > 0 || workload.has_old_pods();
    if !has_pods_to_lose || workload.is_past_progress_deadline() {
        return None;
    }
    let rollout = underway(workload, view).filter(|rollout| !rollout.was_down_before)?;
    let until = settings
        .get(&HOLD_EXPIRES_AFTER)
        .after(rollout.progressed.unwrap_or(view.now));
    (view.now < until && has_its_service_account(workload, view)).then_some(until)
}

/// Helm and operators remove the account whether or not the delete passed, and that cuts the pods off.
pub(super) fn has_its_service_account(workload: &Workload, view: &View) -> bool {
    if !view.is_live() {
        return true;
    }
    let name = &workload.pod.service_account;
    let account = view.named_object("v1", "ServiceAccount", &workload.meta.namespace, name);
    // A new namespace gets its default account a moment after it can take workloads.
    let allowance = Duration::seconds(if name == "default" { 2 } else { 0 });
    let created = workload
        .meta
        .creation_timestamp
        .map(|created| allowance.after(created));
    account
        .known()
        .is_some_and(|account| account.meta.creation_timestamp <= created)
}
