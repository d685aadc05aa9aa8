//! Authenticates the API server by its client certificate.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme,
};
use std::path::Path;
use std::sync::Arc;

/// Accepts the callers whose certificate one of some CAs has signed.
#[derive(Debug)]
pub struct TrustedClients {
    signed_by_ca: Arc<dyn ClientCertVerifier>,
    /// A cluster's CA signs for every kubelet too, so the common name matters. Empty accepts any.
    names: Vec<String>,
}

impl TrustedClients {
    pub fn load(ca_file: &Path, names: &[String]) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(ca_file)? {
            roots.add(certificate?)?;
        }
        anyhow::ensure!(!roots.is_empty(), "it holds no certificate in PEM");
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
        Ok(Self {
            signed_by_ca: verifier.build()?,
            names: names.to_vec(),
        })
    }
}

fn common_name(certificate: &CertificateDer) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let name = certificate.subject().iter_common_name().next()?;
    Some(name.as_str().ok()?.into())
}

impl ClientCertVerifier for TrustedClients {
    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        let verified = self
            .signed_by_ca
            .verify_client_cert(certificate, intermediates, now)?;
        let name = common_name(certificate).unwrap_or_default();
        if !self.names.is_empty() && !self.names.contains(&name) {
            return Err(CertificateError::ApplicationVerificationFailure.into());
        }
        Ok(verified)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.signed_by_ca.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed_by_ca
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed_by_ca
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed_by_ca.supported_verify_schemes()
    }
}
