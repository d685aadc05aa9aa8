//! The certificate that the webhook serves, which can be swapped while it runs.

use super::TrustedClients;
use crate::pki::{self, Credentials};
use crate::runtime::Metrics;
use arc_swap::ArcSwapOption;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct ServingCertificate(ArcSwapOption<CertifiedKey>);

impl ServingCertificate {
    /// Serves these credentials from the next handshake on. Unusable ones leave the last good pair in place.
    pub fn install(&self, credentials: &Credentials, metrics: &Metrics) -> Result<(), pki::Error> {
        self.0.store(Some(Arc::new(credentials.certified_key()?)));
        for (name, pem) in [
            ("leaf", &credentials.certificate),
            ("ca", &credentials.authority),
        ] {
            if let Some(expiry) = pki::expiry(pem) {
                metrics
                    .certificate_expiry
                    .get_or_create(&[("certificate", name)])
                    .set(expiry.as_second());
            }
        }
        tracing::info!(
            expires = pki::expiry(&credentials.certificate).map(tracing::field::display),
            "certificate loaded"
        );
        Ok(())
    }

    /// Without `clients`, anyone may call.
    pub fn acceptor(
        self: Arc<Self>,
        clients: Option<TrustedClients>,
    ) -> Result<tokio_rustls::TlsAcceptor, rustls::Error> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = match clients {
            Some(clients) => builder.with_client_cert_verifier(Arc::new(clients)),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(self);
        // The API server speaks only HTTP/1.1 to a Service.
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}
