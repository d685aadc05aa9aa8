//! What Keelhold says will happen, against what a real cluster then does.

use crate::harness::*;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq)]
enum Rollout {
    Safe,
    Outage,
    Stuck,
}

const TAINT: &str = "example.com/reserved";

/// node2 is tainted. A shape tolerates that unless it is about the taint.
fn shapes() -> Vec<Object> {
    let strategies: [fn(Object) -> Object; 3] = [
        |shape| shape,
        |shape| shape.rolling(0, 1),
        |shape| shape.rolling(1, 0),
    ];
    let constraints: [fn(Object, u16) -> Object; 4] = [
        |shape, _| shape.anti_affinity(json!({})),
        |shape, port| shape.host_port(port),
        |shape, _| shape.spread(json!({})),
        |shape, _| shape.anti_affinity(json!({"matchLabelKeys": ["pod-template-hash"]})),
    ];
    let mut shapes: Vec<Object> = Vec::new();
    let mut add = |kind: &str, change: &dyn Fn(Object, u16) -> Object| {
        let base = workload(kind, &format!("shape-{:02}", shapes.len()))
            .ready_after(4)
            .pod(json!({"tolerations": [{"key": TAINT, "operator": "Exists"}]}));
        shapes.push(change(base, 31_000 + shapes.len() as u16));
    };
    for (replicas, strategies) in [(1, &strategies[..2]), (2, &strategies[..])] {
        for strategy in strategies {
            for constraint in constraints {
                add("Deployment", &|shape, port| {
                    constraint(strategy(shape.replicas(replicas)), port)
                });
            }
        }
    }
    let intolerant = |shape: Object| shape.pod(json!({"tolerations": null}));
    let zone = |zone: &str| json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}]}]});
    let host_network = |shape: Object| {
        shape
            .pod(json!({"hostNetwork": true}))
            .container(json!({"ports": [{"containerPort": 8080}]}))
    };
    let deployments: [&dyn Fn(Object, u16) -> Object; 19] = [
        &|shape, _| shape,
        &|shape, _| shape.recreate(),
        &|shape, _| shape.replicas(2).recreate(),
        &|shape, _| shape.rolling(1, 1),
        &|shape, _| shape.rolling(0, "10%"),
        &|shape, _| shape.replicas(2).rolling("25%", "100%"),
        &|shape, _| shape.replicas(3).rolling(0, "99%"),
        &|shape, _| {
            shape
                .replicas(2)
                .rolling("1%", "49%")
                .anti_affinity(json!({}))
        },
        &|shape, _| {
            shape
                .replicas(2)
                .rolling("1%", "50%")
                .anti_affinity(json!({"topologyKey": "topology.kubernetes.io/zone"}))
        },
        &|shape, _| shape.anti_affinity(json!({"topologyKey": "kubernetes.io/os"})),
        &|shape, _| {
            shape
                .replicas(2)
                .anti_affinity(json!({"topologyKey": "example.com/unused"}))
        },
        &|shape, _| {
            shape
                .replicas(2)
                .anti_affinity(json!({"namespaces": ["elsewhere"]}))
        },
        &|shape, port| shape.host_port(port).on_node("node1"),
        &|shape, port| {
            shape
                .host_port(port)
                .pod(json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": zone("zone2")}}}))
        },
        &|shape, _| intolerant(shape).anti_affinity(json!({})),
        &|shape, _| intolerant(shape).spread(json!({})),
        &|shape, _| intolerant(shape).spread(json!({"nodeTaintsPolicy": "Honor"})),
        &|shape, _| shape.replicas(2).spread(json!({"minDomains": 3})),
        &|shape, _| host_network(shape.replicas(2)),
    ];
    deployments
        .into_iter()
        .for_each(|change| add("Deployment", change));
    add("Deployment", &|shape, _| shape.claim("one-pod"));
    add("Deployment", &|shape, _| shape.claim("one-node"));
    add("Deployment", &|shape, port| {
        shape.claim("one-node").host_port(port)
    });
    add("StatefulSet", &|shape, _| shape);
    add("StatefulSet", &|shape, port| {
        shape.replicas(2).host_port(port)
    });
    add("DaemonSet", &|shape, port| shape.host_port(port));
    add("DaemonSet", &|shape, _| shape.rolling(0, "51%"));
    add("DaemonSet", &|shape, _| intolerant(shape));
    add("DaemonSet", &|shape, _| shape.rolling(1, 0));
    add("DaemonSet", &|shape, port| {
        shape.rolling(1, 0).host_port(port)
    });
    add("DaemonSet", &|shape, _| {
        shape.rolling("10%", 0).anti_affinity(json!({}))
    });
    shapes
}

fn local_volume(name: &str, mode: &str) -> [Object; 2] {
    let on_node = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node1"]}]}]}});
    let volume = json!({"capacity": {"storage": "1Mi"}, "accessModes": [mode], "hostPath": {"path": format!("/var/lib/{name}")}, "nodeAffinity": on_node});
    let claim = json!({"accessModes": [mode], "resources": {"requests": {"storage": "1Mi"}}, "volumeName": name});
    [
        object("v1", "PersistentVolume", name).spec(volume),
        object("v1", "PersistentVolumeClaim", name).spec(claim),
    ]
}

fn rules_of<'a>(report: &'a Value, name: &'a str) -> Vec<&'a str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["name"] == name)
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

/// No old pod has been told to go, and a new one has been turned down by the scheduler.
fn is_stuck(pods: &[Value], before: &[Value], name: &str) -> bool {
    let own = |pod: &&Value| pod["metadata"]["labels"]["app"] == name;
    let remains = |old: &Value| {
        pods.iter().any(|pod| {
            pod["metadata"]["uid"] == old["metadata"]["uid"]
                && pod["metadata"]["deletionTimestamp"].is_null()
        })
    };
    before.iter().filter(own).all(remains)
        && pods
            .iter()
            .filter(own)
            .any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
}

#[test]
fn every_rollout_goes_as_predicted() {
    let lab = Lab::bare("rollouts", 2);
    let ns = lab.namespace("shapes");
    lab.sh(&format!("kubectl taint node node2 {TAINT}=yes:NoSchedule"))
        .succeeds();
    ns.run(
        &[
            local_volume("one-pod", "ReadWriteOncePod"),
            local_volume("one-node", "ReadWriteOnce"),
        ]
        .concat(),
    );
    let shapes = shapes();
    assert!(shapes.len() >= 40);
    let mut tally = BTreeMap::new();
    // In batches, so that a busy machine does not stretch the time that a controller takes to react.
    for batch in shapes.chunks(13) {
        ns.run(batch);
        let (report, before, watch) = (ns.audit(), ns.items("pods"), PodWatch::start(&ns, "app"));
        ns.apply(&list(
            &batch
                .iter()
                .map(|shape| shape.clone().image(NEXT_APP))
                .collect::<Vec<_>>(),
        ))
        .succeeds();
        let stuck = wait_for("each rollout has finished or is stuck", || {
            let (workloads, pods) = (
                ns.items("deployments,statefulsets,daemonsets"),
                ns.items("pods"),
            );
            let unfinished = workloads
                .iter()
                .filter(|workload| !Namespace::has_settled(workload));
            let names: Vec<String> = unfinished
                .map(|workload| workload["metadata"]["name"].as_str().unwrap().into())
                .collect();
            names
                .iter()
                .all(|name| is_stuck(&pods, &before, name))
                .then_some(names)
        });
        let fewest = watch.fewest_serving(&ns);
        for shape in batch {
            let rules = rules_of(&report, shape.name());
            let predicted = match () {
                () if rules.contains(&"rollout-deadlock") => Rollout::Stuck,
                () if rules.contains(&"rollout-outage")
                    || rules.contains(&"single-replica-recreate") =>
                {
                    Rollout::Outage
                }
                () => Rollout::Safe,
            };
            let seen = match fewest[shape.name()] {
                _ if stuck.iter().any(|name| name == shape.name()) => Rollout::Stuck,
                0 => Rollout::Outage,
                _ => Rollout::Safe,
            };
            assert_eq!(predicted, seen, "{shape}");
            *tally.entry(format!("{seen:?}")).or_insert(0) += 1;
        }
        ns.send("delete", &list(batch)).succeeds();
        wait_until("their pods are gone", || ns.names("pods").is_empty());
    }
    assert!(
        tally.len() == 3 && tally.values().all(|count| *count >= 10),
        "{tally:?}"
    );
}

#[test]
fn every_eviction_and_drain_goes_as_predicted() {
    let lab = Lab::bare("evictions", 2);
    let ns = lab.namespace("shapes");
    let expression = |operator: &str, name: &str| json!({"matchLabels": null, "matchExpressions": [{"key": "app", "operator": operator, "values": [name]}]});
    let shapes = [
        ("Deployment", 1, vec![json!({"minAvailable": 1})]),
        ("Deployment", 1, vec![json!({"minAvailable": "1%"})]),
        ("Deployment", 1, vec![json!({"minAvailable": 0})]),
        ("Deployment", 1, vec![json!({"maxUnavailable": 1})]),
        ("Deployment", 1, vec![json!({"maxUnavailable": "1%"})]),
        ("Deployment", 1, vec![json!({"maxUnavailable": "0%"})]),
        ("Deployment", 1, vec![json!({})]),
        ("Deployment", 2, vec![json!({"minAvailable": 1})]),
        ("Deployment", 2, vec![json!({"minAvailable": "50%"})]),
        ("Deployment", 2, vec![json!({"minAvailable": "51%"})]),
        ("Deployment", 2, vec![json!({"minAvailable": 3})]),
        ("Deployment", 3, vec![json!({"minAvailable": "66%"})]),
        ("Deployment", 3, vec![json!({"minAvailable": "67%"})]),
        (
            "Deployment",
            1,
            vec![json!({"maxUnavailable": 0, "selector": expression("In", "shape-13")})],
        ),
        (
            "Deployment",
            1,
            vec![json!({"maxUnavailable": 0, "selector": null})],
        ),
        (
            "Deployment",
            1,
            vec![
                json!({"maxUnavailable": 1}),
                json!({"minAvailable": 0, "selector": expression("In", "shape-15")}),
            ],
        ),
        ("StatefulSet", 1, vec![json!({"minAvailable": "100%"})]),
        ("StatefulSet", 2, vec![json!({"maxUnavailable": 1})]),
        ("DaemonSet", 0, vec![json!({"maxUnavailable": 1})]),
        ("DaemonSet", 0, vec![json!({"minAvailable": 1})]),
    ];
    let name = |index: usize| format!("shape-{index:02}");
    let mut objects = Vec::new();
    for (index, (kind, replicas, specs)) in shapes.iter().enumerate() {
        objects.push(if *replicas == 0 {
            workload(kind, &name(index))
        } else {
            workload(kind, &name(index))
                .replicas(*replicas)
                .on_node("node1")
        });
        objects.extend(
            specs
                .iter()
                .zip(["", "-second"])
                .map(|(spec, suffix)| budget(&(name(index) + suffix), &name(index), spec.clone())),
        );
    }
    // The budgets come second, so that their first status already counts every pod.
    let (budgets, workloads): (Vec<_>, Vec<_>) = objects
        .into_iter()
        .partition(|object| object.0["kind"] == "PodDisruptionBudget");
    ns.run(&workloads);
    ns.run(&budgets);
    wait_until("every budget has a status", || {
        ns.items("pdb")
            .iter()
            .all(|budget| budget["status"]["conditions"].is_array())
    });
    let report = ns.audit();
    let mut refused = 0;
    for (index, shape) in shapes.iter().enumerate() {
        let pod = &ns.names(&format!("pods -l app={}", name(index)))[0];
        let eviction = ns.evict(pod);
        let seen = match eviction.stderr.as_str() {
            "" => None,
            refusal if refusal.contains("more than one PodDisruptionBudget") => {
                Some("overlapping-disruption-budgets")
            }
            refusal if refusal.contains("disruption budget") => Some("blocking-disruption-budget"),
            _ => panic!("{eviction:?}"),
        };
        assert_eq!(
            rules_of(&report, &name(index))
                .into_iter()
                .find(|rule| rule.contains("ing-disruption-budget") && !rule.starts_with("missing")),
            seen,
            "{shape:?}"
        );
        refused += usize::from(seen.is_some());
    }
    assert_eq!(refused, 11);

    // Everything is pinned to node1, so there even a budget that allows one eviction holds the next.
    let holds = report["nodes"][0]["holds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hold| hold["budgets"][0].as_str().unwrap().to_string());
    let predicted: std::collections::BTreeSet<_> = holds.collect();
    ns.wait_until_settled(&workloads);
    assert_eq!(
        (
            &report["nodes"][0]["drainable"],
            &report["nodes"][1]["drainable"]
        ),
        (&json!(false), &json!(true))
    );
    lab.sh("kubectl cordon node1").succeeds();
    wait_until("the predicted budgets are all that hold node1", || {
        let pods = ns.items("pods --field-selector spec.nodeName=node1");
        let drained = pods
            .iter()
            .filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet");
        let held =
            drained.filter(|pod| !ns.evict(pod["metadata"]["name"].as_str().unwrap()).is_ok());
        held.map(|pod| {
            pod["metadata"]["labels"]["app"]
                .as_str()
                .unwrap()
                .to_string()
        })
        .collect::<std::collections::BTreeSet<_>>()
            == predicted
    });
    lab.sh("kubectl drain node2 --ignore-daemonsets --timeout 3m")
        .succeeds();
}

#[test]
fn a_stuck_rollout_is_reported_with_the_pod_that_holds_it() {
    let lab = Lab::bare("stuck", 2);
    let ns = lab.namespace("team");
    let held = deployment("held")
        .recreate()
        .on_node("node1")
        .pod_metadata(json!({"finalizers": ["example.com/hold"]}));
    ns.run(&[
        held,
        deployment("lost").recreate().on_node("node2"),
        deployment("fine").recreate().on_node("node1"),
    ]);
    let pod_of = |app: &str| ns.names(&format!("pods -l app={app}")).remove(0);
    let (held_pod, lost_pod) = (pod_of("held"), pod_of("lost"));
    lab.control(&["cut", "node2"]);
    ns.kubectl(&format!("set image deployments --all main={NEXT_APP}"))
        .succeeds();
    let wait_for_report = |name: &str, text: String| {
        wait_until(&format!("the audit says: {text}"), || {
            let report = ns.audit();
            let mut stuck = report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|finding| finding["rule"] == "stuck-rollout" && finding["name"] == name);
            stuck.any(|finding| finding["message"].as_str().unwrap().contains(&text))
        });
    };
    wait_for_report(
        "held",
        format!("pod {held_pod} is held by finalizer example.com/hold"),
    );
    wait_for_report(
        "lost",
        format!("pod {lost_pod} is Terminating on node node2, which is not Ready"),
    );
    assert!(!rules_of(&ns.audit(), "fine").contains(&"stuck-rollout"));
}
