//! What a profile knows about handing the leadership over quickly.

use super::{Program, is_same_flag, split_flag};
use crate::model::ElectionProfile;

impl<'a> Program<'a> {
    /// The profile's election, unless the profile may be the wrong one.
    fn certain_switch(&self) -> Option<&'a ElectionProfile> {
        if self.doubt.is_some() {
            return None;
        }
        self.switch()
    }

    /// The flags that go in together with the switch in this version, whether or not they are set.
    pub fn extra_flags(&self) -> Vec<&'a str> {
        let switch = self.certain_switch().into_iter();
        let flags = switch.flat_map(|switch| &switch.extra_flags);
        flags
            .filter_map(|flag| flag.taken_by(self.container))
            .collect()
    }

    pub fn unset_extra_flags(&self) -> Vec<&'a str> {
        let mut flags = self.extra_flags();
        flags.retain(|flag| self.times_set(flag) == 0);
        flags
    }

    /// How often the command line sets a flag, to any value and in any spelling.
    pub fn times_set(&self, flag: &str) -> usize {
        let flags = self.words().filter_map(split_flag);
        flags.filter(|(name, _)| is_same_flag(name, flag)).count()
    }

    /// A sentence that names the program's own way to give up its Lease, unless that is in use.
    pub fn release_advice(&self) -> Option<String> {
        let flag = self
            .certain_switch()?
            .release_flag
            .as_ref()?
            .taken_by(self.container)?;
        // The value may be one of a list, as a feature gate is.
        let setting = flag.split_once('=').map_or(flag, |(_, value)| value);
        if self.words().any(|word| word.contains(setting)) {
            return None;
        }
        Some(format!(
            "With {flag}, container {} gives up its Lease itself when it stops",
            self.container.name
        ))
    }
}
