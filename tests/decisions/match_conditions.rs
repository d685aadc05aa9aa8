//! A webhook's `matchConditions`, over a request of which only a part is known.

use keelhold::internals::expr::{MatchCondition, UNKNOWN, any_text_but, partly_known};
use serde_json::json;

fn holds(source: &str) -> Option<bool> {
    let object = json!({
        "user": format!("system:node:{UNKNOWN}"),
        "person": any_text_but(&["system:"]),
        "labels": {"app": "web", "hash": UNKNOWN},
        "args": ["--a", UNKNOWN],
        "owners": [partly_known(json!({"kind": "ReplicaSet"}), &[])],
        "numbers": (0..1000).collect::<Vec<_>>(),
    });
    let object = partly_known(object, &["gone"]);
    MatchCondition::new(source.into()).holds(&[("object", &object)])
}

#[test]
fn what_is_known_decides() {
    for source in [
        "object != null && has(object.labels) && !has(object.gone)",
        "object.?gone.?deeper.orValue('') == '' && !('gone' in object)",
        "'hash' in object.labels && !('other' in object.labels) && size(object.labels) == 2",
        "object.labels.exists(key, object.labels[key] == 'web')",
        "object.user.startsWith('system:') && !object.user.startsWith('system:kube')",
        "object.user != 'admin' && !(object.user in ['admin', 'system:node'])",
        "object.person != 'system:a' && !object.person.startsWith('system:')",
        "'--a' in object.args && size(object.args) == 2",
        "object.owners.filter(owner, owner.kind == 'ReplicaSet').size() == 1",
        "object.other == 1 || object.labels['app'] == 'web'",
        "!(has(object.other) && object.labels[?'app'] == optional.of('db'))",
        "type(object.numbers) == list && 'a=b'.split('=')[1] == 'ab'.substring(1)",
    ] {
        assert_eq!(holds(source), Some(true), "{source}");
        assert_eq!(holds(&format!("!({source})")), Some(false), "{source}");
    }
}

#[test]
fn what_is_unknown_never_passes_for_absent_or_different() {
    for source in [
        "has(object.other)",
        "has(object.other.deeper)",
        "object.?other.hasValue()",
        "object[?'other'].orValue('') == 'x'",
        "['other'].exists(key, object[?key].hasValue())",
        "'other' in object",
        "size(object) == 5",
        "object.exists(key, key == 'other')",
        "object.labels.hash == 'abc'",
        "object.labels.?hash.orValue('') != 'abc'",
        "object.labels == {'app': 'web', 'hash': 'abc'}",
        "object.labels.hash in {'abc': 1}",
        "object.user == 'system:node:n1'",
        "object.user.startsWith('system:node:n')",
        "object.person == 'admin'",
        "object.person.startsWith('sys')",
        "object.user.endsWith('n1')",
        "object.user.matches('n1$')",
        "object.user + 'x' == 'y'",
        "'--b' in object.args",
        "object.args.exists(word, word.contains('b'))",
        "object.owners.all(owner, has(owner.name))",
        "object.owners.map(owner, owner.?name)[0].hasValue()",
        "authorizer.group('').resource('pods').check('get').allowed()",
        "quantity('1') == quantity('1')",
        "$(...) 'team'",
    ] {
        assert_eq!(holds(source), None, "{source}");
    }
}

#[test]
fn a_condition_is_limited_in_cost_and_depth() {
    let costly = "object.numbers.all(a, object.numbers.all(b, has(object.labels)))";
    assert_eq!(holds(costly), None);
    let deep = |calls| {
        format!(
            "object.labels.app{} == 'web'",
            ".lowerAscii()".repeat(calls)
        )
    };
    assert_eq!(holds(&deep(12)), Some(true));
    assert_eq!(holds(&deep(27)), None);
}
