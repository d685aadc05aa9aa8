//! Says in plain words why rustls refused a certificate. It is stricter than the Go library in kubectl.

use rustls::CertificateError;
use std::error::Error;

/// `None` if no refusal of a certificate lies behind the error.
pub fn explain_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    let rustls::Error::InvalidCertificate(fault) = find_tls_error(error)? else {
        return None;
    };
    Some(match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "the server's certificate was not issued by an authority that the kubeconfig trusts"
                .into()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!(
                "the server's certificate is for another name ({fault}); tls-server-name in the kubeconfig chooses the name"
            )
        }
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYet
        | CertificateError::NotValidYetContext { .. } => {
            format!("the server's certificate is not valid at this time ({fault})")
        }
        _ => format!(
            "kubectl may accept this connection's certificates, but Keelhold's TLS library does not ({fault}). It needs \
            X.509 version 3, and a server certificate that is not marked as an authority. Reissue the certificate, or \
            connect through `kubectl proxy`"
        ),
    })
}

fn find_tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    // An I/O error's `source` skips the error that it wraps.
    match error.downcast_ref().and_then(std::io::Error::get_ref) {
        Some(wrapped) => find_tls_error(wrapped),
        None => find_tls_error(error.source()?),
    }
}
