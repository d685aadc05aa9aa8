//! The continuous audit: reports, Events and metrics.

use crate::harness::*;

const CHART: &str = "charts/keelhold/files";

/// Each result of a namespace's reports, as "NAME RULE RESULT".
fn results(lab: &Lab, plural: &str, namespace: &str) -> Vec<String> {
    let filter = r#"'.items[].results[] | "\(.resources[0].name) \(.rule) \(.result)"'"#;
    lab.sh(&format!(
        "kubectl get {plural} -n {namespace} -o json | jq -r {filter} | sort"
    ))
    .succeeds()
    .lines()
    .map(String::from)
    .collect()
}

/// The API server's count of writes to the types that Keelhold can write, Leases aside.
fn writes(lab: &Lab) -> f64 {
    let metrics = lab
        .sh("kubectl get --raw /metrics | grep ^apiserver_request_total")
        .succeeds();
    let resources = [
        "reports",
        "policyreports",
        "poddisruptionbudgets",
        "configmaps",
        "secrets",
        "events",
        "subjectaccessreviews",
        "validatingwebhookconfigurations",
        "mutatingwebhookconfigurations",
    ];
    let count = |resource, verb| {
        metric(
            &metrics,
            "apiserver_request_total",
            &[
                &format!("resource=\"{resource}\""),
                &format!("verb=\"{verb}\""),
            ],
        )
    };
    resources
        .iter()
        .flat_map(|resource| ["POST", "PUT", "PATCH", "DELETE"].map(|verb| count(resource, verb)))
        .filter(|count| !count.is_nan())
        .reduce(|sum, count| sum + count)
        .expect("the API server counts no writes")
}

#[test]
fn findings_are_kept_current_in_reports_and_a_real_prometheus() {
    let lab = Lab::start("monitoring");
    let (ns, system) = (
        lab.namespace("team"),
        Namespace {
            lab: &lab,
            name: "kube-system".into(),
        },
    );
    ns.run(&[deployment("old").recreate()]);
    lab.add_crds("add-on-crds.yaml");
    lab.install(
        "--set monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true",
    );
    let targets: Vec<String> = lab
        .keelhold_pods()
        .iter()
        .map(|pod| format!("{}:9090", pod["status"]["podIP"].as_str().unwrap()))
        .collect();
    let rules = lab.file(
        "rules.json",
        &lab.own_namespace().get("prometheusrule/keelhold")["spec"].to_string(),
    );
    // The job that prometheus-operator makes of the ServiceMonitor.
    let endpoint =
        lab.own_namespace().get("servicemonitor/keelhold")["spec"]["endpoints"][0].take();
    let job = json!({
        "job_name": "keelhold",
        "honor_labels": endpoint["honorLabels"] == true,
        "static_configs": [{"targets": targets, "labels": {"endpoint": endpoint["port"]}}],
    });
    let config = json!({"global": {"scrape_interval": "2s"}, "rule_files": [rules], "scrape_configs": [job]});
    let config = lab.file("prometheus.yaml", &config.to_string());
    let _prometheus = lab.spawn(&format!("$PROMETHEUS/bin/prometheus --config.file {config} --storage.tsdb.path {config}.data --web.listen-address 127.0.0.1:9091 2>/dev/null"));
    ns.wait_for_event("old", "Finding", "single-replica-recreate");

    // The report APIs arrive while it runs, the older one first.
    lab.add_crds("wgpolicy-crd.yaml");
    let expected = [
        "old single-replica warn",
        "old single-replica-recreate fail",
    ];
    wait_until("there is a PolicyReport", || {
        results(&lab, "policyreports", "team") == expected
    });
    lab.add_crds("openreports-crd.yaml");
    wait_until("a Report has replaced it", || {
        results(&lab, "reports", "team") == expected && ns.names("policyreports").is_empty()
    });
    system.run(&[deployment("skipped").recreate()]);
    wait_until("a namespace that admission skips is reported", || {
        results(&lab, "reports", "kube-system")
            .contains(&"skipped single-replica-recreate fail".into())
    });
    ns.kubectl("annotate deployment/old keelhold.dev/exempt=single-replica-recreate")
        .succeeds();
    wait_until("the report has changed", || {
        results(&lab, "reports", "team").contains(&"old single-replica-recreate skip".into())
    });
    system.kubectl("delete deployment/skipped").succeeds();
    wait_until("the report has gone with its subject", || {
        system.names("reports").is_empty() && system.names("pods").is_empty()
    });

    // The leader's own clock, so that the quiet minute is one in which it ran, and holds a full resync.
    let renewed = || {
        lab.own_namespace().get("lease/keelhold")["spec"]["renewTime"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
    };
    let mut quiet = (writes(&lab), renewed());
    wait_until(
        "nothing but the Lease has been written for over a minute",
        || {
            let (count, now) = (writes(&lab), renewed());
            if count != quiet.0 {
                quiet = (count, now);
            }
            now - quiet.1 > 65
        },
    );
    let finding_events = ns.items("events --field-selector reason=Finding");
    assert!(
        finding_events.iter().all(|event| event["count"] == 1),
        "{finding_events:?}"
    );

    let dashboard: Value = serde_json::from_str(
        lab.own_namespace().get("configmap/keelhold-dashboard")["data"]["keelhold.json"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let queries = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|panel| panel["targets"][0]["expr"].as_str().unwrap());
    for query in queries {
        wait_until(&format!("there is data for {query}"), || {
            ns.apply(&deployment("new").recreate())
                .is_denied_by("single-replica-recreate");
            let answer = lab
                .pipe(
                    query,
                    "curl -s http://127.0.0.1:9091/api/v1/query --data-urlencode query@-",
                )
                .json();
            answer["data"]["result"]
                .as_array()
                .is_some_and(|series| series.iter().any(|sample| sample["value"][1] != "NaN"))
        });
    }
    let endpoints = lab
        .sh("curl -s http://127.0.0.1:9091/api/v1/label/endpoint/values")
        .json();
    assert_has(&endpoints["data"].to_string(), &["mutate", "validate"]);
    assert_eq!(
        lab.metric("keelhold_findings", &["single-replica-recreate", "exempt"]),
        1.0
    );
    lab.sh(&format!("$PROMETHEUS/bin/promtool check rules {CHART}/alerts.yaml && $PROMETHEUS/bin/promtool test rules tests/cluster/fixtures/alert-tests.yaml")).succeeds();
    lab.sh("helm uninstall keelhold -n keelhold").succeeds();
    assert_eq!(lab.sh("kubectl get reports -A -o name").succeeds(), "");
}

#[test]
fn a_cluster_scoped_resource_is_reported_once_the_chart_grants_what_its_policy_needs() {
    let lab = Lab::start("appliances");
    let own = lab.own_namespace();
    let appliance =
        |name| object("example.com/v1", "Appliance", name).spec(json!({"strategy": "Recreate"}));
    lab.add_crds("wgpolicy-crd.yaml");
    lab.apply(&appliance("old"));
    let policies = "--set-file policies.tests=tests/cluster/fixtures/appliance-policies.yaml";
    lab.install(policies);
    for problem in [
        "which Keelhold cannot read",
        "the webhook is not registered for it",
        "only with failurePolicy: Fail",
    ] {
        own.wait_for_event("keelhold-policies", "Degraded", problem);
    }

    let grant = r#"--set-json 'resources=[{"group": "example.com", "version": "v1", "resource": "appliances"}]'"#;
    lab.install(&format!("{policies} {grant} --set failurePolicy=Fail"));
    let is_reported = |plural| {
        results(&lab, plural, "default").contains(&"old single-replica-recreate fail".into())
    };
    wait_until("there is a ClusterPolicyReport", || {
        is_reported("clusterpolicyreports")
    });
    wait_until("the problems have ended", || {
        lab.metric("keelhold_problems", &[]) == 0.0
    });
    own.apply(&appliance("new"))
        .is_denied_by("single-replica-recreate");
    lab.add_crds("openreports-crd.yaml");
    wait_until("a ClusterReport has replaced it", || {
        is_reported("clusterreports") && own.names("clusterpolicyreports").is_empty()
    });
    lab.sh("helm uninstall keelhold -n keelhold").succeeds();
    assert_eq!(own.names("clusterreports"), [""; 0]);
}
