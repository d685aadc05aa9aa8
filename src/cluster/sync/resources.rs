//! Watches the custom resources that the policies name, as policies and CRDs come and go.

use super::summary::{self, MOST_CUSTOM_BYTES};
use crate::cluster::client::Change;
use crate::cluster::{ApiError, Cluster};
use crate::model::{CustomObject, ObjectRef, ResourceType};
use crate::runtime::{ProblemKey, State};
use std::collections::BTreeMap;
use std::sync::Arc;

const UNREADABLE_TYPE: &str = "resource";
const UNREADABLE_OBJECT: &str = "custom object";

pub async fn run(cluster: Arc<Cluster>) {
    let state = &cluster.state;
    let changes = state.writer.subscribe();
    loop {
        let types = wanted(state);
        let watches = types
            .iter()
            .map(|(resource, is_of_pack)| follow(&cluster, resource, *is_of_pack));
        let watches = futures::future::join_all(watches);
        let replaced = changes.wait_for(|changes| changes.policies && wanted(state) != types);
        tokio::select! {
            _ = watches, if !types.is_empty() => {}
            () = replaced => {}
        }
        state.problems.retain(UNREADABLE_TYPE, |_| false);
        state.problems.retain(UNREADABLE_OBJECT, |_| false);
        let kept = wanted(state);
        for dropped in types.into_keys().filter(|one| !kept.contains_key(one)) {
            state
                .writer
                .send(move |batch| batch.forget_type(&dropped))
                .await;
        }
    }
}

/// Each type to watch, and whether a pack guards it.
fn wanted(state: &State) -> BTreeMap<ResourceType, bool> {
    let policies = &state.cache().policies;
    let types = policies.watched_types();
    let with_origin = |one: &ResourceType| (one.clone(), policies.is_guarded_by_pack(one));
    types.iter().map(with_origin).collect()
}

async fn follow(cluster: &Cluster, resource: &ResourceType, is_of_pack: bool) {
    let state = &cluster.state;
    let problem = ProblemKey::new(UNREADABLE_TYPE, resource);
    let at = |namespace: &str, name: &str| ObjectRef::new(resource.clone(), namespace, name);
    let mut watch = match is_of_pack {
        true => cluster.api().watch_kind(resource),
        false => cluster.api().watch_type(resource, ""),
    };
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
                // A pack may name several kinds, of which a cluster has only some.
                let is_absent = matches!(error, ApiError::NotServed) || error.is_not_found();
                let is_problem = !(is_of_pack && is_absent);
                state
                    .problems
                    .set(problem.clone(), is_problem.then_some(message));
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
