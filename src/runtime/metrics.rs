//! Prometheus metrics. Every label takes its values from a fixed list, or from the names in the policy files.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];

pub struct Metrics {
    registry: Registry,
    pub requests: Family<Labels<3>, Counter>,
    pub request_findings: Family<Labels<4>, Counter>,
    pub duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    pub bad_requests: Family<Labels<1>, Counter>,
    pub unknown: Family<Labels<1>, Counter>,
    pub gate_holds: Family<Labels<2, String>, Counter>,
    pub findings: Family<Labels<2>, Gauge>,
    pub budget_changes: Family<Labels<1>, Counter>,
    pub evictions: Family<Labels<2>, Counter>,
    pub detachments: Family<Labels<1>, Counter>,
    pub leases_freed: Counter,
    pub probe_readings: Family<Labels<2, String>, Counter>,
    pub policy: Family<Labels<1, String>, Gauge>,
    pub policy_valid: Gauge,
    pub policy_errors: Counter,
    pub certificate_expiry: Family<Labels<1>, Gauge>,
    pub problems: Gauge,
    pub leader: Gauge,
    pub unjudged: Family<Labels<1>, Counter>,
    pub webhook_registered: Family<Labels<1>, Gauge>,
    pub reconciles: Family<Labels<2>, Counter>,
    pub reconciler_stalled: Family<Labels<1>, Gauge>,
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("keelhold");
        let latency: fn() -> Histogram = || {
            Histogram::new([
                0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5,
            ])
        };
        let to = &mut registry;
        Self {
            requests: register(
                to,
                "admission_requests",
                "Admission requests, by what was or would have been decided",
                Family::default(),
            ),
            request_findings: register(
                to,
                "admission_findings",
                "Findings in admission requests, by what enforce mode does",
                Family::default(),
            ),
            duration: register(
                to,
                "admission_duration_seconds",
                "Time from a request's body to its answer",
                Family::new_with_constructor(latency),
            ),
            bad_requests: register(
                to,
                "bad_requests",
                "Requests that got an HTTP error",
                Family::default(),
            ),
            unknown: register(
                to,
                "unknown",
                "Admission decisions made without something that could not be read",
                Family::default(),
            ),
            gate_holds: register(
                to,
                "gate_holds",
                "Requests that a gate held or would have held",
                Family::default(),
            ),
            findings: register(
                to,
                "findings",
                "Current findings in the whole cluster; reported by the leader",
                Family::default(),
            ),
            budget_changes: register(
                to,
                "budget_changes",
                "Writes to generated PodDisruptionBudgets",
                Family::default(),
            ),
            evictions: register(
                to,
                "evictions",
                "Eviction requests, by what became or would have become of them",
                Family::default(),
            ),
            detachments: register(
                to,
                "detachments",
                "Pods taken from their ReplicaSet so that it starts a replacement, and handed back",
                Family::default(),
            ),
            leases_freed: register(
                to,
                "leases_freed",
                "Leases freed because their holder had ended",
                Counter::default(),
            ),
            probe_readings: register(
                to,
                "probe_readings",
                "Readings of probes",
                Family::default(),
            ),
            policy: register(
                to,
                "policy_info",
                "The policies in force",
                Family::default(),
            ),
            policy_valid: register(
                to,
                "policy_valid",
                "0 while the latest policies cannot be loaded and older ones are in force",
                Gauge::default(),
            ),
            policy_errors: register(
                to,
                "policy_errors",
                "Policy edits that could not be loaded",
                Counter::default(),
            ),
            certificate_expiry: register(
                to,
                "certificate_expiry_timestamp_seconds",
                "When the served certificate and its authority expire",
                Family::default(),
            ),
            problems: register(
                to,
                "problems",
                "Standing problems, such as a missing permission; each has an Event",
                Gauge::default(),
            ),
            leader: register(
                to,
                "leader",
                "1 on the replica that runs the reconcilers",
                Gauge::default(),
            ),
            unjudged: register(
                to,
                "unjudged",
                "Requests that passed because Keelhold could not judge them",
                Family::default(),
            ),
            webhook_registered: register(
                to,
                "webhook_registered",
                "0 while a webhook configuration is missing, so that Keelhold is not called",
                Family::default(),
            ),
            reconciles: register(
                to,
                "reconciles",
                "Turns of the background reconcilers",
                Family::default(),
            ),
            reconciler_stalled: register(
                to,
                "reconciler_stalled",
                "1 while a reconciler's turn has taken more than 30 s",
                Family::default(),
            ),
            registry,
        }
    }
}

impl Metrics {
    pub(super) fn show_policies(&self, hash: &str) {
        self.policy.clear();
        self.policy.get_or_create(&[("hash", hash.into())]).set(1);
        self.policy_valid.set(1);
    }

    pub(super) fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
