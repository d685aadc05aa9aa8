//! A small operator for the cluster suite: `database-operator SECONDS`. It reads the nodes at its start, and then at
//! that interval. It listens on 8080 once it has read them.
//!
//! For each `Database` it keeps a StatefulSet, and a budget over the pod labelled `role: primary`. When that pod's
//! node is cordoned, it switches over to a Ready replica on an open node. With `spec.patroni` it asks Patroni to,
//! and Patroni sets the labels.

use anyhow::Result;
use hyper::{Method, Request};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(500);

struct Api(kube::Client);

impl Api {
    async fn send(&self, method: Method, path: &str, format: &str, body: &Value) -> Result<String> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", format!("application/{format}"))
            .body(body.to_string().into_bytes())?;
        Ok(self.0.request_text(request).await?)
    }

    async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let request = Request::get(path).body(Vec::new())?;
        let mut list: Value = serde_json::from_str(&self.0.request_text(request).await?)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    async fn merge(&self, path: &str, patch: Value) -> Result<()> {
        let sent = self.send(Method::PATCH, path, "merge-patch+json", &patch);
        sent.await.map(drop)
    }

    /// Makes an object, or puts back what someone has changed in it.
    async fn keep(&self, collection: &str, object: Value) -> Result<()> {
        let path = format!(
            "{collection}/{}?fieldManager=operator&force=true",
            name(&object)
        );
        let sent = self.send(Method::PATCH, &path, "apply-patch+yaml", &object);
        sent.await.map(drop)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn role(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["role"])
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn is_cordoned(pod: &Value, nodes: &[Value]) -> bool {
    nodes
        .iter()
        .any(|node| pod["spec"]["nodeName"] == name(node) && node["spec"]["unschedulable"] == true)
}

struct Database<'a> {
    api: &'a Api,
    object: Value,
}

impl Database<'_> {
    fn path(&self, group: &str, resource: &str) -> String {
        let namespace = text(&self.object["metadata"]["namespace"]);
        format!("/{group}/namespaces/{namespace}/{resource}")
    }

    fn owned(&self, api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        let metadata = &self.object["metadata"];
        let owner = json!({"apiVersion": "example.com/v1", "kind": "Database", "name": metadata["name"], "uid": metadata["uid"], "controller": true});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec})
    }

    async fn keep_objects(&self) -> Result<()> {
        let (name, spec) = (name(&self.object), &self.object["spec"]);
        let instances = json!({
            "replicas": spec["instances"],
            "serviceName": name,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": {"app": name}},
            "template": spec["template"],
        });
        let instances = self.owned("apps/v1", "StatefulSet", name, instances);
        self.api
            .keep(&self.path("apis/apps/v1", "statefulsets"), instances)
            .await?;
        let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": name, "role": "primary"}}});
        let budget = self.owned(
            "policy/v1",
            "PodDisruptionBudget",
            &format!("{name}-primary"),
            budget,
        );
        self.api
            .keep(&self.path("apis/policy/v1", "poddisruptionbudgets"), budget)
            .await
    }

    async fn label(&self, pod: &Value, role: &str) -> Result<()> {
        let path = self.path("api/v1", &format!("pods/{}", name(pod)));
        self.api
            .merge(&path, json!({"metadata": {"labels": {"role": role}}}))
            .await
    }

    fn uses_patroni(&self) -> bool {
        self.object["spec"]["patroni"] == true
    }

    async fn switch_over(&self, primary: &Value, replica: &Value) -> Result<()> {
        if !self.uses_patroni() {
            self.label(replica, "primary").await?;
            return self.label(primary, "replica").await;
        }
        let rest_api = format!("pods/{}:8008/proxy/switchover", name(replica));
        let path = self.path("api/v1", &rest_api);
        let request = json!({"leader": name(primary), "candidate": name(replica)});
        let sent = self.api.send(Method::POST, &path, "json", &request);
        sent.await.map(drop)
    }

    async fn reconcile(&self, nodes: &[Value]) -> Result<()> {
        self.keep_objects().await?;
        let own_pods = format!("pods?labelSelector=app%3D{}", name(&self.object));
        let pods = self.api.list(&self.path("api/v1", &own_pods)).await?;
        let primary = pods.iter().find(|pod| role(pod) == "primary");
        if let Some(new) = pods.iter().find(|pod| role(pod).is_empty())
            && !self.uses_patroni()
        {
            return self
                .label(new, primary.map_or("primary", |_| "replica"))
                .await;
        }
        let Some(primary) = primary.filter(|pod| is_cordoned(pod, nodes)) else {
            return Ok(());
        };
        let can_take_over =
            |pod: &&Value| role(pod) == "replica" && is_ready(pod) && !is_cordoned(pod, nodes);
        if let Some(replica) = pods.iter().find(can_take_over) {
            return self.switch_over(primary, replica).await;
        }
        let status = format!("databases/{}/status", name(&self.object));
        let path = self.path("apis/example.com/v1", &status);
        let patch = json!({"status": {"lastFailure": "NoReplica"}});
        self.api.merge(&path, patch).await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let interval = Duration::from_secs(std::env::args().nth(1).unwrap_or_default().parse()?);
    let api = Api(kube::Client::try_default().await?);
    let (mut nodes, mut read_at) = (api.list("/api/v1/nodes").await?, Instant::now());
    let readiness = std::net::TcpListener::bind("0.0.0.0:8080")?;
    // Probes that are never accepted would fill the backlog.
    std::thread::spawn(move || readiness.incoming().for_each(drop));
    loop {
        if read_at.elapsed() >= interval {
            (nodes, read_at) = (api.list("/api/v1/nodes").await?, Instant::now());
        }
        for object in api.list("/apis/example.com/v1/databases").await? {
            let database = Database { api: &api, object };
            if let Err(error) = database.reconcile(&nodes).await {
                eprintln!("{}: {error:#}", name(&database.object));
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
