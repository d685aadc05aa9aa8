//! The floor: Keelhold's server stack, answering without parsing. `/capture` also saves the review that it gets,
//! and `/allow` gives the API server a valid answer.

use crate::authority::Authority;
use crate::harness::{Background, GATEWAY, Lab, Namespace, Object, deployment, object, wait_until};
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

const ALLOWED: &str = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"0","allowed":true}}"#;

pub const FLOOR_PORT: u16 = 8441;

/// The certificate of the servers that a benchmark runs beside the control plane.
pub struct Servers {
    pub folder: String,
    ca_bundle: String,
}

impl Servers {
    pub fn new(lab: &Lab) -> Self {
        let files = Authority::new("bench").files_for(GATEWAY);
        let paths = files.each_ref().map(|(name, pem)| lab.file(name, pem));
        Self {
            folder: paths[0].replace("/ca.crt", ""),
            ca_bundle: BASE64_STANDARD.encode(&files[0].1),
        }
    }

    /// Runs this program again inside the lab's network, where it has to call [`serve_if_asked`].
    pub fn start_floor(&self, lab: &Lab) -> Background {
        let program = std::env::current_exe().unwrap();
        lab.spawn(&format!("{} floor {}", program.display(), self.folder))
    }

    /// A configuration that sends the writes of Deployments to one of the servers.
    pub fn webhook(&self, kind: &str, port: u16, path: &str) -> Object {
        let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]});
        let client =
            json!({"url": format!("https://{GATEWAY}:{port}{path}"), "caBundle": self.ca_bundle});
        let entry = json!({"name": "bench.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": client, "rules": [rule]});
        let kind = format!("{kind}WebhookConfiguration");
        object("admissionregistration.k8s.io/v1", &kind, "bench").with(json!({"webhooks": [entry]}))
    }
}

fn admits_offender(ns: &Namespace) -> bool {
    let offender = deployment("offender").recreate();
    ns.send("create --dry-run=server", &offender).is_ok()
}

/// Has these objects judge Deployments, which shows in their denial of an offender.
pub fn put_in_force(ns: &Namespace, admission: &[Object]) {
    for object in admission {
        ns.lab.apply(object);
    }
    wait_until("it is in force", || {
        admits_offender(ns) == admission.is_empty()
    });
}

pub fn while_in_force(ns: &Namespace, admission: &[Object], measure: impl FnOnce()) {
    put_in_force(ns, admission);
    measure();
    for object in admission {
        ns.send("delete", object).succeeds();
    }
    wait_until("it is gone", || admits_offender(ns));
}

/// Never returns in the process that [`Servers::start_floor`] started.
pub fn serve_if_asked() {
    if let [_, command, folder] = &Vec::from_iter(std::env::args())[..]
        && command == "floor"
    {
        serve(&format!("{GATEWAY}:{FLOOR_PORT}"), folder.into());
        std::process::exit(1);
    }
}

#[tokio::main(worker_threads = 2)]
async fn serve(address: &str, folder: PathBuf) {
    let chain = vec![CertificateDer::from_pem_file(folder.join("tls.crt")).unwrap()];
    let builder = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(
        builder
            .with_single_cert(
                chain,
                PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap(),
            )
            .unwrap(),
    ));
    let capture = move |body: Bytes| async move {
        let request = serde_json::from_slice::<Value>(&body).unwrap()["request"].take();
        std::fs::write(
            folder.join(format!("{}.json", request["operation"].as_str().unwrap())),
            body,
        )
        .unwrap();
        let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": request["uid"], "allowed": true}});
        ([("content-type", "application/json")], answer.to_string())
    };
    let allow = async |body: Bytes| {
        // The API server writes the request's UID before any other.
        let text = str::from_utf8(&body).unwrap();
        let uid = &text.split_once("\"uid\":\"").unwrap().1[..36];
        let response = json!({"uid": uid, "allowed": !text.contains("\"name\":\"offender\"")});
        let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([("content-type", "application/json")], answer.to_string())
    };
    let router = Router::new()
        .route("/allow", post(allow))
        .route("/", post(async |_: Bytes| ALLOWED))
        .route("/capture", post(capture));
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, service) = (tls.clone(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            stream.set_nodelay(true).ok()?;
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service)
                .await
                .ok()
        });
    }
}
