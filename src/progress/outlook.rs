//! Whether something ends by itself.

use jiff::Timestamp;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    ClearsAround(Timestamp),
    ClearsBy(Timestamp),
    /// Nothing shows when.
    Clears,
    /// Until someone acts.
    Stays,
}

impl Outlook {
    pub fn clears(self) -> bool {
        self != Self::Stays
    }

    pub fn time(self) -> Option<Timestamp> {
        match self {
            Self::ClearsAround(time) | Self::ClearsBy(time) => Some(time),
            Self::Clears | Self::Stays => None,
        }
    }

    /// A time that has passed says nothing any more.
    pub fn around(expected: Timestamp, now: Timestamp) -> Self {
        match expected > now {
            true => Self::ClearsAround(expected),
            false => Self::Clears,
        }
    }
}
