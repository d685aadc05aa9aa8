use super::{Check, Example, Rule, Settings, Violation, advice};
use crate::analysis::{self, Constraints, SecondPod, Subject};
use crate::kubernetes::{HOSTNAME, Mount};
use crate::model::{Kind, Source, Strategy, counted, listed};

pub static RULE: Rule = Rule {
    summary: "No old pod may go, and no new pod can run or become Ready.",
    documentation: "\
A Deployment's default `maxUnavailable` of 25% rounds down to zero for up to three replicas, so a new pod has to be Ready
before an old one may go. That never happens if the old pods hold what the new one needs: the only nodes that its
anti-affinity, spread constraints or host ports allow (`hostNetwork` makes every port one), a single-attach volume, or
the leadership on which its readiness depends, by its profile or by a probe of `/tmp/operator-sdk-ready`.

The last of a ResourceQuota, or of the nodes' CPU or memory, has the same effect, and a quota also stops a DaemonSet's
surge. With Nodes known, Keelhold places the workload's own pods as the scheduler would. Without them it says \"may\", as it
does of room, which an autoscaler can add. It does not count other workloads' pods on the nodes; `keelhold rehearse apply` does.

Set `maxUnavailable: 1`, so that an old pod makes room first. With one replica, a volume or leadership, no strategy avoids a
gap: the help says which to use, and which rule to exempt the workload from.",
    what_to_do: "Set `maxUnavailable: 1`, so that an old pod makes room first. With one replica, a volume or leadership, follow the finding's help.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: manager
          image: example.com/operator:1.0
          ports: [{containerPort: 9000, hostPort: 9000}]
"],
        good: "
spec:
  strategy: {rollingUpdate: {maxUnavailable: 1}}
",
    },
    settings: &[],
    check: Check::Workload(|subject, _: &Settings| deadlock(subject).into_iter().collect()),
};

/// The simulation's cost grows with the pods placed, and a workload this large has room to roll.
const MOST_SIMULATED: i64 = 500;

/// What keeps a new pod from running beside the old ones that must stay.
pub(super) struct Cause {
    pub text: String,
    pub is_certain: bool,
    /// The change that lifts it, where that is not a matter of nodes.
    remedy: Option<String>,
}

impl Cause {
    fn new(is_certain: bool, text: String) -> Self {
        Self {
            text,
            is_certain,
            remedy: None,
        }
    }
}

/// How many old pods a rolling update keeps until a new one is Ready, if it keeps any.
fn must_stay(subject: &Subject) -> Option<i64> {
    let replicas = subject.replicas();
    let (_, unavailable) = subject.workload.rolling_limits(replicas)?;
    (unavailable < replicas).then_some(replicas - unavailable)
}

/// For a Deployment or a StatefulSet.
pub(super) fn deadlock_cause(subject: &Subject) -> Option<Cause> {
    let must_stay = must_stay(subject)?;
    if subject.replicas() <= MOST_SIMULATED
        && let Some(cause) = obstacle(subject, must_stay)
    {
        return Some(cause);
    }
    let quota = analysis::quota_against_surge(subject, must_stay)?;
    Some(Cause {
        remedy: Some(quota.help),
        ..Cause::new(true, quota.cause)
    })
}

pub fn deadlock(subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    if workload.kind == Kind::DaemonSet {
        return daemon_deadlock(subject).or_else(|| daemon_over_quota(subject));
    }
    let Strategy::Rolling {
        max_unavailable, ..
    } = workload.strategy
    else {
        return None;
    };
    let cause = deadlock_cause(subject)?;
    let message = format!(
        "a rollout {} never finish: maxUnavailable {max_unavailable} keeps {} running, and {}",
        if cause.is_certain { "will" } else { "may" },
        counted(must_stay(subject)?, "old pod"),
        cause.text
    );
    let path = format!(
        "{}.rollingUpdate.maxUnavailable",
        workload.kind.strategy_path()
    );
    Some(Violation::new(path, message, help(subject, &cause)))
}

fn help(subject: &Subject, cause: &Cause) -> String {
    if let Some(remedy) = &cause.remedy {
        return remedy.clone();
    }
    let needs_all_gone = subject.ready_only_as_leader().is_some()
        || single_pod_claim(subject)
            .or_else(|| single_node_claim(subject))
            .is_some();
    let must_not_overlap =
        subject.replicas() == 1 && matches!(subject.second_pod(), SecondPod::Harmful(_));
    if needs_all_gone || must_not_overlap {
        return advice::old_pods_first(subject);
    }
    if advice::cause_one_at_a_time(subject).is_some() {
        return "Add nodes that can run it, since not even its replicas fit".into();
    }
    let change = "maxUnavailable: 1, so that an old pod makes room first";
    if subject.fewest_replicas() == 1 {
        let gap = advice::accepting_gap("rollout-outage");
        return format!("Keep a spare node that can run it. Otherwise set {change}. {gap}");
    }
    format!("Set {change}")
}

/// What stops one more pod from running beside `must_stay` others.
fn obstacle(subject: &Subject, must_stay: i64) -> Option<Cause> {
    let pod = &subject.workload.pod;
    if let Some(program) = subject.ready_only_as_leader() {
        let name = &program.container.name;
        let text = format!("container {name} is Ready only as leader");
        return Some(Cause::new(true, text));
    }
    if let Some(claim) = single_pod_claim(subject) {
        let text = format!("only one pod can mount the ReadWriteOncePod claim {claim}");
        return Some(Cause::new(true, text));
    }
    let constraints = Constraints::of(subject);
    let attached = single_node_claim(subject);
    let mut causes: Vec<String> = constraints
        .apart
        .iter()
        .map(|key| format!("its anti-affinity on {key}"))
        .collect();
    let ports = &pod.placement.host_ports;
    if !ports.is_empty() {
        let numbers = ports.iter().map(|port| port.number.to_string());
        causes.push(format!("host port {}", listed(numbers)));
    }
    if attached.is_none() && constraints.fit_on_first_nodes(must_stay + 1) {
        return None;
    }
    let needs_own_node = !causes.is_empty();
    if let Some(claim) = attached.filter(|_| needs_own_node) {
        let causes = listed(causes);
        let text = format!(
            "the ReadWriteOnce claim {claim} ties a new pod to a node that {causes} rules out"
        );
        return Some(Cause::new(true, text));
    }
    let is_pinned =
        !pod.placement.node_name.is_empty() || pod.placement.node_selector.get(HOSTNAME).is_some();
    let is_constrained = needs_own_node || !constraints.spread.is_empty() || attached.is_some();
    // For room alone, unread nodes are not worth reporting as something unknown.
    if !is_constrained || subject.view.has_nodes() {
        // With no room for even one pod, there are no old pods to be stuck behind.
        let shortfall = constraints.shortfall(must_stay + 1);
        if let Some(shortfall) = shortfall.filter(|shortfall| shortfall.capacity > 0) {
            let spread = constraints.spread.iter();
            causes.extend(spread.map(|rule| format!("its spread over {}", rule.topology_key)));
            let is_certain = shortfall.request.is_none();
            causes.extend(shortfall.request);
            if !causes.is_empty() {
                let (causes, capacity) = (listed(causes), shortfall.capacity);
                let text = format!("with {causes} the nodes have room for only {capacity}");
                return Some(Cause::new(is_certain, text));
            }
        }
    } else if needs_own_node {
        // The replicas are taken to fit, so an old pod that may go makes room.
        let is_at_risk = is_pinned || must_stay == subject.replicas();
        let text = format!("with {} a new pod needs a spare node", listed(causes));
        return is_at_risk.then(|| Cause::new(is_pinned, text));
    }
    let claim = attached?;
    let stays_on_one_node = constraints.together.iter().any(|key| *key == HOSTNAME)
        || is_pinned
        || (subject.view.has_nodes() && !constraints.has_choice_of_nodes());
    if stays_on_one_node {
        return None;
    }
    let text = format!("a new pod on another node cannot attach the ReadWriteOnce claim {claim}");
    Some(Cause::new(false, text))
}

fn single_pod_claim<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let workload = subject.workload;
    workload.pod.claims.iter().find(|name| {
        let claim = subject
            .view
            .read(Source::Claims)
            .and_then(|inventory| inventory.claim(&workload.meta.namespace, name));
        claim.is_some_and(|claim| claim.is_single_pod)
    })
}

fn single_node_claim<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let workload = subject.workload;
    workload.pod.claims.iter().find(|name| {
        let inventory = subject
            .view
            .read_or_last_seen([Source::Claims, Source::Volumes]);
        Mount::of(&workload.meta.namespace, name, inventory).is_single_node
    })
}

/// A DaemonSet's surge pod has to run beside the old one, on the same node.
fn daemon_deadlock(subject: &Subject) -> Option<Violation> {
    let pod = &subject.workload.pod;
    if !subject.surges() || subject.pods() == Some(0) {
        return None;
    }
    let has_nodes = subject.view.has_nodes();
    let is_a_label = |key: &str| {
        let mut nodes = subject.view.nodes();
        !has_nodes || nodes.any(|node| node.runs_daemon(pod) && node.labels.get(key).is_some())
    };
    let cause = if let Some(port) = pod.placement.host_ports.first() {
        format!("host port {}", port.number)
    } else if let Some(key) = Constraints::of(subject)
        .apart
        .into_iter()
        .find(|key| is_a_label(key))
    {
        format!("its anti-affinity on {key}")
    } else {
        format!("the ReadWriteOncePod claim {}", single_pod_claim(subject)?)
    };
    Some(Violation::new(
        "spec.updateStrategy.rollingUpdate.maxSurge",
        format!(
            "a rollout will never finish: maxSurge keeps each old pod until its successor is Ready, and {cause} keeps the two off one node"
        ),
        advice::no_daemon_surge(subject),
    ))
}

fn daemon_over_quota(subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    // Where the nodes are not known, there is one at least.
    let pods = subject.pods().unwrap_or(workload.status.pods.max(1));
    let (surge, unavailable) = workload.rolling_limits(pods)?;
    let (field, must_stay) = match surge {
        0 => ("maxUnavailable", pods - unavailable),
        _ => ("maxSurge", pods),
    };
    if must_stay < 1 {
        return None;
    }
    let quota = analysis::quota_against_surge(subject, must_stay)?;
    Some(Violation::new(
        format!("spec.updateStrategy.rollingUpdate.{field}"),
        format!(
            "a rollout will never finish: {field} keeps {} running, and {}",
            counted(must_stay, "old pod"),
            quota.cause
        ),
        quota.help,
    ))
}
