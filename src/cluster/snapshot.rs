//! Reads a cluster once, for the commands that need no installed webhook.

use super::api::{Api, Raw};
use super::{Reader, message_of, status_of};
use crate::engine::Options;
use crate::model::{CustomObject, History, Name, Origin, Source, Workload};
use crate::policy::PolicySet;
use crate::webhook::{Asking, State};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// What kubectl's `-n`, `-A` and `-l` choose.
pub struct Selection {
    /// Empty for all namespaces.
    pub namespace: String,
    pub labels: Option<String>,
}

pub struct Snapshot {
    pub state: State,
    pub reader: Reader,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// The kind, namespace and name of each object that the label selector takes in.
    selected: Option<HashSet<(Name, Name, Name)>>,
}

impl Snapshot {
    pub async fn take(api: Api, selection: &Selection, policies: PolicySet) -> anyhow::Result<Self> {
        let types = policies.watched_types();
        let state = State::new(Options::default(), policies, Origin::Cluster);
        state.cache.write().history = History::loaded();
        let (mut gaps, mut selected) = (Vec::new(), HashSet::new());
        let mut select = |kind: &str, raw: Raw| selected.extend([(kind.into(), raw.namespace().into(), raw.name().into())]);
        for source in Source::ALL {
            // A Lease, and so the Role that grants it, may be in any namespace.
            let scope = api.source(source, if Source::RBAC.contains(&source) { "" } else { &selection.namespace });
            let listed = scope.each(|raw| match source.parse(raw.json()) {
                Ok(object) => drop(state.cache.write().inventory.set(source, raw.namespace(), raw.name(), Some(object))),
                Err(error) => {
                    gaps.push(format!("{} {}/{} cannot be read: {error}", source.names().1, raw.namespace(), raw.name()))
                }
            });
            match listed.await {
                Ok(()) => drop(state.cache.write().inventory.unread.remove(&source)),
                Err(error) if status_of(&error) == Some(403) && !matches!(source, Source::Workloads(_)) => {
                    gaps.push(format!("{} cannot be read, so findings that depend on them are left out", source.plural()));
                    continue;
                }
                Err(error) => anyhow::bail!("cannot list {}: {}", source.plural(), message_of(&error)),
            }
            if let Some(labels) = selection.labels.as_ref().filter(|_| matches!(source, Source::Workloads(_) | Source::Budgets)) {
                let listed = scope.labelled(labels).each(|raw| select(source.names().1, raw)).await;
                listed.map_err(|error| anyhow::anyhow!("cannot select by `{labels}`: {}", message_of(&error)))?;
            }
        }
        for resource in &types {
            let read = async {
                let Some(scope) = api.find(resource, &selection.namespace).await? else { return Ok(()) };
                let keep = |raw: Raw| {
                    state.cache.write().inventory.set_custom(
                        resource,
                        raw.namespace(),
                        raw.name(),
                        CustomObject::parse(raw.json()).ok().map(Arc::new),
                    )
                };
                scope.each(keep).await?;
                scope.labelled(selection.labels.as_deref().unwrap_or_default()).each(|raw| select(&resource.kind, raw)).await
            };
            gaps.extend(read.await.err().map(|error| format!("{resource} cannot be read: {}", message_of(&error))));
        }
        let is_missing = {
            let inventory = &state.cache.read().inventory;
            !selection.namespace.is_empty()
                && !inventory.unread.contains(&Source::Namespaces)
                && inventory.namespace(&selection.namespace).is_none()
        };
        anyhow::ensure!(!is_missing, "the namespace {} does not exist", selection.namespace);
        Ok(Self { state, reader: Reader::new(api), gaps, selected: selection.labels.is_some().then_some(selected) })
    }

    pub fn selects(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.selected.as_ref().is_none_or(|selected| selected.contains(&(kind.into(), namespace.into(), name.into())))
    }

    /// The selected workloads, by namespace, kind and name.
    pub fn workloads(&self) -> Vec<Arc<Workload>> {
        let inventory = &self.state.cache.read().inventory;
        let all: Vec<_> =
            inventory.judged_namespaces().iter().flat_map(|namespace| inventory.workloads_in(namespace)).cloned().collect();
        all.into_iter()
            .filter(|workload| self.selects(workload.kind.name(), &workload.meta.namespace, &workload.meta.name))
            .collect()
    }

    pub fn asking(&self, patience: Duration) -> Asking<'_> {
        Asking { backend: &self.reader, deadline: tokio::time::Instant::now() + patience, reviews_access: false }
    }
}
