//! The mock's side of the Kubernetes API.

use super::store::{Key, Stored, plural_of};
use super::{Call, Fault, Shared};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

/// Served even when the mock has no object of them.
const BUILT_IN: [(&str, &str); 5] = [
    ("v1", "Namespace"),
    ("v1", "Node"),
    ("v1", "Pod"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "Deployment"),
];

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .fallback(handle)
        .layer(DefaultBodyLimit::disable())
        .with_state(shared)
}

struct Request {
    key: Key,
    query: HashMap<String, String>,
}

impl Request {
    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// Knows the selectors `label`, `label=value` and `metadata.name=name`.
    fn selects(&self, key: &Key, object: &Stored) -> bool {
        let mut labels = self.parameter("labelSelector").split_terminator(',');
        let name = self
            .parameter("fieldSelector")
            .strip_prefix("metadata.name=");
        key.plural == self.key.plural
            && (self.key.namespace.is_empty() || key.namespace == self.key.namespace)
            && name.is_none_or(|name| key.name == name)
            && labels.all(|term| match term.split_once('=') {
                Some((label, value)) => object.labels[label] == value,
                None => !object.labels[term].is_null(),
            })
    }
}

fn status(code: u16, causes: Value) -> Value {
    let message = format!("the mock answers {code}");
    json!({"kind": "Status", "status": "Failure", "code": code, "message": message, "details": {"causes": causes}})
}

fn failure(code: u16) -> Response {
    (
        StatusCode::from_u16(code).unwrap(),
        status(code, json!([])).to_string(),
    )
        .into_response()
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
    let (api_version, rest) = match segments.as_slice() {
        ["api", version, rest @ ..] => (version.to_string(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        ["apis"] => return groups(&shared),
        _ => return failure(404),
    };
    let key = match rest {
        [] => return discovery(&shared, &api_version),
        ["namespaces", namespace, plural, name @ ..] => Key::new(plural, namespace, &name.concat()),
        [plural, name @ ..] => Key::new(plural, "", &name.concat()),
    };
    let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let request = Request {
        key,
        query: query.into_owned().collect(),
    };
    let verb = match method {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ if !request.key.name.is_empty() => "get",
        _ if request.parameter("watch") == "true" => "watch",
        _ if !request.parameter("continue").is_empty() => "next-page",
        _ => "list",
    };
    let Key { plural, name, .. } = request.key.clone();
    let mut faults_changed = shared.faults_changed.subscribe();
    let fault = shared.fault_for(verb, &plural);
    let call = Call {
        verb,
        plural,
        name,
        body_bytes: body.len(),
        is_dry_run: request.parameter("dryRun") == "All",
    };
    shared.calls.lock().unwrap().push(call.clone());
    match fault {
        Some(Fault::Status(code)) => failure(code),
        Some(Fault::Denial(cause)) => (
            StatusCode::FORBIDDEN,
            status(403, json!([{"reason": cause}])).to_string(),
        )
            .into_response(),
        Some(Fault::ExpireAndDelete(namespace, name)) => {
            let mut store = shared.store.lock().unwrap();
            store.delete(&request.key.plural, namespace, name);
            failure(410)
        }
        Some(Fault::Stall) => {
            faults_changed.changed().await.ok();
            failure(500)
        }
        None if call.plural == "selfsubjectaccessreviews" => {
            shared.review_access(&body).to_string().into_response()
        }
        None if call.is_dry_run => match shared.dry_run(&call, request.key, &body) {
            Ok(object) => object.to_string().into_response(),
            Err((code, message)) => {
                let mut status = status(code, json!([]));
                status["message"] = message.into();
                (StatusCode::from_u16(code).unwrap(), status.to_string()).into_response()
            }
        },
        None if verb == "watch" => watch(shared, request),
        None if verb == "list" || verb == "next-page" => list(&shared, &request),
        None => match one_object(&shared, verb, request.key, &body) {
            Ok(object) => object.to_string().into_response(),
            Err(code) => failure(code),
        },
    }
}

fn groups(shared: &Shared) -> Response {
    let store = shared.store.lock().unwrap();
    let groups = store.types.iter().filter_map(|(api_version, _)| {
        let (name, version) = api_version.split_once('/')?;
        Some(json!({"name": name, "versions": [{"groupVersion": api_version, "version": version}]}))
    });
    json!({"groups": groups.collect::<Value>()})
        .to_string()
        .into_response()
}

fn discovery(shared: &Shared, api_version: &str) -> Response {
    let store = shared.store.lock().unwrap();
    let stored = store
        .types
        .iter()
        .map(|(version, kind)| (version.as_str(), kind.as_str()));
    let kinds = stored
        .chain(BUILT_IN)
        .filter(|(version, _)| *version == api_version);
    let resources = kinds.map(|(_, kind)| {
        let is_namespaced = !["Namespace", "Node"].contains(&kind);
        json!({"name": plural_of(kind), "singularName": "", "kind": kind, "namespaced": is_namespaced, "verbs": []})
    });
    json!({"groupVersion": api_version, "resources": resources.collect::<Value>()})
        .to_string()
        .into_response()
}

fn list(shared: &Shared, request: &Request) -> Response {
    let store = shared.store.lock().unwrap();
    let (namespace, name) = request
        .parameter("continue")
        .split_once('/')
        .unwrap_or((&request.key.namespace, ""));
    let limit = request.parameter("limit").parse().unwrap_or(usize::MAX);
    let later = store.after(&Key::new(&request.key.plural, namespace, name));
    let in_namespace = later.take_while(|(key, _)| {
        request.key.namespace.is_empty() || key.namespace == request.key.namespace
    });
    let page: Vec<_> = in_namespace
        .filter(|(key, object)| request.selects(key, object))
        .take(limit)
        .collect();

    let mut metadata = json!({"resourceVersion": store.events.len().to_string()});
    if let Some((last, _)) = page.last()
        && page.len() == limit
    {
        metadata["continue"] = json!(format!("{}/{}", last.namespace, last.name));
    }
    let items: Vec<&str> = page.iter().map(|(_, object)| &*object.json).collect();
    format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, items.join(",")).into_response()
}

fn watch(shared: Arc<Shared>, request: Request) -> Response {
    let version: usize = request.parameter("resourceVersion").parse().unwrap();
    let seconds = request.parameter("timeoutSeconds").parse().unwrap();
    let ends = tokio::time::Instant::now() + Duration::from_secs(seconds);
    let request = Arc::new(request);
    let chunks = futures::stream::unfold(Some(version), move |version| {
        let (shared, request) = (shared.clone(), request.clone());
        async move {
            let mut written = shared.written.subscribe();
            let (lines, version) = events_since(&shared, &request, version?);
            if lines.is_empty() {
                tokio::time::timeout_at(ends, written.changed())
                    .await
                    .ok()?
                    .ok()?;
            }
            Some((Ok::<_, Infallible>(lines), version))
        }
    });
    Body::from_stream(chunks).into_response()
}

/// The lines to send, and the version that they reach unless they end the watch.
fn events_since(shared: &Shared, request: &Request, version: usize) -> (String, Option<usize>) {
    let store = shared.store.lock().unwrap();
    let error = |code| {
        format!(
            "{{\"type\":\"ERROR\",\"object\":{}}}\n",
            status(code, json!([]))
        )
    };
    if version < store.compacted {
        return (error(410), None);
    }
    if let Some(Fault::Status(code)) = shared.fault_for("watch", &request.key.plural) {
        return (error(code), None);
    }
    let events = store.events[version..]
        .iter()
        .filter(|event| request.selects(&event.key, &event.object));
    let lines = events.map(|event| {
        format!(
            "{{\"type\":\"{}\",\"object\":{}}}\n",
            event.kind, event.object.json
        )
    });
    (lines.collect(), Some(store.events.len()))
}

fn one_object(shared: &Shared, verb: &str, mut key: Key, body: &[u8]) -> Result<Value, u16> {
    let mut store = shared.store.lock().unwrap();
    let mut sent: Value = serde_json::from_slice(body).unwrap_or_default();
    if key.plural == "subjectaccessreviews" {
        sent["status"] = json!({"allowed": true});
        return Ok(sent);
    }
    if verb == "create" {
        key.name = sent["metadata"]["name"].as_str().unwrap().into();
    }
    let object = match (verb, store.get(&key)) {
        ("create", None) => sent,
        ("create", Some(_)) => return Err(409),
        (_, None) => return Err(404),
        ("get", Some(stored)) => return Ok(stored),
        (_, Some(stored)) if is_stale(&sent, &stored) => return Err(409),
        ("delete", Some(stored)) => {
            store.remove(&key);
            shared.written.send_replace(());
            return Ok(stored);
        }
        ("patch", Some(stored)) => patched(stored, sent)?,
        _ => sent,
    };
    let stored = store.put(key, object);
    shared.written.send_replace(());
    Ok(stored)
}

fn is_stale(sent: &Value, stored: &Value) -> bool {
    let expected = [&sent["metadata"], &sent["preconditions"]].map(|part| &part["resourceVersion"]);
    expected
        .iter()
        .any(|version| !version.is_null() && **version != stored["metadata"]["resourceVersion"])
}

fn patched(mut object: Value, patch: Value) -> Result<Value, u16> {
    if patch.is_array() {
        let operations: json_patch::Patch = serde_json::from_value(patch).unwrap();
        json_patch::patch(&mut object, &operations).map_err(|_| 422_u16)?;
    } else {
        json_patch::merge(&mut object, &patch);
    }
    Ok(object)
}
