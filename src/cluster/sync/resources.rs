//! Watches the custom resources that the policies name, as policies and CRDs come and go.

use super::summary::{self, MOST_CUSTOM_BYTES};
use crate::cluster::Cluster;
use crate::cluster::client::Change;
use crate::model::{CustomObject, ObjectRef, ResourceType};
use crate::runtime::{ProblemKey, State};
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
        for dropped in &types - &kept {
            state
                .writer
                .send(move |batch| batch.forget_type(&dropped))
                .await;
        }
    }
}

async fn follow(cluster: &Cluster, resource: &ResourceType) {
    let state = &cluster.state;
    let problem = ProblemKey::new(UNREADABLE_TYPE, resource);
    let at = |namespace: &str, name: &str| ObjectRef::new(resource.clone(), namespace, name);
    let mut watch = cluster.api().watch_type(resource, "");
    loop {
        match watch.next().await {
            Change::Applied(raw) => {
                set(state, at(raw.namespace(), raw.name()), Some(raw.json())).await
            }
            Change::Deleted(raw) => set(state, at(raw.namespace(), raw.name()), None).await,
            Change::Listed(names) => {
                state.writer.flush().await;
                let gone = {
                    let cache = state.cache();
                    let cached = cache.inventory.custom_objects(resource);
                    names.missing(cached.map(|object| (&object.meta.namespace, &object.meta.name)))
                };
                for (namespace, name) in gone {
                    set(state, at(&namespace, &name), None).await;
                }
                state.problems.set(problem.clone(), None);
            }
            Change::Unavailable(error) => {
                let lost = resource.clone();
                state
                    .writer
                    .send(move |batch| batch.forget_type(&lost))
                    .await;
                let message =
                    format!("A policy names {resource}, which Keelhold cannot read: {error}");
                state.problems.set(problem.clone(), Some(message));
            }
        }
    }
}

async fn set(state: &State, at: ObjectRef, json: Option<&str>) {
    let parse = |json| summary::within(MOST_CUSTOM_BYTES, json, CustomObject::parse);
    let subject = format!("{} {}/{}", at.resource.kind, at.namespace, at.name);
    let (object, problem) = match json.map(parse).transpose() {
        Ok(object) => (object.map(Arc::new), None),
        Err(why) => (None, Some(format!("Keelhold cannot read {subject}: {why}"))),
    };
    state
        .problems
        .set(ProblemKey::new(UNREADABLE_OBJECT, subject), problem);
    state
        .writer
        .send(|batch| batch.set_custom(at, object))
        .await;
}
