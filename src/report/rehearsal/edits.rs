//! Each change of a plan: what it is, where to make it, and the command if an edit by hand would last.

use super::help::chart_values;
use super::plan::Part;
use crate::model::{Selector, counted, with_field};
use crate::report::command::{Command, Kubectl};
use crate::simulation::WorkloadName;
use crate::simulation::plan::{Change, Edit, Installation, Plan, Remedy, Setting, Switch, Tried};
use serde_json::{Value, json};

pub fn switches(tried: &Tried) -> Vec<Switch> {
    let switch = |change: &Change| match change {
        Change::TurnOn(switch) => Some(*switch),
        _ => None,
    };
    tried.changes.iter().filter_map(switch).collect()
}

pub fn spare_nodes(tried: &Tried) -> Option<usize> {
    let count = |change: &Change| match change {
        Change::SpareNodes(count) => Some(*count),
        _ => None,
    };
    tried.changes.iter().filter_map(count).max()
}

pub fn edits(tried: &Tried) -> impl Iterator<Item = &Edit> {
    tried.changes.iter().filter_map(|change| match change {
        Change::Edit(edit) => Some(&**edit),
        _ => None,
    })
}

pub fn title(plan: &Plan, tried: &Tried) -> String {
    let title = match tried.remedy {
        Remedy::Keelhold => {
            let values = chart_values(&switches(tried));
            return match plan.keelhold {
                Installation::Absent => format!("Install Keelhold with {values}"),
                Installation::Present(_) => format!("Set Keelhold's {values}"),
            };
        }
        Remedy::SpareNodes => {
            let nodes = counted(spare_nodes(tried).unwrap_or(0), "spare node");
            return format!("Give each pool {nodes}");
        }
        Remedy::WebhookExclusion => "Keep a webhook from locking out its own pods",
        Remedy::SecondInstance => "Run a second instance, to take over from the primary",
        Remedy::SingleBudget => "Leave one budget over each pod",
        Remedy::SecondReplica => "Run two replicas under a budget",
        Remedy::NewBudget => "Add a budget",
        Remedy::LooserBudget => "Have a budget let one pod go at a time",
        Remedy::YieldingBudget => "Have a budget let the only pod go, at the price of a gap",
        Remedy::SurgeFirst => "Start the new pod before the old one ends",
        Remedy::OldPodFirst => "End an old pod first, to make room for the new one",
    };
    title.into()
}

/// At most `most` edits are given, and the others counted.
pub fn instructions(plan: &Plan, tried: &Tried, most: usize) -> Vec<Part> {
    if tried.remedy == Remedy::Keelhold {
        let mut parts = vec![for_keelhold(plan, tried)];
        if plan.keelhold == Installation::Absent || switches(tried).contains(&Switch::Enforce) {
            let cost = "Keelhold then enforces all of its policies. See first what they find: keelhold audit -A";
            parts.push(Part::Sentence(cost.into()));
        }
        return parts;
    }
    if let Some(count) = spare_nodes(tried) {
        return vec![Part::Sentence(format!(
            "Raise the upgrader's surge to {count}, and rehearse with --spare {count} if Keelhold cannot read that. Or add the nodes first."
        ))];
    }
    let instruction = |edit: &Edit| match command(plan, edit) {
        Some(command) => Part::Command(command),
        None => Part::Sentence(format!("In {}: {}.", place(plan, edit), description(edit))),
    };
    let mut parts: Vec<Part> = edits(tried).take(most).map(instruction).collect();
    let left_out = edits(tried).count() - parts.len();
    if left_out > 0 {
        let more = counted(
            left_out,
            if parts.is_empty() {
                "edit"
            } else {
                "more edit"
            },
        );
        parts.push(Part::Sentence(format!("{more}: see --all.")));
    }
    if tried.remedy == Remedy::WebhookExclusion {
        let cost = "The webhook then checks and changes nothing in its own namespace.";
        parts.push(Part::Sentence(cost.into()));
    }
    parts
}

fn for_keelhold(plan: &Plan, tried: &Tried) -> Part {
    match (keelhold_command(plan, tried), &plan.keelhold) {
        (Some(command), _) => Part::Command(command),
        (None, Installation::Present(Some(manager))) => {
            Part::Sentence(format!("Set these values in {manager}."))
        }
        (None, _) => Part::Sentence("Set these in the values that it was installed from.".into()),
    }
}

/// As in the chart's notes, `CHART` stands for wherever the user gets it.
pub fn keelhold_command(plan: &Plan, tried: &Tried) -> Option<String> {
    let clients = Kubectl(plan.kubectl_flags.clone());
    let command = match &plan.keelhold {
        // Unlike `upgrade --install`, this cannot wipe the values of a release that was not seen.
        Installation::Absent => {
            clients.helm("install keelhold CHART -n keelhold --create-namespace")
        }
        Installation::Present(manager) => {
            let (namespace, release) = manager.as_ref()?.helm_release()?;
            // Helm would take such a name for a flag.
            (!release.starts_with('-')).then_some(())?;
            let named = clients
                .helm("upgrade")
                .value(release)
                .literal("CHART")
                .flag("-n", namespace);
            named.literal("--reuse-values")
        }
    };
    pasteable(command.flag("--wait --set", chart_values(&switches(tried))))
}

fn pasteable(command: Command) -> Option<String> {
    command.is_printable().then(|| command.to_string())
}

pub fn place(plan: &Plan, edit: &Edit) -> String {
    match &edit.manager {
        _ if plan.is_of_manifests => "the manifests that you apply".into(),
        Some(manager) => manager.to_string(),
        None => "the cluster".into(),
    }
}

fn short(object: &WorkloadName) -> String {
    format!("{} {}", object.kind, object.name)
}

pub fn description(
    Edit {
        object, setting, ..
    }: &Edit,
) -> String {
    let object = short(object);
    match setting {
        Setting::TwoReplicas => format!("give {object} two replicas"),
        Setting::TwoInstances { field, .. } => format!("set {field} to 2 in {object}"),
        Setting::NewBudget { workload, .. } => {
            format!(
                "give {} a PodDisruptionBudget of maxUnavailable 1",
                short(workload)
            )
        }
        Setting::MaxUnavailableOne => {
            format!("give {object} maxUnavailable 1, and no minAvailable")
        }
        Setting::ReplacedBy(kept) => format!("remove {object}, since {kept} covers its pods"),
        Setting::LeavesOut {
            webhook, namespace, ..
        } => {
            format!("leave namespace {namespace} out of the namespaceSelector of webhook {webhook}")
        }
        Setting::RollingUpdate {
            max_surge,
            max_unavailable,
        } => format!(
            "give {object} a RollingUpdate with maxSurge {max_surge} and maxUnavailable {max_unavailable}"
        ),
    }
}

/// What is written to the API server.
pub enum Write {
    /// A merge patch. For a webhook configuration it is a strategic one, which goes by the webhooks' names.
    Patch(Value),
    Create(Value),
    Delete,
}

pub fn write_of(
    Edit {
        object, setting, ..
    }: &Edit,
) -> Write {
    let labels = |selector: &Selector| selector.to_label_selector();
    Write::Patch(match setting {
        Setting::TwoReplicas => json!({"spec": {"replicas": 2}}),
        Setting::TwoInstances { field, .. } => with_field(field, json!(2)),
        Setting::MaxUnavailableOne => json!({"spec": {"maxUnavailable": 1, "minAvailable": null}}),
        Setting::LeavesOut {
            webhook, selector, ..
        } => json!({"webhooks": [{"name": webhook, "namespaceSelector": labels(selector)}]}),
        Setting::RollingUpdate {
            max_surge,
            max_unavailable,
        } => {
            let limits = json!({"maxSurge": max_surge, "maxUnavailable": max_unavailable});
            json!({"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}}})
        }
        Setting::NewBudget { selector, .. } => {
            return Write::Create(json!({
                "apiVersion": "policy/v1",
                "kind": object.kind,
                "metadata": {"namespace": object.namespace, "name": object.name},
                "spec": {"selector": labels(selector), "maxUnavailable": 1},
            }));
        }
        Setting::ReplacedBy(_) => return Write::Delete,
    })
}

/// `None` where something would put the edit back, or trip over it.
pub fn command(plan: &Plan, edit: &Edit) -> Option<String> {
    if edit.manager.is_some() || plan.is_of_manifests {
        return None;
    }
    let (kubectl, object) = (Kubectl(plan.kubectl_flags.clone()), &edit.object);
    let on = |verb, kind: &str| {
        kubectl
            .command(verb)
            .objects(kind, &object.namespace, &[&object.name])
    };
    pasteable(match (&edit.setting, write_of(edit)) {
        (Setting::NewBudget { selector, .. }, _) => (kubectl
            .command("create pdb --max-unavailable 1"))
        .flag("--selector", selector.to_query())
        .flag("-n", &object.namespace)
        .flag("--", &object.name),
        (Setting::TwoInstances { resource, .. }, Write::Patch(patch)) => {
            on("patch", &resource.kubectl_name()).flag("--type=merge -p", patch)
        }
        (_, Write::Patch(patch)) => on("patch", &object.kind).flag("-p", patch),
        (_, Write::Delete) => on("delete", &object.kind),
        (_, Write::Create(_)) => return None,
    })
}
