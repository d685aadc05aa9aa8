//! A rehearsal's page in a real browser.

mod browser;

use browser::Browser;
use serde_json::json;
use std::process::Command;
use test_support::objects::{budget, deployment};
use test_support::process::{self, keelhold_path};
use test_support::saved::Saved;

const SEARCH: &str = "#filter [type=search]";
const NOTHING: [&str; 0] = [];

fn page_of(cluster: &str, flags: &[&str]) -> Browser {
    let mut command = Command::new(keelhold_path());
    command.args(["rehearse", "upgrade", "--from", "-", "-o", "html"]);
    let outcome = process::run(command.args(flags), cluster.as_bytes());
    Browser::showing(&outcome.exits_with(1).stdout)
}

impl Browser {
    /// The last parts of the names in the timeline, sorted.
    fn rows(&self) -> Vec<String> {
        last_parts(self.visible_texts(".row a"))
    }

    /// The timeline and the details must agree.
    #[track_caller]
    fn shows_only(&self, names: &[&str]) {
        assert_eq!(self.rows(), names);
        assert_eq!(last_parts(self.visible_texts("article h3")), names);
    }
}

fn last_parts(names: Vec<String>) -> Vec<String> {
    let last_part = |name: String| name.rsplit('/').next().unwrap().to_string();
    let mut parts: Vec<String> = names.into_iter().map(last_part).collect();
    parts.sort();
    parts
}

#[test]
fn the_filter_finds_by_workload_node_and_outcome() {
    let page = page_of(include_str!("../../examples/cluster.yaml"), &[]);
    let all = ["csi-controller", "dashboard", "payments", "policy-webhook"];
    page.shows_only(&all);

    page.type_into(SEARCH, " PayM");
    page.shows_only(&["payments"]);
    assert_eq!(page.visible_texts("output"), ["1 workload matches."]);

    page.type_into(SEARCH, "node-4");
    page.shows_only(&["dashboard", "policy-webhook"]);
    assert_eq!(page.visible_texts(".drains .found"), ["node-4"]);

    page.type_into(SEARCH, "no such thing");
    page.shows_only(&NOTHING);
    assert_eq!(page.visible_texts("figure"), NOTHING);
    assert_eq!(
        page.visible_texts("output"),
        ["No workload on this page matches."]
    );

    page.type_into(SEARCH, "");
    page.shows_only(&all);
    page.click("[value=down]");
    page.shows_only(&["csi-controller", "payments"]);
    page.type_into(SEARCH, "storage/");
    page.shows_only(&["csi-controller"]);
    page.click("[value=gap]");
    page.shows_only(&NOTHING);
}

/// Each fifth node has a workload of one pod, which runs nowhere else. The last of them holds its drain.
fn large_cluster(nodes: usize) -> String {
    let mut saved = Saved::with_nodes(nodes);
    for number in (5..=nodes).step_by(5) {
        let node = format!("n{number}");
        let workload = deployment(&format!("app-{number}")).on_node(&node);
        saved = saved.run(workload, &[&node]);
    }
    let last = format!("app-{nodes}");
    let closed = budget(&last, &last, json!({"minAvailable": 1}));
    saved.with(closed).to_json()
}

#[test]
fn a_large_cluster_folds_its_rows_and_the_filter_finds_them() {
    let page = page_of(&large_cluster(500), &["--upgrader=kured", "--trials=never"]);
    let first_rows = page.rows();
    assert_eq!(first_rows.len(), 15);
    assert!(first_rows.contains(&"app-500".into()), "{first_rows:?}");
    assert!(!first_rows.contains(&"app-45".into()), "{first_rows:?}");
    assert_eq!(page.visible_texts("#steps"), NOTHING);

    // A whole name does not also mean n450 or n455.
    page.type_into(SEARCH, "n45");
    page.shows_only(&["app-45"]);
    page.type_into(SEARCH, "app-45");
    page.shows_only(&["app-45", "app-450", "app-455"]);
    page.type_into(SEARCH, "");
    assert_eq!(page.rows(), first_rows);
    page.click("[value=gap]");
    page.shows_only(&["app-500"]);
    page.click("[value=gap]");

    // A row's link opens the fold that its details are in.
    page.press_enter_on(r#".row[data-name$="/app-150"] a"#);
    assert_eq!(last_parts(page.visible_texts(":target h3")), ["app-150"]);

    page.press_enter_on("figure summary");
    assert_eq!(page.rows().len(), 100);
    assert!(
        page.visible_texts(".axis .track span")
            .contains(&"3h".into())
    );
    for width in [1200, 360] {
        page.set_width(width);
        let bars = page.of_visible("figure > .row i", "(bar) => bar.offsetWidth >= 5");
        assert_eq!(bars, [true; 15]);
        let fits = page.of_visible("html", "(all) => all.scrollWidth <= all.clientWidth");
        assert_eq!(fits, [true], "at {width} pixels");
    }
}
