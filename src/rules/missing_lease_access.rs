use super::{Check, Election, Rule, Settings, Subject, Violation, listed};

pub static RULE: Rule = Rule {
    name: "missing-lease-access",
    summary: "Leader election is on, and the service account cannot get, create and update its Lease.",
    documentation: "\
A controller that cannot take its Lease never leads. Its pods are Running and often Ready, and do nothing.

Grant `get`, `create` and `update` on `leases.coordination.k8s.io` in the Lease's namespace. The rule applies where a
profile or an annotation says which Lease is used. If the Lease's name is not known, only `create` is judged, because a
Role may grant the other two by name.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let mut violations: Vec<Violation> = Vec::new();
    let mut leases = Vec::new();
    for lease in subject.programs.iter().filter(|program| program.election == Election::On).filter_map(|program| program.lease())
    {
        if leases.contains(&lease) {
            continue;
        }
        let missing = subject.view.lease_access(&lease).known().map(|access| access.missing()).unwrap_or_default();
        if !missing.is_empty() && (lease.name.is_some() || missing.contains(&"create")) {
            let target = lease.name.as_ref().map_or_else(|| "Leases".into(), |name| format!("Lease {name}"));
            violations.push(Violation::new(
                "spec.template.spec.serviceAccountName",
                format!(
                    "leader election is on, but service account {} cannot {} {target} in {}",
                    lease.account,
                    listed(missing),
                    lease.namespace
                ),
                format!("Bind it to a Role in {} with get, create and update on leases.coordination.k8s.io", lease.namespace),
            ));
        }
        leases.push(lease);
    }
    violations
}
