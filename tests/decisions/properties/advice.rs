//! Advice does not go in circles: doing what a help says ends its finding, and brings none of equal
//! or greater weight, unless the help names that rule as the trade.
//!
//! The test reads each help as its user would, by its words.

use super::*;

/// Ready only as leader.
const SOURCE_CONTROLLER: &str = "ghcr.io/fluxcd/source-controller:v1.9.1";

/// A workload, what stands around it, and the number of nodes, if any are known.
#[derive(Clone, Debug)]
struct Scene {
    workload: Object,
    autoscaler: Option<Object>,
    budget: Option<Object>,
    others: Vec<Object>,
    nodes: usize,
}

impl Scene {
    fn findings(&self) -> Vec<Finding> {
        let mut objects = nodes(self.nodes);
        objects.extend(
            self.others
                .iter()
                .chain(&self.autoscaler)
                .chain(&self.budget)
                .cloned(),
        );
        objects.push(self.workload.clone());
        let mut findings = World::with(&objects).findings();
        findings.retain(|finding| finding.verdict != Verdict::Exempt);
        findings
    }

    fn edit(&mut self, change: impl FnOnce(Object) -> Object) {
        self.workload = change(self.workload.clone());
    }

    fn set_max_unavailable(&mut self, pods: u32) {
        self.edit(|workload| workload.rolling(0, pods));
    }

    fn add_budget(&mut self) {
        self.budget = Some(budget("a", "a", json!({"maxUnavailable": 1})));
    }

    fn add_nodes(&mut self) {
        self.nodes = 9;
    }

    fn spread(&mut self) {
        self.edit(|workload| workload.spread(json!({"whenUnsatisfiable": "ScheduleAnyway"})));
    }

    fn elect(&mut self) {
        let flag =
            match self.workload.0["spec"]["template"]["spec"]["containers"][0]["image"].as_str() {
                Some(PROVISIONER) => "--leader-election",
                _ => "--leader-elect",
            };
        self.edit(|workload| workload.args(&[flag]));
    }

    fn grant_leases(&mut self) {
        self.others
            .extend(lease_access("own", &["get", "create", "update"]));
    }
}

type Change = fn(&mut Scene);

/// The phrases of advice, in lower case, and what each asks for.
const CHANGES: &[(&str, Change)] = &[
    ("turn on leader election in", Scene::elect),
    ("add --leader-elect", Scene::elect),
    ("turn it on in container", Scene::elect),
    ("with access to its lease", Scene::grant_leases),
    ("get, create and update", Scene::grant_leases),
    ("type to rollingupdate", |scene| {
        scene.edit(|workload| workload.rolling("25%", "25%"))
    }),
    ("set maxunavailable to 0 and maxsurge to 1", |scene| {
        scene.edit(|workload| workload.rolling(1, 0))
    }),
    ("set maxsurge to 0 and maxunavailable to 1", |scene| {
        scene.set_max_unavailable(1)
    }),
    ("set maxunavailable: 1", |scene| {
        scene.set_max_unavailable(1)
    }),
    ("set maxunavailable to 1", |scene| {
        scene.set_max_unavailable(1)
    }),
    ("rollingupdate with maxunavailable: 1", |scene| {
        scene.set_max_unavailable(1)
    }),
    ("the strategy recreate", |scene| {
        scene.edit(Object::recreate)
    }),
    ("the strategy ondelete", |scene| {
        scene.edit(Object::on_delete)
    }),
    ("run one replica", |scene| {
        scene.edit(|workload| workload.replicas(1))
    }),
    ("run two replicas", |scene| {
        scene.edit(|workload| workload.replicas(2))
    }),
    ("without an autoscaler", |scene| scene.autoscaler = None),
    ("autoscaler's minimum to two", |scene| {
        scene.autoscaler = Some(autoscaler(&scene.workload, 2))
    }),
    ("remove its budget", |scene| scene.budget = None),
    ("remove the budget", |scene| scene.budget = None),
    ("a poddisruptionbudget", Scene::add_budget),
    ("use maxunavailable: 1", Scene::add_budget),
    ("add nodes", Scene::add_nodes),
    ("run it on a second node", Scene::add_nodes),
    ("and a second node that can run it", Scene::add_nodes),
    ("with a second node that can run it", Scene::add_nodes),
    ("a spread over nodes", Scene::spread),
    ("add a topology spread constraint", Scene::spread),
    ("with an anti-affinity", |scene| {
        scene.edit(|workload| workload.anti_affinity(json!({})))
    }),
    ("a readiness probe", |scene| {
        scene.edit(|workload| {
            workload.container(json!({"readinessProbe": {"tcpSocket": {"port": 1}}}))
        })
    }),
    ("add a prestop sleep", |scene| {
        scene.edit(|workload| {
            workload.container(json!({"lifecycle": {"preStop": {"sleep": {"seconds": 10}}}}))
        })
    }),
    ("tolerate by key", |scene| {
        scene.edit(|workload| workload.pod(json!({"tolerations": null})))
    }),
];

/// The helps that ask for no change, since there is no good one.
const NO_CHANGE: [&str; 3] = [
    "There is no safe alternative",
    "It cannot elect a leader",
    "It must keep to one replica",
];

fn autoscaler(workload: &Object, min: u32) -> Object {
    let target = json!({"kind": workload.0["kind"], "name": "a"});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "a")
        .spec(json!({"scaleTargetRef": target, "minReplicas": min, "maxReplicas": 4}))
}

fn followed(scene: &Scene, help: &str) -> Scene {
    let mut scene = scene.clone();
    let help = help.to_lowercase();
    let changes: Vec<_> = CHANGES
        .iter()
        .filter(|(phrase, _)| help.contains(phrase))
        .collect();
    assert!(!changes.is_empty(), "the test cannot follow: {help}");
    for (_, change) in changes {
        change(&mut scene);
    }
    if let Some((_, rule)) = help.split_once("also exempt it from ") {
        let rules = rule.split('.').next().unwrap().replace(" and ", ",");
        scene.edit(|workload| workload.exempt(&rules));
    }
    scene
}

fn scenes() -> impl Strategy<Value = Scene> {
    let images = select(vec![
        APP,
        APP,
        PROVISIONER,
        TRIDENT,
        SOURCE_CONTROLLER,
        "bitnami/sealed-secrets-controller:0.36.6",
        "quay.io/coreos/etcd:v3.6.0",
    ]);
    let strategies: Vec<fn(Object) -> Object> = vec![
        |shape| shape,
        |shape| {
            if shape.0["kind"] == "Deployment" {
                shape.recreate()
            } else {
                shape.on_delete()
            }
        },
        |shape| shape.rolling(0, 1),
        |shape| shape.rolling(1, 0),
        |shape| shape.rolling(0, "100%"),
    ];
    let changes: Vec<Change> = vec![
        |scene| scene.edit(Object::electable),
        Scene::elect,
        |scene| scene.edit(|shape| shape.host_port(80)),
        |scene| scene.edit(|shape| shape.anti_affinity(json!({}))),
        |scene| scene.edit(|shape| shape.pod(json!({"hostNetwork": true}))),
        |scene| scene.edit(|shape| shape.pod(json!({"serviceAccountName": "own"}))),
        |scene| scene.edit(|shape| shape.pod(json!({"tolerations": [{"operator": "Exists"}]}))),
        |scene| {
            // Its profile describes the probe that it ships with.
            if !scene.workload.to_string().contains(SOURCE_CONTROLLER) {
                scene.edit(|shape| shape.container(json!({"readinessProbe": null})));
            }
        },
        |scene| {
            scene.edit(|shape| shape.container(json!({"readinessProbe": {"exec": {"command": ["stat", "/tmp/operator-sdk-ready"]}}})))
        },
        |scene| {
            scene.edit(|shape| shape.claim("data"));
            scene.others.push(
                object("v1", "PersistentVolumeClaim", "data")
                    .spec(json!({"accessModes": ["ReadWriteOnce"]})),
            );
        },
        |scene| scene.autoscaler = Some(autoscaler(&scene.workload, 1)),
        |scene| scene.budget = Some(budget("a", "a", json!({"minAvailable": 1}))),
        |scene| {
            scene.others.extend([
                service("a"),
                pod_webhook(
                    "a",
                    json!({"objectSelector": {"matchLabels": {"inject": "yes"}}}),
                ),
            ])
        },
    ];
    let kinds = select(vec!["Deployment", "Deployment", "StatefulSet", "DaemonSet"]);
    let changes = proptest::sample::subsequence(changes, 0..5);
    (
        kinds,
        images,
        1..4_u32,
        select(strategies),
        0..4_usize,
        changes,
    )
        .prop_map(|(kind, image, replicas, strategy, nodes, changes)| {
            let mut scene = Scene {
                workload: strategy(workload(kind, "a").image(image).replicas(replicas)),
                autoscaler: None,
                budget: None,
                others: Vec::new(),
                nodes,
            };
            changes.into_iter().for_each(|change| change(&mut scene));
            // Nothing scales a DaemonSet, and a drain does not evict its pods.
            if kind == "DaemonSet" {
                (scene.autoscaler, scene.budget) = (None, None);
            }
            scene
        })
}

proptest! {
    #![proptest_config(seeded::config(200))]

    #[test]
    fn following_a_help_ends_its_finding_and_brings_none_as_heavy(scene in scenes()) {
        let before = scene.findings();
        for finding in &before {
            if NO_CHANGE.iter().any(|phrase| finding.help.contains(phrase)) {
                continue;
            }
            for next in followed(&scene, &finding.help).findings() {
                let is_same = next.rule == finding.rule && next.path == finding.path;
                let is_new = !before.iter().any(|old| old.rule == next.rule);
                let is_named = finding.help.contains(&format!("trades the gap for a {}", next.rule));
                prop_assert!(
                    !is_same && (!is_new || is_named || next.verdict < finding.verdict),
                    "{}\nleads to\n{}", finding.text(Mode::Audit), next.text(Mode::Audit)
                );
            }
        }
    }

    #[test]
    fn no_help_rolls_a_quorum_member_or_a_pod_that_is_ready_only_as_leader(scene in scenes()) {
        let text = scene.workload.to_string();
        let is_lone = text.contains("/etcd:") || text.contains("operator-sdk-ready");
        for finding in scene.findings() {
            let advises_rolling = ["to RollingUpdate", "RollingUpdate with", "maxSurge to 1"].iter().any(|phrase| finding.help.contains(phrase));
            prop_assert!(!(is_lone && advises_rolling), "{}", finding.text(Mode::Audit));
        }
    }
}
