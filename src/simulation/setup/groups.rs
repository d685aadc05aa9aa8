//! From a pod to the workload that it belongs to.

use super::leaders::gives_up_every_lease;
use super::{Builder, Controller, Group, GroupId, GroupKey};
use crate::engine;
use crate::kubernetes::{PodOwner, revision_label};
use crate::model::{Kind, Labels, Object, Owner, Source, Workload, counted};
use crate::policy::Belonging;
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
    let key_of = |owner: &'a Owner| (owner.group(), &*owner.kind, &*pod.namespace, &*owner.name);
    match owner {
        PodOwner::Workload(workload) => workload_key(workload),
        PodOwner::Missing(owner) if let Some(name) = name_of_missing_deployment(owner, pod) => {
            (owner.group(), Kind::Deployment.name(), &pod.namespace, name)
        }
        PodOwner::ReplicaSet(reference, replica_set) => {
            key_of(replica_set.controller.as_ref().unwrap_or(reference))
        }
        // The kubelet names a static pod after its manifest and its node.
        PodOwner::Missing(owner) | PodOwner::Other(owner) if owner.is_of(Source::Nodes) => {
            let name = pod
                .name
                .strip_suffix(&*owner.name)
                .and_then(|name| name.strip_suffix('-'));
            ("", "StaticPod", &pod.namespace, name.unwrap_or(&pod.name))
        }
        PodOwner::Missing(owner) | PodOwner::Other(owner) => key_of(owner),
        PodOwner::Nobody | PodOwner::Unknown => ("", "Pod", &pod.namespace, &pod.name),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn group_of(&mut self, pod: &'a PodRecord) -> GroupId {
        let (owner, labels) = (self.owner_of(pod), &pod.spec.template.labels);
        let mut key = group_key(owner, pod);
        // Bare pods that an operator remakes are one workload.
        if let PodOwner::Nobody = owner
            && let Some(Belonging { description, name }) =
                self.belonging(&pod.namespace, labels, owner)
            && description.pods.remade.is_some()
        {
            let resource = &description.managed.resource;
            key = (
                resource.group(),
                &resource.kind,
                &pod.namespace,
                name.unwrap_or(&pod.namespace),
            );
        }
        self.group(key, owner, labels)
    }

    pub(super) fn group_of_workload(&mut self, workload: &'a Workload) -> GroupId {
        self.group(
            workload_key(workload),
            PodOwner::Workload(workload),
            &workload.pod.labels,
        )
    }

    fn belonging(
        &self,
        namespace: &str,
        labels: &'a Labels,
        owner: PodOwner<'a>,
    ) -> Option<Belonging<'a>> {
        let owners = &self.context.policies.owners;
        owners.of_pod(namespace, labels, owner.custom_resource())
    }

    pub(super) fn owner_of(&self, pod: &'a PodRecord) -> PodOwner<'a> {
        let (view, labels) = (self.context.view, &pod.spec.template.labels);
        PodOwner::follow(view, &pod.namespace, pod.owner.as_ref(), labels)
    }

    fn group(&mut self, key: GroupKey<'a>, owner: PodOwner<'a>, labels: &'a Labels) -> GroupId {
        if let Some(id) = self.groups.get(&key) {
            return *id;
        }
        let mut group = self.describe(key, owner);
        if let Some(belonging) = self.belonging(group.namespace, labels, owner) {
            let is_unowned = match owner {
                PodOwner::Other(owner) => owner.is_custom_resource() || owner.is_of(Source::Pods),
                _ => matches!(owner, PodOwner::Nobody),
            };
            self.join_resource(&mut group, belonging, is_unowned);
        }
        let named = self.setup.groups_named.entry((group.namespace, group.name));
        named.or_default().push(self.setup.groups.len());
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
            custom_owner: owner.custom_resource(),
            ..Group::default()
        };
        match owner {
            PodOwner::Nobody | PodOwner::Unknown => group.controller = Controller::Nobody,
            PodOwner::ReplicaSet(..) => {}
            PodOwner::Workload(workload) => {
                group.controller = self.controller_of(workload.kind, &group)
            }
            PodOwner::Missing(owner) | PodOwner::Other(owner) if owner.is_per_node() => {
                group.controller = Controller::PerNode;
            }
            PodOwner::Missing(owner) => {
                let known_kind = owner.workload_kind().unwrap_or(Kind::Deployment);
                group.controller = self.controller_of(known_kind, &group);
                group.is_scale_unread = true;
                group.doubt = Some(format!("its pods were read, but the {kind} was not"));
            }
            PodOwner::Other(owner) if owner.is_of(Source::Jobs) => self.find_job(&mut group),
            PodOwner::Other(owner) if owner.is_of(Source::ReplicationControllers) => {
                group.is_scale_unread = true;
            }
            PodOwner::Other(owner) => {
                group.is_scale_unread = true;
                group.doubt = Some(match owner.group() {
                    "" => format!("how a {kind} replaces its pods is not described"),
                    api_group => {
                        format!("how a {kind} of {api_group} replaces its pods is not described")
                    }
                });
            }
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

    fn controller_of(&self, kind: Kind, group: &Group) -> Controller {
        match kind {
            Kind::Deployment => Controller::Replicas,
            Kind::DaemonSet => Controller::PerNode,
            Kind::StatefulSet => Controller::Numbered {
                is_ordered: self
                    .cluster
                    .ordinals(group.namespace, group.name)
                    .is_ordered(),
            },
        }
    }

    fn find_job(&self, group: &mut Group<'a>) {
        match self
            .cluster
            .inventory
            .get(Source::Jobs, group.namespace, group.name)
        {
            Some(Object::Job(job))
                if job.backoff_limit.is_none() && self.cluster.contents.is_some() =>
            {
                group.doubt =
                    Some("the snapshot does not hold its backoffLimit; take it again".into());
            }
            Some(Object::Job(job)) => group.job = Some(job),
            _ => group.doubt = Some("its pods were read, but the Job was not".into()),
        }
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
        let most_expected = match self.cluster.is_from_kubectl_get() {
            true => i64::MAX,
            false => 1,
        };
        let mut found: HashMap<GroupKey, i64> = HashMap::new();
        for pod in self.cluster.pods.values() {
            *found.entry(group_key(self.owner_of(pod), pod)).or_default() += 1;
        }
        let inventory = &self.cluster.inventory;
        let namespaces = inventory.judged_namespaces();
        let is_said_already = |namespace: &str| {
            self.is_partial_dump && !self.cluster.has_all_in(Source::Pods, namespace)
        };
        let workloads = namespaces
            .iter()
            .filter(|namespace| !is_said_already(namespace))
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
