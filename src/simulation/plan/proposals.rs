//! The edit of each kind that might mend one workload. Whether it does is for the trials to say.

use super::change::{Change, Edit, Proposal, Remedy, Setting};
use super::variant::{description_of, only_pod};
use crate::analysis::{self, Keepers, SecondPod, Subject};
use crate::engine::{self, Context};
use crate::kubernetes::{Interception, PodOutline, PodRequest, budgets, intercepts_pod};
use crate::model::{
    self, Budget, Kind, Manager, Meta, Name, Object, Operator, Requirement, Source, Strategy,
    Strings, Webhook, Workload, field_at, keys,
};
use crate::rules::{self, eviction_gap};
use crate::simulation::cause::{Blocker, Cause, ClosedBudget, DrainBlock, Removal};
use crate::simulation::{WorkloadName, WorkloadOutcome};
use crate::store::Cluster;

/// One finding, in the cluster as the plan so far leaves it.
pub(super) struct Case<'a> {
    pub cluster: &'a Cluster,
    pub context: Context<'a>,
    pub finding: &'a WorkloadOutcome,
}

fn edit(kind: &str, meta: &Meta, setting: Setting) -> Edit {
    Edit {
        object: WorkloadName::new(kind, &meta.namespace, &meta.name),
        manager: Manager::of(meta),
        setting,
    }
}

impl<'a> Case<'a> {
    pub fn propose(&self, remedy: Remedy) -> Option<Proposal> {
        // A distribution puts any edit back, and has no known place for one.
        if self.finding.distribution.is_some() {
            return None;
        }
        let edits = match remedy {
            Remedy::WebhookExclusion => self.webhook_exclusions()?,
            Remedy::SecondInstance => vec![self.second_instance()?],
            Remedy::SingleBudget => self.single_budget()?,
            Remedy::SecondReplica => self.second_replica()?,
            Remedy::NewBudget => vec![self.missing_budget()?],
            Remedy::LooserBudget => vec![self.loosening(|budget| budget.pods > 1)?],
            Remedy::YieldingBudget => vec![self.loosening(|budget| budget.pods == 1)?],
            Remedy::SurgeFirst => vec![self.surge_first()?],
            Remedy::OldPodFirst => vec![self.old_pod_first()?],
            Remedy::Keelhold | Remedy::SpareNodes => return None,
        };
        (!edits.is_empty()).then(|| Proposal {
            remedy,
            changes: edits.into_iter().map(Box::new).map(Change::Edit).collect(),
            subjects: vec![self.finding.object.clone()],
        })
    }

    fn subject(&self) -> Option<Subject<'a>> {
        let workload = self.finding.object.find_in(&self.cluster.inventory)?;
        Some(self.context.subject(workload))
    }

    /// What held its pod, even if the upgrader then forced that out.
    fn block(&self) -> Option<&'a DrainBlock> {
        let block = match &self.finding.cause {
            Cause::HoldsDrain { block, .. } => block,
            Cause::ForcedOut { failure, .. } => &failure.block,
            _ => &self.finding.forcing()?.block,
        };
        Some(block.root())
    }

    fn removal(&self) -> Option<Removal> {
        match &self.finding.cause {
            Cause::Gap(loss)
            | Cause::UnluckyOrder(loss)
            | Cause::DelayedReturn(loss, _)
            | Cause::NoReturn(Some(loss), _) => Some(loss.removal),
            _ => None,
        }
    }

    fn comes_of_drain(&self) -> bool {
        let is_drained = |removal| !matches!(removal, Removal::ByController | Removal::Preempted);
        self.removal().is_some_and(is_drained) || self.block().is_some()
    }

    fn budget(&self, name: &str) -> Option<&'a Budget> {
        let inventory = &self.cluster.inventory;
        match inventory.get(Source::Budgets, &self.finding.object.namespace, name)? {
            Object::Budget(budget) => Some(budget),
            _ => None,
        }
    }

    fn is_users_own(&self, budget: &Budget) -> bool {
        let owners = &self.context.policies.owners;
        owners.upkeep_of(budget, self.context.view).is_none()
    }

    /// All of its webhooks at once, since each hides the next.
    fn webhook_exclusions(&self) -> Option<Vec<Edit>> {
        let mut blockers = self.finding.cause.blockers().iter();
        blockers.find(|blocker| Blocker::is_own_webhook(blocker))?;
        let (workload, inventory) = (self.subject()?.workload, &self.cluster.inventory);
        let locks_it_out = |webhook: &&Webhook| {
            let mut backends = inventory.workloads_behind(&webhook.service).into_iter();
            let mut requests = PodRequest::to_recover(workload).chain([PodRequest::Evict]);
            let covers = |request| {
                intercepts_pod(webhook, request, PodOutline::of(workload), inventory)
                    != Interception::No
            };
            webhook.fails_closed && backends.any(|one| one.is(workload)) && requests.any(covers)
        };
        let mut edits = Vec::new();
        for source in Source::WEBHOOKS {
            for (_, name) in inventory.names(source) {
                let Some(Object::Webhooks(configuration)) = inventory.get(source, "", name) else {
                    continue;
                };
                let webhooks = configuration.webhooks.iter().filter(locks_it_out);
                edits.extend(webhooks.map(|webhook| Edit {
                    object: WorkloadName::new(source.kind(), "", name),
                    manager: configuration.manager.clone(),
                    setting: leaving_out(webhook, &workload.meta.namespace),
                }));
            }
        }
        Some(edits)
    }

    /// Only for a resource that has a primary: its description then says that a second pod is a replica.
    fn second_instance(&self) -> Option<Edit> {
        let (workload, made_by) = (&self.finding.object, self.finding.made_by.as_ref()?);
        let pod = only_pod(self.cluster, self.context, workload)?;
        let description = description_of(self.context, pod)?;
        let role = description.pods.role.as_ref()?;
        let field = role
            .instances
            .as_ref()
            .or(description.pods.scale.as_ref())?;
        let resource = &description.managed.resource;
        let key = (made_by.namespace.clone(), made_by.name.clone());
        let object = self.cluster.resource(resource, &key)?;
        let meta: Meta = model::parse(&object["metadata"].to_string()).ok()?;
        (*field_at(&object, field)? == 1).then(|| Edit {
            object: made_by.clone(),
            manager: Manager::of(&meta),
            setting: Setting::TwoInstances {
                resource: resource.clone(),
                field: field.clone(),
                workload: workload.clone(),
            },
        })
    }

    /// A budget goes only if the one that stays covers all of its workloads.
    fn single_budget(&self) -> Option<Vec<Edit>> {
        let DrainBlock::OverlappingBudgets(names) = self.block()? else {
            return None;
        };
        let budgets: Vec<&Budget> = names
            .iter()
            .filter_map(|(name, _)| self.budget(name))
            .collect();
        let workloads_under = |budget: &Budget| match &budget.selector {
            Some(selector) => {
                let inventory = &self.cluster.inventory;
                inventory.workloads_selected_by(&budget.meta.namespace, selector)
            }
            None => Vec::new(),
        };
        let lets_one_go = |budget: &Budget| {
            let pods = workloads_under(budget)
                .iter()
                .map(|one| one.desired())
                .sum();
            budgets::disruptions_allowed(budget, pods, pods)
        };
        let kept = *budgets.iter().max_by_key(|budget| {
            let spared = lets_one_go(budget);
            let is_kept = !self.is_users_own(budget);
            (is_kept, workloads_under(budget).len(), spared > 0, -spared)
        })?;
        let others = budgets
            .iter()
            .filter(|budget| budget.meta.name != kept.meta.name);
        let removal = |budget: &&Budget| {
            let workloads = workloads_under(budget);
            let is_within = workloads.iter().all(|one| kept.covers(&one.pod.labels));
            let setting = Setting::ReplacedBy(kept.meta.name.clone());
            (self.is_users_own(budget) && !workloads.is_empty() && is_within)
                .then(|| edit(Budget::KIND, &budget.meta, setting))
        };
        others.map(removal).collect()
    }

    fn second_replica(&self) -> Option<Vec<Edit>> {
        let subject = self.subject().filter(|_| self.comes_of_drain())?;
        let workload = subject.workload;
        if !may_have_second_replica(&subject) {
            return None;
        }
        only_pod(self.cluster, self.context, &self.finding.object)?;
        let mut edits = vec![edit(
            workload.kind.name(),
            &workload.meta,
            Setting::TwoReplicas,
        )];
        match self.cluster.inventory.budgets_over(workload)[..] {
            [] => edits.push(self.new_budget(workload)),
            [budget] if budgets::disruptions_allowed(budget, 2, 2) == 1 => {}
            [budget] if self.is_users_own(budget) => {
                edits.push(edit(Budget::KIND, &budget.meta, Setting::MaxUnavailableOne));
            }
            _ => return None,
        }
        Some(edits)
    }

    fn missing_budget(&self) -> Option<Edit> {
        let subject = self.subject().filter(|_| self.comes_of_drain())?;
        let workload = subject.workload;
        let is_uncovered = self.cluster.inventory.budgets_over(workload).is_empty()
            && subject.role_budgets().is_empty();
        // An operator may come to make its own, and a pod under two cannot be evicted.
        let is_wanted = is_uncovered
            && self.finding.made_by.is_none()
            && rules::wants_budget(&subject)
            && rules::budget_obstacle(&subject).is_none();
        is_wanted.then(|| self.new_budget(workload))
    }

    fn new_budget(&self, workload: &Workload) -> Edit {
        let name = engine::free_budget_name(self.context, workload);
        Edit {
            object: WorkloadName::new(Budget::KIND, &workload.meta.namespace, &name),
            manager: Manager::of(&workload.meta),
            setting: Setting::NewBudget {
                selector: workload.selector.clone(),
                workload: WorkloadName::of(workload),
            },
        }
    }

    /// Only a budget that asks for every pod. One that is closed for lack of a pod is doing its job.
    fn loosening(&self, is_of_size: fn(&ClosedBudget) -> bool) -> Option<Edit> {
        let DrainBlock::Budget(closed) = self.block()? else {
            return None;
        };
        let budget = self.budget(&closed.name)?;
        let asks_for_all =
            closed.required >= Some(closed.expected) && closed.healthy >= closed.expected;
        let is_plain = closed.has_scale && closed.other_pods == 0 && self.is_users_own(budget);
        (asks_for_all && is_plain && is_of_size(closed))
            .then(|| edit(Budget::KIND, &budget.meta, Setting::MaxUnavailableOne))
    }

    fn surge_first(&self) -> Option<Edit> {
        let subject = self.subject()?;
        let may_overlap = match subject.second_pod() {
            SecondPod::Safe | SecondPod::OnlyBriefly => true,
            SecondPod::Unknown => {
                subject.runs_two_pods() && subject.workload.strategy != Strategy::Recreate
            }
            _ => false,
        };
        (self.removal()? == Removal::ByController && may_overlap).then_some(())?;
        rolling_update(subject.workload, 1, 0)
    }

    fn old_pod_first(&self) -> Option<Edit> {
        let subject = self.subject().filter(|subject| subject.replicas() > 1)?;
        match &self.finding.cause {
            Cause::RolloutStalls(stall) if stall.needs_surge => {
                rolling_update(subject.workload, 0, 1)
            }
            _ => None,
        }
    }
}

/// It is known to share its work, or else it already runs two pods in each rollout and nothing speaks against that.
fn may_have_second_replica(subject: &Subject) -> bool {
    let may_share = match subject.second_pod() {
        SecondPod::Safe => subject.workload.kind != Kind::DaemonSet,
        SecondPod::Unknown => eviction_gap::overlap_obstacle(subject).is_none(),
        _ => false,
    };
    may_share
        && subject.replicas() == 1
        && subject.autoscaler().is_none()
        && subject.workload.pod.claims.is_empty()
        && analysis::quota_against_replacement(subject).is_none()
}

fn rolling_update(workload: &Workload, max_surge: u32, max_unavailable: u32) -> Option<Edit> {
    let setting = Setting::RollingUpdate {
        max_surge,
        max_unavailable,
    };
    (workload.kind == Kind::Deployment).then(|| edit(workload.kind.name(), &workload.meta, setting))
}

fn leaving_out(webhook: &Webhook, namespace: &Name) -> Setting {
    let mut selector = webhook.namespace_selector.clone();
    selector.match_expressions.push(Requirement {
        key: keys::NAMESPACE_NAME.into(),
        operator: Operator::NotIn,
        values: Strings::default().with(namespace),
    });
    Setting::LeavesOut {
        webhook: webhook.name.clone(),
        namespace: namespace.clone(),
        selector,
    }
}
