//! Gates: whether a member of a group may replace its pods now.
//!
//! A member is *in flight* from the request that starts its update until it is healthy again. An update passes a gate
//! if few enough other members are in flight, and the gate's conditions hold. Keelhold records each update that it
//! lets pass in a Lease, by compare-and-swap, so that two requests cannot both be the last one allowed. If it cannot
//! write that Lease, it refuses the update. The eviction of a member's Ready pod counts as an update.
//!
//! - `members`: who is in the group, and which requests replace pods.
//! - `state`: what the Lease holds.
//! - `conditions`: health, settling time and CEL expressions.
//! - `unguarded`: the finding for a group whose evictions nothing spaces.

mod conditions;
mod members;
mod state;
mod unguarded;

pub(super) use unguarded::unguarded_member;

use super::eviction::Allowance;
use super::judge::Judge;
use super::{Context, Decision, Effect, Finding, Mode, RecordWrite, Request, Verdict, mutate};
use crate::model::{CustomObject, Duration, Name, Pod, Source, Workload, keys, listed};
use crate::policy::{Action, Gate, OnUnknown};
use crate::rules::{RuleId, Violation};
use crate::store::Fact;
use conditions::{Conditions, Outcome};
use jiff::Timestamp;
use members::{Group, InFlight, Neighbours};
use state::{AdmittedUpdate, GateState, Progress};
use std::cell::{Cell, OnceCell};

/// The annotation of a gate's Lease that holds its state.
const GATE_STATE: &str = "keelhold.dev/gate-state";
/// However many gates match, the client is told of no more than this.
const MOST_FINDINGS: usize = 10;
const WATCH_HEALTH: &str = "Watch the group's health while this member rolls";

/// Puts an UPDATE of a workload to every gate that matches it.
pub(super) fn judge(
    context: Context,
    request: &Request,
    judge: &Judge,
    incoming: &Workload,
    decision: &mut Decision,
) {
    if judge.gates().next().is_none() || !context.view.is_live() {
        return;
    }
    let Some(old) = request.old_workload() else {
        return;
    };
    if !members::replaces_pods(old, incoming) {
        return;
    }
    let update = Update {
        context,
        request,
        judge,
        old,
        incoming,
        evicted: None,
        allowance: None,
        whole_object: OnceCell::new(),
    };
    ask_gates(&update, decision);
}

/// Puts the eviction of a Ready pod to every gate that matches its workload.
pub(super) fn judge_eviction(
    context: Context,
    request: &Request,
    judge: &Judge,
    member: &Workload,
    pod: &Pod,
    allowance: Option<&Allowance>,
    decision: &mut Decision,
) {
    if judge.gates().next().is_none() {
        return;
    }
    let update = Update {
        context,
        request,
        judge,
        old: member,
        incoming: member,
        evicted: Some(pod),
        allowance,
        whole_object: OnceCell::new(),
    };
    ask_gates(&update, decision);
}

fn ask_gates<'a>(update: &'a Update<'a>, decision: &mut Decision) {
    let neighbours = Neighbours::of(update.context, update.old);
    let mut findings = Vec::new();
    let mut writes_if_held = Vec::new();
    let mut writes_if_allowed = Vec::new();
    for (name, gate) in update.judge.gates() {
        let check = GateCheck {
            update,
            name,
            gate,
            group: neighbours.group(gate),
            has_outlasted_allowance: Cell::new(false),
        };
        let answer = check.decide();
        if check.has_outlasted_allowance.get() && !decision.expired.contains(&RuleId::Gate) {
            decision.expired.push(RuleId::Gate);
        }
        if is_denial(answer.finding.as_ref()) {
            decision.shut_gates.push(name.clone());
            writes_if_held.extend(answer.write);
        } else {
            writes_if_allowed.extend(answer.write);
        }
        findings.extend(answer.finding);
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    findings.truncate(MOST_FINDINGS);
    decision.findings.append(&mut findings);
    if decision.mode != Mode::Enforce {
        return;
    }
    // An update that one gate holds is not in flight at another.
    let writes = if decision.would_deny() {
        writes_if_held
    } else {
        writes_if_allowed
    };
    for write in writes {
        decision.effects.push(Effect::WriteRecord(Box::new(write)));
    }
}

fn is_denial(finding: Option<&Finding>) -> bool {
    finding.is_some_and(|finding| finding.verdict == Verdict::Deny)
}

/// A request that would replace a workload's pods.
struct Update<'a> {
    context: Context<'a>,
    request: &'a Request<'a>,
    judge: &'a Judge<'a>,
    old: &'a Workload,
    incoming: &'a Workload,
    /// The one pod that an eviction replaces. The workload then stays as it is.
    evicted: Option<&'a Pod>,
    /// How long its node may be held, if that is being drained.
    allowance: Option<&'a Allowance>,
    whole_object: OnceCell<Option<CustomObject>>,
}

impl Update<'_> {
    /// The incoming workload with all of its fields, for expressions.
    fn whole_object(&self) -> Option<&CustomObject> {
        if self.evicted.is_some() {
            return members::whole_object(self.old, self.context.view);
        }
        let parse = || CustomObject::parse(self.request.envelope.object?).ok();
        self.whole_object.get_or_init(parse).as_ref()
    }

    fn evicted_uid(&self) -> Option<&Name> {
        self.evicted.map(|pod| &pod.meta.uid)
    }

    /// An update may be what mends a member that is down or rolling. Evicting a Ready pod never is.
    fn may_be_repair(&self) -> bool {
        self.evicted.is_none()
            && (!members::is_healthy(self.old)
                || members::rolling_since(self.old, self.context.view).is_some())
    }

    fn is_overridden(&self) -> bool {
        let until = self.incoming.meta.annotations.time(keys::SKIP_GATES_UNTIL);
        until.is_some_and(|until| self.context.view.now < until)
    }
}

/// One update at one gate.
struct GateCheck<'a> {
    update: &'a Update<'a>,
    name: &'a str,
    gate: &'a Gate,
    group: Group<'a>,
    has_outlasted_allowance: Cell<bool>,
}

#[derive(Default)]
struct GateAnswer {
    finding: Option<Finding>,
    write: Option<RecordWrite>,
}

/// The other members that are in flight, and those that were and are healthy again.
#[derive(Default)]
struct OtherUpdates<'a> {
    in_flight: Vec<InFlight>,
    returned: Vec<&'a Workload>,
}

impl<'a> GateCheck<'a> {
    fn decide(&self) -> GateAnswer {
        let (view, old) = (self.update.context.view, self.update.old);
        let is_group_known = view.read(Source::WORKLOADS).is_some();
        if is_group_known && self.group.others.len() + 1 < self.gate.min_members() {
            return GateAnswer::default();
        }
        let conditions = Conditions::new(self.update, self.gate, &self.group.others);
        if conditions.skips_gate() {
            return GateAnswer::default();
        }
        let lease_name = self.group.lease_name(self.name);
        let lease = view.gate_state(&lease_name);
        let stored = lease.known().map(GateState::of_lease).unwrap_or_default();
        let is_overridden = self.update.is_overridden();
        let must_pass = is_overridden
            || self.update.may_be_repair()
            || stored.is_pending(old, self.update.evicted_uid(), self.gate, view.now);
        let denial_if_unwritten = || {
            if must_pass || self.update.allowance.is_some_and(Allowance::is_over) {
                return None;
            }
            let finding = self.hold("its place cannot be recorded", None);
            (finding.verdict == Verdict::Deny).then_some(finding)
        };
        if matches!(lease, Fact::Unknown) {
            return GateAnswer {
                finding: denial_if_unwritten(),
                write: None,
            };
        }

        let mut state = stored.clone();
        let finding = if is_overridden {
            Some(self.warning(&format!("is skipped by {}", keys::SKIP_GATES_UNTIL)))
        } else if must_pass {
            None
        } else if is_group_known {
            self.check(&mut state, &conditions)
        } else if self.gate.on_unknown == OnUnknown::Hold {
            Some(self.hold("its members cannot be read", None))
        } else {
            let finding = self.check(&mut state, &conditions);
            finding.or_else(|| Some(self.unchecked("its members cannot be read")))
        };
        let is_held = is_denial(finding.as_ref());
        if !is_held {
            let mut admitted = AdmittedUpdate::new(old, self.group.domain_of(old), view.now);
            admitted.evicted_pod = self.update.evicted_uid().cloned();
            state.record(admitted, old, self.gate);
        }
        let write = (state != stored).then(|| RecordWrite {
            lease: lease_name,
            purpose: "gate",
            annotation: GATE_STATE,
            owner: None,
            resource_version: lease
                .known()
                .map(|lease| lease.meta.resource_version.clone()),
            state: state.to_json(),
            denial_if_unwritten: if is_held { None } else { denial_if_unwritten() },
        });
        GateAnswer { finding, write }
    }

    /// Checks the members in flight and then the conditions, and brings `state` up to date with what it finds.
    fn check(&self, state: &mut GateState, conditions: &Conditions) -> Option<Finding> {
        let update = self.update;
        let now = update.context.view.now;
        let others = self.other_updates(state);
        if let Some(hold) = self.too_many_in_flight(&others.in_flight) {
            return Some(hold);
        }
        let is_rollback = || {
            update.evicted.is_none()
                && mutate::is_rollback(update.context, update.request, update.old) == Some(true)
        };
        let finding = match conditions.check(&others) {
            Outcome::Met => {
                state.end_hold();
                None
            }
            Outcome::Unknown(why) if self.gate.on_unknown == OnUnknown::Pass => {
                state.end_hold();
                Some(self.unchecked(&why))
            }
            Outcome::Failed(_) | Outcome::Unknown(_) if is_rollback() => None,
            Outcome::Failed(why) | Outcome::Unknown(why) => {
                let until = state.continue_hold(self.gate, now);
                if now < until {
                    return Some(self.hold(&why, Some(until)));
                }
                let message = format!("lets it pass because its hold expired, though {why}");
                Some(self.warning(&message))
            }
        };
        state
            .updates
            .retain(|key, _| others.in_flight.iter().any(|member| member.key == *key));
        finding
    }

    fn other_updates(&self, state: &GateState) -> OtherUpdates<'a> {
        let (view, old) = (self.update.context.view, self.update.old);
        let own_key = members::key(old);
        let mut others = OtherUpdates::default();
        for (key, admitted) in &state.updates {
            // An update takes over from the member's last one, but an eviction takes a pod on top of it.
            if *key == own_key && self.update.evicted.is_none() {
                continue;
            }
            match admitted.progress(key, &old.meta.namespace, self.gate, view) {
                Progress::InFlight => others.in_flight.push(InFlight {
                    key: key.clone(),
                    domain: admitted.domain.clone(),
                    expires: admitted.expiry(self.gate),
                }),
                Progress::Returned(member) => others.returned.push(member),
                Progress::Lapsed => {}
            }
        }
        // A member can roll without a record: in audit mode, or while Keelhold was down.
        for member in &self.group.others {
            let key = members::key(member);
            if state.updates.contains_key(&key) {
                continue;
            }
            let Some(since) = members::rolling_since(member, view) else {
                continue;
            };
            let expires = self.gate.place_expires_after().after(since);
            if view.now < expires {
                let domain = self.group.domain_of(member);
                others.in_flight.push(InFlight {
                    key,
                    domain,
                    expires,
                });
            }
        }
        others
    }

    fn too_many_in_flight(&self, in_flight: &[InFlight]) -> Option<Finding> {
        let domain = self.group.domain_of(self.update.old);
        let shares_domain =
            domain.is_some() && in_flight.iter().all(|other| other.domain == domain);
        if in_flight.len() < self.gate.max_in_flight() || shares_domain {
            return None;
        }
        let names = listed(in_flight.iter().map(|member| member.key.replace('/', " ")));
        let verb = if in_flight.len() == 1 { "is" } else { "are" };
        let until = in_flight.iter().map(|member| member.expires).min();
        Some(self.hold(&format!("{names} {verb} still in flight"), until))
    }

    fn hold(&self, why: &str, until: Option<Timestamp>) -> Finding {
        let allowance = self.update.allowance;
        if let Some(ending) = allowance.and_then(Allowance::ending) {
            self.has_outlasted_allowance
                .set(allowance.is_some_and(Allowance::has_expired));
            return self.warning(&format!("lets it pass because {ending}, though {why}"));
        }
        let until = until
            .into_iter()
            .chain(allowance.map(|one| one.until))
            .min();
        let skip_until = Duration::minutes(60).after(self.update.context.view.now);
        let annotation = format!("{}={skip_until:.0}", keys::SKIP_GATES_UNTIL);
        let command = self.update.judge.annotate_command(&annotation);
        let expiry = until
            .map(|until| format!("; this hold expires at {until:.0}"))
            .unwrap_or_default();
        let help = format!("Try again shortly{expiry}. To pass now, first run: {command}");
        self.finding(Action::Deny, &format!("is shut: {why}"), &help)
    }

    fn warning(&self, message: &str) -> Finding {
        self.finding(Action::Warn, message, WATCH_HEALTH)
    }

    fn unchecked(&self, why: &str) -> Finding {
        let message = format!("lets it pass unchecked: {why}");
        let help =
            format!("{WATCH_HEALTH}. To hold such updates instead, give the gate onUnknown: hold");
        self.finding(Action::Warn, &message, &help)
    }

    fn finding(&self, action: Action, message: &str, help: &str) -> Finding {
        let violation = Violation {
            ends_in_command: action == Action::Deny,
            ..Violation::new(
                "spec.template",
                format!("gate {} {message}", self.name),
                help,
            )
        };
        self.update.judge.gate_finding(self.name, action, violation)
    }
}
