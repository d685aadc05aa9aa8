//! Tells the API server from other callers by the path that it calls.
//!
//! A managed cluster's API server has no client certificate. But it alone calls the path that a
//! webhook entry names, so each entry gets a path with a secret in it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

/// The API server may learn of a new path before this replica's watch does.
const WAIT_FOR_NEW_PATH: Duration = Duration::from_secs(3);
/// And it may go on calling an old one for a moment.
const OLD_PATH_LASTS: Duration = Duration::from_secs(20);

/// What the entries with one path are registered for.
#[derive(Default)]
pub struct Grant {
    /// As their rules name them.
    pub resources: Vec<String>,
    /// Its requests are answered as dry runs are, so they write nothing.
    pub is_read_only: bool,
}

/// What a caller may ask about.
pub enum Access {
    Everything,
    Only(Arc<Grant>),
}

impl Access {
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Only(grant) if grant.is_read_only)
    }

    pub fn covers(&self, plural: &str, subresource: &str) -> bool {
        let Self::Only(grant) = self else {
            return true;
        };
        grant.resources.iter().any(|listed| {
            let (resource, part) = listed.split_once('/').unwrap_or((listed, ""));
            [plural, "*"].contains(&resource) && [subresource, "*"].contains(&part)
        })
    }
}

struct Registered {
    grant: Arc<Grant>,
    /// When the last entry stopped naming it.
    retired: Option<Instant>,
}

impl Registered {
    fn is_valid(&self) -> bool {
        self.retired.is_none_or(|at| at.elapsed() < OLD_PATH_LASTS)
    }
}

/// The paths that Keelhold's webhook configurations name.
pub struct RegisteredPaths {
    /// Otherwise anyone may call `/validate` and `/mutate`.
    is_required: bool,
    /// The map's keyed hash keeps the time of a search from telling anything about a secret.
    paths: watch::Sender<HashMap<String, Registered>>,
}

impl RegisteredPaths {
    pub fn new(is_required: bool) -> Self {
        Self {
            is_required,
            paths: watch::Sender::default(),
        }
    }

    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// Replaces the paths that start with `endpoint`.
    pub fn register(&self, endpoint: &str, current: HashMap<String, Grant>) {
        self.paths.send_modify(|paths| {
            paths.retain(|_, registered| registered.is_valid());
            for (path, registered) in paths.iter_mut() {
                if path.starts_with(endpoint) {
                    registered.retired.get_or_insert_with(Instant::now);
                }
            }
            for (path, grant) in current {
                let registered = Registered {
                    grant: Arc::new(grant),
                    retired: None,
                };
                paths.insert(path, registered);
            }
        });
    }

    /// `None` if the caller is not the API server.
    pub async fn access(&self, path: &str) -> Option<Access> {
        if !self.is_required && matches!(path, "/validate" | "/mutate") {
            return Some(Access::Everything);
        }
        let mut paths = self.paths.subscribe();
        let named = paths.wait_for(|paths| paths.get(path).is_some_and(Registered::is_valid));
        let paths = tokio::time::timeout(WAIT_FOR_NEW_PATH, named)
            .await
            .ok()?
            .ok()?;
        Some(Access::Only(paths.get(path)?.grant.clone()))
    }
}
