//! Judges each manifest against the others, as if together they were the cluster.
//!
//! The plain files are one cluster, and each chart or overlay is one of its own: the budget of `prod` does not
//! cover the pods of `dev`. Each also sees the files that were named as arguments, and inputs that hold no workload,
//! such as a list of Nodes. For `fix`, the plain files also see their neighbours.

use super::gitops::Clusters;
use super::origin::Origins;
use super::{File, Manifest, Manifests, Summary};
use crate::engine::{self, Context, Finding, Lint};
use crate::model::Object;
use crate::report::{Location, Results, Row};
use crate::store::{Fetched, History, Inventory, Memo, Origin, View};
use jiff::Timestamp;
use std::collections::HashMap;

/// A manifest, with the cluster that it is judged in.
#[derive(Clone, Copy)]
pub struct InCluster<'m, 'c> {
    pub file: &'m File,
    pub manifest: &'m Manifest,
    pub context: Context<'c>,
}

impl InCluster<'_, '_> {
    fn show_to(&self, lint: &mut Lint) {
        let context = self.context;
        match &self.manifest.summary {
            Summary::BuiltIn(_, Object::Workload(workload)) => lint.see_workload(context, workload),
            Summary::BuiltIn(_, Object::Budget(budget)) => lint.see_budget(context, budget),
            Summary::BuiltIn(..) | Summary::OtherPods(..) => {}
            Summary::Custom(resource, object) => lint.see_resource(context, resource, object),
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let context = self.context;
        match &self.manifest.summary {
            Summary::BuiltIn(_, Object::Workload(workload)) => {
                engine::survey_workload(context, workload)
            }
            Summary::BuiltIn(_, Object::Budget(budget)) => engine::survey_budget(context, budget),
            Summary::BuiltIn(..) | Summary::OtherPods(..) => Vec::new(),
            Summary::Custom(resource, object) => engine::survey_resource(context, resource, object),
        }
    }
}

impl Manifests {
    /// The findings and problems of everything that was read.
    pub fn check(&self) -> Results {
        let mut results = self.results_of_reading();
        let mut origins = Origins::new(&self.kustomizations);
        let mut lint = Lint::default();
        self.visit(|one| {
            one.show_to(&mut lint);
            if one.manifest.is_workload() {
                results.workloads += 1;
            }
            for finding in one.findings() {
                let location = Some(origins.locate(one.file, one.manifest, &finding.path));
                results.rows.push(Row { finding, location });
            }
        });
        results.rows = merge_repeats(results.rows);
        let options = &self.options.webhook;
        self.dumps
            .check(&self.policies, options, &mut results, &mut lint);
        results.warnings = lint.unmatched_policies(&self.policies, "in the input");
        results
            .warnings
            .extend(lint.exemption_warnings(&self.policies, Timestamp::now()));
        self.releases.amend(&mut results);
        results
    }

    /// The problems and notes of reading, with no findings, for a command that takes no dump.
    pub fn empty_results(&self) -> Results {
        let mut results = self.results_of_reading();
        self.dumps.decline(&mut results, !self.files.is_empty());
        self.releases.amend(&mut results);
        results
    }

    fn results_of_reading(&self) -> Results {
        Results {
            problems: self.problems.clone(),
            notes: self.notes.clone(),
            ..Results::default()
        }
    }

    /// Hands over each manifest: those of the plain files in their order, then those of each rendering and release.
    pub fn visit<'m>(&'m self, mut take: impl FnMut(InCluster<'m, '_>)) {
        let clusters = Clusters::of(&self.files);
        let inputs = self.files.iter().filter(|file| file.deployed.is_none());
        let (rendered, plain): (Vec<&File>, Vec<&File>) =
            inputs.partition(|file| file.rendering.is_some());
        let mut shared = rendered.clone();
        shared.retain(|file| !file.has_workloads());
        let background: Vec<&File> = self.neighbours.iter().chain(shared.clone()).collect();
        self.visit_cluster(
            &plain,
            &clusters.deployed_by(&plain, &background),
            &mut take,
        );
        let plain_has_workloads = plain.iter().any(|file| file.has_workloads());
        for file in plain {
            if file.is_named || !plain_has_workloads {
                shared.push(file);
            }
        }
        for file in rendered {
            self.visit_cluster(&[file], &clusters.deployed_by(&[file], &shared), &mut take);
        }
        clusters.visit(self, &shared, &mut take);
    }

    /// Files may define an object more than once. Each definition is judged, and its own file takes precedence.
    pub(super) fn visit_cluster<'m>(
        &self,
        files: &[&'m File],
        background: &[&File],
        take: &mut impl FnMut(InCluster<'m, '_>),
    ) {
        let mut inventory = Inventory::new(Origin::Files);
        let mut has_twins = false;
        let all = background
            .iter()
            .chain(files)
            .flat_map(|file| &file.manifests);
        // A stand-in may borrow the template of a workload that comes after it.
        let (stand_ins, others): (Vec<_>, Vec<_>) = all.partition(|one| one.is_stand_in);
        for manifest in others.into_iter().chain(stand_ins) {
            has_twins |= self.put(&mut inventory, manifest);
        }
        let history = History::loaded();
        let present = Fetched::nothing(Timestamp::now());
        let mut memo = Memo::default();
        for file in files {
            if has_twins {
                for manifest in &file.manifests {
                    self.put(&mut inventory, manifest);
                }
                memo = Memo::default();
            }
            for manifest in &file.manifests {
                if has_twins {
                    self.put(&mut inventory, manifest);
                    // No remembered answer depends on another workload.
                    if manifest.workload().is_none() {
                        memo = Memo::default();
                    }
                }
                let mut view = View::new(&inventory, &history, &present);
                view.memo = memo;
                let context = Context {
                    policies: &self.policies,
                    options: &self.options.webhook,
                    view: &view,
                };
                take(InCluster {
                    file,
                    manifest,
                    context,
                });
                memo = view.memo;
            }
        }
    }

    /// Returns whether it replaces another definition.
    fn put(&self, inventory: &mut Inventory, manifest: &Manifest) -> bool {
        let (namespace, name) = (&manifest.namespace, &manifest.name);
        match &manifest.summary {
            Summary::BuiltIn(source, object) => inventory
                .set(*source, namespace, name, Some(object.clone()))
                .is_some(),
            Summary::Custom(resource, object) => {
                let description = self.policies.owners.of_type(resource);
                description.is_some_and(|one| one.store(object, inventory))
            }
            Summary::OtherPods(kind, labels) => {
                inventory.set_other_pods(kind, namespace, name, labels.clone());
                false
            }
        }
    }
}

/// A fault in a base is one finding, however many overlays render it alike.
pub(super) fn merge_repeats(rows: Vec<Row>) -> Vec<Row> {
    let mut merged: Vec<Row> = Vec::new();
    let mut positions = HashMap::new();
    for row in rows {
        let Some(location) = row
            .location
            .as_ref()
            .filter(|at| !at.rendered_by.is_empty())
        else {
            merged.push(row);
            continue;
        };
        let Location { file, line, .. } = location;
        let Finding {
            rule,
            object,
            message,
            verdict,
            ..
        } = &row.finding;
        let key = format!("{file}:{line} {verdict:?} {rule} {object} {message}");
        let position = *positions.entry(key).or_insert(merged.len());
        match merged
            .get_mut(position)
            .and_then(|first| first.location.as_mut())
        {
            Some(first) => first.rendered_by.extend_from_slice(&location.rendered_by),
            None => merged.push(row),
        }
    }
    merged
}
