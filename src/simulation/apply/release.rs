//! Notices a chart that was rendered for another release than the installed one, and would pass for a first install.

use crate::model::{Image, Workload};
use crate::simulation::WorkloadName;
use crate::store::Inventory;

/// What `helm template` calls a release that it is given no name for.
const UNNAMED: &str = "release-name";

/// Charts follow one of two conventions for each of these labels.
const RELEASE: [&str; 2] = ["app.kubernetes.io/instance", "release"];
const CHART: [&str; 2] = ["helm.sh/chart", "chart"];
const APPLICATION: [&str; 2] = ["app.kubernetes.io/name", "app"];

fn label<'a>(workload: &'a Workload, keys: [&str; 2]) -> Option<&'a str> {
    let places = [&workload.meta.labels, &workload.pod.labels];
    keys.iter()
        .find_map(|key| places.iter().find_map(|labels| labels.get(key)))
}

/// The chart's name, which its label follows with a version.
fn chart_of(workload: &Workload) -> Option<&str> {
    let label = label(workload, CHART)?;
    let starts_version = |(dash, _): &(usize, &str)| {
        let mut numbers = label[dash + 1..].trim_start_matches('v').split('.');
        numbers
            .next()
            .is_some_and(|major| major.parse::<u64>().is_ok())
            && numbers.next().is_some()
    };
    let dash = label.match_indices('-').find(starts_version);
    Some(dash.map_or(label, |(dash, _)| &label[..dash]))
}

fn is_unnamed(workload: &Workload) -> bool {
    let release = label(workload, RELEASE).unwrap_or_default();
    release.eq_ignore_ascii_case(UNNAMED) || workload.meta.name.contains(UNNAMED)
}

/// Whether two workloads can have come from one template.
fn is_same_but_for_release(stated: &Workload, installed: &Workload) -> bool {
    if let (Some(one), Some(other)) = (chart_of(stated), chart_of(installed)) {
        return one == other;
    }
    let application = label(stated, APPLICATION);
    let has_releases = [stated, installed].map(|one| label(one, RELEASE).is_some()) == [true; 2];
    if has_releases && application.is_some() && application == label(installed, APPLICATION) {
        return true;
    }
    let has_same_ending = || {
        let (_, ending) = stated.meta.name.split_once(UNNAMED)?;
        let name = format!("-{}", installed.meta.name);
        Some(!ending.is_empty() && name.ends_with(ending))
    };
    let program = |one: &Workload| {
        let first = one.pod.containers.first()?;
        Some(Image::parse(&first.image).path().to_string())
    };
    is_unnamed(stated) && (has_same_ending() == Some(true) || program(stated) == program(installed))
}

/// Why the workload may be meant as the upgrade of another. `inventory` is the cluster before the apply.
pub fn mistaken(stated: &Workload, inventory: &Inventory) -> Option<String> {
    let (namespace, release) = (&stated.meta.namespace, label(stated, RELEASE));
    let is_unnamed = is_unnamed(stated);
    if release.is_none() && !is_unnamed {
        return None;
    }
    // `rehearse apply` names a release after its chart.
    let is_guessed = is_unnamed || release == chart_of(stated);
    if let Some(namesake) = WorkloadName::of(stated).find_in(inventory) {
        let is_of_another = label(namesake, RELEASE).is_some_and(|other| Some(other) != release);
        return (is_guessed && is_of_another).then(|| explain(stated, namesake));
    }
    let is_installed = |other: &Workload| release.is_some() && label(other, RELEASE) == release;
    if inventory
        .workloads_in(namespace)
        .any(|other| is_installed(other))
    {
        return None;
    }
    // One chart is often installed in many namespaces, so those count only where this one may not have been chosen.
    let mut namespaces = vec![namespace.clone()];
    if is_unnamed || namespace == "default" {
        namespaces.extend(inventory.judged_namespaces());
    }
    let installed = namespaces
        .iter()
        .flat_map(|name| inventory.workloads_in(name));
    let mut installed = installed.filter(|other| other.kind == stated.kind);
    let twin = installed.find(|other| is_same_but_for_release(stated, other))?;
    Some(explain(stated, twin))
}

fn explain(stated: &Workload, installed: &Workload) -> String {
    let rendered = label(stated, RELEASE).unwrap_or(UNNAMED);
    let name = label(installed, RELEASE).unwrap_or("NAME");
    let namespace = &installed.meta.namespace;
    format!(
        "it is rendered for the release {rendered} in {}, and would not replace {}, which looks like the same chart's; \
         to upgrade that, name its release, as in `helm template {name} CHART -n {namespace}` or `--release {name} -n {namespace}`",
        stated.meta.namespace,
        WorkloadName::of(installed),
    )
}
