//! `keelhold watch` on the mock API server's 5,000 nodes and 150,000 pods, while nodes are being drained.
//!
//! Ten nodes are closed at a time, and one is finished every two seconds. Twenty more stay held by broken pods. CPU is
//! measured over one whole round, from the end of the first rehearsal to the end of the second.
//!
//! Arguments choose rows: `plain`, and `guarded` by an installed Keelhold. `WATCH_NODES=500` chooses another size.

use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::time::{Duration, Instant};
use test_support::bench::cluster::{PODS_PER_NODE, generate};
use test_support::bench::tables::is_wanted;
use test_support::bench::usage::{cpu_microseconds, peak_memory};
use test_support::lines::Lines;
use test_support::mock_api::MockApi;
use test_support::objects::{APP, Object, object};
use test_support::process::keelhold_path;

const AT_ONCE: usize = 10;
const HELD: usize = 20;
const NODE_TAKES: Duration = Duration::from_secs(2);
const LONGEST_ROUND: Duration = Duration::from_secs(3_600);
const REHEARSED: &str = "a rehearsal of";

struct Upgrader {
    mock: MockApi,
    /// The pods that a drain moves, by node.
    pods: HashMap<String, Vec<Object>>,
}

fn node_name(number: usize) -> String {
    format!("node-{number:04}")
}

fn namespace_of(object: &Object) -> &str {
    object.0["metadata"]["namespace"]
        .as_str()
        .unwrap_or_default()
}

fn workload_key(pod: &Object) -> String {
    let metadata = &pod.0["metadata"];
    let kind = match metadata["ownerReferences"][0]["kind"] == "StatefulSet" {
        true => "StatefulSet",
        false => "Deployment",
    };
    format!(
        "{}/{kind}/{}",
        namespace_of(pod),
        metadata["labels"]["app"].as_str().unwrap()
    )
}

/// What a kubelet and the API server's defaults add to a running pod.
fn as_real(pod: Object) -> Object {
    let time = "2026-01-01T00:00:00Z";
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time}));
    let container = json!({"name": "main", "image": APP, "ready": true, "started": true,
        "containerID": format!("containerd://{:064}", 0), "state": {"running": {"startedAt": time}}});
    let tolerations = ["not-ready", "unreachable"].map(|state| {
        json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300})
    });
    pod.metadata(json!({"creationTimestamp": time}))
        .spec(json!({"tolerations": tolerations}))
        .with(json!({"status": {"conditions": conditions, "containerStatuses": [container]}}))
}

fn waiting(reason: &str) -> Value {
    let container = json!({"name": "main", "state": {"waiting": {"reason": reason}}});
    json!({"status": {"conditions": [], "containerStatuses": [container]}})
}

impl Upgrader {
    fn of_cluster(nodes: usize) -> Self {
        let (mock, mut pods) = (MockApi::start(), HashMap::<_, Vec<_>>::new());
        generate(nodes, |mut item| {
            if item.0["kind"] == "Pod" {
                item = as_real(item);
                let node = item.0["spec"]["nodeName"].as_str().unwrap().to_string();
                if namespace_of(&item).starts_with("team-") {
                    pods.entry(node).or_default().push(item.clone());
                }
            }
            let stored = mock.put(namespace_of(&item), &item);
            if item.0["kind"] == "Deployment" {
                let replica_set = object("apps/v1", "ReplicaSet", &format!("{}-r1", item.name()));
                let replica_set = replica_set.owned_by(&stored).spec(item.0["spec"].clone());
                mock.put(namespace_of(&item), &replica_set);
            }
        });
        Self { mock, pods }
    }

    /// With the record that Keelhold would keep of the drain.
    fn set_cordon(&self, node: usize, is_cordoned: bool) {
        let now = jiff::Timestamp::now();
        let until = now + jiff::SignedDuration::from_secs(225);
        let pods = self.pods[&node_name(node)].iter();
        let moving = pods.map(|pod| (workload_key(pod), json!({"available": 1})));
        let drain = json!({"node": node_name(node), "started": now, "asked": now, "until": until, "isCleared": true,
            "ended": (!is_cordoned).then_some(now), "workloads": moving.filter(|_| is_cordoned).collect::<Value>()});
        let lease = object(
            "coordination.k8s.io/v1",
            "Lease",
            &format!("keelhold-drain-{node}"),
        )
        .label("keelhold.dev/record", "drain")
        .annotation("keelhold.dev/drain", &drain.to_string());
        self.mock.put("keelhold", &lease);
        let stored = Object(self.mock.get("nodes", "", &node_name(node)).unwrap());
        self.mock
            .put("", &stored.spec(json!({"unschedulable": is_cordoned})));
    }

    fn put(&self, pod: &Object) {
        self.mock.put(namespace_of(pod), pod);
    }

    /// The pods of a workload are on neighbouring nodes, so the next node has the siblings.
    fn hold(&self, node: usize) {
        for sibling in &self.pods[&node_name(node + 1)] {
            self.put(&sibling.clone().with(waiting("CrashLoopBackOff")));
        }
        self.set_cordon(node, true);
    }

    /// Each pod ends and is deleted, and its replacement is made, placed and Ready. They go to the node before.
    fn finish(&self, node: usize) {
        let deletion = json!({"deletionTimestamp": jiff::Timestamp::now().to_string(), "deletionGracePeriodSeconds": 1});
        for pod in &self.pods[&node_name(node)] {
            self.put(&pod.clone().metadata(deletion.clone()));
            self.mock.delete("pods", namespace_of(pod), pod.name());
            let new = pod.clone().spec(json!({"nodeName": node_name(node - 1)}));
            let starting = new.clone().with(waiting("ContainerCreating"));
            self.put(&starting.clone().spec(json!({"nodeName": null})));
            self.put(&starting);
            self.put(&new);
        }
        self.set_cordon(node, false);
    }
}

fn main() {
    let nodes = std::env::var("WATCH_NODES").map_or(5_000, |count| count.parse().unwrap());
    println!(
        "| cluster | nodes | pods | first state | first rehearsal | one round | news every | CPU, of 10% | peak memory, of 1024 MiB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for row in ["plain", "guarded"]
        .into_iter()
        .filter(|row| is_wanted(row))
    {
        measure(row, nodes);
    }
}

fn measure(row: &str, nodes: usize) {
    let upgrader = Upgrader::of_cluster(nodes);
    if row == "plain" {
        upgrader.mock.delete("deployments", "keelhold", "keelhold");
    }
    (1..=HELD).for_each(|number| upgrader.hold(nodes - 3 * number));
    let first = 3;
    (first..first + AT_ONCE).for_each(|node| upgrader.set_cordon(node, true));

    let started = Instant::now();
    let mut command = Command::new(keelhold_path());
    let mut lines = Lines::of(command.args(["watch", "--kubeconfig", &upgrader.mock.kubeconfig()]));
    lines.wait_for("will not clear by itself");
    let first_state = started.elapsed();
    lines.wait_for(REHEARSED);
    let first_rehearsal = started.elapsed();

    let (began, cpu_before) = (Instant::now(), cpu_microseconds(&lines.process));
    let (mut finished, mut seen_done, mut is_rehearsed) = (0, 0, false);
    let mut surveys = HashSet::new();
    while !is_rehearsed {
        assert!(began.elapsed() < LONGEST_ROUND, "no second rehearsal came");
        let node = first + finished;
        if node + AT_ONCE < nodes - 3 * HELD {
            upgrader.finish(node);
            upgrader.set_cordon(node + AT_ONCE, true);
            finished += 1;
        }
        std::thread::sleep(NODE_TAKES);
        for line in lines.so_far() {
            seen_done += usize::from(line.ends_with(": done"));
            is_rehearsed |= line.contains(REHEARSED);
            // The lines of one survey start with the same time.
            surveys.extend(line.split(' ').next().map(String::from));
        }
    }
    let round = began.elapsed();
    let share = (cpu_microseconds(&lines.process) - cpu_before) / round.as_micros() as f64;
    assert!(
        seen_done + AT_ONCE >= finished,
        "it saw {seen_done} of {finished} nodes done"
    );

    println!(
        "| {row} | {nodes} | {} | {first_state:.1?} | {first_rehearsal:.1?} | {round:.0?}, {finished} nodes | {:.1?} | {:.1}% of a core | {} |",
        nodes * PODS_PER_NODE,
        round / surveys.len() as u32,
        share * 100.0,
        peak_memory(&lines.process)
    );
}
