//! The smallest change that would mend what a simulation finds.

use super::causes::terms;
use crate::engine::NotFreed;
use crate::model::counted;
use crate::simulation::WorkloadOutcome;
use crate::simulation::cause::{
    Blocker, Cause, ClosedBudget, DrainBlock, Leadership, Loss, Removal, Stall,
};

impl WorkloadOutcome {
    pub fn help(&self) -> String {
        match &self.cause {
            Cause::Nothing | Cause::Unchanged => String::new(),
            Cause::Gap(loss) => self.against_gap(loss).into(),
            Cause::DelayedReturn(loss, blocker) => {
                format!(
                    "{}. To shorten the gap: {}",
                    self.against_gap(loss),
                    against(blocker)
                )
            }
            Cause::RolloutStalls(stall) if stall.needs_surge => {
                let trade = if self.replicas == Some(1) {
                    ", at the price of a gap"
                } else {
                    ""
                };
                format!(
                    "{}; or, if an old pod's place would do, set maxUnavailable 1 and maxSurge 0{trade}",
                    against(&stall.blocker)
                )
            }
            Cause::NoReturn(_, blocker)
            | Cause::RolloutStalls(Stall { blocker, .. })
            | Cause::RolloutBacksOff(blocker)
            | Cause::Refused(blocker) => against(blocker),
            Cause::NoController(_) => {
                "Run it from a Deployment or a Job; kubectl drain refuses it without --force".into()
            }
            Cause::JobFails(..) => {
                "Let the Job finish first. In later ones, begin podFailurePolicy with a rule that ignores the condition DisruptionTarget".into()
            }
            Cause::NoPodsWanted => {
                "If that is not meant, check its replicas and its node selector".into()
            }
            Cause::LeaseMustExpire(leadership) => against_pause(leadership),
            Cause::HoldsDrain { block, .. } => match block {
                DrainBlock::Budget(budget) => self.against_budget(budget),
                DrainBlock::OverlappingBudgets(_) => "Leave one budget over its pods".into(),
                DrainBlock::Blocked(blocker) => against(blocker),
                DrainBlock::Keelhold => "Shorten expiresAfter in the rule eviction-gap".into(),
            },
            Cause::Unknown(_) => {
                "Give the rehearsal what it lacks, or check this workload by hand".into()
            }
        }
    }

    fn against_gap(&self, loss: &Loss) -> &'static str {
        let is_alone = self.replicas.is_none_or(|replicas| replicas <= 1);
        match loss.removal {
            Removal::Preempted => "Add room to the cluster, or raise its priority",
            _ if self.object.kind == "Job" => {
                "Let the Job finish first, if it cannot bear a restart"
            }
            _ if (loss.has_own_volume && self.object.kind == "Deployment")
                || self.is_ready_only_as_leader =>
            {
                "Only one of its pods can work at a time, so plan for the gap"
            }
            Removal::ByController if self.object.kind == "StatefulSet" && is_alone => {
                "If two copies of it may run at once, run two replicas"
            }
            Removal::ByController => {
                "If two copies of it may run at once, use RollingUpdate with maxUnavailable 0 and maxSurge 1"
            }
            Removal::Evicted if is_alone => {
                "If two copies of it may run at once, run two replicas with a PodDisruptionBudget of maxUnavailable 1"
            }
            Removal::Evicted if !loss.has_budget => "Add a PodDisruptionBudget of maxUnavailable 1",
            Removal::Evicted => "Give it a PodDisruptionBudget of its own, of maxUnavailable 1",
        }
    }

    fn against_budget(&self, budget: &ClosedBudget) -> String {
        let name = &budget.name;
        if let Some(blocker) = &budget.blocker {
            against(blocker)
        } else if budget.required.is_none() {
            format!("Give budget {name} a whole number as minAvailable")
        } else if self.replicas == Some(1) {
            format!(
                "Run two replicas under maxUnavailable 1, or set that in budget {name} alone and accept a gap"
            )
        } else {
            format!(
                "Set maxUnavailable 1 in budget {name}, in place of {}, which asks for all of {}",
                terms(budget),
                counted(budget.pods, "pod")
            )
        }
    }
}

fn against(blocker: &Blocker) -> String {
    match blocker {
        Blocker::Obstacle(obstacle) => obstacle.help.clone(),
        Blocker::Webhook(unanswered) if unanswered.is_own => format!(
            "Leave namespace {} out of webhook {} with a namespaceSelector",
            unanswered.service.namespace, unanswered.webhook
        ),
        Blocker::Webhook(unanswered) if unanswered.request.is_none() => {
            format!(
                "Bring back a pod behind webhook {} first",
                unanswered.webhook
            )
        }
        Blocker::Webhook(unanswered) => format!(
            "Keep a pod behind webhook {}: run two, with a PodDisruptionBudget",
            unanswered.webhook
        ),
        Blocker::Leader => "Set maxUnavailable to 100%, so that the old leader goes first".into(),
        Blocker::Attached(_) => {
            "Use the strategy Recreate, which trades this for a short gap".into()
        }
        Blocker::NeverReady(Some(pod)) => format!("Mend pod {pod} first"),
        Blocker::NeverReady(None) => "Mend its pods first".into(),
        Blocker::LostNode => {
            "Bring the node back, or delete the Node once its machine is off".into()
        }
    }
}

fn against_pause(leadership: &Leadership) -> String {
    let alternative = match &leadership.release {
        Ok(()) => ", or run two replicas of Keelhold, so that one is Ready to free it".into(),
        Err(NotFreed::NotEnabled) => {
            ", or run Keelhold in enforce mode with leaseRelease.enabled".into()
        }
        Err(NotFreed::NamespaceExcluded) => ", since Keelhold leaves its namespace alone".into(),
        Err(NotFreed::NotEnforced) => ", or put Keelhold in enforce mode for its namespace".into(),
        Err(NotFreed::RuleDoesNotFix) => ", or let the rule abandoned-lease fix it".into(),
        Err(reason) => format!(". {}", reason.sentence().unwrap_or_default()),
    };
    format!("Have it release its Lease when it stops{alternative}")
}
