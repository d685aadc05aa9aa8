//! Runs the examples that `keelhold explain` shows: the bad one has the rule's finding, and the good one has not.

use super::*;
use crate::yaml;
use keelhold::internals::rules::{Check, RuleId};

pub(super) fn documents(text: &str) -> Vec<Object> {
    yaml::split_documents(text)
        .into_iter()
        .filter_map(|range| yaml::parse_document(text, range).unwrap())
        .map(|document| Object(document.root.to_value()))
        .collect()
}

fn with_changes(mut objects: Vec<Object>, changes: Vec<Object>) -> Vec<Object> {
    for change in changes {
        let kind = &change.0["kind"];
        let is_target = |object: &&mut Object| {
            kind.is_null() || (object.0["kind"] == *kind && object.name() == change.name())
        };
        match objects.iter_mut().find(is_target) {
            Some(object) => json_patch::merge(&mut object.0, &change.0),
            None => objects.push(change),
        }
    }
    objects
}

fn has_finding(rule: RuleId, objects: &[Object]) -> bool {
    let (gates, objects): (Vec<_>, Vec<_>) = objects
        .iter()
        .cloned()
        .partition(|object| object.0["kind"] == "Gate");
    let mut world = match gates.first() {
        Some(gate) => World::new().policy("Gate", gate.0["spec"].clone()),
        None => World::new().policy("Policy", json!({"rules": {rule.name(): "warn"}})),
    };
    let first = &objects[0];
    match rule.rule().check {
        _ if rule == RuleId::HastyDrain => return evictions::is_second_eviction_paced(&objects),
        Check::Eviction => return evictions::is_first_eviction_held(first),
        Check::EndedPod => return leases::is_freed_after_first_pod(first, &objects[1]),
        _ => {}
    }
    world.put(&objects);
    let findings = match rule.rule().check {
        Check::Deletion(_) => world.delete(first).findings,
        Check::Gate => world.update(first, &first.clone().image(NEXT_APP)).findings,
        _ => world.findings(),
    };
    findings.iter().any(|finding| finding.rule == rule)
}

#[test]
fn every_rule_finds_its_bad_example_and_passes_its_good_one() {
    let mut faults = Vec::new();
    for rule in RuleId::ALL {
        let example = &rule.rule().example;
        let bad = documents(&example.bad());
        if !has_finding(*rule, &bad) {
            faults.push(format!("{rule} misses its bad example"));
        }
        if has_finding(*rule, &with_changes(bad, documents(example.good))) {
            faults.push(format!("{rule} finds its good example"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
