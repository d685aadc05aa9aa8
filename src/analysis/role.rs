//! What a workload is for: whether it is a controller, and what depends on its pods.
//!
//! ```text
//! workload <── selects ── Service <── calls ── admission webhook, conversion webhook or APIService
//! ```

use super::election::is_csi_address;
use super::{Election, Subject};
use crate::model::{ApiExtension, ProgramRole, Service, Source, Webhook, Workload, keys};
use crate::store::Inventory;

/// Set on the proxies that a Gateway API implementation runs for a Gateway.
const GATEWAY_LABEL: &str = "gateway.networking.k8s.io/gateway-name";

/// What reaches a workload's pods through Services.
#[derive(Clone)]
pub struct Served<'a> {
    pub services: Vec<&'a Service>,
    pub webhooks: Vec<&'a Webhook>,
    /// APIServices, and definitions whose conversion webhook it is.
    pub extensions: Vec<&'a ApiExtension>,
}

impl<'a> Served<'a> {
    pub fn by(workload: &Workload, inventory: &'a Inventory) -> Self {
        let namespace = &workload.meta.namespace;
        let services = inventory.services_selecting(namespace, &workload.pod.labels);
        let (mut webhooks, mut extensions) = (Vec::new(), Vec::new());
        for service in &services {
            webhooks.extend(inventory.webhooks_calling(namespace, &service.name));
            extensions.extend(inventory.extensions_calling(namespace, &service.name));
        }
        webhooks.sort_by_key(|webhook| &webhook.name);
        extensions.sort_by_key(|extension| &extension.name);
        Self {
            services,
            webhooks,
            extensions,
        }
    }

    pub fn is_called_by_api_server(&self) -> bool {
        !self.webhooks.is_empty() || !self.extensions.is_empty()
    }

    pub fn exposing_service(&self) -> Option<&'a Service> {
        self.services
            .iter()
            .copied()
            .find(|service| service.is_exposed)
    }

    pub fn fail_closed_webhooks(&self) -> impl Iterator<Item = &'a Webhook> {
        self.webhooks
            .iter()
            .copied()
            .filter(|webhook| webhook.fails_closed)
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '.', '_'])
}

fn says_controller(name: &str) -> bool {
    words(name).any(|word| matches!(word, "controller" | "controllers" | "operator"))
}

/// "Gateway" alone does not say so: many an ordinary app is called that.
fn says_ingress(name: &str) -> bool {
    words(name).any(|word| matches!(word, "ingress" | "ingressgateway" | "eastwestgateway"))
}

/// Something that makes a workload a controller: the words for it, and its test.
type Reason = (&'static str, fn(&Subject) -> bool);

/// The cheapest to test come first.
const REASONS: [Reason; 9] = [
    ("it has the label keelhold.dev/controller=true", |subject| {
        subject.workload.meta.labels.get(keys::CONTROLLER) == Some("true")
    }),
    (
        "a container has a controller's profile or a leader-election flag",
        |subject| subject.runs_known_controller(),
    ),
    ("its name has the word controller or operator", |subject| {
        says_controller(&subject.workload.meta.name)
    }),
    (
        "it has a control-plane label, or a component label that says so",
        |subject| subject.is_labelled_as_controller(),
    ),
    ("a custom resource owns it", |subject| {
        subject.workload.meta.operator().is_some()
    }),
    (
        "its pods have a system-critical priority class",
        |subject| subject.workload.pod.is_system_critical,
    ),
    ("it is part of a CSI driver", |subject| {
        subject.is_csi_plugin()
    }),
    (
        "the API server calls it, as a webhook or an API service",
        |subject| subject.served().is_called_by_api_server(),
    ),
    ("other workloads' traffic passes through it", |subject| {
        subject.is_proxy() || subject.view.routes_traffic(subject.workload)
    }),
];

impl Subject<'_> {
    pub fn is_controller(&self) -> bool {
        self.controller_reasons().next().is_some()
    }

    /// Notes a doubt if it seems to be no controller, and what could not be read may show that it is one.
    pub fn doubt_role(&self) {
        if !self.is_controller() && !self.is_opted_out() && !self.served().services.is_empty() {
            self.view.read(Source::WEBHOOKS);
            self.view.read([Source::ApiServices, Source::Definitions]);
            self.view.read(Source::RBAC);
        }
    }

    /// Empty exactly if it is not a controller.
    pub fn controller_reasons(&self) -> impl Iterator<Item = &'static str> {
        let reasons: &[Reason] = if self.is_opted_out() { &[] } else { &REASONS };
        reasons
            .iter()
            .filter_map(|(text, holds)| holds(self).then_some(*text))
    }

    pub fn is_controller_by_name_alone(&self) -> bool {
        says_controller(&self.workload.meta.name) && self.controller_reasons().take(2).count() == 1
    }

    pub fn is_opted_out(&self) -> bool {
        self.workload.meta.labels.get(keys::CONTROLLER) == Some("false")
    }

    fn runs_known_controller(&self) -> bool {
        self.programs.iter().any(|program| {
            program
                .role()
                .is_some_and(|role| role != ProgramRole::QuorumMember)
                || program.election != Election::NoSwitch
        })
    }

    fn is_labelled_as_controller(&self) -> bool {
        let (meta, pod) = (&self.workload.meta, &self.workload.pod);
        let mut labels = meta.labels.iter().chain(pod.labels.iter());
        labels.any(|(key, value)| match key {
            "control-plane" => true,
            "component" | "app.kubernetes.io/component" => says_controller(value),
            _ => false,
        })
    }

    fn is_csi_plugin(&self) -> bool {
        let pod = &self.workload.pod;
        let mut words = pod
            .containers
            .iter()
            .flat_map(|container| container.words());
        pod.registers_csi_driver || pod.serves_fuse_mounts || words.any(is_csi_address)
    }

    /// An ingress or a gateway: other workloads' traffic passes through its pods.
    pub fn is_proxy(&self) -> bool {
        let workload = self.workload;
        let is_exposed = self.served().exposing_service().is_some();
        self.has_program(ProgramRole::Proxy)
            || workload.pod.labels.get(GATEWAY_LABEL).is_some()
            || (is_exposed
                && (says_ingress(&workload.meta.name) || self.view.routes_traffic(workload)))
    }

    /// A member of a replicated store, by its profile or by the Service through which it finds its peers.
    pub fn is_quorum_member(&self) -> bool {
        let finds_peers = || {
            self.served()
                .services
                .iter()
                .any(|service| service.lists_unready_pods)
        };
        self.has_program(ProgramRole::QuorumMember)
            || (!self.runs_known_controller() && finds_peers())
    }

    fn has_program(&self, role: ProgramRole) -> bool {
        self.programs
            .iter()
            .any(|program| program.role() == Some(role))
    }
}
