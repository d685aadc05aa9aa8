//! CEL expressions, limited in length, nesting and cost so that none can crash or stall the server.

mod meter;

use cel::{Context, Env, IdedExpr, extractors::This};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

const MAX_LENGTH: usize = 2_048;
const MAX_BRACKETS: usize = 16;
/// The parser recurses deeply even within the limits.
const PARSER_STACK: usize = 256 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// The values that an expression may read, by name. One that is unknown is left out.
pub type Variables<'a> = [(&'a str, &'a Value)];

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    metered: Arc<IdedExpr>,
    /// The variables and fields that it reads, such as `owner.status.phase`.
    reads: Vec<String>,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("the expression is longer than {MAX_LENGTH} bytes"));
        }
        if bracket_depth(&source) > MAX_BRACKETS {
            return Err(format!("the expression nests brackets more than {MAX_BRACKETS} deep"));
        }
        let compile = move || {
            let program = ENVIRONMENT.compile(&source).map_err(|errors| match errors.errors.first() {
                Some(error) => format!("the expression does not parse at {}:{}: {}", error.pos.0, error.pos.1, error.msg),
                None => "the expression does not parse".into(),
            })?;
            let mut metered = program.expression().clone();
            let reads = meter::install(&mut metered)?;
            Ok(Self { metered: Arc::new(metered), reads })
        };
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn(compile).map_err(|error| error.to_string())?;
        parser.join().unwrap_or_else(|_| Err("the expression does not parse".into()))
    }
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

    pub fn evaluate(&self, variables: &Variables) -> Result<Value, String> {
        if let Some(missing) = self.variables().find(|name| !variables.iter().any(|(known, _)| known == name)) {
            return Err(format!("`{missing}` is not known"));
        }
        let run = || {
            let mut context = Context::with_env(ENVIRONMENT.clone());
            meter::connect(&mut context)?;
            context
                .add_function("lowerAscii", |This(text): This<Arc<String>>| text.to_ascii_lowercase())
                .map_err(|error| error.to_string())?;
            for (name, value) in variables.iter().filter(|(name, _)| self.reads(name)) {
                context.add_variable_from_value(*name, to_cel(value));
            }
            context.resolve(&self.metered).map(|value| to_json(&value)).map_err(|error| shorten(&error.to_string()))
        };
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|cause| {
            Err(if cause.is::<meter::Exhausted>() { "it exceeds the cost limit" } else { "it could not be evaluated" }.into())
        })
    }

    pub fn holds(&self, variables: &Variables) -> Result<bool, String> {
        self.evaluate(variables)?.as_bool().ok_or_else(|| "its result is not true or false".into())
    }

    pub fn text(&self, variables: &Variables) -> Result<String, String> {
        self.evaluate(variables)?.as_str().map(String::from).ok_or_else(|| "its result is not a string".into())
    }

    /// The values that it read, such as `owner.status.phase = "Failed"`.
    pub fn saw(&self, variables: &Variables) -> String {
        let values = self.reads.iter().filter_map(|path| {
            let mut steps = path.split('.');
            let root = steps.next()?;
            let (_, value) = variables.iter().find(|(name, _)| *name == root)?;
            let value = steps.try_fold(*value, |value, step| value.get(step));
            Some(value.map_or_else(|| format!("{path} is not set"), |value| format!("{path} = {}", shorten(&value.to_string()))))
        });
        values.collect::<Vec<_>>().join(", ")
    }
}

fn shorten(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// Whole numbers become `int`, as in Kubernetes' own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into(),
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

    fn run(source: &str, object: &Value) -> Result<Value, String> {
        Expression::try_from(source.to_string())?.evaluate(&[("object", object)])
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
        let expression =
            Expression::try_from("object.status.health != 'bad' || object.?spec.?force.orValue(false)".to_string()).unwrap();
        let object = json!({"status": {"health": "bad"}});
        assert_eq!(expression.saw(&[("object", &object)]), r#"object.status.health = "bad", object.spec.force is not set"#);
    }

    #[test]
    fn runaway_expressions_hit_the_cost_limit() {
        let object = json!({"list": (0..1000).collect::<Vec<_>>(), "text": "x".repeat(1000)});
        let doubling = format!("[object.text]{}", ".map(x, x+x+x+x+x+x+x+x)".repeat(10));
        let digits = "[0,1,2,3,4,5,6,7,8,9]";
        let literal_loops = format!("{}true{}", format!("{digits}.all(x, ").repeat(9), ")".repeat(9));
        for source in ["object.list.all(a, object.list.all(b, object.list.all(c, true)))", &doubling, &literal_loops] {
            assert_eq!(run(source, &object), Err("it exceeds the cost limit".into()), "{source}");
        }
    }

    #[test]
    fn oversized_expressions_are_refused_at_load() {
        for (source, cause) in [
            ("1+".repeat(2000) + "1", "longer"),
            ("(".repeat(100), "nests"),
            ("1+".repeat(900) + "1", "limit"),
            ("1+".repeat(60) + "1", "deep"),
            ("object".to_string() + &".a".repeat(60), "deep"),
            ("'a'.matches('(a{1000}){1000}')".into(), "pattern"),
            ("object.sise()".into(), "sise"),
            ("1 +".into(), "does not parse"),
        ] {
            let error = Expression::try_from(source).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
