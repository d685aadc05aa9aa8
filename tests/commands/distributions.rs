//! Which objects are a distribution's own, and how `check` and `fix` treat them.

use crate::objects::*;
use crate::process::assert_has;
use crate::{folder, keelhold};
use serde_json::json;

const COUNT: &str = "on 1 component of OpenShift";

fn offender(namespace: &str, name: &str) -> Object {
    deployment(name)
        .recreate()
        .metadata(json!({"namespace": namespace}))
}

fn etcd_operator() -> Object {
    offender("openshift-etcd-operator", "etcd-operator")
}

/// The distribution that `check` names. An object without one must be denied.
fn distribution_of(object: &Object, more: &str) -> Option<String> {
    let report = keelhold(&format!("check - -o json{more}"), object.to_string()).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|one| one["rule"] == "single-replica-recreate");
    let finding = finding.unwrap();
    let distribution = finding["distribution"].as_str();
    assert_eq!(finding["action"], distribution.map_or("deny", |_| "exempt"));
    distribution.map(String::from)
}

fn add_on(name: &str, (key, value): (&str, &str), image: &str) -> Object {
    offender("kube-system", name).label(key, value).image(image)
}

const RECONCILED: (&str, &str) = ("addonmanager.kubernetes.io/mode", "Reconcile");
const OF_EKS: (&str, &str) = ("eks.amazonaws.com/component", "coredns");
const OF_K3S: (&str, &str) = ("objectset.rio.cattle.io/hash", "bce28329");
const OF_HELM: (&str, &str) = ("app.kubernetes.io/managed-by", "Helm");

#[test]
fn each_distributions_components_are_known() {
    let packages = offender("openshift-operator-lifecycle-manager", "packageserver");
    let eks_image = "602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/coredns:v1.11.3";
    for (name, object) in [
        ("OpenShift", etcd_operator()),
        ("OpenShift", packages.label("olm.owner", "packageserver")),
        (
            "GKE",
            add_on("kube-dns", RECONCILED, "gke.gcr.io/k8s-dns-kube-dns:1"),
        ),
        ("GKE", offender("gke-managed-cim", "metrics")),
        (
            "AKS",
            add_on(
                "coredns",
                RECONCILED,
                "mcr.microsoft.com/oss/kubernetes/coredns:1",
            ),
        ),
        ("EKS", add_on("coredns", OF_EKS, eks_image)),
        (
            "k3s",
            add_on("coredns", OF_K3S, "rancher/mirrored-coredns-coredns:1"),
        ),
        (
            "RKE2",
            add_on(
                "rke2-metrics-server",
                OF_HELM,
                "rancher/hardened-k8s-metrics-server:1",
            ),
        ),
    ] {
        assert_eq!(
            distribution_of(&object, "").as_deref(),
            Some(name),
            "{object}"
        );
    }
}

#[test]
fn what_a_user_installs_is_not_taken_for_a_component() {
    for object in [
        offender("openshift-operators", "a"),
        offender("openshift-storage", "a"),
        offender("openshift-gitops", "a"),
        offender("openshift-cluster-csi-drivers", "a").label("olm.owner", "efs.v4"),
        offender("openshift-monitoring", "grafana").label(OF_HELM.0, OF_HELM.1),
        offender("kube-system", "a"),
        add_on(
            "node-local-dns",
            RECONCILED,
            "registry.k8s.io/dns/k8s-dns-node-cache:1",
        ),
        add_on("coredns", OF_EKS, "coredns/coredns:1"),
        add_on("kube-vip", OF_K3S, "ghcr.io/kube-vip/kube-vip:1"),
        add_on(
            "csi-azuredisk",
            OF_HELM,
            "mcr.microsoft.com/oss/azuredisk-csi:1",
        ),
    ] {
        assert_eq!(distribution_of(&object, ""), None, "{object}");
    }
}

#[test]
fn a_user_adds_a_distribution_or_takes_one_away() {
    let policy = |name, spec| {
        object("keelhold.dev/v1", "Policy", name)
            .spec(spec)
            .to_string()
    };
    let acme = |component| json!({"distributions": [{"name": "Acme", "components": [component]}]});
    let files = folder(&[
        (
            "added.yaml",
            policy("acme", acme(json!({"namespaces": ["acme"]}))).as_bytes(),
        ),
        (
            "removed.yaml",
            policy("default-openshift", json!({})).as_bytes(),
        ),
        (
            "everything.yaml",
            policy("acme", acme(json!({"selector": {}}))).as_bytes(),
        ),
    ]);
    let with = |file| format!(" --policy {}/{file}.yaml", files.path().display());
    let added = distribution_of(&offender("acme", "a"), &with("added"));
    assert_eq!(added.as_deref(), Some("Acme"));
    assert_eq!(distribution_of(&etcd_operator(), &with("removed")), None);
    let refused = keelhold(&format!("check -{}", with("everything")), "").exits_with(2);
    assert_has(&refused.stderr, &["a component needs `namespaces`"]);
}

#[test]
fn every_format_counts_a_components_findings_and_lists_them_with_all() {
    let check = |arguments: String| {
        let arguments = format!("check - --fail-on warn {arguments}");
        keelhold(&arguments, etcd_operator().to_string())
            .exits_with(0)
            .stdout
    };
    for format in ["text", "github", "sarif", "exemptions"] {
        let short = check(format!("-o {format}"));
        assert_has(&short, &[COUNT]);
        assert!(!short.contains("etcd-operator"), "{short}");
    }
    for format in ["text", "github", "sarif"] {
        let listed = ["etcd-operator", "It is a component of OpenShift"];
        assert_has(&check(format!("-o {format} --all")), &listed);
    }
    let report: serde_json::Value = serde_json::from_str(&check("-o json".into())).unwrap();
    let count = report["findings"].as_array().unwrap().len();
    let summary = &report["summary"];
    assert_eq!(
        [&summary["distribution"], &summary["exempt"]],
        [count, count]
    );
}

#[test]
fn the_users_own_findings_still_fail_and_are_counted_alone() {
    let both = list(&[etcd_operator(), offender("team", "mine")]);
    let text = keelhold("check -", both.to_string()).exits_with(1).stdout;
    assert_has(&text, &["team/mine", COUNT, "2 workloads: 1 denied"]);
    assert!(!text.contains(" exempt ("), "{text}");
}

#[test]
fn fix_leaves_a_component_as_it_is() {
    for (namespace, is_changed) in [("team", true), ("openshift-console", false)] {
        let pair = deployment("a").replicas(2);
        let pair = pair.metadata(json!({"namespace": namespace})).to_string();
        let fixed = keelhold("fix -", &pair).exits_with(0).stdout;
        assert_eq!(fixed != pair, is_changed, "{fixed}");
    }
}
