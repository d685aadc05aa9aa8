use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::{Election, Program, Subject};
use crate::model::{LeaseQuery, listed};
use std::collections::HashSet;

pub static RULE: Rule = Rule {
    summary: "Leader election is on, and the service account cannot get, create and update its Lease.",
    documentation: "\
A controller that cannot take its Lease never leads. Its pods are Running and often Ready, and do nothing.

Grant `get`, `create` and `update` on `leases.coordination.k8s.io` in the Lease's namespace. The rule applies where a
profile or an annotation says which Lease is used. If the Lease's name is not known, only `create` is judged, because a
Role may grant the other two by name. Any other program with an election flag is reported when its account can write no
Lease, ConfigMap or Endpoints at all, in any namespace.",
    what_to_do: "Grant those verbs on `leases.coordination.k8s.io` in the Lease's namespace.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  annotations: {keelhold.dev/leader-election: manager=--leader-elect}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      containers:
        - name: manager
          image: example.com/operator:1.0
          args: [--leader-elect]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: operator}]
"],
        good: "
kind: Role
metadata: {name: operator}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let mut violations: Vec<Violation> = Vec::new();
    let mut leases = HashSet::new();
    let mut with_unknown_lock = None;
    let programs = subject.programs.iter();
    for program in programs.filter(|program| program.election == Election::On) {
        let Some(lease) = program.lease() else {
            if program.other_identity().is_none() {
                with_unknown_lock.get_or_insert(program);
            }
            continue;
        };
        if leases.contains(&lease) {
            continue;
        }
        let missing = missing_verbs(subject, &lease);
        if !missing.is_empty() && (lease.name.is_some() || missing.contains(&"create")) {
            let target = lease
                .name
                .as_ref()
                .map_or_else(|| "Leases".into(), |name| format!("Lease {name}"));
            let message = format!(
                "leader election is on, but service account {} cannot {} {target} in {}",
                lease.account,
                listed(missing),
                lease.namespace
            );
            violations.push(violation(message, &lease));
        }
        leases.insert(lease);
    }
    if violations.is_empty()
        && let Some(program) = with_unknown_lock
    {
        violations.extend(without_any_lock(subject, program));
    }
    violations
}

/// Which lock an unknown program takes does not matter when its account may take none.
fn without_any_lock(subject: &Subject, program: &Program) -> Option<Violation> {
    let workload = subject.workload;
    let query = LeaseQuery::new(workload, &workload.meta.namespace, None);
    if subject.view.may_write_any_lock(&query)? {
        return None;
    }
    // An authorizer other than RBAC may allow it.
    if !missing_verbs(subject, &query).contains(&"create") {
        return None;
    }
    let message = format!(
        "container {} elects a leader, but service account {} cannot write any Lease or ConfigMap, so it never leads",
        program.container.name, query.account
    );
    Some(violation(message, &query))
}

/// Empty where the access is not known.
fn missing_verbs(subject: &Subject, lease: &LeaseQuery) -> Vec<&'static str> {
    let access = subject.view.lease_access(lease).known();
    access.map(|access| access.missing()).unwrap_or_default()
}

fn violation(message: String, LeaseQuery { namespace, .. }: &LeaseQuery) -> Violation {
    let help = format!(
        "Bind it to a Role in {namespace} with get, create and update on leases.coordination.k8s.io"
    );
    Violation::new("spec.template.spec.serviceAccountName", message, help)
}
