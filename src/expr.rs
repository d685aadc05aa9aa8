//! CEL expressions, limited in length, nesting and cost so that none can crash or stall the server.
//!
//! An [`Expression`] is parsed when its policy file loads. `meter` then rewrites it to charge for what it reads, and
//! an evaluation that overspends is stopped. `pattern` stands in for the interpreter's own `matches`.
//! `condition` evaluates the expressions of other programs' webhooks.

mod condition;
mod meter;
mod pattern;

pub use condition::{MatchCondition, UNKNOWN, any_text_but, partly_known};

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
        let found = meter::install(&mut expression)?;
        Ok(Self {
            metered: Arc::new(expression),
            reads: found.reads,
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

    pub fn evaluate(&self, variables: &Variables) -> Result<Value, EvalError> {
        let is_known = |name: &str| variables.iter().any(|(known, _)| *known == name);
        if let Some(missing) = self.variables().find(|name| !is_known(name)) {
            return Err(EvalError::UnknownVariable(missing.into()));
        }
        match catch_unwind(AssertUnwindSafe(|| self.interpret(variables))) {
            Ok(result) => result,
            Err(cause) if cause.is::<meter::Exhausted>() => Err(EvalError::TooCostly),
            Err(_) => Err(EvalError::Crashed),
        }
    }

    fn interpret(&self, variables: &Variables) -> Result<Value, EvalError> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        let balance = meter::Balance::full();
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn run(source: &str, object: &Value) -> Result<Value, EvalError> {
        Expression::try_from(source.to_string())
            .unwrap()
            .evaluate(&[("object", object)])
    }

    #[test]
    fn reads_objects_as_kubernetes_does() {
        let object = json!({"spec": {"count": 2}, "items": [{"name": "A"}, {"name": "b"}]});
        for source in [
            "object.spec.count + 1 == 3",
            "has(object.spec.count) && !has(object.spec.other)",
            "object.?status.?phase.orValue('none') == 'none'",
            "object.items.filter(item, item.name.lowerAscii() == 'a').map(item, item.name) == ['A']",
            "object.items.all(item, item.name.matches('^[A-Za-z]$')) && object.items.exists_one(item, item.name == 'b')",
            "type(object.spec.count) == int && timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:00:00Z')",
        ] {
            assert_eq!(run(source, &object), Ok(json!(true)), "{source}");
        }
    }

    #[test]
    fn says_what_it_saw() {
        let expression = Expression::try_from(
            "object.status.health != 'bad' || object.?spec.?force.orValue(false)".to_string(),
        )
        .unwrap();
        let object = json!({"status": {"health": "bad"}});
        assert_eq!(
            expression.saw(&[("object", &object)]),
            r#"object.status.health = "bad", object.spec.force is not set"#
        );
    }

    #[test]
    fn runaway_expressions_hit_the_cost_limit() {
        let object = json!({"list": (0..1000).collect::<Vec<_>>(), "text": "x".repeat(1000)});
        let doubling = format!("[object.text]{}", ".map(x, x+x+x+x+x+x+x+x)".repeat(10));
        let digits = "[0,1,2,3,4,5,6,7,8,9]";
        let literal_loops = format!(
            "{}true{}",
            format!("{digits}.all(x, ").repeat(9),
            ")".repeat(9)
        );
        for source in [
            "object.list.all(a, object.list.all(b, object.list.all(c, true)))",
            &doubling,
            &literal_loops,
            "object.list.all(a, object.text.split('') != [])",
        ] {
            assert_eq!(run(source, &object), Err(EvalError::TooCostly), "{source}");
        }
    }

    #[test]
    fn a_match_is_charged_for_its_pattern_times_its_text() {
        let object = json!({"names": vec!["pod-1"; 2000], "long": "a".repeat(200_000)});
        let many_short = r"object.names.all(name, matches(name, '^\\w+-\\d$'))";
        assert_eq!(run(many_short, &object), Ok(json!(true)));
        assert_eq!(run("object.long.matches('b')", &object), Ok(json!(false)));
        let costly = format!("object.long.matches('{}b')", "a*".repeat(40));
        assert_eq!(run(&costly, &object), Err(EvalError::TooCostly));
    }

    #[test]
    fn a_pattern_that_is_wrong_or_too_large_has_no_result() {
        for (pattern, cause) in [
            ("(".into(), "unclosed group"),
            (r"\\w".repeat(50), "size limit"),
        ] {
            let error = run(&format!("'a'.matches('{pattern}')"), &Value::Null).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn operators_bind_as_the_language_defines() {
        for source in [
            "1 + 2 * 3 == 7 && 10 - 4 - 3 == 3 && -2 * -2 == 4 && 7 % 4 / 3 == 1",
            "true || false && false",
            "!false == true && !(1 in [2])",
            "(false ? 1 : true ? 2 : 3) == 2",
            "{'a': [1, 2u, 3.5e0, 0x10]}['a'][3] == 16 && {'a': 1}[?'b'].orValue(2) == 2",
            "r'\\n' != '\\n' && \"\\u00e9\" == 'é' && size(b'ab') == 2 // a comment",
        ] {
            assert_eq!(run(source, &Value::Null), Ok(json!(true)), "{source}");
        }
    }

    #[test]
    fn oversized_expressions_are_refused_at_load() {
        for (source, cause) in [
            ("1+".repeat(2000) + "1", "longer"),
            ("(".repeat(100), "nests"),
            ("1+".repeat(1000) + "1", "deep"),
            ("a?b:".repeat(500) + "c", "deep"),
            (
                "(a?b:".repeat(15) + "c" + &")".repeat(15) + &".a".repeat(40),
                "deep",
            ),
            ("a".to_string() + &".a".repeat(1000), "deep"),
            ("a".to_string() + &"[0]".repeat(600), "deep"),
            ("a".to_string() + &".map(x,x)".repeat(220), "deep"),
            ("1+".repeat(60) + "1", "deep"),
            ("object".to_string() + &".a".repeat(60), "deep"),
            ("'a'.matches('(a{1000}){1000}')".into(), "pattern"),
            ("object.sise()".into(), "sise"),
            ("1 +".into(), "does not parse"),
        ] {
            let error = Expression::try_from(source).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
