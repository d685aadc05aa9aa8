//! The cluster and Keelhold's settings, as they would be with some changes made.

use super::Planner;
use super::change::{Change, Edit, Setting};
use crate::engine::{self, BudgetChange, Context, Options, Verdict};
use crate::kubernetes::PodOwner;
use crate::model::{self, Amount, Budget, Object, Source, Strategy, Workload, WorkloadKey};
use crate::policy::{Description, PolicySet};
use crate::rules::RuleId;
use crate::simulation::{WorkloadName, setup};
use crate::store::{Cluster, Fetched, History, Inventory, Key, PodRecord, View};
use jiff::Timestamp;
use serde_json::json;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

pub(super) struct Variant<'a> {
    pub cluster: Cow<'a, Cluster>,
    pub options: Options,
    pub spare: Option<usize>,
    /// The workloads whose second pod found no node.
    pub without_room: Vec<WorkloadName>,
    policies: &'a PolicySet,
    now: Timestamp,
}

impl<'a> Planner<'a> {
    pub(super) fn unchanged(&self) -> Variant<'a> {
        Variant {
            cluster: Cow::Borrowed(self.cluster),
            options: self.options.clone(),
            spare: None,
            without_room: Vec::new(),
            policies: self.policies,
            now: self.now,
        }
    }
}

impl<'a> Variant<'a> {
    pub fn decide<T>(&self, decide: impl FnOnce(Context) -> T) -> T {
        self.decide_on(&self.cluster.inventory, decide)
    }

    fn decide_on<T>(&self, inventory: &Inventory, decide: impl FnOnce(Context) -> T) -> T {
        let (history, present) = (History::loaded(), Fetched::nothing(self.now));
        decide(Context {
            policies: self.policies,
            options: &self.options,
            view: &View::new(inventory, &history, &present),
        })
    }

    /// `policies_for` loads the policies with other packs.
    pub fn with(
        mut self,
        changes: &[Change],
        policies_for: impl FnOnce(&[String]) -> Option<&'a PolicySet>,
    ) -> Option<Self> {
        let (packs, mut new_pods) = (self.options.packs.len(), Vec::new());
        for change in changes {
            match change {
                Change::TurnOn(switch) => switch.turn_on(&mut self.options),
                Change::SpareNodes(count) => self.spare = self.spare.max(Some(*count)),
                Change::Edit(edit) => self.edit(edit, &mut new_pods)?,
            }
        }
        if self.options.packs.len() != packs {
            self.policies = policies_for(&self.options.packs)?;
        }
        self.start(new_pods);
        if changes.iter().any(|one| matches!(one, Change::TurnOn(_))) {
            self.add_generated_budgets();
        }
        Some(self)
    }

    fn edit(&mut self, edit: &Edit, new_pods: &mut Vec<(WorkloadName, Key)>) -> Option<()> {
        let object = &edit.object;
        let key = (object.namespace.clone(), object.name.clone());
        match &edit.setting {
            Setting::TwoReplicas => new_pods.push((object.clone(), self.add_pod(object)?)),
            Setting::TwoInstances {
                resource,
                field,
                workload,
            } => {
                let mut stored = self.cluster.resource(resource, &key)?;
                json_patch::merge(&mut stored, &model::with_field(field, json!(2)));
                self.cluster.to_mut().set_resource(resource, key, &stored);
                new_pods.push((workload.clone(), self.add_pod(workload)?));
            }
            Setting::NewBudget { selector, .. } => self.add_budget(&json!({
                "metadata": {"namespace": key.0, "name": key.1},
                "spec": {"selector": selector.to_label_selector(), "maxUnavailable": 1},
            }))?,
            Setting::MaxUnavailableOne => self.change(Source::Budgets, &key, |stored| {
                if let Object::Budget(budget) = stored {
                    let budget = Arc::make_mut(budget);
                    (budget.min_available, budget.max_unavailable) = (None, Some(Amount::Count(1)));
                }
            })?,
            Setting::ReplacedBy(_) => self.cluster.to_mut().remove(Source::Budgets, &key),
            Setting::LeavesOut {
                webhook, selector, ..
            } => self.change(Source::of_kind(&object.kind)?, &key, |stored| {
                if let Object::Webhooks(configuration) = stored {
                    let webhooks = Arc::make_mut(configuration).webhooks.iter_mut();
                    webhooks
                        .filter(|one| one.name == *webhook)
                        .for_each(|one| one.namespace_selector = selector.clone());
                }
            })?,
            Setting::RollingUpdate {
                max_surge,
                max_unavailable,
            } => self.change_workload(object, |workload| {
                workload.strategy = Strategy::Rolling {
                    max_surge: Amount::Count(*max_surge),
                    max_unavailable: Amount::Count(*max_unavailable),
                    partition: 0,
                }
            })?,
        }
        Some(())
    }

    fn change(
        &mut self,
        source: Source,
        key: &Key,
        change: impl FnOnce(&mut Object),
    ) -> Option<()> {
        let inventory = &mut self.cluster.to_mut().inventory;
        let mut object = inventory.get(source, &key.0, &key.1)?.clone();
        change(&mut object);
        inventory.set(source, &key.0, &key.1, Some(object));
        Some(())
    }

    fn change_workload(
        &mut self,
        name: &WorkloadName,
        change: impl FnOnce(&mut Workload),
    ) -> Option<()> {
        let WorkloadKey {
            kind,
            namespace,
            name,
        } = name.find_in(&self.cluster.inventory)?.key();
        self.change(Source::Workloads(kind), &(namespace, name), |stored| {
            if let Object::Workload(workload) = stored {
                change(Arc::make_mut(workload));
            }
        })
    }

    fn add_budget(&mut self, manifest: &serde_json::Value) -> Option<()> {
        let budget: Budget = model::parse(&manifest.to_string()).ok()?;
        let (namespace, name) = (budget.meta.namespace.clone(), budget.meta.name.clone());
        let inventory = &mut self.cluster.to_mut().inventory;
        inventory.set(
            Source::Budgets,
            &namespace,
            &name,
            Some(Object::Budget(budget.into())),
        );
        Some(())
    }

    /// Gives a workload a second pod, which is Pending. Beside a primary it is a replica.
    fn add_pod(&mut self, workload: &WorkloadName) -> Option<Key> {
        let second = self.decide(|context| {
            let first = only_pod(&self.cluster, context, workload)?;
            let mut labels = first.spec.template.labels.clone();
            if let Some(role) =
                description_of(context, first).and_then(|one| one.pods.role.as_ref())
            {
                for key in role
                    .labels
                    .iter()
                    .filter(|key| first.spec.template.labels.get(key).is_some())
                {
                    labels = labels.with(key, &role.replica);
                }
            }
            Some(first.sibling(labels))
        })?;
        // An operator may own its pods directly, and then there is no workload to scale.
        self.change_workload(workload, |workload| {
            workload.replicas = Some(2);
            let status = &mut workload.status;
            (status.pods, status.updated, status.available) = (2, 2, 2);
        });
        let key = (second.namespace.clone(), second.name.clone());
        self.cluster
            .to_mut()
            .pods
            .insert(key.clone(), second.into());
        Some(key)
    }

    /// Gives each new pod the node that the scheduler tends to choose, and makes it Ready.
    fn start(&mut self, new_pods: Vec<(WorkloadName, Key)>) {
        if new_pods.is_empty() {
            return;
        }
        let keys: HashSet<&Key> = new_pods.iter().map(|(_, key)| key).collect();
        let placed = self.decide(|context| {
            let mut simulation = setup::assemble(&self.cluster, context, &[], &[]);
            let key_of = |pod: &PodRecord| (pod.namespace.clone(), pod.name.clone());
            let place = |id: usize| {
                let key = simulation.pods[id].record.map(key_of);
                let key = key.filter(|key| keys.contains(key))?;
                Some((key, simulation.place_at_rest(id)?.name.clone()))
            };
            let count = self
                .cluster
                .pods
                .values()
                .filter(|pod| !pod.is_leaving)
                .count();
            Vec::from_iter((0..count).filter_map(place))
        });
        let pods = &mut self.cluster.to_mut().pods;
        for (key, node) in placed {
            if let Some(pod) = pods.get_mut(&key) {
                (pod.node, pod.is_pending, pod.is_ready) = (node, false, true);
            }
        }
        let unplaced = new_pods
            .into_iter()
            .filter(|(_, key)| pods[key].node.is_empty());
        self.without_room = unplaced.map(|(workload, _)| workload).collect();
    }

    /// A Keelhold that comes to enforce in a namespace makes budgets there, and those can hold a drain.
    fn add_generated_budgets(&mut self) {
        let mut inventory = self.cluster.inventory.clone();
        // The inventory keeps no pods, so each selector is taken to have only its own workload's.
        inventory.has_finished_pods = true;
        let changes: Vec<BudgetChange> = self.decide_on(&inventory, |context| {
            let namespaces = inventory.judged_namespaces().into_iter();
            namespaces
                .flat_map(|namespace| engine::plan_budgets(context, &namespace, &|_| true))
                .collect()
        });
        for change in changes {
            if let BudgetChange::Create { workload, budget } = change {
                let mut manifest = json!(budget);
                manifest["metadata"]["namespace"] = json!(workload.namespace);
                self.add_budget(&manifest);
            }
        }
    }

    /// The rules that report a workload or one of its budgets, but for those that are only audited.
    pub fn broken_rules(&self, workload: &WorkloadName) -> BTreeSet<RuleId> {
        let inventory = &self.cluster.inventory;
        let Some(workload) = workload.find_in(inventory) else {
            return BTreeSet::new();
        };
        self.decide(|context| {
            let budgets = inventory.budgets_over(workload).into_iter();
            let of_budgets = budgets.flat_map(|budget| engine::survey_budget(context, budget));
            let findings = engine::survey_workload(context, workload)
                .into_iter()
                .chain(of_budgets);
            let broken = findings.filter(|finding| finding.verdict >= Verdict::Warn);
            broken.map(|finding| finding.rule).collect()
        })
    }
}

fn owner_of<'a>(context: Context<'a>, pod: &'a PodRecord) -> PodOwner<'a> {
    let labels = &pod.spec.template.labels;
    PodOwner::follow(context.view, &pod.namespace, pod.owner.as_ref(), labels)
}

pub(super) fn description_of<'a>(
    context: Context<'a>,
    pod: &'a PodRecord,
) -> Option<Description<'a>> {
    let resource = owner_of(context, pod).custom_resource();
    let owners = &context.policies.owners;
    Some(
        owners
            .of_pod(&pod.namespace, &pod.spec.template.labels, resource)?
            .description,
    )
}

/// The workload's pod, if it has just one and that is Ready.
pub(super) fn only_pod<'a>(
    cluster: &'a Cluster,
    context: Context<'a>,
    workload: &WorkloadName,
) -> Option<&'a PodRecord> {
    let start = (workload.namespace.clone(), Default::default());
    let nearby = cluster
        .pods
        .range((Bound::Included(start), Bound::Unbounded));
    let nearby = nearby
        .map(|(_, pod)| &**pod)
        .take_while(|pod| pod.namespace == workload.namespace);
    let is_own = |pod: &&'a PodRecord| match owner_of(context, pod) {
        PodOwner::Workload(owner) => WorkloadName::of(owner) == *workload,
        PodOwner::Other(owner) => owner.kind == workload.kind && owner.name == workload.name,
        _ => false,
    };
    let mut own = nearby.filter(|pod| !pod.is_leaving).filter(is_own);
    own.next()
        .filter(|pod| pod.is_ready && own.next().is_none())
}
