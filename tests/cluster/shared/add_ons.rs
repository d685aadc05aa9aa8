//! The rules about the shapes of add-ons, each against what a real cluster does with that shape.

use crate::harness::*;

fn with_pre_stop_sleep(workload: Object) -> Object {
    workload
        .container(json!({"lifecycle": {"preStop": {"sleep": {"seconds": 200}}}}))
        .pod(json!({"terminationGracePeriodSeconds": 240}))
}

#[test]
fn a_version_in_the_selector_fails_the_next_upgrade() {
    let ns = Lab::shared().namespace("versioned");
    let release = |version| {
        let labels = json!({"app.kubernetes.io/version": version});
        deployment("a")
            .replicas(0)
            .pod_metadata(json!({"labels": labels}))
            .spec(json!({"selector": {"matchLabels": labels}}))
    };
    ns.apply(&release("1.0.0"))
        .passes_with_warning("version-in-selector");
    assert_has(
        &ns.apply(&release("1.1.0")).exits_with(1).stderr,
        &["field is immutable"],
    );
}

#[test]
fn a_budget_that_selects_nothing_stops_no_eviction() {
    let ns = Lab::shared().namespace("stray-budget");
    let installed = ns.apply(&budget("a", "misspelt", json!({"maxUnavailable": 0})));
    assert_eq!(
        installed.exits_with(0).stderr,
        "",
        "its workload may yet come"
    );
    ns.run(&[deployment("a")]);
    assert_has(
        &ns.wait_for_finding("a", "unused-disruption-budget"),
        &["Deployment a is app=a"],
    );
    ns.evict(&ns.names("pods")[0]).succeeds();
}

#[test]
fn a_budget_allows_no_eviction_when_a_replica_has_no_room() {
    let ns = Lab::shared().namespace("no-room");
    let crowded = deployment("a")
        .replicas(3)
        .rolling(0, 1)
        .anti_affinity(json!({}));
    let warning = ns
        .apply(&crowded)
        .passes_with_warning("missing-disruption-budget");
    assert_has(&warning, &["room for only 2"]);
    ns.apply(&budget("own", "a", json!({"maxUnavailable": 1})))
        .passes_with_warning("blocking-disruption-budget");
    wait_until("two pods are healthy", || {
        ns.get("pdb/own")["status"]["currentHealthy"] == 2
    });
    let running = ns.names("pods --field-selector status.phase=Running");
    assert_has(
        &ns.evict(&running[0]).exits_with(1).stderr,
        &["disruption budget"],
    );
}

#[test]
fn without_a_surge_the_new_pod_still_runs_beside_the_old_one() {
    let ns = Lab::shared().namespace("no-surge");
    let unelected = with_pre_stop_sleep(
        deployment("a")
            .electable()
            .args(&["--leader-elect=false"])
            .rolling(0, 1),
    );
    assert_has(
        &ns.apply(&unelected)
            .passes_with_warning("missing-leader-election"),
        &["even without a surge"],
    );
    ns.wait_for_rollout("deployment/a");
    ns.apply(&unelected.image(NEXT_APP)).succeeds();
    wait_until("both pods run", || {
        let pods = ns.items("pods");
        let is_running =
            |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
        pods.len() == 2 && pods.iter().all(is_running)
    });
}

#[test]
fn a_pod_that_is_ready_only_with_a_lifelong_lock_never_rolls() {
    let ns = Lab::shared().namespace("ready-file");
    let lead =
        "until mkdir /lock/leader; do sleep 1; done; touch /tmp/operator-sdk-ready; sleep 3600";
    let volumes = json!([{"name": "lock", "hostPath": {"path": "/run/ready-file", "type": "DirectoryOrCreate"}}, {"name": "tmp", "emptyDir": {}}]);
    let operator = deployment("a")
        .on_node("node1")
        .container(json!({
            "command": ["sh", "-c", lead],
            "readinessProbe": {"tcpSocket": null, "exec": {"command": ["stat", "/tmp/operator-sdk-ready"]}},
            "volumeMounts": [{"name": "lock", "mountPath": "/lock"}, {"name": "tmp", "mountPath": "/tmp"}],
        }))
        .pod(json!({"volumes": volumes, "securityContext": {"runAsUser": 0}}));
    ns.apply(&operator).passes_with_warning("rollout-deadlock");
    ns.wait_for_rollout("deployment/a");
    ns.apply(&operator.image(NEXT_APP)).succeeds();
    wait_until(
        "the new pod waits for the lock, and the old one stays",
        || {
            ns.kubectl("logs -l app=a").stdout.contains("File exists")
                && ns.names("pods").len() == 2
        },
    );
    let status = &ns.get("deployment/a")["status"];
    assert_eq!([&status["replicas"], &status["availableReplicas"]], [2, 1]);
}

#[test]
fn only_a_pod_with_a_shutdown_delay_answers_a_late_request() {
    let ns = Lab::shared().namespace("late-requests");
    let exposed = |name| service(name).spec(json!({"type": "NodePort"}));
    ns.run(&[
        deployment("hasty"),
        exposed("hasty"),
        with_pre_stop_sleep(deployment("patient")),
        exposed("patient"),
    ]);
    ns.wait_for_finding("hasty", "missing-shutdown-delay");
    assert_eq!(ns.finding("patient", "missing-shutdown-delay"), None);

    let address = |app| {
        ns.items(&format!("pods -l app={app}"))[0]["status"]["podIP"]
            .as_str()
            .unwrap()
            .to_string()
    };
    let (hasty, patient) = (address("hasty"), address("patient"));
    let answers = |address: &str| {
        ns.lab
            .sh(&format!("curl -s -m 5 http://{address}:8080"))
            .is_ok()
    };
    ns.kubectl("delete pods --all --wait=false").succeeds();
    wait_until("the pod without a delay has stopped answering", || {
        !answers(&hasty)
    });
    assert!(answers(&patient));
}

#[test]
fn a_controller_that_its_operator_deleted_behind_a_stuck_pod_is_down() {
    let ns = Lab::shared().namespace("no-successor");
    let controller = deployment("storage-controller")
        .owned_by(&ns.widget("storage"))
        .pod_metadata(json!({"finalizers": ["example.com/stuck"]}));
    ns.run(&[controller]);
    ns.kubectl(&format!(
        "delete deployment/storage-controller {}",
        ns.as_operator()
    ))
    .succeeds();
    ns.wait_for_event("storage-controller", "Finding", "[controller-down]");
    assert_has(
        &ns.wait_for_finding("storage-controller", "controller-down"),
        &["has no successor", "example.com/stuck"],
    );
}

#[test]
fn a_controller_whose_account_is_gone_is_down() {
    let ns = Lab::shared().namespace("no-account");
    ns.run(&[
        object("v1", "ServiceAccount", "own"),
        deployment("a").pod(json!({"serviceAccountName": "own"})),
    ]);
    let token = ns.kubectl("create token own").succeeds();
    ns.kubectl("delete serviceaccount own").succeeds();
    assert_has(
        &ns.wait_for_finding("a", "controller-down"),
        &["service account own is gone"],
    );
    let review =
        object("authentication.k8s.io/v1", "TokenReview", "own").spec(json!({"token": token}));
    wait_until("its tokens are refused", || {
        ns.send("create -o json", &review).json()["status"]["authenticated"] != true
    });
}
