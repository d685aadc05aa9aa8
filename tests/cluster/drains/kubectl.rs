//! Drains with `kubectl drain`. A cordon affects every pod, so each scenario has its own cluster.

use super::stage::*;
use crate::harness::*;

const NODES: [&str; 3] = ["node1", "node2", "node3"];
const DRAIN: &str = "kubectl drain --ignore-daemonsets --timeout 4m";
const ETCD_GATE: &str = "{apiVersion: keelhold.dev/v1, kind: Gate, metadata: {name: etcd}, spec: {match: {selector: {matchLabels: {group: etcd}}}}}";

fn controller(name: &str) -> Object {
    deployment(name)
        .pod_metadata(json!({"labels": {"group": name}}))
        .ready_after(2)
}

/// Starts everything on node1.
fn run_mix(ns: &Namespace) -> Vec<Object> {
    let mut mix = vec![
        controller("lone"),
        controller("budgeted"),
        budget("budgeted", "budgeted", json!({"minAvailable": 1})),
        controller("pair").replicas(2),
        budget("pair", "pair", json!({"minAvailable": "100%"})),
        controller("alone").rolling(0, 1),
    ];
    // Every node sees this folder, so a member can move as it would with a network volume.
    let data = ns.lab.folder().display().to_string();
    for member in ETCD_MEMBERS {
        mix.extend([etcd_service(member), etcd_member(member, &data)]);
    }
    ns.kubectl("cordon node2 node3").succeeds();
    ns.run(&mix);
    ns.kubectl("uncordon node2 node3").succeeds();
    mix
}

#[test]
fn a_rolling_drain_leaves_no_gap_loses_no_quorum_and_leaves_no_pod_over() {
    let lab = Lab::with_nodes("rolling-drain", 3);
    lab.load_program("etcd", "etcd");
    let ns = lab.namespace("mix");
    let mix = run_mix(&ns);

    // Without Keelhold. The budgets would hold this drain for ever.
    let watch = PodWatch::start(&ns, "group");
    for pod in ns.names("pods -l 'group in (budgeted, pair)'") {
        assert_has(
            &ns.evict_once(&pod, "policy/v1", ""),
            &["disruption budget"],
        );
    }
    lab.sh(&format!(
        "{DRAIN} node1 --pod-selector 'group in (lone, etcd)' && kubectl uncordon node1"
    ))
    .succeeds();
    ns.wait_until_settled(&mix);
    let fewest = watch.fewest_serving(&ns);
    assert_eq!((fewest["lone"], fewest["etcd"]), (0, 0));

    let gate = lab.file("gate.yaml", ETCD_GATE);
    lab.install(&format!(
        "--set drains.enabled=true,drains.allWorkloads=true,includeKubeSystem=true --set-file policies.etcd={gate}"
    ));
    let system = Namespace {
        lab: &lab,
        name: "kube-system".into(),
    };
    let ordinary = controller("ordinary").label("keelhold.dev/controller", "false");
    system.run(&[controller("dns"), ordinary]);
    let (watch, system_watch) = (
        PodWatch::start(&ns, "group"),
        PodWatch::start(&system, "group"),
    );
    for node in NODES {
        lab.sh(&format!("{DRAIN} {node} && kubectl uncordon {node}"))
            .succeeds();
    }
    ns.wait_until_settled(&mix);
    let fewest = json!(watch.fewest_serving(&ns));
    assert_eq!(
        fewest,
        json!({"lone": 1, "budgeted": 1, "pair": 2, "etcd": 2, "alone": 0}),
        "{}",
        lab.sh(&format!(
            "kubectl get events -n mix --field-selector source=keelhold; grep 'failing open' {}/apiserver.log",
            lab.folder().display()
        ))
        .stdout
    );
    assert_eq!(
        json!(system_watch.fewest_serving(&system)),
        json!({"dns": 1, "ordinary": 1})
    );
    wait_until("no pod and no marker is left over", || {
        let markers = "leases -l keelhold.dev/record=detachment";
        ns.names("pods").len() == 8 && lab.own_namespace().names(markers).is_empty()
    });
}

/// A cluster with one lone pod that is Ready.
struct LonePod {
    pod: String,
    node: String,
}

impl LonePod {
    fn start(ns: &Namespace) -> Self {
        ns.lab.install("--set drains.enabled=true");
        ns.apply(&ready_on_demand("lone")).succeeds();
        let pod = wait_for_new_pod(ns, &[]);
        make_ready(ns, &pod);
        let node = node_of(ns, &pod);
        Self { pod, node }
    }

    fn start_drain(&self, ns: &Namespace) {
        ns.kubectl(&format!("cordon {}", self.node)).succeeds();
        ns.evict(&self.pod).is_denied_by("eviction-gap");
        wait_until_detached(ns, &self.pod);
    }

    fn wait_until_handed_back(&self, ns: &Namespace) {
        wait_until_only_pod_is(ns, &self.pod);
        assert_eq!(controller_of(ns, &self.pod), "ReplicaSet");
    }
}

fn a_dry_run_drain_ends_and_changes_nothing(ns: &Namespace, lone: &LonePod) {
    ns.kubectl(&format!("cordon {}", lone.node)).succeeds();
    let drain = format!(
        "{DRAIN} {} --pod-selector app=lone --dry-run=server",
        lone.node
    );
    assert_has(
        &ns.lab.sh(&drain).passes_with_warning("eviction-gap"),
        &["a drain would start a replacement"],
    );
    lone.wait_until_handed_back(ns);
    assert!(
        ns.names("events --field-selector source=keelhold,reason=EvictionHeld")
            .is_empty()
    );
}

#[test]
fn a_detached_pod_is_handed_back_after_a_restart_a_switch_off_and_an_uninstall() {
    let lab = Lab::start("handed-back");
    let ns = lab.namespace("lone");
    let lone = LonePod::start(&ns);
    let reopen = format!("uncordon {}", lone.node);

    lone.start_drain(&ns);
    lab.control(&["restart", "apiserver"]);
    // Keelhold's watches are still down, or only just back.
    wait_until("the API server answers an eviction", || {
        let answer = ns.evict(&lone.pod);
        assert!(!answer.is_ok(), "{answer:#?}");
        answer.stderr.contains("[eviction-gap]")
    });
    lab.stop_keelhold();
    ns.kubectl(&reopen).succeeds();
    assert_eq!(controller_of(&ns, &lone.pod), "Deployment");
    lab.start_keelhold();
    lone.wait_until_handed_back(&ns);

    lone.start_drain(&ns);
    lab.install("--set drains.enabled=false");
    lone.wait_until_handed_back(&ns);

    lab.install("--set drains.enabled=true");
    lab.own_namespace().wait_for_rollout("deployment/keelhold");
    wait_until("every replica judges evictions", || {
        lab.own_namespace().names("pods").len() == 2
    });
    lone.start_drain(&ns);
    lab.sh("helm uninstall keelhold -n keelhold --wait")
        .succeeds();
    lone.wait_until_handed_back(&ns);
}

#[test]
fn a_dry_run_detaches_no_pod_and_one_that_an_uninstall_without_hooks_strands_is_handed_back() {
    let lab = Lab::start("stranded");
    let ns = lab.namespace("lone");
    let lone = LonePod::start(&ns);
    a_dry_run_drain_ends_and_changes_nothing(&ns, &lone);
    let uninstall = "helm uninstall keelhold -n keelhold --no-hooks --wait";

    lone.start_drain(&ns);
    lab.sh(uninstall).succeeds();
    let documented = include_str!("../../../docs/operations.md")
        .lines()
        .find(|line| line.starts_with("keelhold clean-up"));
    lab.sh(documented.unwrap()).succeeds();
    lone.wait_until_handed_back(&ns);

    lab.install("--set drains.enabled=true");
    lone.start_drain(&ns);
    lab.sh(&format!(
        "{uninstall} && kubectl delete leases --all -n keelhold"
    ))
    .succeeds();
    ns.kubectl("scale deployment/lone --replicas 0").succeeds();
    wait_until_only_pod_is(&ns, &lone.pod);
    assert_has(&ns.wait_for_finding("lone", "eviction-gap"), &[&lone.pod]);

    lab.install("");
    lab.own_namespace()
        .wait_for_event("keelhold-policies", "Degraded", &lone.pod);
    lab.install("--set drains.enabled=true");
    wait_until("no pod is left", || ns.names("pods").is_empty());
}
