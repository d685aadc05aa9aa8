//! What a gate's Lease holds for one group: the updates that it let pass, and since when it has been holding.
//!
//! Nothing reports that an update is over. Whether it is still in flight is worked out from the member each time,
//! so no crash or failed request can leave the state wrong.

use super::{GATE_STATE, members};
use crate::engine::record::LONGEST_REQUEST;
use crate::kubernetes;
use crate::model::{CustomObject, Duration, Name, Workload, WorkloadKey};
use crate::policy::Gate;
use crate::store::{Fact, View};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A repeated request is recorded again only once this much of that time has gone.
const RENEW_AFTER: Duration = Duration::seconds(5);
/// A hold that no request has met for this long after its expiry belongs to an earlier attempt.
const HOLD_FORGOTTEN_AFTER: Duration = Duration::minutes(60);
/// A client that keeps trying costs a write only this often.
const LAST_ASKED_PRECISION: Duration = Duration::minutes(5);

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GateState {
    /// By `Kind/name`.
    #[serde(rename = "places")]
    pub updates: BTreeMap<String, AdmittedUpdate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<Refusing>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Refusing {
    since: Timestamp,
    last_asked: Timestamp,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmittedUpdate {
    uid: Name,
    /// The member's generation before the request. A higher one shows that the request was stored.
    from_generation: i64,
    #[serde(rename = "taken")]
    admitted: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<Name>,
    /// The pod's UID, if the request was an eviction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evicted_pod: Option<Name>,
}

pub(super) enum Progress<'a> {
    InFlight,
    /// The member is updated and healthy.
    Returned(&'a Workload),
    /// It expired, its request failed, or the member is gone.
    Lapsed,
}

impl AdmittedUpdate {
    pub fn new(member: &Workload, domain: Option<Name>, now: Timestamp) -> Self {
        Self {
            uid: member.meta.uid.clone(),
            from_generation: member.meta.generation,
            admitted: now,
            domain,
            evicted_pod: None,
        }
    }

    pub fn expiry(&self, gate: &Gate) -> Timestamp {
        gate.place_expires_after().after(self.admitted)
    }

    fn may_yet_be_stored(&self, now: Timestamp) -> bool {
        now < LONGEST_REQUEST.after(RENEW_AFTER.after(self.admitted))
    }

    pub fn progress<'a>(
        &self,
        key: &str,
        namespace: &Name,
        gate: &Gate,
        view: &View<'a>,
    ) -> Progress<'a> {
        let Some(key) = WorkloadKey::parse(namespace, key) else {
            return Progress::Lapsed;
        };
        if view.now >= self.expiry(gate) {
            return Progress::Lapsed;
        }
        let member = match view.fresh_workload(key) {
            Fact::Known(member) => member,
            Fact::Absent => return Progress::Lapsed,
            Fact::Unknown => return Progress::InFlight,
        };
        if member.meta.uid != self.uid || member.meta.is_terminating() {
            return Progress::Lapsed;
        }
        if let Some(evicted) = &self.evicted_pod {
            return self.progress_of_eviction(evicted, member, view);
        }
        let is_stored = member.meta.generation > self.from_generation;
        if !is_stored && !self.may_yet_be_stored(view.now) {
            return Progress::Lapsed;
        }
        if is_stored && members::is_at_rest(member) {
            return Progress::Returned(member);
        }
        Progress::InFlight
    }

    /// Goes by the pods, since the member's status still counts an evicted pod for a moment.
    fn progress_of_eviction<'a>(
        &self,
        evicted: &Name,
        member: &'a Workload,
        view: &View<'a>,
    ) -> Progress<'a> {
        let Some(pods) = kubernetes::active_pods(view, member) else {
            return Progress::InFlight;
        };
        if pods.iter().any(|pod| pod.meta.uid == *evicted) {
            return if self.may_yet_be_stored(view.now) {
                Progress::InFlight
            } else {
                Progress::Lapsed
            };
        }
        let ready = pods.iter().filter(|pod| pod.is_ready);
        if ready.count() as i64 >= member.desired() && members::is_at_rest(member) {
            return Progress::Returned(member);
        }
        Progress::InFlight
    }
}

impl GateState {
    pub fn of_lease(lease: &CustomObject) -> Self {
        let text = lease.meta.annotations.get(GATE_STATE);
        text.and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether an update of the member was let pass and is not stored yet, as when a request is repeated.
    pub fn is_pending(
        &self,
        member: &Workload,
        evicted_pod: Option<&Name>,
        gate: &Gate,
        now: Timestamp,
    ) -> bool {
        self.updates
            .get(&members::key(member))
            .is_some_and(|update| {
                update.uid == member.meta.uid
                    && update.from_generation == member.meta.generation
                    && update.evicted_pod.as_ref() == evicted_pod
                    && update.may_yet_be_stored(now)
                    && now < update.expiry(gate)
            })
    }

    pub fn record(&mut self, update: AdmittedUpdate, member: &Workload, gate: &Gate) {
        let key = members::key(member);
        let now = update.admitted;
        let earlier = self.updates.get(&key);
        let is_recent = earlier.is_some_and(|earlier| now < RENEW_AFTER.after(earlier.admitted));
        if is_recent && self.is_pending(member, update.evicted_pod.as_ref(), gate, now) {
            return;
        }
        self.updates.retain(|_, other| now < other.expiry(gate));
        self.updates.insert(key, update);
    }

    pub fn end_hold(&mut self) {
        self.hold = None;
    }

    /// Starts or continues the group's hold, and says when it expires.
    pub fn continue_hold(&mut self, gate: &Gate, now: Timestamp) -> Timestamp {
        let expires_after = gate.hold_expires_after();
        // An earlier attempt's hold must not open the gate for this one.
        self.hold.take_if(|hold| {
            now >= HOLD_FORGOTTEN_AFTER.after(expires_after.after(hold.last_asked))
        });
        let hold = self.hold.get_or_insert(Refusing {
            since: now,
            last_asked: now,
        });
        if now >= LAST_ASKED_PRECISION.after(hold.last_asked) {
            hold.last_asked = now;
        }
        expires_after.after(hold.since)
    }
}
