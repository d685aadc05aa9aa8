//! Loading policy files, and the settings that they give a rule.

use keelhold::internals::model::Duration;
use keelhold::internals::policy::{PolicyFile, PolicySet};
use keelhold::internals::rules::{Setting, Settings};

fn load(text: &str) -> Result<PolicySet, String> {
    let file = PolicyFile {
        name: "team.yaml".into(),
        text: text.into(),
    };
    PolicySet::load(&[file], &[]).map_err(|errors| errors.to_string())
}

fn document(kind: &str, spec: &str) -> String {
    format!("apiVersion: keelhold.dev/v1\nkind: {kind}\nmetadata:\n  name: team\nspec:\n{spec}\n")
}

#[test]
fn every_shipped_file_loads() {
    let example = PolicyFile {
        name: "example".into(),
        text: include_str!("../../policies/examples/trident-metrocluster.yaml").into(),
    };
    let set = PolicySet::load(&[example], &PolicySet::all_packs()).unwrap();
    assert!(set.known_singletons.is_some() && !set.gates.is_empty() && !set.follows.is_empty());
}

#[test]
fn faults_name_file_line_and_the_nearest_valid_word() {
    for (kind, spec, expected) in [
        (
            "Upgrader",
            "  then: forse",
            "team.yaml:6: unknown name `forse`; did you mean `force`?",
        ),
        (
            "Upgrader",
            "  atOnce: 0",
            "team.yaml:6: it must be more than 0",
        ),
        (
            "Upgrader",
            "  signs: [{annotation: example.com/pool}]",
            "team.yaml:6: Keelhold does not read the annotation",
        ),
        (
            "Upgrader",
            "  settings: [{set: {}}]",
            "team.yaml:6: it needs either `resource` or `image`",
        ),
        (
            "Policy",
            "  rules:\n    single-replica-recreat: deny",
            "team.yaml:7: unknown name `single-replica-recreat`; did you mean `single-replica-recreate`?",
        ),
        (
            "Policy",
            "  mach: {}",
            "team.yaml:6: unknown key `mach`; did you mean `match`?",
        ),
        (
            "Policy",
            "  rules:\n    slow-rollout: wran",
            "team.yaml:7: unknown name `wran`; did you mean `warn`?",
        ),
        (
            "Policy",
            "  rules:\n    slow-rollout:\n      action: warn\n      budget: 5",
            "team.yaml:9: ",
        ),
        (
            "Policy",
            "  rules:\n    slow-rollout: {action: warn, expiresAfter: 5m}",
            "team.yaml:7: slow-rollout has no setting `expiresAfter`",
        ),
        (
            "Policy",
            "  rules:\n    slow-rollout: fix",
            "team.yaml:7: slow-rollout has no fix",
        ),
        (
            "Policy",
            "  rules:\n    missing-disruption-budget: {action: fix, maxUnavailable: 0}",
            "would block every drain",
        ),
        (
            "Policy",
            "  rules: {}\n  rules: {}",
            "team.yaml:7: `rules` is written twice",
        ),
        (
            "Policy",
            "  match: {kinds: [Deploymnet]}",
            "did you mean `Deployment`?",
        ),
        (
            "Policy",
            "  exemptions:\n  - rules: [gate]",
            "team.yaml:7: missing field `reason`",
        ),
        (
            "Polcy",
            "  rules: {}",
            "team.yaml:2: unknown kind `Polcy`; did you mean `Policy`?",
        ),
        (
            "Gate",
            "  match: {}\n  okToStop:\n  - name: a\n    expression: '1 +'",
            "team.yaml:9: the expression does not parse",
        ),
        (
            "Gate",
            "  match: {}\n  okToStop:\n  - name: a\n    expression: ownr.ok",
            "team.yaml:9: unknown variable `ownr`; did you mean `owner`?",
        ),
        (
            "Gate",
            "  match: {}\n  probes: [nope]",
            "team.yaml:7: there is no Probe named `nope`",
        ),
    ] {
        let error = load(&document(kind, spec)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_document_replaces_the_built_in_one_but_not_its_own_sibling() {
    let replacement =
        document("Policy", "  rules:\n    single-replica: off").replace("team", "default");
    assert_eq!(
        load(&replacement).unwrap().policies["default"].rules.len(),
        1
    );
    assert!(
        load(&format!("{replacement}---\n{replacement}"))
            .unwrap_err()
            .contains("already defined at team.yaml:")
    );
}

const AFTER: Setting<Duration> = Setting {
    name: "after",
    default: Duration::minutes(10),
    stricter: Ord::min,
    meaning: "",
};

#[test]
fn a_stated_value_wins_over_the_default_and_the_stricter_of_two_wins() {
    let mut settings = Settings::default();
    assert_eq!(settings.get(&AFTER), Duration::minutes(10));
    settings.state("after", "1h".into());
    assert_eq!(settings.get(&AFTER), Duration::minutes(60));
    settings.state("after", "20m".into());
    settings.state("after", "30m".into());
    assert_eq!(settings.get(&AFTER), Duration::minutes(20));
}

#[test]
fn a_slip_in_the_description_of_an_operator_is_refused_with_its_line() {
    let resource = "  resource: {apiVersion: example.com/v1, kind: Database}";
    for (rest, expected) in [
        (
            "  drain:\n  - then: Release",
            "team.yaml:7: `drain` needs `pods`",
        ),
        (
            "  pods: {}\n  drain:\n  - then: Switch",
            "team.yaml:9: Switch needs `pods.role`",
        ),
        (
            "  pods: {}\n  drain:\n  - then: Hold",
            "team.yaml:9: Hold and Unknown need a `cause`",
        ),
        (
            "  pods: {}\n  drain:\n  - then: Release\n  - then: Budget",
            "team.yaml:9: a rule without `when` must be the last",
        ),
        (
            "  pods: {}\n  drain:\n  - when: pod.primry\n    then: Release",
            "team.yaml:9: `pod` has no `primry`; did you mean `primary`?",
        ),
        (
            "  pods: {}\n  drain:\n  - when: peers.exists(peer, peer.redy)\n    then: Release",
            "team.yaml:9: `peers` has no `redy`; did you mean `ready`?",
        ),
        (
            "  pods: {}\n  drain:\n  - when: has(related.backups)\n    then: Release",
            "team.yaml:9: `related` has no `backups`",
        ),
    ] {
        let text = document("ManagedResource", &format!("{resource}\n{rest}"));
        let error = load(&text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
