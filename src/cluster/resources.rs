//! Watches the custom resources that the policies name, as policies and CRDs come and go.

use super::api::{MISSING_FOR, VALIDATING};
use super::watch::watch_while_available;
use super::{Change, Cluster, message_of};
use crate::engine;
use crate::model::{CustomObject, ResourceType};
use jiff::Timestamp;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const PROBLEM: &str = "resource:";

pub(super) async fn run(cluster: &Cluster) {
    loop {
        let policies = cluster.state.policies.load_full();
        let types = policies.watched_types();
        let watches = futures::future::join_all(types.iter().map(|resource| follow(cluster, resource)));
        let replaced = async {
            while Arc::ptr_eq(&cluster.state.policies.load(), &policies) {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(watches, check_registration(cluster)) } => {}
            () = replaced => {}
        }
        cluster.problems.retain(PROBLEM, |_| false);
        for dropped in types.difference(&cluster.state.policies.load().watched_types()) {
            forget(cluster, dropped);
        }
    }
}

/// Watches a type whenever the cluster serves it and Keelhold may read it.
pub(super) async fn watch_type(cluster: &Cluster, resource: &ResourceType, labels: &str, mut handle: impl FnMut(Change)) {
    loop {
        match cluster.api().find(resource, "").await {
            Ok(Some(scope)) => {
                let why = watch_while_available(&scope.labelled(labels), &mut handle).await;
                cluster.api().forget(resource);
                handle(Change::Unavailable(why));
            }
            Ok(None) => handle(Change::Unavailable(NOT_SERVED.into())),
            Err(error) => tracing::debug!(error = message_of(&error), "discovery failed"),
        }
        tokio::time::sleep(MISSING_FOR).await;
    }
}

pub(super) const NOT_SERVED: &str = "the cluster does not serve this type";

fn forget(cluster: &Cluster, resource: &ResourceType) {
    let inventory = &mut cluster.state.cache.write().inventory;
    if inventory.custom_objects(resource).next().is_some() {
        cluster.mark_dirty("");
    }
    inventory.forget_custom(resource);
}

async fn follow(cluster: &Cluster, resource: &ResourceType) {
    let key = format!("{PROBLEM}{resource}");
    let set = |namespace: &str, name: &str, object: Option<CustomObject>| {
        let mut cache = cluster.state.cache.write();
        if let Some((managed, object)) = cluster.state.policies.load().managed_resource(resource).zip(object.as_ref()) {
            cache.history.observe_resource(
                &resource.kubectl_name(),
                &object.meta,
                engine::is_rolling_out(managed, object),
                Timestamp::now(),
            );
        }
        cache.inventory.set_custom(resource, namespace, name, object.map(Arc::new));
        cluster.mark_dirty(namespace);
    };
    watch_type(cluster, resource, "", |change| match change {
        Change::Applied(raw) => set(raw.namespace(), raw.name(), CustomObject::parse(raw.json()).ok()),
        Change::Deleted(raw) => set(raw.namespace(), raw.name(), None),
        Change::Listed(listed) => {
            let gone = listed.missing(
                cluster
                    .state
                    .cache
                    .read()
                    .inventory
                    .custom_objects(resource)
                    .map(|object| (&object.meta.namespace, &object.meta.name)),
            );
            gone.iter().for_each(|(namespace, name)| set(namespace, name, None));
            cluster.problems.set(&key, None);
        }
        Change::Unavailable(why) => {
            forget(cluster, resource);
            cluster.problems.set(&key, Some(format!("A policy names {resource}, which Keelhold cannot read: {why}")));
        }
    })
    .await;
}

/// Reports what the policies ask for and the webhook configuration does not deliver.
async fn check_registration(cluster: &Cluster) {
    let policies = cluster.state.policies.load_full();
    while !policies.resources.is_empty() || !policies.gates.is_empty() {
        if let Ok(Some(configuration)) = cluster.api().scope(VALIDATING, "").get(&cluster.installation.name).await {
            let configuration = configuration.value();
            let webhooks = configuration["webhooks"].as_array().map(Vec::as_slice).unwrap_or_default();
            for resource in policies.resources.iter().map(|managed| &managed.resource) {
                let plural = cluster.api().discover(resource).await.ok().flatten().map(|found| found.plural);
                let is_missing = plural.is_some_and(|plural| {
                    !webhooks.iter().any(|webhook| is_called_for(webhook, resource.group_and_version().0, &plural))
                });
                let message = format!(
                    "A policy names {resource}, but the webhook is not registered for it; add it to the chart's resources"
                );
                cluster.problems.set(&format!("{PROBLEM}{resource}:webhook"), is_missing.then_some(message));
            }
            let fails_closed = webhooks
                .iter()
                .any(|webhook| webhook["failurePolicy"] == "Fail" && is_called_for(webhook, "apps", "deployments"));
            let is_weak = !policies.gates.is_empty() && !fails_closed && cluster.state.options.mode == engine::Mode::Enforce;
            let message = "A policy has a Gate, but gates protect only with failurePolicy: Fail";
            cluster.problems.set(&format!("{PROBLEM}gates"), is_weak.then(|| message.into()));
        }
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
    std::future::pending().await
}

fn is_called_for(webhook: &Value, group: &str, plural: &str) -> bool {
    let lists =
        |list: &Value, wanted: &str| list.as_array().is_some_and(|items| items.iter().any(|item| item == wanted || item == "*"));
    webhook["rules"]
        .as_array()
        .is_some_and(|rules| rules.iter().any(|rule| lists(&rule["apiGroups"], group) && lists(&rule["resources"], plural)))
}
