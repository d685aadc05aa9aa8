//! Finds the cluster to talk to, as kubectl does.
//!
//! The one difference is deliberate: a pod's own cluster is used only when there is no kubeconfig at all.
//! A kubeconfig with any fault is an error, so that a CI runner never acts on the cluster that it runs in by mistake.

use super::api::Api;
use super::login::explain_login;
use super::proxy::proxy_for;
use super::tls::explain_refusal;
use anyhow::{Context as _, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Uri;
use kube::client::AuthError;
use kube::config::{AuthInfo, Cluster, ExecConfig, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Api> {
    let files = kubeconfig_files(kubeconfig)?;
    let (mut config, source) = if !files.is_empty() {
        let merged = read_merged(&files)?;
        let context = context
            .or(merged.current_context.as_deref())
            .context("the kubeconfig has no current context; pass --context")?;
        (config_of(&merged, context)?, format!("context {context}"))
    } else if let Some(context) = context {
        bail!("there is no kubeconfig to find the context `{context}` in");
    } else {
        let config = kube::Config::incluster().map_err(|_| {
            anyhow!("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
        })?;
        (config, "this pod's own cluster".into())
    };
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let name = format!("{source} ({})", without_credentials(&config.cluster_url));
    let plugin = config.auth_info.exec.clone();
    let client = kube::Client::try_from(config)
        .map_err(|error| explain(error, plugin.as_ref()))
        .with_context(|| format!("cannot connect to {name}"))?;
    Ok(Api::new(client, name))
}

/// Empty only if the user has no kubeconfig, and has named none.
fn kubeconfig_files(given: Option<&Path>) -> anyhow::Result<Vec<PathBuf>> {
    if let Some(path) = given {
        return Ok(vec![path.into()]);
    }
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    if listed.is_empty() {
        let default = std::env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(default
            .into_iter()
            .filter(|path| !is_missing(path))
            .collect());
    }
    let files: Vec<_> = std::env::split_paths(&listed)
        .filter(|path| !is_missing(path))
        .collect();
    if files.is_empty() {
        bail!("no file in KUBECONFIG exists: {}", listed.display());
    }
    Ok(files)
}

/// A link that leads nowhere, or a file that may not be read, is a fault and not an absence.
fn is_missing(path: &Path) -> bool {
    let error = path.symlink_metadata().err().map(|error| error.kind());
    matches!(error, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// The first file to set something decides.
fn read_merged(files: &[PathBuf]) -> anyhow::Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in files {
        let unreadable = |error| {
            anyhow!(
                "cannot read the kubeconfig {}: {}",
                path.display(),
                without_quotes(&error)
            )
        };
        let mut file = Kubeconfig::read_from(path).map_err(unreadable)?;
        // kubectl writes an empty name for no context.
        file.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(file).map_err(unreadable)?;
    }
    Ok(merged)
}

/// The parser quotes the file, which holds keys and tokens.
fn without_quotes(error: &KubeconfigError) -> String {
    let KubeconfigError::Parse(cause) = error else {
        return error.to_string();
    };
    let location = cause.location();
    let place = location.map(|at| format!(" at line {} column {}", at.line(), at.column()));
    format!(
        "it is not valid YAML, or not a kubeconfig{}",
        place.unwrap_or_default()
    )
}

/// kube's own loader differs from kubectl about proxies, and refuses values of `NO_PROXY` that are common.
fn config_of(file: &Kubeconfig, context_name: &str) -> anyhow::Result<kube::Config> {
    let missing = |what: &str, name: &str| format!("the kubeconfig has no {what} named `{name}`");
    let context = file
        .contexts
        .iter()
        .find(|named| named.name == context_name);
    let context = context
        .and_then(|named| named.context.as_ref())
        .with_context(|| missing("context", context_name))?;
    let cluster = file
        .clusters
        .iter()
        .find(|named| named.name == context.cluster);
    let cluster = cluster
        .and_then(|named| named.cluster.as_ref())
        .with_context(|| missing("cluster", &context.cluster))?;

    let mut config = kube::Config::new(server_of(cluster)?);
    if let Some(name) = stated(&context.user) {
        let user = file.auth_infos.iter().find(|named| named.name == name);
        let user = user.with_context(|| missing("user", name))?;
        config.auth_info = credentials(user.auth_info.clone().unwrap_or_default(), cluster)?;
    }
    if let Some(namespace) = stated(&context.namespace) {
        config.default_namespace = namespace.into();
    }
    config.root_cert =
        authorities_of(cluster).context("cannot read the cluster's certificate authority")?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = stated(&cluster.tls_server_name).map(String::from);
    config.proxy_url = proxy_for(&config.cluster_url, stated(&cluster.proxy_url))?;
    Ok(config)
}

fn stated(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

fn server_of(cluster: &Cluster) -> anyhow::Result<Uri> {
    let server = stated(&cluster.server).context("the kubeconfig's cluster has no server")?;
    let scheme = if server.contains("://") {
        ""
    } else {
        "https://"
    };
    let url = format!("{scheme}{server}");
    url.parse().context("the kubeconfig's server is not a URL")
}

fn authorities_of(cluster: &Cluster) -> anyhow::Result<Option<Vec<Vec<u8>>>> {
    let pem = if let Some(data) = stated(&cluster.certificate_authority_data) {
        BASE64_STANDARD.decode(data.split_whitespace().collect::<String>())?
    } else if let Some(path) = stated(&cluster.certificate_authority) {
        std::fs::read(path).with_context(|| path.to_string())?
    } else {
        return Ok(None);
    };
    let mut authorities = Vec::new();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        let certificate = certificate.map_err(|_| anyhow!("it is not in PEM form"))?;
        authorities.push(certificate.to_vec());
    }
    if authorities.is_empty() {
        bail!("it holds no certificate in PEM form");
    }
    Ok(Some(authorities))
}

fn credentials(mut user: AuthInfo, cluster: &Cluster) -> anyhow::Result<AuthInfo> {
    if let Some(path) = stated(&user.token_file) {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the tokenFile {path}"))?;
        // kube reads the file again as it rotates, but sends it as it is. So one with a newline is read only once.
        user.token = if text.trim() == text {
            None
        } else {
            Some(text.trim().into())
        };
    }
    if let Some(plugin) = &mut user.exec
        && plugin.provide_cluster_info
    {
        plugin.cluster = Some(cluster.try_into()?);
    }
    Ok(user)
}

fn without_credentials(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let host = authority.rsplit('@').next().unwrap_or_default();
    let scheme = url.scheme_str().unwrap_or_default();
    format!("{scheme}://{host}{}", url.path().trim_end_matches('/'))
}

fn explain(error: kube::Error, plugin: Option<&ExecConfig>) -> anyhow::Error {
    let command = plugin
        .and_then(|plugin| stated(&plugin.command))
        .unwrap_or_default();
    match error {
        kube::Error::Auth(AuthError::AuthExecStart(cause))
            if cause.kind() == ErrorKind::NotFound =>
        {
            let hint = plugin.and_then(|plugin| stated(&plugin.install_hint));
            let hint = hint.unwrap_or("Install it, or put it on the PATH").trim();
            anyhow!("the kubeconfig logs in with `{command}`, which is not installed\n{hint}")
        }
        kube::Error::Auth(AuthError::AuthExecStart(cause)) => {
            anyhow!("the kubeconfig logs in with `{command}`, which cannot be started: {cause}")
        }
        kube::Error::ProxyProtocolUnsupported { .. } => {
            anyhow!("a proxy's URL must start with http://, https:// or socks5://")
        }
        other => match explain_refusal(&other).or_else(|| explain_login(&other)) {
            Some(words) => anyhow!(words),
            None => anyhow!(other.to_string()),
        },
    }
}
