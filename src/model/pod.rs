//! The parts of a pod template that decide where pods run and what runs in them.

use super::demand::{ContainerDemand, Lifetime};
use super::environment::Environment;
use super::json_structs;
use super::node::{NodeTerms, Toleration};
use super::{Demand, HostPort, Labels, Name, Requirements, Resources, Selector, Strings};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::hash::Hash;
use std::sync::Arc;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "TemplateJson")]
pub struct PodTemplate {
    pub labels: Labels,
    pub annotations: Labels,
    pub service_account: Name,
    pub is_system_critical: bool,
    pub has_readiness_gates: bool,
    pub termination_grace_seconds: i64,
    pub host_network: bool,
    pub sets_hostname: bool,
    pub has_own_scheduler: bool,
    /// Containers that run for the pod's whole life, native sidecars included.
    pub containers: Arc<[Container]>,
    pub claims: Strings,
    /// It registers a CSI driver with the kubelet.
    pub registers_csi_driver: bool,
    /// It has the node's FUSE device, and its mounts reach other pods.
    pub serves_fuse_mounts: bool,
    pub placement: Arc<Placement>,
}

impl PodTemplate {
    /// The least time from a pod's start to Ready.
    pub fn start_seconds(&self) -> i64 {
        self.longest(|container| container.ready_delay_seconds)
    }

    /// The least time that a pod takes to end.
    pub fn stop_seconds(&self) -> i64 {
        let sleep = self.longest(|container| container.pre_stop_sleep_seconds);
        sleep.min(self.termination_grace_seconds)
    }

    fn longest(&self, seconds: fn(&Container) -> u32) -> i64 {
        i64::from(self.containers.iter().map(seconds).max().unwrap_or(0))
    }

    /// Equal for pods that select and tolerate the same nodes.
    pub fn node_requirements(&self) -> impl Hash {
        let placement = &self.placement;
        (
            &placement.node_name,
            &placement.node_selector,
            &placement.node_affinity,
            &placement.tolerations,
            self.host_network,
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub node_name: Name,
    pub node_selector: Labels,
    pub node_affinity: Option<NodeTerms>,
    pub tolerations: Box<[Toleration]>,
    pub affinity: Box<[AffinityTerm]>,
    pub anti_affinity: Box<[AffinityTerm]>,
    pub preferred_anti_affinity: Box<[AffinityTerm]>,
    pub spread: Box<[SpreadConstraint]>,
    pub demand: Demand,
    pub host_ports: Vec<HostPort>,
    pub priority_class: Name,
    /// The API server sets these two on a pod, from its priority class.
    pub priority: Option<i32>,
    pub never_preempts: bool,
    /// `activeDeadlineSeconds` is set, which some quotas go by.
    pub has_deadline: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Name,
    pub image: Name,
    pub command: Strings,
    pub args: Strings,
    env: Environment,
    pub has_env_from: bool,
    pub is_sidecar: bool,
    /// The position in `containers`, or in `initContainers` for a sidecar.
    pub index: u16,
    pub has_readiness_probe: bool,
    pub has_startup_probe: bool,
    pub ready_delay_seconds: u32,
    pub pre_stop_sleep_seconds: u32,
    pub has_pre_stop: bool,
    /// Its readiness probe looks for the file that the Operator SDK writes once the pod leads.
    pub probes_leader_file: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct AffinityTerm {
    pub label_selector: Option<Selector>,
    pub topology_key: Name,
    pub namespaces: Strings,
    pub namespace_selector: Option<Selector>,
    pub match_label_keys: Strings,
    pub mismatch_label_keys: Strings,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    pub max_skew: u32,
    pub min_domains: u32,
    pub topology_key: Name,
    pub when_unsatisfiable: Name,
    pub label_selector: Option<Selector>,
    pub match_label_keys: Strings,
    pub node_affinity_policy: Name,
    pub node_taints_policy: Name,
}

impl SpreadConstraint {
    pub fn is_required(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }
}

const LEADER_FILE: &str = "/tmp/operator-sdk-ready";

impl Container {
    /// The command line, as far as the template states it.
    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.command.iter().chain(self.args.iter())
    }

    pub fn env_names(&self) -> impl Iterator<Item = &str> {
        self.env.names()
    }

    /// A variable's value: `None` when it is not set, `Some(None)` when it is set but not visible.
    pub fn env<'a>(&'a self, name: &str, namespace: &'a str) -> Option<Option<&'a str>> {
        self.env.get(name, namespace)
    }

    /// The value of an argument once `$(NAME)` is expanded, if that can be known.
    pub fn expand<'a>(&'a self, value: &'a str, namespace: &'a str) -> Option<&'a str> {
        match value
            .strip_prefix("$(")
            .and_then(|rest| rest.strip_suffix(')'))
        {
            Some(name) => self.env(name, namespace)?,
            None => (!value.contains('$')).then_some(value),
        }
    }

    pub fn list_name(&self) -> &'static str {
        if self.is_sidecar {
            "initContainers"
        } else {
            "containers"
        }
    }

    pub fn path(&self) -> String {
        format!("spec.template.spec.{}[{}]", self.list_name(), self.index)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpecJson {
    containers: Vec<ContainerJson>,
    init_containers: Vec<ContainerJson>,
    service_account_name: Name,
    service_account: Name,
    priority_class_name: Name,
    readiness_gates: Vec<IgnoredAny>,
    termination_grace_period_seconds: Option<i64>,
    host_network: bool,
    hostname: Name,
    scheduler_name: Name,
    volumes: Vec<VolumeJson>,
    node_name: Name,
    node_selector: Labels,
    tolerations: Box<[Toleration]>,
    affinity: AffinityJson,
    topology_spread_constraints: Box<[SpreadConstraint]>,
    resources: Option<Box<Requirements>>,
    overhead: Option<Box<Resources>>,
    priority: Option<i32>,
    preemption_policy: Name,
    active_deadline_seconds: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerJson {
    name: Name,
    image: Name,
    command: Strings,
    args: Strings,
    env: Environment,
    env_from: Vec<IgnoredAny>,
    ports: Vec<PortJson>,
    resources: Requirements,
    restart_policy: Name,
    readiness_probe: Option<ProbeJson>,
    startup_probe: Option<ProbeJson>,
    lifecycle: LifecycleJson,
    volume_mounts: Vec<MountJson>,
}

json_structs! {
    TemplateJson { metadata: TemplateMetaJson, spec: SpecJson }
    TemplateMetaJson { labels: Labels, #[serde(deserialize_with = "super::meta::known_annotations")] annotations: Labels }
    PortJson { container_port: u16, host_port: u16, protocol: Name, #[serde(rename = "hostIP")] host_ip: Name }
    ProbeJson { initial_delay_seconds: u32, exec: ExecJson }
    ExecJson { command: Strings }
    MountJson { mount_propagation: Name }
    HostPathJson { path: Name }
    LifecycleJson { pre_stop: Option<HandlerJson> }
    HandlerJson { sleep: SleepJson }
    SleepJson { seconds: u32 }
    VolumeJson { persistent_volume_claim: Option<ClaimJson>, host_path: HostPathJson }
    ClaimJson { claim_name: Name }
    AffinityJson { node_affinity: NodeAffinityJson, pod_affinity: PodAffinityJson, pod_anti_affinity: PodAffinityJson }
    NodeAffinityJson { required_during_scheduling_ignored_during_execution: Option<NodeTerms> }
    PodAffinityJson {
        required_during_scheduling_ignored_during_execution: Box<[AffinityTerm]>,
        preferred_during_scheduling_ignored_during_execution: Vec<WeightedTermJson>
    }
    WeightedTermJson { pod_affinity_term: AffinityTerm }
}

impl SpecJson {
    fn demand(&self) -> Demand {
        let init = self.init_containers.iter().map(|container| {
            container.demand(if container.is_sidecar() {
                Lifetime::WholePod
            } else {
                Lifetime::Init
            })
        });
        let main = self.containers.iter();
        let main = main.map(|container| container.demand(Lifetime::WholePod));
        Demand {
            containers: init.chain(main).collect(),
            pod_level: self.resources.clone(),
            overhead: self.overhead.clone(),
        }
    }

    fn host_ports(&self) -> Vec<HostPort> {
        let sidecars = self.init_containers.iter().filter(|init| init.is_sidecar());
        let ports = self
            .containers
            .iter()
            .chain(sidecars)
            .flat_map(|container| &container.ports);
        let bound = ports.filter_map(|port| {
            // On the host's network every declared port is a host port, though templates do not say so.
            let number = if self.host_network {
                port.container_port
            } else {
                port.host_port
            };
            (number != 0).then(|| HostPort::new(number, &port.protocol, &port.host_ip))
        });
        bound.collect()
    }

    fn has_host_path(&self, ending: &str) -> bool {
        let mut paths = self.volumes.iter().map(|volume| &volume.host_path.path);
        paths.any(|path| path.trim_end_matches('/').ends_with(ending))
    }

    fn shares_mounts_with_node(&self) -> bool {
        let mut mounts = self
            .containers
            .iter()
            .flat_map(|container| &container.volume_mounts);
        mounts.any(|mount| mount.mount_propagation == "Bidirectional")
    }
}

impl ContainerJson {
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    fn demand(&self, lifetime: Lifetime) -> ContainerDemand {
        ContainerDemand {
            name: self.name.clone(),
            lifetime,
            resources: self.resources.clone(),
        }
    }

    fn summarize(self, index: usize, is_sidecar: bool) -> Container {
        let probes = [&self.readiness_probe, &self.startup_probe];
        Container {
            ready_delay_seconds: probes
                .into_iter()
                .flatten()
                .map(|probe| probe.initial_delay_seconds)
                .max()
                .unwrap_or(0),
            has_readiness_probe: self.readiness_probe.is_some(),
            has_startup_probe: self.startup_probe.is_some(),
            has_pre_stop: self.lifecycle.pre_stop.is_some(),
            pre_stop_sleep_seconds: self.lifecycle.pre_stop.map_or(0, |hook| hook.sleep.seconds),
            probes_leader_file: self.readiness_probe.as_ref().is_some_and(|probe| {
                probe
                    .exec
                    .command
                    .iter()
                    .any(|word| word.contains(LEADER_FILE))
            }),
            has_env_from: !self.env_from.is_empty(),
            index: u16::try_from(index).unwrap_or(u16::MAX),
            is_sidecar,
            name: self.name,
            image: self.image,
            command: self.command,
            args: self.args,
            env: self.env,
        }
    }
}

impl From<TemplateJson> for PodTemplate {
    fn from(TemplateJson { metadata, spec }: TemplateJson) -> Self {
        let registers_csi_driver = spec.has_host_path("/plugins_registry");
        let serves_fuse_mounts = spec.has_host_path("/dev/fuse") && spec.shares_mounts_with_node();
        let (demand, host_ports) = (spec.demand(), spec.host_ports());
        let main = spec.containers.into_iter().enumerate();
        let sidecars = spec.init_containers.into_iter().enumerate();
        let sidecars = sidecars.filter(|(_, init)| init.is_sidecar());
        let containers = main
            .map(|(index, container)| container.summarize(index, false))
            .chain(sidecars.map(|(index, container)| container.summarize(index, true)))
            .collect();
        let claims = spec
            .volumes
            .iter()
            .filter_map(|volume| volume.persistent_volume_claim.as_ref())
            .map(|claim| &claim.claim_name)
            .collect();
        let AffinityJson {
            node_affinity,
            pod_affinity,
            pod_anti_affinity,
        } = spec.affinity;
        let preferred = pod_anti_affinity.preferred_during_scheduling_ignored_during_execution;
        let preferred = preferred.into_iter();
        let accounts = [spec.service_account_name, spec.service_account];
        Self {
            labels: metadata.labels,
            annotations: metadata.annotations,
            service_account: accounts
                .into_iter()
                .find(|name| !name.is_empty())
                .unwrap_or_else(|| "default".into()),
            is_system_critical: matches!(
                spec.priority_class_name.as_str(),
                "system-cluster-critical" | "system-node-critical"
            ),
            has_readiness_gates: !spec.readiness_gates.is_empty(),
            termination_grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30),
            host_network: spec.host_network,
            sets_hostname: !spec.hostname.is_empty(),
            has_own_scheduler: !matches!(spec.scheduler_name.as_str(), "" | "default-scheduler"),
            containers,
            claims,
            registers_csi_driver,
            serves_fuse_mounts,
            placement: Arc::new(Placement {
                node_name: spec.node_name,
                node_selector: spec.node_selector,
                node_affinity: node_affinity.required_during_scheduling_ignored_during_execution,
                tolerations: spec.tolerations,
                affinity: pod_affinity.required_during_scheduling_ignored_during_execution,
                anti_affinity: pod_anti_affinity
                    .required_during_scheduling_ignored_during_execution,
                preferred_anti_affinity: preferred.map(|term| term.pod_affinity_term).collect(),
                spread: spec.topology_spread_constraints,
                demand,
                host_ports,
                priority_class: spec.priority_class_name,
                priority: spec.priority,
                never_preempts: spec.preemption_policy == "Never",
                has_deadline: spec.active_deadline_seconds.is_some(),
            }),
        }
    }
}
