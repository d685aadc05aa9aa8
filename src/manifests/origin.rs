//! Traces a rendered object back to the file and line that the user wrote.
//!
//! Helm names each object's template. An overlay's objects are found among its resources by kind and name.

use super::file::{File, Manifest, WholeObject};
use super::files::Input;
use super::gitops::Deployed;
use super::kustomization::Kustomizations;
use super::paths;
use super::render::{Rendering, Tool};
use crate::model::Name;
use crate::report::Location;
use crate::yaml::Node;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Reads each source once, when it is first needed.
pub struct Origins<'a> {
    kustomizations: &'a Kustomizations,
    sources: HashMap<PathBuf, Option<Rc<SourceFile>>>,
    overlays: HashMap<PathBuf, Rc<OverlaySources>>,
    /// The document that was parsed last, and where its text is. A list holds many objects with findings.
    pub last_document: Option<(*const str, Rc<Node>)>,
}

pub struct SourceFile {
    pub file: File,
    objects: Vec<WholeObject>,
}

/// An object or a patch in a source file.
#[derive(Clone)]
pub struct Written {
    pub source: Rc<SourceFile>,
    index: usize,
}

type ByKindAndName = HashMap<(Name, Name), Vec<Written>>;

#[derive(Default)]
struct OverlaySources {
    /// By the name that they are rendered with.
    resources: ByKindAndName,
    /// By the name that they state, the outermost first.
    patches: ByKindAndName,
}

impl Written {
    pub fn object(&self) -> &WholeObject {
        &self.source.objects[self.index]
    }

    fn locate(&self, path: &str) -> Location {
        self.source.file.location(self.object().node.locate(path))
    }

    /// Where a patch gives the field the value that it is rendered with.
    fn locate_if_it_sets(&self, path: &str, rendered: &Node) -> Option<Location> {
        let value = rendered.at(path)?.to_value();
        let node = &self.object().node;
        let path = same_field(path, rendered, node);
        (node.at(&path)?.to_value() == value).then(|| self.locate(&path))
    }
}

impl<'a> Origins<'a> {
    pub fn new(kustomizations: &'a Kustomizations) -> Self {
        Self {
            kustomizations,
            sources: HashMap::new(),
            overlays: HashMap::new(),
            last_document: None,
        }
    }

    /// Where the field at `path` of a manifest is written.
    pub fn locate(&mut self, file: &File, manifest: &Manifest, path: &str) -> Location {
        let document = self.document_of(file, manifest);
        let object = document.as_ref().and_then(|root| root.at(&manifest.path));
        if let Some(deployed) = &file.deployed {
            let position = file.position_of_deployed(manifest.document.start);
            let written =
                object.and_then(|object| self.locate_deployed(deployed, position, object, path));
            return deployed.locate(&file.name, written);
        }
        let Some(object) = object else {
            return file.location(manifest.document.start);
        };
        let Some(rendering) = &file.rendering else {
            return file.location(object.locate(path));
        };
        let found = match rendering.tool {
            Tool::Helm => self.locate_in_chart(rendering, file, manifest.kind(), object, path),
            Tool::Kustomize => self.locate_in_overlay(rendering, manifest, object, path),
        };
        let location =
            found.unwrap_or_else(|| Location::of_file(&rendering.show(&rendering.main_file())));
        Location {
            rendered_by: vec![rendering.name.clone()],
            ..location
        }
    }

    fn document_of(&mut self, file: &File, manifest: &Manifest) -> Option<Rc<Node>> {
        let text = std::ptr::from_ref(&file.text[manifest.document.clone()]);
        self.last_document
            .take_if(|(known, _)| !std::ptr::eq(*known, text));
        if self.last_document.is_none() {
            self.last_document = Some((text, file.document(&manifest.document)?.into()));
        }
        Some(self.last_document.as_ref()?.1.clone())
    }

    /// The resource that an overlay's manifest was made from, if only one can be.
    pub fn resource_of(&mut self, overlay: &Rendering, manifest: &Manifest) -> Option<Written> {
        let sources = self.overlay(overlay);
        let key = (manifest.kind().into(), manifest.name.clone());
        let mut candidates: Vec<_> = sources.resources.get(&key)?.iter().collect();
        candidates.dedup_by_key(|written| (Rc::as_ptr(&written.source), written.index));
        if candidates.len() > 1 {
            candidates.retain(|one| one.object().namespace() == Some(&manifest.namespace));
        }
        match candidates[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }

    fn locate_in_overlay(
        &mut self,
        overlay: &Rendering,
        manifest: &Manifest,
        rendered: &Node,
        path: &str,
    ) -> Option<Location> {
        let resource = self.resource_of(overlay, manifest);
        let sources = self.overlay(overlay);
        let first_name = resource.as_ref().map(|written| written.object().name());
        for name in first_name.into_iter().chain([manifest.name.as_str()]) {
            let patches = sources.patches.get(&(manifest.kind().into(), name.into()));
            for patch in patches.into_iter().flatten() {
                if let Some(location) = patch.locate_if_it_sets(path, rendered) {
                    return Some(location);
                }
            }
        }
        let resource = resource?;
        Some(resource.locate(&same_field(path, rendered, &resource.object().node)))
    }

    /// The line in the user's files, if the object is written there and is no template's.
    fn locate_deployed(
        &mut self,
        deployed: &Deployed,
        position: usize,
        rendered: &Node,
        path: &str,
    ) -> Option<Location> {
        let (Some(file), name) = deployed.sources.get(position)? else {
            return None;
        };
        let like = Path::new(&deployed.place.file);
        let kind = rendered.text_at("kind")?;
        let source = self.read(file, || paths::shown(file, like), true)?;
        let index = written_as(
            &source.objects,
            kind,
            name,
            rendered.text_at("metadata.namespace"),
        )?;
        let resource = Written { source, index };
        for patch in &deployed.patches {
            let patches = all_written_in(self.read(patch, || paths::shown(patch, like), true));
            let mut own = patches.iter().filter(|one| {
                one.object().kind == kind
                    && [name, resource.object().name()].contains(&one.object().name())
            });
            if let Some(location) = own.find_map(|patch| patch.locate_if_it_sets(path, rendered)) {
                return Some(location);
            }
        }
        Some(resource.locate(&same_field(path, rendered, &resource.object().node)))
    }

    fn locate_in_chart(
        &mut self,
        chart: &Rendering,
        file: &File,
        kind: &str,
        rendered: &Node,
        path: &str,
    ) -> Option<Location> {
        let template = chart.template_at(&file.text, rendered.offset())?;
        let source = self.source(&template, chart)?;
        let lines = lines_leading_to(path, kind, rendered);
        Some(source.file.location(follow(&source.file.text, &lines)))
    }

    fn overlay(&mut self, overlay: &Rendering) -> Rc<OverlaySources> {
        if let Some(known) = self.overlays.get(&overlay.folder) {
            return known.clone();
        }
        let kustomizations = self.kustomizations;
        let mut sources = OverlaySources::default();
        for resource in kustomizations.resources(&overlay.folder) {
            for written in self.objects_of(resource.path, overlay) {
                let object = written.object();
                let name = [&resource.prefix, object.name(), &resource.suffix].concat();
                let key = (object.kind.clone(), name.into());
                sources.resources.entry(key).or_default().push(written);
            }
        }
        let parts = kustomizations.included_by(&overlay.folder);
        for path in parts.iter().flat_map(|part| &part.patches) {
            for written in self.objects_of(path, overlay) {
                let object = written.object();
                let key = (object.kind.clone(), object.name().into());
                sources.patches.entry(key).or_default().push(written);
            }
        }
        let sources = Rc::new(sources);
        self.overlays
            .insert(overlay.folder.clone(), sources.clone());
        sources
    }

    fn objects_of(&mut self, path: &Path, overlay: &Rendering) -> Vec<Written> {
        all_written_in(self.source(path, overlay))
    }

    fn source(&mut self, path: &Path, rendering: &Rendering) -> Option<Rc<SourceFile>> {
        self.read(
            path,
            || rendering.show(path),
            rendering.tool == Tool::Kustomize,
        )
    }

    fn read(
        &mut self,
        path: &Path,
        name: impl FnOnce() -> String,
        has_objects: bool,
    ) -> Option<Rc<SourceFile>> {
        let read = || {
            let input = Input {
                name: name(),
                ..Input::read(path.into())
            };
            let file = File::decode(input).ok()?;
            let objects = if has_objects {
                file.whole_objects()
            } else {
                Vec::new()
            };
            Some(Rc::new(SourceFile { file, objects }))
        };
        self.sources.entry(path.into()).or_insert_with(read).clone()
    }
}

fn all_written_in(source: Option<Rc<SourceFile>>) -> Vec<Written> {
    let Some(source) = source else {
        return Vec::new();
    };
    let written = |index| Written {
        source: source.clone(),
        index,
    };
    (0..source.objects.len()).map(written).collect()
}

/// Which of a file's objects a rendered one was made from. Its name may have gained a prefix or a suffix.
pub(super) fn written_as(
    objects: &[WholeObject],
    kind: &str,
    name: &str,
    namespace: Option<&str>,
) -> Option<usize> {
    let fitting = objects
        .iter()
        .enumerate()
        .filter(|(_, one)| one.kind == kind && !one.name().is_empty() && name.contains(one.name()));
    let best = fitting
        .rev()
        .max_by_key(|(_, one)| (one.name().len(), one.namespace() == namespace));
    best.map(|(index, _)| index)
}

/// A path in `rendered`, as it is in `written`, where a container may stand elsewhere in its list or be missing.
pub fn same_field(path: &str, rendered: &Node, written: &Node) -> String {
    let Some((list, rest)) = path.split_once('[') else {
        return path.into();
    };
    let Some((index, field)) = rest.split_once(']') else {
        return path.into();
    };
    let Some(name) = rendered.text_at(&format!("{list}[{index}].name")) else {
        return path.into();
    };
    let items = written.at(list).map(Node::items).unwrap_or_default();
    let has_name = |item: &Node| item.text_at("name") == Some(name);
    let index = items.iter().position(has_name).unwrap_or(items.len());
    format!("{list}[{index}]{field}")
}

/// How the lines on the way to a field start: `kind: Deployment`, `spec:`, `containers:`, `name: main`, `args:`.
fn lines_leading_to(path: &str, kind: &str, rendered: &Node) -> Vec<String> {
    let mut lines = vec![format!("kind: {kind}")];
    let mut walked = String::new();
    for step in path.split('.') {
        walked = format!("{walked}.{step}");
        let key = step.split('[').next().unwrap_or(step);
        lines.push(format!("{key}:"));
        if key != step {
            let name = rendered.text_at(&format!("{walked}.name"));
            lines.push(format!("name: {}", name.unwrap_or_default()));
        }
    }
    lines
}

/// A template cannot be parsed, so this finds each of `starts` after the one before, as far as it can in one document.
fn follow(template: &str, starts: &[String]) -> usize {
    let mut found = 0;
    let mut matched = 0;
    let mut offset = 0;
    for line in template.split_inclusive('\n') {
        if matched == starts.len() || (matched > 0 && line.starts_with("---")) {
            break;
        }
        let content = line.trim_start_matches([' ', '-']);
        if content.starts_with(&starts[matched]) {
            found = offset + line.len() - content.len();
            matched += 1;
        }
        offset += line.len();
    }
    found
}
