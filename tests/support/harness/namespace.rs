//! A scenario's namespace.

use super::{Lab, MISSING_APP, Object, Outcome, Value, json, list, object, wait_for, wait_until};

pub struct Namespace<'a> {
    pub lab: &'a Lab,
    pub name: String,
}

impl Namespace<'_> {
    pub fn kubectl(&self, arguments: &str) -> Outcome {
        self.lab
            .sh(&format!("kubectl -n {} {arguments}", self.name))
    }

    /// Gives an object to a kubectl command such as `apply --server-side`.
    pub fn send(&self, verb: &str, object: &Object) -> Outcome {
        self.lab.pipe_until_no_conflict(
            &object.to_string(),
            &format!("kubectl -n {} {verb} -f -", self.name),
        )
    }

    pub fn apply(&self, object: &Object) -> Outcome {
        self.send("apply", object)
    }

    /// Applies objects, and waits until the workloads among them are available.
    pub fn run(&self, objects: &[Object]) {
        self.apply(&list(objects)).succeeds();
        self.wait_until_settled(objects);
    }

    pub fn wait_until_settled(&self, objects: &[Object]) {
        wait_until("the workloads have settled", || {
            let stored = self.items("deployments,statefulsets,daemonsets");
            let is_workload = |object: &&Object| object.0["apiVersion"] == "apps/v1";
            objects.iter().filter(is_workload).all(|object| {
                stored.iter().any(|workload| {
                    object.0["kind"] == workload["kind"]
                        && workload["metadata"]["name"] == object.name()
                        && Self::has_settled(workload)
                })
            })
        });
    }

    pub fn has_settled(workload: &Value) -> bool {
        let count = |field: &str| workload["status"][field].as_i64().unwrap_or(0);
        let (desired, counts) = match workload["spec"]["replicas"].as_i64() {
            Some(replicas) => (
                replicas,
                ["replicas", "updatedReplicas", "availableReplicas"],
            ),
            None => (
                count("desiredNumberScheduled"),
                [
                    "currentNumberScheduled",
                    "updatedNumberScheduled",
                    "numberAvailable",
                ],
            ),
        };
        workload["status"]["observedGeneration"] == workload["metadata"]["generation"]
            && counts.iter().all(|field| count(field) == desired)
    }

    pub fn wait_for_rollout(&self, workload: &str) {
        wait_until(&format!("{workload} has rolled out"), || {
            Self::has_settled(&self.get(workload))
        });
    }

    /// Starts a rollout that cannot finish, and waits until its first new pod exists.
    pub fn start_stalled_rollout(&self, workload: &str) {
        self.kubectl(&format!("set image {workload} main={MISSING_APP}"))
            .succeeds();
        let app = workload.rsplit('/').next().unwrap();
        wait_until("the rollout is under way", || {
            self.items(&format!("pods -l app={app}"))
                .iter()
                .any(|pod| pod["spec"]["containers"][0]["image"] == MISSING_APP)
        });
    }

    pub fn get(&self, reference: &str) -> Value {
        self.kubectl(&format!("get {reference} -o json"))
            .exits_with(0)
            .json()
    }

    pub fn items(&self, query: &str) -> Vec<Value> {
        self.get(query)["items"].as_array().unwrap().clone()
    }

    pub fn names(&self, query: &str) -> Vec<String> {
        self.items(query)
            .iter()
            .map(|item| item["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }

    pub fn exists(&self, reference: &str) -> bool {
        !self
            .kubectl(&format!("get {reference} --ignore-not-found -o name"))
            .succeeds()
            .is_empty()
    }

    pub fn args_of(&self, workload: &str) -> Value {
        self.get(workload)["spec"]["template"]["spec"]["containers"][0]["args"].clone()
    }

    pub fn generated_budgets(&self) -> Vec<String> {
        self.names("poddisruptionbudgets -l app.kubernetes.io/managed-by=keelhold")
    }

    pub fn wait_for_budgets(&self, names: &[&str]) {
        wait_until(&format!("the generated budgets are {names:?}"), || {
            self.generated_budgets() == names
        });
    }

    /// Waits for an Event on the object of this name, and returns its message.
    pub fn wait_for_event(&self, name: &str, reason: &str, text: &str) -> String {
        wait_for(
            &format!("{name} has a {reason} Event with `{text}`"),
            || {
                let events = self.items(&format!(
                    "events --field-selector involvedObject.name={name},reason={reason}"
                ));
                events
                    .iter()
                    .filter_map(|event| event["message"].as_str())
                    .find(|message| message.contains(text))
                    .map(String::from)
            },
        )
    }

    pub fn evict(&self, pod: &str) -> Outcome {
        let eviction = object("policy/v1", "Eviction", pod).to_string();
        self.lab.pipe(
            &eviction,
            &format!(
                "kubectl create --raw /api/v1/namespaces/{}/pods/{pod}/eviction -f -",
                self.name
            ),
        )
    }

    /// Makes a custom resource for an operator's workloads to belong to.
    pub fn widget(&self, name: &str) -> Value {
        self.send(
            "apply -o json",
            &object("example.com/v1", "Widget", name).spec(json!({"replicas": 2})),
        )
        .exits_with(0)
        .json()
    }

    /// kubectl's flags for acting as an operator in this namespace.
    pub fn as_operator(&self) -> String {
        format!(
            "--as system:serviceaccount:{}:operator --as-group system:masters",
            self.name
        )
    }

    /// What `keelhold audit` says under a rule of the object of this name: the message, then the help.
    pub fn finding(&self, name: &str, rule: &str) -> Option<String> {
        let report = self.audit();
        let mut findings = report["findings"].as_array().unwrap().iter();
        let found = findings.find(|finding| finding["name"] == name && finding["rule"] == rule)?;
        Some(format!(
            "{}. {}",
            found["message"].as_str()?,
            found["help"].as_str()?
        ))
    }

    pub fn wait_for_finding(&self, name: &str, rule: &str) -> String {
        wait_for(&format!("{name} has a finding of {rule}"), || {
            self.finding(name, rule)
        })
    }

    pub fn audit(&self) -> Value {
        self.lab
            .sh(&format!("keelhold audit -n {} -o json", self.name))
            .json()
    }
}
