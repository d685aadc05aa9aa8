use super::delete_during_rollout::has_its_service_account;
use super::{Check, Example, Rule, Settings, Violation, example};
use crate::analysis::Subject;

pub static RULE: Rule = Rule {
    summary: "A controller that is at work is deleted, or scaled to zero.",
    documentation: "\
A mistaken prune, uninstall or `kubectl scale` stops a controller as surely as a bad upgrade does. Turn this rule on for
the controllers that must never stop. A denial gives a `kubectl annotate` command that overrides it, even where a policy
forbids other annotation exemptions. Unlike the hold of `delete-during-rollout`, it does not expire.

Never held: a controller with no available pod or without its service account, Kubernetes' own clean-up, an orphan
delete, and anything in a terminating namespace. Only warned: an autoscaler, Flux's prune, and a service account that
stops an operator-managed workload, since that may be its operator replacing it.",
    what_to_do: "If you meant it, run the command in the denial.",
    example: Example {
        bad: &[
            "# It is deleted while its pod is available.\n",
            example::OPERATOR,
            "
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}
",
        ],
        good: "
# No pod is available, so the delete takes nothing down.
status: {availableReplicas: 0}
",
    },
    settings: &[],
    check: Check::Deletion(check),
};

fn check(subject: &Subject, _: &Settings) -> Option<Violation> {
    takedown(subject, "metadata.name", "deleting it")
}

/// `subject` is the workload as it is before the request.
pub fn scale_to_zero(subject: &Subject) -> Option<Violation> {
    takedown(subject, "spec.replicas", "scaling it to zero")
}

fn takedown(subject: &Subject, path: &str, act: &str) -> Option<Violation> {
    let workload = subject.workload;
    let is_at_work = workload.desired() > 0 && workload.status.available > 0;
    if !is_at_work || !subject.is_controller() || !has_its_service_account(workload, subject.view) {
        return None;
    }
    Some(Violation::new(
        path,
        format!("it is a running controller, and {act} stops all of its work"),
        "Make sure that nothing still depends on it",
    ))
}
