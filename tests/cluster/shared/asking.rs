//! What a real API server answers to a rehearsal's dry runs.

use crate::harness::*;

/// Refuses the pods of `web`, in this scenario's namespace alone.
fn policy() -> [Object; 2] {
    const VERSION: &str = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": "asking"}});
    let validation =
        json!({"expression": "object.metadata.labels.app != 'web'", "message": "web is retired"});
    [
        object(VERSION, "ValidatingAdmissionPolicy", "asking").spec(json!({
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": namespace},
            "validations": [validation],
        })),
        object(VERSION, "ValidatingAdmissionPolicyBinding", "asking")
            .spec(json!({"policyName": "asking", "validationActions": ["Deny"]})),
    ]
}

/// The outcome and the cause of an object of the namespace, or "".
fn verdict(report: &Value, name: &str) -> String {
    let mut workloads = report["workloads"].as_array().unwrap().iter();
    let found = workloads.find(|one| one["namespace"] == "asking" && one["name"] == name);
    found.map_or(String::new(), |one| {
        let may = if one["may"] == true { "may" } else { "is" };
        format!(
            "{may} {}: {}",
            one["outcome"].as_str().unwrap(),
            one["cause"]
        )
    })
}

#[test]
fn a_rehearsal_uses_the_answers_to_its_dry_runs_and_stores_nothing() {
    let ns = Lab::shared().namespace("asking");
    let lab = ns.lab;
    let plain = |workload: Object| {
        workload
            .label("keelhold.dev/controller", "false")
            .on_node("node1")
    };
    let web = plain(deployment("web"));
    let db = plain(workload("StatefulSet", "db")).pod(json!({"hostPID": true}));
    let cache = plain(deployment("cache")).recreate();
    let settings = |text: &str| {
        object("v1", "ConfigMap", "settings").with(json!({"immutable": true, "data": {"a": text}}))
    };
    ns.run(&[web.clone(), db, cache.clone(), settings("1")]);
    ns.apply(&list(&policy())).succeeds();
    lab.sh("kubectl label namespace asking pod-security.kubernetes.io/enforce=baseline")
        .succeeds();
    wait_until("the policy is in force", || {
        !ns.kubectl(&format!(
            "run probe --image {APP} -l app=web --dry-run=server"
        ))
        .is_ok()
    });
    let stored = || {
        let objects =
            ns.items("deployments,statefulsets,replicasets,pods,configmaps,poddisruptionbudgets");
        let identity = |one: &Value| {
            (
                one["metadata"]["uid"].clone(),
                one["metadata"]["generation"].clone(),
            )
        };
        let events = ns.items("events").into_iter();
        let own_events = events.filter(|event| event.to_string().contains("keelhold"));
        (
            objects.iter().map(identity).collect::<Vec<_>>(),
            own_events.count(),
        )
    };
    let before = stored();

    // The pods can run only on node1, so it takes an upgrade for them to come back.
    const UPGRADE: &str = "keelhold rehearse upgrade --trials never --patient --node-selector kubernetes.io/hostname=node1 -o json";
    let live = lab.sh(UPGRADE).json();
    let saved = lab
        .sh(&format!("keelhold snapshot | {UPGRADE} --from -"))
        .json();
    for report in [&live, &saved] {
        assert_has(
            &verdict(report, "web"),
            &["is down", "ValidatingAdmissionPolicy asking"],
        );
        assert_has(
            &verdict(report, "db"),
            &["is down", "Pod Security baseline", "host namespaces"],
        );
    }
    assert_has(&verdict(&live, "web"), &["web is retired"]);

    lab.sh("kubectl create clusterrole asking --verb list,get --resource '*.*' && kubectl create clusterrolebinding asking --clusterrole asking --user asking")
        .succeeds();
    let config = lab.file("asking.conf", "");
    lab.sh(&format!(
        "kubectl config view --raw -o json | jq '.users[0].user.as = \"asking\"' > {config}"
    ))
    .succeeds();
    let unasked = lab.sh(&format!("{UPGRADE} --kubeconfig {config}")).json();
    assert_has(
        &unasked["assumptions"].to_string(),
        &["this user may not send the dry run"],
    );
    assert!(!verdict(&unasked, "web").contains("ValidatingAdmissionPolicy"));

    let manifests = list(&[
        web.image(NEXT_APP),
        cache,
        settings("2"),
        deployment("controller").recreate(),
    ]);
    let applied = lab
        .pipe(
            &manifests.to_string(),
            "keelhold rehearse apply -n asking - -o json",
        )
        .json();
    assert_has(&verdict(&applied, "web"), &["is stuck", "web is retired"]);
    assert_has(&verdict(&applied, "cache"), &["is safe", "does not change"]);
    assert_has(&verdict(&applied, "settings"), &["is refused", "immutable"]);
    assert_has(
        &verdict(&applied, "controller"),
        &["is refused", "single-replica-recreate"],
    );
    assert_eq!(stored(), before);
}
