//! The parts of a rehearsal's JSON that are words.

use crate::simulation::cause::{Doubt, DrainBlock};
use crate::simulation::{Action, WorkloadOutcome};
use serde::ser::{Serialize, SerializeMap, Serializer};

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
