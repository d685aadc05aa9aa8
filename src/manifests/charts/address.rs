//! Where a chart can be downloaded. Its parts come from a repository that is not trusted, and become helm's arguments.

use crate::manifests::quoting::{pattern, without_credentials};
use anyhow::{Result, bail, ensure};
use regex::Regex;
use std::fmt;
use std::net::IpAddr;
use std::sync::LazyLock;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// A Helm repository, or the part of an OCI reference before the chart's name.
    pub(super) repository: String,
    pub(super) name: String,
    /// A version, a range or a digest.
    pub(super) version: String,
    /// The registry speaks HTTP without TLS.
    pub is_insecure: bool,
}

impl Address {
    /// An empty version stands for the newest.
    pub fn new(repository: &str, name: &str, version: &str) -> Result<Self> {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(https?|oci)://[[:graph:]--/][[:graph:]]*$"));
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[[:alnum:]][[:word:].-]*(/[[:alnum:]][[:word:].-]*)*$"));
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(sha256:[0-9a-f]{64}|[[:word:] .,|*^~<>=!+-]+)$"));
        if !URL.is_match(repository) {
            let url = without_credentials(repository);
            bail!("`{url}` is no http, https or oci address, and no plugin is run");
        }
        ensure!(NAME.is_match(name), "`{name}` is not the name of a chart");
        let version = Some(version.trim())
            .filter(|version| !version.is_empty())
            .unwrap_or("*");
        ensure!(
            VERSION.is_match(version),
            "`{version}` is not a version or a range"
        );
        Ok(Self {
            repository: repository.trim_end_matches('/').into(),
            name: name.into(),
            version: version.into(),
            is_insecure: false,
        })
    }

    /// For a URL such as `oci://HOST/charts/NAME`, which ends in the chart's name.
    pub fn of_artifact(url: &str, version: &str) -> Result<Self> {
        let (repository, name) = url
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or((url, ""));
        Self::new(repository, name, version)
    }

    pub(super) fn is_in_registry(&self) -> bool {
        self.repository.starts_with("oci://")
    }

    pub(super) fn is_digest(&self) -> bool {
        self.version.starts_with("sha256:")
    }

    /// Whether it will always lead to the same chart.
    pub(super) fn is_pinned(&self) -> bool {
        self.is_digest() || is_exact(&self.version)
    }

    /// With its port.
    pub(super) fn host(&self) -> &str {
        let authority = self.repository.split('/').nth(2).unwrap_or_default();
        authority.rsplit('@').next().unwrap_or_default()
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        let host = self.host();
        let name = host.rsplit_once(':').map_or(host, |(name, _port)| name);
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }
}

pub(super) fn is_exact(version: &str) -> bool {
    semver::Version::parse(version.trim_start_matches('v')).is_ok()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let repository = without_credentials(&self.repository);
        write!(f, "{} {} from {repository}", self.name, self.version)
    }
}
