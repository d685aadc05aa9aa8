//! The members of a gated group, and which requests replace their pods.

use crate::analysis;
use crate::engine::Context;
use crate::engine::judge::workload_target;
use crate::model::{CustomObject, Name, Source, Strategy, Workload, stable_hash};
use crate::policy::{Gate, PolicyTarget};
use crate::store::{Fact, View};
use jiff::Timestamp;

/// Members that look unhealthy in the cache are read again, up to this many.
const MOST_REFRESHED: usize = 16;

/// `Kind/name`, which is how a gate's Lease names a member.
pub(super) fn key(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, workload.meta.name)
}

/// The stored workload with all of its fields, for expressions.
pub(super) fn whole_object<'a>(member: &Workload, view: &View<'a>) -> Option<&'a CustomObject> {
    let (kind, meta) = (member.kind.name(), &member.meta);
    view.named_object("apps/v1", kind, &meta.namespace, &meta.name)
        .known()
}

pub(super) fn is_healthy(workload: &Workload) -> bool {
    workload.status.available >= workload.desired()
}

/// Whether the workload's spec keeps its controller from replacing any pod, whatever the template says.
fn is_frozen(workload: &Workload) -> bool {
    workload.paused
        || workload.strategy == Strategy::OnDelete
        || (workload.partition() > 0 && workload.partition() >= workload.desired())
}

/// Whether the member is healthy, and has replaced every pod that its spec lets it replace.
pub(super) fn is_at_rest(member: &Workload) -> bool {
    let is_waiting = is_frozen(member) && member.is_observed();
    is_healthy(member) && (member.has_settled(None) || is_waiting)
}

/// Whether storing `new` makes the controller replace pods: by a new template, or by letting an earlier one roll.
pub(super) fn replaces_pods(old: &Workload, new: &Workload) -> bool {
    if is_frozen(new) || old.desired() == 0 {
        return false;
    }
    if new.template_hash != old.template_hash {
        return true;
    }
    let lets_more_roll =
        old.paused || old.strategy == Strategy::OnDelete || new.partition() < old.partition();
    // A status that is behind may not show the old pods yet.
    let may_have_old_pods =
        !old.is_observed() || old.status.pods - old.status.updated > new.partition();
    lets_more_roll && may_have_old_pods
}

/// When the member's rollout last made progress, if it is replacing pods. A change that only waits does not count.
pub(super) fn rolling_since(member: &Workload, view: &View) -> Option<Timestamp> {
    if is_frozen(member) && is_healthy(member) {
        return None;
    }
    let rollout = analysis::underway(member, view)?;
    Some(rollout.progressed.unwrap_or(view.now))
}

pub(super) struct InFlight {
    pub key: String,
    pub domain: Option<Name>,
    /// When it stops counting as in flight.
    pub expires: Timestamp,
}

/// The other workloads of a workload's namespace and controlling owner, from which each gate picks its group.
pub(super) struct Neighbours<'a> {
    view: &'a View<'a>,
    member: &'a Workload,
    others: Vec<Neighbour<'a>>,
}

struct Neighbour<'a> {
    workload: &'a Workload,
    target: PolicyTarget<'a>,
}

fn owner_uid(workload: &Workload) -> &str {
    workload.meta.manager().map_or("", |owner| &owner.uid)
}

fn group_label<'a>(workload: &'a Workload, key: &str) -> &'a str {
    workload.meta.labels.get(key).unwrap_or_default()
}

fn is_neighbour(other: &Workload, member: &Workload) -> bool {
    !other.is(member) && !other.meta.is_terminating() && owner_uid(other) == owner_uid(member)
}

fn has_same_group_labels(gate: &Gate, other: &Workload, member: &Workload) -> bool {
    let mut keys = gate.group_by.iter();
    keys.all(|key| group_label(other, key) == group_label(member, key))
}

/// Whether the gate applies to the member's group. It stops counting as soon as it knows.
pub(super) fn is_group_large_enough(context: Context, member: &Workload, gate: &Gate) -> bool {
    let is_matched = |other: &Workload| {
        let target = workload_target(context, &context.subject(other));
        gate.scope.holds_for(&target)
    };
    let needed = gate.min_members().saturating_sub(1);
    let others = context
        .view
        .read_or_last_seen(Source::WORKLOADS)
        .workloads_in(&member.meta.namespace)
        .filter(|other| is_neighbour(other, member) && has_same_group_labels(gate, other, member))
        .filter(|other| is_matched(other));
    others.take(needed).count() == needed
}

impl<'a> Neighbours<'a> {
    pub fn of(context: Context<'a>, member: &'a Workload) -> Self {
        let view = context.view;
        let others = view
            .read_or_last_seen(Source::WORKLOADS)
            .workloads_in(&member.meta.namespace)
            .filter(|other| is_neighbour(other, member))
            .map(|workload| Neighbour {
                workload,
                target: workload_target(context, &context.subject(workload)),
            })
            .collect();
        Self {
            view,
            member,
            others,
        }
    }

    pub fn group(&self, gate: &'a Gate) -> Group<'a> {
        let mut others = Vec::new();
        let mut refreshed = 0;
        for Neighbour { workload, target } in &self.others {
            if !gate.scope.holds_for(target) || !has_same_group_labels(gate, workload, self.member)
            {
                continue;
            }
            if workload.has_settled(None) || refreshed == MOST_REFRESHED {
                others.push(*workload);
                continue;
            }
            refreshed += 1;
            match self.view.fresh_workload(workload.key()) {
                Fact::Known(fresh) => others.push(fresh),
                Fact::Unknown => others.push(*workload),
                Fact::Absent => {}
            }
        }
        Group {
            gate,
            member: self.member,
            others,
        }
    }
}

/// The workloads that share one gate with the member that is being updated.
pub(super) struct Group<'a> {
    gate: &'a Gate,
    member: &'a Workload,
    pub others: Vec<&'a Workload>,
}

impl Group<'_> {
    pub fn lease_name(&self, gate_name: &str) -> String {
        let member = self.member;
        let mut parts = vec![gate_name, &member.meta.namespace, owner_uid(member)];
        parts.extend(
            self.gate
                .group_by
                .iter()
                .map(|key| group_label(member, key)),
        );
        format!("keelhold-gate-{:016x}", stable_hash(&parts))
    }

    pub fn domain_of(&self, workload: &Workload) -> Option<Name> {
        let key = self.gate.failure_domain.as_ref()?;
        let own = workload.meta.labels.get(key);
        own.or_else(|| workload.pod.labels.get(key)).map(Name::from)
    }
}
