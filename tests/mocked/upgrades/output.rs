//! What `--once` prints, and what it does with little access or with hostile names.

use super::*;
use crate::mock_api::Fault;

fn closed_by(budget_name: &str) -> Saved {
    draining(&["n1", "n2"]).with(budget(budget_name, "web", json!({"maxUnavailable": 0})))
}

/// The arguments that a shell gives kubectl for these commands.
fn arguments_of(commands: &str) -> Vec<String> {
    let script = format!("kubectl() {{ printf '%s\\n' \"$@\"; }}\n{commands}");
    let printed = run(Command::new("sh").args(["-c", &script]), b"").succeeds();
    printed.lines().map(String::from).collect()
}

#[test]
fn the_state_is_printed_with_the_most_urgent_first() {
    let saved = with_sibling(waiting(
        "CreateContainerConfigError",
        r#"secret "db" not found"#,
    ))
    .run(app("lone"), &["n3"])
    .run(app("cache"), &["n2"])
    .patch("cache-r1-0", waiting("CrashLoopBackOff", ""));
    let printed = run(&mut watch(&serve(&saved), &["--once"]), b"").exits_with(1);
    insta::assert_snapshot!(printed.stdout);
}

#[test]
fn a_name_reaches_kubectl_as_one_word_and_never_as_a_flag() {
    let name = "--all; echo 'it' $(echo ran) \"twice\"";
    let hold = only_hold(&closed_by(name));
    assert_eq!(
        arguments_of(&hold.commands[0])[..2],
        ["patch", &format!("pdb/{name}")]
    );
}

#[test]
fn the_clusters_text_cannot_act_on_a_terminal() {
    let saved = closed_by("a\u{1b}[2Jb").run(app("lone"), &["n2"]);
    let saved = saved.patch("lone-r1-0", waiting("Odd\u{1b}]0;title\u{7}", "one\rtwo"));
    let printed = run(
        watch(&serve(&saved), &["--once"]).env("CLICOLOR_FORCE", "1"),
        b"",
    )
    .stdout;
    assert_has(
        &printed,
        &[r"a\u{1b}[2Jb", r"Odd\u{1b}]0;title", r"one\rtwo"],
    );
    assert_eq!(only_hold(&saved).verbs(), ["delete"]);
}

#[test]
fn commands_go_to_the_cluster_that_is_watched() {
    let state = state_of(&closed_by("web-budget"), &["--context", "mock"]);
    let command = state["nodes"][0]["holds"][0]["commands"][0]
        .as_str()
        .unwrap();
    assert!(
        command.starts_with("kubectl --context mock patch"),
        "{command}"
    );
}

#[test]
fn a_terminal_of_80_columns_gets_commands_that_paste_the_same() {
    let saved = closed_by(&"long-name-".repeat(12));
    let mock = serve(&saved);
    let in_terminal = format!("stty cols 80 rows 24; {} watch --once", keelhold_path());
    let mut script = Command::new("script");
    script.args(["-qec", &in_terminal, "/dev/null"]).envs([
        ("KUBECONFIG", &*mock.kubeconfig()),
        ("NO_COLOR", "1"),
        ("TERM", "xterm"),
    ]);
    let printed = run(&mut script, b"").succeeds().replace('\r', "");
    let screen = &printed[printed.find("3 nodes").unwrap()..];
    assert!(screen.lines().all(|line| line.len() <= 80), "{screen}");
    let offers =
        &screen[screen.find("    # To free").unwrap()..screen.find("\n\nwaiting").unwrap()];
    assert_eq!(
        arguments_of(offers),
        arguments_of(&only_hold(&saved).commands.join("\n"))
    );
}

#[test]
fn what_may_not_be_read_is_said_once_and_is_not_taken_for_absent() {
    let mock = serve(&with_sibling(json!({})).patch("n1", cordoned(60)));
    for plural in ["poddisruptionbudgets", "events"] {
        mock.fail(&["list"], plural, Fault::Status(403));
    }
    let outcome = run(&mut watch(&mock, &["--once", "-o", "json"]), b"").exits_with(0);
    assert_eq!(outcome.stderr.lines().count(), 1);
    assert_has(
        &outcome.stderr,
        &["poddisruptionbudgets and events cannot be read"],
    );
    let state = outcome.json();
    assert_eq!(state["unknown"].as_array().unwrap().len(), 2);
    assert_eq!(state["rehearsal"]["outcome"], "unknown");
    let cause = state["nodes"][0]["holds"][0]["cause"].as_str().unwrap();
    assert_has(
        cause,
        &["poddisruptionbudgets cannot be read, so one of them may hold it"],
    );
}

#[test]
fn without_pods_or_with_a_wrong_flag_there_is_nothing_to_follow() {
    let mock = serve(&draining(&["n1"]));
    let fails = |arguments: &[&str]| run(&mut watch(&mock, arguments), b"").exits_with(2).stderr;
    assert_has(
        &fails(&["--upgrader", "kubctl"]),
        &["no upgrader is named kubctl"],
    );
    assert_has(
        &fails(&["--node-selector", "pool=none"]),
        &["no node matches"],
    );
    mock.fail(&["list"], "pods", Fault::Status(403));
    assert_has(&fails(&[]), &["cannot list pods: the mock answers 403"]);
}

#[test]
fn a_rehearsal_of_some_nodes_says_so_and_takes_in_those_being_drained() {
    let saved = Saved::with_nodes(501)
        .run(app("web"), &["n99"])
        .patch("n99", cordoned(1));
    let printed = run(&mut watch(&serve(&saved), &["--once"]), b"").succeeds();
    assert_has(
        &printed,
        &[
            "500 of the 501 remaining nodes",
            "the drain of n99 evicts its only pod",
        ],
    );
}
