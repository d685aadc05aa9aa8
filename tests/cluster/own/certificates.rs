//! The three ways to get a certificate. With `failurePolicy: Fail`, any gap in trust fails a write.

use crate::authority::Authority;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine};

const HOST: &str = "keelhold.keelhold.svc";

fn stored(lab: &Lab, secret: &str, file: &str) -> String {
    lab.sh(&format!(
        "kubectl get secret {secret} -n keelhold -o json | jq -r '.data[\"{file}\"]' | base64 -d"
    ))
    .stdout
}

fn published(lab: &Lab) -> String {
    lab.sh("kubectl get mutatingwebhookconfiguration keelhold -o jsonpath={.webhooks[0].clientConfig.caBundle} | base64 -d")
        .succeeds()
}

/// Whether a new connection to each replica verifies against this authority alone.
fn all_serve(lab: &Lab, authority: &str) -> bool {
    let file = lab.file("ca.crt", authority);
    let verifies = |pod: &Value| {
        lab.sh(&format!(
            "curl -s --cacert {file} --resolve {HOST}:8443:{} https://{HOST}:8443/",
            pod["status"]["podIP"].as_str().unwrap()
        ))
        .is_ok()
    };
    lab.keelhold_pods().iter().all(verifies)
}

fn assert_no_restart(lab: &Lab) {
    assert!(
        lab.keelhold_pods()
            .iter()
            .all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0)
    );
}

#[test]
fn its_own_certificates_rotate_and_recover_without_a_failed_write() {
    let lab = Lab::start("rotation");
    lab.install("--set failurePolicy=Fail,tls.certLifetime=30s,tls.caLifetime=75s");
    let writer = Writer::start(&lab);
    let own = |file| stored(&lab, "keelhold-tls", file);
    let (leaf, authority) = (own("tls.crt"), own("ca.crt"));
    wait_until("the leaf is renewed", || own("tls.crt") != leaf);
    wait_until("the authority is replaced and served", || {
        own("ca.crt") != authority && all_serve(&lab, &own("ca.crt"))
    });
    assert_has(&published(&lab), &[authority.trim(), own("ca.crt").trim()]);

    // New pods bring new connections, which are the ones that a wrong certificate would fail.
    lab.install("--set failurePolicy=Fail");
    let authority = own("ca.crt");
    lab.sh("kubectl delete secret keelhold-tls -n keelhold")
        .succeeds();
    wait_until("a new authority is served", || {
        own("ca.crt") != authority && all_serve(&lab, &own("ca.crt"))
    });
    writer.assert_no_write_failed("rotations");
    assert_no_restart(&lab);

    // What a crash between the steps leaves: a Secret that no configuration trusts yet, and no replica's memory.
    lab.stop_keelhold();
    lab.sh(r#"kubectl patch secret keelhold-tls -n keelhold -p '{"stringData": {"ca.key": "damaged"}}'"#).succeeds();
    lab.start_keelhold();
    lab.wait_until_judging();
    wait_until("the old authorities are dropped", || {
        published(&lab) == own("ca.crt").trim()
    });
}

fn put_secret(lab: &Lab, name: &str, authority: &Authority) -> String {
    let files = authority.files_for(HOST);
    let secret = object("v1", "Secret", name)
        .with(json!({"type": "kubernetes.io/tls", "stringData": files.iter().cloned().collect::<Value>()}));
    lab.own_namespace().apply(&secret).succeeds();
    files[0].1.clone()
}

#[test]
fn a_users_secret_and_cert_managers_are_reloaded_and_never_written() {
    let lab = Lab::start("provided");
    let own = lab.namespace("keelhold");
    put_secret(&lab, "mine", &Authority::new("first"));
    lab.install("--set failurePolicy=Fail,tls.source=secret,tls.secretName=mine");
    let writer = Writer::start(&lab);
    let second = put_secret(&lab, "mine", &Authority::new("second"));
    let version = own.get("secret/mine")["metadata"]["resourceVersion"].clone();
    wait_until("the new certificate is served", || all_serve(&lab, &second));
    assert_eq!(
        own.get("secret/mine")["metadata"]["resourceVersion"],
        version
    );
    own.kubectl(r#"patch secret mine -p '{"stringData": {"tls.key": "damaged"}}'"#)
        .succeeds();
    own.wait_for_event(
        "keelhold-policies",
        "Degraded",
        "The Secret mine cannot be served",
    );
    assert!(all_serve(&lab, &second));
    writer.assert_no_write_failed("a change of the user's CA");
    assert_no_restart(&lab);
    lab.sh("helm uninstall keelhold -n keelhold").succeeds();
    assert!(own.exists("secret/mine"));

    // The test stands in for cert-manager: it fills the Secret that the Certificate names, and injects the CA.
    lab.add_crds("add-on-crds.yaml");
    lab.install("--set failurePolicy=Fail,tls.source=certManager --wait=hookOnly");
    let certificate = own.get("certificate/keelhold")["spec"].clone();
    assert_eq!(certificate["dnsNames"], json!([HOST]));
    let (secret, authority) = (
        certificate["secretName"].as_str().unwrap(),
        Authority::new("issuer"),
    );
    let bundle = BASE64_STANDARD.encode(put_secret(&lab, secret, &authority));
    for kind in [
        "validatingwebhookconfiguration/keelhold",
        "mutatingwebhookconfiguration/keelhold",
    ] {
        assert_eq!(
            own.get(kind)["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
            "keelhold/keelhold"
        );
        let inject = format!(
            "kubectl get {kind} -o json | jq '.webhooks[].clientConfig.caBundle = \"{bundle}\"' | kubectl replace -f -"
        );
        lab.pipe_until_no_conflict("", &inject).succeeds();
    }
    own.wait_for_rollout("deployment/keelhold");
    lab.wait_until_judging();
    put_secret(&lab, secret, &authority);
    wait_until("both replicas load the renewal", || {
        lab.keelhold_log().matches("certificate loaded").count() == 4
    });
    assert_no_restart(&lab);
}
