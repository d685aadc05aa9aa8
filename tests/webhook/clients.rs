//! Callers without the client certificate that `--client-ca-file` asks for.

use crate::EXAMPLE;
use crate::authority::Authority;
use crate::process::*;
use crate::server::{Server, exchange};
use std::process::Command;

#[test]
fn a_caller_without_a_certificate_gets_no_answer_but_the_admin_port_stays_open() {
    let [(_, ca), ..] = Authority::new("clients").files_for("localhost");
    let server = Server::start(&["--client-ca-file=clients.crt"], &[("clients.crt", &ca)]);
    let reply = exchange(&mut server.connect(), "POST /validate", EXAMPLE.as_bytes());
    assert!(reply.is_err());
    assert_eq!(server.admin("/readyz").status, 200);
}

#[test]
fn a_client_ca_that_cannot_be_used_stops_the_start_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("text"), "hello").unwrap();
    for (file, why) in [("text", "no certificate"), ("missing", "No such file")] {
        let mut serve = Command::new(keelhold_path());
        serve.args(["serve", "--client-ca-file", file]);
        let outcome = run(serve.current_dir(&folder), b"");
        assert!(!outcome.is_ok());
        assert_has(&outcome.stderr, &["cannot use the client CA in", file, why]);
    }
}
