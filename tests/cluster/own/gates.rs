//! A gate in front of a real quorum.

use crate::harness::*;

const MEMBERS: [usize; 3] = [1, 2, 3];
const ETCD_GATE: &str = "{apiVersion: keelhold.dev/v1, kind: Gate, metadata: {name: etcd}, spec: {match: {selector: {matchLabels: {quorum: etcd}}}, settle: 2s}}";

fn node_of(member: usize) -> usize {
    1 + member % 2
}

fn etcd_member(member: usize) -> [Object; 2] {
    let (name, peer) = (format!("etcd-{member}"), |member: usize| format!("http://10.96.0.10{member}:2380"));
    let arguments = [
        format!("--name={name}"),
        "--data-dir=/data".into(),
        "--listen-peer-urls=http://0.0.0.0:2380".into(),
        "--listen-client-urls=http://0.0.0.0:2379".into(),
        "--advertise-client-urls=http://127.0.0.1:2379".into(),
        format!("--initial-advertise-peer-urls={}", peer(member)),
        format!("--initial-cluster={}", MEMBERS.map(|member| format!("etcd-{member}={}", peer(member))).join(",")),
    ];
    // A member takes a moment to come back, as one with real data does.
    let slow_start = json!([{"name": "wait", "image": APP, "command": ["sleep", "3"]}]);
    let workload = (deployment(&name).recreate().exempt("single-replica-recreate").label("quorum", "etcd").pod_metadata(json!({"labels": {"quorum": "etcd"}})))
        .on_node(&format!("node{}", node_of(member)))
        .pod(json!({"initContainers": slow_start, "securityContext": {"runAsUser": 0}, "volumes": [{"name": "data", "hostPath": {"path": format!("/var/lib/{name}")}}]}))
        .container(json!({
            "image": "lab.invalid/etcd:1",
            "args": arguments,
            "ports": [{"containerPort": 2379, "hostPort": 23_790 + member}],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "readinessProbe": {"tcpSocket": null, "httpGet": {"path": "/health", "port": 2379}, "timeoutSeconds": 5, "failureThreshold": 10},
        }));
    let service = json!({"clusterIP": format!("10.96.0.10{member}"), "publishNotReadyAddresses": true, "selector": {"app": name}, "ports": [{"port": 2380}]});
    [object("v1", "Service", &name).spec(service), workload]
}

/// Updates all members at once, each retrying, and says whether the quorum was lost: a write failed with a majority down.
fn loses_quorum(ns: &Namespace, round: &str, half_way: impl FnOnce()) -> bool {
    let urls = MEMBERS.map(|member| format!("http://172.30.0.1{}:{}", node_of(member), 23_790 + member)).join(" ");
    let probe = format!(
        r#"up=0; for url in {urls}; do curl -sf -m 1 -d '{{"key": "YQ==", "value": "YQ=="}}' $url/v3/kv/put && exit; done
           for url in {urls}; do curl -sf -m 2 $url/version && up=$((up + 1)); done; [ $up -ge 2 ]"#
    );
    let (writes, watch) = (Repeater::start(ns.lab, &probe), PodWatch::start(ns, "quorum"));
    std::thread::scope(|scope| {
        let update = |member| {
            move || {
                wait_until("the update is admitted", || {
                    ns.kubectl(&format!("set env deployment/etcd-{member} ROUND={round}")).is_ok()
                })
            }
        };
        let clients = MEMBERS.map(|member| scope.spawn(update(member)));
        wait_until("a member has been updated", || clients.iter().any(|client| client.is_finished()));
        half_way();
    });
    MEMBERS.iter().for_each(|member| ns.wait_for_rollout(&format!("deployment/etcd-{member}")));
    let (has_failed, fewest) = (writes.finish().iter().any(|write| !write.is_ok()), watch.fewest_serving(ns)["etcd"]);
    assert_eq!(has_failed, fewest < 2, "{fewest} members were left in the round {round}");
    has_failed
}

#[test]
fn a_real_etcd_keeps_its_quorum_with_the_gate_and_loses_it_without() {
    let lab = Lab::start("etcd");
    lab.load_program("etcd", "etcd");
    let ns = lab.namespace("etcd");
    ns.run(&MEMBERS.map(etcd_member).concat());
    assert!(loses_quorum(&ns, "without", || {}));

    let policy = format!("--set-file policies.etcd={}", lab.file("gate.yaml", ETCD_GATE));
    assert_has(&lab.install(&format!("{policy} --dry-run=client")), &["WARNING: gates protect only with"]);
    lab.install(&format!("{policy} --set failurePolicy=Fail"));
    assert!(!loses_quorum(&ns, "gated", || {}));
    assert!(!loses_quorum(&ns, "killed", || lab.keelhold_pods().iter().for_each(|pod| lab.kill(pod))));

    wait_until("a broken update is admitted", || ns.kubectl(&format!("set image deployment/etcd-1 main={MISSING_APP}")).is_ok());
    assert_has(&ns.kubectl("rollout restart deployment/etcd-2").is_denied_by("gate"), &["Deployment etcd-1 is still in flight"]);
    ns.kubectl("set image deployment/etcd-1 main=lab.invalid/etcd:1").succeeds();
    ns.wait_for_rollout("deployment/etcd-1");
    assert!(lab.metric("keelhold_gate_holds_total", &["gate=\"etcd\""]) >= 1.0);
}
