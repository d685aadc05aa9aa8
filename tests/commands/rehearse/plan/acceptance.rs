//! Exemptions accept a rehearsal's findings, and only those that the user meant.

use super::*;

const FAR: &str = "2999-12-31";

/// `alone` has a gap, and `held` holds the drain by the budget `keep`.
fn troubled() -> Saved {
    Saved::with_nodes(2)
        .run(application("alone").recreate(), &["n1"])
        .run(application("held").recreate(), &["n1"])
        .with(budget("keep", "held", json!({"minAvailable": 1})))
}

fn run(saved: &Saved, flags: &str, policy: &str) -> Outcome {
    let files = folder(&[("accepted.yaml", policy.as_bytes())]);
    let policy = if policy.is_empty() {
        String::new()
    } else {
        format!(" --policy {}", files.path().display())
    };
    keelhold(
        &format!("rehearse drain n1 --from - --trials never {flags}{policy}"),
        saved.to_json(),
    )
}

fn policy(exemption: Value) -> String {
    let exemption = Object(json!({"reason": "by night"})).with(exemption).0;
    object("keelhold.dev/v1", "Policy", "ours")
        .spec(json!({"exemptions": [exemption]}))
        .0
        .to_string()
}

fn accepted_by(exemption: Value) -> Vec<String> {
    let report = run(&troubled(), "-o json", &policy(exemption)).json();
    let workloads = report["workloads"].as_array().unwrap().iter();
    let accepted = workloads.filter(|one| one["accepted"]["reason"] == "by night");
    accepted
        .map(|one| one["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_printed_policy_turns_a_pipeline_green_and_hides_no_outcome() {
    let saved = troubled();
    let gaps = run(&saved, "-o exemptions", "").succeeds();
    assert_has(&gaps, &["alone", "until"]);
    assert_eq!(
        run(&saved, "--fail-on gap", &gaps).code,
        1,
        "the hold is not accepted unasked"
    );

    let both = gaps.clone() + "\n" + &run(&saved, "-o exemptions --all", &gaps).succeeds();
    let text = run(&saved, "--fail-on gap", &both).succeeds();
    assert_has(
        &text,
        &[
            "accepted: the drain of n1 would not finish",
            "2 accepted",
            "held (stuck)",
        ],
    );
    let report = run(&saved, "-o json", &both).json();
    assert_eq!(
        [&report["outcome"], &report["outstanding"]],
        ["stuck", "safe"]
    );
    assert_eq!(run(&saved, "-o exemptions --all", &both).succeeds(), "");
}

#[test]
fn an_exemption_accepts_only_its_outcomes_and_only_until_its_end() {
    assert_eq!(accepted_by(json!({"outcomes": ["gap"]})), ["alone"]);
    assert_eq!(
        accepted_by(json!({"outcomes": ["stuck"], "until": FAR})),
        ["held"]
    );
    assert_eq!(
        accepted_by(json!({"outcomes": ["gap", "stuck"], "until": "2020-01-01"})),
        [""; 0]
    );
    assert_eq!(
        accepted_by(json!({"outcomes": ["gap"], "match": {"names": ["other"]}})),
        [""; 0]
    );
}

#[test]
fn an_exemption_from_the_rule_of_the_cause_counts_but_a_baseline_accepts_only_gaps() {
    let rules = json!(["single-replica", "blocking-disruption-budget"]);
    assert_eq!(accepted_by(json!({"rules": rules})), ["alone"]);
    assert_eq!(
        accepted_by(json!({"rules": rules, "until": FAR})),
        ["held", "alone"]
    );
    assert_eq!(
        accepted_by(json!({"rules": rules, "until": FAR, "match": {"names": ["keep"]}})),
        ["held"]
    );
    assert_eq!(
        accepted_by(json!({"rules": ["slow-rollout"], "until": FAR})),
        [""; 0]
    );
}

#[test]
fn an_annotation_accepts_a_gap_and_a_built_in_exemption_does_not() {
    let code_for = |workload| {
        run(
            &Saved::with_nodes(2).run(workload, &["n1"]),
            "--fail-on gap",
            "",
        )
        .code
    };
    assert_eq!(code_for(web().exempt("eviction-gap")), 0);
    assert_eq!(code_for(web().label("app", "rook-ceph-mgr")), 1);
}

#[test]
fn an_accepted_gap_is_still_guarded() {
    let saved = Saved::with_nodes(2).run(web(), &["n1"]);
    let report = Report(
        run(
            &saved,
            "--drains -o json",
            &policy(json!({"outcomes": ["gap"]})),
        )
        .json(),
    );
    report.shows("web", "safe", &["starts a replacement"]);
}

#[test]
fn what_the_whole_cluster_lacks_is_not_accepted_with_a_workload() {
    let partial = troubled().run(web(), &["n2"]).without("web-r1-0");
    let everything = policy(json!({"outcomes": ["gap", "unknown", "stuck"]}));
    let text = run(&partial, "-o text", &everything).exits_with(1).stdout;
    assert!(text.starts_with("unknown:"), "{text}");
}
