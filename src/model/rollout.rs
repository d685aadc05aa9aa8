//! What a workload's status says about its rollout.

use super::{Kind, Strategy, Workload, keys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// No new revision is visibly replacing an old one. Pods may still be missing or broken.
    AtRest,
    Replacing,
    /// The status cannot tell; the template has to be compared with the newest revision.
    Unclear,
}

/// What a Deployment's `Progressing` condition says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Progress {
    Underway,
    PastDeadline,
    Complete,
    #[default]
    Other,
}

impl Progress {
    pub(super) fn from_reason(reason: &str) -> Self {
        match reason {
            "NewReplicaSetCreated" | "FoundNewReplicaSet" | "ReplicaSetUpdated" => Self::Underway,
            "ProgressDeadlineExceeded" => Self::PastDeadline,
            "NewReplicaSetAvailable" => Self::Complete,
            _ => Self::Other,
        }
    }
}

impl Workload {
    pub fn activity(&self) -> Activity {
        let status = &self.status;
        if status.observed_generation == 0 || self.desired() == 0 {
            return Activity::AtRest;
        }
        let is_replacing = match self.kind {
            Kind::Deployment => self.has_old_pods() || self.awaits_last_new_pod(),
            // `updated` leaves out terminating pods, so only the revisions tell an update from an eviction.
            Kind::StatefulSet => {
                let awaits_readiness = self.strategy != Strategy::OnDelete && self.partition() == 0;
                status.between_revisions
                    && (self.has_old_pods() || (awaits_readiness && !self.has_settled(None)))
            }
            Kind::DaemonSet => self.has_old_pods(),
        };
        // While Recreate waits for old pods to end, the status shows no pods and no progress.
        let is_between_pods = self.strategy == Strategy::Recreate && status.pods == 0;
        if is_replacing {
            Activity::Replacing
        } else if is_between_pods || !self.is_observed() {
            Activity::Unclear
        } else {
            Activity::AtRest
        }
    }

    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.meta.generation
    }

    pub fn has_old_pods(&self) -> bool {
        self.status.pods - self.status.updated > self.partition()
    }

    /// Whether every pod is of the new revision, and as many are available as before: at least one, by default all.
    pub fn has_settled(&self, available_before: Option<i64>) -> bool {
        let wanted =
            available_before.map_or(self.desired(), |before| before.max(1).min(self.desired()));
        self.is_observed() && !self.has_old_pods() && self.status.available >= wanted
    }

    pub fn is_past_progress_deadline(&self) -> bool {
        self.is_observed() && self.status.progress == Progress::PastDeadline
    }

    fn awaits_last_new_pod(&self) -> bool {
        let is_first_install = self
            .meta
            .annotations
            .get(keys::REVISION)
            .is_none_or(|revision| revision == "1");
        let is_unfinished = matches!(
            self.status.progress,
            Progress::Underway | Progress::PastDeadline
        );
        !is_first_install && is_unfinished && self.status.available < self.desired()
    }

    /// For example "1 of 3 updated, 2 available".
    pub fn progress_text(&self) -> String {
        let updated = if self.is_observed() {
            self.status.updated
        } else {
            0
        };
        format!(
            "{updated} of {} updated, {} available",
            self.desired(),
            self.status.available
        )
    }
}
