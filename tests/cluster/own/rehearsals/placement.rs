//! Whether one more pod fits, against the real scheduler. The nodes have no kubelets.

use super::*;

const CASES: usize = 50;
const ZONE: &str = "topology.kubernetes.io/zone";
const KEYS: [&str; 3] = ["kubernetes.io/hostname", ZONE, "example.com/rack"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn node_names(case: usize) -> Vec<String> {
    (0..2 + case % 2)
        .map(|index| format!("case{case}-{index}"))
        .collect()
}

fn node(dice: &mut Dice, case: usize, name: &str) -> Object {
    let room = json!({
        "cpu": dice.pick(&["1", "1500m", "2"]),
        "memory": dice.pick(&["1Gi", "2G"]),
        "pods": dice.pick(&["2", "110", "110"]),
        "example.com/card": dice.pick(&["0", "1"]),
    });
    let mut node = object("v1", "Node", name)
        .label("case", &case.to_string())
        .label(KEYS[0], name)
        .label(ZONE, dice.pick(&["a", "b"]))
        .label("size", dice.pick(&["1", "5", "10"]))
        .spec(json!({"unschedulable": dice.one_in(8)}))
        .with(json!({"status": {"capacity": room, "allocatable": room}}));
    if !dice.one_in(3) {
        node = node.label(KEYS[2], dice.pick(&["r1", "r2"]));
    }
    if dice.one_in(4) {
        let effect = dice.pick(&["NoSchedule", "NoSchedule", "PreferNoSchedule"]);
        node = node.spec(
            json!({"taints": [{"key": "team", "value": dice.pick(&["x", "y"]), "effect": effect}]}),
        );
    }
    node
}

fn container(dice: &mut Dice, name: &str) -> Value {
    let amounts = json!({
        "cpu": dice.pick(&[None, Some("100m"), Some("0.5"), Some("750m")]),
        "memory": dice.pick(&[None, Some("256Mi"), Some("600M")]),
    });
    let resources = match dice.below(12) {
        0 => json!({"limits": {"example.com/card": "1"}}),
        1..=3 => json!({"limits": amounts}),
        _ => json!({"requests": amounts}),
    };
    Object(json!({"name": name, "image": APP}))
        .with(json!({"resources": resources}))
        .0
}

fn term(dice: &mut Dice, case: usize) -> Value {
    let tier = json!({"key": "tier", "operator": dice.pick(&["In", "In", "NotIn"]), "values": [dice.pick(&["a", "b"])]});
    let expressions = if dice.one_in(3) {
        json!([])
    } else {
        json!([tier])
    };
    let selector =
        json!({"matchLabels": {"case": case.to_string()}, "matchExpressions": expressions});
    let mut term = json!({"topologyKey": dice.pick(&KEYS), "labelSelector": selector});
    if dice.one_in(4) {
        term["matchLabelKeys"] = json!([dice.pick(&["track", "absent"])]);
    }
    term
}

fn pod_term(dice: &mut Dice, case: usize) -> Value {
    let mut term = term(dice, case);
    match dice.below(10) {
        0 => term["namespaces"] = json!(["default"]),
        1 => term["namespaceSelector"] = json!({}),
        2 if term["matchLabelKeys"].is_null() => term["mismatchLabelKeys"] = json!(["track"]),
        _ => {}
    }
    term
}

fn template(dice: &mut Dice, case: usize) -> Object {
    // The API server taints a new node until the node controller has seen it.
    let mut tolerations = ["not-ready", "unreachable"]
        .map(|taint| json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists"}))
        .to_vec();
    tolerations.extend(dice.pick(&[
        None,
        None,
        Some(json!({"key": "team", "value": "x"})),
        Some(json!({"key": "team", "operator": "Exists", "effect": "NoExecute"})),
        Some(json!({"operator": "Exists"})),
    ]));
    let mut main = container(dice, "main");
    if dice.one_in(3) {
        let (protocol, address) = (
            dice.pick(&["TCP", "TCP", "UDP"]),
            dice.pick(&["", "10.0.0.1", "10.0.0.2"]),
        );
        main["ports"] =
            json!([{"containerPort": 80, "hostPort": 80, "protocol": protocol, "hostIP": address}]);
    }
    let mut init_containers = Vec::new();
    for index in 0..dice.pick(&[0, 0, 0, 1, 2]) {
        let mut init = container(dice, &format!("init{index}"));
        if dice.one_in(2) {
            init["restartPolicy"] = json!("Always");
        }
        init_containers.push(init);
    }
    let labels = json!({"case": case.to_string(), "tier": dice.pick(&["a", "b"]), "track": dice.pick(&["1", "2"])});
    let spec = json!({"containers": [main], "initContainers": init_containers, "tolerations": tolerations, "terminationGracePeriodSeconds": 0});
    let template = Object(json!({"metadata": {"labels": labels}, "spec": spec}));
    if dice.one_in(4) {
        return template
            .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [pod_term(dice, case)]}}}));
    }
    template
}

fn neighbours(dice: &mut Dice, case: usize) -> Vec<Object> {
    let neighbour = |index| {
        let template = template(dice, case).spec(json!({"nodeName": dice.pick(&node_names(case))}));
        object("v1", "Pod", &format!("neighbour-{case}-{index}")).with(template.0)
    };
    (0..1 + case % 3).map(neighbour).collect()
}

fn newcomer(dice: &mut Dice, case: usize) -> Object {
    let name = format!("case-{case}");
    let mut template = template(dice, case)
        .label("app", &name)
        .spec(json!({"nodeSelector": {"case": case.to_string()}}));
    if dice.one_in(4) {
        let expression = dice.pick(&[
            json!({"key": ZONE, "operator": "In", "values": ["a"]}),
            json!({"key": KEYS[2], "operator": "NotIn", "values": ["r1"]}),
            json!({"key": KEYS[2], "operator": "DoesNotExist"}),
            json!({"key": "size", "operator": "Gt", "values": ["4"]}),
            json!({"key": "size", "operator": "Lt", "values": ["5"]}),
        ]);
        template = template.spec(json!({"affinity": {"nodeAffinity": {REQUIRED: required_node_labels(json!([expression]))}}}));
    }
    if dice.one_in(4) {
        let terms: Vec<Value> = (0..dice.pick(&[1, 1, 2]))
            .map(|_| pod_term(dice, case))
            .collect();
        template = template.spec(json!({"affinity": {"podAffinity": {REQUIRED: terms}}}));
    }
    if dice.one_in(2) {
        let constraint = Object(term(dice, case)).with(json!({
            "maxSkew": dice.pick(&[1, 1, 2]),
            "whenUnsatisfiable": dice.pick(&["DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]),
            "nodeAffinityPolicy": dice.pick(&["Honor", "Honor", "Ignore"]),
            "nodeTaintsPolicy": dice.pick(&["Honor", "Ignore"]),
        }));
        let is_required = constraint.0["whenUnsatisfiable"] == "DoNotSchedule";
        let min_domains = (is_required && dice.one_in(4)).then_some(3);
        template = template.spec(json!({"topologySpreadConstraints": [constraint.with(json!({"minDomains": min_domains})).0]}));
    }
    if dice.one_in(6) {
        template = template.spec(json!({"priorityClassName": "high"}));
    }
    deployment(&name)
        .spec(json!({"template": null}))
        .spec(json!({"template": template.0}))
}

/// After it has preempted for a pod, the scheduler can take five minutes to come back and bind it.
fn has_node(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string() || pod["status"]["nominatedNodeName"].is_string()
}

#[test]
fn a_pod_fits_exactly_when_the_scheduler_finds_it_a_node() {
    let lab = Lab::without_nodes("placement");
    let ns = lab.namespace("cases");
    let dice = &mut Dice(seeds(1).start);
    let mut fixed = vec![
        object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 10})),
        object("v1", "LimitRange", "defaults")
            .spec(json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "250m"}}]})),
    ];
    for case in 0..CASES {
        fixed.extend(node_names(case).iter().map(|name| node(dice, case, name)));
    }
    ns.send("create --validate=false", &list(&fixed)).succeeds();
    let (mut bound, mut unschedulable) = (0, 0);
    for seed in seeds(2) {
        let dice = &mut Dice(seed << 32);
        let neighbours: Vec<Object> = (0..CASES).flat_map(|case| neighbours(dice, case)).collect();
        let newcomers: Vec<Object> = (0..CASES).map(|case| newcomer(dice, case)).collect();
        ns.send("create --validate=false", &list(&neighbours))
            .succeeds();
        let report = rehearse_apply(&ns, &newcomers);
        ns.send("create --validate=false", &list(&newcomers))
            .succeeds();
        let pods = wait_for("the scheduler has tried every pod", || {
            let pods = ns.items("pods -l app");
            let is_tried = |pod| is_unschedulable(pod) || has_node(pod);
            (pods.len() == CASES && pods.iter().all(is_tried)).then_some(pods)
        });
        for pod in &pods {
            let is_bound = has_node(pod);
            let predicted =
                prediction(&report, pod["metadata"]["labels"]["app"].as_str().unwrap()).unwrap();
            let seen = if is_bound { "safe" } else { "down" };
            assert!(
                predicted["outcome"] == seen && predicted["may"] == false,
                "seed {seed}: {predicted:#}\n{pod}"
            );
            bound += usize::from(is_bound);
            unschedulable += usize::from(!is_bound);
        }
        println!(
            "seed {seed}: so far {bound} bound and {unschedulable} unschedulable, all as predicted"
        );
        clear(&ns);
    }
    assert!(
        bound.min(unschedulable) * 5 >= bound + unschedulable,
        "{bound} against {unschedulable}"
    );
}
