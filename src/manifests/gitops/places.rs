//! Finds the line at which a deployer is written.

use super::object::Object;
use super::repository::Repository;
use crate::manifests::File;
use crate::manifests::file::WholeObject;
use crate::manifests::files::Input;
use crate::manifests::kustomization;
use crate::manifests::origin::written_as;
use crate::report::Location;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Reads each file once.
#[derive(Default)]
pub struct Places(HashMap<PathBuf, Option<(File, Vec<WholeObject>)>>);

impl Places {
    /// The line of its name, or in a template that of its kind.
    pub fn of(&mut self, object: &Object, repository: &Repository) -> Option<Location> {
        let path = object.file.as_ref()?;
        let (file, written) = self.read(path, repository)?;
        let found = written_as(
            written,
            object.kind(),
            &object.written_name,
            object.namespace(),
        );
        let offset = match found {
            Some(index) => written[index].node.locate("metadata.name"),
            None if kustomization::file_in(path.parent()?).as_ref() == Some(path) => return None,
            None => file.text.find(&format!("kind: {}", object.kind()))?,
        };
        Some(file.location(offset))
    }

    /// For an object that a subchart makes from values: the key or the value that is its name.
    pub fn in_values(
        &mut self,
        object: &Object,
        chart: &Path,
        repository: &Repository,
    ) -> Option<Location> {
        let (file, _) = self.read(&chart.join("values.yaml"), repository)?;
        let name = object.name();
        let found = [format!(" {name}:"), format!(" name: {name}")]
            .into_iter()
            .find_map(|words| file.text.find(&words));
        Some(file.location(found? + 1))
    }

    fn read(&mut self, path: &Path, repository: &Repository) -> Option<&(File, Vec<WholeObject>)> {
        let read = || {
            let name = repository.show(path);
            let file = File::decode(Input {
                name,
                ..Input::read(path.into())
            })
            .ok()?;
            let objects = file.whole_objects();
            Some((file, objects))
        };
        self.0.entry(path.into()).or_insert_with(read).as_ref()
    }
}
