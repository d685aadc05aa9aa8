//! The loop that gives a pure decision the lookups that it asks for.

use super::{Lookups, State};
use crate::engine::{Context, Options};
use crate::store::{Fact, Fetched, View};
use futures::StreamExt;
use jiff::Timestamp;
use std::time::Duration;
use tokio::time::Instant;

/// One lookup can lead to another, but not far.
const MOST_ROUNDS: usize = 8;
const PARALLEL_LOOKUPS: usize = 8;
/// For lookups that only confirm the cache. A slow API server needs the rest of a request's time itself.
const CONFIRMATION_TIME: Duration = Duration::from_secs(1);

/// How a decision gets its lookups.
#[derive(Clone, Copy)]
pub struct LookupPlan<'a> {
    pub lookups: &'a dyn Lookups,
    /// What is not answered by then is unknown.
    pub deadline: Instant,
    /// Ask the API server about Lease access, instead of trusting the cached RBAC objects.
    pub reviews_access: bool,
}

pub struct Decided<T> {
    pub outcome: T,
    /// What could not be read.
    pub unknown: Vec<&'static str>,
    pub lookups_made: usize,
    /// Without the time that the lookups took.
    pub computed_for: Duration,
}

impl State {
    /// Decides, makes the lookups that the decision lacked, and decides again until it lacks none.
    pub async fn decide<T>(
        &self,
        plan: LookupPlan<'_>,
        decide: impl Fn(Context) -> T,
    ) -> Decided<T> {
        let mut fetched = Fetched::nothing(Timestamp::now());
        let mut round = 0;
        let mut computed_for = Duration::ZERO;
        loop {
            round += 1;
            fetched.now = Timestamp::now();
            let (wanted, deadline) = {
                let began = Instant::now();
                let (outcome, wanted, unknown) =
                    self.with_context(&fetched, plan.reviews_access, |context| {
                        // The other tasks of this thread move to another while the decision computes.
                        let outcome = tokio::task::block_in_place(|| decide(context));
                        (
                            outcome,
                            context.view.take_wanted(),
                            context.view.take_unknown(),
                        )
                    });
                computed_for += began.elapsed();
                if wanted.is_empty() || round == MOST_ROUNDS {
                    return Decided {
                        outcome,
                        unknown,
                        lookups_made: fetched.answers.len(),
                        computed_for,
                    };
                }
                let deadline = match unknown.is_empty() {
                    true => plan.deadline.min(Instant::now() + CONFIRMATION_TIME),
                    false => plan.deadline,
                };
                (wanted, deadline)
            };
            let ask = |lookup| async move {
                let answer = tokio::time::timeout_at(deadline, plan.lookups.look_up(&lookup)).await;
                (lookup, answer.unwrap_or(Fact::Unknown))
            };
            let asked = futures::stream::iter(wanted)
                .map(ask)
                .buffer_unordered(PARALLEL_LOOKUPS);
            fetched.answers.extend(asked.collect::<Vec<_>>().await);
        }
    }

    /// Decides once, with every lookup unknown.
    pub fn decide_from_cache<T>(&self, decide: impl FnOnce(Context) -> T) -> T {
        self.with_context(&Fetched::nothing(Timestamp::now()), false, decide)
    }

    fn with_context<T>(
        &self,
        fetched: &Fetched,
        reviews_access: bool,
        decide: impl FnOnce(Context) -> T,
    ) -> T {
        let cache = self.cache();
        let mut view = View::new(&cache.inventory, &cache.history, fetched);
        view.reviews_access = reviews_access;
        let cautious;
        let options = if cache.knows_policies {
            &self.options
        } else {
            view.note_unknown("its policies");
            cautious = Options {
                lacks_policies: true,
                ..self.options.clone()
            };
            &cautious
        };
        decide(Context {
            policies: &cache.policies,
            options,
            view: &view,
        })
    }
}
