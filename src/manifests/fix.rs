//! Adds to manifests the leader-election flags and the budgets that the webhook would.
//!
//! `plan` turns findings into changes, each to one object in one text, unless `access`, `budgets` or `scope` objects.
//! A change to a file that a kustomization uses then has to pass a `trial`. `text` makes the changes, and keeps every
//! other byte. Nothing here writes a user's file.

mod access;
mod budgets;
mod edit;
mod plan;
mod scope;
mod text;
mod trial;

use super::judge::merge_repeats;
use super::layout::kustomizations_around;
use super::surroundings::file_of_stdin;
use super::write::Rewrite;
use super::{File, Manifests};
use crate::model::counted;
use crate::report::Results;
use crate::yaml;
use edit::Edit;
use plan::{EditedFile, Plan};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Fixed {
    /// The inputs that are not rewritten, as one stream.
    pub output: String,
    pub rewrites: Vec<Rewrite>,
    /// The findings that remain.
    pub results: Results,
}

impl Manifests {
    /// In place, gives the new text of each file that can be fixed where it is. Otherwise every input is printed, with
    /// each chart or overlay as it renders.
    pub fn fix(&mut self, is_in_place: bool) -> Fixed {
        let folders = self.load_kustomizations_around();
        let overlays = trial::overlays(self, &folders, is_in_place);
        let mut plan = Plan::new(self, is_in_place);
        self.visit(|one| plan.add(one));
        for file in overlays.iter().filter_map(|one| one.outside_input.as_ref()) {
            self.visit_cluster(&[file], &[], &mut |one| plan.add_bystander(one));
        }
        trial::withhold_harmful(&mut plan, &overlays, self);
        plan.withhold_doubtful();
        self.carry_out(plan)
    }

    /// An overlay that was not asked about can still be broken by a change to its base.
    fn load_kustomizations_around(&mut self) -> BTreeSet<PathBuf> {
        for path in self.files.iter().filter_map(|file| file.path.as_ref()) {
            for folder in path.ancestors().skip(1) {
                self.kustomizations.load(folder);
            }
        }
        let known = self.kustomizations.all();
        let known: BTreeSet<&Path> = known.filter_map(|one| one.file.parent()).collect();
        let mut folders = kustomizations_around(&known);
        folders.extend(known.into_iter().map(Path::to_path_buf));
        folders.extend(self.surroundings.kustomized.iter().cloned());
        for folder in &folders {
            self.kustomizations.load(folder);
        }
        folders
    }

    /// A stream that comes from no known file has nothing around it.
    fn stands_alone(&self, file: &File) -> bool {
        file.path.is_none() && file.rendering.is_none() && file_of_stdin(&self.options).is_none()
    }

    fn carry_out(&self, mut plan: Plan) -> Fixed {
        let mut results = self.empty_results();
        results.rows = merge_repeats(plan.finish());
        let mut printed = Vec::new();
        let mut rewrites = Vec::new();
        for (target, edits) in plan.edits_by_target() {
            let file = target.file();
            let edited = text::edit(file, &edits);
            results.problems.extend(edited.problems);
            if edited.made.iter().any(|edit| edit.is_budget()) && self.stands_alone(file) {
                results.notes.push(format!(
                    "only {} was searched for budgets; if its pods have one elsewhere, remove the one that was added",
                    file.name
                ));
            }
            match &file.path {
                Some(path) if plan.is_in_place && !edited.made.is_empty() => {
                    rewrites.push(rewrite(file, path, edited.text, &edited.made));
                }
                Some(_) if plan.is_in_place => {}
                None if plan.is_in_place && file.rendering.is_some() => {}
                _ if matches!(target, EditedFile::Resource(_)) => {}
                _ => printed.push(edited.text),
            }
        }
        results.notes.extend_from_slice(&plan.notes);
        Fixed {
            output: joined(printed),
            rewrites,
            results,
        }
    }
}

fn rewrite(file: &File, path: &Path, after: String, edits: &[&Edit]) -> Rewrite {
    let budgets = edits.iter().filter(|edit| edit.is_budget()).count();
    let mut added = Vec::new();
    if edits.len() > budgets {
        let flags = edits.len() - budgets;
        added.push(counted(flags, "leader-election flag"));
    }
    if budgets > 0 {
        added.push(counted(budgets, "budget"));
    }
    Rewrite {
        name: file.name.clone(),
        path: path.into(),
        encoding: file.encoding,
        before: file.text.clone(),
        after,
        summary: added.join(" and "),
    }
}

/// Several files as one YAML stream.
fn joined(mut texts: Vec<String>) -> String {
    if texts.len() == 1 {
        return texts.remove(0);
    }
    let mut stream = String::new();
    for text in &texts {
        let documents = match yaml::split_json(text) {
            Some(values) => values.into_iter().map(|range| &text[range]).collect(),
            None => vec![text.as_str()],
        };
        for document in documents {
            if !yaml::has_start_marker(document) {
                stream += "---\n";
            }
            stream += document;
            if !document.ends_with('\n') {
                stream.push('\n');
            }
        }
    }
    stream
}
