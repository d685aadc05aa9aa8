//! Puts one cluster to the commands and to the webhook.

use super::cluster::Cluster;
use super::objects::of_kind;
use crate::*;
use std::cell::OnceCell;
use test_support::case::Report;
use test_support::folder::Folder;

pub const SUBJECT: &str = "team/a";
const CLUSTER_FILE: &str = "generated.yaml";
const UPDATE_FILE: &str = "generated.new.yaml";

#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Check,
    Drain,
    Apply,
}

impl Command {
    fn arguments(self) -> String {
        match self {
            Self::Check => format!("check {CLUSTER_FILE}"),
            Self::Drain => format!("rehearse drain n1 --trials never --from {CLUSTER_FILE}"),
            Self::Apply => {
                format!("rehearse apply --trials never --from {CLUSTER_FILE} {UPDATE_FILE}")
            }
        }
    }
}

pub struct Trial {
    pub cluster: Cluster,
    pub objects: Vec<Object>,
    folder: Folder,
    /// For each command, once it has run.
    reports: [OnceCell<Report>; 3],
}

impl Trial {
    pub fn of(cluster: Cluster) -> Self {
        let objects = cluster.objects();
        let items: Vec<String> = objects.iter().map(|object| object.0.to_string()).collect();
        let items = items.join(",\n");
        let list =
            format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{items}\n]}}");
        let folder = Folder::with(&[
            (CLUSTER_FILE, &list),
            (UPDATE_FILE, &cluster.update().0.to_string()),
        ]);
        Self {
            cluster,
            objects,
            folder,
            reports: Default::default(),
        }
    }

    pub fn report(&self, command: Command) -> &Report {
        self.reports[command as usize]
            .get_or_init(|| Report::of(&command.arguments(), &self.folder.path("")).unwrap())
    }

    fn json(&self, command: Command) -> Value {
        serde_json::from_str(&self.report(command).json).unwrap()
    }

    /// What a rehearsal says of the subject.
    pub fn rehearsed(&self, command: Command) -> Value {
        let json = self.json(command);
        let mut workloads = json["workloads"].as_array().unwrap().iter();
        let subject = workloads.find(|workload| workload["name"] == "a");
        subject.cloned().unwrap_or_default()
    }

    /// Whether `check` has this rule's finding on the object of this name, with these words in its message.
    pub fn has_finding(&self, rule: &str, name: &str, words: &[&str]) -> bool {
        let json = self.json(Command::Check);
        json["findings"].as_array().unwrap().iter().any(|finding| {
            let message = finding["message"].as_str().unwrap();
            finding["rule"] == rule
                && finding["name"] == name
                && words.iter().all(|words| message.contains(words))
        })
    }

    /// What the webhook makes of the eviction of this pod, just after n1 was cordoned. `None` if it is not asked.
    pub fn eviction(&self, pod: &Object) -> Option<Decision> {
        if !self.cluster.keelhold.as_ref()?.has_eviction_entry {
            return None;
        }
        let mut world = self.webhook()?;
        let cordoned = self.objects[0].clone().spec(json!({"unschedulable": true}));
        let answer = Answer::Node(model::parse(&cordoned.to_string()).unwrap());
        world
            .answers
            .insert(Lookup::Node("n1".into()), Fact::Known(answer));
        Some(world.create(&object("policy/v1", "Eviction", pod.name())))
    }

    pub fn is_update_denied(&self) -> bool {
        let mut workloads = of_kind(&self.objects, self.cluster.subject.kind);
        let old = workloads.find(|workload| workload.name() == "a").unwrap();
        self.webhook()
            .is_some_and(|world| world.update(old, &self.cluster.update()).is_denied())
    }

    /// The installed Keelhold, with the cluster in its cache and behind its lookups.
    fn webhook(&self) -> Option<World> {
        let mut world = World::empty();
        world.options.mode = self.cluster.keelhold.as_ref()?.mode;
        world.options.drains = true;
        world.inventory.knows_pods = true;
        let is_watched = |object: &&Object| {
            object.0["metadata"]["namespace"] != "keelhold" && object.0["kind"] != "Lease"
        };
        let watched: Vec<Object> = self.objects.iter().filter(is_watched).cloned().collect();
        world.put(&watched);
        world
            .answers
            .extend(watched.iter().filter_map(answer_about));
        Some(world)
    }

    pub fn as_case(&self, shows: &str, command: Command, want: &Value) -> String {
        let (run, objects) = (command.arguments(), self.folder.read(CLUSTER_FILE));
        let mut files =
            format!("==> {CLUSTER_FILE}\n# {shows}\n# run: {run}\n# want: {want}\n{objects}\n");
        if self.reports[Command::Apply as usize].get().is_some() {
            files += &format!("==> {UPDATE_FILE}\n{}\n", self.folder.read(UPDATE_FILE));
        }
        files
    }
}

/// `World` answers for workloads by itself.
fn answer_about(object: &Object) -> Option<(Lookup, Fact<Answer>)> {
    let (namespace, name) = (NAMESPACE.into(), object.name().into());
    let json = object.0.to_string();
    let (lookup, answer) = match object.0["kind"].as_str()? {
        "Node" => (
            Lookup::Node(name),
            Answer::Node(model::parse(&json).unwrap()),
        ),
        "Pod" => (
            Lookup::Pod { namespace, name },
            Answer::Pod(model::parse(&json).unwrap()),
        ),
        "ReplicaSet" => (
            Lookup::ReplicaSet { namespace, name },
            Answer::ReplicaSet(model::parse(&json).unwrap()),
        ),
        _ => return None,
    };
    Some((lookup, Fact::Known(answer)))
}
