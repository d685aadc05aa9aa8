//! Keeps each namespace's findings in policy reports, through whichever report API the cluster has.

use crate::cluster::Cluster;
use crate::cluster::client::{ApiResult, Mirror, Raw};
use crate::engine::Finding;
use crate::model::{Name, ResourceType, keys};
use crate::report::{REPORT_HASH, policy_reports};
use crate::runtime::{ProblemKey, Queue};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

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
    hashes: Mirror<String>,
    /// False while the type cannot be read.
    is_listed: AtomicBool,
}

impl ReportApi {
    /// The findings of cluster-scoped objects are in the namespace "".
    fn can_hold(&self, namespace: &str) -> bool {
        self.resource.kind.starts_with("Cluster") == namespace.is_empty()
    }

    fn is_listed(&self) -> bool {
        self.is_listed.load(Ordering::SeqCst)
    }

    fn stored_in(&self, namespace: &str) -> Hashes {
        let hashes = self.hashes.summaries.lock();
        hashes
            .range((Name::from(namespace), Name::default())..)
            .take_while(|((other, _), _)| other == namespace)
            .map(|((_, name), hash)| (name.clone(), hash.clone()))
            .collect()
    }
}

fn hash_of(report: &Raw) -> Option<String> {
    let annotations = report.meta().unwrap_or_default().annotations;
    Some(annotations.get(REPORT_HASH).unwrap_or_default().into())
}

impl<'a> Reports<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let apis = report_types().map(|resource| ReportApi {
            resource,
            hashes: Mirror::new(hash_of),
            is_listed: AtomicBool::new(false),
        });
        Self { cluster, apis }
    }

    /// The namespaces that have reports.
    pub fn namespaces(&self) -> Vec<Name> {
        let mut namespaces = Vec::new();
        for api in self.apis.iter().filter(|api| api.is_listed()) {
            let hashes = api.hashes.summaries.lock();
            namespaces.extend(hashes.keys().map(|(namespace, _)| namespace.clone()));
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
        let changed = |(namespace, _)| {
            if api.is_listed() {
                queue.add(namespace);
            }
        };
        let report = |listed: ApiResult<()>| {
            let was_listed = api.is_listed.swap(listed.is_ok(), Ordering::SeqCst);
            if was_listed || listed.is_ok() {
                queue.add_all(state.cache().inventory.judged_namespaces());
                queue.add_all(self.namespaces());
            }
            let refusal = listed.err().filter(|error| error.is_forbidden());
            let problem = refusal.map(|error| format!("Keelhold cannot write reports: {error}"));
            let key = ProblemKey::new("reports", &api.resource);
            state.problems.set(key, problem);
        };
        let own = format!("{}=keelhold", keys::MANAGED_BY);
        let watch = self.cluster.api().watch_type(&api.resource, &own);
        api.hashes.follow(watch, changed, report).await;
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
        for api in &self.apis {
            if api.can_hold(namespace) && api.is_listed() {
                // The first API that is there gets the findings, and any other is emptied.
                self.write_to(api, namespace, std::mem::take(&mut findings))
                    .await?;
            }
        }
        Ok(())
    }

    async fn write_to(
        &self,
        api: &ReportApi,
        namespace: &str,

        findings: &mut [Finding],
    ) -> ApiResult<()> {
        let mut stale = api.stored_in(namespace);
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
                let key = (namespace.into(), report.name.as_str().into());
                api.hashes.summaries.lock().insert(key, report.hash);
            }
        }
        for name in stale.keys() {
            reports.delete(name, None).await?;
        }
        Ok(())
    }
}
