//! Finds a Keelhold that the chart installed, for commands that should judge as it does.
//!
//! The search starts at the webhook configuration, which only a cluster's admins can make. Its Service has the name
//! of the Deployment, whose arguments hold the settings and name the ConfigMap of policies.

use super::client::{Api, ApiResult, Raw};
use crate::policy::PolicyFile;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Event};

const CHART_LABEL: &str = "app.kubernetes.io/name=keelhold";
const MOST_EVENTS: usize = 10;

pub struct Installed {
    pub namespace: String,
    pub name: String,
    /// Those of its container, from `serve` on.
    pub arguments: Vec<String>,
}

impl Installed {
    /// Every installation, by name.
    pub async fn find(api: &Api) -> ApiResult<Vec<Self>> {
        let service_of = |raw: &Raw| {
            let configuration: ValidatingWebhookConfiguration = raw.parse().ok()?;
            configuration
                .webhooks?
                .into_iter()
                .next()?
                .client_config
                .service
        };
        let configurations = api.objects::<ValidatingWebhookConfiguration>("");
        let mut found = Vec::new();
        for service in configurations
            .labelled(CHART_LABEL)
            .list(service_of)
            .await?
        {
            let deployments = api.objects::<Deployment>(&service.namespace);
            let deployment: Option<Deployment> = deployments.get(&service.name).await?;
            if let Some(arguments) = deployment.and_then(serve_arguments) {
                found.push(Self {
                    namespace: service.namespace,
                    name: service.name,
                    arguments,
                });
            }
        }
        Ok(found)
    }

    pub async fn policy_files(&self, api: &Api, config_map: &str) -> ApiResult<Vec<PolicyFile>> {
        let config_maps = api.objects::<ConfigMap>(&self.namespace);
        let stored: Option<serde_json::Value> = config_maps.get(config_map).await?;
        Ok(PolicyFile::of_config_map(&stored.unwrap_or_default()))
    }
}

fn serve_arguments(deployment: Deployment) -> Option<Vec<String>> {
    let containers = deployment.spec?.template.spec?.containers;
    let mut arguments = containers
        .into_iter()
        .filter_map(|container| container.args);
    arguments.find(|words| words.first().is_some_and(|word| word == "serve"))
}

/// The latest Events that Keelhold wrote about an object, as sentences, the oldest first.
pub async fn own_events(
    api: &Api,
    kind: &str,
    namespace: &str,
    name: &str,
) -> ApiResult<Vec<String>> {
    let sentence = |raw: &Raw| {
        let event: Event = raw.parse().ok()?;
        let object = event.involved_object;
        if event.source?.component? != "keelhold" || object.kind? != kind || object.name? != name {
            return None;
        }
        Some(format!(
            "{} {}: {}",
            event.last_timestamp?.0, event.reason?, event.message?
        ))
    };
    let events = api
        .objects::<Event>(namespace)
        .with_fields("source=keelhold");
    let mut sentences = events.list(sentence).await?;
    sentences.sort();
    Ok(sentences.split_off(sentences.len().saturating_sub(MOST_EVENTS)))
}
