//! Asks the API server what it would make of pods and other objects. Every write is a dry run, and none is an eviction.

mod objects;
mod pace;
mod permission;

use super::client::{Api, ApiError, ApiResult, Collection};
use crate::kubernetes::dry_run::{self, Denial, Judge};
use crate::model::{Name, Source};
use crate::store::{Refusal, Reply};
use futures::{StreamExt, stream};
use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicy;
pub use objects::{NEEDS_THE_APPLY, Question};
use pace::Pace;
use parking_lot::Mutex;
use permission::Need;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

const IN_FLIGHT: usize = 16;

pub struct Asker<'a> {
    api: &'a Api,
    pace: Pace,
    /// What an apply holds, which the cluster lacks during a dry run.
    pub pending: Pending,
    /// By a judge's name: whether it treats every user alike.
    is_impartial: Mutex<HashMap<String, bool>>,
}

#[derive(Default)]
pub struct Pending {
    pub names: HashSet<Name>,
    pub changes_policies: bool,
}

/// Why a call gave no object.
enum Failure {
    Denied(Denial),
    Unanswered(String),
}

impl<'a> Asker<'a> {
    /// The time that it may take grows with the number of `questions`.
    pub fn new(api: &'a Api, questions: usize) -> Self {
        Self {
            api,
            pace: Pace::for_calls(questions),
            pending: Pending::default(),
            is_impartial: Mutex::default(),
        }
    }

    /// Creates each pod, which `build` makes when its turn comes, and hands over its answer.
    pub async fn about_pods<K>(
        &self,
        questions: Vec<(K, Name)>,
        build: impl Fn(&K) -> Option<Value>,
        mut take: impl FnMut(K, Reply<Value>),
    ) {
        let need = |namespace: &Name| Need::new("create", "", "pods", namespace);
        let needs = questions.iter().map(|(_, namespace)| need(namespace));
        let lacking = &self.lacking(needs.collect()).await;
        let build = &build;
        let replies = stream::iter(questions).map(|(key, namespace)| async move {
            let pods = self.api.source(Source::Pods, &namespace);
            let reply = match (build(&key), lacking.get(&need(&namespace))) {
                (None, _) => Reply::Unasked("its template is not known".into()),
                (_, Some(why)) => Reply::Unasked(why.clone()),
                (Some(pod), None) => self.about_pod(&pods, &pod).await,
            };
            (key, reply)
        });
        let mut replies = replies.buffer_unordered(IN_FLIGHT);
        while let Some((key, reply)) = replies.next().await {
            take(key, reply);
        }
    }

    async fn about_pod(&self, pods: &Collection, pod: &Value) -> Reply<Value> {
        if !pods.can_address("pod") {
            return Reply::Unasked("its namespace is not a valid name".into());
        }
        match self.judged(pod, pods.dry_run_write(None, pod)).await {
            Ok(admitted) => Reply::Admitted(Some(admitted)),
            // Quotas judge last, and do not know what an evicted pod will free.
            Err(Failure::Denied(denial)) if denial.judge == Judge::Quota => Reply::Admitted(None),
            Err(failure) => self.reply_to(failure).await,
        }
    }

    /// Makes a write of `sent` when its turn has come.
    async fn judged(
        &self,
        sent: &Value,
        write: impl Future<Output = ApiResult<Value>>,
    ) -> Result<Value, Failure> {
        let judged = async {
            match write.await {
                Err(ApiError::Refused(status)) => {
                    match Denial::read(status.code, &status.message, sent) {
                        Some(denial) => Ok(Err(denial)),
                        None => Err(ApiError::Refused(status)),
                    }
                }
                other => other.map(Ok),
            }
        };
        let answer = self.pace.call(judged).await.map_err(Failure::Unanswered)?;
        answer.map_err(Failure::Denied)
    }

    async fn reply_to<T>(&self, failure: Failure) -> Reply<T> {
        let denial = match failure {
            Failure::Denied(denial) => denial,
            Failure::Unanswered(why) => return Reply::Unasked(why),
        };
        match denial.judge {
            Judge::SilentWebhook => {
                Reply::Unasked(format!("webhook {} answers no dry run", denial.name))
            }
            Judge::Authorizer => Reply::Unasked(permission::NOT_PERMITTED.into()),
            Judge::Missing if self.pending.names.contains(denial.name.as_str()) => {
                Reply::Unasked(objects::NEEDS_THE_APPLY.into())
            }
            _ => Reply::Refused(self.refusal_for(denial).await),
        }
    }

    async fn refusal_for(&self, denial: Denial) -> Refusal {
        let is_certain = match denial.judge {
            Judge::Missing | Judge::Malformed | Judge::Validation => true,
            Judge::Policy if self.pending.changes_policies => false,
            Judge::Policy | Judge::PodSecurity => self.is_impartial(&denial).await,
            _ => false,
        };
        denial.into_refusal(is_certain)
    }

    async fn is_impartial(&self, Denial { judge, name, .. }: &Denial) -> bool {
        if let Some(known) = self.is_impartial.lock().get(name) {
            return *known;
        }
        let is_impartial = if *judge == Judge::PodSecurity {
            let versions = self.pace.call(self.api.versions()).await;
            versions.is_ok_and(|versions| !dry_run::changes_pods_by_user(&versions))
        } else {
            let policies = self.api.objects::<ValidatingAdmissionPolicy>("");
            let policy = self.pace.call(policies.get::<Value>(name)).await;
            matches!(policy, Ok(Some(policy)) if !dry_run::reads_the_user(&policy))
        };
        self.is_impartial.lock().insert(name.clone(), is_impartial);
        is_impartial
    }
}
