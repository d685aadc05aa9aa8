//! Volumes that stay attached to a node after their pods have left it.

use super::{Cause, Hold, Inquiry};
use crate::model::{Duration, Name, Source};
use crate::progress::outlook::Outlook;
use crate::progress::remedy::Remedy;
use crate::progress::seen::{Attachment, SeenPod};
use crate::simulation::WorkloadName;
use crate::store::Key;
use std::collections::HashMap;

const DETACHES_WITHIN: Duration = Duration::minutes(1);

impl Inquiry<'_> {
    /// By node, for the nodes that are asked about.
    pub fn volume_holds(&self, is_closed: impl Fn(&str) -> bool) -> HashMap<Name, Vec<Hold>> {
        let mut holds: HashMap<Name, Vec<Hold>> = HashMap::new();
        for (name, attachment) in &self.seen.attachments {
            if is_closed(&attachment.node)
                && let Some(hold) = self.volume_hold(name, attachment)
            {
                holds.entry(attachment.node.clone()).or_default().push(hold);
            }
        }
        holds
    }

    fn volume_hold(&self, name: &Name, attachment: &Attachment) -> Option<Hold> {
        let is_node_lost = self.is_lost(&attachment.node);
        let is_overdue = |since| self.now >= DETACHES_WITHIN.after(since);
        let is_failing =
            attachment.detach_error.is_some() || attachment.detaching_since.is_some_and(is_overdue);
        if !is_failing && !is_node_lost {
            return None;
        }
        let (namespace, claim) = self.claim_of(&attachment.volume)?;
        let mounts_it = |pod: &&SeenPod| {
            let record = self.seen.cluster.pods.get(&pod.key());
            record.is_some_and(|record| record.spec.template.claims.contains(&claim))
        };
        let users: Vec<&SeenPod> = (self.seen.pods.in_namespace(&namespace))
            .filter(mounts_it)
            .collect();
        let waiting = users.iter().find(|pod| pod.is_lacking());
        let is_in_use = users.iter().any(|pod| pod.pod.node == attachment.node);
        if is_in_use || (!is_failing && waiting.is_none()) {
            return None;
        }
        let cause = Cause::Attached {
            volume: attachment.volume.clone(),
            driver: attachment.driver.clone(),
            error: attachment.detach_error.clone(),
            is_node_lost,
        };
        let remedy = match attachment.detaching_since {
            Some(_) if !attachment.finalizers.is_empty() => Remedy::DropAttachment(name.clone()),
            _ => Remedy::MarkOutOfService(attachment.node.clone()),
        };
        let subject = match waiting {
            Some(pod) => WorkloadName::new(Source::Pods.kind(), &namespace, &pod.pod.meta.name),
            None => WorkloadName::new(Source::Claims.kind(), &namespace, &claim),
        };
        Some(Hold {
            subject,
            cause,
            outlook: Outlook::Stays,
            remedies: vec![remedy],
        })
    }

    fn claim_of(&self, volume: &str) -> Option<Key> {
        let inventory = &self.seen.cluster.inventory;
        let (namespace, name) = inventory.names(Source::Claims).find(|(namespace, name)| {
            let claim = inventory.claim(namespace, name);
            claim.is_some_and(|claim| claim.volume == volume)
        })?;
        Some((namespace.clone(), name.clone()))
    }
}
