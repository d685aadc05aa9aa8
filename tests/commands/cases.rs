//! Small manifests in the shapes of real add-ons. The first line of each file gives its right answer.

use super::keelhold;
use crate::objects::deployment;
use serde_json::{Value, json};

fn case(name: &str) -> String {
    std::fs::read_to_string(format!("tests/commands/cases/{name}.yaml")).unwrap()
}

fn findings_with(options: &str, manifests: &str) -> Vec<Value> {
    let report = keelhold(&format!("check -o json {options}-"), manifests).json();
    report["findings"].as_array().unwrap().clone()
}

fn text<'a>(finding: &'a Value, field: &str) -> &'a str {
    finding[field].as_str().unwrap()
}

/// Checks which findings of a case are more than audited, and snapshots what they say.
#[track_caller]
fn expect(name: &str, expected: &[&str]) {
    let mut findings = findings_with("", &case(name));
    findings.retain(|finding| finding["action"] != "audit");
    let found: Vec<String> = findings
        .iter()
        .map(|finding| format!("{} {}", text(finding, "action"), text(finding, "rule")))
        .collect();
    assert_eq!(found, expected, "{findings:#?}");
    if !findings.is_empty() {
        let lines = findings.iter().map(|finding| {
            format!(
                "[{}] {}\n  {}\n",
                text(finding, "rule"),
                text(finding, "message"),
                text(finding, "help")
            )
        });
        insta::assert_snapshot!(name, lines.collect::<String>());
    }
}

#[test]
fn a_budget_that_selects_nothing_is_to_be_mended_and_gets_no_twin() {
    expect(
        "budget-selects-nothing",
        &[
            "warn missing-disruption-budget",
            "warn unused-disruption-budget",
        ],
    );
}

#[test]
fn a_version_that_also_locks_a_config_map_gets_no_flag_without_access_to_it() {
    expect("configmap-lock", &["warn missing-leader-election"]);
    let allowed = case("configmap-lock")
        .replace("  - leases\n", "  - leases\n  - configmaps\n")
        .replace(
            "  - coordination.k8s.io\n",
            "  - coordination.k8s.io\n  - ''\n",
        );
    assert_eq!(findings_with("", &allowed)[0]["action"], "fix");
}

#[test]
fn a_version_that_locks_only_a_config_map_needs_no_lease() {
    expect("configmap-lock-only", &[]);
}

#[test]
fn a_fuse_plugin_is_told_not_to_roll() {
    expect("fuse-node-plugin-rolls", &["warn rollout-breaks-mounts"]);
}

#[test]
fn an_ingress_without_a_shutdown_delay_is_audited() {
    let findings = findings_with("", &case("ingress-no-prestop"));
    assert!(
        findings
            .iter()
            .any(|finding| finding["rule"] == "missing-shutdown-delay"
                && finding["action"] == "audit")
    );
}

#[test]
fn kedas_minimum_counts_as_an_autoscalers() {
    expect("keda-scaled-budget", &[]);
}

#[test]
fn a_budget_over_an_autoscalers_minimum_of_one_blocks() {
    let blocking = "warn blocking-disruption-budget";
    expect(
        "mesh-budget-one-replica",
        &["warn fragile-webhook", blocking, blocking],
    );
}

#[test]
fn pods_overlap_even_without_a_surge() {
    expect(
        "no-surge-still-overlaps",
        &["warn rollout-outage", "warn unsafe-overlap"],
    );
}

#[test]
fn an_owner_need_not_be_marked_as_controlling() {
    expect(
        "owner-without-controller-flag",
        &["warn missing-leader-election"],
    );
}

#[test]
fn the_operator_sdks_ready_file_stalls_a_rollout() {
    expect("ready-file-leader-for-life", &["warn rollout-deadlock"]);
}

#[test]
fn a_pod_that_is_ready_only_as_leader_is_a_known_singleton() {
    expect("ready-only-as-leader", &["deny single-replica-recreate"]);
    keelhold(
        "check --pack known-singletons -",
        case("ready-only-as-leader"),
    )
    .succeeds();
}

#[test]
fn a_stateful_sets_max_unavailable_depends_on_a_feature_gate() {
    expect(
        "statefulset-max-unavailable",
        &[
            "fix missing-disruption-budget",
            "warn rollout-outage",
            "fix missing-disruption-budget",
            "warn slow-rollout",
        ],
    );
}

#[test]
fn no_budget_is_made_where_a_replica_has_no_room() {
    let crowded = deployment("provisioner")
        .replicas(3)
        .rolling(1, 1)
        .anti_affinity(json!({}));
    let manifests = format!("{}---\n{crowded}\n", case("three-nodes"));
    let findings = findings_with("", &manifests);
    let finding = findings
        .iter()
        .find(|finding| finding["rule"] == "missing-disruption-budget")
        .unwrap();
    assert_eq!(finding["action"], "warn");
    insta::assert_snapshot!(text(finding, "message"));
    let own_budget = crate::objects::budget("own", "provisioner", json!({"maxUnavailable": 1}));
    let findings = findings_with("", &format!("{manifests}---\n{own_budget}\n"));
    assert!(
        findings
            .iter()
            .any(|finding| finding["rule"] == "blocking-disruption-budget")
    );
}

#[test]
fn a_toleration_of_everything_covers_the_cordon() {
    expect("tolerates-cordon", &["warn tolerates-cordon"]);
}

#[test]
fn two_controllers_get_no_flag_for_one_lease() {
    expect(
        "two-controllers-one-lease",
        &["warn missing-leader-election"; 2],
    );
}

#[test]
fn a_version_does_not_belong_in_the_selector() {
    expect("version-in-selector", &["warn version-in-selector"]);
}

#[test]
fn a_program_in_its_webhook_mode_needs_no_election() {
    expect("vsphere-webhook", &[]);
}

#[test]
fn a_webhook_that_covers_its_own_pods_locks_itself_out() {
    expect(
        "webhook-blocks-own-pods",
        &["warn webhook-lockout", "warn fragile-webhook"],
    );
}

#[test]
fn an_autoscaler_of_kedas_that_cannot_be_read_is_named() {
    let unsubstituted =
        case("keda-scaled-budget").replace("minReplicaCount: 4", "minReplicaCount: ${MIN}");
    let outcome = keelhold("check -", unsubstituted).exits_with(0);
    let output = outcome.stdout + &outcome.stderr;
    crate::process::assert_has(&output, &["cannot be read", "ScaledObject log-controller"]);
}
