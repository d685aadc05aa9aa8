//! A mock of ONTAP's `GET /api/svm/svms`, for the cluster suite: `mock-ontap ADDRESS FOLDER`.
//!
//! The folder holds `tls.crt`, `tls.key`, the `ca.crt` of client certificates, and `svms.json`, which is read at
//! each request. Each page has one record. The login is a client certificate, or admin:s3cret.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, address, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: mock-ontap ADDRESS FOLDER".into());
    };
    let (folder, provider) = (
        Path::new(folder),
        Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
    );
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(folder.join("ca.crt"))?)?;
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
        .allow_unauthenticated()
        .build()?;
    let builder = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients);
    let config = Arc::new(builder.with_single_cert(
        vec![CertificateDer::from_pem_file(folder.join("tls.crt"))?],
        PrivateKeyDer::from_pem_file(folder.join("tls.key"))?,
    )?);
    for stream in TcpListener::bind(address)?.incoming() {
        if let Err(error) = answer(stream?, config.clone(), folder) {
            eprintln!("{error}");
        }
    }
    Ok(())
}

fn answer(
    stream: TcpStream,
    config: Arc<rustls::ServerConfig>,
    folder: &Path,
) -> Result<(), Box<dyn Error>> {
    let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config)?, stream);
    let head: Vec<String> = BufReader::new(&mut stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head
        .first()
        .and_then(|line| line.split(' ').nth(1))
        .ok_or("no request")?;
    let is_logged_in = stream.conn.peer_certificates().is_some()
        || head
            .iter()
            .any(|line| line.ends_with("Basic YWRtaW46czNjcmV0"));
    let svms: Vec<Value> = serde_json::from_slice(&std::fs::read(folder.join("svms.json"))?)?;
    let index = path
        .split_once("start.index=")
        .map_or(Ok(0), |(_, index)| index.parse::<usize>())?;
    let mut page = json!({"records": svms.get(index..=index), "num_records": 1, "_links": {"self": {"href": path}}});
    if index + 1 < svms.len() {
        page["_links"]["next"] =
            json!({"href": format!("/api/svm/svms?start.index={}", index + 1)});
    }
    let (status, body) = match path.starts_with("/api/svm/svms") {
        _ if !is_logged_in => ("401 Unauthorized", String::new()),
        true => ("200 OK", page.to_string()),
        false => ("404 Not Found", String::new()),
    };
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Type: application/hal+json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )?;
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}
