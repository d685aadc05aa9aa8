//! An apply: which objects are refused, which workloads change, and how their rollouts go.

mod admission;
mod answers;
mod defaults;
mod difference;
mod refusals;
mod release;

use super::cause::{Blocker, Cause, Doubt, Note, WorkloadName};
use super::outcome::{Action, Outcome, Rehearsal, Step, StepOutcome, WorkloadOutcome};
use super::runs::run_count;
use super::setup;
use super::state::Simulation;
use crate::engine::Context;
use crate::model::{
    Kind, Name, PodTemplate, ResourceType, Source, Strategy, Workload, keys, listed,
};
use crate::store::{Answers, Cluster, Entry, Key, PodAnswer, ReadError};
pub use admission::{Admission, OtherManifest};
use admission::{Refusal, Webhooks};
pub use defaults::has_default_value;
pub use difference::Rolls;
use serde_json::Value;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

/// As many pods as Kubernetes supports in a whole cluster.
const MOST_PODS: i64 = 150_000;

/// An object to apply, with its namespace filled in.
pub struct Manifest {
    pub object_type: Source,
    pub namespace: Name,
    pub name: Name,
    pub json: Value,
    pub answers: Answers,
}

/// A workload whose pods an apply changes.
#[derive(Clone)]
pub(super) struct Change {
    pub workload: Arc<Workload>,
    pub previous: Option<Arc<Workload>>,
    /// Its template with what admission adds, which is known only once the running pods are.
    pub admitted: OnceCell<PodTemplate>,
    pub rolls: Rolls,
    /// What the API server answered about its new pod.
    pub answer: Option<PodAnswer>,
}

impl Change {
    pub fn key(&self) -> (Kind, &str, &str) {
        let Workload { kind, meta, .. } = &*self.workload;
        (*kind, &meta.namespace, &meta.name)
    }
}

/// What the API server makes of an apply, before any controller acts.
#[derive(Clone, Default)]
pub struct Applied {
    changes: Vec<Change>,
    /// The objects whose outcome needs no run.
    decided: Vec<WorkloadOutcome>,
    /// Those that the API server may refuse, with the reason for the doubt as their cause.
    doubted: Vec<WorkloadOutcome>,
    /// Those that a webhook without a pod may be asked about. They are simulated too.
    maybe_refused: Vec<WorkloadOutcome>,
    /// The objects of types that are not simulated, by type and name.
    others: Vec<(ResourceType, Name)>,
}

/// Stores in the cluster each manifest that would be admitted.
pub fn prepare(
    cluster: &mut Cluster,
    manifests: Vec<Manifest>,
    others: &[OtherManifest],
    admission: Option<Admission>,
) -> Result<Applied, ReadError> {
    // Of two with one name the last stands. Workloads come after what they need, as in Helm.
    let mut ordered = BTreeMap::new();
    for manifest in manifests {
        let is_workload = matches!(manifest.object_type, Source::Workloads(_));
        let is_namespaced = manifest.object_type.is_namespaced();
        ordered.insert(
            (
                is_workload,
                is_namespaced,
                manifest.object_type,
                manifest.key(),
            ),
            manifest,
        );
    }
    let mut applied = Applied::default();
    let webhooks = Webhooks::of(cluster, admission);
    let before = cluster.inventory.clone();
    for manifest in ordered.into_values() {
        let workload = manifest.workload();
        let mistake = workload.and_then(|workload| release::mistaken(&workload, &before));
        match mistake {
            Some(doubt) => {
                let cause = Cause::Unknown(Doubt::AsRead(doubt));
                applied.decided.push(unplayed(&manifest.object(), cause, 0));
            }
            None => applied.admit(cluster, manifest, &webhooks)?,
        }
    }
    for other in others {
        cluster.apply_configs(other.namespace(), &other.json);
        let resource = ResourceType::new(&other.api_version, &other.kind);
        applied.others.push((resource, other.name.clone()));
        if let Some(refusal) = other.answers.surest(webhooks.refusal_of_other(other)) {
            let object = WorkloadName::new(&other.kind, other.namespace(), &other.name);
            applied.refuse(refusal, |cause| unplayed(&object, cause, 0));
        }
    }
    Ok(applied)
}

pub fn apply(cluster: &Cluster, context: Context, applied: Applied) -> Rehearsal {
    let changes = &applied.changes;
    let mut simulation = setup::assemble(cluster, context, &[], changes);
    // A controller looks at all of its pods at each step of a rollout.
    let sizes = simulation.setup.changed.iter().map(|changed| {
        let desired = changed.change.workload.desired() as usize;
        let pods = simulation.members(changed.group).count().max(desired);
        pods + pods * pods / 20
    });
    let runs = run_count(sizes.sum());
    let step = Step {
        name: "apply".into(),
        finishes: true,
        ..Step::default()
    };
    let action = Action::Apply {
        workloads: changes.len() + applied.decided.len(),
    };
    let mut rehearsal = simulation.rehearse(action, runs, vec![step], Simulation::roll_out);
    let others = applied.others.iter();
    let described =
        others.filter(|(resource, _)| context.policies.owners.of_type(resource).is_some());
    let described = listed(described.map(|(resource, name)| format!("{} {name}", resource.kind)));
    if !described.is_empty() {
        let assumption = format!(
            "the pods of {described} stay as they are, since an operator's own rollout is not played"
        );
        rehearsal.assumptions.push(assumption);
    }
    for decided in applied.decided {
        // A workload that the apply leaves alone can still be preempted.
        let is_played = |played: &WorkloadOutcome| played.object == decided.object;
        if decided.outcome != Outcome::Safe || !rehearsal.workloads.iter().any(is_played) {
            rehearsal.workloads.push(decided);
        }
    }
    for doubted in applied.doubted {
        let mut listed = rehearsal.workloads.iter_mut();
        let listed = listed.find(|listed| listed.object == doubted.object);
        match (listed, &doubted.cause) {
            (Some(listed), Cause::Unknown(doubt)) => listed.doubt(doubt.clone()),
            _ => rehearsal.workloads.push(doubted),
        }
    }
    for mut refused in applied.maybe_refused {
        let mut listed = rehearsal.workloads.iter();
        if let Some(position) = listed.position(|listed| listed.object == refused.object) {
            let admitted = rehearsal.workloads.swap_remove(position);
            if admitted.outcome != Outcome::Safe {
                refused = WorkloadOutcome {
                    notes: vec![Note::AtBest(Box::new(admitted.cause))],
                    replicas: admitted.replicas,
                    strategy: admitted.strategy,
                    ..refused
                };
            }
        }
        rehearsal.workloads.push(refused);
    }
    rehearsal.sum_up();
    rehearsal
}

/// Plays `kubectl rollout restart` of these workloads, side by side.
pub fn restart(cluster: &Cluster, context: Context, workloads: &[Arc<Workload>]) -> Rehearsal {
    let playable = workloads
        .iter()
        .filter(|workload| workload.desired() <= MOST_PODS);
    let changes = playable.map(|workload| Change {
        workload: workload.clone(),
        previous: Some(workload.clone()),
        admitted: OnceCell::new(),
        rolls: Rolls::Yes,
        answer: None,
    });
    let restarted = Applied {
        changes: changes.collect(),
        ..Applied::default()
    };
    apply(cluster, context, restarted)
}

/// The manifest that kubectl recorded when it last applied the object.
pub fn last_applied(live: &Value) -> Option<Value> {
    let text = live["metadata"]["annotations"][keys::LAST_APPLIED].as_str()?;
    serde_json::from_str(text).ok()
}

/// Whether the apply lets a template roll out that was stored earlier, and held back.
fn resumes(before: &Workload, after: &Workload) -> bool {
    let is_on_delete = |workload: &Workload| workload.strategy == Strategy::OnDelete;
    let is_let_go = (before.paused && !after.paused)
        || (is_on_delete(before) && !is_on_delete(after))
        || after.partition() < before.partition();
    is_let_go && before.status.updated < before.status.pods
}

/// The outcome of an object that needs no run.
fn unplayed(object: &WorkloadName, cause: Cause, ready: i64) -> WorkloadOutcome {
    let outcome = match cause {
        Cause::Unchanged => Outcome::Safe,
        Cause::Refused(_) => Outcome::Refused,
        _ => Outcome::Unknown,
    };
    WorkloadOutcome {
        object: object.clone(),
        outcome,
        cause,
        ready_before: ready,
        ready_after: ready,
        steps: vec![StepOutcome { step: 0, outcome }],
        ..WorkloadOutcome::default()
    }
}

impl Manifest {
    fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }

    /// The namespace in which it changes how pods are admitted, so that a dry run of one would mislead.
    pub fn changes_admission_in(&self, cluster: &Cluster) -> Option<&str> {
        let (namespace, pointer) = match self.object_type {
            Source::Namespaces => (&self.name, "/metadata/labels"),
            Source::LimitRanges => (&self.namespace, "/spec"),
            _ => return None,
        };
        let live = self.live(cluster);
        let live = live.as_ref().and_then(|live| live.pointer(pointer));
        let next = self.answers.stored().unwrap_or(&self.json).pointer(pointer);
        // The API server gives a namespace one label of its own.
        let stated = |value: Option<&Value>| {
            let mut fields = value
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            fields.remove(keys::NAMESPACE_NAME);
            fields
        };
        (stated(live) != stated(next)).then_some(namespace)
    }

    fn live(&self, cluster: &Cluster) -> Option<Value> {
        serde_json::from_str(cluster.original(self.object_type, &self.key())?).ok()
    }

    pub fn object(&self) -> WorkloadName {
        WorkloadName::new(self.object_type.kind(), &self.namespace, &self.name)
    }

    fn workload(&self) -> Option<Workload> {
        let Source::Workloads(kind) = self.object_type else {
            return None;
        };
        Workload::parse(kind, &self.json.to_string()).ok()
    }

    /// Takes from the stored workload what an apply leaves as it is.
    fn inherit(&mut self, live: &Value, last_applied: Option<&Value>) {
        for field in ["uid", "creationTimestamp", "generation", "ownerReferences"] {
            if let Some(value) = live["metadata"].get(field) {
                self.json["metadata"][field] = value.clone();
            }
        }
        self.json["status"] = live["status"].clone();
        let Some(spec) = self.json["spec"].as_object_mut() else {
            return;
        };
        for field in ["replicas", "paused", "strategy", "updateStrategy"] {
            let was_set_by_others = match last_applied {
                Some(last) => last["spec"][field].is_null(),
                None => matches!(field, "replicas" | "paused"),
            };
            if was_set_by_others && let Some(value) = live["spec"].get(field) {
                spec.entry(field).or_insert_with(|| value.clone());
            }
        }
    }
}

impl Applied {
    /// The same apply, with its workloads as this copy of the cluster has them.
    pub fn as_edited_in(&self, copy: &Cluster) -> Self {
        let mut applied = self.clone();
        for change in &mut applied.changes {
            if let Some(edited) = WorkloadName::of(&change.workload).find_in(&copy.inventory) {
                change.workload = edited.clone();
            }
        }
        applied
    }

    /// Notes a refusal, and returns whether it is certain.
    fn refuse(&mut self, refusal: Refusal, outcome: impl Fn(Cause) -> WorkloadOutcome) -> bool {
        let is_certain = matches!(refusal, Refusal::Certain(_));
        match refusal {
            Refusal::Certain(blocker) => self.decided.push(outcome(Cause::Refused(blocker))),
            Refusal::Possible(blocker) => self.maybe_refused.push(WorkloadOutcome {
                may: true,
                ..outcome(Cause::Refused(blocker))
            }),
            Refusal::Unread(gap) => self
                .doubted
                .push(outcome(Cause::Unknown(Doubt::AsRead(gap)))),
        }
        is_certain
    }

    fn admit(
        &mut self,
        cluster: &mut Cluster,
        mut manifest: Manifest,
        webhooks: &Webhooks,
    ) -> Result<(), ReadError> {
        let live = manifest.live(cluster);
        let last_applied = live.as_ref().and_then(last_applied);
        let object = manifest.object();
        let previous = object.find_in(&cluster.inventory).cloned();
        let ready = previous
            .as_ref()
            .map_or(0, |previous| previous.status.available);
        let invalid = match manifest.answers.stored() {
            Some(_) => None,
            None => refusals::by_api_server(cluster, &manifest, live.as_ref()),
        };
        let doubt = refusals::doubt(cluster, &manifest, live.as_ref());
        if let Some(live) = &live {
            manifest.inherit(live, last_applied.as_ref());
            refusals::keep_assigned_fields(&mut manifest, live);
        }
        if let (Source::Workloads(_), Some(stored)) =
            (manifest.object_type, manifest.answers.stored())
        {
            manifest.json["spec"] = stored["spec"].clone();
        }
        let refusal = match invalid {
            Some(obstacle) => Some(Refusal::Certain(Blocker::Obstacle(obstacle))),
            None => webhooks.review(cluster, &mut manifest, live.as_ref()),
        };
        let refusal = manifest.answers.surest(refusal);
        let outcome = |cause| unplayed(&object, cause, ready);
        if refusal.is_some_and(|refusal| self.refuse(refusal, outcome)) {
            return Ok(());
        }
        if let Some(doubt) = doubt {
            self.refuse(Refusal::Unread(doubt), outcome);
        }
        cluster.apply_configs(&manifest.namespace, &manifest.json);
        let entry = Entry::parse(&manifest.json.to_string(), Some(manifest.object_type))?;
        if !matches!(manifest.object_type, Source::Pods | Source::ReplicaSets) {
            cluster.put(entry);
        }
        let Some(workload) = object.find_in(&cluster.inventory).cloned() else {
            return Ok(());
        };
        let template = &manifest.json["spec"]["template"];
        let is_resumed = previous
            .as_ref()
            .is_some_and(|previous| resumes(previous, &workload));
        let rolls = match &live {
            Some(live) if !is_resumed => {
                let modelled = difference::rolls(template, live, last_applied.as_ref());
                manifest.answers.rolls(template, live, modelled)
            }
            _ => Rolls::Yes,
        };
        let is_scaled = previous
            .as_ref()
            .is_some_and(|previous| previous.replicas != workload.replicas);
        if rolls == Rolls::No && !is_scaled {
            self.decided.push(outcome(Cause::Unchanged));
        } else if workload.desired() > MOST_PODS {
            let cause = Cause::Unknown(Doubt::MoreReplicasThan(MOST_PODS));
            self.decided.push(outcome(cause));
        } else {
            self.changes.push(Change {
                workload,
                previous,
                admitted: OnceCell::new(),
                rolls,
                answer: manifest
                    .answers
                    .pod
                    .filter(|answer| answer.why_unasked().is_none()),
            });
        }
        Ok(())
    }
}
