//! Holders that name no pod, but the time at which their process started.

use super::*;

const STARTED: &str = "2030-01-01T09:00:02Z";

fn provisioner(name: &str, tag: &str) -> Object {
    deployment(name)
        .image(&format!(
            "registry.k8s.io/sig-storage/csi-provisioner:{tag}"
        ))
        .args(&["--leader-election", "--leader-election-retry-period=1s"])
}

fn holder_since(time: &str) -> String {
    let time: Timestamp = time.parse().unwrap();
    format!("{}-8081-disk-example-com", time.as_millisecond())
}

fn led_by(workload: &Object) -> Case {
    Case::of(workload).holder(&holder_since("2030-01-01T09:00:02.700Z"))
}

fn leader() -> Case {
    led_by(&provisioner("a", "v5.3.0"))
}

fn running_since(workload: &Object, time: &str) -> Object {
    let status = json!({"name": "main", "state": {"running": {"startedAt": time}}});
    pod_of(workload, 1).with(json!({"status": {"containerStatuses": [status]}}))
}

#[test]
fn only_the_versions_that_write_a_start_time_are_told_by_one() {
    for (tag, is_freed) in [
        ("v3.1.0", false),
        ("v3.1.1", true),
        ("v5.3.0", true),
        ("v6.1.2", true),
        ("v6.2.0", false),
        ("canary", true),
    ] {
        assert_eq!(led_by(&provisioner("a", tag)).is_freed(), is_freed, "{tag}");
    }
    assert!(!led_by(&deployment("a").args(&["--leader-elect"])).is_freed());
}

#[test]
fn the_pods_own_version_counts_and_not_its_successors() {
    let mut case = leader();
    case.world.put(&[provisioner("a", "v6.3.0")]);
    assert!(case.is_freed());
}

#[test]
fn a_time_at_which_the_container_was_not_starting_is_anothers() {
    for time in ["2030-01-01T09:00:01.999Z", "2030-01-01T09:01:02Z"] {
        assert!(
            leader().holder(&holder_since(time)).verdict().is_none(),
            "{time}"
        );
    }
}

#[test]
fn a_pod_that_started_later_is_not_the_holder() {
    let next = running_since(&provisioner("a", "v5.3.0"), "2030-01-01T09:00:03Z");
    assert!(leader().beside(next).is_freed());
}

#[test]
fn where_two_pods_could_be_the_holder_the_lease_is_left() {
    let own = provisioner("a", "v5.3.0");
    let unreported = pod_of(&own, 1).with(json!({"status": {"startTime": STARTED}}));
    let bare = running_since(&own, STARTED).metadata(json!({"ownerReferences": null}));
    let fork = deployment("b").image("example.com/fork:1");
    let elsewhere =
        provisioner("a", "v5.3.0").args(&["--leader-election", "--leader-election-namespace=team"]);
    for other in [
        running_since(&own, STARTED),
        running_since(&own, "2030-01-01T01:00:00Z"),
        running_since(&provisioner("b", "v4.0.0"), STARTED),
        running_since(&fork, STARTED),
        running_since(&elsewhere, STARTED).metadata(json!({"namespace": "other"})),
        unreported,
        bare,
    ] {
        assert_has(&leader().beside(other).left(), "fits more than one pod");
    }
}

#[test]
fn a_pod_that_elects_in_another_way_or_place_is_no_doubt() {
    let own = provisioner("a", "v5.3.0");
    for other in [
        running_since(&provisioner("b", "v6.3.0"), STARTED),
        running_since(&own.clone().args(&["--verbose"]), STARTED),
        running_since(&own, STARTED).metadata(json!({"namespace": "other"})),
    ] {
        assert!(leader().beside(other.clone()).is_freed(), "{other}");
    }
}

#[test]
fn an_older_driver_in_the_namespace_is_no_doubt_while_it_holds_a_lease_of_its_own() {
    let with_its_lease = |renewed: &str| {
        let older = running_since(&provisioner("b", "v5.3.0"), "2030-01-01T01:00:00Z");
        let mut case = leader().beside(older);
        let holder = holder_since("2030-01-01T01:00:01Z");
        let spec =
            json!({"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 15});
        case.other_leases = vec![case.lease.clone().metadata(json!({"name": "b"})).spec(spec)];
        case
    };
    assert!(with_its_lease("2030-01-01T09:59:58Z").is_freed());
    assert!(!with_its_lease("2030-01-01T02:00:00Z").is_freed());
}

#[test]
fn a_stateful_sets_pod_is_told_from_its_successor_by_the_time() {
    let set = provisioner("a", "v5.3.0").with(json!({"kind": "StatefulSet"}));
    let next = running_since(&set, "2030-01-01T10:00:01Z").metadata(json!({"name": "a-0"}));
    assert!(led_by(&set).beside(next).is_freed());
}

#[test]
fn the_lease_must_miss_a_renewal_first_since_a_holder_may_run_on_unseen() {
    let delay = |workload: Object, wait: &str| {
        let mut case = led_by(&workload);
        case.world.wait(wait);
        case.verdict().unwrap().release.unwrap().delay.as_millis()
    };
    let lone = provisioner("a", "v5.3.0");
    assert_eq!(delay(lone.clone(), "1s"), 650);
    assert_eq!(delay(lone.clone(), "2s"), 0);
    // The holder's clock is ahead of Keelhold's.
    assert_eq!(delay(lone.clone(), "0s"), 1_250);
    assert_eq!(
        delay(lone.clone().args(&["--leader-election"]), "1s"),
        4_650
    );
    assert_eq!(delay(lone.replicas(2), "1m"), 2_250);
}

#[test]
fn a_renewal_period_or_an_identity_that_is_not_known_is_a_doubt() {
    for flag in [
        "--leader-election-retry-period=$(PERIOD)",
        "--leader-election-retry-period=9999999h",
        "--kubeconfig=/other",
    ] {
        let workload = provisioner("a", "v5.3.0").args(&["--leader-election", flag]);
        assert_has(&led_by(&workload).left(), "cannot check the start time");
    }
}

#[test]
fn the_other_pods_are_looked_for_wherever_the_program_elects_on_that_lease() {
    let mut case = leader();
    for (namespace, lease_namespace) in [("visitor", NAMESPACE), ("apart", "apart")] {
        let flag = format!("--leader-election-namespace={lease_namespace}");
        let other = provisioner("b", "v5.3.0")
            .args(&["--leader-election", &flag])
            .metadata(json!({"namespace": namespace}));
        let source = Source::Workloads(Kind::Deployment);
        let summary = source.parse(&other.to_string()).unwrap();
        case.world
            .inventory
            .set(source, namespace, "b", Some(summary));
    }
    let namespaces = [NAMESPACE, "visitor"].map(|name| PeerSearch::Namespace(name.into()));
    assert_eq!(case.peer_searches(), namespaces);
}
