//! What a program writes into its Lease as the holder.

use super::{Election, Program};
use crate::model::{HolderForm, HolderProfile, Image};
use jiff::SignedDuration;

impl<'a> Program<'a> {
    fn holder_profile(&self) -> Option<&'a HolderProfile> {
        let version = Image::parse(&self.container.image).version();
        let mut holders = self.switch()?.holders.iter();
        holders.find(|holder| {
            version.as_ref().is_none_or(|version| {
                holder.versions.is_empty()
                    || holder.versions.iter().any(|range| range.matches(version))
            })
        })
    }

    pub fn holder_form(&self) -> HolderForm {
        self.holder_profile()
            .map(|holder| holder.form)
            .unwrap_or_default()
    }

    /// Why its Lease must be left to expire, if its profile says so.
    pub fn never_freed(&self) -> Option<&'a str> {
        self.holder_profile()?.never_freed.as_deref()
    }

    /// Its election is on, or is set out of sight.
    pub fn may_elect(&self) -> bool {
        matches!(self.election, Election::On | Election::Unknown)
    }

    /// How often it renews its Lease while it leads, if that is known.
    pub fn renewal_period(&self) -> Option<SignedDuration> {
        let renewal = self.holder_profile()?.renewal.as_ref()?;
        match renewal.flag.as_ref().and_then(|flag| self.flag_value(flag)) {
            Some(value) => value?.parse().ok(),
            None => Some(SignedDuration::from_secs(renewal.every.as_seconds())),
        }
    }
}
