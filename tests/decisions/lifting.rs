//! Values are lifted out of a JSON text as a parser would find them.

use crate::model::lift;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const PATHS: [&[&str]; 3] = [&["e"], &["b", "d"], &["b", "missing"]];

fn values() -> impl Strategy<Value = Value> {
    let text = || r#"["\\{}\[\],:é bde]{0,40}"#;
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        Just(json!(true))
    ];
    leaf.prop_recursive(6, 60, 5, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::from),
            vec((text(), inner), 0..5).prop_map(Value::from_iter)
        ]
    })
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_lifted_and_what_is_left_make_up_the_document(
        other in values(), inner in values(), last in values()
    ) {
        let document = |inner: &Value, last: &Value| {
            json!({"a": {"e": other, "b": {"d": 1}}, "b": {"c": other, "d": inner}, "e": last})
        };
        let whole = document(&inner, &last);
        for text in [whole.to_string(), format!(" {whole:#}\n")] {
            let (rest, lifted) = lift(&text, PATHS);
            let lifted = lifted.map(|value| value.map(parsed));
            prop_assert_eq!(lifted, [Some(last.clone()), Some(inner.clone()), None]);
            prop_assert_eq!(parsed(&rest), document(&Value::Null, &Value::Null));
        }
    }
}

#[test]
fn null_and_what_is_no_object_hold_nothing() {
    for text in [r#"{"e":null,"b":{}}"#, r#"{"b":[{"d":1}]}"#, r#"[{"e":1}]"#] {
        assert_eq!(lift(text, PATHS), (text.into(), [None; 3]));
    }
}

#[test]
fn a_text_that_is_cut_short_stays_invalid() {
    let text = r#"{"b": {"d": ["é\"}", {}]}, "e": {"f": "\\"}}"#;
    for (end, _) in text.char_indices() {
        let (rest, _) = lift(&text[..end], PATHS);
        assert!(serde_json::from_str::<Value>(&rest).is_err(), "{rest}");
    }
}
