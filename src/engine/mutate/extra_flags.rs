//! The extra flags of a container that already elects: by a switch that was injected earlier, or by itself.
//!
//! Those beside an injected switch are recorded with it. The others are in `keelhold.dev/added-flags`, since an apply
//! that drops them costs seconds and not the election.

use super::{Draft, Electing, NOT_TAKEN, RULE, Write};
use crate::analysis::{Election, Program, Subject};
use crate::engine::judge::Judge;
use crate::engine::leases::lasting_pause;
use crate::model::{Workload, keys};
use crate::policy::Action;
use crate::rules::operator_against_flags;
use crate::store::template_digest;
use serde_json::Value;

impl Draft {
    fn is_injected(&self, container: usize) -> bool {
        self.flags.iter().any(|(index, _)| *index == container)
    }

    /// Records an extra flag, and sets it unless it is there.
    fn keep_extra(&mut self, container: usize, flag: &str) {
        let is_injected = self.is_injected(container);
        self.set(container, flag);
        let record = if is_injected {
            &mut self.flags
        } else {
            &mut self.added
        };
        record.push((container, flag.into()));
    }
}

/// Whether a workload that Keelhold has not injected could gain or lose an extra flag.
pub(super) fn concern(subject: &Subject, old: Option<&Workload>) -> bool {
    let has_record = |workload: &Workload| workload.meta.annotations.get(keys::ADDED).is_some();
    let lacks_flag = |program: &Program| {
        program.election == Election::On && !program.unset_extra_flags().is_empty()
    };
    has_record(subject.workload)
        || old.is_some_and(has_record)
        || subject.programs.iter().any(lacks_flag)
}

impl Electing<'_> {
    /// Keeps, restores or takes back each extra flag on record. `draft` must already show what becomes of the switch.
    pub(super) fn carry_extra_flags_over(&self, write: Write, draft: &mut Draft) {
        let container = self.program.container;
        let old = write.request.old_workload();
        let still_elects = match self.injected {
            Some(_) => draft.is_injected(self.index),
            None => self.program.election == Election::On,
        };
        for flag in self.recorded([write.subject.workload].into_iter().chain(old)) {
            let is_taken = self.program.extra_flag_like(flag).is_some();
            let times_set = self.program.times_set(flag);
            if container.args.contains(flag) {
                let why = if times_set > 1 {
                    "it has a value of its own"
                } else if !self.has_same_image() && !is_taken {
                    NOT_TAKEN
                } else if !still_elects {
                    "it went with the leader-election flag"
                } else {
                    draft.keep_extra(self.index, flag);
                    continue;
                };
                draft.take_back(self.index, flag, why);
                continue;
            }
            if still_elects
                && is_taken
                && self.had(flag)
                && times_set == 0
                && self.may_restore(write)
            {
                draft.keep_extra(self.index, flag);
            }
        }
    }

    fn may_restore(&self, write: Write) -> bool {
        let program = self.program;
        match self.injected {
            // A revision that had the switch alone is restored as it was.
            Some(switch) => !(program.container.args.contains(switch) && write.is_known_rollback()),
            None => {
                program.command_line_obstacle().is_none()
                    && !write.is_exempt()
                    && !write.is_known_rollback()
            }
        }
    }

    /// The flags other than the switch that these workloads record for the container, each once.
    fn recorded<'w>(&self, workloads: impl Iterator<Item = &'w Workload>) -> Vec<&'w str> {
        // More than any profile has: the annotation is the user's to edit, and may be huge.
        const MOST: usize = 16;
        let (key, switches) = match self.injected {
            Some(_) => (keys::INJECTED, 1),
            None => (keys::ADDED, 0),
        };
        let mut flags = Vec::new();
        for workload in workloads {
            let entries = workload.meta.container_flags(key);
            let own = entries.filter(|(name, _)| *name == self.program.container.name);
            for (_, flag) in own.skip(switches).take(MOST) {
                if Some(flag) != self.injected && !flags.contains(&flag) {
                    flags.push(flag);
                }
            }
        }
        flags
    }
}

/// Adds the extra flags that an electing container lacks or has with an outdated value, if the request replaces the pods anyway.
pub(super) fn add_missing(write: Write, draft: &mut Draft) {
    let (context, incoming) = (write.context, write.subject.workload);
    let subject = context.subject(&draft.workload);
    let mut missing = Vec::new();
    for (index, program) in subject.programs.iter().enumerate() {
        if program.election == Election::On && program.command_line_obstacle().is_none() {
            let flags = program.unset_extra_flags().into_iter();
            missing.extend(flags.map(|flag| (index, flag.to_string())));
        }
    }
    let mut outdated = Vec::new();
    for (index, flag) in draft.flags.iter().chain(&draft.added) {
        if let Some(current) = subject.programs[*index].extra_flag_like(flag)
            && current != flag
        {
            missing.push((*index, current.into()));
            outdated.push((*index, flag.clone()));
        }
    }
    if missing.is_empty() {
        return;
    }
    let judge = Judge::of_workload(context, &subject);
    let config = judge.config(RULE);
    if operator_against_flags(incoming, &config.settings).is_some() {
        missing.retain(|(index, _)| draft.is_injected(*index));
        outdated.retain(|(index, _)| draft.is_injected(*index));
    }
    if missing.is_empty()
        || config.action != Action::Fix
        || judge.exemption(RULE).is_some()
        || brings_new_template(write, draft) != Some(true)
    {
        return;
    }
    let pause = lasting_pause(context, &subject);
    for entry @ (index, flag) in &outdated {
        draft.remove(*index, flag);
        draft.flags.retain(|recorded| recorded != entry);
        draft.added.retain(|recorded| recorded != entry);
    }
    for (index, flag) in missing {
        draft.keep_extra(index, &flag);
        let name = &incoming.pod.containers[index].name;
        let notice = format!(
            "[{RULE}] added {flag} to container {name}, so that a follower takes over sooner"
        );
        draft.notices.push(notice);
    }
    draft.notices.extend(pause);
}

/// Whether the draft's template is neither the stored one nor an earlier one. The request's own
/// template cannot tell, since a manifest that is applied again differs by the injected switch.
fn brings_new_template(write: Write, draft: &Draft) -> Option<bool> {
    let (view, request) = (write.context.view, write.request);
    let Some(stored) = request.envelope.old_object else {
        return Some(true);
    };
    let stored: Value = serde_json::from_str(stored).ok()?;
    let json = request.envelope.object?;
    let mut drafted: Value = serde_json::from_str(json).ok()?;
    json_patch::patch(&mut drafted, &draft.patch(write.subject.workload, json)?).ok()?;
    let digest = template_digest(&drafted["spec"]["template"]);
    if digest == template_digest(&stored["spec"]["template"]) {
        return Some(false);
    }
    if !view.is_live() {
        return Some(true);
    }
    let mut revisions = view.revisions(request.old_workload()?)?.iter();
    Some(revisions.all(|revision| revision.template_digest != digest))
}
