use crate::objects::*;
use crate::process::assert_has;
use crate::{OFFENDER, folder, keelhold};
use serde_json::{Value, json};

fn findings(input: impl AsRef<[u8]>) -> Value {
    keelhold("check - -o json", input).exits_with(1).json()["findings"].clone()
}

#[test]
fn a_diagnostic_points_at_the_line() {
    let expected = "\
deny[single-replica-recreate]: Deployment storage/volume-controller: strategy Recreate with 1 replica: an upgrade ends the only pod first, and never finishes if that pod is stuck
 --> <stdin>:8:5
  |
8 |     type: Recreate
  |     ^^^^^^^^^^^^^^
  |
  = help: Denied by policy \"default\". If two copies of it may run at once, set spec.strategy.type to RollingUpdate. Only its name makes it a controller; if it is not one, label it keelhold.dev/controller=false. To accept it, annotate it with keelhold.dev/exempt: single-replica-recreate and a keelhold.dev/exempt-reason

1 workload: 1 denied, 1 audit only (--all lists every finding)
";
    assert_eq!(
        keelhold("check - -n storage", OFFENDER)
            .exits_with(1)
            .stdout,
        expected
    );
    assert_has(
        &keelhold("check - --all", OFFENDER).stdout,
        &["audit[single-replica]"],
    );
}

#[test]
fn json_has_the_promised_fields() {
    let mut finding = findings(OFFENDER)[0].clone();
    assert!(finding["message"].take().is_string() && finding["help"].take().is_string());
    let expected = json!({
        "rule": "single-replica-recreate", "action": "deny", "policy": "default", "excuse": null, "withheldFix": null, "exemption": null, "caveat": null, "kind": "Deployment", "namespace": "default", "name": "volume-controller",
        "path": "spec.strategy.type", "message": null, "help": null, "file": "<stdin>", "line": 8,
    });
    assert_eq!(finding, expected);
}

#[test]
fn the_exit_status_follows_the_worst_finding() {
    let outage = deployment("a").rolling(0, 1).to_string();
    let codes = [
        ("check -", &outage),
        ("check - --fail-on warn", &outage),
        ("check - --fail-on warn", &deployment("a").to_string()),
    ];
    assert_eq!(
        codes.map(|(arguments, input)| keelhold(arguments, input).code),
        [0, 1, 0]
    );
}

#[test]
fn files_as_people_save_them_give_the_same_findings() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", OFFENDER.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(unit)
            .collect::<Vec<u8>>()
    };
    let variants = [
        OFFENDER.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{OFFENDER}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!(
            "{OFFENDER}  paused: no\n  minReadySeconds: ~\nstatus: null\n---\n---\n# the end\n...\n"
        )
        .into(),
        OFFENDER
            .replace("replicas: 1", "<<: &defaults {replicas: 01}")
            .into(),
    ];
    for variant in variants {
        assert_eq!(
            findings(&variant),
            findings(OFFENDER),
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn lists_and_json_streams_are_read() {
    let offender = |name| deployment(name).recreate();
    let typed = json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [offender("c").with(json!({"kind": null, "apiVersion": null})).0]});
    let input = format!("{}\n{}\n{typed}", offender("a"), list(&[offender("b")]));
    let denied: Vec<_> = findings(&input)
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["action"] == "deny")
        .cloned()
        .collect();
    assert_eq!(
        denied
            .iter()
            .map(|finding| &finding["name"])
            .collect::<Vec<_>>(),
        ["a", "b", "c"]
    );
    assert!(denied.iter().all(|finding| {
        input
            .lines()
            .nth(finding["line"].as_u64().unwrap() as usize - 1)
            .unwrap()
            .contains("Recreate")
    }));
}

#[test]
fn bad_input_is_named_with_its_line_and_the_rest_is_still_checked() {
    let changed = |from, to| OFFENDER.replace(from, to).into_bytes();
    for (bytes, line, cause) in [
        (
            changed("  replicas: 1", "  replicas: [1"),
            7,
            "not valid YAML",
        ),
        (
            changed("replicas: 1", "replicas: {{ .Values.replicas }}"),
            6,
            "unrendered template",
        ),
        (
            changed("  replicas: 1", "  {{- if .Values.ha }}\n  replicas: 2"),
            6,
            "unrendered template",
        ),
        (
            changed(
                "name: volume-controller\nspec",
                "name: app-{{ .Release.Name }}\nspec",
            ),
            4,
            "unrendered template",
        ),
        (
            changed("replicas: 1", "replicas: \"1\""),
            6,
            "spec.replicas",
        ),
        (changed("replicas: 1", "replicas: -1"), 6, "spec.replicas"),
        (changed("Recreate", "recreate"), 8, "not an update strategy"),
        (
            changed("apps/v1", "extensions/v1beta1"),
            1,
            "removed in Kubernetes 1.16; use apps/v1",
        ),
        (
            changed("kind: Deployment", "kind: deployment"),
            1,
            "did you mean `Deployment`",
        ),
        (changed("apps/v1", "v1"), 1, "needs apiVersion apps/v1"),
        (b"a: 1\nb: \xff\n".to_vec(), 2, "not UTF-8"),
    ] {
        let files = folder(&[
            ("a/bad.yaml", &bytes),
            ("b.yml", OFFENDER.as_bytes()),
            ("values.yaml", b"replicas: 1"),
            (".git/x.yaml", b"["),
        ]);
        let outcome =
            keelhold(&format!("check {} -o json", files.path().display()), "").exits_with(2);
        assert_has(&outcome.stderr, &[&format!("bad.yaml:{line}"), cause]);
        assert_eq!(
            (
                &outcome.json()["summary"]["deny"],
                &outcome.json()["summary"]["errors"]
            ),
            (&json!(1), &json!(1))
        );
    }
}

#[test]
fn a_long_file_is_reported_whole_and_in_order() {
    let is_broken = |index: &usize| index % 100 == 99;
    let document = |index| {
        if is_broken(&index) {
            "a: @".into()
        } else {
            deployment(&format!("app-{index}")).recreate().0.to_string()
        }
    };
    let input: String = (0..300)
        .map(|index| format!("---\n{}\n", document(index)))
        .collect();
    let outcome = keelhold("check - -o json", input).exits_with(2);
    let report = outcome.json();
    let denials = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["action"] == "deny");
    let expected = (0..300)
        .filter(|index| !is_broken(index))
        .map(|index| json!([format!("app-{index}"), 2 * index + 2]));
    assert_eq!(
        denials
            .map(|finding| json!([finding["name"], finding["line"]]))
            .collect::<Value>(),
        expected.collect::<Value>()
    );
    assert_has(
        &outcome.stderr,
        &["<stdin>:200", "<stdin>:400", "<stdin>:600"],
    );
}

#[test]
fn finding_nothing_to_check_is_an_error() {
    for input in ["", "# nothing\n", "replicas: 1\n"] {
        assert_has(
            &keelhold("check -", input).exits_with(2).stderr,
            &["no Kubernetes object"],
        );
    }
    assert_has(
        &keelhold("check missing.yaml", "").exits_with(2).stderr,
        &["missing.yaml", "cannot be read"],
    );
    keelhold("check -", object("v1", "Service", "a").to_string()).succeeds();
}

#[test]
fn each_definition_of_an_object_is_judged_with_its_own_file() {
    let pair = deployment("a").replicas(2);
    let file = |spec| list(&[pair.clone(), budget("a", "a", spec)]).to_string();
    let files = folder(&[
        ("dev.json", file(json!({"minAvailable": 2})).as_bytes()),
        ("prod.json", file(json!({"minAvailable": 1})).as_bytes()),
    ]);
    let output = keelhold(&format!("check {} -o github", files.path().display()), "").succeeds();
    assert!(
        output.lines().count() == 1
            && output.contains("dev.json")
            && output.contains("blocking-disruption-budget"),
        "{output}"
    );
}

#[test]
fn text_from_a_manifest_stays_text() {
    let hostile = "a\u{1b}[2J\n::error::x%0A##[add-mask] [link](https://example.com) {0}\u{202e}";
    let input = deployment(hostile)
        .recreate()
        .0
        .to_string()
        .replace("\"Recreate\"", "\"Recreate\", \"x\": \"\u{202e}\"");
    for format in ["text", "github"] {
        let output = keelhold(&format!("check - -o {format}"), &input)
            .exits_with(1)
            .stdout;
        assert!(
            !output.contains(['\u{1b}', '\u{202e}'])
                && !output.contains("\n::error::x")
                && !output.contains("##["),
            "{output}"
        );
    }
    assert_has(
        &keelhold("check - -o github", &input).stdout,
        &[
            "::error file=<stdin>,line=1,title=single-replica-recreate::",
            "x%250A",
        ],
    );
    let result = &keelhold("check - -o sarif", &input).json()["runs"][0]["results"][0];
    assert_has(
        result["message"]["text"].as_str().unwrap(),
        &["\\[link\\](https://example.com) {{0}}"],
    );
    assert_eq!(
        (&result["ruleId"], &result["level"]),
        (&json!("single-replica-recreate"), &json!("error"))
    );
}

#[test]
fn a_pack_or_a_baseline_accepts_offenders() {
    let singleton = deployment("source")
        .recreate()
        .image("ghcr.io/fluxcd/source-controller:v1.9.1")
        .to_string();
    assert_has(
        &keelhold("check -", &singleton).exits_with(1).stdout,
        &["known-singletons"],
    );
    assert_has(
        &keelhold("check - --pack known-singletons --all", &singleton).succeeds(),
        &["Exempt: only the leader becomes Ready"],
    );
    let baseline = folder(&[(
        "baseline.yaml",
        keelhold("check - -o exemptions", OFFENDER)
            .succeeds()
            .as_bytes(),
    )]);
    let check = format!("check - --policy {}", baseline.path().display());
    assert_eq!(
        (
            keelhold(&check, OFFENDER).code,
            keelhold(&check, &singleton).code
        ),
        (0, 1)
    );
}

#[test]
fn lease_access_is_read_from_the_rbac_in_the_input() {
    let message = |rbac: &[Object]| {
        let report = keelhold(
            "check - -o json",
            list(&[rbac, &[deployment("a").electable()]].concat()).to_string(),
        )
        .json();
        format!(
            "{} {}",
            report["findings"][0]["action"].as_str().unwrap(),
            report["findings"][0]["message"].as_str().unwrap()
        )
    };
    assert_has(&message(&[]), &["fix ", "Lease access was not checked"]);
    assert!(message(&lease_access("default", &["*"])).ends_with("does not elect a leader"));
    assert_has(
        &message(&lease_access("default", &["get"])),
        &["warn ", "cannot create and update Leases"],
    );
}
