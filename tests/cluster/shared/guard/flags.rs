//! The injected leader-election flag.

use crate::harness::*;

/// Two replicas of a real kube-scheduler whose config turns its election off.
fn second_scheduler(ns: &Namespace, may_use_leases: bool) -> Object {
    let name = &ns.name;
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": name}],
        "leaderElection": {"leaderElect": false, "resourceNamespace": name, "resourceName": "second"},
    });
    ns.apply(
        &object("v1", "ConfigMap", "config")
            .with(json!({"data": {"config.json": config.to_string()}})),
    )
    .succeeds();
    // The scheduler's own role may create Leases, but get and update only the one named kube-scheduler.
    for role in ["kube-scheduler", "volume-scheduler"] {
        ns.kubectl(&format!(
            "create clusterrolebinding {name}-{role} --clusterrole system:{role} --serviceaccount {name}:default"
        ))
        .succeeds();
    }
    if may_use_leases {
        ns.apply(&list(&lease_access(
            "default",
            &["get", "create", "update"],
        )))
        .succeeds();
    }
    let mount = json!([{"name": "config", "mountPath": "/config"}]);
    (deployment("scheduler")
        .replicas(2)
        .electable()
        .annotation("keelhold.dev/lease", &format!("{name}/second")))
    .container(
        json!({"image": "lab.invalid/scheduler:1", "readinessProbe": null, "volumeMounts": mount}),
    )
    .args(&["--config=/config/config.json", "--secure-port=0"])
    .pod(json!({"volumes": [{"name": "config", "configMap": {"name": "config"}}]}))
}

fn scheduler_logs(ns: &Namespace) -> Vec<String> {
    ns.names("pods")
        .iter()
        .map(|pod| ns.kubectl(&format!("logs {pod}")).stdout.to_lowercase())
        .collect()
}

#[test]
fn a_real_program_gets_its_flag_and_elects_one_leader() {
    let ns = Lab::shared().namespace("election");
    let scheduler = second_scheduler(&ns, true);
    assert_has(
        &ns.apply(&scheduler)
            .passes_with_warning("missing-leader-election"),
        &["Keelhold added --leader-elect"],
    );
    ns.wait_for_rollout("deployment/scheduler");
    wait_until("both pods have asked for the Lease, and one has it", || {
        let logs = scheduler_logs(&ns);
        logs.iter().all(|log| log.contains("attempting to acquire"))
            && logs.iter().any(|log| log.contains("successfully acquired"))
    });
    assert_eq!(
        scheduler_logs(&ns)
            .iter()
            .filter(|log| log.contains("successfully acquired"))
            .count(),
        1
    );
    let holder = ns.get("lease/second")["spec"]["holderIdentity"]
        .as_str()
        .unwrap()
        .to_string();
    assert_eq!(
        ns.names("pods")
            .iter()
            .filter(|pod| holder.starts_with(*pod))
            .count(),
        1
    );
    ns.kubectl("delete deployment/scheduler").succeeds();
}

#[test]
fn an_injected_flag_survives_every_kind_of_apply() {
    let ns = Lab::shared().namespace("election-kept");
    let scheduler = second_scheduler(&ns, true).image(APP);
    ns.apply(&scheduler)
        .passes_with_warning("missing-leader-election");
    let template = ns.get("deployment/scheduler")["spec"]["template"].clone();
    let assert_kept = |verb| {
        ns.send(verb, &scheduler).succeeds();
        assert_eq!(
            ns.get("deployment/scheduler")["spec"]["template"],
            template,
            "{verb}"
        );
    };
    // The first server-side apply takes `args` over from the client-side one.
    [
        "apply",
        "apply --server-side --force-conflicts",
        "apply --server-side",
        "replace",
    ]
    .into_iter()
    .for_each(assert_kept);
    ns.kubectl("delete rolebinding default-leases").succeeds();
    ns.lab
        .sh("kubectl label namespace election-kept keelhold.dev/mode=audit")
        .succeeds();
    assert_kept("apply");
    assert_eq!(ns.items("replicasets").len(), 1);
    ns.kubectl("delete deployment/scheduler").succeeds();
}

#[test]
fn in_audit_mode_the_program_gets_no_flag_and_nobody_holds_the_lease() {
    let ns = Lab::shared().namespace("election-audit");
    ns.lab
        .sh("kubectl label namespace election-audit keelhold.dev/mode=audit")
        .succeeds();
    let outcome = ns.apply(&second_scheduler(&ns, true)).exits_with(0);
    assert_eq!(outcome.stderr, "");
    ns.wait_for_event("scheduler", "WouldFix", "would add --leader-elect");
    let pod = json!({"schedulerName": ns.name, "containers": [{"name": "main", "image": APP}]});
    ns.apply(&object("v1", "Pod", "proof").spec(pod)).succeeds();
    wait_until("a scheduler is at work", || {
        ns.get("pod/proof")["spec"]["nodeName"].is_string()
    });
    assert!(!ns.exists("lease/second"));
    ns.kubectl("delete deployment/scheduler").succeeds();
}

#[test]
fn without_lease_access_there_is_a_warning_and_no_flag() {
    let ns = Lab::shared().namespace("election-refused");
    let scheduler = second_scheduler(&ns, false).image(APP);
    let warning = ns
        .apply(&scheduler)
        .passes_with_warning("missing-leader-election");
    assert_has(
        &warning,
        &["service account default cannot get and update Leases in election-refused"],
    );
    assert!(
        !ns.args_of("deployment/scheduler")
            .to_string()
            .contains("leader")
    );
}

#[test]
fn a_flag_waits_for_a_rollout_and_stays_out_of_its_undoing() {
    let ns = Lab::shared().namespace("election-later");
    ns.apply(&second_scheduler(&ns, false).image(APP))
        .passes_with_warning("missing-leader-election");
    // There is a revision to go back to only once its ReplicaSet exists.
    ns.wait_for_rollout("deployment/scheduler");
    // The refusal is not cached.
    ns.apply(&list(&lease_access(
        "default",
        &["get", "create", "update"],
    )))
    .succeeds();
    ns.kubectl("label deployment/scheduler touched=yes")
        .succeeds();
    assert!(
        !ns.args_of("deployment/scheduler")
            .to_string()
            .contains("leader")
    );
    ns.kubectl("rollout restart deployment/scheduler")
        .passes_with_warning("missing-leader-election");
    assert_eq!(ns.args_of("deployment/scheduler")[2], "--leader-elect");
    ns.wait_for_rollout("deployment/scheduler");
    ns.kubectl("rollout undo deployment/scheduler").succeeds();
    assert!(
        !ns.args_of("deployment/scheduler")
            .to_string()
            .contains("leader")
    );
}
