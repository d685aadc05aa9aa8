//! Replaces Keelhold's pods before an upgrade changes its webhook entries.
//!
//! Helm applies the entries at once, and pods that serve no secret paths could answer none of their
//! calls. A new pod answers both kinds of entry.

use super::client::{Api, ApiResult, Collection};
use crate::model::{Kind, Source, Workload, keys};
use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(500);
const CONTAINER: &str = "keelhold";
const SERVES_SECRET_PATHS: &str = "--secret-paths";

#[derive(clap::Args)]
pub struct NewImage {
    #[arg(long)]
    image: String,
    #[arg(long = "pull-secret")]
    pull_secrets: Vec<String>,
}

pub async fn replace_pods(
    api: &Api,
    name: &str,
    new: &NewImage,
    timeout: Duration,
) -> anyhow::Result<()> {
    let deployments = api.source(Source::Workloads(Kind::Deployment), api.default_namespace());
    let Some(deployment) = deployments.get::<Value>(name).await? else {
        return Ok(());
    };
    let before = &deployment["spec"]["template"];
    let Some(template) = with_new_image(before, new) else {
        return Ok(());
    };
    set_template(&deployments, name, &template)
        .await
        .context("cannot give Keelhold's Deployment the new image")?;
    if tokio::time::timeout(timeout, wait_for_rollout(&deployments, name))
        .await
        .is_err()
    {
        set_template(&deployments, name, before)
            .await
            .context("the new pods are not Ready, and the old image cannot be put back")?;
        bail!(
            "the pods of {} did not become Ready, so the old image is back",
            new.image
        );
    }
    tracing::info!("Keelhold's pods run the new image");
    Ok(())
}

/// `None` if the pods serve secret paths already.
fn with_new_image(template: &Value, new: &NewImage) -> Option<Value> {
    let mut template = template.clone();
    let containers = template.pointer_mut("/spec/containers")?.as_array_mut()?;
    let container = containers
        .iter_mut()
        .find(|container| container["name"] == CONTAINER)?;
    if container["args"]
        .as_array()?
        .contains(&SERVES_SECRET_PATHS.into())
    {
        return None;
    }
    container["image"] = new.image.as_str().into();
    // The new image may have the old one's name.
    let mut change = json!({"metadata": {"annotations": {keys::RESTARTED_AT: Timestamp::now()}}});
    if !new.pull_secrets.is_empty() {
        let secrets = new.pull_secrets.iter().map(|name| json!({"name": name}));
        change["spec"] = json!({"imagePullSecrets": secrets.collect::<Value>()});
    }
    json_patch::merge(&mut template, &change);
    Some(template)
}

/// Leaves the fields without an owner, so that no apply of Helm's conflicts.
async fn set_template(
    deployments: &Collection,
    name: &str,
    template: &Value,
) -> anyhow::Result<()> {
    let patch = json!([{"op": "replace", "path": "/spec/template", "value": template}]);
    let deployments = deployments.clone().owning_temporarily();
    deployments.json_patch(name, &patch).await?;
    loop {
        let stored: Value = deployments.get(name).await?.ok_or(anyhow!("it is gone"))?;
        match deployments
            .disown(&Deserialize::deserialize(&stored["metadata"])?)
            .await
        {
            // Its controller has written the status meanwhile.
            Err(error) if error.is_conflict() => {}
            outcome => return Ok(outcome?),
        }
    }
}

async fn wait_for_rollout(deployments: &Collection, name: &str) {
    loop {
        match has_settled(deployments, name).await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "cannot read Keelhold's Deployment"),
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn has_settled(deployments: &Collection, name: &str) -> ApiResult<bool> {
    let Some(raw) = deployments.get_raw(name).await? else {
        return Ok(true);
    };
    // One new pod is enough: the cluster may have no room for all of them.
    Ok(Workload::parse(Kind::Deployment, raw.json())?.has_settled(Some(1)))
}
