//! Every budget in the input and around it, whichever file, chart or overlay has it.
//!
//! No pod can be evicted under two budgets, so one that only might cover a workload is reason enough to add none.

use super::edit::NewBudget;
use crate::kubernetes::budgets::may_come_to_cover;
use crate::manifests::judge::InCluster;
use crate::manifests::reader;
use crate::manifests::render::{self, Rendering, Tool};
use crate::manifests::surroundings::{Nearby, PartOf};
use crate::manifests::{DEFAULT_NAMESPACE, File, Manifest, Manifests, Summary};
use crate::model::{Budget, Kind, Name, Object, Selector, Workload};
use crate::store::{Inventory, Origin};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// In place of a namespace: where everything is kept, and where that is whose namespace is a guess.
const ANY_NAMESPACE: &str = "*";
const GUESSED_NAMESPACE: &str = "?";

pub struct KnownBudgets<'m> {
    manifests: &'m Manifests,
    /// The budgets, each named with its file, and the workloads that were not judged together with the input.
    inventory: Inventory,
    /// The file of each budget, by namespace and name.
    files: HashMap<(Name, Name), String>,
    /// A file or a folder that cannot be read, and may hold a budget.
    unread: Option<String>,
}

/// How far the namespaces of a file's objects can be relied on.
#[derive(Clone, Copy)]
enum Namespaces {
    AllGiven,
    AsStated,
    /// A kustomization or a release may put them anywhere.
    Open,
}

impl Namespaces {
    fn of(self, manifest: &Manifest) -> Option<&str> {
        let is_sure = match self {
            Self::AllGiven => true,
            Self::AsStated => manifest.states_namespace,
            Self::Open => false,
        };
        Some(manifest.namespace.as_str()).filter(|name| is_sure && !is_placeholder(name))
    }

    /// Where in the inventory an object is kept.
    fn homes(self, manifest: &Manifest) -> [&str; 2] {
        [
            self.of(manifest).unwrap_or(GUESSED_NAMESPACE),
            ANY_NAMESPACE,
        ]
    }

    /// Where those are kept that may share its namespace.
    fn shared_with(self, manifest: &Manifest) -> Vec<&str> {
        match self.of(manifest) {
            Some(namespace) => vec![namespace, GUESSED_NAMESPACE],
            None => vec![ANY_NAMESPACE],
        }
    }
}

/// No name or label may hold these, so something replaces it before it is applied.
fn is_placeholder(text: &str) -> bool {
    text.contains(['$', '{', '<', '%'])
}

impl<'m> KnownBudgets<'m> {
    /// Reads what is around the input and has not been read yet.
    pub fn of(manifests: &'m Manifests) -> Self {
        let mut known = Self {
            manifests,
            inventory: Inventory::new(Origin::Files),
            files: HashMap::new(),
            unread: manifests.surroundings.unreadable_folders.first().cloned(),
        };
        for file in &manifests.files {
            known.add_budgets(file, known.of_input());
            known.note_unread(&file.name, file.seen.may_hide_budget);
        }
        for file in &manifests.neighbours {
            known.add_budgets(file, Namespaces::AsStated);
            known.note_unread(&file.name, file.seen.may_hide_budget);
        }
        let mut charts = BTreeSet::new();
        for nearby in &manifests.surroundings.files {
            known.add_nearby(nearby, &mut charts);
        }
        known.add_charts(charts);
        known
    }

    fn of_input(&self) -> Namespaces {
        match self.manifests.options.namespace {
            Some(_) => Namespaces::AllGiven,
            None => Namespaces::AsStated,
        }
    }

    fn note_unread(&mut self, name: &str, may_hide_budget: bool) {
        if may_hide_budget {
            self.unread.get_or_insert_with(|| name.into());
        }
    }

    /// A template says little by itself, so its chart is added to `charts`.
    fn add_nearby(&mut self, nearby: &Nearby, charts: &mut BTreeSet<PathBuf>) {
        let input = nearby.read();
        let may_be_budget = input.bytes.as_ref().ok().is_none_or(|bytes| {
            // Without its zeros, ASCII reads the same in any encoding.
            reader::may_be_budget(
                &nearby.name,
                &String::from_utf8_lossy(bytes).replace('\0', ""),
            )
        });
        if let PartOf::Chart(folder) = &nearby.part_of {
            charts.extend(may_be_budget.then(|| folder.clone()));
            return;
        }
        let Ok(mut file) = File::decode(input) else {
            return self.note_unread(&nearby.name, may_be_budget && !nearby.is_excluded);
        };
        if !may_be_budget && !Kind::ALL.iter().any(|kind| file.text.contains(kind.name())) {
            return;
        }
        file.read_objects(&self.manifests.policies, DEFAULT_NAMESPACE);
        self.note_unread(&file.name, file.seen.may_hide_budget && !nearby.is_excluded);
        if nearby.part_of == PartOf::Kustomization {
            self.add_budgets(&file, Namespaces::Open);
        } else {
            self.add_budgets(&file, Namespaces::AsStated);
            self.add_workloads(&file);
        }
    }

    /// A chart's budget is nearly always for its own pods, so one that does not render raises no doubt.
    fn add_charts(&mut self, mut folders: BTreeSet<PathBuf>) {
        let Manifests {
            files,
            options,
            kustomizations,
            ..
        } = self.manifests;
        for rendering in files.iter().filter_map(|file| file.rendering.as_ref()) {
            folders.remove(&rendering.folder);
        }
        let (Some(given), false) = (options.paths.first(), options.render.no_render) else {
            return;
        };
        let chart = |folder: PathBuf| Rendering::new(Tool::Helm, &folder, given);
        let charts: Vec<_> = folders.into_iter().map(chart).collect();
        let outputs = render::render_all(&charts, kustomizations, options);
        for (chart, output) in charts.into_iter().zip(outputs) {
            let mut file = File::rendered(chart, output.unwrap_or_default());
            file.read_objects(&self.manifests.policies, DEFAULT_NAMESPACE);
            self.add_budgets(&file, Namespaces::Open);
        }
    }

    fn add_budgets(&mut self, file: &File, namespaces: Namespaces) {
        for manifest in &file.manifests {
            let Summary::BuiltIn(_, Object::Budget(budget)) = &manifest.summary else {
                continue;
            };
            for namespace in namespaces.homes(manifest) {
                let mut copy = Budget::clone(budget);
                copy.meta.namespace = namespace.into();
                copy.meta.name = format!("{} in {}", manifest.name, file.name).into();
                copy.selector = copy.selector.as_ref().map(widest_meaning);
                self.keep(file, manifest, namespace, Object::Budget(Arc::new(copy)));
                let key = (namespace.into(), manifest.name.clone());
                self.files.insert(key, file.name.clone());
            }
        }
    }

    fn add_workloads(&mut self, file: &File) {
        for manifest in &file.manifests {
            let Some(workload) = manifest.workload() else {
                continue;
            };
            for namespace in Namespaces::AsStated.homes(manifest) {
                let mut copy = workload.clone();
                copy.meta.namespace = namespace.into();
                self.keep(file, manifest, namespace, Object::Workload(Arc::new(copy)));
            }
        }
    }

    /// Under a key of its own, since files may define one object in several ways.
    fn keep(&mut self, file: &File, manifest: &Manifest, namespace: &str, object: Object) {
        if let Summary::BuiltIn(source, _) = manifest.summary {
            let unique = format!(
                "{} {} {}",
                file.name, manifest.document.start, manifest.path
            );
            self.inventory.set(source, namespace, &unique, Some(object));
        }
    }

    /// The error says what stands in the way of a new budget for the manifest's workload.
    pub fn refuse_second(&self, one: InCluster, new: &NewBudget) -> Result<(), String> {
        let manifest = one.manifest;
        let Some(workload) = manifest.workload() else {
            return Ok(());
        };
        let name = new.name();
        for namespace in self.of_input().shared_with(manifest) {
            self.refuse_overlap(workload, namespace, one.context.view.last_seen())?;
            if let Some(file) = self.files.get(&(namespace.into(), name.clone())) {
                return Err(format!("it would replace the budget {name} in {file}"));
            }
        }
        match &self.unread {
            Some(name) => Err(format!(
                "{name} cannot be read in full, and may hold a budget for its pods"
            )),
            None => Ok(()),
        }
    }

    /// `judged` holds what the workload was judged with.
    fn refuse_overlap(
        &self,
        workload: &Workload,
        namespace: &str,
        judged: &Inventory,
    ) -> Result<(), String> {
        let (inventory, labels) = (&self.inventory, &workload.pod.labels);
        let is_in_use = |budget: &Budget| {
            let mut selectors = budget.selector.iter();
            inventory.is_in_use(budget)
                || selectors.any(|one| {
                    judged
                        .workloads_matching(&workload.meta.namespace, one)
                        .next()
                        .is_some()
                })
        };
        let mut to_come = inventory.budgets_asking_for(namespace, labels);
        to_come.retain(|budget| may_come_to_cover(budget, labels) && !is_in_use(budget));
        if let Some(budget) = inventory
            .budgets_covering(namespace, labels)
            .first()
            .or(to_come.first())
        {
            let name = &budget.meta.name;
            return Err(format!(
                "budget {name} may cover its pods once both are applied"
            ));
        }
        let mut selected = inventory.workloads_matching(namespace, &workload.selector);
        match selected
            .find(|other| other.kind != workload.kind || other.meta.name != workload.meta.name)
        {
            Some(other) => Err(format!(
                "its selector may also take in the pods of {other}, in another folder"
            )),
            None => Ok(()),
        }
    }
}

/// The selector without the requirements that are yet to be filled in.
fn widest_meaning(selector: &Selector) -> Selector {
    let mut widest = selector.clone();
    let labels = selector.match_labels.iter();
    widest.match_labels = labels
        .filter(|(key, value)| !is_placeholder(key) && !is_placeholder(value))
        .collect();
    widest.match_expressions.retain(|requirement| {
        !is_placeholder(&requirement.key) && !requirement.values.iter().any(is_placeholder)
    });
    widest
}
