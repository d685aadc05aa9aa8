//! The HTTP client of probes: listed hosts only, no redirects, and a limit on what it reads.

use crate::model::any_matches;
use crate::pki::Credentials;
use crate::policy::Probe;
use axum::http::{HeaderValue, Request, Uri, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde_json::Value;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

const MOST_PAGES: usize = 100;

/// Never printed: it has no `Debug`.
pub(super) enum Login {
    None,
    Authorization(String),
    Certificate(Credentials),
}

/// Reads every page of a probe's reply, and joins their items into the first.
pub(super) async fn read(probe: &Probe, url: &str, login: &Login) -> Result<Value, String> {
    let first = allowed(probe, url)?;
    let tls = if first.scheme_str() == Some("https") { Some(tls_config(probe, login)?) } else { None };
    let (mut budget, mut next, mut reply) = (probe.max_bytes(), first.clone(), None::<Value>);
    for _ in 0..MOST_PAGES {
        let body = get(&next, tls.clone(), login, budget).await?;
        budget -= body.len();
        let mut page: Value = serde_json::from_slice(&body).map_err(|_| "the reply is not JSON")?;
        let Some(paging) = &probe.paging else { return Ok(page) };
        let link = paging
            .next
            .split('.')
            .fold(&page, |value, key| &value[key])
            .as_str()
            .filter(|link| !link.is_empty())
            .map(String::from);
        let joined = match reply.take() {
            None => page,
            Some(mut joined) => {
                let items = joined
                    .get_mut(&paging.items)
                    .and_then(Value::as_array_mut)
                    .ok_or_else(|| format!("the reply has no list `{}`", paging.items))?;
                items.append(page.get_mut(&paging.items).and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
                joined
            }
        };
        let Some(link) = link else { return Ok(joined) };
        (next, reply) = (next_page(&first, &link)?, Some(joined));
    }
    Err(format!("the reply has more than {MOST_PAGES} pages"))
}

fn allowed(probe: &Probe, url: &str) -> Result<Uri, String> {
    let uri: Uri = url.parse().map_err(|_| "its address is not a URL")?;
    let authority = uri
        .authority()
        .filter(|authority| matches!(uri.scheme_str(), Some("http" | "https")) && !authority.as_str().contains('@'));
    let host = authority.ok_or("its address must be http(s)://HOST/PATH, with no user name")?.host();
    let is_listed =
        any_matches(&probe.allowed_hosts, host) || any_matches(&probe.allowed_hosts, &format!("{host}:{}", port(&uri)));
    if is_listed { Ok(uri) } else { Err(format!("the host {host} is not in allowedHosts")) }
}

fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 })
}

/// The login goes with every page, so a link may not lead to another server.
fn next_page(first: &Uri, link: &str) -> Result<Uri, String> {
    let mut parts = link.parse::<Uri>().map_err(|_| "the link to the next page is not a URL")?.into_parts();
    let is_same = parts.scheme.get_or_insert(first.scheme().cloned().ok_or("no scheme")?).as_str()
        == first.scheme_str().unwrap_or_default()
        && Some(&*parts.authority.get_or_insert(first.authority().cloned().ok_or("no host")?)) == first.authority();
    Uri::from_parts(parts).ok().filter(|_| is_same).ok_or_else(|| "the link to the next page leads to another server".into())
}

async fn get(uri: &Uri, tls: Option<Arc<ClientConfig>>, login: &Login, limit: usize) -> Result<Bytes, String> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, port(uri))).await.map_err(|error| format!("cannot connect to {host}: {error}"))?;
    let mut request = Request::get(uri.path_and_query().map_or("/", |path| path.as_str()))
        .header(header::HOST, uri.authority().map_or(host, |authority| authority.as_str()))
        .header(header::ACCEPT, "application/json, application/hal+json");
    if let Login::Authorization(value) = login {
        request = request.header(
            header::AUTHORIZATION,
            HeaderValue::from_str(value).map_err(|_| "the Secret's login is not valid in a header")?,
        );
    }
    let request = request.body(Empty::new()).map_err(|error| error.to_string())?;
    let Some(tls) = tls else { return exchange(stream, request, limit).await };
    let name = ServerName::try_from(host.to_string()).map_err(|error| error.to_string())?;
    let stream = tokio_rustls::TlsConnector::from(tls)
        .connect(name, stream)
        .await
        .map_err(|error| format!("TLS with {host} failed: {error}"))?;
    exchange(stream, request, limit).await
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Empty<Bytes>>,
    limit: usize,
) -> Result<Bytes, String> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(|error| error.to_string())?;
    let answer = async {
        let response = sender.send_request(request).await.map_err(|error| format!("the request failed: {error}"))?;
        match response.status() {
            status if status.is_redirection() => Err(format!("the server answered {status}, and redirects are not followed")),
            status if !status.is_success() => Err(format!("the server answered {status}")),
            _ => Limited::new(response.into_body(), limit)
                .collect()
                .await
                .map(|body| body.to_bytes())
                .map_err(|error| format!("the reply cannot be read within maxBytes: {error}")),
        }
    };
    tokio::select! {
        answer = answer => answer,
        never = async { connection.await.ok(); std::future::pending().await } => never,
    }
}

fn tls_config(probe: &Probe, login: &Login) -> Result<Arc<ClientConfig>, String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    let mut roots = RootCertStore::empty();
    let builder = if probe.insecure_skip_verify {
        builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyServer(provider.signature_verification_algorithms.supported_schemes())))
    } else {
        roots.add_parsable_certificates(match &probe.ca_bundle {
            Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).filter_map(Result::ok).collect(),
            None => rustls_native_certs::load_native_certs().certs,
        });
        builder.with_root_certificates(roots)
    };
    let Login::Certificate(credentials) = login else { return Ok(Arc::new(builder.with_no_client_auth())) };
    let key = credentials.certified_key().map_err(|_| "the client certificate and its key cannot be used")?;
    Ok(Arc::new(builder.with_client_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(key)))))
}

/// The verifier of `insecureSkipVerify`.
#[derive(Debug)]
struct AnyServer(Vec<SignatureScheme>);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }
    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }
    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Duration;
    use crate::webhook::{ServingCertificate, Shutdown};
    use axum::Router;
    use axum::response::Redirect;
    use axum::routing::get;
    use serde_json::json;

    /// Serves HTTPS on loopback, and returns its address and its CA.
    async fn server() -> (String, String) {
        let lifetime = Duration::minutes(60);
        let profile = crate::pki::Profile { names: vec!["127.0.0.1".into()], lifetime, authority_lifetime: lifetime };
        let credentials = Credentials::default().renewed(&profile, jiff::Timestamp::now()).unwrap().unwrap();
        let certificate = Arc::new(ServingCertificate::default());
        certificate.install(&credentials, &Default::default()).unwrap();
        let router = Router::new()
            .route("/first", get(r#"{"items": [1], "next": "/last"}"#))
            .route("/last", get(r#"{"items": [2]}"#))
            .route("/leaving", get(r#"{"items": [], "next": "https://127.0.0.1:1/last"}"#))
            .route("/endless", get(r#"{"items": [0], "next": "/endless"}"#))
            .route("/moved", get(Redirect::temporary("/last")))
            .route("/text", get("hello"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(crate::webhook::serve(listener, Some(certificate.acceptor().unwrap()), router, Shutdown::default()));
        (address, credentials.authority)
    }

    #[tokio::test]
    async fn a_probe_stays_within_its_hosts_its_trust_and_its_size() {
        let (address, authority) = server().await;
        let probe = async |path: &str, settings: Value| {
            let paging = json!({"items": "items", "next": "next"});
            let mut spec = json!({"allowedHosts": ["127.0.0.1"], "caBundle": authority, "maxBytes": 100, "paging": paging});
            json_patch::merge(&mut spec, &settings);
            read(&serde_json::from_value(spec).unwrap(), &format!("{address}{path}"), &Login::None).await
        };
        for settings in [json!({}), json!({"caBundle": null, "insecureSkipVerify": true})] {
            assert_eq!(probe("/first", settings).await.unwrap()["items"], json!([1, 2]));
        }
        for (path, settings, cause) in [
            ("/first", json!({"caBundle": null}), "TLS with 127.0.0.1 failed"),
            ("/first", json!({"allowedHosts": ["127.0.0.1:1"]}), "not in allowedHosts"),
            ("@127.0.0.1/first", json!({}), "no user name"),
            ("/leaving", json!({}), "another server"),
            ("/endless", json!({}), "maxBytes"),
            ("/moved", json!({}), "redirects are not followed"),
            ("/text", json!({}), "not JSON"),
        ] {
            let error = probe(path, settings).await.unwrap_err();
            assert!(error.contains(cause), "{path}: {error}");
        }
    }
}
