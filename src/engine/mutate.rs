//! The mutating webhook's decision: which leader-election flags to add, keep or take back.
//!
//! A container gets its *switch*, the flag that turns its election on, and with it the extra flags
//! that its profile names. The annotation `keelhold.dev/injected` lists them, the switch first.

mod extra_flags;

use super::judge::Judge;
use super::leases::lasting_pause;
use super::request::Payload;
use super::{Context, Decision, Mode, Operation, Request, Verdict};
use crate::analysis::{Election, Program, Subject};
use crate::model::{Container, Kind, Overlap, Workload, keys};
use crate::rules::{Fix, RuleId, lacks_lease_access};
use crate::store::template_digest;
use json_patch::PatchOperation;
use serde_json::{Value, json};
use std::sync::Arc;

const RULE: RuleId = RuleId::MissingLeaderElection;
const NOT_TAKEN: &str = "its new image is not known to take it";

pub fn mutate(context: Context, request: &Request) -> Decision {
    let envelope = &request.envelope;
    let Payload::Workload(incoming) = &request.payload else {
        return Decision::default();
    };
    if envelope.operation == Operation::Delete
        || incoming.kind == Kind::DaemonSet
        || incoming.meta.is_terminating()
        || context.options.excludes(envelope.namespace)
    {
        return Decision::default();
    }
    let mut decision = Decision {
        mode: context.mode_in(envelope.namespace),
        ..Decision::default()
    };
    let subject = context.subject(incoming);
    // Only a container that lacks its flag, or a record of an earlier injection, calls for any work.
    if !subject
        .programs
        .iter()
        .any(|program| program.election == Election::Unset)
        && incoming.meta.annotations.get(keys::INJECTED).is_none()
        && !extra_flags::concern(&subject, request.old_workload())
    {
        return decision;
    }
    let mut draft = Draft {
        workload: (**incoming).clone(),
        flags: Vec::new(),
        added: Vec::new(),
        notices: Vec::new(),
    };
    let write = Write {
        context,
        request,
        subject: &subject,
    };
    carry_over(write, &mut draft);

    if decision.mode == Mode::Enforce {
        extra_flags::add_missing(write, &mut draft);
    }

    let subject = context.subject(&draft.workload);
    let judge = Judge::of_workload(context, &subject);
    decision.object = Some(judge.object.clone());
    let mut findings = judge.check(RULE, &subject);
    let is_wanted = findings
        .iter()
        .any(|finding| finding.verdict != Verdict::Exempt);
    // What is not fixed here is the validating webhook's to report.
    findings.retain(|finding| {
        finding.verdict == Verdict::Fix && untimely(context, request, incoming).is_none()
    });
    if !findings.is_empty() && decision.mode == Mode::Enforce {
        let pause = lasting_pause(context, &subject);
        let pause = pause.filter(|pause| !draft.notices.contains(pause));
        draft.notices.extend(pause);
    }
    for finding in findings.iter().filter(|_| decision.mode == Mode::Enforce) {
        if let Some(Fix::InjectFlag {
            container,
            flag,
            extra_flags,
        }) = &finding.fix
        {
            for flag in [flag].into_iter().chain(extra_flags) {
                draft.append(*container, flag);
            }
        }
    }
    decision.findings = findings;
    if let Some(old) = request.old_workload().filter(|_| is_wanted) {
        remember_dropped(&context.subject(old), &mut draft);
    }
    match draft.patch(incoming, envelope.object.unwrap_or_default()) {
        Some(patch) => decision.patch = patch,
        None => decision.findings.clear(),
    }
    decision.notices = draft.notices;
    decision
}

/// Why this request must not be the one that brings a new flag.
pub(super) fn untimely(
    context: Context,
    request: &Request,
    workload: &Workload,
) -> Option<&'static str> {
    let old = request.old_workload()?;
    if old.template_hash == workload.template_hash {
        let old = context.subject(old);
        let is_restoring = dropped_flags(&old).next().is_some();
        return (old.runs_two_pods() && !is_restoring).then_some(
            "this request does not change the template, and the flag would start a rollout",
        );
    }
    match is_rollback(context, request, old) {
        Some(true) => Some("this is a rollback"),
        None if context.view.is_live() => {
            Some("Keelhold could not tell whether this is a rollback")
        }
        _ => None,
    }
}

/// The containers of a stored workload that lack a flag which its record lists, and that flag.
/// An apply drops a flag, and leaves the record, when Keelhold is not there to keep it.
fn dropped_flags<'a>(stored: &'a Subject) -> impl Iterator<Item = (&'a str, &'a str)> {
    stored
        .workload
        .meta
        .container_flags(keys::INJECTED)
        .filter(|(name, flag)| {
            stored.programs.iter().any(|program| {
                program.container.name == *name
                    && program.election == Election::Unset
                    && program.flag() == Some(*flag)
            })
        })
}

/// Warns of each dropped flag that could not be put back, and keeps its record for the next request.
fn remember_dropped(stored: &Subject, draft: &mut Draft) {
    for (name, flag) in dropped_flags(stored) {
        let containers = &draft.workload.pod.containers;
        let Some(index) = containers.iter().position(|container| {
            container.name == name && !container.words().any(|word| word.starts_with(flag))
        }) else {
            continue;
        };
        draft.flags.push((index, flag.into()));
        draft.notices.push(format!(
            "[{RULE}] container {name} has lost the injected {flag}, and runs without a leader election. Add the flag to its manifest"
        ));
    }
}

/// Whether the request's template is that of an earlier revision.
pub(super) fn is_rollback(context: Context, request: &Request, old: &Workload) -> Option<bool> {
    let revisions = context.view.revisions(old)?;
    let object: Value = serde_json::from_str(request.envelope.object?).ok()?;
    let digest = template_digest(&object["spec"]["template"]);
    Some(
        revisions
            .iter()
            .any(|revision| !revision.is_current && revision.template_digest == digest),
    )
}

/// A request to create or update a workload, and the workload as it was sent.
#[derive(Clone, Copy)]
struct Write<'a> {
    context: Context<'a>,
    request: &'a Request<'a>,
    subject: &'a Subject<'a>,
}

impl Write<'_> {
    fn is_known_rollback(self) -> bool {
        let old = self.request.old_workload();
        old.is_some_and(|old| is_rollback(self.context, self.request, old) == Some(true))
    }

    fn is_exempt(self) -> bool {
        let judge = Judge::of_workload(self.context, self.subject);
        judge.exemption(RULE).is_some()
    }
}

/// The workload as it will be stored, with the flags in it that are Keelhold's.
struct Draft {
    workload: Workload,
    flags: Vec<(usize, String)>,
    /// The extra flags of containers that elect by themselves.
    added: Vec<(usize, String)>,
    /// What the client is told of the changes.
    notices: Vec<String>,
}

impl Draft {
    fn append(&mut self, container: usize, flag: &str) {
        self.set(container, flag);
        self.flags.push((container, flag.into()));
    }

    fn set(&mut self, container: usize, flag: &str) {
        let args = &mut Arc::make_mut(&mut self.workload.pod.containers)[container].args;
        if !args.contains(flag) {
            *args = args.with(flag);
        }
    }

    /// The value of an annotation that lists these flags.
    fn record(&self, flags: &[(usize, String)]) -> String {
        let mut flags = flags.to_vec();
        flags.sort_by_key(|(container, _)| *container);
        let containers = &self.workload.pod.containers;
        let entries = flags.iter();
        let entries = entries.map(|(index, flag)| format!("{}={flag}", containers[*index].name));
        entries.collect::<Vec<_>>().join(",")
    }

    fn remove(&mut self, container: usize, flag: &str) {
        let args = &mut Arc::make_mut(&mut self.workload.pod.containers)[container].args;
        *args = args.iter().filter(|arg| *arg != flag).collect();
    }

    fn take_back(&mut self, container: usize, flag: &str, why: &str) {
        self.remove(container, flag);
        let name = &self.workload.pod.containers[container].name;
        let notice = format!("[{RULE}] removed the injected {flag} from container {name}: {why}");
        self.notices.push(notice);
    }

    /// The operations that turn `incoming` into the draft. A patch that would not apply fails the
    /// request even under `failurePolicy: Ignore`, so it is tried here first.
    fn patch(&self, incoming: &Workload, json: &str) -> Option<Vec<PatchOperation>> {
        let containers = &self.workload.pod.containers;
        let changed = incoming
            .pod
            .containers
            .iter()
            .zip(containers.iter())
            .filter(|(before, after)| before.args != after.args);
        let mut operations: Vec<Value> = changed
            .flat_map(|(before, after)| args_operations(before, after))
            .collect();
        let mut records = vec![
            (keys::INJECTED, self.record(&self.flags)),
            (keys::ADDED, self.record(&self.added)),
        ];
        records.retain(|(key, record)| {
            incoming.meta.annotations.get(key).unwrap_or_default() != record
        });
        if operations.is_empty() && records.is_empty() {
            return Some(Vec::new());
        }
        let mut object: Value = serde_json::from_str(json).ok()?;
        if !records.is_empty() && !object["metadata"]["annotations"].is_object() {
            operations.push(json!({"op": "add", "path": "/metadata/annotations", "value": {}}));
        }
        for (key, record) in records {
            let path = format!("/metadata/annotations/{}", key.replace('/', "~1"));
            operations.push(if record.is_empty() {
                json!({"op": "remove", "path": path})
            } else {
                json!({"op": "add", "path": path, "value": record})
            });
        }
        let operations: Vec<PatchOperation> = serde_json::from_value(operations.into()).ok()?;
        json_patch::patch(&mut object, &operations)
            .ok()
            .map(|()| operations)
    }
}

pub(super) fn args_operations(before: &Container, after: &Container) -> Vec<Value> {
    let path = format!(
        "/spec/template/spec/{}/{}/args",
        before.list_name(),
        before.index
    );
    let (old, new): (Vec<_>, Vec<_>) = (before.args.iter().collect(), after.args.iter().collect());
    match new.strip_prefix(old.as_slice()).filter(|_| !old.is_empty()) {
        Some(added) => added
            .iter()
            .map(|flag| json!({"op": "add", "path": format!("{path}/-"), "value": flag}))
            .collect(),
        None => vec![json!({"op": "add", "path": path, "value": new})],
    }
}

/// Keeps the flags of earlier injections where they are still right, in every mode: dropping one would start a
/// rollout without an election. Takes back those that a new image is not known to accept.
fn carry_over(write: Write, draft: &mut Draft) {
    let (incoming, old) = (write.subject.workload, write.request.old_workload());
    for (index, program) in write.subject.programs.iter().enumerate() {
        let container = program.container;
        let recorded = |workload: &'_ Workload| {
            workload
                .meta
                .container_flags(keys::INJECTED)
                .find(|(name, _)| *name == container.name)
                .map(|(_, flag)| flag.to_string())
        };
        let mut stored = old.iter().flat_map(|old| old.pod.containers.iter());
        let before = stored.find(|before| before.name == container.name);
        // A manifest that was once exported from a cluster may carry a record that is out of date.
        let is_in_use = |flag: &String| {
            container.args.contains(flag) || before.is_some_and(|before| before.args.contains(flag))
        };
        let injected = [Some(incoming), old]
            .into_iter()
            .flatten()
            .filter_map(recorded)
            .find(is_in_use);
        let electing = Electing {
            index,
            program,
            injected: injected.as_deref(),
            before,
        };
        electing.carry_switch_over(write, draft);
        electing.carry_extra_flags_over(write, draft);
    }
}

/// A container that may have flags on record.
struct Electing<'a> {
    index: usize,
    program: &'a Program<'a>,
    /// Its switch, if Keelhold injected that.
    injected: Option<&'a str>,
    /// The container as it is stored.
    before: Option<&'a Container>,
}

impl Electing<'_> {
    fn has_same_image(&self) -> bool {
        let image = &self.program.container.image;
        self.before.is_none_or(|before| before.image == *image)
    }

    fn had(&self, flag: &str) -> bool {
        self.before.is_some_and(|before| before.args.contains(flag))
    }

    fn carry_switch_over(&self, write: Write, draft: &mut Draft) {
        let Some(flag) = self.injected else {
            return;
        };
        let is_accepted = self.program.flag() == Some(flag);
        if !self.program.container.args.contains(flag) {
            if is_accepted && self.had(flag) && self.should_restore_switch(write) {
                draft.append(self.index, flag);
            }
        } else if self.has_same_image() || is_accepted || self.program.is_on_by_default_with(flag) {
            draft.flags.push((self.index, flag.into()));
        } else {
            draft.take_back(self.index, flag, NOT_TAKEN);
        }
    }

    /// Whether a switch that the request leaves out is put back.
    fn should_restore_switch(&self, write: Write) -> bool {
        let (subject, program) = (write.subject, self.program);
        if program.election != Election::Unset
            || program.command_line_obstacle().is_some()
            || subject.limits_overlap(Overlap::Never).is_some()
            || write.is_exempt()
            || (!self.has_same_image()
                && (program.is_ready_only_as_leader() || lacks_lease_access(subject, program)))
        {
            return false;
        }
        // `kubectl rollout undo` restores the revision's annotations but keeps the revision number. An apply does neither.
        let annotations = &subject.workload.meta.annotations;
        let is_undo =
            annotations.get(keys::INJECTED).is_none() && annotations.get(keys::REVISION).is_some();
        (self.has_same_image() && !is_undo) || !write.is_known_rollback()
    }
}
