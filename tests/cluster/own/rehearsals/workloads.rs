//! Each round's shapes are drained from node1 with kubectl, all at once and with Keelhold among them. Then each is
//! given a new template.

use super::shapes::{self, ENV_VALUE, Shape, WORKLOAD, id_of};
use super::state::{self, LeaseWatch, State, VERSION, workloads_of};
use super::*;
use std::collections::BTreeMap;
use test_support::saved::without_reasons;

const USUAL_SHAPES: u64 = 8;
const SAVED_KINDS: &str = "nodes,namespaces,pods,replicasets,deployments,statefulsets,daemonsets,pdb,quota,pv,pvc,services,\
    serviceaccounts,leases,configmaps,roles,rolebindings,clusterroles,clusterrolebindings,\
    validatingwebhookconfigurations,mutatingwebhookconfigurations";

#[derive(Default)]
struct Tally {
    counts: BTreeMap<String, usize>,
    mistakes: Vec<String>,
}

/// A drain or an apply, from its rehearsal on.
struct Step<'a> {
    lab: &'a Lab,
    action: &'static str,
    report: Value,
    /// The cluster before it, with which the rehearsal can be run again.
    snapshot_path: String,
    earlier_refusals: Vec<String>,
    pods: PodWatch,
    leases: LeaseWatch,
}

impl<'a> Step<'a> {
    fn start(lab: &'a Lab, shapes: &[Shape], action: &'static str, report: Value) -> Self {
        let snapshot_path = format!(
            "{}/{}-{action}.json",
            env!("CARGO_TARGET_TMPDIR"),
            shapes[0].namespace
        );
        lab.sh(&format!("keelhold snapshot >{snapshot_path}"))
            .succeeds();
        Self {
            lab,
            action,
            report,
            snapshot_path,
            earlier_refusals: state::refusals(lab),
            pods: PodWatch::in_all_namespaces(lab, WORKLOAD),
            leases: LeaseWatch::start(lab, shapes),
        }
    }

    fn compare(
        self,
        shapes: &[Shape],
        after: &State,
        is_finished: impl Fn(&Object) -> bool,
        tally: &mut Tally,
    ) {
        let fewest = self.pods.fewest_serving_in(self.lab);
        for (shape, workload) in workloads_of(shapes) {
            let id = id_of(&workload.0);
            let leader = after.leader(workload).filter(|_| shape.elects);
            let seen = if after.serving(workload) == 0 {
                "down"
            } else if !is_finished(workload) {
                "stuck"
            } else if fewest[&id] == 0
                || leader.is_some_and(|leader| self.leases.saw_expiry(shape, leader))
            {
                "gap"
            } else {
                "safe"
            };
            let is_its_own = |predicted: &&Value| {
                predicted["namespace"] == shape.namespace && predicted["name"] == workload.name()
            };
            let predicted = items(&self.report["workloads"]).find(is_its_own);
            // A report leaves out what is not touched.
            let outcome =
                predicted.map_or("safe", |predicted| predicted["outcome"].as_str().unwrap());
            let may = predicted.is_some_and(|predicted| predicted["may"] == true);
            let said = format!(
                "{}: {}{outcome}, was {seen}",
                self.action,
                if may { "may be " } else { "" }
            );
            if !agrees(outcome, may, seen) {
                let others = shape
                    .others
                    .iter()
                    .filter(|other| other.0["kind"] != "Secret");
                let objects: Vec<Object> = shape
                    .workloads
                    .iter()
                    .chain(others)
                    .chain(&shape.webhook)
                    .cloned()
                    .collect();
                tally.mistakes.push(format!(
                    "{id}, {said}\n{}\n{}\nThe cluster before is in {}",
                    json!(predicted),
                    list(&objects).0,
                    self.snapshot_path
                ));
            }
            *tally.counts.entry(said).or_default() += 1;
        }
    }
}

/// A snapshot and kubectl's output give the outcomes that the live cluster does.
fn compare_saved_clusters(step: &Step, tally: &mut Tally) {
    let snapshot = std::fs::read_to_string(&step.snapshot_path).unwrap();
    // The webhooks' Secrets hold PEM, whose "-----BEGIN" is this in base64.
    for value in [ENV_VALUE, "-----BEGIN", "LS0tLS1CRUdJT"] {
        assert!(!snapshot.contains(value), "the snapshot holds {value}");
    }
    let listed = step
        .lab
        .sh(&format!("kubectl get {SAVED_KINDS} -A -o json"));
    let live = without_reasons(step.report.clone());
    for (source, saved) in [
        ("a snapshot", snapshot),
        ("kubectl's output", listed.succeeds()),
    ] {
        let report = step
            .lab
            .pipe(
                &saved,
                "keelhold rehearse drain node1 --from - --trials never -o json",
            )
            .json();
        let report = without_reasons(report);
        let only_in = |one: &Value, other: &Value| -> Value {
            let differs = |entry: &&Value| items(&other["workloads"]).all(|known| known != *entry);
            items(&one["workloads"]).filter(differs).cloned().collect()
        };
        if report["workloads"] != live["workloads"] {
            let (saved, live) = (only_in(&report, &live), only_in(&live, &report));
            tally
                .mistakes
                .push(format!("{source} gives {saved}\nand the cluster {live}"));
        }
    }
}

/// Brings every workload up with no webhook in its way, and then registers the webhooks.
fn recover(lab: &Lab, shapes: &[Shape]) {
    let webhooks: Vec<Object> = shapes
        .iter()
        .filter_map(|shape| shape.webhook.clone())
        .collect();
    let webhooks = list(&webhooks);
    lab.pipe(
        &webhooks.to_string(),
        "kubectl delete --ignore-not-found -f -",
    )
    .succeeds();
    let is_up = |state: &State, _: &Shape, workload: &Object| {
        state.serving(workload) > 0 && !state.has_detached_pod(workload)
    };
    State::once_at_rest(lab, shapes, &state::refusals(lab), is_up);
    lab.apply(&webhooks);
}

fn drain(lab: &Lab, shapes: &[Shape], tally: &mut Tally) {
    recover(lab, shapes);
    let report = lab
        .sh("keelhold rehearse drain node1 --trials never -o json")
        .json();
    let step = Step::start(lab, shapes, "drain", report);
    compare_saved_clusters(&step, tally);
    // kubectl gives up on a pod at an error, but says so only at its end, or in its log of requests.
    let log = lab.file("drain", "");
    let kubectl = lab.spawn(&format!(
        "kubectl drain node1 --ignore-daemonsets -v=6 >{log} 2>&1"
    ));
    let is_given_up = |pod: &&Value| {
        let text = |field: &str| pod["metadata"][field].as_str().unwrap();
        let path = format!("/{}/pods/{}/eviction", text("namespace"), text("name"));
        let requests = std::fs::read_to_string(&log).unwrap();
        requests
            .lines()
            .any(|line| line.contains(&path) && line.contains("500 Internal Server Error"))
    };
    let after = State::once_at_rest(lab, shapes, &step.earlier_refusals, |state, _, workload| {
        state.has_closed_budget(workload) || state.to_drain(workload).iter().all(is_given_up)
    });
    drop(kubectl);
    step.compare(
        shapes,
        &after,
        |workload| after.to_drain(workload).is_empty(),
        tally,
    );
    lab.sh("kubectl uncordon node1").succeeds();
}

/// Keelhold, which is the last shape, stays as it is.
fn apply(lab: &Lab, all_shapes: &[Shape], tally: &mut Tally) {
    recover(lab, all_shapes);
    let shapes = &all_shapes[..all_shapes.len() - 1];
    let rehearse = |objects: &[Object]| {
        lab.pipe(
            &list(objects).to_string(),
            "keelhold rehearse apply --trials never -o json -",
        )
        .json()
    };
    let same: Vec<Object> = workloads_of(shapes)
        .map(|(_, workload)| workload.clone())
        .collect();
    let unchanged = rehearse(&same);
    assert_eq!(unchanged["outcome"], "safe", "{unchanged:#}");
    let new_version =
        |workload: Object| workload.pod_metadata(json!({"annotations": {VERSION: "2"}}));
    let next: Vec<Object> = same.into_iter().map(new_version).collect();
    let step = Step::start(lab, shapes, "apply", rehearse(&next));
    lab.apply(&list(&next));
    // Nothing but its webhook or the want of a node stops a shape that has one.
    let after = State::once_at_rest(
        lab,
        shapes,
        &step.earlier_refusals,
        |state, shape, workload| {
            shape.webhook.is_none()
                || state.is_rolled_out(workload)
                || state.has_unschedulable_pod(workload)
        },
    );
    step.compare(
        shapes,
        &after,
        |workload| after.is_rolled_out(workload),
        tally,
    );
}

/// Gives Keelhold one replica or two, in the drain's way or out of it.
fn move_keelhold(lab: &Lab, dice: &mut Dice) -> Shape {
    let (replicas, nodes) = dice.pick(&[
        (2, ["node1", "node2"]),
        (2, ["node1", "node2"]),
        (1, ["node1", "node2"]),
        (1, ["node2", "node3"]),
    ]);
    let patch =
        json!({"spec": {"replicas": replicas, "template": {"spec": shapes::affinity(&nodes)}}});
    let own = lab.own_namespace();
    own.kubectl(&format!("patch deployment keelhold -p '{patch}'"))
        .succeeds();
    own.kubectl("rollout restart deployment keelhold")
        .succeeds();
    own.wait_for_rollout("deployment/keelhold");
    lab.wait_until_judging();
    Shape {
        namespace: own.name,
        workloads: vec![
            object("apps/v1", "Deployment", "keelhold")
                .with(patch)
                .metadata(json!({"namespace": "keelhold"})),
        ],
        ..Shape::default()
    }
}

/// Deleting the workloads is much faster than deleting their namespaces.
fn clear_round(lab: &Lab, shapes: &[Shape]) {
    let shapes = &shapes[..shapes.len() - 1];
    let names: Vec<&str> = shapes
        .iter()
        .map(|shape| shape.namespace.as_str())
        .collect();
    // Keelhold would refuse to delete a controller in mid-rollout.
    lab.sh(&format!(
        "kubectl label namespace {} --overwrite keelhold.dev/mode=audit",
        names.join(" ")
    ))
    .succeeds();
    let objects = shapes
        .iter()
        .flat_map(|shape| shape.webhook.iter().chain(&shape.workloads));
    let objects = list(&objects.cloned().collect::<Vec<_>>()).to_string();
    wait_until("the round's pods are gone", || {
        let pods =
            format!("kubectl get pods -A -o name -l '{WORKLOAD},{WORKLOAD}!=keelhold.keelhold'");
        lab.pipe(
            &objects,
            "kubectl delete --ignore-not-found --wait=false -f -",
        )
        .is_ok()
            && lab.sh(&pods).succeeds().is_empty()
    });
}

/// A call that timed out shows a machine that is too busy, and not a wrong prediction.
fn missed_calls(lab: &Lab) -> String {
    let log = lab.folder().join("apiserver.log");
    let search = format!("grep 'failing open.*keelhold.dev' {} | tail", log.display());
    lab.sh(&search).succeeds()
}

#[test]
fn generated_drains_and_applies_go_as_rehearsed() {
    let shapes_in_round = setting("REHEARSAL_SHAPES").unwrap_or(USUAL_SHAPES) as usize;
    let lab = Lab::with_nodes("rehearsals", 3);
    lab.load_elector();
    lab.install(&format!(
        "--set drains.enabled=true,hooks.verifyInstall=false,podLabels.{WORKLOAD}=keelhold.keelhold"
    ));
    let room: BTreeMap<String, &str> = (0..shapes_in_round)
        .map(|index| (shapes::resource(index), "2"))
        .collect();
    let patch = json!({"status": {"capacity": room, "allocatable": room}});
    lab.sh(&format!(
        "kubectl patch node node1 node2 node3 --subresource status -p '{patch}'"
    ))
    .succeeds();
    let (mut tally, seeds) = (Tally::default(), seeds(1));
    for seed in seeds.clone() {
        let dice = &mut Dice(seed);
        let keelhold = move_keelhold(&lab, dice);
        let generate = |index| shapes::generate(&lab, dice, seed, index);
        let mut shapes: Vec<Shape> = (0..shapes_in_round).map(generate).collect();
        let objects = shapes
            .iter()
            .flat_map(|shape| shape.others.iter().chain(&shape.workloads));
        lab.apply(&list(&objects.cloned().collect::<Vec<_>>()));
        shapes.push(keelhold);
        let earlier_mistakes = tally.mistakes.len();
        drain(&lab, &shapes, &mut tally);
        apply(&lab, &shapes, &mut tally);
        let mistakes = tally.mistakes[earlier_mistakes..].join("\n\n");
        println!("up to seed {seed}: {:#?}\n{mistakes}", tally.counts);
        if !mistakes.is_empty() {
            println!(
                "The last calls that Keelhold missed:\n{}",
                missed_calls(&lab)
            );
        }
        if seed + 1 < seeds.end {
            clear_round(&lab, &shapes);
        }
    }
    assert_eq!(tally.mistakes.len(), 0, "the disagreements are above");
    assert!(tally.counts.len() >= 6, "{:?}", tally.counts);
}
