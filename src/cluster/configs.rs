//! Reads the names of Secrets and ConfigMaps, and the keys of those that pods refer to by key.
//!
//! The lists ask for metadata only. Values arrive all the same, in annotations and in the objects whose keys are read,
//! and go no further than this file.

use super::client::{Api, ApiResult, Collection};
use crate::model::ConfigKind;
use crate::store::{ConfigId, ConfigKeys, Contents, keys_of, names_of};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use std::collections::{BTreeMap, BTreeSet};

const REQUESTS_AT_ONCE: usize = 8;

/// `contents` is told what could not be read. That becomes an assumption, and makes nothing unknown.
pub async fn list_configs(
    api: &Api,
    referred_by_key: &BTreeSet<ConfigId>,
    contents: &mut Contents,
) -> BTreeMap<ConfigId, ConfigKeys> {
    let mut objects = BTreeMap::new();
    for kind in ConfigKind::ALL {
        let all = collection(api, kind, "").metadata_only();
        let ids = all.list(|raw| Some((kind, (raw.namespace().into(), raw.name().into()))));
        let ids: Vec<ConfigId> = match ids.await {
            Ok(ids) => ids,
            Err(error) => {
                contents.unread.insert(names_of(kind), error.to_string());
                continue;
            }
        };
        contents.read.insert(names_of(kind), ids.len());
        let wanted = ids.iter().filter(|id| referred_by_key.contains(id));
        let wanted = wanted.cloned().collect();
        objects.extend(ids.into_iter().map(|id| (id, ConfigKeys::unread())));
        if let Err(error) = read_keys(api, wanted, &mut objects).await {
            contents.unread.insert(keys_of(kind), error.to_string());
        }
    }
    objects
}

/// Stops at the first failure, so that a role without `get` costs a few refusals and not thousands.
async fn read_keys(
    api: &Api,
    wanted: Vec<ConfigId>,
    objects: &mut BTreeMap<ConfigId, ConfigKeys>,
) -> ApiResult<()> {
    let read = |id: ConfigId| async move {
        let (kind, (namespace, name)) = &id;
        let object = collection(api, *kind, namespace).get_raw(name).await?;
        ApiResult::Ok((id, object.map(|raw| ConfigKeys::of_whole(raw.json()))))
    };
    let mut answers = stream::iter(wanted).map(read).buffered(REQUESTS_AT_ONCE);
    while let Some((id, keys)) = answers.try_next().await? {
        match keys {
            Some(keys) => objects.insert(id, keys),
            None => objects.remove(&id),
        };
    }
    Ok(())
}

fn collection(api: &Api, kind: ConfigKind, namespace: &str) -> Collection {
    match kind {
        ConfigKind::Secret => api.objects::<Secret>(namespace),
        ConfigKind::ConfigMap => api.objects::<ConfigMap>(namespace),
    }
}
