use super::*;
use crate::process::assert_has;

#[test]
fn a_chart_comes_from_a_helm_repository_or_a_registry() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        let digest = fleet
            .server
            .publish("app", "0.9.0", &chart("0.9.0", UNSOUND));
        let from = |kind: &str, name: &str, source: &str| {
            object(
                "HelmRelease",
                name,
                &format!("chartRef: {{kind: {kind}, name: {name}}}"),
            ) + &object(kind, name, source)
        };
        let in_registry = |name: &str, version: &str| {
            from(
                "OCIRepository",
                name,
                &format!("url: 'oci://HOST/charts/app', insecure: true, ref: {{{version}}}"),
            )
        };
        let registry = object(
            "HelmRepository",
            "registry",
            "type: oci, insecure: true, url: 'oci://HOST/charts'",
        );
        fleet.write("sources/all.yaml", &(helm_repository() + &registry));
        for (name, text) in [
            (
                "exact",
                release("exact", "1.1.0", "").replace("/v2\n", "/v2beta1\n"),
            ),
            ("range", release("range", ">=1.0.0 <2.0.0", "")),
            ("newest", release("newest", "", "")),
            (
                "typed",
                release("typed", "1.x", "").replace("name: charts", "name: registry"),
            ),
            ("tag", in_registry("tag", "tag: 1.1.0")),
            ("semver", in_registry("semver", "semver: 1.x, tag: 1.0.0")),
            (
                "digest",
                in_registry("digest", &format!("digest: '{digest}', semver: 2.x")),
            ),
            (
                "chart",
                from(
                    "HelmChart",
                    "chart",
                    "chart: app, version: 1.1.0, sourceRef: {kind: HelmRepository, name: charts}",
                ),
            ),
        ] {
            fleet.write(&format!("{name}.yaml"), &text);
        }
        let unsound = [
            "chart", "digest", "exact", "range", "semver", "tag", "typed",
        ];
        assert_eq!(
            denied_among(&fleet.check(), 8),
            unsound.map(|name| format!("ops/{name} {name}.yaml:5")),
            "{helm}"
        );
    }
}

#[test]
fn a_finding_points_at_the_release_in_every_format() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "app.yaml",
        &(helm_repository() + &release("store", "1.1.0", "")),
    );
    let output = |format: &str| {
        fleet
            .keelhold(&format!("check app.yaml -o {format}"))
            .exits_with(1)
    };
    let text = [
        "--> app.yaml:12:3",
        "as rendered from HelmRelease ops/store",
        "1 workload, with 1 release rendered",
    ];
    assert_has(&output("text").stdout, &text);
    assert_has(
        &output("github").stdout,
        &["::error file=app.yaml,line=12,title=single-replica-recreate"],
    );
    assert_eq!(denied(&output("json")), ["ops/store app.yaml:12"]);
    let sarif = output("sarif").json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (
            &place["artifactLocation"]["uri"],
            &place["region"]["startLine"]
        ),
        (&"app.yaml".into(), &12.into())
    );
}

#[test]
fn a_chart_in_the_repository_is_judged_only_with_the_releases_values() {
    let fleet = Fleet::new("helm");
    fleet.write_chart("charts/app", "{replicas: 2, fail: without values}");
    fleet.write("values/one.yaml", UNSOUND);
    let chart = |more: &str| {
        format!(
            "chart: {{spec: {{chart: ./charts/app, sourceRef: {{kind: GitRepository, name: own}}, {more}}}}}"
        )
    };
    let source = object("GitRepository", "own", "url: 'OWN_URL.git'");
    // A null takes a default away, and valuesFiles take the place of all defaults.
    let nulled = object(
        "HelmRelease",
        "nulled",
        &(chart("") + ", values: {fail: null}"),
    );
    let filed = object(
        "HelmRelease",
        "filed",
        &chart("valuesFiles: [values/one.yaml]"),
    );
    fleet.write("releases.yaml", &(filed + &nulled + &source));
    assert_eq!(
        denied_among(&fleet.check(), 2),
        ["ops/filed releases.yaml:5"]
    );
}

#[test]
fn values_files_of_a_downloaded_chart_leave_the_cache_as_it_was() {
    let fleet = Fleet::new("helm");
    let filed = release("filed", "1.0.0", "").replace(
        "chart: app",
        "chart: app, valuesFiles: [values.yaml, values-unsound.yaml]",
    );
    fleet.write(
        "app.yaml",
        &(filed + &release("plain", "1.0.0", "") + &helm_repository()),
    );
    for _ in 0..2 {
        assert_eq!(denied_among(&fleet.check(), 2), ["ops/filed app.yaml:5"]);
    }
}

#[test]
fn values_are_merged_in_fluxs_order() {
    let fleet = Fleet::new("helm");
    let from = |name: &str, sources: &str, values: &str| {
        release(
            name,
            "1.1.0",
            &format!("valuesFrom: [{sources}], values: {{{values}}}"),
        )
    };
    let (first, second) = (
        "{kind: ConfigMap, name: map}",
        "{kind: Secret, name: coded, valuesKey: other}",
    );
    let by_path = "{kind: ConfigMap, name: map, valuesKey: short, targetPath: name}";
    let all = [
        from("later", &format!("{first}, {second}"), ""),
        from("inline", first, "name: from-inline"),
        from("path", &format!("{by_path}, {first}"), "name: from-inline"),
        from(
            "spare",
            "{kind: ConfigMap, name: map, valuesKey: absent, optional: true}",
            "",
        ),
        data(
            "ConfigMap",
            "map",
            "data: {values.yaml: 'name: from-map', short: by-path}",
        ),
        // name: coded
        data("Secret", "coded", "data: {other: bmFtZTogY29kZWQ=}"),
        helm_repository(),
    ];
    fleet.write("app.yaml", &all.concat());
    let names = [
        "ops/by-path app.yaml:19",
        "ops/coded app.yaml:5",
        "ops/from-inline app.yaml:12",
        "ops/spare app.yaml:26",
    ];
    assert_eq!(denied_among(&fleet.check(), 4), names);
}

#[test]
fn values_that_cannot_be_read_are_a_doubt() {
    let fleet = Fleet::new("helm");
    let from = |name: &str, more: &str| {
        release(
            name,
            "1.0.0",
            &format!("valuesFrom: [{{kind: Secret, name: {name}, {more}}}]"),
        )
    };
    let sealed = data(
        "Secret",
        "sealed",
        "stringData: {values.yaml: 'ENC[AES256_GCM,data:AA==,type:str]'}\nsops: {version: 3.9.0}",
    );
    fleet.write(
        "app.yaml",
        &[
            from("sealed", ""),
            from("absent", ""),
            from("spare", "optional: true"),
            sealed,
            helm_repository(),
        ]
        .concat(),
    );
    let doubts = [
        "judged in doubt: HelmRelease ops/sealed (./app.yaml:5): its values in Secret sealed are encrypted",
        "its values in Secret absent are not in the repository",
        "its optional values in Secret spare are not in the input",
    ];
    assert_has(&fleet.check().exits_with(0).stderr, &doubts);
}

#[test]
fn a_release_has_fluxs_name_and_namespace() {
    let fleet = Fleet::new("helm");
    let long = "a".repeat(60);
    let all = [
        release("moved", "1.1.0", "targetNamespace: there"),
        release(
            "named",
            "1.1.0",
            "targetNamespace: there, releaseName: stated",
        ),
        release(&long, "1.1.0", ""),
        helm_repository(),
    ];
    fleet.write("app.yaml", &all.concat());
    let shortened = format!("ops/{}-11ee391211c6 app.yaml:19", &long[..40]);
    assert_eq!(
        denied_among(&fleet.check(), 3),
        [
            &shortened,
            "there/stated app.yaml:12",
            "there/there-moved app.yaml:5"
        ]
    );
}

#[test]
fn post_renderers_change_what_is_judged() {
    let fleet = Fleet::new("helm");
    let by_operation = "patches: [{target: {kind: Deployment}, patch: '- {op: replace, path: /spec/replicas, value: 1}'}]";
    let by_merge = "patchesStrategicMerge: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: broken}, spec: {strategy: {type: Recreate}}}]";
    let by_image = "images: [{name: registry.k8s.io/sig-storage/snapshot-controller, newName: example.org/shop}]";
    let all = [
        release(
            "broken",
            "1.0.0",
            &format!(
                "postRenderers: [{{kustomize: {{{by_operation}}}}}, {{kustomize: {{{by_merge}}}}}]"
            ),
        ),
        release(
            "other",
            "1.0.0",
            &format!("postRenderers: [{{kustomize: {{{by_image}}}}}]"),
        ),
        release("plain", "1.0.0", ""),
        helm_repository(),
    ];
    fleet.write("app.yaml", &all.concat());
    let outcome = fleet.check();
    assert_eq!(denied_among(&outcome, 3), ["ops/broken app.yaml:5"]);
    assert_eq!(
        found(&outcome, "missing-leader-election"),
        ["ops/plain app.yaml:19"]
    );
}

#[test]
fn a_budget_beside_a_release_covers_its_pods() {
    let fleet = Fleet::new("helm");
    let budget =
        crate::folder::ITS_BUDGET.replace("name: own-budget", "name: own-budget\n  namespace: ops");
    for cluster in ["prod", "dev"] {
        fleet.write(
            &format!("{cluster}/app.yaml"),
            &(release("snapshots", "1.0.0", "") + &helm_repository()),
        );
    }
    fleet.write("prod/budget.yaml", &budget);
    let outcome = fleet.check();
    assert_eq!(
        found(&outcome, "missing-disruption-budget"),
        ["ops/snapshots dev/app.yaml:5"]
    );
    assert!(!outcome.stdout.contains("own-budget"), "{}", outcome.stdout);
}

#[test]
fn the_source_of_one_named_file_is_found_elsewhere_in_the_repository() {
    let fleet = Fleet::new("helm");
    fleet.write("apps/store.yaml", &release("store", "1.1.0", ""));
    fleet.write("sources/charts.yaml", &helm_repository());
    assert_eq!(
        denied_among(&fleet.keelhold("check apps/store.yaml -o json"), 1),
        ["ops/store apps/store.yaml:5"]
    );
}

#[test]
fn what_is_not_rendered_is_named_and_passes_only_beside_what_is() {
    let fleet = Fleet::new("helm");
    let foreign = object(
        "HelmRelease",
        "foreign",
        "chart: {spec: {chart: ., sourceRef: {kind: GitRepository, name: theirs}}}",
    );
    let all = [
        release("future", "9.0.0", ""),
        release("refused", "1.0.0", "values: {fail: on purpose}"),
        foreign
            + &object(
                "GitRepository",
                "theirs",
                "url: 'https://git.example/them/charts'",
            ),
        helm_repository(),
    ];
    fleet.write("broken.yaml", &all.concat());
    let reasons = [
        "not judged: HelmRelease ops/future (./broken.yaml:5): app 9.0.0 from http://",
        "refused on purpose",
        "https://git.example/them/charts is another repository",
    ];
    let none = fleet.check().exits_with(2);
    assert_has(&none.stderr, &reasons);
    assert_has(
        &none.stderr,
        &["no workload of any release could be judged"],
    );

    fleet.write(
        "sound.yaml",
        &release("sound", "1.0.0", "values: {replicas: 0}"),
    );
    let some = fleet.keelhold("check .").exits_with(0);
    assert_has(&some.stderr, &reasons);
    assert_has(&some.stdout, &["with 1 of 4 releases rendered"]);
    assert_eq!(fleet.keelhold("check . --fail-on warn").code, 1);
}

#[test]
fn a_release_of_an_overlay_is_found_in_its_own_file() {
    let fleet = Fleet::new("helm");
    for namespace in ["east", "west"] {
        fleet.write(
            &format!("{namespace}/kustomization.yaml"),
            &format!("{{namespace: {namespace}, resources: [app.yaml]}}"),
        );
        fleet.write(
            &format!("{namespace}/app.yaml"),
            &(helm_repository() + &release("store", "1.1.0", "")),
        );
    }
    fleet.write("all/kustomization.yaml", "resources: [../east, ../west]");
    assert_eq!(
        denied_among(&fleet.check(), 2),
        ["east/store east/app.yaml:12", "west/store west/app.yaml:12"]
    );
}

#[test]
fn values_from_outside_the_input_may_be_another_clusters() {
    let fleet = Fleet::new("helm");
    let app = release(
        "store",
        "1.1.0",
        "valuesFrom: [{kind: ConfigMap, name: values}]",
    ) + &helm_repository();
    fleet.write("dev/app.yaml", &app);
    fleet.write("prod/app.yaml", &app);
    fleet.write(
        "prod/values.yaml",
        &data("ConfigMap", "values", "data: {values.yaml: 'replicas: 0'}"),
    );
    assert_eq!(
        denied_among(&fleet.keelhold("check prod/app.yaml -o json"), 1),
        [""; 0]
    );
    assert_has(
        &fleet.keelhold("check dev").stderr,
        &["ConfigMap values is taken from prod/values.yaml, which may be another cluster's"],
    );
    assert_eq!(denied(&fleet.check()), ["ops/store dev/app.yaml:5"]);
}

#[test]
fn a_misspelt_kind_is_an_error() {
    let fleet = Fleet::new("helm");
    for (kind, words) in [
        ("Helmrelease", "did you mean `HelmRelease`?"),
        ("HelmRelese", "did you mean `HelmRelease`?"),
        ("ＨｅｌｍＲｅｌｅａｓｅ", "has no kind"),
    ] {
        let misspelt = release("store", "1.1.0", "").replace("HelmRelease", kind);
        fleet.write("app.yaml", &misspelt);
        assert_has(&fleet.check().exits_with(2).stderr, &[words]);
    }
}
