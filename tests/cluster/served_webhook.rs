//! A real webhook of someone else's. It is a Keelhold without a cluster, which allows whatever is not a workload.

use crate::authority::Authority;
use crate::harness::*;
use base64::Engine;

pub struct ServedWebhook {
    /// Named `hook`, as its Secret and its Service are.
    pub server: Object,
    pub secret_and_service: [Object; 2],
    /// It fails closed, and covers the creation of pods in this namespace alone.
    pub configuration: Object,
}

pub fn served_webhook(kind: &str, namespace: &str, patch: Value) -> ServedWebhook {
    let [(_, authority), certificate, key] =
        Authority::new("hook").files_for(&format!("hook.{namespace}.svc"));
    let files = json!({"ca.crt": authority, certificate.0: certificate.1, key.0: key.1});
    let server = workload(kind, "hook")
        .image("lab.invalid/keelhold:1")
        .args(&["serve", "--listen=0.0.0.0:8443", "--cert-dir=/tls", "--drain=0s"])
        .container(json!({"readinessProbe": {"tcpSocket": {"port": 8443}}, "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}))
        .pod(json!({"automountServiceAccountToken": false, "volumes": [{"name": "tls", "secret": {"secretName": "hook"}}]}));
    let bundle = base64::engine::general_purpose::STANDARD.encode(authority);
    let entry = Object(json!({
        "clientConfig": {"service": {"namespace": namespace, "name": "hook", "path": "/validate"}, "caBundle": bundle},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }));
    let secret = object("v1", "Secret", "hook").with(json!({"stringData": files}));
    ServedWebhook {
        server,
        secret_and_service: [secret, service("hook")],
        configuration: pod_webhook(namespace, entry.with(patch).0),
    }
}
