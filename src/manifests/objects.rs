//! Finds the Kubernetes objects in a document: the document itself, or the items of a list or an array.

use crate::yaml::Node;

/// Something with a `kind`, of any type.
pub struct RawObject<'a> {
    pub node: &'a Node,
    /// Its path within the document, such as `.items[3]`; empty for the document itself.
    pub path: String,
    pub api_version: Option<&'a str>,
    pub kind: &'a str,
}

/// The type that a list such as `DeploymentList` gives to items that state none.
#[derive(Clone, Copy, Default)]
struct ImpliedType<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
}

pub fn objects_in(document: &Node) -> Vec<RawObject<'_>> {
    let mut found = Vec::new();
    collect(document, String::new(), ImpliedType::default(), &mut found);
    found
}

fn collect<'a>(
    node: &'a Node,
    path: String,
    implied: ImpliedType<'a>,
    found: &mut Vec<RawObject<'a>>,
) {
    for (index, item) in node.items().iter().enumerate() {
        let path = format!("{path}[{index}]");
        collect(item, path, ImpliedType::default(), found);
    }
    let api_version = node.text_at("apiVersion").or(implied.api_version);
    let Some(kind) = node.text_at("kind").or(implied.kind) else {
        return;
    };
    let (Some(item_kind), Some(items)) = (kind.strip_suffix("List"), node.at("items")) else {
        found.push(RawObject {
            node,
            path,
            api_version,
            kind,
        });
        return;
    };
    let implied = if item_kind.is_empty() {
        ImpliedType::default()
    } else {
        ImpliedType {
            api_version,
            kind: Some(item_kind),
        }
    };
    for (index, item) in items.items().iter().enumerate() {
        collect(item, format!("{path}.items[{index}]"), implied, found);
    }
}
