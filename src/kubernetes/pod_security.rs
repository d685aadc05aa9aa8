//! The Pod Security Standards, as the API server enforces them by a namespace's labels.

use super::Obstacle;
use crate::model::{ContainerSecurity, Labels, PodSecurity, SecurityContext, listed};
use crate::store::left_out::LEFT_OUT;
use strum::Display;

const LEVEL_LABEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION_LABEL: &str = "pod-security.kubernetes.io/enforce-version";

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// These two have the minor version of Kubernetes from which each is allowed.
const SELINUX_TYPES: [(&str, u32); 5] = [
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];
const SAFE_SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

#[derive(Clone, Copy, Display, PartialEq)]
#[strum(serialize_all = "lowercase")]
enum Level {
    Baseline,
    Restricted,
}

/// What one namespace enforces.
#[derive(Clone, Copy)]
pub struct SecurityStandard {
    level: Level,
    minor_version: u32,
}

impl SecurityStandard {
    /// `None` if it allows everything. As in the API server, a faulty label means the strictest.
    pub fn of(namespace: &Labels) -> Option<Self> {
        let level = match namespace.get(LEVEL_LABEL)? {
            "privileged" => return None,
            "baseline" => Level::Baseline,
            _ => Level::Restricted,
        };
        let version = namespace.get(VERSION_LABEL);
        let minor = version.and_then(|version| version.strip_prefix("v1.")?.parse().ok());
        Some(Self {
            level,
            minor_version: minor.unwrap_or(u32::MAX),
        })
    }

    pub fn refusal(self, namespace: &str, pod: &PodSecurity) -> Option<Obstacle> {
        self.judge(namespace, pod, false)
    }

    /// Why the pod is refused even if what it leaves out is filled in.
    pub fn refusal_of_stated(self, namespace: &str, pod: &PodSecurity) -> Option<Obstacle> {
        self.judge(namespace, pod, true)
    }

    fn judge(self, namespace: &str, pod: &PodSecurity, only_stated: bool) -> Option<Obstacle> {
        let mut faults = self.forbidden_in_pod(pod);
        let none = SecurityContext::default();
        for container in &pod.containers {
            let context = container.context.as_deref().unwrap_or(&none);
            let mut own = self.forbidden_in_container(container);
            own.extend(self.forbidden_in_context(pod, context));
            if !only_stated {
                own.extend(self.left_out_of(pod, context));
            }
            if !own.is_empty() {
                faults.push(format!("container {} {}", container.name, own.join(", ")));
            }
        }
        let level = self.level;
        (!faults.is_empty()).then(|| Obstacle {
            cause: format!(
                "Pod Security refuses its new pod, since namespace {namespace} enforces {level}: {}",
                listed(faults)
            ),
            help: format!(
                "Bring its pods within the {level} standard, or lower the label {LEVEL_LABEL} of namespace {namespace}"
            ),
        })
    }

    fn is_restricted_since(self, minor_version: u32) -> bool {
        self.level == Level::Restricted && self.minor_version >= minor_version
    }

    fn allows(self, list: &[(&str, u32)], value: &str) -> bool {
        let mut list = list.iter();
        list.any(|(allowed, since)| *allowed == value && self.minor_version >= *since)
    }

    /// In a user namespace, root is not the node's root.
    fn is_relaxed_for(self, pod: &PodSecurity) -> bool {
        pod.has_user_namespace && self.minor_version >= 35
    }

    fn asks_for_linux_settings(self, pod: &PodSecurity) -> bool {
        !(pod.is_windows && self.minor_version >= 25)
    }

    fn forbidden_in_pod(self, pod: &PodSecurity) -> Vec<String> {
        let shared = pod.host_namespaces.iter();
        let volumes = pod.volume_sources.iter().filter(|source| match self.level {
            Level::Baseline => *source == "hostPath",
            Level::Restricted => !RESTRICTED_VOLUMES.contains(source) && *source != LEFT_OUT,
        });
        let contexts = pod.context.iter();
        let faults = shared
            .map(|field| format!("sets {field}"))
            .chain(volumes.map(|source| format!("has a volume of type {source}")))
            .chain(contexts.flat_map(|context| self.forbidden_in_context(pod, context)));
        faults.map(|fault| format!("the pod {fault}")).collect()
    }

    fn forbidden_in_container(self, container: &ContainerSecurity) -> Vec<String> {
        let profile = container.app_armor_annotation.as_str();
        let is_confined =
            matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/");
        those_that_hold([
            (container.has_host_port, "has a hostPort"),
            (
                container.calls_host && self.minor_version >= 34,
                "names a host in a probe or a hook",
            ),
            (!is_confined, "is not confined by AppArmor"),
        ])
    }

    fn forbidden_in_context(self, pod: &PodSecurity, context: &SecurityContext) -> Vec<String> {
        let is_relaxed = self.is_relaxed_for(pod);
        let is_linux = self.asks_for_linux_settings(pod);
        let has_own_label = context.se_linux_options.as_ref().is_some_and(|options| {
            !self.allows(&SELINUX_TYPES, &options.r#type)
                || !options.user.is_empty()
                || !options.role.is_empty()
        });
        let unmasks_proc = !matches!(context.proc_mount.as_str(), "" | "Default");
        let mut faults = those_that_hold([
            (context.privileged, "is privileged"),
            (context.windows_options.host_process, "is a host process"),
            (has_own_label, "sets seLinuxOptions"),
            (
                context.app_armor_profile.r#type == "Unconfined",
                "has the appArmorProfile Unconfined",
            ),
            (
                context.seccomp_profile.r#type == "Unconfined" && self.minor_version >= 19,
                "has the seccompProfile Unconfined",
            ),
            (
                unmasks_proc && !(is_relaxed && self.level == Level::Baseline),
                "sets procMount",
            ),
            (
                self.is_restricted_since(0)
                    && !is_relaxed
                    && context.run_as_non_root == Some(false),
                "sets runAsNonRoot to false",
            ),
            (
                self.is_restricted_since(23) && !is_relaxed && context.run_as_user == Some(0),
                "runs as user 0",
            ),
            (
                self.is_restricted_since(8)
                    && is_linux
                    && context.allow_privilege_escalation == Some(true),
                "allows privilege escalation",
            ),
        ]);
        let allowed: &[&str] = match self.is_restricted_since(22) {
            true => &["NET_BIND_SERVICE"],
            false => &BASELINE_CAPABILITIES,
        };
        let added = context.capabilities.add.iter();
        let added = added.filter(|capability| !allowed.contains(capability));
        faults.extend(added.map(|capability| format!("adds the capability {capability}")));
        let sysctls = context.sysctls.iter().map(|sysctl| &sysctl.name);
        let unsafe_sysctls = sysctls.filter(|name| !self.allows(&SAFE_SYSCTLS, name));
        faults.extend(unsafe_sysctls.map(|name| format!("sets the sysctl {name}")));
        faults
    }

    /// What `restricted` wants stated for a container, in its own context or in the pod's.
    fn left_out_of(self, pod: &PodSecurity, own: &SecurityContext) -> Option<String> {
        let contexts = || pod.context.as_deref().into_iter().chain([own]);
        let is_linux = self.asks_for_linux_settings(pod);
        let missing = those_that_hold([
            (
                self.is_restricted_since(0)
                    && !self.is_relaxed_for(pod)
                    && contexts().all(|context| context.run_as_non_root.is_none()),
                "runAsNonRoot: true",
            ),
            (
                self.is_restricted_since(8) && is_linux && own.allow_privilege_escalation.is_none(),
                "allowPrivilegeEscalation: false",
            ),
            (
                self.is_restricted_since(19)
                    && is_linux
                    && contexts().all(|context| context.seccomp_profile.r#type.is_empty()),
                "a seccompProfile",
            ),
            (
                self.is_restricted_since(22) && is_linux && !own.capabilities.drop.contains("ALL"),
                "capabilities.drop: [ALL]",
            ),
        ]);
        (!missing.is_empty()).then(|| format!("lacks {}", listed(missing)))
    }
}

fn those_that_hold<const N: usize>(faults: [(bool, &str); N]) -> Vec<String> {
    let holding = faults.into_iter().filter(|(holds, _)| *holds);
    holding.map(|(_, fault)| fault.into()).collect()
}
