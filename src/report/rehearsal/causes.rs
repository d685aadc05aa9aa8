//! The words for what a simulation finds.

use super::upgraders;
use crate::engine::Acceptance;
use crate::kubernetes::PodRequest;
use crate::kubernetes::jobs::JobFailure;
use crate::model::{Strategy, counted, listed};
use crate::simulation::WorkloadOutcome;
use crate::simulation::cause::{
    Blocker, Cause, ClosedBudget, Doubt, DrainBlock, Leadership, Loss, Lost, NoReplacement, Note,
    OperatorHold, Removal, Stall, Unanswered, WorkloadName,
};
use itertools::Itertools;
use std::fmt::{self, Display, Formatter};

impl WorkloadOutcome {
    pub fn cause_in_words(&self) -> String {
        self.describe(&self.cause)
    }

    /// The consequences that lead to the cause, the first first.
    pub fn chain(&self) -> Vec<String> {
        let blockers = self.cause.blockers();
        let is_webhook = |blocker: &&Blocker| matches!(blocker, Blocker::Webhook(_));
        let Some(Blocker::Webhook(unanswered)) = blockers.iter().find(is_webhook) else {
            return Vec::new();
        };
        let Unanswered {
            webhook,
            service,
            backend,
            ..
        } = &**unanswered;
        let mut chain = vec![
            match backend {
                Some(backend) => format!("{backend} has no Ready pod"),
                None => format!(
                    "Service {}/{} has no Ready pod",
                    service.namespace, service.name
                ),
            },
            format!("webhook {webhook} cannot be reached, and fails closed"),
            format!("the API server refuses {}", refused(unanswered)),
        ];
        let backs_off = matches!(
            self.cause,
            Cause::DelayedReturn(..) | Cause::RolloutBacksOff(_)
        );
        if backs_off && unanswered.request == Some(PodRequest::Create) {
            chain.push("its controller backs off, and tries again only some time after the webhook is back".into());
        }
        chain
    }

    pub fn notes_in_words(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.notes.iter().map(|note| self.note(note)).collect();
        notes.sort();
        notes.extend(
            self.accepted
                .iter()
                .map(|Acceptance { reason, until }| match until {
                    Some(until) => format!("accepted until {until}: {reason}"),
                    None => format!("accepted: {reason}"),
                }),
        );
        notes
    }

    fn describe(&self, cause: &Cause) -> String {
        match cause {
            Cause::Nothing => "it always has a Ready pod, and holds nothing up".into(),
            Cause::Unchanged => "the apply does not change its pods".into(),
            Cause::Gap(loss) => self.loss(loss),
            Cause::DelayedReturn(loss, blocker) => {
                format!("{}, and for a while {blocker}", self.loss(loss))
            }
            Cause::NoReturn(Some(loss), blocker) => format!("{}, and {blocker}", self.loss(loss)),
            Cause::NoReturn(None, blocker) => format!("it has no Ready pod, and {blocker}"),
            Cause::Failover(loss) => format!(
                "{}, and it has none until a replica has taken over",
                self.loss(loss)
            ),
            Cause::NoController(loss) => {
                format!("{}, and no controller makes another", self.loss(loss))
            }
            Cause::JobFails(loss, failure) => {
                let why = match failure {
                    JobFailure::BackoffLimit(limit) => {
                        format!("that exhausts backoffLimit {limit}")
                    }
                    JobFailure::BackoffLimitPerIndex(limit) => {
                        format!("that exhausts backoffLimitPerIndex {limit}")
                    }
                    JobFailure::FailurePolicy => {
                        "its podFailurePolicy does not forgive that".into()
                    }
                };
                format!(
                    "{}, and {why}, so the Job fails for good",
                    self.ending(loss, "one of its pods")
                )
            }
            Cause::NoPodsWanted => "the change leaves it with no pods".into(),
            Cause::LeaseMustExpire(leadership) => format!(
                "{leadership}; unless it gives the Lease up when it stops, no other pod leads until that expires"
            ),
            Cause::HoldsDrain { node, block } => format!("it holds the drain of {node}: {block}"),
            Cause::MayHoldDrain { node, block, doubt } => {
                format!(
                    "it holds the drain of {node} unless its operator lets it go: {block}; {doubt}"
                )
            }
            Cause::RolloutStalls(Stall {
                old_pods, blocker, ..
            }) => match self.strategy {
                Some(Strategy::Rolling {
                    max_unavailable, ..
                }) if *old_pods > 0 => format!(
                    "maxUnavailable {max_unavailable} keeps {} running, and {blocker}",
                    counted(*old_pods, "old pod")
                ),
                _ => format!(
                    "only {} can run, and {blocker}",
                    counted(self.ready_after, "pod")
                ),
            },
            Cause::RolloutBacksOff(blocker) => format!(
                "its rollout stands still for many minutes, since its controller backs off after each refusal: {blocker}"
            ),
            Cause::Refused(blocker) => blocker.to_string(),
            Cause::ForcedOut { node, failure } => failure.forcing(&format!("its pod on {node}")),
            Cause::UnluckyOrder(_) => {
                "nothing makes the upgrader wait for its pods, so it loses them all if their nodes come one after another".into()
            }
            Cause::Halts(halt) => halt.to_string(),
            Cause::Unknown(doubt) => doubt.to_string(),
        }
    }

    fn loss(&self, loss: &Loss) -> String {
        let pods = match (loss.lost, self.replicas) {
            _ if self.object.kind == "Pod" => "it",
            (Lost::Primary, _) => "its primary",
            (Lost::NeededPod, _) => "a pod that it cannot work without",
            (Lost::LastPod, Some(1)) => "its only pod",
            (Lost::LastPod, _) => "its last Ready pod",
        };
        self.ending(loss, pods)
    }

    fn ending(&self, Loss { removal, node, .. }: &Loss, pods: &str) -> String {
        match (removal, self.strategy) {
            (Removal::Evicted, _) => format!("the drain of {node} evicts {pods}"),
            (Removal::Deleted, _) => {
                format!("the drain of {node} deletes {pods}, and asks no budget")
            }
            (Removal::Forced, _) => {
                format!("the drain of {node} runs out of time and forces out {pods}")
            }
            (Removal::WithNode, _) => {
                format!("the upgrade of {node} ends {pods}, which the drain has left there")
            }
            (Removal::Preempted, _) => {
                format!("a pod of higher priority preempts {pods} on {node}")
            }
            (
                Removal::ByController,
                Some(Strategy::Rolling {
                    max_unavailable, ..
                }),
            ) => {
                format!(
                    "maxUnavailable {max_unavailable} lets the rollout end {pods} before a new one is Ready"
                )
            }
            (Removal::ByController, _) => {
                format!("strategy Recreate ends {pods} before it starts a new one")
            }
        }
    }

    pub(super) fn note(&self, note: &Note) -> String {
        match note {
            Note::ReplacedFirst => {
                "Keelhold starts a replacement before it lets the eviction through".into()
            }
            Note::NotReplacedFirst(reason) => match reason {
                NoReplacement::NoEntry => "no webhook entry sends its eviction to Keelhold".into(),
                NoReplacement::NoReadyPod => {
                    "Keelhold has no Ready pod when its eviction is asked for".into()
                }
                NoReplacement::NotEnforced => {
                    "Keelhold would hold its eviction in enforce mode".into()
                }
                NoReplacement::Declined(warning) => format!("Keelhold warns that {warning}"),
            },
            Note::PacingExpired => {
                "Keelhold holds its eviction for the pods that were moved before, until the hold expires".into()
            }
            Note::SwitchedOver => {
                "its operator switches over to a replica first, and clients have to reconnect"
                    .into()
            }
            Note::Migrated => {
                "its operator migrates it to a new pod before the old one ends".into()
            }
            Note::OfOperator(note) => note.clone(),
            Note::LeaseGivenUp => "its leader changes, and gives up the Lease when it stops".into(),
            Note::LeaseFreed => {
                "its leader changes, and Keelhold frees the Lease for the next".into()
            }
            Note::LosesLocalData { volume } => {
                format!("it loses the data in its emptyDir volume {volume}")
            }
            Note::PreemptedBy(other) => format!("{other} preempts one of its pods"),
            Note::KeepsOldTemplate { is_paused: true } => {
                "its pods keep the old template, since it is paused".into()
            }
            Note::KeepsOldTemplate { is_paused: false } => {
                "its pods keep the old template, since its strategy is OnDelete".into()
            }
            Note::EndsShort {
                ready,
                wanted,
                blocker,
            } => {
                format!(
                    "it ends with {} of {wanted}: {blocker}",
                    counted(*ready, "Ready pod")
                )
            }
            Note::Dispensed { resource, blocker } => {
                format!(
                    "it ends with no Ready pod, which its {} can do without: {blocker}",
                    resource.kind
                )
            }
            Note::BacksOff(blocker) => {
                format!(
                    "its rollout may take minutes, since its controller backs off while {blocker}"
                )
            }
            Note::PassedOver(upgrader) => {
                format!("{upgrader} does not even begin on a node with such a pod")
            }
            Note::Awaited(upgrader) => {
                format!("{upgrader} leaves its node alone until it has finished")
            }
            Note::CutShort(upgrader) => {
                format!("{upgrader} goes on at its limit, while the pod is still terminating")
            }
            Note::GivenUp { upgrader, after } => format!("{upgrader} gives up after {after}"),
            Note::ForcedOut(failure) => failure.forcing("a pod"),
            Note::Doubt(doubt) => doubt.to_string(),
            Note::AsFarAsKnown(cause) => format!("by what is known, {}", self.describe(cause)),
            Note::AtBest(cause) => format!("at best, {}", self.describe(cause)),
        }
    }
}

fn refused(unanswered: &Unanswered) -> &'static str {
    match unanswered.request {
        None => "the change",
        Some(PodRequest::CreateReplicaSet) => "its new ReplicaSet",
        Some(PodRequest::Create) => "its new pod",
        Some(PodRequest::Bind) => "the binding of its new pod to a node",
        Some(PodRequest::IssueToken) => "the token of its new pod",
        Some(PodRequest::UpdateStatus) => "the status of its pod",
        Some(PodRequest::UpdateEndpoints) => "the update of its Service's endpoints",
        Some(PodRequest::Evict) => "its eviction",
        Some(PodRequest::Delete) => "the deletion of its old pod",
    }
}

impl Display for Blocker {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Obstacle(obstacle) => f.write_str(&obstacle.cause),
            Self::Several(blockers) => blockers.iter().format("; also, ").fmt(f),
            Self::Webhook(unanswered) => {
                write!(
                    f,
                    "webhook {} has no pod to admit {}",
                    unanswered.webhook,
                    refused(unanswered)
                )
            }
            Self::Leader => f.write_str(
                "a new pod is Ready only as leader, which it cannot be beside the old one",
            ),
            Self::Attached(claim) => {
                write!(
                    f,
                    "a new pod on another node cannot attach the ReadWriteOnce claim {claim}"
                )
            }
            Self::NeverReady(Some(pod)) => write!(f, "pod {pod} is not Ready to begin with"),
            Self::NeverReady(None) => {
                f.write_str("the pod that it replaces was not Ready to begin with")
            }
            Self::Cordoned(node) => write!(
                f,
                "its operator makes a new pod only once {node} is uncordoned"
            ),
            Self::NoOperator { name, workload } => {
                write!(f, "{name} ({workload}) has no Ready pod")
            }
            Self::VolumeLost { claim, node } => write!(
                f,
                "the volume of claim {claim} is lost with the disks of {node}"
            ),
            Self::NoNewNode => f.write_str("it selects none of the new nodes"),
            Self::LostNode(node) => {
                write!(
                    f,
                    "{node} is not Ready, so no pod on it starts or finishes terminating"
                )
            }
            Self::Overdue { pod, finalizer } => {
                write!(
                    f,
                    "pod {pod} is still Terminating long after its grace period"
                )?;
                finalizer
                    .iter()
                    .try_for_each(|name| write!(f, ", and has the finalizer {name}"))
            }
        }
    }
}

impl Display for DrainBlock {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Budget(budget) => budget.fmt(f),
            Self::OverlappingBudgets(names) => {
                let names = listed(names.iter().map(|(name, _)| name.as_str()));
                write!(f, "the budgets {names} overlap, so its eviction fails")
            }
            Self::Operator(hold) => hold.fmt(f),
            Self::Blocked(blocker) => blocker.fmt(f),
            Self::Keelhold => f.write_str("Keelhold waits for a replacement that is not available"),
            Self::Ending(grace) => write!(
                f,
                "its pod may take its whole grace period of {grace} to end"
            ),
            Self::Objection {
                upgrader,
                objection,
            } => {
                write!(
                    f,
                    "{upgrader} does not disturb a pod that {}",
                    upgraders::objection(objection).0
                )
            }
            Self::Returns { upgrader } => write!(
                f,
                "it tolerates the cordon, so its next pod comes back to the node, and {upgrader} wants that empty"
            ),
            Self::Critical { upgrader, blocker } => {
                write!(
                    f,
                    "{upgrader} goes on only while all system-critical pods are Ready, and {blocker}"
                )
            }
            Self::TooLate(failure) => failure.fmt(f),
        }
    }
}

impl Display for OperatorHold {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let reasons = self
            .cause
            .iter()
            .cloned()
            .chain(self.blocker.iter().map(Blocker::to_string));
        let mut parts = reasons.chain(self.budget.iter().map(ClosedBudget::to_string));
        f.write_str(&parts.join("; "))
    }
}

/// The value that makes a budget what it is, such as `minAvailable 2`.
pub(super) fn terms(budget: &ClosedBudget) -> String {
    match (budget.max_unavailable, budget.min_available) {
        (Some(amount), _) => format!("maxUnavailable {amount}"),
        (None, Some(amount)) => format!("minAvailable {amount}"),
        (None, None) => "neither minAvailable nor maxUnavailable".into(),
    }
}

impl Display for ClosedBudget {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (healthy, terms) = (self.healthy, terms(self));
        write!(f, "budget {}", self.name)?;
        if let Some(upkeep) = &self.upkeep {
            write!(f, ", which {} keeps,", upkeep.by)?;
        }
        f.write_str(match self.is_reopening {
            true => " allows no eviction until a moved pod is Ready: ",
            false => " allows no eviction: ",
        })?;
        match self.required {
            Some(required) => write!(f, "{healthy} healthy, {required} required by {terms}")?,
            None => write!(f, "with {terms} it cannot count these pods")?,
        }
        self.blocker
            .iter()
            .try_for_each(|blocker| write!(f, ", and {blocker}"))
    }
}

impl Display for Leadership {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let pod = &self.pod;
        match &self.lease {
            Some(lease) if self.is_only_candidate => write!(f, "pod {pod} holds Lease {lease}"),
            Some(lease) => write!(f, "pod {pod} may hold Lease {lease}"),
            None => write!(f, "pod {pod} may be its leader"),
        }
    }
}

impl Display for Doubt {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::AsRead(sentence)
            | Self::OfOperator {
                cause: sentence, ..
            } => f.write_str(sentence),
            Self::Finalizer(name) => write!(
                f,
                "the drain waits until something removes its pod's finalizer {name}"
            ),
            Self::UndescribedOperator(kind) => write!(
                f,
                "what the operator of {kind} does in a drain is not described"
            ),
            Self::OperatorNotFound(name) => write!(
                f,
                "it depends on {name}, which was not found among the workloads"
            ),
            Self::Webhook(name) => write!(
                f,
                "webhook {name} is sent its eviction, and what it answers is not described"
            ),
            Self::RoomOnNode(node) => write!(f, "node {node} does not say how much room it has"),
            Self::Gate(gate) => write!(
                f,
                "Keelhold's gate {gate} decides when its pods may go, and is not simulated"
            ),
            Self::MoreReplicasThan(most) => write!(f, "more than {most} replicas are not played"),
        }
    }
}

impl Display for WorkloadName {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}
