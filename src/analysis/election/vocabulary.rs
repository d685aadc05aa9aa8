//! What Keelhold reads of a container's command line and environment. A snapshot has to keep that much.

use super::{COMMON_FLAGS, is_same_flag, names_other_identity, split_flag};
use crate::model::{Glob, Profile, Profiles};

/// What the profiles of one image look for.
#[derive(Default)]
pub struct Vocabulary<'a> {
    /// Patterns of whole words.
    pub patterns: Vec<&'a Glob>,
    /// Patterns of the program's file name.
    pub programs: Vec<&'a Glob>,
    /// Flags that are on or off, as they would be injected.
    pub switches: Vec<&'a str>,
    /// Flags whose value is a name, a time or a list of features.
    pub settings: Vec<&'a str>,
    /// Variables whose value is a name.
    pub variables: Vec<&'a str>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(image: &str, profiles: &'a Profiles) -> Self {
        let mut vocabulary = Self::default();
        for profile in profiles.for_image(image) {
            vocabulary.add(profile);
        }
        vocabulary
    }

    fn add(&mut self, profile: &'a Profile) {
        self.programs.extend(&profile.programs);
        self.patterns.extend(&profile.with_args);
        self.patterns.extend(&profile.without_args);
        let Some(election) = &profile.election else {
            return;
        };
        self.patterns.extend(&election.requires_args);
        self.patterns.extend(&election.not_with_args);
        let switches = election.flag.iter().chain(&election.aliases);
        self.switches.extend(switches.map(String::as_str));
        for extra in election.extra_flags.iter().chain(&election.release_flag) {
            match split_flag(&extra.flag) {
                Some((_, None | Some("true" | "false"))) => self.switches.push(&extra.flag),
                _ => self.settings.push(&extra.flag),
            }
        }
        let renewals = election.holders.iter().flat_map(|holder| &holder.renewal);
        self.settings
            .extend(renewals.filter_map(|renewal| renewal.flag.as_deref()));
        let Some(lease) = &election.lease else {
            return;
        };
        self.patterns.extend(&lease.unknown_with_args);
        self.patterns.extend(&lease.unknown_without_args);
        self.settings.extend(lease.name_flag.as_deref());
        self.settings.extend(lease.namespace_flag.as_deref());
        self.variables.extend(lease.name_env.as_deref());
        self.variables.extend(lease.namespace_env.as_deref());
    }

    /// Whether it matters that the command line has a flag of this name.
    pub fn reads_flag(&self, name: &str) -> bool {
        let mut switches = self.switches.iter().chain(&COMMON_FLAGS);
        switches.any(|flag| is_same_flag(name, flag))
            || self.reads_value_of_flag(name)
            || names_other_identity(name)
            || is_csi_address(name)
            || is_shutdown_delay(name)
    }

    pub fn reads_value_of_flag(&self, name: &str) -> bool {
        self.settings.iter().any(|flag| is_same_flag(name, flag)) || names_driver(name)
    }

    pub fn reads_value_of_variable(&self, name: &str) -> bool {
        self.variables.contains(&name) || names_driver(name)
    }
}

pub fn is_csi_address(word: &str) -> bool {
    word.trim_start_matches('-').starts_with("csi-address")
}

pub fn is_shutdown_delay(word: &str) -> bool {
    let flag = word.trim_start_matches('-');
    flag.starts_with("shutdown-delay") || flag.starts_with("shutdown-grace-period")
}

/// A flag or a variable such as `--drivername` or `CSI_PLUGIN_NAME`, but not a driver's user name.
fn names_driver(name: &str) -> bool {
    let letters = name.replace(['-', '_'], "").to_ascii_lowercase();
    let owner = letters
        .strip_suffix("namespace")
        .or(letters.strip_suffix("name"));
    owner.is_some_and(|owner| owner.ends_with("driver") || owner.ends_with("plugin"))
}
