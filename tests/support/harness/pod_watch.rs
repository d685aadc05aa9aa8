//! Sees every change of a namespace's or a cluster's pods, in order, and counts those that serve.

use super::{Background, Lab, Namespace, Value, wait_until};
use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

/// Short, so that a watch soon ends when its scenario has, and the longer scenarios try the resumption.
const WATCH: &str = "watch=true&allowWatchBookmarks=true&timeoutSeconds=10";

pub struct PodWatch {
    path: String,
    seen: Arc<Mutex<Seen>>,
    follower: JoinHandle<()>,
}

struct Seen {
    label: &'static str,
    pods: BTreeMap<String, Value>,
    /// By the value of the label.
    fewest_serving: BTreeMap<String, usize>,
}

fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field]
        .as_str()
        .unwrap_or_else(|| panic!("no {field} in {object}"))
}

pub fn is_serving(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

impl Seen {
    fn new(label: &'static str, pods: &[Value]) -> Self {
        let pods = pods
            .iter()
            .map(|pod| (metadata(pod, "uid").into(), pod.clone()))
            .collect();
        let mut seen = Self {
            label,
            pods,
            fewest_serving: BTreeMap::new(),
        };
        let groups = seen
            .pods
            .values()
            .filter_map(|pod| pod["metadata"]["labels"][label].as_str());
        seen.fewest_serving = groups
            .map(|group| (group.into(), seen.serving(group)))
            .collect();
        seen
    }

    fn serving(&self, group: &str) -> usize {
        self.pods
            .values()
            .filter(|pod| pod["metadata"]["labels"][self.label] == group && is_serving(pod))
            .count()
    }

    fn record(&mut self, event: &Value) {
        let pod = &event["object"];
        match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => {
                self.pods.insert(metadata(pod, "uid").into(), pod.clone())
            }
            Some("DELETED") => self.pods.remove(metadata(pod, "uid")),
            Some("BOOKMARK") => return,
            _ => panic!("the watch may have missed a change: {event}"),
        };
        let group = pod["metadata"]["labels"][self.label]
            .as_str()
            .unwrap_or_default();
        let serving = self.serving(group);
        self.fewest_serving
            .entry(group.into())
            .and_modify(|fewest| *fewest = serving.min(*fewest));
    }

    fn knows(&self, pod: &Value) -> bool {
        let version = |pod| metadata(pod, "resourceVersion").parse::<u64>().unwrap();
        self.pods
            .get(metadata(pod, "uid"))
            .is_some_and(|known| version(known) >= version(pod))
    }
}

/// The API server may end a watch at any time, so the next one resumes from the last version seen.
fn follow(mut watch: Command, mut version: String, seen: &Weak<Mutex<Seen>>) {
    while seen.strong_count() > 0 {
        let mut kubectl = Background(
            watch
                .env("VERSION", &version)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let events =
            serde_json::Deserializer::from_reader(BufReader::new(kubectl.0.stdout.take().unwrap()));
        for event in events.into_iter::<Value>().map_while(Result::ok) {
            let Some(seen) = seen.upgrade() else { return };
            seen.lock().unwrap().record(&event);
            version = metadata(&event["object"], "resourceVersion").into();
        }
    }
}

fn list_pods(lab: &Lab, path: &str) -> Value {
    lab.sh(&format!("kubectl get --raw {path}"))
        .exits_with(0)
        .json()
}

impl PodWatch {
    /// Counts the serving pods for each value of `label`. No change after this call is missed.
    pub fn start(namespace: &Namespace, label: &'static str) -> Self {
        let path = format!("/api/v1/namespaces/{}/pods", namespace.name);
        Self::of(namespace.lab, path, label)
    }

    pub fn in_all_namespaces(lab: &Lab, label: &'static str) -> Self {
        Self::of(lab, "/api/v1/pods".into(), label)
    }

    fn of(lab: &Lab, path: String, label: &'static str) -> Self {
        // A watch that names no version waits for the API server's cache, and fails if that lags by 3 s.
        let listed = list_pods(lab, &path);
        let seen = Arc::new(Mutex::new(Seen::new(
            label,
            listed["items"].as_array().unwrap(),
        )));
        let watch = lab.command(&format!(
            r#"exec kubectl get --raw "{path}?{WATCH}&resourceVersion=$VERSION""#
        ));
        let (version, shared) = (
            metadata(&listed, "resourceVersion").into(),
            Arc::downgrade(&seen),
        );
        Self {
            path,
            seen,
            follower: std::thread::spawn(move || follow(watch, version, &shared)),
        }
    }

    /// The fewest pods of each group that were ever Ready and not terminating at once.
    pub fn fewest_serving(self, namespace: &Namespace) -> BTreeMap<String, usize> {
        self.fewest_serving_in(namespace.lab)
    }

    pub fn fewest_serving_in(self, lab: &Lab) -> BTreeMap<String, usize> {
        wait_until("the watch has caught up", || {
            assert!(!self.follower.is_finished(), "the watch has failed");
            let pods = list_pods(lab, &self.path);
            let (listed, seen) = (pods["items"].as_array().unwrap(), self.seen.lock().unwrap());
            listed.len() == seen.pods.len() && listed.iter().all(|pod| seen.knows(pod))
        });
        self.seen.lock().unwrap().fewest_serving.clone()
    }
}
