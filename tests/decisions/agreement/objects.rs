//! The objects of a generated cluster, with the statuses that Kubernetes' controllers would give them.

use super::cluster::{Apart, Budget, Cluster, Keelhold, Quota, Rollout, Webhook, Workload};
use crate::{NAMESPACE, stored};
use serde_json::{Value, json};
use test_support::objects::*;
use test_support::saved::{node, requests};

const POD_MILLICORES: usize = 100;
/// Keelhold's own node. Its taint keeps the workloads off.
const CONTROL_NODE: &str = "control";

impl Cluster {
    pub fn objects(&self) -> Vec<Object> {
        let nodes = (1..=self.nodes).map(|number| node(&format!("n{number}"), "zone"));
        let mut objects: Vec<Object> = nodes.collect();
        objects.push(namespace(NAMESPACE));
        objects.extend(self.running("a", &self.subject, 0));
        if let Some((neighbour, first_node)) = &self.neighbour {
            objects.extend(self.running("b", neighbour, *first_node));
        }
        let pods: Vec<Object> = of_kind(&objects, "Pod").cloned().collect();
        let budgets = self.budgets.iter().enumerate();
        objects.extend(budgets.map(|(index, budget)| budget.object(index, &pods)));
        objects.extend(self.quota.iter().map(|quota| quota.object(pods.len())));
        objects.extend(self.webhook.iter().flat_map(Webhook::objects));
        objects.extend(self.keelhold.iter().flat_map(Keelhold::objects));
        objects
    }

    /// The subject's manifest in the apply.
    pub fn update(&self) -> Object {
        let update = self.manifest("a", &self.subject).image(NEXT_APP);
        if self.applies_only_an_image() {
            update
        } else {
            update.replicas(1).recreate()
        }
    }

    pub fn applies_only_an_image(&self) -> bool {
        !self.applies_recreate || self.subject.kind != "Deployment"
    }

    pub fn pod_count(&self, shape: &Workload) -> usize {
        match (shape.kind, shape.apart) {
            ("DaemonSet", _) => self.nodes,
            (_, Some(_)) => shape.replicas.min(self.nodes),
            (_, None) => shape.replicas,
        }
    }

    fn manifest(&self, name: &str, shape: &Workload) -> Object {
        let mut manifest = workload(shape.kind, name)
            .metadata(json!({"namespace": NAMESPACE}))
            .pod_metadata(json!({"labels": {"tier": "shared"}}))
            .container(requests(&format!("{POD_MILLICORES}m")))
            .ready_after(5);
        if shape.kind != "DaemonSet" {
            manifest = manifest.replicas(self.pod_count(shape) as u32);
        }
        if !shape.is_controller {
            manifest = manifest.metadata(json!({"labels": null}));
        }
        if shape.elects {
            manifest = manifest.args(&["--leader-elect"]);
        }
        manifest = match shape.apart {
            Some(Apart::HostPort) => manifest.host_port(if name == "a" { 81 } else { 82 }),
            Some(Apart::AntiAffinity) => manifest.anti_affinity(json!({})),
            None => manifest,
        };
        match (shape.rollout, shape.kind) {
            (Rollout::RecreateOrOnDelete, "Deployment") => manifest.recreate(),
            (Rollout::RecreateOrOnDelete, _) => manifest.on_delete(),
            (Rollout::Default, _) | (_, "StatefulSet") => manifest,
            (Rollout::SurgeFirst, _) => manifest.rolling(1, 0),
            (Rollout::OneAtATime, _) => manifest.rolling(0, 1),
            (Rollout::AllAtOnce, _) => manifest.rolling(0, "100%"),
        }
    }

    /// A workload and what it has made. Its pods take the nodes in turn.
    fn running(&self, name: &str, shape: &Workload, first_node: usize) -> Vec<Object> {
        let nodes: Vec<String> = (0..self.pod_count(shape))
            .map(|index| format!("n{}", (first_node + index) % self.nodes + 1))
            .collect();
        let workload = stored(&self.manifest(name, shape));
        let mut objects = with_pods(workload, shape.is_adopted, &nodes);
        if shape.elects {
            let leader = of_kind(&objects, "Pod").next().unwrap().name();
            let spec = json!({"holderIdentity": format!("{leader}_1"), "leaseDurationSeconds": 15});
            let lease = object("coordination.k8s.io/v1", "Lease", name).spec(spec);
            objects.push(stored(&lease));
        }
        objects
    }
}

pub fn of_kind<'a>(objects: &'a [Object], kind: &'a str) -> impl Iterator<Item = &'a Object> {
    objects
        .iter()
        .filter(move |object| object.0["kind"] == kind)
}

pub fn is_daemon(pod: &Object) -> bool {
    pod.0["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
}

fn namespace(name: &str) -> Object {
    object("v1", "Namespace", name).label("kubernetes.io/metadata.name", name)
}

/// The workload, a Deployment's ReplicaSet, and a Ready pod on each of these nodes.
fn with_pods(workload: Object, is_adopted: bool, nodes: &[String]) -> Vec<Object> {
    let child = |api_version, kind, name: &str, owner: &Object| {
        let namespace = &workload.0["metadata"]["namespace"];
        stored(&object(api_version, kind, name))
            .metadata(json!({"namespace": namespace}))
            .owned_by(&owner.0)
    };
    let (name, count) = (workload.name(), nodes.len());
    let status = if workload.0["kind"] == "DaemonSet" {
        json!({"desiredNumberScheduled": count, "currentNumberScheduled": count, "updatedNumberScheduled": count, "numberReady": count, "numberAvailable": count})
    } else {
        json!({"replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count})
    };
    let mut objects = vec![workload.clone().status(status)];
    let mut template = Object(workload.0["spec"]["template"].clone());
    if workload.0["kind"] == "Deployment" {
        let replica_set = if is_adopted {
            format!("older-than-{name}")
        } else {
            template = template.label("pod-template-hash", "r1");
            format!("{name}-r1")
        };
        let labels = &template.0["metadata"]["labels"];
        objects.push(
            child("apps/v1", "ReplicaSet", &replica_set, &workload)
                .metadata(json!({"labels": labels}))
                .spec(json!({"replicas": count, "selector": {"matchLabels": labels}, "template": template.0})),
        );
    } else {
        template = template.label("controller-revision-hash", "r1");
    }
    let owner = objects.last().unwrap().clone();
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": crate::CREATED});
    objects.extend(nodes.iter().enumerate().map(|(index, node)| {
        child("v1", "Pod", &format!("{}-{index}", owner.name()), &owner)
            .with(template.0.clone())
            .metadata(json!({"resourceVersion": "1"}))
            .spec(json!({"nodeName": node}))
            .with(json!({"status": {"phase": "Running", "conditions": [ready]}}))
    }));
    objects
}

impl Budget {
    fn object(&self, index: usize, pods: &[Object]) -> Object {
        let (key, value) = match self.is_shared {
            true => ("tier", "shared"),
            false => ("app", "a"),
        };
        let is_covered = |pod: &&Object| pod.0["metadata"]["labels"][key] == value;
        let covered: Vec<&Object> = pods.iter().filter(is_covered).collect();
        let budget = object(
            "policy/v1",
            "PodDisruptionBudget",
            &format!("budget-{index}"),
        )
        .spec(json!({"selector": {"matchLabels": {key: value}}, self.field: self.amount}));
        stored(&budget).status(self.status(&covered))
    }

    /// Written from Kubernetes' disruption controller, and not with Keelhold's own count.
    fn status(&self, covered: &[&Object]) -> Value {
        let needs_scale = self.field == "maxUnavailable" || self.amount.is_string();
        if needs_scale && covered.iter().any(|pod| is_daemon(pod)) {
            return json!({"disruptionsAllowed": 0});
        }
        let pods = covered.len();
        let amount = match self.amount.as_str() {
            Some(percent) => {
                let percent: usize = percent.trim_end_matches('%').parse().unwrap();
                (pods * percent).div_ceil(100)
            }
            None => self.amount.as_u64().unwrap() as usize,
        };
        let desired = match self.field {
            "minAvailable" => amount,
            _ => pods.saturating_sub(amount),
        };
        json!({"expectedPods": pods, "currentHealthy": pods, "desiredHealthy": desired, "disruptionsAllowed": pods.saturating_sub(desired)})
    }
}

impl Quota {
    fn object(&self, pods: usize) -> Object {
        let charge = |pods: usize| match self.is_on_cpu {
            true => json!({"requests.cpu": format!("{}m", pods * POD_MILLICORES)}),
            false => json!({"pods": pods.to_string()}),
        };
        let hard = charge(pods + self.spare_pods);
        stored(&object("v1", "ResourceQuota", "quota"))
            .spec(json!({"hard": hard}))
            .with(json!({"status": {"hard": hard, "used": charge(pods)}}))
    }
}

fn rules([operation, group, resource]: [&str; 3]) -> Value {
    json!([{"operations": [operation], "apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}])
}

impl Webhook {
    fn objects(&self) -> [Object; 2] {
        let entry = Object(json!({"name": HARMLESS_WEBHOOK, "rules": rules(self.covers)}))
            .with(self.narrowed_by.clone());
        [stored(&service("a")), pod_webhook("a", entry.0)]
    }
}

impl Keelhold {
    /// Much as the chart installs it.
    fn objects(&self) -> Vec<Object> {
        let labels = json!({"app.kubernetes.io/name": "keelhold"});
        let mode = format!("--mode={}", self.mode.name());
        let server = stored(&deployment("keelhold"))
            .metadata(json!({"namespace": "keelhold", "labels": null}))
            .pod_metadata(json!({"labels": labels}))
            .pod(json!({"tolerations": [{"key": CONTROL_NODE, "operator": "Exists"}]}))
            .args(&["serve", &mode, "--drains", "--lease-release"]);
        let mut entries = vec![entry("workloads", ["*", "apps", "*"])];
        if self.has_eviction_entry {
            entries.push(entry("evictions", ["CREATE", "", "pods/eviction"]));
        }
        let taint = json!({"key": CONTROL_NODE, "effect": "NoSchedule"});
        let mut objects = vec![
            node(CONTROL_NODE, "zone").spec(json!({"taints": [taint]})),
            namespace("keelhold"),
            service("keelhold").metadata(json!({"namespace": "keelhold"})),
            pod_webhook("keelhold", json!({}))
                .metadata(json!({"labels": labels}))
                .with(json!({"webhooks": entries})),
        ];
        objects.extend(with_pods(server, false, &[CONTROL_NODE.into()]));
        objects
    }
}

fn entry(name: &str, covers: [&str; 3]) -> Value {
    let judged = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["keelhold", "kube-system"]});
    json!({
        "name": format!("{name}.keelhold.dev"),
        "failurePolicy": "Ignore",
        "clientConfig": {"service": {"namespace": "keelhold", "name": "keelhold"}},
        "namespaceSelector": {"matchExpressions": [judged]},
        "rules": rules(covers),
    })
}
