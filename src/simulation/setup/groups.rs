//! From a pod to the workload that it belongs to.

use super::leaders::gives_up_every_lease;
use super::{Builder, Controller, Group, GroupId, GroupKey};
use crate::engine;
use crate::kubernetes::{PodOwner, revision_label};
use crate::model::{Kind, Owner, Workload, counted};
use crate::simulation::WorkloadName;
use crate::store::PodRecord;
use std::collections::HashMap;

fn workload_key(workload: &Workload) -> GroupKey<'_> {
    let meta = &workload.meta;
    ("", workload.kind.name(), &meta.namespace, &meta.name)
}

/// What to call a workload of which only pods were read. Nothing is decided by it.
fn name_of_missing_deployment<'a>(owner: &'a Owner, pod: &PodRecord) -> Option<&'a str> {
    let hash = pod
        .spec
        .template
        .labels
        .get(revision_label(Kind::Deployment))?;
    let name = owner.name.strip_suffix(hash)?.strip_suffix('-');
    name.filter(|_| owner.is_replica_set())
}

fn group_key<'a>(owner: PodOwner<'a>, pod: &'a PodRecord) -> GroupKey<'a> {
    match owner {
        PodOwner::Workload(workload) => workload_key(workload),
        PodOwner::Missing(owner) if let Some(name) = name_of_missing_deployment(owner, pod) => (
            &owner.api_version,
            Kind::Deployment.name(),
            &pod.namespace,
            name,
        ),
        PodOwner::ReplicaSet(owner, _) | PodOwner::Missing(owner) | PodOwner::Other(owner) => {
            (&owner.api_version, &owner.kind, &pod.namespace, &owner.name)
        }
        PodOwner::Nobody | PodOwner::Unknown => ("", "Pod", &pod.namespace, &pod.name),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn group_of(&mut self, pod: &'a PodRecord) -> GroupId {
        let owner = self.owner_of(pod);
        self.group(group_key(owner, pod), owner)
    }

    pub(super) fn group_of_workload(&mut self, workload: &'a Workload) -> GroupId {
        self.group(workload_key(workload), PodOwner::Workload(workload))
    }

    fn owner_of(&self, pod: &'a PodRecord) -> PodOwner<'a> {
        let (view, labels) = (self.context.view, &pod.spec.template.labels);
        PodOwner::follow(view, &pod.namespace, pod.owner.as_ref(), labels)
    }

    fn group(&mut self, key: GroupKey<'a>, owner: PodOwner<'a>) -> GroupId {
        if let Some(id) = self.groups.get(&key) {
            return *id;
        }
        let group = self.describe(key, owner);
        self.setup.groups.push(group);
        self.groups.insert(key, self.setup.groups.len() - 1);
        self.setup.groups.len() - 1
    }

    fn describe(&self, (_, kind, namespace, name): GroupKey<'a>, owner: PodOwner<'a>) -> Group<'a> {
        let mut group = Group {
            kind,
            namespace,
            name,
            workload: owner.workload(),
            scale: owner.scale(),
            ..Group::default()
        };
        let is_foreign = matches!(owner, PodOwner::Other(owner) if owner.is_custom_resource());
        match kind {
            "Pod" => group.controller = Controller::Nobody,
            // kubectl leaves the pods of any kind of this name.
            "DaemonSet" | "Node" => group.controller = Controller::PerNode,
            "StatefulSet" if !is_foreign => {
                let is_ordered = self.cluster.ordinals(namespace, name).is_ordered();
                group.controller = Controller::Numbered { is_ordered };
            }
            _ => {}
        }
        group.doubt = match owner {
            PodOwner::Missing(_) if kind != "DaemonSet" => {
                Some(format!("its pods were read, but the {kind} was not"))
            }
            PodOwner::Other(owner) if is_foreign && Kind::from_name(kind).is_some() => {
                Some(format!(
                    "how a {kind} of {} replaces its pods is not modelled",
                    owner.group()
                ))
            }
            PodOwner::Other(_)
                if is_foreign || !matches!(kind, "Job" | "ReplicationController" | "Node") =>
            {
                Some(format!("how a {kind} replaces its pods is not modelled"))
            }
            _ => None,
        };
        if let Some(workload) = group.workload {
            let context = self.context;
            let subject = context.subject(workload);
            group.is_ready_only_as_leader = subject.ready_only_as_leader().is_some();
            group.concerns_keelhold =
                context.options.drains && engine::judges_evictions_of(context, workload);
            group.gives_up_lease = gives_up_every_lease(&subject);
            group.doubt = group.doubt.or_else(|| self.lost_word(workload));
        }
        group
    }

    fn lost_word(&self, workload: &Workload) -> Option<String> {
        let contents = self.cluster.contents.as_ref()?;
        workload.pod.containers.iter().find_map(|container| {
            let word = contents.lost_word(container, &self.context.policies.profiles)?;
            Some(format!(
                "a profile looks for {word} in container {}, which the snapshot may have left out; take it again with the same --policy",
                container.name
            ))
        })
    }

    /// A file may hold the pods of one namespace or one node only. The workloads' status shows that.
    pub(super) fn look_for_missing_pods(&mut self) {
        // Workloads and pods are not listed at one moment, so where the pods were counted, one may have just been scaled.
        let most_expected = match self.cluster.contents {
            Some(_) => 1,
            None => i64::MAX,
        };
        let mut found: HashMap<GroupKey, i64> = HashMap::new();
        for pod in self.cluster.pods.values() {
            *found.entry(group_key(self.owner_of(pod), pod)).or_default() += 1;
        }
        let inventory = &self.cluster.inventory;
        let namespaces = inventory.judged_namespaces();
        let workloads = namespaces
            .iter()
            .flat_map(|namespace| inventory.workloads_in(namespace));
        let mut incomplete = workloads.filter(|workload| {
            let key = workload_key(workload);
            found.get(&key).copied().unwrap_or(0) < workload.status.available.min(most_expected)
        });
        if let Some(first) = incomplete.next() {
            self.setup.unknown.push(format!(
                "the saved cluster lacks pods of {}, such as {}",
                counted(1 + incomplete.count(), "workload"),
                WorkloadName::of(first)
            ));
        }
    }
}
