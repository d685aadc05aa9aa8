//! What the end of a pod means for its workload.

use super::cause::{Loss, Note, Removal};
use super::events::Event;
use super::runs::Choice;
use super::setup::Controller;
use super::state::{Phase, PodId, Simulation};
use crate::kubernetes::jobs::{self, JobFailure, Losses};

/// What follows a pod's end.
#[derive(PartialEq)]
pub(super) enum Sequel {
    Replaced,
    NotReplaced,
    /// Its Job has failed, and ends its other pods too.
    AllEnd,
}

impl Simulation<'_> {
    /// Reports that a pod is about to be told to end.
    pub(super) fn report_loss(&mut self, id: PodId, removal: Removal) -> Sequel {
        let (pod, class) = (self.pods[id], self.class(id));
        let group = class.group;
        let mut mounts = self.shape_of(id).mounts.iter();
        let loss = Loss {
            removal,
            node: self.node_name_of(id).into(),
            has_budget: !class.budgets.is_empty(),
            has_own_volume: mounts.any(|mount| mount.is_single_node || mount.is_single_pod),
        };
        let has_data = pod.record.is_some() && removal != Removal::ByController;
        if let Some(volume) = class.traits.local_volume.clone().filter(|_| has_data) {
            self.run.note(group, Note::LosesLocalData { volume });
        }
        let (event, sequel) = if self.group_of(id).controller == Controller::Nobody {
            (Event::BarePodEnded(loss), Sequel::NotReplaced)
        } else if let Err(failure) = self.count_against_job(id) {
            (Event::JobFailed(loss, failure), Sequel::AllEnd)
        } else if pod.phase == Phase::Ready && self.ready[group] == 1 {
            (Event::LastReadyPodEnded(loss), Sequel::Replaced)
        } else {
            (Event::PodEnded, Sequel::Replaced)
        };
        self.run.emit(group, event);
        sequel
    }

    fn count_against_job(&mut self, id: PodId) -> Result<(), JobFailure> {
        let Some(job) = self.group_of(id).job else {
            return Ok(());
        };
        // A manifest does not show how a program stops, so the runs try both ways.
        let exit_code = match self.run.choice {
            Choice::Crowded => jobs::KILLED,
            Choice::Likely | Choice::Random => jobs::TERMINATED,
        };
        let (group, index) = (self.class(id).group, self.pods[id].ordinal);
        let lost = self.run.job_losses.entry(group).or_default();
        let earlier = Losses {
            of_job: lost.len() as i64,
            of_index: lost.iter().filter(|other| **other == index).count() as i64,
        };
        if jobs::counts_disruption(job, exit_code, earlier)? {
            lost.push(index);
        }
        Ok(())
    }
}
