//! Watches Keelhold's two webhook configurations, and reports when they are gone or do not deliver
//! what the policies ask for.

use super::watched::{Seen, Watched};
use crate::cluster::{Api, Cluster};
use crate::engine::Mode;
use crate::model::ResourceType;
use crate::runtime::{Next, ProblemKey, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub const SWITCHED_OFF: &str = "switched off";
const NOT_CALLED: &str = "not called";
/// A CRD that a policy names may be installed at any time, and no watch here shows that.
const RECHECK_AFTER: Duration = Duration::from_secs(10);

/// What the validating and the mutating configuration have in common.
#[derive(Clone, Deserialize)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub webhooks: Vec<Webhook>,
}

impl Configuration {
    /// A JSON patch that sets one field of `clientConfig` in the entries with these positions. Helm keeps its ownership
    /// of the rest. It applies only to this version, in which the positions are right.
    pub fn client_config_patch(
        &self,
        field: &str,
        values: &[(usize, impl Serialize)],
    ) -> Vec<Value> {
        let set = |(index, value): &(usize, _)| json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/{field}"), "value": value});
        let version = &self.metadata.resource_version;
        let precondition =
            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        values.iter().map(set).chain([precondition]).collect()
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    #[serde(default)]
    pub name: String,
    pub client_config: WebhookClientConfig,
    failure_policy: Option<String>,
    #[serde(default)]
    rules: Vec<RuleWithOperations>,
}

impl Webhook {
    pub fn fails_closed(&self) -> bool {
        self.failure_policy.as_deref() == Some("Fail")
    }

    pub fn resources(&self) -> impl Iterator<Item = String> {
        let rules = self.rules.iter();
        rules.flat_map(|rule| rule.resources.iter().flatten().cloned())
    }

    fn is_called_for(&self, group: &str, plural: &str) -> bool {
        let lists = |list: &Option<Vec<String>>, wanted: &str| {
            list.iter()
                .flatten()
                .any(|item| item == wanted || item == "*")
        };
        self.rules
            .iter()
            .any(|rule| lists(&rule.api_groups, group) && lists(&rule.resources, plural))
    }
}

/// One of the two configurations, as it is watched.
pub struct Registered {
    pub kind: &'static str,
    /// The start of its entries' paths.
    pub endpoint: &'static str,
    pub watched: Watched<Configuration>,
}

impl Registered {
    /// The validating one comes first.
    pub fn both(api: &Api, name: &str) -> [Self; 2] {
        let validating = Self {
            kind: "validating",
            endpoint: "/validate",
            watched: Watched::new(api.objects::<ValidatingWebhookConfiguration>(""), name),
        };
        let mutating = Self {
            kind: "mutating",
            endpoint: "/mutate",
            watched: Watched::new(api.objects::<MutatingWebhookConfiguration>(""), name),
        };
        [validating, mutating]
    }
}

pub async fn run(cluster: Arc<Cluster>) {
    let registration = Registration {
        cluster: &cluster,
        is_expected: cluster.installation.certificate.secret.is_some().into(),
    };
    run_reconciler(registration, &cluster.state).await;
}

struct Registration<'a> {
    cluster: &'a Cluster,
    /// False for a `serve` that runs beside a cluster and has never been registered in it.
    is_expected: AtomicBool,
}

impl Reconciler for Registration<'_> {
    type Key = ();
    type Error = Infallible;
    const NAME: &'static str = "registration";

    async fn watch(&self, queue: &Queue<()>) {
        let [validating, mutating] = &self.cluster.configurations;
        let changes = self.cluster.state.writer.subscribe();
        let policy_edits = async {
            loop {
                changes.wait_for(|changes| changes.policies).await;
                queue.add(());
            }
        };
        tokio::join!(
            validating.watched.follow(),
            mutating.watched.follow(),
            validating.watched.on_change(|| queue.add(())),
            mutating.watched.on_change(|| queue.add(())),
            policy_edits,
        );
    }

    async fn reconcile(&self, (): &()) -> Result<Next, Infallible> {
        self.report_switch_off();
        let state = &self.cluster.state;
        let policies = state.cache().policies.clone();
        let [validating, _] = &self.cluster.configurations;
        let seen = validating.watched.get();
        let Some(configuration) = seen.present() else {
            return Ok(Next::on_change());
        };

        let fails_closed = configuration
            .webhooks
            .iter()
            .any(|webhook| webhook.fails_closed() && webhook.is_called_for("apps", "deployments"));
        let is_weak =
            !policies.gates.is_empty() && !fails_closed && state.options.mode == Mode::Enforce;
        let problem = "A policy has a Gate, but gates protect only with failurePolicy: Fail";
        state.problems.set("gates", is_weak.then(|| problem.into()));

        let mut not_called = Vec::new();
        for managed in &policies.resources {
            if self.is_left_out(configuration, &managed.resource).await {
                not_called.push(managed.resource.to_string());
            }
        }
        state.problems.retain(NOT_CALLED, |resource| {
            not_called.iter().any(|left_out| left_out == resource)
        });
        for resource in not_called {
            let problem = format!(
                "A policy names {resource}, but the webhook is not registered for it; \
                 add it to the chart's resources"
            );
            state
                .problems
                .set(ProblemKey::new(NOT_CALLED, resource), Some(problem));
        }
        Ok(if policies.resources.is_empty() {
            Next::on_change()
        } else {
            Next::after(RECHECK_AFTER)
        })
    }
}

impl Registration<'_> {
    async fn is_left_out(&self, configuration: &Configuration, resource: &ResourceType) -> bool {
        let Ok(Some(found)) = self.cluster.api().discover(resource).await else {
            return false;
        };
        let (group, _) = resource.group_and_version();
        !configuration
            .webhooks
            .iter()
            .any(|webhook| webhook.is_called_for(group, &found.name))
    }

    fn report_switch_off(&self) {
        let state = &self.cluster.state;
        for Registered { kind, watched, .. } in &self.cluster.configurations {
            let is_registered = match watched.get() {
                Seen::Present(_) => true,
                Seen::Missing if self.is_expected.load(Ordering::Relaxed) => false,
                Seen::Missing | Seen::NotYet | Seen::Unreadable(_) => continue,
            };
            self.is_expected.store(true, Ordering::Relaxed);
            let labels = [("configuration", *kind)];
            state
                .metrics
                .webhook_registered
                .get_or_create(&labels)
                .set(is_registered.into());
            let problem = format!(
                "Keelhold is switched off: its {kind} webhook configuration {} does not exist, so the API \
                 server does not call it. `helm upgrade` puts it back",
                watched.name
            );
            state.problems.set(
                ProblemKey::new(SWITCHED_OFF, kind),
                (!is_registered).then_some(problem),
            );
        }
    }
}
