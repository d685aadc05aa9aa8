//! What is known of an image: the `ControllerProfile` kind, and how a container is matched to one.

use super::{Container, Duration, Glob, Image, Lease, Name, any_matches};
use itertools::Itertools;
use schemars::JsonSchema;
use semver::VersionReq;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What is known of one program in an image.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    /// Its document's name.
    #[serde(skip)]
    pub name: Name,
    /// Repositories. Each also matches under any other registry or prefix, as in a mirror.
    /// A bare name matches every repository of that name, but is too weak to inject a flag on.
    #[serde(default)]
    pub images: Vec<String>,
    /// For an election library, which any image may hold: the field managers by which its Leases are known.
    /// Of such a profile only `election.holders[].neverFreed` is read, and it needs no `images`.
    #[serde(default)]
    pub lease_writers: Vec<Glob>,
    /// Version ranges such as ">=1.2.0, <2.0.0", of which one must hold. Default: every version.
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing)]
    pub versions: Vec<VersionReq>,
    /// File names of the program. A container whose `command` starts another gets no flag.
    #[serde(default)]
    pub programs: Vec<Glob>,
    /// The profile applies only if each pattern matches a word of the command line.
    #[serde(default)]
    pub with_args: Vec<Glob>,
    /// The profile does not apply if any pattern matches a word of the command line.
    #[serde(default)]
    pub without_args: Vec<Glob>,
    /// How the program elects a leader. Left out when it cannot.
    pub election: Option<ElectionProfile>,
    /// Whether two pods with this program may run at once.
    #[serde(default)]
    pub overlap: Overlap,
    /// Why they may not. Shown in findings.
    #[serde(default)]
    pub reason: String,
    /// What the program is for.
    #[serde(default)]
    pub role: ProgramRole,
    /// It goes on serving for a while after SIGTERM, so it needs no `preStop` delay.
    #[serde(default)]
    pub delays_shutdown: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum ProgramRole {
    #[default]
    Controller,
    /// An ingress or gateway, through which other workloads' traffic passes. It counts as a controller.
    Proxy,
    /// One member of a replicated store. It does not make its workload a controller.
    QuorumMember,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
pub enum Overlap {
    /// Nothing is known for or against.
    #[default]
    Unknown,
    /// Any number of copies may run, without an election.
    Safe,
    /// One replica only, but a surge pod during a rollout is tolerated.
    SurgeOnly,
    /// Never two pods, not even during a rollout.
    Never,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ElectionProfile {
    /// The flag that switches the election, as it is injected.
    pub flag: Option<String>,
    /// Flags that are added wherever the election is on, each only where the user has not set it.
    pub extra_flags: Vec<VersionedFlag>,
    /// A flag that makes the program give up its Lease when it stops. It is advised, never injected.
    pub release_flag: Option<VersionedFlag>,
    /// Other spellings of the switch.
    pub aliases: Vec<String>,
    /// The environment variable that switches the election.
    pub env: Option<String>,
    /// The program elects unless it is told not to.
    pub on_by_default: bool,
    /// The switch turns the election off, not on.
    pub inverted: bool,
    /// Why the flag must not be injected, if it must not.
    pub never_inject: Option<String>,
    /// The flag is injected only if each pattern matches a word of the command line.
    pub requires_args: Vec<Glob>,
    /// With such a word on the command line every copy is meant to work, so no election is wanted.
    pub not_with_args: Vec<Glob>,
    /// The pod passes its readiness probe only while it leads.
    pub ready_only_as_leader: bool,
    /// The Lease that it uses. Left out when it locks something else, or that is not known.
    pub lease: Option<LeaseProfile>,
    /// What it writes as its Lease's holder. The first entry for its version applies, or the first of all if its tag
    /// gives no version. Default: its host name.
    pub holders: Vec<HolderProfile>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HolderProfile {
    /// Version ranges, of which one must hold. Default: every version of the profile.
    #[schemars(with = "Vec<String>", skip_serializing)]
    pub versions: Vec<VersionReq>,
    /// What tells the holder.
    pub form: HolderForm,
    /// How often the leader renews the Lease. The form `startTime` needs it.
    pub renewal: Option<Renewal>,
    /// Why the Lease must be left to expire, if it must. Shown after "since".
    pub never_freed: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum HolderForm {
    /// Its host name, alone or before `_`. That is the pod's name, unless the pod sets `hostNetwork` or `hostname`.
    #[default]
    HostName,
    /// The pod's name, alone or before `_`.
    PodName,
    /// `MILLISECONDS-NUMBER-ANYTHING`, with the time at which the process started.
    StartTime,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Renewal {
    /// The period, unless the flag is set.
    pub every: Duration,
    /// A flag that sets the period.
    pub flag: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct LeaseProfile {
    /// The Lease's name, if it is fixed.
    pub name: Option<String>,
    /// A flag that sets the name.
    pub name_flag: Option<String>,
    /// An environment variable that sets the name.
    pub name_env: Option<String>,
    /// The Lease's namespace. Default: the pod's.
    pub namespace: Option<String>,
    /// A flag that sets the namespace.
    pub namespace_flag: Option<String>,
    /// An environment variable that sets the namespace.
    pub namespace_env: Option<String>,
    /// With such a word on the command line, such as a config file's flag, the Lease may be any.
    pub unknown_with_args: Vec<Glob>,
    /// Without such a word on the command line, the program locks something other than a Lease.
    pub unknown_without_args: Vec<Glob>,
    /// Version ranges that may also lock a ConfigMap of the same name. They get the flag only if they can use both.
    #[schemars(with = "Vec<String>", skip_serializing)]
    pub config_map_versions: Vec<VersionReq>,
    /// The Lease is named after the CSI driver that runs beside the program.
    pub named_after_driver: bool,
}

/// A flag that some versions of a program take.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionedFlag {
    /// One word with no comma, such as `--retry-period=1s`.
    #[serde(deserialize_with = "one_flag")]
    pub flag: String,
    /// Version ranges, of which one must hold. Default: every version of the profile.
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing)]
    pub versions: Vec<VersionReq>,
}

impl VersionedFlag {
    /// The flag, if the container's version is known to take it.
    pub fn taken_by(&self, container: &Container) -> Option<&str> {
        if self.versions.is_empty() {
            return Some(&self.flag);
        }
        let version = Image::parse(&container.image).version()?;
        let is_taken = self.versions.iter().any(|range| range.matches(&version));
        is_taken.then_some(&self.flag)
    }
}

/// The record of injected flags is a list with commas.
fn one_flag<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let flag = String::deserialize(deserializer)?;
    if !flag.starts_with('-') || flag.contains(|c: char| c == ',' || c.is_whitespace()) {
        return Err(serde::de::Error::custom(format!(
            "`{flag}` is not one flag: write --name=value, with no space or comma"
        )));
    }
    Ok(flag)
}

/// A container's profile, and why it may be the wrong one.
pub struct Recognition<'a> {
    pub profile: &'a Profile,
    pub doubt: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct Profiles {
    /// By the last part of their repositories, each with the ending that the repository keeps in a mirror.
    by_image: BTreeMap<String, Vec<(String, Arc<Profile>)>>,
    /// Those that have `lease_writers`.
    libraries: Vec<Arc<Profile>>,
}

impl Profiles {
    /// Among equally specific profiles, the one added last wins.
    pub fn add(&mut self, profile: Profile) {
        let profile = Arc::new(profile);
        if !profile.lease_writers.is_empty() {
            self.libraries.push(profile.clone());
        }
        // Bare names first, so that the profile's own full name wins.
        for listed in profile
            .images
            .iter()
            .sorted_by_key(|name| name.contains('/'))
        {
            let image = Image::parse(listed);
            // A path of one word would match unrelated images, so such a repository is matched with its registry.
            let path = Some(image.path()).filter(|path| path.contains('/'));
            let namesakes = self.by_image.entry(image.name().into()).or_default();
            namesakes.push((path.unwrap_or(listed).into(), profile.clone()));
        }
    }

    /// Every profile that could apply to an image, whatever its version and its command line.
    pub fn for_image(&self, image: &str) -> impl Iterator<Item = &Profile> + use<'_> {
        let namesakes = self.by_image.get(Image::parse(image).name());
        let profiles = namesakes.into_iter().flatten().map(|(_, profile)| profile);
        profiles.dedup_by(|a, b| Arc::ptr_eq(a, b)).map(Arc::as_ref)
    }

    /// Why the Lease must be left to expire, if the library that wrote it gives a reason.
    pub fn never_freed_by_writer(&self, lease: &Lease) -> Option<&str> {
        let has_written = |library: &&Arc<Profile>| {
            let mut writers = lease.writers.iter();
            writers.any(|writer| any_matches(&library.lease_writers, writer))
        };
        let libraries = self.libraries.iter().filter(has_written);
        libraries
            .filter_map(|library| library.election.as_ref())
            .flat_map(|election| &election.holders)
            .find_map(|holder| holder.never_freed.as_deref())
    }

    pub fn recognize(&self, container: &Container) -> Option<Recognition<'_>> {
        let image = Image::parse(&container.image);
        let (namesakes, version) = (self.by_image.get(image.name())?, image.version());
        let candidates = namesakes.iter().filter_map(|(ending, profile)| {
            let mirror = image.repository.strip_suffix(ending)?;
            if !mirror.is_empty() && !mirror.ends_with('/') {
                return None;
            }
            let is_in_range = match &version {
                _ if profile.versions.is_empty() => Some(true),
                Some(version) => Some(profile.versions.iter().any(|range| range.matches(version))),
                None => None,
            };
            if is_in_range == Some(false) || !profile.fits_command_line(container) {
                return None;
            }
            let doubt = if !ending.contains('/') {
                Some("its repository is not one that the profile lists")
            } else if is_in_range.is_none() {
                Some("its tag does not say which version it is")
            } else if !profile.is_started_by(container) {
                Some("its command starts a program that the profile does not list")
            } else {
                None
            };
            Some(Recognition { profile, doubt })
        });
        candidates.max_by_key(|found| (found.profile.with_args.len(), found.doubt.is_none()))
    }
}

impl Profile {
    fn fits_command_line(&self, container: &Container) -> bool {
        let is_matched = |pattern: &Glob| container.words().any(|word| pattern.matches(word));
        self.with_args.iter().all(is_matched) && !self.without_args.iter().any(is_matched)
    }

    fn is_started_by(&self, container: &Container) -> bool {
        let program = container
            .command
            .iter()
            .next()
            .and_then(|path| path.rsplit('/').next());
        self.programs.is_empty()
            || program.is_none_or(|program| any_matches(&self.programs, program))
    }
}
