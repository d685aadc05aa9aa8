//! Three nodes and some pods, which change as Keelhold's writes and a test say.

use super::*;
use crate::engine::{
    DetachedFate, DrainFate, Effect, Marker, PodChange, RecordWrite, detached_fate, drain_fate,
};

pub(super) struct Drain {
    pub world: World,
    pub pods: Vec<Object>,
    pub markers: Vec<Marker>,
    /// The API server answers no lookup.
    pub is_api_slow: bool,
    /// The cache does not learn of changes to pods.
    pub is_cache_behind: bool,
    /// How many times a record of a drain was written.
    pub writes: u64,
    pub nodes: Vec<Object>,
    workloads: Vec<Object>,
}

impl Drain {
    /// The workload's pods are Ready, on node1, node2 and so on.
    pub fn of(workload: &Object) -> Self {
        Self::in_world(World::new(), std::slice::from_ref(workload))
    }

    pub fn with_settings(workload: &Object, settings: Value) -> Self {
        let rule = Object(json!({"action": "fix"})).with(settings).0;
        let world = World::new().policy("Policy", json!({"rules": {RULE: rule}}));
        Self::in_world(world, std::slice::from_ref(workload))
    }

    pub fn in_world(mut world: World, workloads: &[Object]) -> Self {
        world.options.drains = true;
        world.inventory.knows_pods = true;
        world.put(&nodes(3));
        let mut drain = Self {
            world,
            pods: Vec::new(),
            markers: Vec::new(),
            is_api_slow: false,
            is_cache_behind: false,
            writes: 0,
            nodes: nodes(3),
            workloads: workloads.to_vec(),
        };
        for workload in workloads {
            let name = workload.name();
            let replica_set = replica_set(&format!("{name}-7d4b9"), Some(name));
            drain.world.put(&[workload.clone().settled(), replica_set]);
            for _ in 0..workload.0["spec"]["replicas"].as_u64().unwrap_or(1) {
                let node = format!("node{}", drain.pods.len() % 3 + 1);
                let pod = drain.add_pod_of(workload, &node);
                drain.make_ready(pod);
            }
        }
        drain
    }

    /// Adds a pod of the first workload that is not Ready, and returns its index.
    pub fn add_pod(&mut self, node: &str) -> usize {
        self.add_pod_of(&self.workloads[0].clone(), node)
    }

    pub fn add_pod_of(&mut self, workload: &Object, node: &str) -> usize {
        let pod = pod_of(workload, self.pods.len())
            .spec(json!({"nodeName": node}))
            .metadata(json!({"creationTimestamp": self.world.now}))
            .label("pod-template-hash", "7d4b9");
        self.pods.push(pod);
        self.pods.len() - 1
    }

    pub fn change_pod(&mut self, pod: usize, patch: Value) {
        let version = self.pods[pod].0["metadata"]["resourceVersion"].as_str();
        let next = version.unwrap().parse::<u32>().unwrap() + 1;
        self.pods[pod] = self.pods[pod]
            .clone()
            .with(patch)
            .metadata(json!({"resourceVersion": next.to_string()}));
    }

    pub fn make_ready(&mut self, pod: usize) {
        let ready =
            json!({"type": "Ready", "status": "True", "lastTransitionTime": self.world.now});
        self.change_pod(pod, json!({"status": {"conditions": [ready]}}));
    }

    pub fn terminate(&mut self, pod: usize) {
        let now = self.world.now;
        self.change_pod(pod, json!({"metadata": {"deletionTimestamp": now}}));
    }

    /// The cache does not learn of it, as when a drain has just begun.
    pub fn change_node(&mut self, name: &str, spec: Value) {
        let node = self.nodes.iter_mut().find(|node| node.name() == name);
        node.unwrap().0["spec"] = spec;
    }

    pub fn cordon(&mut self, node: &str) {
        self.change_node(node, json!({"unschedulable": true}));
    }

    /// The cache learns of the nodes' changes.
    pub fn see_nodes(&mut self) {
        self.world.put(&self.nodes);
    }

    /// Every watch and every lookup fails, as when the API server restarts.
    pub fn lose_api_server(&mut self) {
        self.publish();
        (self.is_api_slow, self.is_cache_behind) = (true, true);
        self.world.inventory.knows_pods = false;
        self.world.inventory.unread.extend(Source::ALL);
    }

    pub fn taint(&mut self, node: &str, key: &str) {
        let taint = json!({"key": key, "effect": "NoSchedule"});
        self.change_node(node, json!({"taints": [taint]}));
    }

    pub fn owners(&self, pod: usize) -> &Value {
        &self.pods[pod].0["metadata"]["ownerReferences"]
    }

    pub fn publish(&mut self) {
        let pods: Vec<Arc<model::Pod>> = self
            .pods
            .iter()
            .map(|pod| model::parse(&pod.to_string()).unwrap())
            .collect();
        let mut answers = Vec::new();
        for node in &self.nodes {
            let summary = model::parse(&node.to_string()).unwrap();
            answers.push((Lookup::Node(node.name().into()), Answer::Node(summary)));
        }
        for pod in &pods {
            let (namespace, name) = (NAMESPACE.into(), pod.meta.name.clone());
            if !self.is_cache_behind {
                let cached = Some(model::Object::Pod(pod.clone()));
                self.world
                    .inventory
                    .set(Source::Pods, NAMESPACE, &name, cached);
            }
            answers.push((Lookup::Pod { namespace, name }, Answer::Pod(pod.clone())));
        }
        let inventory = &self.world.inventory;
        let of_workloads = inventory
            .workloads_in(NAMESPACE)
            .map(|workload| &workload.selector);
        let of_budgets = inventory
            .budgets_in(NAMESPACE)
            .flat_map(|budget| &budget.selector);
        for selector in of_workloads.chain(of_budgets) {
            let selected = pods.iter().filter(|pod| selector.matches(&pod.meta.labels));
            let lookup = Lookup::Pods {
                namespace: NAMESPACE.into(),
                selector: selector.to_query(),
            };
            let selected = selected.map(|pod| (**pod).clone());
            answers.push((lookup, Answer::Pods(selected.collect())));
        }
        for workload in inventory.workloads_in(NAMESPACE) {
            let lookup = Lookup::Workload(workload.key());
            answers.push((lookup, Answer::Workload(workload.clone())));
        }
        for (namespace, name) in self.world.inventory.names(Source::ReplicaSets) {
            let stored = self
                .world
                .inventory
                .get(Source::ReplicaSets, namespace, name);
            if let Some(model::Object::ReplicaSet(stored)) = stored {
                let (namespace, name) = (namespace.clone(), name.clone());
                answers.push((
                    Lookup::ReplicaSet { namespace, name },
                    Answer::ReplicaSet(stored.clone()),
                ));
            }
        }
        for (lookup, answer) in answers {
            let fact = match self.is_api_slow {
                true => Fact::Unknown,
                false => Fact::Known(answer),
            };
            self.world.answers.insert(lookup, fact);
        }
    }

    pub fn eviction(&self, pod: usize) -> Object {
        object("policy/v1", "Eviction", self.pods[pod].name())
    }

    /// Decides on an eviction. As in the webhook, a new drain is recorded first; nothing else is committed.
    pub fn decide(&mut self, eviction: &Object) -> Decision {
        self.publish();
        let mut decision = self.world.create(eviction);
        if let Some(Effect::RecordDrain(drain)) = decision.effects.first() {
            self.store_drain(drain);
            decision = self.world.create(eviction);
        }
        if let Some(Effect::RenewDrain(drain)) = decision.effects.first() {
            self.store_drain(drain);
            decision.effects.remove(0);
        }
        decision
    }

    /// Through its Lease, as the API server would.
    pub fn store_drain(&mut self, drain: &model::Drain) {
        self.writes += 1;
        let mut lease = RecordWrite::of_drain(drain).to_lease();
        lease.metadata.resource_version = Some(self.writes.to_string());
        let stored = Source::Drains.parse(&json!(lease).to_string()).ok();
        let inventory = &mut self.world.inventory;
        inventory.set(Source::Drains, "", &drain.lease_name(), stored);
    }

    /// What the leader does about the records of drains.
    pub fn tend_records(&mut self) {
        self.publish();
        let records: Vec<_> = self.world.inventory.drains().cloned().collect();
        for record in records {
            match self.world.decide(|context| drain_fate(context, &record)) {
                DrainFate::Keep => {}
                DrainFate::Store(current) => self.store_drain(&current),
                DrainFate::Delete => drop(self.world.inventory.set(
                    Source::Drains,
                    "",
                    &record.lease_name(),
                    None,
                )),
            }
        }
    }

    /// Asks for an eviction, and commits what the decision writes. The pod stays.
    pub fn ask(&mut self, pod: usize) -> Decision {
        let decision = self.decide(&self.eviction(pod));
        self.commit(&decision);
        decision
    }

    pub fn commit(&mut self, decision: &Decision) {
        for effect in &decision.effects {
            match effect {
                Effect::Detach { marker, change } => {
                    self.markers.push((**marker).clone());
                    self.apply(change);
                }
                Effect::RenewHold(change) => self.apply(change),
                Effect::WriteRecord(write) => {
                    let lease = Object(json!(write.to_lease()));
                    for lookup in [Lookup::GateState, Lookup::Turns] {
                        let lookup = lookup(write.lease.clone());
                        self.world.answers.insert(lookup, whole(&lease));
                    }
                }
                other => panic!("an eviction wrote {other:?}"),
            }
        }
    }

    /// Cordons a node, and the cache learns of it.
    pub fn begin(&mut self, node: &str) {
        self.cordon(node);
        self.see_nodes();
    }

    pub fn reopen(&mut self, node: &str) {
        self.change_node(node, json!({}));
        self.see_nodes();
    }

    pub fn is_on_closed_node(&self, pod: usize) -> bool {
        let mut closed = self
            .nodes
            .iter()
            .filter(|node| node.0["spec"]["unschedulable"] == true);
        closed.any(|node| self.pods[pod].0["spec"]["nodeName"] == node.name())
    }

    /// Reopens every other node, and cordons this one, with no wait.
    pub fn go_on_to(&mut self, node: &str) {
        for other in &mut self.nodes {
            other.0["spec"] = json!({});
        }
        self.see_nodes();
        self.tend_records();
        self.begin(node);
    }

    /// The eviction must pass. Returns the replacement, which is starting on `node`.
    #[track_caller]
    pub fn evict(&mut self, pod: usize, node: &str) -> usize {
        let decision = self.ask(pod);
        assert!(!decision.is_denied(), "{:#?}", decision.findings);
        self.terminate(pod);
        let app = &self.pods[pod].0["metadata"]["labels"]["app"];
        let mut workloads = self.workloads.iter();
        let workload =
            workloads.find(|one| one.0["spec"]["selector"]["matchLabels"]["app"] == *app);
        self.add_pod_of(&workload.unwrap().clone(), node)
    }

    pub fn make_unready(&mut self, pod: usize) {
        self.change_pod(pod, json!({"status": {"conditions": []}}));
    }

    pub fn find_no_node_for(&mut self, pod: usize) {
        let unscheduled =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        self.change_pod(
            pod,
            json!({"spec": {"nodeName": null}, "status": {"conditions": [unscheduled]}}),
        );
    }

    pub fn move_to(&mut self, pod: usize, node: &str) {
        self.change_pod(pod, json!({"spec": {"nodeName": node}}));
    }

    pub fn annotate_node(&mut self, name: &str, key: &str, value: &str) {
        let node = self
            .nodes
            .iter_mut()
            .find(|node| node.name() == name)
            .unwrap();
        *node = node.clone().annotation(key, value);
        self.see_nodes();
    }

    pub fn outcome(&mut self, pod: usize) -> EvictionOutcome {
        self.ask(pod).eviction.unwrap()
    }

    pub fn apply(&mut self, change: &PodChange) {
        let pod = self.pods.iter().position(|pod| change.name == pod.name());
        let (pod, patch) = (pod.unwrap(), change.merge_patch());
        assert_eq!(
            patch["metadata"]["resourceVersion"],
            self.pods[pod].0["metadata"]["resourceVersion"]
        );
        self.change_pod(pod, patch);
    }

    pub fn fate(&mut self) -> DetachedFate {
        self.publish();
        self.world
            .decide(|context| detached_fate(context, &self.markers[0]))
    }

    /// Commits the undoing that is due, and returns what it says.
    #[track_caller]
    pub fn undo(&mut self) -> String {
        match self.fate() {
            DetachedFate::Reattach {
                change, message, ..
            } => {
                self.apply(&change);
                message
            }
            other => panic!("nothing is undone: {other:?}"),
        }
    }
}
