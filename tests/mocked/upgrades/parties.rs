//! Webhooks, operators and the upgrader itself.

use super::*;

fn with_webhook(cordoned_for: i64) -> Saved {
    draining(&["n1", "n2"])
        .patch("n1", cordoned(cordoned_for))
        .run(app("guard"), &["n3"])
        .with(service("guard"))
        .with(
            pod_webhook("guard", json!({"rules": [eviction_rule()]}))
                .metadata(json!({"name": "guards"})),
        )
}

fn of_pool(saved: Saved, label: &str) -> Saved {
    let label = json!({"metadata": {"labels": {label: "pool"}}});
    let nodes = ["n1", "n2", "n3"].into_iter();
    nodes.fold(saved, |saved, node| saved.patch(node, label.clone()))
}

fn kubelet(version: &str) -> Value {
    json!({"status": {"nodeInfo": {"kubeletVersion": version}}})
}

/// A cluster of one of the operators' cases, with its first node cordoned.
fn operators_case(name: &str) -> Saved {
    let text = std::fs::read_to_string(format!("tests/cases/owners/{name}.yaml")).unwrap();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    Saved(objects.into_iter().map(Object).collect()).patch("node-1", cordoned(10))
}

#[test]
fn a_webhook_that_is_down_is_traced_to_its_pod() {
    let down = with_webhook(1).patch("guard-r1-0", waiting("ImagePullBackOff", ""));
    let hold =
        only_hold(&down).stays_for(&["webhook guard.example.com fails closed", "cannot be pulled"]);
    assert_eq!(hold.verbs(), ["delete", "patch"]);
    assert_has(
        &hold.commands[1],
        &["validatingwebhookconfiguration/guards"],
    );

    let owner = object("example.com/v1", "Widget", "owner");
    let kept = down.patch("guards", Object(json!({})).owned_by(&owner.0).0);
    assert_eq!(only_hold(&kept).verbs(), ["delete"]);
    only_hold(&with_webhook(1).patch("guard-r1-0", running_for(1)))
        .clears_after(&["still starting"]);
}

#[test]
fn a_webhook_is_opened_unless_a_program_would_close_it_again() {
    let down = with_webhook(1).patch("guard-r1-0", waiting("ImagePullBackOff", ""));
    let hold_under = |manager: &str| {
        let label = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": manager}}});
        only_hold(&down.clone().patch("guards", label))
    };
    assert_eq!(hold_under("Helm").verbs(), ["delete", "patch"]);
    assert_eq!(hold_under("kustomize").verbs(), ["delete", "patch"]);
    assert_eq!(hold_under("guard-operator").verbs(), ["delete"]);
}

#[test]
fn a_webhook_that_runs_is_suspected_only_once_the_pod_has_stayed() {
    assert!(holds(&with_webhook(0)).is_empty());
    only_hold(&with_webhook(60)).stays_for(&["guard.example.com", "probably refuses"]);
}

#[test]
fn an_operator_holds_in_the_words_of_its_description() {
    let hold = only_hold(&operators_case("cloudnative-pg/one-instance"))
        .stays_for(&["its only instance has no replica to hand over to"]);
    assert_eq!(hold.verbs(), ["delete"]);
    assert_has(&hold.costs[0], &["overrules the operator"]);
    assert_has(&hold.help.unwrap(), &["Set spec.instances to 2"]);
}

#[test]
fn an_operator_that_will_switch_over_is_waited_for() {
    only_hold(&operators_case("cloudnative-pg/healthy"))
        .clears_after(&["waits for the operator of Cluster"]);
}

#[test]
fn karpenter_passes_over_an_outdated_node_with_an_annotated_pod() {
    let annotated = Saved::with_nodes(3).run(app("web"), &["n1"]).patch(
        "web-r1-0",
        json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}),
    );
    let saved = of_pool(annotated, "karpenter.sh/nodepool").patch("n1", kubelet("v1.33.4"));
    assert!(holds(&saved).is_empty());

    let outdated = saved.patch("n2", kubelet("v1.34.1-eks-1"));
    assert_eq!(state_of(&outdated, &[])["nodes"][1]["state"], "done");
    let hold = only_hold(&outdated).stays_for(&["Karpenter does not disturb"]);
    assert_eq!(
        hold.commands[0],
        "kubectl annotate pod/web-r1-0 -n team karpenter.sh/do-not-disrupt-"
    );
}

#[test]
fn a_node_that_a_taint_closes_is_drained_within_its_upgraders_limit() {
    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule", "timeAdded": "2020-01-01T00:00:00Z"});
    let saved = Saved::with_nodes(2).run(app("web"), &["n1"]);
    let node = &state_of(
        &saved.patch("n1", json!({"spec": {"taints": [taint]}})),
        &[],
    )["nodes"][0];
    assert_eq!(node["state"], "draining");
    assert_eq!(
        node["deadline"],
        json!({"time": "2020-01-01T00:02:00Z", "secondsLeft": 0, "upgrader": "cluster-autoscaler", "forces": false})
    );
}

#[test]
fn eks_cordons_every_node_and_drains_only_the_one_that_loses_pods() {
    let saved = of_pool(draining(&["n1", "n2"]), "eks.amazonaws.com/nodegroup")
        .patch("n2", cordoned(10))
        .patch("web-r1-0", terminating(1, 30));
    let state = state_of(&saved, &[]);
    assert_eq!(state["nodes"][0]["state"], "draining");
    assert_eq!(state["nodes"][0]["deadline"]["upgrader"], "EKS");
    assert_eq!(state["nodes"][1]["state"], "waiting");
}

#[test]
fn a_pod_that_comes_back_to_the_node_holds_an_upgrader_that_wants_it_empty() {
    let saved = Saved::with_nodes(3)
        .run(
            app("agent").pod(json!({"tolerations": [{"operator": "Exists"}]})),
            &["n1"],
        )
        .patch(
            "agent-r1-0",
            json!({"metadata": {"creationTimestamp": ago(1)}}),
        )
        .patch("n1", cordoned(60));
    assert!(holds(&saved).is_empty());
    let hold = only_hold(&of_pool(saved, "eks.amazonaws.com/nodegroup"))
        .stays_for(&["tolerates the cordon"]);
    assert_eq!(hold.verbs(), ["patch", "scale"]);
}

#[test]
fn one_command_frees_all_the_pods_that_a_webhook_holds() {
    let down = with_webhook(1)
        .run(app("other"), &["n1"])
        .patch("guard-r1-0", waiting("ImagePullBackOff", ""));
    let holds = holds(&down);
    assert_eq!(holds[0].verbs(), ["patch"]);
    assert_eq!(holds[0].commands, holds[1].commands);
}

#[test]
fn a_drain_that_has_stopped_is_resumed_past_a_bare_pod() {
    let bare = object("v1", "Pod", "debug").spec(json!({"nodeName": "n1"}));
    let node = &state_of(&draining(&["n1"]).with(bare).patch("n1", cordoned(60)), &[])["nodes"][0];
    assert_has(
        node["note"].as_str().unwrap(),
        &["its drain may have stopped"],
    );
    assert_eq!(
        node["commands"][0],
        "kubectl drain node/n1 --ignore-daemonsets --delete-emptydir-data --force"
    );
    assert_has(
        node["costs"][0].as_str().unwrap(),
        &["No controller makes debug again"],
    );
}
