//! Budgets that cannot open, and the ways past them.

use super::*;
use crate::saved::requests;

fn lone_pod_under(terms: Value) -> Saved {
    draining(&["n1"]).with(budget("web-budget", "web", terms))
}

#[test]
fn an_open_budget_holds_nothing() {
    let state = state_of(&with_sibling(json!({})), &[]);
    let states: Vec<&Value> = (0..3).map(|node| &state["nodes"][node]["state"]).collect();
    assert_eq!(states, ["draining", "waiting", "waiting"]);
    assert_eq!(state["nodes"][0]["holds"], json!([]));
}

#[test]
fn one_more_replica_is_the_least_harmful_way_past_min_available() {
    let hold = only_hold(&lone_pod_under(json!({"minAvailable": 1})))
        .stays_for(&["budget web-budget allows no eviction even with every pod Ready"]);
    assert_eq!(hold.pod, "team/web-r1-0");
    assert_eq!(
        hold.commands,
        [
            "kubectl scale deployment/web -n team --replicas 2",
            r#"kubectl patch pdb/web-budget -n team --type=merge -p '{"spec":{"maxUnavailable":1,"minAvailable":null}}'"#,
            "kubectl delete pod/web-r1-0 -n team --wait=false",
        ]
    );
    assert_has(&hold.costs[1], &["down until", "had minAvailable 1"]);
}

#[test]
fn a_replica_is_not_added_where_that_would_not_help_or_would_be_undone() {
    let lone = || lone_pod_under(json!({"minAvailable": 1}));
    let scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "scaler").spec(
        json!({"maxReplicas": 1, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}),
    );
    let owner = object("example.com/v1", "Widget", "owner");
    let full = Saved::with_nodes(2)
        .run(app("web").container(requests("3")), &["n1"])
        .run(app("other").container(requests("3")), &["n2"])
        .with(budget("web-budget", "web", json!({"minAvailable": 1})))
        .patch("n1", cordoned(10));
    for saved in [
        lone_pod_under(json!({"maxUnavailable": 0})),
        lone_pod_under(json!({"minAvailable": "100%"})),
        lone().with(scaler),
        lone().patch("web", app("web").owned_by(&owner.0).0),
        lone().patch(
            "web",
            app("web").annotation("meta.helm.sh/release-name", "web").0,
        ),
        lone().patch("web", app("web").recreate().0),
        lone().patch("n2", cordoned(10)).patch("n3", cordoned(10)),
        full,
    ] {
        assert_eq!(only_hold(&saved).verbs(), ["patch", "delete"]);
    }
}

#[test]
fn a_budget_that_an_operator_keeps_is_not_edited() {
    let owner = object("example.com/v1", "Widget", "shop");
    let kept = budget("web-budget", "web", json!({"minAvailable": 1})).owned_by(&owner.0);
    let hold = only_hold(&draining(&["n1"]).with(kept)).stays_for(&["which Widget shop keeps"]);
    assert_eq!(hold.verbs(), ["delete"]);
}

#[test]
fn a_loosened_budget_lets_all_of_the_nodes_pods_go() {
    let saved = draining(&["n1", "n1", "n2", "n3"])
        .with(budget("web-budget", "web", json!({"maxUnavailable": 1})))
        .patch("web-r1-3", waiting("CrashLoopBackOff", ""));
    let holds = holds(&saved);
    assert_eq!(holds.len(), 2);
    assert_has(&holds[0].commands[0], &[r#""minAvailable":1"#]);
    assert_has(&holds[0].commands[1], &["pod/web-r1-0 pod/web-r1-1"]);
}

#[test]
fn a_broken_pod_that_its_budget_keeps_is_deleted_at_no_cost() {
    let saved = lone_pod_under(json!({"minAvailable": 1}))
        .patch("web-r1-0", waiting("CrashLoopBackOff", ""));
    let hold = only_hold(&saved).stays_for(&["0 healthy, 1 required", "CrashLoopBackOff"]);
    assert_eq!(hold.costs, ["no Ready pod is lost"]);
}

#[test]
fn of_overlapping_budgets_the_strictest_is_kept() {
    let overlapping = |nodes| {
        draining(nodes)
            .with(budget("loose", "web", json!({"minAvailable": 1})))
            .with(budget("strict", "web", json!({"minAvailable": 2})))
    };
    let alone =
        only_hold(&overlapping(&["n1", "n2", "n3"])).stays_for(&["loose and strict overlap"]);
    assert_eq!(
        alone.commands,
        [
            "kubectl delete pod/web-r1-0 -n team --wait=false",
            "kubectl delete pdb/loose -n team"
        ]
    );
    let together = holds(&overlapping(&["n1", "n1", "n3"]));
    assert_eq!(together[0].commands[0], "kubectl delete pdb/loose -n team");
}
