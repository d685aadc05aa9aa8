//! A gate's conditions: the settling time, the group's health, and its CEL expressions.

use super::is_healthy;
use crate::engine::{Context, Request};
use crate::model::{CustomObject, Duration, ObjectRef, ResourceType, Workload};
use crate::policy::{Condition, Gate, OnUnknown};
use serde_json::{Map, Value, json};

pub(super) struct Conditions<'a> {
    context: Context<'a>,
    gate: &'a Gate,
    /// Every variable but `member`. One that could not be read is left out.
    variables: Vec<(&'static str, Value)>,
    /// Why probes are missing, for the denial.
    probe_faults: Vec<String>,
}

fn summary(member: &Workload) -> Value {
    json!({
        "kind": member.kind.name(),
        "name": member.meta.name,
        "labels": member.meta.labels.iter().collect::<Value>(),
        "replicas": member.desired(),
        "available": member.status.available,
        "healthy": is_healthy(member) && member.desired() > 0,
    })
}

impl<'a> Conditions<'a> {
    pub fn new(context: Context<'a>, gate: &'a Gate, member: &Workload, others: &[&Workload]) -> Self {
        let (view, namespace) = (context.view, &member.meta.namespace);
        let owner_ref = member.meta.controller().map(|owner| ObjectRef::of_owner(owner, namespace));
        let owner = owner_ref.clone().filter(|_| gate.reads("owner")).and_then(|owner| view.object(owner).known());
        let named = gate.objects.iter().map(|(key, object)| {
            (key, ObjectRef::new(object.resource(), object.namespace.as_deref().unwrap_or(namespace), &object.name))
        });
        let named: Vec<_> = named.collect();
        let objects: Map<_, _> = named
            .iter()
            .filter_map(|(key, object)| Some(((*key).clone(), view.object(object.clone()).known()?.json.clone())))
            .collect();
        // A probe with `forEach` is read for the owner, or else for the named object, of its type.
        let probed = |resource: &ResourceType| {
            owner_ref.iter().chain(named.iter().map(|(_, object)| object)).find(|object| object.resource == *resource)
        };
        let (mut probes, mut probe_faults) = (Map::new(), Vec::new());
        for name in &gate.probes {
            let object = context.policies.probes.get(name.as_str()).and_then(|probe| probed(probe.for_each.as_ref()?));
            match view.probe(name, object) {
                Some(Ok(reply)) => drop(probes.insert(name.clone(), (**reply).clone())),
                Some(Err(why)) => probe_faults.push(format!("probe {name}: {why}")),
                None => probe_faults.push(format!("probe {name} has no recent reading")),
            }
        }
        let group = others.iter().copied().chain([member]).map(summary).collect();
        let mut variables = vec![
            ("group", group),
            ("objects", objects.into()),
            ("probes", probes.into()),
            ("now", format!("{:.0}", view.now).into()),
        ];
        variables.extend(owner.map(|owner| ("owner", owner.json.clone())));
        Self { context, gate, variables, probe_faults }
    }

    fn with_member<'v>(&'v self, member: Option<&'v CustomObject>) -> Vec<(&'v str, &'v Value)> {
        self.variables.iter().map(|(name, value)| (*name, value)).chain(member.map(|member| ("member", &member.json))).collect()
    }

    fn incoming(&self, request: &Request) -> Option<CustomObject> {
        request.envelope.object.filter(|_| self.gate.reads("member")).and_then(|json| CustomObject::parse(json).ok())
    }

    pub fn skips_gate(&self, request: &Request) -> bool {
        self.gate
            .skip_when
            .as_ref()
            .is_some_and(|skip| skip.holds(&self.with_member(self.incoming(request).as_ref())) == Ok(true))
    }

    /// The first condition that fails, with what it saw. `resting` are the other members that are not in flight.
    pub fn first_failure(&self, request: &Request, returned: &[&Workload], resting: &[&Workload]) -> Option<String> {
        let down = resting.iter().find(|member| self.gate.require_healthy_group && !is_healthy(member));
        if let Some(member) = down {
            return Some(format!("{member} is down ({} of {} available)", member.status.available, member.desired()));
        }
        let after_return = returned.iter().find_map(|member| {
            self.unsettled(member).or_else(|| {
                let reference =
                    ObjectRef::new(ResourceType::new("apps/v1", member.kind.name()), &member.meta.namespace, &member.meta.name);
                let is_read = self.gate.ok_to_continue.iter().any(|condition| condition.expression.reads("member"));
                let object = is_read.then(|| self.context.view.object(reference).known()).flatten();
                self.failed("okToContinue", &self.gate.ok_to_continue, object)
            })
        });
        after_return.or_else(|| self.failed("okToStop", &self.gate.ok_to_stop, self.incoming(request).as_ref()))
    }

    fn unknown(&self, why: String) -> Option<String> {
        self.context.view.note_unknown("a gate's conditions");
        (self.gate.on_unknown == OnUnknown::Hold).then_some(why)
    }

    fn unsettled(&self, member: &Workload) -> Option<String> {
        let (settle, view) = (Some(self.gate.settle).filter(|settle| settle.as_seconds() > 0)?, self.context.view);
        let Some(pods) = view.pods(&member.meta.namespace, &member.selector) else {
            return self.unknown(format!("the pods of {member} cannot be read"));
        };
        let current = pods.iter().filter(|pod| member.owns(pod) && !pod.meta.is_terminating() && !pod.is_finished());
        // Conditions are dated in whole seconds, rounded down.
        let since = current
            .map(|pod| pod.readiness_changed.filter(|_| pod.is_ready).map_or(view.now, |time| Duration::seconds(1).after(time)))
            .max()?;
        (view.now < settle.after(since)).then(|| {
            format!(
                "{member} has been healthy for {} of the {settle} that it needs to settle",
                Duration::between(since, view.now)
            )
        })
    }

    fn failed(&self, list: &str, conditions: &[Condition], member: Option<&CustomObject>) -> Option<String> {
        let variables = self.with_member(member);
        conditions.iter().find_map(|Condition { name, expression }| match expression.holds(&variables) {
            Ok(true) => None,
            Ok(false) => Some(format!("the {list} condition \"{name}\" is false ({})", expression.saw(&variables))),
            Err(why) => {
                let why =
                    if expression.reads("probes") && !self.probe_faults.is_empty() { self.probe_faults.join("; ") } else { why };
                self.unknown(format!("the {list} condition \"{name}\" is unknown ({why})"))
            }
        })
    }
}
