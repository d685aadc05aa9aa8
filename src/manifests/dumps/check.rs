//! Judges the dumps among the input of `check`, each as a cluster of its own, and only by what it holds whole.

use super::{DumpFolder, Reader, archive};
use crate::engine::{self, Context, Lint, Options};
use crate::manifests::files::{Found, Input};
use crate::manifests::opening::{WHOLE_FILE, read_whole};
use crate::manifests::saved::decoded;
use crate::model::{self, CustomObject, Name, Object, ResourceType, Source, json_structs};
use crate::policy::PolicySet;
use crate::report::{Location, Problem, Results, Row};
use crate::store::{Cluster, Entry, Fetched, History, Inventory, View};
use anyhow::Result;
use jiff::Timestamp;
use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

const START_BYTES: u64 = 512;
/// `kubectl cluster-info dump` starts with a list of nodes: in JSON and in YAML, without spaces.
const CLUSTER_INFO_STARTS: [&str; 2] = [r#"{"kind":"NodeList""#, "apiVersion:v1items:-metadata:"];
/// The same for old releases of kubectl, whose dump is refused by name.
const INTERNAL_FORM_START: &str = r#"{"selfLink":"/api/v1/nodes""#;

#[derive(Default)]
pub struct Dumps {
    read: Vec<ReadDump>,
    problems: Vec<Problem>,
}

struct ReadDump {
    name: String,
    cluster: Cluster,
    /// The file of each object that can have findings, by its kind, namespace and name.
    files: HashMap<[Name; 3], Arc<str>>,
}

/// What rules read and a rehearsal does not.
#[derive(Default)]
struct Extras {
    files: HashMap<[Name; 3], Arc<str>>,
    definitions: Vec<(Name, Object)>,
    resources: Vec<(ResourceType, Arc<CustomObject>)>,
}

json_structs! { Head { api_version: Name, kind: Name } }

impl Dumps {
    /// Reads the dumps among these files. Returns the other files, and whether each was named.
    pub fn take_from(&mut self, files: Vec<Found>, policies: &PolicySet) -> Vec<(Input, bool)> {
        let (folders, files) = super::find(files);
        for folder in &folders {
            let DumpFolder { name, .. } = folder;
            self.add(name, policies, |reader| reader.read_folder(folder, || ()));
        }
        let mut others = Vec::new();
        for file in files {
            let (name, is_named) = (file.name(), file.is_named);
            match file.open().and_then(peek) {
                Ok((true, input)) => {
                    self.add(&name, policies, |reader| reader.read_file(&name, input));
                }
                other => {
                    let bytes = other.and_then(|(_, input)| read_whole(input));
                    others.push((file.with_bytes(bytes), is_named));
                }
            }
        }
        others
    }

    fn add(
        &mut self,
        name: &str,
        policies: &PolicySet,
        read: impl FnOnce(&mut Reader) -> Result<()>,
    ) {
        let (mut cluster, mut extras) = (Cluster::default(), Extras::default());
        let mut observe = |entry: &Entry, json: &str, file: &str| {
            extras.add(entry, json, file, policies);
        };
        let mut reader = Reader::new(&mut cluster);
        reader.observer = Some(&mut observe);
        if let Err(error) = read(&mut reader) {
            return self.problems.push(Problem {
                location: Location::of_file(name),
                message: format!("this dump cannot be read: {error:#}"),
            });
        }
        reader.finish();
        let files = extras.store(&mut cluster, policies);
        self.read.push(ReadDump {
            name: name.into(),
            cluster,
            files,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.problems.is_empty()
    }

    /// For the commands that take manifests only.
    pub fn decline(&self, results: &mut Results, has_manifests: bool) {
        let unreadable = self.problems.iter().map(|problem| &problem.location.file);
        for name in self.read.iter().map(|dump| &dump.name).chain(unreadable) {
            let why = "a dump of a cluster, which only `check` and `rehearse --from` take";
            match has_manifests {
                true => results.notes.push(format!("left out: {name} is {why}")),
                false => results.problems.push(Problem {
                    location: Location::of_file(name),
                    message: format!("this is {why}"),
                }),
            }
        }
    }

    pub fn check(
        &self,
        policies: &PolicySet,
        options: &Options,
        results: &mut Results,
        lint: &mut Lint,
    ) {
        results.problems.extend(self.problems.iter().cloned());
        for dump in &self.read {
            dump.check(policies, options, results, lint);
        }
    }
}

/// Returns whether the input is a dump or is packed, and all of the input again.
fn peek(mut input: Box<dyn Read>) -> io::Result<(bool, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let text = text_of(&start)?;
    let without_comments = text.lines().filter_map(|line| line.split('#').next());
    let squeezed: String = without_comments.flat_map(str::split_whitespace).collect();
    let squeezed = squeezed.trim_start_matches('-');
    let mut is_dump = archive::is_packed(&start) || squeezed.starts_with(INTERNAL_FORM_START);
    if (CLUSTER_INFO_STARTS.iter()).any(|known| squeezed.starts_with(known)) {
        // A list of nodes may also come alone, as the background of manifests.
        let mut rest = input.by_ref().take(WHOLE_FILE.mebibytes << 20);
        rest.read_to_end(&mut start)?;
        is_dump = text_of(&start)?.contains("EventList");
    }
    Ok((is_dump, Cursor::new(start).chain(input)))
}

fn text_of(bytes: &[u8]) -> io::Result<String> {
    let mut text = Vec::new();
    decoded(bytes).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

impl Extras {
    fn add(&mut self, entry: &Entry, json: &str, file: &str, policies: &PolicySet) {
        let kind = match entry.source {
            Some(source @ (Source::Workloads(_) | Source::Budgets)) => Some(source.kind().into()),
            Some(_) => None,
            None => self.add_unrehearsed(&entry.name, json, policies),
        };
        let key = kind.map(|kind| [kind, entry.namespace.clone(), entry.name.clone()]);
        self.files.extend(key.map(|key| (key, file.into())));
    }

    /// Returns the kind of a custom resource that is judged.
    fn add_unrehearsed(&mut self, name: &Name, json: &str, policies: &PolicySet) -> Option<Name> {
        let Head { api_version, kind } = model::parse(json).ok()?;
        if kind == Source::Definitions.kind() {
            let definition = Source::Definitions.parse(json).ok()?;
            self.definitions.push((name.clone(), definition));
            return None;
        }
        let resource = ResourceType::new(&api_version, &kind);
        let is_read = policies.owners.of_type(&resource).is_some()
            || policies.managed_resource(&resource).is_some();
        let object = is_read.then(|| CustomObject::parse(json).ok())??;
        self.resources.push((resource, object.into()));
        Some(kind)
    }

    /// Returns the objects' files.
    fn store(self, cluster: &mut Cluster, policies: &PolicySet) -> HashMap<[Name; 3], Arc<str>> {
        let inventory = &mut cluster.inventory;
        for (name, definition) in self.definitions {
            inventory.set(Source::Definitions, "", &name, Some(definition));
        }
        for (resource, object) in self.resources {
            match policies.owners.of_type(&resource) {
                Some(description) => drop(description.store(&object, inventory)),
                None => {
                    let (namespace, name) = (&object.meta.namespace, &object.meta.name);
                    inventory.set_custom(&resource, namespace, name, Some(object.clone()));
                }
            }
        }
        for ((namespace, name), pod) in &cluster.pods {
            let labels = pod.spec.template.labels.clone();
            inventory.set_other_pods(Source::Pods.kind(), namespace, name, labels);
        }
        self.files
    }
}

impl ReadDump {
    fn check(
        &self,
        policies: &PolicySet,
        options: &Options,
        results: &mut Results,
        lint: &mut Lint,
    ) {
        let (history, present) = (History::loaded(), Fetched::nothing(Timestamp::now()));
        let namespaces = self.cluster.inventory.judged_namespaces();
        // A check of nothing must not pass for a check that found nothing.
        if namespaces.is_empty() {
            return results.problems.push(Problem {
                location: Location::of_file(&self.name),
                message: "this dump holds no workload".into(),
            });
        }
        for namespace in namespaces {
            let inventory = self.inventory_for(&namespace);
            let view = View::new(&inventory, &history, &present);
            let context = Context {
                policies,
                options,
                view: &view,
            };
            lint.merge(Lint::of_namespace(context, &namespace));
            results.workloads += inventory.workload_count_in(&namespace)
                + inventory.stand_ins_in(&namespace).count();
            for finding in engine::survey(context, &namespace).findings {
                let object = &finding.object;
                let key = [&object.kind, &object.namespace, &object.name].map(Name::clone);
                let file = self.files.get(&key).map_or(&*self.name, |file| file);
                let location = Some(Location::of_file(file));
                results.rows.push(Row { finding, location });
            }
        }
        let plurals = Source::ALL.map(Source::plural);
        let dump = self.cluster.dump.as_ref();
        if let Some(lack) = dump.and_then(|dump| dump.lack_of(plurals)) {
            let name = &self.name;
            let note = format!("{name}: {lack}. Findings that depend on those are left out");
            results.notes.push(note);
            results.has_unknown = true;
        }
    }

    /// Rules draw no conclusion from a type that is unread.
    fn inventory_for(&self, namespace: &str) -> Inventory {
        let mut inventory = self.cluster.inventory.clone();
        if self.cluster.dump.is_some() {
            let is_known = |source: &Source| match source {
                Source::Namespaces => self.cluster.inventory.namespace(namespace).is_some(),
                _ => self.cluster.has_all_in(*source, namespace),
            };
            let unread = Source::ALL.into_iter().filter(|source| !is_known(source));
            inventory.unread.extend(unread);
        }
        inventory
    }
}
