//! The types of object that a rehearsal reads.

use crate::model::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectType {
    /// One that rules read too.
    Stored(Source),
    Pods,
    Jobs,
    PriorityClasses,
    Leases,
    /// Only those that hold an installed Keelhold's policies.
    PolicyMaps,
}

impl ObjectType {
    pub fn all() -> impl Iterator<Item = Self> {
        // Definitions are large, and say nothing about where a pod can run.
        let sources = Source::ALL.into_iter();
        let sources = sources.filter(|source| *source != Source::Definitions);
        sources.map(Self::Stored).chain([
            Self::PriorityClasses,
            Self::Leases,
            Self::PolicyMaps,
            Self::Jobs,
            Self::Stored(Source::ReplicaSets),
            Self::Pods,
        ])
    }

    /// `None` for a type that is not read, such as another project's of the same kind.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        fn group(api_version: &str) -> &str {
            api_version.split_once('/').map_or("", |(group, _)| group)
        }
        Self::all()
            .find(|known| known.kind() == kind && group(known.names().0) == group(api_version))
    }

    /// Its API version, kind and plural.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Stored(source) => source.names(),
            Self::Pods => ("v1", "Pod", "pods"),
            Self::Jobs => ("batch/v1", "Job", "jobs"),
            Self::PriorityClasses => ("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
            Self::Leases => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::PolicyMaps => ("v1", "ConfigMap", "configmaps"),
        }
    }

    pub fn kind(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    pub fn is_namespaced(self) -> bool {
        match self {
            Self::Stored(source) => source.is_namespaced(),
            _ => self != Self::PriorityClasses,
        }
    }

    /// Without these there is nothing to play.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Pods | Self::Stored(Source::Nodes))
    }

    /// Whether any outcome can be wrong for want of it. `is_guarded` says that Keelhold is installed.
    pub fn decides_outcomes(self, is_guarded: bool) -> bool {
        match self {
            Self::Stored(source) if Source::RBAC.contains(&source) => is_guarded,
            Self::Stored(Source::ApiServices) => is_guarded,
            // These matter only to an apply of a Job, and where the user names no policies.
            Self::Jobs | Self::PolicyMaps => false,
            _ => true,
        }
    }
}
