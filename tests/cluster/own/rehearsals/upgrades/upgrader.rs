//! Loops over `kubectl drain` that upgrade nodes in place, and wait for no moved pod.

use super::*;
use std::collections::BTreeSet;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Hasty,
    CordonsAllFirst,
    ForcesAfterSeconds(u32),
}

pub struct Upgrader {
    habit: Habit,
    /// In the order of their drains.
    pool: Vec<&'static str>,
}

impl Upgrader {
    /// Three seeds in a row give each habit.
    pub fn generate(dice: &mut Dice, seed: u64) -> Self {
        let habit = match seed % 3 {
            0 => Habit::Hasty,
            1 => Habit::CordonsAllFirst,
            _ => Habit::ForcesAfterSeconds(dice.pick(&[4, 8, 12])),
        };
        let mut pool = NODES.to_vec();
        pool.rotate_left(dice.below(3));
        pool.swap(0, dice.below(2));
        // With every node cordoned, the first one's pods have nowhere to go.
        if habit == Habit::CordonsAllFirst && !dice.one_in(4) {
            pool.pop();
        }
        Self { habit, pool }
    }

    /// Describes it to a rehearsal, which is not told the order.
    pub fn flags(&self, policy_path: &str) -> String {
        let pool = NODES.iter().filter(|node| self.pool.contains(node));
        let pool = pool.copied().collect::<Vec<_>>().join(",");
        let selector = format!("--node-selector 'kubernetes.io/hostname in ({pool})'");
        let spec = match self.habit {
            Habit::Hasty => return selector,
            Habit::CordonsAllFirst => json!({"closesFirst": "cordon"}),
            Habit::ForcesAfterSeconds(limit) => {
                json!({"givesUpAfter": format!("{limit}s"), "then": "force"})
            }
        };
        let policy = object("keelhold.dev/v1", "Upgrader", "our-loop").spec(spec);
        std::fs::write(policy_path, policy.to_string()).unwrap();
        format!("{selector} --policy {policy_path} --upgrader our-loop")
    }
}

/// What an upgrade came to.
#[derive(Default)]
pub struct Upgrade {
    /// The names of the workloads that held a drain for good.
    pub holders: BTreeSet<String>,
    /// The names of those that had no Ready pod while it hung.
    pub down_in_a_hang: BTreeSet<String>,
    pub diary: Vec<String>,
}

impl Upgrade {
    /// A node whose drain hangs is opened again as it is, and the upgrade goes on, as in a rehearsal.
    pub fn run(lab: &Lab, shape: &Shape, upgrader: &Upgrader) -> Self {
        let (mut upgrade, began) = (Self::default(), Instant::now());
        if upgrader.habit == Habit::CordonsAllFirst {
            lab.sh(&format!("kubectl cordon {}", upgrader.pool.join(" ")))
                .succeeds();
        }
        for node in &upgrader.pool {
            let drain = format!("kubectl drain {node} --ignore-daemonsets");
            let ending = match upgrader.habit {
                Habit::ForcesAfterSeconds(limit) => drain_or_force(lab, &drain, limit),
                _ => upgrade.drain_or_hang(lab, shape, &drain),
            };
            let ended = match ending {
                Ending::Hung => Vec::new(),
                _ => reboot(lab, shape, node),
            };
            lab.sh(&format!("kubectl uncordon {node}")).succeeds();
            upgrade.diary.push(format!(
                "{node} {ending:?}, ended {ended:?} and was back at {:.1?}",
                began.elapsed()
            ));
        }
        wait_until_untainted(lab);
        upgrade
    }

    fn drain_or_hang(&mut self, lab: &Lab, shape: &Shape, drain: &str) -> Ending {
        let log = lab.file("drain", "");
        let mut kubectl = lab.spawn(&format!("{drain} >{log} 2>&1"));
        let mut rest = Rest::default();
        wait_for("the drain has ended or hangs", || {
            let status = kubectl.0.try_wait().unwrap();
            let log = std::fs::read_to_string(&log).unwrap();
            if let Some(status) = status {
                assert!(status.success(), "{log}");
                return Some(Ending::Drained);
            }
            if !log.contains("will retry") || !rest.has_come(lab, shape) {
                return None;
            }
            let state = &rest.state;
            let is_awaited = |pod: &&Value| {
                let name = pod["metadata"]["name"].as_str().unwrap();
                log.contains(&format!("evicting pod {}/{name}\n", shape.namespace))
                    && !log.contains(&format!("pod/{name} evicted"))
            };
            let workloads = || shape.workloads.iter();
            let holders = || workloads().filter(|app| state.pods(app).iter().any(is_awaited));
            if holders().count() == 0 || !holders().all(|app| state.has_closed_budget(app)) {
                return None;
            }
            let name = |app: &Object| app.name().to_string();
            self.holders.extend(holders().map(name));
            let down = workloads().filter(|app| state.serving(app) == 0);
            self.down_in_a_hang.extend(down.map(name));
            Some(Ending::Hung)
        })
    }
}

#[derive(Debug)]
enum Ending {
    Drained,
    Forced,
    Hung,
}

fn drain_or_force(lab: &Lab, drain: &str, limit: u32) -> Ending {
    // With `--timeout`, kubectl would first sleep until its next attempt.
    let drained = lab.sh(&format!("timeout {limit} {drain}"));
    if drained.is_ok() {
        return Ending::Drained;
    }
    const TIMED_OUT: i32 = 124;
    let _ = drained.exits_with(TIMED_OUT);
    lab.sh(&format!("{drain} --disable-eviction")).succeeds();
    Ending::Forced
}

/// Kills what still runs on a node, and returns those pods' names once the API server has heard of it.
fn reboot(lab: &Lab, shape: &Shape, node: &str) -> Vec<String> {
    let ns = Namespace {
        lab,
        name: shape.namespace.clone(),
    };
    let container = |pod: &Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
    let pods = || ns.items(&format!("pods --field-selector spec.nodeName={node}"));
    let mut killed = pods();
    killed.retain(|pod| pod["status"]["containerStatuses"][0]["state"]["running"].is_object());
    killed.iter().for_each(|pod| lab.kill(pod));
    let is_thought_to_serve =
        |pod: &Value| is_serving(pod) && killed.iter().any(|old| container(old) == container(pod));
    wait_until("the kubelet has seen them end", || {
        killed.is_empty() || !pods().iter().any(is_thought_to_serve)
    });
    let names = killed.iter().map(|pod| pod["metadata"]["name"].as_str());
    names.flatten().map(String::from).collect()
}

pub fn uncordon(lab: &Lab, node: &str) {
    lab.sh(&format!("kubectl uncordon {node}")).succeeds();
    wait_until_untainted(lab);
}

/// The scheduler goes by a cordon's taint too, which a controller removes.
fn wait_until_untainted(lab: &Lab) {
    wait_until("no node has a taint", || {
        let taints = "kubectl get nodes -o jsonpath={.items[*].spec.taints}";
        lab.sh(taints).succeeds().is_empty()
    });
}
