//! Which pods hold the Leases that were read, or may.
//!
//! The engine needs proof that a pod is the holder. A rehearsal must count every pod that could be.

use crate::analysis::{Election, Program, Subject};
use crate::engine::installed::is_keelhold;
use crate::engine::{self, Candidate, Context, NotFreed};
use crate::model::{Duration, Lease, Name, Source, Workload, WorkloadKey};
use crate::simulation::cause::Leadership;
use crate::store::{Cluster, PodRecord};
use std::collections::{BTreeMap, HashMap};

/// What client-go's elections use unless they are told otherwise.
const USUAL_LEASE_DURATION: Duration = Duration::seconds(15);

/// By the pod's namespace and name.
pub type Leaders<'a> = HashMap<(&'a str, &'a str), Leadership>;

#[derive(Clone, Copy)]
struct Member<'a> {
    record: &'a PodRecord,
    workload: Option<&'a Workload>,
}

/// One program of a workload that elects.
struct Elector<'a> {
    workload: &'a Workload,
    lease_name: Option<Name>,
    /// How many of the workload's programs are certain to elect.
    elections: usize,
    pods: Vec<Member<'a>>,
}

struct Search<'a> {
    context: Context<'a>,
    leases: &'a [Lease],
    by_name: HashMap<&'a str, Vec<Member<'a>>>,
    by_namespace: HashMap<&'a str, Vec<Member<'a>>>,
    /// By the namespace of their Leases.
    electors: BTreeMap<Name, Vec<Elector<'a>>>,
}

pub fn gives_up_every_lease(subject: &Subject) -> bool {
    // A Lease names a pod, not a container, so any program that is not known may be its holder.
    let holds_none =
        |program: &Program| program.profile.is_some() && program.election == Election::NoSwitch;
    let programs = &subject.programs;
    is_keelhold(subject.workload)
        || (programs.iter().any(Program::gives_up_lease)
            && programs
                .iter()
                .all(|program| program.gives_up_lease() || holds_none(program)))
}

/// `pods` are those that run, each with its workload.
pub fn find_leaders<'a>(
    cluster: &'a Cluster,
    context: Context<'a>,
    pods: impl Iterator<Item = (&'a PodRecord, Option<&'a Workload>)>,
) -> Leaders<'a> {
    let search = Search::new(context, &cluster.leases, pods);
    let mut leaders = Leaders::new();
    let mut unclaimed: HashMap<&str, Vec<&Lease>> = HashMap::new();
    let mut leases_held: HashMap<WorkloadKey, usize> = HashMap::new();
    for lease in &cluster.leases {
        let holders = search.holders_of(lease);
        if holders.is_empty() {
            unclaimed.entry(&lease.namespace).or_default().push(lease);
        }
        if let Some(workload) = holders.first().and_then(|(pod, _)| pod.workload) {
            *leases_held.entry(workload.key()).or_default() += 1;
        }
        let is_only_candidate = holders.len() == 1;
        for (pod, release) in holders {
            record(&mut leaders, pod, Some(lease), is_only_candidate, release);
        }
    }
    for (namespace, electors) in &search.electors {
        let unclaimed = unclaimed.get(namespace.as_str());
        for elector in electors {
            // A holder that fits no pod may be any of those that elect on its Lease.
            let seen = leases_held
                .get(&elector.workload.key())
                .copied()
                .unwrap_or(0);
            let may_be_own = |lease: &&&Lease| match &elector.lease_name {
                Some(name) => *name == lease.name,
                None => seen < elector.elections.max(1),
            };
            let lease = unclaimed.into_iter().flatten().find(may_be_own).copied();
            let (lease, release) = if !cluster.has_all(Source::Leases) {
                (None, expected_release(context, elector.workload))
            } else if lease.is_some() {
                (lease, unproved(context, Some(elector.workload)))
            } else if seen < elector.elections {
                // Its lock is of another kind or was not saved. Its leader is unseen, not absent.
                let obstacle = obstacle_in_spec(context, elector.workload);
                (None, Err(obstacle.unwrap_or(NotFreed::NoLease)))
            } else {
                continue;
            };
            for pod in &elector.pods {
                record(&mut leaders, *pod, lease, false, release.clone());
            }
        }
    }
    leaders
}

/// Of a pod's Leases, the one that keeps a follower waiting longest counts.
fn record<'a>(
    leaders: &mut Leaders<'a>,
    pod: Member<'a>,
    lease: Option<&Lease>,
    is_only_candidate: bool,
    release: Result<(), NotFreed>,
) {
    let leadership = Leadership {
        pod: pod.record.name.clone(),
        lease: lease.map(|lease| lease.name.clone()),
        is_only_candidate,
        duration: lease.map_or(USUAL_LEASE_DURATION, |lease| lease.duration),
        release,
    };
    let wait = |held: &Leadership| (held.release.is_err(), held.duration);
    let known = leaders.get(&pod.key());
    if known.is_none_or(|known| wait(known) < wait(&leadership)) {
        leaders.insert(pod.key(), leadership);
    }
}

fn obstacle_in_spec(context: Context, workload: &Workload) -> Option<NotFreed> {
    engine::standing_obstacle(context, &context.subject(workload))
}

/// As far as the workload's spec tells. A setting that would not help is not given as the reason.
fn expected_release(context: Context, workload: &Workload) -> Result<(), NotFreed> {
    obstacle_in_spec(context, workload).map_or_else(|| engine::frees_lease(context, workload), Err)
}

/// Why a Lease stays whose holder the engine would not take for the pod.
fn unproved(context: Context, workload: Option<&Workload>) -> Result<(), NotFreed> {
    let obstacle = workload.and_then(|workload| obstacle_in_spec(context, workload));
    Err(obstacle.unwrap_or(NotFreed::HolderIsNotPod))
}

impl<'a> Member<'a> {
    fn key(self) -> (&'a str, &'a str) {
        (&self.record.namespace, &self.record.name)
    }

    fn candidate(self) -> Candidate<'a> {
        Candidate {
            namespace: &self.record.namespace,
            name: &self.record.name,
            owner: self.record.owner.as_ref(),
            workload: self.workload,
            starts: &self.record.starts,
        }
    }
}

impl<'a> Search<'a> {
    fn new(
        context: Context<'a>,
        leases: &'a [Lease],
        pods: impl Iterator<Item = (&'a PodRecord, Option<&'a Workload>)>,
    ) -> Self {
        let mut search = Self {
            context,
            leases,
            by_name: HashMap::new(),
            by_namespace: HashMap::new(),
            electors: BTreeMap::new(),
        };
        let mut by_workload = BTreeMap::new();
        for (record, workload) in pods.filter(|(record, _)| !record.node.is_empty()) {
            let pod = Member { record, workload };
            search.by_name.entry(&record.name).or_default().push(pod);
            let neighbours = search.by_namespace.entry(&record.namespace);
            neighbours.or_default().push(pod);
            if let Some(workload) = workload {
                let key = (&record.namespace, workload.kind, &workload.meta.name);
                let (_, pods) = by_workload.entry(key).or_insert((workload, Vec::new()));
                pods.push(pod);
            }
        }
        for (workload, pods) in by_workload.into_values() {
            let programs = context.subject(workload).programs;
            let elections = programs
                .iter()
                .filter(|any| any.election == Election::On)
                .count();
            for program in programs.iter().filter(|any| any.may_elect()) {
                let (namespace, lease_name) = match program.lease() {
                    Some(lease) => (lease.namespace, lease.name),
                    None => (workload.meta.namespace.clone(), None),
                };
                search.electors.entry(namespace).or_default().push(Elector {
                    workload,
                    lease_name,
                    elections,
                    pods: pods.clone(),
                });
            }
        }
        search
    }

    /// The pods that the holder fits, each with what Keelhold would do at its end.
    fn holders_of(&self, lease: &Lease) -> Vec<(Member<'a>, Result<(), NotFreed>)> {
        let peers = self.peers_of(lease);
        let ask_engine = |pod: Member<'a>| {
            let others = peers.iter().filter(|other| other.key() != pod.key());
            let others = others.map(|other| other.candidate());
            let release =
                engine::would_free(self.context, pod.candidate(), lease, self.leases, others)?;
            Some((pod, release))
        };
        let likely = self.without_strangers(&peers, lease);
        let holders: Vec<_> = likely.into_iter().filter_map(ask_engine).collect();
        if !holders.is_empty() {
            return holders;
        }
        let alike = self.without_strangers(&self.resembling(lease), lease);
        let unproved = |pod: Member<'a>| (pod, unproved(self.context, pod.workload));
        alike.into_iter().map(unproved).collect()
    }

    fn electing_in(&self, namespace: &str) -> impl Iterator<Item = Member<'a>> {
        let electors = self.electors.get(namespace).into_iter().flatten();
        electors.flat_map(|elector| elector.pods.iter().copied())
    }

    /// The pods that Keelhold would compare for this Lease.
    fn peers_of(&self, lease: &Lease) -> Vec<Member<'a>> {
        if lease.holder_start().is_none() {
            let named = self.by_name.get(lease.holder_name());
            return named.cloned().unwrap_or_default();
        }
        let nearby = self.by_namespace.get(lease.namespace.as_str());
        let nearby = nearby.into_iter().flatten().copied();
        let mut pods: Vec<_> = nearby.chain(self.electing_in(&lease.namespace)).collect();
        pods.sort_by_key(|pod| pod.key());
        pods.dedup_by_key(|pod| pod.key());
        pods
    }

    /// Where one of these pods is in the Lease's namespace, those of other namespaces count only if they elect there.
    fn without_strangers(&self, pods: &[Member<'a>], lease: &Lease) -> Vec<Member<'a>> {
        let is_nearby = |pod: &Member| pod.record.namespace == lease.namespace;
        let elects_there = |pod: &Member| {
            let mut electing = self.electing_in(&lease.namespace);
            electing.any(|elector| elector.key() == pod.key())
        };
        let mut pods = pods.to_vec();
        if pods.iter().any(is_nearby) {
            pods.retain(|pod| is_nearby(pod) || elects_there(pod));
        }
        pods
    }

    /// The pods whose name begins the holder, or else the electors that go by the name of the node that does.
    fn resembling(&self, lease: &Lease) -> Vec<Member<'a>> {
        let name = lease.holder_name();
        let shorter = name.rmatch_indices(['-', '.']).map(|(end, _)| &name[..end]);
        for start in [name].into_iter().chain(shorter) {
            if let Some(pods) = self.by_name.get(start) {
                return pods.clone();
            }
            if self.context.view.last_seen().node(start).is_some() {
                let goes_by_node = |pod: &Member| {
                    pod.record.node == start && pod.record.spec.template.host_network
                };
                return self
                    .electing_in(&lease.namespace)
                    .filter(goes_by_node)
                    .collect();
            }
        }
        Vec::new()
    }
}
