//! Each generated workload is drained from node1 with kubectl, and then given a new image.

use super::*;
use std::collections::BTreeMap;

const CASES: usize = 20;
const BEST_FIRST: [&str; 4] = ["safe", "gap", "stuck", "down"];
const ENV_VALUE: &str = "not-for-snapshots";

struct Case {
    workload: Object,
    /// Its budget, quota and volume.
    others: Vec<Object>,
}

/// Each case has a resource of its own, of which every node has two.
fn resource(index: usize) -> String {
    format!("example.com/case-{index}")
}

fn on_nodes(nodes: &[&str]) -> Value {
    required_node_labels(
        json!([{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]),
    )
}

fn case(dice: &mut Dice, seed: u64, index: usize) -> Case {
    let name = format!("case-{seed}-{index}");
    let kind = dice.pick(&["Deployment", "Deployment", "Deployment", "StatefulSet"]);
    let nodes = dice.pick(&[
        &["node1"][..],
        &["node1", "node2"],
        &["node1", "node2"],
        &["node1", "node2", "node3"],
    ]);
    let replicas = dice.pick(&[1, 2, 2, 3]).min(nodes.len() as u32 + 1);
    let first_node =
        json!([{"weight": 100, "preference": on_nodes(&["node1"])["nodeSelectorTerms"][0]}]);
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": on_nodes(nodes), "preferredDuringSchedulingIgnoredDuringExecution": first_node});
    let mut shape = workload(kind, &name)
        .replicas(replicas)
        .ready_after(5)
        .container(json!({"env": [{"name": "TOKEN", "value": ENV_VALUE}]}))
        .pod(json!({"affinity": {"nodeAffinity": affinity}}));
    let mut others = Vec::new();
    shape = match dice.below(9) {
        0 => shape.anti_affinity(json!({})),
        1 => shape.anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]})),
        2 => shape.host_port(31_000 + index as u16),
        3 => shape.spread(json!({"maxSkew": dice.pick(&[1, 2]), "nodeTaintsPolicy": dice.pick(&["Ignore", "Honor"])})),
        4 | 5 => shape.container(json!({"resources": {"limits": {resource(index): dice.pick(&[1, 2])}}})),
        6 => {
            let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [name]});
            let hard = json!({"pods": replicas + dice.pick(&[0, 0, 1])});
            others.push(object("scheduling.k8s.io/v1", "PriorityClass", &name).with(json!({"value": 0})));
            others.push(object("v1", "ResourceQuota", &name).spec(json!({"hard": hard, "scopeSelector": {"matchExpressions": [scope]}})));
            shape.pod(json!({"priorityClassName": name}))
        }
        7 => {
            let mode = json!([dice.pick(&["ReadWriteOnce", "ReadWriteOncePod"])]);
            let reach = json!({"required": on_nodes(&nodes[..nodes.len().min(1 + dice.below(2))])});
            let volume = json!({"capacity": {"storage": "1Mi"}, "accessModes": mode, "hostPath": {"path": format!("/var/lib/{name}")}, "nodeAffinity": reach});
            let claim = json!({"accessModes": mode, "resources": {"requests": {"storage": "1Mi"}}, "volumeName": name});
            others.push(object("v1", "PersistentVolume", &name).spec(volume));
            others.push(object("v1", "PersistentVolumeClaim", &name).spec(claim));
            shape.replicas(1).claim(&name)
        }
        _ => shape,
    };
    shape = match (kind, dice.below(6)) {
        ("Deployment", 0) => shape.recreate(),
        ("Deployment", 1) => shape.rolling(0, 1),
        ("Deployment", 2) => shape.rolling(1, "50%"),
        ("StatefulSet", 0..=2) => shape.spec(json!({"podManagementPolicy": "Parallel"})),
        _ => shape,
    };
    let terms = dice.pick(&[
        None,
        None,
        Some(json!({"maxUnavailable": 1})),
        Some(json!({"maxUnavailable": "34%"})),
        Some(json!({"minAvailable": 1})),
        Some(json!({"minAvailable": "51%"})),
    ]);
    others.extend(terms.map(|terms| budget(&name, &name, terms)));
    Case {
        workload: shape,
        others,
    }
}

/// The namespace's objects at one moment.
struct State(Vec<Value>);

fn is_ready(pod: &Value) -> bool {
    items(&pod["status"]["conditions"])
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// A controller that a quota has refused can wait for minutes, unless its object changes.
fn cut_back_off_short(ns: &Namespace) {
    ns.kubectl("annotate replicasets,statefulsets --all --overwrite woken=$(date +%s%N)")
        .succeeds();
}

impl State {
    fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    fn pods<'a>(&'a self, app: &'a str) -> impl Iterator<Item = &'a Value> {
        self.of_kind("Pod")
            .filter(move |pod| pod["metadata"]["labels"]["app"] == app)
    }

    fn ready(&self, app: &str) -> usize {
        self.pods(app).filter(|pod| is_ready(pod)).count()
    }

    /// No pod is starting or ending, and every controller has seen that.
    fn is_quiet(&self) -> bool {
        self.0.iter().all(|object| {
            let (metadata, status) = (&object["metadata"], &object["status"]);
            let ready = self.ready(metadata["name"].as_str().unwrap());
            let count = |field: &str| status[field].as_u64().unwrap_or(0) as usize;
            let is_observed = status["observedGeneration"] == metadata["generation"];
            match object["kind"].as_str().unwrap() {
                "Pod" => {
                    metadata["deletionTimestamp"].is_null()
                        && (is_ready(object) || is_unschedulable(object))
                }
                "PodDisruptionBudget" => is_observed && count("currentHealthy") == ready,
                _ => is_observed && count("availableReplicas") == ready,
            }
        })
    }

    /// Each quota has room for all replicas, so a workload with fewer pods is still to try again.
    fn has_workload_in_back_off(&self) -> bool {
        self.0.iter().any(|object| {
            let spec = &object["spec"];
            let has_quota = spec["template"]["spec"]["priorityClassName"].is_string();
            let name = object["metadata"]["name"].as_str().unwrap();
            has_quota && spec["replicas"] != self.pods(name).count()
        })
    }

    fn versions(&self) -> Vec<&Value> {
        self.of_kind("Pod")
            .map(|pod| &pod["metadata"]["resourceVersion"])
            .collect()
    }

    /// Controllers say nothing when they have no more to do, so this waits for three equal looks.
    fn once_at_rest(ns: &Namespace, is_done: impl Fn(&Self) -> bool) -> Self {
        let (mut last, mut equal_looks) = (Self(Vec::new()), 0);
        wait_until("nothing moves any more", || {
            let state = Self(ns.items("pods,deployments,statefulsets,poddisruptionbudgets"));
            let is_quiet = state.is_quiet();
            let is_waiting = state.has_workload_in_back_off();
            if is_quiet && is_waiting {
                cut_back_off_short(ns);
            }
            let is_same =
                is_quiet && !is_waiting && is_done(&state) && state.versions() == last.versions();
            equal_looks = if is_same { equal_looks + 1 } else { 0 };
            last = state;
            equal_looks == 3
        });
        last
    }

    fn is_held(&self, app: &str) -> bool {
        self.pods(app).any(|pod| pod["spec"]["nodeName"] == "node1")
    }

    fn is_rolled_out(&self, workload: &Object) -> bool {
        let pods: Vec<&Value> = self.pods(workload.name()).collect();
        let is_new =
            |pod: &&Value| is_ready(pod) && pod["spec"]["containers"][0]["image"] == NEXT_APP;
        workload.0["spec"]["replicas"] == pods.len() && pods.iter().all(is_new)
    }
}

#[derive(Default)]
struct Tally {
    counts: BTreeMap<String, usize>,
    mistakes: Vec<String>,
}

impl Tally {
    /// Where the rehearsal says "may", a better outcome agrees with it too.
    fn compare(&mut self, action: &str, case: &Case, predicted: Option<&Value>, seen: &str) {
        let rank = |outcome: &str| BEST_FIRST.iter().position(|known| *known == outcome);
        let (outcome, may) = match predicted {
            Some(predicted) => (
                predicted["outcome"].as_str().unwrap(),
                predicted["may"] == true,
            ),
            None => ("untouched", false),
        };
        if outcome != seen && !(may && rank(seen) < rank(outcome)) {
            let (shape, others) = (&case.workload.0, list(&case.others).0);
            self.mistakes.push(format!(
                "{action} was {seen}, against {}\n{shape}\n{others}",
                json!(predicted)
            ));
        }
        let said = if may {
            format!("may be {outcome}, was {seen}")
        } else {
            outcome.into()
        };
        *self.counts.entry(format!("{action}: {said}")).or_default() += 1;
    }
}

fn outcome(ready: usize, is_unfinished: bool, fewest: usize) -> &'static str {
    match (ready, is_unfinished, fewest) {
        (0, _, _) => "down",
        (_, true, _) => "stuck",
        (_, _, 0) => "gap",
        _ => "safe",
    }
}

/// A snapshot and kubectl's output give the outcomes that the live cluster does.
fn assert_saved_clusters_agree(lab: &Lab, live: &Value) {
    let snapshot = lab.sh("keelhold snapshot").succeeds();
    assert!(!snapshot.contains(ENV_VALUE) && !snapshot.contains(r#""kind":"Secret""#));
    let listed = lab.sh(
        "kubectl get nodes,pods,deployments,statefulsets,daemonsets,pdb,quota,pv,pvc -A -o yaml",
    );
    for saved in [snapshot, listed.succeeds()] {
        let report = lab
            .pipe(&saved, "keelhold rehearse drain node1 --from - -o json")
            .json();
        assert_eq!(report["workloads"], live["workloads"]);
    }
}

fn drain(ns: &Namespace, cases: &[Case], tally: &mut Tally) {
    let before = State::once_at_rest(ns, |state| {
        cases
            .iter()
            .all(|case| state.ready(case.workload.name()) > 0)
    });
    let report = ns.lab.sh("keelhold rehearse drain node1 -o json").json();
    assert_saved_clusters_agree(ns.lab, &report);
    let watch = PodWatch::start(ns, "app");
    let kubectl = ns
        .lab
        .spawn("kubectl drain node1 --ignore-daemonsets >/dev/null 2>&1");
    let after = State::once_at_rest(ns, |state| {
        let is_closed = |app: &str| {
            let mut budgets = state.of_kind("PodDisruptionBudget");
            budgets.any(|budget| {
                budget["metadata"]["name"] == app && budget["status"]["disruptionsAllowed"] == 0
            })
        };
        let mut apps = cases.iter().map(|case| case.workload.name());
        apps.all(|app| !state.is_held(app) || is_closed(app))
    });
    drop(kubectl);
    let fewest = watch.fewest_serving(ns);
    for case in cases {
        let app = case.workload.name();
        let seen = if before.is_held(app) {
            outcome(after.ready(app), after.is_held(app), fewest[app])
        } else {
            "untouched"
        };
        tally.compare("drain", case, prediction(&report, app), seen);
    }
    ns.lab.sh("kubectl uncordon node1").succeeds();
}

fn apply(ns: &Namespace, cases: &[Case], tally: &mut Tally) {
    State::once_at_rest(ns, |state| {
        cases
            .iter()
            .all(|case| state.ready(case.workload.name()) > 0)
    });
    let same: Vec<Object> = cases.iter().map(|case| case.workload.clone()).collect();
    let unchanged = rehearse_apply(ns, &same);
    assert_eq!(unchanged["outcome"], "safe", "{unchanged:#}");
    let next: Vec<Object> = same
        .into_iter()
        .map(|workload| workload.image(NEXT_APP))
        .collect();
    let (report, watch) = (rehearse_apply(ns, &next), PodWatch::start(ns, "app"));
    ns.apply(&list(&next)).succeeds();
    let after = State::once_at_rest(ns, |_| true);
    let fewest = watch.fewest_serving(ns);
    for case in cases {
        let app = case.workload.name();
        let seen = outcome(
            after.ready(app),
            !after.is_rolled_out(&case.workload),
            fewest[app],
        );
        tally.compare("apply", case, prediction(&report, app), seen);
    }
}

#[test]
fn generated_drains_and_applies_go_as_rehearsed() {
    let lab = Lab::with_nodes("rehearsals", 3);
    let ns = lab.namespace("cases");
    let room: BTreeMap<String, &str> = (0..CASES).map(|index| (resource(index), "2")).collect();
    let patch = json!({"status": {"capacity": room, "allocatable": room}});
    lab.sh(&format!(
        "kubectl patch node node1 node2 node3 --subresource status -p '{patch}'"
    ))
    .succeeds();
    let mut tally = Tally::default();
    for seed in seeds(1) {
        let dice = &mut Dice(seed);
        let cases: Vec<Case> = (0..CASES).map(|index| case(dice, seed, index)).collect();
        let others = cases.iter().flat_map(|case| case.others.clone());
        let objects: Vec<Object> = others
            .chain(cases.iter().map(|case| case.workload.clone()))
            .collect();
        ns.apply(&list(&objects)).succeeds();
        drain(&ns, &cases, &mut tally);
        apply(&ns, &cases, &mut tally);
        println!(
            "up to seed {seed}: {:#?}\n{}",
            tally.counts,
            tally.mistakes.join("\n\n")
        );
        clear(&ns);
    }
    assert!(tally.mistakes.is_empty(), "{}", tally.mistakes.join("\n\n"));
    assert!(tally.counts.len() >= 6, "{:?}", tally.counts);
}
