//! An apply: which objects are refused, which workloads change, and how their rollouts go.

mod difference;
mod refusals;

use super::cause::{Blocker, Cause, Doubt};
use super::outcome::{Action, Outcome, Rehearsal, Step, StepOutcome, WorkloadOutcome};
use super::runs::run_count;
use super::setup;
use crate::engine::{self, Context, Envelope, Operation, Options, Request, Verdict};
use crate::kubernetes::Obstacle;
use crate::model::{Kind, Name, ResourceType, Source, Workload, keys};
use crate::policy::PolicySet;
use crate::store::ObjectType;
use crate::store::{Cluster, Entry, Key, ReadError, Traits};
use crate::store::{Fetched, History, View};
pub use difference::{Rolls, has_default_value};
use jiff::Timestamp;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

/// As many pods as Kubernetes supports in a whole cluster.
const MOST_PODS: i64 = 150_000;

/// An object to apply, with its namespace filled in.
pub struct Manifest {
    pub object_type: ObjectType,
    pub namespace: Name,
    pub name: Name,
    pub json: Value,
}

/// A workload whose pods an apply changes.
pub(super) struct Change {
    pub workload: Arc<Workload>,
    pub previous: Option<Arc<Workload>>,
    /// `None` if they are those of its running pods.
    pub traits: Option<Traits>,
    pub rolls: Rolls,
}

/// What the API server makes of an apply, before any controller acts.
#[derive(Default)]
pub struct Applied {
    changes: Vec<Change>,
    /// The objects whose outcome needs no run.
    decided: Vec<WorkloadOutcome>,
    /// Those that the API server may refuse, with the reason for the doubt as their cause.
    doubted: Vec<WorkloadOutcome>,
}

/// The Keelhold that is installed in the cluster.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub options: &'a Options,
    pub now: Timestamp,
}

/// Stores in the cluster each manifest that would be admitted.
pub fn prepare(
    cluster: &mut Cluster,
    manifests: Vec<Manifest>,
    admission: Option<Admission>,
) -> Result<Applied, ReadError> {
    // Of two with one name the last stands. Workloads come after what they need, as in Helm.
    let mut ordered = BTreeMap::new();
    for manifest in manifests {
        let is_workload = matches!(
            manifest.object_type,
            ObjectType::Stored(Source::Workloads(_))
        );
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
    for manifest in ordered.into_values() {
        applied.admit(cluster, manifest, admission)?;
    }
    Ok(applied)
}

pub fn apply(cluster: &Cluster, context: Context, applied: Applied) -> Rehearsal {
    let changes = &applied.changes;
    let mut simulation = setup::assemble(cluster, context, &[], changes);
    // A controller looks at all of its pods at each step of a rollout.
    let sizes = simulation
        .setup
        .changed
        .iter()
        .zip(changes)
        .map(|(group, change)| {
            let pods = simulation
                .members(*group)
                .count()
                .max(change.workload.desired() as usize);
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
    let mut rehearsal = simulation.rehearse(action, runs, vec![step], |simulation| {
        simulation.roll_out(changes.iter().zip(simulation.setup.changed.clone()));
    });
    for decided in applied.decided {
        // A workload that the apply leaves alone can still be preempted.
        let is_played = |played: &WorkloadOutcome| played.is_about_same_as(&decided);
        if decided.outcome != Outcome::Safe || !rehearsal.workloads.iter().any(is_played) {
            rehearsal.workloads.push(decided);
        }
    }
    for doubted in applied.doubted {
        let mut listed = rehearsal.workloads.iter_mut();
        match (
            listed.find(|listed| listed.is_about_same_as(&doubted)),
            &doubted.cause,
        ) {
            (Some(listed), Cause::Unknown(doubt)) => listed.doubt(doubt.clone()),
            _ => rehearsal.workloads.push(doubted),
        }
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
        traits: None,
        rolls: Rolls::Yes,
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

impl Manifest {
    fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }

    fn outcome(&self, outcome: Outcome, cause: Cause, ready: i64) -> WorkloadOutcome {
        WorkloadOutcome {
            kind: self.object_type.kind().into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            outcome,
            cause,
            ready_before: ready,
            ready_after: ready,
            steps: vec![StepOutcome { step: 0, outcome }],
            ..WorkloadOutcome::default()
        }
    }

    fn kind(&self) -> Option<Kind> {
        Kind::from_name(self.object_type.kind())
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
    fn admit(
        &mut self,
        cluster: &mut Cluster,
        mut manifest: Manifest,
        admission: Option<Admission>,
    ) -> Result<(), ReadError> {
        let stored = cluster.original(manifest.object_type, &manifest.key());
        let live: Option<Value> = stored.and_then(|json| serde_json::from_str(json).ok());
        let last_applied = live.as_ref().and_then(last_applied);
        let find = |cluster: &Cluster, manifest: &Manifest| {
            let kind = manifest.kind()?;
            cluster
                .inventory
                .workload(kind, &manifest.namespace, &manifest.name)
                .cloned()
        };
        let previous = find(cluster, &manifest);
        let ready = previous
            .as_ref()
            .map_or(0, |previous| previous.status.available);
        let mut refusal = refusals::by_api_server(cluster, &manifest, live.as_ref());
        let doubt = refusals::doubt(cluster, &manifest, live.as_ref());
        if let Some(live) = &live {
            manifest.inherit(live, last_applied.as_ref());
            refusals::keep_assigned_fields(&mut manifest, live);
        }
        if let (None, Some(admission)) = (&refusal, admission) {
            refusal = admission.review(cluster, &mut manifest, stored);
        }
        if let Some(refusal) = refusal {
            self.decided.push(manifest.outcome(
                Outcome::Refused,
                Cause::Refused(Blocker::Obstacle(refusal)),
                ready,
            ));
            return Ok(());
        }
        if let Some(doubt) = doubt {
            let doubt = Cause::Unknown(Doubt::AsRead(doubt));
            self.doubted
                .push(manifest.outcome(Outcome::Unknown, doubt, ready));
        }
        let entry = Entry::parse(&manifest.json.to_string(), Some(manifest.object_type))?;
        if !matches!(
            manifest.object_type,
            ObjectType::Pods | ObjectType::ReplicaSets
        ) {
            cluster.put(entry);
        }
        let Some(workload) = find(cluster, &manifest) else {
            return Ok(());
        };
        let template = &manifest.json["spec"]["template"];
        let rolls = match &live {
            Some(live) => difference::rolls(template, live, last_applied.as_ref()),
            None => Rolls::Yes,
        };
        let is_scaled = previous
            .as_ref()
            .is_some_and(|previous| previous.replicas != workload.replicas);
        if rolls == Rolls::No && !is_scaled {
            self.decided
                .push(manifest.outcome(Outcome::Safe, Cause::Unchanged, ready));
        } else if workload.desired() > MOST_PODS {
            let cause = Cause::Unknown(Doubt::MoreReplicasThan(MOST_PODS));
            self.decided
                .push(manifest.outcome(Outcome::Unknown, cause, ready));
        } else {
            let traits = Traits::read(&template.to_string(), &workload.pod).unwrap_or_default();
            self.changes.push(Change {
                workload,
                previous,
                traits: Some(traits),
                rolls,
            });
        }
        Ok(())
    }
}

impl Admission<'_> {
    /// Does to the manifest what Keelhold's webhooks would, and returns their denial.
    fn review(
        self,
        cluster: &Cluster,
        manifest: &mut Manifest,
        stored: Option<&str>,
    ) -> Option<Obstacle> {
        let (history, present) = (History::loaded(), Fetched::nothing(self.now));
        let view = View::new(&cluster.inventory, &history, &present);
        let context = Context {
            policies: self.policies,
            options: self.options,
            view: &view,
        };
        let (api_version, kind, plural) = manifest.object_type.names();
        let decide = |object: &Value, decide: fn(Context, &Request) -> engine::Decision| {
            let object = object.to_string();
            let request = Request::parse(Envelope {
                operation: if stored.is_some() {
                    Operation::Update
                } else {
                    Operation::Create
                },
                resource: ResourceType::new(api_version, kind),
                plural,
                subresource: "",
                namespace: &manifest.namespace,
                user: "",
                is_orphaning: false,
                is_dry_run: true,
                object: Some(&object),
                old_object: stored,
            });
            decide(context, &request)
        };
        let patch = decide(&manifest.json, engine::mutate).patch;
        json_patch::patch(&mut manifest.json, &patch).ok()?;
        let decision = decide(&manifest.json, engine::validate);
        if !decision.is_denied() {
            return None;
        }
        let denial = decision
            .findings
            .iter()
            .find(|finding| finding.verdict == Verdict::Deny)?;
        Some(Obstacle {
            cause: format!("Keelhold denies it: [{}] {}", denial.rule, denial.message),
            help: denial.help.clone(),
        })
    }
}
