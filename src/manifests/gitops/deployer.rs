//! The objects that have Flux or Argo CD deploy others.

use super::object::Object;
use super::repository::Repository;
use crate::report::Location;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
pub enum DeployerKind {
    HelmRelease,
    Kustomization,
    Application,
    ApplicationSet,
}

impl DeployerKind {
    pub const ALL: [Self; 4] = [
        Self::HelmRelease,
        Self::Kustomization,
        Self::Application,
        Self::ApplicationSet,
    ];

    pub fn of(object: &Object) -> Option<Self> {
        match (object.group(), object.kind()) {
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Self::HelmRelease),
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Self::Kustomization),
            ("argoproj.io", "Application") => Some(Self::Application),
            ("argoproj.io", "ApplicationSet") => Some(Self::ApplicationSet),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_release(self) -> bool {
        matches!(self, Self::HelmRelease | Self::Application)
    }
}

pub struct Deployer {
    pub kind: DeployerKind,
    pub object: Arc<Object>,
    /// Where it is written, or else the nearest deployer above it that is.
    pub place: Location,
    pub lineage: Lineage,
    /// The deployer that deploys it.
    pub parent: Option<Arc<Deployer>>,
    /// The cluster that it deploys to, or nothing for the one that Flux or Argo CD runs in.
    pub destination: String,
    pub repository: Arc<Repository>,
}

/// How an object came to be: the first input of its folder, its own input, and each deployer on the way from there.
/// The more of it two objects share, the surer it is that they are in one cluster.
#[derive(Clone)]
pub struct Lineage(Vec<usize>);

impl Lineage {
    pub fn of_input(folder: usize, input: usize) -> Self {
        Self(vec![folder, input])
    }

    pub fn through(&self, deployer: usize) -> Self {
        Self([&self.0[..], &[deployer]].concat())
    }

    pub fn input(&self) -> usize {
        self.0[1]
    }

    pub fn deployers(&self) -> &[usize] {
        &self.0[2..]
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0
            .iter()
            .zip(&other.0)
            .take_while(|(own, other)| own == other)
            .count()
    }

    pub fn continues(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }
}

impl Deployer {
    /// Itself, its parent, and so on.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |deployer| deployer.parent.as_deref())
    }
}

impl fmt::Display for Deployer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, name) = (self.kind.name(), self.object.name());
        match self.object.namespace() {
            Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
            None => write!(f, "{kind} {name}"),
        }
    }
}
