use super::{Check, Election, Fix, Program, Remedy, Rule, Settings, Subject, Violation, listed};
use crate::model::{Fact, Kind, Overlap, keys};

pub static RULE: Rule = Rule {
    name: "missing-leader-election",
    summary: "Two pods can run at once, by replicas or by surge, and a container's election switch is not on.",
    documentation: "\
Two active copies of a controller race each other. Even one replica has a twin during a rolling update.

The switch comes from a `ControllerProfile`, or from the annotation `keelhold.dev/leader-election: CONTAINER=FLAG`
(with `keelhold.dev/lease: NAMESPACE/NAME` if the Lease is elsewhere or its Role names it). The fix appends the flag to
`args` and records it in `keelhold.dev/injected`. It does so at a CREATE, when the template changes anyway (but not in
a rollback), or when an update first lets two pods run, so it never starts a rollout for nothing. Applying the same
manifest again keeps the flag, in every mode.

An existing setting is respected in any spelling, also `=false`. No flag goes into a DaemonSet, a shell wrapper, a
container with no `command` or `args`, a pod that must run alone, an image whose version is in doubt, or a pod whose
service account cannot use the Lease.",
    settings: &[
        (
            "otherwise",
            "warn",
            "`deny` refuses a CREATE or template change that cannot be fixed, unless only Lease access is missing.",
        ),
        ("operatorManaged", "false", "Also inject into workloads that an operator manages. It may revert the flag, and loop."),
    ],
    can_fix: true,
    check: Check::Workload(check),
};

fn check(subject: &Subject, settings: &Settings) -> Vec<Violation> {
    let lacks_election = |program: &Program| matches!(program.election, Election::Unset | Election::Off(_));
    let workload = subject.workload;
    let mut violations = misdeclared(subject);
    if workload.kind == Kind::DaemonSet || !subject.programs.iter().any(lacks_election) {
        return violations;
    }
    let overlap = match subject.most_replicas() {
        replicas @ 2.. => format!("up to {replicas} replicas run at once"),
        _ if subject.surges() => "a rolling update runs two pods at once".into(),
        _ => return violations,
    };
    for (index, program) in subject.programs.iter().enumerate().filter(|(_, program)| lacks_election(program)) {
        let name = &program.container.name;
        let (state, mut help) = match &program.election {
            Election::Off(setting) => (format!("turns leader election off with {setting}"), "Turn it on".to_string()),
            _ => ("does not elect a leader".into(), format!("Add {} to it", program.switch_text())),
        };
        if subject.limits_overlap(Overlap::Never).is_some() {
            help = "An election would not help; keep to one pod at a time".into();
        } else if program.is_ready_only_as_leader() {
            help = "Keep to one pod at a time".into();
        } else if let Some(lease) = program
            .lease()
            .filter(|lease| subject.view.inventory.lease_access(lease).is_some_and(|access| !access.missing().is_empty()))
        {
            help = format!(
                "Let service account {} get, create and update Leases in {}. Then: {help}",
                lease.account, lease.namespace
            );
        }
        let mut message = format!("{overlap}, and container {name} {state}");
        let remedy = remedy(subject, index, settings);
        if matches!(remedy, Remedy::Fix(_))
            && program.lease().is_some_and(|lease| subject.view.lease_access(&lease) == Fact::Absent)
        {
            message += " (Lease access was not checked)";
        }
        violations.push(Violation { remedy, ..Violation::new(format!("{}.args", program.container.path()), message, help) });
    }
    violations
}

/// Entries of the annotation that would otherwise do nothing, unnoticed.
fn misdeclared(subject: &Subject) -> Vec<Violation> {
    let names_container = |entry: &&str| {
        entry
            .split_once('=')
            .is_some_and(|(name, _)| subject.programs.iter().any(|program| program.container.name == name.trim()))
    };
    let entries = subject.workload.meta.annotation_list(keys::LEADER_ELECTION).filter(|entry| !names_container(entry));
    let violation = |entry| {
        let containers = listed(subject.programs.iter().map(|program| program.container.name.as_str()));
        let message = format!("`{entry}` in {} names no container", keys::LEADER_ELECTION);
        Violation::new("metadata.annotations", message, format!("Write CONTAINER=FLAG; the pod has {containers}"))
    };
    entries.map(violation).collect()
}

fn remedy(subject: &Subject, index: usize, settings: &Settings) -> Remedy {
    let program = &subject.programs[index];
    let refuse = |why: String| Remedy::Unsafe { why, may_deny: true };
    if let Some(alone) = subject.limits_overlap(Overlap::Never) {
        return refuse(alone.overlap_reason());
    }
    if program.election != Election::Unset {
        return refuse("an explicit setting is respected".into());
    }
    let flag = match program.injectable_flag() {
        Ok(flag) => flag,
        Err(why) => return refuse(why),
    };
    if let Some(owner) = subject.workload.meta.operator().filter(|_| settings.operator_managed != Some(true)) {
        return refuse(format!("{} {} manages it, so the change belongs there", owner.kind, owner.name));
    }
    let why = match program.lease().map(|lease| (subject.view.lease_access(&lease), lease)) {
        None => format!("its Lease is not known; name it in {}", keys::LEASE),
        Some((Fact::Unknown, _)) => "its Lease access could not be checked".into(),
        Some((Fact::Known(access), lease)) if !access.missing().is_empty() => {
            format!("service account {} cannot {} Leases in {}", lease.account, listed(access.missing()), lease.namespace)
        }
        Some(_) => return Remedy::Fix(Fix::InjectFlag { container: index, flag: flag.into() }),
    };
    Remedy::Unsafe { why, may_deny: false }
}

/// Whether the program's service account is known to be unable to use its Lease.
pub fn lacks_lease_access(subject: &Subject, program: &Program) -> bool {
    program.lease().and_then(|lease| subject.view.lease_access(&lease).known()).is_some_and(|access| !access.missing().is_empty())
}
