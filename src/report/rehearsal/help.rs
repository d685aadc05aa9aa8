//! The smallest change that would mend what a simulation finds.

use super::causes::terms;
use super::upgraders;
use crate::analysis::{SecondPod, Upkeep};
use crate::engine::NotFreed;
use crate::model::{Amount, Name, capitalized, counted, listed};
use crate::simulation::WorkloadOutcome;
use crate::simulation::cause::{
    Blocker, Cause, ClosedBudget, Doubt, DrainBlock, Failure, Impatience, Leadership, Loss, Lost,
    OperatorHold, Removal, Stall,
};
use crate::simulation::plan::Switch;
use itertools::Itertools;

impl WorkloadOutcome {
    pub fn help(&self) -> String {
        let own = self.own_help();
        match self.remedy.is_empty() {
            true => own,
            false => format!("{own}. Or run Keelhold with {}", chart_values(&self.remedy)),
        }
    }

    pub(super) fn own_help(&self) -> String {
        match &self.cause {
            _ if self.is_distributions_gap() => {
                "Its distribution would put an edit back. Plan for the gap, or look for a setting of the distribution's".into()
            }
            Cause::Nothing | Cause::Unchanged => String::new(),
            Cause::Gap(loss) | Cause::Failover(loss) | Cause::UnluckyOrder(loss) => self.against_gap(loss),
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
            Cause::NoReturn(Some(loss), blocker) if is_operators_matter(blocker) && let Some(help) = self.operators_help(loss) => help,
            Cause::NoController(loss) if let Some(help) = self.operators_help(loss) => help,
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
            Cause::HoldsDrain { block, .. } => self.against_hold(block),
            Cause::ForcedOut { failure, .. } => self.against_failure(failure),
            Cause::Halts(halt) => halt.help(),
            Cause::MayHoldDrain { doubt, .. } | Cause::Unknown(doubt) => against_doubt(doubt),
        }
    }

    fn against_hold(&self, block: &DrainBlock) -> String {
        match block {
            DrainBlock::Budget(budget) => self.against_budget(budget),
            DrainBlock::OverlappingBudgets(budgets) => against_overlap(budgets),
            DrainBlock::Operator(hold) => self.against_operator(hold),
            DrainBlock::Blocked(blocker) | DrainBlock::Critical { blocker, .. } => against(blocker),
            DrainBlock::Keelhold => "Shorten expiresAfter in the rule hasty-drain".into(),
            DrainBlock::Ending(grace) => format!(
                "If it needs that long, give the drain more than {grace}, or delete its pods well before. If not, lower terminationGracePeriodSeconds"
            ),
            DrainBlock::Objection { objection, .. } => upgraders::objection(objection).1,
            DrainBlock::Returns { .. } => {
                let place = self
                    .made_by
                    .iter()
                    .map(|resource| format!(", in {resource}"))
                    .join("");
                format!("Have it tolerate only the taints that it needs{place}")
            }
            DrainBlock::TooLate(failure) => self.against_failure(failure),
        }
    }

    /// A hold that would have passed is the upgrader's to wait for.
    fn against_failure(&self, failure: &Failure) -> String {
        let would_pass = match &failure.block {
            DrainBlock::Budget(budget) => budget.is_reopening,
            DrainBlock::Operator(hold) => {
                hold.first_blocker().is_none() && failure.impatience == Impatience::AnyRefusal
            }
            block => *block == DrainBlock::Keelhold,
        };
        match failure.impatience {
            Impatience::AnyRefusal if would_pass => {
                format!(
                    "Have {} try the drain again until it passes",
                    failure.upgrader
                )
            }
            Impatience::Limit(limit) if would_pass => {
                format!("Give the drain more than {limit}, or have its pods become Ready sooner")
            }
            _ => self.against_hold(&failure.block),
        }
    }

    fn operators_help(&self, loss: &Loss) -> Option<String> {
        let help = loss.operators_help.as_ref()?;
        Some(match &self.made_by {
            Some(resource) => format!("{resource}: {help}"),
            None => help.clone(),
        })
    }

    fn against_gap(&self, loss: &Loss) -> String {
        let is_alone = self.replicas.is_none_or(|replicas| replicas <= 1);
        let is_per_node = matches!(&*self.object.kind, "DaemonSet" | "StaticPod");
        let help = match loss.removal {
            Removal::Preempted => "Add room to the cluster, or raise its priority",
            Removal::Forced if let Some(failure) = self.forcing() => {
                return self.against_failure(failure);
            }
            Removal::Deleted if !is_alone => {
                "Have the upgrader evict pods, so that a budget can keep one"
            }
            Removal::WithNode if is_per_node && self.ready_before > 1 => {
                "Have the upgrader wait after each node until this pod is Ready again"
            }
            Removal::WithNode if is_per_node => "Let it run on a second node, or plan for the gap",
            Removal::WithNode if !is_alone => {
                "A budget keeps a pod only if it is evicted: have the upgrader drain, and tolerate only the taints that the pod needs"
            }
            _ if let Some(help) = self.operators_help(loss) => return help,
            _ if loss.lost == Lost::Primary => {
                "Switch over to a replica before the drain, or plan for the gap"
            }
            _ if loss.lost == Lost::NeededPod => {
                "Drain one node at a time, and only while its other pods are Ready"
            }
            _ if self.object.kind == "Job" => {
                "Let the Job finish first, if it cannot bear a restart"
            }
            _ if (loss.has_own_volume && self.object.kind == "Deployment")
                || self.is_ready_only_as_leader =>
            {
                "Only one of its pods can work at a time, so plan for the gap"
            }
            Removal::ByController if self.object.kind == "StatefulSet" && is_alone => {
                return self.with_second_replica("run two replicas");
            }
            Removal::ByController => {
                return self
                    .with_second_pod("use RollingUpdate with maxUnavailable 0 and maxSurge 1");
            }
            Removal::Evicted | Removal::Deleted | Removal::Forced | Removal::WithNode => {
                return self.against_eviction(loss, is_alone);
            }
        };
        help.into()
    }

    /// `change`, which lets two of its pods run for a while, unless that is known to do harm.
    fn with_second_pod(&self, change: &str) -> String {
        match &self.second_pod {
            SecondPod::Harmful(why) => format!("Plan for the gap, since {why}"),
            SecondPod::CannotElect => "It cannot elect a leader, so plan for the gap".into(),
            SecondPod::Safe | SecondPod::OnlyBriefly => capitalized(change),
            SecondPod::NeedsElection(_) | SecondPod::Unknown => self.second_pod.advise(change),
        }
    }

    /// The same for a second pod that stays.
    fn with_second_replica(&self, change: &str) -> String {
        match self.second_pod {
            SecondPod::OnlyBriefly => "It must keep to one replica, so plan for the gap".into(),
            _ => self.with_second_pod(change),
        }
    }

    /// Never a second budget: a pod that two cover cannot be evicted at all.
    fn against_eviction(&self, loss: &Loss, is_alone: bool) -> String {
        match (&loss.budget, &self.made_by) {
            (_, Some(resource)) if is_alone => {
                self.with_second_replica(&format!("ask for two in {resource}, which makes it"))
            }
            (None, _) if is_alone => self.with_second_replica(
                "run two replicas with a PodDisruptionBudget of maxUnavailable 1",
            ),
            (Some((name, _)), _) if is_alone => self.with_second_replica(&format!(
                "run two replicas, and see that budget {name} keeps one"
            )),
            (Some((name, Some(upkeep))), _) => against_kept_budget(name, upkeep),
            (Some((name, None)), _) => {
                format!(
                    "Have budget {name} select all of its pods and no others, with maxUnavailable 1"
                )
            }
            (None, Some(resource)) => format!(
                "Turn on a PodDisruptionBudget in {resource}, which makes it; only if that has none, add one of maxUnavailable 1"
            ),
            (None, None) => "Add a PodDisruptionBudget of maxUnavailable 1".into(),
        }
    }

    fn against_operator(&self, hold: &OperatorHold) -> String {
        let own_help = hold
            .help
            .as_ref()
            .map(|help| format!("{}: {help}", hold.resource));
        let blocker = hold.first_blocker();
        let against_blocker = blocker
            .filter(|blocker| own_help.is_none() || !is_operators_matter(blocker))
            .map(against);
        against_blocker
            .or(own_help)
            .unwrap_or_else(|| match &hold.budget {
                Some(budget) => self.against_budget(budget),
                None => format!(
                    "Look at the status of {}, whose operator holds the pod",
                    hold.resource
                ),
            })
    }

    fn against_budget(&self, budget: &ClosedBudget) -> String {
        let (name, pods) = (&budget.name, counted(budget.pods, "pod"));
        let lets_one_go = budget
            .max_unavailable
            .is_some_and(|amount| !matches!(amount, Amount::Count(0) | Amount::Percent(0)));
        let kept_help = budget
            .upkeep
            .as_ref()
            .and_then(|upkeep| upkeep.help.as_ref());
        if let Some(help) =
            kept_help.filter(|_| budget.blocker.as_ref().is_none_or(is_operators_matter))
        {
            help.clone()
        } else if let Some(blocker) = &budget.blocker {
            against(blocker)
        } else if let Some(upkeep) = &budget.upkeep {
            against_kept_budget(name, upkeep)
        } else if budget.required.is_none() {
            format!("Give budget {name} a whole number as minAvailable")
        } else if budget.other_pods > 0 && budget.expected > budget.pods {
            format!(
                "Budget {name} selects {pods}, but Kubernetes counts all {} replicas for {}. Have it select them all",
                budget.expected,
                terms(budget)
            )
        } else if budget.other_pods > 0 {
            format!(
                "Budget {name} guards only {pods} of {}. If it goes by a role, move that to another pod before the drain",
                budget.pods + budget.other_pods
            )
        } else if lets_one_go {
            format!(
                "Budget {name} expects {} pods, and there are only {}. Bring the others back",
                budget.expected, budget.pods
            )
        } else if self.replicas == Some(1) && self.second_pod.rules_out_replica() {
            format!(
                "It must keep to one replica, so set maxUnavailable 1 in budget {name} and accept a gap"
            )
        } else if self.replicas == Some(1) {
            self.with_second_replica(&format!(
                "run two replicas under maxUnavailable 1. Or else set that in budget {name} alone and accept a gap"
            ))
        } else if !budget.has_scale && budget.pods == 1 {
            format!("Run a second pod under budget {name}, or remove the budget and accept a gap")
        } else if !budget.has_scale {
            format!(
                "Lower minAvailable in budget {name} to {}, since it asks for all of {pods}",
                budget.pods - 1
            )
        } else {
            format!(
                "Set maxUnavailable 1 in budget {name}, in place of {}, which asks for all of {pods}",
                terms(budget)
            )
        }
    }
}

/// As Helm's `--set` takes them.
pub(super) fn chart_values(switches: &[Switch]) -> String {
    switches.iter().map(<&str>::from).join(",")
}

/// A description knows better what to do about such a pod: it may be tied to its disk, or only mirror another's health.
fn is_operators_matter(blocker: &Blocker) -> bool {
    matches!(
        blocker,
        Blocker::Obstacle(_) | Blocker::NeverReady(_) | Blocker::Cordoned(_)
    )
}

fn against_kept_budget(name: &str, upkeep: &Upkeep) -> String {
    match &upkeep.help {
        Some(help) => help.clone(),
        None => format!(
            "Make the change in {}, since that keeps budget {name} and puts edits back",
            upkeep.by
        ),
    }
}

fn against_overlap(budgets: &[(Name, Option<Upkeep>)]) -> String {
    let kept = budgets
        .iter()
        .find_map(|(name, upkeep)| Some((name, upkeep.as_ref()?)));
    let own = budgets.iter().filter(|(_, upkeep)| upkeep.is_none());
    let own = listed(own.map(|(name, _)| name.as_str()));
    match kept {
        Some((name, upkeep)) if !own.is_empty() => {
            format!(
                "Take its pods out of {own}, since {} keeps budget {name} over them",
                upkeep.by
            )
        }
        Some((name, upkeep)) => against_kept_budget(name, upkeep),
        None => "Leave one budget over its pods".into(),
    }
}

fn against_doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::UndescribedOperator(kind) => format!(
            "Describe {kind} in a ManagedResource, or look up what its operator does in a drain. The budget is the operator's, so leave it"
        ),
        Doubt::OperatorNotFound(_) => {
            "Check that it runs. If it does, name its image under `operators` in the description"
                .into()
        }
        Doubt::OfOperator {
            help: Some(help), ..
        } => help.clone(),
        Doubt::Webhook(name) => {
            format!("If it lets evictions pass, list {name} under harmlessWebhooks in a policy")
        }
        _ => "Give the rehearsal what it lacks, or check this workload by hand".into(),
    }
}

fn against(blocker: &Blocker) -> String {
    match blocker {
        Blocker::Obstacle(obstacle) => obstacle.help.clone(),
        Blocker::Several(blockers) => Vec::from_iter(blockers.iter().map(against)).join(". "),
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
            "Keep a pod behind webhook {} Ready throughout",
            unanswered.webhook
        ),
        Blocker::Leader => "Set maxUnavailable to 100%, so that the old leader goes first".into(),
        Blocker::Attached(_) => {
            "Use the strategy Recreate, which trades this for a short gap".into()
        }
        Blocker::NeverReady(Some(pod)) => format!("Mend pod {pod} first"),
        Blocker::NeverReady(None) => "Mend its pods first".into(),
        Blocker::Cordoned(node) => format!("Uncordon {node} when its work is done"),
        Blocker::NoOperator { workload, .. } => {
            format!(
                "Keep a pod of {workload} Ready during the drain: let it run on another node, or move it first"
            )
        }
        Blocker::VolumeLost { claim, .. } => format!(
            "Move its data to a volume that outlives the node. If it can rebuild from its peers, delete claim {claim} and the pod once the node is gone, and wait for that before the next node"
        ),
        Blocker::NoNewNode => "Have the pool give its new nodes the labels that it selects".into(),
        Blocker::LostNode(node) => {
            format!("Bring {node} back, or delete the Node once its machine is off")
        }
        Blocker::Overdue {
            pod,
            finalizer: Some(finalizer),
        } => format!(
            "Mend the controller that removes {finalizer}. Take it off pod {pod} by hand only if its clean-up is not needed"
        ),
        Blocker::Overdue { pod, .. } => format!(
            "See in the kubelet's log why pod {pod} does not end. Delete it by force only once its containers have stopped"
        ),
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
