//! A small API server on loopback that can fail, stall and expire.
//!
//! It stores any object, and serves discovery, lists, watches and writes for it. It runs no
//! controllers and validates nothing: what a real cluster does is for tests/cluster.

mod dry_runs;
mod routes;
mod store;

use crate::objects::Object;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use store::{Key, Store};
use tokio::sync::watch;

/// What the mock does instead of serving a request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this HTTP status.
    Status(u16),
    /// Answers 403 with this cause, as a webhook's denial does.
    Denial(&'static str),
    /// Deletes the object of this namespace and name, and answers that the list has expired.
    ExpireAndDelete(&'static str, &'static str),
    /// Does not answer for as long as the fault lasts, and then breaks off.
    Stall,
}

/// A request, as faults and assertions choose it.
#[derive(Clone, Debug)]
pub struct Call {
    /// `get`, `list`, `next-page`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: &'static str,
    pub plural: String,
    pub name: String,
    pub body_bytes: usize,
    pub is_dry_run: bool,
}

struct Rule {
    verbs: &'static [&'static str],
    plural: &'static str,
    fault: Fault,
    times: usize,
}

#[derive(Default)]
struct Shared {
    store: Mutex<Store>,
    rules: Mutex<Vec<Rule>>,
    calls: Mutex<Vec<Call>>,
    admission: Mutex<Option<dry_runs::Admission>>,
    /// Where access reviews say that the user may write, if not everywhere.
    writable: Mutex<Option<Vec<String>>>,
    /// Wakes the watches, to look for writes and for faults.
    written: watch::Sender<()>,
    /// Ends the stalled requests.
    faults_changed: watch::Sender<()>,
}

pub struct MockApi {
    pub address: String,
    shared: Arc<Shared>,
    folder: tempfile::TempDir,
    _runtime: tokio::runtime::Runtime,
}

impl MockApi {
    /// A cluster with the namespaces `keelhold` and `team`. The context's namespace is `team`.
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::<Shared>::default();
        runtime.spawn(axum::serve(listener, routes::router(shared.clone())).into_future());

        let mock = Self {
            address,
            shared,
            folder: tempfile::tempdir().unwrap(),
            _runtime: runtime,
        };
        let kubeconfig = json!({
            "current-context": "mock",
            "clusters": [{"name": "mock", "cluster": {"server": mock.address}}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock", "namespace": "team"}}],
            "users": [{"name": "mock", "user": {}}],
        });
        std::fs::write(mock.kubeconfig(), kubeconfig.to_string()).unwrap();
        for name in ["keelhold", "team"] {
            mock.put("", &crate::objects::object("v1", "Namespace", name));
        }
        mock
    }

    pub fn kubeconfig(&self) -> String {
        self.folder.path().join("kubeconfig").display().to_string()
    }

    /// Creates or replaces an object, and returns it as stored.
    pub fn put(&self, namespace: &str, object: &Object) -> Value {
        let key = Key::of(&object.0, namespace);
        let stored = self.shared.store.lock().unwrap().put(key, object.0.clone());
        self.shared.written.send_replace(());
        stored
    }

    pub fn delete(&self, plural: &str, namespace: &str, name: &str) {
        let removed = self
            .shared
            .store
            .lock()
            .unwrap()
            .remove(&Key::new(plural, namespace, name));
        assert!(removed.is_some(), "there is no {plural} {namespace}/{name}");
        self.shared.written.send_replace(());
    }

    pub fn get(&self, plural: &str, namespace: &str, name: &str) -> Option<Value> {
        self.shared
            .store
            .lock()
            .unwrap()
            .get(&Key::new(plural, namespace, name))
    }

    /// The objects of a type in all namespaces.
    pub fn items(&self, plural: &str) -> Vec<Value> {
        let store = self.shared.store.lock().unwrap();
        store
            .after(&Key::new(plural, "", ""))
            .map(|(_, stored)| stored.value())
            .collect()
    }

    /// Makes every resource version so far too old, as a compaction of etcd does. Open watches miss
    /// what `meanwhile` writes.
    pub fn expire_watches(&self, meanwhile: impl FnOnce(&mut Store)) {
        let mut store = self.shared.store.lock().unwrap();
        meanwhile(&mut store);
        store.compact();
        self.shared.written.send_replace(());
    }

    /// From now on these requests get the fault. `*` stands for every type.
    pub fn fail(&self, verbs: &'static [&'static str], plural: &'static str, fault: Fault) {
        self.fail_times(usize::MAX, verbs, plural, fault);
    }

    pub fn fail_times(
        &self,
        times: usize,
        verbs: &'static [&'static str],
        plural: &'static str,
        fault: Fault,
    ) {
        self.shared.rules.lock().unwrap().push(Rule {
            verbs,
            plural,
            fault,
            times,
        });
        self.shared.written.send_replace(());
    }

    /// Ends every fault.
    pub fn recover(&self) {
        self.shared.rules.lock().unwrap().clear();
        self.shared.faults_changed.send_replace(());
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn count(&self, verb: &str, plural: &str) -> usize {
        let calls = self.shared.calls.lock().unwrap();
        calls
            .iter()
            .filter(|call| call.verb == verb && call.plural == plural)
            .count()
    }
}

impl Shared {
    fn fault_for(&self, verb: &str, plural: &str) -> Option<Fault> {
        let mut rules = self.rules.lock().unwrap();
        let rule = rules.iter_mut().find(|rule| {
            rule.times > 0 && rule.verbs.contains(&verb) && [plural, "*"].contains(&rule.plural)
        })?;
        rule.times -= 1;
        Some(rule.fault.clone())
    }
}
