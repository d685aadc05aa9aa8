//! No message quotes a Secret.

use crate::objects::*;
use crate::process::{assert_has, keelhold_path, run};
use crate::{folder, keelhold};
use serde_json::json;

const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n";
const WORKLOAD: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n";

fn broken_secrets() -> Vec<String> {
    let item = |text: &str| format!("- {}\n", text.trim_end().replace('\n', "\n  "));
    let aliased = item(&format!("{HEAD}stringData: {{a: &a hunter2}}"))
        + &item(&format!("{WORKLOAD}spec: {{selector: {{}}, replicas: *a}}"));
    vec![
        format!("{HEAD}stringData:\n  password: hunter2: more\n"),
        format!("{HEAD}stringData:\n  password: \"hunter2\n"),
        format!("{HEAD}stringData:\n  password: *hunter2\n"),
        format!("{HEAD}stringData:\n  password: {{{{hunter2}}}}\n"),
        format!("{HEAD}data:\n  user: a\n\tpassword: hunter2\n"),
        format!("{HEAD}data:\n  password:\u{a0}hunter2\n  user: a\n"),
        format!("{WORKLOAD}{HEAD}data:\n  password: hunter2: more\n"),
        format!("{WORKLOAD}data:\n  password: hunter2: more\n"),
        format!("{HEAD}data:\n---\n  password: hunter2: more\n"),
        format!("apiVersion: v1\nitems:\n{aliased}kind: List\n"),
        r#"{"apiVersion": "v1", "kind": "Secret", "data": {"password": "hunter2",,}}"#.into(),
    ]
}

/// Runs a command in which `@` is a file with this text, and returns its errors.
fn refusal(command: &str, text: &str) -> String {
    let files = folder(&[("secret.yaml", text.as_bytes())]);
    let path = files.path().join("secret.yaml").display().to_string();
    let outcome = keelhold(&command.replace('@', &path), "").exits_with(2);
    // `fix` prints the file itself.
    let printed = if command == "fix @" {
        ""
    } else {
        &outcome.stdout
    };
    let said = format!("{printed}{}", outcome.stderr);
    assert!(!said.contains("hunter2"), "{command}\n{text}\n{said}");
    said
}

#[test]
fn a_fault_in_a_secret_is_placed_but_not_quoted() {
    for text in broken_secrets() {
        for command in [
            "check @",
            "check @ -o json",
            "check @ -o sarif",
            "check @ -o github",
            "fix @",
            "fix --write @",
            "explain @",
            "check examples/unsafe-deployment.yaml --policy @",
            "rehearse apply @ --from examples/cluster.yaml",
            "rehearse upgrade --from @",
        ] {
            assert_has(&refusal(command, &text), &["secret.yaml"]);
        }
    }
    assert_has(
        &refusal("check @", &broken_secrets()[0]),
        &["secret.yaml:5"],
    );
}

#[test]
fn a_value_of_the_wrong_type_is_not_quoted() {
    for text in [
        "password:hunter2\n",
        "apiVersion: v1\nkind: Secret\nmetadata: hunter2\n",
        r#"{"kind": "List", "items": ["hunter2"]}"#,
        r#"{"kind": "List", "items": "hunter2"}"#,
    ] {
        assert_has(
            &refusal("rehearse upgrade --from @", text),
            &["invalid type: string, expected"],
        );
    }
    let with_policy = "check examples/unsafe-deployment.yaml --policy @";
    let probe = "apiVersion: keelhold.dev/v1\nkind: Probe\nmetadata: {name: a}\nspec:\n  credentials: me:hunter2\n";
    assert_has(
        &refusal(with_policy, probe),
        &["secret.yaml:5: invalid type"],
    );
    let secret = format!("{HEAD}hunter2: 1\nhunter2: 2\n");
    assert_has(
        &refusal(with_policy, &secret),
        &["a Secret is not a policy"],
    );
}

#[test]
fn a_finding_does_not_quote_the_secret_on_its_line() {
    let secret = object("v1", "Secret", "login").with(json!({"stringData": {"a": "hunter2"}}));
    let line = list(&[secret.clone(), deployment("web").recreate(), secret]).to_string();
    let text = keelhold("check - --all", line).exits_with(1).stdout;
    assert!(
        text.contains("Recreate\"") && !text.contains("hunter2"),
        "{text}"
    );
}

#[test]
fn a_fault_in_a_workload_is_still_quoted() {
    let text = format!("{HEAD}---\n{WORKLOAD}spec:\n  replicas: two: three\n");
    assert_has(&refusal("check @", &text), &["replicas: two: three"]);
}

/// These are kustomize's own words.
#[test]
fn what_a_renderer_repeats_of_a_secret_is_left_out() {
    use std::os::unix::fs::symlink;
    for (complaint, kept) in [
        (
            "loading KV pairs: literal sources [a=hunter2 b]: invalid literal source b",
            "literal sources",
        ),
        (
            "env source files: [a.env]: line [104] has invalid utf8 bytes : hunter2",
            "[a.env]",
        ),
        (
            "yaml: unknown anchor 'hunter2' referenced in File: a.yaml",
            "in File: a.yaml",
        ),
        (
            r#"yaml: invalid map key: map[string]interface {}{"hunter2":""}"#,
            "invalid map key",
        ),
        (
            "PatchTransformer with config: `\npatch: hunter2\n`: unable to parse",
            "unable to parse",
        ),
    ] {
        // The shell stands in for kustomize, and takes its first argument as the script to run.
        let script = r#"echo "$(<complaint)" >&2; exit 1"#;
        let files = folder(&[
            ("app/kustomization.yaml", b"resources: []\n"),
            ("build", script.as_bytes()),
            ("complaint", complaint.as_bytes()),
        ]);
        symlink("/bin/bash", files.path().join("kustomize")).unwrap();
        let mut command = std::process::Command::new(keelhold_path());
        command.current_dir(files.path()).env("PATH", files.path());
        let said = run(command.args(["check", "app"]), b"")
            .exits_with(2)
            .stderr;
        assert!(said.contains(kept) && !said.contains("hunter2"), "{said}");
    }
}
