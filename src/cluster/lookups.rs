//! Answers a decision's lookups from the API server. Any failure is unknown, never absent.

use super::client::{Api, ApiResult, Collection, Raw};
use crate::model::{
    self, CustomObject, Drain, Kind, LeaseAccess, LeaseQuery, Source, Workload, WorkloadKey, keys,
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
use parking_lot::Mutex;
use serde::Deserialize;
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

async fn get<T>(
    collection: Collection,
    name: &str,
    parse: impl FnOnce(&str) -> serde_json::Result<T>,
    answer: fn(Arc<T>) -> Answer,
) -> Found {
    Ok(match collection.get_raw(name).await? {
        Some(raw) => Fact::Known(answer(Arc::new(parse(raw.json())?))),
        None => Fact::Absent,
    })
}

pub(super) async fn list_drains(records: Collection) -> Fact<Answer> {
    let listed = records.list_every(Drain::parse).await;
    or_unknown(listed.map(|drains| Fact::Known(Answer::Drains(drains))))
}

impl Reader {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            grants: Mutex::default(),
        }
    }

    pub(super) async fn own_lease(&self, namespace: &str, lease: &str) -> Fact<Answer> {
        let leases = self.api.objects::<Lease>(namespace);
        or_unknown(get(leases, lease, CustomObject::parse, Answer::Object).await)
    }

    async fn find(&self, lookup: &Lookup) -> Found {
        let api = &self.api;
        match lookup {
            Lookup::Object(object) => match api.find(&object.resource, &object.namespace).await? {
                Some(objects) => {
                    get(objects, &object.name, CustomObject::parse, Answer::Object).await
                }
                // It may live on under another version of its type.
                None => Ok(Fact::Unknown),
            },
            Lookup::Workload(key) => {
                let parse = |json: &str| Workload::parse(key.kind, json);
                get(api.workloads(key), &key.name, parse, Answer::Workload).await
            }
            Lookup::LeaseAccess(query) => self.lease_access(query).await,
            Lookup::Revisions { workload, selector } => self.revisions(workload, selector).await,
            Lookup::Pods {
                namespace,
                selector,
            } => {
                let pods = api.source(Source::Pods, namespace).labelled(selector);
                // One pod that cannot be read makes the whole answer unknown.
                let pods = pods.list_every(model::parse).await?;
                Ok(Fact::Known(Answer::Pods(pods)))
            }
            Lookup::PodsOn { node, .. } => {
                let pods = api.source(Source::Pods, "");
                let pods = pods.with_fields(&format!("spec.nodeName={node}"));
                let pods = pods.list_every(model::parse).await?;
                Ok(Fact::Known(Answer::Pods(pods)))
            }
            Lookup::Pod { namespace, name } => {
                let pods = api.source(Source::Pods, namespace);
                get(pods, name, model::parse, Answer::Pod).await
            }
            Lookup::ReplicaSet { namespace, name } => {
                let replica_sets = api.source(Source::ReplicaSets, namespace);
                get(replica_sets, name, model::parse, Answer::ReplicaSet).await
            }
            Lookup::Node(name) => {
                let nodes = api.source(Source::Nodes, "");
                get(nodes, name, model::parse, Answer::Node).await
            }
            // Only an installed Keelhold has these.
            Lookup::GateState(_) | Lookup::Turns(_) | Lookup::Drains | Lookup::Probe { .. } => {
                Ok(Fact::Unknown)
            }
        }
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
        let Some(workload) = self.api.workloads(key).get::<Templated>(&key.name).await? else {
            return Ok(Fact::Absent);
        };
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
}

impl Lookups for Reader {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        self.find(lookup).map(or_unknown).boxed()
    }
}
