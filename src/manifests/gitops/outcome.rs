//! Turns what was rendered into files to judge, and says what was not.

use super::clusters::folder_of;
use super::deployer::{Deployer, DeployerKind};
use super::follow::Rendered;
use super::inputs::main_file;
use super::object::{self, Object};
use super::secrets::Secrets;
use crate::manifests::render::Tool;
use crate::manifests::{File, Manifests};
use crate::model::counted;
use crate::report::{Location, Problem, Results};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What makes a [`File`] the output of a deployer.
pub struct Deployed {
    /// The deployer's own line.
    pub place: Location,
    /// Findings point at the objects' own lines, where those are known.
    pub is_kustomization: bool,
    /// The file that each object is written in, and its name there, by the object's position.
    pub sources: Vec<(Option<PathBuf>, String)>,
    pub patches: Vec<PathBuf>,
    pub cluster: Cluster,
}

impl Deployed {
    /// The place of a finding. `written` is the line of its field, if the user has written that.
    pub fn locate(&self, name: &str, written: Option<Location>) -> Location {
        let (place, rendered_by) = match written {
            Some(written) if self.is_kustomization => (written, name.into()),
            Some(Location { file, line, .. }) => {
                (self.place.clone(), format!("{name} and {file}:{line}"))
            }
            None => (self.place.clone(), name.into()),
        };
        Location {
            rendered_by: vec![rendered_by],
            ..place
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cluster {
    /// That of the inputs that led to it. Canonical.
    pub folder: PathBuf,
    destination: String,
}

/// How far the releases of the input were judged.
#[derive(Default)]
pub struct Releases {
    judged: usize,
    not_judged: usize,
    warnings: Vec<String>,
    notes: BTreeSet<String>,
    pub secrets: Secrets,
}

/// The deployers of which each thing is to be said.
#[derive(Default)]
struct Remarks(BTreeMap<String, BTreeSet<String>>);

impl Remarks {
    fn add(&mut self, why: String, deployer: &Deployer) {
        let Location { file, line, .. } = &deployer.place;
        let place = if *line == 0 {
            file.clone()
        } else {
            format!("{file}:{line}")
        };
        self.0
            .entry(why)
            .or_default()
            .insert(format!("{deployer} ({place})"));
    }

    fn sentences(&self, start: &str) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .map(move |(why, names)| format!("{start}: {}: {why}", names.iter().join(", ")))
    }
}

impl Manifests {
    /// Returns the canonical paths of the files that the deployers use.
    pub(super) fn take_in(&mut self, all: Vec<Rendered>) -> HashSet<PathBuf> {
        let sound = || all.iter().filter(|one| one.objects.is_ok());
        let used: HashSet<PathBuf> = sound()
            .flat_map(|one| one.log.used.iter().cloned())
            .collect();
        self.releases.secrets = secrets_of(&all);
        self.releases.notes = sound()
            .flat_map(|one| one.log.notes.iter().cloned())
            .collect();
        let (mut failures, mut doubts) = (Remarks::default(), Remarks::default());
        let mut deployed = Vec::new();
        let (mut has_release_failure, mut has_release_workload) = (false, false);
        for Rendered {
            deployer,
            objects,
            mut log,
            ..
        } in all
        {
            let objects = match objects {
                Ok(objects) if objects.is_empty() && log.is_excluded => continue,
                Ok(objects) => objects,
                Err(error) => {
                    let causes = [format!("{error:#}")].into_iter().chain(log.doubts);
                    failures.add({ causes }.join("; "), &deployer);
                    has_release_failure |= deployer.kind != DeployerKind::Kustomization;
                    self.releases.not_judged += usize::from(deployer.kind.is_release());
                    continue;
                }
            };
            let mut file = self.file_of(&deployer, &objects, log.patches);
            log.doubts.extend(doubts_about(&file, &objects));
            self.take_faults(&mut file, &deployer, &objects, &mut log.doubts);
            log.doubts
                .into_iter()
                .for_each(|why| doubts.add(why, &deployer));
            has_release_workload |= deployer.kind.is_release() && file.has_workloads();
            self.releases.judged += usize::from(deployer.kind.is_release());
            deployed.push(file);
        }
        // Values on the command line ask for a chart as it is, too.
        let has_values = !self.options.render.values.is_empty();
        self.files.retain(|file| {
            let is_asked_for = has_values
                && file
                    .rendering
                    .as_ref()
                    .is_some_and(|one| one.tool == Tool::Helm);
            is_asked_for || main_file(file).is_none_or(|main| !used.contains(&main))
        });
        part_rivals(&mut deployed);
        self.files.extend(deployed);

        self.releases.warnings = failures
            .sentences("not judged")
            .chain(doubts.sentences("judged in doubt"))
            .collect();
        let has_workloads = self.files.iter().any(File::has_workloads);
        if (has_release_failure && !has_release_workload)
            || (!failures.0.is_empty() && !has_workloads)
        {
            self.add_problem("no workload of any release could be judged; the warnings say why");
        }
        used
    }

    /// A fault is an error, unless what stands for an unknown value may be its cause.
    fn take_faults(
        &mut self,
        file: &mut File,
        deployer: &Deployer,
        objects: &[Object],
        doubts: &mut BTreeSet<String>,
    ) {
        let has_doubtful_values = deployer.kind.is_release() && !doubts.is_empty();
        for fault in std::mem::take(&mut file.seen.faults) {
            let object = objects.get(file.position_of_deployed(fault.offset));
            if has_doubtful_values || object.is_some_and(|object| !object.doubts.is_empty()) {
                doubts.insert(fault.message);
                continue;
            }
            let written = object.and_then(|object| object.file.as_ref());
            let from = written.map(|file| format!(" from {}", deployer.repository.show(file)));
            let message = format!(
                "in what {deployer} deploys{}: {}",
                from.unwrap_or_default(),
                fault.message
            );
            self.problems.push(Problem {
                location: deployer.place.clone(),
                message: self.releases.secrets.hide_in(&message),
            });
        }
    }

    fn file_of(&self, deployer: &Deployer, objects: &[Object], patches: Vec<PathBuf>) -> File {
        let folder = folder_of(&self.files[deployer.lineage.input()]);
        let mut name = deployer.to_string();
        let own_folder = deployer.object.file.as_deref().and_then(Path::parent);
        if folder.is_absolute() && own_folder != Some(&folder) {
            name += &format!(" of {}", deployer.repository.show(&folder));
        }
        let deployed = Deployed {
            place: deployer.place.clone(),
            is_kustomization: deployer.kind == DeployerKind::Kustomization,
            sources: objects
                .iter()
                .map(|one| (one.file.clone(), one.written_name.clone()))
                .collect(),
            patches,
            cluster: Cluster {
                folder,
                destination: deployer.destination.clone(),
            },
        };
        let mut file = File::deployed(
            self.releases.secrets.hide_in(&name),
            object::to_text(objects),
            deployed,
        );
        file.read_objects(&self.policies, self.options.default_namespace());
        file
    }
}

/// A Secret may hold a user's name that is also a release's, and no secret for that.
fn secrets_of(all: &[Rendered]) -> Secrets {
    let is_public = |text: &String| {
        all.iter().any(|one| {
            one.deployer.object.written_name.contains(text)
                || one.deployer.place.file.contains(text)
        })
    };
    Secrets::of(
        all.iter()
            .flat_map(|one| &one.log.secrets)
            .filter(|text| !is_public(text)),
    )
}

/// Only those about the objects that are judged, or that could not be read.
fn doubts_about(file: &File, objects: &[Object]) -> Vec<String> {
    let starts = file
        .manifests
        .iter()
        .map(|manifest| manifest.document.start);
    let offsets = starts.chain(file.seen.faults.iter().map(|fault| fault.offset));
    let read = offsets.filter_map(|offset| objects.get(file.position_of_deployed(offset)));
    read.flat_map(|object| object.doubts.clone()).collect()
}

/// Deployers that make the same workload are meant for different clusters, though nothing says so.
fn part_rivals(files: &mut [File]) {
    let keys = |file: &File| {
        let cluster = file
            .deployed
            .as_ref()
            .map(|deployed| deployed.cluster.clone());
        let workloads = file.manifests.iter().filter(|one| one.is_workload());
        workloads
            .map(|one| {
                (
                    cluster.clone(),
                    one.kind().to_string(),
                    one.namespace.clone(),
                    one.name.clone(),
                )
            })
            .collect_vec()
    };
    let makers: HashMap<_, usize> = files.iter().flat_map(keys).counts();
    for (position, file) in files.iter_mut().enumerate() {
        let has_rival = keys(file).iter().any(|key| makers[key] > 1);
        if let Some(deployed) = file.deployed.as_mut().filter(|_| has_rival) {
            deployed.cluster.destination = format!("rival {position}");
        }
    }
}

impl Releases {
    /// Whether all were rendered, and none in doubt.
    pub fn are_certain(&self) -> bool {
        self.warnings.is_empty()
    }

    /// Adds what was not judged, and takes out what came from Secrets.
    pub fn amend(&self, results: &mut Results) {
        results.has_unknown |= !self.are_certain();
        results.warnings.extend_from_slice(&self.warnings);
        results.notes.extend(self.notes.iter().cloned());
        if self.secrets.is_empty() {
            return;
        }
        let hide = |text: &mut String| *text = self.secrets.hide_in(text);
        results
            .warnings
            .iter_mut()
            .chain(&mut results.notes)
            .for_each(hide);
        for row in &mut results.rows {
            if row
                .location
                .as_ref()
                .is_none_or(|at| at.rendered_by.is_empty())
            {
                continue;
            }
            let finding = &mut row.finding;
            let optional = [
                &mut finding.withheld_fix,
                &mut finding.excuse,
                &mut finding.exemption,
            ];
            [&mut finding.message, &mut finding.help]
                .into_iter()
                .chain(optional.into_iter().flatten())
                .for_each(hide);
            let object = Arc::make_mut(&mut finding.object);
            object.name = self.secrets.hide_in(&object.name).into();
            object.namespace = self.secrets.hide_in(&object.namespace).into();
        }
    }

    /// What follows the number of workloads in a summary.
    pub fn scope(&self) -> String {
        match (self.judged, self.not_judged) {
            (0, 0) => String::new(),
            (judged, 0) => format!(", with {} rendered", counted(judged, "release")),
            (judged, others) => format!(
                ", with {judged} of {} rendered",
                counted(judged + others, "release")
            ),
        }
    }
}
