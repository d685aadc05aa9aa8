//! Lists every type that a rehearsal reads.

use super::client::{Api, ApiResult, Collection, Listed, Listing};
use crate::model::{Source, keys};
use crate::store::{Cluster, Contents};
use anyhow::bail;

pub enum Arrival<'a> {
    /// An object's JSON.
    Object(&'a str),
    /// What has arrived of this type is void: its list begins again, or cannot be finished.
    StartOver,
}

fn collection(api: &Api, source: Source, namespace: &str) -> Collection {
    let all = api.source(source, namespace);
    match source {
        Source::Leases => all.with_fields("metadata.namespace!=kube-node-lease"),
        Source::PolicyMaps => all.labelled(keys::POLICIES),
        _ => all,
    }
}

/// Returns how many objects there are.
async fn list(collection: Collection, mut take: impl FnMut(Arrival)) -> ApiResult<usize> {
    let mut listing = Listing::new(collection);
    let mut count = 0;
    loop {
        match listing.next().await? {
            Listed::Object(object) => {
                count += 1;
                take(Arrival::Object(object.json()));
            }
            Listed::Restarted => {
                count = 0;
                take(Arrival::StartOver);
            }
            Listed::Ended { .. } => return Ok(count),
        }
    }
}

/// Hands each object of the types to `take`: those of one namespace, or with "" of all. A type that
/// may not be read is noted as unread, unless nothing can be done without it.
pub async fn list_everything(
    api: &Api,
    types: impl Iterator<Item = Source>,
    namespace: &str,
    mut take: impl FnMut(Source, Arrival),
) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    for source in types {
        let plural = source.plural();
        let objects = collection(api, source, namespace);
        match list(objects, |arrival| take(source, arrival)).await {
            Ok(count) => {
                contents.read.insert(plural.into(), count);
            }
            Err(error)
                if (error.is_forbidden() || error.is_not_found())
                    && !Cluster::ESSENTIAL.contains(&source) =>
            {
                take(source, Arrival::StartOver);
                contents.unread.insert(plural.into(), error.to_string());
            }
            Err(error) => bail!("cannot list {plural}: {error}"),
        }
    }
    Ok(contents)
}
