//! A repository under check is not trusted, and what its Secrets hold is not shown.

use super::*;
use crate::OFFENDER;
use crate::process::assert_has;

#[test]
fn a_repositorys_text_never_becomes_a_flag_or_a_template_of_helms() {
    let fleet = Fleet::new("helm");
    let plugin = object(
        "Application",
        "plugin",
        "source: {repoURL: 'OWN_URL', path: ., plugin: {name: any}}",
    );
    for (text, why) in [
        (
            release("a", "1.0.0", "").replace("chart: app", "chart: --help"),
            "`--help` is not the name of a chart",
        ),
        (
            release("a", "1.0.0", "").replace("chart: app", "chart: ../app"),
            "`../app` is not the name of a chart",
        ),
        (
            release("a", "1.0.0", "releaseName: '{{ lower \"A\" }}'"),
            "cannot be the name of a release",
        ),
        (
            release("a", "1.0.0", "releaseName: a, targetNamespace: --help"),
            "cannot be the name of a namespace",
        ),
        (plugin, "no plugin is run"),
    ] {
        fleet.write("app.yaml", &(text + &helm_repository()));
        assert_has(&fleet.check().exits_with(2).stderr, &[why]);
    }
    for url in ["--help", "s3://HOST/charts", "file:///charts"] {
        fleet.write(
            "app.yaml",
            &(release("a", "1.0.0", "") + &helm_repository().replace("http://HOST", url)),
        );
        assert_has(
            &fleet.check().exits_with(2).stderr,
            &["is no http, https or oci address"],
        );
    }
}

#[test]
fn no_path_leads_out_of_the_repository() {
    let outside = Folder::with(&[
        ("app.yaml", OFFENDER),
        ("kustomization.yaml", "resources: [app.yaml]"),
    ]);
    let (folder, file) = (
        outside.path("").canonicalize().unwrap(),
        outside.path("app.yaml"),
    );
    let above = format!("../{}", folder.file_name().unwrap().display());
    let file = file.display();
    let argo = |source: &str| {
        object(
            "Application",
            "a",
            &format!("source: {{repoURL: 'OWN_URL', {source}}}"),
        )
    };
    let fleet = Fleet::new("helm");
    fleet.write_chart("chart", SOUND);
    fleet.write_chart("linked", SOUND);
    std::os::unix::fs::symlink(
        outside.path("app.yaml"),
        fleet.folder.path("linked/templates/more.yaml"),
    )
    .unwrap();
    let is_refused = |deployer: &str| {
        fleet.write("root.yaml", deployer);
        let outcome = fleet.keelhold("check root.yaml").exits_with(2);
        assert_has(&outcome.stderr, &["leads out of the repository"]);
    };
    is_refused(&kustomization("a", &above, ""));
    is_refused(&argo(&format!("path: {above}")));
    is_refused(&argo(&format!(
        "path: chart, helm: {{valueFiles: [../{above}/app.yaml]}}"
    )));
    is_refused(&argo(
        "path: chart, helm: {fileParameters: [{name: fail, path: /.git/config}]}",
    ));
    is_refused(&argo("path: linked"));
    std::os::unix::fs::symlink("../.git/config", fleet.folder.path("chart/token")).unwrap();
    is_refused(&argo("path: chart"));
    is_refused(&argo(
        "path: linked/templates, directory: {include: more.yaml}",
    ));
    fleet.write(
        "apps/base/kustomization.yaml",
        &format!("resources: [../../{above}]"),
    );
    for kustomized in [
        "resources: [base]".into(),
        "resources: [../linked/templates/more.yaml]".into(),
        format!("Resources: [{}]", folder.display()),
        format!("configMapGenerator: [{{name: a, files: ['key={file}']}}]"),
        format!(
            "generators: ['{{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {{name: a}}, files: [{file}]}}']"
        ),
    ] {
        fleet.write("apps/kustomization.yaml", &kustomized);
        is_refused(&kustomization("a", "apps", ""));
    }
}

#[test]
fn what_a_secret_holds_is_neither_printed_nor_cached() {
    let fleet = Fleet::new("helm");
    let from = |name: &str, key: &str| {
        release(
            name,
            "1.1.0",
            &format!("valuesFrom: [{{kind: Secret, name: held, valuesKey: {key}}}]"),
        )
    };
    let held = "stringData: {shown: 'name: hunter22', failing: 'fail: hunter22', broken: 'a: [hunter22', WORD: hunter22}";
    let all = [
        from("shown", "shown"),
        from("failing", "failing"),
        from("broken", "broken"),
        release("filled", "1.1.0", "values: {fail: '${WORD}'}"),
        release("fetched", "1.1.0", "").replace("name: charts", "name: private"),
        helm_repository(),
        object(
            "HelmRepository",
            "private",
            "url: 'http://me:hunter33@HOST/absent'",
        ),
        data("Secret", "held", held),
    ];
    fleet.write("apps/all.yaml", &all.concat());
    fleet.write(
        "root.yaml",
        &kustomization(
            "apps",
            "apps",
            "postBuild: {substituteFrom: [{kind: Secret, name: held}]}",
        ),
    );
    for format in ["text", "json", "sarif", "github", "exemptions"] {
        let Outcome { stdout, stderr, .. } = fleet.keelhold(&format!("check . -o {format}"));
        assert_has(&stdout, &["single-replica-recreate"]);
        assert_has(
            &stderr,
            &[
                "at app/templates/app.yaml:18, and its message may quote a Secret",
                "ops/filled",
                "ops/fetched",
            ],
        );
        // The second is how the chart encodes it.
        assert!(
            !["hunter", "aHVudGVy"]
                .iter()
                .any(|word| stdout.contains(word) || stderr.contains(word)),
            "{stdout}{stderr}"
        );
    }
    let explained = fleet.keelhold("explain .").succeeds();
    assert!(
        explained.contains("ops/***") && !explained.contains("hunter"),
        "{explained}"
    );
    assert_eq!(fleet.home.run("grep -r hunter .cache").code, 1);
}
