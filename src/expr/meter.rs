//! Gives CEL the cost limit that its interpreter lacks.
//!
//! Every read of a variable and every loop's range is wrapped in a call that charges for the value's size.
//! No permitted function returns more than it is given, so work and memory are bounded by what is charged.

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use cel::{Context, IdedExpr, Value};
use std::sync::atomic::{AtomicI64, Ordering};

/// In values read, where 32 bytes of text count as one.
const BUDGET: i64 = 200_000;
const MAX_DEPTH: usize = 32;
const MAX_PATTERN: usize = 100;
const CHARGE: &str = "@charge";
/// An iteration may also evaluate a whole expression's worth of literals.
const ITERATION_COST: i64 = 8;
/// A pattern is compiled at every call.
const PATTERN_COST: i64 = 500;
const TYPE_NAMES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional", "string", "type", "uint"];
const FUNCTIONS: [&str; 24] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "lowerAscii",
    "int",
    "uint",
    "double",
    "string",
    "bool",
    "type",
    "dyn",
    "timestamp",
    "duration",
    "getHours",
    "getMinutes",
    "getDayOfWeek",
    "orValue",
    "or",
    "hasValue",
    "value",
    "of",
    "none",
];

/// The payload that unwinds an evaluation. An error would not do: `all`, `exists` and `||` absorb errors.
pub struct Exhausted;

pub fn connect(context: &mut Context) -> Result<(), String> {
    let remaining = AtomicI64::new(BUDGET);
    let charge = move |value: Value, weight: i64| -> cel::ResolveResult {
        if remaining.fetch_sub(size(&value).saturating_mul(weight), Ordering::Relaxed) < 0 {
            std::panic::resume_unwind(Box::new(Exhausted));
        }
        Ok(value)
    };
    context.add_function(CHARGE, charge).map_err(|error| error.to_string())
}

fn size(value: &Value) -> i64 {
    1 + match value {
        Value::String(text) => text.len() as i64 / 32,
        Value::Bytes(bytes) => bytes.len() as i64 / 32,
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.map.values().map(size).sum(),
        Value::Opaque(opaque) => {
            opaque.downcast_ref::<cel::objects::OptionalValue>().and_then(|optional| optional.value()).map_or(0, size)
        }
        _ => 0,
    }
}

/// Adds the charges, and returns the paths that the expression reads.
pub fn install(expression: &mut IdedExpr) -> Result<Vec<String>, String> {
    let mut walk = Walk::default();
    walk.visit(expression, 0)?;
    Ok(walk.reads)
}

#[derive(Default)]
struct Walk {
    loop_variables: Vec<String>,
    reads: Vec<String>,
}

fn charged(expression: &mut IdedExpr, weight: i64) {
    let weight = IdedExpr { id: expression.id, expr: Expr::Literal(LiteralValue::Int(weight.into())) };
    let args = vec![std::mem::take(expression), weight];
    expression.expr = Expr::Call(CallExpr { func_name: CHARGE.into(), target: None, args });
}

fn text_literal(expression: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &expression.expr { Some(text.inner()) } else { None }
}

/// The steps of `a.b.?c`, if the expression is no more than that.
fn path(expression: &IdedExpr) -> Option<Vec<&str>> {
    let (operand, field) = match &expression.expr {
        Expr::Ident(name) => return Some(vec![name]),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == "_?._" => (call.args.first()?, text_literal(call.args.get(1)?)?),
        _ => return None,
    };
    let mut steps = path(operand)?;
    steps.push(field);
    Some(steps)
}

impl Walk {
    fn visit(&mut self, expression: &mut IdedExpr, depth: usize) -> Result<(), String> {
        let steps = path(expression).unwrap_or_default();
        if depth + steps.len() > MAX_DEPTH {
            return Err(format!("the expression is more than {MAX_DEPTH} operations deep"));
        }
        if let Some(root) = steps.first() {
            if root.starts_with('@') || TYPE_NAMES.contains(root) && !self.loop_variables.iter().any(|name| name == root) {
                return Ok(());
            }
            let read = steps.join(".");
            if !self.loop_variables.iter().any(|name| name == root) && !self.reads.contains(&read) {
                self.reads.push(read);
            }
            charged(expression, 1);
            return Ok(());
        }
        let depth = depth + 1;
        match &mut expression.expr {
            Expr::Call(call) => {
                let is_pattern = check_call(call)?;
                call.target
                    .iter_mut()
                    .map(|target| &mut **target)
                    .chain(&mut call.args)
                    .try_for_each(|arg| self.visit(arg, depth))?;
                if is_pattern {
                    charged(expression, PATTERN_COST);
                }
            }
            Expr::Comprehension(comprehension) => {
                self.visit(&mut comprehension.iter_range, depth)?;
                charged(&mut comprehension.iter_range, ITERATION_COST);
                self.loop_variables.push(comprehension.iter_var.clone());
                self.visit(&mut comprehension.loop_step, depth)?;
                self.loop_variables.pop();
            }
            Expr::Select(select) => self.visit(&mut select.operand, depth)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.visit(item, depth))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key, depth)?;
                        self.visit(&mut entry.value, depth)?;
                    }
                }
            }
            Expr::Literal(_) | Expr::Ident(_) => {}
            Expr::Struct(_) | Expr::Unspecified => return Err("the expression builds a message, which is not supported".into()),
        }
        Ok(())
    }
}

/// Refuses unknown functions and costly patterns, and says whether the call compiles a pattern.
fn check_call(call: &CallExpr) -> Result<bool, String> {
    let name = call.func_name.as_str();
    if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) {
        return Err(format!("the expression calls `{name}`, which is not one of: {}", FUNCTIONS.join(", ")));
    }
    let is_simple = |pattern: &str| pattern.len() <= MAX_PATTERN && !pattern.contains('{');
    if name == "matches" && !call.args.last().and_then(text_literal).is_some_and(is_simple) {
        return Err(format!(
            "the pattern of `matches` must be a literal of at most {MAX_PATTERN} bytes, without counted repetition"
        ));
    }
    Ok(name == "matches")
}
