//! The holds of an installed Keelhold. They are not decided again here: the engine is asked, as the webhook asks it.

use super::{Cause, Drain, EVICTED_WITHIN, Hold, Inquiry};
use crate::engine::{self, Decision, Envelope, EvictionOutcome, Request, Verdict, Wait};
use crate::kubernetes::PodRequest;
use crate::model::{Glob, Webhook};
use crate::progress::outlook::Outlook;
use crate::progress::remedy::Remedy;
use crate::progress::seen::SeenPod;
use crate::progress::trouble::Lack;
use serde_json::json;

impl<'a> Inquiry<'a> {
    pub(super) fn keelholds_hold(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        // Until someone asks for an eviction, Keelhold only would hold it.
        if !self.seen.may_have_drain_of(&drain.node.name) {
            return None;
        }
        let decision = self.keelholds_refusal(pod, drain)?;
        // A gate may go by what only Keelhold can read. Then the pod's staying shows that it is shut.
        let is_certain = decision.eviction != Some(EvictionOutcome::Gated)
            || !self.seen.lacks_answers()
            || drain.unexplained_stay(pod, self.now) >= EVICTED_WITHIN;
        self.hold_by(&decision, pod).filter(|_| is_certain)
    }

    pub(super) fn is_replaced_first(&self, pod: &SeenPod, drain: &Drain) -> bool {
        let refusal = self.keelholds_refusal(pod, drain);
        refusal.is_some_and(|decision| decision.eviction == Some(EvictionOutcome::Held))
    }

    fn keelholds_refusal(&self, pod: &SeenPod, drain: &Drain) -> Option<Decision> {
        let is_called =
            |entry: &Webhook| self.is_sent(entry, PodRequest::Evict, pod) && !self.is_down(entry);
        let is_judged = self.keelhold_entries.iter().any(is_called);
        is_judged
            .then(|| self.decide(pod, drain))
            .filter(Decision::is_denied)
    }

    fn decide(&self, pod: &SeenPod, drain: &Drain) -> Decision {
        let meta = &pod.pod.meta;
        let user = drain.upgrader.users.first().map(Glob::example);
        let eviction = json!({"metadata": {"name": meta.name}}).to_string();
        let envelope = Envelope::of_eviction(
            &meta.namespace,
            user.as_deref().unwrap_or_default(),
            &eviction,
        );
        engine::validate(self.context, &Request::parse(envelope))
    }

    fn hold_by(&self, decision: &Decision, pod: &SeenPod) -> Option<Hold> {
        let mut findings = decision.findings.iter();
        let refusal = findings.find(|finding| finding.verdict == Verdict::Deny)?;
        let wait = decision.wait.as_ref()?;
        let awaited = self.last_awaited(wait);
        let outlook = match awaited.as_ref().and_then(|lack| lack.outlook.time()) {
            Some(ready) if ready < wait.until => Outlook::ClearsAround(ready),
            _ => Outlook::ClearsBy(wait.until),
        };
        let cause = Cause::Keelhold {
            rule: refusal.rule,
            message: refusal.message.clone(),
            awaited: awaited.map(Box::new),
        };
        let remedies = vec![Remedy::EndHold(wait.command.clone())];
        Some(Hold::of(pod, cause, outlook, remedies))
    }

    fn last_awaited(&self, wait: &Wait) -> Option<Lack> {
        let pods = wait.awaited.iter();
        let pods = pods.filter_map(|(namespace, name)| self.seen.pods.get(namespace, name));
        let lack_of = |pod: &SeenPod| {
            let owner = pod.pod.meta.controller();
            let neighbours = self.seen.pods.in_namespace(&pod.pod.meta.namespace);
            let siblings = neighbours.filter(|other| other.pod.meta.controller() == owner);
            self.lack_of(pod, &siblings.collect::<Vec<_>>())
        };
        let lacks = pods.filter(|pod| pod.is_lacking()).map(lack_of);
        lacks.max_by_key(|lack| lack.outlook)
    }
}
