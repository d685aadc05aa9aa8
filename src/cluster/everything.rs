//! Lists each type that a command needs, once.

use super::client::{Api, ApiResult, Arrival, Collection};
use crate::model::{Source, keys};
use crate::store::{Cluster, Contents};
use anyhow::bail;

/// What a command reads.
pub struct Reading<'a> {
    pub sources: Vec<Source>,
    /// Those without which it can do nothing.
    pub essential: &'a [Source],
    /// The namespace to list where the whole cluster may not be, or "".
    pub fallback: &'a str,
}

impl Reading<'_> {
    pub fn for_rehearsal(sources: Vec<Source>) -> Self {
        Self {
            sources,
            essential: &Cluster::ESSENTIAL,
            fallback: "",
        }
    }

    /// A grant or a policy may be in any namespace, so those of one would mislead.
    fn falls_back(&self, source: Source) -> bool {
        let is_all_or_nothing = Source::RBAC.contains(&source) || source == Source::PolicyMaps;
        !self.fallback.is_empty() && source.is_namespaced() && !is_all_or_nothing
    }

    /// Hands each object to `take`. A type that may not be read is noted as unread, unless it is essential.
    pub async fn list(
        &self,
        api: &Api,
        mut take: impl FnMut(Source, &Arrival),
    ) -> anyhow::Result<Contents> {
        let mut contents = Contents::default();
        for &source in &self.sources {
            let mut take = |arrival: &Arrival| take(source, arrival);
            let mut listed = list(collection(api, source, ""), &mut take).await;
            if self.falls_back(source)
                && let Err(error) = &listed
                && error.is_forbidden()
            {
                let gap = format!("only namespace {} could be read: {error}", self.fallback);
                listed = list(collection(api, source, self.fallback), &mut take).await;
                contents.narrowed = contents.narrowed.or(listed.is_ok().then_some(gap));
            }
            let plural = source.plural();
            match listed {
                Ok(count) => {
                    contents.read.insert(plural.into(), count);
                }
                // Only clusters from 1.34 on serve these.
                Err(error) if error.is_not_found() && source == Source::DeviceClasses => {
                    contents.read.insert(plural.into(), 0);
                }
                Err(error)
                    if (error.is_forbidden() || error.is_not_found())
                        && !self.essential.contains(&source) =>
                {
                    contents.unread.insert(plural.into(), error.to_string());
                }
                Err(error) => bail!("cannot list {plural}: {error}"),
            }
        }
        Ok(contents)
    }
}

pub(super) fn collection(api: &Api, source: Source, namespace: &str) -> Collection {
    let all = api.source(source, namespace);
    match source {
        Source::Leases => all.with_fields("metadata.namespace!=kube-node-lease"),
        Source::PolicyMaps => all.labelled(keys::POLICIES),
        _ => all,
    }
}

/// Returns how many objects there are.
async fn list(collection: Collection, take: &mut impl FnMut(&Arrival)) -> ApiResult<usize> {
    let mut count = 0;
    let take_and_count = |arrival| {
        count = match arrival {
            Arrival::Object(_) => count + 1,
            Arrival::StartOver => 0,
        };
        take(&arrival);
        std::future::ready(())
    };
    let listed = collection.list_each(take_and_count).await;
    listed.inspect_err(|_| take(&Arrival::StartOver))?;
    Ok(count)
}
