//! Keelhold is never the cause of an outage, even with `failurePolicy: Fail`.

use crate::harness::*;

#[test]
fn no_write_fails_during_an_upgrade_a_rollback_or_a_drain() {
    let lab = Lab::start("upgrades");
    lab.install("--set failurePolicy=Fail");
    lab.load_keelhold(2);
    // A rehearsal foresees as much, although it sees one of the pods hold a Lease.
    lab.leader();
    lab.sh("keelhold rehearse upgrade --fail-on gap").succeeds();
    let steps = [
        "helm upgrade keelhold charts/keelhold -n keelhold --reuse-values --set image.tag=2,handover.enabled=true --wait",
        "helm rollback keelhold -n keelhold --wait",
        "kubectl drain node1 --timeout 3m && kubectl uncordon node1",
        "kubectl drain node2 --timeout 3m && kubectl uncordon node2",
    ];
    for step in steps {
        let writer = Writer::start(&lab);
        lab.sh(step).succeeds();
        wait_until("the old pods are gone", || {
            lab.own_namespace()
                .names("pods -l app.kubernetes.io/component=webhook")
                .len()
                == 2
        });
        lab.own_namespace().wait_for_rollout("deployment/keelhold");
        writer.assert_no_write_failed(step);
    }
}

/// After a fault writes pass again, the old budgets are the same objects, and a new workload gets exactly one.
struct Tenant<'a> {
    ns: Namespace<'a>,
    write: Write<'a>,
    uids: Vec<Value>,
}

impl Tenant<'_> {
    fn assert_recovery(&mut self) {
        self.write.wait_until_it_passes();
        self.ns.lab.wait_until_judging();
        let name = format!("pair-{}", self.uids.len());
        wait_until("a write passes", || {
            self.ns.apply(&deployment(&name).replicas(2)).is_ok()
        });
        wait_until("it has its budget", || {
            self.ns.generated_budgets().len() > self.uids.len()
        });
        let uids: Vec<Value> = self
            .ns
            .items("pdb")
            .iter()
            .map(|budget| budget["metadata"]["uid"].clone())
            .collect();
        assert_eq!(uids[..uids.len() - 1], self.uids);
        self.uids = uids;
    }
}

#[test]
fn it_recovers_by_itself_from_kills_restarts_and_a_lost_node() {
    let lab = Lab::start("faults");
    lab.install("--set failurePolicy=Fail");
    let mut tenant = Tenant {
        ns: lab.namespace("team"),
        write: Write::prepare(&lab),
        uids: Vec::new(),
    };
    tenant.assert_recovery();

    lab.kill(&lab.leader());
    tenant.assert_recovery();
    lab.control(&["restart", "apiserver"]);
    tenant.assert_recovery();
    let node = lab.leader()["spec"]["nodeName"]
        .as_str()
        .unwrap()
        .to_string();
    lab.control(&["cut", &node]);
    tenant.assert_recovery();
    lab.control(&["mend", &node]);
    wait_until("both replicas are ready, and one leads", || {
        lab.admin("/readyz") == ["ok\n"; 2] && lab.metric("keelhold_leader", &[]) == 1.0
    });
    tenant.assert_recovery();
}

#[test]
fn with_every_replica_down_it_can_be_started_or_switched_off() {
    let lab = Lab::start("down");
    lab.install("--set failurePolicy=Fail");
    let (ns, doomed) = (lab.namespace("team"), lab.namespace("doomed"));
    ns.run(&[deployment("app")]);
    doomed.run(&[deployment("app")]);
    let write = Write::prepare(&lab);
    lab.stop_keelhold();
    assert_has(
        &ns.apply(&deployment("other")).exits_with(1).stderr,
        &["failed calling webhook"],
    );
    ns.kubectl("scale deployment/app --replicas 2").succeeds();
    lab.sh("kubectl delete namespace doomed --timeout 3m")
        .succeeds();
    lab.start_keelhold();
    lab.wait_until_judging();
    write.wait_until_it_passes();

    // The cluster's root CA and token key change under the running pods.
    let pods = lab
        .own_namespace()
        .names("pods -l app.kubernetes.io/component=webhook");
    lab.control(&["rotate-ca"]);
    write.wait_until_it_passes();
    wait_until("a write passes", || {
        ns.apply(&deployment("pair").replicas(2)).is_ok()
    });
    ns.wait_for_budgets(&["app-deployment-keelhold", "pair-deployment-keelhold"]);
    assert_eq!(
        lab.own_namespace()
            .names("pods -l app.kubernetes.io/component=webhook"),
        pods
    );
    assert!(
        lab.keelhold_pods()
            .iter()
            .all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0)
    );

    lab.stop_keelhold();
    lab.sh(switch_off()).succeeds();
    wait_until("writes pass", || ns.apply(&deployment("other")).is_ok());
    write.wait_until_it_passes();
    lab.start_keelhold();
    lab.install("--set failurePolicy=Fail --force-conflicts");
    lab.wait_until_judging();
}

#[test]
fn while_it_is_down_only_an_update_that_drops_an_injected_flag_is_refused() {
    let lab = Lab::with_nodes("dropped-flag", 1);
    lab.install("--set replicaCount=1");
    let ns = lab.namespace("team");
    ns.apply(&list(&lease_access("default", &["*"]))).succeeds();
    let manifest = deployment("pair").replicas(2).electable();
    let set = workload("StatefulSet", "set").replicas(2).electable();
    ns.run(&[manifest.clone(), set.clone(), deployment("plain")]);
    let injected = json!(["--verbose", "--leader-elect"]);
    assert_eq!(ns.args_of("deployment/pair"), injected);

    lab.stop_keelhold();
    for (verb, object) in [
        ("apply", &manifest),
        ("apply --server-side --force-conflicts", &manifest),
        ("replace", &manifest),
        ("apply", &set),
    ] {
        let refusal = ns.send(verb, object).exits_with(1).stderr;
        assert_has(&refusal, &["keeps-injected-flags.mutate.keelhold.dev"]);
    }
    for change in [
        "scale deployment/pair --replicas 3",
        "scale deployment/pair --replicas 0",
        r#"patch deployment/pair -p '{"spec": {"replicas": 1}}'"#,
        "rollout restart deployment/pair",
    ] {
        ns.kubectl(change).succeeds();
    }
    let with_own_flag = manifest.clone().args(&["--leader-elect=true"]);
    ns.send("apply --dry-run=server", &with_own_flag).succeeds();
    ns.apply(&deployment("plain").image(NEXT_APP)).succeeds();
    assert_eq!(ns.args_of("deployment/pair"), injected);

    lab.start_keelhold();
    wait_until("the apply passes", || ns.apply(&manifest).is_ok());
    assert_eq!(ns.args_of("deployment/pair"), injected);
    // Keelhold may take its flag back.
    ns.apply(&manifest.exempt("missing-leader-election"))
        .succeeds();
    assert_eq!(ns.args_of("deployment/pair"), json!(["--verbose"]));

    lab.stop_keelhold();
    lab.sh(switch_off()).succeeds();
    wait_until("the apply passes", || ns.apply(&set).is_ok());
}

fn switch_off() -> &'static str {
    include_str!("../../../docs/operations.md")
        .lines()
        .find(|line| line.starts_with("kubectl delete validatingwebhookconfiguration"))
        .unwrap()
}
