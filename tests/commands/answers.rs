//! Answers to "why?": `explain`, and the warnings about policies and exemptions that do nothing.

use crate::folder::Folder;
use crate::objects::deployment;
use crate::process::assert_has;
use crate::{OFFENDER, keelhold};

fn with_policy(spec: &str) -> Folder {
    let policy = format!(
        "apiVersion: keelhold.dev/v1\nkind: Policy\nmetadata: {{name: team}}\nspec:\n  {spec}\n"
    );
    Folder::with(&[("app.yaml", OFFENDER), ("team.yaml", &policy)])
}

fn exempt_until(date: &str) -> Folder {
    with_policy(&format!(
        "exemptions: [{{rules: [single-replica-recreate], reason: migrating, until: {date}}}]"
    ))
}

fn in_days(days: i64) -> String {
    let time = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
    time.strftime("%F").to_string()
}

#[test]
fn explain_says_why_a_workload_in_a_file_is_treated_as_it_is() {
    let folder = Folder::with(&[("app.yaml", OFFENDER)]);
    let policy = "{apiVersion: keelhold.dev/v1, kind: Policy, metadata: {name: default}, spec: {match: {workloads: controllers},
        rules: {single-replica-recreate: deny, single-replica: warn}, exemptions: [{rules: [single-replica], reason: a test cluster}]}}
---
{apiVersion: keelhold.dev/v1, kind: Policy, metadata: {name: default-workloads}, spec: {}}";
    folder.write("policy.yaml", policy);
    let explain = |subject| {
        folder
            .keelhold(&format!("explain {subject} --policy policy.yaml"))
            .succeeds()
    };
    let text = explain("app.yaml");
    assert_eq!(text, explain("deployment/volume-controller -f app.yaml"));
    insta::assert_snapshot!(text);
}

#[test]
fn explain_names_the_profile_and_says_why_something_is_no_controller() {
    assert_has(
        &keelhold("explain -", crate::folder::UNGUARDED).succeeds(),
        &[
            "It is a controller",
            "profile snapshot-controller; its leader-election flag is not set",
        ],
    );
    assert_has(
        &keelhold("explain -", OFFENDER.replace("volume-controller", "shop")).succeeds(),
        &["It is not a controller", "keelhold.dev/controller=true"],
    );
}

#[test]
fn a_denial_says_when_only_the_name_made_it_a_controller() {
    const HINT: &str = "keelhold.dev/controller=false";
    assert_has(
        &keelhold("check -", OFFENDER).stdout,
        &["Only its name makes it a controller", HINT],
    );
    let labelled = deployment("a-controller").recreate().to_string();
    assert!(
        !keelhold("check -", labelled)
            .exits_with(1)
            .stdout
            .contains(HINT)
    );
    // The label would not help against a policy for all workloads.
    let strict = with_policy("rules: {single-replica-recreate: deny}")
        .keelhold("check app.yaml --policy team.yaml");
    assert!(!strict.exits_with(1).stdout.contains(HINT));
}

#[test]
fn a_policy_that_matches_nothing_is_warned_of() {
    let warnings = |namespace: &str| {
        let folder = with_policy(&format!(
            "match: {{namespaces: [{namespace}]}}\n  rules: {{single-replica: warn}}"
        ));
        folder
            .keelhold("check app.yaml --policy team.yaml --pack rook")
            .stderr
    };
    assert_eq!(
        warnings("defualt"),
        "warning: policy \"team\" matches nothing in the input\n"
    );
    assert_eq!(warnings("default"), "");
}

#[test]
fn a_faulty_exemption_annotation_is_warned_of() {
    let workload =
        deployment("a").annotation("keelhold.dev/exempt", "single-replica-recreat, everything");
    insta::assert_snapshot!(
        keelhold("check -", workload.to_string())
            .exits_with(0)
            .stderr
    );
}

#[test]
fn an_exemption_is_warned_of_shortly_before_it_ends_and_after() {
    let check = |days| exempt_until(&in_days(days)).keelhold("check app.yaml --policy team.yaml");
    assert_eq!(check(30).exits_with(0).stderr, "");
    assert_has(
        &check(5).exits_with(0).stderr,
        &["in policy \"team\" ends in", "(migrating)"],
    );
    assert_has(
        &check(-2).exits_with(1).stderr,
        &["in policy \"team\" ended on"],
    );
}

#[test]
fn a_new_baseline_keeps_what_the_old_one_accepts() {
    let folder = Folder::with(&[("app.yaml", OFFENDER)]);
    let first = folder.keelhold("check app.yaml -o exemptions").succeeds();
    folder.write("baseline.yaml", &first);
    assert_eq!(
        folder
            .keelhold("check app.yaml -o exemptions --policy baseline.yaml")
            .succeeds(),
        first
    );
}

#[test]
fn a_date_in_another_form_is_shown_the_right_one() {
    for date in [
        "31/12/2030",
        "12/31/30",
        "31 Dec 2030",
        "2030-2-30",
        "20301231",
        "2030.12",
    ] {
        let outcome = exempt_until(date).keelhold("check app.yaml --policy team.yaml");
        assert_has(
            &outcome.exits_with(2).stderr,
            &["team.yaml:5", "YYYY-MM-DD, such as 2030-12-31"],
        );
    }
}

#[test]
fn a_name_is_suggested_only_when_it_is_near() {
    let error = |name| {
        keelhold(&format!("explain {name}"), "")
            .exits_with(2)
            .stderr
    };
    assert_has(
        &error("rollout-dedlock"),
        &["did you mean `rollout-deadlock`?"],
    );
    assert_has(&error("deadlock"), &["did you mean `rollout-deadlock`?"]);
    assert!(!error("banana").contains("did you mean"));
}
