//! The state of an upgrade for programs.

use super::remedies::Offer;
use super::sentences;
use crate::policy::upgrader::AtLimit;
use crate::progress::{Beginning, Forecast, Hold, NodeProgress, Outage, Progress};
use crate::report::command::Kubectl;
use crate::report::printable;
use crate::simulation::WorkloadName;
use jiff::Timestamp;
use serde_json::{Value, json};

pub fn json(progress: &Progress, kubectl: &Kubectl) -> Value {
    let nodes = progress.nodes.iter();
    let gaps = progress.gaps.iter().map(|gap| {
        let mut json = time_without_pod(&gap.workload, &gap.began);
        json["seconds"] = gap.lasted.as_seconds().into();
        json
    });
    let unread = progress.unread.iter();
    let unread = unread.map(|(feed, why)| format!("{} cannot be read: {why}", feed.plural()));
    json!({
        "time": in_seconds(progress.now),
        "nodes": nodes.map(|one| node(one, progress.now, kubectl)).collect::<Value>(),
        "down": progress.down.iter().map(outage).collect::<Value>(),
        "gaps": gaps.collect::<Value>(),
        "rehearsal": progress.forecast.as_deref().map(forecast),
        "unknown": unread.chain(progress.stale.as_deref().map(sentences::stale)).collect::<Value>(),
    })
}

fn in_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// `jq -r` puts a text on a terminal as it is.
fn sentence(chain: &[String]) -> String {
    printable(&chain.join("; ")).into_owned()
}

fn add_offers(json: &mut Value, offers: &[Offer]) {
    json["commands"] = offers.iter().map(|one| one.command.to_string()).collect();
    json["costs"] = offers.iter().map(|one| printable(&one.cost)).collect();
}

fn node(node: &NodeProgress, now: Timestamp, kubectl: &Kubectl) -> Value {
    let mut json = json!({
        "name": node.name,
        "state": node.state,
        "podsLeft": node.pods_left,
        "holds": node.holds.iter().map(|one| hold(one, kubectl)).collect::<Value>(),
    });
    if let Some(deadline) = &node.deadline {
        json["deadline"] = json!({
            "time": in_seconds(deadline.at),
            "secondsLeft": deadline.at.duration_since(now).as_secs().max(0),
            "upgrader": deadline.upgrader,
            "forces": deadline.then == AtLimit::Force,
        });
    }
    if let Some(remark) = &node.remark {
        json["note"] = sentences::remark(remark).into();
        add_offers(&mut json, &sentences::idle_offers(node, kubectl));
    }
    json
}

fn hold(hold: &Hold, kubectl: &Kubectl) -> Value {
    let mut json = json!({
        "pod": sentences::path(&hold.subject),
        "kind": hold.subject.kind,
        "cause": sentence(&hold.cause.chain()),
        "clears": hold.outlook.clears(),
        "clearsAt": hold.outlook.time().map(in_seconds),
        "help": hold.cause.help().as_deref().map(printable),
    });
    add_offers(&mut json, &kubectl.offers(&hold.remedies));
    json
}

fn time_without_pod(workload: &WorkloadName, began: &Beginning) -> Value {
    json!({
        "kind": workload.kind,
        "namespace": workload.namespace,
        "name": workload.name,
        "since": began.is_dated.then(|| in_seconds(began.at)),
        "node": began.node,
        "beforeUpgrade": began.is_before_upgrade,
    })
}

fn outage(outage: &Outage) -> Value {
    let mut json = time_without_pod(&outage.workload, &outage.began);
    if let Some(lack) = &outage.lack {
        json["cause"] = sentence(&lack.chain()).into();
        json["clears"] = lack.outlook.clears().into();
    }
    json
}

fn forecast(forecast: &Forecast) -> Value {
    json!({
        "time": in_seconds(forecast.made),
        "nodes": forecast.nodes,
        "remaining": forecast.remaining,
        "outcome": forecast.outcome,
        "workloads": forecast.workloads,
        "unknown": forecast.unknown,
    })
}
