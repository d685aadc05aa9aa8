//! Deletes in mid-rollout, and taking a controller down.

use crate::harness::*;

fn one_of_each_kind() -> [Object; 3] {
    [
        deployment("deploy"),
        workload("StatefulSet", "set")
            .replicas(2)
            .spec(json!({"podManagementPolicy": "Parallel"})),
        workload("DaemonSet", "daemon"),
    ]
}

#[test]
fn a_delete_in_mid_rollout_is_refused_until_the_rollout_ends() {
    let ns = Lab::shared().namespace("delete");
    ns.run(&one_of_each_kind());
    for workload in one_of_each_kind().map(|workload| workload.reference()) {
        ns.start_stalled_rollout(&workload);
        assert_has(
            &ns.kubectl(&format!("delete {workload}"))
                .is_denied_by("delete-during-rollout"),
            &["it is rolling out", "expires at"],
        );
        ns.kubectl(&format!(
            "delete {workload} --cascade=orphan --dry-run=server"
        ))
        .succeeds();
    }
    let collection = "kubectl delete --raw /apis/apps/v1/namespaces/delete/deployments";
    ns.lab.sh(collection).is_denied_by("delete-during-rollout");
    for workload in one_of_each_kind().map(|workload| workload.reference()) {
        ns.kubectl(&format!("set image {workload} main={NEXT_APP}"))
            .succeeds();
        ns.wait_for_rollout(&workload);
        ns.kubectl(&format!("delete {workload}")).succeeds();
    }
}

/// Starts a rollout that cannot finish, and returns the denial of a delete.
fn held_delete(ns: &Namespace, workload: &str) -> String {
    ns.start_stalled_rollout(workload);
    ns.kubectl(&format!("delete {workload}"))
        .is_denied_by("delete-during-rollout")
}

#[test]
fn the_delete_guard_has_an_override() {
    let ns = Lab::shared().namespace("override");
    ns.run(&one_of_each_kind());
    for workload in one_of_each_kind().map(|workload| workload.reference()) {
        run_override(ns.lab, &held_delete(&ns, &workload));
        ns.kubectl(&format!("delete {workload}")).succeeds();
    }
}

#[test]
fn the_delete_guard_expires() {
    let ns = Lab::shared().namespace("expiry-delete");
    ns.run(&one_of_each_kind());
    let workloads = one_of_each_kind().map(|workload| workload.reference());
    for workload in &workloads {
        held_delete(&ns, workload);
    }
    let delete = format!("delete {} --ignore-not-found", workloads.join(" "));
    wait_until("every hold has ended", || ns.kubectl(&delete).is_ok());
}

#[test]
fn a_workload_with_no_pod_left_to_lose_is_not_held() {
    let ns = Lab::shared().namespace("nothing-to-lose");
    ns.run(&[workload("StatefulSet", "only")]);
    ns.start_stalled_rollout("statefulset/only");
    wait_until("its status shows the new pod", || {
        ns.get("statefulset/only")["status"]["updatedReplicas"] == 1
    });
    ns.kubectl("delete statefulset/only").succeeds();
}

#[test]
fn what_is_not_a_rollout_is_never_held() {
    let ns = Lab::shared().namespace("not-rollouts");
    let pinned = deployment("scaled").host_port(31_001);
    ns.run(&[pinned, workload("StatefulSet", "manual").on_delete()]);
    ns.apply(&list(&[
        deployment("first").image(MISSING_APP),
        deployment("down")
            .image("lab.invalid/missing:8")
            .recreate()
            .exempt("single-replica-recreate"),
    ]))
    .succeeds();
    ns.kubectl("scale deployment/scaled --replicas 3")
        .succeeds();
    ns.start_stalled_rollout("deployment/down");
    ns.kubectl(&format!("set image statefulset/manual main={NEXT_APP}"))
        .succeeds();
    ns.kubectl("delete statefulset/manual")
        .is_denied_by("delete-during-rollout");
    ns.kubectl("delete pod manual-0").succeeds();
    ns.wait_for_rollout("statefulset/manual");
    ns.kubectl("delete deployment/first deployment/scaled deployment/down statefulset/manual")
        .succeeds();
}

#[test]
fn deleting_the_namespace_in_mid_rollout_finishes() {
    let ns = Lab::shared().namespace("doomed");
    ns.run(&one_of_each_kind());
    one_of_each_kind()
        .iter()
        .for_each(|workload| ns.start_stalled_rollout(&workload.reference()));
    ns.lab
        .sh("kubectl delete namespace doomed --timeout 3m")
        .succeeds();
}

#[test]
fn helm_uninstall_in_mid_rollout_finishes_when_run_again() {
    let ns = Lab::shared().namespace("uninstalled");
    ns.lab.file(
        "app/templates/account.yaml",
        &object("v1", "ServiceAccount", "app").to_string(),
    );
    ns.lab.file(
        "app/templates/app.yaml",
        &deployment("app")
            .pod(json!({"serviceAccountName": "app"}))
            .to_string(),
    );
    let chart = ns
        .lab
        .file(
            "app/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        )
        .replace("/Chart.yaml", "");
    for helm in ["helm", "helm3"] {
        ns.lab
            .sh(&format!("{helm} install app {chart} -n uninstalled"))
            .succeeds();
        ns.wait_for_rollout("deployment/app");
        ns.start_stalled_rollout("deployment/app");
        ns.kubectl("delete deployment/app")
            .is_denied_by("delete-during-rollout");
        let uninstall = format!("{helm} uninstall app -n uninstalled");
        ns.lab.sh(&format!("{uninstall} || {uninstall}")).succeeds();
        assert!(!ns.exists("deployment/app"), "{helm}");
        wait_until("its pods are gone", || ns.names("pods").is_empty());
    }
}

#[test]
fn a_refused_helm_uninstall_shows_the_reason_and_the_way_out() {
    let ns = Lab::shared().namespace("uninstall-refused");
    ns.lab
        .file("bare/templates/app.yaml", &deployment("app").to_string());
    let chart = ns
        .lab
        .file(
            "bare/Chart.yaml",
            "{apiVersion: v2, name: bare, version: 1.0.0}",
        )
        .replace("/Chart.yaml", "");
    for helm in ["helm", "helm3"] {
        ns.lab
            .sh(&format!("{helm} install app {chart} -n {}", ns.name))
            .succeeds();
        ns.wait_for_rollout("deployment/app");
        ns.start_stalled_rollout("deployment/app");
        let uninstall = format!("{helm} uninstall app -n {}", ns.name);
        let printed = ns.lab.sh(&uninstall).exits_with(1).stderr;
        let annotate = "annotate --overwrite deployment app -n uninstall-refused keelhold.dev/exempt=delete-during-rollout";
        assert_has(
            &printed,
            &["If Helm is deleting this", "it is rolling out", annotate],
        );
        ns.kubectl(annotate).succeeds();
        ns.lab.sh(&uninstall).succeeds();
        wait_until("its pods are gone", || ns.names("pods").is_empty());
    }
}

#[test]
fn a_policy_can_keep_a_controller_from_being_stopped() {
    let ns = Lab::shared().namespace("takedown");
    ns.run(&[deployment("a")]);
    let scale = || ns.kubectl("scale deployment/a --replicas 0");
    scale().is_denied_by("controller-takedown");
    let denial = ns
        .kubectl("delete deployment/a")
        .is_denied_by("controller-takedown");
    run_override(ns.lab, &denial);
    scale().succeeds();
    ns.kubectl("delete deployment/a").succeeds();
}
