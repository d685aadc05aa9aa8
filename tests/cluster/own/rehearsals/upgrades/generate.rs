//! Generates a handful of workloads that share three nodes and their room.

use super::*;

const ROOM: &str = "example.com/room";
const ROOM_PER_NODE: &str = "3";
const WORKLOADS: usize = 5;

pub fn give_room(lab: &Lab) {
    let room = json!({ROOM: ROOM_PER_NODE});
    let patch = json!({"status": {"capacity": room, "allocatable": room}});
    let nodes = NODES.join(" ");
    lab.sh(&format!(
        "kubectl patch node {nodes} --subresource status -p '{patch}'"
    ))
    .succeeds();
}

pub fn cluster(dice: &mut Dice, namespace: &str) -> Shape {
    let mut shape = Shape {
        namespace: namespace.into(),
        ..Shape::default()
    };
    // A hang hides what the later drains would do, so most clusters have no budget that is always closed.
    let has_closed_budgets = dice.one_in(3);
    for index in 0..WORKLOADS {
        let name = format!("app-{index}");
        let app = if dice.one_in(6) {
            daemon_set(dice, &name)
        } else {
            let replicas = dice.pick(&[1, 2, 2, 2, 3]);
            let terms = budget_terms(dice, replicas, has_closed_budgets);
            shape
                .others
                .extend(terms.map(|terms| budget(&name, &name, terms)));
            replicated(dice, &name, replicas)
        };
        let app = with_any_pace(dice, app).metadata(json!({"namespace": namespace}));
        let labels = json!({"labels": {WORKLOAD: id_of(&app.0)}});
        shape.workloads.push(app.pod_metadata(labels));
    }
    shape
}

fn daemon_set(dice: &mut Dice, name: &str) -> Object {
    let agent = workload("DaemonSet", name);
    if dice.one_in(3) {
        agent.on_node(dice.pick(&NODES))
    } else {
        agent
    }
}

fn replicated(dice: &mut Dice, name: &str, replicas: u32) -> Object {
    let app = match dice.below(6) {
        0 => workload("StatefulSet", name),
        1 => workload("StatefulSet", name).spec(json!({"podManagementPolicy": "Parallel"})),
        _ => deployment(name),
    };
    let app = app.replicas(replicas);
    let app = match dice.below(10) {
        0..=2 => app.anti_affinity(json!({})),
        3 => app.on_node(dice.pick(&NODES)),
        4 => app.spread(json!({"nodeTaintsPolicy": dice.pick(&["Ignore", "Honor"])})),
        _ => app,
    };
    let app = if dice.one_in(3) {
        app.container(json!({"resources": {"limits": {ROOM: dice.pick(&[1, 1, 2])}}}))
    } else {
        app
    };
    if dice.one_in(7) {
        let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
        app.pod(json!({"tolerations": [cordon]}))
    } else {
        app
    }
}

fn budget_terms(dice: &mut Dice, replicas: u32, may_be_closed: bool) -> Option<Value> {
    match dice.below(6) {
        0 | 1 => Some(json!({"maxUnavailable": 1})),
        2 => Some(json!({"minAvailable": (replicas - 1).min(1)})),
        3 if may_be_closed => Some(dice.pick(&[
            json!({"maxUnavailable": 0}),
            json!({"minAvailable": replicas}),
        ])),
        _ => None,
    }
}

fn with_any_pace(dice: &mut Dice, app: Object) -> Object {
    let app = app.ready_after(dice.pick(&[0, 0, 0, 2, 8]));
    if dice.one_in(6) {
        app.pod(json!({"terminationGracePeriodSeconds": 4}))
            .container(json!({"lifecycle": {"preStop": {"sleep": {"seconds": 3}}}}))
    } else {
        app
    }
}
