//! The decision on an edit of the policy ConfigMap.

use super::{Context, Decision, Mode};
use crate::model::{CustomObject, keys};
use crate::policy::{PolicyFile, PolicySet};
use semver::Version;

pub(super) fn judge(
    context: Context,
    config_map: &CustomObject,
    old: Option<&CustomObject>,
) -> Decision {
    let mut decision = Decision {
        mode: context.options.mode,
        ..Decision::default()
    };
    let meta = &config_map.meta;
    if meta.labels.get(keys::SELF_TEST).is_some() {
        decision.is_self_test = true;
        decision.refusal = Some(format!(
            "[{}] the API server reached Keelhold",
            keys::SELF_TEST
        ));
        return decision;
    }
    let is_policies =
        meta.labels.get(keys::POLICIES).is_some() || meta.name.ends_with("keelhold-policies");
    let files = PolicyFile::of_config_map(&config_map.json);
    if !is_policies
        || meta.is_terminating()
        || old.is_some_and(|old| PolicyFile::of_config_map(&old.json) == files)
    {
        return decision;
    }
    let Err(errors) = PolicySet::load(&files, &context.options.packs) else {
        return decision;
    };
    if is_for_another_keelhold(context, config_map) {
        decision.notices.push(format!(
            "the running Keelhold cannot load these policies, and leaves them to the one being installed: {}",
            errors.0[0]
        ));
    } else if decision.mode == Mode::Enforce {
        decision.refusal = Some(format!(
            "the policies cannot be loaded, so the edit is refused:\n{errors}"
        ));
    } else {
        decision.notices.push(format!(
            "the policies cannot be loaded, so the last good ones stay in force: {}",
            errors.0[0]
        ));
    }
    decision
}

/// An upgrade writes the new version's policies while the old version still answers.
fn is_for_another_keelhold(context: Context, config_map: &CustomObject) -> bool {
    let version = |text: &str| Version::parse(text.trim_start_matches('v')).ok();
    let is_newer = config_map
        .meta
        .labels
        .get("app.kubernetes.io/version")
        .and_then(version)
        > version(env!("CARGO_PKG_VERSION"));
    let images = config_map
        .meta
        .annotations
        .get(keys::IMAGE)
        .zip(context.options.image.as_deref());
    is_newer || images.is_some_and(|(wanted, running)| wanted != running)
}
