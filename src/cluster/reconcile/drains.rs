//! Notes when each drain ends and what has come back, and deletes the records that no drain needs any more.

use crate::cluster::client::{ApiResult, Mirror, ObjectKey};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, DrainFate, RecordWrite};
use crate::model::Drain;
use crate::runtime::{Next, Queue, Reconciler, run_reconciler};
use std::sync::Arc;
use std::time::Duration;

/// A node that reopens only for a moment is still to get a new allowance.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
const RECHECK_ENDED_AFTER: Duration = Duration::from_secs(5);

pub async fn run(cluster: Arc<Cluster>) {
    let reconciler = Drains {
        cluster: &cluster,
        records: Mirror::new(|lease| Drain::parse(lease.json()).ok().map(Arc::new)),
    };
    run_reconciler(reconciler, &cluster.state).await;
}

struct Drains<'a> {
    cluster: &'a Cluster,
    records: Mirror<Arc<Drain>>,
}

impl Reconciler for Drains<'_> {
    type Key = ObjectKey;
    type Error = ApiError;
    const NAME: &'static str = "drains";
    const PARALLEL: usize = 4;

    async fn watch(&self, queue: &Queue<ObjectKey>) {
        let watch = self.cluster.drain_records().watch();
        // Each replica's own watch of these reports it if they cannot be read.
        self.records
            .follow(watch, |lease| queue.add(lease), drop)
            .await;
    }

    async fn reconcile(&self, key: &ObjectKey) -> ApiResult<Next> {
        let Some(drain) = self.records.get(key) else {
            return Ok(Next::on_change());
        };
        let leases = self.cluster.drain_records();
        let decided = self
            .cluster
            .decide(|context| engine::drain_fate(context, &drain));
        let written = match decided.await.outcome {
            DrainFate::Keep => Ok(()),
            DrainFate::Store(current) => {
                let lease = RecordWrite::of_drain(&current).to_lease();
                leases.swap(&lease).await.map(drop)
            }
            DrainFate::Delete => leases.delete(&key.1, Some(&drain.resource_version)).await,
        };
        match written {
            Err(error) if !error.is_conflict() => Err(error),
            _ if drain.ended.is_some() => Ok(Next::after(RECHECK_ENDED_AFTER)),
            _ => Ok(Next::after(RECHECK_AFTER)),
        }
    }
}
