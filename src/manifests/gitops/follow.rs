//! Renders the deployers of the input, and those that they deploy, in rounds.
//!
//! The input holds much that another deployer deploys, with changes. So a deployer of the input waits while another
//! may lead to it, and is dropped once one does.

use super::catalog::{Catalog, keys_of};
use super::deployer::{Deployer, DeployerKind, Lineage};
use super::inputs::{self, Input};
use super::job::{Job, Log};
use super::object::{Object, text};
use super::places::Places;
use super::repository::Repository;
use super::{argo, flux};
use crate::manifests::ReadOptions;
use crate::manifests::batches::map_side_by_side;
use crate::report::Location;
use anyhow::{Result, anyhow};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

const DEEPEST_CHAIN: usize = 12;
const MOST_DEPLOYERS: usize = 10_000;

/// What became of a deployer.
pub struct Rendered {
    pub deployer: Arc<Deployer>,
    pub objects: Result<Vec<Object>>,
    pub log: Log,
    /// The position, among all that were rendered, of the deployer of the input that led to it.
    root: usize,
}

/// A deployer is rendered when none of an earlier round is left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Round {
    /// What these lead to is known only afterwards.
    ApplicationSets,
    Ready,
    /// Another deployer may yet deploy its variables.
    LacksVariables,
    /// Another may lead to it, and one to that other: they are in a circle.
    InAnothersFolder,
    /// They lead to no values of others, as a rule, and need those of all.
    Releases,
}

struct Follower<'a> {
    options: &'a ReadOptions,
    inputs: Vec<Input<'a>>,
    inputs_by_file: HashMap<PathBuf, usize>,
    catalog: Catalog,
    places: Places,
    pending: Vec<Arc<Deployer>>,
    /// Each deployer with its root and destination, so that none is rendered twice alike.
    seen: HashSet<String>,
    done: Vec<Rendered>,
}

pub fn follow<'a>(inputs: Vec<Input<'a>>, options: &'a ReadOptions) -> Vec<Rendered> {
    let main_files = inputs
        .iter()
        .enumerate()
        .filter_map(|(index, input)| Some((input.main_file()?, index)));
    let mut follower = Follower {
        options,
        inputs_by_file: main_files.collect(),
        inputs,
        catalog: Catalog::default(),
        places: Places::default(),
        pending: Vec::new(),
        seen: HashSet::new(),
        done: Vec::new(),
    };
    follower.add_inputs();
    while !follower.pending.is_empty() {
        follower.render_round();
    }
    follower.without_repeats()
}

impl Follower<'_> {
    fn add_inputs(&mut self) {
        for input in &self.inputs {
            for object in &input.objects {
                self.catalog.add(object, &input.lineage);
                let Some((kind, repository)) =
                    DeployerKind::of(object).zip(input.repository.as_ref())
                else {
                    continue;
                };
                let place = input.place_of(object, repository, &mut self.places);
                self.pending.extend(deployer(
                    kind,
                    object,
                    place,
                    &input.lineage,
                    repository,
                    None,
                ));
            }
        }
    }

    fn render_round(&mut self) {
        let due = self.take_due();
        let due = self.traced(due);
        let is_past_limit = self.done.len() + due.len() > MOST_DEPLOYERS;
        let results = map_side_by_side(&due, self.options.render.progress.as_ref(), |deployer| {
            let mut job = Job::new(deployer, &self.catalog, self.options);
            let objects = if is_past_limit {
                Err(anyhow!("more than {MOST_DEPLOYERS} objects deploy others"))
            } else if deployer.chain().count() > DEEPEST_CHAIN {
                Err(anyhow!("it is nested more than {DEEPEST_CHAIN} deep"))
            } else {
                job.render()
            };
            (objects, job.log)
        });
        for (deployer, (objects, log)) in due.into_iter().zip(results) {
            let root = deployer
                .lineage
                .deployers()
                .first()
                .copied()
                .unwrap_or(self.done.len());
            let rendered = Rendered {
                deployer,
                objects,
                log,
                root,
            };
            self.add_objects_of(&rendered);
            self.done.push(rendered);
        }
        let used = &self.catalog.used_inputs;
        self.pending
            .retain(|one| one.parent.is_some() || !used.contains(&one.lineage.input()));
    }

    /// Gives the deployers of overlays their files. That takes another build, so it waits until they are known to count.
    fn traced(&mut self, due: Vec<Arc<Deployer>>) -> Vec<Arc<Deployer>> {
        let of_input = due.iter().filter(|one| one.parent.is_none());
        let wanted = of_input
            .map(|one| one.lineage.input())
            .unique()
            .collect_vec();
        inputs::trace_overlays(&mut self.inputs, &wanted, self.options);
        let traced = |one: Arc<Deployer>| {
            let input = &self.inputs[one.lineage.input()];
            match input.traced(&one.object).filter(|_| one.parent.is_none()) {
                Some(object) => {
                    let place = input.place_of(object, &one.repository, &mut self.places);
                    deployer(one.kind, object, place, &one.lineage, &one.repository, None)
                }
                None => Some(one),
            }
        };
        due.into_iter().filter_map(traced).collect()
    }

    fn take_due(&mut self) -> Vec<Arc<Deployer>> {
        let mut aimed_at: HashMap<PathBuf, Vec<&Deployer>> = HashMap::new();
        for deployer in &self.pending {
            for folder in Job::new(deployer, &self.catalog, self.options).folders() {
                aimed_at.entry(folder).or_default().push(deployer);
            }
        }
        let rounds: Vec<Round> = self
            .pending
            .iter()
            .map(|one| self.round_of(one, &aimed_at))
            .collect();
        let earliest = rounds.iter().min().copied();
        let (mut due, mut later) = (Vec::new(), Vec::new());
        for (deployer, round) in std::mem::take(&mut self.pending).into_iter().zip(rounds) {
            // One is enough to break a circle.
            if Some(round) == earliest && (round != Round::InAnothersFolder || due.is_empty()) {
                due.push(deployer);
            } else {
                later.push(deployer);
            }
        }
        self.pending = later;
        due
    }

    fn round_of(&self, deployer: &Deployer, aimed_at: &HashMap<PathBuf, Vec<&Deployer>>) -> Round {
        let is_in_anothers_folder = || {
            let file = self.inputs[deployer.lineage.input()]
                .main_file()
                .unwrap_or_default();
            let mut aiming = file
                .ancestors()
                .filter_map(|folder| aimed_at.get(folder))
                .flatten();
            aiming.any(|other| !std::ptr::eq(*other, deployer))
        };
        let lacks_variables = || {
            flux::variable_sources(deployer)
                .any(|source| !self.catalog.has_beside(deployer, &source))
        };
        match deployer.kind {
            DeployerKind::HelmRelease => Round::Releases,
            _ if deployer.parent.is_none() && is_in_anothers_folder() => Round::InAnothersFolder,
            DeployerKind::ApplicationSet => Round::ApplicationSets,
            _ if lacks_variables() => Round::LacksVariables,
            _ => Round::Ready,
        }
    }

    fn add_objects_of(&mut self, rendered: &Rendered) {
        let Rendered {
            deployer: parent,
            log,
            root,
            ..
        } = rendered;
        let Ok(objects) = &rendered.objects else {
            return;
        };
        let used = log
            .used
            .iter()
            .filter_map(|file| self.inputs_by_file.get(file));
        self.catalog.used_inputs.extend(used);
        let lineage = parent.lineage.through(self.done.len());
        for object in objects.iter().filter(|object| !keys_of(object).is_empty()) {
            let object = Arc::new(object.clone());
            self.catalog.add(&object, &lineage);
            // Flux and Argo CD often manage themselves.
            let is_new =
                |_: &DeployerKind| !parent.chain().any(|above| above.object.may_be(&object));
            let Some(kind) = DeployerKind::of(&object).filter(is_new) else {
                continue;
            };
            if self.seen.insert(format!(
                "{root} {} {} {}",
                parent.destination,
                context_of(kind, parent),
                object.json
            )) {
                let place = self
                    .places
                    .of(&object, &parent.repository)
                    .unwrap_or_else(|| parent.place.clone());
                self.pending.extend(deployer(
                    kind,
                    &object,
                    place,
                    &lineage,
                    &parent.repository,
                    Some(parent),
                ));
            }
        }
    }

    /// Drops what came of a deployer of the input that another turned out to lead to as well.
    fn without_repeats(self) -> Vec<Rendered> {
        let mut users: HashMap<usize, HashSet<usize>> = HashMap::new();
        for rendered in self.done.iter().filter(|one| one.objects.is_ok()) {
            for input in rendered
                .log
                .used
                .iter()
                .filter_map(|file| self.inputs_by_file.get(file))
            {
                users.entry(*input).or_default().insert(rendered.root);
            }
        }
        let mut dropped = HashSet::new();
        for rendered in self.done.iter().filter(|one| one.deployer.parent.is_none()) {
            let mut users = users
                .get(&rendered.deployer.lineage.input())
                .into_iter()
                .flatten();
            if users.any(|user| *user != rendered.root && !dropped.contains(user)) {
                dropped.insert(rendered.root);
            }
        }
        self.done
            .into_iter()
            .filter(|one| !dropped.contains(&one.root))
            .collect()
    }
}

/// The same HelmRelease may get other values beside another parent.
fn context_of(kind: DeployerKind, parent: &Deployer) -> String {
    match kind {
        DeployerKind::HelmRelease => parent.to_string(),
        _ => String::new(),
    }
}

/// `None` if `--exclude` leaves its file out.
fn deployer(
    kind: DeployerKind,
    object: &Arc<Object>,
    place: Location,
    lineage: &Lineage,
    repository: &Arc<Repository>,
    parent: Option<&Arc<Deployer>>,
) -> Option<Arc<Deployer>> {
    if object
        .file
        .as_ref()
        .is_some_and(|file| repository.excludes(file))
    {
        return None;
    }
    let spec = &object.json["spec"];
    let access = &spec["kubeConfig"];
    let stated = argo::destination_of(spec)
        .or(text(&access["secretRef"]["name"]))
        .or(text(&access["configMapRef"]["name"]));
    let inherited = parent.map(|parent| parent.destination.as_str());
    Some(Arc::new(Deployer {
        kind,
        object: object.clone(),
        place,
        lineage: lineage.clone(),
        parent: parent.cloned(),
        destination: stated.or(inherited).unwrap_or_default().into(),
        repository: repository.clone(),
    }))
}
