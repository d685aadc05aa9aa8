//! `helm upgrade` loses nothing, fails no write, and does not install policies that cannot load.

use crate::harness::*;

const RELEASE: &str = "tests/cluster/fixtures/release-1";
const UPGRADE: &str = "helm upgrade keelhold charts/keelhold -n keelhold --reuse-values --wait";

/// Stores what the released binary stored, for this cluster's objects and this moment.
fn restore_records(ns: &Namespace) {
    let mut records = std::fs::read_to_string(format!("{RELEASE}/records.json")).unwrap();
    for object in ns.items("deployments,widgets") {
        let field = |name: &str| object["metadata"][name].as_str().unwrap();
        records = records.replace(&format!("<uid of {}>", field("name")), field("uid"));
    }
    let records = records.replace("<now>", &format!("{:.6}", jiff::Timestamp::now()));
    ns.lab.pipe(&records, "kubectl create -f -").succeeds();
}

#[test]
fn an_upgrade_from_the_release_keeps_its_records_its_budgets_and_every_write() {
    let lab = Lab::start("release");
    let (ns, own) = (lab.namespace("team"), lab.own_namespace());
    let operator = ns.widget("storage");
    ns.run(&[
        deployment("pair").replicas(2),
        deployment("mended"),
        deployment("member-a"),
        deployment("member-b"),
    ]);
    let install = |values: &str| {
        let values = format!("-f {RELEASE}/values.yaml {values}");
        lab.install_with("helm", &format!("{RELEASE}/keelhold-0.1.0.tgz"), &values)
            .succeeds()
    };
    ns.start_stalled_rollout("deployment/member-a");
    install("--set replicaCount=0");
    restore_records(&ns);
    // This build stands in for the released one, which CI does not build.
    install("");
    let authority = || own.get("secret/keelhold-tls")["data"]["ca.crt"].clone();
    let budget = || ns.get("pdb/pair-deployment-keelhold")["metadata"]["uid"].clone();
    let before = (authority(), budget());

    lab.load_keelhold(2);
    let writer = Writer::start(&lab);
    lab.sh(&format!("{UPGRADE} --set image.tag=2")).succeeds();
    wait_until("the new replicas have no problem, and one leads", || {
        own.names("pods -l app.kubernetes.io/component=webhook")
            .len()
            == 2
            && lab.metric("keelhold_problems", &[]) == 0.0
            && lab.metric("keelhold_reconciles_total", &["budgets"]) >= 1.0
    });
    writer.assert_no_write_failed("the upgrade");

    assert_eq!((authority(), budget()), before);
    let unprobed = deployment("strict").container(json!({"readinessProbe": null}));
    ns.apply(&unprobed).is_denied_by("missing-readiness-probe");
    assert_has(
        &ns.apply(&deployment("mended").recreate())
            .passes_with_warning("single-replica-recreate"),
        &["within the last 24 hours"],
    );
    let successor = deployment("successor").recreate().owned_by(&operator);
    assert_has(
        &ns.apply(&successor)
            .passes_with_warning("single-replica-recreate"),
        &["its operator is replacing"],
    );
    assert_has(
        &ns.kubectl("rollout restart deployment/member-b")
            .is_denied_by("gate"),
        &["member-a"],
    );

    let paths = || {
        let jsonpath = "-o jsonpath={..clientConfig.service.path}";
        let configurations = "validatingwebhookconfiguration,mutatingwebhookconfiguration";
        let paths = lab.sh(&format!("kubectl get {configurations} keelhold {jsonpath}"));
        let paths = paths.succeeds();
        paths.split(' ').map(String::from).collect::<Vec<_>>()
    };
    assert!(paths().iter().all(|path| path.len() > 32), "{:?}", paths());
    // What Argo CD and Flux compare.
    lab.sh("helm get manifest keelhold -n keelhold | kubectl diff --server-side --force-conflicts -f -")
        .succeeds();

    // Helm removes the fields that only it owns, and the older chart sets no `caBundle`.
    let has_bundles = lab.sh(r#"helm get manifest keelhold -n keelhold --revision 2 \
        | kubectl apply --server-side --field-manager helm --dry-run=server -o json -f - \
        | jq -c '[.items[] | select(.kind == "ValidatingWebhookConfiguration")
                  | .webhooks[].clientConfig | has("caBundle")] | unique'"#);
    assert_eq!(has_bundles.succeeds().trim(), "[true]");

    let writer = Writer::start(&lab);
    lab.sh("helm rollback keelhold -n keelhold --wait")
        .succeeds();
    // That chart gives its mutating entry another name, and a new entry has no CA for a moment.
    let mut failures = writer.failures();
    failures.retain(|failure| !(failure.contains("/mutate?") && failure.contains("x509")));
    assert_eq!(failures, [""; 0], "during the rollback");
    assert!(
        paths()
            .iter()
            .all(|path| path == "/validate" || path == "/mutate")
    );
}

#[test]
fn upgrades_after_a_switch_off_fail_no_write() {
    let lab = Lab::start("switch-off");
    lab.install("--set failurePolicy=Fail");
    let writer = Writer::start(&lab);
    lab.sh("kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration keelhold")
        .succeeds();
    lab.own_namespace()
        .wait_for_event("keelhold-policies", "SwitchedOff", "validating");

    // The second must keep the CA that the first put in.
    for _ in 0..2 {
        lab.sh(UPGRADE).succeeds();
        lab.wait_until_judging();
    }
    writer.assert_no_write_failed("the upgrades");
}

#[test]
fn an_upgrade_to_enforce_is_refused_when_the_policies_do_not_load() {
    let lab = Lab::with_nodes("broken-policies", 1);
    lab.install("--set mode=audit,replicaCount=1");

    let broken = lab.file(
        "broken.yaml",
        "apiVersion: keelhold.dev/v1\nkind: Policy\nmetadata: {name: a}\nspec: {ruls: {}}\n",
    );

    let refused = lab
        .sh(&format!(
            "{UPGRADE} --set mode=enforce --set-file policies.team={broken}"
        ))
        .exits_with(1);
    assert_has(
        &format!("{}{}", refused.stdout, refused.stderr),
        &["team.yaml:4: unknown key `ruls`"],
    );
    assert_has(
        &lab.own_namespace()
            .args_of("deployment/keelhold")
            .to_string(),
        &["--mode=audit"],
    );
}
