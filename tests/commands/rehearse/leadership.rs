//! What a drain does to a workload whose leader it evicts.

use super::*;

fn lease_held_by(pod: &str) -> Object {
    let spec = json!({"holderIdentity": format!("{pod}_1234"), "leaseDurationSeconds": 15});
    object("coordination.k8s.io/v1", "Lease", "lock").spec(spec)
}

/// Two replicas, of which the one on n1 leads.
fn led_from_n1(workload: Object) -> Saved {
    let lease = lease_held_by(&format!("{}-r1-0", workload.name()));
    Saved::with_nodes(2)
        .run(workload, &["n1", "n2"])
        .with(lease)
}

#[test]
fn evicting_the_leader_may_stop_the_work() {
    let saved = led_from_n1(web());
    saved
        .rehearse("drain n1")
        .shows("web", "may gap", &["Lease lock", r#""leastGapSeconds":15"#]);
    saved.rehearse("drain n2").shows("web", "safe", &[]);
}

#[test]
fn keelholds_own_leader_gives_up_its_lease() {
    led_from_n1(keelhold_server(&["--mode=audit"]))
        .rehearse("drain n1")
        .shows("keelhold", "safe", &["gives up the Lease"]);
}

#[test]
fn the_help_says_what_keeps_keelhold_from_freeing_the_lease() {
    let drain = |workload, flags: &[&str]| {
        led_from_n1(workload)
            .run(keelhold_server(flags), &["n2"])
            .rehearse("drain n1")
    };
    let enforced = ["--lease-release", "--mode=enforce"];
    drain(web(), &enforced).shows("web", "safe", &["Keelhold frees the Lease"]);

    let in_kube_system = web().metadata(json!({"namespace": "kube-system"}));
    let reports = [
        (drain(web(), &["--mode=enforce"]), "leaseRelease.enabled"),
        (
            drain(web(), &["--lease-release", "--mode=audit"]),
            "enforce mode for its namespace",
        ),
        (
            drain(in_kube_system, &enforced),
            "leaves its namespace alone",
        ),
        (
            drain(web().exempt("abandoned-lease"), &enforced),
            "the rule abandoned-lease",
        ),
    ];
    for (report, help) in reports {
        report.shows("web", "may gap", &[help]);
    }
}

const RELEASE_GATE: &str = "--feature-gates=ReleaseLeaderElectionOnExit=true";

fn provisioner(version: &str, flags: &[&str]) -> Object {
    web()
        .image(&format!(
            "registry.k8s.io/sig-storage/csi-provisioner:{version}"
        ))
        .args(&[&["--leader-election"], flags].concat())
}

#[test]
fn a_program_with_its_release_flag_gives_up_its_lease() {
    let cases: [(&str, &[&str], &str); 6] = [
        ("v6.0.0", &[RELEASE_GATE], "safe"),
        (
            "v6.0.0",
            &[
                "--feature-gates",
                "Topology=true,ReleaseLeaderElectionOnExit=true",
            ],
            "safe",
        ),
        ("v6.0.0", &[], "may gap"),
        (
            "v6.0.0",
            &["--feature-gates=ReleaseLeaderElectionOnExit=false"],
            "may gap",
        ),
        (
            "v6.0.0",
            &["--other=ReleaseLeaderElectionOnExit=true"],
            "may gap",
        ),
        ("v5.3.0", &[RELEASE_GATE], "may gap"),
    ];
    for (version, flags, outcome) in cases {
        led_from_n1(provisioner(version, flags))
            .rehearse("drain n1")
            .shows("web", outcome, &["Lease"]);
    }
}

#[test]
fn an_unknown_sidecar_may_be_the_one_that_holds_the_lease() {
    let mut workload = provisioner("v6.0.0", &[RELEASE_GATE]);
    let containers = &mut workload.0["spec"]["template"]["spec"]["containers"];
    let driver = json!({"name": "driver", "image": "example.com/driver:1.0"});
    containers.as_array_mut().unwrap().push(driver);
    led_from_n1(workload)
        .rehearse("drain n1")
        .shows("web", "may gap", &["Lease lock"]);
}
