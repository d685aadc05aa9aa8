//! An upgrader that waits for nothing, on workloads that have no budget and are slow to start.

use crate::harness::*;

const NODES: [&str; 3] = ["node1", "node2", "node3"];
const DRAIN: &str = "kubectl drain --ignore-daemonsets";
const RULE: &str = "[hasty-drain]";
/// So that a busy machine ends no hold.
const PATIENT: &str = "{apiVersion: keelhold.dev/v1, kind: Policy, metadata: {name: patient},
    spec: {rules: {hasty-drain: {action: fix, outlastUpgrader: true}}}}";
/// On a node, these files keep new pods from turning Ready, and make its agent unready.
const NO_START: &str = "/node/no-start";
const BROKEN: &str = "/node/broken";

fn probing(workload: Object, test: &str) -> Object {
    let volume = json!({"name": "node", "hostPath": {"path": "/var/lib/upgrade", "type": "DirectoryOrCreate"}});
    let probe =
        json!({"tcpSocket": null, "exec": {"command": ["sh", "-c", test]}, "timeoutSeconds": 30});
    workload
        .label("keelhold.dev/controller", "false")
        .pod(json!({"volumes": [volume], "securityContext": {"runAsUser": 0}}))
        .container(json!({"readinessProbe": probe, "volumeMounts": [{"name": "node", "mountPath": "/node"}]}))
}

fn slow(kind: &str, name: &str, replicas: u32) -> Object {
    let starts = format!("test -e /tmp/ready || {{ test ! -e {NO_START} && touch /tmp/ready; }}");
    probing(workload(kind, name), &starts)
        .replicas(replicas)
        .ready_after(4)
}

struct Cluster<'a> {
    ns: Namespace<'a>,
    workloads: [Object; 4],
}

impl Cluster<'_> {
    fn on_node(&self, node: &str, command: &str) {
        let agent = self
            .ns
            .names(&format!(
                "pods -l app=agent --field-selector spec.nodeName={node}"
            ))
            .remove(0);
        wait_until("the node's agent answers", || {
            self.ns
                .kubectl(&format!("exec {agent} -- {command}"))
                .is_ok()
        });
    }

    fn try_drain(&self, node: &str) -> Outcome {
        self.ns.lab.sh(&format!("{DRAIN} {node} --timeout 3s"))
    }

    fn upgrade(&self, nodes: &[&str]) {
        let each = nodes
            .iter()
            .map(|node| format!("{DRAIN} {node} --timeout 4m && kubectl uncordon {node}"));
        self.ns
            .lab
            .sh(&Vec::from_iter(each).join(" && "))
            .succeeds();
    }

    /// Tries the drain until it ends or Keelhold refuses it, and returns that refusal.
    fn refusal_at(&self, node: &str) -> Option<String> {
        wait_for("the drain ends or is held", || {
            let attempt = self.try_drain(node);
            let refusal = attempt.stderr.lines().find(|line| line.contains(RULE));
            (attempt.is_ok() || refusal.is_some()).then(|| refusal.map(String::from))
        })
    }

    fn keeps_serving(&self, upgrade: impl FnOnce()) {
        let watch = PodWatch::start(&self.ns, "app");
        upgrade();
        self.ns.wait_until_settled(&self.workloads);
        let fewest = watch.fewest_serving(&self.ns);
        assert_eq!(
            [fewest["web"], fewest["api"], fewest["db"]],
            [1, 1, 2],
            "{fewest:?}\n{}",
            self.ns.lab.keelhold_log()
        );
    }
}

fn expiry(refusal: &str) -> &str {
    let (_, rest) = refusal.split_once("expires at ").unwrap();
    rest.split_once(' ').unwrap().0
}

/// No pod starts until the upgrade is held and both have failed.
fn upgrade_through_failures(cluster: &Cluster) {
    let lab = cluster.ns.lab;
    for node in NODES {
        cluster.on_node(node, &format!("touch {NO_START}"));
    }
    let is_held = |(index, node): (usize, &str)| {
        let refusal = cluster.refusal_at(node);
        if refusal.is_none() {
            lab.sh(&format!("kubectl uncordon {node}")).succeeds();
        }
        Some((index, refusal?))
    };
    let (held, refusal) = NODES.into_iter().enumerate().find_map(is_held).unwrap();
    let is_still_held = || {
        assert_eq!(
            cluster.refusal_at(NODES[held]).as_deref().map(expiry),
            Some(expiry(&refusal))
        )
    };

    lab.control(&["restart", "apiserver"]);
    is_still_held();

    // While the API server calls the dead replica, evictions pass unasked.
    let leader = lab.leader();
    lab.kill(&leader);
    wait_until("the replica is back", || {
        let name = leader["metadata"]["name"].as_str().unwrap();
        let status =
            &lab.own_namespace().get(&format!("pod/{name}"))["status"]["containerStatuses"][0];
        status["containerID"] != leader["status"]["containerStatuses"][0]["containerID"]
            && status["ready"] == true
    });
    is_still_held();

    // A watch does not outlast the restart. But no pod has started, so the count that it begins with is the lowest yet.
    cluster.keeps_serving(|| {
        for node in NODES {
            cluster.on_node(node, &format!("rm {NO_START}"));
        }
        cluster.upgrade(&NODES[held..]);
    });
}

fn a_node_that_comes_back_broken_holds_the_next(cluster: &Cluster) {
    let (ns, lab) = (&cluster.ns, cluster.ns.lab);
    lab.sh(&format!("{DRAIN} node1 --timeout 4m")).succeeds();
    ns.wait_until_settled(&cluster.workloads);
    cluster.on_node("node1", &format!("touch {BROKEN} {NO_START}"));
    ns.kubectl("wait daemonset/agent --for jsonpath={.status.numberReady}=2 --timeout 4m")
        .succeeds();
    let pods = ns.names("pods");
    let next = ns.get("pod/db-0")["spec"]["nodeName"]
        .as_str()
        .unwrap()
        .to_owned();
    lab.sh("kubectl uncordon node1").succeeds();

    let refusal = cluster.refusal_at(&next).unwrap();
    assert_has(&refusal, &["node node1 has just reopened", "agent-"]);
    assert_eq!(ns.names("pods"), pods);

    lab.sh(refusal.split_once("first run: ").unwrap().1)
        .succeeds();
    lab.sh(&format!("{DRAIN} {next} --timeout 1m")).succeeds();
}

#[test]
fn it_takes_no_workload_down_and_stops_at_a_broken_node() {
    let lab = Lab::with_nodes("hasty", 3);
    let policy = lab.file("patient.yaml", PATIENT);
    lab.install(&format!(
        "--set drains.enabled=true --set-file policies.patient={policy}"
    ));
    let cluster = Cluster {
        ns: lab.namespace("shop"),
        workloads: [
            slow("Deployment", "web", 2),
            slow("Deployment", "api", 2),
            slow("StatefulSet", "db", 3).spec(json!({"podManagementPolicy": "Parallel"})),
            probing(
                workload("DaemonSet", "agent"),
                &format!("test ! -e {BROKEN}"),
            ),
        ],
    };
    cluster.ns.run(&cluster.workloads);
    lab.wait_until_judging();

    cluster.keeps_serving(|| cluster.upgrade(&NODES));
    upgrade_through_failures(&cluster);
    a_node_that_comes_back_broken_holds_the_next(&cluster);
}
