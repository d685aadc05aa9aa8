//! Sends the objects of an apply as dry runs.

use super::permission::Need;
use super::{Asker, Failure, IN_FLIGHT};
use crate::cluster::client::Collection;
use crate::kubernetes::against_immutable;
use crate::kubernetes::dry_run::{Judge, applier_of};
use crate::model::ResourceType;
use crate::store::{Admitted, Refusal, Reply};
use futures::{StreamExt, stream};
use serde_json::Value;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

pub const NEEDS_THE_APPLY: &str = "it depends on another object of the apply";
/// For an object that nobody applies on the server side.
const OWN_MANAGER: &str = "keelhold-rehearsal";

pub struct Question<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub json: &'a Value,
    /// `None` if its type was not listed, and then the stored object's metadata, if there is one.
    pub listed: Option<Option<Value>>,
}

/// Where an object goes, and the permission that it takes.
type Target = Result<(Collection, Need), Reply<Admitted>>;

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

impl Asker<'_> {
    /// The answers, in the order of the questions.
    pub async fn about_objects(&self, questions: &[Question<'_>]) -> Vec<Reply<Admitted>> {
        let mut types = BTreeMap::new();
        let mut targets: Vec<Target> = Vec::new();
        for Question {
            namespace, json, ..
        } in questions
        {
            let resource = ResourceType::new(text(json, "apiVersion"), text(json, "kind"));
            let key = (text(json, "apiVersion"), text(json, "kind"));
            if let Entry::Vacant(unknown) = types.entry(key) {
                unknown.insert(self.pace.call(self.api.discover(&resource)).await);
            }
            targets.push(match &types[&key] {
                Ok(Some(served)) => {
                    let objects = self.api.served(&resource, served, namespace);
                    let need =
                        Need::new("patch", resource.group(), &served.name, &objects.namespace);
                    Ok((objects, need))
                }
                Ok(None) => Err(Reply::Refused(not_served(&resource))),
                Err(why) => Err(Reply::Unasked(why.clone())),
            });
        }
        let needs = targets.iter().flatten().map(|(_, need)| need.clone());
        let lacking = &self.lacking(needs.collect()).await;
        let replies =
            stream::iter(questions.iter().zip(targets)).map(|(question, target)| async move {
                match target {
                    Err(reply) => reply,
                    Ok((objects, need)) => match lacking.get(&need) {
                        Some(why) => Reply::Unasked(why.clone()),
                        None => self.about_object(&objects, question).await,
                    },
                }
            });
        replies.buffered(IN_FLIGHT).collect().await
    }

    async fn about_object(
        &self,
        objects: &Collection,
        Question {
            name, json, listed, ..
        }: &Question<'_>,
    ) -> Reply<Admitted> {
        if !objects.can_address(name) {
            return Reply::Unasked("its name cannot be part of a path".into());
        }
        let stored = match listed {
            Some(stored) => Ok(stored.clone()),
            None => self.pace.call(objects.get_metadata(name)).await,
        };
        let stored = match stored {
            Ok(stored) => stored,
            Err(why) => return Reply::Unasked(why),
        };
        let mut sent = (*json).clone();
        if let Some(metadata) = sent["metadata"].as_object_mut() {
            for field in ["namespace", "managedFields", "resourceVersion", "uid"] {
                metadata.remove(field);
            }
        }
        let applier = stored.as_ref().and_then(applier_of);
        let apply = objects.dry_run_apply(name, applier.unwrap_or(OWN_MANAGER), &sent);
        let denial = match self.judged(&sent, apply).await {
            Ok(object) => {
                let is_whole = stored.is_none() || applier.is_some();
                return Reply::Admitted(Some(Admitted { object, is_whole }));
            }
            Err(Failure::Denied(denial))
                if applier.is_none()
                    && !matches!(
                        denial.judge,
                        Judge::Schema | Judge::SilentWebhook | Judge::Authorizer
                    ) =>
            {
                denial
            }
            Err(failure) => return self.reply_about(&sent, name, failure).await,
        };
        // The apply has kept fields that kubectl or Helm 3 would remove, such as `rollingUpdate` beside `Recreate`.
        // So the refusal counts only if the manifest is refused as it stands, too.
        if let Ok(Some(latest)) = self.pace.call(objects.get_metadata(name)).await {
            sent["metadata"]["resourceVersion"] = latest["resourceVersion"].clone();
        }
        let plain = objects.dry_run_write(stored.as_ref().map(|_| *name), &sent);
        let is_confirmed = match self.judged(&sent, plain).await {
            Ok(_) => return Reply::Admitted(None),
            Err(Failure::Denied(second)) => {
                second.judge == denial.judge && second.name == denial.name
            }
            Err(Failure::Unanswered(_)) => false,
        };
        let mut reply = self.reply_about(&sent, name, Failure::Denied(denial)).await;
        if let Reply::Refused(refusal) = &mut reply {
            refusal.is_certain &= is_confirmed;
        }
        reply
    }

    async fn reply_about(&self, sent: &Value, name: &str, failure: Failure) -> Reply<Admitted> {
        let help = match &failure {
            Failure::Denied(denial) if denial.is_about_an_immutable_field() => {
                Some(against_immutable(text(sent, "kind"), name, &denial.name))
            }
            _ => None,
        };
        match (self.reply_to(failure).await, help) {
            (Reply::Refused(refusal), Some(help)) => Reply::Refused(Refusal { help, ..refusal }),
            (reply, _) => reply,
        }
    }
}

/// Not certain, since `helm template` leaves out the definitions that `helm install` creates.
fn not_served(resource: &ResourceType) -> Refusal {
    Refusal {
        by: Refusal::SERVER.into(),
        reason: format!("it serves no {} in {}", resource.kind, resource.api_version),
        words: String::new(),
        help: "Use a version that the cluster serves, or install the kind's definition first"
            .into(),
        is_certain: false,
    }
}
