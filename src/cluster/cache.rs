//! Keeps the inventory and the history current, from watches of the built-in types.

use super::{Change, Cluster, watch};
use crate::model::{Object, Source};
use jiff::Timestamp;

pub(super) async fn run(cluster: &Cluster) {
    let follow = |source| watch(cluster.api().source(source, ""), move |change| handle(cluster, source, change));
    futures::future::join_all(Source::ALL.map(follow)).await;
}

fn handle(cluster: &Cluster, source: Source, change: Change) {
    let problem = match change {
        Change::Applied(raw) => {
            let object = source.parse(raw.json()).inspect_err(
                |error| tracing::warn!(%error, kind = source.plural(), name = raw.name(), "an object cannot be read"),
            );
            return set(cluster, source, raw.namespace(), raw.name(), object.ok());
        }
        Change::Deleted(raw) => return set(cluster, source, raw.namespace(), raw.name(), None),
        Change::Listed(listed) => {
            let gone = listed.missing(cluster.state.cache.read().inventory.names(source));
            gone.iter().for_each(|(namespace, name)| set(cluster, source, namespace, name, None));
            None
        }
        Change::Unavailable(why) => Some(format!("Keelhold cannot read {}: {why}", source.plural())),
    };
    let has_changed = {
        let unread = &mut cluster.state.cache.write().inventory.unread;
        if problem.is_some() { unread.insert(source) } else { unread.remove(&source) }
    };
    if has_changed {
        cluster.mark_dirty("");
    }
    cluster.problems.set(source.plural(), problem);
    cluster.state.set_pending(source.plural(), false);
}

fn set(cluster: &Cluster, source: Source, namespace: &str, name: &str, object: Option<Object>) {
    let (mut cache, now) = (cluster.state.cache.write(), Timestamp::now());
    if cache.inventory.get(source, namespace, name) == object.as_ref() {
        return;
    }
    let previous = cache.inventory.set(source, namespace, name, object.clone());
    let workload = |object| if let Some(Object::Workload(workload)) = object { Some(workload) } else { None };
    match (workload(object), workload(previous)) {
        (Some(workload), previous) => cluster.state.observe(&mut cache, &workload, previous.as_deref()),
        (None, Some(deleted)) => {
            cache.history.observe_deletion(&deleted, now);
            if cluster.state.options.handover {
                cache.inventory.remember_departed(deleted, now);
            }
        }
        (None, None) => {}
    }
    // A RoleBinding can give access to a service account of any namespace.
    cluster.mark_dirty(match source {
        Source::Namespaces => name,
        Source::Roles | Source::RoleBindings => "",
        _ => namespace,
    });
}
