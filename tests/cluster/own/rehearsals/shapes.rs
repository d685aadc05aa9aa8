//! Generates the shapes that are drained and applied. Each has a namespace to itself.

use super::*;
use crate::served_webhook::served_webhook;

pub const ENV_VALUE: &str = "not-for-snapshots";
/// The label by which a pod is counted. Its value is [`id_of`] its workload.
pub const WORKLOAD: &str = "workload";
/// The label of a workload whose pods may be refused for a while.
pub const BACKS_OFF: &str = "backs-off";
pub const NODES: [&str; 3] = ["node1", "node2", "node3"];
const LEASE_SECONDS: u32 = 24;

#[derive(Default)]
pub struct Shape {
    pub namespace: String,
    /// A webhook's server comes first.
    pub workloads: Vec<Object>,
    /// Its Namespace, budgets, quota, volume and so on.
    pub others: Vec<Object>,
    /// It is registered only while all is well, since it may keep its own pods from starting.
    pub webhook: Option<Object>,
    pub elects: bool,
}

pub fn id_of(workload: &Value) -> String {
    let text = |field: &str| workload["metadata"][field].as_str().unwrap();
    format!("{}.{}", text("namespace"), text("name"))
}

/// Each shape has a resource of its own, of which every node has two.
pub fn resource(index: usize) -> String {
    format!("example.com/shape-{index}")
}

pub(super) fn generate(lab: &Lab, dice: &mut Dice, seed: u64, index: usize) -> Shape {
    let mut shape = Shape {
        namespace: format!("shape-{seed}-{index}"),
        ..Shape::default()
    };
    let mode = dice.pick(&["enforce", "enforce", "enforce", "audit"]);
    let namespace = object("v1", "Namespace", &shape.namespace).label("keelhold.dev/mode", mode);
    shape.others.push(namespace);
    // Every round has some of each.
    match index % 8 {
        0 | 1 => shape.add_webhook(dice),
        2 => shape.add_elector(lab, dice),
        3 => shape.add_daemon_set(dice, index),
        _ => shape.add_replicas(dice, index),
    }
    let namespace = json!({"namespace": shape.namespace});
    for object in &mut shape.others[1..] {
        *object = object.clone().metadata(namespace.clone());
    }
    shape
}

fn on_nodes(nodes: &[&str]) -> Value {
    required_node_labels(
        json!([{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]),
    )
}

/// It may run on these nodes, and prefers the one that will be drained.
pub fn affinity(nodes: &[&str]) -> Value {
    let first_node =
        json!([{"weight": 100, "preference": on_nodes(&["node1"])["nodeSelectorTerms"][0]}]);
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": on_nodes(nodes), "preferredDuringSchedulingIgnoredDuringExecution": first_node});
    json!({"affinity": {"nodeAffinity": affinity}})
}

fn with_any_strategy(dice: &mut Dice, workload: Object) -> Object {
    match (workload.0["kind"].as_str().unwrap(), dice.below(6)) {
        ("Deployment", 0) => workload.recreate(),
        ("Deployment", 1) => workload.rolling(0, 1),
        ("Deployment", 2) => workload.rolling(1, "50%"),
        ("StatefulSet", 0..=2) => workload.spec(json!({"podManagementPolicy": "Parallel"})),
        ("DaemonSet", 0..=2) => workload.rolling(1, 0),
        ("DaemonSet", 3) => workload.rolling(0, "100%"),
        _ => workload,
    }
}

fn any_kind(dice: &mut Dice) -> &'static str {
    dice.pick(&["Deployment", "Deployment", "Deployment", "StatefulSet"])
}

fn backing_off(workload: Object) -> Object {
    let labels = json!({"labels": {BACKS_OFF: "true"}});
    workload.metadata(labels.clone()).pod_metadata(labels)
}

impl Shape {
    /// Keelhold looks after it as a controller, or is told not to hold it, or takes it for no controller.
    fn add(&mut self, dice: &mut Dice, workload: Object) {
        let workload =
            with_any_strategy(dice, workload).metadata(json!({"namespace": self.namespace}));
        let workload = match dice.below(5) {
            0 | 1 => workload.exempt("single-replica-recreate"),
            2 => workload.exempt("single-replica-recreate,eviction-gap,missing-disruption-budget"),
            _ => workload.metadata(json!({"labels": {"keelhold.dev/controller": "false"}})),
        };
        let labels = json!({"labels": {WORKLOAD: id_of(&workload.0)}});
        self.workloads
            .push(workload.pod_metadata(labels).ready_after(5));
    }

    fn with_quota(&mut self, dice: &mut Dice, workload: Object, pods: u32) -> Object {
        let hard = json!({"hard": {"pods": pods + dice.pick(&[0, 0, 1])}});
        self.others
            .push(object("v1", "ResourceQuota", "pods").spec(hard));
        backing_off(workload)
    }

    fn with_volume(&mut self, dice: &mut Dice, workload: Object, nodes: &[&str]) -> Object {
        let name = &self.namespace;
        let mode = json!([dice.pick(&["ReadWriteOnce", "ReadWriteOncePod"])]);
        let reach = json!({"required": on_nodes(&nodes[..nodes.len().min(1 + dice.below(2))])});
        let volume = json!({"capacity": {"storage": "1Mi"}, "accessModes": mode, "hostPath": {"path": format!("/var/lib/{name}")}, "nodeAffinity": reach});
        let claim = json!({"accessModes": mode, "resources": {"requests": {"storage": "1Mi"}}, "volumeName": name});
        self.others
            .push(object("v1", "PersistentVolume", name).spec(volume));
        self.others
            .push(object("v1", "PersistentVolumeClaim", name).spec(claim));
        workload.replicas(1).claim(name)
    }

    fn add_replicas(&mut self, dice: &mut Dice, index: usize) {
        let nodes = &NODES[..dice.pick(&[1, 2, 2, 3])];
        let replicas = dice.pick(&[1, 1, 2, 2, 3]).min(nodes.len() as u32 + 1);
        let app = workload(any_kind(dice), "app")
            .replicas(replicas)
            .container(json!({"env": [{"name": "TOKEN", "value": ENV_VALUE}]}))
            .pod(affinity(nodes));
        let app = match dice.below(10) {
            0 => app.anti_affinity(json!({})),
            1 => app.anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]})),
            2 => app.host_port(31_000 + index as u16),
            3 => app.spread(json!({"maxSkew": dice.pick(&[1, 2]), "nodeTaintsPolicy": dice.pick(&["Ignore", "Honor"])})),
            4 | 5 => app.container(json!({"resources": {"limits": {resource(index): dice.pick(&[1, 2])}}})),
            6 => self.with_quota(dice, app, replicas),
            7 => self.with_volume(dice, app, nodes),
            _ => app,
        };
        let terms = dice.pick(&[
            None,
            None,
            Some(json!({"maxUnavailable": 1})),
            Some(json!({"maxUnavailable": "34%"})),
            Some(json!({"minAvailable": 1})),
            Some(json!({"minAvailable": "51%"})),
        ]);
        self.others
            .extend(terms.map(|terms| budget("app", "app", terms)));
        self.add(dice, app);
    }

    fn add_daemon_set(&mut self, dice: &mut Dice, index: usize) {
        let nodes = &NODES[..dice.pick(&[1, 2, 2, 3])];
        let agent = workload("DaemonSet", "agent").pod(affinity(nodes));
        let agent = match dice.below(4) {
            0 => agent.host_port(31_000 + index as u16),
            1 => agent
                .container(json!({"resources": {"limits": {resource(index): dice.pick(&[1, 2])}}})),
            2 => self.with_quota(dice, agent, nodes.len() as u32),
            _ => agent,
        };
        self.add(dice, agent);
    }

    fn add_elector(&mut self, lab: &Lab, dice: &mut Dice) {
        let name = self.namespace.clone();
        let mut elector =
            elector(&Namespace { lab, name }, true, LEASE_SECONDS).pod(affinity(&NODES));
        if dice.one_in(4) {
            elector =
                elector.with(json!({"kind": "StatefulSet", "spec": {"serviceName": "elector"}}));
        }
        let elector = match dice.below(3) {
            0 => elector,
            1 => elector.replicas(2),
            _ => elector.replicas(2).anti_affinity(json!({})),
        };
        self.others
            .extend(lease_access("default", &["get", "create", "update"]));
        self.elects = true;
        self.add(dice, elector);
    }

    /// A webhook that is really served, and another workload in its namespace.
    fn add_webhook(&mut self, dice: &mut Dice) {
        let served = served_webhook(
            any_kind(dice),
            &self.namespace,
            webhook_entry(dice, &self.namespace),
        );
        let server = match dice.below(6) {
            0 => served.server.pod(affinity(&NODES[..1])),
            1 => served.server.pod(affinity(&NODES)).replicas(2),
            2 => served
                .server
                .pod(affinity(&NODES))
                .replicas(2)
                .anti_affinity(json!({})),
            _ => served.server.pod(affinity(&NODES)),
        };
        self.add(dice, backing_off(server));
        let client = workload(any_kind(dice), "app").pod(affinity(&NODES));
        self.add(dice, backing_off(client));
        self.others.extend(served.secret_and_service);
        self.webhook = Some(served.configuration);
    }
}

fn webhook_entry(dice: &mut Dice, namespace: &str) -> Value {
    let (operation, resource) = dice.pick(&[
        ("CREATE", "pods"),
        ("CREATE", "pods/binding"),
        ("UPDATE", "pods/status"),
        ("DELETE", "pods"),
        ("CREATE", "pods/eviction"),
    ]);
    let selecting = |operator, app| json!({"objectSelector": {"matchExpressions": [{"key": "app", "operator": operator, "values": [app]}]}});
    let only_if = |expression: &str| json!({"matchConditions": [{"name": "only-if", "expression": expression}]});
    let narrowed = dice.pick(&[
        json!({}),
        json!({"failurePolicy": "Ignore"}),
        selecting("In", "app"),
        selecting("NotIn", "hook"),
        only_if(&format!("request.namespace == '{namespace}'")),
        only_if(&format!("request.namespace != '{namespace}'")),
        // The lab's kubelets act as an administrator, so no condition here asks for a node.
        only_if("!('system:serviceaccounts' in request.userInfo.groups)"),
        only_if("!(request.userInfo.username in ['system:kube-scheduler', 'system:serviceaccount:kube-system:replicaset-controller'])"),
        only_if("(object == null ? oldObject : object).metadata.?labels.?app.orValue('') != 'hook'"),
    ]);
    let rule = json!({"operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]});
    Object(narrowed)
        .with(json!({"name": HARMLESS_WEBHOOK, "rules": [rule]}))
        .0
}
