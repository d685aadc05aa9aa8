//! The jobs that the chart runs after an install and after an uninstall.

use super::client::{Api, ApiResult, Collection, Raw};
use super::reconcile::{report_types, unmark};
use crate::engine::InstallationId;
use crate::model::{self, Kind, Source, keys};
use anyhow::{Context, bail};
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(250);
/// Each request may reach another replica.
const ANSWERS_IN_A_ROW: usize = 3;
/// A pod on a lost node never goes, but its permissions have.
const LONGEST_WAIT_FOR_PODS: Duration = Duration::from_secs(60);

/// Waits until requests through the API server reach Keelhold.
pub async fn self_test(api: &Api, namespace: &str, timeout: Duration) -> anyhow::Result<()> {
    let labels = [keys::POLICIES, keys::SELF_TEST].map(|key| (key.to_string(), "true".to_string()));
    let probe = ConfigMap {
        metadata: ObjectMeta {
            name: Some("keelhold-self-test".into()),
            labels: Some(labels.into()),
            ..ObjectMeta::default()
        },
        ..ConfigMap::default()
    };
    let config_maps = api.objects::<ConfigMap>(namespace);
    let started = Instant::now();
    let mut in_a_row = 0;
    while in_a_row < ANSWERS_IN_A_ROW {
        let refusal = config_maps.dry_run_create(&probe).await.err();
        if refusal
            .as_ref()
            .is_some_and(|refusal| refusal.has_cause(keys::SELF_TEST))
        {
            in_a_row += 1;
        } else if started.elapsed() > timeout {
            let advice = "check that its pods are Ready, and that the control plane may connect to their port";
            let why = refusal.map_or(advice.into(), |error| error.to_string());
            bail!("the API server does not reach Keelhold: {why}");
        } else {
            in_a_row = 0;
        }
        tokio::time::sleep(POLL).await;
    }
    tracing::info!("the API server reaches Keelhold");
    Ok(())
}

/// Removes everything that Keelhold made, once no replica is left to make it again.
pub async fn clean_up(api: &Api, namespace: &str, name: &str, pods: &str) -> anyhow::Result<()> {
    let installed = api.source(Source::Workloads(Kind::Deployment), namespace);
    if let Ok(Some(deployment)) = installed.get_raw(name).await
        && !deployment.meta()?.is_terminating()
    {
        bail!("Keelhold is still installed as {namespace}/{name}; run `helm uninstall` first");
    }
    wait_until_stopped(api.objects::<Pod>(namespace).labelled(pods))
        .await
        .context("cannot list Keelhold's pods")?;

    let mut is_complete = true;
    let mut unless_forbidden = |what: &str, result: ApiResult<()>| match result {
        // The chart grants the permissions of a feature only when it is on.
        Err(error) if error.is_forbidden() => {
            tracing::warn!(%error, "not allowed to {what}");
            is_complete = false;
            Ok(())
        }
        other => other.with_context(|| format!("cannot {what}")),
    };
    let reattached = super::reconcile::reattach_all(api).await;
    unless_forbidden("hand detached pods back to their ReplicaSets", reattached)?;
    let managed = format!("{}=keelhold", keys::MANAGED_BY);
    // Another installation's budgets stay. Those of the first release name no installation.
    let (key, own) = (
        InstallationId::LABEL,
        InstallationId::new(namespace, name).label_value(),
    );
    for labels in [
        format!("{managed},{key}={own}"),
        format!("{managed},!{key}"),
    ] {
        api.source(Source::Budgets, "")
            .labelled(&labels)
            .delete_all()
            .await
            .context("cannot remove the generated budgets")?;
    }
    unless_forbidden("remove the reports", delete_reports(api, &managed).await)?;
    unless_forbidden("remove released ReplicaSets", settle_released(api).await)?;
    for records in [Api::objects::<ConfigMap>, Api::objects::<Lease>] {
        records(api, namespace)
            .labelled(keys::RECORD)
            .delete_all()
            .await
            .context("cannot remove the records")?;
    }
    delete_own_secret(api.objects::<Secret>(namespace), &format!("{name}-tls"))
        .await
        .context("cannot remove the certificate")?;
    api.objects::<Pod>(namespace)
        .delete(&format!("{name}-test"), None)
        .await
        .context("cannot remove the pod of `helm test`")?;
    if is_complete {
        tracing::info!("everything that Keelhold made is removed");
    }
    Ok(())
}

async fn wait_until_stopped(pods: Collection) -> ApiResult<()> {
    let started = Instant::now();
    let running = |raw: &Raw| {
        raw.parse::<model::Pod>()
            .ok()
            .filter(|pod| pod.phase == "Running")
    };
    while started.elapsed() < LONGEST_WAIT_FOR_PODS && !pods.list(running).await?.is_empty() {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

async fn delete_reports(api: &Api, labels: &str) -> ApiResult<()> {
    for resource in report_types() {
        if let Some(reports) = api.find(&resource, "").await? {
            reports.labelled(labels).delete_all().await?;
        }
    }
    Ok(())
}

async fn delete_own_secret(secrets: Collection, name: &str) -> ApiResult<()> {
    if let Some(secret) = secrets.get_raw(name).await?
        && secret.meta()?.labels.get(keys::RECORD).is_some()
    {
        secrets.delete(name, None).await?;
    }
    Ok(())
}

async fn settle_released(api: &Api) -> ApiResult<()> {
    let released = api.objects::<ReplicaSet>("").labelled(keys::RELEASED);
    for meta in released.list(|raw| raw.meta().ok()).await? {
        let replica_sets = api.objects::<ReplicaSet>(&meta.namespace);
        if meta.controller().is_some() {
            replica_sets.merge_patch(&meta.name, &unmark(&meta)).await?;
        } else {
            replica_sets
                .delete(&meta.name, Some(&meta.resource_version))
                .await?;
        }
    }
    Ok(())
}
