use super::blocking_disruption_budget::room_below_replicas;
use super::settings::{self, Otherwise};
use super::unused_disruption_budget::stray_budget;
use super::{Check, Example, Fix, Remedy, Rule, Setting, Settings, Violation, example};
use crate::analysis::Subject;
use crate::model::{Amount, Budget, Duration, Selector, Source, Workload};
use itertools::Itertools;
use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

const MAX_UNAVAILABLE: Setting<MaxUnavailable> = Setting {
    name: "maxUnavailable",
    default: MaxUnavailable(Amount::Count(1)),
    stricter: |a, b| std::cmp::min_by_key(a, b, |limit| limit.0.rounded_up(100)),
    meaning: "The budget's `maxUnavailable`: a count or a percentage, not zero.",
};

const EVICTION_POLICY: Setting<EvictionPolicy> = Setting {
    name: "unhealthyPodEvictionPolicy",
    default: EvictionPolicy::AlwaysAllow,
    stricter: Ord::max,
    meaning: "`IfHealthyBudget` suits quorum stores, but lets crashing pods hold a drain.",
};

pub const BUDGET_EXPIRES_AFTER: Setting<Duration> = Setting {
    name: "expiresAfter",
    default: Duration::minutes(30),
    stricter: Ord::max,
    meaning: "How long the budget may allow no eviction.",
};

const OTHERWISE: Setting<Otherwise> = Setting {
    meaning: "`deny` refuses a CREATE or template change of a workload that cannot be given a budget.",
    ..settings::OTHERWISE
};

pub static RULE: Rule = Rule {
    summary: "A Deployment or StatefulSet has two or more replicas, and no budget covers them.",
    documentation: "\
Without a PodDisruptionBudget, draining nodes can evict every replica at once.

The fix is a budget that a reconciler makes once the workload has been uncovered for 10 s. It is owned by the workload
and labelled `app.kubernetes.io/managed-by: keelhold`. It is withdrawn when replicas fall below two, when another budget
covers the pods, and outside `enforce` mode. If it allows no eviction for `expiresAfter`, it is withdrawn until the
workload is healthy again. None is made where the selector also takes in other pods, where only the leader is Ready, where
the nodes have no room for every replica, or where the operator makes budgets of its own.

Every eviction of a pod with two budgets fails. So none is made, kept or advised where another may come to cover the pods:
one that selects no template, and asks for their labels and for some that they lack, or only for a role such as
`role=primary`.

The action `deny` makes no new budgets, but keeps those that exist.",
    what_to_do: "Add a budget with `maxUnavailable: 1`, or let Keelhold generate it.",
    example: Example {
        bad: &[example::REPLICATED_OPERATOR],
        good: "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: operator}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: operator}}
",
    },
    settings: &[&MAX_UNAVAILABLE, &EVICTION_POLICY, &BUDGET_EXPIRES_AFTER, &OTHERWISE],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let is_uncovered = || {
        let inventory = subject.view.read(Source::Budgets);
        inventory.is_some_and(|inventory| inventory.budgets_over(workload).is_empty())
    };
    if !wants_budget(subject) || !is_uncovered() || is_covered_in_part(subject) {
        return Vec::new();
    }
    let message = format!(
        "no PodDisruptionBudget covers its {} replicas, so drains can evict them all at once",
        subject.replicas()
    );
    let uncovered = |remedy, help: &str| {
        vec![Violation {
            remedy,
            ..Violation::new("spec.replicas", &message, help)
        }]
    };
    let to_come = subject.budgets_to_come();
    // In a cluster, a generated budget goes as soon as the other's selector is mended. One in a file would stay.
    let is_live = subject.view.is_live();
    if (!is_live || !to_come.is_empty())
        && let Some(stray) = stray_budget(subject)
    {
        let name = &stray.meta.name;
        let why = format!("the budget {name} seems to be meant for it, though it selects no pod");
        let help = format!(
            "Mend the selector of {name} to {}",
            workload.selector.to_query()
        );
        // A release's other workloads may be yet to come.
        let remedy = if is_live {
            Remedy::Withheld
        } else {
            Remedy::Unsafe
        };
        return uncovered(remedy(why), &help);
    }
    if let Some(other) = to_come.first() {
        let selector = other.selector.iter().map(Selector::to_query).join("");
        let help = format!(
            "Make sure that none of its pods ever matches {selector}, since a pod with two budgets cannot be evicted"
        );
        return uncovered(Remedy::Withheld(may_cover(other)), &help);
    }
    match budget_obstacle(subject) {
        Some(why) if room_below_replicas(subject).is_some() => uncovered(
            Remedy::Withheld(why),
            "Add nodes that can run it, or lower its replicas. Then add a PodDisruptionBudget with maxUnavailable: 1",
        ),
        Some(why) => uncovered(
            Remedy::Unsafe(why),
            "Cover its pods with one budget that allows an eviction",
        ),
        None => uncovered(
            Remedy::Fix(Fix::CreateBudget),
            "Add a PodDisruptionBudget with maxUnavailable: 1",
        ),
    }
}

/// Whether a budget is there for those of its pods that have some role, or that an operator labels.
fn is_covered_in_part(subject: &Subject) -> bool {
    let is_kept =
        |budget: &Budget| !budget.selects_only_role() && subject.upkeep_of(budget).is_some();
    !subject.role_budgets().is_empty()
        || subject.budgets_to_come().into_iter().any(is_kept)
        || subject.has_covered_pod()
}

fn may_cover(budget: &Budget) -> String {
    format!(
        "the budget {} may come to cover some of its pods",
        budget.meta.name
    )
}

/// With standbys that are never Ready, any budget would pin the leader to its node.
pub fn wants_budget(subject: &Subject) -> bool {
    subject.replicas() >= 2 && subject.ready_only_as_leader().is_none()
}

/// Why a budget over the workload's selector could block a drain or overlap another.
pub fn budget_obstacle(subject: &Subject) -> Option<String> {
    let (workload, view) = (subject.workload, subject.view);
    if workload.selector.is_empty() {
        return Some("it has no selector".into());
    }
    if view.is_live() && view.read(Source::WORKLOADS).is_none() {
        return Some("other workloads could not be read".into());
    }
    if let Some(owner) = workload.meta.operator().filter(|owner| {
        view.read_or_last_seen(Source::Budgets)
            .has_budget_owned_by(&owner.uid)
    }) {
        return Some(format!(
            "the operator of {} {} makes its own budgets",
            owner.kind, owner.name
        ));
    }
    if let Some(other) = subject.budgets_to_come().first() {
        return Some(may_cover(other));
    }
    // A budget that exists stays through a drain, which takes room away only for a while.
    let is_covered = !view.budgets_over(workload).is_empty();
    if !is_covered && let Some(room) = room_below_replicas(subject) {
        return Some(format!(
            "the nodes have room for only {room} of its replicas, so a budget would allow no eviction"
        ));
    }
    let mut selected = view
        .read_or_last_seen(Source::WORKLOADS)
        .workloads_matching(&workload.meta.namespace, &workload.selector);
    selected
        .find(|other| !other.is(workload))
        .map(|other| format!("its selector also takes in the pods of {other}"))
}

pub fn budget_spec(workload: &Workload, settings: &Settings) -> PodDisruptionBudgetSpec {
    let max_unavailable = match settings.get(&MAX_UNAVAILABLE).0 {
        Amount::Count(count) => IntOrString::Int(i32::try_from(count).unwrap_or(i32::MAX)),
        percent @ Amount::Percent(_) => IntOrString::String(percent.to_string()),
    };
    PodDisruptionBudgetSpec {
        max_unavailable: Some(max_unavailable),
        min_available: None,
        selector: Some(workload.selector.to_label_selector()),
        unhealthy_pod_eviction_policy: Some(settings.get(&EVICTION_POLICY).to_string()),
    }
}

/// A count or a percentage of pods that lets a drain go on.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Amount")]
struct MaxUnavailable(Amount);

impl TryFrom<Amount> for MaxUnavailable {
    type Error = &'static str;

    fn try_from(amount: Amount) -> Result<Self, Self::Error> {
        match amount {
            Amount::Count(0) | Amount::Percent(0) => {
                Err("a maxUnavailable of zero would block every drain")
            }
            Amount::Percent(101..) => Err("maxUnavailable cannot be over 100%"),
            _ => Ok(Self(amount)),
        }
    }
}

#[derive(
    Clone, Copy, Deserialize, Serialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord, Display,
)]
enum EvictionPolicy {
    AlwaysAllow,
    IfHealthyBudget,
}
