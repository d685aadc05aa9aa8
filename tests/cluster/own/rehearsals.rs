//! Generated shapes are rehearsed, and then really scheduled, drained, applied and upgraded.
//!
//! Many cases share one cluster. `REHEARSAL_ROUNDS` sets how many rounds of them each scenario runs, and
//! `REHEARSAL_SEED` the first round's seed: a number, or `new`.

mod placement;
mod shapes;
mod state;
mod upgrades;
mod workloads;

use crate::harness::*;
use std::ops::Range;
use std::sync::LazyLock;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

fn seeds(usual_rounds: u64) -> Range<u64> {
    static FIRST: LazyLock<u64> = LazyLock::new(|| match std::env::var("REHEARSAL_SEED") {
        Ok(text) if text == "new" => {
            jiff::Timestamp::now().as_millisecond().unsigned_abs() % 1_000_000
        }
        _ => setting("REHEARSAL_SEED").unwrap_or(1),
    });
    println!("REHEARSAL_SEED={}", *FIRST);
    *FIRST..*FIRST + setting("REHEARSAL_ROUNDS").unwrap_or(usual_rounds)
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        (self.0 % bound as u64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_unschedulable(pod: &Value) -> bool {
    items(&pod["status"]["conditions"]).any(|condition| condition["reason"] == "Unschedulable")
        && pod["status"]["nominatedNodeName"].is_null()
}

fn rehearse_apply(ns: &Namespace, objects: &[Object]) -> Value {
    let command = format!("keelhold rehearse apply -n {} -o json -", ns.name);
    ns.lab.pipe(&list(objects).to_string(), &command).json()
}

fn prediction<'a>(report: &'a Value, name: &str) -> Option<&'a Value> {
    items(&report["workloads"]).find(|workload| workload["name"] == name)
}

fn is_better(outcome: &str, than: &str) -> bool {
    let best_first = ["safe", "gap", "stuck", "down"];
    let rank = |outcome: &str| best_first.iter().position(|known| *known == outcome);
    rank(outcome) < rank(than)
}

/// Where the rehearsal says "may", a better outcome agrees with it too.
fn agrees(predicted: &str, may: bool, seen: &str) -> bool {
    predicted == seen || (may && is_better(seen, predicted))
}

fn required_node_labels(expressions: Value) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": expressions}]})
}

/// Deleting whole collections is much faster than deleting their namespace.
fn clear(ns: &Namespace) {
    let collections = [
        "apis/apps/v1/@/deployments",
        "apis/apps/v1/@/statefulsets",
        "apis/apps/v1/@/daemonsets",
        "apis/apps/v1/@/replicasets",
        "apis/policy/v1/@/poddisruptionbudgets",
        "api/v1/@/pods",
    ];
    let paths = collections.map(|path| path.replace('@', &format!("namespaces/{}", ns.name)));
    let script = paths
        .map(|path| format!("kubectl delete --raw /{path}"))
        .join(" && ");
    wait_until("the round's pods are gone", || {
        ns.lab.sh(&script).is_ok() && ns.names("pods").is_empty()
    });
}
