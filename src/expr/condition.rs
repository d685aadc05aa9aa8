//! An expression that the API server evaluates, over a request of which only a part is known here.
//!
//! What is not known carries the mark [`UNKNOWN`]. The expression is rewritten so that each step whose result depends on
//! it fails. CEL's `&&`, `||`, `all` and `exists` absorb a failure only where it cannot change their result.

use super::meter::{self, Balance};
use super::tree::{children, operands, wrap};
use super::{Expression, Variables};
use cel::common::ast::{CallExpr, Expr, operators};
use cel::objects::{Key, OptionalValue};
use cel::{Context, DeclarationError, ExecutionError, IdedExpr, Value};
use std::sync::{Arc, OnceLock};

/// In a text, it stands for the rest of it. As a key, it says that the map may have more keys.
pub const UNKNOWN: &str = "\u{fdd0}";
/// After [`UNKNOWN`], it comes before each start that the text is known not to have.
const BUT_NOT: &str = "\u{fdd1}";

const KNOWN: &str = "@known";
const KNOWS_KEY: &str = "@knowsKey";
const EQUALS: &str = "@equals";
const IS_IN: &str = "@isIn";
const STARTS_WITH: &str = "@startsWith";
/// These look at nothing in a value that could be unknown.
const PASSES_ON: [&str; 10] = [
    meter::CHARGE,
    operators::CONDITIONAL,
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::LOGICAL_NOT,
    operators::NOT_STRICTLY_FALSE,
    "hasValue",
    "value",
    "or",
    "orValue",
];

/// An object that has these fields, lacks those in `absent`, and may have any other.
pub fn partly_known(mut object: serde_json::Value, absent: &[&str]) -> serde_json::Value {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(UNKNOWN.into(), absent.into());
    }
    object
}

/// A text of which it is known only that it has none of these starts.
pub fn any_text_but(starts: &[&str]) -> String {
    [&[UNKNOWN], starts].concat().join(BUT_NOT)
}

/// One of a webhook's `matchConditions`. It is compiled when it is first evaluated.
#[derive(Clone, Debug)]
pub struct MatchCondition {
    source: String,
    compiled: OnceLock<Option<Expression>>,
}

impl PartialEq for MatchCondition {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl MatchCondition {
    pub fn new(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn compiled(&self) -> Option<&Expression> {
        let compile = || {
            let mut expression = Expression::try_from(self.source.clone()).ok()?;
            let tree = Arc::make_mut(&mut expression.metered);
            add_guards(tree);
            (depth(tree) <= meter::MAX_DEPTH).then_some(expression)
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.compiled()
            .is_some_and(|expression| expression.reads(variable))
    }

    /// `None` if it cannot be evaluated, or if its result depends on what is unknown.
    pub fn holds(&self, variables: &Variables) -> Option<bool> {
        self.compiled()?.holds(variables).ok()
    }
}

/// The meter has wrapped each read of a variable, so a bare name is a type or a loop's accumulator.
fn require_known(operand: &mut IdedExpr) {
    if !matches!(
        operand.expr,
        Expr::Literal(_) | Expr::Ident(_) | Expr::List(_)
    ) {
        wrap(operand, KNOWN, None);
    }
}

fn depth(expression: &mut IdedExpr) -> usize {
    let below = children(expression).into_iter().map(depth);
    1 + below.max().unwrap_or(0)
}

fn add_guards(expression: &mut IdedExpr) {
    children(expression).into_iter().for_each(add_guards);
    match &mut expression.expr {
        Expr::Select(select) => {
            let key = meter::text(&select.field);
            wrap(&mut select.operand, KNOWS_KEY, Some(key));
        }
        Expr::Call(call) => {
            let is_negated = call.func_name == operators::NOT_EQUALS;
            guard_call(call);
            if is_negated {
                wrap(expression, operators::LOGICAL_NOT, None);
            }
        }
        Expr::Comprehension(each) => require_known(&mut each.iter_range),
        Expr::Map(_) => children(expression).into_iter().for_each(require_known),
        _ => {}
    }
}

fn guard_call(call: &mut CallExpr) {
    match (call.func_name.as_str(), call.args.as_mut_slice()) {
        (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [container, key])
            if matches!(key.expr, Expr::Literal(_)) =>
        {
            wrap(container, KNOWS_KEY, Some(key.expr.clone()));
        }
        (operators::EQUALS | operators::NOT_EQUALS, _) => call.func_name = EQUALS.into(),
        (operators::IN, _) => call.func_name = IS_IN.into(),
        ("startsWith", _) => {
            call.args.splice(..0, call.target.take().map(|text| *text));
            call.func_name = STARTS_WITH.into();
        }
        (name, _) if PASSES_ON.contains(&name) => {}
        _ => operands(call).for_each(require_known),
    }
}

/// Defines the functions that [`add_guards`] made the expression call.
pub fn connect(context: &mut Context, balance: &Balance) -> Result<(), DeclarationError> {
    let unknown = || ExecutionError::function_error(KNOWN, "it is not known");
    let for_known = balance.clone();
    context.add_function(KNOWN, move |value: Value| {
        for_known.spend_on(&value);
        (!is_marked(&value)).then_some(value).ok_or_else(unknown)
    })?;
    let for_keys = balance.clone();
    context.add_function(KNOWS_KEY, move |container: Value, key: Value| {
        for_keys.spend_on(&container);
        let is_known = knows_key(&container, &key);
        is_known.then_some(container).ok_or_else(unknown)
    })?;
    context.add_function(EQUALS, move |left: Value, right: Value| {
        equals(&left, &right).ok_or_else(unknown)
    })?;
    context.add_function(IS_IN, move |item: Value, container: Value| {
        is_in(&item, &container).ok_or_else(unknown)
    })?;
    context.add_function(STARTS_WITH, move |text: Arc<String>, start: Arc<String>| {
        starts_with(&text, &start).ok_or_else(unknown)
    })
}

fn without_optional(value: &Value) -> &Value {
    let Value::Opaque(opaque) = value else {
        return value;
    };
    let optional = opaque.downcast_ref::<OptionalValue>();
    optional.and_then(OptionalValue::value).unwrap_or(value)
}

fn is_marked(value: &Value) -> bool {
    match without_optional(value) {
        Value::String(text) => text.contains(UNKNOWN),
        Value::Map(map) => map.map.contains_key(&Key::from(UNKNOWN)),
        _ => false,
    }
}

fn is_wholly_known(value: &Value) -> bool {
    match without_optional(value) {
        marked if is_marked(marked) => false,
        Value::List(items) => items.iter().all(is_wholly_known),
        Value::Map(map) => map.map.values().all(is_wholly_known),
        _ => true,
    }
}

/// Whether it is known if the container has the key.
fn knows_key(container: &Value, key: &Value) -> bool {
    let (Value::Map(map), Value::String(name)) = (without_optional(container), key) else {
        return !is_marked(container);
    };
    match map.map.get(&Key::from(UNKNOWN)) {
        Some(Value::List(absent)) => {
            map.map.contains_key(&Key::String(name.clone())) || absent.contains(key)
        }
        _ => true,
    }
}

fn rules_out(partial: &str, other: &str) -> bool {
    let mut starts = partial.split(BUT_NOT).skip(1);
    starts.any(|start| other.starts_with(start))
}

fn equals(left: &Value, right: &Value) -> Option<bool> {
    let may_be = |partial: &str, other: &str| {
        let known = partial.split_once(UNKNOWN);
        known.is_some_and(|(start, _)| other.starts_with(start) && !rules_out(partial, other))
    };
    match (left, right) {
        _ if is_wholly_known(left) && is_wholly_known(right) => Some(left == right),
        (Value::Null, Value::Map(_) | Value::List(_))
        | (Value::Map(_) | Value::List(_), Value::Null) => Some(false),
        (Value::String(left), Value::String(right)) => {
            (!may_be(left, right) && !may_be(right, left)).then_some(false)
        }
        _ => None,
    }
}

fn is_in(item: &Value, container: &Value) -> Option<bool> {
    match (item, container) {
        (_, Value::List(items)) => {
            let answers: Vec<_> = items.iter().map(|other| equals(item, other)).collect();
            let is_found = answers.contains(&Some(true));
            (is_found || !answers.contains(&None)).then_some(is_found)
        }
        (Value::String(key), Value::Map(map)) if !is_marked(item) && knows_key(container, item) => {
            Some(map.map.contains_key(&Key::String(key.clone())))
        }
        _ => None,
    }
}

fn starts_with(text: &str, start: &str) -> Option<bool> {
    match text.split_once(UNKNOWN) {
        _ if start.contains(UNKNOWN) => None,
        Some(_) if rules_out(text, start) => Some(false),
        Some((known, _)) if start.len() > known.len() && start.starts_with(known) => None,
        _ => Some(text.starts_with(start)),
    }
}
