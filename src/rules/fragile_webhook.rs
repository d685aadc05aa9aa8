//! `fragile-webhook`: the API server depends on one pod, or on pods that may not be ready.

use super::missing_readiness_probe::is_probed;
use super::{Check, Example, Rule, Settings, Violation, advice, example};
use crate::analysis::Subject;
use crate::model::{Kind, ServiceRef, Source, listed};

pub static RULE: Rule = Rule {
    summary: "A fail-closed webhook or an APIService has one replica, or no readiness probe.",
    documentation: "\
While such a workload has no Ready pod, the API server refuses what its webhook covers. An APIService that is down fails
API discovery, and holds up the deletion of namespaces. With one replica that happens at every drain of its node. Without a
readiness probe it happens at every rollout, because a new pod gets calls before it listens.

Run two replicas with a readiness probe. A webhook that covers only custom resources, and a conversion webhook, stop only
their own users: those findings are audited, whatever action the policy gives the rule.",
    what_to_do: "Add a readiness probe, and a second replica if two copies may run at once.",
    example: Example {
        bad: &[example::OPERATOR, example::POD_WEBHOOK],
        good: "
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: manager
          image: example.com/operator:1.0
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

/// What the API server cannot do without the workload.
struct Dependency<'a> {
    service: &'a ServiceRef,
    consequence: String,
    /// It stops only the users of the workload's own custom resources.
    is_minor: bool,
}

fn widest_dependency<'a>(subject: &Subject<'a>) -> Option<Dependency<'a>> {
    let served = subject.served();
    let webhooks = served.fail_closed_webhooks().map(|webhook| {
        let built_in = webhook.built_in_resources();
        let is_minor = built_in.is_empty();
        let covered = if is_minor {
            "custom resources".into()
        } else if built_in
            .iter()
            .any(|resource| matches!(*resource, "*" | "*/*"))
        {
            "whole API groups".into()
        } else {
            listed(built_in)
        };
        Dependency {
            service: &webhook.service,
            consequence: format!(
                "its fail-closed webhook {} refuses requests for {covered}",
                webhook.name
            ),
            is_minor,
        }
    });
    let extensions = served.extensions.iter().filter_map(|extension| {
        let consequence = if extension.is_conversion {
            format!("{} cannot be converted between versions", extension.name)
        } else {
            format!("its APIService {} is unavailable", extension.name)
        };
        Some(Dependency {
            service: extension.service.as_ref()?,
            consequence,
            is_minor: extension.is_conversion,
        })
    });
    webhooks
        .chain(extensions)
        .min_by_key(|dependency| dependency.is_minor)
}

pub(super) fn is_needed_by_api_server(subject: &Subject) -> bool {
    widest_dependency(subject).is_some()
}

fn has_one_pod(subject: &Subject, service: &ServiceRef) -> bool {
    let workload = subject.workload;
    if workload.kind == Kind::DaemonSet
        || subject.pods().is_none()
        || subject.fewest_replicas() != 1
    {
        return false;
    }
    let backends = subject
        .view
        .read_or_last_seen(Source::WORKLOADS)
        .workloads_behind(service);
    !backends
        .iter()
        .any(|other| !other.is(workload) && other.desired() > 0)
}

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let Some(Dependency {
        service,
        consequence,
        is_minor,
    }) = widest_dependency(subject)
    else {
        return Vec::new();
    };
    let mut violations = Vec::new();
    if has_one_pod(subject, service) {
        let when = if subject.replicas() == 1 {
            ""
        } else {
            "at its autoscaler's minimum, "
        };
        violations.push(Violation::new(
            "spec.replicas",
            format!("{when}it has one replica, and while that pod is drained {consequence}"),
            advice::second_replica(subject),
        ));
    }
    if !is_probed(&subject.workload.pod) && subject.pods() != Some(0) {
        violations.push(Violation::new(
            "spec.template.spec.containers",
            format!("it has no readiness probe, so a new pod gets calls before it listens, and then {consequence}"),
            "Add a readiness probe that passes once it serves",
        ));
    }
    for violation in &mut violations {
        violation.is_minor = is_minor;
    }
    violations
}
