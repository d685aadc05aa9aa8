//! Reads a probe's login from a Secret.

use crate::cluster::Cluster;
use crate::expr::Variables;
use crate::policy::Probe;
use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;

/// Never printed: it has no `Debug`.
pub enum Login {
    None,
    Authorization(String),
    /// Both in PEM.
    Certificate {
        certificate: String,
        key: String,
    },
}

pub(super) async fn read(
    cluster: &Cluster,
    probe: &Probe,
    namespace: &str,
    variables: &Variables<'_>,
) -> anyhow::Result<Login> {
    let Some(credentials) = &probe.credentials else {
        return Ok(Login::None);
    };
    if namespace.is_empty() {
        bail!("a cluster-scoped object has no namespace to read a Secret from");
    }
    let name = credentials
        .secret_name
        .text(variables)
        .map_err(|why| anyhow!("credentials.secretName failed: {why}"))?;
    let secrets = cluster.api().objects::<Secret>(namespace);
    let secret: Secret = secrets
        .get(&name)
        .await
        .map_err(|why| anyhow!("its Secret cannot be read; see the chart's secrets: {why}"))?
        .with_context(|| format!("the Secret {name} does not exist"))?;
    let field = |key: &Option<String>, default: &str| {
        let bytes = secret
            .data
            .as_ref()?
            .get(key.as_deref().unwrap_or(default))?;
        String::from_utf8(bytes.0.clone()).ok()
    };

    let stated = credentials
        .certificate
        .as_ref()
        .and_then(|expression| expression.text(variables).ok());
    let certificate = stated
        .and_then(pem)
        .or_else(|| field(&credentials.certificate_key, "tls.crt").and_then(pem));
    if let Some(certificate) = certificate
        && let Some(key) = field(&credentials.private_key_key, "tls.key").and_then(pem)
    {
        return Ok(Login::Certificate { certificate, key });
    }
    if let Some(token) = field(&credentials.token_key, "token") {
        return Ok(Login::Authorization(format!("Bearer {}", token.trim())));
    }
    if let Some(user) = field(&credentials.username_key, "username")
        && let Some(password) = field(&credentials.password_key, "password")
    {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        return Ok(Login::Authorization(format!("Basic {encoded}")));
    }
    bail!("the Secret {name} holds no certificate, token, or user name and password")
}

/// Trident keeps its PEM in base64, inside the Secret's own encoding.
fn pem(text: String) -> Option<String> {
    if text.contains("-----BEGIN") {
        return Some(text);
    }
    let decoded = BASE64_STANDARD
        .decode(text.split_whitespace().collect::<String>())
        .ok()?;
    String::from_utf8(decoded)
        .ok()
        .filter(|pem| !pem.is_empty())
}
