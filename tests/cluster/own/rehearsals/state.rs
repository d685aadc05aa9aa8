//! What really happens to the shapes: whether they are still moving, and where they have come to rest.

use super::shapes::{BACKS_OFF, Shape, WORKLOAD, id_of};
use super::*;

/// The annotation that an apply changes in each template.
pub const VERSION: &str = "example.com/version";

/// The cluster at one moment.
#[derive(Default)]
pub struct State {
    objects: Vec<Value>,
    /// The lines in which Kubernetes' components say that a webhook could not be called.
    refusals: Vec<String>,
}

fn is_terminating(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

fn is_starting(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string() && !is_terminating(pod) && !is_serving(pod)
}

/// By Keelhold, from its ReplicaSet, which then no longer counts it.
fn is_detached(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"])
        .any(|owner| owner["kind"] == "Deployment" && owner["controller"] == true)
}

fn count(number: &Value) -> usize {
    number.as_u64().unwrap_or(0) as usize
}

pub fn refusals(lab: &Lab) -> Vec<String> {
    let folder = lab.folder().display().to_string();
    let found = lab.sh(&format!(
        "grep -h 'failed calling webhook' {folder}/controller-manager.log {folder}/scheduler.log {folder}/node*/kubelet.log"
    ));
    found.stdout.lines().map(String::from).collect()
}

/// A controller whose pod was refused can wait for minutes, unless its object changes.
fn cut_back_off_short(lab: &Lab) {
    let objects = format!("replicasets,statefulsets,daemonsets -A -l {BACKS_OFF}");
    lab.sh(&format!(
        "kubectl annotate {objects} --overwrite woken=$(date +%s%N)"
    ))
    .succeeds();
}

impl State {
    pub fn now(lab: &Lab) -> Self {
        let kinds = "pods,deployments,statefulsets,daemonsets,poddisruptionbudgets,leases";
        let listed = lab
            .sh(&format!("kubectl get {kinds} -A -o json"))
            .exits_with(0)
            .json();
        Self {
            objects: items(&listed["items"]).cloned().collect(),
            refusals: Vec::new(),
        }
    }

    /// Controllers say nothing when they have no more to do, so this waits for three equal looks.
    /// `is_done` has what the step itself requires of a workload.
    pub fn once_at_rest(
        lab: &Lab,
        shapes: &[Shape],
        earlier_refusals: &[String],
        is_done: impl Fn(&Self, &Shape, &Object) -> bool,
    ) -> Self {
        let (mut last, mut equal_looks, mut last_moving) = (Self::default(), 0, Vec::new());
        wait_until("nothing moves any more", || {
            let mut state = Self::now(lab);
            state.refusals = refusals(lab);
            state
                .refusals
                .retain(|line| !earlier_refusals.contains(line));
            let moving: Vec<String> = workloads_of(shapes)
                .filter(|(shape, workload)| {
                    !state.is_locked_out(shape, workload)
                        && (!state.is_quiet(shape, workload) || !is_done(&state, shape, workload))
                })
                .map(|(_, workload)| id_of(&workload.0))
                .collect();
            let is_same = state.is_same_as(&last);
            if is_same {
                cut_back_off_short(lab);
            }
            if is_same && moving != last_moving {
                println!("waiting for {moving:?}");
                last_moving.clone_from(&moving);
            }
            equal_looks = if is_same && moving.is_empty() {
                equal_looks + 1
            } else {
                0
            };
            last = state;
            equal_looks == 3
        });
        last
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.versions() == other.versions()
    }

    fn versions(&self) -> Vec<&Value> {
        let objects = self.objects.iter();
        let watched = objects.filter(|object| {
            matches!(object["kind"].as_str(), Some("Pod" | "PodDisruptionBudget"))
        });
        watched
            .map(|object| &object["metadata"]["resourceVersion"])
            .collect()
    }

    /// Those of a kind in the workload's namespace.
    fn beside(&self, workload: &Object, kind: &Value) -> Vec<&Value> {
        let namespace = &workload.0["metadata"]["namespace"];
        let objects = self.objects.iter();
        objects
            .filter(|object| {
                object["kind"] == *kind && object["metadata"]["namespace"] == *namespace
            })
            .collect()
    }

    pub fn pods(&self, workload: &Object) -> Vec<&Value> {
        let mut pods = self.beside(workload, &json!("Pod"));
        pods.retain(|pod| pod["metadata"]["labels"][WORKLOAD] == id_of(&workload.0));
        pods
    }

    fn stored(&self, workload: &Object) -> &Value {
        let mut candidates = self.beside(workload, &workload.0["kind"]).into_iter();
        candidates
            .find(|stored| stored["metadata"]["name"] == workload.name())
            .unwrap()
    }

    fn budgets(&self, workload: &Object) -> Vec<&Value> {
        let selector = &self.stored(workload)["spec"]["selector"];
        let mut budgets = self.beside(workload, &json!("PodDisruptionBudget"));
        budgets.retain(|budget| budget["spec"]["selector"] == *selector);
        budgets
    }

    fn wanted(&self, workload: &Object) -> usize {
        let stored = self.stored(workload);
        count(&stored["spec"]["replicas"]) + count(&stored["status"]["desiredNumberScheduled"])
    }

    pub fn serving(&self, workload: &Object) -> usize {
        self.pods(workload)
            .into_iter()
            .filter(|pod| is_serving(pod))
            .count()
    }

    pub fn has_unschedulable_pod(&self, workload: &Object) -> bool {
        self.pods(workload).into_iter().any(is_unschedulable)
    }

    pub fn has_detached_pod(&self, workload: &Object) -> bool {
        self.pods(workload).into_iter().any(is_detached)
    }

    /// The holder of the Lease, if that is one of its pods.
    pub fn leader(&self, workload: &Object) -> Option<&str> {
        let lease = &self.beside(workload, &json!("Lease")).pop()?["spec"];
        let holder = lease["holderIdentity"].as_str()?;
        let (name, _) = holder.split_once('_')?;
        // A StatefulSet's new pod has the name of the old one, which last renewed before this one started.
        let is_holder = |pod: &&Value| {
            let started =
                pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"].as_str();
            pod["metadata"]["name"] == name
                && started.is_some()
                && started < lease["renewTime"].as_str()
        };
        self.pods(workload).iter().any(is_holder).then_some(holder)
    }

    /// No pod of it is starting or ending or still to be made, and its controllers have seen that.
    pub fn is_quiet(&self, shape: &Shape, workload: &Object) -> bool {
        let (pods, serving) = (self.pods(workload), self.serving(workload));
        let is_observed = |object: &Value| {
            object["status"]["observedGeneration"] == object["metadata"]["generation"]
        };
        let is_counted = |budget: &Value| {
            is_observed(budget) && count(&budget["status"]["currentHealthy"]) == serving
        };
        let stored = self.stored(workload);
        let available = count(&stored["status"]["availableReplicas"])
            + count(&stored["status"]["numberAvailable"]);
        let detached = pods.iter().filter(|pod| is_detached(pod));
        pods.iter()
            .all(|pod| is_serving(pod) || is_unschedulable(pod))
            && (pods.len() >= self.wanted(workload) || self.has_unschedulable_pod(workload))
            && is_observed(stored)
            && available + detached.count() == serving
            && self.budgets(workload).into_iter().all(is_counted)
            && (!shape.elects || serving == 0 || self.leader(workload).is_some())
    }

    /// A request for it was refused, and the webhook's server is not coming back.
    fn is_locked_out(&self, shape: &Shape, workload: &Object) -> bool {
        let (Some(webhook), server) = (&shape.webhook, &shape.workloads[0]) else {
            return false;
        };
        let covers_status = webhook.0["webhooks"][0]["rules"][0]["resources"][0] == "pods/status";
        let is_stopped = |workload: &Object| {
            let name = format!("{}/{}", shape.namespace, workload.name());
            self.refusals.iter().any(|line| line.contains(&name))
                && (covers_status || !self.pods(workload).into_iter().any(is_starting))
        };
        is_stopped(workload)
            && self.serving(server) == 0
            && (is_stopped(server) || self.has_unschedulable_pod(server))
    }

    /// Its pods that a drain of node1 has to remove.
    pub fn to_drain(&self, workload: &Object) -> Vec<&Value> {
        let mut pods = self.pods(workload);
        pods.retain(|pod| pod["spec"]["nodeName"] == "node1" && workload.0["kind"] != "DaemonSet");
        pods
    }

    pub fn has_closed_budget(&self, workload: &Object) -> bool {
        let mut budgets = self.budgets(workload).into_iter();
        budgets.any(|budget| budget["status"]["disruptionsAllowed"] == 0)
    }

    pub fn is_rolled_out(&self, workload: &Object) -> bool {
        let mut pods = self.pods(workload);
        pods.retain(|pod| !is_terminating(pod));
        let is_new =
            |pod: &&Value| is_serving(pod) && pod["metadata"]["annotations"][VERSION].is_string();
        pods.len() == self.wanted(workload) && pods.iter().all(is_new)
    }
}

pub fn workloads_of(shapes: &[Shape]) -> impl Iterator<Item = (&Shape, &Object)> {
    shapes.iter().flat_map(|shape| {
        shape
            .workloads
            .iter()
            .map(move |workload| (shape, workload))
    })
}

/// Sees each holder that the electors' Leases have, in order.
pub struct LeaseWatch {
    log: String,
    _kubectl: Background,
}

impl LeaseWatch {
    pub fn start(lab: &Lab, shapes: &[Shape]) -> Self {
        let log = lab.file("holders", "");
        let line = r#"{.metadata.namespace} {.spec.holderIdentity}{"\n"}"#;
        let kubectl = lab.spawn(&format!("kubectl get leases -A --field-selector metadata.name=lock --watch -o jsonpath='{line}' >{log}"));
        let watch = Self {
            log,
            _kubectl: kubectl,
        };
        wait_until("the Leases are watched", || {
            shapes
                .iter()
                .all(|shape| !shape.elects || !watch.holders(shape).is_empty())
        });
        watch
    }

    fn holders(&self, shape: &Shape) -> Vec<String> {
        let (log, start) = (
            std::fs::read_to_string(&self.log).unwrap(),
            format!("{} ", shape.namespace),
        );
        let holders = log.lines().filter_map(|line| line.strip_prefix(&start));
        let mut holders: Vec<String> = holders.map(String::from).collect();
        holders.dedup();
        holders
    }

    /// A follower takes a Lease that was not freed only once it has expired.
    pub fn saw_expiry(&self, shape: &Shape, last_leader: &str) -> bool {
        let holders = wait_for("the watch has caught up", || {
            Some(self.holders(shape))
                .filter(|holders| holders.iter().any(|holder| holder == last_leader))
        });
        holders
            .windows(2)
            .any(|pair| !pair[0].is_empty() && !pair[1].is_empty())
    }
}
