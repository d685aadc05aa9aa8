//! What a dump lacks is unknown. It makes nothing safe, down or stuck, and gives no finding.

use super::*;

fn gathered(saved: &Saved) -> Folder {
    let folder = Folder::with(&[]);
    write_must_gather(&folder, "dump", saved);
    folder
}

fn bundled(saved: &Saved) -> Folder {
    let folder = Folder::with(&[]);
    write_bundle(&folder, "dump", saved);
    folder
}

#[track_caller]
fn assert_lacks(report: &Report, parts: &[&str]) {
    let unknown = report.0["unknown"].as_array().unwrap();
    assert_eq!(unknown.len(), 1, "{unknown:?}");
    assert_has(unknown[0].as_str().unwrap(), parts);
}

#[test]
fn what_was_not_collected_is_not_missing_and_is_said_once() {
    let needy = with_account(deployment("needy"), "own").pod(json!({"priorityClassName": "high"}));
    let saved = cluster()
        .run(
            needy.container(json!({"envFrom": [{"secretRef": {"name": "own"}}]})),
            &["n1"],
        )
        .with(object("v1", "ServiceAccount", "other"))
        .with(object("v1", "Secret", "other"))
        .with(object("scheduling.k8s.io/v1", "PriorityClass", "other"));
    saved
        .rehearse_as_saved("drain n1")
        .shows("needy", "down", &["does not exist"]);
    let report = drain(&gathered(&saved), "dump");
    report
        .shows("needy", "unknown", &[])
        .shows("web", "unknown", &[])
        .never_says("does not exist");
    assert_lacks(&report, &["serviceaccounts", "whole namespaces"]);
    assert_eq!(report.0.to_string().matches("serviceaccounts").count(), 1);
}

#[test]
fn what_was_collected_still_shows_harm() {
    let configured = json!({"envFrom": [{"configMapRef": {"name": "deleted"}}]});
    let saved = cluster().run(deployment("broken").container(configured), &["n1"]);
    let cause = ["ConfigMap deleted does not exist"];
    drain(&gathered(&saved), "dump").shows("broken", "may down", &cause);
    let closed = cluster().with(budget("web", "web", json!({"maxUnavailable": 0})));
    drain(&gathered(&closed), "dump").shows("web", "stuck", &["maxUnavailable 0"]);
}

#[test]
fn a_list_that_failed_or_has_more_pages_is_not_whole() {
    let budgets = "dump/cluster-resources/pod-disruption-budgets/default.json";
    let paged = r#"{"kind": "PodDisruptionBudgetList", "apiVersion": "policy/v1", "metadata": {"continue": "x"}, "items": []}"#;
    for text in [None, Some(""), Some(paged)] {
        let folder = bundled(&cluster().run(deployment("controller"), &["n1", "n2"]));
        assert_has(
            &check(&folder, "dump").stdout,
            &["missing-disruption-budget"],
        );
        match text {
            Some(text) => folder.write(budgets, text),
            None => std::fs::remove_file(folder.path(budgets)).unwrap(),
        }
        let report = drain(&folder, "dump");
        assert_lacks(
            report.shows("web", "unknown", &[]),
            &["poddisruptionbudgets"],
        );
        let checked = check(&folder, "dump");
        assert!(!checked.stdout.contains("missing-disruption-budget"));
        assert_eq!(checked.stderr.matches("poddisruptionbudgets").count(), 1);
    }
}

#[test]
fn a_namespace_that_was_not_collected_may_take_any_room() {
    let folder = bundled(&cluster().with(object("v1", "Namespace", "private")));
    let report = drain(&folder, "dump");
    assert_lacks(
        report.shows("web", "unknown", &[]),
        &["pods", "such as private"],
    );

    let folder = bundled(&cluster());
    let chosen = r#"[{"metadata": {"name": "default"}}]"#;
    folder.write("dump/cluster-resources/namespaces.json", chosen);
    let report = drain(&folder, "dump");
    assert_lacks(report.shows("web", "unknown", &[]), &["whole namespaces"]);
}

#[test]
fn a_secret_that_a_bundle_does_not_list_makes_its_user_unknown() {
    let user = deployment("user").container(json!({"envFrom": [{"secretRef": {"name": "own"}}]}));
    drain(&bundled(&cluster().run(user, &["n1", "n2"])), "dump")
        .shows("user", "unknown", &["needs a Secret"])
        .shows("web", "safe", &[]);
}

#[test]
fn a_webhook_whose_pods_were_not_collected_is_not_down() {
    let elsewhere = json!({"clientConfig": {"service": {"namespace": "policy", "name": "hook"}}});
    let saved = guarded_by(
        cluster().run(deployment("lone"), &["n1"]),
        "hook",
        elsewhere,
    )
    .patch("hook", json!({"metadata": {"namespace": "policy"}}));
    let report = drain(&gathered(&saved), "dump");
    assert_lacks(report.shows("lone", "unknown", &[]), &["whole namespaces"]);
}

#[test]
fn a_pod_may_find_its_place_among_what_was_not_collected() {
    let term = json!({"topologyKey": ZONE, "namespaces": ["cache"], "labelSelector": {"matchLabels": {"app": "cache"}}});
    let affinity =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let saved = cluster().run(
        deployment("near").pod(json!({"affinity": affinity})),
        &["n1"],
    );
    saved
        .rehearse_as_saved("drain n1")
        .shows("near", "down", &[]);
    drain(&gathered(&saved), "dump").shows("near", "unknown", &[]);

    let one_node = cluster().run(deployment("lone"), &["n1"]).without("n2");
    drain(&gathered(&one_node), "dump").shows("lone", "unknown", &[]);
}

#[test]
fn a_pod_that_was_ending_is_not_overdue_by_todays_clock() {
    let ending = json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:30Z"}});
    let saved = cluster().patch("web-r1-0", ending);
    let report = drain(&gathered(&saved), "dump");
    assert_eq!(report.0["outcome"], "unknown");

    let later = json!({"status": {"startTime": "2020-01-02T00:00:00Z"}});
    let report = drain(&gathered(&saved.patch("web-r1-1", later)), "dump");
    report.shows("web", "may stuck", &["still Terminating"]);
}

#[test]
fn a_namespace_that_was_not_collected_does_not_refuse_an_apply() {
    let folder = gathered(&cluster());
    let manifest = web().metadata(json!({"namespace": "shop"}));
    folder.write("web.json", &manifest.to_string());
    let applied = folder.keelhold("rehearse apply web.json -o json --from dump");
    Report(applied.json()).shows("web", "unknown", &[]);
}

#[test]
fn kubectls_output_fills_in_what_a_dump_lacks() {
    let closed = budget("web", "web", json!({"maxUnavailable": 0}));
    let folder = Folder::with(&[("budgets.json", &list(&[closed]).to_string())]);
    write_cluster_info(&folder, "dump", &cluster(), "json");
    assert_lacks(&drain(&folder, "dump"), &["poddisruptionbudgets"]);
    drain(&folder, "dump --from budgets.json")
        .shows("web", "stuck", &[])
        .never_says("poddisruptionbudgets");
}

#[test]
fn only_whole_roles_show_that_a_controller_never_leads() {
    let elector = with_account(deployment("elector"), "own").args(&["--leader-elect"]);
    let mut saved = cluster().run(elector, &["n1"]);
    saved.0.extend(lease_access("other", &["get"]));
    let never_leads = |folder: &Folder| {
        check(folder, "dump")
            .stdout
            .contains("missing-lease-access")
    };
    assert!(never_leads(&bundled(&saved)));
    assert!(!never_leads(&gathered(&saved)));
}

#[test]
fn what_a_dump_lacks_fails_a_check_only_where_warnings_do() {
    let sound = Saved::with_nodes(2)
        .run(web(), &["n1", "n2"])
        .with(one_at_a_time("web"));
    let folder = gathered(&sound);
    let outcome = folder.keelhold("check dump").exits_with(0);
    assert_has(
        &outcome.stderr,
        &["note: dump: the dump has no full list of"],
    );
    let strict = folder.keelhold("check dump --fail-on warn").exits_with(1);
    assert_has(&strict.stdout, &["1 workload: 1 audit only"]);
}
