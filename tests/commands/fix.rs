use crate::folder::{Folder, ITS_ACCESS};
use crate::objects::*;
use crate::process::assert_has;
use crate::{OFFENDER, folder, keelhold};

const BEFORE: &str = "\
# The controller.
apiVersion: apps/v1
kind: Deployment
metadata: {name: snapshots, namespace: storage}
spec:
  replicas: 2 # for drains
  selector:
    matchLabels: {app: snapshots, tier: 'on'}
  template:
    metadata:
      labels: {app: snapshots, tier: 'on'}
    spec:
      containers:
      - name: main
        image: registry.k8s.io/sig-storage/snapshot-controller:v8.5.0
        args:
        - --v=5 # chatty
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: snapshots, namespace: storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default}]
---
# Untouched.
kind:   Service
apiVersion: v1
metadata: {name: snapshots}";

const ADDED: &str = "        - --leader-election
        - --leader-election-retry-period=1s
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: snapshots
  namespace: storage
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: snapshots
      tier: \"on\"
  unhealthyPodEvictionPolicy: AlwaysAllow
";

fn after() -> String {
    BEFORE.replace("# chatty\n", &format!("# chatty\n{ADDED}"))
}

#[test]
fn only_the_flag_and_the_budget_are_added_and_only_once() {
    for newline in ["\n", "\r\n"] {
        let (before, after) = (
            BEFORE.replace('\n', newline),
            after().replace('\n', newline),
        );
        assert_eq!(keelhold("fix -", &before).exits_with(0).stdout, after);
        assert_eq!(keelhold("fix -", &after).exits_with(0).stdout, after);
    }
}

#[test]
fn files_are_rewritten_in_their_own_encoding() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    let files = folder(&[("app.yaml", &utf16(BEFORE))]);
    assert_eq!(
        keelhold(&format!("fix --write {}", files.path().display()), "").succeeds(),
        ""
    );
    assert_eq!(
        std::fs::read(files.path().join("app.yaml")).unwrap(),
        utf16(&after())
    );
}

#[test]
fn json_stays_json() {
    let pair = deployment("a").replicas(2).electable();
    let files = Folder::with(&[("access.yaml", ITS_ACCESS)]);
    for input in [pair.to_string(), list(&[pair]).0.to_string()] {
        files.write("a.json", &input);
        let fixed = files.keelhold("fix a.json").exits_with(0);
        let items = &fixed.json()["items"];
        assert!(
            items[0]["spec"]["template"]["spec"]["containers"][0]["args"][1] == "--leader-elect"
                && items[1]["kind"] == "PodDisruptionBudget",
            "{items}"
        );
        assert_eq!(keelhold("fix -", &fixed.stdout).stdout, fixed.stdout);
    }
}

#[test]
fn several_files_become_one_stream() {
    let files = folder(&[
        ("a.json", deployment("a").replicas(2).to_string().as_bytes()),
        ("b.yaml", BEFORE.as_bytes()),
    ]);
    let fixed = keelhold(&format!("fix {}", files.path().display()), "").succeeds();
    assert_has(
        &keelhold("check - --fail-on warn", fixed).succeeds(),
        &["2 workloads"],
    );
}

#[test]
fn what_cannot_be_fixed_is_passed_on_and_reported() {
    let shared_anchor = BEFORE.replace("args:\n", "args: &common\n").replace(
        "# chatty\n",
        "\n      - {name: other, image: other, args: *common}\n",
    );
    let outcome = keelhold("fix -", shared_anchor).exits_with(2);
    assert!(
        !outcome.stdout.contains("--leader-election") && outcome.stderr.contains("shared anchor"),
        "{outcome:#?}"
    );
    let broken = format!("{OFFENDER}---\na: [\n");
    assert_eq!(keelhold("fix -", &broken).exits_with(2).stdout, broken);
    assert_has(
        &keelhold("fix -", OFFENDER).exits_with(1).stderr,
        &["deny: [single-replica-recreate]"],
    );
}
