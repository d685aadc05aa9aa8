//! Where the leader-election flag would silence a controller, and where an election cannot be won.

use super::*;

const RULE: &str = "missing-leader-election";

fn provisioner(name: &str) -> Object {
    deployment(name).image(PROVISIONER)
}

fn gets_flag(world: &World, workload: &Object) -> bool {
    world.mutated(None, workload).first_args() != workload.first_args()
}

#[test]
fn a_program_with_credentials_of_its_own_gets_no_flag() {
    let world = World::new();
    for args in [
        &["--kubeconfig=/etc/k"][..],
        &["-kubeconfig", "/etc/k"],
        &["--kube-config=$(FILE)"],
        &["--kubeConfigPath=/k"],
        &["--master", "https://a"],
    ] {
        let workload = provisioner("a").args(args);
        assert!(!gets_flag(&world, &workload), "{args:?}");
        assert_has(
            &world.create(&workload).says(Verdict::Warn, RULE),
            "does not act as its service account",
        );
    }
    assert!(!gets_flag(
        &world,
        &provisioner("a").container(json!({"env": [{"name": "KUBECONFIG", "value": "/k"}]}))
    ));
    for harmless in [
        "--kubeconfig=",
        "--authentication-kubeconfig=/k",
        "--master-volume=a",
    ] {
        assert!(
            gets_flag(&world, &provisioner("a").args(&[harmless])),
            "{harmless}"
        );
    }
}

#[test]
fn the_sidecars_of_one_driver_share_a_lease_and_those_of_two_do_not() {
    let with_driver = |name, driver: &str, elects: &[&str]| {
        let sidecar = json!({"name": "provisioner", "image": PROVISIONER, "args": elects});
        let driver =
            json!({"name": "driver", "image": APP, "args": [format!("--drivername={driver}")]});
        deployment(name).pod(json!({"containers": [sidecar, driver]}))
    };
    let world = World::with(&[with_driver("first", "disk", &["--leader-election"])]);
    assert!(gets_flag(&world, &with_driver("second", "file", &["-v"])));
    let twin = with_driver("second", "disk", &["-v"]);
    assert!(!gets_flag(&world, &twin));
    assert_has(
        &world.create(&twin).says(Verdict::Warn, RULE),
        "share its Lease with Deployment first",
    );
}

#[test]
fn a_deployment_without_a_surge_still_gets_its_flag() {
    assert!(gets_flag(&World::new(), &provisioner("a").rolling(0, 1)));
}

#[test]
fn an_unknown_program_that_elects_needs_some_lock() {
    let elects = deployment("a")
        .args(&["--leader-elect"])
        .pod(json!({"serviceAccountName": "own"}));
    let finding = |objects: &[Object]| World::with(objects).finding("missing-lease-access");
    assert_has(
        &finding(std::slice::from_ref(&elects)).unwrap().message,
        "cannot write any Lease or ConfigMap",
    );

    let [role, binding] = lease_access("own", &[]);
    let on_config_maps = |verb| {
        role.clone().with(
            json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": [verb]}]}),
        )
    };
    assert!(finding(&[elects.clone(), on_config_maps("get"), binding.clone()]).is_some());
    assert!(finding(&[elects.clone(), on_config_maps("update"), binding]).is_none());
    assert!(finding(&[elects.args(&["--leader-elect", "--kubeconfig=/k"])]).is_none());
}

/// As it is stored after an apply that Keelhold did not see.
fn with_dropped_flag() -> Object {
    provisioner("a").annotation("keelhold.dev/injected", "main=--leader-election")
}

#[test]
fn the_next_apply_restores_a_flag_that_was_dropped_while_keelhold_was_off() {
    let stored = with_dropped_flag();
    let restored = World::new().mutated(Some(&stored), &stored);
    assert_eq!(restored.first_args()[1], "--leader-election");
    assert_has(
        &restored.0["metadata"]["annotations"].to_string(),
        "main=--leader-election",
    );
}

#[test]
fn a_dropped_flag_that_cannot_be_restored_keeps_its_record_and_warns() {
    let stored = with_dropped_flag().pod(json!({"serviceAccountName": "powerless"}));
    let decision = World::new().admit(crate::engine::mutate, Some(&stored), Some(&stored));
    assert_eq!(decision.patch, []);
    assert_has(
        &decision.notices[0],
        "has lost the injected --leader-election",
    );
}

#[test]
fn a_flag_that_was_added_is_not_asked_for() {
    let decision = World::new().admit(crate::engine::mutate, Some(&provisioner("a")), None);
    let text = decision.says(Verdict::Fix, RULE);
    assert!(
        text.contains("Keelhold added --leader-election") && !text.contains("Add --"),
        "{text}"
    );
}

#[test]
fn scaling_an_unelected_controller_to_two_warns() {
    let world = World::with(&[provisioner("a")]);
    let decision = world.scale("a", 1, 2);
    assert_has(
        &decision.says(Verdict::Warn, RULE),
        "up to 2 replicas run at once",
    );
    assert!(
        decision
            .findings
            .iter()
            .any(|finding| finding.rule.name() == RULE && finding.is_new)
    );
}
