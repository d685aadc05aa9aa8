//! The `Probe` and `Follow` kinds.

use super::fault::Faults;
use crate::expr::Expression;
use crate::model::{Duration, Glob, ResourceType};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_BYTES: usize = 4 << 20;

/// An HTTP(S) endpoint that answers JSON. It is polled in the background; a stale or failed reading is unknown.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Probe {
    /// Poll once for each object of this type, which expressions read as `object`.
    pub for_each: Option<ResourceType>,
    /// Poll only the objects for which this is true.
    pub when: Option<Expression>,
    /// The address, if it is fixed.
    pub url: Option<String>,
    /// The address, if it depends on `object`.
    pub url_expression: Option<Expression>,
    /// The only hosts that are called, as `HOST` or `HOST:PORT`.
    pub allowed_hosts: Vec<Glob>,
    /// Default: 30s. A reading is stale after three intervals.
    pub interval: Option<Duration>,
    /// For a whole reading, with all of its pages. Default: 5s.
    pub timeout: Option<Duration>,
    /// For a whole reading. Default: 262144; at most 4194304.
    pub max_bytes: Option<usize>,
    /// Statuses from 400 to 599 whose body is a reply too, such as the 503 of an unhealthy server.
    #[serde(default)]
    pub accept_statuses: Vec<u16>,
    /// PEM certificates to trust in place of the system's.
    pub ca_bundle: Option<String>,
    /// Do not verify the server's certificate.
    #[serde(default)]
    pub insecure_skip_verify: bool,
    /// A login, from a Secret in the object's own namespace.
    pub credentials: Option<Credentials>,
    /// How a reply continues on further pages.
    pub paging: Option<Paging>,
}

/// A client certificate is used if the Secret has one, else a token, else a user name and password.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Credentials {
    /// Gives the Secret's name.
    pub secret_name: Expression,
    /// Default: username.
    pub username_key: Option<String>,
    /// Default: password.
    pub password_key: Option<String>,
    /// Default: token.
    pub token_key: Option<String>,
    /// Default: tls.crt. The value is PEM, or PEM in base64.
    pub certificate_key: Option<String>,
    /// Gives the client certificate, where the object holds it and the Secret holds only its key.
    pub certificate: Option<Expression>,
    /// Default: tls.key. The value is PEM, or PEM in base64.
    pub private_key_key: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The top-level key of the list that the pages add to.
    pub items: String,
    /// A dotted path to the next page's address.
    pub next: String,
}

/// Keeps a field of a custom resource equal to what a probe reports.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// A `Probe` with `forEach`. Its objects are the ones that are patched.
    pub probe: String,
    /// A dotted path under `spec`. An object that does not set the field is left alone.
    pub field: String,
    /// From `object` and the probe's `reply`, the list of values that fit. The field is patched if there is exactly one.
    pub candidates: Expression,
}

impl Probe {
    pub fn interval(&self) -> Duration {
        self.interval
            .unwrap_or(Duration::seconds(30))
            .max(Duration::seconds(1))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
            .unwrap_or(Duration::seconds(5))
            .max(Duration::seconds(1))
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes.unwrap_or(256 << 10)
    }

    pub(super) fn check(&self, faults: &mut Faults) {
        let variables = self.for_each.as_ref().map(|_| "object");
        let credentials = self.credentials.as_ref();
        let secret_name = credentials.map(|login| &login.secret_name);
        let certificate = credentials.and_then(|login| login.certificate.as_ref());
        for (path, expression) in [
            ("when", self.when.as_ref()),
            ("urlExpression", self.url_expression.as_ref()),
            ("credentials.secretName", secret_name),
            ("credentials.certificate", certificate),
        ] {
            faults.check_variables(path, expression, variables.as_slice());
        }
        if self.url.is_some() == self.url_expression.is_some() {
            faults.add("url", "give either url or urlExpression");
        }
        if self.allowed_hosts.is_empty() {
            faults.add("allowedHosts", "list at least one host");
        }
        if !self
            .accept_statuses
            .iter()
            .all(|status| (400..600).contains(status))
        {
            let message =
                "list statuses from 400 to 599; success is always accepted, and a redirect never";
            faults.add("acceptStatuses", message);
        }
        if self.max_bytes() > MOST_BYTES {
            faults.add("maxBytes", format!("maxBytes is at most {MOST_BYTES}"));
        }
        if self.credentials.is_some() && self.for_each.is_none() {
            let message =
                "credentials need forEach: the Secret is read from the object's namespace";
            faults.add("credentials", message);
        }
    }
}

impl Follow {
    pub(super) fn check(&self, faults: &mut Faults) {
        faults.check_variables("candidates", Some(&self.candidates), &["object", "reply"]);
        if !self.field.starts_with("spec.") {
            faults.add("field", "the field must be under spec");
        }
    }
}
