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

    /// The extra flag of the same name as `flag`, with the value that this version gets.
    pub fn extra_flag_like(&self, flag: &str) -> Option<&'a str> {
        let (name, _) = split_flag(flag)?;
        let mut flags = self.extra_flags().into_iter();
        flags.find(|extra| is_same_flag(name, extra))
    }

    pub fn unset_extra_flags(&self) -> Vec<&'a str> {
        let mut flags = self.extra_flags();
        flags.retain(|flag| self.times_set(flag) == 0);
        flags
    }

    /// How often the command line sets a flag, to any value and in any spelling.
    pub fn times_set(&self, flag: &str) -> usize {
        self.uses_of(flag).count()
    }

    fn release_flag(&self) -> Option<&'a str> {
        let flag = self.certain_switch()?.release_flag.as_ref()?;
        flag.taken_by(self.container)
    }

    /// Whether it runs with the flag that makes it give up its Lease when it stops.
    pub fn gives_up_lease(&self) -> bool {
        let Some((name, wanted)) = self.release_flag().and_then(split_flag) else {
            return false;
        };
        let wanted = wanted.unwrap_or("true");
        self.uses_of(name).any(|(value, next)| match value {
            Some(value) => lists(value, wanted),
            None => wanted == "true" || next.is_some_and(|next| lists(next, wanted)),
        })
    }

    /// A sentence that names the program's own way to give up its Lease, unless that is in use.
    pub fn release_advice(&self) -> Option<String> {
        let flag = self.release_flag().filter(|_| !self.gives_up_lease())?;
        Some(format!(
            "With {flag}, container {} gives up its Lease itself when it stops",
            self.container.name
        ))
    }
}

/// A flag's value may be a list, as feature gates are.
fn lists(value: &str, wanted: &str) -> bool {
    let mut items = value.trim_matches(['"', '\'']).split(',');
    items.any(|item| item.trim() == wanted)
}
