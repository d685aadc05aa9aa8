//! Words for a login that fails. The libraries' own words quote keys and tokens.

use kube::client::AuthError;
use rustls::pki_types::pem;
use std::error::Error;

pub(super) fn explain_login(error: &(dyn Error + 'static)) -> Option<String> {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.find_map(|cause| match cause.downcast_ref() {
        Some(error) => explain_plugin(error),
        None => cause
            .downcast_ref::<pem::Error>()
            .map(|_| "a certificate or a key is not in PEM form".into()),
    })
}

fn explain_plugin(error: &AuthError) -> Option<String> {
    match error {
        AuthError::AuthExecRun { cmd, out } => Some(format!(
            "the kubeconfig logs in with `{cmd}`, which failed with {}\n{}",
            out.status,
            String::from_utf8_lossy(&out.stderr).trim()
        )),
        AuthError::AuthExecParse(_) => {
            Some("what the kubeconfig's login plugin printed is not an ExecCredential".into())
        }
        _ => None,
    }
}
