//! Decisions against a cluster that exists only as data.

mod admission;
mod agreement;
mod backoff;
mod budgets;
mod case_format;
mod deletion;
mod described;
mod distributions;
mod evictions;
mod examples;
mod expressions;
mod findings;
mod formats;
mod fuzz_seeds;
mod gates;
mod handover;
mod incidents;
mod injection;
mod interception;
mod leases;
mod lifting;
mod match_conditions;
mod packs;
mod policy_files;
mod properties;
mod restart_order;
mod role_budgets;
mod rolling_out;
mod rook;
mod rules;
mod scrubbing;
mod seeded;
mod takedown;
mod values;
mod yaml_text;

use crate::engine::{Context, Decision, Envelope, Finding, Operation, Options, Request, Verdict};
use crate::model::{CustomObject, Duration, Kind, ResourceType, Source, Workload};
use crate::policy::{PolicyFile, PolicySet};
use crate::store::{Answer, Fact, Fetched, History, Inventory, Lookup, Observation, Origin, View};
use jiff::Timestamp;
use keelhold::internals::{engine, model, policy, store, yaml};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use test_support::objects::*;

const NAMESPACE: &str = "team";
const CREATED: &str = "2030-01-01T00:00:00Z";
const PROVISIONER: &str = "registry.k8s.io/sig-storage/csi-provisioner:v5.0.1";
const TRIDENT: &str = "docker.io/netapp/trident:26.06.0";

static BUILT_IN: LazyLock<Arc<PolicySet>> =
    LazyLock::new(|| Arc::new(PolicySet::load(&[], &[]).unwrap()));

struct World {
    policies: Arc<PolicySet>,
    options: Options,
    inventory: Inventory,
    history: History,
    /// Answers that differ from a healthy cluster's.
    answers: HashMap<Lookup, Fact<Answer>>,
    now: Timestamp,
    user: &'static str,
}

fn stored(object: &Object) -> Object {
    let uid = object.0["metadata"]["uid"]
        .as_str()
        .unwrap_or(object.name());
    object
        .clone()
        .metadata(json!({"namespace": NAMESPACE, "uid": uid, "creationTimestamp": CREATED}))
}

fn owner(name: &str) -> Value {
    stored(&object("example.com/v1", "Widget", name)).0
}

fn nodes(count: usize) -> Vec<Object> {
    (1..=count)
        .map(|index| {
            object("v1", "Node", &format!("node{index}"))
                .label("kubernetes.io/hostname", &format!("node{index}"))
        })
        .collect()
}

fn whole(object: &Object) -> Fact<Answer> {
    Fact::Known(Answer::Object(Arc::new(
        CustomObject::parse(&object.to_string()).unwrap(),
    )))
}

impl World {
    fn empty() -> Self {
        let mut inventory = Inventory::new(Origin::Cluster);
        inventory.unread.clear();
        let now = Duration::minutes(600).after(CREATED.parse().unwrap());
        Self {
            policies: BUILT_IN.clone(),
            options: Options::default(),
            inventory,
            history: History::loaded(),
            answers: HashMap::new(),
            now,
            user: "someone",
        }
    }

    /// A cluster in which the default service account may use Leases.
    fn new() -> Self {
        let mut world = Self::empty();
        world.put(&[object("v1", "Namespace", NAMESPACE)]);
        world.put(&lease_access("default", &["get", "create", "update"]));
        world
    }

    fn with(objects: &[Object]) -> Self {
        let mut world = Self::new();
        world.put(objects);
        world
    }

    fn policy(mut self, kind: &str, spec: Value) -> Self {
        let text = object("keelhold.dev/v1", kind, "test")
            .spec(spec)
            .to_string();
        self.policies = Arc::new(
            PolicySet::load(
                &[PolicyFile {
                    name: "test".into(),
                    text,
                }],
                &[],
            )
            .unwrap(),
        );
        self
    }

    fn wait(&mut self, duration: &str) {
        self.now = duration.parse::<Duration>().unwrap().after(self.now);
    }

    fn set(&mut self, object: &Object, is_present: bool) -> Option<Arc<Workload>> {
        let source = Source::ALL
            .into_iter()
            .chain(Source::FOR_EVICTIONS)
            .find(|source| object.0["kind"] == source.names().1)
            .unwrap();
        let summary = is_present.then(|| source.parse(&stored(object).0.to_string()).unwrap());
        match self.inventory.set(
            source,
            if source.is_namespaced() {
                NAMESPACE
            } else {
                ""
            },
            object.name(),
            summary,
        )? {
            model::Object::Workload(previous) => Some(previous),
            _ => None,
        }
    }

    /// Stores objects, as a watch would show them.
    fn put(&mut self, objects: &[Object]) {
        for object in objects {
            let previous = self.set(object, true);
            let Some(workload) = self.workload(object) else {
                continue;
            };
            let (findings, tracks_rollouts) =
                self.decide(|context| engine::observe(context, &workload));
            self.history.observe(
                &Observation {
                    workload: &workload,
                    previous: previous.as_deref(),
                    findings: &findings,
                    tracks_rollouts,
                },
                self.now,
            );
        }
    }

    fn remove(&mut self, object: &Object) {
        if let Some(deleted) = self.set(object, false) {
            self.history.observe_deletion(&deleted, self.now);
            self.inventory.remember_departed(deleted, self.now);
        }
    }

    /// Every replica restarts, and finds only what was stored.
    fn restart(&mut self) {
        let stored: std::collections::BTreeMap<_, _> = self
            .history
            .records()
            .map(|(_, key, record)| (key, record))
            .collect();
        let stored = serde_json::to_string(&stored).unwrap();
        self.history = History::loaded();
        self.inventory.prune_departed(Timestamp::MAX);
        self.history
            .merge(NAMESPACE, serde_json::from_str(&stored).unwrap());
        self.history.prune(
            |kind, namespace, name| {
                self.inventory
                    .workload(Kind::from_name(kind).unwrap(), namespace, name)
                    .is_some()
            },
            self.now,
        );
    }

    fn workload(&self, object: &Object) -> Option<Arc<Workload>> {
        self.inventory
            .workload(
                Kind::from_name(object.0["kind"].as_str()?)?,
                NAMESPACE,
                object.name(),
            )
            .cloned()
    }

    fn answer(&self, lookup: &Lookup) -> Fact<Answer> {
        match lookup {
            Lookup::Object(found) => whole(&stored(&object(
                &found.resource.api_version,
                &found.resource.kind,
                &found.name,
            ))),
            Lookup::Workload(key) => self
                .inventory
                .workload(key.kind, &key.namespace, &key.name)
                .map_or(Fact::Absent, |found| {
                    Fact::Known(Answer::Workload(found.clone()))
                }),
            Lookup::ReplicaSet { name, .. } => {
                let mut workloads = self.inventory.workloads_in(NAMESPACE);
                let deployment = workloads.find(|any| *name == format!("{}-7d4b9", any.meta.name));
                deployment.map_or(Fact::Absent, |deployment| {
                    let made = replica_set(name, Some(&deployment.meta.name));
                    let mut made: model::ReplicaSet = model::parse(&made.to_string()).unwrap();
                    made.controller.as_mut().unwrap().uid = deployment.meta.uid.clone();
                    Fact::Known(Answer::ReplicaSet(made.into()))
                })
            }
            Lookup::Revisions { .. } => Fact::Known(Answer::Revisions(Vec::new())),
            Lookup::Pods { .. } | Lookup::PodsOn { .. } => Fact::Known(Answer::Pods(Vec::new())),
            Lookup::Drains => {
                Fact::Known(Answer::Drains(self.inventory.drains().cloned().collect()))
            }
            Lookup::GateState(_) | Lookup::Turns(_) | Lookup::Pod { .. } | Lookup::Node(_) => {
                Fact::Absent
            }
            Lookup::LeaseAccess(_) | Lookup::Probe { .. } => Fact::Unknown,
        }
    }

    fn decide<T>(&self, decide: impl Fn(Context) -> T) -> T {
        let mut fetched = Fetched {
            now: self.now,
            answers: self.answers.clone(),
        };
        loop {
            let view = View::new(&self.inventory, &self.history, &fetched);
            let outcome = decide(Context {
                policies: &self.policies,
                options: &self.options,
                view: &view,
            });
            let wanted = view.take_wanted();
            if wanted.is_empty() {
                return outcome;
            }
            fetched.answers.extend(
                wanted
                    .into_iter()
                    .map(|lookup| (lookup.clone(), self.answer(&lookup))),
            );
        }
    }

    fn admit(
        &self,
        decide: fn(Context, &Request) -> Decision,
        new: Option<&Object>,
        old: Option<&Object>,
    ) -> Decision {
        let [object, old_object] =
            [new, old].map(|object| object.map(|object| stored(object).0.to_string()));
        let typed = &new.or(old).unwrap().0;
        let envelope = Envelope {
            operation: if old.is_none() {
                Operation::Create
            } else if new.is_none() {
                Operation::Delete
            } else {
                Operation::Update
            },
            resource: ResourceType::new(
                typed["apiVersion"].as_str().unwrap(),
                typed["kind"].as_str().unwrap(),
            ),
            plural: "deployments",
            subresource: match typed["kind"].as_str() {
                Some("Scale") => "scale",
                Some("Eviction") => "eviction",
                _ => "",
            },
            namespace: NAMESPACE,
            user: self.user,
            is_orphaning: false,
            is_dry_run: false,
            object: object.as_deref(),
            old_object: old_object.as_deref(),
        };
        let request = Request::parse(envelope);
        self.decide(|context| decide(context, &request))
    }

    fn create(&self, object: &Object) -> Decision {
        self.admit(engine::validate, Some(object), None)
    }

    fn update(&self, old: &Object, new: &Object) -> Decision {
        self.admit(engine::validate, Some(new), Some(old))
    }

    fn delete(&self, object: &Object) -> Decision {
        self.admit(engine::validate, None, Some(object))
    }

    fn scale(&self, name: &str, from: u32, to: u32) -> Decision {
        let scale = |replicas| object("autoscaling/v1", "Scale", name).replicas(replicas);
        self.update(&scale(from), &scale(to))
    }

    /// The object as the mutating webhook leaves it.
    fn mutated(&self, old: Option<&Object>, new: &Object) -> Object {
        let mut patched = new.clone();
        json_patch::patch(
            &mut patched.0,
            &self.admit(engine::mutate, Some(new), old).patch,
        )
        .unwrap();
        patched
    }

    fn findings(&self) -> Vec<Finding> {
        self.decide(|context| engine::survey(context, NAMESPACE).findings)
    }

    fn finding(&self, rule: &str) -> Option<Finding> {
        self.findings()
            .into_iter()
            .find(|finding| finding.rule.name() == rule)
    }

    fn budget_changes(&self) -> Vec<engine::BudgetChange> {
        self.decide(|context| engine::plan_budgets(context, NAMESPACE, &|_| true))
    }
}

trait Verdicts {
    fn denials(&self) -> Vec<&'static str>;
    /// The text of a rule's finding, which must have this verdict.
    fn says(&self, verdict: Verdict, rule: &str) -> String;
}

impl Verdicts for Decision {
    fn denials(&self) -> Vec<&'static str> {
        self.findings
            .iter()
            .filter(|finding| finding.verdict == Verdict::Deny)
            .map(|finding| finding.rule.name())
            .collect()
    }

    #[track_caller]
    fn says(&self, verdict: Verdict, rule: &str) -> String {
        let finding = self
            .findings
            .iter()
            .find(|finding| finding.rule.name() == rule && finding.verdict == verdict);
        finding
            .unwrap_or_else(|| panic!("no {verdict:?} from {rule}: {:#?}", self.findings))
            .text(self.mode)
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// A running pod of a workload, as its controller would make it.
fn pod_of(workload: &Object, index: usize) -> Object {
    let (kind, owner) = match workload.0["kind"].as_str().unwrap() {
        "Deployment" => ("ReplicaSet", format!("{}-7d4b9", workload.name())),
        kind => (kind, workload.name().into()),
    };
    let reference = json!({
        "apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": true, "blockOwnerDeletion": true,
    });
    stored(&object("v1", "Pod", &format!("{owner}-{index}")))
        .with(workload.0["spec"]["template"].clone())
        .metadata(json!({"ownerReferences": [reference], "resourceVersion": "1"}))
        .with(json!({"status": {"phase": "Running"}}))
}

/// A ReplicaSet of one replica, which a Deployment may control.
fn replica_set(name: &str, deployment: Option<&str>) -> Object {
    let reference = |name| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": name, "controller": true});
    let owners: Vec<Value> = deployment.map(reference).into_iter().collect();
    stored(&object("apps/v1", "ReplicaSet", name)).metadata(json!({"ownerReferences": owners}))
}
