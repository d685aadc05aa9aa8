//! A gate in front of a real quorum.

use crate::harness::*;

const ETCD_GATE: &str = "{apiVersion: keelhold.dev/v1, kind: Gate, metadata: {name: etcd}, spec: {match: {selector: {matchLabels: {group: etcd}}}, settle: 2s}}";

fn node_of(member: usize) -> usize {
    1 + member % 2
}

/// A member that keeps to one node, and can be reached at a port of that node.
fn pinned_member(member: usize) -> [Object; 2] {
    let workload = etcd_member(member, "/var/lib")
        .on_node(&format!("node{}", node_of(member)))
        .container(json!({"ports": [{"containerPort": 2379, "hostPort": 23_790 + member}]}));
    [etcd_service(member), workload]
}

/// Updates all members at once, each retrying, and says whether the quorum was lost: a write failed with a majority down.
fn loses_quorum(ns: &Namespace, round: &str, half_way: impl FnOnce()) -> bool {
    let urls = ETCD_MEMBERS
        .map(|member| format!("http://172.30.0.1{}:{}", node_of(member), 23_790 + member))
        .join(" ");
    // A member that is only slow is not down: curl's status 7 means that nothing listens. Two members were down
    // together if both are down at two looks in a row.
    let probe = format!(
        r#"for url in {urls}; do curl -sf -m 1 -d '{{"key": "YQ==", "value": "YQ=="}}' $url/v3/kv/put && exit; done
           down() {{ for url; do curl -so /dev/null -m 1 $url/version; [ $? != 7 ] || echo $url; done; }}
           [ $(down $(down {urls}) | wc -l) -lt 2 ]"#
    );
    let (writes, watch) = (
        Repeater::start(ns.lab, &probe),
        PodWatch::start(ns, "group"),
    );
    std::thread::scope(|scope| {
        let update = |member| {
            move || {
                wait_until("the update is admitted", || {
                    ns.kubectl(&format!("set env deployment/etcd-{member} ROUND={round}"))
                        .is_ok()
                })
            }
        };
        let clients = ETCD_MEMBERS.map(|member| scope.spawn(update(member)));
        wait_until("a member has been updated", || {
            clients.iter().any(|client| client.is_finished())
        });
        half_way();
    });
    ETCD_MEMBERS
        .iter()
        .for_each(|member| ns.wait_for_rollout(&format!("deployment/etcd-{member}")));
    let (has_failed, fewest) = (
        writes.finish().iter().any(|write| !write.is_ok()),
        watch.fewest_serving(ns)["etcd"],
    );
    assert_eq!(
        has_failed,
        fewest < 2,
        "{fewest} members were left in the round {round}"
    );
    has_failed
}

#[test]
fn a_real_etcd_keeps_its_quorum_with_the_gate_and_loses_it_without() {
    let lab = Lab::start("etcd");
    lab.load_program("etcd", "etcd");
    let ns = lab.namespace("etcd");
    ns.run(&ETCD_MEMBERS.map(pinned_member).concat());
    assert!(loses_quorum(&ns, "without", || {}));

    let policy = format!(
        "--set-file policies.etcd={}",
        lab.file("gate.yaml", ETCD_GATE)
    );
    assert_has(
        &lab.install(&format!("{policy} --dry-run=client")),
        &["WARNING: gates protect only with"],
    );
    lab.install(&format!("{policy} --set failurePolicy=Fail"));
    assert!(!loses_quorum(&ns, "gated", || {}));
    assert!(!loses_quorum(&ns, "killed", || lab
        .keelhold_pods()
        .iter()
        .for_each(|pod| lab.kill(pod))));

    wait_until("a broken update is admitted", || {
        ns.kubectl(&format!("set image deployment/etcd-1 main={MISSING_APP}"))
            .is_ok()
    });
    assert_has(
        &ns.kubectl("rollout restart deployment/etcd-2")
            .is_denied_by("gate"),
        &["Deployment etcd-1 is still in flight"],
    );
    ns.kubectl("set image deployment/etcd-1 main=lab.invalid/etcd:1")
        .succeeds();
    ns.wait_for_rollout("deployment/etcd-1");
    assert!(lab.metric("keelhold_gate_holds_total", &["gate=\"etcd\""]) >= 1.0);
}
