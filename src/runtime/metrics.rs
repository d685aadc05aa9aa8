//! Prometheus metrics. Every label takes its values from a fixed list, or from the names in the policy files.

use crate::engine::Mode;
use crate::rules::RuleId;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];

fn latencies() -> Histogram {
    Histogram::new([
        0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5,
    ])
}

/// Declares [`Metrics`]. Each field's comment is its help text.
macro_rules! metrics {
    ($(#[doc = $help:literal] $field:ident: $type:ty = $name:literal;)*) => {
        pub struct Metrics {
            registry: Registry,
            pub duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Metrics {
            fn default() -> Self {
                let mut registry = Registry::with_prefix("keelhold");
                let duration = Family::new_with_constructor(latencies as fn() -> Histogram);
                let help = "Time from a request's body to its answer";
                registry.register("admission_duration_seconds", help, duration.clone());
                $(
                    let $field = <$type>::default();
                    registry.register($name, $help.trim(), $field.clone());
                )*
                Self { registry, duration, $($field),* }
            }
        }
    };
}

metrics! {
    /// Admission requests, by what was or would have been decided
    requests: Family<Labels<3>, Counter> = "admission_requests";
    /// Findings in admission requests, by what enforce mode does
    request_findings: Family<Labels<4>, Counter> = "admission_findings";
    /// Requests that got an HTTP error
    bad_requests: Family<Labels<1>, Counter> = "bad_requests";
    /// Admission decisions made without something that could not be read
    unknown: Family<Labels<1>, Counter> = "unknown";
    /// Requests that a gate held or would have held
    gate_holds: Family<Labels<2, String>, Counter> = "gate_holds";
    /// Current findings in the whole cluster; reported by the leader
    findings: Family<Labels<2>, Gauge> = "findings";
    /// Writes to generated PodDisruptionBudgets
    budget_changes: Family<Labels<1>, Counter> = "budget_changes";
    /// Eviction requests, by what became or would have become of them
    evictions: Family<Labels<2>, Counter> = "evictions";
    /// Evictions that passed only because their hold had expired
    expired_holds: Family<Labels<2>, Counter> = "expired_holds";
    /// Pods taken from their ReplicaSet so that it starts a replacement, and handed back
    detachments: Family<Labels<1>, Counter> = "detachments";
    /// Leases freed because their holder had ended
    leases_freed: Counter = "leases_freed";
    /// Readings of probes
    probe_readings: Family<Labels<2, String>, Counter> = "probe_readings";
    /// The policies in force
    policy: Family<Labels<1, String>, Gauge> = "policy_info";
    /// 0 while the latest policies cannot be loaded and older ones are in force
    policy_valid: Gauge = "policy_valid";
    /// Policy edits that could not be loaded
    policy_errors: Counter = "policy_errors";
    /// When the served certificate and its authority expire
    certificate_expiry: Family<Labels<1>, Gauge> = "certificate_expiry_timestamp_seconds";
    /// Standing problems, such as a missing permission; each has an Event
    problems: Gauge = "problems";
    /// 1 on the replica that runs the reconcilers
    leader: Gauge = "leader";
    /// Requests that passed because Keelhold could not judge them
    unjudged: Family<Labels<1>, Counter> = "unjudged";
    /// 0 while a webhook configuration is missing, so that Keelhold is not called
    webhook_registered: Family<Labels<1>, Gauge> = "webhook_registered";
    /// Turns of the background reconcilers
    reconciles: Family<Labels<2>, Counter> = "reconciles";
    /// 1 while a reconciler's turn has taken more than 30 s
    reconciler_stalled: Family<Labels<1>, Gauge> = "reconciler_stalled";
}

impl Metrics {
    /// Prometheus sees no increase in a counter that appears with its first count.
    pub(super) fn show_zero_counts(&self) {
        for rule in [RuleId::HastyDrain, RuleId::EvictionGap, RuleId::Gate] {
            let labels = [("rule", rule.name()), ("mode", Mode::Enforce.name())];
            self.expired_holds.get_or_create(&labels).inc_by(0);
        }
    }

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
