//! Writes notices, and Keelhold's own standing problems, as Events.

use super::POLICIES;
use super::registration::SWITCHED_OFF;
use crate::cluster::client::ApiResult;
use crate::cluster::{ApiError, Cluster};
use crate::engine::Identity;
use crate::model::ResourceType;
use crate::runtime::{
    EVENT_RENEWED_AFTER, Next, Notice, ProblemKey, Queue, Reconciler, run_reconciler,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

/// Between any two Events, and between two writes of one Event.
const PAUSE: Duration = Duration::from_millis(20);
const REWRITTEN_AFTER: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 1_024;

pub async fn run(cluster: Arc<Cluster>) {
    tokio::join!(
        run_reconciler(Events(&cluster), &cluster.state),
        run_reconciler(ProblemEvents(&cluster), &cluster.state),
    );
}

struct ProblemEvents<'a>(&'a Cluster);

impl Reconciler for ProblemEvents<'_> {
    type Key = ProblemKey;
    type Error = Infallible;
    const NAME: &'static str = "problems";

    async fn watch(&self, queue: &Queue<ProblemKey>) {
        let state = &self.0.state;
        // The Events go on the policy ConfigMap, so that has to be looked for first.
        state.health.loaded(POLICIES).await;
        loop {
            queue.add_all(state.problems.arrivals.next().await);
        }
    }

    async fn reconcile(&self, key: &ProblemKey) -> Result<Next, Infallible> {
        let state = &self.0.state;
        let Some(message) = state.problems.message(key) else {
            return Ok(Next::on_change());
        };
        let reason = match key.area {
            POLICIES => "InvalidPolicy",
            SWITCHED_OFF => "SwitchedOff",
            _ => "Degraded",
        };
        let object = self.0.problems_shown_on.lock().clone();
        let had_room = state.notices.push(Notice::warning(object, reason, message));
        let again_after = if had_room {
            EVENT_RENEWED_AFTER
        } else {
            REWRITTEN_AFTER
        };
        Ok(Next::after(again_after).resting(REWRITTEN_AFTER))
    }
}

struct Events<'a>(&'a Cluster);

impl Reconciler for Events<'_> {
    type Key = u64;
    type Error = ApiError;
    const NAME: &'static str = "events";

    async fn watch(&self, queue: &Queue<u64>) {
        loop {
            queue.add_all(self.0.state.notices.arrivals.next().await);
        }
    }

    async fn reconcile(&self, id: &u64) -> ApiResult<Next> {
        let notices = &self.0.state.notices;
        let Some(notice) = notices.take(*id) else {
            return Ok(Next::on_change());
        };
        let written = self.write_everywhere(&notice).await;
        tokio::time::sleep(PAUSE).await;
        match written {
            Ok(()) => {}
            Err(error) if error.is_temporary() => {
                notices.put_back(*id, notice);
                return Err(error);
            }
            // A namespace that is going or gone takes no Events.
            Err(error) if error.is_not_found() || error.is_namespace_terminating() => {}
            Err(error) => tracing::warn!(%error, "an Event cannot be written"),
        }
        Ok(Next::on_change().resting(REWRITTEN_AFTER))
    }
}

impl Events<'_> {
    /// Operators hide the denials that they get, so the user has to see them on the resource that
    /// the operator manages too.
    async fn write_everywhere(&self, notice: &Notice) -> ApiResult<()> {
        let on_object = self.write(&notice.object, notice).await;
        let Some(owner) = &notice.object.operator else {
            return on_object;
        };
        let resource = ResourceType::new(&owner.api_version, &owner.kind);
        let discovered = self.0.api().discover(&resource).await.ok().flatten();
        let is_cluster_scoped = discovered.is_some_and(|found| !found.namespaced);
        let namespace = if is_cluster_scoped {
            ""
        } else {
            &notice.object.namespace
        };
        let owner = Identity::new(
            &owner.api_version,
            &owner.kind,
            namespace,
            &owner.name,
            &owner.uid,
        );
        on_object.and(self.write(&owner, notice).await)
    }

    async fn write(&self, object: &Identity, notice: &Notice) -> ApiResult<()> {
        let namespace = if object.namespace.is_empty() {
            "default"
        } else {
            &object.namespace
        };
        let events = self.0.api().objects::<Event>(namespace);
        let name = event_name(object, notice);
        let event = new_event(&name, object, notice);
        let Err(error) = events.create(&event).await else {
            return Ok(());
        };
        if !error.is_conflict() {
            return Err(error);
        }
        if notice.counts_repeats {
            let stored: Event = events.get(&name).await?.unwrap_or_default();
            let repeated = json!({
                "count": stored.count.unwrap_or(1).saturating_add(1),
                "lastTimestamp": event["lastTimestamp"],
                "message": event["message"],
            });
            events.merge_patch(&name, &repeated).await?;
        }
        Ok(())
    }
}

/// An Event is named for its content, so replicas and restarts add to one Event.
fn event_name(object: &Identity, notice: &Notice) -> String {
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let prefix: String = object.name.chars().take(200).map(plain).collect();
    format!(
        "{}.{:016x}",
        prefix.trim_matches('-'),
        notice.event_id(object)
    )
}

fn new_event(name: &str, object: &Identity, notice: &Notice) -> Value {
    let now = Time(Timestamp::now());
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name},
        "involvedObject": {
            "apiVersion": object.api_version,
            "kind": object.kind,
            "namespace": object.namespace,
            "name": object.name,
            "uid": object.uid,
        },
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "message": notice.message[..notice.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
        "source": {"component": "keelhold"},
        "reportingComponent": "keelhold",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}
