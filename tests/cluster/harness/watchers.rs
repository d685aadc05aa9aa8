//! Observers that run beside a scenario.

use super::{Background, GATEWAY, Lab, Namespace, Outcome, Value, deployment, run, wait_until};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// Sees every change of a namespace's pods, in order.
pub struct PodWatch {
    _kubectl: Background,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    pods: BTreeMap<String, Value>,
    /// By the value of the watched label.
    fewest_serving: BTreeMap<String, usize>,
}

fn is_serving(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

impl Seen {
    fn serving(&self, label: &str, group: &str) -> usize {
        self.pods.values().filter(|pod| pod["metadata"]["labels"][label] == group && is_serving(pod)).count()
    }
}

impl PodWatch {
    /// Counts the serving pods for each value of `label`, from when the watch has caught up.
    pub fn start(namespace: &Namespace, label: &'static str) -> Self {
        let watch = format!("kubectl get --raw '/api/v1/namespaces/{}/pods?watch=true'", namespace.name);
        let mut kubectl = namespace.lab.spawn(&watch);
        let events =
            serde_json::Deserializer::from_reader(std::io::BufReader::new(kubectl.0.stdout.take().unwrap())).into_iter::<Value>();
        let seen = Arc::new(Mutex::new(Seen::default()));
        let shared = seen.clone();
        std::thread::spawn(move || {
            for event in events.map_while(Result::ok) {
                let (mut seen, pod) = (shared.lock().unwrap(), &event["object"]);
                let uid = pod["metadata"]["uid"].as_str().unwrap().to_string();
                if event["type"] == "DELETED" {
                    seen.pods.remove(&uid)
                } else {
                    seen.pods.insert(uid, pod.clone())
                };
                let group = pod["metadata"]["labels"][label].as_str().unwrap_or_default();
                let serving = seen.serving(label, group);
                seen.fewest_serving.entry(group.into()).and_modify(|fewest| *fewest = serving.min(*fewest));
            }
        });
        let watch = Self { _kubectl: kubectl, seen };
        watch.catch_up(namespace);
        let mut seen = watch.seen.lock().unwrap();
        let groups = seen.pods.values().filter_map(|pod| pod["metadata"]["labels"][label].as_str());
        seen.fewest_serving = groups.map(|group| (group.to_string(), seen.serving(label, group))).collect();
        drop(seen);
        watch
    }

    fn catch_up(&self, namespace: &Namespace) {
        let version = |pod: &Value| pod["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
        wait_until("the watch has caught up", || {
            let (listed, seen) = (namespace.items("pods"), self.seen.lock().unwrap());
            listed.iter().all(|pod| {
                seen.pods.get(pod["metadata"]["uid"].as_str().unwrap()).is_some_and(|known| version(known) >= version(pod))
            })
        });
    }

    /// The fewest pods of each group that were ever Ready and not terminating at once.
    pub fn fewest_serving(self, namespace: &Namespace) -> BTreeMap<String, usize> {
        self.catch_up(namespace);
        self.seen.lock().unwrap().fewest_serving.clone()
    }
}

/// Runs a command again and again, a few times a second, until it is finished or dropped.
pub struct Repeater {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<Outcome>>>,
}

impl Repeater {
    pub fn start(lab: &Lab, script: &str) -> Self {
        const MOST_RUNS: usize = 5_000;
        let (mut command, is_stopped) = (lab.command(script), Arc::new(AtomicBool::new(false)));
        let stop = is_stopped.clone();
        let repeat = move || {
            let runs = (0..MOST_RUNS).take_while(|_| !stop.load(Ordering::Relaxed));
            runs.map(|_| run(&mut command, b"")).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100))).collect()
        };
        Self { is_stopped, thread: Some(std::thread::spawn(repeat)) }
    }

    pub fn finish(mut self) -> Vec<Outcome> {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Repeater {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}

/// A client that keeps updating a Deployment, and never retries.
pub struct Writer(Repeater);

impl Writer {
    pub fn start(lab: &Lab) -> Self {
        lab.apply(&deployment("written").replicas(0));
        lab.sh("kubectl create clusterrolebinding writer --clusterrole edit --serviceaccount default:default --dry-run=client -o yaml | kubectl apply -f -").succeeds();
        let token = lab.sh("kubectl create token default").succeeds();
        let curl = format!(
            r#"curl -sS --fail-with-body --cacert {}/pki/ca.crt -X PATCH -H 'Authorization: Bearer {token}' -H 'Content-Type: application/merge-patch+json' \
               -d '{{"metadata": {{"labels": {{"written": "'$$'"}}}}}}' https://{GATEWAY}:6443/apis/apps/v1/namespaces/default/deployments/written"#,
            lab.folder().display()
        );
        wait_until("the writer may write", || lab.sh(&curl).is_ok());
        Self(Repeater::start(lab, &curl))
    }

    #[track_caller]
    pub fn assert_no_write_failed(self, during: &str) {
        let writes = self.0.finish();
        let failures: Vec<_> = writes.iter().filter(|write| !write.is_ok()).map(|write| (&write.stdout, &write.stderr)).collect();
        assert!(
            writes.len() > 1 && failures.is_empty(),
            "during {during}, of {} writes these failed: {failures:#?}",
            writes.len()
        );
    }
}
