//! CEL expressions, limited in length, nesting and cost so that none can crash or stall the server.
//!
//! An [`Expression`] is parsed when its policy file loads. `meter` then rewrites it to charge for what it reads, and
//! an evaluation that overspends is stopped. `pattern` stands in for the interpreter's own `matches`.
//! `condition` evaluates the expressions of other programs' webhooks, and `fields` finds what one reads.

mod condition;
mod fields;
mod meter;
mod pattern;
mod tree;

pub use condition::{MatchCondition, UNKNOWN, any_text_but, partly_known};
pub use fields::Fields;

use cel::parser::PrattParser;
use cel::{Context, Env, IdedExpr};
use pattern::Pattern;
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

const MAX_LENGTH: usize = 2_048;
const MAX_BRACKETS: usize = 16;
/// Above what the meter allows, whose message is clearer, and within what a thread's stack can take.
const MAX_PARSER_DEPTH: u16 = 48;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    cel::extensions::strings(&mut environment)
        .expect("the two libraries define different functions");
    Arc::new(environment)
});

/// The values that an expression may read, by name. One that is unknown is left out.
pub type Variables<'a> = [(&'a str, &'a Value)];

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    metered: Arc<IdedExpr>,
    /// The variables and fields that it reads, such as `owner.status.phase`.
    reads: Vec<String>,
    fields: Fields,
    patterns: Arc<[Pattern]>,
}

/// Why an expression is refused when its file loads.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error("the expression is longer than {MAX_LENGTH} bytes")]
    TooLong,
    #[error("the expression nests brackets more than {MAX_BRACKETS} deep")]
    TooManyBrackets,
    #[error("the expression is more than {} operations deep", meter::MAX_DEPTH)]
    TooDeep,
    #[error("the expression does not parse at {line}:{column}: {message}")]
    Syntax {
        line: isize,
        column: isize,
        message: String,
    },
    #[error("the expression does not parse")]
    Unparsable,
    #[error("the expression builds a message, which is not supported")]
    BuildsMessage,
    #[error("the expression calls `{0}`, which is not one of: {known}", known = meter::FUNCTIONS.join(", "))]
    UnknownFunction(String),
    #[error(
        "the pattern of `matches` must be a literal of at most {} bytes, without counted repetition",
        pattern::MAX_PATTERN
    )]
    CostlyPattern,
}

/// Why an expression has no result.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error("`{0}` is not known")]
    UnknownVariable(String),
    #[error("it exceeds the cost limit")]
    TooCostly,
    /// The interpreter's own words, such as for a missing field.
    #[error("{0}")]
    Failed(String),
    #[error("it could not be evaluated")]
    Crashed,
    #[error("its result is not {0}")]
    WrongType(&'static str),
}

impl TryFrom<String> for Expression {
    type Error = ParseError;

    fn try_from(source: String) -> Result<Self, ParseError> {
        if source.len() > MAX_LENGTH {
            return Err(ParseError::TooLong);
        }
        if bracket_depth(&source) > MAX_BRACKETS {
            return Err(ParseError::TooManyBrackets);
        }
        let mut expression = parse(&source)?;
        let unmetered = expression.clone();
        let found = meter::install(&mut expression)?;
        Ok(Self {
            metered: Arc::new(expression),
            reads: found.reads,
            // The meter has refused what is too deep to walk.
            fields: Fields::read_by(&unmetered),
            patterns: found.patterns.into(),
        })
    }
}

/// The crate's default parser takes milliseconds and megabytes of stack for one expression.
fn parse(source: &str) -> Result<IdedExpr, ParseError> {
    let parser = PrattParser::new()
        .enable_optional_syntax(true)
        .max_recursion_depth(MAX_PARSER_DEPTH);
    let parsed = catch_unwind(AssertUnwindSafe(|| parser.parse(source)));
    parsed
        .map_err(|_| ParseError::Unparsable)?
        .map_err(|errors| match errors.errors.into_iter().next() {
            Some(error) => ParseError::Syntax {
                line: error.pos.0,
                column: error.pos.1,
                message: error.msg,
            },
            None => ParseError::Unparsable,
        })
}

fn bracket_depth(source: &str) -> usize {
    let depths = source.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

impl Expression {
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().filter_map(|path| path.split('.').next())
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.variables().any(|name| name == variable)
    }

    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value, EvalError> {
        let is_known = |name: &str| variables.iter().any(|(known, _)| *known == name);
        if let Some(missing) = self.variables().find(|name| !is_known(name)) {
            return Err(EvalError::UnknownVariable(missing.into()));
        }
        self.evaluate_within(meter::BUDGET, variables)
    }

    /// A variable that is left out fails it only where the result depends on that.
    pub fn evaluate_in_rehearsal(&self, variables: &Variables) -> Result<Value, EvalError> {
        self.evaluate_within(meter::REHEARSAL_BUDGET, variables)
    }

    fn evaluate_within(&self, budget: i64, variables: &Variables) -> Result<Value, EvalError> {
        match catch_unwind(AssertUnwindSafe(|| self.interpret(budget, variables))) {
            Ok(result) => result,
            Err(cause) if cause.is::<meter::Exhausted>() => Err(EvalError::TooCostly),
            Err(_) => Err(EvalError::Crashed),
        }
    }

    fn interpret(&self, budget: i64, variables: &Variables) -> Result<Value, EvalError> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        let balance = meter::Balance::of(budget);
        condition::connect(&mut context, &balance).map_err(failed)?;
        meter::connect(&mut context, balance, self.patterns.clone()).map_err(failed)?;
        for (name, value) in variables.iter().filter(|(name, _)| self.reads(name)) {
            context.add_variable_from_value(*name, to_cel(value));
        }
        let result = context.resolve(&self.metered).map_err(failed)?;
        Ok(to_json(&result))
    }

    pub fn holds(&self, variables: &Variables) -> Result<bool, EvalError> {
        let result = self.evaluate(variables)?;
        result
            .as_bool()
            .ok_or(EvalError::WrongType("true or false"))
    }

    pub fn text(&self, variables: &Variables) -> Result<String, EvalError> {
        match self.evaluate(variables)? {
            Value::String(text) => Ok(text),
            _ => Err(EvalError::WrongType("a string")),
        }
    }

    /// The values that it read, such as `owner.status.phase = "Failed"`.
    pub fn saw(&self, variables: &Variables) -> String {
        let values = self.reads.iter().filter_map(|path| {
            let mut steps = path.split('.');
            let root = steps.next()?;
            let (_, value) = variables.iter().find(|(name, _)| *name == root)?;
            let value = steps.try_fold(*value, |value, step| value.get(step));
            Some(value.map_or_else(
                || format!("{path} is not set"),
                |value| format!("{path} = {}", shorten(&value.to_string())),
            ))
        });
        values.collect::<Vec<_>>().join(", ")
    }
}

fn failed(error: impl std::fmt::Display) -> EvalError {
    EvalError::Failed(shorten(&error.to_string()))
}

fn shorten(text: &str) -> String {
    text.char_indices()
        .nth(200)
        .map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// Whole numbers become `int`, as in Kubernetes' own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => number.as_i64().map_or_else(
            || cel::Value::Float(number.as_f64().unwrap_or_default()),
            cel::Value::Int,
        ),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

/// Results are flags, names, numbers and lists of them.
fn to_json(value: &cel::Value) -> Value {
    match value {
        cel::Value::Bool(value) => (*value).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect(),
        _ => Value::Null,
    }
}

impl schemars::JsonSchema for Expression {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "maxLength": MAX_LENGTH, "description": "A CEL expression."})
    }
}
