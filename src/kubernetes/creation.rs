//! What the API server does to a pod before the scheduler sees it: LimitRanges and quotas.

use crate::model::{
    Demand, Limit, LimitRange, PodTemplate, Quantity, Quota, QuotaScope, Requirements, Resources,
};

/// Why a pod cannot be created or placed, and the smallest change that would let it be.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub cause: String,
    pub help: String,
}

/// The demand with its gaps filled: a request from the container's own limit, then from LimitRanges.
pub fn with_defaults(demand: &Demand, ranges: &[&LimitRange]) -> Demand {
    let mut demand = demand.clone();
    for container in &mut demand.containers {
        let Requirements { requests, limits } = &mut container.resources;
        requests.fill_from(limits);
        for limit in ranges.iter().flat_map(|range| &range.limits) {
            if limit.r#type == "Container" {
                limits.fill_from(&limit.default);
                requests.fill_from(&limit.default_request);
            }
        }
    }
    demand
}

/// Why the LimitRanges refuse a pod whose defaults are filled in.
pub fn limit_range_refusal(demand: &Demand, ranges: &[&LimitRange]) -> Option<Obstacle> {
    ranges.iter().find_map(|LimitRange { name, limits, .. }| {
        let fault = limits.iter().find_map(|limit| breach(demand, limit))?;
        Some(Obstacle {
            cause: format!("LimitRange {name} refuses its pods: {fault}"),
            help: format!("Bring its resources within LimitRange {name}, or widen that"),
        })
    })
}

/// What in a pod is out of a limit's bounds, and how.
fn breach(demand: &Demand, limit: &Limit) -> Option<String> {
    match limit.r#type.as_str() {
        "Pod" => {
            let total = Requirements {
                requests: demand.requests(),
                limits: demand.limits(),
            };
            Some(format!("the pod {}", out_of_bounds(&total, limit)?))
        }
        "Container" => demand.containers.iter().find_map(|container| {
            let fault = out_of_bounds(&container.resources, limit)?;
            Some(format!("container {} {fault}", container.name))
        }),
        _ => None,
    }
}

fn out_of_bounds(
    Requirements { requests, limits }: &Requirements,
    limit: &Limit,
) -> Option<String> {
    for (resource, min) in limit.min.iter() {
        let request = requests.amount(resource);
        if request < min {
            let (request, min) = (request.text(resource), min.text(resource));
            return Some(format!(
                "requests {request} of {resource}, and the least is {min}"
            ));
        }
    }
    for (resource, max) in limit.max.iter() {
        let Some(stated) = limits.get(resource) else {
            return Some(format!("has no limit on {resource}"));
        };
        let largest = stated.max(requests.amount(resource));
        if largest > max {
            let (largest, max) = (largest.text(resource), max.text(resource));
            return Some(format!(
                "asks for {largest} of {resource}, and the most is {max}"
            ));
        }
    }
    for (resource, ratio) in limit.max_limit_request_ratio.iter() {
        let (request, stated) = (requests.amount(resource), limits.amount(resource));
        let allowed = i128::from(request.0) * i128::from(ratio.0);
        if stated.0 == 0 || i128::from(stated.0) * 1000 > allowed {
            return Some(format!(
                "needs a limit on {resource} of at most {} times its request",
                ratio.0 as f64 / 1000.0
            ));
        }
    }
    let (resource, default) = limit
        .default
        .iter()
        .find(|(resource, _)| requests.amount(resource) > limits.amount(resource))?;
    Some(format!(
        "requests {} of {resource}, which is over the default limit of {}",
        requests.amount(resource).text(resource),
        default.text(resource)
    ))
}

/// What one pod adds to a quota's use. `None` if it is outside the quota's scopes.
pub fn quota_charge(quota: &Quota, pod: &PodTemplate, demand: &Demand) -> Option<Resources> {
    if !quota
        .scopes
        .iter()
        .all(|scope| is_in_scope(scope, pod, demand))
    {
        return None;
    }
    let (requests, limits) = (demand.requests(), demand.limits());
    let mut charge = Resources::default();
    for (name, _) in quota.hard.iter() {
        let quantity = match name.split_once('.') {
            _ if matches!(name, "pods" | "count/pods") => Quantity::ONE,
            Some(("limits", resource)) => limits.amount(resource),
            Some(("requests", resource)) => requests.amount(resource),
            _ => requests.amount(name),
        };
        if quantity.0 > 0 {
            charge.set(name, quantity);
        }
    }
    Some(charge)
}

fn is_in_scope(scope: &QuotaScope, pod: &PodTemplate, demand: &Demand) -> bool {
    let placement = &pod.placement;
    match scope.name.as_str() {
        "Terminating" => placement.has_deadline,
        "NotTerminating" => !placement.has_deadline,
        "BestEffort" => demand.is_best_effort(),
        "NotBestEffort" => !demand.is_best_effort(),
        "PriorityClass" => {
            let class = Some(placement.priority_class.as_str()).filter(|class| !class.is_empty());
            match &scope.classes {
                Some(classes) => classes.accepts(class),
                None => class.is_some(),
            }
        }
        "CrossNamespacePodAffinity" => placement
            .affinity
            .iter()
            .chain(&placement.anti_affinity)
            .chain(&placement.preferred_anti_affinity)
            .any(|term| term.namespace_selector.is_some() || !term.namespaces.is_empty()),
        _ => false,
    }
}

/// Why a quota of which `used` is taken refuses a pod that is in its scopes.
pub fn quota_refusal(
    quota: &Quota,
    used: &Resources,
    demand: &Demand,
    charge: &Resources,
) -> Option<Obstacle> {
    quota_refusals(quota, used, demand, charge).next()
}

/// The same, for each of its limits.
pub fn quota_refusals(
    quota: &Quota,
    used: &Resources,
    demand: &Demand,
    charge: &Resources,
) -> impl Iterator<Item = Obstacle> {
    let exceeded = charge
        .iter()
        .filter(|(name, needed)| used.amount(name).plus(*needed) > quota.hard.amount(name));
    let exceeded = exceeded.map(|(resource, needed)| {
        let name = &quota.name;
        let (used, hard) = (used.amount(resource), quota.hard.amount(resource));
        let [enough, used, hard, needed] =
            [used.plus(needed), used, hard, needed].map(|quantity| quantity.text(resource));
        Obstacle {
            cause: format!(
                "ResourceQuota {name} has {used} of its {hard} {resource} in use, and a new pod needs {needed}"
            ),
            help: format!("Raise {resource} in ResourceQuota {name} to {enough}"),
        }
    });
    unstated_value(quota, demand).into_iter().chain(exceeded)
}

/// A quota on CPU or memory makes every container state that value.
fn unstated_value(quota: &Quota, demand: &Demand) -> Option<Obstacle> {
    if demand.pod_level.is_some() {
        return None;
    }
    for (name, _) in quota.hard.iter() {
        let (part, resource) = name.split_once('.').unwrap_or(("requests", name));
        if !matches!(resource, "cpu" | "memory") {
            continue;
        }
        for container in &demand.containers {
            let stated = match part {
                "limits" => &container.resources.limits,
                _ => &container.resources.requests,
            };
            if stated.get(resource).is_none() && !stated.is_incomplete {
                return Some(Obstacle {
                    cause: format!(
                        "ResourceQuota {} counts {name}, which container {} does not state",
                        quota.name, container.name
                    ),
                    help: format!(
                        "Set resources.{part}.{resource} in container {}",
                        container.name
                    ),
                });
            }
        }
    }
    None
}
