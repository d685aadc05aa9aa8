//! Certificates and policies from local files. They are polled, which also sees a mounted volume's swapped link.

use crate::cli::options::PolicyOptions;
use crate::manifests::files::Input;
use crate::manifests::opening;
use crate::model::Duration;
use crate::pki::{self, Credentials};
use crate::policy::PolicySet;
use crate::runtime::State;
use crate::webhook::ServingCertificate;
use anyhow::Context;
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Calls `changed` with each new value, once two readings in a row agree: an editor's half-written file is not an edit.
fn poll<T: PartialEq + Send + 'static>(
    read: impl Fn() -> T + Send + 'static,
    changed: impl Fn(&T) + Send + 'static,
) {
    let mut current = read();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(1));
            let next = read();
            if next != current {
                std::thread::sleep(std::time::Duration::from_millis(100));
                if read() == next {
                    changed(&next);
                    current = next;
                }
            }
        }
    });
}

pub fn follow_policies(options: PolicyOptions, state: Arc<State>) {
    // A pipe gives its policies only once, so a second reading would lose them.
    if options.paths.is_empty() || options.paths.iter().any(|path| opening::is_stream(path)) {
        return;
    }
    let runtime = tokio::runtime::Handle::current();
    let reload = move |files: &Result<Vec<_>, _>| match files
        .clone()
        .and_then(|files| PolicySet::load(&files, &state.options.packs))
    {
        Ok(policies) => runtime.block_on(state.put_policies_in_force(policies)),
        Err(errors) => state.report_broken_policies(&errors),
    };
    poll(move || options.read(), reload);
}

pub fn serve_folder(
    folder: PathBuf,
    address: IpAddr,
    certificate: Arc<ServingCertificate>,
    state: Arc<State>,
) -> anyhow::Result<()> {
    if !folder.join("tls.crt").exists() && !folder.join("tls.key").exists() {
        generate(&folder, address)
            .with_context(|| format!("cannot write a certificate to {}", folder.display()))?;
    }
    let context = format!("cannot serve the certificate in {}", folder.display());
    let read = move || {
        Credentials::from_files(|name| {
            let bytes = Input::read(folder.join(name)).bytes.unwrap_or_default();
            String::from_utf8(bytes).unwrap_or_default()
        })
    };
    certificate
        .install(&read(), &state.metrics)
        .context(context)?;
    poll(read, move |credentials| {
        if let Err(error) = certificate.install(credentials, &state.metrics) {
            tracing::warn!(%error, "the new certificate cannot be served; the last good one stays");
        }
    });
    Ok(())
}

/// The authority's key is thrown away, so trusting `ca.crt` trusts this one certificate.
fn generate(folder: &Path, address: IpAddr) -> anyhow::Result<()> {
    anyhow::ensure!(
        !folder.join("ca.crt").exists(),
        "it has a ca.crt but no tls.crt and tls.key; add those, or remove it"
    );
    let mut names = vec!["localhost".to_string(), "127.0.0.1".into(), "::1".into()];
    if !address.is_unspecified() && !names.contains(&address.to_string()) {
        names.push(address.to_string());
    }
    let lifetime = Duration::minutes(825 * 24 * 60);
    let profile = pki::Profile {
        names,
        lifetime,
        authority_lifetime: lifetime,
    };
    let made = Credentials::with_new_authority(&profile, jiff::Timestamp::now())?;
    std::fs::create_dir_all(folder)?;
    for (name, pem) in made.files().filter(|(name, _)| *name != "ca.key") {
        let mode = if name == "tls.key" { 0o600 } else { 0o644 };
        std::fs::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(folder.join(name))?
            .write_all(pem.as_bytes())?;
    }
    Ok(())
}
