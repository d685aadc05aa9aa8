//! A drain of node1: as it is rehearsed, and as kubectl does it.

use crate::harness::*;

const DESCRIPTION: &str = "--policy tests/cluster/fixtures/database-description.yaml";

/// Applies objects while only node1 is open, and waits until their pods are Ready and each database has its primary.
pub fn start_on_node1(ns: &Namespace, objects: &[Object]) {
    ns.kubectl("taint nodes node2 node3 closed:NoSchedule")
        .succeeds();
    ns.apply(&list(objects)).succeeds();
    let pods_of = |object: &Object| match object.0["kind"].as_str() {
        Some("PodDisruptionBudget") => 0,
        _ => object.0["spec"]["replicas"].as_u64().unwrap_or(1) as usize,
    };
    wait_until("the pods are Ready on node1", || {
        let pods = ns.items("pods -l app!=database-operator --field-selector spec.nodeName=node1");
        let has_role = |pod: &&Value| {
            pod["metadata"]["ownerReferences"][0]["kind"] != "StatefulSet"
                || pod["metadata"]["labels"]["role"] == "primary"
        };
        pods.iter()
            .filter(has_role)
            .filter(|pod| is_serving(pod))
            .count()
            == objects.iter().map(pods_of).sum::<usize>()
    });
    ns.kubectl("taint nodes node2 node3 closed-").succeeds();
}

pub struct Rehearsal {
    report: Value,
    /// The cluster before the drain, with which the rehearsal can be run again.
    snapshot_path: String,
}

impl Rehearsal {
    pub fn described(ns: &Namespace, name: &str) -> Self {
        Self::run(ns.lab, name, DESCRIPTION)
    }

    pub fn undescribed(ns: &Namespace, name: &str) -> Self {
        Self::run(ns.lab, name, "")
    }

    /// Rehearses on the live cluster, and requires that a snapshot gives the same.
    fn run(lab: &Lab, name: &str, policy: &str) -> Self {
        let snapshot_path = format!("{}/owners-{name}.json", env!("CARGO_TARGET_TMPDIR"));
        lab.sh(&format!("keelhold snapshot {policy} >{snapshot_path}"))
            .succeeds();
        let rehearse = format!("keelhold rehearse drain node1 --trials never -o json {policy}");
        let report = lab.sh(&rehearse).json();
        let saved = lab.sh(&format!("{rehearse} --from {snapshot_path}")).json();
        for field in ["outcome", "steps", "workloads"] {
            assert_eq!(
                saved[field], report[field],
                "{snapshot_path} differs from the cluster"
            );
        }
        Self {
            report,
            snapshot_path,
        }
    }

    /// Returns what it says of the workload.
    #[track_caller]
    pub fn says(&self, name: &str, outcome: &str) -> &Value {
        let mut workloads = self.report["workloads"].as_array().unwrap().iter();
        let workload = workloads
            .find(|workload| workload["name"] == name)
            .unwrap_or(&Value::Null);
        assert!(
            workload["outcome"] == outcome,
            "{name} should be {outcome} in {self}"
        );
        workload
    }

    #[track_caller]
    pub fn says_it_finishes(&self, finishes: bool) {
        assert_eq!(self.report["steps"][0]["finishes"], finishes, "{self}");
    }
}

impl std::fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the rehearsal of {}: {:#}",
            self.snapshot_path, self.report
        )
    }
}

pub struct Drain<'a> {
    ns: &'a Namespace<'a>,
    kubectl: Background,
    log: String,
}

impl<'a> Drain<'a> {
    pub fn start(ns: &'a Namespace) -> Self {
        let log = ns.lab.file("drain", "");
        let kubectl = ns.lab.spawn(&format!(
            "kubectl drain node1 --delete-emptydir-data >{log} 2>&1"
        ));
        Self { ns, kubectl, log }
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The drain has asked for the pod and still waits, and a budget refuses the pod's eviction now.
    pub fn is_held_by(&mut self, pod: &str) {
        let request = format!("evicting pod {}/{pod}\n", self.ns.name);
        wait_until(&format!("the drain has come to {pod}"), || {
            self.log().contains(&request)
        });
        let answer = self.ns.evict_once(pod, "policy/v1", "");
        assert_has(&answer, &["429", "disruption budget"]);
        assert_eq!(
            self.ns.get(&format!("pod/{pod}"))["spec"]["nodeName"],
            "node1"
        );
        assert!(
            self.kubectl.0.try_wait().unwrap().is_none(),
            "{}",
            self.log()
        );
    }

    /// Waits for the drain to succeed, and opens the node again.
    pub fn finishes(mut self) {
        let status = wait_for("the drain has ended", || self.kubectl.0.try_wait().unwrap());
        assert!(status.success(), "{}", self.log());
        self.ns.kubectl("uncordon node1").succeeds();
    }
}
