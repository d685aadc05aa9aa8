//! Whether the files show that a container may use its Lease.
//!
//! A program that is made to elect without that access never leads, and does no work. The webhook can ask the API
//! server, but here only a Role and its binding can tell.

use crate::engine::Finding;
use crate::manifests::judge::InCluster;
use crate::manifests::{Manifest, Manifests, Summary};
use crate::model::{LeaseAccess, Source};
use crate::rules::Fix;

pub struct Access<'m> {
    /// The roles and bindings that are hooks, and so may be gone by the time that a pod runs.
    passing: Vec<(Source, &'m Manifest)>,
}

impl<'m> Access<'m> {
    pub fn of(manifests: &'m Manifests) -> Self {
        let files = manifests.files.iter().chain(&manifests.neighbours);
        let hooks = files
            .flat_map(|file| &file.manifests)
            .filter(|one| one.is_hook);
        let passing = hooks.filter_map(|hook| match hook.summary {
            Summary::BuiltIn(source, _) if Source::RBAC.contains(&source) => Some((source, hook)),
            _ => None,
        });
        Self {
            passing: passing.collect(),
        }
    }

    /// Why the finding's flag would be a guess, if it would.
    pub fn doubt(&self, one: InCluster, finding: &Finding) -> Option<String> {
        let Some(Fix::InjectFlag { container, .. }) = finding.fix else {
            return None;
        };
        let account = &one.manifest.workload()?.pod.service_account;
        if finding.caveat.is_some() {
            return Some(format!(
                "no Role and binding that were read show that service account {account} may get, create and update its Lease, without which it would never lead"
            ));
        }
        let is_passing = !self.passing.is_empty() && !self.outlasts_hooks(one, container)?;
        is_passing.then(|| format!("only a hook lets service account {account} use its Lease"))
    }

    fn outlasts_hooks(&self, one: InCluster, container: usize) -> Option<bool> {
        let subject = one.context.subject(one.manifest.workload()?);
        let lease = subject.programs.get(container)?.lease()?;
        let mut lasting = one.context.view.last_seen().clone();
        for (source, hook) in &self.passing {
            lasting.set(*source, &hook.namespace, &hook.name, None);
        }
        Some(lasting.lease_access(&lease) == Some(LeaseAccess::FULL))
    }
}
