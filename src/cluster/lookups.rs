//! Answers a decision's lookups from the API server. Any failure is unknown, never absent.

use super::api::{self, Api, Scope, message_of};
use crate::engine::Effect;
use crate::model::{
    self, Answer, CustomObject, Fact, Kind, LeaseAccess, LeaseQuery, Lookup, ObjectRef, Revision, Source, Workload, WorkloadKey,
    template_digest,
};
use crate::webhook::{Backend, CommitError, Notice};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Only a grant is cached: a refusal may be about to be mended by the next object in the same install.
const GRANT_CACHED_FOR: Duration = Duration::from_secs(30);

/// A backend that only reads.
pub struct Reader {
    pub api: Api,
    grants: Mutex<HashMap<LeaseQuery, Instant>>,
}

type Found = kube::Result<Fact<Answer>>;

fn or_unknown(found: Found) -> Fact<Answer> {
    found.unwrap_or_else(|error| {
        tracing::warn!(error = message_of(&error), "a lookup failed");
        Fact::Unknown
    })
}

async fn get(scope: Scope, name: &str, summarize: impl FnOnce(&str) -> serde_json::Result<Answer>) -> Found {
    scope.get(name).await?.map_or(Ok(Fact::Absent), |raw| summarize(raw.json()).map(Fact::Known).map_err(kube::Error::SerdeError))
}

fn whole_object(json: &str) -> serde_json::Result<Answer> {
    CustomObject::parse(json).map(|object| Answer::Object(Arc::new(object)))
}

impl Reader {
    pub fn new(api: Api) -> Self {
        Self { api, grants: Mutex::default() }
    }

    pub(super) async fn gate_state(&self, namespace: &str, lease: &str) -> Fact<Answer> {
        or_unknown(get(self.api.scope(api::LEASES, namespace), lease, whole_object).await)
    }

    async fn object(&self, object: &ObjectRef) -> Found {
        match self.api.find(&object.resource, &object.namespace).await? {
            Some(scope) => get(scope, &object.name, whole_object).await,
            // It may live on under another version of its type.
            None => Ok(Fact::Unknown),
        }
    }

    fn workloads(&self, key: &WorkloadKey) -> Scope {
        self.api.source(Source::Workloads(key.kind), &key.namespace)
    }

    async fn lease_access(&self, query: &LeaseQuery) -> Found {
        if self.grants.lock().get(query).is_some_and(|granted| granted.elapsed() < GRANT_CACHED_FOR) {
            return Ok(Fact::Known(Answer::LeaseAccess(LeaseAccess::FULL)));
        }
        let reviews = self.api.scope(("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews"), "");
        let is_allowed = async |verb: &str| -> kube::Result<bool> {
            let attributes = json!({"group": "coordination.k8s.io", "resource": "leases", "verb": verb, "namespace": query.namespace, "name": query.name_for(verb)});
            let spec = json!({"user": query.user(), "groups": query.groups(), "resourceAttributes": attributes});
            let review = reviews
                .create(&json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}))
                .await?;
            Ok(review.value()["status"]["allowed"] == true)
        };
        let [get, create, update] = LeaseAccess::VERBS;
        let access = LeaseAccess(tokio::try_join!(is_allowed(get), is_allowed(create), is_allowed(update))?.into());
        if access == LeaseAccess::FULL {
            let mut grants = self.grants.lock();
            grants.retain(|_, granted| granted.elapsed() < GRANT_CACHED_FOR);
            grants.insert(query.clone(), Instant::now());
        }
        Ok(Fact::Known(Answer::LeaseAccess(access)))
    }

    async fn revisions(&self, key: &WorkloadKey, selector: &str) -> Found {
        let Some(workload) = self.workloads(key).get(&key.name).await?.map(|raw| raw.value()) else { return Ok(Fact::Absent) };
        let (uid, current) = (&workload["metadata"]["uid"], template_digest(&workload["spec"]["template"]));
        let names = if key.kind == Kind::Deployment {
            api::REPLICA_SETS
        } else {
            ("apps/v1", "ControllerRevision", "controllerrevisions")
        };
        let summarize = |raw: &api::Raw| {
            let revision = raw.value();
            revision["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["uid"] == *uid)?;
            let annotated =
                revision["metadata"]["annotations"][model::keys::REVISION].as_str().and_then(|number| number.parse().ok());
            let template_digest = template_digest(&revision.get("data").unwrap_or(&revision)["spec"]["template"]);
            Some((
                annotated.or(revision["revision"].as_i64()),
                Revision { is_current: template_digest == current, template_digest },
            ))
        };
        let mut revisions = self.api.scope(names, &key.namespace).labelled(selector).list(summarize).await?;
        revisions.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        Ok(Fact::Known(Answer::Revisions(revisions.into_iter().map(|(_, revision)| revision).collect())))
    }

    pub async fn pods(&self, namespace: &str, selector: &str) -> kube::Result<Vec<model::Pod>> {
        self.api.scope(api::PODS, namespace).labelled(selector).list(|raw| model::parse(raw.json()).ok()).await
    }
}

impl Backend for Reader {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        let find = async move {
            match lookup {
                Lookup::Object(object) => self.object(object).await,
                Lookup::Workload(key) => {
                    get(self.workloads(key), &key.name, |json| Ok(Answer::Workload(Arc::new(Workload::parse(key.kind, json)?))))
                        .await
                }
                Lookup::LeaseAccess(query) => self.lease_access(query).await,
                Lookup::Revisions { workload, selector } => self.revisions(workload, selector).await,
                Lookup::Pods { namespace, selector } => Ok(Fact::Known(Answer::Pods(self.pods(namespace, selector).await?))),
                Lookup::GateState(_) | Lookup::Probe { .. } => Ok(Fact::Unknown),
            }
        };
        find.map(or_unknown).boxed()
    }

    fn commit<'a>(&'a self, _: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>> {
        std::future::ready(Err(CommitError::Failed)).boxed()
    }

    fn announce(&self, _: Notice) -> bool {
        true
    }
}
