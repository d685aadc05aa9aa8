//! What a gate stores for one group: who has a place, and since when it has been holding.
//!
//! A place is never given back. Whether it still counts is worked out from the member each time,
//! so no crash or failed request can leave the state wrong.

use super::{GATE_STATE, is_healthy, member_key};
use crate::model::{CustomObject, Duration, Fact, Kind, Name, View, Workload, WorkloadKey};
use crate::policy::Gate;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The API server gives up on a write after 34 s, so by then an admitted request is stored or never will be.
const LONGEST_REQUEST: Duration = Duration::seconds(35);
/// A repeated request renews its place only once this much of that time has gone.
const RENEW_AFTER: Duration = Duration::seconds(5);

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct State {
    /// By `Kind/name`.
    pub places: BTreeMap<String, Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hold {
    since: Timestamp,
    last_asked: Timestamp,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Place {
    uid: Name,
    /// The member's generation before the request. A higher one shows that the request was stored.
    from_generation: i64,
    taken: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<Name>,
}

pub(super) enum Standing<'a> {
    InFlight,
    Returned(&'a Workload),
    /// It expired, its request failed, or the member is gone.
    Void,
}

impl Place {
    pub fn new(member: &Workload, domain: Option<Name>, now: Timestamp) -> Self {
        Self { uid: member.meta.uid.clone(), from_generation: member.meta.generation, taken: now, domain }
    }

    pub fn expiry(&self, gate: &Gate) -> Timestamp {
        gate.place_expires_after().after(self.taken)
    }

    fn may_yet_be_stored(&self, now: Timestamp) -> bool {
        now < LONGEST_REQUEST.after(RENEW_AFTER.after(self.taken))
    }

    pub fn standing<'a>(&self, key: &str, namespace: &Name, gate: &Gate, view: &View<'a>) -> Standing<'a> {
        let member = key.split_once('/').and_then(|(kind, name)| {
            Some(WorkloadKey { namespace: namespace.clone(), kind: Kind::from_name(kind)?, name: name.into() })
        });
        let Some(member) = member.filter(|_| view.now < self.expiry(gate)) else { return Standing::Void };
        match view.fresh_workload(member) {
            Fact::Unknown => Standing::InFlight,
            Fact::Known(member) if member.meta.uid == self.uid && !member.meta.is_terminating() => {
                match member.meta.generation > self.from_generation {
                    true if member.has_settled(None) && is_healthy(member) => Standing::Returned(member),
                    false if !self.may_yet_be_stored(view.now) => Standing::Void,
                    _ => Standing::InFlight,
                }
            }
            _ => Standing::Void,
        }
    }
}

impl State {
    pub fn of_lease(lease: &CustomObject) -> Self {
        lease.meta.annotations.get(GATE_STATE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether the member has a place for a request that is not stored yet, as when a request is repeated.
    pub fn is_pending(&self, member: &Workload, gate: &Gate, now: Timestamp) -> bool {
        self.places.get(&member_key(member)).is_some_and(|place| {
            place.uid == member.meta.uid
                && place.from_generation == member.meta.generation
                && place.may_yet_be_stored(now)
                && now < place.expiry(gate)
        })
    }

    pub fn take_place(&mut self, place: Place, member: &Workload, gate: &Gate) {
        let key = member_key(member);
        let is_repeat = self.is_pending(member, gate, place.taken)
            && self.places.get(&key).is_some_and(|held| place.taken < RENEW_AFTER.after(held.taken));
        if !is_repeat {
            self.places.retain(|_, other| place.taken < other.expiry(gate));
            self.places.insert(key, place);
        }
    }

    pub fn end_hold(&mut self) {
        self.hold = None;
    }

    /// Starts or continues the group's hold, and says when it expires.
    pub fn continue_hold(&mut self, gate: &Gate, now: Timestamp) -> Timestamp {
        let expires_after = gate.hold_expires_after();
        // A hold that nobody has run into for long belongs to an earlier attempt, and must not open the gate for this one.
        let current = self.hold.filter(|hold| now < Duration::minutes(60).after(expires_after.after(hold.last_asked)));
        let hold = self.hold.insert(current.unwrap_or(Hold { since: now, last_asked: now }));
        if now >= Duration::minutes(5).after(hold.last_asked) {
            hold.last_asked = now;
        }
        expires_after.after(hold.since)
    }
}
