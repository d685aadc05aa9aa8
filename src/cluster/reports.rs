//! Keeps each namespace's findings in policy reports, through whichever report API the cluster has.

use super::resources::{NOT_SERVED, watch_type};
use super::{Change, Cluster, message_of};
use crate::engine::Finding;
use crate::model::{self, Meta, Name, ResourceType, keys};
use crate::report::{REPORT_HASH, policy_reports};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// In order of preference.
pub(super) const APIS: [(&str, &str); 4] = [
    ("openreports.io/v1alpha1", "Report"),
    ("wgpolicyk8s.io/v1alpha2", "PolicyReport"),
    ("openreports.io/v1alpha1", "ClusterReport"),
    ("wgpolicyk8s.io/v1alpha2", "ClusterPolicyReport"),
];

/// The places in `APIS` of the types that can hold a namespace's findings. Cluster-scoped objects are in "".
fn apis_for(namespace: &str) -> impl Iterator<Item = usize> {
    (0..APIS.len()).filter(move |index| APIS[*index].1.starts_with("Cluster") == namespace.is_empty())
}

/// Each report's content hash, by namespace and name.
type Hashes = BTreeMap<Name, BTreeMap<Name, String>>;

#[derive(Default)]
struct Api {
    is_available: bool,
    hashes: Hashes,
}

#[derive(Default)]
pub(super) struct Stored(Mutex<[Api; APIS.len()]>);

impl Stored {
    pub fn namespaces(&self) -> Vec<Name> {
        self.0.lock().iter().flat_map(|api| api.hashes.keys()).cloned().collect()
    }
}

impl Api {
    fn set(&mut self, namespace: &str, name: &str, hash: Option<String>) -> bool {
        let reports = self.hashes.entry(namespace.into()).or_default();
        let before = match hash.clone() {
            Some(hash) => reports.insert(name.into(), hash),
            None => reports.remove(name),
        };
        self.hashes.retain(|_, reports| !reports.is_empty());
        before != hash
    }
}

pub(super) async fn run(cluster: &Cluster) {
    if cluster.installation.writes_reports {
        futures::future::join_all((0..APIS.len()).map(|index| follow(cluster, index))).await;
    }
}

async fn follow(cluster: &Cluster, index: usize) {
    #[derive(serde::Deserialize)]
    struct Report {
        metadata: Meta,
    }
    let resource = ResourceType::new(APIS[index].0, APIS[index].1);
    watch_type(cluster, &resource, &format!("{}=keelhold", keys::MANAGED_BY), |change| {
        let api = &mut cluster.reports.0.lock()[index];
        let (changed, problem) = match change {
            Change::Applied(raw) => {
                let hash = model::parse::<Report>(raw.json())
                    .ok()
                    .and_then(|report| report.metadata.annotations.get(REPORT_HASH).map(String::from));
                (api.set(raw.namespace(), raw.name(), Some(hash.unwrap_or_default())).then(|| raw.namespace()), None)
            }
            Change::Deleted(raw) => (api.set(raw.namespace(), raw.name(), None).then(|| raw.namespace()), None),
            Change::Listed(listed) => {
                api.hashes.iter_mut().for_each(|(namespace, reports)| reports.retain(|name, _| listed.holds(namespace, name)));
                api.is_available = true;
                (Some(""), None)
            }
            Change::Unavailable(why) => {
                let is_refused = why != NOT_SERVED && why.contains("forbidden");
                (
                    std::mem::take(api).is_available.then_some(""),
                    is_refused.then(|| format!("Keelhold cannot write reports: {why}")),
                )
            }
        };
        cluster.problems.set(APIS[index].1, problem);
        changed.into_iter().for_each(|namespace| cluster.mark_dirty(namespace));
    })
    .await;
}

/// Writes the reports that differ from what is stored, and removes the rest. False if that has to be tried again.
pub(super) async fn write(cluster: &Cluster, namespace: &str, findings: &mut [Finding]) -> bool {
    let is_open = namespace.is_empty()
        || cluster.state.cache.read().inventory.namespace(namespace).is_some_and(|namespace| !namespace.is_terminating());
    let preferred = apis_for(namespace).find(|index| is_open && cluster.reports.0.lock()[*index].is_available);
    let Some(preferred) = preferred else { return true };
    let mut is_complete = true;
    for index in apis_for(namespace) {
        let mut stale = cluster.reports.0.lock()[index].hashes.get(namespace).cloned().unwrap_or_default();
        let findings = if index == preferred { &mut *findings } else { &mut [] };
        let resource = ResourceType::new(APIS[index].0, APIS[index].1);
        let sync = async {
            if findings.is_empty() && stale.is_empty() {
                return Ok(());
            }
            let Some(reports) = cluster.api().find(&resource, namespace).await? else { return Ok(()) };
            for report in policy_reports(findings) {
                if stale.remove(report.name.as_str()).as_ref() != Some(&report.hash) {
                    reports.upsert(&report.to_json(&resource)).await?;
                    cluster.reports.0.lock()[index].set(namespace, &report.name, Some(report.hash));
                }
            }
            for name in stale.keys() {
                reports.delete(name, None).await?;
            }
            kube::Result::Ok(())
        };
        if let Err(error) = sync.await {
            tracing::warn!(namespace, error = message_of(&error), "a report cannot be written");
            is_complete = false;
        }
    }
    is_complete
}
