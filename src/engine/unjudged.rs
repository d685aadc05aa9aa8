//! The answers to requests whose decision has failed or come too late.
//!
//! Such a request passes with a warning. But it must not undo what Keelhold did earlier.

use super::mutate::args_operations;
use super::request::Payload;
use super::{Context, Decision, EvictionOutcome, Request, eviction, validate};
use crate::model::{Container, Workload, keys};
use serde_json::Value;

impl Decision {
    pub fn unjudged(why: &str) -> Self {
        Self {
            notices: vec![format!("Keelhold did not judge this request: {why}")],
            ..Self::default()
        }
    }
}

pub fn validate_without_judging(context: Context, request: &Request, why: &str) -> Decision {
    match &request.payload {
        Payload::Eviction(asked) if context.options.drains => paced_by_cache(context, request)
            .unwrap_or_else(|| {
                eviction::answer_without_judging(context, request, asked, why.into())
            }),
        _ => Decision::unjudged(why),
    }
}

/// A pacing hold is written on no pod, so only the cache can show that it goes on.
fn paced_by_cache(context: Context, request: &Request) -> Option<Decision> {
    let mut decision = validate(context, request);
    decision.effects.clear();
    let is_bounded = decision.if_unwritten.is_none();
    (decision.eviction == Some(EvictionOutcome::Paced) && is_bounded).then_some(decision)
}

/// Puts back the injected flags that an update leaves out, going by the request alone. `None` if
/// that is not known to be right, so that the entry's failure policy decides.
pub fn mutate_without_judging(request: &Request, why: &str) -> Option<Decision> {
    let mut decision = Decision::unjudged(why);
    let (Payload::Workload(incoming), Some(stored)) = (&request.payload, request.old_workload())
    else {
        return Some(decision);
    };
    let mut operations = Vec::new();
    for before in stored.pod.containers.iter() {
        let mut containers = incoming.pod.containers.iter();
        let after = containers.find(|after| after.name == before.name);
        let dropped = dropped_flags(stored, before, after);
        if dropped.is_empty() {
            continue;
        }
        let after = after.filter(|after| runs_same_program(before, after))?;
        let mut restored = after.clone();
        restored.args = after.args.iter().chain(dropped).collect();
        operations.extend(args_operations(after, &restored));
    }
    // Without its record, the next apply would drop the flag for good.
    if !operations.is_empty() && incoming.meta.annotations.get(keys::INJECTED).is_none() {
        return None;
    }
    decision.patch = serde_json::from_value(Value::from(operations)).ok()?;
    Some(decision)
}

/// The injected flags of a stored container that its successor does not set in any way.
fn dropped_flags<'a>(
    stored: &'a Workload,
    before: &Container,
    after: Option<&Container>,
) -> Vec<&'a str> {
    let is_set = |flag: &str| {
        let mut words = after.into_iter().flat_map(Container::words);
        words.any(|word| word.split('=').next() == flag.split('=').next())
    };
    let recorded = stored.meta.container_flags(keys::INJECTED);
    recorded
        .filter(|(name, flag)| *name == before.name && before.args.contains(flag) && !is_set(flag))
        .map(|(_, flag)| flag)
        .collect()
}

fn runs_same_program(before: &Container, after: &Container) -> bool {
    let own_arguments = after.args.iter().count();
    before.image == after.image
        && before.command == after.command
        && after.args.iter().eq(before.args.iter().take(own_arguments))
}
