//! Tries edits on a copy of the kustomizations that use the edited files.
//!
//! Edits pass if every overlay still builds, and differs from before only by changes that it needs itself.
//! The edits are tried together, and a group that fails is halved until the harmful ones are found.

use super::edit::{Change, Edit, ObjectKey, Want, pointer};
use super::plan::{OVERRIDDEN, Plan};
use super::text;
use crate::manifests::files::Input;
use crate::manifests::render::{self, Rendering, Tool};
use crate::manifests::{File, Manifests, scratch};
use crate::model::Budget;
use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

type Objects = BTreeMap<ObjectKey, Value>;

/// An overlay that an edit could reach.
pub struct Overlay {
    rendering: Rendering,
    /// Every file that it is made from.
    inputs: BTreeSet<PathBuf>,
    chart_homes: Vec<PathBuf>,
    /// What it renders now, if it does.
    before: Option<Objects>,
    /// Its manifests, if it is not among the inputs.
    pub outside_input: Option<File>,
}

/// The position of an edit in the plan, and of a [`Want`] in that edit.
type WantId = (usize, usize);

/// The overlays among `folders` and in the input that share a file with what is edited.
pub fn overlays(
    manifests: &Manifests,
    folders: &BTreeSet<PathBuf>,
    edits_resources: bool,
) -> Vec<Overlay> {
    let mut overlays = Vec::new();
    let mut files: BTreeSet<PathBuf> = BTreeSet::new();
    for file in &manifests.files {
        files.extend(file.path.clone());
        if let Some(rendering) = file
            .rendering
            .as_ref()
            .filter(|one| edits_resources && one.tool == Tool::Kustomize)
        {
            let mut overlay = Overlay::new(rendering.clone(), manifests);
            overlay.before = Some(objects(file));
            files.extend(overlay.inputs.iter().cloned());
            overlays.push(overlay);
        }
    }
    let given = manifests.options.paths.first().cloned().unwrap_or_default();
    for folder in manifests.kustomizations.overlays(folders) {
        if overlays
            .iter()
            .any(|known| known.rendering.folder == folder)
        {
            continue;
        }
        let mut overlay = Overlay::new(Rendering::new(Tool::Kustomize, &folder, &given), manifests);
        if !overlay.inputs.is_disjoint(&files) {
            overlay.render(manifests);
            overlays.push(overlay);
        }
    }
    overlays
}

impl Overlay {
    fn new(rendering: Rendering, manifests: &Manifests) -> Self {
        let mut inputs = BTreeSet::new();
        let mut chart_homes = Vec::new();
        for part in manifests.kustomizations.included_by(&rendering.folder) {
            inputs.insert(part.file.clone());
            inputs.extend(part.inputs.iter().cloned());
            chart_homes.extend(part.chart_home.clone());
        }
        Self {
            rendering,
            inputs,
            chart_homes,
            before: None,
            outside_input: None,
        }
    }

    fn render(&mut self, manifests: &Manifests) {
        let options = &manifests.options;
        if options.render.no_render {
            return;
        }
        let Ok(output) = self.rendering.output(&manifests.kustomizations, options) else {
            return;
        };
        let mut file = File::rendered(self.rendering.clone(), output);
        file.read_objects(&manifests.policies, options.default_namespace());
        self.before = Some(objects(&file));
        self.outside_input = Some(file);
    }

    /// What it would render if the files had these texts.
    fn render_with(
        &self,
        texts: &HashMap<&Path, String>,
        manifests: &Manifests,
    ) -> Result<Objects> {
        let (_scratch, folder) = self
            .copy_with(texts)
            .map_err(|error| anyhow!("no copy could be made to try it on: {error}"))?;
        let output = render::kustomize(&folder, &[], &manifests.options.render)
            .map_err(|error| anyhow!("{} would no longer build: {error}", self.rendering.name))?;
        Ok(objects(&File::rendered(self.rendering.clone(), output)))
    }

    /// A copy of its files with these texts, and its own folder in that copy.
    fn copy_with(&self, texts: &HashMap<&Path, String>) -> io::Result<(TempDir, PathBuf)> {
        let scratch = scratch::folder()?;
        let copy_of = |path: &Path| scratch.path().join(path.strip_prefix("/").unwrap_or(path));
        for path in self.inputs.iter().chain(&self.chart_homes) {
            let copy = copy_of(path);
            std::fs::create_dir_all(copy.parent().unwrap_or(scratch.path()))?;
            match texts.get(path.as_path()) {
                Some(text) => std::fs::write(copy, text)?,
                None if path.is_dir() && copy.exists() => {}
                None if path.is_dir() => std::os::unix::fs::symlink(path, copy)?,
                None => std::fs::write(copy, Input::read(path.clone()).bytes?)?,
            }
        }
        let folder = copy_of(&self.rendering.folder);
        Ok((scratch, folder))
    }
}

fn objects(file: &File) -> Objects {
    let mut objects = Objects::new();
    for object in file.whole_objects() {
        let key = ObjectKey {
            kind: object.kind.clone(),
            namespace: object.namespace().unwrap_or_default().into(),
            name: object.name().into(),
        };
        objects.insert(key, object.node.to_value());
    }
    objects
}

pub fn withhold_harmful(plan: &mut Plan, overlays: &[Overlay], manifests: &Manifests) {
    let is_used = |path: &Path| overlays.iter().any(|one| one.inputs.contains(path));
    let needs_trial =
        |edit: &Edit| edit.withheld.is_none() && plan.path_of(edit).is_some_and(is_used);
    let all: Vec<usize> = plan.edits.iter().positions(needs_trial).collect();
    let mut passed: Vec<usize> = Vec::new();
    let mut groups = vec![&all[..]];
    while let Some(group) = groups.pop() {
        let trial = Trial {
            plan,
            edits: [&passed[..], group].concat(),
        };
        match (trial.run(group, overlays, manifests), group) {
            (Ok(met), _) => {
                passed.extend(group);
                for (edit, want) in met {
                    plan.edits[edit].wants[want].is_met = true;
                }
            }
            (Err(harm), [only]) => plan.edits[*only].withheld = Some(harm.to_string()),
            (Err(_), _) => {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([second, first].into_iter().filter(|half| !half.is_empty()));
            }
        }
    }
}

struct Trial<'a, 'm> {
    plan: &'a Plan<'m>,
    /// Those that have passed, and those on trial.
    edits: Vec<usize>,
}

impl Trial<'_, '_> {
    /// Returns the wants that are met. Only the overlays that `new_edits` reach are rendered.
    /// The error says what harm the edits do.
    fn run(
        &self,
        new_edits: &[usize],
        overlays: &[Overlay],
        manifests: &Manifests,
    ) -> Result<Vec<WantId>> {
        let texts = self.texts()?;
        let edit = |index: &usize| &self.plan.edits[*index];
        let path = |index| self.plan.path_of(edit(index)).map(PathBuf::from);
        let changed: BTreeSet<PathBuf> = new_edits.iter().filter_map(path).collect();
        let is_reached = |overlay: &&Overlay| !overlay.inputs.is_disjoint(&changed);
        let mut met = Vec::new();
        for overlay in overlays.iter().filter(is_reached) {
            let name = &overlay.rendering.name;
            let before = overlay.before.as_ref().with_context(|| {
                format!("{name} uses the same file, and cannot be rendered to see what would become of it")
            })?;
            let mut after = overlay.render_with(&texts, manifests)?;
            for index in &self.edits {
                for (position, want) in edit(index).wants.iter().enumerate() {
                    let is_its_own = want.overlay == overlay.rendering.folder;
                    if is_its_own && take_back(want, before, &mut after).is_some() {
                        met.push((*index, position));
                    }
                }
            }
            if after != *before {
                bail!(
                    "{name} uses the same file, and would change in a way that it does not need; add this in the overlay"
                );
            }
        }
        let useful: BTreeSet<usize> = met.iter().map(|(edit, _)| *edit).collect();
        let is_useful = |index| useful.contains(index) || edit(index).is_for_plain_input();
        ensure!(new_edits.iter().all(is_useful), OVERRIDDEN);
        Ok(met)
    }

    fn texts(&self) -> Result<HashMap<&Path, String>> {
        let mut by_target: BTreeMap<usize, Vec<&Edit>> = BTreeMap::new();
        for edit in self.edits.iter().map(|index| &self.plan.edits[*index]) {
            by_target.entry(edit.target).or_default().push(edit);
        }
        let mut texts = HashMap::new();
        for (target, edits) in by_target {
            let file = self.plan.targets[target].file();
            let edited = text::edit(file, &edits);
            if !edited.problems.is_empty() {
                bail!(
                    "it cannot be added without changing something else, such as a shared anchor"
                );
            }
            if let Some(path) = &file.path {
                texts.insert(path.as_path(), edited.text);
            }
        }
        Ok(texts)
    }
}

/// Removes a wanted change from `after`. `None` if it is not there.
fn take_back(want: &Want, before: &Objects, after: &mut Objects) -> Option<()> {
    match &want.change {
        Change::Budget(budget) => {
            let budget = budget.to_value();
            let is_wanted = |(key, object): &(&ObjectKey, &Value)| {
                key.kind == Budget::KIND
                    && key.namespace == want.object.namespace
                    && object["spec"] == budget["spec"]
                    && !before.contains_key(key)
            };
            let key = after.iter().find(is_wanted)?.0.clone();
            after.remove(&key);
        }
        Change::Flags { container, flags } => {
            let pointer = pointer(container);
            let had_args = before
                .get(&want.object)?
                .pointer(&pointer)?
                .get("args")
                .is_some();
            let container = after.get_mut(&want.object)?.pointer_mut(&pointer)?;
            let args = container.get_mut("args")?.as_array_mut()?;
            for flag in flags {
                let position = args.iter().position(|argument| argument == flag)?;
                args.remove(position);
            }
            if args.is_empty() && !had_args {
                container.as_object_mut()?.remove("args");
            }
        }
    }
    Some(())
}
