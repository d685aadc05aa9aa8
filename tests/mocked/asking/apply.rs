//! The objects of an apply.

use super::*;

fn apply(mock: &MockApi, objects: &[Object]) -> Value {
    let folder = Folder::with(&[("new.json", &list(objects).to_string())]);
    rehearse(
        mock,
        &format!("apply {}", folder.path("new.json").display()),
    )
}

fn applied_by_helm(workload: Object) -> Object {
    let entry = json!({"manager": "helm", "operation": "Apply", "fieldsV1": {"f:spec": {}}});
    workload.metadata(json!({"managedFields": [entry]}))
}

#[test]
fn the_stored_template_tells_whether_a_workload_rolls() {
    let web = deployment("web").recreate();
    let mirrored = web.clone().image("mirror.example.com/app:1");
    for (stored, outcome) in [(&mirrored, "safe"), (&web, "gap")] {
        let mock = running(&[applied_by_helm(stored.clone())]);
        mock.admit(|call, object| {
            if call.plural == "deployments" {
                *object = Object(object.take()).image("mirror.example.com/app:1").0;
            }
            Ok(())
        });
        assert_shows(
            &apply(&mock, std::slice::from_ref(&web)),
            "web",
            outcome,
            &[],
        );
    }
}

#[test]
fn a_field_that_only_kubectl_would_remove_still_rolls_the_pods() {
    let web = deployment("web").recreate();
    let mock = running(&[web.clone().container(json!({"imagePullPolicy": "Always"}))]);
    assert_shows(&apply(&mock, &[web]), "web", "gap", &[]);
}

#[test]
fn a_refusal_that_only_a_server_side_apply_gets_counts_only_where_that_is_used() {
    let message = r#"Deployment.apps "web" is invalid: spec.strategy.rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'"#;
    for (stored, outcome) in [
        (deployment("web"), "gap"),
        (applied_by_helm(deployment("web")), "refused"),
    ] {
        let mock = running(&[stored]);
        mock.admit(move |call, _| match call.verb {
            "patch" => Err((422, message.into())),
            _ => Ok(()),
        });
        let report = apply(&mock, &[deployment("web").recreate().image(NEXT_APP)]);
        assert_shows(&report, "web", outcome, &[]);
    }
}

#[test]
fn an_object_of_any_kind_is_refused_without_the_value_that_the_server_quotes() {
    let mock = running(&[deployment("web")]);
    let class = object("example.com/v1", "Widget", "fast");
    mock.put("team", &class);
    let message = r#"Widget.example.com "fast" is invalid: spec: Invalid value: {"key":"hunter2"}: field is immutable"#;
    refuse(&mock, "widgets", 422, message);
    let report = apply(&mock, &[class]);
    assert_shows(
        &report,
        "fast",
        "refused",
        &["field is immutable", "Leave spec as it is"],
    );
    assert!(!report.to_string().contains("hunter2"), "{report}");
}

#[test]
fn a_rollout_whose_pod_is_refused_is_stuck() {
    let mock = running(&[deployment("web")]);
    refuse(
        &mock,
        "pods",
        403,
        r#"pods "web-x" is forbidden: pod rejected: RuntimeClass "gvisor" not found"#,
    );
    let report = apply(&mock, &[deployment("web").image(NEXT_APP)]);
    assert_shows(&report, "web", "stuck", &["Create gvisor first"]);
}

#[test]
fn what_needs_another_object_of_the_apply_is_not_refused() {
    let mock = running(&[deployment("web")]);
    let message = r#"pods "web-x" is forbidden: error looking up service account team/runner: serviceaccount "runner" not found"#;
    refuse(&mock, "pods", 403, message);
    let definition = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "gadgets.example.com",
    );
    mock.put(
        "",
        &object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "others.example.com",
        ),
    );
    let gadget = object("example.com/v1", "Gadget", "first");
    let report = apply(
        &mock,
        &[
            deployment("web").pod(json!({"serviceAccountName": "runner"})),
            object("v1", "ServiceAccount", "runner"),
            definition.spec(json!({"group": "example.com", "names": {"kind": "Gadget"}})),
            gadget.clone(),
        ],
    );
    assert_eq!(report["outcome"], "safe", "{report:#}");
    assert_assumes(
        &report,
        &["Gadget first and 1 more (it depends on another object of the apply)"],
    );
    assert_shows(
        &apply(&mock, &[gadget]),
        "first",
        "may refused",
        &["serves no Gadget"],
    );
}

#[test]
fn a_user_who_may_not_write_sends_no_object() {
    let mock = running(&[deployment("web")]);
    mock.permit_only(&[]);
    let report = apply(&mock, &[deployment("web").image(NEXT_APP)]);
    assert_shows(&report, "web", "safe", &[]);
    assert_assumes(
        &report,
        &["Deployment web and 1 more (this user may not send the dry run)"],
    );
    assert_eq!(dry_runs(&mock).len(), 0);
}

#[test]
fn a_manifest_that_only_a_server_side_apply_cannot_read_passes() {
    let message = r#"failed to create typed patch object (team/web; apps/v1, Kind=Deployment): .spec.template.spec.containers[name="main"].env: duplicate entries for key [name="A"]"#;
    for (refused_verbs, outcome) in [(&["patch"][..], "safe"), (&["patch", "update"], "refused")] {
        let mock = running(&[deployment("web")]);
        mock.admit(move |call, _| match refused_verbs.contains(&call.verb) {
            true => Err((500, message.into())),
            false => Ok(()),
        });
        let report = apply(&mock, &[deployment("web").image(NEXT_APP)]);
        assert_shows(&report, "web", outcome, &[]);
        assert!(!report.to_string().contains(NOT_ASKED), "{report}");
    }
}

#[test]
fn a_hooks_job_is_not_sent_and_may_make_a_secret() {
    let mock = running(&[deployment("other")]);
    let certificate = json!({"volumes": [{"name": "tls", "secret": {"secretName": "web-tls"}}]});
    let template = deployment("hook").args(&["--secret-name=web-tls"]).0["spec"]["template"].take();
    let hook = object("batch/v1", "Job", "hook")
        .annotation("helm.sh/hook", "pre-install")
        .spec(json!({"template": template}));
    let report = apply(&mock, &[deployment("web").pod(certificate), hook]);
    assert_shows(&report, "web", "unknown", &["unless a Job"]);
    assert!(dry_runs(&mock).iter().all(|call| call.plural != "jobs"));
}
