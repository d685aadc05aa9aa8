//! The limits on what Keelhold's account may write, and on who may call Keelhold.

use super::leases::hold;
use super::stage::*;
use crate::harness::*;

const AS_KEELHOLD: &str = "--as system:serviceaccount:keelhold:keelhold";

/// The admin may do it, and Keelhold is refused by its admission policy and not by RBAC.
#[track_caller]
fn assert_refused(ns: &Namespace, command: &str, policy: &str) {
    let command = format!("{command} --dry-run=server");
    ns.kubectl(&command).succeeds();
    let refusal = ns
        .kubectl(&format!("{command} {AS_KEELHOLD}"))
        .exits_with(1);
    assert_has(&refusal.stderr, &[policy, "Keelhold may"]);
}

#[test]
fn keelholds_account_can_change_nothing_on_a_pod_but_its_owner_and_its_hold() {
    let lab = lab();
    let stage = Stage::new(&lab, "pod-powers");
    let (ns, pod) = (&stage.ns, stage.run(deployment("kept")));
    let patch = |patch: Value| format!("patch pod {pod} --type merge -p '{patch}'");
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "a"});
    for command in [
        format!("delete pod {pod}"),
        format!("label pod {pod} a=b"),
        format!("annotate pod {pod} a=b"),
        format!("set image pod/{pod} main={NEXT_APP}"),
        patch(json!({"metadata": {"finalizers": ["example.com/a"]}})),
        patch(json!({"metadata": {"ownerReferences": null}})),
        patch(json!({"metadata": {"ownerReferences": [job]}})),
    ] {
        assert_refused(ns, &command, "keelhold-pods");
    }
    let own = format!("annotate pod {pod} keelhold.dev/detached=a --dry-run=server");
    ns.kubectl(&format!("{own} {AS_KEELHOLD}")).succeeds();
}

#[test]
fn keelholds_account_can_only_free_anothers_lease() {
    let lab = lab();
    let ns = lab.namespace("lease-powers");
    hold(&ns, "lock", "someone");
    let patch = |lease: &str, patch: Value| {
        // kubectl reads the Lease first, which Keelhold may not.
        let url = format!("https://{GATEWAY}:6443/apis/coordination.k8s.io/v1/namespaces/{lease}");
        let curl = lab.curl("merge-patch+json");
        let user = "Impersonate-User: system:serviceaccount:keelhold:keelhold";
        lab.sh(&format!(
            "{curl} -X PATCH -H '{user}' -d '{patch}' '{url}?dryRun=All'"
        ))
        .json()
    };
    let (lock, free) = ("lease-powers/leases/lock", json!({"holderIdentity": ""}));
    for (lease, change) in [
        (lock, json!({"spec": {"holderIdentity": "keelhold"}})),
        (
            lock,
            json!({"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}),
        ),
        (
            lock,
            json!({"spec": free, "metadata": {"labels": {"a": "b"}}}),
        ),
        ("kube-node-lease/leases/node1", json!({"spec": free})),
    ] {
        let refusal = patch(lease, change)["message"].to_string();
        assert_has(&refusal, &["keelhold-leases", "Keelhold may"]);
    }
    assert_eq!(
        patch(lock, json!({"spec": free}))["spec"]["holderIdentity"],
        ""
    );
}

#[test]
fn a_made_up_eviction_detaches_no_pod_and_tells_nothing() {
    let lab = lab();
    let stage = Stage::new(&lab, "made-up");
    let pod = stage.run_lone_pod();
    stage.taint_node_of(&pod);
    let review = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "made-up",
            "kind": {"group": "policy", "version": "v1", "kind": "Eviction"},
            "resource": {"resource": "pods"},
            "subResource": "eviction",
            "operation": "CREATE",
            "namespace": "made-up",
            "name": pod,
            "object": object("policy/v1", "Eviction", &pod).0,
        },
    });
    let address = lab.keelhold_pods()[0]["status"]["podIP"].clone();
    let call = |path: &str| {
        let url = format!("https://{}:8443{path}", address.as_str().unwrap());
        let curl = format!("curl -sSk -d @- {url}");
        lab.pipe(&review.to_string(), &curl).succeeds()
    };
    assert_eq!(call("/validate"), "only the API server may call Keelhold");
    assert_has(&call("/"), &["did not judge"]);
    assert_eq!(controller_of(&stage.ns, &pod), "ReplicaSet");
    stage.ns.evict(&pod).is_denied_by("eviction-gap");
}

#[test]
fn with_a_client_ca_only_the_api_server_is_answered() {
    let lab = Lab::with_nodes("client-ca", 1);
    let pki = lab.folder().join("pki").display().to_string();
    let call = |credentials: &str| {
        let address = lab.keelhold_pods()[0]["status"]["podIP"].clone();
        let url = format!("https://{}:8443/validate", address.as_str().unwrap());
        let review = "-H 'Content-Type: application/json' -d @examples/review.json";
        lab.sh(&format!("curl -sSfk {credentials} {review} {url}"))
    };
    lab.install("--set replicaCount=1");
    assert_has(&call("").stderr, &["403"]);

    lab.install(&format!(
        "--set replicaCount=1,networkPolicy.enabled=true --set-file tls.clientCA={pki}/ca.crt \
         --set 'tls.clientNames={{kube-apiserver-kubelet-client}}'"
    ));
    lab.own_namespace().wait_for_rollout("deployment/keelhold");
    lab.wait_until_judging();
    assert!(lab.own_namespace().exists("networkpolicy/keelhold"));
    // In TLS 1.3 the alert follows the handshake, so curl may fail on its write and never read it.
    let assert_alert = |credentials: &str, alert: &str| {
        wait_until(&format!("curl reads the alert `{alert}`"), || {
            let outcome = call(credentials);
            assert!(!outcome.is_ok(), "{outcome:#?}");
            outcome.stderr.contains(alert)
        });
    };
    assert_alert("", "certificate required");
    let other_name = format!("--cert {}", lab.admin_certificate());
    assert_alert(&other_name, "access denied");
}
