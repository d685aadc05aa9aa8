//! The parts of a rehearsal's JSON that are words.

use crate::simulation::cause::DrainBlock;
use crate::simulation::{Action, Outcome, StepOutcome, WorkloadOutcome};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    outcome: Outcome,
    may: bool,
    cause: String,
    help: String,
    chain: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    least_gap_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worst_gap_seconds: Option<i64>,
    ready_before: i64,
    ready_after: i64,
    notes: Vec<String>,
    events: &'a [StepOutcome],
}

impl Serialize for WorkloadOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = WorkloadJson {
            kind: &self.kind,
            namespace: &self.namespace,
            name: &self.name,
            outcome: self.outcome,
            may: self.may,
            cause: self.cause_in_words(),
            help: self.help(),
            chain: self.chain(),
            least_gap_seconds: self.least_gap.map(|gap| gap.as_seconds()),
            worst_gap_seconds: self.worst_gap.map(|gap| gap.as_seconds()),
            ready_before: self.ready_before,
            ready_after: self.ready_after,
            notes: self.notes_in_words(),
            events: &self.steps,
        };
        json.serialize(serializer)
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
