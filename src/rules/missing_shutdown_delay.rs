//! `missing-shutdown-delay`: a pod stops listening while requests still come to it.

use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::{Program, Subject, is_shutdown_delay};
use crate::model::Kind;

pub static RULE: Rule = Rule {
    summary: "A pod that serves traffic may stop listening before its Service has dropped it.",
    documentation: "\
A pod gets SIGTERM at the moment that its Service begins to drop it. Nodes and load balancers learn of that a few seconds
later, and requests that arrive in between fail. That happens at every rollout and drain, however many replicas there are.

The rule judges ingresses and gateways, controllers behind a LoadBalancer or NodePort, fail-closed webhooks and APIServices.
Give the serving container a `preStop` sleep. Any `preStop` hook counts, and so does a `--shutdown-delay` or
`--shutdown-grace-period` flag, or a profile with `delaysShutdown`.",
    what_to_do: "Give the serving container a `preStop` sleep.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec:
      containers:
        - {name: proxy, image: example.com/proxy:1.0}
---
apiVersion: v1
kind: Service
metadata: {name: ingress}
spec:
  type: LoadBalancer
  selector: {app: ingress}
  ports: [{port: 443}]
"],
        good: "
spec:
  template:
    spec:
      containers:
        - name: proxy
          image: example.com/proxy:1.0
          lifecycle: {preStop: {sleep: {seconds: 10}}}
",
    },
    settings: &[],
    check: Check::Workload(|subject, _: &Settings| check(subject).into_iter().collect()),
};

fn delays_shutdown(program: &Program) -> bool {
    program.container.has_pre_stop
        || program
            .profile
            .is_some_and(|profile| profile.delays_shutdown)
        || program.container.words().any(is_shutdown_delay)
}

fn check(subject: &Subject) -> Option<Violation> {
    let served = subject.served();
    if served.services.is_empty()
        || subject.programs.iter().any(delays_shutdown)
        || subject.pods() == Some(0)
    {
        return None;
    }
    let traffic = if let Some(service) = served.exposing_service() {
        format!("traffic from outside through Service {}", service.name)
    } else if let Some(webhook) = served.fail_closed_webhooks().next() {
        format!("the fail-closed webhook {}", webhook.name)
    } else if let Some(extension) = served
        .extensions
        .iter()
        .find(|extension| !extension.is_conversion)
    {
        format!("the APIService {}", extension.name)
    } else if subject.is_proxy() {
        "other workloads' traffic".into()
    } else {
        return None;
    };
    let mut help = String::from(
        "Add a preStop sleep of about 10 seconds, within terminationGracePeriodSeconds",
    );
    if subject.workload.kind != Kind::Deployment {
        help += ". Each step of a rollout then takes that much longer, which slow-rollout counts";
    }
    Some(Violation::new(
        "spec.template.spec.containers",
        format!(
            "it serves {traffic} and has no preStop delay, so a pod that stops at SIGTERM drops requests at each rollout"
        ),
        help,
    ))
}
