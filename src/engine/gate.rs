//! Gates: whether a member of a group may replace its pods now.

mod conditions;
mod state;

use super::judge::{Judge, workload_target};
use super::{Context, Decision, Effect, Finding, Mode, Request, Verdict, mutate};
use crate::model::{Duration, Fact, Kind, Name, Source, Strategy, Workload, keys, stable_hash};
use crate::policy::{Action, Gate, OnUnknown, RuleConfig};
use crate::rules::{self, RuleId, Violation, listed};
use conditions::Conditions;
use jiff::Timestamp;
use state::{Place, Standing, State};

/// The annotation of a gate's Lease that holds its state.
pub const GATE_STATE: &str = "keelhold.dev/gate-state";
/// Members that look unhealthy in the cache are read again, up to this many.
const MOST_REFRESHED: usize = 16;

/// A compare-and-swap of a gate's Lease.
#[derive(Debug)]
pub struct GateWrite {
    pub lease: String,
    /// The version that the decision read; `None` if there was no Lease.
    pub resource_version: Option<Name>,
    pub state: String,
    pub denial_if_unwritten: Option<Finding>,
}

pub(super) fn judge(context: Context, request: &Request, judge: &Judge, workload: &Workload, decision: &mut Decision) {
    let mut gates = context.policies.gates.iter().filter(|(_, gate)| gate.scope.holds_for(&judge.target)).peekable();
    let Some(old) = gates.peek().and_then(|_| request.old_workload()) else { return };
    let is_resumed = old.paused && old.has_old_pods();
    let replaces_pods = !workload.paused
        && workload.strategy != Strategy::OnDelete
        && (workload.template_hash != old.template_hash || is_resumed);
    if !replaces_pods || old.desired() == 0 || !context.view.is_live() {
        return;
    }
    let mut writes = Vec::new();
    for (name, gate) in gates {
        let passage = Passage { context, request, judge, name, gate, old };
        let (finding, write) = passage.decide(workload);
        let is_shut = finding.as_ref().is_some_and(|finding| finding.verdict == Verdict::Deny);
        writes.extend(write.map(|write| (is_shut, write)));
        decision.shut_gates.extend(is_shut.then(|| name.clone()));
        decision.findings.extend(finding);
    }
    // A request that one gate holds takes no place at another.
    let is_held = decision.would_deny();
    let writes = writes.into_iter().filter(|(is_hold, _)| decision.mode == Mode::Enforce && *is_hold == is_held);
    decision.effects.extend(writes.map(|(_, write)| Effect::WriteGate(Box::new(write))));
}

fn member_key(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, workload.meta.name)
}

fn is_healthy(workload: &Workload) -> bool {
    workload.status.available >= workload.desired()
}

/// One member's request at one gate.
struct Passage<'a> {
    context: Context<'a>,
    request: &'a Request<'a>,
    judge: &'a Judge<'a>,
    name: &'a str,
    gate: &'a Gate,
    old: &'a Workload,
}

impl<'a> Passage<'a> {
    fn group_of(&self, workload: &'a Workload) -> Vec<&'a str> {
        let labels = self.gate.group_by.iter().map(|key| workload.meta.labels.get(key).unwrap_or_default());
        [workload.meta.namespace.as_str(), workload.meta.controller().map_or("", |owner| &owner.uid)]
            .into_iter()
            .chain(labels)
            .collect()
    }

    fn domain_of(&self, workload: &Workload) -> Option<Name> {
        let key = self.gate.failure_domain.as_ref()?;
        workload.meta.labels.get(key).or_else(|| workload.pod.labels.get(key)).map(Name::from)
    }

    /// The other members, with those that the cache shows in trouble read again.
    fn others(&self) -> Vec<&'a Workload> {
        let (context, group) = (self.context, self.group_of(self.old));
        let is_member = |other: &&'a Workload| {
            !other.is(self.old)
                && !other.meta.is_terminating()
                && self.group_of(other) == group
                && self.gate.scope.holds_for(&workload_target(context, &context.subject(other)))
        };
        let mut refreshed = 0;
        let members = context.view.inventory.workloads_in(&self.old.meta.namespace).map(|other| &**other).filter(is_member);
        let refresh = |cached: &'a Workload| {
            if cached.has_settled(None) || refreshed == MOST_REFRESHED {
                return Some(cached);
            }
            refreshed += 1;
            match context.view.fresh_workload(cached.key()) {
                Fact::Known(fresh) => Some(fresh),
                Fact::Absent => None,
                Fact::Unknown => Some(cached),
            }
        };
        members.filter_map(refresh).collect()
    }

    fn finding(&self, action: Action, message: String, until: Option<Timestamp>) -> Finding {
        let skip_until = Duration::minutes(60).after(self.context.view.now);
        let command = self.judge.annotate_command(&format!("{}={skip_until:.0}", keys::SKIP_GATES_UNTIL));
        let help = match (action, until) {
            (Action::Deny, Some(until)) => {
                format!("Try again shortly; this hold expires at {until:.0}. To pass now, first run: {command}")
            }
            (Action::Deny, None) => format!("Try again shortly. To pass now, first run: {command}"),
            _ => "Watch the group's health while this member rolls".into(),
        };
        let violation = Violation::new("spec.template", format!("gate {} {message}", self.name), help);
        self.judge.finding(RuleId::Gate, &RuleConfig { action, ..RuleConfig::default() }, violation)
    }

    fn hold(&self, why: String, until: Option<Timestamp>) -> Finding {
        self.finding(Action::Deny, format!("is shut: {why}"), until)
    }

    fn decide(&self, incoming: &Workload) -> (Option<Finding>, Option<GateWrite>) {
        let (view, gate, old) = (self.context.view, self.gate, self.old);
        let others = self.others();
        let is_complete = Kind::ALL.iter().all(|kind| view.read(Source::Workloads(*kind)).is_some());
        if is_complete && others.len() + 1 < gate.min_members.unwrap_or(3) {
            return (None, None);
        }
        let conditions = Conditions::new(self.context, gate, old, &others);
        if conditions.skips_gate(self.request) {
            return (None, None);
        }
        let skip_until = incoming.meta.annotations.get(keys::SKIP_GATES_UNTIL).and_then(|text| text.parse::<Timestamp>().ok());
        let is_overridden = skip_until.is_some_and(|until| view.now < until);
        let lease = format!("keelhold-gate-{:016x}", stable_hash(&[&[self.name], self.group_of(old).as_slice()].concat()));
        let stored = view.gate_state(&lease);
        let before = stored.known().map(State::of_lease).unwrap_or_default();
        let mut state = before.clone();
        let must_pass =
            is_overridden || !is_healthy(old) || rules::underway(old, view).is_some() || state.is_pending(old, gate, view.now);
        let unwritable = || {
            Some(self.hold("its place cannot be recorded".into(), None))
                .filter(|finding| !must_pass && finding.verdict == Verdict::Deny)
        };
        if matches!(stored, Fact::Unknown) {
            return (unwritable(), None);
        }
        let finding = match must_pass {
            true => is_overridden.then(|| self.finding(Action::Warn, format!("is skipped by {}", keys::SKIP_GATES_UNTIL), None)),
            false if !is_complete && gate.on_unknown == OnUnknown::Hold => {
                Some(self.hold("its members cannot be read".into(), None))
            }
            false => self.check(&mut state, &others, &conditions),
        };
        let is_held = finding.as_ref().is_some_and(|finding| finding.verdict == Verdict::Deny);
        if !is_held {
            state.take_place(Place::new(old, self.domain_of(old), view.now), old, gate);
        }
        let write = (state != before).then(|| GateWrite {
            lease,
            resource_version: stored.known().map(|lease| lease.meta.resource_version.clone()),
            state: state.to_json(),
            denial_if_unwritten: unwritable().filter(|_| !is_held),
        });
        (finding, write)
    }

    /// Checks the places and then the conditions, and brings `state` up to date with what it finds.
    fn check(&self, state: &mut State, others: &[&'a Workload], conditions: &Conditions) -> Option<Finding> {
        let (view, gate) = (self.context.view, self.gate);
        let (mut in_flight, mut returned) = (Vec::new(), Vec::new());
        for (key, place) in state.places.iter().filter(|(key, _)| **key != member_key(self.old)) {
            match place.standing(key, &self.old.meta.namespace, gate, view) {
                Standing::InFlight => in_flight.push((key.clone(), place.domain.clone(), place.expiry(gate))),
                Standing::Returned(member) => returned.push(member),
                Standing::Void => {}
            }
        }
        // A member can roll without a place: in audit mode, or while Keelhold was down.
        for other in others.iter().filter(|other| !state.places.contains_key(&member_key(other))) {
            let until = rules::underway(other, view)
                .map(|rollout| gate.place_expires_after().after(rollout.progressed.unwrap_or(view.now)));
            in_flight
                .extend(until.filter(|until| view.now < *until).map(|until| (member_key(other), self.domain_of(other), until)));
        }
        let domain = self.domain_of(self.old);
        let shares_domain = domain.is_some() && in_flight.iter().all(|(_, other, _)| *other == domain);
        if in_flight.len() >= gate.max_in_flight.map_or(1, usize::from) && !shares_domain {
            let names = listed(in_flight.iter().map(|(key, ..)| key.replace('/', " ")));
            let until = in_flight.iter().map(|(.., until)| *until).min();
            return Some(
                self.hold(format!("{names} {} still in flight", if in_flight.len() == 1 { "is" } else { "are" }), until),
            );
        }
        let is_in_flight = |other: &Workload| in_flight.iter().any(|(key, ..)| *key == member_key(other));
        let resting: Vec<&Workload> = others.iter().copied().filter(|other| !is_in_flight(other)).collect();
        let finding = match conditions.first_failure(self.request, &returned, &resting) {
            None => {
                state.end_hold();
                None
            }
            Some(_) if mutate::is_rollback(self.context, self.request, self.old) == Some(true) => None,
            Some(why) => {
                let until = state.continue_hold(gate, view.now);
                if view.now < until {
                    return Some(self.hold(why, Some(until)));
                }
                Some(self.finding(Action::Warn, format!("lets it pass because its hold expired, though {why}"), None))
            }
        };
        state.places.retain(|key, _| in_flight.iter().any(|(flying, ..)| flying == key));
        finding
    }
}
