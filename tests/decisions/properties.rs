//! What holds for every workload. The seed is fixed, so a failure repeats.

mod advice;

use super::budgets::created;
use super::*;
use crate::engine::Mode;
use proptest::prelude::*;
use proptest::sample::select;

static DENY_ALL: LazyLock<Arc<PolicySet>> = LazyLock::new(|| {
    let rules = keelhold::internals::rules::RuleId::ALL
        .iter()
        .filter(|rule| rule.name() != "gate")
        .map(|rule| (rule.name(), "deny"));
    World::new()
        .policy("Policy", json!({"rules": rules.collect::<Value>()}))
        .policies
});

fn workloads() -> impl Strategy<Value = Object> {
    let images = select(vec![
        APP,
        PROVISIONER,
        TRIDENT,
        "quay.io/k8scsi/csi-provisioner:v1.6.0",
        "ghcr.io/fluxcd/source-controller:v1.9.1",
    ]);
    let words = select(vec![
        "-v",
        "--leader-election",
        "--leader-elect=false",
        "--enable-leader-election",
        "--leader-election-type=leases",
        "sh",
        "--",
    ]);
    let command_line = || proptest::option::of(proptest::collection::vec(words.clone(), 0..3));
    let changes: Vec<fn(Object) -> Object> = vec![
        Object::electable,
        |shape| {
            if shape.0["kind"] == "Deployment" {
                shape.recreate()
            } else {
                shape.on_delete()
            }
        },
        |shape| shape.rolling(0, "50%"),
        |shape| shape.host_port(80),
        |shape| shape.anti_affinity(json!({})),
        |shape| shape.annotation("other", "x"),
        |shape| shape.annotation("keelhold.dev/injected", "main=--leader-election,gone=--x"),
        |shape| shape.owned_by(&owner("w")),
        |shape| shape.pod_metadata(json!({"labels": {"tier": "shared"}})),
        |shape| {
            shape
                .pod_metadata(json!({"labels": {"tier": "shared"}}))
                .spec(json!({"selector": {"matchLabels": {"app": null, "tier": "shared"}}}))
        },
        |shape| {
            shape.pod(json!({"initContainers": [{"name": "once", "image": APP}, {"name": "side", "image": PROVISIONER, "args": ["-v"], "restartPolicy": "Always"}]}))
        },
    ];
    let basics = (
        select(vec!["Deployment", "StatefulSet", "DaemonSet"]),
        select(vec!["a", "b", "c"]),
        0..5_u32,
    );
    (
        basics,
        images,
        command_line(),
        command_line(),
        proptest::sample::subsequence(changes, 0..5),
    )
        .prop_map(|((kind, name, replicas), image, command, args, changes)| {
            let base = workload(kind, name)
                .replicas(replicas)
                .image(image)
                .container(json!({"command": command, "args": args}));
            changes
                .into_iter()
                .fold(base, |shape, change| change(shape))
        })
}

fn verdicts(decision: &Decision) -> Vec<(&'static str, Verdict)> {
    decision
        .findings
        .iter()
        .map(|finding| (finding.rule.name(), finding.verdict))
        .collect()
}

proptest! {
    #![proptest_config(seeded::config(100))]

    #[test]
    fn every_patch_applies_and_a_second_pass_changes_nothing(old in workloads(), new in workloads()) {
        let world = World::new();
        let old = world.mutated(None, &old);
        prop_assert_eq!(&world.mutated(None, &old).0, &old.0);
        let new = new.with(json!({"kind": old.0["kind"]})).rolling(1, 0);
        let once = world.mutated(Some(&old), &new);
        prop_assert_eq!(world.mutated(Some(&old), &once).0, once.0);
    }

    #[test]
    fn applying_the_same_manifest_changes_no_template_in_any_mode(manifest in workloads(), mode in select(vec![Mode::Enforce, Mode::Warn, Mode::Audit])) {
        let mut world = World::new();
        let live = world.mutated(None, &manifest);
        world.options.mode = mode;
        world.remove(&lease_access("default", &[])[1]);
        prop_assert_eq!(&world.mutated(Some(&live), &manifest).0["spec"], &live.0["spec"]);
    }

    #[test]
    fn an_unchanged_restarted_or_scaled_up_object_is_never_denied(old in workloads(), more in 0..3_u64) {
        let world = World { policies: DENY_ALL.clone(), ..World::with(&nodes(2)) };
        let scaled = old.clone().spec(json!({"replicas": old.0["spec"]["replicas"].as_u64().unwrap() + more}));
        for new in [old.clone(), scaled, old.clone().pod_metadata(json!({"annotations": {"restarted": "now"}})), old.clone().replicas(0)] {
            prop_assert_eq!(world.update(&old, &new).denials(), Vec::<&str>::new());
        }
    }

    #[test]
    fn a_generated_budget_never_blocks_or_overlaps(workloads in proptest::collection::vec(workloads(), 1..5), has_own in any::<bool>()) {
        let mut world = World::with(&workloads);
        if has_own {
            world.put(&[budget("own", "a", json!({"maxUnavailable": 1}))]);
        }
        let generated = created(&world);
        // Without Keelhold's label they are judged like anyone's.
        world.put(&generated.iter().map(|budget| budget.clone().metadata(json!({"labels": null}))).collect::<Vec<_>>());
        let blamed = world.findings().into_iter().filter(|finding| finding.object.name.ends_with("-keelhold"));
        prop_assert_eq!(blamed.map(|finding| finding.message).collect::<Vec<_>>(), Vec::<String>::new());
    }

    #[test]
    fn audit_and_enforce_find_the_same(manifest in workloads()) {
        let mut world = World::with(&nodes(2));
        let enforced = [verdicts(&world.admit(crate::engine::mutate, Some(&manifest), None)), verdicts(&world.create(&world.mutated(None, &manifest)))].concat();
        world.options.mode = Mode::Audit;
        let audited = verdicts(&world.create(&manifest));
        world.put(std::slice::from_ref(&manifest));
        let surveyed = world.findings().iter().map(|finding| (finding.rule.name(), finding.verdict)).collect::<Vec<_>>();
        let sorted = |mut verdicts: Vec<_>| { verdicts.sort(); verdicts };
        prop_assert_eq!(sorted(enforced), sorted(audited.clone()));
        prop_assert_eq!(audited, surveyed);
    }
}
