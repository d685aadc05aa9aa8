//! Tells from its path whether a file of a dump holds objects, and which. No other file is opened.

use crate::model::{ConfigKind, Name, ResourceType, Source};
use crate::store::plural_of;

const OTHER_NAMES: &str = include_str!("../../../policies/dump-files.txt");

pub const BUNDLE_RESOURCES: &str = "cluster-resources";
pub const GATHERED_CLUSTER: &str = "cluster-scoped-resources";
pub const GATHERED_NAMESPACES: &str = "namespaces";
/// No other tool names a namespace's file so.
pub const CLUSTER_INFO_SIGN: &str = "replication-controllers";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    SupportBundle,
    MustGather,
    ClusterInfo,
}

/// How much of its type a file holds, in the order in which files are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// All objects, of one namespace if the type has them.
    List,
    /// All of them if it is a list that states its type, and otherwise those that were asked for.
    ListOrChoice,
    Object,
}

pub struct Part {
    pub tool: Tool,
    /// `None` for a custom resource.
    pub plural: Option<&'static str>,
    pub namespace: Name,
    pub extent: Extent,
}

fn sources() -> impl Iterator<Item = Source> {
    Source::rehearsed().chain([Source::Definitions])
}

/// The plural name of a built-in type that is read, from the name of its file or folder.
fn plural_named(name: &str) -> Option<&'static str> {
    let mut other_names = OTHER_NAMES.lines().filter_map(|line| line.split_once(' '));
    let renamed = other_names.find(|(other, _)| *other == name);
    let name = renamed.map_or(name, |(_, plural)| plural);
    let secrets = plural_of(ConfigKind::Secret);
    let mut plurals = sources().map(Source::plural).chain([secrets]);
    plurals.find(|plural| *plural == name)
}

fn source_named(plural: &str) -> Option<Source> {
    sources().find(|source| source.plural() == plural)
}

/// The name of a JSON or YAML file without its extension.
pub fn stem_of(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    (matches!(extension, "json" | "yaml") && !stem.starts_with('.')).then_some(stem)
}

impl Part {
    /// `steps` lead from the top of the dump to the file.
    pub fn at(tool: Tool, steps: &[&str]) -> Option<Self> {
        let (name, folders) = steps.split_last()?;
        let stem = stem_of(name)?;
        let part = |plural, namespace: &str, extent| {
            Some(Self {
                tool,
                plural,
                namespace: namespace.into(),
                extent,
            })
        };
        let list = |name, namespace: &str| {
            let plural = plural_named(name)?;
            let is_namespaced = source_named(plural).is_none_or(Source::is_namespaced);
            part(Some(plural), namespace, Extent::List)
                .filter(|_| is_namespaced != namespace.is_empty())
        };
        let gathered =
            |group, name, namespace, extent| part(gathered_plural(group, name)?, namespace, extent);
        let (namespaces, pods) = (Source::Namespaces.plural(), Source::Pods.plural());
        match (tool, folders) {
            (Tool::ClusterInfo, []) => list(stem, "").filter(|_| stem == Source::Nodes.plural()),
            (Tool::ClusterInfo, [namespace]) => list(stem, namespace),
            (Tool::SupportBundle, [BUNDLE_RESOURCES, below @ ..]) => match below {
                [] if stem == namespaces => part(Some(namespaces), "", Extent::ListOrChoice),
                [] => list(stem, ""),
                ["custom-resources"] if stem.ends_with("-errors") => None,
                ["custom-resources", ..] => part(None, "", Extent::Object),
                [name] => list(name, stem),
                _ => None,
            },
            (Tool::MustGather, [GATHERED_CLUSTER, below @ ..]) => match below {
                [group] => gathered(group, stem, "", Extent::List),
                [group, name] => gathered(group, name, "", Extent::Object),
                _ => None,
            },
            (Tool::MustGather, [GATHERED_NAMESPACES, namespace, below @ ..]) => match below {
                [] if stem == *namespace => part(Some(namespaces), "", Extent::Object),
                ["pods", pod] if stem == *pod => part(Some(pods), namespace, Extent::Object),
                [group] => gathered(group, stem, namespace, Extent::List),
                [group, name] => gathered(group, name, namespace, Extent::Object),
                _ => None,
            },
            _ => None,
        }
    }

    /// Older support bundles hold bare arrays of objects that state no type.
    pub fn item_type(&self) -> Option<ResourceType> {
        let source = source_named(self.plural?).filter(|_| self.tool == Tool::SupportBundle)?;
        let (api_version, kind, _) = source.names();
        Some(ResourceType::new(api_version, kind))
    }
}

/// For a folder of a must-gather: the plural of a built-in type, `Some(None)` for a custom one, `None` if it is not read.
fn gathered_plural(group: &str, name: &str) -> Option<Option<&'static str>> {
    let group = if group == "core" { "" } else { group };
    if group.contains('.') && ResourceType::new(&format!("{group}/v1"), "").is_custom() {
        return Some(None);
    }
    let plural = plural_named(name)?;
    let api_version = source_named(plural).map_or("v1", |source| source.names().0);
    (ResourceType::new(api_version, "").group() == group).then_some(Some(plural))
}
