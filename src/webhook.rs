//! The HTTPS endpoints. They reach the cluster only through [`Backend`].

mod admin;
mod admit;
mod body;
mod listener;
mod response;
mod review;
mod state;
mod tls;

pub use admin::admin_router;
pub use admit::admission_router;
pub use listener::{Shutdown, serve};
pub use state::{Asking, Cache, State};
pub use tls::ServingCertificate;
#[cfg(any(test, feature = "fuzzing"))]
pub use {response::encode, review::Review};

use crate::engine::{Effect, Identity};
use crate::model::{Answer, Fact, Lookup};
use futures::future::BoxFuture;
use std::sync::Arc;

/// What a decision needs from outside the process.
pub trait Backend: Send + Sync {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>>;
    fn commit<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>>;
    /// Queues an Event, and says whether there was room for it.
    fn announce(&self, notice: Notice) -> bool;
}

pub enum CommitError {
    /// Someone else wrote first, so the decision has to be made again.
    Conflict,
    Failed,
}

/// Something to tell users in an Event.
#[derive(Clone, Debug)]
pub struct Notice {
    pub object: Arc<Identity>,
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
    /// Count a repeat on the existing Event. Otherwise one Event is enough for as long as it lives.
    pub counts_repeats: bool,
}

impl Notice {
    pub fn warning(object: Arc<Identity>, reason: &'static str, message: String) -> Self {
        Self { object, reason, message, is_warning: true, counts_repeats: true }
    }

    pub fn normal(object: Arc<Identity>, reason: &'static str, message: String) -> Self {
        Self { is_warning: false, ..Self::warning(object, reason, message) }
    }

    pub fn unknown(object: Arc<Identity>, subjects: &[&str]) -> Self {
        let message = format!(
            "Keelhold could not read {}, so it denies nothing that depends on that. See its log and its permissions.",
            subjects.join(", ")
        );
        Self::warning(object, "Unknown", message)
    }
}

/// The backend of a server that has no cluster.
pub struct NoCluster;

impl Backend for NoCluster {
    fn look_up<'a>(&'a self, _: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        Box::pin(async { Fact::Unknown })
    }

    fn commit<'a>(&'a self, _: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>> {
        Box::pin(async { Err(CommitError::Failed) })
    }

    fn announce(&self, _: Notice) -> bool {
        true
    }
}
