//! The resources that are described, and which of them a pod or a budget belongs to.

use super::description::{OperatorBudget, Pods};
use super::{ManagedResource, Operator, Reaction};
use crate::analysis::{Keepers, Upkeep};
use crate::model::{
    Budget, Image, Labels, Meta, Owner, ResourceType, Source, Workload, any_matches,
};
use crate::store::{Inventory, View};

/// A `ManagedResource` that has `pods`.
#[derive(Clone, Copy)]
pub struct Description<'a> {
    pub managed: &'a ManagedResource,
    pub pods: &'a Pods,
}

/// The resource that a pod belongs to.
#[derive(Clone, Copy)]
pub struct Belonging<'a> {
    pub description: Description<'a>,
    /// `None` where only a selector links the two.
    pub name: Option<&'a str>,
}

/// Who keeps a budget, and would put an edit back.
#[derive(Clone, Copy)]
pub struct Keeper<'a> {
    /// The custom resource that its owner references lead to, or else its owner.
    pub owner: Option<&'a Owner>,
    pub description: Option<Description<'a>>,
    /// What the description says to change.
    pub help: Option<&'a str>,
}

/// One description for each kind, whatever its version.
#[derive(Debug, Default)]
pub struct Owners {
    /// The latest first, so that the user's selectors go before the built-in ones.
    described: Vec<ManagedResource>,
}

impl Owners {
    pub fn add(&mut self, managed: ManagedResource) {
        if managed.pods.is_some() {
            let is_replaced =
                |other: &ManagedResource| other.resource.is_kind_of(&managed.resource);
            self.described.retain(|other| !is_replaced(other));
            self.described.insert(0, managed);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Description<'_>> {
        self.described.iter().filter_map(|managed| {
            let pods = managed.pods.as_ref()?;
            Some(Description { managed, pods })
        })
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> Option<Description<'_>> {
        self.iter().find(|description| {
            let resource = &description.managed.resource;
            resource.kind == kind && resource.group() == group
        })
    }

    pub fn of_type(&self, resource: &ResourceType) -> Option<Description<'_>> {
        self.of_kind(resource.group(), &resource.kind)
    }

    /// `manager` is the custom resource that owns the pod or its workload. Labels go first, since they can name a
    /// resource that is further up.
    pub fn of_pod<'a>(
        &'a self,
        namespace: &str,
        labels: &'a Labels,
        manager: Option<&'a Owner>,
    ) -> Option<Belonging<'a>> {
        let by_owner = manager.and_then(|owner| {
            Some(Belonging {
                description: self.of_kind(owner.group(), &owner.kind)?,
                name: Some(&owner.name),
            })
        });
        let Some(description) = self.iter().find(|one| one.pods.takes_in(namespace, labels)) else {
            return by_owner;
        };
        let label = description.pods.name_label.as_ref();
        let name = label.and_then(|label| labels.get(label));
        let same_owner = by_owner.filter(|owner| owner.description.is(description));
        same_owner.or(Some(Belonging { description, name }))
    }

    /// Whether its pods belong to a resource whose operator keeps budgets or acts on drains. A stand-in's pods are the
    /// user's own.
    pub fn protect(&self, workload: &Workload) -> bool {
        let meta = &workload.meta;
        let belonging = self.of_pod(&meta.namespace, &workload.pod.labels, meta.manager());
        belonging.is_some_and(|Belonging { description, .. }| {
            let Description { managed, pods } = description;
            pods.template.is_none() && !(managed.budgets.is_empty() && managed.drain.is_empty())
        })
    }

    /// Whether the built-in objects show the operator, or something that one of its resources owns.
    pub fn is_in_use(&self, description: Description, inventory: &Inventory) -> bool {
        let is_its = |meta: &Meta, labels: &Labels| {
            let belonging = self.of_pod(&meta.namespace, labels, meta.manager());
            belonging.is_some_and(|one| one.description.is(description))
        };
        let operators = &description.managed.operators;
        let is_operator = |workload| operators.iter().any(|one| one.is(workload));
        let namespaces = inventory.judged_namespaces();
        let mut workloads = namespaces
            .iter()
            .flat_map(|one| inventory.workloads_in(one));
        let mut controllers = inventory
            .replica_sets()
            .filter_map(|one| one.controller.as_ref());
        workloads.any(|one| is_operator(one) || is_its(&one.meta, &one.pod.labels))
            || inventory
                .pods()
                .any(|pod| is_its(&pod.meta, &pod.meta.labels))
            || controllers.any(|owner| {
                self.of_kind(owner.group(), &owner.kind)
                    .is_some_and(|one| one.is(description))
            })
    }

    /// `None` for a budget that is the user's to edit.
    pub fn keeper_of<'a>(&'a self, budget: &'a Budget, view: &View<'a>) -> Option<Keeper<'a>> {
        let owner = topmost_owner(budget, view);
        let entry_in = |description: Description<'a>| {
            let mut entries = description.managed.budgets.iter();
            entries.find(|entry| entry.holds_for(budget))
        };
        let description = owner
            .and_then(|owner| self.of_kind(owner.group(), &owner.kind))
            .or_else(|| self.iter().find(|one| entry_in(*one).is_some()));
        (owner.is_some() || description.is_some()).then(|| Keeper {
            owner,
            description,
            help: description.and_then(|one| entry_in(one)?.help.as_deref()),
        })
    }
}

impl Keepers for Owners {
    fn upkeep_of(&self, budget: &Budget, view: &View) -> Option<Upkeep> {
        let keeper = self.keeper_of(budget, view)?;
        let by = match keeper.owner {
            _ if budget.meta.is_made_by_keelhold() => "Keelhold".into(),
            Some(owner) => format!("{} {}", owner.kind, owner.name),
            None => keeper.description?.operator_name(),
        };
        let help = keeper.help.map(String::from);
        Some(Upkeep { by, help })
    }
}

/// Some operators give a budget to the workload that it covers.
fn topmost_owner<'a>(budget: &'a Budget, view: &View<'a>) -> Option<&'a Owner> {
    let meta = &budget.meta;
    let owner = meta.manager().or(meta.owner_references.first())?;
    let workload = owner.workload_kind().and_then(|kind| {
        let inventory = view.read_or_last_seen(Source::Workloads(kind));
        inventory.workload(kind, &meta.namespace, &owner.name)
    });
    let above = workload.and_then(|workload| workload.meta.operator());
    above
        .filter(|_| !meta.is_made_by_keelhold())
        .or(Some(owner))
}

impl Description<'_> {
    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.managed, other.managed)
    }

    /// Whether rules have anything to say of its resources.
    pub fn has_findings(self) -> bool {
        self.pods.template.is_some() || !self.managed.blocks_drains.is_empty()
    }

    fn operator_name(self) -> String {
        match self.managed.operators.first() {
            Some(operator) => operator.name.clone(),
            None => format!("the operator of each {}", self.managed.resource.kind),
        }
    }

    /// Whether a closed budget of its operator is no fault. Either the operator lets pods past it, or the settings
    /// that close it for good are reported on the resource.
    pub fn accounts_for_closed_budgets(self) -> bool {
        use Reaction::{Migrate, Release, Switch};
        let mut rules = self.managed.drain.iter();
        rules.any(|rule| matches!(rule.then, Switch | Release | Migrate))
            || !self.managed.blocks_drains.is_empty()
    }
}

impl Pods {
    fn takes_in(&self, namespace: &str, labels: &Labels) -> bool {
        let (selector, name_label) = (self.selector.as_ref(), self.name_label.as_ref());
        let namespaces = self.namespaces.as_ref();
        (selector.is_some() || name_label.is_some())
            && selector.is_none_or(|selector| selector.matches(labels))
            && name_label.is_none_or(|label| labels.get(label).is_some())
            && namespaces.is_none_or(|patterns| any_matches(patterns, namespace))
    }
}

impl OperatorBudget {
    fn holds_for(&self, budget: &Budget) -> bool {
        let asked_for = || budget.selector.iter().flat_map(|one| one.required_labels());
        let is_asked_for = |(label, pattern): (&String, &crate::model::Glob)| {
            asked_for().any(|(key, values)| {
                key == label && values.iter().any(|value| pattern.matches(value))
            })
        };
        let names = self.names.as_ref();
        names.is_none_or(|patterns| any_matches(patterns, &budget.meta.name))
            && self.selects.iter().all(is_asked_for)
    }
}

impl Operator {
    pub fn is(&self, workload: &Workload) -> bool {
        let mut containers = workload.pod.containers.iter();
        let mut selectors = self.selectors.iter();
        containers.any(|one| any_matches(&self.images, Image::parse(&one.image).repository))
            || selectors.any(|selector| selector.matches(&workload.pod.labels))
    }
}
