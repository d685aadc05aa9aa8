//! What a moved pod needs in order to start. Each cluster is rehearsed from a file, live and from a snapshot.

use super::saving::{against, from, serving};
use super::*;
use crate::mock_api::Fault;

const DRIVER: &str = "disk.example.com";

fn secret(name: &str) -> Object {
    object("v1", "Secret", name).with(json!({"data": {"password": "hunter2"}}))
}

fn variable(source: &str, name: &str, key: &str) -> Value {
    json!({"env": [{"name": "A", "valueFrom": {source: {"name": name, "key": key}}}]})
}

fn volume(source: Value) -> Value {
    json!({"volumes": [Object(source).with(json!({"name": "v"})).0]})
}

/// Two nodes, of which n1 has the workload's only pod.
fn alone(workload: Object) -> Saved {
    Saved::with_nodes(2).run(workload, &["n1"])
}

fn with_configs(saved: Saved) -> Saved {
    let settings = object("v1", "ConfigMap", "settings");
    let keys = json!({"data": {"text": "hunter2"}, "binaryData": {"binary": "aHVudGVy"}});
    saved.with(secret("login")).with(settings.with(keys))
}

fn enforcing(saved: Saved, level: &str) -> Saved {
    let namespace = object("v1", "Namespace", "default");
    saved.with(namespace.label("pod-security.kubernetes.io/enforce", level))
}

/// The mock admits every dry run, so only a snapshot without them shows what the labels decide.
fn drain_unasked(saved: &Saved) -> Report {
    let snapshot = against(&serving(saved), "snapshot --read-only").succeeds();
    let report = from(&snapshot, "drain n1 --trials never");
    assert_eq!(
        report.of("web"),
        saved.rehearse_as_saved("drain n1").of("web")
    );
    report
}

fn with_csi_disk(saved: Saved, name: &str) -> Saved {
    let modes = json!({"accessModes": ["ReadWriteOnce"]});
    let volume = format!("pv-{name}");
    let claim = object("v1", "PersistentVolumeClaim", name).spec(json!({"volumeName": volume}));
    let volume = object("v1", "PersistentVolume", &volume).spec(json!({"csi": {"driver": DRIVER}}));
    saved
        .with(claim.spec(modes.clone()))
        .with(volume.spec(modes))
}

fn csi_node(name: &str, driver: &str, limit: u32) -> Object {
    let driver = json!({"name": driver, "allocatable": {"count": limit}});
    object("storage.k8s.io/v1", "CSINode", name).spec(json!({"drivers": [driver]}))
}

fn being_deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
}

#[test]
fn a_pod_does_not_start_without_a_secret_a_config_map_or_a_key() {
    let init = json!({"name": "init", "envFrom": [{"secretRef": {"name": "of-init"}}]});
    let items = json!([{"key": "text", "path": "a"}, {"key": "item", "path": "b"}]);
    let volumes = json!([
        {"name": "a", "secret": {"secretName": "mounted"}},
        {"name": "b", "configMap": {"name": "settings", "items": items}},
        {"name": "c", "projected": {"sources": [{"configMap": {"name": "projected"}}]}},
    ]);
    let needy = web()
        .container(variable("secretKeyRef", "login", "user"))
        .pod(json!({"initContainers": [init], "volumes": volumes}));
    let parts = [
        "Secret login lacks the key user",
        "Secret of-init does not exist",
        "Secret mounted does not exist",
        "ConfigMap settings lacks the key item,",
        "ConfigMap projected does not exist",
        "Put user into Secret login",
    ];
    with_configs(alone(needy))
        .rehearse("drain n1")
        .shows("web", "down", &parts)
        .never_says("hunter");
}

#[test]
fn what_exists_is_optional_or_only_pulls_images_stops_nothing() {
    let content = web()
        .container(variable("configMapKeyRef", "settings", "binary"))
        .container(json!({"envFrom": [{"secretRef": {"name": "gone", "optional": true}}]}))
        .pod(json!({"imagePullSecrets": [{"name": "gone"}]}))
        .pod(volume(json!({"configMap": {"name": "kube-root-ca.crt"}})));
    let report = with_configs(alone(content)).rehearse("drain n1");
    report.shows("web", "gap", &[]).never_says("Secret");
    let unmounted = alone(web().pod(volume(json!({"secret": {"secretName": "gone"}}))));
    let container = json!({"name": "main", "volumeMounts": [{"name": "token"}]});
    let saved =
        with_configs(unmounted).patch("web-r1-0", json!({"spec": {"containers": [container]}}));
    saved.rehearse("drain n1").shows("web", "gap", &[]);
}

#[test]
fn a_snapshot_holds_names_and_keys_and_reads_only_what_is_referred_to_by_key() {
    let applied = secret("other").annotation(
        "kubectl.kubernetes.io/last-applied-configuration",
        "hunter2",
    );
    let saved = alone(web().container(variable("secretKeyRef", "login", "password")));
    let mock = serving(&with_configs(saved).with(applied));
    let snapshot = against(&mock, "snapshot").succeeds();
    assert!(!snapshot.contains("hunter") && !snapshot.contains("aHVudGVy"));
    assert_has(
        &snapshot,
        &[r#"{"password":"$(...)"}"#, r#""name":"other""#],
    );
    assert_eq!(
        [
            mock.count("get", "secrets"),
            mock.count("get", "configmaps")
        ],
        [1, 0]
    );
}

#[test]
fn what_may_not_be_read_is_assumed_once() {
    let needy = |name| deployment(name).container(variable("secretKeyRef", "login", "user"));
    let saved = alone(needy("web").claim("data")).run(needy("api"), &["n1"]);
    for (verbs, assumption) in [
        (&["list"], "the Secrets that pods refer to exist"),
        (&["get"], "Secrets have the keys"),
    ] {
        let mock = serving(&with_configs(with_csi_disk(saved.clone(), "data")));
        mock.fail(verbs, "secrets", Fault::Status(403));
        for plural in ["csinodes", "csidrivers", "runtimeclasses", "deviceclasses"] {
            mock.fail(&["list"], plural, Fault::Status(403));
        }
        let live = Report(against(&mock, "rehearse drain n1 -o json").json());
        for report in [
            live,
            from(&against(&mock, "snapshot").succeeds(), "drain n1"),
        ] {
            report.shows("web", "gap", &[]).shows("api", "gap", &[]);
            let said = report.0.to_string();
            assert_eq!(said.matches(assumption).count(), 1, "{said}");
            assert_has(&said, &["csinodes could not be read"]);
        }
    }
}

#[test]
fn a_file_says_nothing_of_a_kind_that_it_does_not_hold() {
    let saved = alone(web().container(variable("secretKeyRef", "login", "user")));
    let report = saved
        .clone()
        .with(object("v1", "ConfigMap", "a"))
        .rehearse_as_saved("drain n1");
    assert_has(
        &report.shows("web", "gap", &[]).0.to_string(),
        &["the Secrets that pods refer to exist"],
    );
    let stripped = saved.with(object("v1", "Secret", "login"));
    stripped
        .rehearse_as_saved("drain n1")
        .shows("web", "unknown", &["saved without any"]);
}

#[test]
fn audit_sees_a_missing_secret_too() {
    let mock = serving(&alone(
        web().pod(volume(json!({"secret": {"secretName": "gone"}}))),
    ));
    assert_has(
        &against(&mock, "audit -A").stdout,
        &["Secret gone does not exist"],
    );
}

#[test]
fn a_rollout_needs_its_secret_from_the_cluster_or_the_apply() {
    let saved = with_configs(alone(web()));
    let new = web().container(variable("secretKeyRef", "new", "password"));
    let stuck = saved.apply(std::slice::from_ref(&new));
    stuck
        .shows("web", "stuck", &["Create Secret new"])
        .never_says("maxSurge 0");
    saved
        .apply(&[new.clone(), secret("new")])
        .shows("web", "safe", &[]);
    let certificate =
        object("cert-manager.io/v1", "Certificate", "tls").spec(json!({"secretName": "new"}));
    saved
        .apply(&[new.clone(), certificate])
        .shows("web", "safe", &[]);
    let undescribed = object("example.com/v1", "Widget", "new");
    saved.apply(&[new, undescribed]).shows(
        "web",
        "unknown",
        &["unless a Job or an operator makes it"],
    );
}

#[test]
fn pod_security_refuses_what_its_level_forbids() {
    let context = |context: Value| web().container(json!({"securityContext": context}));
    let sysctl = json!({"sysctls": [{"name": "net.core.somaxconn", "value": "1"}]});
    let probe = json!({"livenessProbe": {"tcpSocket": {"host": "elsewhere", "port": 1}}});
    for (workload, fault) in [
        (
            context(json!({"privileged": true})),
            "container main is privileged",
        ),
        (
            context(json!({"capabilities": {"add": ["CHOWN", "NET_RAW"]}})),
            "main adds the capability NET_RAW",
        ),
        (
            context(json!({"seLinuxOptions": {"user": "root"}})),
            "sets seLinuxOptions",
        ),
        (web().pod(json!({"hostPID": true})), "the pod sets hostPID"),
        (
            web().pod(volume(json!({"hostPath": {"path": "/a"}}))),
            "type hostPath",
        ),
        (
            web().pod(json!({"securityContext": sysctl})),
            "net.core.somaxconn",
        ),
        (web().container(probe), "names a host"),
        (web().host_port(80), "has a hostPort"),
    ] {
        let report = drain_unasked(&enforcing(alone(workload), "baseline"));
        report.shows("web", "down", &["enforces baseline", fault]);
    }
}

#[test]
fn the_restricted_level_wants_four_settings_stated() {
    let drain = |workload, level| drain_unasked(&enforcing(alone(workload), level));
    drain(web(), "baseline").shows("web", "gap", &[]);
    let lacking = [
        "runAsNonRoot",
        "allowPrivilegeEscalation",
        "seccompProfile",
        "capabilities.drop",
    ];
    drain(web(), "restricted").shows("web", "down", &lacking);
    let of_pod = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let of_container =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let strict = web()
        .pod(json!({"securityContext": of_pod}))
        .container(json!({"securityContext": of_container}));
    drain(strict.clone(), "restricted").shows("web", "gap", &[]);
    let shared = strict
        .clone()
        .pod(volume(json!({"nfs": {"server": "a", "path": "/"}})));
    drain(shared, "restricted").shows("web", "down", &["type nfs"]);
    let as_root = strict.container(json!({"securityContext": {"runAsUser": 0}}));
    drain(as_root.clone(), "restricted").shows("web", "down", &["runs as user 0"]);
    let pinned =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce-version": "v1.22"}}});
    let saved = enforcing(alone(as_root), "restricted").patch("default", pinned);
    drain_unasked(&saved).shows("web", "gap", &[]);
}

#[test]
fn a_claim_or_a_volume_that_is_being_deleted_is_not_mounted_again() {
    let saved = with_csi_disk(alone(web().claim("data")), "data");
    for (name, cause) in [
        ("data", "claim data is being deleted"),
        ("pv-data", "volume pv-data is being deleted"),
    ] {
        let report = saved
            .clone()
            .patch(name, being_deleted())
            .rehearse("drain n1");
        report.shows("web", "down", &[cause]);
    }
    let templates = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    let db = workload("StatefulSet", "db")
        .spec(templates)
        .claim("data-db-0");
    let saved = with_csi_disk(alone(db), "data-db-0").patch("data-db-0", being_deleted());
    saved
        .rehearse("drain n1")
        .shows("db", "unknown", &["without the data"]);
}

#[test]
fn a_volumes_zone_label_keeps_its_pod_in_the_zone() {
    for (key, zones, outcome) in [
        (ZONE, "z1", "down"),
        ("failure-domain.beta.kubernetes.io/zone", "z1", "down"),
        ("failure-domain.beta.kubernetes.io/zone", "z1__z2", "gap"),
    ] {
        let saved = with_csi_disk(alone(web().claim("data")), "data");
        let saved = saved.patch("pv-data", json!({"metadata": {"labels": {key: zones}}}));
        saved.rehearse("drain n1").shows("web", outcome, &[]);
    }
}

#[test]
fn a_node_needs_the_driver_and_a_free_attachment() {
    let saved = alone(web().claim("data")).run(deployment("other").claim("taken"), &["n2"]);
    let saved = with_csi_disk(with_csi_disk(saved, "data"), "taken");
    for (n2, outcome, cause) in [
        (csi_node("n2", DRIVER, 2), "gap", "evicts"),
        (
            csi_node("n2", DRIVER, 1),
            "down",
            "limit on attached volumes",
        ),
        (
            csi_node("n2", "another", 9),
            "down",
            "n2, which lacks the CSI driver",
        ),
    ] {
        saved
            .clone()
            .with(n2)
            .rehearse("drain n1")
            .shows("web", outcome, &[cause]);
    }
}

#[test]
fn a_shared_disk_binds_two_workloads_unless_nothing_is_attached() {
    let large = |name| deployment(name).container(requests("3")).claim("data");
    let saved = Saved::with_nodes(3)
        .run(large("a"), &["n1"])
        .run(large("b"), &["n1"]);
    let saved = with_csi_disk(saved, "data");
    saved
        .rehearse("drain n1")
        .shows("b", "may down", &["which Deployment default/a has"]);
    let driver =
        object("storage.k8s.io/v1", "CSIDriver", DRIVER).spec(json!({"attachRequired": false}));
    assert_eq!(saved.with(driver).rehearse("drain n1").0["outcome"], "gap");
}

#[test]
fn a_pod_needs_its_nodes_network() {
    let agent = workload("DaemonSet", "calico").image("quay.io/calico/node:v3.30.0");
    let with_agent = |workload, nodes: &[&str]| alone(workload).run(agent.clone(), nodes);
    let condition = |name: &str, status: &str| json!({"status": {"conditions": [{"type": name, "status": status}]}});
    let sound = with_agent(web(), &["n1", "n2"]);
    sound.rehearse("drain n1").shows("web", "gap", &[]);
    let unready = sound.clone().patch("calico-1", condition("Ready", "False"));
    for saved in [unready, with_agent(web(), &["n1"])] {
        saved.rehearse("drain n1").shows(
            "web",
            "may down",
            &["the network agent, DaemonSet default/calico"],
        );
    }
    let on_host = with_agent(web().pod(json!({"hostNetwork": true})), &["n1"]);
    on_host.rehearse("drain n1").shows("web", "gap", &[]);
    let cut_off = sound.patch("n2", condition("NetworkUnavailable", "True"));
    cut_off
        .rehearse("drain n1")
        .shows("web", "down", &["network-unavailable"]);
}

#[test]
fn a_replacement_has_its_templates_requests_after_a_resize() {
    let resized = |template: &str, running: &str| {
        let container = Object(requests(running)).with(json!({"name": "main"})).0;
        alone(web().container(requests(template)))
            .run(deployment("other").container(requests("2")), &["n2"])
            .patch(
                "web-r1-0",
                json!({"metadata": {"generation": 2}, "spec": {"containers": [container]}}),
            )
    };
    resized("3", "1")
        .rehearse_as_saved("drain n1")
        .shows("web", "down", &["requests 3 of cpu"]);
    resized("1", "3")
        .rehearse_as_saved("drain n1")
        .shows("web", "gap", &[]);
    // It was made with these requests, so admission gave them to it.
    let admitted = resized("3", "1").patch("web-r1-0", json!({"metadata": {"generation": 1}}));
    admitted.rehearse("drain n1").shows("web", "gap", &[]);
}

#[test]
fn a_rollouts_pods_get_what_their_runtime_class_adds() {
    let class = |name: &str, adds: Value| object("node.k8s.io/v1", "RuntimeClass", name).with(adds);
    let saved = alone(web().container(requests("3")))
        .with(class("plain", json!({})))
        .with(class(
            "pinned",
            json!({"scheduling": {"nodeSelector": {ZONE: "z1"}}}),
        ))
        .with(class(
            "heavy",
            json!({"overhead": {"podFixed": {"cpu": "2"}}}),
        ));
    for (name, outcome, cause) in [
        ("plain", "safe", "always"),
        ("pinned", "stuck", "nodeSelector"),
        ("heavy", "stuck", "requests 5 of cpu"),
        ("gone", "stuck", "RuntimeClass gone does not exist"),
    ] {
        let new = web()
            .container(requests("3"))
            .pod(json!({"runtimeClassName": name}));
        saved.apply(&[new]).shows("web", outcome, &[cause]);
    }
}

#[test]
fn finished_pods_count_only_in_the_count_of_objects() {
    let finished = object("v1", "Pod", "done").with(json!({"status": {"phase": "Succeeded"}}));
    for (limit, outcome) in [("count/pods", "stuck"), ("pods", "safe")] {
        let quota = object("v1", "ResourceQuota", "q").spec(json!({"hard": {limit: "2"}}));
        let saved = alone(web()).with(finished.clone()).with(quota);
        saved
            .apply(&[web().image("example.com/app:2")])
            .shows("web", outcome, &[]);
    }
}

#[test]
fn every_obstacle_is_named_with_its_help() {
    let needy = web()
        .container(requests("5"))
        .pod(json!({"serviceAccountName": "robot"}))
        .pod(volume(json!({"secret": {"secretName": "gone"}})));
    let taint = json!({"spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}});
    let saved = with_configs(alone(needy)).with(object("v1", "ServiceAccount", "default"));
    let helps = [
        "Create ServiceAccount robot",
        "tolerate reserved",
        "Add a node with 5 of cpu",
        "Create Secret gone",
    ];
    saved
        .patch("n2", taint)
        .rehearse("drain n1")
        .shows("web", "down", &helps);
}

#[test]
fn a_field_that_is_not_modelled_is_unknown() {
    let signed = json!({"projected": {"sources": [{"podCertificate": {"signerName": "a/b"}}]}});
    for (workload, cause) in [
        (
            web().pod(volume(json!({"iscsi": {"iqn": "a"}}))),
            "a disk without a claim",
        ),
        (web().pod(volume(signed)), "certificate"),
        (web().pod(json!({"invented": true})), "the field invented"),
        (
            web().container(json!({"invented": {}})),
            "the field invented",
        ),
    ] {
        alone(workload)
            .rehearse("drain n1")
            .shows("web", "unknown", &[cause]);
    }
    let gated = alone(web().pod(json!({"schedulingGates": [{"name": "queue"}]})));
    let released = gated.patch("web-r1-0", json!({"spec": {"schedulingGates": null}}));
    released
        .rehearse("drain n1")
        .shows("web", "unknown", &["scheduling gates"]);
}
