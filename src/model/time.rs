//! A time that an object may lack.

use jiff::Timestamp;
use serde::Deserialize;
use std::num::NonZeroI64;

/// An `Option<Timestamp>` in a third of the room, since each cached object has several.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Option<Timestamp>")]
pub struct OptionalTime {
    /// Since 1970. No object is that old, so zero is free to mean none.
    microseconds: Option<NonZeroI64>,
}

impl OptionalTime {
    pub fn get(self) -> Option<Timestamp> {
        Timestamp::from_microsecond(self.microseconds?.get()).ok()
    }
}

impl From<Option<Timestamp>> for OptionalTime {
    fn from(time: Option<Timestamp>) -> Self {
        Self {
            microseconds: time.and_then(|time| NonZeroI64::new(time.as_microsecond())),
        }
    }
}
