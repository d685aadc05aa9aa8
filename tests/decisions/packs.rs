//! The packs that guard the resources of described operators.

use super::examples::documents;
use super::*;

const RULE: &str = "delete-during-rollout";
const OPERATOR: &str = "system:serviceaccount:team:postgres";

fn load(files: &[PolicyFile], pack: &str) -> PolicySet {
    PolicySet::load(files, &[pack.into()]).unwrap()
}

fn with_pack(user: &'static str) -> World {
    World {
        policies: Arc::new(load(&[], "cloudnative-pg")),
        user,
        ..World::new()
    }
}

fn cluster(version: &str, phase: &str) -> Object {
    object(&format!("postgresql.cnpg.io/{version}"), "Cluster", "db")
        .spec(json!({"instances": 3}))
        .with(json!({"status": {"phase": phase}}))
}

fn upgrading() -> Object {
    cluster("v1", "Upgrading cluster")
}

#[test]
fn only_the_pack_refuses_a_delete_in_mid_upgrade_at_any_version() {
    assert!(World::new().delete(&upgrading()).findings.is_empty());
    let world = with_pack("someone");
    for version in ["v1", "v2"] {
        let denials = |phase| world.delete(&cluster(version, phase)).denials();
        assert_eq!(denials("Upgrading cluster"), [RULE]);
        assert!(denials("Cluster in healthy state").is_empty());
    }
}

#[test]
fn an_operators_own_delete_passes() {
    let mut world = with_pack(OPERATOR);
    let running = deployment("operator").pod(json!({"serviceAccountName": "postgres"}));
    world.put(std::slice::from_ref(&running));
    assert_eq!(world.delete(&upgrading()).denials(), [RULE]);
    let owned = upgrading().owned_by(&owner("platform"));
    world.delete(&owned).says(Verdict::Warn, RULE);
    assert_eq!(with_pack("someone").delete(&owned).denials(), [RULE]);

    world.put(&[running.image("ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0")]);
    let warning = world.delete(&upgrading()).says(Verdict::Warn, RULE);
    assert_has(&warning, "an operator asked for it");
}

#[test]
fn kubernetes_own_clean_up_passes() {
    for user in [
        "system:serviceaccount:kube-system:generic-garbage-collector",
        "system:serviceaccount:kube-system:namespace-controller",
    ] {
        assert!(with_pack(user).delete(&upgrading()).findings.is_empty());
    }
}

#[test]
fn the_users_own_guard_takes_the_place_of_the_packs() {
    let own = object("keelhold.dev/v1", "ManagedResource", "mine").spec(json!({
        "resource": {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster"},
        "rollingOut": "object.status.phase == 'Busy'",
    }));
    let file = PolicyFile {
        name: "mine".into(),
        text: own.to_string(),
    };
    let world = World {
        policies: Arc::new(load(&[file], "cloudnative-pg")),
        ..World::new()
    };
    assert!(world.delete(&upgrading()).denials().is_empty());
    assert_eq!(world.delete(&cluster("v1", "Busy")).denials(), [RULE]);
}

#[test]
fn the_chart_knows_each_pack_and_the_kinds_that_it_guards() {
    let schema = include_str!("../../charts/keelhold/values.schema.json");
    let schema: Value = serde_json::from_str(schema).unwrap();
    let packs = PolicySet::all_packs();
    assert_eq!(
        schema["properties"]["packs"]["items"]["enum"],
        json!(packs),
        "update `packs` in charts/keelhold/values.schema.json"
    );

    let mut guarded = Vec::new();
    for pack in &packs {
        let policies = load(&[], pack);
        for resource in policies.watched_types() {
            if policies.is_guarded_by_pack(&resource) {
                guarded.push(json!([pack, resource.group(), resource.kind]).to_string());
            }
        }
    }
    let chart = documents(include_str!("../../charts/keelhold/files/packs.yaml"));
    let mut listed = Vec::new();
    for (pack, entries) in chart[0].0.as_object().unwrap() {
        for entry in entries.as_array().unwrap() {
            let text = |field: &str| entry[field].as_str().unwrap();
            assert!(
                text("resource").starts_with(&text("kind").to_lowercase()),
                "{entry}"
            );
            listed.push(json!([pack, text("group"), text("kind")]).to_string());
        }
    }
    guarded.sort();
    listed.sort();
    assert_eq!(listed, guarded, "update charts/keelhold/files/packs.yaml");
}
