//! Which containers get a leader-election flag, and when.

use super::*;

const RULE: &str = "missing-leader-election";
const RETRY: &str = "--leader-election-retry-period=500ms";
const USUAL_RETRY: &str = "--leader-election-retry-period=1s";

fn sidecar(image: &str) -> Object {
    deployment("a").image(image)
}

#[test]
fn the_flag_follows_the_images_version_through_mirrors_and_digests() {
    let leases = "--leader-election-type=leases";
    for (image, args, flag) in [
        (PROVISIONER, "-v", "--leader-election"),
        (
            "mirror.example:5000/k8s/sig-storage/csi-provisioner:v6.3.0-build.4@sha256:0a",
            "-v",
            "--leader-election",
        ),
        (
            "longhornio/csi-attacher:v4.9.0-20250709",
            "-v",
            "--leader-election",
        ),
        (
            "quay.io/k8scsi/csi-provisioner:v1.6.0",
            leases,
            "--enable-leader-election",
        ),
        (
            "ghcr.io/external-secrets/external-secrets:v0.9.9",
            "certcontroller",
            "--enable-leader-election",
        ),
        (
            "ghcr.io/cloudnative-pg/cloudnative-pg:1.15.3",
            "controller",
            "--leader-elect",
        ),
        (
            "quay.io/argoproj/argocd:v3.5.1",
            "/usr/local/bin/argocd-applicationset-controller",
            "--enable-leader-election",
        ),
    ] {
        let mutated = World::new().mutated(None, &sidecar(image).args(&[args]));
        let mut expected = vec![args, flag];
        if flag == "--leader-election" {
            expected.push(if image == PROVISIONER {
                RETRY
            } else {
                USUAL_RETRY
            });
        }
        assert_eq!(*mutated.first_args(), json!(expected), "{image}");
        assert_eq!(
            mutated.0["metadata"]["annotations"]["keelhold.dev/injected"],
            format!("main={}", expected[1..].join(",main="))
        );
    }
}

#[test]
fn a_fix_that_could_do_harm_becomes_a_warning_that_says_why() {
    for (workload, why) in [
        (
            sidecar("registry.k8s.io/sig-storage/csi-provisioner:canary"),
            "which version",
        ),
        (
            sidecar("registry.k8s.io/sig-storage/csi-provisioner@sha256:0a"),
            "which version",
        ),
        (
            sidecar("example.com/fork/csi-provisioner:v5.0.1"),
            "its repository",
        ),
        (
            sidecar("quay.io/k8scsi/csi-provisioner:v1.6.0"),
            "only together with",
        ),
        (sidecar("quay.io/k8scsi/csi-attacher:v1.2.0"), "ConfigMap"),
        (
            sidecar("ghcr.io/cloudnative-pg/cloudnative-pg:1.16.0").args(&["controller"]),
            "not known",
        ),
        (
            sidecar(PROVISIONER).container(json!({"command": ["/other"]})),
            "starts a program",
        ),
        (
            sidecar(PROVISIONER).container(json!({"command": ["/bin/sh", "-c"]})),
            "a shell",
        ),
        (sidecar(PROVISIONER).container(json!({"args": null})), "CMD"),
        (
            sidecar(PROVISIONER).args(&["-leader-election=false"]),
            "explicit setting",
        ),
        (
            sidecar(PROVISIONER).args(&["--leader-election-namespace", "kube-system"]),
            "Leases in kube-system",
        ),
        (
            sidecar(PROVISIONER).pod(json!({"serviceAccountName": "other"})),
            "service account other cannot",
        ),
        (
            sidecar(PROVISIONER).owned_by(&owner("w")),
            "Widget w manages it",
        ),
        (deployment("a").electable().image(TRIDENT), "must run alone"),
        (
            deployment("a").annotation("keelhold.dev/leader-election", "typo=--x"),
            "names no container",
        ),
    ] {
        let world = World::new();
        assert_eq!(world.mutated(None, &workload).0, workload.0);
        assert_has(&world.create(&workload).says(Verdict::Warn, RULE), why);
    }
}

#[test]
fn a_switch_that_is_on_or_out_of_sight_is_left_alone() {
    let env =
        |name: &str, value: Value| json!({"env": [Object(json!({"name": name})).with(value).0]});
    let crossplane =
        sidecar("xpkg.crossplane.io/crossplane/crossplane:v2.0.0").args(&["core", "start"]);
    for workload in [
        sidecar(PROVISIONER).args(&["-leader-election"]),
        sidecar(PROVISIONER).args(&["--leader-election=false", "--leader_election=True"]),
        sidecar(PROVISIONER).args(&["--leader-election=$(ELECT)"]),
        sidecar(PROVISIONER).args(&["--node-deployment"]),
        sidecar(PROVISIONER).container(json!({"command": ["csi-provisioner", "--leader-election"]})),
        sidecar(PROVISIONER).container(json!({"command": ["sh", "-c"], "args": ["exec csi-provisioner \\\n --leader-election"]})),
        sidecar(PROVISIONER).recreate(),
        workload("DaemonSet", "a").image(PROVISIONER).rolling(1, 0),
        sidecar("quay.io/jetstack/cert-manager-controller:v1.21.1"),
        sidecar("public.ecr.aws/karpenter/controller:1.8.0").container(env("DISABLE_LEADER_ELECTION", json!({"value": "false"}))),
        crossplane.clone().container(env("LEADER_ELECTION", json!({"value": "true"}))),
        crossplane.container(env("LEADER_ELECTION", json!({"valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}))),
        sidecar("ghcr.io/external-secrets/external-secrets:v2.9.0").args(&["webhook"]),
    ] {
        assert_eq!(World::with(std::slice::from_ref(&workload)).finding(RULE).map(|finding| finding.message), None, "{workload}");
    }
    let inverted = sidecar("registry.k8s.io/ingress-nginx/controller:v1.15.1")
        .args(&["--disable-leader-election"]);
    assert_has(
        &World::new().create(&inverted).says(Verdict::Warn, RULE),
        "turns leader election off with --disable-leader-election",
    );
}

#[test]
fn a_flag_never_starts_a_rollout_of_its_own() {
    let (world, running) = (World::new(), sidecar(PROVISIONER));
    let is_injected = |old: &Object, new: Object| {
        world.mutated(Some(old), &new).first_args()[1] == "--leader-election"
    };
    assert!(!is_injected(&running, running.clone().label("a", "b")));
    assert!(!is_injected(&running, running.clone().replicas(2)));
    assert!(is_injected(&running, running.clone().ready_after(1)));
    assert!(is_injected(
        &running.clone().recreate(),
        running.clone().recreate().replicas(2)
    ));
}

#[test]
fn a_new_image_gets_the_flag_that_it_takes() {
    let world = World::new();
    let old = world.mutated(
        None,
        &sidecar("quay.io/k8scsi/csi-provisioner:v1.6.0").args(&["--leader-election-type=leases"]),
    );
    let upgraded = world.mutated(Some(&old), &old.clone().image(PROVISIONER));
    assert_eq!(
        *upgraded.first_args(),
        json!(["--leader-election-type=leases", "--leader-election", RETRY])
    );
    let replaced = world.mutated(Some(&upgraded), &upgraded.clone().image(APP));
    assert_eq!(
        (
            replaced.first_args(),
            &replaced.0["metadata"]["annotations"]
        ),
        (&json!(["--leader-election-type=leases"]), &json!({}))
    );
}

#[test]
fn otherwise_deny_spares_missing_access_and_unchanged_templates() {
    let world = World::new().policy(
        "Policy",
        json!({"rules": {RULE: {"action": "fix", "otherwise": "deny"}}}),
    );
    let refused = sidecar(PROVISIONER).args(&["--leader-election=false"]);
    assert_eq!(world.create(&refused).denials(), [RULE]);
    assert!(
        !world
            .update(&refused.clone().rolling(0, 1), &refused)
            .is_denied()
    );
    assert!(
        !world
            .create(&sidecar(PROVISIONER).pod(json!({"serviceAccountName": "other"})))
            .is_denied()
    );
}

#[test]
fn an_operators_workload_gets_the_flag_when_the_policy_says_so() {
    let world = World::new().policy(
        "Policy",
        json!({"rules": {RULE: {"action": "fix", "operatorManaged": true}}}),
    );
    assert_eq!(
        world
            .mutated(None, &sidecar(PROVISIONER).owned_by(&owner("w")))
            .first_args()[1],
        "--leader-election"
    );
}

fn provisioner(tag: &str) -> Object {
    sidecar(&format!(
        "registry.k8s.io/sig-storage/csi-provisioner:{tag}"
    ))
}

#[test]
fn an_extra_flag_goes_only_to_a_version_that_takes_it_and_has_it_unset() {
    let own = ["-leader_election_retry_period", "3s"];
    for (workload, expected) in [
        (
            provisioner("v3.0.0"),
            json!(["--verbose", "--leader-election", USUAL_RETRY]),
        ),
        (
            provisioner("v2.2.2"),
            json!(["--verbose", "--leader-election"]),
        ),
        (
            provisioner("v3.0.0").args(&own),
            json!([own[0], own[1], "--leader-election"]),
        ),
        (
            provisioner("v2.2.2").args(&["--leader-election"]),
            json!(["--leader-election"]),
        ),
    ] {
        assert_eq!(
            *World::new().mutated(None, &workload).first_args(),
            expected
        );
    }
}

#[test]
fn applying_the_same_manifest_again_keeps_the_extra_flag_in_every_mode() {
    let (mut world, manifest) = (World::new(), sidecar(PROVISIONER));
    let running = world.mutated(None, &manifest);
    for mode in [crate::engine::Mode::Enforce, crate::engine::Mode::Audit] {
        world.options.mode = mode;
        assert_eq!(world.mutated(Some(&running), &manifest).0, running.0);
        assert_eq!(world.mutated(Some(&running), &running).0, running.0);
    }
}

#[test]
fn a_workload_that_was_injected_earlier_gets_the_extra_flag_at_its_next_template_change() {
    let (world, manifest) = (World::new(), sidecar(PROVISIONER));
    let running = manifest
        .clone()
        .args(&["--verbose", "--leader-election"])
        .annotation("keelhold.dev/injected", "main=--leader-election");
    for unchanged in [manifest.clone(), running.clone().replicas(2)] {
        let stored = world.mutated(Some(&running), &unchanged);
        assert_eq!(stored.first_args(), running.first_args());
    }
    for changed in [manifest.ready_after(1), running.clone().ready_after(1)] {
        let stored = world.mutated(Some(&running), &changed);
        assert_eq!(
            *stored.first_args(),
            json!(["--verbose", "--leader-election", RETRY])
        );
    }
}

#[test]
fn an_extra_flag_is_taken_back_for_an_older_version_and_for_the_users_own_value() {
    let world = World::new();
    let running = world.mutated(None, &sidecar(PROVISIONER));
    let older = running
        .clone()
        .image("registry.k8s.io/sig-storage/csi-provisioner:v2.2.2");
    assert_eq!(
        *world.mutated(Some(&running), &older).first_args(),
        json!(["--verbose", "--leader-election"])
    );
    let own = "--leader-election-retry-period=3s";
    for edited in [&[own, "--leader-election", RETRY][..], &[own]] {
        let stored = world.mutated(Some(&running), &running.clone().args(edited));
        assert_eq!(*stored.first_args(), json!([own, "--leader-election"]));
    }
}

#[test]
fn a_request_that_cannot_be_judged_drops_no_injected_flag() {
    let world = World::new();
    let manifest = deployment("a").replicas(2).electable();
    let running = world.mutated(None, &manifest);
    let applied = running.clone().args(&["--verbose"]);
    let without_judging: fn(Context, &Request) -> Decision = |_, request| {
        crate::engine::mutate_without_judging(request, "it is busy").unwrap_or_else(|| Decision {
            refusal: Some("the failure policy decides".into()),
            ..Decision::default()
        })
    };
    let answer = |new: &Object| world.admit(without_judging, Some(new), Some(&running));

    let mut patched = applied.clone();
    json_patch::patch(&mut patched.0, &answer(&applied).patch).unwrap();
    assert_eq!(
        *patched.first_args(),
        json!(["--verbose", "--leader-elect"])
    );
    let own_choice = answer(&running.clone().args(&["--leader-elect=false"]));
    assert!(own_choice.patch.is_empty() && own_choice.refusal.is_none());
    for unsure in [applied.image(NEXT_APP), manifest] {
        assert_has(&answer(&unsure).refusal.unwrap(), "failure policy");
    }
}

fn self_electing() -> Object {
    sidecar(PROVISIONER).args(&["--leader-election"])
}

#[test]
fn a_workload_that_elects_by_itself_gets_the_extra_flag_when_its_pods_are_replaced_anyway() {
    let (world, running) = (World::new(), self_electing());
    for unchanged in [running.clone().label("a", "b"), running.clone().replicas(2)] {
        assert_eq!(world.mutated(Some(&running), &unchanged).0, unchanged.0);
    }
    for stored in [
        world.mutated(None, &running),
        world.mutated(Some(&running), &running.clone().ready_after(1)),
    ] {
        assert_eq!(*stored.first_args(), json!(["--leader-election", RETRY]));
        assert_eq!(
            stored.0["metadata"]["annotations"],
            json!({"keelhold.dev/added-flags": format!("main={RETRY}")})
        );
    }
}

#[test]
fn a_workload_that_elects_by_itself_keeps_the_extra_flag_in_every_mode() {
    let (mut world, manifest) = (World::new(), self_electing());
    let running = world.mutated(None, &manifest);
    for mode in [crate::engine::Mode::Enforce, crate::engine::Mode::Audit] {
        world.options.mode = mode;
        assert_eq!(world.mutated(Some(&running), &manifest).0, running.0);
        assert_eq!(world.mutated(Some(&running), &running).0, running.0);
    }
    assert_eq!(world.mutated(None, &manifest).0, manifest.0);
}

#[test]
fn a_workload_that_elects_by_itself_gets_no_extra_flag_that_could_do_harm() {
    for workload in [
        self_electing().args(&["--leader-election", "--leader-election-retry-period=26s"]),
        self_electing().args(&["--leader-election=$(ELECT)"]),
        self_electing().image("registry.k8s.io/sig-storage/csi-provisioner:canary"),
        self_electing().container(json!({"command": ["sh", "-c"]})),
        self_electing().owned_by(&owner("w")),
        self_electing().exempt(RULE),
    ] {
        assert_eq!(World::new().mutated(None, &workload).0, workload.0);
    }
}

#[test]
fn a_workload_that_elects_by_itself_loses_the_extra_flag_with_its_reason() {
    let world = World::new();
    let running = world.mutated(None, &self_electing());
    let own = "--leader-election-retry-period=3s";
    let older = "registry.k8s.io/sig-storage/csi-provisioner:v2.2.2";
    for (edited, expected) in [
        (running.clone().image(older), json!(["--leader-election"])),
        (
            running.clone().args(&["--leader-election", own, RETRY]),
            json!(["--leader-election", own]),
        ),
        (
            running.clone().args(&["--leader-election=false", RETRY]),
            json!(["--leader-election=false"]),
        ),
    ] {
        let stored = world.mutated(Some(&running), &edited);
        assert_eq!(*stored.first_args(), expected);
        assert_eq!(stored.0["metadata"]["annotations"], json!({}));
    }
    let injected = world.mutated(Some(&running), &running.clone().args(&["-v", RETRY]));
    assert_eq!(
        injected.0["metadata"]["annotations"],
        json!({"keelhold.dev/injected": format!("main=--leader-election,main={RETRY}")})
    );
}

#[test]
fn an_extra_flag_with_an_outdated_value_stays_until_the_next_template_change() {
    let (world, manifest) = (World::new(), sidecar(PROVISIONER));
    let record = format!("main=--leader-election,main={USUAL_RETRY}");
    let running = manifest
        .clone()
        .args(&["--verbose", "--leader-election", USUAL_RETRY])
        .annotation("keelhold.dev/injected", &record);
    for unchanged in [&manifest, &running] {
        assert_eq!(world.mutated(Some(&running), unchanged).0, running.0);
    }
    let expected = world.mutated(None, &manifest.clone().ready_after(1));
    for changed in [manifest, running.clone()] {
        assert_eq!(
            world.mutated(Some(&running), &changed.ready_after(1)).0,
            expected.0
        );
    }
}
