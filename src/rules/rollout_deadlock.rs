use super::placement::{Constraints, HOSTNAME};
use super::{Check, Rule, Settings, Subject, Violation, listed};
use crate::model::{Kind, Source, Strategy, counted};

pub static RULE: Rule = Rule {
    name: "rollout-deadlock",
    summary: "No old pod may go, and no new pod can run or become Ready.",
    documentation: "\
A Deployment's default `maxUnavailable` of 25% rounds down to zero for up to three replicas, so a new pod has to be Ready
before an old one may go. That never happens if the old pods hold what the new one needs: the only nodes that its
anti-affinity, spread constraints or host ports allow (`hostNetwork` makes every port one), a single-attach volume, or
the leadership on which its readiness depends.

With Nodes known, Keelhold places the pods as the scheduler would, by node selectors, affinity and taints. Without them
it says \"may\". It does not count resources, or the ports and affinities of other workloads.

Set `maxUnavailable: 1`, so that an old pod makes room first.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(|subject, _: &Settings| deadlock(subject).into_iter().collect()),
};

/// The simulation's cost grows with the pods placed, and a workload this large has room to roll.
const MOST_SIMULATED: i64 = 500;

pub fn deadlock(subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    if workload.kind == Kind::DaemonSet {
        return daemon_deadlock(subject);
    }
    let replicas = Some(subject.replicas()).filter(|replicas| (1..=MOST_SIMULATED).contains(replicas))?;
    let (_, unavailable) = workload.rolling_limits(replicas).filter(|(_, unavailable)| *unavailable < replicas)?;
    let must_stay = replicas - unavailable;
    let (is_certain, cause) = obstacle(subject, must_stay)?;
    let Strategy::Rolling { max_unavailable, .. } = workload.strategy else { return None };
    let verdict = if is_certain { "will" } else { "may" };
    let message = format!(
        "a rollout {verdict} never finish: maxUnavailable {max_unavailable} keeps {} running, and {cause}",
        counted(must_stay, "old pod")
    );
    let help = match (replicas, unavailable) {
        _ if subject.ready_only_as_leader().is_some() => "Set maxUnavailable to 100%, so that the old leader goes first",
        (1, _) => "Set maxUnavailable to 1 and maxSurge to 0, which trades the deadlock for a short outage",
        (_, 0) => "Set maxUnavailable: 1, so that an old pod makes room first",
        _ => "Lower the replicas to what can run at once",
    };
    Some(Violation::new(format!("{}.rollingUpdate.maxUnavailable", workload.kind.strategy_path()), message, help))
}

/// What stops one more pod from running beside `must_stay` others, and whether it is sure to.
fn obstacle(subject: &Subject, must_stay: i64) -> Option<(bool, String)> {
    let pod = &subject.workload.pod;
    if let Some(program) = subject.ready_only_as_leader() {
        return Some((true, format!("container {} is Ready only as leader", program.container.name)));
    }
    if let Some(claim) = single_pod_claim(subject) {
        return Some((true, format!("only one pod can mount the ReadWriteOncePod claim {claim}")));
    }
    let constraints = Constraints::of(subject);
    let attached = single_node_claim(subject);
    let mut causes: Vec<String> = constraints.apart.iter().map(|key| format!("its anti-affinity on {key}")).collect();
    if !pod.host_ports.is_empty() {
        causes.push(format!("host port {}", listed(pod.host_ports.iter().map(u16::to_string))));
    }
    if causes.is_empty() && constraints.spread.is_empty() && attached.is_none() {
        return None;
    }
    let needs_own_node = !causes.is_empty();
    if let Some(claim) = attached.filter(|_| needs_own_node) {
        return Some((
            true,
            format!("the ReadWriteOnce claim {claim} ties a new pod to a node that {} rules out", listed(causes)),
        ));
    }
    let nodes = subject.view.nodes();
    if let Some(nodes) = &nodes {
        let capacity = constraints.capacity(nodes, must_stay + 1);
        // With no room for even one pod, there are no old pods to be stuck behind.
        if (1..=must_stay).contains(&capacity) {
            causes.extend(constraints.spread.iter().map(|constraint| format!("its spread over {}", constraint.topology_key)));
            return Some((true, format!("with {} the nodes have room for only {capacity}", listed(causes))));
        }
    } else if needs_own_node {
        let is_pinned = !pod.placement.node_name.is_empty() || pod.placement.node_selector.get(HOSTNAME).is_some();
        // The replicas are taken to fit, so an old pod that may go makes room.
        let is_at_risk = is_pinned || must_stay == subject.replicas();
        return is_at_risk.then(|| (is_pinned, format!("with {} a new pod needs a spare node", listed(causes))));
    }
    let stays_on_one_node = constraints.together.iter().any(|key| *key == HOSTNAME)
        || !pod.placement.node_name.is_empty()
        || pod.placement.node_selector.get(HOSTNAME).is_some()
        || nodes.is_some_and(|nodes| constraints.eligible(&nodes).len() <= 1);
    let claim = attached.filter(|_| !stays_on_one_node)?;
    Some((false, format!("a new pod on another node cannot attach the ReadWriteOnce claim {claim}")))
}

fn single_pod_claim<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let workload = subject.workload;
    workload.pod.claims.iter().find(|name| {
        let claim = subject.view.read(Source::Claims).and_then(|inventory| inventory.claim(&workload.meta.namespace, name));
        claim.is_some_and(|claim| claim.is_single_pod)
    })
}

fn single_node_claim<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let (workload, inventory) = (subject.workload, subject.view.inventory);
    workload.pod.claims.iter().find(|name| {
        let claim = inventory.claim(&workload.meta.namespace, name).filter(|claim| claim.is_single_node);
        claim.is_some_and(|claim| inventory.volume(&claim.volume).is_none_or(|volume| volume.is_attached))
    })
}

/// A DaemonSet's surge pod has to run beside the old one, on the same node.
fn daemon_deadlock(subject: &Subject) -> Option<Violation> {
    let pod = &subject.workload.pod;
    if !subject.surges() || subject.pods() == Some(0) {
        return None;
    }
    let nodes = subject.view.nodes();
    let is_a_label = |key: &str| {
        nodes.as_ref().is_none_or(|nodes| nodes.iter().any(|node| node.runs_daemon(pod) && node.labels.get(key).is_some()))
    };
    let cause = if let Some(port) = pod.host_ports.first() {
        format!("host port {port}")
    } else if let Some(key) = Constraints::of(subject).apart.into_iter().find(|key| is_a_label(key)) {
        format!("its anti-affinity on {key}")
    } else {
        format!("the ReadWriteOncePod claim {}", single_pod_claim(subject)?)
    };
    Some(Violation::new(
        "spec.updateStrategy.rollingUpdate.maxSurge",
        format!(
            "a rollout will never finish: maxSurge keeps each old pod until its successor is Ready, and {cause} keeps the two off one node"
        ),
        "Set maxSurge to 0 and maxUnavailable to 1",
    ))
}
