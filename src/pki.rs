//! Makes and renews the webhook's certificate, and works out which authorities to trust meanwhile.
//!
//! [`Credentials`] are an authority and the serving certificate that it signed. [`Credentials::renewed`] replaces
//! whichever is due or damaged. While one authority replaces another, [`next_bundle`] keeps both trusted.

use crate::model::Duration;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

/// Certificates are dated back, for clocks that run behind.
const BACKDATING_SECONDS: i64 = 3_600;
const PEM_END: &str = "-----END CERTIFICATE-----";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("{0} holds no PEM data of the right kind")]
    Pem(&'static str),
    #[error("tls.crt and tls.key cannot be served: {0}")]
    Unusable(#[from] rustls::Error),
}

/// The contents of a TLS Secret or a certificate folder, in PEM. What is missing is empty.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub authority: String,
    pub authority_key: String,
    pub certificate: String,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub names: Vec<String>,
    pub lifetime: Duration,
    pub authority_lifetime: Duration,
}

impl Credentials {
    pub const FILES: [&str; 4] = ["ca.crt", "ca.key", "tls.crt", "tls.key"];

    pub fn from_files(read: impl FnMut(&str) -> String) -> Self {
        let [authority, authority_key, certificate, key] = Self::FILES.map(read);
        Self {
            authority,
            authority_key,
            certificate,
            key,
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&'static str, &String)> {
        Self::FILES.into_iter().zip([
            &self.authority,
            &self.authority_key,
            &self.certificate,
            &self.key,
        ])
    }

    pub fn certified_key(&self) -> Result<CertifiedKey, Error> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(self.certificate.as_bytes())
            .filter_map(Result::ok)
            .collect();
        if chain.is_empty() {
            return Err(Error::Pem("tls.crt"));
        }
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|_| Error::Pem("tls.key"))?;
        Ok(CertifiedKey::from_der(
            chain,
            key,
            &rustls::crypto::aws_lc_rs::default_provider(),
        )?)
    }

    /// New credentials, if these are missing, damaged, for other names or past two thirds of their life.
    pub fn renewed(&self, profile: &Profile, now: Timestamp) -> Result<Option<Self>, Error> {
        match self.usable_authority(profile, now) {
            None => Self::with_new_authority(profile, now).map(Some),
            Some(authority) if self.has_usable_certificate(&authority, profile, now) => Ok(None),
            Some(authority) => self
                .with_new_certificate(authority.expires, profile, now)
                .map(Some),
        }
    }

    fn usable_authority(&self, profile: &Profile, now: Timestamp) -> Option<Summary> {
        let authority = Summary::of(&self.authority)?;
        let key = KeyPair::from_pem(&self.authority_key).ok()?;
        if authority.is_due(now, profile.authority_lifetime)
            || authority.public_key != key.der_bytes()
        {
            return None;
        }
        Some(authority)
    }

    fn has_usable_certificate(
        &self,
        authority: &Summary,
        profile: &Profile,
        now: Timestamp,
    ) -> bool {
        let Some(certificate) = Summary::of(&self.certificate) else {
            return false;
        };
        !certificate.is_due(now, profile.lifetime)
            && certificate.issuer == authority.subject
            && certificate.names == dns_names(&profile.names)
            && self.certified_key().is_ok()
    }

    fn with_new_certificate(
        &self,
        authority_expires: Timestamp,
        profile: &Profile,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let mut params = CertificateParams::new(profile.names.clone())?;
        params
            .distinguished_name
            .push(DnType::CommonName, "keelhold");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        set_validity(
            &mut params,
            now,
            profile.lifetime.after(now).min(authority_expires),
        );
        let issuer =
            Issuer::from_ca_cert_pem(&self.authority, KeyPair::from_pem(&self.authority_key)?)?;
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.signed_by(&key, &issuer)?.pem(),
            key: key.serialize_pem(),
            ..self.clone()
        })
    }

    pub fn with_new_authority(profile: &Profile, now: Timestamp) -> Result<Self, Error> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::default();
        // Authorities share a bundle while one replaces the other, so each needs a name of its own.
        let suffix = xxhash_rust::xxh3::xxh3_64(key.der_bytes());
        params
            .distinguished_name
            .push(DnType::CommonName, format!("keelhold-ca-{suffix:016x}"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        let expires = profile
            .authority_lifetime
            .max(Duration::seconds(3))
            .after(now);
        set_validity(&mut params, now, expires);
        let bare = Self {
            authority: params.self_signed(&key)?.pem(),
            authority_key: key.serialize_pem(),
            ..Self::default()
        };
        bare.with_new_certificate(expires, profile, now)
    }
}

fn dns_names(names: &[String]) -> Vec<String> {
    names
        .iter()
        .filter(|name| name.parse::<std::net::IpAddr>().is_err())
        .cloned()
        .collect()
}

fn set_validity(params: &mut CertificateParams, now: Timestamp, expires: Timestamp) {
    let date = |seconds| {
        time::OffsetDateTime::from_unix_timestamp(seconds)
            .unwrap_or(time::OffsetDateTime::UNIX_EPOCH)
    };
    params.not_before = date(now.as_second() - BACKDATING_SECONDS);
    params.not_after = date(expires.as_second());
}

struct Summary {
    issued: Timestamp,
    expires: Timestamp,
    subject: String,
    issuer: String,
    public_key: Vec<u8>,
    names: Vec<String>,
}

impl Summary {
    /// Of the first certificate in `pem`.
    fn of(pem: &str) -> Option<Self> {
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let (_, certificate) = X509Certificate::from_der(&der).ok()?;
        let names = certificate
            .subject_alternative_name()
            .ok()?
            .into_iter()
            .flat_map(|extension| &extension.value.general_names);
        Some(Self {
            issued: Timestamp::from_second(
                certificate.validity().not_before.timestamp() + BACKDATING_SECONDS,
            )
            .ok()?,
            expires: Timestamp::from_second(certificate.validity().not_after.timestamp())
                .unwrap_or(Timestamp::MAX),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer().to_string(),
            public_key: certificate.public_key().subject_public_key.data.to_vec(),
            names: names
                .filter_map(|name| match name {
                    GeneralName::DNSName(name) => Some(name.to_string()),
                    _ => None,
                })
                .collect(),
        })
    }

    /// A shorter `lifetime` setting applies to certificates that were issued before it.
    fn is_due(&self, now: Timestamp, lifetime: Duration) -> bool {
        let life = Duration::between(self.issued, self.expires)
            .min(lifetime)
            .as_seconds();
        now >= self.expires || now >= Duration::seconds((life * 2 / 3).max(1)).after(self.issued)
    }
}

/// When the first certificate in `pem` expires.
pub fn expiry(pem: &str) -> Option<Timestamp> {
    Summary::of(pem).map(|summary| summary.expires)
}

fn certificates(bundle: &str) -> impl Iterator<Item = (CertificateDer<'static>, &str)> {
    bundle.split_inclusive(PEM_END).filter_map(|pem| {
        Some((
            CertificateDer::from_pem_slice(pem.as_bytes()).ok()?,
            pem.trim(),
        ))
    })
}

/// Whether `bundle` holds every certificate of `authority`.
pub fn trusts(bundle: &str, authority: &str) -> bool {
    certificates(authority).all(|(wanted, _)| certificates(bundle).any(|(held, _)| held == wanted))
}

/// The bundle to publish in place of `published`, if it has to change.
///
/// A new authority is added at once. Others are dropped only when `is_settled`: no replica can still need them.
pub fn next_bundle(published: &str, authority: &str, is_settled: bool) -> Option<String> {
    let is_new = !trusts(published, authority);
    let has_others = !trusts(authority, published);
    let must_change = is_new || (has_others && is_settled);
    if !must_change {
        return None;
    }
    let mut bundle: Vec<&str> = certificates(authority).map(|(_, pem)| pem).collect();
    if is_new {
        let others = certificates(published).map(|(_, pem)| pem);
        bundle.extend(others.filter(|pem| !trusts(authority, pem)));
    }
    Some(bundle.iter().map(|pem| format!("{pem}\n")).collect())
}
