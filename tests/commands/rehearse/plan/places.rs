//! A change goes where it lasts: into what manages the object, and only otherwise into a command.

use super::*;

fn lone(metadata: Value) -> Saved {
    Saved::with_nodes(2).run(web().metadata(metadata), &["n1"])
}

fn helm_release() -> Value {
    json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "apps"},
    })
}

#[test]
fn a_managed_workload_gets_no_command_and_a_snapshot_knows_as_much() {
    let by_helm = |more: Value| Object(helm_release()).with(more).0;
    let flux = |group: &str| json!({"labels": {format!("{group}.toolkit.fluxcd.io/name"): "shop", format!("{group}.toolkit.fluxcd.io/namespace"): "flux"}});
    let tracked =
        json!({"argocd.argoproj.io/tracking-id": "argocd_shop:apps/Deployment:default/web"});
    for (metadata, place) in [
        (helm_release(), "Helm release apps/shop"),
        (by_helm(flux("helm")), "Flux HelmRelease flux/shop"),
        (flux("kustomize"), "Flux Kustomization flux/shop"),
        (
            json!({"annotations": tracked}),
            "Argo CD Application argocd/shop",
        ),
        (
            json!({"labels": {"argocd.argoproj.io/instance": "shop"}}),
            "Argo CD Application shop",
        ),
        (
            json!({"labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "shop"}}),
            "the Helm values of shop",
        ),
        (
            json!({"labels": {"app.kubernetes.io/managed-by": "pulumi"}}),
            "the settings of pulumi",
        ),
    ] {
        let saved = lone(metadata);
        saving::assert_snapshot_agrees(&saved, "drain n1");
        let report = saved.plan("drain n1");
        assert_eq!(report.edits().len(), 2, "{place}");
        for edit in report.edits() {
            assert_eq!(
                [&edit["where"], &edit["command"]],
                [&json!(place), &Value::Null]
            );
        }
    }
}

#[test]
fn a_snapshot_keeps_who_manages_a_webhook() {
    let saved = guarded_by(lone(helm_release()), "web", json!({}))
        .patch("hooks", json!({"metadata": helm_release()}));
    saving::assert_snapshot_agrees(&saved, "drain n1");
    assert_eq!(
        saved.plan("drain n1").edits()[0]["where"],
        "Helm release apps/shop"
    );
}

#[test]
fn a_command_goes_to_the_cluster_that_was_read() {
    let mock = saving::serving(&lone(
        json!({"labels": {"app.kubernetes.io/managed-by": "kustomize"}}),
    ));
    let report = Report(saving::against(&mock, "rehearse drain n1 --read-only -o json").json());
    let start = format!("kubectl --kubeconfig {}", mock.kubeconfig());
    assert_eq!(
        report.edits()[0]["command"],
        format!(r#"{start} patch deployment/web -n default -p '{{"spec":{{"replicas":2}}}}'"#)
    );
}

#[test]
fn keelholds_values_are_set_in_its_own_release() {
    let installed = |metadata| {
        let saved = registered(lone(json!({})));
        let report = saved
            .run(keelhold_server(&[]).metadata(metadata), &["n2"])
            .plan("drain n1");
        report.has_steps(&["keelhold"]).steps()[0]["command"].clone()
    };
    assert_eq!(
        installed(helm_release()),
        "helm upgrade shop CHART -n apps --reuse-values --wait --set 'drains.enabled=true'"
    );
    assert_eq!(
        installed(json!({"labels": {"argocd.argoproj.io/instance": "keelhold"}})),
        Value::Null
    );
}

#[test]
fn a_database_of_one_instance_gets_a_second_in_its_own_resource() {
    let labels = json!({"labels": {"cnpg.io/cluster": "db", "cnpg.io/instanceRole": "primary"}});
    let database = object("postgresql.cnpg.io/v1", "Cluster", "db")
        .metadata(json!({"namespace": "default"}))
        .spec(json!({"instances": 1}));
    let selector = json!({"matchLabels": labels["labels"]});
    let primary = all_of("db", 1)
        .metadata(json!({"name": "db-primary"}))
        .spec(json!({"selector": selector}));
    let operator = deployment("operator").image("ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0");
    let saved = with_pods_of(Saved::with_nodes(3), database.clone(), &["n1"])
        .patch("db-0", json!({"metadata": labels}))
        .with(controlled(primary, &database))
        .run(operator, &["n3"]);
    let report = saved.plan("drain n1");
    report
        .shows("db", "stuck", &[])
        .has_steps(&["second-instance"])
        .ends("safe");
    assert_eq!(
        report.edits()[0]["command"],
        r#"kubectl patch cluster.postgresql.cnpg.io/db -n default --type=merge -p '{"spec":{"instances":2}}'"#
    );

    let managed = saved.patch("db", json!({"metadata": helm_release()}));
    saving::assert_snapshot_agrees(&managed, "drain n1");
    assert_eq!(
        managed.plan("drain n1").edits()[0]["where"],
        "Helm release apps/shop"
    );
}
