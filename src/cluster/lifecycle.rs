//! The jobs that the chart runs after an install and after an uninstall.

use super::api::{Api, CONFIG_MAPS, LEASES, PODS, REPLICA_SETS, Raw, SECRETS, Scope};
use super::{handover, message_of, reports, status_of};
use crate::model::{CustomObject, ResourceType, Source, keys};
use anyhow::{Context, bail};
use serde_json::json;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(250);

/// Waits until a request through the API server reaches Keelhold, several times in a row.
pub async fn self_test(api: &Api, namespace: &str, timeout: Duration) -> anyhow::Result<()> {
    let labels = json!({keys::POLICIES: "true", keys::SELF_TEST: "true"});
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "keelhold-self-test", "labels": labels}});
    let (started, mut in_a_row) = (Instant::now(), 0);
    while in_a_row < 3 {
        let outcome = api.scope(CONFIG_MAPS, namespace).dry_run_create(&probe).await.err().map(|error| message_of(&error));
        in_a_row = if outcome.as_ref().is_some_and(|refusal| refusal.contains("the API server reached Keelhold")) {
            in_a_row + 1
        } else {
            0
        };
        if in_a_row == 0 && started.elapsed() > timeout {
            bail!(
                "the API server does not reach Keelhold: {}",
                outcome.unwrap_or("check that its pods are Ready, and that the control plane may connect to their port".into())
            );
        }
        tokio::time::sleep(POLL).await;
    }
    tracing::info!("the API server reaches Keelhold");
    Ok(())
}

/// Removes everything that Keelhold made, once no replica is left to make it again.
pub async fn clean_up(api: &Api, namespace: &str, name: &str, pods: &str) -> anyhow::Result<()> {
    // A pod on a lost node never goes, but its permissions have.
    let deadline = Instant::now() + Duration::from_secs(60);
    let is_running = |raw: &Raw| (raw.value()["status"]["phase"] == "Running").then_some(());
    while Instant::now() < deadline
        && !api.scope(PODS, namespace).labelled(pods).list(is_running).await.context("cannot list Keelhold's pods")?.is_empty()
    {
        tokio::time::sleep(POLL).await;
    }
    let managed = format!("{}=keelhold", keys::MANAGED_BY);
    delete_all(|namespace| api.source(Source::Budgets, namespace), "", &managed)
        .await
        .context("cannot remove the generated budgets")?;
    for (api_version, kind) in reports::APIS {
        if let Some(found) = api.discover(&ResourceType::new(api_version, kind)).await? {
            unless_forbidden(
                delete_all(|namespace| api.scope((api_version, kind, &found.plural), namespace), "", &managed).await,
            )
            .context("cannot remove the reports")?;
        }
    }
    unless_forbidden(settle_released(api).await).context("cannot remove the released ReplicaSets")?;
    for names in [CONFIG_MAPS, LEASES] {
        delete_all(|namespace| api.scope(names, namespace), namespace, keys::RECORD)
            .await
            .context("cannot remove the records")?;
    }
    let (secrets, secret) = (api.scope(SECRETS, namespace), format!("{name}-tls"));
    if secrets.get(&secret).await?.is_some_and(|secret| secret.value()["metadata"]["labels"][keys::RECORD].is_string()) {
        secrets.delete(&secret, None).await.context("cannot remove the certificate")?;
    }
    api.scope(PODS, namespace).delete(&format!("{name}-test"), None).await.context("cannot remove the pod of `helm test`")?;
    tracing::info!("everything that Keelhold made is removed");
    Ok(())
}

/// The chart grants the permissions of a feature only when it is on.
fn unless_forbidden(result: kube::Result<()>) -> kube::Result<()> {
    result.or_else(|error| if status_of(&error) == Some(403) { Ok(()) } else { Err(error) })
}

async fn delete_all(scope: impl Fn(&str) -> Scope, namespace: &str, labels: &str) -> kube::Result<()> {
    for (namespace, name) in
        scope(namespace).labelled(labels).list(|raw| Some((raw.namespace().to_string(), raw.name().to_string()))).await?
    {
        scope(&namespace).delete(&name, None).await?;
    }
    Ok(())
}

async fn settle_released(api: &Api) -> kube::Result<()> {
    for meta in
        api.scope(REPLICA_SETS, "").labelled(keys::RELEASED).list(|raw| Some(CustomObject::parse(raw.json()).ok()?.meta)).await?
    {
        let replica_sets = api.scope(REPLICA_SETS, &meta.namespace);
        match meta.controller() {
            Some(_) => drop(replica_sets.patch(&meta.name, &handover::unmark(&meta)).await?),
            None => replica_sets.delete(&meta.name, Some(&meta.resource_version)).await?,
        }
    }
    Ok(())
}
