//! What rules are given: a workload or a budget, with the facts that several of them need.

use super::election::{Election, Program};
use crate::model::{Autoscaler, Budget, Kind, Overlap, Profiles, Source, Strategy, View, Workload, keys};

pub struct Subject<'a> {
    pub workload: &'a Workload,
    pub view: &'a View<'a>,
    pub programs: Vec<Program<'a>>,
    autoscaler: Option<&'a Autoscaler>,
}

impl<'a> Subject<'a> {
    pub fn new(workload: &'a Workload, profiles: &'a Profiles, view: &'a View<'a>) -> Self {
        let programs = workload.pod.containers.iter().map(|container| Program::new(container, workload, profiles)).collect();
        Self { workload, view, programs, autoscaler: view.inventory.autoscaler_of(workload) }
    }

    pub fn is_controller(&self) -> bool {
        let (meta, pod) = (&self.workload.meta, &self.workload.pod);
        let says_controller =
            |text: &str| text.split(['-', '.', '_']).any(|word| matches!(word, "controller" | "controllers" | "operator"));
        match meta.labels.get(keys::CONTROLLER) {
            Some("true") => true,
            Some("false") => false,
            _ => {
                self.programs.iter().any(|program| program.profile.is_some() || program.election != Election::NoSwitch)
                    || meta.operator().is_some()
                    || pod.is_system_critical
                    || says_controller(&meta.name)
                    || meta.labels.iter().chain(pod.labels.iter()).any(|(key, value)| {
                        key == "control-plane"
                            || (matches!(key, "component" | "app.kubernetes.io/component") && says_controller(value))
                    })
            }
        }
    }

    pub fn autoscaler(&self) -> Option<&'a Autoscaler> {
        self.view.read(Source::Autoscalers).and(self.autoscaler)
    }

    /// The replicas that it will run, once any autoscaler has had its say. Zero for a DaemonSet.
    pub fn replicas(&self) -> i64 {
        replicas(self.workload, self.autoscaler())
    }

    /// How many pods it runs, if that is known.
    pub fn pods(&self) -> Option<i64> {
        let workload = self.workload;
        if workload.kind != Kind::DaemonSet {
            return Some(self.replicas());
        }
        let nodes = self.view.nodes().map(|nodes| nodes.iter().filter(|node| node.runs_daemon(&workload.pod)).count() as i64);
        nodes.or((workload.status.observed_generation > 0).then_some(workload.status.desired))
    }

    pub fn most_replicas(&self) -> i64 {
        let replicas = self.replicas();
        self.autoscaler.filter(|_| replicas > 0).map_or(replicas, |scaler| scaler.max_replicas)
    }

    pub fn surges(&self) -> bool {
        let has_pods = self.workload.kind == Kind::DaemonSet || self.replicas() > 0;
        has_pods && matches!(self.workload.strategy, Strategy::Rolling { max_surge, .. } if !max_surge.is_zero())
    }

    pub fn runs_two_pods(&self) -> bool {
        self.most_replicas() >= 2 || self.surges()
    }

    /// The program that is strictest about sharing, if it is at least as strict as `least`.
    pub fn limits_overlap(&self, least: Overlap) -> Option<&Program<'a>> {
        self.programs.iter().filter(|program| program.overlap() >= least).max_by_key(|program| program.overlap())
    }

    /// A container that keeps the pod unready unless it leads.
    pub fn ready_only_as_leader(&self) -> Option<&Program<'a>> {
        self.programs.iter().find(|program| program.election == Election::On && program.is_ready_only_as_leader())
    }

    /// What a surge pod needs besides the strategy, as the end of a sentence of advice.
    pub fn surge_condition(&self) -> &'static str {
        let pod = &self.workload.pod;
        if !pod.host_ports.is_empty() || !pod.placement.anti_affinity.is_empty() {
            ", given a second node that can run it"
        } else if pod.host_network {
            ", with an anti-affinity, since two pods on one host's network would clash"
        } else {
            ""
        }
    }

    /// What it is known to do with a second pod, for advice that must do no harm.
    pub fn second_pod(&self) -> SecondPod {
        if let Some(program) = self.limits_overlap(Overlap::Never) {
            return SecondPod::Harmful(program.overlap_reason());
        }
        if let Some(program) = self.ready_only_as_leader() {
            return SecondPod::Harmful(format!("container {} is Ready only as leader", program.container.name));
        }
        let namespace = &self.workload.meta.namespace;
        for name in self.workload.pod.claims.iter() {
            match self.view.inventory.claim(namespace, name) {
                Some(claim) if !claim.is_single_pod && !claim.is_single_node => {}
                Some(_) => return SecondPod::Harmful(format!("its single-attach volume {name} rules RollingUpdate out")),
                None => {
                    return SecondPod::Harmful(format!("its volume {name} rules RollingUpdate out unless it is ReadWriteMany"));
                }
            }
        }
        let needs_flag = self.programs.iter().filter(|program| matches!(program.election, Election::Unset | Election::Off(_)));
        let needs_flag: Vec<_> = needs_flag.map(|program| program.container.name.as_str()).collect();
        if self.limits_overlap(Overlap::SurgeOnly).is_some() {
            SecondPod::OnlyBriefly
        } else if !needs_flag.is_empty() {
            SecondPod::NeedsElection(super::listed(needs_flag))
        } else if self.programs.iter().any(|program| program.election == Election::On || program.overlap() == Overlap::Safe) {
            SecondPod::Safe
        } else if !self.programs.is_empty()
            && self.programs.iter().all(|program| program.profile.is_some() && program.election == Election::NoSwitch)
        {
            SecondPod::CannotElect
        } else {
            SecondPod::Unknown
        }
    }
}

pub enum SecondPod {
    Safe,
    /// Safe once these containers elect.
    NeedsElection(String),
    /// During a rollout, but not as a second replica.
    OnlyBriefly,
    CannotElect,
    Unknown,
    Harmful(String),
}

impl SecondPod {
    /// Words `change` as advice, with whatever condition makes it safe.
    pub fn advise(&self, change: &str) -> String {
        match self {
            Self::Safe | Self::OnlyBriefly => format!("To avoid that, {change}"),
            Self::NeedsElection(containers) => format!("Turn on leader election in {containers}, then {change}"),
            Self::CannotElect => "It cannot elect a leader, so a second copy may not be safe".into(),
            Self::Unknown => format!("If two copies of it may run at once, {change}"),
            Self::Harmful(why) => format!("There is no safe alternative: {why}"),
        }
    }
}

fn replicas(workload: &Workload, autoscaler: Option<&Autoscaler>) -> i64 {
    match (workload.kind, workload.desired(), autoscaler) {
        (Kind::DaemonSet, ..) => 0,
        // An autoscaler leaves a workload that was scaled to zero alone.
        (_, stated, Some(scaler)) if stated > 0 => stated.clamp(scaler.min_replicas, scaler.max_replicas),
        (_, stated, _) => stated,
    }
}

/// A budget and the workloads whose pods it covers.
pub struct Coverage<'a> {
    pub budget: &'a Budget,
    pub workloads: &'a [Subject<'a>],
}
