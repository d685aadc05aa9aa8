//! A pod, with what its status says about why it is not Ready or not gone.

use crate::model::{self, Duration, Name, Pod, json_structs};
use crate::store::Key;
use jiff::{SignedDuration, Timestamp};

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// A container that has failed once may have lost a race with what it connects to.
const RESTARTS_OF_A_CRASH_LOOP: u32 = 2;

pub struct SeenPod {
    pub pod: Pod,
    /// When the last of its containers started, if all of them run.
    pub running_since: Option<Timestamp>,
    /// How long its startup probe lets it take, while that has not passed.
    pub may_take: Duration,
    /// When it was told to end, and the grace period that it was given.
    pub deletion: Option<(Timestamp, Duration)>,
    /// How long it stays on a node that does not answer. `None` is for ever.
    pub bears_lost_node_for: Option<Duration>,
    pub fault: Option<Box<Fault>>,
}

/// What the kubelet reports of a container that cannot run.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Image(Name),
    Crashes {
        container: Name,
        exit_code: i32,
        is_out_of_memory: bool,
    },
    NotCreated {
        reason: Name,
        message: String,
    },
}

json_structs! {
    PodJson { metadata: MetaJson, spec: SpecJson, status: StatusJson }
    MetaJson { deletion_grace_period_seconds: u32 }
    SpecJson { containers: Vec<ContainerJson>, tolerations: Vec<TolerationJson> }
    ContainerJson { name: Name, startup_probe: Option<ProbeJson> }
    ProbeJson { initial_delay_seconds: u32, period_seconds: u32, failure_threshold: u32 }
    TolerationJson { key: Name, toleration_seconds: Option<i64> }
    StatusJson { init_container_statuses: Vec<ReportJson>, container_statuses: Vec<ReportJson> }
    ReportJson { name: Name, image: Name, ready: bool, started: bool, restart_count: u32, state: StateJson, last_state: StateJson }
    StateJson { waiting: Option<WaitingJson>, running: Option<RunningJson>, terminated: Option<ExitJson> }
    WaitingJson { reason: Name, message: String }
    RunningJson { started_at: Option<Timestamp> }
    ExitJson { exit_code: i32, reason: Name }
}

impl SeenPod {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let pod: Pod = model::parse(json)?;
        let PodJson {
            metadata,
            spec,
            status,
        } = model::parse(json)?;
        let grace = i64::from(metadata.deletion_grace_period_seconds);
        let began = |ends: Timestamp| ends.checked_sub(SignedDuration::from_secs(grace)).ok();
        let deleted = pod.meta.deletion_timestamp.and_then(began);
        let reports = &status.container_statuses;
        let starts = reports
            .iter()
            .map(|report| report.state.running.as_ref()?.started_at);
        let starts: Option<Vec<Timestamp>> = starts.collect();
        let is_starting = |container: &&ContainerJson| {
            let mut reports = reports.iter();
            !reports.any(|report| report.name == container.name && report.started)
        };
        let starting = spec.containers.iter().filter(is_starting);
        let probes = starting.filter_map(|container| container.startup_probe.as_ref());
        let mut tolerations = spec.tolerations.iter();
        let toleration = tolerations.find(|toleration| toleration.key == UNREACHABLE);
        let mut all_reports = status.init_container_statuses.iter().chain(reports);
        Ok(Self {
            running_since: starts.and_then(|starts| starts.into_iter().max()),
            may_take: probes.map(ProbeJson::allowance).max().unwrap_or_default(),
            deletion: deleted.map(|deleted| (deleted, Duration::seconds(grace))),
            bears_lost_node_for: toleration
                .and_then(|toleration| toleration.toleration_seconds)
                .map(Duration::seconds),
            fault: all_reports.find_map(ReportJson::fault).map(Box::new),
            pod,
        })
    }

    pub fn key(&self) -> Key {
        let meta = &self.pod.meta;
        (meta.namespace.clone(), meta.name.clone())
    }

    /// What a budget calls healthy.
    pub fn is_serving(&self) -> bool {
        self.pod.is_ready && !self.is_leaving()
    }

    pub fn is_leaving(&self) -> bool {
        self.pod.meta.is_terminating() || self.pod.is_finished()
    }

    /// It is meant to serve, and does not.
    pub fn is_lacking(&self) -> bool {
        !self.pod.is_ready && !self.is_leaving()
    }
}

impl ProbeJson {
    fn allowance(&self) -> Duration {
        let tries = i64::from(self.period_seconds).saturating_mul(self.failure_threshold.into());
        Duration::seconds(tries.saturating_add(self.initial_delay_seconds.into()))
    }
}

impl ReportJson {
    fn fault(&self) -> Option<Fault> {
        let waiting = self.state.waiting.as_ref();
        let reason = waiting.map_or("", |waiting| &waiting.reason);
        match reason {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                Some(Fault::Image(self.image.clone()))
            }
            "CrashLoopBackOff" => Some(self.crash()),
            "" | "ContainerCreating" | "PodInitializing" => {
                let is_looping = !self.ready && self.restart_count >= RESTARTS_OF_A_CRASH_LOOP;
                is_looping.then(|| self.crash())
            }
            _ => Some(Fault::NotCreated {
                reason: reason.into(),
                message: waiting?.message.clone(),
            }),
        }
    }

    fn crash(&self) -> Fault {
        let exit = (self.state.terminated.as_ref()).or(self.last_state.terminated.as_ref());
        Fault::Crashes {
            container: self.name.clone(),
            exit_code: exit.map_or(1, |exit| exit.exit_code),
            is_out_of_memory: exit.is_some_and(|exit| exit.reason == "OOMKilled"),
        }
    }
}
