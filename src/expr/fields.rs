//! The fields of its variables that an expression reads, also through loops. An object that is cut down to them gives
//! the same result as the whole.

use super::tree::text_literal;
use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;

/// As a path's last step: only whether the field is there is read, or only the keys of the map in it.
const PRESENCE: &str = "?";
const KEYS: &str = "#";
/// Also a last step: what a loop over the field gets, which is the items of a list but only the keys of a map.
const LOOPED: &str = "[]";
/// A value that can come from more places than this counts as read whole, so that their number cannot explode.
const MOST_ORIGINS: usize = 16;

/// The keys that lead to a value. A list takes no step: the path goes on in each of its items.
type Path = Vec<String>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Fields(BTreeSet<Path>);

impl Fields {
    pub(super) fn read_by(expression: &IdedExpr) -> Self {
        let mut walk = Walk::default();
        walk.read(expression, None);
        Self(walk.read)
    }

    /// Adds a path such as `spec.replicas`.
    pub fn add(&mut self, dotted: &str) {
        self.0.insert(dotted.split('.').map(String::from).collect());
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names of the outermost fields, some more than once.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let first_steps = self.0.iter().filter_map(|path| path.first());
        first_steps
            .map(String::as_str)
            .filter(|step| ![PRESENCE, KEYS, LOOPED].contains(step))
    }

    /// The same, within one field or variable.
    pub fn names_within<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let within = self
            .0
            .iter()
            .filter(move |path| path.first().is_some_and(|first| first == key));
        within.filter_map(|path| path.get(1)).map(String::as_str)
    }

    /// Whether anything of this field is read.
    pub fn has(&self, key: &str) -> bool {
        let mut paths = self.0.iter();
        paths.any(|path| {
            path.first()
                .is_none_or(|first| [key, KEYS, LOOPED].contains(&first.as_str()))
        })
    }

    /// Those within one field or variable.
    pub fn within(&self, key: &str) -> Self {
        Self(
            paths_within(&self.paths(), key)
                .into_iter()
                .map(Vec::from)
                .collect(),
        )
    }

    /// Whether a value that was cut down to these still has all of those.
    pub fn includes(&self, other: &Self) -> bool {
        let is_kept = |wanted: &Path| {
            self.0.iter().any(|kept| match wanted.split_last() {
                Some((last, field)) if last == PRESENCE && kept.starts_with(field) => true,
                _ => wanted.starts_with(kept),
            })
        };
        other.0.iter().all(is_kept)
    }

    pub fn cut_down(&self, value: &Value) -> Value {
        cut_down(value, &self.paths())
    }

    fn paths(&self) -> Vec<&[String]> {
        self.0.iter().map(Vec::as_slice).collect()
    }
}

fn paths_within<'a>(paths: &[&'a [String]], key: &str) -> Vec<&'a [String]> {
    let rest = |path: &&'a [String]| match path.split_first() {
        Some((first, rest)) => (first == key).then_some(rest),
        None => Some(*path),
    };
    paths.iter().filter_map(rest).collect()
}

fn cut_down(value: &Value, paths: &[&[String]]) -> Value {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(_) if paths.iter().any(|path| *path == [LOOPED]) => value.clone(),
        Value::Array(items) => {
            let mut paths = paths.to_vec();
            paths.retain(|path| *path != [KEYS]);
            items.iter().map(|item| cut_down(item, &paths)).collect()
        }
        Value::Object(fields) => {
            let keeps_keys = paths.iter().any(|path| *path == [KEYS]);
            let kept = fields.iter().filter_map(|(key, field)| {
                let field = match paths_within(paths, key).as_slice() {
                    [] => keeps_keys.then_some(Value::Null)?,
                    paths => cut_down(field, paths),
                };
                Some((key.clone(), field))
            });
            Value::Object(kept.collect())
        }
        _ => value.clone(),
    }
}

fn followed_by(path: &Path, step: &str) -> Path {
    let steps = path
        .iter()
        .map(String::as_str)
        .filter(|step| *step != LOOPED);
    steps.chain([step]).map(String::from).collect()
}

/// Whether the value is a field itself, and not a list that the expression has built.
fn is_field(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Select(_) => true,
        Expr::Call(call) => match (call.func_name.as_str(), &call.target, call.args.last()) {
            ("_[_]", _, Some(key)) => text_literal(key).is_some(),
            ("orValue", Some(optional), Some(default)) => {
                is_field(optional)
                    && matches!(&default.expr, Expr::Map(map) if map.entries.is_empty())
            }
            (name, ..) => name == "_?._",
        },
        _ => false,
    }
}

#[derive(Default)]
struct Walk {
    read: BTreeSet<Path>,
    /// Each loop's variable, with the places that its values come from.
    loop_variables: Vec<(String, Vec<Path>)>,
}

impl Walk {
    fn read(&mut self, expression: &IdedExpr, mark: Option<&str>) {
        let origins = self.origins(expression);
        self.note(&origins, mark);
    }

    fn note(&mut self, origins: &[Path], mark: Option<&str>) {
        let marked =
            |path: &Path| mark.map_or_else(|| path.clone(), |mark| followed_by(path, mark));
        self.read.extend(origins.iter().map(marked));
    }

    /// The places in the variables that a value, or its items, may come from.
    fn origins(&mut self, expression: &IdedExpr) -> Vec<Path> {
        let origins = match &expression.expr {
            Expr::Ident(name) if name.starts_with('@') => Vec::new(),
            Expr::Ident(name) => {
                let bound = self.loop_variables.iter().rfind(|(other, _)| other == name);
                bound.map_or_else(|| vec![vec![name.clone()]], |(_, origins)| origins.clone())
            }
            Expr::Select(select) if select.test => {
                let tested = self.field_of(&select.operand, &select.field);
                self.note(&tested, Some(PRESENCE));
                Vec::new()
            }
            Expr::Select(select) => self.field_of(&select.operand, &select.field),
            Expr::Call(call) => self.origins_of_call(call),
            Expr::Comprehension(each) => self.origins_of_loop(each),
            Expr::List(list) => self.all_origins(&list.elements),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.read(&entry.key, None);
                        self.read(&entry.value, None);
                    }
                }
                Vec::new()
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
        };
        if origins.len() > MOST_ORIGINS {
            self.note(&origins, None);
            return Vec::new();
        }
        origins
    }

    fn all_origins<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e IdedExpr>,
    ) -> Vec<Path> {
        expressions
            .into_iter()
            .flat_map(|one| self.origins(one))
            .collect()
    }

    fn field_of(&mut self, operand: &IdedExpr, field: &str) -> Vec<Path> {
        let origins = self.origins(operand);
        origins
            .iter()
            .map(|path| followed_by(path, field))
            .collect()
    }

    fn origins_of_loop(&mut self, each: &ComprehensionExpr) -> Vec<Path> {
        let mut range = self.origins(&each.iter_range);
        self.note(&range, Some(KEYS));
        if is_field(&each.iter_range) {
            range = range.iter().map(|path| followed_by(path, LOOPED)).collect();
        }
        self.loop_variables.push((each.iter_var.clone(), range));
        let origins = self.origins(&each.loop_step);
        self.loop_variables.pop();
        origins
    }

    fn origins_of_call(&mut self, call: &CallExpr) -> Vec<Path> {
        let operands: Vec<&IdedExpr> = call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect();
        let is_position =
            |index: &IdedExpr| matches!(index.expr, Expr::Literal(LiteralValue::Int(_)));
        match (call.func_name.as_str(), operands.as_slice()) {
            ("_?._" | "_[_]" | "_[?_]", [operand, key]) if let Some(key) = text_literal(key) => {
                return self.field_of(operand, key);
            }
            ("_[_]" | "_[?_]", [list, index]) if is_position(index) => return self.origins(list),
            ("_+_" | "orValue" | "or" | "value" | "dyn", _) => return self.all_origins(operands),
            ("_?_:_", [condition, branches @ ..]) => {
                self.read(condition, None);
                return self.all_origins(branches.iter().copied());
            }
            ("@in", [key, map]) if let Some(key) = text_literal(key) => {
                let tested = self.field_of(map, key);
                self.note(&tested, Some(PRESENCE));
            }
            ("size", [operand]) => self.read(operand, Some(KEYS)),
            ("hasValue", [operand]) => self.read(operand, Some(PRESENCE)),
            _ => operands.iter().for_each(|operand| self.read(operand, None)),
        }
        Vec::new()
    }
}
