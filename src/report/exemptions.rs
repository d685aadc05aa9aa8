//! A policy that accepts today's offenders, so that CI fails only on new ones.

use super::Results;
use crate::engine::Verdict;
use crate::yaml;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub fn exemptions(results: &Results, all: bool) -> String {
    let mut offenders: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for finding in results.listed(all).map(|row| &row.finding).filter(|finding| finding.verdict != Verdict::Exempt) {
        let object = &finding.object;
        offenders.entry((&object.namespace, &object.kind, &object.name)).or_default().insert(finding.rule.name());
    }
    let exemptions = offenders.into_iter().map(|((namespace, kind, name), rules)| {
        json!({"match": {"namespaces": [namespace], "kinds": [kind], "names": [name]}, "rules": rules, "reason": "it was there when the baseline was taken"})
    });
    let spec = json!({"exemptions": exemptions.collect::<Value>()});
    yaml::to_yaml(&json!({"apiVersion": "keelhold.dev/v1", "kind": "Policy", "metadata": {"name": "baseline"}, "spec": spec}))
}
