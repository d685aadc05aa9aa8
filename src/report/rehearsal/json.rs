//! The parts of a rehearsal's JSON that are words.

use super::edits::{self, Write};
use super::plan;
use crate::simulation::cause::{Doubt, DrainBlock};
use crate::simulation::plan::{Advice, Edit, Entry, Plan, Remedy};
use crate::simulation::{Action, Outcome, Rehearsal, WorkloadOutcome};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

pub fn json(rehearsal: &Rehearsal) -> impl Serialize {
    #[derive(serde::Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        rehearsal: &'a Rehearsal,
        outstanding: Outcome,
    }
    Report {
        rehearsal,
        outstanding: rehearsal.outstanding(),
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let steps: Value = self.entries.iter().map(|entry| step(self, entry)).collect();
        let after = self.after.as_deref().map(|after| {
            json!({"outcome": after.outcome, "outstanding": after.outstanding(), "verdict": super::verdict(after)})
        });
        json!({"steps": steps, "after": after}).serialize(serializer)
    }
}

fn step(plan: &Plan, entry: &Entry) -> Value {
    let workload = |one: &WorkloadOutcome| {
        let object = &one.object;
        json!({"kind": object.kind, "namespace": object.namespace, "name": object.name, "outcome": one.outcome})
    };
    let workloads: Value = entry.workloads.iter().map(workload).collect();
    let mut step = json!({"title": plan::title(plan, entry), "workloads": workloads});
    step["remedy"] = json!(match &entry.advice {
        Advice::Tried(tried) => tried.remedy.into(),
        Advice::Accept => "accept",
        Advice::ByHand => "by-hand",
    });
    let Advice::Tried(tried) = &entry.advice else {
        return step;
    };
    for (position, (alone, together)) in tried.alone.iter().zip(&tried.together).enumerate() {
        step["workloads"][position]["alone"] = json!(alone);
        step["workloads"][position]["together"] = json!(together);
    }
    step["needsEarlierSteps"] = json!(!tried.harmed_alone.is_empty());
    match tried.remedy {
        Remedy::Keelhold => {
            step["values"] = json!(edits::switches(tried));
            step["command"] = json!(edits::keelhold_command(plan, tried));
        }
        Remedy::SpareNodes => step["spare"] = json!(edits::spare_nodes(tried)),
        _ => step["edits"] = edits::edits(tried).map(|one| edit(plan, one)).collect(),
    }
    step
}

fn edit(plan: &Plan, edit: &Edit) -> Value {
    let (action, body) = match edits::write_of(edit) {
        Write::Patch(patch) => ("patch", patch),
        Write::Create(manifest) => ("create", manifest),
        Write::Delete => ("delete", Value::Null),
    };
    json!({
        "kind": edit.object.kind,
        "namespace": edit.object.namespace,
        "name": edit.object.name,
        "what": edits::description(edit),
        "where": edits::place(plan, edit),
        "action": action,
        "body": body,
        "command": edits::command(plan, edit),
    })
}

impl Serialize for WorkloadOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = serializer.serialize_map(None)?;
        json.serialize_entry("kind", &self.object.kind)?;
        json.serialize_entry("namespace", &self.object.namespace)?;
        json.serialize_entry("name", &self.object.name)?;
        json.serialize_entry("outcome", &self.outcome)?;
        json.serialize_entry("may", &self.may)?;
        json.serialize_entry("cause", &self.cause_in_words())?;
        json.serialize_entry("help", &self.help())?;
        if !self.remedy.is_empty() {
            json.serialize_entry("safeWith", &self.remedy)?;
        }
        if let Some(acceptance) = &self.accepted {
            json.serialize_entry("accepted", acceptance)?;
        }
        json.serialize_entry("chain", &self.chain())?;
        if let Some(gap) = self.least_gap {
            json.serialize_entry("leastGapSeconds", &gap.as_seconds())?;
        }
        if let Some(gap) = self.worst_gap {
            json.serialize_entry("worstGapSeconds", &gap.as_seconds())?;
        }
        if let Some(distribution) = &self.distribution {
            json.serialize_entry("distribution", distribution)?;
        }
        json.serialize_entry("readyBefore", &self.ready_before)?;
        json.serialize_entry("readyAfter", &self.ready_after)?;
        json.serialize_entry("notes", &self.notes_in_words())?;
        json.serialize_entry("events", &self.steps)?;
        json.serialize_entry("gaps", &self.gaps)?;
        json.end()
    }
}

impl Serialize for Action {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for DrainBlock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
