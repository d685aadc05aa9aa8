//! Object metadata, and the labels and annotations that Keelhold reads or writes.

use super::{Kind, Labels, Manager, Name, Source, Strings, Workload};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use std::sync::LazyLock;

pub mod keys {
    pub const CONTROLLER: &str = "keelhold.dev/controller";
    pub const MODE: &str = "keelhold.dev/mode";
    pub const EXEMPT: &str = "keelhold.dev/exempt";
    pub const EXEMPT_REASON: &str = "keelhold.dev/exempt-reason";
    pub const LEADER_ELECTION: &str = "keelhold.dev/leader-election";
    pub const LEASE: &str = "keelhold.dev/lease";
    pub const INJECTED: &str = "keelhold.dev/injected";
    pub const ADDED: &str = "keelhold.dev/added-flags";
    pub const SKIP_GATES_UNTIL: &str = "keelhold.dev/skip-gates-until";
    pub const RELEASED: &str = "keelhold.dev/released";
    pub const HANDOVER_DEADLINE: &str = "keelhold.dev/handover-deadline";
    pub const HANDOVER_OWNER: &str = "keelhold.dev/handover-owner";
    pub const IMAGE: &str = "keelhold.dev/image";
    pub const POLICIES: &str = "keelhold.dev/policies";
    pub const SELF_TEST: &str = "keelhold.dev/self-test";
    /// Marks what Keelhold stores in its own namespace; the value says what it holds.
    pub const RECORD: &str = "keelhold.dev/record";
    pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
    pub const REVISION: &str = "deployment.kubernetes.io/revision";
    pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
    pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
    pub const RESTORED: &str = "velero.io/restore-name";

    /// The labels by which an uninstall finds something that Keelhold stores in its own namespace.
    pub fn record_labels(purpose: &str) -> [(String, String); 2] {
        [
            (MANAGED_BY.into(), "keelhold".into()),
            (RECORD.into(), purpose.into()),
        ]
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: Labels,
    /// Only those that Keelhold reads.
    #[serde(deserialize_with = "known_annotations")]
    pub annotations: Labels,
    pub owner_references: Box<[Owner]>,
    pub finalizers: Strings,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
    pub controller: bool,
    #[serde(skip_serializing)]
    pub block_owner_deletion: bool,
}

pub(super) fn known_annotations<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Labels, D::Error> {
    Labels::read(deserializer, is_known_annotation)
}

pub fn is_known_annotation(key: &str) -> bool {
    static OF_UPGRADERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let listed = include_str!("../../policies/upgrader-annotations.txt");
        listed.lines().collect()
    });
    key.starts_with("keelhold.dev/")
        || key == keys::REVISION
        || key == keys::RESTARTED_AT
        || OF_UPGRADERS.contains(&key)
        || Manager::reads(key)
}

/// The API server gives every namespace its name as a label, but a manifest lacks it.
pub fn namespace_labels(name: &str, stored: Option<&Meta>) -> Labels {
    let labels = stored.map(|meta| meta.labels.clone()).unwrap_or_default();
    labels.with(keys::NAMESPACE_NAME, name)
}

/// How the names start that the API server generates for an owner's pods. Five random characters follow.
pub fn generated_name_start(owner: &str) -> String {
    const LONGEST: usize = 58;
    let mut start = format!("{owner}-");
    start.truncate(start.floor_char_boundary(LONGEST));
    start
}

impl Meta {
    /// A list annotation is read again for each container and rule, so no more than this many bytes of it count.
    pub const LONGEST_LIST: usize = 4_096;

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// The controlling owner, or else a custom resource among the owners: some operators do not
    /// mark their references as controlling.
    pub fn manager(&self) -> Option<&Owner> {
        let mut owners = self.owner_references.iter();
        self.controller()
            .or_else(|| owners.find(|owner| owner.is_custom_resource()))
    }

    /// The custom resource that owns this object, which makes it operator-managed.
    pub fn operator(&self) -> Option<&Owner> {
        self.manager().filter(|owner| owner.is_custom_resource())
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn is_made_by_keelhold(&self) -> bool {
        self.labels.get(keys::MANAGED_BY) == Some("keelhold")
    }

    /// The items of a comma-separated annotation, as far as they fit in [`Self::LONGEST_LIST`].
    pub fn annotation_list(&self, key: &str) -> impl Iterator<Item = &str> {
        let mut list = self.annotations.get(key).unwrap_or_default();
        if list.len() > Self::LONGEST_LIST {
            let start = &list[..list.floor_char_boundary(Self::LONGEST_LIST)];
            list = start
                .rsplit_once(',')
                .map_or("", |(whole_items, _)| whole_items);
        }
        list.split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }

    /// The entries of an annotation of the form `CONTAINER=FLAG[,CONTAINER=FLAG]`.
    pub fn container_flags(&self, key: &str) -> impl Iterator<Item = (&str, &str)> {
        self.annotation_list(key)
            .filter_map(|item| item.split_once('='))
            .map(|(name, flag)| (name.trim(), flag.trim()))
    }
}

impl Owner {
    pub fn group(&self) -> &str {
        super::split_api_version(&self.api_version).0
    }

    /// Other projects have kinds of the same names. A hand-written reference may state no group.
    fn is_in_apps_group(&self) -> bool {
        matches!(self.group(), "apps" | "")
    }

    pub fn workload_kind(&self) -> Option<Kind> {
        Kind::from_name(&self.kind).filter(|_| self.is_in_apps_group())
    }

    pub fn is_replica_set(&self) -> bool {
        self.kind == "ReplicaSet" && self.is_in_apps_group()
    }

    /// Whether it names one of Kubernetes' own kinds, and not another project's of that name.
    pub fn is_of(&self, source: Source) -> bool {
        self.kind == source.kind() && !self.is_custom_resource()
    }

    /// Its pods are a DaemonSet's or static ones, which a drain leaves alone.
    pub fn is_per_node(&self) -> bool {
        self.is_of(Source::Workloads(Kind::DaemonSet)) || self.is_of(Source::Nodes)
    }

    /// Hand-written objects may lack UIDs, and then the name has to do.
    pub fn accepts_uid(&self, uid: &str) -> bool {
        self.uid == uid || self.uid.is_empty() || uid.is_empty()
    }

    pub fn refers_to(&self, workload: &Workload) -> bool {
        self.workload_kind() == Some(workload.kind)
            && self.name == workload.meta.name
            && self.accepts_uid(&workload.meta.uid)
    }

    /// A custom resource's group has a dot. Kubernetes' own dotted groups own no workloads.
    pub fn is_custom_resource(&self) -> bool {
        self.group().contains('.')
    }
}
