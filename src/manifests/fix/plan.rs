//! Decides what to add, and to which object in which file.

use super::access::Access;
use super::budgets::KnownBudgets;
use super::edit::{Change, Edit, EditKey, ObjectKey, Want, change_as_written, change_for};
use super::scope::Scope;
use crate::engine::Verdict;
use crate::manifests::judge::InCluster;
use crate::manifests::origin::{Origins, SourceFile};
use crate::manifests::render::{Rendering, Tool};
use crate::manifests::{File, Manifests, Summary};
use crate::model::{Budget, Object};
use crate::report::Row;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

/// A text to edit.
pub enum EditedFile<'m> {
    Input(&'m File),
    Resource(Rc<SourceFile>),
}

pub struct Plan<'m> {
    manifests: &'m Manifests,
    origins: Origins<'m>,
    pub is_in_place: bool,
    pub targets: Vec<EditedFile<'m>>,
    pub edits: Vec<Edit>,
    pub notes: Vec<String>,
    /// The findings that no edit is meant for.
    rows: Vec<Row>,
    targets_by_path: HashMap<PathBuf, usize>,
    edits_by_key: HashMap<EditKey, usize>,
    /// The file that gets the budget of each workload.
    budgeted: HashMap<ObjectKey, &'m str>,
    /// Read when a workload first lacks one.
    budgets: OnceCell<KnownBudgets<'m>>,
    /// The file of each budget that a neighbour holds.
    neighbours_budgets: HashMap<*const Budget, &'m str>,
    access: Access<'m>,
    scope: Scope<'m>,
}

impl EditedFile<'_> {
    pub fn file(&self) -> &File {
        match self {
            Self::Input(file) => file,
            Self::Resource(source) => &source.file,
        }
    }
}

impl<'m> Plan<'m> {
    pub fn new(manifests: &'m Manifests, is_in_place: bool) -> Self {
        let inputs = manifests.files.iter().enumerate();
        let with_paths = inputs.filter_map(|(index, file)| Some((file.path.clone()?, index)));
        Self {
            manifests,
            origins: Origins::new(&manifests.kustomizations),
            is_in_place,
            targets: manifests.files.iter().map(EditedFile::Input).collect(),
            edits: Vec::new(),
            notes: Vec::new(),
            rows: Vec::new(),
            targets_by_path: with_paths.collect(),
            edits_by_key: HashMap::new(),
            budgeted: HashMap::new(),
            budgets: OnceCell::new(),
            neighbours_budgets: budgets_of(&manifests.neighbours),
            access: Access::of(manifests),
            scope: Scope::of(&manifests.options),
        }
    }

    pub fn path_of(&self, edit: &Edit) -> Option<&Path> {
        self.targets[edit.target].file().path.as_deref()
    }

    pub fn add(&mut self, one: InCluster<'m, '_>) {
        self.note_neighbours_budget(one);
        for finding in one.findings() {
            if finding.verdict < Verdict::Warn {
                continue;
            }
            let change = change_for(one, &finding);
            let location = self.origins.locate(one.file, one.manifest, &finding.path);
            let row = Row {
                finding,
                location: Some(location),
            };
            let Some(change) = change else {
                self.rows.push(row);
                continue;
            };
            let doubt = self.access.doubt(one, &row.finding);
            match self.edit_for(one, &change, doubt.as_deref()) {
                Ok(Some(edit)) => self.record(one, Edit { doubt, ..edit }, change, row),
                Ok(None) => {}
                Err(why) => self.rows.push(unfixed(row, &why)),
            }
        }
    }

    /// `check` of the same file would miss a budget, so this says why none is added.
    fn note_neighbours_budget(&mut self, one: InCluster) {
        let Some(workload) = one.manifest.workload() else {
            return;
        };
        if self.neighbours_budgets.is_empty() || workload.desired() < 2 {
            return;
        }
        let inventory = one.context.view.last_seen();
        for budget in inventory.budgets_covering(&workload.meta.namespace, &workload.pod.labels) {
            if let Some(file) = self.neighbours_budgets.get(&std::ptr::from_ref(budget)) {
                let name = &budget.meta.name;
                self.notes.push(format!(
                    "{workload} gets no budget, because {name} in {file} covers its pods"
                ));
            }
        }
    }

    /// Notes which of the planned edits an overlay outside the input would be glad of too.
    pub fn add_bystander(&mut self, one: InCluster) {
        let Some(overlay) = &one.file.rendering else {
            return;
        };
        for finding in one.findings() {
            let Some(change) = change_for(one, &finding) else {
                continue;
            };
            let Ok(edit) = self.edit_of_resource(overlay, one, &change) else {
                continue;
            };
            let Some(index) = self.edits_by_key.get(&edit.key()) else {
                continue;
            };
            let planned = &mut self.edits[*index];
            match self.access.doubt(one, &finding) {
                Some(doubt) => planned.withheld = Some(format!("in {}, {doubt}", overlay.name)),
                None if one.manifest.is_hook => {}
                None => planned.wants.push(Want::new(overlay, one, change, None)),
            }
        }
    }

    /// After the trial: an overlay that needs an edit has shown what its resource alone could not.
    pub fn withhold_doubtful(&mut self) {
        for edit in &mut self.edits {
            if edit.withheld.is_none() && !edit.wants.iter().any(|want| want.is_met) {
                edit.withheld = edit.doubt.take();
            }
        }
    }

    /// `Ok(None)` if another edit sees to it, and an error that says why none can.
    fn edit_for(
        &mut self,
        one: InCluster<'m, '_>,
        change: &Change,
        doubt: Option<&str>,
    ) -> Result<Option<Edit>, String> {
        if one.manifest.is_hook {
            return Err("it is a hook, which a budget or a Lease would outlast".into());
        }
        let is_budget = matches!(change, Change::Budget(_));
        if self.is_in_place {
            self.scope.refuse_outside(one.file)?;
        }
        if let Change::Budget(budget) = change {
            let known = self
                .budgets
                .get_or_init(|| KnownBudgets::of(self.manifests));
            known.refuse_second(one, budget)?;
        }
        // Only a plain file may be part of an overlay that lifts the doubt.
        if let (Some(doubt), None) = (doubt, &one.file.path) {
            return Err(doubt.into());
        }
        match &one.file.rendering {
            Some(chart) if self.is_in_place && chart.tool == Tool::Helm => Err(
                "a template is never edited: change the chart or its values, or use `keelhold post-render`"
                    .into(),
            ),
            Some(overlay) if self.is_in_place => {
                let edit = self.edit_of_resource(overlay, one, change)?;
                self.scope.refuse_outside(self.targets[edit.target].file())?;
                Ok(Some(edit))
            }
            None if is_budget && self.has_budget_already(one) => Ok(None),
            _ => {
                // The inputs are the first targets.
let target = self.manifests.files.element_offset(one.file);
                let (document, object) = (&one.manifest.document, &one.manifest.path);
                Ok(target.map(|target| Edit::new(target, document, object, change.clone())))
            }
        }
    }

    fn record(&mut self, one: InCluster, edit: Edit, change: Change, row: Row) {
        let index = *self
            .edits_by_key
            .entry(edit.key())
            .or_insert(self.edits.len());
        if index == self.edits.len() {
            self.edits.push(edit);
        }
        let edit = &mut self.edits[index];
        match &one.file.rendering {
            Some(overlay) if self.is_in_place => {
                edit.wants.push(Want::new(overlay, one, change, Some(row)));
            }
            _ => {
                // Nearly every edit has one, and a growing list starts with room for four.
                edit.rows.reserve_exact(1);
                edit.rows.push(row);
            }
        }
    }

    /// The edit of an overlay's resource that should bring about a change in what it renders.
    fn edit_of_resource(
        &mut self,
        overlay: &Rendering,
        one: InCluster,
        change: &Change,
    ) -> Result<Edit, String> {
        let not_found = || format!("it is not written whole in a resource of {}", overlay.name);
        let written = self.origins.resource_of(overlay, one.manifest);
        let written = written.ok_or_else(not_found)?;
        let change = change_as_written(change, one, &written).ok_or_else(not_found)?;
        let path = written.source.file.path.clone().ok_or_else(not_found)?;
        let target = *self
            .targets_by_path
            .entry(path)
            .or_insert(self.targets.len());
        if target == self.targets.len() {
            self.targets
                .push(EditedFile::Resource(written.source.clone()));
        }
        let object = written.object();
        Ok(Edit::new(target, &object.document, &object.path, change))
    }

    /// A workload that stands twice gets one budget.
    fn has_budget_already(&mut self, one: InCluster<'m, '_>) -> bool {
        let key = ObjectKey::of(one.manifest);
        let Some(first_file) = self.budgeted.get(&key) else {
            self.budgeted.insert(key, &one.file.name);
            return false;
        };
        if *first_file != one.file.name {
            self.notes.push(format!(
                "{} {} is in {} too, but its budget goes into {first_file} only",
                key.kind, key.name, one.file.name
            ));
        }
        true
    }

    /// Every target, with the edits that are to be made in it.
    pub fn edits_by_target(&self) -> Vec<(&EditedFile<'m>, Vec<&Edit>)> {
        let mut grouped: Vec<_> = self.targets.iter().map(|one| (one, Vec::new())).collect();
        for edit in self.edits.iter().filter(|edit| edit.withheld.is_none()) {
            grouped[edit.target].1.push(edit);
        }
        grouped
    }

    /// Returns the findings that the edits leave. What only planning needs is dropped, which makes room for editing.
    pub fn finish(&mut self) -> Vec<Row> {
        self.budgets.take();
        self.origins.last_document = None;
        self.edits_by_key = HashMap::new();
        self.budgeted = HashMap::new();
        let mut rows = take(&mut self.rows);
        for edit in &mut self.edits {
            let own_rows = take(&mut edit.rows).into_iter();
            if let Some(why) = &edit.withheld {
                rows.extend(own_rows.map(|row| unfixed(row, why)));
            }
            let why = edit.withheld.as_deref().unwrap_or(OVERRIDDEN);
            for want in take(&mut edit.wants)
                .into_iter()
                .filter(|want| !want.is_met)
            {
                rows.extend(want.row.map(|row| unfixed(row, why)));
            }
        }
        rows
    }
}

pub const OVERRIDDEN: &str = "a patch replaces what its resource says, and a patch is never edited";

fn budgets_of(files: &[File]) -> HashMap<*const Budget, &str> {
    let mut budgets = HashMap::new();
    for file in files {
        for manifest in &file.manifests {
            if let Summary::BuiltIn(_, Object::Budget(budget)) = &manifest.summary {
                budgets.insert(Arc::as_ptr(budget), file.name.as_str());
            }
        }
    }
    budgets
}

fn unfixed(mut row: Row, why: &str) -> Row {
    row.finding.withhold_fix(why);
    row
}
