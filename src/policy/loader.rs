//! Turns layers of policy files into documents, or into errors that name file, line and cause.
//!
//! The layers are the built-in files, the packs and the user's files. A document replaces one of the same kind and
//! name in an earlier layer; in its own layer that is an error.

use super::document::{Document, Spec};
use super::{LoadError, LoadErrors, PolicyFile, Probe};
use crate::yaml;

const MOST_ERRORS: usize = 50;
const MOST_DOCUMENTS: usize = 2_000;

#[derive(Default)]
struct Loader<'a> {
    loaded: Vec<Document<'a>>,
    errors: Vec<LoadError>,
}

pub(super) fn load(layers: &[Vec<PolicyFile>]) -> Result<Vec<Document<'_>>, LoadErrors> {
    let mut loader = Loader::default();
    for (layer, files) in layers.iter().enumerate() {
        for file in files {
            for range in yaml::split_documents(&file.text) {
                if loader.loaded.len() == MOST_DOCUMENTS {
                    let message = format!("there are more than {MOST_DOCUMENTS} policy documents");
                    return Err(LoadErrors(vec![file.error_at(range.start, message)]));
                }
                match Document::read(file, layer, range) {
                    Ok(None) => {}
                    Ok(Some(document)) => loader.add(document),
                    Err(faults) => loader.report(file, faults),
                }
                if loader.errors.len() >= MOST_ERRORS {
                    return Err(LoadErrors(loader.errors));
                }
            }
        }
    }
    loader.finish()
}

impl<'a> Loader<'a> {
    fn add(&mut self, new: Document<'a>) {
        let is_same = |other: &Document| other.has_kind_and_name_of(&new);
        if let Some(index) = self.loaded.iter().position(is_same) {
            let replaced = self.loaded.remove(index);
            if replaced.layer == new.layer {
                let message = format!(
                    "`{}` is already defined at {}:{}",
                    new.name,
                    replaced.file.name,
                    replaced.file.line_of(replaced.name_offset)
                );
                self.errors
                    .push(new.file.error_at(new.name_offset, message));
            }
        }
        self.loaded.push(new);
    }

    fn report(&mut self, file: &PolicyFile, faults: Vec<yaml::Error>) {
        for fault in faults.into_iter().take(MOST_ERRORS) {
            self.errors.push(file.error_at(fault.offset, fault.message));
        }
    }

    fn finish(mut self) -> Result<Vec<Document<'a>>, LoadErrors> {
        // A Probe with a fault of its own would be reported as missing too.
        if self.errors.is_empty() {
            let missing = self
                .loaded
                .iter()
                .filter_map(|loaded| self.missing_probe(loaded));
            self.errors = missing.take(MOST_ERRORS).collect();
        }
        if !self.errors.is_empty() {
            return Err(LoadErrors(self.errors));
        }
        Ok(self.loaded)
    }

    fn probe(&self, name: &str) -> Option<&Probe> {
        self.loaded.iter().find_map(|loaded| match &loaded.spec {
            Spec::Probe(probe) if loaded.name == name => Some(&**probe),
            _ => None,
        })
    }

    fn missing_probe(&self, loaded: &Document) -> Option<LoadError> {
        let message = match &loaded.spec {
            Spec::Gate(gate) => {
                let missing = gate.probes.iter().find(|name| self.probe(name).is_none())?;
                format!("there is no Probe named `{missing}`")
            }
            Spec::Follow(follow) => {
                if self
                    .probe(&follow.probe)
                    .is_some_and(|probe| probe.for_each.is_some())
                {
                    return None;
                }
                format!("there is no Probe named `{}` with forEach", follow.probe)
            }
            _ => return None,
        };
        Some(loaded.file.error_at(loaded.probe_offset, message))
    }
}
