//! Compares one rehearsal with another, workload by workload.

use crate::simulation::cause::Cause;
use crate::simulation::{Outcome, Rehearsal, WorkloadName, WorkloadOutcome};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// Of two gaps, the wait for a Lease alone is the milder: a workload that loses its last pod has that too.
type Severity = (Outcome, bool);

fn severity(workload: &WorkloadOutcome) -> Severity {
    let loses_pods =
        workload.outcome == Outcome::Gap && !matches!(workload.cause, Cause::LeaseMustExpire(_));
    (workload.outcome, loses_pods)
}

/// One rehearsal, with each workload's place in it.
pub(super) struct Trial {
    pub rehearsal: Rehearsal,
    positions: HashMap<WorkloadName, usize>,
}

impl Trial {
    pub fn new(rehearsal: Rehearsal) -> Rc<Self> {
        let names = rehearsal.workloads.iter().map(|one| one.object.clone());
        let positions = names.zip(0..).collect();
        Rc::new(Self {
            rehearsal,
            positions,
        })
    }

    pub fn of(&self, workload: &WorkloadName) -> Option<&WorkloadOutcome> {
        self.rehearsal.workloads.get(*self.positions.get(workload)?)
    }

    /// A workload that is not touched is safe.
    pub fn outcome(&self, workload: &WorkloadName) -> Outcome {
        self.of(workload).map(|one| one.outcome).unwrap_or_default()
    }

    pub fn severity(&self, workload: &WorkloadName) -> Severity {
        self.of(workload).map(severity).unwrap_or_default()
    }

    pub fn harmed_since(&self, before: &Self) -> BTreeSet<&WorkloadName> {
        let workloads = self.rehearsal.workloads.iter();
        let harmed = workloads.filter(|one| severity(one) > before.severity(&one.object));
        harmed.map(|one| &one.object).collect()
    }

    pub fn mended_since<'b>(&self, before: &'b Self) -> impl Iterator<Item = &'b WorkloadOutcome> {
        let findings = before.rehearsal.findings();
        findings.filter(|one| self.severity(&one.object) < severity(one))
    }
}
