//! Each remedy as a command to paste, with what it costs.

use crate::model::{Amount, Name, counted, listed};
use crate::progress::{BudgetTerms, PodLoss, Remedy};
use crate::report::command::{Command, Kubectl};
use crate::store::Key;
use serde_json::{Value, json};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
const FORCE: &str = "--force --grace-period=0";

#[derive(Clone, PartialEq)]
pub struct Offer {
    pub command: Command,
    pub cost: String,
}

impl Kubectl {
    pub(super) fn offers<'a>(&self, remedies: impl IntoIterator<Item = &'a Remedy>) -> Vec<Offer> {
        let offer = |remedy| {
            let command = self.command_for(remedy).filter(Command::is_printable)?;
            let cost = cost_of(remedy);
            Some(Offer { command, cost })
        };
        remedies.into_iter().filter_map(offer).collect()
    }

    fn command_for(&self, remedy: &Remedy) -> Option<Command> {
        let on = |verb, kind: &str, namespace: &str, name: &Name| {
            self.command(verb).objects(kind, namespace, &[name])
        };
        Some(match remedy {
            Remedy::Uncordon { node, .. } => on("uncordon", "node", "", node),
            Remedy::Scale { workload, to, .. } => {
                on("scale", &workload.kind, &workload.namespace, &workload.name)
                    .flag("--replicas", to)
            }
            Remedy::LoosenBudget { budget, to, .. } => {
                let spec = json!({"minAvailable": amount(to.min_available), "maxUnavailable": amount(to.max_unavailable)});
                on("patch", "pdb", &budget.0, &budget.1)
                    .flag("--type=merge -p", json!({"spec": spec}))
            }
            Remedy::DeleteBudgets {
                namespace, names, ..
            } => self.command("delete").objects("pdb", namespace, names),
            Remedy::DeletePods {
                namespace,
                names,
                is_forced,
                ..
            } => (self.command("delete").objects("pod", namespace, names)).literal(if *is_forced {
                FORCE
            } else {
                "--wait=false"
            }),
            Remedy::ReleasePod {
                pod,
                finalizers,
                is_forced,
            } => self.release(pod, finalizers, *is_forced)?,
            Remedy::MarkOutOfService(node) => (self.command("taint node").value(node))
                .literal(OUT_OF_SERVICE)
                .literal("--overwrite"),
            Remedy::FailOpen {
                source,
                configuration,
                webhook,
            } => {
                let patch = json!({"webhooks": [{"name": webhook, "failurePolicy": "Ignore"}]});
                on("patch", source.kind(), "", configuration).flag("-p", patch)
            }
            Remedy::RemoveAnnotation { object, key } => {
                on("annotate", &object.kind, &object.namespace, &object.name)
                    .value(format!("{key}-"))
            }
            Remedy::KeepOffNode { workload, node } => {
                let other = json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
                let terms = json!({"nodeSelectorTerms": [{"matchFields": [other]}]});
                let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
                let patch = json!({"spec": {"template": {"spec": {"affinity": affinity}}}});
                on("patch", &workload.kind, &workload.namespace, &workload.name).flag("-p", patch)
            }
            Remedy::DropAttachment(name) => on("patch", "volumeattachment", "", name)
                .flag("--type=merge -p", json!({"metadata": {"finalizers": null}})),
            Remedy::EndHold(command) => {
                let words = shlex::split(command.strip_prefix("kubectl ")?)?;
                words.iter().fold(self.command(""), Command::value)
            }
            Remedy::Drain { node, bare_pods } => on("drain", "node", "", node)
                .literal("--ignore-daemonsets --delete-emptydir-data")
                .literal(if bare_pods.is_empty() { "" } else { "--force" }),
        })
    }

    /// It removes the named finalizers, and no other that has been added since.
    fn release(
        &self,
        (namespace, name): &Key,
        finalizers: &[Name],
        is_forced: bool,
    ) -> Option<Command> {
        let on_pod = |verb| self.command(verb).objects("pod", namespace, &[name]);
        let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": finalizers}});
        let unfinalize = (!finalizers.is_empty()).then(|| on_pod("patch").flag("-p", patch));
        let force = (is_forced || finalizers.is_empty()).then(|| {
            on_pod("delete")
                .literal(FORCE)
                .literal("--ignore-not-found")
        });
        unfinalize.into_iter().chain(force).reduce(Command::then)
    }
}

fn amount(amount: Option<Amount>) -> Value {
    match amount {
        None => Value::Null,
        Some(Amount::Count(count)) => count.into(),
        Some(share) => share.to_string().into(),
    }
}

pub fn terms(terms: BudgetTerms) -> String {
    match (terms.max_unavailable, terms.min_available) {
        (Some(amount), _) => format!("maxUnavailable {amount}"),
        (None, Some(amount)) => format!("minAvailable {amount}"),
        (None, None) => "neither minAvailable nor maxUnavailable".into(),
    }
}

fn what_is_left(ready: i64) -> String {
    match ready {
        0 => "the workload is down until a new pod is Ready".into(),
        ready => format!(
            "only {} may be left until a new one is Ready",
            counted(ready, "Ready pod")
        ),
    }
}

/// A sentence without its capital and its full stop.
fn cost_of(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Uncordon { node, pod } => {
            format!("{node} takes {pod} and other pods again, so be sure that its own upgrade is over")
        }
        Remedy::Scale { workload, from, to: 0 } => {
            format!("{workload} is down until you scale it back to {from}")
        }
        Remedy::Scale { from, .. } => {
            format!("one more pod runs, and nothing goes down. Scale back to {from} after the upgrade")
        }
        Remedy::LoosenBudget { from, keeps, .. } => {
            format!("{}. The budget had {}", what_is_left(*keeps), terms(*from))
        }
        Remedy::DeleteBudgets { kept, .. } => format!("only budget {kept} protects these pods from then on"),
        Remedy::DeletePods { loss, is_forced, .. } => {
            let loss = match loss {
                PodLoss::Nothing => "no Ready pod is lost".into(),
                PodLoss::Leaves(ready) => format!("no budget is asked, and {}", what_is_left(*ready as i64)),
                PodLoss::ForGood => "no controller makes the pod again".into(),
                PodLoss::Overrules(resource) => format!(
                    "this overrules the operator, so {resource} may stop working or lose data"
                ),
            };
            match is_forced {
                true => format!("{loss}. If the machine still runs, so does the pod, beside its replacement"),
                false => loss,
            }
        }
        Remedy::ReleasePod { finalizers, is_forced, .. } => {
            let names = listed(finalizers.iter().map(Name::as_str));
            let skipped = format!("whatever {names} would have cleaned up stays behind");
            let unconfirmed = "the pod may still be at work, beside its replacement or when its node restarts";
            match (finalizers.is_empty(), is_forced) {
                (true, _) => unconfirmed.into(),
                (false, false) => skipped,
                (false, true) => format!("{skipped}, and {unconfirmed}"),
            }
        }
        Remedy::MarkOutOfService(node) => format!(
            "every pod of {node} is deleted and every volume detached, which can corrupt data unless the machine is off. Remove the taint afterwards"
        ),
        Remedy::FailOpen { webhook, .. } => format!(
            "while {webhook} is down, every request that it covers passes unchecked. Set its failurePolicy back to Fail"
        ),
        Remedy::RemoveAnnotation { object, .. } => {
            format!("{object} is disturbed, which someone has asked the upgrader not to do")
        }
        Remedy::KeepOffNode { workload, .. } => format!("{workload} rolls out. Remove the node affinity after the upgrade"),
        Remedy::DropAttachment(_) => {
            "Kubernetes takes the volume for detached. Detach it at your storage provider first, or the next node may fail to attach it".into()
        }
        Remedy::EndHold(_) => "the eviction goes ahead before what it waits for is ready".into(),
        Remedy::Drain { bare_pods, .. } => {
let evicted = "its pods are evicted, and lose what is in their emptyDir volumes";
match listed(bare_pods.iter().map(Name::as_str)) {
bare if bare.is_empty() => evicted.into(),
bare => format!("{evicted}. No controller makes {bare} again"),
}
}
    }
}
