//! A MetroCluster switchover and switchback, against a mock of ONTAP's API. No real Trident or ONTAP runs.

use crate::authority::Authority;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine};

const EXAMPLE: &str = include_str!("../../../policies/examples/trident-metrocluster.yaml");
/// Holds its members while the storage VMs cannot be listed.
const GATE: &str = "
apiVersion: keelhold.dev/v1
kind: Gate
metadata: {name: storage}
spec:
  match: {names: [client]}
  minMembers: 1
  onUnknown: hold
  probes: [ontap-svms]
  okToStop: [{name: no switchover, expression: \"probes['ontap-svms'].records.all(svm, !svm.name.endsWith('-mc'))\"}]
";

#[test]
fn a_switchover_and_a_switchback_are_followed() {
    let lab = Lab::start("follow");
    let (ns, authority) = (lab.namespace("trident"), Authority::new("ontap"));
    let server = authority.files_for(GATEWAY);
    server
        .iter()
        .for_each(|(name, pem)| drop(lab.file(&format!("ontap/{name}"), pem)));
    let set_svms = |names: &[&str]| {
        let draft = lab.file(
            "ontap/draft.json",
            &names
                .iter()
                .map(|name| json!({"name": name, "state": "running"}))
                .collect::<Value>()
                .to_string(),
        );
        std::fs::rename(&draft, draft.replace("draft", "svms")).unwrap();
    };
    set_svms(&["other", "svm1"]);
    let mock = std::path::Path::new(keelhold_path()).with_file_name("examples/mock-ontap");
    let _mock = lab.spawn(&format!(
        "{} {GATEWAY}:8443 {}/files/ontap",
        mock.display(),
        lab.folder().display()
    ));

    let [_, (_, certificate), (_, key)] = authority.files_for("client");
    let secret = |name, data| object("v1", "Secret", name).with(json!({"stringData": data}));
    let backend = |name, secret: &str, spec| {
        let common = json!({"storageDriverName": "ontap-nas", "managementLIF": format!("{GATEWAY}:8443"), "svm": "svm1", "credentials": {"name": secret}});
        object("trident.netapp.io/v1", "TridentBackendConfig", name)
            .spec(common)
            .spec(spec)
    };
    ns.run(&[
        secret(
            "password",
            json!({"username": "admin", "password": "s3cret"}),
        ),
        secret(
            "key",
            json!({"clientPrivateKey": BASE64_STANDARD.encode(key)}),
        ),
        backend("by-password", "password", json!({})),
        backend(
            "by-certificate",
            "key",
            json!({"clientCertificate": BASE64_STANDARD.encode(certificate)}),
        ),
        backend("unset", "password", json!({"svm": null})),
        backend(
            "unlisted",
            "password",
            json!({"managementLIF": "127.0.0.1:9090"}),
        ),
    ]);
    ns.run(&[deployment("client").owned_by(&ns.get("tridentbackendconfig/by-password"))]);
    let hosts = format!(
        "allowedHosts: [{GATEWAY}]\n  caBundle: {}",
        json!(server[0].1)
    );
    let policy = EXAMPLE
        .replace("allowedHosts: [ontap.example.com]", &hosts)
        .replace("interval: 30s", "interval: 2s");
    let values = json!({
        "policies": {"follow": policy, "gate": GATE},
        "resources": [{"group": "trident.netapp.io", "version": "v1", "resource": "tridentbackendconfigs", "admission": false, "patch": true}],
        "secrets": [{"namespace": "trident", "names": ["password", "key"]}],
    });
    lab.install(&format!(
        "-f {}",
        lab.file("values.json", &values.to_string())
    ));
    let svms = || {
        ["by-password", "by-certificate", "unset", "unlisted"]
            .map(|name| ns.get(&format!("tridentbackendconfig/{name}"))["spec"]["svm"].clone())
    };
    let wait_for_svm = |name: &str| {
        wait_until(&format!("both follow to {name}"), || {
            svms() == [json!(name), json!(name), Value::Null, json!("svm1")]
        })
    };
    let update_client = || {
        ns.kubectl(&format!(
            "set image deployment/client main={NEXT_APP} --dry-run=server"
        ))
    };

    set_svms(&["other", "svm1-mc"]);
    wait_for_svm("svm1-mc");
    ns.wait_for_event(
        "by-password",
        "Followed",
        r#"changed spec.svm from "svm1" to "svm1-mc""#,
    );
    ns.wait_for_event(
        "unlisted",
        "FollowUnknown",
        "127.0.0.1 is not in allowedHosts",
    );
    wait_until("the gate sees the switchover", || {
        update_client()
            .stderr
            .contains("\"no switchover\" is false")
    });

    set_svms(&["svm1", "other", "svm1-mc"]);
    ns.wait_for_event("by-password", "FollowUnknown", "2 values fit spec.svm");
    lab.sh("kubectl label namespace trident keelhold.dev/mode=audit")
        .succeeds();
    set_svms(&["svm1", "other"]);
    ns.wait_for_event("by-password", "WouldFollow", "would have changed");
    assert_eq!(svms()[0], "svm1-mc");
    lab.sh("kubectl label namespace trident keelhold.dev/mode-")
        .succeeds();
    wait_for_svm("svm1");
    wait_until("the gate opens", || update_client().is_ok());

    ns.apply(&secret("password", json!({"password": "wr0ng"})))
        .succeeds();
    wait_until("the gate holds on an unknown probe", || {
        update_client()
            .stderr
            .contains("is unknown (probe ontap-svms: the server answered 401")
    });
    let said = lab.keelhold_log() + &lab.sh("kubectl get events -A -o yaml").succeeds();
    assert!(!said.contains("s3cret") && !said.contains("wr0ng") && !said.contains("YWRtaW46"));

    // A type that goes away and comes back leaves Keelhold ready.
    lab.sh("kubectl delete crd tridentbackendconfigs.trident.netapp.io")
        .succeeds();
    lab.own_namespace().wait_for_event(
        "keelhold-policies",
        "Degraded",
        "A policy names TridentBackendConfig",
    );
    assert_eq!(lab.admin("/readyz"), ["ok\n"; 2]);
    lab.add_crds("crds.yaml");
    wait_until("the type is served again", || {
        ns.apply(&backend("again", "key", json!({"svm": "SVM1-mc"})))
            .is_ok()
    });
    ns.wait_for_event("again", "FollowUnknown", "holds no certificate");
}
