//! Reads a probe's reply: from listed hosts only, with no redirects, and up to a limit.

use super::login::Login;
use super::tls;
use crate::model::any_matches;
use crate::policy::Probe;
use axum::http::{HeaderValue, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

const MOST_PAGES: usize = 100;

type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Empty<Bytes>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its address must be http(s)://HOST/PATH, with no user name")]
    Address,
    #[error("the host {0} is not in allowedHosts")]
    HostNotAllowed(String),
    #[error("the Secret's login is not valid in a header")]
    Login,
    #[error("the client certificate and its key cannot be used")]
    ClientCertificate,
    #[error("the request to {host} failed: {cause}")]
    Request { host: String, cause: String },
    #[error("the server answered {0}, and redirects are not followed")]
    Redirect(StatusCode),
    #[error("the server answered {0}, which is not in acceptStatuses")]
    Status(StatusCode),
    #[error("the reply cannot be read within maxBytes: {0}")]
    Body(Box<dyn std::error::Error + Send + Sync>),
    #[error("the reply is not JSON")]
    NotJson,
    #[error("the reply has no list `{0}`")]
    NoItems(String),
    #[error("the link to the next page is not a URL, or leads to another server")]
    NextPage,
    #[error("the reply has more than {MOST_PAGES} pages")]
    TooManyPages,
}

/// Reads every page of a probe's reply, and joins their items into the first.
pub async fn read(probe: &Probe, url: &str, login: &Login) -> Result<Value, Error> {
    let first = allowed(probe, url)?;
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls::config(probe, login).ok_or(Error::ClientCertificate)?)
        .https_or_http()
        .enable_http1()
        .build();
    let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector);
    let mut pages = Pages {
        client,
        login,
        accept_statuses: &probe.accept_statuses,
        bytes_left: probe.max_bytes(),
    };

    let mut reply = pages.get(first.clone()).await?;
    let Some(paging) = &probe.paging else {
        return Ok(reply);
    };
    let mut link = next_link(&reply, &paging.next);
    for _ in 1..MOST_PAGES {
        let Some(next) = link else {
            return Ok(reply);
        };
        let mut page = pages
            .get(next_page(&first, &next).ok_or(Error::NextPage)?)
            .await?;
        link = next_link(&page, &paging.next);
        let items = reply.get_mut(&paging.items).and_then(Value::as_array_mut);
        let items = items.ok_or_else(|| Error::NoItems(paging.items.clone()))?;
        if let Some(more) = page.get_mut(&paging.items).and_then(Value::as_array_mut) {
            items.append(more);
        }
    }
    if link.is_some() {
        Err(Error::TooManyPages)
    } else {
        Ok(reply)
    }
}

struct Pages<'a> {
    client: Client,
    login: &'a Login,
    accept_statuses: &'a [u16],
    bytes_left: usize,
}

impl Pages<'_> {
    async fn get(&mut self, uri: Uri) -> Result<Value, Error> {
        let host = uri.host().unwrap_or_default().to_string();
        let mut request =
            Request::get(uri).header(header::ACCEPT, "application/json, application/hal+json");
        if let Login::Authorization(value) = self.login {
            let value = HeaderValue::from_str(value).map_err(|_| Error::Login)?;
            request = request.header(header::AUTHORIZATION, value);
        }
        let request = request.body(Empty::new()).map_err(|_| Error::Address)?;
        let response = self
            .client
            .request(request)
            .await
            .map_err(|error| Error::Request {
                host,
                cause: anyhow::Error::new(error).root_cause().to_string(),
            })?;

        let status = response.status();
        if status.is_redirection() {
            return Err(Error::Redirect(status));
        }
        if !status.is_success() && !self.accept_statuses.contains(&status.as_u16()) {
            return Err(Error::Status(status));
        }
        let body = Limited::new(response.into_body(), self.bytes_left);
        let body = body.collect().await.map_err(Error::Body)?.to_bytes();
        self.bytes_left -= body.len();
        serde_json::from_slice(&body).map_err(|_| Error::NotJson)
    }
}

fn allowed(probe: &Probe, url: &str) -> Result<Uri, Error> {
    let uri: Uri = url.parse().map_err(|_| Error::Address)?;
    let default_port = match uri.scheme_str() {
        Some("http") => 80,
        Some("https") => 443,
        _ => return Err(Error::Address),
    };
    let authority = uri
        .authority()
        .filter(|authority| !authority.as_str().contains('@'));
    let host = authority.ok_or(Error::Address)?.host();
    let with_port = format!("{host}:{}", uri.port_u16().unwrap_or(default_port));
    if !any_matches(&probe.allowed_hosts, host) && !any_matches(&probe.allowed_hosts, &with_port) {
        return Err(Error::HostNotAllowed(host.into()));
    }
    Ok(uri)
}

fn next_link(page: &Value, path: &str) -> Option<String> {
    let link = path
        .split('.')
        .fold(page, |value, key| &value[key])
        .as_str()?;
    (!link.is_empty()).then(|| link.into())
}

/// The login goes with every page, so a link may not lead to another server.
fn next_page(first: &Uri, link: &str) -> Option<Uri> {
    let (scheme, authority) = first.scheme().zip(first.authority())?;
    let mut parts = link.parse::<Uri>().ok()?.into_parts();
    let is_same_server = parts.scheme.get_or_insert_with(|| scheme.clone()) == scheme
        && parts.authority.get_or_insert_with(|| authority.clone()) == authority;
    if !is_same_server {
        return None;
    }
    Uri::from_parts(parts).ok()
}
