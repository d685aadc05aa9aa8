//! Chooses the proxy for an API server by the rules of Go's HTTP client, which are kubectl's.

use anyhow::Context;
use hyper::Uri;
use ipnet::IpNet;
use std::net::IpAddr;

/// `stated` is the kubeconfig's `proxy-url`, to which `NO_PROXY` does not apply.
pub fn proxy_for(server: &Uri, stated: Option<&str>) -> anyhow::Result<Option<Uri>> {
    let Some(proxy) = stated
        .map(String::from)
        .or_else(|| from_environment(server))
    else {
        return Ok(None);
    };
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    // The URL may hold a password, so the error does not show it.
    let url = format!("{scheme}{proxy}").parse();
    url.map(Some)
        .context("the proxy in the kubeconfig or the environment is not a URL")
}

fn from_environment(server: &Uri) -> Option<String> {
    let is_plain = server.scheme_str() == Some("http");
    let host = server.host()?.trim_matches(['[', ']']).to_ascii_lowercase();
    let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    if is_direct(&host, port, &variable("NO_PROXY").unwrap_or_default()) {
        return None;
    }
    variable(if is_plain {
        "HTTP_PROXY"
    } else {
        "HTTPS_PROXY"
    })
}

fn variable(name: &str) -> Option<String> {
    let spellings = [name.to_string(), name.to_lowercase()].into_iter();
    let mut values = spellings.filter_map(|name| std::env::var(name).ok());
    values.find(|value| !value.is_empty())
}

pub fn is_direct(host: &str, port: u16, no_proxy: &str) -> bool {
    let is_loopback = host
        .parse()
        .is_ok_and(|address: IpAddr| address.is_loopback());
    let no_proxy = no_proxy.to_ascii_lowercase();
    let mut entries = no_proxy.split(',').map(str::trim);
    host == "localhost" || is_loopback || entries.any(|entry| covers(entry, host, port))
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return host
            .parse()
            .is_ok_and(|host: IpAddr| network.contains(&host));
    }
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    let name = match entry.rsplit_once(':') {
        Some((name, only_port)) if !is_bare_address && only_port.parse() == Ok(port) => name,
        _ => entry,
    };
    if let Ok(address) = host.parse::<IpAddr>() {
        return name.trim_matches(['[', ']']).parse() == Ok(address);
    }
    // `.example.com` and `*.example.com` cover only what is below it, and `example.com` itself too.
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}
