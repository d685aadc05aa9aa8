//! Keeps each namespace's findings in policy reports, through whichever report API the cluster has.

use crate::cluster::Cluster;
use crate::cluster::client::{ApiResult, Change};
use crate::engine::Finding;
use crate::model::{Name, ResourceType, keys};
use crate::report::{REPORT_HASH, policy_reports};
use crate::runtime::{ProblemKey, Queue};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// In order of preference.
pub fn report_types() -> [ResourceType; 4] {
    [
        ResourceType::new("openreports.io/v1alpha1", "Report"),
        ResourceType::new("wgpolicyk8s.io/v1alpha2", "PolicyReport"),
        ResourceType::new("openreports.io/v1alpha1", "ClusterReport"),
        ResourceType::new("wgpolicyk8s.io/v1alpha2", "ClusterPolicyReport"),
    ]
}

/// The content hash of each report of a namespace, by name.
type Hashes = BTreeMap<Name, String>;

pub struct Reports<'a> {
    cluster: &'a Cluster,
    apis: [ReportApi; 4],
}

struct ReportApi {
    resource: ResourceType,
    /// What is stored, by namespace. `None` while the type cannot be read.
    stored: Mutex<Option<BTreeMap<Name, Hashes>>>,
}

impl ReportApi {
    /// The findings of cluster-scoped objects are in the namespace "".
    fn can_hold(&self, namespace: &str) -> bool {
        self.resource.kind.starts_with("Cluster") == namespace.is_empty()
    }

    fn stored_in(&self, namespace: &str) -> Option<Hashes> {
        let stored = self.stored.lock();
        Some(stored.as_ref()?.get(namespace).cloned().unwrap_or_default())
    }

    /// Notes a report's hash or its deletion, and says whether that is news.
    fn set(&self, namespace: &str, name: &str, hash: Option<String>) -> bool {
        self.stored
            .lock()
            .as_mut()
            .is_some_and(|stored| set(stored, namespace, name, hash))
    }
}

fn set(
    stored: &mut BTreeMap<Name, Hashes>,
    namespace: &str,
    name: &str,
    hash: Option<String>,
) -> bool {
    let reports = stored.entry(namespace.into()).or_default();
    let before = match hash.clone() {
        Some(hash) => reports.insert(name.into(), hash),
        None => reports.remove(name),
    };
    if reports.is_empty() {
        stored.remove(namespace);
    }
    before != hash
}

impl<'a> Reports<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let apis = report_types().map(|resource| ReportApi {
            resource,
            stored: Mutex::default(),
        });
        Self { cluster, apis }
    }

    /// The namespaces that have reports.
    pub fn namespaces(&self) -> Vec<Name> {
        let mut namespaces = Vec::new();
        for api in &self.apis {
            namespaces.extend(api.stored.lock().iter().flat_map(BTreeMap::keys).cloned());
        }
        namespaces
    }

    /// Adds each namespace whose reports someone else has changed.
    pub async fn watch(&self, queue: &Queue<Name>) {
        if self.cluster.installation.writes_reports {
            futures::future::join_all(self.apis.iter().map(|api| self.follow(api, queue))).await;
        }
    }

    async fn follow(&self, api: &ReportApi, queue: &Queue<Name>) {
        let state = &self.cluster.state;
        let problem = ProblemKey::new("reports", &api.resource);
        let add_all = || {
            for namespace in state
                .cache()
                .inventory
                .judged_namespaces()
                .into_iter()
                .chain(self.namespaces())
            {
                queue.add(namespace);
            }
        };
        // What the first list holds, until it has ended.
        let mut listed = BTreeMap::new();
        let mut watch = self
            .cluster
            .api()
            .watch_type(&api.resource, &format!("{}=keelhold", keys::MANAGED_BY));
        loop {
            match watch.next().await {
                Change::Applied(raw) => {
                    let meta = raw.meta().unwrap_or_default();
                    let hash = Some(
                        meta.annotations
                            .get(REPORT_HASH)
                            .unwrap_or_default()
                            .to_string(),
                    );
                    if api.stored.lock().is_none() {
                        set(&mut listed, raw.namespace(), raw.name(), hash);
                    } else if api.set(raw.namespace(), raw.name(), hash) {
                        queue.add(raw.namespace().into());
                    }
                }
                Change::Deleted(raw) => {
                    if api.set(raw.namespace(), raw.name(), None) {
                        queue.add(raw.namespace().into());
                    }
                }
                Change::Listed(names) => {
                    for (namespace, reports) in
                        api.stored.lock().get_or_insert(std::mem::take(&mut listed))
                    {
                        reports.retain(|name, _| names.holds(namespace, name));
                    }
                    state.problems.set(problem.clone(), None);
                    add_all();
                }
                Change::Unavailable(error) => {
                    let message = format!("Keelhold cannot write reports: {error}");
                    state
                        .problems
                        .set(problem.clone(), error.is_forbidden().then_some(message));
                    let was_available = api.stored.lock().take().is_some();
                    if was_available {
                        add_all();
                    }
                }
            }
        }
    }

    /// Writes the reports that differ from what is stored, and removes the rest.
    pub async fn write(&self, namespace: &str, mut findings: &mut [Finding]) -> ApiResult<()> {
        let cached = self
            .cluster
            .state
            .cache()
            .inventory
            .namespace(namespace)
            .cloned();
        if !namespace.is_empty() && cached.is_none_or(|namespace| namespace.is_terminating()) {
            return Ok(());
        }
        for api in self.apis.iter().filter(|api| api.can_hold(namespace)) {
            if let Some(stored) = api.stored_in(namespace) {
                // The first API that is there gets the findings, and any other is emptied.
                self.write_to(api, namespace, stored, std::mem::take(&mut findings))
                    .await?;
            }
        }
        Ok(())
    }

    async fn write_to(
        &self,
        api: &ReportApi,
        namespace: &str,
        mut stale: Hashes,
        findings: &mut [Finding],
    ) -> ApiResult<()> {
        if findings.is_empty() && stale.is_empty() {
            return Ok(());
        }
        let Some(reports) = self.cluster.api().find(&api.resource, namespace).await? else {
            return Ok(());
        };
        for report in policy_reports(findings) {
            if stale.remove(report.name.as_str()).as_ref() != Some(&report.hash) {
                reports
                    .upsert(&report.name, &report.to_json(&api.resource))
                    .await?;
                api.set(namespace, &report.name, Some(report.hash));
            }
        }
        for name in stale.keys() {
            reports.delete(name, None).await?;
        }
        Ok(())
    }
}
