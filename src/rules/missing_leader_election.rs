use super::settings::{self, Otherwise};
use super::{Check, Example, Fix, Remedy, Rule, Setting, Settings, Violation, advice};
use crate::analysis::{Election, Program, Subject};
use crate::model::{Kind, LeaseAccess, LeaseQuery, Meta, Overlap, Owner, Workload, keys, listed};
use crate::store::Fact;
use std::collections::HashSet;

const OTHERWISE: Setting<Otherwise> = Setting {
    meaning: "`deny` refuses a CREATE or template change that cannot be fixed, unless only Lease access is missing.",
    ..settings::OTHERWISE
};

const OPERATOR_MANAGED: Setting<bool> = Setting {
    name: "operatorManaged",
    default: false,
    stricter: Ord::max,
    meaning: "Also inject into workloads that an operator manages. It may revert the flag, and loop.",
};

pub static RULE: Rule = Rule {
    summary: "Two pods can run at once, by replicas or in a rollout, and a container's election switch is not on.",
    documentation: "\
Two active copies of a controller race each other. Even one replica has a twin during a Deployment's rolling update, also
with `maxSurge: 0`, while the old pod terminates.

The switch comes from a `ControllerProfile`, or from the annotation `keelhold.dev/leader-election: CONTAINER=FLAG`
(with `keelhold.dev/lease: NAMESPACE/NAME` if the Lease is elsewhere or its Role names it). The fix appends the flag to
`args` and records it in `keelhold.dev/injected`. It does so at a CREATE, when the template changes anyway (but not in
a rollback), or when an update first lets two pods run, so it never starts a rollout for nothing. Applying the same
manifest again keeps the flag, in every mode.

A profile's `extraFlags` go in with the switch, unless they are set: the CSI sidecars get
`--leader-election-retry-period` of 1s or less, so that a follower notices a free Lease within about two seconds. A workload that
got its switch earlier, or that turns its election on itself, gets them at a CREATE or its next template change. For the
latter they are recorded in `keelhold.dev/added-flags`.

An existing setting is respected in any spelling, also `=false`. No flag goes into a DaemonSet, a shell wrapper, a
container with no `command` or `args`, a pod that must run alone, an image whose version is in doubt, or a pod whose
service account cannot use the Lease, or the ConfigMap that an old version locks too. Nor does one go into a program with
credentials of its own (`--kubeconfig`, `--master`, `KUBECONFIG`), or one that would share its Lease with another workload.",
    what_to_do: "Give the program access to its Lease, and add its flag. The webhook and `keelhold fix` add the flag where that is safe.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  annotations: {keelhold.dev/leader-election: manager=--leader-elect}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: manager
          image: example.com/operator:1.0
          args: [--verbose]
"],
        good: "
spec:
  template:
    spec:
      containers:
        - name: manager
          image: example.com/operator:1.0
          args: [--verbose, --leader-elect]
",
    },
    settings: &[&OTHERWISE, &OPERATOR_MANAGED],
    check: Check::Workload(check),
};

fn check(subject: &Subject, settings: &Settings) -> Vec<Violation> {
    let mut violations = misdeclared(subject);
    if subject.workload.kind == Kind::DaemonSet
        || !subject.programs.iter().any(Program::lacks_election)
    {
        return violations;
    }
    let overlap = match subject.most_replicas() {
        replicas @ 2.. => format!("up to {replicas} replicas run at once"),
        _ if subject.overlaps_in_rollout() => advice::rollout_overlap(subject).into(),
        _ => return violations,
    };
    for (index, program) in subject.programs.iter().enumerate() {
        let state = match &program.election {
            Election::Off(setting) => format!("turns leader election off with {setting}"),
            Election::Unset => "does not elect a leader".into(),
            _ => continue,
        };
        let message = format!(
            "{overlap}, and container {} {state}",
            program.container.name
        );
        let remedy = remedy(subject, index, settings);
        let is_unchecked = |lease| subject.view.lease_access(&lease) == Fact::Absent;
        let mut caveat = None;
        if matches!(remedy, Remedy::Fix(_)) && program.lease().is_some_and(is_unchecked) {
            caveat = Some("Lease access was not checked");
        }
        let path = format!("{}.args", program.container.path());
        let mut help = help(subject, program);
        if let (Remedy::Fix(_), Some(advice)) = (&remedy, program.release_advice()) {
            help = format!("{help}. {advice}");
        }
        violations.push(Violation {
            remedy,
            caveat,
            ..Violation::new(path, message, help)
        });
    }
    violations
}

/// Everything that the election needs, in the order in which to do it.
fn help(subject: &Subject, program: &Program) -> String {
    if subject.limits_overlap(Overlap::Never).is_some() || program.is_ready_only_as_leader() {
        return format!("An election would not help. {}", advice::one_pod(subject));
    }
    let name = &program.container.name;
    let switch = match program.election {
        Election::Off(_) => format!("Turn it on in container {name}"),
        _ => format!("Add {} to container {name}", program.switch_text()),
    };
    if program.other_identity().is_some() {
        return format!(
            "{switch}, once the identity that it uses can get, create and update Leases"
        );
    }
    let Some(lease) = program.lease() else {
        return format!("{switch}, with access to its Lease");
    };
    if let Some(rival) = subject.lease_rival(program, &lease) {
        return match program.lease_name_flag() {
            Some(flag) => format!("Give it a Lease of its own with {flag}. Then: {switch}"),
            None => format!("Run it in another namespace than {rival}. Then: {switch}"),
        };
    }

    let mut locks = Vec::new();
    if subject
        .view
        .stored_lease_access(&lease)
        .is_some_and(|access| access != LeaseAccess::FULL)
    {
        locks.push("Leases");
    }
    if lacks_config_map_access(subject, program, &lease) {
        locks.push("ConfigMaps");
    }
    if locks.is_empty() {
        return switch;
    }
    format!(
        "Let service account {} get, create and update {} in {}. Then: {switch}",
        lease.account,
        listed(locks),
        lease.namespace
    )
}

fn lacks_config_map_access(subject: &Subject, program: &Program, lease: &LeaseQuery) -> bool {
    program.also_locks_config_map()
        && subject.view.stored_config_map_access(lease) != Some(LeaseAccess::FULL)
}

/// Entries of the annotation that would otherwise do nothing, unnoticed.
fn misdeclared(subject: &Subject) -> Vec<Violation> {
    const PATH: &str = "metadata.annotations";
    let (meta, key) = (&subject.workload.meta, keys::LEADER_ELECTION);
    let Some(annotation) = meta.annotations.get(key) else {
        return Vec::new();
    };
    if annotation.len() > Meta::LONGEST_LIST {
        let message = format!(
            "only the first {} bytes of {key} are read",
            Meta::LONGEST_LIST
        );
        return vec![Violation::new(PATH, message, "List each container once")];
    }
    let names = || {
        subject
            .programs
            .iter()
            .map(|program| program.container.name.as_str())
    };
    let containers: HashSet<&str> = names().collect();
    let help = format!("Write CONTAINER=FLAG; the pod has {}", listed(names()));
    let mut violations = Vec::new();
    for entry in meta.annotation_list(key) {
        let container = entry.split_once('=').map(|(name, _)| name.trim());
        if !container.is_some_and(|name| containers.contains(name)) {
            let message = format!("`{entry}` in {key} names no container");
            violations.push(Violation::new(PATH, message, &help));
        }
    }
    violations
}

fn remedy(subject: &Subject, index: usize, settings: &Settings) -> Remedy {
    let program = &subject.programs[index];
    if let Some(alone) = subject.limits_overlap(Overlap::Never) {
        return Remedy::Unsafe(alone.overlap_reason());
    }
    if program.election != Election::Unset {
        return Remedy::Unsafe("an explicit setting is respected".into());
    }
    let flag = match program.injectable_flag() {
        Ok(flag) => flag,
        Err(why) => return Remedy::Unsafe(why),
    };
    if let Some(owner) = operator_against_flags(subject.workload, settings) {
        return Remedy::Unsafe(format!(
            "{} {} manages it, so the change belongs there",
            owner.kind, owner.name
        ));
    }
    match lock_obstacle(subject, program) {
        Some(why) => Remedy::Withheld(why),
        None => Remedy::Fix(Fix::InjectFlag {
            container: index,
            flag: flag.into(),
            extra_flags: program
                .unset_extra_flags()
                .into_iter()
                .map(String::from)
                .collect(),
        }),
    }
}

/// The workload's operator, which might revert a flag, unless the policy accepts that.
pub fn operator_against_flags<'a>(
    workload: &'a Workload,
    settings: &Settings,
) -> Option<&'a Owner> {
    let operator = workload.meta.operator();
    operator.filter(|_| !settings.get(&OPERATOR_MANAGED))
}

/// Why the program might never lead, if it were made to elect.
fn lock_obstacle(subject: &Subject, program: &Program) -> Option<String> {
    let Some(lease) = program.lease() else {
        return Some(format!(
            "its Lease is not known; name it in {}",
            keys::LEASE
        ));
    };
    let LeaseQuery {
        account, namespace, ..
    } = &lease;
    match subject.view.lease_access(&lease) {
        Fact::Unknown => return Some("its Lease access could not be checked".into()),
        Fact::Known(access) if access != LeaseAccess::FULL => {
            return Some(format!(
                "service account {account} cannot {} Leases in {namespace}",
                listed(access.missing())
            ));
        }
        Fact::Known(_) | Fact::Absent => {}
    }
    if lacks_config_map_access(subject, program, &lease) {
        return Some(format!(
            "this version may also lock a ConfigMap, and service account {account} is not known to have access to one"
        ));
    }
    let rival = subject.lease_rival(program, &lease)?;
    let name = lease
        .name
        .as_ref()
        .map_or("its Lease".into(), |name| format!("the Lease {name}"));
    Some(format!(
        "it would share {name} with {rival}, and one of the two would do nothing"
    ))
}

/// Whether the program is known to be unable to take its lock.
pub fn lacks_lease_access(subject: &Subject, program: &Program) -> bool {
    let Some(lease) = program.lease() else {
        return program.other_identity().is_some();
    };
    let access = subject.view.lease_access(&lease).known();
    access.is_some_and(|access| access != LeaseAccess::FULL)
        || lacks_config_map_access(subject, program, &lease)
}
