//! Answers a decision's lookups from the API server. Any failure is unknown, never absent.

use super::client::{Api, ApiResult, Collection, Raw};
use crate::model::{
    self, CustomObject, Kind, LeaseAccess, LeaseQuery, ObjectRef, Source, Workload, WorkloadKey,
    keys,
};
use crate::runtime::Lookups;
use crate::store::{Answer, Fact, Lookup, Revision, template_digest};
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Only a grant is cached: a refusal may be about to be mended by the next object of an install.
const GRANT_CACHED_FOR: Duration = Duration::from_secs(30);

pub struct Reader {
    pub api: Api,
    grants: Mutex<HashMap<LeaseQuery, Instant>>,
}

type Found = ApiResult<Fact<Answer>>;

/// A workload, a ReplicaSet or a ControllerRevision, as far as its revision needs it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Templated {
    metadata: model::Meta,
    spec: TemplatedSpec,
    /// A ControllerRevision has its number and its workload's spec here.
    revision: Option<i64>,
    data: Option<Box<Templated>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplatedSpec {
    template: Value,
}

impl Templated {
    fn template_digest(&self) -> u64 {
        template_digest(&self.data.as_deref().unwrap_or(self).spec.template)
    }

    fn number(&self) -> Option<i64> {
        let annotated = self.metadata.annotations.get(keys::REVISION);
        annotated
            .and_then(|number| number.parse().ok())
            .or(self.revision)
    }
}

fn or_unknown(found: Found) -> Fact<Answer> {
    found.unwrap_or_else(|error| {
        tracing::warn!(%error, "a lookup failed");
        Fact::Unknown
    })
}

async fn whole_object(collection: Collection, name: &str) -> Found {
    let Some(raw) = collection.get_raw(name).await? else {
        return Ok(Fact::Absent);
    };
    Ok(Fact::Known(Answer::Object(Arc::new(CustomObject::parse(
        raw.json(),
    )?))))
}

impl Reader {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            grants: Mutex::default(),
        }
    }

    pub(super) async fn gate_state(&self, namespace: &str, lease: &str) -> Fact<Answer> {
        or_unknown(whole_object(self.api.objects::<Lease>(namespace), lease).await)
    }

    async fn object(&self, object: &ObjectRef) -> Found {
        match self.api.find(&object.resource, &object.namespace).await? {
            Some(collection) => whole_object(collection, &object.name).await,
            // It may live on under another version of its type.
            None => Ok(Fact::Unknown),
        }
    }

    async fn raw_workload(&self, key: &WorkloadKey) -> ApiResult<Option<Raw>> {
        let workloads = self.api.source(Source::Workloads(key.kind), &key.namespace);
        workloads.get_raw(&key.name).await
    }

    async fn workload(&self, key: &WorkloadKey) -> Found {
        let Some(raw) = self.raw_workload(key).await? else {
            return Ok(Fact::Absent);
        };
        Ok(Fact::Known(Answer::Workload(Arc::new(Workload::parse(
            key.kind,
            raw.json(),
        )?))))
    }

    async fn summary<T: DeserializeOwned>(
        &self,
        source: Source,
        namespace: &str,
        name: &str,
        answer: fn(T) -> Answer,
    ) -> Found {
        let found = self.api.source(source, namespace).get(name).await?;
        Ok(found.map(answer).map_or(Fact::Absent, Fact::Known))
    }

    async fn lease_access(&self, query: &LeaseQuery) -> Found {
        let granted = self.grants.lock().get(query).copied();
        if granted.is_some_and(|granted| granted.elapsed() < GRANT_CACHED_FOR) {
            return Ok(Fact::Known(Answer::LeaseAccess(LeaseAccess::FULL)));
        }
        let [get, create, update] = LeaseAccess::VERBS.map(|verb| self.is_allowed(query, verb));
        let access = LeaseAccess(tokio::try_join!(get, create, update)?.into());
        if access == LeaseAccess::FULL {
            let mut grants = self.grants.lock();
            grants.retain(|_, granted| granted.elapsed() < GRANT_CACHED_FOR);
            grants.insert(query.clone(), Instant::now());
        }
        Ok(Fact::Known(Answer::LeaseAccess(access)))
    }

    async fn is_allowed(&self, query: &LeaseQuery, verb: &str) -> ApiResult<bool> {
        let attributes = ResourceAttributes {
            group: Some("coordination.k8s.io".into()),
            resource: Some("leases".into()),
            verb: Some(verb.into()),
            namespace: Some(query.namespace.to_string()),
            name: query.name_for(verb).map(String::from),
            ..ResourceAttributes::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: Some(query.user()),
            groups: Some(query.groups().into()),
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let reviews = self.api.objects::<SubjectAccessReview>("");
        let answered: SubjectAccessReview = reviews.create(&review).await?.parse()?;
        Ok(answered.status.is_some_and(|status| status.allowed))
    }

    async fn revisions(&self, key: &WorkloadKey, selector: &str) -> Found {
        let Some(raw) = self.raw_workload(key).await? else {
            return Ok(Fact::Absent);
        };
        let workload: Templated = raw.parse()?;
        let current = workload.template_digest();
        let summarize = |raw: &Raw| {
            let stored: Templated = raw.parse().ok()?;
            let mut owners = stored.metadata.owner_references.iter();
            owners.find(|owner| owner.uid == workload.metadata.uid)?;
            let template_digest = stored.template_digest();
            Some((
                stored.number(),
                Revision {
                    is_current: template_digest == current,
                    template_digest,
                },
            ))
        };
        let collection = if key.kind == Kind::Deployment {
            self.api.objects::<ReplicaSet>(&key.namespace)
        } else {
            self.api.objects::<ControllerRevision>(&key.namespace)
        };
        let mut revisions = collection.labelled(selector).list(summarize).await?;
        revisions.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        let newest_first = revisions.into_iter().map(|(_, revision)| revision);
        Ok(Fact::Known(Answer::Revisions(newest_first.collect())))
    }

    async fn pods(&self, namespace: &str, selector: &str) -> ApiResult<Vec<model::Pod>> {
        let pods = self.api.objects::<Pod>(namespace).labelled(selector);
        // One pod that cannot be read makes the whole answer unknown.
        let parsed = pods.list(|raw| Some(raw.parse())).await?;
        Ok(parsed.into_iter().collect::<Result<_, _>>()?)
    }
}

impl Lookups for Reader {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        let find = async move {
            match lookup {
                Lookup::Object(object) => self.object(object).await,
                Lookup::Workload(key) => self.workload(key).await,
                Lookup::LeaseAccess(query) => self.lease_access(query).await,
                Lookup::Revisions { workload, selector } => {
                    self.revisions(workload, selector).await
                }
                Lookup::Pods {
                    namespace,
                    selector,
                } => Ok(Fact::Known(Answer::Pods(
                    self.pods(namespace, selector).await?,
                ))),
                Lookup::Pod { namespace, name } => {
                    self.summary(Source::Pods, namespace, name, Answer::Pod)
                        .await
                }
                Lookup::ReplicaSet { namespace, name } => {
                    self.summary(Source::ReplicaSets, namespace, name, Answer::ReplicaSet)
                        .await
                }
                Lookup::Node(name) => self.summary(Source::Nodes, "", name, Answer::Node).await,
                // Only an installed Keelhold has these.
                Lookup::GateState(_) | Lookup::Probe { .. } => Ok(Fact::Unknown),
            }
        };
        find.map(or_unknown).boxed()
    }
}
