//! The floor: Keelhold's server stack, answering without parsing. `/capture` also saves the review that it gets,
//! and `/allow` gives the API server a valid answer.

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

const ALLOWED: &str = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"0","allowed":true}}"#;

#[tokio::main(worker_threads = 2)]
pub async fn serve(address: &str, folder: PathBuf) {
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
