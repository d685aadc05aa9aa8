//! What a snapshot keeps of an object.

use crate::model::Source;
use keelhold::internals::scrub::Scrubber;
use serde_json::{Value, json};

#[test]
fn every_kind_that_is_saved_has_its_fields() {
    let mut scrubber = Scrubber::new(Default::default());
    for source in Source::rehearsed() {
        let saved = scrubber.scrub(r#"{"metadata": {"name": "a"}}"#, source);
        assert_eq!(saved.unwrap()["metadata"]["name"], "a", "{source:?}");
    }
}

/// A webhook's condition, in a snapshot that also holds the namespace `web`.
fn reduced(expression: &str) -> Value {
    let mut scrubber = Scrubber::new(Default::default());
    let mut save = |object: Value, source| scrubber.scrub(&object.to_string(), source).unwrap();
    save(json!({"metadata": {"name": "web"}}), Source::Namespaces);
    let webhook = json!({"matchConditions": [{"expression": expression}]});
    let saved = save(
        json!({"metadata": {}, "webhooks": [webhook]}),
        Source::ValidatingWebhooks,
    );
    saved["webhooks"][0]["matchConditions"][0]["expression"].clone()
}

#[test]
fn the_names_in_a_condition_stay() {
    for expression in [
        r#"!(request.namespace in ["a", "b"]) && request.namespace.matches(r'^c\d')"#,
        "request.kind.kind == 'Scale' || request.resource.group != 'example.com'",
        "!('system:nodes' in request.userInfo.groups)",
        "request.userInfo.username == 'system:serviceaccount:a:b'",
        "object.metadata.?labels[?'example.com/tier'].orValue('') == 'gold'",
        "'skip' in object.metadata.annotations || object.metadata.name.startsWith('web-')",
        "object.metadata.annotations['a'].split(',')[0] == 'true'",
    ] {
        assert_eq!(reduced(expression), expression);
    }
}

#[test]
fn every_other_text_in_a_condition_is_left_out() {
    for (expression, saved) in [
        ("request.name != 'hunter'", "request.name != $(...)"),
        (
            "object.metadata.annotations['a'] in ['web', \"hunter\"]",
            "object.metadata.annotations['a'] in ['web', $(...)]",
        ),
        (
            r#"a == 'it\'s hunter' || a == "'hunter""#,
            "a == $(...) || a == $(...)",
        ),
        (
            r"a == r'\' || a == b'hunter'",
            "a == $(...) || a == b$(...)",
        ),
        (
            "a == '''hunter'\nhunter''' // hunter's\n|| b",
            "a == $(...) \n|| b",
        ),
        (
            "a == 'https://hunter' || a == 'hunter",
            "a == $(...) || a == $(...)",
        ),
    ] {
        assert_eq!(reduced(expression), saved);
    }
}
