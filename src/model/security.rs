//! What Pod Security reads of a pod.

use super::{Labels, Name, Strings, json_structs, parse};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use std::collections::{BTreeMap, BTreeSet};

const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSecurity {
    /// Those of `hostNetwork`, `hostPID` and `hostIPC` that are set.
    pub host_namespaces: Vec<&'static str>,
    pub has_user_namespace: bool,
    pub is_windows: bool,
    /// The kinds of its volumes, such as `hostPath`.
    pub volume_sources: Strings,
    pub context: Option<Box<SecurityContext>>,
    pub containers: Vec<ContainerSecurity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerSecurity {
    pub name: Name,
    pub context: Option<Box<SecurityContext>>,
    pub has_host_port: bool,
    /// A probe or a lifecycle hook of its names a host.
    pub calls_host: bool,
    /// The older way to choose a profile.
    pub app_armor_annotation: Name,
}

/// A pod's or a container's.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub privileged: bool,
    pub allow_privilege_escalation: Option<bool>,
    pub run_as_non_root: Option<bool>,
    pub run_as_user: Option<i64>,
    pub proc_mount: Name,
    pub capabilities: Capabilities,
    pub seccomp_profile: SecurityProfile,
    pub app_armor_profile: SecurityProfile,
    pub se_linux_options: Option<Box<SeLinuxOptions>>,
    pub windows_options: WindowsOptions,
    pub sysctls: Vec<Sysctl>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Capabilities {
    pub add: Strings,
    pub drop: Strings,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct SecurityProfile {
    pub r#type: Name,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct SeLinuxOptions {
    pub r#type: Name,
    pub user: Name,
    pub role: Name,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct WindowsOptions {
    pub host_process: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Sysctl {
    pub name: Name,
}

/// The annotations that choose containers' AppArmor profiles.
#[derive(Default)]
pub struct AppArmorAnnotations(Labels);

impl<'de> Deserialize<'de> for AppArmorAnnotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Labels::read(deserializer, |key| key.starts_with(APP_ARMOR_ANNOTATION)).map(Self)
    }
}

impl AppArmorAnnotations {
    fn of(&self, container: &str) -> Name {
        let mut annotations = self.0.iter();
        let own = annotations.find(|(key, _)| key[APP_ARMOR_ANNOTATION.len()..] == *container);
        own.map(|(_, profile)| profile.into()).unwrap_or_default()
    }
}

json_structs! {
    SpecJson {
        host_network: bool,
        #[serde(rename = "hostPID")] host_pid: bool,
        #[serde(rename = "hostIPC")] host_ipc: bool,
        host_users: Option<bool>,
        os: OsJson,
        security_context: Option<Box<SecurityContext>>,
        containers: Vec<ContainerJson>,
        init_containers: Vec<ContainerJson>,
        volumes: Vec<BTreeMap<Name, Option<IgnoredAny>>>
    }
    OsJson { name: Name }
    ContainerJson {
        name: Name,
        security_context: Option<Box<SecurityContext>>,
        ports: Vec<PortJson>,
        liveness_probe: HandlerJson,
        readiness_probe: HandlerJson,
        startup_probe: HandlerJson,
        lifecycle: LifecycleJson
    }
    PortJson { host_port: u16 }
    LifecycleJson { post_start: HandlerJson, pre_stop: HandlerJson }
    HandlerJson { http_get: HostJson, tcp_socket: HostJson }
    HostJson { host: Name }
}

impl ContainerJson {
    fn summarize(self, annotations: &AppArmorAnnotations) -> ContainerSecurity {
        let handlers = [
            self.liveness_probe,
            self.readiness_probe,
            self.startup_probe,
            self.lifecycle.post_start,
            self.lifecycle.pre_stop,
        ];
        ContainerSecurity {
            has_host_port: self.ports.iter().any(|port| port.host_port != 0),
            calls_host: handlers
                .iter()
                .any(|one| !one.http_get.host.is_empty() || !one.tcp_socket.host.is_empty()),
            app_armor_annotation: annotations.of(&self.name),
            context: without_empty(self.security_context),
            name: self.name,
        }
    }
}

/// The API server gives every pod an empty context, which is not worth its memory.
fn without_empty(context: Option<Box<SecurityContext>>) -> Option<Box<SecurityContext>> {
    context.filter(|context| **context != SecurityContext::default())
}

impl PodSecurity {
    pub fn of(spec: &str, annotations: &AppArmorAnnotations) -> serde_json::Result<Self> {
        let spec: SpecJson = parse(spec)?;
        let shared = [
            ("hostNetwork", spec.host_network),
            ("hostPID", spec.host_pid),
            ("hostIPC", spec.host_ipc),
        ];
        let shared = shared.into_iter().filter(|(_, is_set)| *is_set);
        let fields = spec.volumes.iter().flatten();
        let sources = fields.filter(|(field, value)| *field != "name" && value.is_some());
        let sources: BTreeSet<&Name> = sources.map(|(field, _)| field).collect();
        let containers = spec.init_containers.into_iter().chain(spec.containers);
        Ok(Self {
            host_namespaces: shared.map(|(field, _)| field).collect(),
            has_user_namespace: spec.host_users == Some(false),
            is_windows: spec.os.name == "windows",
            volume_sources: sources.into_iter().collect(),
            context: without_empty(spec.security_context),
            containers: containers.map(|one| one.summarize(annotations)).collect(),
        })
    }
}
