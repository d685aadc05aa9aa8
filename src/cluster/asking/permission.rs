//! Finds out what the user may ask. A dry run takes the permission of the real write, and each one that is forbidden
//! would show as such in the audit log.

use super::{Asker, IN_FLIGHT};
use crate::model::Name;
use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const NOT_PERMITTED: &str = "this user may not send the dry run";
/// Where the whole cluster is not permitted, so many namespaces are looked into.
const MOST_NAMESPACES: usize = 500;
const NOT_EVERYWHERE: &str = "this user may not send the dry run in every namespace";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    verb: &'static str,
    group: Name,
    plural: Name,
    /// Empty for the whole cluster.
    namespace: Name,
}

impl Need {
    pub fn new(verb: &'static str, group: &str, plural: &str, namespace: &str) -> Self {
        Self {
            verb,
            group: group.into(),
            plural: plural.into(),
            namespace: namespace.into(),
        }
    }

    fn everywhere(&self) -> Self {
        Self::new(self.verb, &self.group, &self.plural, "")
    }
}

impl Asker<'_> {
    /// The needs that are not met, each with the reason.
    pub(super) async fn lacking(&self, needs: BTreeSet<Need>) -> BTreeMap<Need, String> {
        let wide = self
            .review_all(needs.iter().map(Need::everywhere).collect())
            .await;
        let (mut lacking, mut narrow) = (BTreeMap::new(), BTreeSet::new());
        for need in needs {
            let Some(why) = wide.get(&need.everywhere()) else {
                continue;
            };
            if why != NOT_PERMITTED || need.namespace.is_empty() {
                lacking.insert(need, why.clone());
            } else if narrow.len() < MOST_NAMESPACES {
                narrow.insert(need);
            } else {
                lacking.insert(need, NOT_EVERYWHERE.into());
            }
        }
        lacking.extend(self.review_all(narrow).await);
        lacking
    }

    async fn review_all(&self, needs: BTreeSet<Need>) -> BTreeMap<Need, String> {
        let reviews = stream::iter(needs).map(|need| async {
            let why = self.review(&need).await.err()?;
            Some((need, why))
        });
        let reviews = reviews.buffer_unordered(IN_FLIGHT);
        reviews.filter_map(std::future::ready).collect().await
    }

    /// The API server stores no review.
    async fn review(&self, need: &Need) -> Result<(), String> {
        let attributes = json!({"verb": need.verb, "group": need.group, "resource": need.plural, "namespace": need.namespace});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        let reviews = self.api.objects::<SelfSubjectAccessReview>("");
        let answer = self.pace.call(reviews.create(&review)).await?;
        match answer.parse::<Value>() {
            Ok(answer) if answer["status"]["allowed"] == true => Ok(()),
            _ => Err(NOT_PERMITTED.into()),
        }
    }
}
