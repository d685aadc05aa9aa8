//! One cluster in which many scenarios drain at once.
//!
//! Each drains as Karpenter does, with a taint and no cordon. It has a taint of its own, and its
//! pods tolerate those of the others.

use crate::harness::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

const TAINTS: usize = 37;
const VALUES: &str = "--set drains.enabled=true --set-file policies.tests=tests/cluster/fixtures/drain-policies.yaml";

/// It stops when no scenario is using it.
pub fn lab() -> Arc<Lab> {
    static RUNNING: Mutex<Weak<Lab>> = Mutex::new(Weak::new());
    static STARTS: AtomicUsize = AtomicUsize::new(0);
    let mut running = RUNNING.lock().unwrap_or_else(|error| error.into_inner());
    if let Some(lab) = running.upgrade() {
        return lab;
    }
    let name = format!("taints{}", STARTS.fetch_add(1, Ordering::Relaxed));
    let lab = Arc::new(Lab::with_nodes(&name, 3));
    lab.load_elector();
    lab.install(VALUES);
    lab.wait_until_judging();
    *running = Arc::downgrade(&lab);
    lab
}

pub struct Stage<'a> {
    pub ns: Namespace<'a>,
    taint: usize,
}

fn taint_key(taint: usize) -> String {
    format!("example.com/drain-{taint}")
}

/// Its pods turn Ready only when [`make_ready`] says so.
pub fn ready_on_demand(name: &str) -> Object {
    let probe = json!({"tcpSocket": null, "exec": {"command": ["test", "-f", "/tmp/ready"]}});
    deployment(name).container(json!({"readinessProbe": probe}))
}

pub fn make_ready(ns: &Namespace, pod: &str) {
    wait_until("the pod runs", || {
        ns.kubectl(&format!("exec {pod} -- touch /tmp/ready"))
            .is_ok()
    });
    ns.kubectl(&format!(
        "wait pod/{pod} --for condition=Ready --timeout 4m"
    ))
    .succeeds();
}

/// Waits for a pod that is not one of these, and is not being deleted.
pub fn wait_for_new_pod(ns: &Namespace, known: &[&str]) -> String {
    wait_for("there is a new pod", || {
        let mut pods = ns.items("pods");
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let mut names = pods
            .iter()
            .filter_map(|pod| pod["metadata"]["name"].as_str());
        names.find(|name| !known.contains(name)).map(String::from)
    })
}

pub fn node_of(ns: &Namespace, pod: &str) -> String {
    wait_for("the pod has a node", || {
        let node = &ns.get(&format!("pod/{pod}"))["spec"]["nodeName"];
        node.as_str().map(String::from)
    })
}

pub fn controller_of(ns: &Namespace, pod: &str) -> String {
    let kind = "{.metadata.ownerReferences[?(@.controller==true)].kind}";
    ns.kubectl(&format!("get pod {pod} -o jsonpath='{kind}'"))
        .succeeds()
}

pub fn wait_until_detached(ns: &Namespace, pod: &str) {
    wait_until("the pod is detached", || {
        controller_of(ns, pod) == "Deployment"
    });
}

pub fn wait_until_only_pod_is(ns: &Namespace, pod: &str) {
    wait_until(&format!("{pod} is the only pod"), || {
        ns.names("pods") == [pod]
    });
}

impl<'a> Stage<'a> {
    pub fn new(lab: &'a Lab, namespace: &str) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let taint = NEXT.fetch_add(1, Ordering::Relaxed);
        assert!(taint < TAINTS);
        Self {
            ns: lab.namespace(namespace),
            taint,
        }
    }

    /// A control run: the same Keelhold, told to change nothing here.
    pub fn audited(lab: &'a Lab, namespace: &str) -> Self {
        let stage = Self::new(lab, namespace);
        let label = format!("label namespace {namespace} keelhold.dev/mode=audit");
        stage.ns.kubectl(&label).succeeds();
        stage
    }

    /// Makes a workload tolerate the other scenarios' taints.
    pub fn own(&self, workload: Object) -> Object {
        let tolerations: Vec<Value> = (0..TAINTS)
            .filter(|taint| *taint != self.taint)
            .map(|taint| json!({"key": taint_key(taint), "operator": "Exists"}))
            .collect();
        workload.pod(json!({"tolerations": tolerations}))
    }

    /// Runs a workload, and returns one of its pods.
    pub fn run(&self, workload: Object) -> String {
        self.ns.run(&[self.own(workload)]);
        self.ns.names("pods").remove(0)
    }

    /// Runs a lone pod of `ready_on_demand`, and returns it once it is Ready.
    pub fn run_lone_pod(&self) -> String {
        self.ns.apply(&self.own(ready_on_demand("lone"))).succeeds();
        let pod = wait_for_new_pod(&self.ns, &[]);
        make_ready(&self.ns, &pod);
        pod
    }

    /// Runs a lone pod, and drains its node as far as the first refusal.
    pub fn hold_lone_pod(&self) -> String {
        let pod = self.run_lone_pod();
        self.taint_node_of(&pod);
        self.ns.evict(&pod).is_denied_by("eviction-gap");
        wait_until_detached(&self.ns, &pod);
        pod
    }

    pub fn taint_node_of(&self, pod: &str) {
        self.change_taint(&node_of(&self.ns, pod), "");
    }

    pub fn reopen_node_of(&self, pod: &str) {
        self.change_taint(&node_of(&self.ns, pod), "-");
    }

    fn change_taint(&self, node: &str, suffix: &str) {
        // `kubectl taint` replaces the whole list, and would undo what another scenario did meanwhile.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|error| error.into_inner());
        let key = taint_key(self.taint);
        self.ns
            .kubectl(&format!(
                "taint node {node} --overwrite {key}:NoSchedule{suffix}"
            ))
            .succeeds();
    }

    /// Asks until the eviction passes, as a drainer does.
    pub fn evict_eventually(&self, pod: &str) -> Outcome {
        wait_for("the eviction passes", || {
            Some(self.ns.evict(pod)).filter(Outcome::is_ok)
        })
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let delete = "delete deployments,statefulsets --all --wait=false";
            self.ns.kubectl(delete).succeeds();
        }
    }
}
