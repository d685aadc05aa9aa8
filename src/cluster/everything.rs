//! Lists every type that a rehearsal reads.

use super::client::{Api, ApiResult, Collection, Listed, Listing};
use crate::model::keys;
use crate::store::{Contents, ObjectType};
use anyhow::bail;
use k8s_openapi::api::{batch, coordination, core, scheduling};

pub enum Arrival<'a> {
    /// An object's JSON.
    Object(&'a str),
    /// What has arrived of this type is void: its list begins again, or cannot be finished.
    StartOver,
}

fn collection(api: &Api, object_type: ObjectType, namespace: &str) -> Collection {
    match object_type {
        ObjectType::Stored(source) => api.source(source, namespace),
        ObjectType::Pods => api.objects::<core::v1::Pod>(namespace),
        ObjectType::Jobs => api.objects::<batch::v1::Job>(namespace),
        ObjectType::PriorityClasses => api.objects::<scheduling::v1::PriorityClass>(""),
        ObjectType::Leases => api
            .objects::<coordination::v1::Lease>(namespace)
            .with_fields("metadata.namespace!=kube-node-lease"),
        ObjectType::PolicyMaps => api
            .objects::<core::v1::ConfigMap>(namespace)
            .labelled(keys::POLICIES),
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
    types: impl Iterator<Item = ObjectType>,
    namespace: &str,
    mut take: impl FnMut(ObjectType, Arrival),
) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    for object_type in types {
        let plural = object_type.plural();
        let objects = collection(api, object_type, namespace);
        match list(objects, |arrival| take(object_type, arrival)).await {
            Ok(count) => {
                contents.read.insert(plural.into(), count);
            }
            Err(error)
                if (error.is_forbidden() || error.is_not_found())
                    && !object_type.is_essential() =>
            {
                take(object_type, Arrival::StartOver);
                contents.unread.insert(plural.into(), error.to_string());
            }
            Err(error) => bail!("cannot list {plural}: {error}"),
        }
    }
    Ok(contents)
}
