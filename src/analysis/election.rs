//! Reads a container's leader-election setting from its command line and environment.

mod extra_flags;
mod holder;
mod vocabulary;

pub use vocabulary::{Vocabulary, is_csi_address, is_shutdown_delay};

use crate::model::{
    Container, ElectionProfile, Image, LeaseQuery, Name, Overlap, Profile, Profiles, ProgramRole,
    Workload, any_matches, keys,
};

const COMMON_FLAGS: [&str; 4] = [
    "leader-elect",
    "leader-election",
    "enable-leader-election",
    "enable-leader-elect",
];
const COMMON_ENV_ENDINGS: [&str; 3] =
    ["LEADER_ELECT", "LEADER_ELECTION", "LEADER_ELECTION_ENABLED"];
const SHELLS: [&str; 6] = ["sh", "bash", "ash", "dash", "zsh", "ksh"];
/// A shell is looked for among this many words, since an init or `env` may come before it.
pub const WORDS_BEFORE_SHELL: usize = 4;
pub const SCRIPT_SEPARATORS: [char; 5] = [' ', '\n', '\t', ';', '\\'];

#[derive(Clone, Debug, PartialEq)]
pub enum Election {
    /// No switch is known or seen, or this mode of the program wants none.
    NoSwitch,
    On,
    /// Turned off by this setting.
    Off(String),
    /// It has a switch, which is off by default and not set.
    Unset,
    /// The setting is outside the object.
    Unknown,
}

/// A container, and what is known of the program in it.
#[derive(Clone)]
pub struct Program<'a> {
    pub container: &'a Container,
    pub profile: Option<&'a Profile>,
    pub election: Election,
    doubt: Option<&'static str>,
    /// The flag that the workload's annotation declares for it.
    declared: Option<&'a str>,
    is_script: bool,
    /// The command line's words, and those of any script in it.
    words: Vec<&'a str>,
    workload: &'a Workload,
}

/// Splits `--name=value`. Go programs take one dash or two.
pub fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix('-')?.trim_start_matches('-');
    Some(
        flag.bytes()
            .position(|byte| byte == b'=')
            .map_or((flag, None), |at| (&flag[..at], Some(&flag[at + 1..]))),
    )
}

fn is_same_flag(name: &str, flag: &str) -> bool {
    let dashed = |byte| if byte == b'_' { b'-' } else { byte };
    name.bytes().map(dashed).eq(flag
        .trim_start_matches('-')
        .bytes()
        .take_while(|byte| *byte != b'=')
        .map(dashed))
}

/// `--master`, or `--kubeconfig` in any spelling. A server's `--authentication-kubeconfig` and
/// `--authorization-kubeconfig` are only for checking its own callers.
fn names_other_identity(flag: &str) -> bool {
    // Nearly every flag is ruled out here, before a copy of it is made.
    if !flag.starts_with(['m', 'M']) && !flag.bytes().any(|byte| matches!(byte, b'k' | b'K')) {
        return false;
    }
    let letters = flag.chars().filter(|letter| !"-_.".contains(*letter));
    let flag: Name = letters.map(|letter| letter.to_ascii_lowercase()).collect();
    matches!(flag.as_str(), "master" | "masterurl" | "kubemaster")
        || (flag.contains("kubeconfig") && !flag.starts_with("auth"))
}

pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim_matches(['"', '\'']).to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// The end of a word that shows it to be a shell or a script.
pub fn shell_ending(word: &str) -> Option<&str> {
    if word.ends_with(".sh") {
        return Some(".sh");
    }
    let ending = &word[word.rfind('/').unwrap_or(0)..];
    SHELLS
        .contains(&ending.trim_start_matches('/'))
        .then_some(ending)
}

pub fn is_shell_wrapper(container: &Container) -> bool {
    let mut leading = container
        .words()
        .take_while(|word| *word == "--" || !word.starts_with('-'))
        .take(WORDS_BEFORE_SHELL);
    leading.any(|word| shell_ending(word).is_some())
        || (container.command.is_empty() && container.args.iter().next() == Some("-c"))
}

impl<'a> Program<'a> {
    pub fn new(container: &'a Container, workload: &'a Workload, profiles: &'a Profiles) -> Self {
        let recognition = profiles.recognize(container);
        let mut declared = workload.meta.container_flags(keys::LEADER_ELECTION);
        let is_script = is_shell_wrapper(container);
        let words = container.words();
        let mut program = Self {
            container,
            workload,
            profile: recognition.as_ref().map(|found| found.profile),
            doubt: recognition.and_then(|found| found.doubt),
            declared: declared
                .find(|(name, _)| *name == container.name)
                .map(|(_, flag)| flag),
            is_script,
            words: match is_script {
                true => words
                    .flat_map(|word| word.split(SCRIPT_SEPARATORS))
                    .collect(),
                false => words.collect(),
            },
            election: Election::NoSwitch,
        };
        program.election = program.read_election();
        program
    }

    fn switch(&self) -> Option<&'a ElectionProfile> {
        self.profile?.election.as_ref()
    }

    /// The flag that turns its election on, if it is off by default.
    pub fn flag(&self) -> Option<&'a str> {
        self.declared.or_else(|| {
            self.switch()
                .filter(|switch| !switch.on_by_default)?
                .flag
                .as_deref()
        })
    }

    /// Whether `flag` is harmless here because it only confirms the default.
    pub fn is_on_by_default_with(&self, flag: &str) -> bool {
        self.switch().is_some_and(|switch| {
            switch.on_by_default && !switch.inverted && switch.flag.as_deref() == Some(flag)
        })
    }

    /// How a user would turn its election on.
    pub fn switch_text(&self) -> String {
        let variable = || {
            self.switch()?
                .env
                .as_ref()
                .map(|name| format!("{name}=true"))
        };
        match self.flag() {
            Some(flag) if self.declared.is_some() || self.doubt.is_none() => flag.into(),
            _ => variable().unwrap_or_else(|| "the leader-election flag of its version".into()),
        }
    }

    pub fn role(&self) -> Option<ProgramRole> {
        self.profile.map(|profile| profile.role)
    }

    /// It has an election, which is not on.
    pub fn lacks_election(&self) -> bool {
        matches!(self.election, Election::Unset | Election::Off(_))
    }

    pub fn overlap(&self) -> Overlap {
        self.profile
            .map(|profile| profile.overlap)
            .unwrap_or_default()
    }

    pub fn overlap_reason(&self) -> String {
        let name = &self.container.name;
        match self.profile.map_or("", |profile| &profile.reason) {
            "" => format!("container {name} must run alone"),
            reason => format!("container {name} must run alone ({reason})"),
        }
    }

    pub fn is_ready_only_as_leader(&self) -> bool {
        if self.container.probes_leader_file {
            return true;
        }
        // Where the version is in doubt, so is this.
        self.doubt.is_none()
            && self.container.has_readiness_probe
            && self
                .switch()
                .is_some_and(|switch| switch.ready_only_as_leader)
    }

    fn words(&self) -> impl Iterator<Item = &'a str> {
        self.words.iter().copied()
    }

    fn has_word(&self, patterns: &[crate::model::Glob]) -> bool {
        self.words().any(|word| any_matches(patterns, word))
    }

    fn read_election(&self) -> Election {
        let switch = self.switch();
        if switch.is_some_and(|switch| self.has_word(&switch.not_with_args)) {
            return Election::NoSwitch;
        }
        let unset = match switch {
            _ if self.declared.is_some() => Election::Unset,
            Some(switch) if switch.on_by_default => Election::On,
            Some(switch) if switch.env.is_some() && self.container.has_env_from => {
                Election::Unknown
            }
            Some(_) => Election::Unset,
            None => Election::NoSwitch,
        };
        match self.flag_setting().or_else(|| self.env_setting()) {
            Some((_, Some(true))) => Election::On,
            Some((text, Some(false))) => Election::Off(text),
            Some((_, None)) => Election::Unknown,
            None => unset,
        }
    }

    /// The last flag that switches the election, as written, and whether it turns it on.
    fn flag_setting(&self) -> Option<(String, Option<bool>)> {
        let switch = self.switch();
        let own_flags = switch
            .into_iter()
            .flat_map(|switch| switch.flag.iter().chain(&switch.aliases));
        let settings = self.words().filter_map(|word| {
            let (name, value) = split_flag(word.trim_matches(['"', '\'']))?;
            let is_inverted = match self.declared.filter(|flag| is_same_flag(name, flag)) {
                Some(declared) => declared.ends_with("=false"),
                None if own_flags.clone().any(|flag| is_same_flag(name, flag)) => {
                    switch.is_some_and(|switch| switch.inverted)
                }
                None if COMMON_FLAGS.iter().any(|flag| is_same_flag(name, flag)) => false,
                None => return None,
            };
            let value = value.map_or(Some(true), |value| {
                parse_bool(self.container.expand(value, "")?)
            });
            Some((word, value.map(|value| value != is_inverted)))
        });
        settings.last().map(|(word, is_on)| (word.into(), is_on))
    }

    fn env_setting(&self) -> Option<(String, Option<bool>)> {
        let (name, is_inverted) = match self.switch() {
            Some(switch) => (switch.env.as_deref()?, switch.inverted),
            None => {
                let name = self.container.env_names().find(|name| {
                    COMMON_ENV_ENDINGS
                        .iter()
                        .any(|ending| name.ends_with(ending))
                })?;
                (name, name.contains("DISABLE"))
            }
        };
        let value = self.container.env(name, "")?;
        Some((
            format!("{name}={}", value.unwrap_or_default()),
            value.and_then(parse_bool).map(|value| value != is_inverted),
        ))
    }

    /// Why the command line cannot take a flag, whatever the program is.
    pub fn command_line_obstacle(&self) -> Option<&'static str> {
        if self.is_script {
            Some("a shell starts the program, so an argument would not reach it")
        } else if self.container.words().next().is_none() {
            Some("the container relies on its image's CMD, which an argument would replace")
        } else {
            self.container
                .args
                .contains("--")
                .then_some("an argument after `--` would not be read as a flag")
        }
    }

    /// The flag to inject, or why this container must get none.
    pub fn injectable_flag(&self) -> Result<&'a str, String> {
        if let Some(obstacle) = self.command_line_obstacle() {
            return Err(obstacle.into());
        }
        if let Some(setting) = self.other_identity() {
            return Err(format!(
                "with {setting} it does not act as its service account, so its Lease access cannot be checked"
            ));
        }
        if let Some(flag) = self.declared {
            let is_flag = flag.starts_with('-') && !flag.contains(char::is_whitespace);
            return if is_flag {
                Ok(flag)
            } else {
                Err(format!(
                    "`{flag}` in {} is not a flag",
                    keys::LEADER_ELECTION
                ))
            };
        }
        let Some(switch) = self.switch() else {
            return Err("its switch is not known".into());
        };
        if let Some(why) = self.doubt.or(switch.never_inject.as_deref()) {
            return Err(why.into());
        }
        if let Some(required) = switch
            .requires_args
            .iter()
            .find(|pattern| !self.words().any(|word| pattern.matches(word)))
        {
            return Err(format!("the flag works only together with {required}"));
        }
        if self.is_ready_only_as_leader() {
            return Err("it would be Ready only as leader, which stalls a rollout".into());
        }
        self.flag().ok_or_else(|| "its switch is not a flag".into())
    }

    /// For each time that the command line has a flag: the value after its `=`, and the next word.
    fn uses_of(&self, flag: &str) -> impl Iterator<Item = (Option<&'a str>, Option<&'a str>)> {
        let next_words = self.words().skip(1).map(Some).chain([None]);
        self.words().zip(next_words).filter_map(|(word, next)| {
            let (name, value) = split_flag(word)?;
            is_same_flag(name, flag).then_some((value, next))
        })
    }

    /// The value of `--flag=value` or `--flag value`: `Some(None)` when it is set but not visible.
    fn flag_value(&self, flag: &str) -> Option<Option<&'a str>> {
        let values = self
            .uses_of(flag)
            .filter_map(|(value, next)| value.or(next));
        let namespace = &self.workload.meta.namespace;
        Some(self.container.expand(values.last()?, namespace))
    }

    /// The setting that points it at credentials or a cluster other than its pod's, if it has one.
    pub fn other_identity(&self) -> Option<String> {
        let namespace = &self.workload.meta.namespace;
        let flag = self.words().find_map(|word| {
            let (name, value) = split_flag(word.trim_matches(['"', '\'']))?;
            let is_empty = value.is_some_and(|value| value.trim_matches(['"', '\'']).is_empty());
            (names_other_identity(name) && !is_empty).then(|| format!("--{name}"))
        });
        let is_set = |name: &&str| {
            name.ends_with("KUBECONFIG") && self.container.env(name, namespace) != Some(Some(""))
        };
        flag.or_else(|| self.container.env_names().find(is_set).map(String::from))
    }

    fn lease_profile(&self) -> Option<&'a crate::model::LeaseProfile> {
        self.switch()?.lease.as_ref()
    }

    pub fn names_lease_after_driver(&self) -> bool {
        self.lease_profile()
            .is_some_and(|lease| lease.named_after_driver)
    }

    /// The flag that would give it a Lease of its own.
    pub fn lease_name_flag(&self) -> Option<&'a str> {
        self.lease_profile()?.name_flag.as_deref()
    }

    /// Whether this version may lock a ConfigMap as well as the Lease.
    pub fn also_locks_config_map(&self) -> bool {
        let (Some(lease), Some(version)) = (
            self.lease_profile(),
            Image::parse(&self.container.image).version(),
        ) else {
            return false;
        };
        lease
            .config_map_versions
            .iter()
            .any(|range| range.matches(&version))
    }

    /// The Lease that it would use as its pod's service account, if that is known.
    pub fn lease(&self) -> Option<LeaseQuery> {
        if self.other_identity().is_some() {
            return None;
        }
        let own_namespace = self.workload.meta.namespace.as_str();
        let stated = |flag: &Option<String>, env: &Option<String>| {
            let by_flag = flag.as_ref().and_then(|flag| self.flag_value(flag));
            by_flag
                .or_else(|| self.container.env(env.as_ref()?, own_namespace))
                .filter(|value| *value != Some(""))
        };
        let is_certain = |lease: &crate::model::LeaseProfile| {
            (self.doubt.is_none() || self.declared.is_some())
                && !self.has_word(&lease.unknown_with_args)
                && (lease.unknown_without_args.is_empty()
                    || self.has_word(&lease.unknown_without_args))
        };
        let (namespace, name) = match (
            self.workload.meta.annotations.get(keys::LEASE),
            self.lease_profile(),
        ) {
            (Some(lease), _) => lease
                .split_once('/')
                .map_or((own_namespace, Some(lease)), |(namespace, name)| {
                    (namespace, Some(name))
                }),
            (None, Some(lease)) if is_certain(lease) => {
                let namespace = stated(&lease.namespace_flag, &lease.namespace_env)
                    .unwrap_or(Some(lease.namespace.as_deref().unwrap_or(own_namespace)))?;
                (
                    namespace,
                    stated(&lease.name_flag, &lease.name_env).unwrap_or(lease.name.as_deref()),
                )
            }
            _ => self.declared.map(|_| (own_namespace, None))?,
        };
        let name = name.map(str::trim);
        Some(LeaseQuery::new(self.workload, namespace.trim(), name))
    }
}
