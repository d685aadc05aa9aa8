//! An operator that upgrades by deleting its Deployment and making a new one.

use crate::harness::*;

const POLICY: &str = "
apiVersion: keelhold.dev/v1
kind: Policy
metadata: {name: handover}
spec: {match: {namespaces: [handed]}, rules: {delete-then-create: fix}}
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata: {name: impatient}
spec: {match: {names: [abandoned]}, rules: {delete-then-create: {action: fix, expiresAfter: 40s}}}
";

fn managed(ns: &Namespace, name: &str) -> Object {
    deployment(name)
        .replicas(2)
        .ready_after(2)
        .owned_by(&ns.widget(name))
}

fn delete(ns: &Namespace, name: &str, cascade: &str) -> Outcome {
    ns.kubectl(&format!(
        "delete deployment/{name} --cascade={cascade} --timeout 2m {}",
        ns.as_operator()
    ))
}

/// Upgrades as the operator does, and returns the fewest pods that were serving at any moment.
fn upgrade(ns: &Namespace, workload: &Object, cascade: &str) -> usize {
    let watch = PodWatch::start(ns, "app");
    delete(ns, workload.name(), cascade).passes_with_warning("delete-then-create");
    ns.send(
        &format!("create {}", ns.as_operator()),
        &workload.clone().image(NEXT_APP),
    )
    .succeeds();
    ns.wait_for_rollout(&workload.reference());
    watch.fewest_serving(ns)[workload.name()]
}

/// The successor has a bad image, so the operator deletes it in mid-rollout and tries again.
fn a_second_try_keeps_the_pods(ns: &Namespace) {
    let workload = managed(ns, "retried");
    ns.run(std::slice::from_ref(&workload));
    let watch = PodWatch::start(ns, "app");
    let create = format!("create {}", ns.as_operator());
    delete(ns, "retried", "foreground").succeeds();
    ns.send(&create, &workload.clone().image(MISSING_APP))
        .succeeds();
    wait_until(
        "the successor has adopted the pods, and started its own",
        || ns.get("deployment/retried")["status"]["replicas"] == 3,
    );
    delete(ns, "retried", "foreground").passes_with_warning("delete-then-create");
    ns.send(&create, &workload.image(NEXT_APP)).succeeds();
    ns.wait_for_rollout("deployment/retried");
    assert_eq!(watch.fewest_serving(ns)["retried"], 2);
    ns.wait_for_event("retried", "Fixed", "is released");
    assert!(ns.items("events --field-selector reason=Denied").is_empty());
}

#[test]
fn the_handover_keeps_a_pod_serving_and_leaves_nothing_behind() {
    let lab = Lab::start("handover");
    let resources = "resources[0].group=example.com,resources[0].resource=widgets";
    lab.install(&format!(
        "--set handover.enabled=true,{resources} --set-file policies.handover={}",
        lab.file("handover.yaml", POLICY)
    ));
    let plain = lab.namespace("plain");
    let control = managed(&plain, "control");
    plain.run(std::slice::from_ref(&control));
    assert_eq!(upgrade(&plain, &control, "foreground"), 0);

    let ns = lab.namespace("handed");
    let workloads = [
        "foreground",
        "background",
        "stuck",
        "abandoned",
        "orphaned",
        "left",
    ]
    .map(|name| managed(&ns, name));
    let recreated = managed(&ns, "recreated").recreate();
    ns.run(&[&workloads[..], std::slice::from_ref(&recreated)].concat());
    let stuck_pod = &ns.names("pods -l app=stuck")[0];
    ns.kubectl(&format!(
        r#"patch pod {stuck_pod} -p '{{"metadata": {{"finalizers": ["example.com/hold"]}}}}'"#
    ))
    .succeeds();
    for (workload, cascade) in workloads
        .iter()
        .zip(["foreground", "background", "foreground"])
    {
        assert_eq!(upgrade(&ns, workload, cascade), 2, "{}", workload.name());
    }
    assert_eq!(
        upgrade(&ns, &recreated, "foreground"),
        0,
        "a spec that could not have rolled is not handed over"
    );
    a_second_try_keeps_the_pods(&ns);
    let released = || {
        ns.names("replicasets -l keelhold.dev/released")
            .iter()
            .map(|name| name.split('-').next().unwrap().to_string())
            .collect::<Vec<_>>()
    };
    wait_until("the adopted ReplicaSets have lost their marks", || {
        released().is_empty()
    });

    // A real uninstall: the owner goes, before or after its Deployment.
    ns.kubectl("delete widget/foreground").succeeds();
    for name in ["abandoned", "orphaned", "left"] {
        delete(&ns, name, "foreground").succeeds();
    }
    assert_eq!(released(), ["abandoned", "left", "orphaned"]);
    lab.stop_keelhold();
    ns.kubectl("delete widget/orphaned").succeeds();
    lab.start_keelhold();
    wait_until("only the one with an owner and time left remains", || {
        released() == ["left"]
    });
    ns.wait_for_event("abandoned", "HandoverExpired", "no successor adopted");
    lab.sh("helm uninstall keelhold -n keelhold").succeeds();
    wait_until("their pods are gone", || {
        ns.names("pods,replicasets -l 'app in (foreground,abandoned,orphaned,left)'")
            .is_empty()
    });
}
