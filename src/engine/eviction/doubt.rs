//! The answer to an eviction that Keelhold cannot judge.
//!
//! A doubt changes nothing: it starts no hold, and it ends none. The hold's own expiry still does.

use super::attempt::{refusal, warning};
use super::detachment::Hold;
use super::{Eviction, EvictionOutcome, allowance, gap};
use crate::engine::judge::Judge;
use crate::engine::{Context, Decision, Request};
use crate::model::{Meta, Pod};
use crate::rules::Violation;
use crate::store::Fact;

pub(super) struct Doubt<'a> {
    context: Context<'a>,
    request: &'a Request<'a>,
    why: String,
}

/// The answer when the decision itself has failed or come too late. It needs no lookup.
pub(in crate::engine) fn answer_without_judging(
    context: Context,
    request: &Request,
    eviction: &Eviction,
    why: String,
) -> Decision {
    let namespace = request.envelope.namespace;
    let mut decision = Decision {
        mode: context.mode_in(namespace),
        ..Decision::default()
    };
    let cached = context
        .view
        .last_seen()
        .pod(namespace, &eviction.metadata.name);
    let pod = cached.filter(|pod| eviction.would_delete(pod));
    let doubt = Doubt {
        context,
        request,
        why,
    };
    doubt.answer_for_pod(eviction, pod, &mut decision);
    decision
}

impl<'a> Doubt<'a> {
    pub fn about_unread(context: Context<'a>, request: &'a Request<'a>, unread: &str) -> Self {
        Self {
            context,
            request,
            why: format!("Keelhold could not read {unread}"),
        }
    }

    /// Answers in the pod's own name, since its workload is not known.
    pub fn answer_for_pod(&self, eviction: &Eviction, pod: Option<&Pod>, decision: &mut Decision) {
        let named = Meta {
            name: eviction.metadata.name.clone(),
            namespace: self.request.envelope.namespace.into(),
            ..Meta::default()
        };
        let meta = pod.map_or(&named, |pod| &pod.meta);
        let judge = Judge::of_object(self.context, ("v1", "Pod"), meta, false);
        decision.object = Some(judge.object.clone());
        let node = pod.map_or("", |pod| &pod.node);
        self.answer(&judge, meta, node, decision);
    }

    pub fn answer(&self, judge: &Judge, pod: &Meta, node: &str, decision: &mut Decision) {
        let (context, why) = (self.context, &self.why);
        let (now, node) = (context.view.now, context.view.last_seen().node(node));
        let is_let_go =
            gap::is_overridden(pod) || node.is_some_and(|node| allowance::is_waived(node, now));
        let hold = Hold::of(pod)
            .filter(|hold| now < hold.until && !is_let_go && !self.request.is_dry_run());
        if let Some(hold) = hold {
            // What cannot be read relaxes the mode, and must not end the hold in that way either.
            decision.mode = match context.view.namespace(&pod.namespace) {
                Fact::Unknown => context.options.mode,
                _ => context.chosen_mode(&pod.namespace),
            };
            decision.eviction = Some(EvictionOutcome::Held);
            decision.effects.clear();
            decision.findings.push(refusal(judge, pod, &hold, why));
            return;
        }
        decision.eviction = Some(EvictionOutcome::Unjudged);
        let violation = Violation::new(
            "spec.replicas",
            format!(
                "the eviction of pod {} passes unjudged, because {why}",
                pod.name
            ),
            "If no other pod is Ready, expect a gap",
        );
        decision.findings.push(warning(judge, violation));
    }
}
