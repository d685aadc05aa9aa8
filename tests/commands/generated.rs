//! What is generated from the code, and what the docs show.

use crate::process::assert_has;
use crate::{OFFENDER, folder, keelhold};
use std::path::PathBuf;

/// The README, and the pages in docs/.
pub fn manual_pages() -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain(["README.md".into()])
}

#[test]
fn the_generated_files_are_current() {
    for (arguments, path) in [
        ("explain --all --brief", "docs/rules.md"),
        ("schema", "policies/schema.json"),
    ] {
        let is_current =
            keelhold(arguments, "").exits_with(0).stdout == std::fs::read_to_string(path).unwrap();
        assert!(
            is_current,
            "{path} is stale; run: cargo run -- {arguments} > {path}"
        );
    }
}

#[test]
fn every_policy_in_the_docs_loads() {
    let pages: Vec<String> = manual_pages()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let blocks = pages
        .iter()
        .flat_map(|page| page.split("```yaml\n").skip(1))
        .filter_map(|rest| rest.split("```").next());
    let policies: Vec<&str> = blocks
        .filter(|block| block.contains("apiVersion: keelhold.dev/v1"))
        .collect();
    assert!(policies.len() >= 4);
    for policy in policies {
        let files = folder(&[("policy.yaml", policy.as_bytes())]);
        let check = format!("check - --policy {}", files.path().display());
        let outcome = keelhold(&check, OFFENDER);
        // A policy for other objects loads too, with a warning.
        assert!(!outcome.stderr.contains("error"), "{outcome:#?}");
        assert_has(&outcome.stdout, &["1 workload"]);
    }
}

#[test]
fn rules_are_explained_and_completed() {
    assert_has(
        &keelhold("explain", "").succeeds(),
        &["delete-during-rollout", "replicas-not-spread"],
    );
    assert_has(
        &keelhold("explain slow-rollout", "").succeeds(),
        &["`budget`", "`10m`"],
    );
    assert_has(
        &keelhold("explain slow-rolout", "").exits_with(2).stderr,
        &["did you mean `slow-rollout`"],
    );
    assert_has(
        &keelhold("completions bash", "").succeeds(),
        &["--fail-on", "--skip-unsafe"],
    );
}

#[test]
fn a_rule_for_all_workloads_is_documented_as_applying_to_controllers() {
    for (rule, defaults) in [
        ("webhook-lockout", "`warn` for controllers, `warn`"),
        ("single-replica-recreate", "`deny` for controllers, `warn`"),
        ("single-replica", "`audit` for controllers, `off`"),
        ("controller-takedown", "`off` for controllers, `off`"),
    ] {
        let text = keelhold(&format!("explain {rule}"), "").succeeds();
        assert_has(&text, &[defaults]);
    }
}

#[test]
fn every_rule_is_printed_in_full_unless_the_brief_form_is_asked_for() {
    let one_rule = keelhold("explain slow-rollout", "").succeeds();
    assert_has(&one_rule, &["```yaml"]);
    assert_has(&keelhold("explain --all", "").succeeds(), &[&one_rule]);
    assert_has(
        &keelhold("explain --brief", "").exits_with(2).stderr,
        &["--all"],
    );
}
