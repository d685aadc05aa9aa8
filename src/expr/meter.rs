//! Gives CEL the cost limit that its interpreter lacks.
//!
//! Every read of a variable and every loop's range is wrapped in a call that charges for the value's size.
//! No function returns more than its arguments were charged for, so work and memory are bounded by what is charged.
//! A call of `matches` becomes a call that charges for the search, and uses a pattern that is compiled only once.

use super::ParseError;
use super::pattern::Pattern;
use super::tree::{children, operands, text_literal, wrap};
use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::{Context, ExecutionError, IdedExpr, Value};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

/// In values read, where [`BYTES_PER_VALUE`] of text count as one.
pub const BUDGET: i64 = 200_000;
/// No request waits for a rehearsal, and its expressions walk all the pods or volumes of a storage cluster.
pub const REHEARSAL_BUDGET: i64 = 50 * BUDGET;
const BYTES_PER_VALUE: i64 = 32;
pub const MAX_DEPTH: usize = 32;
pub const CHARGE: &str = "@charge";
const MATCHES: &str = "@matches";
/// An iteration may also evaluate a whole expression's worth of literals.
const ITERATION_COST: i64 = 8;
const TYPE_NAMES: [&str; 11] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "string",
    "type",
    "uint",
];
pub const FUNCTIONS: [&str; 26] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "lowerAscii",
    "split",
    "substring",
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

/// What one evaluation has left to spend.
#[derive(Clone)]
pub struct Balance(Arc<AtomicI64>);

impl Balance {
    pub fn of(budget: i64) -> Self {
        Self(Arc::new(AtomicI64::new(budget)))
    }

    pub fn spend_on(&self, value: &Value) {
        self.spend(size(value));
    }

    fn spend(&self, cost: i64) {
        if self.0.fetch_sub(cost, Ordering::Relaxed) < cost {
            std::panic::resume_unwind(Box::new(Exhausted));
        }
    }
}

/// Defines the functions that [`install`] made the expression call.
pub fn connect(
    context: &mut Context,
    balance: Balance,
    patterns: Arc<[Pattern]>,
) -> Result<(), cel::DeclarationError> {
    let for_reads = balance.clone();
    let charge = move |value: Value, weight: i64| -> cel::ResolveResult {
        for_reads.spend(size(&value).saturating_mul(weight));
        Ok(value)
    };
    let matches = move |text: Arc<String>, index: i64| -> cel::ResolveResult {
        let pattern = usize::try_from(index)
            .ok()
            .and_then(|index| patterns.get(index));
        let Some(pattern) = pattern else {
            return Err(ExecutionError::function_error(
                "matches",
                "it takes a text and a pattern",
            ));
        };
        balance.spend(pattern.cost(&text));
        match pattern.is_match(&text) {
            Ok(is_match) => Ok(Value::Bool(is_match)),
            Err(error) => Err(ExecutionError::function_error("matches", error)),
        }
    };
    context.add_function(CHARGE, charge)?;
    context.add_function(MATCHES, matches)
}

fn size(value: &Value) -> i64 {
    1 + match value {
        Value::String(text) => text.len() as i64 / BYTES_PER_VALUE,
        Value::Bytes(bytes) => bytes.len() as i64 / BYTES_PER_VALUE,
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.map.values().map(size).sum(),
        Value::Opaque(opaque) => opaque
            .downcast_ref::<cel::objects::OptionalValue>()
            .and_then(|optional| optional.value())
            .map_or(0, size),
        _ => 0,
    }
}

/// What an expression reads and searches for.
#[derive(Default)]
pub struct Found {
    pub reads: Vec<String>,
    pub patterns: Vec<Pattern>,
}

/// Adds the charges.
pub fn install(expression: &mut IdedExpr) -> Result<Found, ParseError> {
    let mut walk = Walk::default();
    walk.visit(expression, 0)?;
    Ok(walk.found)
}

#[derive(Default)]
struct Walk {
    loop_variables: Vec<String>,
    found: Found,
}

fn integer(value: i64) -> Expr {
    Expr::Literal(LiteralValue::Int(value.into()))
}

pub fn text(value: &str) -> Expr {
    Expr::Literal(LiteralValue::String(value.to_string().into()))
}

fn add_charge(expression: &mut IdedExpr, weight: i64) {
    wrap(expression, CHARGE, Some(integer(weight)));
}

/// The steps of `a.b.?c`, if the expression is no more than that.
fn path(expression: &IdedExpr) -> Option<Vec<&str>> {
    let (operand, field) = match &expression.expr {
        Expr::Ident(name) => return Some(vec![name]),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == "_?._" => {
            (call.args.first()?, text_literal(call.args.get(1)?)?)
        }
        _ => return None,
    };
    let mut steps = path(operand)?;
    steps.push(field);
    Some(steps)
}

impl Walk {
    fn visit(&mut self, expression: &mut IdedExpr, depth: usize) -> Result<(), ParseError> {
        let steps = path(expression).unwrap_or_default();
        if depth + steps.len() > MAX_DEPTH {
            return Err(ParseError::TooDeep);
        }
        if let Some(root) = steps.first() {
            let is_loop_variable = self.loop_variables.iter().any(|name| name == root);
            let is_accumulator = root.starts_with('@');
            if is_accumulator || (TYPE_NAMES.contains(root) && !is_loop_variable) {
                return Ok(());
            }
            let read = steps.join(".");
            if !is_loop_variable && !self.found.reads.contains(&read) {
                self.found.reads.push(read);
            }
            add_charge(expression, 1);
            return Ok(());
        }
        let depth = depth + 1;
        match &mut expression.expr {
            Expr::Call(call) => self.visit_call(call, depth)?,
            Expr::Comprehension(comprehension) => {
                self.visit(&mut comprehension.iter_range, depth)?;
                add_charge(&mut comprehension.iter_range, ITERATION_COST);
                self.loop_variables.push(comprehension.iter_var.clone());
                self.visit(&mut comprehension.loop_step, depth)?;
                self.loop_variables.pop();
            }
            Expr::Struct(_) | Expr::Unspecified => return Err(ParseError::BuildsMessage),
            _ => {
                for child in children(expression) {
                    self.visit(child, depth)?;
                }
            }
        }
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr, depth: usize) -> Result<(), ParseError> {
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(char::is_alphabetic);
        if !is_operator && !FUNCTIONS.contains(&name) {
            return Err(ParseError::UnknownFunction(name.into()));
        }
        if name == "matches" {
            self.replace_matches(call)?;
        }
        for operand in operands(call) {
            self.visit(operand, depth)?;
        }
        // It can make a value of each byte.
        if let ("split", Some(text)) = (call.func_name.as_str(), &mut call.target) {
            add_charge(text, BYTES_PER_VALUE);
        }
        Ok(())
    }

    /// Turns `text.matches('p')` and `matches(text, 'p')` into `@matches(text, INDEX)`.
    fn replace_matches(&mut self, call: &mut CallExpr) -> Result<(), ParseError> {
        let last = call.args.last_mut().ok_or(ParseError::CostlyPattern)?;
        let pattern = Pattern::new(text_literal(last).ok_or(ParseError::CostlyPattern)?)?;
        last.expr = integer(self.found.patterns.len() as i64);
        self.found.patterns.push(pattern);
        if let Some(text) = call.target.take() {
            call.args.insert(0, *text);
        }
        call.func_name = MATCHES.into();
        Ok(())
    }
}
