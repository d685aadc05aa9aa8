//! Whom a probe trusts, and the client certificate that it shows. kube's client has both settings.

use super::login::Login;
use crate::policy::Probe;
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::ConfigExt;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use std::sync::LazyLock;

/// Reading these takes milliseconds, so it is done once.
static SYSTEM_ROOTS: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| usable(rustls_native_certs::load_native_certs().certs));

/// kube would refuse a whole bundle for one faulty certificate.
fn usable(roots: impl IntoIterator<Item = CertificateDer<'static>>) -> Vec<Vec<u8>> {
    let is_usable = |root: &CertificateDer| RootCertStore::empty().add(root.clone()).is_ok();
    roots
        .into_iter()
        .filter(is_usable)
        .map(|root| root.to_vec())
        .collect()
}

/// `None` if the client certificate cannot be used.
pub fn config(probe: &Probe, login: &Login) -> Option<ClientConfig> {
    let mut config = kube::Config::new(Default::default());
    config.accept_invalid_certs = probe.insecure_skip_verify;
    config.root_cert = Some(match &probe.ca_bundle {
        Some(pem) => usable(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten()),
        None => SYSTEM_ROOTS.clone(),
    });
    if let Login::Certificate { certificate, key } = login {
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    config.rustls_client_config().ok()
}
