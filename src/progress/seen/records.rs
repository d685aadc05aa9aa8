//! What an installed Keelhold keeps in Leases: its records of drains, of turns and of gates.

use super::{Feed, Seen};
use crate::model::{CustomObject, Drain, keys};
use std::sync::Arc;

pub enum Record {
    Drain(Box<Drain>),
    Other(Arc<CustomObject>),
}

impl Record {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let lease = CustomObject::parse(json)?;
        Ok(match lease.meta.labels.get(keys::RECORD) {
            Some(Drain::RECORD) => Self::Drain(Box::new(Drain::parse(json)?)),
            _ => Self::Other(Arc::new(lease)),
        })
    }
}

impl Seen {
    /// Anyone can give a Lease the label, so only those in Keelhold's own namespace count.
    pub(in crate::progress) fn drains(&self) -> impl Iterator<Item = &Drain> {
        let records = self.records.iter();
        records.filter_map(|((namespace, _), record)| match record {
            Record::Drain(drain) if *namespace == self.keelhold_namespace => Some(&**drain),
            _ => None,
        })
    }

    pub(super) fn own_lease(&self, name: &str) -> Option<&Arc<CustomObject>> {
        match self
            .records
            .get(&(self.keelhold_namespace.clone(), name.into()))?
        {
            Record::Other(lease) => Some(lease),
            Record::Drain(_) => None,
        }
    }

    pub(in crate::progress) fn may_have_drain_of(&self, node: &str) -> bool {
        let mut drains = self.drains();
        !self.listed.contains(&Feed::Records)
            || drains.any(|drain| drain.node == node && drain.ended.is_none())
    }
}
