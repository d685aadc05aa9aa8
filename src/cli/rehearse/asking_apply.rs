//! Asks the API server about the objects of an apply, and about the pods that its workloads would make.

use super::input::is_helm_hook;
use crate::cluster::{Api, Asker, NEEDS_THE_APPLY, Pending, Question};
use crate::kubernetes::dry_run::Maker;
use crate::model::{Name, Owner, Source, split_api_version};
use crate::simulation::{Manifest, OtherManifest};
use crate::store::{Answers, Asked, Cluster, Reply};
use serde_json::{Value, json};
use std::collections::HashSet;

/// Its apply, and either a look at it or its pod.
const CALLS_PER_OBJECT: usize = 2;

/// One object of the apply, whatever its type.
struct Item<'a> {
    namespace: &'a str,
    name: &'a str,
    json: &'a Value,
    answers: &'a mut Answers,
}

impl Item<'_> {
    fn group_and_kind(&self) -> (&str, &str) {
        let text = |field: &str| self.json[field].as_str().unwrap_or_default();
        (split_api_version(text("apiVersion")).0, text("kind"))
    }

    fn title(&self) -> String {
        format!("{} {}", self.group_and_kind().1, self.name)
    }

    fn listed_metadata(&self, cluster: &Cluster) -> Option<Option<Value>> {
        let source =
            Source::of_rehearsed(self.json["apiVersion"].as_str()?, self.group_and_kind().1)?;
        let Some(stored) = cluster.original(source, &(self.namespace.into(), self.name.into()))
        else {
            // Of the other types, such as ConfigMaps, not every object is listed.
            return (matches!(source, Source::Workloads(_)) && cluster.was_listed(source))
                .then_some(None);
        };
        let mut stored: Value = serde_json::from_str(stored).ok()?;
        Some(Some(stored.get_mut("metadata")?.take()))
    }
}

/// Gives each manifest its answers, and returns what is taken for granted.
pub async fn ask(
    api: &Api,
    cluster: &Cluster,
    manifests: &mut [Manifest],
    others: &mut [OtherManifest],
) -> Vec<String> {
    let mut asker = Asker::new(api, (manifests.len() + others.len()) * CALLS_PER_OBJECT);
    ask_about_objects(&mut asker, cluster, items(manifests, others)).await;
    ask_about_pods(&asker, cluster, manifests).await;
    let mut asked = Asked::default();
    let items = items(manifests, others);
    for item in &items {
        if let Some(reply) = &item.answers.object {
            asked.count(|| item.title(), reply.why_unasked());
        }
        if let Some(reply) = &item.answers.pod {
            asked.count(
                || format!("the pods of {}", item.title()),
                reply.why_unasked(),
            );
        }
    }
    asked.assumptions()
}

fn items<'a>(manifests: &'a mut [Manifest], others: &'a mut [OtherManifest]) -> Vec<Item<'a>> {
    let known = manifests
        .iter_mut()
        .map(|one| (&one.namespace, &one.name, &one.json, &mut one.answers));
    let others = others
        .iter_mut()
        .map(|one| (&one.namespace, &one.name, &one.json, &mut one.answers));
    let item = |(namespace, name, json, answers): (&'a Name, &'a Name, _, _)| Item {
        namespace,
        name,
        json,
        answers,
    };
    known.chain(others).map(item).collect()
}

async fn ask_about_objects(asker: &mut Asker<'_>, cluster: &Cluster, mut items: Vec<Item<'_>>) {
    asker.pending = Pending {
        names: items.iter().map(|item| item.name.into()).collect(),
        changes_policies: (items.iter()).any(|item| {
            item.group_and_kind()
                .1
                .starts_with("ValidatingAdmissionPolicy")
        }),
    };
    let definitions = items
        .iter()
        .filter(|item| item.group_and_kind().1 == "CustomResourceDefinition");
    let defined: HashSet<(Value, Value)> = definitions
        .map(|item| {
            (
                item.json["spec"]["group"].clone(),
                item.json["spec"]["names"]["kind"].clone(),
            )
        })
        .collect();
    items.retain_mut(|item| {
        let (group, kind) = item.group_and_kind();
        let is_defined = defined.contains(&(group.into(), kind.into()));
        if is_defined {
            item.answers.object = Some(Reply::Unasked(NEEDS_THE_APPLY.into()));
        }
        !is_defined && !is_helm_hook(item.json)
    });
    let questions = items.iter().map(|item| Question {
        namespace: item.namespace,
        name: item.name,
        json: item.json,
        listed: item.listed_metadata(cluster),
    });
    let replies = asker.about_objects(&questions.collect::<Vec<_>>()).await;
    for (item, reply) in items.into_iter().zip(replies) {
        item.answers.object = Some(reply);
    }
}

async fn ask_about_pods(asker: &Asker<'_>, cluster: &Cluster, manifests: &mut [Manifest]) {
    let unsettled = manifests
        .iter()
        .filter_map(|manifest| manifest.changes_admission_in(cluster));
    let unsettled: HashSet<&str> = unsettled.collect();
    let (mut questions, mut answers) = (Vec::new(), Vec::new());
    for (position, manifest) in manifests.iter().enumerate() {
        match manifest.object_type {
            Source::Workloads(_) if unsettled.contains(manifest.namespace.as_str()) => {
                answers.push((position, Reply::Unasked(NEEDS_THE_APPLY.into())));
            }
            Source::Workloads(_) => questions.push((position, manifest.namespace.clone())),
            _ => {}
        }
    }
    let build = |position: &usize| next_pod(&manifests[*position], cluster);
    let take = |position, reply| answers.push((position, reply));
    asker.about_pods(questions, build, take).await;
    for (position, reply) in answers {
        manifests[position].answers.pod = Some(reply.summarize());
    }
}

fn next_pod(manifest: &Manifest, cluster: &Cluster) -> Option<Value> {
    let mut workload = manifest.answers.stored().unwrap_or(&manifest.json).clone();
    let running = manifest.object().find_in(&cluster.inventory);
    workload["status"] = json!({"replicas": running.map_or(0, |running| running.status.pods)});
    let owner: Option<&Owner> = running.and_then(|running| {
        let pods = cluster
            .pods
            .range((manifest.namespace.clone(), manifest.name.clone())..);
        let namesakes = pods.take_while(|((_, name), _)| name.starts_with(manifest.name.as_str()));
        let mut own =
            namesakes.filter(|(_, pod)| running.selector.matches(&pod.spec.template.labels));
        own.find_map(|(_, pod)| pod.owner.as_ref())
    });
    Maker::parse(manifest.object_type, &workload.to_string())?.next_pod(owner)
}
