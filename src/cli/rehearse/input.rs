//! The manifests that `rehearse apply` plays.

use crate::cli::output;
use crate::manifests::objects::objects_in;
use crate::manifests::{Manifests, ReadOptions};
use crate::policy::PolicySet;
use crate::report::Results;
use crate::simulation::Manifest;
use crate::store::ObjectType;
use crate::yaml::{self, Node};
use anyhow::ensure;
use std::sync::Arc;

/// Those of the types that a rehearsal knows. `check`'s reader renders them and finds their faults.
pub fn read(
    options: &ReadOptions,
    namespace: &str,
    policies: Arc<PolicySet>,
) -> anyhow::Result<Vec<Manifest>> {
    let input = Manifests::read(options, policies);
    let results = Results {
        problems: input.problems,
        notes: input.notes,
        ..Results::default()
    };
    output::print_problems(&results);
    ensure!(
        results.problems.is_empty(),
        "nothing was rehearsed, since the manifests have faults"
    );
    let mut manifests = Vec::new();
    for file in &input.files {
        for range in yaml::split_documents(&file.text) {
            let Ok(Some(document)) = yaml::parse_document(&file.text, range) else {
                continue;
            };
            for object in objects_in(&document.root) {
                let object_type =
                    ObjectType::of(object.api_version.unwrap_or_default(), object.kind);
                manifests
                    .extend(object_type.and_then(|known| manifest(known, object.node, namespace)));
            }
        }
    }
    Ok(manifests)
}

fn manifest(object_type: ObjectType, node: &Node, default_namespace: &str) -> Option<Manifest> {
    let mut json = node.to_value();
    // Helm makes a hook anew each time, apart from the release's own objects.
    if json["metadata"]["annotations"]["helm.sh/hook"].is_string()
        && object_type == ObjectType::Jobs
    {
        return None;
    }
    let name = node.text_at("metadata.name")?;
    let namespace = match node.text_at("metadata.namespace") {
        _ if !object_type.is_namespaced() => "",
        None | Some("") => default_namespace,
        Some(stated) => stated,
    };
    json["metadata"]["namespace"] = namespace.into();
    Some(Manifest {
        object_type,
        namespace: namespace.into(),
        name: name.into(),
        json,
    })
}
