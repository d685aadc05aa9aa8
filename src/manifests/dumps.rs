//! Reads what support tools collect: `kubectl cluster-info dump`, OpenShift's must-gather and troubleshoot.sh's bundle.
//!
//! ```text
//! a folder ---> folders -+
//! a .tar.gz --> archive -+-> parts -+-> Reader -> a Cluster, with a Dump that says what it holds whole
//! one file -------------------------+
//! ```

mod archive;
mod check;
mod folders;
mod parts;

pub(super) use check::Dumps;
pub use folders::{DumpFolder, find};

use super::saved::{self, Expected};
use crate::model::{Name, Source};
use crate::store::{Cluster, Dump, Entry};
use anyhow::{Context, Result, ensure};
use archive::Opened;
use parts::{Extent, Part, Tool};
use std::collections::BTreeSet;
use std::io::Read;

/// Sees each object before it is stored, with its JSON and the name of its file.
type Observer<'a> = &'a mut dyn FnMut(&Entry, &str, &str);

/// Reads any mix of dumps and other saved clusters into one cluster.
pub struct Reader<'a> {
    cluster: &'a mut Cluster,
    observer: Option<Observer<'a>>,
    dump: Dump,
    has_dump: bool,
}

/// What one file turned out to hold.
struct Held {
    outline: saved::Outline,
    namespaces: BTreeSet<Name>,
    plurals: BTreeSet<&'static str>,
}

/// Reads one file, which may be an archive.
#[cfg(not(without_internals))]
pub fn read_into(cluster: &mut Cluster, input: impl Read) -> Result<()> {
    let mut reader = Reader::new(cluster);
    reader.read_file("", input)?;
    reader.finish();
    Ok(())
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a mut Cluster) -> Self {
        Self {
            cluster,
            observer: None,
            dump: Dump::default(),
            has_dump: false,
        }
    }

    /// A file that is in no dump's folder.
    pub fn read_file(&mut self, name: &str, input: impl Read) -> Result<()> {
        match archive::open(input)? {
            Opened::Text(text) => self.read_text(name, text),
            Opened::Archive(mut members) => {
                members.sort_by_key(|member| (member.part.extent, member.path.clone()));
                for member in members {
                    let name = format!("{name}/{}", member.path);
                    self.read_part(&name, &member.part, &member.bytes[..])
                        .context(member.path)?;
                }
                Ok(())
            }
        }
    }

    /// `opening` is told of each file in turn.
    pub fn read_folder(&mut self, folder: &DumpFolder, mut opening: impl FnMut()) -> Result<()> {
        ensure!(
            !folder.parts.is_empty(),
            "it lies in a dump, and is none of the files in which that keeps objects"
        );
        for (part, file) in &folder.parts {
            opening();
            let name = file.path.display().to_string();
            let input = file.open().with_context(|| name.clone())?;
            self.read_part(&name, part, input).context(name)?;
        }
        Ok(())
    }

    pub fn finish(self) {
        if self.has_dump {
            self.cluster.set_dump(self.dump);
        }
    }

    fn read_text(&mut self, name: &str, text: impl Read) -> Result<()> {
        let held = self.read_objects(name, text, &Expected::default())?;
        if !held.outline.is_cluster_info() {
            for plural in held.plurals {
                self.dump.add_supplement(plural);
            }
            for namespace in &held.namespaces {
                self.dump.add_namespace(namespace);
            }
            return Ok(());
        }
        self.has_dump = true;
        // An empty list does not name its namespace, but each namespace has the same lists.
        let lists = held.outline.lists.iter();
        let sources: BTreeSet<Source> = lists
            .filter_map(|list| Source::of_rehearsed(&list.api_version, &list.kind))
            .collect();
        for source in sources {
            let namespaces = held.namespaces.iter();
            for namespace in namespaces.filter(|name| name.is_empty() != source.is_namespaced()) {
                self.dump.add_list(source.plural(), namespace);
            }
        }
        Ok(())
    }

    /// Lists must come before single objects.
    fn read_part(&mut self, name: &str, part: &Part, input: impl Read) -> Result<()> {
        self.has_dump = true;
        let Part {
            plural, namespace, ..
        } = part;
        // A must-gather saves many objects again, at another moment. The list is the one that adds up.
        if plural.is_some_and(|plural| self.dump.has_list(plural, namespace)) {
            return Ok(());
        }
        let expected = Expected {
            item_type: part.item_type(),
            may_be_redacted: part.tool == Tool::SupportBundle,
        };
        let outline = self.read_objects(name, input, &expected)?.outline;
        // A tool leaves the file empty if it may not list the type.
        let is_whole = match part.extent {
            Extent::List => !outline.is_blank && !outline.is_paged,
            Extent::ListOrChoice => !outline.lists.is_empty(),
            Extent::Object => false,
        };
        match plural {
            Some(plural) if is_whole => self.dump.add_list(plural, namespace),
            _ if part.extent == Extent::List => self.dump.add_namespace(namespace),
            _ => {}
        }
        Ok(())
    }

    fn read_objects(&mut self, name: &str, input: impl Read, expected: &Expected) -> Result<Held> {
        let (mut namespaces, mut plurals) = (BTreeSet::new(), BTreeSet::new());
        let mut take = |entry: Entry, json: &str| {
            if !namespaces.contains(&entry.namespace) {
                namespaces.insert(entry.namespace.clone());
            }
            plurals.extend(entry.plural());
            if let Some(observe) = &mut self.observer {
                observe(&entry, json, name);
            }
            self.cluster.add(entry, json);
        };
        let outline = saved::read(input, expected, &mut take)?;
        Ok(Held {
            outline,
            namespaces,
            plurals,
        })
    }
}
