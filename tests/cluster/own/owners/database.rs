//! The operator of tests/cluster/database_operator.rs, and its databases.

use super::ready_pods;
use crate::harness::*;

pub struct Operator;

impl Operator {
    pub const NAME: &str = "database-operator";
    const IMAGE: &str = "lab.invalid/database-operator:1";

    pub fn load(lab: &Lab) {
        let program =
            std::path::Path::new(keelhold_path()).with_file_name("examples/database-operator");
        lab.control(&["image", Self::IMAGE, program.to_str().unwrap()]);
        lab.add_crds("database-operator.yaml");
    }

    /// It runs on node2, and sees a cordon within a second.
    pub fn run_beside_the_drain(ns: &Namespace) {
        ns.run(&[Self::deployment("1").on_node("node2")]);
    }

    /// It runs on node1, and may run on these nodes. It is too slow to see the cordon before it is evicted.
    pub fn run_in_the_drains_way(ns: &Namespace, nodes: &[&str]) {
        let term = |nodes: &[&str]| json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]});
        let affinity = json!({
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term(nodes)]},
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term(&["node1"])}],
        });
        ns.run(&[Self::deployment("3600").pod(json!({"affinity": {"nodeAffinity": affinity}}))]);
        assert_eq!(Self::pods(ns)[0]["spec"]["nodeName"], "node1");
    }

    pub fn wait_until_unschedulable(ns: &Namespace) {
        wait_until(
            "the operator's only pod has no node",
            || matches!(&Self::pods(ns)[..], [pod] if pod["status"]["conditions"][0]["reason"] == "Unschedulable"),
        );
    }

    pub fn deployment(seconds_between_looks_at_nodes: &str) -> Object {
        deployment(Self::NAME)
            .recreate()
            .image(Self::IMAGE)
            .args(&[seconds_between_looks_at_nodes])
    }

    fn pods(ns: &Namespace) -> Vec<Value> {
        ns.items(&format!("pods -l app={}", Self::NAME))
    }
}

/// It starts with one instance, which is the primary. No two instances share a node.
pub struct Database<'a> {
    pub ns: &'a Namespace<'a>,
    manifest: Object,
}

impl<'a> Database<'a> {
    /// It has the name and the pods of this workload.
    pub fn new(ns: &'a Namespace, workload: Object, uses_patroni: bool) -> Self {
        let workload = workload.anti_affinity(json!({}));
        let spec = json!({"instances": 1, "patroni": uses_patroni, "template": workload.0["spec"]["template"]});
        let manifest = object("example.com/v1", "Database", workload.name()).spec(spec);
        Self { ns, manifest }
    }

    pub fn stand_in(ns: &'a Namespace, name: &str) -> Self {
        Self::new(ns, deployment(name), false)
    }

    /// Its second instance never turns Ready.
    pub fn with_a_broken_replica(ns: &'a Namespace, name: &str) -> Self {
        let script = format!("[ $(hostname) = {name}-1 ] || httpd -p 8080; sleep 3600");
        Self::new(
            ns,
            deployment(name).container(json!({"command": ["sh", "-c", script]})),
            false,
        )
    }

    pub fn name(&self) -> &str {
        self.manifest.name()
    }

    pub fn manifest(&self) -> Object {
        self.manifest.clone()
    }

    fn kubectl(&self, verb: &str, flags: &str) -> String {
        self.ns
            .kubectl(&format!("{verb} database/{} {flags}", self.name()))
            .succeeds()
    }

    pub fn set_instances(&self, instances: usize) {
        let patch = json!({"spec": {"instances": instances}});
        self.kubectl("patch", &format!("--type merge -p '{patch}'"));
    }

    /// Waits until every instance has a node and a role, and so many are Ready.
    pub fn scale(&self, instances: usize, ready: usize) {
        self.set_instances(instances);
        wait_until(&format!("{} has its instances", self.name()), || {
            let pods = self.ns.items(&format!(
                "pods -l app={},role --field-selector status.phase=Running",
                self.name()
            ));
            pods.len() == instances && pods.iter().filter(|pod| is_serving(pod)).count() == ready
        });
    }

    pub fn primary(&self) -> String {
        wait_for(
            &format!("{} has one Ready primary", self.name()),
            || match &ready_pods(self.ns, &format!("app={},role=primary", self.name()))[..] {
                [pod] => pod["metadata"]["name"].as_str().map(String::from),
                _ => None,
            },
        )
    }

    pub fn has_switched_over(&self) {
        assert_ne!(self.primary(), format!("{}-0", self.name()));
    }

    pub fn wait_until_the_operator_finds_no_replica(&self) {
        wait_until("the operator has handled the cordon", || {
            self.kubectl("get", "-o jsonpath={.status.lastFailure}") == "NoReplica"
        });
    }

    pub fn has_an_edit_of_its_budget_put_back(&self) {
        let budget = format!("poddisruptionbudget/{}-primary", self.name());
        let patch = json!({"spec": {"minAvailable": 0}});
        self.ns
            .kubectl(&format!("patch {budget} -p '{patch}'"))
            .succeeds();
        wait_until("the budget is as it was", || {
            let budget = self.ns.get(&budget);
            budget["spec"]["minAvailable"] == 1 && budget["status"]["observedGeneration"] == 3
        });
    }

    pub fn delete(&self) {
        self.kubectl("delete", "--wait=false");
        // The garbage collector takes up to 30 s to learn of a new type.
        let owned = format!(
            "statefulset/{0} poddisruptionbudget/{0}-primary",
            self.name()
        );
        wait_until(&format!("the pods of {} are gone", self.name()), || {
            self.ns
                .kubectl(&format!("delete {owned} --ignore-not-found"))
                .succeeds()
                .is_empty()
                && self
                    .ns
                    .names(&format!("pods -l app={}", self.name()))
                    .is_empty()
        });
    }
}
