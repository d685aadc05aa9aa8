//! `keelhold snapshot` keeps what a rehearsal needs, and no credential.

use super::*;
use crate::mock_api::{Fault, MockApi};

const PLANTED: &str = include_str!("../../fixtures/planted-credentials.yaml");
const PROVISIONER: &str = "registry.k8s.io/sig-storage/csi-provisioner:v5.3.0";

fn is_namespaced(object: &Object) -> bool {
    let kind = object.0["kind"].as_str().unwrap();
    let others = ["Node", "Namespace", "PersistentVolume", "PriorityClass"];
    !(others.contains(&kind) || kind.starts_with("Cluster") || kind.ends_with("Configuration"))
}

/// A live cluster with these objects.
pub fn serving(saved: &Saved) -> MockApi {
    let mock = MockApi::start();
    mock.put("", &object("v1", "Namespace", "default"));
    for object in &saved.0 {
        let namespace = object.0["metadata"]["namespace"].as_str();
        let namespace = namespace.unwrap_or("default");
        mock.put(if is_namespaced(object) { namespace } else { "" }, object);
    }
    mock
}

pub fn against(mock: &MockApi, arguments: &str) -> Outcome {
    keelhold(
        &format!("{arguments} --kubeconfig {}", mock.kubeconfig()),
        "",
    )
}

fn snapshot_of(saved: &Saved) -> String {
    against(&serving(saved), "snapshot").succeeds()
}

pub fn from(snapshot: &str, action: &str) -> Report {
    Report(keelhold(&format!("rehearse {action} --from - -o json"), snapshot).json())
}

fn apply_to(snapshot: &str, objects: &[Object]) -> Report {
    let files = folder(&[("new.json", list(objects).to_string().as_bytes())]);
    from(snapshot, &format!("apply {}", files.path().display()))
}

/// Every case in this folder is also served live and saved, so a field that a rehearsal comes to read is missed here.
pub fn assert_snapshot_agrees(saved: &Saved, action: &str) {
    let mock = serving(saved);
    let namespace = if action.starts_with("apply") {
        " -n default --read-only"
    } else {
        ""
    };
    let live = against(&mock, &format!("rehearse {action}{namespace} -o json")).json();
    let policy = action
        .find(" --policy")
        .map_or("", |start| &action[start..]);
    let snapshot = against(&mock, &format!("snapshot{policy}")).succeeds();
    assert_eq!(
        without_reasons(from(&snapshot, action).0),
        without_reasons(live),
        "a snapshot gives another answer; does src/scrub/fields.yaml lack a field?"
    );
}

#[test]
fn no_planted_credential_is_kept() {
    let objects: Vec<Value> = serde_saphyr::from_multiple(PLANTED).unwrap();
    let snapshot = snapshot_of(&Saved(objects.into_iter().map(Object).collect()));
    let leaks = snapshot.lines().filter(|line| line.contains("hunter"));
    assert_eq!(leaks.collect::<Vec<_>>(), [""; 0]);
    let needed = [
        "--leader-elect ",
        "--csi-address=",
        "/plugins_registry",
        "'planted'",
    ];
    assert_has(&snapshot, &needed);
    from(&snapshot, "drain planted");
}

#[test]
fn nothing_in_a_snapshot_depends_on_a_password() {
    let with = |password: &str| {
        let workload = web()
            .args(&[&format!("--password={password}"), password])
            .container(json!({"env": [{"name": "PASSWORD", "value": password}]}))
            .pod_metadata(json!({"annotations": {"password": password}}));
        snapshot_of(&Saved::with_nodes(1).run(workload, &["n1"]))
    };
    assert_eq!(with("hunter2"), with("1234"));
}

#[test]
fn a_change_that_a_snapshot_cannot_see_may_roll() {
    let places: [fn(&str) -> Object; 7] = [
        |text| web().args(&[&format!("--token={text}")]),
        |text| web().container(json!({"command": ["sh", "-c", format!("run {text}")]})),
        |text| web().container(json!({"env": [{"name": "TOKEN", "value": text}]})),
        |text| web().container(json!({"livenessProbe": {"httpGet": {"port": 80, "path": text}}})),
        |text| web().pod_metadata(json!({"annotations": {"checksum": text}})),
        |text| web().pod_metadata(json!({"annotations": {"status": text}})),
        |text| {
            web().pod(json!({"volumes": [{"name": "a", "csi": {"driver": "a", "fsType": text}}]}))
        },
    ];
    for place in places {
        let stored = place("before").recreate();
        let applied = stored.clone().annotation(LAST_APPLIED, &stored.to_string());
        for stored in [stored, applied] {
            let snapshot = snapshot_of(&Saved::with_nodes(2).run(stored, &["n1"]));
            let apply = |workload: Object| apply_to(&snapshot, &[workload.recreate()]);
            apply(place("before")).shows("web", "may gap", &[]);
            apply(place("after")).shows("web", "may gap", &[]);
            assert_eq!(apply(web()).of("web")["outcome"], "gap");
            apply(place("before").image(NEXT_APP)).shows("web", "gap", &[]);
        }
    }
}

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[test]
fn a_stateful_set_as_the_api_server_stores_it_is_not_changed_by_its_own_manifest() {
    let claim =
        Object(json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}));
    let with = |claim: Object| {
        workload("StatefulSet", "db").spec(json!({"volumeClaimTemplates": [claim.0]}))
    };
    let defaults = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}});
    let stored = with(
        claim
            .clone()
            .with(defaults)
            .spec(json!({"volumeMode": "Filesystem"})),
    )
    .container(json!({"terminationMessagePath": "/dev/termination-log"}));
    let snapshot = snapshot_of(&Saved::with_nodes(2).run(stored, &["n1"]));
    apply_to(&snapshot, &[with(claim)]).shows("db", "safe", &["does not change"]);
}

#[test]
fn a_change_that_a_snapshot_can_see_is_certain() {
    let with = |flag| web().recreate().args(&["--leader-elect=true", flag]);
    let snapshot = snapshot_of(&Saved::with_nodes(2).run(with("--v=2"), &["n1"]));
    apply_to(&snapshot, &[with("--v=2")]).shows("web", "safe", &["does not change"]);
    apply_to(&snapshot, &[with("--v=5")]).shows("web", "gap", &[]);
}

#[test]
fn an_immutable_field_that_a_snapshot_cannot_see_is_unknown() {
    let job = |image: &str| {
        let container = json!({"name": "main", "image": image, "args": ["hunter2"]});
        object("batch/v1", "Job", "seed")
            .spec(json!({"template": {"spec": {"containers": [container]}}}))
    };
    let snapshot = snapshot_of(&Saved::with_nodes(1).with(job(APP)));
    apply_to(&snapshot, &[job(APP)]).shows("seed", "unknown", &["spec.template.spec"]);
    let changed = apply_to(&snapshot, &[job(NEXT_APP)]);
    changed.shows("seed", "refused", &["is immutable"]);
    assert!(!changed.0.to_string().contains("hunter2"));
}

/// `explain` prints what the rules make of a command line.
#[test]
fn the_rules_read_the_same_from_a_reduced_command_line() {
    let cases = [
        json!({"image": PROVISIONER, "args": ["-csi-address=/run/csi.sock", "-leader-election"]}),
        json!({"image": PROVISIONER, "args": ["--leader_election=false", "--kubeconfig", "/etc/a"]}),
        json!({"image": PROVISIONER, "args": ["--node-deployment=true", "--", "more"]}),
        json!({"image": PROVISIONER, "command": ["/opt/other"], "args": ["--kubeconfig="]}),
        json!({"image": PROVISIONER, "command": ["/bin/csi-provisioner"], "args": ["--timeout=150s"]}),
        json!({"image": PROVISIONER, "command": ["/usr/bin/tini", "--", "/opt/start.sh"]}),
        json!({"image": PROVISIONER, "args": ["--leader-election", "--leader-election-namespace", "$(HOME)"],
            "env": [{"name": "HOME", "value": "locks"}]}),
        json!({"image": "quay.io/argoproj/argocd:v2.12.0", "args": ["/usr/bin/argocd-applicationset-controller"]}),
        json!({"image": "quay.io/ceph/ceph:v19.2.0", "command": ["/usr/bin/ceph-mon"]}),
        json!({"command": ["/bin/bash", "-ec", "cd /srv;\\\n  exec app \"--leader-elect=false\"\n"]}),
        json!({"args": ["--leader-elect=$(ELECT)"], "env": [{"name": "ELECT", "value": "False"}]}),
        json!({"args": ["--leader-elect=yes please"], "envFrom": [{"secretRef": {"name": "a"}}]}),
        json!({"env": [{"name": "APP_DISABLE_LEADER_ELECTION", "value": "1"}]}),
        json!({"readinessProbe": {"exec": {"command": ["sh", "-c", "stat /tmp/operator-sdk-ready"]}}}),
    ];
    let named = |(number, container)| {
        let workload = deployment(&format!("app-{number:02}")).replicas(2);
        workload.container(container)
    };
    let saved = Saved(cases.into_iter().enumerate().map(named).collect());
    let explained = |text: &str| {
        let files = folder(&[("a.json", text.as_bytes())]);
        let path = files.path().join("a.json").display().to_string();
        let explanation = keelhold(&format!("explain {path}"), "").succeeds();
        explanation.replace(&path, "")
    };
    let whole = saved.clone().with(object("v1", "Namespace", "default"));
    assert_eq!(explained(&snapshot_of(&saved)), explained(&whole.to_json()));
}

const SINGLETON: &str = "
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: app}
spec: {images: [lab.invalid/app], withArgs: [writer], overlap: never}
";

pub fn with_policies(saved: Saved, policy: &str) -> Saved {
    let config_map = object("v1", "ConfigMap", "policies")
        .metadata(json!({"namespace": "keelhold"}))
        .label("keelhold.dev/policies", "true")
        .with(json!({"data": {"team.yaml": policy}}));
    let flags = ["--drains", "--mode=enforce", "--policy-config-map=policies"];
    registered(saved)
        .run(keelhold_server(&flags), &["n2"])
        .with(config_map)
}

#[test]
fn a_snapshot_keeps_the_words_that_the_installed_profiles_look_for() {
    let cluster = |word| {
        let saved = Saved::with_nodes(2).run(web().args(&[word]), &["n1"]);
        snapshot_of(&with_policies(saved, SINGLETON))
    };
    from(&cluster("writer"), "drain n1").shows("web", "gap", &[]);
    from(&cluster("reader"), "drain n1").shows("web", "safe", &["starts a replacement"]);
}

#[test]
fn a_profile_that_a_snapshot_did_not_know_makes_its_workloads_unknown() {
    let files = folder(&[("team.yaml", SINGLETON.as_bytes())]);
    let policy = format!("--policy {}", files.path().display());
    let saved = Saved::with_nodes(2).run(web().args(&["writer"]), &["n1"]);
    let mock = serving(&with_policies(saved, ""));
    let drain = |command: &str| {
        let snapshot = against(&mock, command).succeeds();
        from(&snapshot, &format!("drain n1 {policy}"))
    };
    drain("snapshot").shows("web", "unknown", &["looks for writer"]);
    drain(&format!("snapshot {policy}")).shows("web", "gap", &[]);
}

#[test]
fn policies_with_faults_are_refused_in_a_snapshot_too() {
    let snapshot = snapshot_of(&with_policies(Saved::with_nodes(2), "kind: Polcy"));
    let refusal = keelhold("rehearse drain n1 --from -", snapshot).exits_with(2);
    assert_has(&refusal.stderr, &["policies cannot be read; pass --policy"]);
}

#[test]
fn a_webhooks_condition_is_evaluated_unless_it_lost_a_text() {
    let drain = |expression| {
        let condition = json!({"matchConditions": [{"name": "a", "expression": expression}]});
        let saved = Saved::with_nodes(2).run(web(), &["n1"]);
        from(
            &snapshot_of(&guarded_by(saved, "web", condition)),
            "drain n1",
        )
    };
    drain("request.namespace != 'default'").shows("web", "gap", &[]);
    drain("request.namespace == 'other'").shows("web", "gap", &[]);
    drain("request.userInfo.username == 'hunter'").shows("web", "may down", &[]);
}

#[test]
fn a_type_that_may_not_be_read_fails_the_rehearsal() {
    let saved = with_policies(Saved::with_nodes(3).run(web(), &["n1", "n3"]), "");
    against(&serving(&saved), "rehearse drain n1").succeeds();
    for plural in ["poddisruptionbudgets", "leases", "roles", "configmaps"] {
        let mock = serving(&saved);
        mock.fail(&["list"], plural, Fault::Status(403));
        let live = against(&mock, "rehearse drain n1 -o json").exits_with(1);
        Report(live.json()).shows("web", "unknown", &[]);
        against(&mock, "rehearse drain n1 --fail-on stuck").succeeds();
        let snapshot = against(&mock, "snapshot").succeeds();
        assert_eq!(from(&snapshot, "drain n1").0, live.json());
    }
}

#[test]
fn a_list_that_expires_between_pages_holds_each_object_once_and_none_that_was_deleted() {
    let blocking = budget("a-blocking", "web", json!({"maxUnavailable": 0}));
    let bare = object("v1", "Pod", "a-bare").spec(json!({"nodeName": "n1"}));
    let mut saved = Saved::with_nodes(2)
        .run(web(), &["n1", "n2"])
        .with(blocking)
        .with(bare);
    for number in 0..300 {
        let name = format!("filler-{number}");
        saved = saved
            .with(one_at_a_time(&name))
            .with(object("v1", "Pod", &name).spec(json!({"nodeName": "n2"})));
    }
    let expiring = || {
        let mock = serving(&saved);
        let budget = Fault::ExpireAndDelete("default", "a-blocking");
        mock.fail_times(1, &["next-page"], "poddisruptionbudgets", budget);
        let pod = Fault::ExpireAndDelete("default", "a-bare");
        mock.fail_times(1, &["next-page"], "pods", pod);
        mock
    };
    let live = against(&expiring(), "rehearse drain n1 -o json").exits_with(0);
    let snapshot = against(&expiring(), "snapshot").succeeds();
    assert_eq!(from(&snapshot, "drain n1").0, live.json());
    assert_eq!(snapshot.matches(r#""name":"filler-0""#).count(), 2);
    assert!(!snapshot.contains("a-blocking") && !snapshot.contains("a-bare"));
}

fn without_advice(mut report: Value) -> Value {
    for field in ["assumptions", "plan", "outstanding"] {
        report[field].take();
    }
    for workload in report["workloads"].as_array_mut().unwrap() {
        for field in ["help", "notes", "gaps"] {
            workload[field].take();
        }
    }
    report
}

#[test]
fn a_snapshot_of_an_earlier_release_gives_the_answers_that_it_gave_then() {
    const FOLDER: &str = "tests/commands/rehearse/earlier-release";
    let read = |name: &str| std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap();
    let apply = format!("apply {FOLDER}/manifests.yaml");
    // That release credited a Keelhold without asking whether anything calls it.
    let entries = folder(&[(
        "entries.json",
        registered(Saved(Vec::new())).to_json().as_bytes(),
    )]);
    for (action, answer) in [("drain n1", "drain"), (&apply, "apply")] {
        let then: Value = serde_json::from_str(&read(&format!("{answer}.json"))).unwrap();
        let action = format!("{action} --from {}", entries.path().display());
        let now = from(&read("snapshot.json"), &action).0;
        assert_eq!(without_advice(now), without_advice(then), "{action}");
    }
    // It also called this safe, although the upgrade evicts Keelhold's only pod as well.
    let upgrade = format!("upgrade --from {}", entries.path().display());
    from(&read("snapshot.json"), &upgrade).shows("reader-controller", "may gap", &[]);
}

#[test]
fn a_snapshot_keeps_what_the_built_in_descriptions_read() {
    for sample in [
        "cloudnative-pg/healthy",
        "kubevirt/with-budget",
        "longhorn/last-replica",
        "rook/healthy",
        "zalando/healthy",
    ] {
        let text = std::fs::read_to_string(format!("tests/cases/owners/{sample}.yaml")).unwrap();
        let mock = MockApi::start();
        for object in serde_saphyr::from_multiple(&text)
            .unwrap()
            .into_iter()
            .map(Object)
        {
            mock.put(
                object.0["metadata"]["namespace"]
                    .as_str()
                    .unwrap_or_default(),
                &object,
            );
        }
        let snapshot = against(&mock, "snapshot").succeeds();
        let workloads = |saved| from(saved, "upgrade --trials never").0["workloads"].take();
        assert_eq!(workloads(&snapshot), workloads(&text), "{sample}");
    }
}
