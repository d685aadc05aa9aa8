//! A case that is wrong or faulty fails. Otherwise the files in tests/cases would prove nothing.

use super::*;
use test_support::case;
use test_support::folder::Folder;
use test_support::saved::Saved;

const DRAIN: &str = "# run: rehearse drain n1 --from case.yaml";
const CHECK: &str = "# run: check case.yaml";

/// Runs a header over a cluster in which the drain of n1 gives `default/web` a gap.
fn run(header: &str) -> Result<(), String> {
    let cluster = Saved::with_nodes(2).run(deployment("web").recreate(), &["n1"]);
    let folder = Folder::with(&[("case.yaml", &format!("{header}\n{}", cluster.to_json()))]);
    case::run(&folder.path("case.yaml")).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_right_answer_passes() {
    let want = json!({
        "workload": "default/web", "outcome": ["safe", "gap"], "finishes": true, "exit": 0,
        "says": r#""nodes": \["n1"\], "finishes""#, "never": "steps",
    });
    run(&format!("# A lone pod.\n{DRAIN}\n# want: {want}")).unwrap();
    let want = json!({"rule": "single-replica-recreate", "exit": 1});
    run(&format!("{CHECK}\n# want: {want}")).unwrap();
}

#[test]
fn each_wrong_key_is_named() {
    let want = json!({"outcome": ["safe"], "finishes": false, "exit": 1, "says": "absent", "never": "we."});
    assert_has(
        &run(&format!("{DRAIN}\n# want: {want}")).unwrap_err(),
        "gap, not safe; `finishes` is not false; exit status 0; does not say absent; says 'web'",
    );
    for (command, want, fault) in [
        (CHECK, json!({"rule": "gate"}), "no gate"),
        (CHECK, json!({"finishes": true}), "has no `steps`"),
        (
            DRAIN,
            json!({"workload": "other/web", "exit": 0}),
            "other/web is not in the report",
        ),
    ] {
        let error = run(&format!("{command}\n# want: {want}")).unwrap_err();
        assert_has(&error, fault);
    }
}

#[test]
fn a_faulty_header_fails() {
    const WANT: &str = r#"# want: {"exit": 0}"#;
    for (lines, fault) in [
        (&[DRAIN][..], "one `want:`"),
        (&[WANT], "one `run:`"),
        (&[DRAIN, WANT, WANT], "one `want:`"),
        (&[DRAIN, "# want: gap"], "`want:` is faulty"),
        (&[DRAIN, r#"# want: {"exits": 0}"#], "unknown field `exits`"),
        (&[DRAIN, "# want: {}"], "expects nothing"),
        (&[DRAIN, r#"# want: {"never": "("}"#], "unclosed group"),
        (&["# run: check --nope", WANT], "unexpected argument"),
        (&["# run: check absent.yaml", WANT], "the input is bad"),
    ] {
        assert_has(&run(&lines.join("\n")).unwrap_err(), fault);
    }
}
