//! The kinds of pod: those that run, those that would replace them, and those that an apply would make.

use super::admitted::is_on_one_revision;
use super::answered::as_answered;
use super::{Builder, Changed, GroupId, PodClass, PodRole};
use crate::kubernetes::dry_run::NEW_REVISION;
use crate::kubernetes::{self, Mount, Shape, ShapeId, revision_label};
use crate::model::{Demand, Kind, Owner, PodTemplate, Source, Workload};
use crate::simulation::apply::{Change, Rolls};
use crate::store::{PodAnswer, PodRecord, PriorityClass, Traits};
use std::borrow::Cow;

/// A kind of pod, before it is linked to budgets, quotas and webhooks.
pub(super) struct Draft<'a> {
    pub group: GroupId,
    pub shape: Shape<'a>,
    pub demand: Demand,
    pub traits: Traits,
    /// For one that is taken from a running pod: those of the template that its replacement is made from.
    pub template_traits: Option<&'a Traits>,
    /// It is taken from a template, so it lacks some of what admission will add.
    pub is_from_manifest: bool,
    pub owner: Option<&'a Owner>,
    pub answer: Option<&'a PodAnswer>,
}

impl<'a> Builder<'a> {
    /// A pod that has a role can come to have the other, and with it other budgets and Services.
    pub(super) fn add_running_class(&mut self, group: GroupId, pod: &'a PodRecord) -> ShapeId {
        let resource = self.setup.groups[group].resource;
        let role = resource.and_then(|id| self.setup.resources[id].description.pods.role.as_ref());
        let labels = &pod.spec.template.labels;
        let value = role.and_then(|role| labels.get(role.labels.first()?));
        let Some(role) =
            role.filter(|role| value == Some(&role.primary) || value == Some(&role.replica))
        else {
            return self.add_with_successor(group, pod, &[]);
        };
        let [primary, replica] = [&role.primary, &role.replica].map(|value| {
            let keys = role.labels.iter().filter(|key| labels.get(key).is_some());
            let role_labels: Vec<_> = keys.map(|key| (key.as_str(), value.as_str())).collect();
            self.add_with_successor(group, pod, &role_labels)
        });
        let classes = &mut self.setup.classes;
        for (primary, replica) in [
            (primary, replica),
            (classes[primary].successor, classes[replica].successor),
        ] {
            classes[primary].role = Some((PodRole::Primary, replica));
            classes[replica].role = Some((PodRole::Replica, primary));
        }
        if value == Some(&role.primary) {
            primary
        } else {
            replica
        }
    }

    /// A replacement is like the pod that it replaces, which shows what webhooks add to the template.
    fn add_with_successor(
        &mut self,
        group: GroupId,
        pod: &'a PodRecord,
        role_labels: &[(&str, &str)],
    ) -> ShapeId {
        let (cluster, template) = (self.cluster, &pod.spec.template);
        let inventory = &cluster.inventory;
        let workload = self.setup.groups[group].workload;
        // An apply has put its own template in the place of the one that made this pod.
        let stored = workload.filter(|workload| !self.is_changed(workload));
        let stored = stored.filter(|workload| is_on_one_revision(workload));
        let draft = |demand: Demand| Draft {
            group,
            shape: Shape::new(&pod.namespace, template, &demand, inventory),
            demand,
            traits: pod.spec.traits.clone(),
            template_traits: stored.and_then(|workload| cluster.template_of(workload)),
            is_from_manifest: false,
            owner: pod.owner.as_ref(),
            answer: None,
        };
        let mut running = draft(kubernetes::with_defaults(&template.placement.demand, &[]));
        let ranges = inventory.limit_ranges_in(&pod.namespace);
        let stated = stored.map(|workload| self.demand_before_resize(pod, &workload.pod));
        let stated = stated.as_ref().unwrap_or(&running.demand);
        let mut next = draft(kubernetes::with_defaults(stated, &ranges));
        // The answer for a StatefulSet is about its latest template, which only some of its pods may get.
        if !workload.is_some_and(|workload| workload.status.between_revisions) {
            self.take_answer(&mut next, pod);
            running.answer = next.answer;
        }
        if let Some(workload) = workload {
            next.shape.node_name = &workload.pod.placement.node_name;
            if workload.kind == Kind::StatefulSet
                && workload.status.between_revisions
                && let Some(ordinal) = pod.ordinal()
                && ordinal >= workload.partition()
            {
                let traits = cluster.template_of(workload).unwrap_or(&pod.spec.traits);
                let updated = self.draft_from(group, workload, &workload.pod, NEW_REVISION, traits);
                next = self.numbered(updated, workload, ordinal);
                next.answer = cluster.answer_for(pod);
            }
        }
        for (key, value) in role_labels {
            for draft in [&mut running, &mut next] {
                draft.shape.labels = Cow::Owned(draft.shape.labels.with(key, value));
            }
        }
        let is_same = next.demand == running.demand
            && next.shape.node_name.is_empty()
            && std::ptr::eq(next.shape.template, template);
        for claim in template.claims.iter() {
            self.doubt_claim(group, claim);
        }
        let id = self.add_class(running);
        if !is_same {
            self.setup.classes[id].successor = self.add_class(next);
        }
        id
    }

    fn is_changed(&self, Workload { kind, meta, .. }: &Workload) -> bool {
        self.changed
            .contains(&(*kind, &*meta.namespace, &*meta.name))
    }

    fn doubt_claim(&mut self, group: GroupId, name: &str) {
        let (group, inventory) = (&mut self.setup.groups[group], &self.cluster.inventory);
        let missing = match inventory.claim(group.namespace, name) {
            None => format!("its claim {name}"),
            Some(claim)
                if !claim.volume.is_empty() && inventory.volume(&claim.volume).is_none() =>
            {
                format!("its volume {}", claim.volume)
            }
            Some(_) => return,
        };
        let doubt = format!("{missing} was not read, and may tie it to some nodes");
        group.doubt.get_or_insert(doubt);
    }

    pub(super) fn add_target(&mut self, change: &'a Change) {
        let workload = &*change.workload;
        let meta = &workload.meta;
        let group = self.group_of_workload(workload);
        let example = self.examples.get(&group).map(|pod| &pod.spec);
        let current =
            example.and_then(|spec| spec.template.labels.get(revision_label(workload.kind)));
        let revision = match current {
            Some(current) if change.rolls == Rolls::No => current,
            _ => NEW_REVISION,
        };
        let running = example.map(|spec| &spec.traits);
        let traits = self
            .cluster
            .template_of(workload)
            .cloned()
            .unwrap_or_default();
        let class = &traits.runtime_class;
        if !class.is_empty()
            && !self.cluster.has_all(Source::RuntimeClasses)
            && !self.cluster.offers.runtime_classes.contains_key(class)
            && running.is_none_or(|running| running.runtime_class != *class)
        {
            let doubt = format!("RuntimeClass {class} was not read, and may add to its pods");
            self.doubt(group, doubt);
        }
        let answer = change.answer.as_ref();
        // The dry run had the label of a new revision, which the API server writes into affinity terms.
        let answered = as_answered(&workload.pod, answer).filter(|_| change.rolls != Rolls::No);
        let example = self.examples.get(&group).copied();
        let admit = || answered.unwrap_or_else(|| self.admitted(change, &traits, example));
        let template = change.admitted.get_or_init(admit);
        let mut shapes = Vec::new();
        if workload.kind == Kind::StatefulSet {
            let first = self.cluster.ordinals(&meta.namespace, &meta.name).first();
            for ordinal in first..first + workload.desired() {
                let draft = self.draft_from(group, workload, template, revision, &traits);
                let draft = self.numbered(draft, workload, ordinal);
                shapes.push(self.add_class(Draft { answer, ..draft }));
            }
        } else {
            let draft = self.draft_from(group, workload, template, revision, &traits);
            shapes.push(self.add_class(Draft { answer, ..draft }));
        }
        if !self.cluster.has_all_in(Source::Claims, &meta.namespace) {
            for claim in workload.pod.claims.iter() {
                self.doubt_claim(group, claim);
            }
        }
        if change.previous.is_none() && self.examples.contains_key(&group) {
            let doubt = format!("its pods were read, but the {} was not", workload.kind);
            self.doubt(group, doubt);
        }
        self.setup.changed.push(Changed {
            change,
            group,
            shapes,
        });
    }

    fn draft_from(
        &self,
        group: GroupId,
        workload: &'a Workload,
        template: &'a PodTemplate,
        revision: &str,
        traits: &Traits,
    ) -> Draft<'a> {
        let inventory = &self.cluster.inventory;
        let ranges = inventory.limit_ranges_in(&workload.meta.namespace);
        let demand = kubernetes::with_defaults(&template.placement.demand, &ranges);
        let mut shape = Shape::of_revision(workload, revision, &demand, inventory);
        shape.template = template;
        shape.priority = self.priority_class(template).map_or(0, |class| class.value);
        Draft {
            group,
            shape,
            demand,
            traits: traits.clone(),
            template_traits: None,
            is_from_manifest: true,
            answer: None,
            owner: self.examples.get(&group).and_then(|pod| pod.owner.as_ref()),
        }
    }

    /// Gives a StatefulSet's pod the label and the claims of its number.
    fn numbered(&self, mut draft: Draft<'a>, workload: &Workload, ordinal: i64) -> Draft<'a> {
        let meta = &workload.meta;
        let pod = format!("{}-{ordinal}", meta.name);
        let labels = draft.shape.labels.to_mut();
        *labels = labels
            .with("statefulset.kubernetes.io/pod-name", &pod)
            .with("apps.kubernetes.io/pod-index", &ordinal.to_string());
        let ordinals = self.cluster.ordinals(&meta.namespace, &meta.name);
        for template in ordinals.claim_templates() {
            let claim = format!("{template}-{pod}");
            let mount = Mount::of(&meta.namespace, &claim, &self.cluster.inventory);
            draft.shape.mounts.push(mount);
        }
        draft
    }

    pub(super) fn priority_class(&self, template: &PodTemplate) -> Option<PriorityClass> {
        let classes = &self.cluster.priority_classes;
        let value = match template.placement.priority_class.as_str() {
            "" => return classes.values().find(|class| class.global_default).cloned(),
            "system-cluster-critical" => 2_000_000_000,
            "system-node-critical" => 2_000_001_000,
            name => return classes.get(name).cloned(),
        };
        Some(PriorityClass {
            value,
            ..PriorityClass::default()
        })
    }

    fn add_class(&mut self, mut draft: Draft<'a>) -> ShapeId {
        self.add_drivers(&mut draft.shape);
        self.set_devices_aside(draft.group, &mut draft.shape);
        let needs = self.needs_of(&draft);
        let Draft {
            group,
            shape,
            demand,
            traits,
            template_traits,
            owner,
            ..
        } = draft;
        let id = self.shapes.len();
        let unreadable = || {
            let is_incomplete = shape.requests.is_incomplete;
            is_incomplete.then(|| "one of its requests is not a quantity".to_string())
        };
        // A running pod has lost its scheduling gates, and its replacement has them again.
        let doubt = traits.unmodelled.clone();
        let doubt = doubt.or_else(|| template_traits?.unmodelled.clone());
        if let Some(doubt) = doubt
            .or_else(unreadable)
            .or_else(|| self.unread_namespace(&shape))
        {
            self.doubt(group, doubt);
        }
        let class = self.priority_class(shape.template);
        let pace = self.pace_of(&shape, owner);
        let class = PodClass {
            group,
            never_preempts: shape.template.placement.never_preempts
                || class.is_some_and(|class| class.preemption_policy == "Never"),
            successor: id,
            role: None,
            eviction_webhooks: self.eviction_webhooks_of(group, &shape),
            needs,
            budgets: self.budgets(group, &shape),
            charges: self.charges(&shape, &demand),
            serves: self.served_hooks(group, &shape),
            calls: self.calls_for(group, &shape),
            is_judged: self.is_judged(group, &shape, pace),
            pace,
            owner,
            traits,
            demand,
        };
        self.setup.classes.push(class);
        self.shapes.push(shape);
        id
    }

    fn charges(
        &mut self,
        shape: &Shape<'a>,
        demand: &Demand,
    ) -> Vec<(super::QuotaId, crate::model::Resources)> {
        let mut charges = Vec::new();
        for quota in self.cluster.inventory.quotas_in(shape.namespace) {
            let Some(charge) = kubernetes::quota_charge(quota, shape.template, demand) else {
                continue;
            };
            let quotas = &mut self.setup.quotas;
            let id = *self
                .quotas
                .entry((shape.namespace, &quota.name))
                .or_insert_with(|| {
                    quotas.push(quota);
                    quotas.len() - 1
                });
            charges.push((id, charge));
        }
        charges
    }
}
