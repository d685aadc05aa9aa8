//! What a finding carries besides its words, and how many there can be.

use super::*;

fn only(decision: &Decision, rule: &str) -> Finding {
    let mut findings = decision.findings.clone();
    findings.retain(|finding| finding.rule.name() == rule);
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings.remove(0)
}

#[test]
fn a_denial_names_the_policy_with_the_strictest_action() {
    let world = World::new().policy("Policy", json!({"rules": {"single-replica": "deny"}}));
    let decision = world.create(&deployment("a").recreate());
    assert_eq!(only(&decision, "single-replica").policy.unwrap(), "test");
    assert_has(
        &decision.says(Verdict::Deny, "single-replica-recreate"),
        r#"Denied by policy "default"."#,
    );
}

#[test]
fn an_excused_denial_carries_its_excuse() {
    let offender = deployment("a").recreate();
    let decision = World::new().update(&offender, &offender.clone().image(NEXT_APP));
    let finding = only(&decision, "single-replica-recreate");
    assert_eq!(finding.excuse.unwrap(), "it already had this finding");
    assert_has(
        &finding.message,
        "(allowed because it already had this finding)",
    );
}

#[test]
fn a_withheld_fix_carries_its_reason() {
    let turned_off = deployment("a").electable().args(&["--leader-elect=false"]);
    let finding = only(&World::new().create(&turned_off), "missing-leader-election");
    assert_eq!(
        finding.withheld_fix.unwrap(),
        "an explicit setting is respected"
    );
}

#[test]
fn an_exempt_finding_carries_the_reason_given() {
    let exempt = deployment("a").recreate().exempt("single-replica-recreate");
    let finding = only(&World::new().create(&exempt), "single-replica-recreate");
    assert_eq!(finding.exemption.unwrap(), "a test");
}

#[test]
fn findings_are_capped_without_hiding_a_denial() {
    let rules = json!({"missing-leader-election": {"action": "fix", "otherwise": "deny"}});
    let world = World::new().policy("Policy", json!({"rules": rules}));
    let strays: String = (0..30).map(|index| format!("c{index}=--elect,")).collect();
    let workload = deployment("a")
        .annotation(
            "keelhold.dev/leader-election",
            &format!("{strays}main=--elect"),
        )
        .args(&["--elect=false"]);
    let mut decision = world.create(&workload);
    assert_eq!(decision.denials(), ["missing-leader-election"]);
    decision
        .findings
        .retain(|finding| finding.rule.name() == "missing-leader-election");
    assert_eq!(decision.findings.len(), 10);
    assert_has(
        &decision.findings[9].message,
        "(and 21 more under this rule)",
    );
}

#[test]
fn only_the_start_of_a_huge_list_annotation_is_read() {
    let filler = ",x".repeat(120_000);
    let workload = deployment("a")
        .recreate()
        .annotation(
            "keelhold.dev/leader-election",
            &format!("main=--elect{filler}"),
        )
        .annotation(
            "keelhold.dev/exempt",
            &format!("single-replica{filler},single-replica-recreate"),
        );
    let decision = World::new().create(&workload);
    assert_has(
        &decision.says(Verdict::Warn, "missing-leader-election"),
        "only the first 4096 bytes",
    );
    decision.says(Verdict::Exempt, "single-replica");
    assert!(
        decision
            .says(Verdict::Deny, "single-replica-recreate")
            .len()
            < 1_000
    );
}
