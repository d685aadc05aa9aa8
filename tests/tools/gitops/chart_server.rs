//! A Helm repository, which is also an OCI registry under `charts/`, on loopback and without TLS.

use crate::folder::Folder;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct ChartServer {
    /// With its port.
    pub host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Vec<u8>>,
    index: HashMap<String, Vec<Value>>,
    requests: Vec<String>,
    /// The connections that get no answer, once it is silent.
    unanswered: Option<Vec<TcpStream>>,
    /// The value of `Authorization` that it asks for.
    login: Option<String>,
}

fn digest_of(bytes: &[u8]) -> String {
    let hash = digest(&SHA256, bytes);
    hash.as_ref()
        .iter()
        .fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

impl ChartServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(connection, &state));
            }
        });
        Self { host, state }
    }

    /// Returns the digest of its manifest.
    pub fn publish(&self, name: &str, version: &str, files: &[(&str, String)]) -> String {
        let folder = Folder::with(&[]);
        for (file, text) in files {
            folder.write(&format!("{name}/{file}"), text);
        }
        folder.run(&format!("tar czf chart.tgz {name}")).succeeds();
        let archive = std::fs::read(folder.path("chart.tgz")).unwrap();
        let mut state = self.state.lock().unwrap();
        let file = format!("{name}-{version}.tgz");
        let entry = json!({"apiVersion": "v2", "name": name, "version": version, "urls": [file]});
        state
            .index
            .entry(name.into())
            .or_default()
            .push(entry.clone());
        let tags: Vec<_> = state.index[name]
            .iter()
            .map(|entry| &entry["version"])
            .collect();
        let tags = json!({"name": name, "tags": tags}).to_string();
        let index = json!({"apiVersion": "v1", "entries": state.index}).to_string();
        let registry = format!("/v2/charts/{name}");
        let mut blob = |media_type: &str, bytes: &[u8]| {
            state.files.insert(
                format!("{registry}/blobs/{}", digest_of(bytes)),
                bytes.into(),
            );
            json!({"mediaType": format!("application/vnd.cncf.helm.{media_type}"), "digest": digest_of(bytes), "size": bytes.len()})
        };
        let config = blob("config.v1+json", entry.to_string().as_bytes());
        let layer = blob("chart.content.v1.tar+gzip", &archive);
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
                .to_string();
        let manifest_digest = digest_of(manifest.as_bytes());
        state.files.extend([
            (format!("/{file}"), archive),
            ("/index.yaml".into(), index.into()),
            (format!("{registry}/tags/list"), tags.into()),
            (
                format!("{registry}/manifests/{version}"),
                manifest.clone().into(),
            ),
            (
                format!("{registry}/manifests/{manifest_digest}"),
                manifest.into(),
            ),
        ]);
        manifest_digest
    }

    /// The paths that were asked for since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// From now on it takes requests, and answers none.
    pub fn fall_silent(&self) {
        self.state.lock().unwrap().unanswered = Some(Vec::new());
    }

    pub fn require_login(&self, authorization: &str) {
        self.state.lock().unwrap().login = Some(authorization.into());
    }
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(connection.try_clone()?);
    if !reader
        .fill_buf()?
        .first()
        .is_some_and(u8::is_ascii_uppercase)
    {
        // The start of a TLS handshake.
        return connection.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let head: Vec<String> = reader
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head[0].split([' ', '?']).nth(1).unwrap_or_default();
    let mut state = state.lock().unwrap();
    state.requests.push(path.into());
    if let Some(unanswered) = &mut state.unanswered {
        unanswered.push(connection);
        return Ok(());
    }
    let is_let_in = state
        .login
        .as_ref()
        .is_none_or(|login| head.contains(&format!("Authorization: {login}")));
    let (status, body) = match state.files.get(path) {
        _ if !is_let_in => ("401 Unauthorized", &[][..]),
        Some(body) => ("200 OK", &body[..]),
        None => ("404 Not Found", &[][..]),
    };
    let content_type = if path.contains("/manifests/") {
        MANIFEST
    } else {
        "application/octet-stream"
    };
    let (length, digest) = (body.len(), digest_of(body));
    write!(
        connection,
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\
         Docker-Content-Digest: {digest}\r\nConnection: close\r\n\r\n"
    )?;
    connection.write_all(if head[0].starts_with("HEAD") {
        &[]
    } else {
        body
    })
}
