//! The flags that go with an injected switch, in a workload that got its switch earlier.

use super::{Draft, NOT_TAKEN, RULE, is_rollback, removal_notice};
use crate::analysis::Program;
use crate::engine::judge::Judge;
use crate::engine::{Context, Decision, Request};
use crate::model::{Container, Workload, keys};
use crate::policy::Action;
use crate::store::template_digest;
use serde_json::Value;

/// A container whose switch Keelhold injected.
pub(super) struct Injected<'a> {
    pub index: usize,
    pub program: &'a Program<'a>,
    pub switch: &'a str,
    /// The container as it is stored.
    pub before: Option<&'a Container>,
}

impl Injected<'_> {
    /// Keeps, restores or takes back each extra flag on record. `draft` must already show what becomes of the switch.
    pub fn carry_over(
        &self,
        context: Context,
        request: &Request,
        incoming: &Workload,
        draft: &mut Draft,
        decision: &mut Decision,
    ) {
        let container = self.program.container;
        let old = request.old_workload();
        let keeps_switch = draft.flags.iter().any(|(index, _)| *index == self.index);
        let is_same_image = self
            .before
            .is_none_or(|before| before.image == container.image);
        for flag in self.recorded([incoming].into_iter().chain(old)) {
            let is_taken = self.program.extra_flags().contains(&flag);
            let times_set = self.program.times_set(flag);
            if container.args.contains(flag) {
                let why = if times_set > 1 {
                    "it has a value of its own"
                } else if !is_same_image && !is_taken {
                    NOT_TAKEN
                } else if !keeps_switch {
                    "it went with the leader-election flag"
                } else {
                    draft.flags.push((self.index, flag.into()));
                    continue;
                };
                draft.remove(self.index, flag);
                decision.notices.push(removal_notice(flag, container, why));
                continue;
            }
            let was_set = self.before.is_some_and(|before| before.args.contains(flag));
            // A revision that had the switch alone is restored as it was.
            let is_undo = || {
                container.args.contains(self.switch)
                    && old.is_some_and(|old| is_rollback(context, request, old) == Some(true))
            };
            if keeps_switch && is_taken && was_set && times_set == 0 && !is_undo() {
                draft.append(self.index, flag);
            }
        }
    }

    /// The flags other than the switch that these workloads record for the container, each once.
    fn recorded<'w>(&self, workloads: impl Iterator<Item = &'w Workload>) -> Vec<&'w str> {
        // More than any profile has: the annotation is the user's to edit, and may be huge.
        const MOST: usize = 16;
        let mut flags = Vec::new();
        for workload in workloads {
            let entries = workload.meta.container_flags(keys::INJECTED);
            let own = entries.filter(|(name, _)| *name == self.program.container.name);
            for (_, flag) in own.skip(1).take(MOST) {
                if flag != self.switch && !flags.contains(&flag) {
                    flags.push(flag);
                }
            }
        }
        flags
    }
}

/// Adds the extra flags that an injected container lacks, if the request replaces the pods anyway.
pub(super) fn add_missing(
    context: Context,
    request: &Request,
    incoming: &Workload,
    draft: &mut Draft,
    decision: &mut Decision,
) {
    if draft.flags.is_empty() {
        return;
    }
    let subject = context.subject(&draft.workload);
    let mut missing = Vec::new();
    for (index, program) in subject.programs.iter().enumerate() {
        let is_injected = draft.flags.iter().any(|(injected, _)| *injected == index);
        if is_injected && program.command_line_obstacle().is_none() {
            let flags = program.unset_extra_flags().into_iter();
            missing.extend(flags.map(|flag| (index, flag.to_string())));
        }
    }
    if missing.is_empty() {
        return;
    }
    let judge = Judge::of_workload(context, &subject);
    if judge.config(RULE).action != Action::Fix
        || judge.exemption(RULE).is_some()
        || brings_new_template(context, request, incoming, draft) != Some(true)
    {
        return;
    }
    for (index, flag) in missing {
        draft.append(index, &flag);
        let name = &incoming.pod.containers[index].name;
        let notice = format!("[{RULE}] added {flag} to container {name}, beside its injected flag");
        decision.notices.push(notice);
    }
}

/// Whether the draft's template is neither the stored one nor an earlier one. The request's own
/// template cannot tell, since a manifest that is applied again differs by the injected switch.
fn brings_new_template(
    context: Context,
    request: &Request,
    incoming: &Workload,
    draft: &Draft,
) -> Option<bool> {
    let Some(stored) = request.envelope.old_object else {
        return Some(true);
    };
    let stored: Value = serde_json::from_str(stored).ok()?;
    let json = request.envelope.object?;
    let mut drafted: Value = serde_json::from_str(json).ok()?;
    json_patch::patch(&mut drafted, &draft.patch(incoming, json)?).ok()?;
    let digest = template_digest(&drafted["spec"]["template"]);
    if digest == template_digest(&stored["spec"]["template"]) {
        return Some(false);
    }
    if !context.view.is_live() {
        return Some(true);
    }
    let mut revisions = context.view.revisions(request.old_workload()?)?.iter();
    Some(revisions.all(|revision| revision.template_digest != digest))
}
