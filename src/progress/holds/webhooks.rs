//! Other programs' webhooks: those that cannot be reached, and those that seem to refuse.

use super::{Cause, Drain, Hold, Inquiry};
use crate::kubernetes::{Interception, PodOutline, PodOwner, PodRequest, intercepts_pod};
use crate::model::{Object, Source, Webhook, any_matches};
use crate::progress::outlook::Outlook;
use crate::progress::remedy::Remedy;
use crate::progress::seen::SeenPod;
use crate::simulation::{Backend, backend_of};

/// A request that goes to a webhook which fails closed, and has no Ready pod.
pub(super) struct Unanswered<'a> {
    webhook: &'a Webhook,
    request: PodRequest,
}

impl<'a> Inquiry<'a> {
    pub(super) fn is_sent(&self, webhook: &Webhook, request: PodRequest, pod: &SeenPod) -> bool {
        if !webhook.has_rule_for(request.api_request()) {
            return false;
        }
        let Some(record) = self.seen.cluster.pods.get(&pod.key()) else {
            return false;
        };
        let workload = PodOwner::of(self.context.view, &pod.pod.meta).workload();
        let outline = PodOutline {
            namespace: &record.namespace,
            labels: &pod.pod.meta.labels,
            template: &record.spec.template,
            workload: workload.map(|workload| (workload.kind, workload.meta.name.as_str())),
        };
        intercepts_pod(webhook, request, outline, &self.seen.cluster.inventory) != Interception::No
    }

    pub(super) fn is_down(&self, webhook: &Webhook) -> bool {
        match backend_of(webhook, &self.seen.cluster) {
            Backend::Pods(service) => {
                let mut pods = self.seen.pods.in_namespace(&webhook.service.namespace);
                !pods.any(|seen| seen.is_serving() && service.selects(&seen.pod.meta.labels))
            }
            Backend::Nothing => true,
            Backend::Elsewhere | Backend::Unread(_) => false,
        }
    }

    pub(super) fn unanswered(&self, pod: &SeenPod, request: PodRequest) -> Option<Unanswered<'a>> {
        let mut webhooks = self.seen.cluster.inventory.webhooks();
        let webhook = webhooks.find(|webhook| {
            webhook.fails_closed && self.is_sent(webhook, request, pod) && self.is_down(webhook)
        })?;
        Some(Unanswered { webhook, request })
    }

    pub(super) fn cause_of_unanswered(&self, unanswered: &Unanswered) -> (Cause, Outlook) {
        let Unanswered { webhook, request } = *unanswered;
        let workloads = (self.seen.cluster.inventory).workloads_behind(&webhook.service);
        // A StatefulSet's pod may wait for a namesake that this very webhook keeps from ending.
        let is_circular = |workload: &&_| {
            let pods = self.pods_of(workload);
            request != PodRequest::Evict && pods.iter().any(|pod| pod.is_leaving())
        };
        let traceable = workloads.into_iter().filter(|one| !is_circular(one));
        let lacks = traceable.filter_map(|workload| self.first_lack_of(workload));
        let backend = lacks.min_by_key(|lack| lack.outlook);
        let outlook = backend.as_ref().map_or(Outlook::Stays, |lack| lack.outlook);
        let cause = Cause::WebhookDown {
            webhook: webhook.name.clone(),
            service: webhook.service.clone(),
            request,
            backend: backend.map(Box::new),
        };
        (cause, outlook)
    }

    /// `None` where a program would put the edit back.
    pub(super) fn failing_open(&self, unanswered: &Unanswered) -> Option<Remedy> {
        let inventory = &self.seen.cluster.inventory;
        let is_its_own = |(source, name): &(Source, &str)| match inventory.get(*source, "", name) {
            Some(Object::Webhooks(all)) => {
                let mut webhooks = all.webhooks.iter();
                webhooks.any(|webhook| std::ptr::eq(webhook, unanswered.webhook))
            }
            _ => false,
        };
        let names_of = |source| {
            inventory
                .names(source)
                .map(move |(_, name)| (source, &**name))
        };
        let mut configurations = Source::WEBHOOKS.into_iter().flat_map(names_of);
        let (source, name) = configurations.find(is_its_own)?;
        let is_kept = self.seen.kept_webhooks.contains(&(source, name.into()));
        (!is_kept).then(|| Remedy::FailOpen {
            source,
            configuration: name.into(),
            webhook: unanswered.webhook.name.clone(),
        })
    }

    /// To delete a pod skips the webhook for that pod alone. But it would skip a budget or an operator too, and to
    /// delete several at once is no drain.
    pub(super) fn unanswered_eviction(
        &self,
        pod: &'a SeenPod,
        drain: &Drain<'a>,
        is_protected: bool,
    ) -> Option<Hold> {
        let unanswered = self.unanswered(pod, PodRequest::Evict)?;
        let (cause, outlook) = self.cause_of_unanswered(&unanswered);
        if !drain.needs_remedy(outlook) {
            return Some(Hold::of(pod, cause, outlook, Vec::new()));
        }
        let opening = self.failing_open(&unanswered);
        let is_refused =
            |other: &&&SeenPod| self.is_sent(unanswered.webhook, PodRequest::Evict, other);
        let is_alone = drain.pods.iter().filter(is_refused).nth(1).is_none();
        let is_deleted = self.unanswered(pod, PodRequest::Delete).is_none()
            && (opening.is_none() || (is_alone && !is_protected));
        let deletion = is_deleted.then(|| self.deletion_of(&[pod])).flatten();
        let remedies = deletion.into_iter().chain(opening).collect();
        Some(Hold::of(pod, cause, outlook, remedies))
    }

    /// A refusal leaves no trace in the cluster, and even a dry run could make a webhook act. So it is inferred.
    pub(super) fn suspected_refusal(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        let (inventory, policies) = (&self.seen.cluster.inventory, self.context.policies);
        let may_refuse = |webhook: &&Webhook| {
            let mut harmless = policies.harmless_webhooks();
            let is_ignored = !webhook.service.name.is_empty() && self.is_down(webhook);
            !webhook.name.ends_with(".keelhold.dev")
                && !harmless
                    .any(|one| one.unless.is_none() && any_matches(&one.names, &webhook.name))
                && !is_ignored
        };
        let webhooks = inventory.webhooks().chain(inventory.webhooks_by_url());
        let mut called = webhooks.filter(|webhook| self.is_sent(webhook, PodRequest::Evict, pod));
        let webhook = called.find(may_refuse)?;
        let mut descriptions = policies.owners.iter();
        if descriptions.any(|one| any_matches(&one.managed.webhooks, &webhook.name)) {
            return self.awaiting_operator(pod, drain);
        }
        let cause = Cause::WebhookRefuses(webhook.name.clone());
        let remedies = Vec::from_iter(self.deletion_of(&[pod]));
        Some(Hold::of(pod, cause, Outlook::Stays, remedies))
    }
}
