//! What a decision needs from outside the process.

use super::State;
use crate::engine::Effect;
use crate::store::{Answer, Fact, Lookup};
use futures::FutureExt;
use futures::future::BoxFuture;
use std::sync::Arc;

/// Answers what a decision could not find in the cache. Any failure is unknown, never absent.
pub trait Lookups: Send + Sync {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>>;
}

/// Also makes the writes that a decision depends on, before it is answered.
pub trait Backend: Lookups {
    fn commit<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>>;
}

#[derive(Clone, Copy, Debug)]
pub enum CommitError {
    /// Someone else wrote first, so the decision has to be made again.
    Conflict,
    /// The write failed, but may pass later.
    Failed,
    /// The write was refused.
    Refused,
}

/// The backend of a server that has no cluster.
pub struct NoCluster(pub Arc<State>);

impl Lookups for NoCluster {
    fn look_up<'a>(&'a self, _: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        async { Fact::Unknown }.boxed()
    }
}

impl Backend for NoCluster {
    fn commit<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>> {
        let commit = async move {
            let Effect::Remember {
                workload,
                is_deleted,
            } = effect
            else {
                return Err(CommitError::Failed);
            };
            let (workload, is_deleted) = (workload.clone(), *is_deleted);
            self.0
                .writer
                .publish(move |batch| batch.see_in_request(&workload, is_deleted))
                .await;
            Ok(())
        };
        commit.boxed()
    }
}
