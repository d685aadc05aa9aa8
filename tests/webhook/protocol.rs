use crate::authority::Authority;
use crate::objects::*;
use crate::process::*;
use crate::server::*;
use crate::{EXAMPLE, creation};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

#[test]
fn the_readme_shows_the_denial_that_comes_back() {
    let server = Server::start(&[], &[]);
    let response = server.review("/validate?timeout=5s", EXAMPLE);
    assert_eq!(
        (
            &response["uid"],
            &response["allowed"],
            &response["status"]["code"]
        ),
        (&json!("example"), &json!(false), &json!(403))
    );
    let readme = include_str!("../../README.md")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_has(&readme, &[response["status"]["message"].as_str().unwrap()]);
    assert_eq!(
        metric(
            &server.admin("/metrics").body,
            "keelhold_admission_requests_total",
            &["denied", "validate"]
        ),
        1.0
    );
    assert_eq!(
        (
            server.admin("/healthz").status,
            server.admin("/readyz").status
        ),
        (200, 200)
    );
}

#[test]
fn the_modes_differ_only_in_what_they_do() {
    for (mode, allowed, warnings, patches) in [
        ("enforce", false, 0, true),
        ("warn", true, 1, false),
        ("audit", true, 0, false),
    ] {
        let server = Server::start(&["--mode", mode], &[]);
        let response = server.review("/validate", EXAMPLE);
        assert_eq!(
            (
                &response["allowed"],
                response["warnings"].as_array().map_or(0, Vec::len)
            ),
            (&json!(allowed), warnings),
            "{mode}"
        );
        assert!(
            response["auditAnnotations"]["single-replica-recreate"]
                .as_str()
                .unwrap()
                .starts_with("deny: ")
        );
        wait_until("the finding is logged", || {
            server.log.lock().unwrap().contains(&format!(
                r#""rule":"single-replica-recreate","action":"deny","mode":"{mode}""#
            ))
        });
        assert_eq!(
            server.review("/mutate", creation(&deployment("a").electable()))["patch"].is_string(),
            patches,
            "{mode}"
        );
    }
}

#[test]
fn a_patch_is_base64_json_patch() {
    let mut workload = deployment("a")
        .electable()
        .container(json!({"args": null, "command": ["/manager"]}));
    let response = Server::start(&[], &[]).review("/mutate", creation(&workload));
    let patch: json_patch::Patch = serde_json::from_slice(
        &BASE64_STANDARD
            .decode(response["patch"].as_str().unwrap())
            .unwrap(),
    )
    .unwrap();
    json_patch::patch(&mut workload.0, &patch).unwrap();
    assert_eq!(
        (
            &response["patchType"],
            &workload.0["spec"]["template"]["spec"]["containers"][0]["args"]
        ),
        (&json!("JSONPatch"), &json!(["--leader-elect"]))
    );
    assert_has(
        response["warnings"][0].as_str().unwrap(),
        &["Lease access was not checked"],
    );
}

#[test]
fn a_denial_never_has_the_word_that_makes_flux_delete() {
    let response = Server::start(&[], &[]).review(
        "/validate",
        creation(&deployment("immutable-cache").recreate()),
    );
    let message = response["status"]["message"].as_str().unwrap();
    assert!(
        message.contains("[single-replica-recreate]") && !message.contains("immutable"),
        "{message}"
    );
}

#[test]
fn other_kinds_pass() {
    let server = Server::start(&[], &[]);
    for path in ["/validate", "/mutate"] {
        assert_eq!(
            server.review(path, creation(&object("v1", "Pod", "a"))),
            json!({"uid": "7", "allowed": true})
        );
    }
}

#[test]
fn a_policy_file_is_reloaded_and_a_broken_one_is_not() {
    let policy = |rule: &str| {
        object("keelhold.dev/v1", "Policy", "team")
            .spec(json!({"rules": {rule: "deny"}}))
            .to_string()
    };
    let server = Server::start(
        &["--policy", "team.yaml"],
        &[("team.yaml", &policy("slow-rollout"))],
    );
    let is_denied = || {
        server.review("/validate", creation(&deployment("a")))["status"]["message"]
            .as_str()
            .is_some_and(|text| text.contains("[single-replica]"))
    };
    assert!(!is_denied());
    std::fs::write(server.path("team.yaml"), policy("single-replica")).unwrap();
    wait_until("the edit is in force", is_denied);
    std::fs::write(server.path("team.yaml"), policy("nonsense")).unwrap();
    wait_until("the broken edit is reported", || {
        metric(&server.admin("/metrics").body, "keelhold_policy_valid", &[]) == 0.0
    });
    assert!(is_denied());
}

#[test]
fn a_renewed_certificate_is_served_without_a_restart() {
    let server = Server::start(&[], &[]);
    for (name, pem) in Authority::new("renewed").files_for("localhost") {
        std::fs::write(server.path("certs").join(name), pem).unwrap();
    }
    wait_until("the new certificate verifies", || {
        exchange(&mut server.connect(), "POST /validate", EXAMPLE.as_bytes()).is_ok()
    });
    std::fs::write(server.path("certs/tls.key"), "damaged").unwrap();
    wait_until("the damage is reported", || {
        server
            .log
            .lock()
            .unwrap()
            .contains("the last good one stays")
    });
    assert_eq!(server.post("/validate", EXAMPLE).status, 200);
}

#[test]
fn sigterm_drains_and_a_second_one_stops() {
    let mut server = Server::start(&["--drain", "1h"], &[]);
    let mut connection = server.connect();
    let mut ask = || exchange(&mut connection, "POST /validate", EXAMPLE.as_bytes()).unwrap();
    assert!(!ask().head.contains("connection: close"));
    server.terminate();
    wait_until("it is unready", || server.admin("/readyz").status == 503);
    wait_until("it asks the client to move on", || {
        ask().head.contains("connection: close")
    });
    assert_eq!(server.post("/validate", EXAMPLE).status, 200);
    server.terminate();
    assert!(server.process.0.wait().unwrap().success());
    wait_until("the log is complete", || {
        server.log.lock().unwrap().contains("\"draining\"")
    });
}

#[test]
fn a_misspelt_log_level_is_an_error() {
    for (filter, cause) in [
        ("inof", "`inof` is not"),
        ("info,", "`` is not"),
        ("info,kube_client=loud", "level"),
    ] {
        let outcome = run(
            std::process::Command::new(keelhold_path()).args(["serve", "--log-level", filter]),
            b"",
        )
        .exits_with(2);
        assert_has(&outcome.stderr, &["--log-level", cause]);
    }
}
