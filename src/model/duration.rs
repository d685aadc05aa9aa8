//! A length of time, written as Kubernetes tools write it: `90s`, `30m`, `1h30m`.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, Serializer};
use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

const UNITS: [(char, i64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
const LONGEST: i64 = 100 * 365 * 86_400;

/// Whole seconds, never negative.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Duration(i64);

impl Duration {
    pub const fn seconds(seconds: i64) -> Self {
        Self(if seconds < 0 {
            0
        } else if seconds > LONGEST {
            LONGEST
        } else {
            seconds
        })
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub fn between(earlier: Timestamp, later: Timestamp) -> Self {
        Self::seconds(later.duration_since(earlier).as_secs())
    }

    pub fn after(self, start: Timestamp) -> Timestamp {
        start
            .checked_add(SignedDuration::from_secs(self.0))
            .unwrap_or(Timestamp::MAX)
    }

    pub fn before(self, end: Timestamp) -> Timestamp {
        end.checked_sub(SignedDuration::from_secs(self.0))
            .unwrap_or(Timestamp::MIN)
    }

    pub fn as_seconds(self) -> i64 {
        self.0
    }

    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.unsigned_abs())
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a duration; write it like 45s, 30m, 1h30m or 7d")]
pub struct InvalidDuration(String);

impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        let invalid = || InvalidDuration(text.into());
        let mut total = 0_i64;
        for part in text.split_inclusive(char::is_alphabetic) {
            let seconds = UNITS.iter().find_map(|(unit, seconds)| {
                Some(i64::from(part.strip_suffix(*unit)?.parse::<u32>().ok()?) * seconds)
            });
            total = total.saturating_add(seconds.ok_or_else(invalid)?);
        }
        if text.is_empty() {
            Err(invalid())
        } else {
            Ok(Self::seconds(total))
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = InvalidDuration;
    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        text.parse()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rest = self.0;
        for (unit, seconds) in UNITS {
            if rest >= seconds || (unit == 's' && self.0 == 0) {
                write!(f, "{}{unit}", rest / seconds)?;
                rest %= seconds;
            }
        }
        Ok(())
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl schemars::JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^([0-9]+[dhms])+$"})
    }
}
