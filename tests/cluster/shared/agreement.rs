//! The commands and the webhook agree with each other, and with kubectl.

use crate::harness::*;
use std::collections::BTreeSet;

fn findings(report: &Value) -> BTreeSet<[String; 4]> {
    let fields = |finding: &Value| {
        ["name", "rule", "action", "message"]
            .map(|field| finding[field].as_str().unwrap().to_string())
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(fields)
        .collect()
}

#[test]
fn check_audit_and_the_webhook_find_the_same() {
    let ns = Lab::shared().namespace("agreement");
    // In warn mode everything is admitted as it is, and the client is told what enforce would do.
    ns.lab
        .sh("kubectl label namespace agreement keelhold.dev/mode=warn")
        .succeeds();
    let surroundings = [
        &lease_access("default", &["get", "create", "update"])[..],
        &[budget("tight", "covered", json!({"minAvailable": 2}))],
        // Without it, `audit` alone would soon report its workload as down.
        &[object("v1", "ServiceAccount", "other")],
    ]
    .concat();
    let workloads = [
        deployment("solo").recreate(),
        deployment("electable").electable(),
        deployment("unauthorized")
            .electable()
            .args(&["--leader-elect"])
            .pod(json!({"serviceAccountName": "other"})),
        deployment("crowded").replicas(2).anti_affinity(json!({})),
        deployment("covered").replicas(2).rolling(0, "100%"),
        deployment("surging").image("lab.invalid/netapp/trident:26.06.0"),
        workload("StatefulSet", "slow").ready_after(700),
    ];
    ns.run(&surroundings);
    let warnings = ns.apply(&list(&workloads)).exits_with(0).stderr;
    let nodes = ns.lab.sh("kubectl get nodes -o json").succeeds();
    let checked = findings(
        &ns.lab
            .pipe(
                &format!("{}{}{nodes}", list(&surroundings), list(&workloads)),
                "keelhold check - -n agreement -o json",
            )
            .exits_with(1)
            .json(),
    );
    assert_eq!(checked, findings(&ns.audit()));
    let exported = "kubectl get deployments,statefulsets,pdb,roles,rolebindings,nodes -n agreement -o yaml | keelhold check - -o json";
    assert_eq!(checked, findings(&ns.lab.sh(exported).json()));

    let told: Vec<_> = checked
        .iter()
        .filter(|finding| finding[2] != "audit")
        .collect();
    assert_eq!(
        told.iter()
            .map(|finding| &finding[1])
            .collect::<BTreeSet<_>>()
            .len(),
        9
    );
    assert_eq!(warnings.lines().count(), told.len(), "{warnings}");
    for [name, rule, _, message] in told {
        assert!(
            warnings
                .lines()
                .any(|line| line.contains(&format!("[{rule}]"))
                    && line.contains(&format!("/{name}: {message}."))),
            "{rule} {message}\n{warnings}"
        );
    }

    // The baseline accepts what is there, and `fix` makes something that the API server takes.
    let baseline = ns.lab.file(
        "baseline.yaml",
        &ns.lab
            .sh("keelhold audit -n agreement -o exemptions")
            .succeeds(),
    );
    ns.lab
        .sh(&format!("{exported} --policy {baseline} --fail-on warn"))
        .succeeds();
    let fixed = ns
        .lab
        .pipe(&list(&workloads).to_string(), "keelhold fix - -n agreement")
        .exits_with(1)
        .stdout;
    assert_has(
        &ns.lab
            .pipe(&fixed, "kubectl apply -n agreement --dry-run=server -f -")
            .succeeds(),
        &["poddisruptionbudget.policy/crowded created"],
    );
    ns.send("delete", &list(&workloads)).succeeds();
}

#[test]
fn audit_needs_only_read_access() {
    let ns = Lab::shared().namespace("reader");
    ns.run(&[deployment("solo")
        .recreate()
        .label("keelhold.dev/controller", "false")]);
    ns.kubectl("create rolebinding reader --clusterrole view --serviceaccount reader:default")
        .succeeds();
    let config = ns.lab.file("reader.conf", "");
    let login = format!(
        "kubectl config view --raw -o json | jq \".users[0].user = {{token: \\\"$(kubectl create token default -n reader)\\\"}}\" > {config}"
    );
    ns.lab.sh(&login).succeeds();
    let audit = ns
        .lab
        .sh(&format!("keelhold audit -n reader --kubeconfig {config}"))
        .exits_with(0);
    assert_has(
        &audit.stdout,
        &[
            "Namespace reader",
            "warn[single-replica-recreate]",
            "1 workload in namespace reader",
        ],
    );
    assert_has(&audit.stderr, &["nodes cannot be read"]);
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let lab = Lab::shared();
    let base = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: the-controller}\nspec:\n  selector: {matchLabels: {a: b}}\n  \
                template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}\n  strategy: {type: Recreate}\n";
    for spec in [
        "replicas: 010",
        "replicas: 0x11",
        "replicas: 1_2",
        "replicas: 3.0",
        "replicas: 2\n  replicas: 3",
        "replicas: 2\n  <<: {replicas: 5}",
        "<<: [{replicas: 4}, {replicas: 5}]",
        "<<: {replicas: 5}\n  replicas: 2\n  paused: no",
    ] {
        let text = format!("\u{feff}{base}  {spec}\n").replace('\n', "\r\n");
        let replicas =
            lab.pipe(&text, "kubectl create --dry-run=client --validate=false -f - -o jsonpath={.spec.replicas}").succeeds();
        assert_has(
            &lab.pipe(&text, "keelhold check -").succeeds(),
            &[&format!("all of its {replicas} pods")],
        );
    }
}
