//! The borders of the rules that read specs: a shape that each finds, and the nearest one that it does not.

mod down;
mod flags;
mod roles;
mod webhooks;

use super::*;
use keelhold::internals::rules::RuleId;

fn autoscaler(min: u32, max: u32) -> Object {
    object("autoscaling/v2", "HorizontalPodAutoscaler", "a")
        .spec(json!({"scaleTargetRef": {"kind": "Deployment", "name": "a"}, "minReplicas": min, "maxReplicas": max}))
}

#[test]
fn each_rule_tells_a_bad_shape_from_its_nearest_good_one() {
    let (a, pair, set) = (
        || deployment("a"),
        || deployment("a").replicas(2),
        || workload("StatefulSet", "a"),
    );
    let pdb = |name, spec| budget(name, "a", spec);
    let elects = |account| {
        a().image(PROVISIONER)
            .args(&["--leader-election"])
            .pod(json!({"serviceAccountName": account}))
    };
    let host_network = || {
        a().pod(json!({"hostNetwork": true}))
            .container(json!({"ports": [{"containerPort": 80}]}))
    };
    let surging_daemon = || workload("DaemonSet", "a").rolling(1, 0);
    let pod_quota = |pods: u32| {
        object("v1", "ResourceQuota", "q").spec(json!({"hard": {"pods": pods.to_string()}}))
    };
    let cases = [
        (
            RuleId::SingleReplicaRecreate,
            vec![a().recreate()],
            vec![a().recreate(), autoscaler(2, 4)],
        ),
        (
            RuleId::MissingLeaderElection,
            vec![a().electable().recreate(), autoscaler(1, 2)],
            vec![a().electable().recreate()],
        ),
        (
            RuleId::MissingDisruptionBudget,
            vec![a(), autoscaler(2, 4)],
            vec![pair(), pdb("p", json!({"minAvailable": 1}))],
        ),
        (
            RuleId::RolloutOutage,
            vec![pair().rolling(0, 1), autoscaler(1, 4)],
            vec![pair().rolling(0, "99%")],
        ),
        (RuleId::RolloutOutage, vec![set()], vec![set().on_delete()]),
        (
            RuleId::RolloutDeadlock,
            [nodes(2), vec![surging_daemon(), pod_quota(2)]].concat(),
            [nodes(2), vec![surging_daemon(), pod_quota(3)]].concat(),
        ),
        (
            RuleId::RolloutDeadlock,
            vec![a().replicas(600).rolling(1, 0), pod_quota(600)],
            vec![a().replicas(600).rolling(1, 0), pod_quota(601)],
        ),
        (
            RuleId::RolloutDeadlock,
            [nodes(1), vec![host_network()]].concat(),
            [nodes(2), vec![host_network()]].concat(),
        ),
        (
            RuleId::RolloutDeadlock,
            vec![pair().anti_affinity(json!({}))],
            vec![pair().anti_affinity(json!({})).rolling(1, 1)],
        ),
        (
            RuleId::UnsafeOverlap,
            vec![a().image(TRIDENT)],
            vec![a().image(TRIDENT).recreate()],
        ),
        (
            RuleId::UnsafeOverlap,
            vec![pair().image("bitnami/sealed-secrets-controller:0.36.6")],
            vec![a().image("bitnami/sealed-secrets-controller:0.36.6")],
        ),
        (
            RuleId::MissingLeaseAccess,
            vec![elects("other")],
            vec![elects("default")],
        ),
        (
            RuleId::BlockingDisruptionBudget,
            vec![
                pair(),
                autoscaler(1, 4),
                pdb("p", json!({"minAvailable": 1})),
            ],
            vec![pair(), pdb("p", json!({"minAvailable": 1}))],
        ),
        (
            RuleId::OverlappingDisruptionBudgets,
            vec![pair(), pdb("p", json!({})), pdb("q", json!({}))],
            vec![
                pair(),
                pdb("p", json!({})),
                pdb("q", json!({})).label("app.kubernetes.io/managed-by", "keelhold"),
            ],
        ),
        (
            RuleId::SlowRollout,
            vec![set().replicas(3).ready_after(201)],
            vec![set().replicas(3).ready_after(200)],
        ),
        (RuleId::SingleReplica, vec![a()], vec![a().replicas(0)]),
        (
            RuleId::MissingReadinessProbe,
            vec![a().container(json!({"readinessProbe": null}))],
            vec![a()],
        ),
        (
            RuleId::ReplicasNotSpread,
            vec![pair().spread(json!({"labelSelector": {"matchLabels": {"app": "b"}}}))],
            vec![pair().spread(json!({}))],
        ),
    ];
    for (rule, bad, good) in &cases {
        assert!(
            World::with(bad)
                .finding(rule.name())
                .is_some_and(|finding| !finding.help.is_empty()),
            "{rule} misses {bad:#?}"
        );
        assert!(
            World::with(good).finding(rule.name()).is_none(),
            "{rule} finds {good:#?}"
        );
    }
}

#[test]
fn every_rule_is_documented_and_named_as_policies_name_it() {
    for id in RuleId::ALL {
        assert_eq!(json!(id), id.name());
        assert!(
            id.rule().summary.ends_with('.') && id.rule().documentation.contains("\n\n"),
            "{id}"
        );
    }
}

#[test]
fn a_deadlock_is_certain_only_when_nodes_are_known() {
    let crowded = deployment("a").replicas(2).anti_affinity(json!({}));
    let message = |nodes: Vec<Object>| {
        World::with(&[nodes, vec![crowded.clone()]].concat())
            .finding("rollout-deadlock")
            .map(|finding| finding.message)
    };
    assert_has(&message(Vec::new()).unwrap(), "may never finish");
    assert_has(&message(nodes(2)).unwrap(), "will never finish");
    assert_eq!(message(nodes(3)), None);
    let mut cordoned = nodes(3);
    cordoned[0] = cordoned[0].clone().spec(json!({"unschedulable": true}));
    assert_has(&message(cordoned).unwrap(), "room for only 2");
}
