//! Policy files: their schema, how they are loaded, and which of them apply to an object.
//!
//! A file holds documents of seven kinds: `Policy` (`spec`, `rule_config`), `ControllerProfile` (in `model`),
//! `ManagedResource` (`resource`, `description`), `Gate` (`gate`), `Probe` and `Follow` (`probe`), and `Upgrader`. `loader`
//! reads the files that are `shipped` and then the user's, and the result is a [`PolicySet`], which never changes once it is loaded.

mod description;
mod distribution;
mod document;
mod drainer;
mod fault;
mod file;
mod gate;
mod loader;
mod matching;
mod needs;
mod owners;
mod probe;
mod resource;
mod rule_config;
mod schema;
mod shipped;
mod spec;
mod stand_in;
pub mod upgrader;
mod webhook;

pub use description::{DrainRule, Operator, Reaction, Related, Remade};
pub use distribution::Distribution;
pub use fault::nearest;
pub use file::{LoadError, LoadErrors, PolicyFile};
pub use gate::{Condition, Gate, OnUnknown};
pub use matching::PolicyTarget;
pub use owners::{Belonging, Description, Keeper, Owners};
pub use probe::{Follow, Probe};
pub use resource::ManagedResource;
pub use rule_config::{Action, RuleConfig};
pub use schema::json_schema;
pub use shipped::{REPLACE_FIRST, pack_names};
pub use spec::{Exemption, Policy};
pub use upgrader::Upgrader;

use crate::model::{Meta, Name, Profiles, ResourceType, any_matches, stable_hash};
use document::{Document, Spec};
use std::collections::{BTreeMap, BTreeSet};

/// Kubernetes' own controllers, with and without `--use-service-account-credentials`.
const SYSTEM_USERS: [&str; 3] = [
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:kube-controller-manager",
];
const AUTOSCALER_USERS: [&str; 2] = [
    "system:serviceaccount:kube-system:horizontal-pod-autoscaler",
    "system:kube-controller-manager",
];

/// Everything that a set of policy files says, on top of what is built in.
#[derive(Debug, Default)]
pub struct PolicySet {
    pub policies: BTreeMap<Name, Policy>,
    /// Those of them that the user wrote.
    own_policy_names: Vec<Name>,
    pub profiles: Profiles,
    /// Those that the webhook guards.
    pub resources: Vec<ManagedResource>,
    /// Those of them that a pack of `policies/owners` guards.
    types_of_packs: BTreeSet<ResourceType>,
    pub owners: Owners,
    pub gates: BTreeMap<Name, Gate>,
    pub probes: BTreeMap<Name, Probe>,
    pub follows: BTreeMap<Name, Follow>,
    pub upgraders: BTreeMap<Name, Upgrader>,
    /// The `known-singletons` pack, whether or not it is on, so that a denial can mention it.
    pub known_singletons: Option<Policy>,
    /// Tells one set from another, across replicas.
    pub hash: String,
}

impl PolicySet {
    /// Loads all of the files or none, and reports every fault.
    pub fn load(files: &[PolicyFile], packs: &[String]) -> Result<Self, LoadErrors> {
        let layers = [shipped::built_in(), shipped::packs(packs)?, files.to_vec()];
        let guarded = [shipped::guarded_by(packs)];
        let parts: Vec<&str> = layers[1..]
            .iter()
            .chain(&guarded)
            .flatten()
            .flat_map(|file| [file.name.as_str(), &file.text])
            .collect();
        let mut set = Self {
            hash: format!("{:016x}", stable_hash(&parts)),
            ..Self::default()
        };
        for Document {
            name, spec, layer, ..
        } in loader::load(&layers)?
        {
            match spec {
                Spec::Policy(policy) => {
                    if layer == layers.len() - 1 {
                        set.own_policy_names.push(name.clone());
                    }
                    set.policies.insert(name, *policy);
                }
                Spec::ControllerProfile(mut profile) => {
                    profile.name = name;
                    set.profiles.add(*profile);
                }
                Spec::ManagedResource(resource) => {
                    set.resources
                        .extend(resource.guarded.then(|| (*resource).clone()));
                    set.owners.add(*resource);
                }
                Spec::Gate(gate) => {
                    set.gates.insert(name, *gate);
                }
                Spec::Probe(probe) => {
                    set.probes.insert(name, *probe);
                }
                Spec::Follow(follow) => {
                    set.follows.insert(name, follow);
                }
                Spec::Upgrader(mut upgrader) => {
                    upgrader.name = name.clone();
                    set.upgraders.insert(name, *upgrader);
                }
            }
        }
        for document in loader::load(&guarded)? {
            if let Spec::ManagedResource(resource) = document.spec {
                set.guard_for_pack(*resource);
            }
        }
        let suggested = [shipped::packs(&["known-singletons".into()])?];
        for document in loader::load(&suggested)? {
            if let Spec::Policy(policy) = document.spec {
                set.known_singletons = Some(*policy);
            }
        }
        Ok(set)
    }

    /// A guard that the user wrote for the kind goes first.
    fn guard_for_pack(&mut self, managed: ManagedResource) {
        let mut guarded = self.resources.iter();
        if managed.rolling_out.is_some()
            && !guarded.any(|other| other.resource.is_kind_of(&managed.resource))
        {
            self.types_of_packs.insert(managed.resource.clone());
            self.resources.push(managed);
        }
    }

    /// Whether a pack of `policies/owners` guards the type. It does so at any version that the cluster may serve.
    pub fn is_guarded_by_pack(&self, resource: &ResourceType) -> bool {
        self.types_of_packs.contains(resource)
    }

    pub fn all_packs() -> Vec<String> {
        pack_names().into_iter().map(String::from).collect()
    }

    /// The policies that the user wrote.
    pub fn own_policies(&self) -> impl Iterator<Item = (&Name, &Policy)> {
        let names = self.own_policy_names.iter();
        names.filter_map(|name| self.policies.get_key_value(name))
    }

    fn users(&self) -> impl Iterator<Item = &spec::Users> {
        self.policies.values().map(|policy| &policy.users)
    }

    pub fn is_system_user(&self, user: &str) -> bool {
        SYSTEM_USERS.contains(&user) || self.users().any(|users| any_matches(&users.system, user))
    }

    pub fn is_autoscaler(&self, user: &str) -> bool {
        let is_listed = |users: &spec::Users| any_matches(&users.autoscalers, user);
        AUTOSCALER_USERS.contains(&user) || self.users().any(is_listed)
    }

    /// Whether this user would leave the object behind, untracked, if its delete were refused.
    pub fn is_pruner(&self, user: &str, object: &Meta) -> bool {
        let mut pruners = self.users().flat_map(|users| &users.pruners);
        pruners.any(|pruner| {
            let selector = pruner.selector.as_ref();
            any_matches(&pruner.names, user)
                && selector.is_none_or(|selector| selector.matches(&object.labels))
        })
    }

    pub fn managed_resource(&self, resource: &ResourceType) -> Option<&ManagedResource> {
        self.resources.iter().find(|managed| {
            let named = &managed.resource;
            named == resource || (named.is_kind_of(resource) && self.is_guarded_by_pack(named))
        })
    }

    /// The types that are guarded or described. A kind that is both has the version at which it is guarded.
    pub fn judged_types(&self) -> impl Iterator<Item = &ResourceType> {
        let guarded = || self.resources.iter().map(|managed| &managed.resource);
        let described = self.owners.iter().map(|one| &one.managed.resource);
        guarded().chain(described.filter(move |one| !guarded().any(|other| other.is_kind_of(one))))
    }

    /// The types whose objects have to be watched.
    pub fn watched_types(&self) -> BTreeSet<ResourceType> {
        let probed = self
            .probes
            .values()
            .filter_map(|probe| probe.for_each.as_ref());
        self.resources
            .iter()
            .map(|managed| &managed.resource)
            .chain(probed)
            .cloned()
            .collect()
    }
}

/// Reads one file without the built-in ones, which would take most of a fuzzer's time.
#[cfg(not(without_internals))]
pub fn load_alone(file: PolicyFile) -> bool {
    loader::load(&[vec![file]]).is_ok()
}
