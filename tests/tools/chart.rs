//! What a pack adds to Keelhold's own chart.

use crate::process::run;
use crate::which;
use keelhold::internals::yaml;
use serde_json::{Value, json};
use std::process::Command;

/// The permissions of all roles, and all webhook entries.
fn rules_and_entries(helm: &str, values: &str) -> Vec<Value> {
    let mut template = Command::new(which(helm));
    template.args(["template", "keelhold", "charts/keelhold", "--set", values]);
    let text = run(&mut template, b"").exits_with(0).stdout;
    let mut parts = Vec::new();
    for range in yaml::split_documents(&text) {
        let document = yaml::parse_document(&text, range).unwrap();
        let object = document.map_or(Value::Null, |document| document.root.to_value());
        for field in ["rules", "webhooks"] {
            parts.extend(object[field].as_array().into_iter().flatten().cloned());
        }
    }
    parts
}

#[test]
fn a_pack_adds_only_reading_and_an_entry_for_deletes_that_fails_open() {
    for helm in ["helm3", "helm"] {
        let without = rules_and_entries(helm, "failurePolicy=Fail");
        let mut added = rules_and_entries(helm, "failurePolicy=Fail,packs={cloudnative-pg}");
        added.retain(|part| !without.contains(part));
        let [permission, entry] = &added[..] else {
            panic!("{added:#?}");
        };
        let (groups, resources) = (["postgresql.cnpg.io"], ["clusters"]);
        assert_eq!(
            *permission,
            json!({"apiGroups": groups, "resources": resources, "verbs": ["list", "watch"]})
        );
        assert_eq!(entry["failurePolicy"], "Ignore");
        assert_eq!(
            entry["rules"],
            json!([{"apiGroups": groups, "apiVersions": ["*"], "resources": resources, "operations": ["DELETE"]}])
        );
    }
}
