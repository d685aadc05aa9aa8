//! Puts a chart's values together as Helm does. They reach helm in one private file, and never as arguments.

use super::object::{field, roots};
use super::repository::read_text;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::path::Path;

/// Helm's own limits.
const LARGEST_INDEX: usize = 65_536;
const DEEPEST_PATH: usize = 30;

/// Maps are merged, and anything else is replaced.
pub fn merge(values: &mut Value, more: &Value) {
    match (values, more) {
        (Value::Object(own), Value::Object(more)) => {
            for (key, value) in more {
                merge(own.entry(key).or_insert(Value::Null), value);
            }
        }
        (values, more) => *values = more.clone(),
    }
}

/// The error quotes nothing of the text.
pub fn parse(text: &str) -> Result<Value> {
    let mut values = json!({});
    for root in roots(text) {
        let root = root?;
        if !root.is_null() {
            ensure!(root.is_map(), "it is not a map of values");
            merge(&mut values, &root.to_value_with_nulls());
        }
    }
    Ok(values)
}

pub fn read(file: &Path) -> Result<Value> {
    parse(&read_text(file)?)
}

/// What `--set` makes of a text, or `--set-string` where it `is_text`. `{a,b}` is a list.
pub fn typed(text: &str, is_text: bool) -> Value {
    if let Some(list) = text
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'))
    {
        return list
            .split(',')
            .map(|item| typed_scalar(item, is_text))
            .collect();
    }
    typed_scalar(&text.replace("\\,", ","), is_text)
}

fn typed_scalar(text: &str, is_text: bool) -> Value {
    match text.to_ascii_lowercase().as_str() {
        _ if is_text => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits.len() > 1 && digits.starts_with('0') => text.into(),
        digits => digits
            .parse::<i64>()
            .map_or_else(|_| text.into(), Value::from),
    }
}

/// Sets a path such as `a.b[0].c\.d`.
pub fn set(values: &mut Value, path: &str, value: Value) -> Result<()> {
    let steps = steps_of(path).with_context(|| format!("`{path}` is not the path of a value"))?;
    let mut place = values;
    for step in &steps {
        place = match step {
            Step::Key(key) => field(place, &[key]),
            Step::Index(index) => {
                let mut items = match place.take() {
                    Value::Array(items) => items,
                    _ => Vec::new(),
                };
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                &mut place[*index]
            }
        };
    }
    *place = value;
    Ok(())
}

enum Step {
    Key(String),
    Index(usize),
}

fn steps_of(path: &str) -> Result<Vec<Step>> {
    let mut steps = vec![Step::Key(String::new())];
    let mut characters = path.chars();
    while let Some(character) = characters.next() {
        match (character, steps.last_mut()) {
            ('.', _) => steps.push(Step::Key(String::new())),
            ('[', _) => {
                let digits: String = characters
                    .by_ref()
                    .take_while(|next| *next != ']')
                    .collect();
                let index = digits.parse()?;
                ensure!(
                    index <= LARGEST_INDEX,
                    "an index is at most {LARGEST_INDEX}"
                );
                steps.push(Step::Index(index));
            }
            ('\\', Some(Step::Key(key))) => key.extend(characters.next()),
            (_, Some(Step::Key(key))) => key.push(character),
            _ => bail!("a dot has to follow an index"),
        }
    }
    ensure!(
        steps.len() <= DEEPEST_PATH,
        "it has more than {DEEPEST_PATH} steps"
    );
    Ok(steps)
}
