//! What `rollout-deadlock` learns from the placement model.

use super::keelhold;
use crate::objects::*;
use serde_json::json;

fn deadlock(manifests: &str) -> Option<String> {
    let report = keelhold("check --all -o json -", manifests).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["rule"] == "rollout-deadlock")?;
    Some(format!(
        "{}. {}",
        finding["message"].as_str()?,
        finding["help"].as_str()?
    ))
}

fn requesting(cpu: &str) -> Object {
    deployment("web")
        .replicas(2)
        .container(json!({"resources": {"limits": {"cpu": cpu}}}))
}

#[test]
fn a_gt_toleration_compares_numbers() {
    let case = include_str!("cases/toleration-gt.yaml");
    assert_eq!(deadlock(case), None);
    assert!(deadlock(&case.replace("'900'", "'1000'")).is_some());
    assert!(deadlock(&case.replace("operator: Gt", "operator: Lt")).is_some());
}

#[test]
fn a_revision_key_that_the_pods_lack_is_ignored() {
    let case = include_str!("cases/wrong-revision-key.yaml");
    assert!(deadlock(case).unwrap().contains("will never finish"));
    assert_eq!(
        deadlock(&case.replace("- controller-revision-hash", "- pod-template-hash")),
        None
    );
}

#[test]
fn a_quota_needs_room_for_the_surge() {
    let quota = object("v1", "ResourceQuota", "team").spec(json!({"hard": {"requests.cpu": "1"}}));
    let with = |cpu| deadlock(&list(&[quota.clone(), requesting(cpu)]).to_string());
    assert_eq!(with("333m"), None);
    insta::assert_snapshot!(with("0.5").unwrap(), @"a rollout will never finish: maxUnavailable 25% keeps 2 old pods running, and ResourceQuota team has 1 of its 1 requests.cpu in use, and a new pod needs 500m. Raise requests.cpu in ResourceQuota team to 1500m");
}

#[test]
fn the_nodes_need_room_for_the_surge() {
    let node =
        |name| object("v1", "Node", name).with(json!({"status": {"allocatable": {"cpu": "2"}}}));
    let with = |cpu| deadlock(&list(&[node("a"), node("b"), requesting(cpu)]).to_string());
    assert_eq!(with("1"), None);
    insta::assert_snapshot!(with("1001m").unwrap(), @"a rollout may never finish: maxUnavailable 25% keeps 2 old pods running, and with its request for 1001m of cpu the nodes have room for only 2. Set maxUnavailable: 1, so that an old pod makes room first");
}

#[test]
fn workloads_that_differ_in_one_constraint_get_their_own_answers() {
    let node = |name: &str| {
        object("v1", "Node", name)
            .label("kubernetes.io/hostname", name)
            .with(json!({"status": {"allocatable": {"cpu": "2"}}}))
    };
    let pair = |name: &str| deployment(name).replicas(2);
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let others = json!({"labelSelector": {"matchLabels": {"app": "other"}}});
    let workloads = [
        pair("plain"),
        pair("apart").anti_affinity(json!({})),
        pair("by-revision").anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]})),
        pair("from-others").anti_affinity(others),
        pair("alone").replicas(1).anti_affinity(json!({})),
        pair("on-a-port").container(port),
        pair("large").container(json!({"resources": {"limits": {"cpu": "2"}}})),
    ];
    let manifests = list(&[&[node("a"), node("b")][..], &workloads].concat());
    let report = keelhold("check --all -o json -", manifests.to_string()).json();
    let findings = report["findings"].as_array().unwrap().iter();
    let deadlocked: Vec<_> = findings
        .filter(|finding| finding["rule"] == "rollout-deadlock")
        .map(|finding| &finding["name"])
        .collect();
    assert_eq!(deadlocked, ["apart", "on-a-port", "large"]);
}
