//! YAML is read as kubectl reads it, and edited in the style that it has.

use crate::yaml::{Editor, Error, Lines, newline_of, parse_document, replace_all, split_documents};
use serde_json::{Value, json};

fn read(text: &str) -> Result<Vec<Value>, Error> {
    let documents = split_documents(text)
        .into_iter()
        .map(|range| parse_document(text, range));
    Ok(documents
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
        .map(|document| document.root.to_value())
        .collect())
}

#[test]
fn scalars_follow_yaml_1_1() {
    let text = "a: [yes, Off, y, 0644, 0x1F, 1_000, 2.0, ~, '010', !!str 5, yEs, 1.2.3, 09, 1e3, +7]\non: 1";
    let list = json!([
        true, false, true, 420, 31, 1000, 2, null, "010", "5", "yEs", "1.2.3", 9, 1000, 7
    ]);
    assert_eq!(read(text).unwrap(), [json!({"a": list, "true": 1})]);
}

#[test]
fn merges_apply_where_they_stand() {
    let text =
        "a: &a {x: 1, z: 1}\nb: &b {x: 2}\nafter: {<<: [*a, *b], z: 3}\nbefore: {z: 3, <<: *a}";
    let value = &read(text).unwrap()[0];
    assert_eq!(
        (&value["after"], &value["before"]),
        (&json!({"x": 1, "z": 3}), &json!({"x": 1, "z": 1}))
    );
}

#[test]
fn empty_documents_are_skipped_and_json_may_be_concatenated() {
    assert_eq!(
        read("---\n# none\n---\na: 1\r\n--- # more\r\nb: 2\n...\n---").unwrap(),
        [json!({"a": 1}), json!({"b": 2})]
    );
    assert_eq!(
        read("{\n\t\"a\": \"\\ud83d\\ude00\"\n}\n{\"b\": 2}").unwrap(),
        [json!({"a": "😀"}), json!({"b": 2})]
    );
}

#[test]
fn a_directive_belongs_to_the_document_after_it() {
    for text in [
        "%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n---\nb: 2\n",
        "a: 1\n%YAML 1.1\n# why\n\n%TAG ! tag:example.com,2000:\n---\nb: 2\n",
        "# top\r\n%YAML 1.1\r\n---\r\na: 1\r\n%YAML 1.1\r\n---\r\nb: 2\r\n",
    ] {
        assert_eq!(read(text).unwrap(), [json!({"a": 1}), json!({"b": 2})]);
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for level in 1..30 {
        text += &format!(
            "a{level}: &a{level} [{}]\n",
            vec![format!("*a{}", level - 1); 9].join(", ")
        );
    }
    assert!(read(&text).unwrap_err().message.contains("aliases expand"));
}

#[test]
fn deep_nesting_is_refused_also_through_aliases() {
    assert!(read(&"[".repeat(100_000)).is_err());
    let mut text = String::from("a0: &a0 x\n");
    for level in 1..40 {
        text += &format!("a{level}: &a{level} [[[[[*a{}]]]]]\n", level - 1);
    }
    assert!(read(&text).unwrap_err().message.contains("nested"));
}

#[test]
fn a_no_break_space_is_named_at_its_line() {
    let text = "a: 1\nb:\u{a0}2\nc: 3\n";
    let error = read(text).unwrap_err();
    assert_eq!(Lines::of(text).number(error.offset), 2);
    assert!(error.message.contains("no-break space"), "{error:?}");
}

#[test]
fn a_template_is_named_at_its_line() {
    let text = "kind: Deployment\nspec:\n  replicas: {{ .Values.replicas }}\n";
    let error = read(text).unwrap_err();
    assert_eq!(Lines::of(text).number(error.offset), 3);
    assert!(error.message.contains("template"), "{error:?}");
}

fn appended(text: &str) -> String {
    let root = parse_document(text, 0..text.len()).unwrap().unwrap().root;
    let newline = newline_of(text);
    let editor = Editor { text, newline };
    let addition = editor.append_to_list(root.at("c").unwrap(), "args", &["--x".into()]);
    replace_all(text, vec![addition.unwrap()]).unwrap()
}

#[test]
fn an_edit_keeps_the_style_that_it_finds() {
    for (before, after) in [
        (
            "c:\n  args:\n  - -v # why\n  # end\n  z: 1\n",
            "c:\n  args:\n  - -v # why\n  - --x\n  # end\n  z: 1\n",
        ),
        (
            "c:\r\n  args:\r\n    - \"-v\"\r\n",
            "c:\r\n  args:\r\n    - \"-v\"\r\n    - \"--x\"\r\n",
        ),
        (
            "c:\n  args:\n  - |\n    - a\n  z: 1\n",
            "c:\n  args:\n  - |\n    - a\n  - --x\n  z: 1\n",
        ),
        (
            "c:\n  args: [a, b] # why\n",
            "c:\n  args: [a, b, \"--x\"] # why\n",
        ),
        ("c:\n  args: []\n", "c:\n  args: [\"--x\"]\n"),
        ("c:\n  args:\n  z: 1\n", "c:\n  args: [\"--x\"]\n  z: 1\n"),
        (
            "c:\n  name: a # why\n  command: [b]\n",
            "c:\n  name: a # why\n  args: [\"--x\"]\n  command: [b]\n",
        ),
        (
            "a: &a [v]\nc:\n  args: *a\n",
            "a: &a [v]\nc:\n  args: [\"v\", \"--x\"]\n",
        ),
        (
            "a: &a {args: [v]}\nc:\n  <<: *a\n  name: b\n",
            "a: &a {args: [v]}\nc:\n  <<: *a\n  name: b\n  args: [\"v\", \"--x\"]\n",
        ),
        (
            "{\"c\": {\"z\": 1}}",
            "{\"c\": {\"args\": [\"--x\"], \"z\": 1}}",
        ),
    ] {
        assert_eq!(appended(before), after);
    }
}
