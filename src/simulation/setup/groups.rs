//! From a pod to the workload that it belongs to.

use super::leaders::gives_up_every_lease;
use super::{Builder, Controller, Group, GroupId, GroupKey};
use crate::engine;
use crate::model::{Kind, Owner, Workload, counted};
use crate::store::PodRecord;
use std::collections::HashMap;

impl<'a> Builder<'a> {
    pub(super) fn group_of(&mut self, pod: &'a PodRecord) -> GroupId {
        let key = self.owner_of(pod);
        self.group(key)
    }

    fn owner_of(&self, pod: &'a PodRecord) -> GroupKey<'a> {
        let namespace = pod.namespace.as_str();
        let key = |owner: &'a Owner| (owner.kind.as_str(), namespace, owner.name.as_str());
        let Some(owner) = &pod.owner else {
            return ("Pod", namespace, &pod.name);
        };
        if owner.kind != "ReplicaSet" {
            return key(owner);
        }
        let replica_sets = &self.cluster.replica_sets;
        if let Some(replica_set) = replica_sets.get(&(pod.namespace.clone(), owner.name.clone())) {
            return key(replica_set.owner.as_ref().unwrap_or(owner));
        }
        // A Deployment names its ReplicaSets after itself and the hash in their pods' labels.
        let has_hash = pod.spec.template.labels.get("pod-template-hash").is_some();
        let inventory = &self.cluster.inventory;
        match owner.name.rsplit_once('-') {
            Some((name, _))
                if has_hash
                    || inventory
                        .workload(Kind::Deployment, namespace, name)
                        .is_some() =>
            {
                ("Deployment", namespace, name)
            }
            _ => key(owner),
        }
    }

    pub(super) fn group(&mut self, key: GroupKey<'a>) -> GroupId {
        if let Some(id) = self.groups.get(&key) {
            return *id;
        }
        let group = self.describe(key);
        self.setup.groups.push(group);
        self.groups.insert(key, self.setup.groups.len() - 1);
        self.setup.groups.len() - 1
    }

    fn describe(&self, (kind, namespace, name): GroupKey<'a>) -> Group<'a> {
        let cluster = self.cluster;
        let key = (namespace.into(), name.into());
        let workload = Kind::from_name(kind)
            .and_then(|kind| cluster.inventory.workload(kind, namespace, name));
        let mut group = Group {
            kind,
            namespace,
            name,
            workload: workload.map(|workload| &**workload),
            controller: Controller::Replicas,
            scale: None,
            is_ready_only_as_leader: false,
            gives_up_lease: false,
            concerns_keelhold: false,
            doubt: None,
        };
        match kind {
            "Pod" => group.controller = Controller::Nobody,
            "DaemonSet" | "Node" => group.controller = Controller::PerNode,
            "Job" | "ReplicationController" => {}
            "Deployment" | "StatefulSet" | "ReplicaSet" => {
                group.scale = match workload {
                    Some(workload) => Some(workload.desired()),
                    None if kind == "ReplicaSet" => {
                        cluster.replica_sets.get(&key).map(|set| set.replicas)
                    }
                    None => None,
                };
                if group.scale.is_none() {
                    group.doubt = Some(format!("its pods were read, but the {kind} was not"));
                }
                if kind == "StatefulSet" {
                    let ordinals = cluster.ordinals.get(&key);
                    let is_ordered = ordinals.is_none_or(|ordinals| ordinals.is_ordered());
                    group.controller = Controller::Numbered { is_ordered };
                }
            }
            _ => group.doubt = Some(format!("how a {kind} replaces its pods is not modelled")),
        }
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
            *found.entry(self.owner_of(pod)).or_default() += 1;
        }
        let inventory = &self.cluster.inventory;
        let namespaces = inventory.judged_namespaces();
        let workloads = namespaces
            .iter()
            .flat_map(|namespace| inventory.workloads_in(namespace));
        let mut incomplete = workloads.filter(|workload| {
            let meta = &workload.meta;
            let key = (
                workload.kind.name(),
                meta.namespace.as_str(),
                meta.name.as_str(),
            );
            found.get(&key).copied().unwrap_or(0) < workload.status.available.min(most_expected)
        });
        if let Some(first) = incomplete.next() {
            self.setup.unknown.push(format!(
                "the saved cluster lacks pods of {}, such as {} {}/{}",
                counted(1 + incomplete.count() as i64, "workload"),
                first.kind,
                first.meta.namespace,
                first.meta.name
            ));
        }
    }
}
