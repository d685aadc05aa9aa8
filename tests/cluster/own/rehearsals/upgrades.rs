//! Each round generates a small cluster, rehearses its upgrade, and then really upgrades it, node after node.

mod ansible;
mod generate;
mod upgrader;

use super::shapes::{NODES, Shape, WORKLOAD, id_of};
use super::state::State;
use super::*;
use std::collections::BTreeMap;
use upgrader::{Upgrade, Upgrader};

const USUAL_ROUNDS: u64 = 3;
/// Controllers say nothing when they have no more to do.
const LOOKS_AT_REST: usize = 4;

/// Tells when a cluster has come to rest.
#[derive(Default)]
struct Rest {
    state: State,
    equal_looks: usize,
}

impl Rest {
    fn has_come(&mut self, lab: &Lab, shape: &Shape) -> bool {
        let state = State::now(lab);
        let workloads = || shape.workloads.iter();
        let is_quiet = workloads().all(|workload| state.is_quiet(shape, workload));
        self.equal_looks = if is_quiet && state.is_same_as(&self.state) {
            self.equal_looks + 1
        } else {
            0
        };
        self.state = state;
        self.equal_looks >= LOOKS_AT_REST
    }

    /// Where every pod serves and no drain runs, one look is enough.
    fn wait(lab: &Lab, shape: &Shape) -> State {
        let mut rest = Self::default();
        wait_until("nothing moves any more", || {
            rest.has_come(lab, shape)
                || shape.workloads.iter().all(|workload| {
                    rest.state.is_quiet(shape, workload)
                        && !rest.state.has_unschedulable_pod(workload)
                })
        });
        rest.state
    }
}

#[derive(Default)]
struct Tally {
    counts: BTreeMap<String, usize>,
    /// Workloads that fared worse than the rehearsal said.
    surprises: usize,
    /// Those without "may".
    warnings: usize,
    false_warnings: usize,
}

impl Tally {
    fn add(&mut self, name: &str, predicted: Option<&Value>, seen: &str) {
        // A report leaves out what is not touched.
        let outcome = predicted.map_or("safe", |predicted| predicted["outcome"].as_str().unwrap());
        let may = predicted.is_some_and(|predicted| predicted["may"] == true);
        let said = format!("{}{outcome}, was {seen}", if may { "may be " } else { "" });
        println!("  {name}: {said}");
        *self.counts.entry(said).or_default() += 1;
        self.warnings += usize::from(outcome != "safe" && !may);
        if agrees(outcome, may, seen) {
            return;
        }
        println!("    which disagrees: {}", json!(predicted));
        if is_better(seen, outcome) {
            self.false_warnings += 1;
        } else {
            self.surprises += 1;
        }
    }
}

/// With a node closed meanwhile, siblings come to share a node, as they do after an earlier drain.
fn start(ns: &Namespace, shape: &Shape, closed: Option<&str>) -> State {
    if let Some(node) = closed {
        ns.kubectl(&format!("cordon {node}")).succeeds();
    }
    ns.apply(&list(&[&shape.others[..], &shape.workloads].concat()))
        .succeeds();
    if let Some(node) = closed {
        wait_until("the scheduler has seen each workload", || {
            let state = State::now(ns.lab);
            let is_seen = |pod: &&Value| pod["status"]["conditions"].is_array();
            let mut workloads = shape.workloads.iter();
            workloads.all(|workload| state.pods(workload).iter().any(is_seen))
        });
        upgrader::uncordon(ns.lab, node);
    }
    Rest::wait(ns.lab, shape)
}

fn play_round(ns: &Namespace, seed: u64, tally: &mut Tally) {
    let (lab, dice) = (ns.lab, &mut Dice(seed));
    let upgrader = Upgrader::generate(dice, seed);
    let shape = generate::cluster(dice, &ns.name);
    let closed = dice.one_in(2).then(|| dice.pick(&NODES));
    let before = start(ns, &shape, closed);

    let saved = format!("{}/upgrade-{seed}", env!("CARGO_TARGET_TMPDIR"));
    lab.sh(&format!("keelhold snapshot >{saved}.json"))
        .succeeds();
    let flags = upgrader.flags(&format!("{saved}.yaml"));
    let rehearse = format!("keelhold rehearse upgrade --trials never {flags}");
    let report = lab.sh(&format!("{rehearse} -o json")).json();

    let pods = PodWatch::start(ns, WORKLOAD);
    let upgrade = Upgrade::run(lab, &shape, &upgrader);
    let after = Rest::wait(lab, &shape);
    let fewest = pods.fewest_serving(ns);
    println!("seed {seed}: {rehearse} --from {saved}.json");
    println!("  {}", upgrade.diary.join("; "));

    // One that found no room to begin with has nothing to lose.
    let workloads = shape.workloads.iter();
    for workload in workloads.filter(|workload| before.serving(workload) > 0) {
        let name = workload.name();
        let seen = if after.serving(workload) == 0 || upgrade.down_in_a_hang.contains(name) {
            "down"
        } else if upgrade.holders.contains(name) {
            "stuck"
        } else if fewest[&id_of(&workload.0)] == 0 {
            "gap"
        } else {
            "safe"
        };
        tally.add(name, prediction(&report, name), seen);
    }
}

#[test]
fn generated_upgrades_go_as_rehearsed() {
    let lab = Lab::bare("pool", 3);
    let ns = lab.namespace("team");
    generate::give_room(&lab);
    let mut tally = Tally::default();
    for seed in seeds(USUAL_ROUNDS) {
        play_round(&ns, seed, &mut tally);
        clear(&ns);
    }
    println!("{:#?}", tally.counts);
    assert_eq!(tally.surprises, 0, "the disagreements are above");
    assert!(
        tally.warnings > 0 && tally.false_warnings <= tally.warnings.div_ceil(10),
        "{} of {} warnings did not come true",
        tally.false_warnings,
        tally.warnings
    );
}
