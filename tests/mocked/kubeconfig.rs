//! Reaching a cluster as kubectl does. Every server and proxy here is the test's own, on loopback.

use crate::folder::Folder;
use crate::mock_api::MockApi;
use crate::objects::deployment;
use crate::process::{Outcome, assert_has, keelhold_path, run};
use crate::replica::available;
use keelhold::internals::cluster::is_direct;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

fn kubeconfig(cluster: Value, user: Value) -> Folder {
    let config = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}],
        "users": [{"name": "test", "user": user}],
    });
    Folder::with(&[("config", &config.to_string())])
}

fn keelhold(folder: &Folder, arguments: &str, environment: &[(&str, &str)]) -> Outcome {
    let mut command = folder.command(keelhold_path());
    for variable in PROXY_VARIABLES {
        command
            .env_remove(variable)
            .env_remove(variable.to_lowercase());
    }
    command
        .env("KUBECONFIG", "config")
        .envs(environment.iter().copied());
    run(command.args(arguments.split(' ')), b"")
}

/// Listens on loopback, and returns the address.
fn serve(handle: impl Fn(TcpStream) + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || handle(stream));
        }
    });
    address
}

fn read_head(stream: &TcpStream) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// A proxy that takes every tunnel to the mock, and the requests that it got.
fn proxy_to(mock: &MockApi) -> (String, mpsc::Receiver<String>) {
    let (sender, requests) = mpsc::channel();
    let target = mock.address.trim_start_matches("http://").to_string();
    let address = serve(move |client| {
        sender.send(read_head(&client)).ok();
        let server = TcpStream::connect(&target).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &server, &mut &client).ok());
            std::io::copy(&mut &client, &mut &server).ok();
            server.shutdown(std::net::Shutdown::Both).ok();
        });
    });
    (address, requests)
}

/// The head of the first request that a user's credentials make.
fn request_of(user: Value, files: &[(&str, &str)]) -> String {
    let (sender, requests) = mpsc::channel();
    let address = serve(move |mut stream| {
        sender.send(read_head(&stream)).ok();
        stream
            .write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n")
            .ok();
    });
    let folder = kubeconfig(json!({"server": format!("http://{address}")}), user);
    for (name, text) in files {
        folder.write(name, text);
    }
    let outcome = keelhold(&folder, "audit", &[]).exits_with(2);
    requests.try_recv().expect(&outcome.stderr)
}

#[test]
fn a_missing_file_in_kubeconfig_is_skipped_and_the_rest_are_merged() {
    let mock = MockApi::start();
    let folder = kubeconfig(json!({"server": mock.address}), json!({}));
    folder.write("blank", "current-context: \"\"\nclusters: null\n");
    folder.write("empty", "");
    let audit = keelhold(
        &folder,
        "audit",
        &[("KUBECONFIG", "gone::empty:blank:config")],
    );
    assert_has(&audit.succeeds(), &["in namespace team"]);
}

#[test]
fn a_fault_in_the_kubeconfig_is_named_without_its_secrets() {
    for (text, cause) in [
        (
            "users: [{name: a, user: {token: s3cret}}\n",
            "cannot read the kubeconfig config",
        ),
        (
            "users: [{name: a, user: {s3cret: 1, s3cret: 2}}]",
            "at line 1 column 37",
        ),
        ("", "no current context"),
        ("current-context: prod", "no context named `prod`"),
        (
            "{current-context: a, contexts: [{name: a, context: {cluster: b}}]}",
            "no cluster named `b`",
        ),
    ] {
        let error = keelhold(&Folder::with(&[("config", text)]), "audit", &[])
            .exits_with(2)
            .stderr;
        assert!(
            error.contains(cause) && !error.contains("s3cret"),
            "{error}"
        );
    }
}

#[test]
fn a_login_that_cannot_be_read_is_not_quoted() {
    let plugin = |script: &str| {
        let version = "client.authentication.k8s.io/v1";
        json!({"exec": {"apiVersion": version, "interactiveMode": "Never", "command": "sh", "args": ["-c", script]}})
    };
    let expired =
        json!({"status": {"token": "old", "expirationTimestamp": "2020-01-01T00:00:00Z"}});
    let at_renewal =
        format!("if [ -e used ]; then echo s3cret; else touch used; echo '{expired}'; fi");
    let mock = MockApi::start();
    let tls = mock.address.replace("http:", "https:");
    for (server, user, cause) in [
        (
            &mock.address,
            plugin("echo s3cret"),
            "not an ExecCredential",
        ),
        (&mock.address, plugin(&at_renewal), "not an ExecCredential"),
        (
            &tls,
            json!({"client-key": "key", "client-certificate": "key"}),
            "not in PEM form",
        ),
    ] {
        let folder = kubeconfig(json!({"server": server}), user);
        folder.write("key", "-----BEGIN PRIVATE KEY----- s3cret -----END\n");
        let error = keelhold(&folder, "audit", &[]).exits_with(2).stderr;
        // The PEM reader quotes a line as a list of its bytes.
        assert!(
            error.contains(cause) && !error.contains("s3cret") && !error.contains("45, 45"),
            "{error}"
        );
    }
}

#[test]
fn restart_names_the_cluster_before_anything_else() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("app")));
    let folder = kubeconfig(json!({"server": mock.address}), json!({}));
    let outcome = keelhold(&folder, "restart --dry-run", &[]).exits_with(0);
    let expected = format!("Cluster: context test ({}), namespace team", mock.address);
    assert_eq!(outcome.stderr.lines().next(), Some(expected.as_str()));
}

#[test]
fn the_kubeconfigs_proxy_is_used_whatever_no_proxy_says() {
    let mock = MockApi::start();
    let (proxy, requests) = proxy_to(&mock);
    let cluster = json!({"server": mock.address, "proxy-url": format!("http://{proxy}")});
    keelhold(
        &kubeconfig(cluster, json!({})),
        "audit",
        &[("NO_PROXY", "*")],
    )
    .succeeds();
    assert_has(&requests.try_recv().unwrap(), &["CONNECT 127.0.0.1:"]);
}

#[test]
fn the_environments_proxy_is_used_for_all_but_loopback_and_no_proxy() {
    let mock = MockApi::start();
    let (proxy, requests) = proxy_to(&mock);
    let environment = [
        ("HTTPS_PROXY", proxy.as_str()),
        ("http_proxy", &proxy),
        ("NO_PROXY", "*.corp,, ::1,"),
    ];
    let audit = |server: &str| {
        keelhold(
            &kubeconfig(json!({"server": server}), json!({})),
            "audit",
            &environment,
        )
    };
    audit(&mock.address).succeeds();
    assert!(requests.try_recv().is_err());
    // Only the proxy is told this name.
    audit("http://cluster.invalid:8080").succeeds();
    assert_has(
        &requests.try_recv().unwrap(),
        &["CONNECT cluster.invalid:8080"],
    );
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    for text in ["abc", "abc\n", "abc\r\n"] {
        let head = request_of(json!({"tokenFile": "token"}), &[("token", text)]);
        assert!(
            head.lines().any(|line| line == "authorization: Bearer abc"),
            "{head}"
        );
    }
}

#[test]
fn an_oidc_token_is_sent() {
    use base64::Engine;
    let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 99999999999}"#);
    let token = format!("e30.{claims}.c2ln");
    let user = json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}});
    assert_has(&request_of(user, &[]), &[&format!("Bearer {token}")]);
}

#[test]
fn a_missing_login_plugin_is_named_with_its_hint() {
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cloud-login", "installHint": "Ask for\nthe SDK"});
    let folder = kubeconfig(
        json!({"server": MockApi::start().address}),
        json!({"exec": plugin}),
    );
    assert_has(
        &keelhold(&folder, "audit", &[]).exits_with(2).stderr,
        &[
            "`cloud-login`, which is not installed",
            "Ask for",
            "the SDK",
        ],
    );
}

#[test]
fn a_certificate_that_only_kubectl_takes_is_explained() {
    // As `openssl req -x509` makes one: the server's certificate is its own authority.
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            key.serialize_der().try_into().unwrap(),
        );
    let config = Arc::new(config.unwrap());
    let address = serve(move |mut stream| {
        let mut connection = rustls::ServerConnection::new(config.clone()).unwrap();
        connection.complete_io(&mut stream).ok();
    });
    let cluster =
        json!({"server": format!("https://{address}"), "certificate-authority": "ca.crt"});
    let folder = kubeconfig(cluster, json!({}));
    folder.write("ca.crt", &certificate.pem());
    assert_has(
        &keelhold(&folder, "audit", &[]).exits_with(2).stderr,
        &[&address, "kubectl may accept", "not marked as an authority"],
    );
}

#[test]
fn no_proxy_is_read_as_go_reads_it() {
    for (host, no_proxy, expected) in [
        ("api.example.com", "example.com", true),
        ("api.example.com", "a,, *.Example.com ,", true),
        ("api.example.com", "api.example.com:6443", true),
        ("api.example.com", "api.example.com:443", false),
        ("api.example.com", "a,*", true),
        ("api.example.com", "ample.com,", false),
        ("example.com", ".example.com", false),
        ("192.0.2.7", "192.0.2.0/24", true),
        ("192.0.2.7", "192.0.2.128/25,2.7", false),
        ("2001:db8::1", "[2001:db8::1]:6443", true),
        ("2001:db8::1", "2001:db8::/32", true),
        ("127.0.0.1", "", true),
    ] {
        assert_eq!(
            is_direct(host, 6443, no_proxy),
            expected,
            "{host} {no_proxy}"
        );
    }
}
