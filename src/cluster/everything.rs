//! Lists every type that a rehearsal reads.

use super::client::{Api, Collection, Raw};
use crate::model::keys;
use crate::rehearsal::{Contents, ObjectType};
use anyhow::bail;
use k8s_openapi::api::{apps, batch, coordination, core, scheduling};

fn collection(api: &Api, object_type: ObjectType, namespace: &str) -> Collection {
    match object_type {
        ObjectType::Stored(source) => api.source(source, namespace),
        ObjectType::Pods => api.objects::<core::v1::Pod>(namespace),
        ObjectType::ReplicaSets => api.objects::<apps::v1::ReplicaSet>(namespace),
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

/// Hands each object of the types to `take`: those of one namespace, or with "" of all. A type that
/// may not be read is noted as unread, unless nothing can be done without it.
pub async fn list_everything(
    api: &Api,
    types: impl Iterator<Item = ObjectType>,
    namespace: &str,
    mut take: impl FnMut(ObjectType, &str),
) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    for object_type in types {
        let plural = object_type.plural();
        let hand_over = |raw: &Raw| {
            take(object_type, raw.json());
            Some(())
        };
        match collection(api, object_type, namespace)
            .list(hand_over)
            .await
        {
            Ok(objects) => {
                contents.read.insert(plural.into(), objects.len());
            }
            Err(error)
                if (error.is_forbidden() || error.is_not_found())
                    && !object_type.is_essential() =>
            {
                contents.unread.insert(plural.into(), error.to_string());
            }
            Err(error) => bail!("cannot list {plural}: {error}"),
        }
    }
    Ok(contents)
}
