//! A rehearsal's plan: which changes it has, in what order, and where they are made.

mod acceptance;
mod following;
mod length;
mod places;

use super::*;

const SEALED_SECRETS: &str = "docker.io/bitnami/sealed-secrets-controller:0.36.6";
const VELERO: &str = "docker.io/velero/velero:v1.17.0";

fn application(name: &str) -> Object {
    deployment(name).label("keelhold.dev/controller", "false")
}

fn all_of(app: &str, pods: usize) -> Object {
    budget(app, app, json!({"minAvailable": pods}))
}

impl Report {
    fn steps(&self) -> &[Value] {
        self.0["plan"]["steps"].as_array().unwrap()
    }

    #[track_caller]
    fn has_steps(&self, remedies: &[&str]) -> &Self {
        let found: Vec<&Value> = self.steps().iter().map(|step| &step["remedy"]).collect();
        assert_eq!(found, remedies, "{:#}", self.0["plan"]);
        self
    }

    #[track_caller]
    fn ends(&self, outcome: &str) -> &Self {
        assert_eq!(
            self.0["plan"]["after"]["outcome"], outcome,
            "{:#}",
            self.0["plan"]
        );
        self
    }

    fn edits(&self) -> Vec<&Value> {
        let edits = self
            .steps()
            .iter()
            .filter_map(|step| step["edits"].as_array());
        edits.flatten().collect()
    }

    fn edited(&self) -> Vec<&str> {
        let edits = self.edits().into_iter();
        edits.map(|edit| edit["what"].as_str().unwrap()).collect()
    }
}

#[test]
fn a_safe_rehearsal_has_no_plan() {
    let saved = Saved::with_nodes(3)
        .run(web(), &["n1", "n2"])
        .with(one_at_a_time("web"));
    assert_eq!(
        saved.plan("upgrade").0["plan"],
        json!({"steps": [], "after": null})
    );
}

#[test]
fn one_workload_gets_a_change_of_its_own_and_many_get_a_switch() {
    let one = Saved::with_nodes(3).run(web(), &["n1"]);
    let report = one.plan("drain n1");
    report.has_steps(&["second-replica"]).ends("safe");
    assert_eq!(
        report.edited(),
        [
            "give Deployment web two replicas",
            "give Deployment web a PodDisruptionBudget of maxUnavailable 1"
        ]
    );

    let many = (0..20).fold(one, |saved, index| {
        saved.run(application(&format!("app{index}")), &["n1"])
    });
    let report = many.plan("drain n1");
    report.has_steps(&["keelhold"]).ends("safe");
    assert_eq!(
        report.steps()[0]["values"],
        json!(["drains.enabled=true", "drains.allWorkloads=true"])
    );
}

#[test]
fn what_must_run_alone_is_never_advised_a_second_replica() {
    for alone in [
        web().image(SEALED_SECRETS),
        web().image(VELERO).recreate(),
        web().electable(),
    ] {
        for saved in [
            Saved::with_nodes(3),
            Saved::with_nodes(3).with(all_of("web", 1)),
        ] {
            let report = saved.run(alone.clone(), &["n1"]).plan("drain n1");
            report.never_says("second-replica");
            let help = report.of("web")["help"].as_str().unwrap();
            assert!(
                !help.contains("two replicas") || help.starts_with("Turn on leader election"),
                "{help}"
            );
        }
    }
}

#[test]
fn a_program_that_is_not_known_gets_no_second_pod_that_it_never_had() {
    for unknown in [web().recreate(), workload("StatefulSet", "web")] {
        let saved = Saved::with_nodes(3).run(unknown, &["n1"]);
        saved.plan("drain n1").has_steps(&["accept"]).ends("gap");
    }
}

#[test]
fn a_second_replica_needs_room() {
    let pinned = web()
        .anti_affinity(json!({}))
        .pod(json!({"nodeSelector": {ZONE: "z1"}}));
    let saved = Saved::with_nodes(2).run(pinned, &["n1"]);
    saved.plan("drain n1").has_steps(&["by-hand"]);
}

#[test]
fn a_change_that_would_fail_the_upgrader_is_left_out() {
    let saved = Saved::with_nodes(3).run(web().ready_after(60), &["n1", "n2"]);
    saved
        .plan("upgrade")
        .has_steps(&["new-budget"])
        .ends("safe");
    saved
        .plan("upgrade --upgrader ansible")
        .has_steps(&["accept"]);
}

#[test]
fn budgets_are_loosened_or_merged() {
    let saved = Saved::with_nodes(3)
        .run(workload("StatefulSet", "pair"), &["n1", "n2"])
        .with(all_of("pair", 2))
        .run(workload("StatefulSet", "only"), &["n1"])
        .with(all_of("only", 1))
        .run(web(), &["n1", "n2"])
        .with(one_at_a_time("web"))
        .with(budget("strict", "web", json!({"minAvailable": 2})));
    let report = saved.plan("drain n1");
    report.ends("gap");
    assert_eq!(
        report.edited(),
        [
            "remove PodDisruptionBudget strict, since web covers its pods",
            "give PodDisruptionBudget pair maxUnavailable 1, and no minAvailable",
            "give PodDisruptionBudget only maxUnavailable 1, and no minAvailable",
        ]
    );
}

#[test]
fn a_budget_that_lacks_a_pod_or_has_an_owner_is_left_as_it_is() {
    let unready = json!({"status": {"conditions": []}});
    let pair = Saved::with_nodes(3).run(workload("StatefulSet", "db"), &["n1", "n2"]);
    let degraded = pair
        .clone()
        .with(all_of("db", 1).metadata(json!({"name": "keep"})))
        .patch("db-1", unready);
    let owner = object("example.com/v1", "Database", "orders");
    for saved in [degraded, pair.with(controlled(all_of("db", 2), &owner))] {
        saved.plan("drain n1").has_steps(&["by-hand"]);
    }
}

#[test]
fn a_webhook_that_takes_most_down_comes_first_with_all_of_its_entries() {
    let saved = Saved::with_nodes(3)
        .run(deployment("hook").recreate(), &["n1"])
        .run(workload("StatefulSet", "pair"), &["n1", "n2"])
        .with(all_of("pair", 2));
    let mut saved = guarded_by(saved, "hook", json!({}));
    let second = saved.0.last().unwrap().clone();
    saved
        .0
        .push(second.with(json!({"kind": "MutatingWebhookConfiguration"})));
    let report = saved.plan("drain n1");
    report
        .has_steps(&["webhook-exclusion", "looser-budget", "accept"])
        .ends("gap");
    assert_eq!(report.steps()[0]["edits"].as_array().unwrap().len(), 2);
}

#[test]
fn a_step_that_would_do_harm_alone_comes_after_the_one_that_it_needs() {
    let saved = Saved::with_nodes(3)
        .run(deployment("hook").recreate(), &["n1"])
        .run(workload("StatefulSet", "only"), &["n1"])
        .with(all_of("only", 1));
    let report = guarded_by(saved, "hook", json!({})).plan("drain n1");
    report.has_steps(&["webhook-exclusion", "yielding-budget", "accept"]);
    assert_eq!(report.steps()[1]["needsEarlierSteps"], true);
    assert_eq!(report.steps()[1]["workloads"][0]["alone"], "down");
}

#[test]
fn a_switch_that_leaves_only_the_wait_for_a_lease_is_still_advised() {
    let electing = |name| deployment(name).electable().args(&["--leader-elect"]);
    let unheld = object("coordination.k8s.io/v1", "Lease", "other")
        .metadata(json!({"namespace": "default"}));
    let saved = ["a", "b", "c"]
        .into_iter()
        .fold(Saved::with_nodes(2).with(unheld), |saved, name| {
            saved.run(electing(name), &["n1"])
        });
    saved.plan("drain n1").has_steps(&["keelhold", "accept"]);
}

#[test]
fn nothing_is_added_that_may_be_there_unseen() {
    let held = Saved::with_nodes(3)
        .run(web(), &["n1"])
        .with(all_of("web", 1));
    let partial = held
        .clone()
        .run(application("other"), &["n2"])
        .without("other-r1-0");
    partial
        .plan("drain n1")
        .never_says("second-replica")
        .never_says("Install Keelhold");

    let many = ["a", "b", "c"]
        .into_iter()
        .fold(held, |saved, name| saved.run(deployment(name), &["n1"]));
    many.plan("drain n1").has_steps(&["keelhold"]);
    let stopped = many.run(keelhold_server(&[]), &[]);
    stopped.plan("drain n1").has_steps(&["second-replica"]);
}

#[test]
fn spare_nodes_are_tried_where_room_is_lacking() {
    let full = Saved::with_nodes(2)
        .run(web().container(requests("3")), &["n1", "n2"])
        .run(
            deployment("pair").container(requests("500m")),
            &["n1", "n1"],
        )
        .run(
            deployment("filler").container(requests("500m")),
            &["n2", "n2"],
        )
        .with(one_at_a_time("web"))
        .with(one_at_a_time("pair"))
        .with(one_at_a_time("filler"));
    let report = full.plan("upgrade");
    report.shows("pair", "stuck", &[]);
    report.has_steps(&["spare-nodes"]).ends("safe");
    assert_eq!(report.steps()[0]["spare"], 1);
}

#[test]
fn an_apply_gets_another_strategy_in_its_manifests() {
    let abrupt = web().rolling(0, 1);
    let files = folder(&[(
        "new.json",
        abrupt.clone().image(NEXT_APP).to_string().as_bytes(),
    )]);
    let saved = Saved::with_nodes(2).run(abrupt, &["n1"]);
    let report = saved.plan(&format!("apply {}", files.path().display()));
    report.has_steps(&["surge-first"]).ends("safe");
    assert_eq!(report.edits()[0]["where"], "the manifests that you apply");
    assert_eq!(report.edits()[0]["command"], Value::Null);
}

#[test]
fn without_trials_the_findings_are_grouped_by_cause_and_nothing_is_promised() {
    let saved = Saved::with_nodes(3)
        .run(web(), &["n1"])
        .run(application("shop"), &["n1"])
        .run(application("held"), &["n1"])
        .with(all_of("held", 1));
    let report = saved.plan("drain n1 --trials never");
    report.has_steps(&["by-hand", "by-hand"]);
    assert_eq!(report.steps()[0]["workloads"][0]["name"], "held");
    assert_eq!(report.steps()[1]["workloads"][0]["name"], "web");
    assert_eq!(report.0["plan"]["after"], Value::Null);
}
