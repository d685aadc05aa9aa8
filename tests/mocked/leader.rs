//! One replica leads, and only while it really holds the Lease.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;

const LEADER: &str = "keelhold_leader";

#[test]
fn a_leader_that_cannot_renew_stops_leading_and_says_so() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("old").recreate()));
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric("keelhold_findings", &["single-replica-recreate"], 1.0);

    mock.fail(&["update"], "leases", Fault::Stall);
    replica.wait_for_metric(LEADER, &[], 0.0);
    wait_until("its findings are no longer shown", || {
        replica.metric("keelhold_findings", &[]).is_nan()
    });
    wait_for_event(&mock, "Degraded", "cannot hold its Lease");
    assert_eq!(replica.0.admin("/healthz").status, 200);

    mock.recover();
    replica.wait_for_metric(LEADER, &[], 1.0);
    replica.wait_for_metric("keelhold_findings", &["single-replica-recreate"], 1.0);
}

#[test]
fn a_leader_whose_lease_was_taken_stops_leading() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric(LEADER, &[], 1.0);
    let taken = object("coordination.k8s.io/v1", "Lease", "keelhold")
        .spec(json!({"holderIdentity": "other"}));
    mock.put("keelhold", &taken);
    replica.wait_for_metric(LEADER, &[], 0.0);
}

#[test]
fn a_leader_gives_up_its_lease_when_it_is_told_to_stop() {
    let mock = MockApi::start();
    let replica = Replica::ready(&mock, &["--drain=1h"]);
    let holder = || {
        let lease = mock.get("leases", "keelhold", "keelhold").unwrap();
        lease["spec"]["holderIdentity"].clone()
    };
    replica.wait_for_metric(LEADER, &[], 1.0);
    assert_ne!(holder(), "");

    replica.0.terminate();
    wait_until("the Lease has no holder", || holder() == "");
}

#[test]
fn a_reconciler_that_is_stalled_shows_in_health_and_metrics() {
    let mock = MockApi::start();
    // Each write takes the client's whole time limit, and one turn makes all of them.
    mock.fail(&["create"], "poddisruptionbudgets", Fault::Stall);
    for name in ["a", "b", "c", "d", "e"] {
        mock.put("team", &available(deployment(name).replicas(2)));
    }
    let replica = Replica::ready(&mock, &[]);
    replica.wait_for_metric("keelhold_reconciler_stalled", &["budgets"], 1.0);
    assert_eq!(replica.0.admin("/healthz").body, "stalled: budgets\n");
    assert_eq!(replica.metric(LEADER, &[]), 1.0);

    mock.recover();
    replica.wait_for_metric("keelhold_reconciler_stalled", &["budgets"], 0.0);
    assert_eq!(replica.0.admin("/healthz").body, "ok\n");
}
