//! A gate's conditions, in the order in which they are checked: the group's health, the settling time and
//! `okToContinue` of each member that has returned, and `okToStop` of the member that is being updated.

use super::{OtherUpdates, Update, members};
use crate::expr::Expression;
use crate::kubernetes::active_pods;
use crate::model::{CustomObject, Duration, Kind, ObjectRef, Workload};
use crate::policy::{Condition, Gate};
use crate::store::View;
use serde_json::{Map, Value, json};
use std::collections::HashSet;

/// Both `Failed` and `Unknown` say which condition, and what it saw.
pub(super) enum Outcome {
    Met,
    Failed(String),
    Unknown(String),
}

impl Outcome {
    /// Goes on to the next condition unless one has failed. A failure outweighs an unknown.
    fn and_then(self, next: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::Failed(_)) {
            return self;
        }
        match (self, next()) {
            (Self::Met, next) | (_, next @ Self::Failed(_)) => next,
            (first, _) => first,
        }
    }
}

pub(super) struct Conditions<'a> {
    update: &'a Update<'a>,
    view: &'a View<'a>,
    gate: &'a Gate,
    others: &'a [&'a Workload],
    /// Every variable but `owner`, `member` and `inFlight`.
    variables: Vec<(&'static str, Value)>,
    owner: Option<&'a CustomObject>,
    /// Why probes are missing, for the message.
    probe_faults: Vec<String>,
}

fn summary(member: &Workload) -> Value {
    json!({
        "kind": member.kind.name(),
        "name": member.meta.name,
        "labels": member.meta.labels.iter().collect::<Value>(),
        "replicas": member.desired(),
        "available": member.status.available,
        "healthy": members::is_healthy(member) && member.desired() > 0,
    })
}

impl<'a> Conditions<'a> {
    pub fn new(update: &'a Update<'a>, gate: &'a Gate, others: &'a [&'a Workload]) -> Self {
        let (view, member) = (update.context.view, update.old);
        let namespace = &member.meta.namespace;
        let mut conditions = Self {
            update,
            view,
            gate,
            others,
            variables: vec![
                ("now", format!("{:.0}", view.now).into()),
                ("user", update.request.envelope.user.into()),
            ],
            owner: None,
            probe_faults: Vec::new(),
        };
        if gate.reads("group") {
            let group = others.iter().copied().chain([member]).map(summary);
            conditions.variables.push(("group", group.collect()));
        }

        let mut references = Vec::new();
        if let Some(owner) = member.meta.manager() {
            let reference = ObjectRef::of_owner(owner, namespace);
            if gate.reads("owner") {
                conditions.owner = view.object(reference.clone()).known();
            }
            references.push(reference);
        }
        let mut objects = Map::new();
        for (key, named) in &gate.objects {
            let namespace = named.namespace.as_deref().unwrap_or(namespace);
            let reference = ObjectRef::new(named.resource(), namespace, &named.name);
            if let Some(object) = view.object(reference.clone()).known() {
                objects.insert(key.clone(), object.json.clone());
            }
            references.push(reference);
        }
        conditions.variables.push(("objects", objects.into()));
        conditions.read_probes(&references);
        conditions
    }

    /// A probe with `forEach` is read for the first of `references` that is of its type.
    fn read_probes(&mut self, references: &[ObjectRef]) {
        let mut replies = Map::new();
        for name in &self.gate.probes {
            let probe = self.update.context.policies.probes.get(name.as_str());
            let for_each = probe.and_then(|probe| probe.for_each.as_ref());
            let object = references
                .iter()
                .find(|object| Some(&object.resource) == for_each);
            match self.view.probe(name, object) {
                Some(Ok(reply)) => {
                    replies.insert(name.clone(), (**reply).clone());
                }
                Some(Err(why)) => self.probe_faults.push(format!("probe {name}: {why}")),
                None => self
                    .probe_faults
                    .push(format!("probe {name} has no recent reading")),
            }
        }
        self.variables.push(("probes", replies.into()));
    }

    /// What an expression may read. A variable that is not known is left out.
    fn variables<'v>(&'v self, member: Option<&'v CustomObject>) -> Vec<(&'v str, &'v Value)> {
        let mut variables: Vec<_> = self
            .variables
            .iter()
            .map(|(name, value)| (*name, value))
            .collect();
        variables.extend(self.owner.map(|owner| ("owner", &owner.json)));
        variables.extend(member.map(|member| ("member", &member.json)));
        variables
    }

    fn incoming(&self) -> Option<&CustomObject> {
        if !self.gate.reads("member") {
            return None;
        }
        self.update.whole_object()
    }

    pub fn skips_gate(&self) -> bool {
        let is_true = |skip: &Expression| skip.holds(&self.variables(self.incoming())) == Ok(true);
        self.gate.skip_when.as_ref().is_some_and(is_true)
    }

    pub fn check(&self, updates: &OtherUpdates) -> Outcome {
        let keys: HashSet<&str> = updates
            .in_flight
            .iter()
            .map(|member| member.key.as_str())
            .collect();
        let (in_flight, mut resting): (Vec<&Workload>, Vec<&Workload>) = self
            .others
            .iter()
            .partition(|member| keys.contains(members::key(member).as_str()));
        let in_flight: Value = in_flight.into_iter().map(summary).collect();
        // Evicting a Ready pod is as bad beside a sibling that is down as beside another member.
        let member = self.update.old;
        if self.update.evicted.is_some() && member.kind == Kind::StatefulSet && member.desired() > 1
        {
            resting.push(member);
        }

        let mut outcome = self.group_health(&resting);
        for member in &updates.returned {
            outcome = outcome
                .and_then(|| self.settling(member))
                .and_then(|| self.ok_to_continue(member, &in_flight));
        }
        outcome.and_then(|| {
            self.all_hold(
                "okToStop",
                &self.gate.ok_to_stop,
                self.incoming(),
                &in_flight,
            )
        })
    }

    fn group_health(&self, resting: &[&Workload]) -> Outcome {
        if !self.gate.require_healthy_group {
            return Outcome::Met;
        }
        match resting.iter().find(|member| !members::is_healthy(member)) {
            Some(member) => Outcome::Failed(format!(
                "{member} is down ({} of {} available)",
                member.status.available,
                member.desired()
            )),
            None => Outcome::Met,
        }
    }

    fn unknown(&self, why: String) -> Outcome {
        self.view.note_unknown("a gate's conditions");
        Outcome::Unknown(why)
    }

    fn settling(&self, member: &Workload) -> Outcome {
        let (settle, now) = (self.gate.settle, self.view.now);
        if settle.as_seconds() == 0 {
            return Outcome::Met;
        }
        let (pods, unread) = self.view.noting_unknown(|| active_pods(self.view, member));
        let Some(pods) = pods.filter(|_| unread.is_none()) else {
            return self.unknown(format!("the pods of {member} cannot be read"));
        };
        let healthy_since = pods
            .iter()
            .map(|pod| match pod.readiness_changed {
                // Conditions are dated in whole seconds, rounded down.
                Some(changed) if pod.is_ready => Duration::seconds(1).after(changed),
                _ => now,
            })
            .max();
        match healthy_since {
            Some(since) if now < settle.after(since) => Outcome::Failed(format!(
                "{member} has been healthy for {} of the {settle} that it needs to settle",
                Duration::between(since, now)
            )),
            _ => Outcome::Met,
        }
    }

    fn ok_to_continue(&self, member: &Workload, in_flight: &Value) -> Outcome {
        let conditions = &self.gate.ok_to_continue;
        let reads_member = |condition: &Condition| condition.expression.reads("member");
        let is_read = conditions.iter().any(reads_member);
        let object = is_read
            .then(|| members::whole_object(member, self.view))
            .flatten();
        self.all_hold("okToContinue", conditions, object, in_flight)
    }

    fn all_hold(
        &self,
        list: &str,
        conditions: &[Condition],
        member: Option<&CustomObject>,
        in_flight: &Value,
    ) -> Outcome {
        let mut variables = self.variables(member);
        variables.push(("inFlight", in_flight));
        let mut outcome = Outcome::Met;
        for Condition { name, expression } in conditions {
            let subject = format!("the {list} condition \"{name}\"");
            outcome = outcome.and_then(|| match expression.holds(&variables) {
                Ok(true) => Outcome::Met,
                Ok(false) => Outcome::Failed(format!(
                    "{subject} is false ({})",
                    expression.saw(&variables)
                )),
                Err(_) if expression.reads("probes") && !self.probe_faults.is_empty() => self
                    .unknown(format!(
                        "{subject} is unknown ({})",
                        self.probe_faults.join("; ")
                    )),
                Err(error) => self.unknown(format!("{subject} is unknown ({error})")),
            });
        }
        outcome
    }
}
