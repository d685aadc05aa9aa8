//! Installing into a cluster that has a past, living in it, and leaving.

use crate::harness::*;

const STRICT: &str = "{apiVersion: keelhold.dev/v1, kind: Policy, metadata: {name: team}, spec: {rules: {single-replica: deny}}}";
const BROKEN: &str = "apiVersion: keelhold.dev/v1\nkind: Policy\nmetadata: {name: team}\nspec:\n  rules:\n    single-replika: deny\n";

fn edit_policies(lab: &Lab, text: &str) -> Outcome {
    let patch = lab.file(
        "patch.json",
        &json!({"data": {"team.yaml": text}}).to_string(),
    );
    lab.sh(&format!(
        "kubectl patch configmap keelhold-policies -n keelhold --patch-file {patch}"
    ))
}

fn assert_nothing_is_left(lab: &Lab, helm: &str) {
    lab.sh(&format!("{helm} uninstall keelhold -n keelhold --wait"))
        .succeeds();
    let everywhere = "validatingwebhookconfigurations,mutatingwebhookconfigurations,pdb";
    let left = format!(
        "kubectl get {everywhere} -A -o name; kubectl get clusterroles,clusterrolebindings -o name | grep keelhold; \
         kubectl get all,configmaps,secrets,leases,roles,rolebindings,serviceaccounts -n keelhold -o name"
    );
    // The hook's own pod is removed in the background.
    wait_until("nothing is left", || {
        lab.sh(&left).succeeds() == "configmap/kube-root-ca.crt\nserviceaccount/default"
    });
}

#[test]
fn offenders_from_before_the_install_are_never_frozen_or_stranded() {
    let lab = Lab::start("offenders");
    let ns = lab.namespace("team");
    let (owner, operator) = (ns.widget("storage"), ns.as_operator());
    let (by_hand, managed) = (
        deployment("by-hand").recreate(),
        deployment("managed").recreate().owned_by(&owner),
    );
    ns.run(&[
        by_hand.clone(),
        managed.clone(),
        deployment("pair").replicas(2),
    ]);
    lab.sh("kubectl create namespace keelhold && kubectl label namespace keelhold pod-security.kubernetes.io/enforce=restricted")
        .succeeds();
    lab.install("--set failurePolicy=Fail");
    ns.apply(&deployment("new").recreate())
        .is_denied_by("single-replica-recreate");
    lab.sh("helm test keelhold -n keelhold").succeeds();
    let nodes: std::collections::HashSet<_> = lab
        .keelhold_pods()
        .iter()
        .map(|pod| pod["spec"]["nodeName"].to_string())
        .collect();
    assert_eq!(nodes.len(), 2);

    assert_eq!(
        ns.apply(&by_hand).exits_with(0).stderr,
        "",
        "an apply that changes nothing is not warned about"
    );
    let warning = ns
        .kubectl("rollout restart deployment/by-hand")
        .passes_with_warning("single-replica-recreate");
    assert_has(&warning, &["allowed because it already had this finding"]);
    ns.apply(&by_hand.clone().image(NEXT_APP)).succeeds();
    ns.wait_for_rollout("deployment/by-hand");
    ns.kubectl("delete deployment/by-hand").succeeds();
    assert_has(
        &ns.apply(&by_hand)
            .passes_with_warning("single-replica-recreate"),
        &["the workload that it replaces"],
    );

    // The operator deletes, every replica is replaced, and the operator creates under another name.
    let records = || {
        lab.sh("kubectl get configmaps -n keelhold -l keelhold.dev/record=history -o yaml")
            .succeeds()
    };
    wait_until("the offender is on record", || {
        records().contains("Deployment/managed")
    });
    ns.kubectl(&format!(
        "delete deployment/managed --cascade=foreground {operator}"
    ))
    .passes_with_warning("delete-then-create");
    lab.stop_keelhold();
    // The new replicas also run as another user, as they do where the platform picks the UID.
    let other_user = json!({"spec": {"template": {"spec": {"securityContext": {"runAsUser": 1_000_740_000, "runAsGroup": 0}}}}});
    lab.own_namespace()
        .kubectl(&format!("patch deployment/keelhold -p '{other_user}'"))
        .succeeds();
    lab.start_keelhold();
    let successor = deployment("successor").recreate().owned_by(&owner);
    assert_has(
        &ns.send(&format!("create {operator}"), &successor)
            .passes_with_warning("single-replica-recreate"),
        &["its operator is replacing"],
    );
    ns.send(&format!("create {operator}"), &managed).succeeds();
    let first_install = deployment("first").recreate().owned_by(&ns.widget("other"));
    ns.send(&format!("create {operator}"), &first_install)
        .is_denied_by("single-replica-recreate");
    ns.apply(&first_install.label("velero.io/restore-name", "friday"))
        .passes_with_warning("single-replica-recreate");

    ns.wait_for_budgets(&["pair-deployment-keelhold"]);
    lab.sh("kubectl drain node1 --timeout 3m && kubectl uncordon node1 && kubectl drain node2 --timeout 3m --force").succeeds();
    assert_nothing_is_left(&lab, "helm");
}

#[test]
fn policy_edits_take_effect_and_broken_ones_do_not() {
    let lab = Lab::start("policies");
    let (ns, own) = (lab.namespace("team"), lab.own_namespace());
    lab.install_with("helm3", "charts/keelhold", "--set failurePolicy=Fail")
        .succeeds();
    ns.send("create --dry-run=server", &deployment("new").recreate())
        .is_denied_by("single-replica-recreate");
    ns.apply(&deployment("pair").replicas(2)).succeeds();
    let create_single = || ns.send("create --dry-run=server", &deployment("single"));
    let hashes = || -> Vec<String> {
        lab.admin("/metrics")
            .iter()
            .filter_map(|text| {
                Some(
                    text.lines()
                        .find(|line| line.starts_with("keelhold_policy_info"))?
                        .into(),
                )
            })
            .collect()
    };
    let (before, pods) = (
        hashes(),
        own.names("pods -l app.kubernetes.io/component=webhook"),
    );
    create_single().succeeds();

    edit_policies(&lab, STRICT).succeeds();
    wait_until("both replicas have the edit", || {
        hashes().iter().filter(|hash| **hash != before[0]).count() == 2
    });
    create_single().is_denied_by("single-replica");
    assert_eq!(
        own.names("pods -l app.kubernetes.io/component=webhook"),
        pods
    );
    assert_has(
        &edit_policies(&lab, BROKEN).exits_with(1).stderr,
        &["team.yaml:6:", "did you mean `single-replica`"],
    );

    // An upgrade's policies are not the old version's to refuse, so this is also how a broken edit gets in.
    own.kubectl("label configmap keelhold-policies app.kubernetes.io/version=99.0.0 --overwrite")
        .succeeds();
    edit_policies(&lab, BROKEN).succeeds();
    own.wait_for_event("keelhold-policies", "InvalidPolicy", "team.yaml:6:");
    wait_until("both replicas report it", || {
        lab.metric("keelhold_policy_valid", &[]) == 0.0
    });
    create_single().is_denied_by("single-replica");
    lab.stop_keelhold();
    lab.start_keelhold();
    create_single().is_denied_by("single-replica");

    // Without a permission it stays ready, says so, and denies nothing that depends on it.
    let rules = own.get("clusterrole/keelhold")["rules"]
        .as_array()
        .unwrap()
        .clone();
    let index = rules
        .iter()
        .position(|rule| rule["apiGroups"][0] == "autoscaling")
        .unwrap();
    own.kubectl(&format!(r#"patch clusterrole keelhold --type json -p '[{{"op": "remove", "path": "/rules/{index}"}}]'"#))
        .succeeds();
    lab.stop_keelhold();
    lab.start_keelhold();
    assert_has(
        &ns.apply(&deployment("single"))
            .passes_with_warning("single-replica"),
        &["could not read horizontalpodautoscalers"],
    );
    ns.wait_for_event("single", "Unknown", "horizontalpodautoscalers");
    own.wait_for_event(
        "keelhold-policies",
        "Degraded",
        "cannot read horizontalpodautoscalers",
    );
    assert!(lab.metric("keelhold_unknown_total", &[]) >= 1.0);

    ns.wait_for_budgets(&["pair-deployment-keelhold"]);
    assert_nothing_is_left(&lab, "helm3");
}

/// Also the shipped forms: the packaged chart, and the Dockerfile's final stage.
#[test]
fn audit_mode_admits_everything_and_records_what_it_would_have_done() {
    let lab = Lab::start("audit");
    let work = lab.file("package/.keep", "").replace("/.keep", "");
    let buildah =
        format!("buildah --root {work}/storage --runroot {work}/run --storage-driver vfs");
    let keelhold = keelhold_path();
    let build = format!(
        "scripts/rootfs {keelhold} {work}/build/rootfs && helm package charts/keelhold -d {work} && \
         {buildah} build --build-context build={work}/build -t lab.invalid/shipped:1 -f Dockerfile {work}/build && \
         {buildah} push lab.invalid/shipped:1 oci-archive:{work}/image.tar:lab.invalid/shipped:1"
    );
    lab.sh(&build).succeeds();
    lab.control(&["import", &format!("{work}/image.tar")]);
    let install = |values: &str| {
        lab.install_with(
            "helm",
            &format!("{work}/keelhold-*.tgz"),
            &format!("--set image.repository=lab.invalid/shipped {values}"),
        )
        .succeeds()
    };
    install("--set mode=audit,failurePolicy=Fail");
    let failing_closed = lab
        .sh(r#"kubectl get validatingwebhookconfiguration,mutatingwebhookconfiguration -o json |
               jq -c '.items[].webhooks[] | select(.failurePolicy == "Fail") | .namespaceSelector.matchExpressions[1]'"#)
        .json();
    let opted_in = json!({"key": "keelhold.dev/mode", "operator": "In", "values": ["enforce"]});
    assert_eq!(failing_closed, opted_in);

    let ns = lab.namespace("team");
    ns.run(&lease_access("default", &["*"]));
    let outcome = ns
        .apply(&list(&[
            deployment("solo").recreate(),
            deployment("pair").replicas(2).electable(),
            deployment("rolling"),
        ]))
        .exits_with(0);
    assert_eq!(outcome.stderr, "");
    ns.wait_for_rollout("deployment/rolling");
    ns.start_stalled_rollout("deployment/rolling");
    assert_eq!(
        ns.kubectl("delete deployment/rolling").exits_with(0).stderr,
        ""
    );
    for (name, reason, rule) in [
        ("solo", "WouldDeny", "single-replica-recreate"),
        ("pair", "WouldFix", "missing-leader-election"),
        ("pair", "WouldFix", "missing-disruption-budget"),
        ("rolling", "WouldDeny", "delete-during-rollout"),
    ] {
        ns.wait_for_event(name, reason, rule);
        assert!(
            lab.metric(
                "keelhold_admission_findings_total",
                &[rule, "mode=\"audit\""]
            ) >= 1.0,
            "{rule}"
        );
        let is_logged = |line: &str| {
            serde_json::from_str::<Value>(line).is_ok_and(|entry| {
                entry["rule"] == rule && entry["name"] == name && entry["mode"] == "audit"
            })
        };
        wait_until(&format!("{rule} is in the log"), || {
            lab.keelhold_log().lines().any(is_logged)
        });
    }

    // A namespace that opts in gets its budget, by which time the other would have had one too.
    let enforced = lab.namespace("enforced");
    lab.sh("kubectl label namespace enforced keelhold.dev/mode=enforce")
        .succeeds();
    enforced.apply(&deployment("pair").replicas(2)).succeeds();
    enforced.wait_for_budgets(&["pair-deployment-keelhold"]);
    assert_eq!(
        (ns.generated_budgets(), ns.args_of("deployment/pair")),
        (vec![], json!(["--verbose"]))
    );
    lab.sh("kubectl label namespace enforced keelhold.dev/mode=warn --overwrite")
        .succeeds();
    enforced.wait_for_budgets(&[]);
    assert_has(
        &enforced
            .apply(&deployment("solo").recreate())
            .passes_with_warning("single-replica-recreate"),
        &["Enforce mode would deny this"],
    );

    install(
        "--set hostNetwork=true,ports.webhook=10260,ports.admin=10261,includeKubeSystem=true,failurePolicy=Fail",
    );
    lab.pipe(
        &deployment("solo").recreate().to_string(),
        "kubectl create -n kube-system -f -",
    )
    .is_denied_by("single-replica-recreate");
    // Entries that an upgrade drops must go whole, although Keelhold wrote their caBundle.
    install("");
    lab.pipe(
        &deployment("solo").recreate().to_string(),
        "kubectl create -n kube-system -f -",
    )
    .succeeds();
    lab.wait_until_judging();
}
