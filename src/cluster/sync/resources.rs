//! Watches the custom resources that the policies name, as policies and CRDs come and go.

use super::summary;
use crate::cluster::Cluster;
use crate::cluster::client::Change;
use crate::model::{CustomObject, Name, ResourceType};
use crate::runtime::{ProblemKey, Update};
use std::sync::Arc;

const UNREADABLE_TYPE: &str = "resource";
const UNREADABLE_OBJECT: &str = "custom object";

pub async fn run(cluster: Arc<Cluster>) {
    let state = &cluster.state;
    let changes = state.writer.subscribe();
    loop {
        let types = state.cache().policies.watched_types();
        let watches =
            futures::future::join_all(types.iter().map(|resource| follow(&cluster, resource)));
        let replaced = changes.wait_for(|changes| {
            changes.policies && state.cache().policies.watched_types() != types
        });
        tokio::select! {
            _ = watches, if !types.is_empty() => {}
            () = replaced => {}
        }
        state.problems.retain(UNREADABLE_TYPE, |_| false);
        state.problems.retain(UNREADABLE_OBJECT, |_| false);
        let kept = state.cache().policies.watched_types();
        for dropped in types.difference(&kept) {
            state.writer.send(Update::ForgetType(dropped.clone())).await;
        }
    }
}

async fn follow(cluster: &Cluster, resource: &ResourceType) {
    let state = &cluster.state;
    let problem = ProblemKey::new(UNREADABLE_TYPE, resource);
    let mut watch = cluster.api().watch_type(resource, "");
    loop {
        match watch.next().await {
            Change::Applied(raw) => {
                set(
                    cluster,
                    resource,
                    raw.namespace(),
                    raw.name(),
                    Some(raw.json()),
                )
                .await
            }
            Change::Deleted(raw) => set(cluster, resource, raw.namespace(), raw.name(), None).await,
            Change::Listed(names) => {
                state.writer.publish(Update::Nothing).await;
                let gone = {
                    let cache = state.cache();
                    let cached = cache.inventory.custom_objects(resource);
                    names.missing(cached.map(|object| (&object.meta.namespace, &object.meta.name)))
                };
                for (namespace, name) in gone {
                    set(cluster, resource, &namespace, &name, None).await;
                }
                state.problems.set(problem.clone(), None);
            }
            Change::Unavailable(error) => {
                state
                    .writer
                    .send(Update::ForgetType(resource.clone()))
                    .await;
                let message =
                    format!("A policy names {resource}, which Keelhold cannot read: {error}");
                state.problems.set(problem.clone(), Some(message));
            }
        }
    }
}

async fn set(
    cluster: &Cluster,
    resource: &ResourceType,
    namespace: &str,
    name: &str,
    json: Option<&str>,
) {
    let parsed = json
        .map(|json| summary::of_custom(json, CustomObject::parse))
        .transpose();
    let subject = format!("{} {namespace}/{name}", resource.kind);
    let problem = parsed
        .as_ref()
        .err()
        .map(|why| format!("Keelhold cannot read {subject}: {why}"));
    cluster
        .state
        .problems
        .set(ProblemKey::new(UNREADABLE_OBJECT, subject), problem);
    let update = Update::CustomObject {
        resource: resource.clone(),
        namespace: Name::from(namespace),
        name: Name::from(name),
        object: parsed.ok().flatten().map(Arc::new),
    };
    cluster.state.writer.send(update).await;
}
