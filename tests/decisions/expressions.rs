//! CEL expressions in policies: what they can read, and their limits.

use keelhold::internals::expr::{EvalError, Expression};
use serde_json::{Value, json};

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

#[test]
fn an_object_that_is_cut_down_to_what_is_read_gives_the_same_result() {
    let user = |name| json!({"name": name, "admin": name == "root", "password": "hunter"});
    let object = json!({
        "spec": {"users": [user("root"), user("guest")], "zones": {"a": "hunter"}, "tls": {"key": "hunter"}, "size": 2},
        "status": {"phase": "Ready", "token": "hunter", "tags": ["x", "y"], "by": {"n1": 1}},
    });
    for source in [
        "object.spec.size > 1 ? object.status['phase'] : 'small'",
        "object.?spec.?users.orValue([]).filter(u, u.admin).map(u, u.name)",
        "object.spec.users[1].name + string(size(object.spec.users))",
        "[object.spec.users + []].all(users, users.exists(u, u[?'admin'].orValue(false)))",
        "has(object.spec.tls) && object.?spec.?tls.hasValue() && 'tls' in object.spec",
        "size(object.spec.zones) == 1 && object.spec.zones.all(zone, zone == 'a')",
        "'x' in object.status.tags && object.status.by['n' + '1'] == 1",
        "object.spec.users.map(u, {'is': u.admin}).exists(m, m.is)",
    ] {
        let expression = Expression::try_from(source.to_string()).unwrap();
        let cut_down = expression.fields().within("object").cut_down(&object);
        let result = |object| expression.evaluate(&[("object", object)]).unwrap();
        assert_eq!(result(&cut_down), result(&object), "{source}");
        assert!(
            !cut_down.to_string().contains("hunter"),
            "{source}: {cut_down}"
        );
    }
}
