use super::*;
use crate::OFFENDER;
use crate::folder::UNGUARDED;
use crate::process::assert_has;

fn application(name: &str, sources: &str) -> String {
    object(
        "Application",
        name,
        &format!("destination: {{name: in-cluster, namespace: shop}}, {sources}"),
    )
}

fn of_chart(name: &str, helm: &str) -> String {
    application(
        name,
        &format!(
            "source: {{repoURL: 'http://HOST', chart: app, targetRevision: 1.1.0, helm: {{{helm}}}}}"
        ),
    )
}

fn of_path(name: &str, path: &str, more: &str) -> String {
    application(
        name,
        &format!("source: {{repoURL: 'OWN_URL', path: {path}, {more}}}"),
    )
}

#[test]
fn a_chart_gets_its_values_in_argo_cds_order() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        fleet.write("values/named.yaml", "name: from-file");
        let with_files = "sources: [{repoURL: 'HOST/charts', chart: app, targetRevision: '1.*', helm: {ignoreMissingValueFiles: true,
            valueFiles: [$own/values/named.yaml, $own/values/absent.yaml]}}, {repoURL: 'OWN_URL', ref: own}]";
        let all = [
            application("files", with_files),
            of_chart(
                "object",
                "values: 'replicas: 3', valuesObject: {name: from-object}",
            ),
            of_chart(
                "parameter",
                "values: 'name: from-text', parameters: [{name: name, value: set-$ARGOCD_APP_NAME}]",
            ),
            of_chart("named", "releaseName: stated"),
            of_chart("sound", "parameters: [{name: strategy, value: 'null'}]"),
        ];
        fleet.write("apps.yaml", &all.concat());
        let names = [
            "shop/from-file apps.yaml:5",
            "shop/from-object apps.yaml:12",
            "shop/set-parameter apps.yaml:19",
            "shop/stated apps.yaml:26",
        ];
        assert_eq!(denied_among(&fleet.check(), 5), names, "{helm}");
    }
}

#[test]
fn a_path_is_a_chart_a_kustomization_or_a_directory() {
    let fleet = Fleet::new("helm");
    fleet.write_chart("chart", SOUND);
    fleet.write("overlay/kustomization.yaml", "resources: [app.yaml]");
    fleet.write(
        "overlay/app.yaml",
        &UNGUARDED.replace("replicas: 2", "replicas: 2\n  strategy: {type: Recreate}"),
    );
    fleet.write("plain/deep/app.yaml", OFFENDER);
    let all = [
        of_path(
            "chart",
            "chart",
            "helm: {valueFiles: [values-unsound.yaml]}",
        ),
        of_path(
            "overlay",
            "overlay",
            "kustomize: {namePrefix: one-, replicas: [{name: snapshots, count: '1'}]}",
        ),
        of_path(
            "plain",
            "plain",
            "directory: {recurse: true, include: '{*.yaml,*.json}'}",
        ),
        of_path("shallow", "plain", ""),
        of_path(
            "picky",
            "plain",
            "directory: {recurse: true, exclude: 'deep/*'}",
        ),
    ];
    fleet.write("apps.yaml", &all.concat());
    let outcome = fleet.check();
    let names = [
        "shop/chart apps.yaml:5",
        "shop/one-snapshots apps.yaml:12",
        "shop/volume-controller apps.yaml:19",
    ];
    assert_eq!(denied_among(&outcome, 3), names);
    assert_has(
        &outcome.stdout,
        &["Application ops/plain and plain/deep/app.yaml:8"],
    );
}

#[test]
fn an_app_of_apps_is_followed_though_it_manages_itself() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "apps/all.yaml",
        &(of_path("root", "apps", "") + &of_path("more", "more", "helm: {values: 'child: store'}")),
    );
    fleet.write(
        "more/Chart.yaml",
        "{apiVersion: v2, name: more, version: 1.0.0}",
    );
    fleet.write(
        "more/templates/child.yaml",
        &of_chart("{{ .Values.child | default \"bare\" }}", ""),
    );
    assert_eq!(
        denied_among(&fleet.check(), 1),
        ["shop/store more/templates/child.yaml:3"]
    );
}

#[test]
fn a_budget_for_another_destination_covers_nothing() {
    let fleet = Fleet::new("helm");
    fleet.write("app/app.yaml", UNGUARDED);
    fleet.write("budget/budget.yaml", crate::folder::ITS_BUDGET);
    let (app, budget) = (of_path("app", "app", ""), of_path("budget", "budget", ""));
    fleet.write("apps.yaml", &format!("{app}{budget}"));
    assert_eq!(found(&fleet.check(), "missing-disruption-budget"), [""; 0]);
    fleet.write("apps.yaml", &(app + &budget.replace("in-cluster", "edge")));
    assert_eq!(
        found(&fleet.check(), "missing-disruption-budget"),
        ["shop/snapshots apps.yaml:5"]
    );
}

fn application_set(name: &str, path: &str, more: &str) -> String {
    let template = format!(
        "metadata: {{name: '{name}'}}, spec: {{destination: {{namespace: shop}}, source: {{repoURL: 'OWN_URL', path: '{path}'}}}}"
    );
    object(
        "ApplicationSet",
        "all",
        &format!("template: {{{template}}}, {more}"),
    )
}

#[test]
fn an_application_set_is_rendered_from_lists_and_from_the_repository() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        fleet.write_chart("apps/store", UNSOUND);
        fleet.write_chart("apps/old", SOUND);
        fleet.write("stages/prod/config.json", r#"{"stage": {"name": "prod"}}"#);
        let folders = "{git: {repoURL: 'OWN_URL', directories: [{path: 'apps/*'}, {path: apps/old, exclude: true}]}}";
        let files = "{git: {repoURL: 'OWN_URL', files: [{path: 'stages/**/config.json'}]}}";
        let list = "{list: {elements: [{stage: PROD}, {stage: DEV}]}, selector: {matchLabels: {stage: PROD}}}";
        for (name, path, more) in [
            (
                "prod-{{ path.basename }}",
                "{{path}}",
                format!("generators: [{folders}]"),
            ),
            (
                "{{stage.name}}-store",
                "apps/store",
                format!("generators: [{files}]"),
            ),
            (
                "{{ .stage | lower }}-{{ index .path.segments 1 }}",
                "{{ .path.path }}",
                format!(
                    "goTemplate: true, generators: [{{matrix: {{generators: [{list}, {folders}]}}}}]"
                ),
            ),
        ] {
            fleet.write("set.yaml", &application_set(name, path, &more));
            // The other workload is that of `apps/old`, which nothing deploys.
            assert_eq!(
                denied_among(&fleet.check(), 2),
                ["shop/prod-store set.yaml:5"],
                "{helm} {name}"
            );
        }
    }
}

#[test]
fn a_generator_that_needs_a_cluster_is_named() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "set.yaml",
        &application_set("{{name}}", "app", "generators: [{clusters: {}}]"),
    );
    let why = "not judged: ApplicationSet ops/all (./set.yaml:5): its clusters generator needs more than the repository";
    assert_has(&fleet.check().exits_with(2).stderr, &[why]);
}

#[test]
fn a_url_is_this_repositorys_by_a_remote_or_else_by_its_paths() {
    let fleet = Fleet::new("helm");
    fleet.write("plain/app.yaml", OFFENDER);
    let from = |url: &str, path: &str| {
        fleet.write(
            "app.yaml",
            &of_path("app", path, "").replace("OWN_URL", url),
        );
        fleet.keelhold("check app.yaml")
    };
    let taken = ["is taken to be the repository that is checked"];
    assert_has(
        &from("http://mirror.example:3000/ops/fleet", "plain")
            .exits_with(1)
            .stderr,
        &taken,
    );
    assert_has(
        &from("https://git.example/team/other", "plain")
            .exits_with(2)
            .stderr,
        &["is another repository"],
    );
    fleet.write(".git/config", "");
    assert_has(
        &from("https://git.example/team/other", "plain")
            .exits_with(1)
            .stderr,
        &taken,
    );
    assert_has(
        &from("https://git.example/team/other", ".")
            .exits_with(2)
            .stderr,
        &["no Git remote says"],
    );
}
