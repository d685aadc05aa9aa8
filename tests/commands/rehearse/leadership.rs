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
