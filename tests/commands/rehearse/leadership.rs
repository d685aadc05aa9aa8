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

const STAYS: &str = "the pause at a change of leader stays";

fn electing() -> Object {
    web().args(&["--leader-elect"])
}

/// Two replicas and a Keelhold that frees Leases.
fn freeing(workload: Object) -> Saved {
    with_keelhold(Saved::with_nodes(2), "--lease-release").run(workload, &["n1", "n2"])
}

fn lease(holder: &str) -> Object {
    lease_held_by("").spec(json!({"holderIdentity": holder}))
}

#[test]
fn where_keelhold_cannot_free_the_lease_the_pause_stays() {
    let cert_manager = web()
        .image("quay.io/jetstack/cert-manager-controller:v1.21.1")
        .args(&["--leader-election-namespace=default"]);
    let by_java = json!({"managedFields": [{"manager": "Kubernetes Java Client"}]});
    let leader = lease("web-r1-0");
    for (workload, lease, why) in [
        (
            workload("StatefulSet", "web"),
            lease("web-0_1"),
            "can recur",
        ),
        (
            electing().pod(json!({"hostNetwork": true})),
            lease("n1_1"),
            "a node's",
        ),
        (
            electing().pod(json!({"hostname": "fixed"})),
            lease("fixed_1"),
            "not the pod's name",
        ),
        (
            cert_manager,
            lease("web-r1-0-external-cert-manager-controller"),
            "adds words",
        ),
        (electing(), leader.clone().metadata(by_java), "Java elector"),
        (
            electing(),
            leader.metadata(json!({"namespace": "kube-system"})),
            "may not write",
        ),
    ] {
        freeing(workload)
            .with(lease)
            .rehearse("drain n1")
            .shows("web", "may gap", &[why, STAYS]);
    }
}

#[test]
fn without_leases_the_spec_says_whether_the_pause_stays() {
    freeing(electing())
        .rehearse("drain n1")
        .shows("web", "safe", &["Keelhold frees the Lease"]);
    freeing(electing().pod(json!({"hostNetwork": true})))
        .rehearse("drain n1")
        .shows("web", "may gap", &[STAYS]);
}

#[test]
fn a_namesake_of_another_namespaces_leader_holds_nothing() {
    let other = json!({"namespace": "other"});
    let twin = workload("StatefulSet", "web").metadata(other.clone());
    freeing(workload("StatefulSet", "web"))
        .run(twin, &["n2"])
        .with(lease("web-0").metadata(other))
        .rehearse("drain n1")
        .shows("web", "safe", &[]);
}

#[test]
fn a_start_time_frees_the_lease_only_if_it_fits_one_pod() {
    const FIRST: &str = "2030-01-01T00:00:00Z";
    let started = |time| {
        let status = json!({"name": "main", "state": {"running": {"startedAt": time}}});
        json!({"status": {"containerStatuses": [status]}})
    };
    let unread = freeing(provisioner("v5.3.0", &[])).with(lease("1893456000500-8081-lock"));
    let drain = |second| {
        let saved = unread.clone().patch("web-r1-0", started(FIRST));
        saved
            .patch("web-r1-1", started(second))
            .rehearse("drain n1")
    };
    drain("2030-01-01T00:00:01Z").shows("web", "safe", &["Keelhold frees the Lease"]);
    drain(FIRST).shows("web", "may gap", &["more than one pod", STAYS]);
    unread
        .rehearse("drain n1")
        .shows("web", "may gap", &[STAYS]);
}

#[test]
fn a_leader_that_no_lease_names_is_unseen() {
    let elsewhere = lease("stranger").metadata(json!({"namespace": "other"}));
    freeing(electing())
        .with(elsewhere)
        .rehearse("drain n1")
        .shows(
            "web",
            "may gap",
            &["web-r1-0 may be its leader", "finds none"],
        );
}

#[test]
fn one_programs_lease_does_not_show_the_leader_of_another() {
    let mut workload = electing();
    let second =
        json!({"name": "second", "image": "example.com/second:1", "args": ["--leader-elect"]});
    let containers = &mut workload.0["spec"]["template"]["spec"]["containers"];
    containers.as_array_mut().unwrap().push(second);
    let drain = |workload| {
        freeing(workload)
            .with(lease("web-r1-1_1"))
            .rehearse("drain n1")
    };
    drain(electing()).shows("web", "safe", &[]);
    drain(workload).shows("web", "may gap", &["may be its leader"]);
}

#[test]
fn a_keelhold_that_is_drained_with_the_leader_may_not_free_its_lease() {
    led_from_n1(web())
        .run(keelhold_server(&["--lease-release"]), &["n1"])
        .rehearse("drain n1")
        .shows("web", "may gap", &["two replicas of Keelhold"]);
}
