//! Certificates of a test's own making.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// `ca.crt`, and `tls.crt` and `tls.key` for a host.
    pub fn files_for(&self, host: &str) -> [(&'static str, String); 3] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([host.into()])
            .unwrap()
            .signed_by(&key, &self.0)
            .unwrap();
        [
            ("ca.crt", self.0.pem()),
            ("tls.crt", certificate.pem()),
            ("tls.key", key.serialize_pem()),
        ]
    }
}
