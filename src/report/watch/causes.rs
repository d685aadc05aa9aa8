//! Why a pod stays, or is not Ready. No sentence holds a time that runs, so it changes only when the cause does.

use super::remedies::terms;
use crate::kubernetes::PodRequest;
use crate::model::{Name, listed};
use crate::progress::{BudgetHold, Cause, Lack, Trouble};
use crate::simulation::cause::DrainBlock;

impl Cause {
    /// From what holds the pod down to the root.
    pub(super) fn chain(&self) -> Vec<String> {
        let roots = self.awaited().into_iter().flat_map(Lack::chain);
        [self.first_link()].into_iter().chain(roots).collect()
    }

    fn awaited(&self) -> Option<&Lack> {
        match self {
            Self::Budget(budget) => budget.awaited.as_ref(),
            Self::WebhookDown { backend: lack, .. } | Self::Keelhold { awaited: lack, .. } => {
                lack.as_deref()
            }
            _ => None,
        }
    }

    fn first_link(&self) -> String {
        match self {
            Self::Budget(budget) => budget.in_words(),
            Self::OverlappingBudgets(names) => format!(
                "the budgets {} overlap, and the API server evicts no pod that has more than one",
                listed(names.iter().map(Name::as_str))
            ),
            Self::Operator(hold) => format!("the operator of {} keeps it: {hold}", hold.resource),
            Self::AwaitsOperator(resource) => {
                format!("it waits for the operator of {resource} to move it or let it go")
            }
            Self::Finalizers(names) => format!(
                "it is still Terminating, because nothing has removed its finalizer {}",
                listed(names.iter().map(Name::as_str))
            ),
            Self::Grace(grace) => {
                format!("it is Terminating, and may use all of its grace period of {grace}")
            }
            Self::LostNode(node) => format!(
                "it is Terminating, and node {node} is not Ready, so no kubelet confirms that it has ended"
            ),
            Self::NotEnding(why) => format!(
                "it is still Terminating after its grace period, because the kubelet has not finished with it{}",
                detail(why.as_deref())
            ),
            Self::WebhookDown {
                webhook,
                service,
                request,
                ..
            } => format!(
                "webhook {webhook} fails closed and Service {}/{} has no Ready pod, so the API server refuses {}",
                service.namespace,
                service.name,
                match request {
                    PodRequest::Evict => "the eviction",
                    PodRequest::Delete => "the pod's deletion",
                    _ => "the pod's last status",
                }
            ),
            Self::WebhookRefuses(webhook) => format!(
                "webhook {webhook} is sent its eviction, and probably refuses it, since nothing else holds the pod"
            ),
            Self::Unread(source) => format!(
                "it has not been evicted, and {} cannot be read, so one of them may hold it",
                source.plural()
            ),
            Self::Objection {
                upgrader,
                objection,
            } => {
                let (upgrader, objection) = (upgrader.clone(), objection.clone());
                DrainBlock::Objection {
                    upgrader,
                    objection,
                }
                .to_string()
            }
            Self::NodeObjection(halt) => halt.to_string(),
            Self::Returns { upgrader } => {
                let upgrader = upgrader.clone();
                DrainBlock::Returns { upgrader }.to_string()
            }
            Self::Attached {
                volume,
                driver,
                error,
                is_node_lost,
            } => {
                let why = match is_node_lost {
                    true => "which is not Ready and cannot unmount it".into(),
                    false => format!("and {driver} does not detach it"),
                };
                let error = detail(error.as_deref());
                format!("its volume {volume} is still attached to this node, {why}{error}")
            }
            Self::Keelhold { rule, message, .. } => {
                format!("Keelhold holds it [{rule}]: {message}")
            }
        }
    }

    /// How to mend the root, which no command can do blindly.
    pub(super) fn help(&self) -> Option<String> {
        if let Some(lack) = self.awaited() {
            let help = lack.help()?;
            return Some(match self {
                Self::Keelhold { .. } => {
                    format!("{help}. Or pause the upgrade, since the hold expires all the same")
                }
                _ => help,
            });
        }
        Some(match self {
            Self::Budget(budget) => budget.upkeep.as_ref()?.advice(),
            Self::Operator(hold) => hold.help.clone()?,
            Self::OverlappingBudgets(_) => {
                "Leave one budget over these pods. A kubectl drain gives up at this error, and has to be run again".into()
            }
            Self::Finalizers(_) => "See whether the controller that added the finalizer runs".into(),
            Self::LostNode(node) => format!("Bring {node} back, or make sure that its machine is off"),
            Self::WebhookRefuses(_) | Self::Unread(_) => "The upgrader's log has the answer to its eviction".into(),
            Self::Attached { driver, is_node_lost: false, .. } => format!("Read the log of the attacher of {driver}"),
            _ => return None,
        })
    }
}

fn detail(message: Option<&str>) -> String {
    message
        .map(|message| format!(": {message}"))
        .unwrap_or_default()
}

impl BudgetHold {
    fn in_words(&self) -> String {
        let (name, healthy, terms) = (&self.name, self.healthy, terms(self.terms));
        let keeper = self.upkeep.as_ref();
        let keeper = keeper.map(|upkeep| format!(", which {} keeps,", upkeep.by));
        let budget = format!("budget {name}{}", keeper.unwrap_or_default());
        match (self.required, &self.awaited) {
            (None, _) => format!(
                "{budget} allows no eviction, since with {terms} it cannot count these pods"
            ),
            (Some(required), None) => format!(
                "{budget} allows no eviction even with every pod Ready: {healthy} healthy, {required} required by {terms}"
            ),
            (Some(required), Some(_)) => {
                format!(
                    "{budget} allows no eviction: {healthy} healthy, {required} required by {terms}"
                )
            }
        }
    }
}

impl Lack {
    pub(super) fn chain(&self) -> Vec<String> {
        let of = &self.of;
        let pod = format!("pod {}/{}", of.namespace, of.name);
        let is_on_its_way = self.outlook.clears();
        let link = match &self.trouble {
            Trouble::Starting(None) => format!("{pod} is still starting"),
            Trouble::Starting(Some(takes)) => {
                format!("{pod} is still starting, which takes about {takes}")
            }
            Trouble::NeverReady => {
                format!("{pod} runs, but is overdue and has never passed its readiness check")
            }
            Trouble::NoLongerReady => format!("{pod} was Ready, and now fails its readiness check"),
            Trouble::NeverStarts => {
                format!("{pod} is overdue, and its containers have not started")
            }
            Trouble::MissingConfig {
                reason,
                kind,
                name,
                key,
            } => {
                let object = format!("{kind} {}/{name}", of.namespace);
                let root = match key {
                    Some(key) => format!("{object} has no key {key}"),
                    None => format!("{object} does not exist"),
                };
                return vec![format!("{pod} is broken: {reason}"), root];
            }
            Trouble::Image(image, why) => {
                let root = format!(
                    "its image {image} cannot be pulled{}",
                    detail(why.as_deref())
                );
                return vec![format!("{pod} is broken: ImagePullBackOff"), root];
            }
            Trouble::Crashes {
                container,
                exit_code,
                is_out_of_memory,
            } => {
                let root = match is_out_of_memory {
                    true => format!("its container {container} runs out of memory (OOMKilled)"),
                    false => format!("its container {container} exits with status {exit_code}"),
                };
                return vec![format!("{pod} is broken: CrashLoopBackOff"), root];
            }
            Trouble::Reported(reason, message) => {
                let state = if is_on_its_way {
                    "is delayed"
                } else {
                    "is broken"
                };
                return vec![format!("{pod} {state}: {reason}"), message.clone()];
            }
            Trouble::Unschedulable(message) => {
                let state = if is_on_its_way {
                    "waits for room"
                } else {
                    "is unschedulable"
                };
                return vec![format!("{pod} {state}"), message.to_string()];
            }
            Trouble::AwaitsNode(node) => {
                format!("{pod} is unschedulable until node {node} reopens")
            }
            Trouble::LostNode(node) => format!("{pod} is on node {node}, which is not Ready"),
            Trouble::BeingMade => format!("{of} has yet to make its next pod"),
            Trouble::NotMade(refusal) => {
                return vec![format!("{of} cannot make its next pod"), refusal.clone()];
            }
            Trouble::AwaitsNamesake(name, cause) => {
                let waits = format!("{of} makes pod {name} again only when the old one is gone");
                return [vec![waits], cause.chain()].concat();
            }
            Trouble::ScaledToZero => format!("{of} is scaled to zero"),
            Trouble::NoController => "no controller makes it again".into(),
        };
        vec![link]
    }

    pub(super) fn help(&self) -> Option<String> {
        let (namespace, name) = (&self.of.namespace, &self.of.name);
        Some(match &self.trouble {
            _ if self.outlook.clears() => return None,
            Trouble::MissingConfig {
                kind,
                name,
                key: None,
                ..
            } => {
                format!("Create {kind} {namespace}/{name}, and the pod starts by itself")
            }
            Trouble::MissingConfig {
                kind,
                name,
                key: Some(key),
                ..
            } => {
                format!(
                    "Add the key {key} to {kind} {namespace}/{name}, and the pod starts by itself"
                )
            }
            Trouble::Image(..) => "Make the image available, or roll its workload back".into(),
            Trouble::Crashes {
                is_out_of_memory: true,
                ..
            } => "Raise the container's memory limit".into(),
            Trouble::Crashes { .. } | Trouble::NeverReady | Trouble::NoLongerReady => {
                format!("Read the log of pod {namespace}/{name}")
            }
            Trouble::NeverStarts => format!("Read the Events of pod {namespace}/{name}"),
            Trouble::Unschedulable(_) => "Add or reopen a node that suits the pod".into(),
            Trouble::LostNode(node) => {
                format!("Bring {node} back, or delete the Node once its machine is off")
            }
            Trouble::ScaledToZero => format!("Scale {} up again", self.of),
            Trouble::AwaitsNamesake(_, cause) => cause.help()?,
            _ => return None,
        })
    }
}
