use super::subject::SecondPod;
use super::{Check, Rule, Settings, Subject, Violation};
use crate::model::{Amount, Kind, Strategy, counted};

pub static RULE: Rule = Rule {
    name: "rollout-outage",
    summary: "An update takes every pod down at once.",
    documentation: "\
The strategy's name does not decide this; the numbers do. Recreate with several replicas, a `maxUnavailable` that rounds
to all of them, and a StatefulSet or DaemonSet with a single pod each leave nothing running during an update.

Keep `maxUnavailable` below the number of pods, or let a surge pod start first. A Deployment with Recreate and one
replica is reported as `single-replica-recreate` instead.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let is_other_rules =
        || workload.kind == Kind::Deployment && workload.strategy == Strategy::Recreate && subject.replicas() == 1;
    outage(subject).filter(|_| !is_other_rules()).into_iter().collect()
}

pub fn outage(subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    let strategy = workload.kind.strategy_path();
    let max_unavailable = match workload.strategy {
        Strategy::OnDelete => return None,
        Strategy::Recreate => {
            let replicas = Some(subject.replicas()).filter(|replicas| *replicas > 0)?;
            let message = format!("strategy Recreate ends all of its {} before it starts a new one", counted(replicas, "pod"));
            let help = format!(
                "It already runs several pods at once, so set {strategy}.type to RollingUpdate, unless two versions must not meet"
            );
            let help = match subject.second_pod() {
                harmful @ SecondPod::Harmful(_) => harmful.advise(""),
                _ => help,
            };
            return Some(Violation::new(format!("{strategy}.type"), message, help).offering_exemption());
        }
        Strategy::Rolling { max_unavailable, .. } => max_unavailable,
    };
    let path = format!("{strategy}.rollingUpdate.maxUnavailable");
    let lower = "Lower maxUnavailable so that some pods stay, unless two versions must not meet";
    if workload.kind == Kind::DaemonSet && subject.surges() || workload.partition() > 0 {
        return None;
    }
    let Some(pods) = subject.pods() else {
        let takes_all = matches!(max_unavailable, Amount::Percent(100..));
        return takes_all
            .then(|| Violation::new(path, "maxUnavailable 100% ends the pod on every node at once", lower).offering_exemption());
    };
    let takes_all = |pods: &i64| *pods > 0 && workload.rolling_limits(*pods).is_some_and(|(_, unavailable)| unavailable >= *pods);
    let fewest = subject.autoscaler().filter(|_| pods > 0).map(|scaler| scaler.min_replicas.max(1));
    let affected = [Some(pods), fewest].into_iter().flatten().find(takes_all)?;
    let when = if affected == pods { "" } else { "at its autoscaler's minimum, " };
    if affected > 1 {
        return Some(Violation::new(
            path,
            format!("{when}maxUnavailable {max_unavailable} lets an update end all {affected} pods at once"),
            lower,
        ));
    }
    let (path, message, help) = match (workload.kind, subject.second_pod()) {
        (Kind::Deployment, second_pod) => {
            let change = format!("set maxUnavailable to 0 and maxSurge to 1{}", subject.surge_condition());
            (
                path,
                format!("{when}maxUnavailable {max_unavailable} lets an update end its only pod before the new one is Ready"),
                second_pod.advise(&change),
            )
        }
        (Kind::StatefulSet, second_pod) => {
            let help = if matches!(second_pod, SecondPod::OnlyBriefly) {
                "It must keep to one replica".into()
            } else {
                second_pod.advise("run two replicas")
            };
            ("spec.replicas".into(), format!("{when}an update ends its only pod before it starts the new one"), help)
        }
        (Kind::DaemonSet, _) => (
            path,
            "it runs on one node, and an update ends that pod before it starts the new one".into(),
            "Run it on a second node, or plan for the gap".into(),
        ),
    };
    Some(Violation::new(path, message, help).offering_exemption())
}
