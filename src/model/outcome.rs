//! How a workload fares in a rehearsal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// From the best to the worst.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// It always has a Ready pod, and holds nothing up.
    #[default]
    Safe,
    /// It is without a Ready pod or a leader for a while, and comes back by itself.
    Gap,
    /// Something that decides it could not be read, or is not modelled.
    Unknown,
    /// It keeps a Ready pod, but the drain or rollout never finishes on its account.
    Stuck,
    /// It is left with no Ready pod until someone acts.
    Down,
    /// The API server or Keelhold would refuse the change.
    Refused,
}

impl Outcome {
    pub const WORST_FIRST: [Self; 6] = [
        Self::Refused,
        Self::Down,
        Self::Stuck,
        Self::Unknown,
        Self::Gap,
        Self::Safe,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}
