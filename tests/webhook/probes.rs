//! A probe's request, to a server of the test's own on loopback.

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;
use keelhold::internals::cluster::{Login, read_probe};
use keelhold::internals::model::Duration;
use keelhold::internals::pki::{Credentials, Profile};
use keelhold::internals::webhook::{ServingCertificate, Shutdown, serve};
use serde_json::{Value, json};
use std::sync::Arc;

/// Serves HTTPS on loopback, and returns its address and its CA.
async fn server() -> (String, String) {
    let lifetime = Duration::minutes(60);
    let profile = Profile {
        names: vec!["127.0.0.1".into()],
        lifetime,
        authority_lifetime: lifetime,
    };
    let credentials = Credentials::default()
        .renewed(&profile, jiff::Timestamp::now())
        .unwrap()
        .unwrap();
    let certificate = Arc::new(ServingCertificate::default());
    certificate
        .install(&credentials, &Default::default())
        .unwrap();
    let router = Router::new()
        .route("/first", get(r#"{"items": [1], "next": "/last"}"#))
        .route("/last", get(r#"{"items": [2]}"#))
        .route(
            "/leaving",
            get(r#"{"items": [], "next": "https://127.0.0.1:1/last"}"#),
        )
        .route("/endless", get(r#"{"items": [0], "next": "/endless"}"#))
        .route("/moved", get(Redirect::temporary("/last")))
        .route(
            "/unhealthy",
            get((StatusCode::SERVICE_UNAVAILABLE, r#"{"health":"false"}"#)),
        )
        .route("/text", get("hello"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(serve(
        listener,
        Some(certificate.acceptor(None).unwrap()),
        router,
        Shutdown::default(),
    ));
    (address, credentials.authority)
}

#[tokio::test]
async fn a_probe_stays_within_its_hosts_its_trust_and_its_size() {
    let (address, authority) = server().await;
    let probe = async |path: &str, settings: Value| {
        let paging = json!({"items": "items", "next": "next"});
        let mut spec = json!({"allowedHosts": ["127.0.0.1"], "caBundle": authority, "maxBytes": 100, "paging": paging});
        json_patch::merge(&mut spec, &settings);
        read_probe(
            &serde_json::from_value(spec).unwrap(),
            &format!("{address}{path}"),
            &Login::None,
        )
        .await
    };
    for settings in [
        json!({}),
        json!({"caBundle": null, "insecureSkipVerify": true}),
    ] {
        assert_eq!(
            probe("/first", settings).await.unwrap()["items"],
            json!([1, 2])
        );
    }
    let unhealthy = probe("/unhealthy", json!({"acceptStatuses": [503]})).await;
    assert_eq!(unhealthy.unwrap(), json!({"health": "false"}));
    for (path, settings, cause) in [
        (
            "/unhealthy",
            json!({}),
            "503 Service Unavailable, which is not in acceptStatuses",
        ),
        (
            "/first",
            json!({"caBundle": null}),
            "invalid peer certificate",
        ),
        (
            "/first",
            json!({"allowedHosts": ["127.0.0.1:1"]}),
            "not in allowedHosts",
        ),
        ("@127.0.0.1/first", json!({}), "no user name"),
        ("/leaving", json!({}), "another server"),
        ("/endless", json!({}), "maxBytes"),
        ("/moved", json!({}), "redirects are not followed"),
        ("/text", json!({}), "not JSON"),
    ] {
        let error = probe(path, settings).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
}
