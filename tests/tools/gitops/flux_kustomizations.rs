use super::*;
use crate::OFFENDER;
use crate::process::assert_has;

/// Two bootstrapped clusters, whose overlays give one release their own values. Only those of `prod` are unsound.
fn two_clusters() -> Fleet {
    let fleet = Fleet::new("helm");
    let base = release(
        "store",
        "1.1.0",
        "valuesFrom: [{kind: ConfigMap, name: values}], values: {name: '${CLUSTER}-store'}",
    );
    fleet.write("apps/base/release.yaml", &(base + &helm_repository()));
    fleet.write("apps/base/kustomization.yaml", "resources: [release.yaml]");
    let overlay = "resources: [../base]
patches: [{path: patch.yaml}]
configMapGenerator: [{name: values, namespace: ops, files: [values.yaml]}]
configurations: [../names.yaml]";
    let names = "nameReference: [{kind: ConfigMap, version: v1, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}]";
    fleet.write("apps/names.yaml", names);
    for (cluster, values) in [
        ("dev", "strategy: RollingUpdate"),
        ("prod", "strategy: Recreate"),
    ] {
        fleet.write(&format!("apps/{cluster}/kustomization.yaml"), overlay);
        fleet.write(
            &format!("apps/{cluster}/patch.yaml"),
            &object("HelmRelease", "store", "interval: 1h"),
        );
        fleet.write(&format!("apps/{cluster}/values.yaml"), values);
        let folder = format!("clusters/{cluster}");
        let variables = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}";
        fleet.write(
            &format!("{folder}/apps.yaml"),
            &kustomization("apps", &format!("./apps/{cluster}"), variables),
        );
        fleet.write(
            &format!("{folder}/settings.yaml"),
            &data(
                "ConfigMap",
                "settings",
                &format!("data: {{CLUSTER: {cluster}}}"),
            ),
        );
        fleet.write(
            &format!("{folder}/flux-system/sync.yaml"),
            &kustomization("flux-system", &folder, ""),
        );
        fleet.write(
            &format!("{folder}/flux-system/kustomization.yaml"),
            "resources: [sync.yaml]",
        );
    }
    fleet
}

#[test]
fn each_cluster_has_its_own_release_and_the_base_is_not_judged_again() {
    let fleet = two_clusters();
    let of_prod = ["ops/prod-store apps/base/release.yaml:5"];
    assert_eq!(denied_among(&fleet.check(), 2), of_prod);
    assert_eq!(
        denied_among(&fleet.keelhold("check clusters/prod -o json"), 1),
        of_prod
    );
    assert_eq!(
        denied_among(&fleet.keelhold("check clusters/dev -o json"), 1),
        [""; 0]
    );
    assert_eq!(
        denied_among(&fleet.keelhold("check . --exclude prod -o json"), 1),
        [""; 0]
    );
}

#[test]
fn one_clusters_variables_are_not_anothers() {
    let fleet = two_clusters();
    std::fs::remove_file(fleet.folder.path("clusters/prod/settings.yaml")).unwrap();
    let outcome = fleet.check();
    assert_eq!(
        denied(&outcome),
        ["ops/unknown-store apps/base/release.yaml:5"]
    );
    assert_has(
        &outcome.stderr,
        &["${CLUSTER} may be in ConfigMap settings, which is not in the repository"],
    );
}

#[test]
fn an_overlay_without_its_kustomization_is_judged_in_doubt() {
    let outcome = two_clusters()
        .keelhold("check apps/dev --kustomize-arg=--load-restrictor=LoadRestrictionsNone");
    assert_has(
        &outcome.stderr,
        &["no Kustomization in the input substitutes ${CLUSTER}"],
    );
}

#[test]
fn a_parent_changes_its_children_and_they_their_folders() {
    let fleet = Fleet::new("helm");
    let to_children = "patches: [{target: {kind: Kustomization}, patch: '[{\"op\": \"add\", \"path\": \"/spec/targetNamespace\", \"value\": \"moved\"}]'}]";
    fleet.write(
        "cluster/root.yaml",
        &kustomization("root", "./apps", to_children),
    );
    fleet.write(
        "apps/store/ks.yaml",
        &kustomization("store", "./store", "components: [../parts/single]"),
    );
    fleet.write(
        "store/deep/release.yaml",
        &(release("store", "1.0.0", "") + &helm_repository()),
    );
    fleet.write("store/notes.yaml", "no: object");
    fleet.write("parts/single/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, patches: [{path: ../single.yaml, target: {kind: HelmRelease}}]}");
    fleet.write(
        "parts/single.yaml",
        &object("HelmRelease", "any", &format!("values: {UNSOUND}")),
    );
    assert_eq!(
        denied_among(&fleet.check(), 1),
        ["moved/store store/deep/release.yaml:5"]
    );
    assert!(!fleet.folder.path("store/kustomization.yaml").exists());
}

#[test]
fn variables_are_substituted_as_flux_does() {
    let fleet = Fleet::new("helm");
    let variables = "postBuild: {substitute: {WORD: Big.Store, ONE: '1'}, substituteFrom: [{kind: ConfigMap, name: late}]}";
    fleet.write(
        "cluster/all.yaml",
        &(kustomization("apps", "apps", variables) + &kustomization("settings", "settings", "")),
    );
    fleet.write(
        "settings/late.yaml",
        &data("ConfigMap", "late", "data: {WORD: overridden, LATE: late}"),
    );
    let forms = [
        ("${WORD,,}", "big.store"),
        ("${ABSENT:=${LATE}}", "late"),
        ("${WORD:4:3}", "Sto"),
        ("${WORD/./-}", "Big-Store"),
        ("${WORD%.*}", "Big"),
        ("${WORD##*.}", "Store"),
        ("$${WORD}", "${WORD}"),
        ("$WORD", "$WORD"),
    ];
    let workload =
        |name: &str| OFFENDER.replacen("name: volume-controller", &format!("name: {name}"), 1);
    let mut wanted = vec!["default/${LATE} apps/disabled.yaml:9".to_string()];
    for (position, (form, value)) in forms.iter().enumerate() {
        fleet.write(
            &format!("apps/{position}.yaml"),
            &workload(form).replace("replicas: 1", "replicas: ${ONE}"),
        );
        wanted.push(format!("default/{value} apps/{position}.yaml:8"));
    }
    fleet.write(
        "apps/disabled.yaml",
        &workload("${LATE}\n  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}"),
    );
    wanted.sort();
    assert_eq!(denied_among(&fleet.check(), 9), wanted);
}

#[test]
fn an_artifact_is_assembled_from_the_repository() {
    let fleet = Fleet::new("helm");
    let recipe = "sources: [{alias: repo, kind: GitRepository, name: flux-system}], artifacts: [{name: apps, copy: [
        {from: '@repo/shared/**', to: '@artifact/base/', exclude: ['*.old.yaml']}, {from: '@repo/prod.yaml', to: '@artifact/prod/kustomization.yaml'}]}]";
    let applied = object(
        "Kustomization",
        "apps",
        "path: ./prod, sourceRef: {kind: ExternalArtifact, name: apps}",
    );
    fleet.write(
        "cluster/all.yaml",
        &(applied + &object("ArtifactGenerator", "all", recipe)),
    );
    fleet.write("prod.yaml", "{namespace: prod, resources: [../base]}");
    fleet.write("shared/kustomization.yaml", "resources: [release.yaml]");
    fleet.write(
        "shared/release.yaml",
        &(release("store", "1.1.0", "") + &helm_repository()),
    );
    assert_eq!(
        denied_among(&fleet.check(), 1),
        ["prod/store shared/release.yaml:5"]
    );
}

#[test]
fn kustomizations_in_a_circle_are_rendered_once() {
    let fleet = Fleet::new("helm");
    fleet.write("a/ks.yaml", &kustomization("to-b", "b", ""));
    fleet.write("b/ks.yaml", &kustomization("to-a", "a", ""));
    fleet.write("b/app.yaml", OFFENDER);
    assert_eq!(
        denied_among(&fleet.check(), 1),
        ["default/volume-controller b/app.yaml:8"]
    );
}

#[test]
fn a_chain_without_end_is_cut() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "root.yaml",
        &kustomization("root", "loop", "postBuild: {substitute: {TAIL: x}}"),
    );
    fleet.write(
        "loop/ks.yaml",
        &kustomization(
            "ks-${TAIL}",
            "loop",
            "postBuild: {substitute: {TAIL: '${TAIL}x'}}",
        ),
    );
    assert_has(
        &fleet.check().exits_with(2).stderr,
        &["it is nested more than 12 deep"],
    );
}

#[test]
fn an_overlay_that_does_not_build_is_still_an_error() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "root.yaml",
        &format!("{OFFENDER}{}", kustomization("apps", "apps", "")),
    );
    fleet.write("apps/kustomization.yaml", "resources: [absent.yaml]");
    assert_has(
        &fleet.check().exits_with(2).stderr,
        &[
            "not judged: Kustomization ops/apps",
            "error: kustomize cannot render it",
        ],
    );
}

#[test]
fn a_variable_that_an_unread_source_may_override_is_a_doubt() {
    let fleet = two_clusters();
    let both = fleet
        .folder
        .read("clusters/dev/apps.yaml")
        .replace("settings}", "settings}, {kind: Secret, name: more}");
    fleet.write("clusters/dev/apps.yaml", &both);
    assert_has(
        &fleet.keelhold("check clusters/dev").stderr,
        &["${CLUSTER} may be in Secret more"],
    );
}

#[test]
fn a_release_that_no_kustomization_uses_is_named() {
    let fleet = two_clusters();
    fleet.write("apps/base/old.yaml", &release("old", "1.1.0", ""));
    assert_has(
        &fleet.check().stderr,
        &["1 file that no kustomization uses: ./apps/base/old.yaml"],
    );
}

#[test]
fn a_fault_is_an_error_unless_an_unknown_variable_may_be_its_cause() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "root.yaml",
        &kustomization(
            "apps",
            "apps",
            "postBuild: {substituteFrom: [{kind: Secret, name: absent}]}",
        ),
    );
    fleet.write(
        "apps/scaled.yaml",
        &OFFENDER.replace("replicas: 1", "replicas: ${COUNT}"),
    );
    let outcome = fleet.check();
    assert_has(&outcome.stderr, &["judged in doubt", "spec.replicas"]);
    assert_eq!(outcome.json()["summary"]["errors"], 0);
    fleet.write(
        "apps/old.yaml",
        &crate::folder::ITS_BUDGET.replace("policy/v1", "policy/v1beta1"),
    );
    assert_has(
        &fleet.check().exits_with(2).stderr,
        &["error: in what Kustomization ops/apps deploys from apps/old.yaml"],
    );
}
