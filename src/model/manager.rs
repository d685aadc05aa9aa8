//! What manages an object, and so is the place for a change that is to last.

use super::{Meta, Name, keys};
use std::fmt;
use std::sync::LazyLock;

const HELM_RELEASE: &str = "Helm release";
const INSTANCE: &str = "app.kubernetes.io/instance";
/// Scaffolding puts these into [`keys::MANAGED_BY`], and nothing runs behind them.
const ONLY_APPLIERS: [&str; 2] = ["kustomize", "kubectl"];

#[derive(Clone, Debug, PartialEq)]
pub enum Manager {
    Owner {
        kind: Name,
        name: Name,
    },
    /// One of policies/managers.txt. The namespace may be empty.
    Installer {
        title: &'static str,
        namespace: Name,
        name: Name,
    },
    /// Helm rendered it, and nothing shows what installed it. With the name of its release, if it has that.
    Chart(Option<Name>),
    /// A label names this program.
    Program(Name),
}

struct Installer {
    title: &'static str,
    name_key: &'static str,
    namespace_key: Option<&'static str>,
}

static INSTALLERS: LazyLock<Vec<Installer>> = LazyLock::new(|| {
    let lines = include_str!("../../policies/managers.txt").lines();
    let read = |line: &'static str| {
        let mut columns = line.split("; ");
        Some(Installer {
            title: columns.next()?,
            name_key: columns.next()?,
            namespace_key: columns.next(),
        })
    };
    lines
        .filter(|line| !line.starts_with('#'))
        .filter_map(read)
        .collect()
});

impl Installer {
    fn of(&self, meta: &Meta) -> Option<Manager> {
        let mark = |key| meta.labels.get(key).or_else(|| meta.annotations.get(key));
        // Argo CD writes `[NAMESPACE_]NAME[:OBJECT]`. No name of Kubernetes' has either character.
        let name = mark(self.name_key)?.split(':').next()?;
        let namespace = self.namespace_key.and_then(mark).unwrap_or_default();
        let (namespace, name) = name.split_once('_').unwrap_or((namespace, name));
        Some(Manager::Installer {
            title: self.title,
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl Manager {
    /// `None` for an object that is only ever edited by hand, as far as it shows.
    pub fn of(meta: &Meta) -> Option<Self> {
        let owner = meta.manager().map(|owner| Self::Owner {
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        });
        let installer = || INSTALLERS.iter().find_map(|installer| installer.of(meta));
        owner
            .or_else(installer)
            .or_else(|| Self::named_by_label(meta))
    }

    fn named_by_label(meta: &Meta) -> Option<Self> {
        let mut labels = meta.labels.iter();
        match labels.find(|(key, _)| key.ends_with("/managed-by"))? {
            (_, "Helm") => Some(Self::Chart(meta.labels.get(INSTANCE).map(Name::from))),
            (_, program) if ONLY_APPLIERS.contains(&program) => None,
            (_, program) => Some(Self::Program(program.into())),
        }
    }

    /// Whether a label or an annotation tells what manages an object.
    pub fn reads(key: &str) -> bool {
        let is_installers = |one: &Installer| one.name_key == key || one.namespace_key == Some(key);
        [keys::MANAGED_BY, INSTANCE].contains(&key) || INSTALLERS.iter().any(is_installers)
    }

    /// The namespace and the name of a release that `helm upgrade` can change.
    pub fn helm_release(&self) -> Option<(&str, &str)> {
        match self {
            Self::Installer {
                title: HELM_RELEASE,
                namespace,
                name,
            } => Some((namespace, name)),
            _ => None,
        }
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Owner { kind, name } => write!(f, "{kind} {name}"),
            Self::Installer {
                title,
                namespace,
                name,
            } => {
                let separator = if namespace.is_empty() { "" } else { "/" };
                write!(f, "{title} {namespace}{separator}{name}")
            }
            Self::Chart(Some(release)) => write!(f, "the Helm values of {release}"),
            Self::Chart(None) => f.write_str("the values of its Helm chart"),
            Self::Program(program) => write!(f, "the settings of {program}"),
        }
    }
}
