//! Traces a rendered object back to the file and line that the user wrote.
//!
//! Helm names each object's template. An overlay's objects are found among its resources by kind and name.

use super::file::{File, Manifest, WholeObject};
use super::files::Input;
use super::kustomization::Kustomizations;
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
        let Some(object) = document.as_ref().and_then(|root| root.at(&manifest.path)) else {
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
        let value = rendered.at(path).map(Node::to_value);
        let resource = self.resource_of(overlay, manifest);
        let sources = self.overlay(overlay);
        let first_name = resource.as_ref().map(|written| written.object().name());
        for name in first_name.into_iter().chain([manifest.name.as_str()]) {
            let patches = sources.patches.get(&(manifest.kind().into(), name.into()));
            for patch in patches.into_iter().flatten() {
                let node = &patch.object().node;
                let path = same_field(path, rendered, node);
                if value.is_some() && node.at(&path).map(Node::to_value) == value {
                    return Some(patch.locate(&path));
                }
            }
        }
        let resource = resource?;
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
        let Some(source) = self.source(path, overlay) else {
            return Vec::new();
        };
        let written = |index| Written {
            source: source.clone(),
            index,
        };
        (0..source.objects.len()).map(written).collect()
    }

    fn source(&mut self, path: &Path, rendering: &Rendering) -> Option<Rc<SourceFile>> {
        let read = || {
            let input = Input {
                name: rendering.show(path),
                ..Input::read(path.into())
            };
            let file = File::decode(input).ok()?;
            let objects = match rendering.tool {
                Tool::Helm => Vec::new(),
                Tool::Kustomize => file.whole_objects(),
            };
            Some(Rc::new(SourceFile { file, objects }))
        };
        self.sources.entry(path.into()).or_insert_with(read).clone()
    }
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
