//! A `keelhold serve` process on loopback, and a TLS client that verifies it.

use crate::process::{Background, keelhold_path, run};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub process: Background,
    pub address: String,
    pub admin_address: String,
    pub log: Arc<Mutex<String>>,
    folder: tempfile::TempDir,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub type Connection = BufReader<rustls::StreamOwned<rustls::ClientConnection, TcpStream>>;

impl Server {
    /// Starts in a folder of its own, which holds these files.
    pub fn start(arguments: &[&str], files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        let mut command = Command::new(keelhold_path());
        command
            .env("MALLOC_ARENA_MAX", "2") // As in the chart.
            .args([
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--admin-listen",
                "127.0.0.1:0",
            ])
            .args(arguments);
        let mut process = Background(
            command
                .current_dir(&folder)
                .env_remove("KUBERNETES_SERVICE_HOST")
                .env_remove("KEELHOLD_LOG")
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut lines = BufReader::new(process.0.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let serving: Value = serde_json::from_str(
            &lines
                .find(|line| line.contains("\"serving\""))
                .expect("the server did not start"),
        )
        .unwrap();
        let log = Arc::<Mutex<String>>::default();
        let shared = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        let [address, admin_address] =
            ["listen", "admin"].map(|key| serving[key].as_str().unwrap().to_string());
        Self {
            process,
            address,
            admin_address,
            log,
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Sends SIGTERM, as the kubelet does to end a pod.
    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.process.0.id());
        run(Command::new("/bin/sh").args(["-c", &kill]), b"").succeeds();
    }

    /// A connection that trusts only the `ca.crt` that is in the server's folder now.
    pub fn connect(&self) -> Connection {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(self.path("certs/ca.crt")).unwrap())
            .unwrap();
        let builder = rustls::ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ));
        let config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let tls = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap())
            .unwrap();
        BufReader::new(rustls::StreamOwned::new(
            tls,
            TcpStream::connect(&self.address).unwrap(),
        ))
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        exchange(&mut self.connect(), &format!("POST {path}"), body.as_ref()).unwrap()
    }

    /// The `response` of the AdmissionReview that comes back.
    pub fn review(&self, path: &str, review: impl ToString) -> Value {
        let reply = self.post(path, review.to_string());
        assert_eq!(reply.status, 200, "{}", reply.body);
        let answer: Value = serde_json::from_str(&reply.body).unwrap();
        assert!(
            answer["apiVersion"] == "admission.k8s.io/v1" && answer["kind"] == "AdmissionReview",
            "{answer}"
        );
        answer["response"].clone()
    }

    pub fn admin(&self, path: &str) -> Reply {
        exchange(
            &mut BufReader::new(TcpStream::connect(&self.admin_address).unwrap()),
            &format!("GET {path}"),
            b"",
        )
        .unwrap()
    }
}

pub fn exchange(
    stream: &mut BufReader<impl Read + Write>,
    request: &str,
    body: &[u8],
) -> std::io::Result<Reply> {
    let head = format!(
        "{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream
        .get_mut()
        .write_all(&[head.as_bytes(), body].concat())?;
    read_reply(stream)
}

pub fn read_reply(stream: &mut impl BufRead) -> std::io::Result<Reply> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut body = vec![
        0;
        head.lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
            .unwrap_or(0)
    ];
    stream.read_exact(&mut body)?;
    Ok(Reply {
        status: head[9..12].parse().unwrap(),
        head,
        body: String::from_utf8(body).unwrap(),
    })
}
