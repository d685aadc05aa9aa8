use super::*;

fn example(arguments: &str) -> crate::process::Outcome {
    keelhold(
        &format!("rehearse {arguments} --from examples/cluster.yaml"),
        "",
    )
}

#[test]
fn the_example_reads_well() {
    insta::assert_snapshot!("upgrade_text", example("upgrade").exits_with(1).stdout);
    insta::assert_snapshot!(
        "drain_markdown",
        example("drain node-4 -o markdown").exits_with(1).stdout
    );
    insta::assert_snapshot!(
        "drain_json",
        example("drain node-3 -o json").exits_with(1).stdout
    );
}

#[test]
fn a_gap_fails_only_when_asked_to() {
    assert_eq!(example("drain node-1").code, 0);
    assert_eq!(example("drain node-1 --fail-on gap").code, 1);
    assert_eq!(example("drain node-2 --fail-on gap").code, 0);
}

#[test]
fn a_namespace_narrows_the_list_but_hides_no_hold() {
    let report = Report(
        example("drain node-1 node-3 -n tools -o json")
            .exits_with(1)
            .json(),
    );
    assert_eq!(
        report.shows("payments", "stuck", &[]).0["workloads"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let name = "<img src=x>\"|[a](b)\u{1b}[2J";
    let saved = Saved::with_nodes(2)
        .with(node(name, "z"))
        .run(deployment(name), &[name]);
    let output = |format| {
        keelhold(
            &format!("rehearse upgrade --from - -o {format}"),
            saved.to_json(),
        )
        .succeeds()
    };
    let (page, markdown) = (output("html"), output("markdown"));
    assert_has(&page, &["&lt;img src=x&gt;&quot;|"]);
    assert_has(&markdown, &[r#"&lt;img src=x&gt;"\|\[a\](b)"#]);
    assert!(
        ![page, markdown]
            .iter()
            .any(|text| text.contains("<img") || text.contains('\u{1b}'))
    );
    assert!(!output("text").contains('\u{1b}'));
}

#[test]
fn the_page_loads_nothing() {
    let page = example("upgrade -o html").exits_with(1).stdout;
    assert!(
        !["http:", "https:", "src=", "url(", "@import"]
            .iter()
            .any(|part| page.contains(part))
    );
    assert_has(&page, &["default-src 'none'"]);
}
