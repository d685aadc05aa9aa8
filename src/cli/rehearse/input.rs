//! The manifests that `rehearse apply` plays.

use crate::cli::check::with_progress;
use crate::cli::output;
use crate::manifests::objects::{RawObject, objects_in};
use crate::manifests::{Manifests, ReadOptions, Secrets};
use crate::model::Source;
use crate::policy::PolicySet;
use crate::simulation::{Manifest, OtherManifest};
use crate::store::Answers;
use crate::yaml::{self, Node};
use anyhow::ensure;
use serde_json::Value;
use std::sync::Arc;

pub struct Input {
    /// Those of the types that a simulation reads.
    pub manifests: Vec<Manifest>,
    pub others: Vec<OtherManifest>,
    /// What was rendered into them from Secrets.
    pub secrets: Secrets,
}

/// `check`'s reader renders them and finds their faults.
pub fn read(
    options: &ReadOptions,
    namespace: &str,
    policies: Arc<PolicySet>,
) -> anyhow::Result<Input> {
    let input = Manifests::read(&with_progress(options.clone()), policies);
    let results = input.empty_results();
    output::print_problems(&results);
    ensure!(
        results.problems.is_empty(),
        "nothing was rehearsed, since the manifests have faults"
    );
    ensure!(
        input.releases.are_certain(),
        "nothing was rehearsed, since it is not known what a release deploys (see --exclude)"
    );
    let (mut manifests, mut others) = (Vec::new(), Vec::new());
    for file in &input.files {
        for (_, root) in yaml::readable_documents(&file.text) {
            for object in objects_in(&root) {
                let stated = object.node.text_at("metadata.namespace");
                let namespace = stated.filter(|name| !name.is_empty()).unwrap_or(namespace);
                match Source::of_rehearsed(object.api_version.unwrap_or_default(), object.kind) {
                    Some(known) if !is_hooks_job(known, object.node) => {
                        manifests.extend(manifest(known, object.node, namespace))
                    }
                    _ => others.extend(other_manifest(&object, namespace)),
                }
            }
        }
    }
    Ok(Input {
        manifests,
        others,
        secrets: input.releases.secrets,
    })
}

/// Helm makes it anew each time, so it changes no stored Job. It may well make a Secret, though.
fn is_hooks_job(object_type: Source, node: &Node) -> bool {
    object_type == Source::Jobs && is_helm_hook(&node.to_value())
}

/// Helm deletes a hook before it creates the next, or runs it only as a test.
pub(super) fn is_helm_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/hook"].is_string()
}

fn manifest(object_type: Source, node: &Node, namespace: &str) -> Option<Manifest> {
    let mut json = node.to_value();
    let name = node.text_at("metadata.name")?;
    let namespace = match object_type.is_namespaced() {
        true => namespace,
        false => "",
    };
    json["metadata"]["namespace"] = namespace.into();
    Some(Manifest {
        object_type,
        namespace: namespace.into(),
        name: name.into(),
        json,
        answers: Answers::default(),
    })
}

fn other_manifest(object: &RawObject, namespace: &str) -> Option<OtherManifest> {
    Some(OtherManifest {
        api_version: object.api_version?.into(),
        kind: object.kind.into(),
        namespace: namespace.into(),
        name: object.node.text_at("metadata.name")?.into(),
        json: object.node.to_value(),
        answers: Answers::default(),
    })
}
