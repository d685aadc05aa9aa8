use super::*;
use crate::process::assert_has;

#[test]
fn a_chart_is_downloaded_once_and_a_range_is_looked_up_again() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        fleet.write(
            "app.yaml",
            &(release("a", "1.1.0", "") + &release("b", "1.1.0", "") + &helm_repository()),
        );
        assert_eq!(denied_among(&fleet.check(), 2).len(), 2);
        assert_eq!(
            fleet.server.take_requests(),
            ["/index.yaml", "/app-1.1.0.tgz"]
        );
        assert_eq!(denied_among(&fleet.check(), 2).len(), 2);
        assert_eq!(fleet.server.take_requests(), [""; 0]);

        fleet.write("app.yaml", &(release("a", "1.x", "") + &helm_repository()));
        assert_eq!(denied_among(&fleet.check(), 1).len(), 1);
        assert_eq!(fleet.server.take_requests(), ["/index.yaml"]);
        fleet.server.publish("app", "1.2.0", &chart("1.2.0", SOUND));
        assert_eq!(denied_among(&fleet.check(), 1).len(), 0);

        let written = fleet
            .home
            .run("find . -type f -not -path ./.cache/keelhold/*")
            .succeeds();
        assert_eq!(written, "", "{helm}");
    }
}

#[test]
fn a_silent_host_is_asked_once_and_a_range_falls_back_on_the_cache() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "app.yaml",
        &(release("ranged", "1.x", "") + &helm_repository()),
    );
    assert_eq!(denied_among(&fleet.check(), 1), ["ops/ranged app.yaml:5"]);
    fleet.server.take_requests();
    fleet.server.fall_silent();
    let in_registry = object(
        "OCIRepository",
        "c",
        "url: 'oci://HOST/charts/app', insecure: true, ref: {tag: 1.0.0}",
    ) + &object(
        "HelmRelease",
        "c",
        "chartRef: {kind: OCIRepository, name: c}",
    );
    fleet.write(
        "more.yaml",
        &(release("a", "1.0.0", "") + &release("b", "2.0.0", "") + &in_registry),
    );
    let outcome = fleet.keelhold("check . -o json --fetch-timeout 2");
    assert_eq!(denied(&outcome), ["ops/ranged app.yaml:5"]);
    let once = format!(
        "HelmRelease ops/b (./more.yaml:12), HelmRelease ops/c (./more.yaml:26): {} did not answer in 2 s",
        fleet.server.host
    );
    assert_has(
        &outcome.stderr,
        &[&once, "the cached chart may no longer be the newest"],
    );
    // On a busy machine helm may not get as far as its request.
    assert!(fleet.server.take_requests().len() <= 1);
}

#[test]
fn runs_at_once_share_the_cache() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "app.yaml",
        &(release("a", "1.1.0", "") + &release("b", "1.x", "") + &helm_repository()),
    );
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(denied_among(&fleet.check(), 2).len(), 2));
        }
    });
    assert_eq!(
        fleet
            .home
            .run("find .cache/keelhold -name Chart.yaml")
            .succeeds()
            .lines()
            .count(),
        1
    );
}

#[test]
fn a_private_repository_is_reached_with_helms_own_login() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        fleet.server.require_login("Basic bWU6d29yZA==");
        fleet.write("app.yaml", &(release("a", "1.x", "") + &helm_repository()));
        assert_has(&fleet.check().exits_with(2).stderr, &["401 Unauthorized"]);
        let add = format!(
            "repo add private http://{} --username me --password word",
            fleet.server.host
        );
        run(
            &mut fleet.command(fleet.home.path("bin/helm").to_str().unwrap(), &add),
            b"",
        )
        .succeeds();
        let state = || {
            fleet
                .home
                .run("find .config .cache/helm -printf %p:%T@,")
                .succeeds()
        };
        let before = state();
        assert_eq!(denied_among(&fleet.check(), 1), ["ops/a app.yaml:5"]);
        assert_eq!(state(), before);
    }
}

#[test]
fn missing_dependencies_are_built_in_a_private_copy() {
    for helm in BOTH_HELMS {
        let fleet = Fleet::new(helm);
        let umbrella = |name: &str, dependency: &str| {
            format!(
                "{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{{{dependency}}}]}}"
            )
        };
        fleet.write(
            "outer/Chart.yaml",
            &umbrella(
                "outer",
                "name: inner, version: 1.0.0, repository: 'file://../inner'",
            ),
        );
        fleet.write(
            "inner/Chart.yaml",
            &umbrella(
                "inner",
                "name: app, version: 1.1.0, repository: 'oci://HOST/charts'",
            ),
        );
        let ranged = "name: app, version: '>=1.0.0', repository: 'http://HOST'";
        fleet.write("locked/Chart.yaml", &umbrella("locked", ranged));
        fleet.write(
            "locked/Chart.lock",
            &format!("dependencies: [{{{}}}]", ranged.replace(">=1.0.0", "1.1.0")),
        );
        fleet.write("free/Chart.yaml", &umbrella("free", ranged));
        let outcome = fleet.keelhold("check outer locked free -o json");
        assert_eq!(
            denied_among(&outcome, 3),
            [
                "default/locked locked/Chart.yaml:0",
                "default/outer outer/Chart.yaml:0"
            ],
            "{helm}"
        );
        assert_eq!(
            fleet
                .folder
                .run("find outer inner locked free -type f")
                .succeeds()
                .lines()
                .count(),
            5
        );
    }
}

#[test]
fn no_render_fetches_nothing() {
    let fleet = Fleet::new("helm");
    fleet.write(
        "app.yaml",
        &(release("a", "1.1.0", "") + &helm_repository()),
    );
    assert_has(
        &fleet.keelhold("check . --no-render").exits_with(2).stderr,
        &["--no-render leaves the releases out"],
    );
    fleet.write("plain.yaml", crate::folder::UNGUARDED);
    assert_has(
        &fleet.keelhold("check . --no-render").exits_with(0).stderr,
        &["not judged: 1 HelmRelease"],
    );
    assert_eq!(fleet.server.take_requests(), [""; 0]);
    assert!(!fleet.home.path(".cache").exists());
}
